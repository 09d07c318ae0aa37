# Running paths through the table, eight bytes at a time.
#
# One path alone waits on each load before it can start the next. So a block of paths becomes a
# list of lanes, and each round moves every lane on by one word, four lanes at once, then drops
# the settled ones without a branch. URLs are read as given; only one that reaches a byte that
# normalising would change is copied, from that word on.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef enum:
    BLOCK = 256  # URLs judged together; tuned on test_six_files.
    MAX_PREFETCH_BYTES = 1 << 16
    MAX_LANE_BYTES = 1 << 16  # Longer paths go alone, which bounds the normalised copies.
    USE_FALLBACK = -2  # In place of an outcome.

# A table's answers. Code that takes one is compiled twice: for outcomes and for ranks.
ctypedef fused Answer:
    int32_t
    Ranks

cdef struct Lane:
    uint64_t word  # Its next eight bytes.
    uint64_t place  # From the top: 32 bits of bytes left, 16 of its URL's index, 16 of its state.

cdef struct _Block:
    uint64_t[BLOCK] results  # The outcome or the best rank so far, as the table's answers go.
    (const uint8_t*)[BLOCK] ends  # The eight bytes before each are readable.
    Lane[2][BLOCK] lanes  # A round reads one list and writes the other.
    uint64_t[BLOCK] stuck  # The places of the lanes that met NOT_BUILT or NOT_NORMAL this round.
    uint64_t[BLOCK] not_normal
    uint16_t[BLOCK] left_out  # The indexes of the URLs that no lane settled.
    size_t ahead  # The address of the next bytes to prefetch.
    size_t ahead_end
    size_t stuck_count
    size_t not_normal_count
    size_t left_out_count


cdef inline uint64_t _next_word(const uint8_t* end, int64_t left) noexcept nogil:
    """The next eight bytes. If fewer are left: those, then "#", then bytes that do not matter."""
    cdef uint64_t word = rf_load8(end - rf_if_below(left, 8, 8, left))
    return rf_if_below(left, 8, rf_rotate_right(word >> 8 << 8 | c"#", -8 * left), word)


cdef inline size_t _step(
    uint16_t** columns, const Answer* answers, size_t state, uint64_t word, int byte, uint64_t* best
) noexcept nogil:
    state = columns[word >> (8 * byte) & 0xFF][state]
    if Answer is Ranks:
        best[0] = max(best[0], answers[state].matched)
    return state


cdef inline size_t _step_word(
    uint16_t** columns, const Answer* answers, size_t state, uint64_t word, uint64_t* best
) noexcept nogil:
    cdef int byte
    for byte in range(8):
        state = _step(columns, answers, state, word, byte, best)
    return state


cdef inline bint _is_unsettled(const Answer* answers, size_t state, uint64_t* best) noexcept nogil:
    """Whether later bytes can change the answer. `best` is set to the answer so far."""
    if Answer is Ranks:
        return answers[state].reach > best[0]
    else:
        best[0] = <uint32_t>answers[state]
        return best[0] >> 31


cdef inline int32_t _outcome_of(const Answer* answers, uint64_t result) noexcept nogil:
    return outcome_of(result) if Answer is Ranks else <int32_t>result


cdef size_t _build_word(
    Table* table, uint16_t** columns, size_t state, uint64_t word, uint64_t* best
) noexcept nogil:
    """As `_step_word`, building the transitions that are missing. It may move the answers."""
    cdef size_t target
    cdef uint8_t byte
    for _ in range(8):
        byte = word & 0xFF
        word >>= 8
        target = columns[byte][state]
        if target == NOT_BUILT:
            target = table_step(table, state, c"$" if byte == c"#" else byte)
            if target == NO_ROOM:
                return NO_ROOM
        state = target
        if table.kind == OF_RANKS:
            best[0] = max(best[0], (<Ranks*>table.answers)[state].matched)
    return state


cdef inline int _normalize_rest(const Table* table, Span* rest, Buffer* scratch) noexcept nogil:
    """Move `rest` to a normalised copy, after eight bytes that make it safe to read."""
    cdef uint8_t* out = buffer_room(scratch, 8 + 3 * rest.length + NORMALIZE_SLACK)
    if out == NULL:
        return NO_MEMORY
    out += 8
    rest[0] = Span(out, normalize(rest.text, rest.text + rest.length, table.google, out) - out)
    return 0


cdef inline size_t _length_after_slash(Url url) noexcept nogil:
    return url.end - url.path - (url.path < url.end and url.path[0] == c"/")


cdef inline int32_t _run_one(
    Table* table, const Answer* answers, Url url, Buffer* scratch
) noexcept nogil:
    cdef uint16_t** columns = table.raw_columns
    cdef size_t state = table.start, left = _length_after_slash(url), target
    cdef const uint8_t* end = url.end
    cdef uint64_t best = table.start_rank, built_best, word
    cdef bint must_copy = url.end - url.text < 8
    cdef Span rest
    while True:
        if rf_unlikely(must_copy):
            rest = Span(end - left, left)
            if _normalize_rest(table, &rest, scratch) < 0:
                return NO_MEMORY
            columns, must_copy = table.normal_columns, False
            end, left = rest.text + rest.length, rest.length
        word = _next_word(end, left)
        target = _step_word(columns, answers, state, word, &best)
        if rf_unlikely(target < FIRST_STATE):
            if target == NOT_BUILT:
                built_best = best
                target = _build_word(table, columns, state, word, &built_best)
                best, answers = built_best, <const Answer*>table.answers
            if target == NO_ROOM:
                return USE_FALLBACK
            must_copy = target == NOT_NORMAL
            if must_copy:
                continue
        state = target
        if not _is_unsettled(answers, state, &best):
            return _outcome_of(answers, best)
        left -= 8


cdef inline int32_t run_one(Table* table, Url url, Buffer* scratch) noexcept nogil:
    """A URL's outcome, USE_FALLBACK or NO_MEMORY."""
    if table.kind != OF_RANKS:
        return _run_one(table, <const int32_t*>table.answers, url, scratch)
    return _run_one(table, <const Ranks*>table.answers, url, scratch)


cdef inline Lane _lane(const uint8_t* end, size_t left, size_t state, size_t index) noexcept nogil:
    return Lane(_next_word(end, left), left << 32 | index << 16 | state)


cdef inline size_t _index_of(uint64_t place) noexcept nogil:
    return <uint16_t>(place >> 16)


cdef inline Lane* _advance(
    _Block* block, const Answer* answers, uint64_t place, size_t state, uint64_t best, Lane* kept
) noexcept nogil:
    """Record where a word took a lane, and keep the lane if it is unsettled."""
    cdef size_t index = _index_of(place)
    if Answer is Ranks:
        best = max(best, block.results[index])
    cdef bint unsettled = _is_unsettled(answers, state, &best)
    if rf_unlikely(state < FIRST_STATE):
        block.stuck[block.stuck_count] = place
        block.stuck_count += 1
    block.results[index] = best
    place -= <uint64_t>8 << 32
    kept[0] = Lane(_next_word(block.ends[index], <int64_t>place >> 32), place >> 16 << 16 | state)
    return kept + <size_t>unsettled


cdef size_t _run_round(
    _Block* block, uint16_t** columns, const Answer* answers, const Lane* lane, size_t count,
    Lane* kept,
) noexcept nogil:
    """Move each lane on by a word, and return how many went to `kept`."""
    cdef const Lane* first_kept = kept
    cdef const Lane* end = lane + count
    cdef uint64_t word0, word1, word2, word3, best0, best1, best2, best3
    cdef size_t state0, state1, state2, state3
    cdef int byte
    cdef size_t ahead = block.ahead
    while end - lane >= 4:
        rf_prefetch(<void*>ahead)
        rf_prefetch(<void*>(ahead + 64))
        ahead = rf_if_below(ahead, block.ahead_end, ahead + 128, ahead)
        word0, state0, best0 = lane[0].word, <uint16_t>lane[0].place, 0
        word1, state1, best1 = lane[1].word, <uint16_t>lane[1].place, 0
        word2, state2, best2 = lane[2].word, <uint16_t>lane[2].place, 0
        word3, state3, best3 = lane[3].word, <uint16_t>lane[3].place, 0
        for byte in range(8):
            state0 = _step(columns, answers, state0, word0, byte, &best0)
            state1 = _step(columns, answers, state1, word1, byte, &best1)
            state2 = _step(columns, answers, state2, word2, byte, &best2)
            state3 = _step(columns, answers, state3, word3, byte, &best3)
            rf_keep_in_step(state0, state1, state2, state3)
        kept = _advance(block, answers, lane[0].place, state0, best0, kept)
        kept = _advance(block, answers, lane[1].place, state1, best1, kept)
        kept = _advance(block, answers, lane[2].place, state2, best2, kept)
        kept = _advance(block, answers, lane[3].place, state3, best3, kept)
        lane += 4
    block.ahead = ahead
    while lane < end:
        best0 = 0
        state0 = _step_word(columns, answers, <uint16_t>lane.place, lane.word, &best0)
        kept = _advance(block, answers, lane.place, state0, best0, kept)
        lane += 1
    return kept - first_kept


cdef void _run_lanes(
    Table* table, uint16_t** columns, const Answer* answers, _Block* block, size_t count
) noexcept nogil:
    """Settle the first `count` lanes, except those that move to `not_normal` or `left_out`."""
    cdef Lane* lanes = block.lanes[0]
    cdef Lane* kept = block.lanes[1]
    cdef uint64_t place, word, best
    cdef size_t state, i
    while count:
        block.stuck_count = 0
        count = _run_round(block, columns, answers, lanes, count, kept)
        for i in range(block.stuck_count):
            place, best = block.stuck[i], 0
            word = _next_word(block.ends[_index_of(place)], place >> 32)
            state = _build_word(table, columns, <uint16_t>place, word, &best)
            answers = <const Answer*>table.answers
            if state == NO_ROOM:
                block.left_out[block.left_out_count] = _index_of(place)
                block.left_out_count += 1
            elif state == NOT_NORMAL:
                block.not_normal[block.not_normal_count] = place
                block.not_normal_count += 1
            else:
                count = _advance(block, answers, place, state, best, kept + count) - kept
        lanes, kept = kept, lanes


cdef int _normalize_lanes(const Table* table, _Block* block, Buffer* scratch) noexcept nogil:
    """Normalise the unread part of each path in `not_normal`, and make a lane of the copy."""
    cdef size_t needed = 8 + NORMALIZE_SLACK, left, index, i
    cdef uint8_t* end
    for i in range(block.not_normal_count):
        needed += 3 * (block.not_normal[i] >> 32)
    cdef uint8_t* out = buffer_room(scratch, needed)
    if out == NULL:
        return NO_MEMORY
    out += 8
    for i in range(block.not_normal_count):
        left, index = block.not_normal[i] >> 32, _index_of(block.not_normal[i])
        end = normalize(block.ends[index] - left, block.ends[index], table.google, out)
        block.ends[index] = end
        block.lanes[0][i] = _lane(end, end - out, <uint16_t>block.not_normal[i], index)
        out = end
    return 0


cdef int _run_block(
    Table* table, const Answer* answers, const Url* urls, size_t count, int32_t* outcomes,
    Buffer* scratch,
) noexcept nogil:
    cdef _Block block
    cdef size_t lane_count = 0, start = table.start, alone_count, index, i
    cdef uint64_t start_rank = table.start_rank
    cdef Url url
    block.not_normal_count = block.left_out_count = 0
    # URLs usually lie in order, so the next block can be fetched while this one is worked on.
    block.ahead = <size_t>urls[count - 1].end
    block.ahead_end = 2 * block.ahead - <size_t>urls[0].text
    if block.ahead_end - block.ahead > MAX_PREFETCH_BYTES:
        block.ahead_end = block.ahead
    for i in range(count):
        url = urls[i]
        block.results[i] = start_rank
        if rf_unlikely(<size_t>(url.end - url.text - 8) >= MAX_LANE_BYTES):
            block.left_out[i - lane_count] = i
            continue
        block.ends[i] = url.end
        block.lanes[0][lane_count] = _lane(url.end, _length_after_slash(url), start, i)
        lane_count += 1
    alone_count = block.left_out_count = count - lane_count
    _run_lanes(table, table.raw_columns, answers, &block, lane_count)
    if block.not_normal_count:
        if _normalize_lanes(table, &block, scratch) < 0:
            return NO_MEMORY
        answers = <const Answer*>table.answers
        _run_lanes(table, table.normal_columns, answers, &block, block.not_normal_count)

    for i in range(count):
        outcomes[i] = _outcome_of(answers, block.results[i])
    for i in range(block.left_out_count):
        index = block.left_out[i]
        if i >= alone_count:
            outcomes[index] = USE_FALLBACK
        else:
            url = urls[index]
            outcomes[index] = 0 if url.text == NULL else run_one(table, url, scratch)
            if outcomes[index] == NO_MEMORY:
                return NO_MEMORY
    return block.left_out_count


cdef int run_block(
    Table* table, const Url* urls, size_t count, int32_t* outcomes, Buffer* scratch
) noexcept nogil:
    """Give each of at most BLOCK URLs its outcome or USE_FALLBACK. A missing one gets 0.

    Returns NO_MEMORY, or 0 if none needs the fallback.
    """
    if table.kind != OF_RANKS:
        return _run_block(table, <const int32_t*>table.answers, urls, count, outcomes, scratch)
    return _run_block(table, <const Ranks*>table.answers, urls, count, outcomes, scratch)
