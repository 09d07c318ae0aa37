# Running many paths through the DFA at once.
#
# Within one path, each load must wait for the one before. So each path gets a lane. A round
# advances every lane by one word, several at a time so that their loads overlap, and drops the
# settled lanes without a branch. New paths then take their places. Paths that need normalising wait
# until the others are done.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef enum:
    BLOCK = 256  # URLs that a loop takes together, where all that it touches should stay in cache.
    LONG_BLOCK = 1024  # The most for `run_block`, whose last rounds have too few lanes to be quick.
    MAX_LANE_BYTES = 1 << 16  # Longer URLs get no lane, which bounds the normalised copies.

# Tuned on test_six_files.
cdef enum:
    LANES = 64
    PEEKED_BYTES = 2
    PREFETCH_BYTES = 12288  # How far ahead, as URLs are usually adjacent.

# Addresses that the caller will read next. The lanes prefetch some, spread among their own work.
cdef struct Upcoming:
    const void** next
    const void** end

cdef struct Lane:
    const uint8_t* word  # Its next eight bytes: in the path, or else in `_Block.tails`.
    # The high 32 bits count the path's whole words after that one, and are -1 at the tail. The next
    # 16 are its URL's index, and the low 16 its state.
    int64_t progress

# Lanes that only pad a row have the index LONG_BLOCK.
cdef struct _Block:
    uint64_t[LONG_BLOCK + 1] tails  # From `tail_word`.
    uint64_t[LONG_BLOCK + 1] ranks  # The best so far, for OF_RANKS.
    int32_t[LONG_BLOCK + 1] outcomes  # For the other kinds.
    Lane[2][BLOCK + 8] lanes  # A round reads one list, filled to whole rows, and writes the other.
    # Lanes that hit each special state, as they were before the round, and where each list ends.
    Lane[BLOCK] not_built
    Lane[LONG_BLOCK] not_normal
    (Lane*)[FIRST_STATE] stuck_end
    uint16_t[LONG_BLOCK] left_out  # The indexes of the URLs that no lane settled.
    size_t left_out_count
    UrlStart start
    Upcoming upcoming


cdef inline size_t _state_of(const Lane* lane) noexcept nogil:
    return <uint16_t>lane.progress


cdef inline size_t _index_of(const Lane* lane) noexcept nogil:
    return <uint32_t>lane.progress >> 16


cdef inline Lane _lane_at(
    _Block* block, const uint8_t* at, int64_t progress, size_t index
) noexcept nogil:
    cdef size_t word = rf_if_below(progress, 0, <size_t>&block.tails[index], <size_t>at)
    return Lane(<const uint8_t*>word, progress)


cdef inline Lane _lane(
    _Block* block, const uint8_t* end, size_t left, size_t state, size_t index
) noexcept nogil:
    block.tails[index] = tail_word(end, left)
    return _lane_at(block, end - left, (left // 8 - 1 << 32) + (index << 16) + state, index)


cdef inline Span _unread(const Lane* lane, Url url) noexcept nogil:
    cdef size_t left = 8 * ((lane.progress >> 32) + 1) + length_after_slash(url) % 8
    return Span(url.end - left, left)


cdef inline bint _fits_a_lane(Url url) noexcept nogil:
    return <size_t>(url.end - url.text - 8) < MAX_LANE_BYTES


cdef inline void _leave_out(_Block* block, size_t index) noexcept nogil:
    block.left_out[block.left_out_count] = index
    block.left_out_count += 1


cdef inline Lane* _advance(
    _Block* block, const DfaOutput* outputs, const Lane* lane, size_t state, uint64_t best,
    Lane* kept,
) noexcept nogil:
    """Record where a word took a lane, and keep the lane if it is unsettled."""
    cdef Lane was = lane[0]
    cdef size_t index = _index_of(&was)
    cdef int64_t progress = (was.progress - (<int64_t>1 << 32)) & ~<int64_t>0xFFFF | state
    if DfaOutput is Ranks:
        best = block.ranks[index] = max(best, block.ranks[index])
    cdef bint unsettled = is_unsettled(outputs, state, &best)
    if rf_unlikely(state < FIRST_STATE):
        block.stuck_end[state][0] = was
        block.stuck_end[state] += 1
    if DfaOutput is not Ranks:
        block.outcomes[index] = <int32_t>best
    kept[0] = _lane_at(block, was.word + 8, progress, index)
    return kept + <size_t>unsettled


cdef inline void _step_abreast(
    uint16_t** columns, const DfaOutput* outputs, const uint64_t* words, int first,
    size_t* states, uint64_t* bests,
) noexcept nogil:
    """Step over two bytes of each word. The compiler would not unroll a much longer loop."""
    cdef int byte, i
    for byte in range(2):
        for i in range(RF_CHAINS):
            states[i] = step_byte(columns, outputs, states[i], words[i], first + byte, &bests[i])
        for i in range(RF_CHAINS):
            rf_keep_in_step(states[i])


cdef size_t _run_round(
    _Block* block, uint16_t** columns, const DfaOutput* outputs, Lane* lane, size_t count,
    Lane* kept,
) noexcept nogil:
    """Move each lane on by a word, and return how many went to `kept`."""
    cdef const Lane* first_kept = kept
    cdef const Lane* end = lane + count
    cdef uint64_t[RF_CHAINS] words, bests
    cdef size_t[RF_CHAINS] states
    cdef int i
    for i in range(RF_CHAINS - 1):  # Pad the last row.
        lane[count + i] = Lane(<const uint8_t*>"########", LONG_BLOCK << 16 | IDLE)
    while lane < end:
        if block.upcoming.end - block.upcoming.next >= RF_CHAINS // 4:
            for i in range(RF_CHAINS // 4):
                prefetch_two_lines(block.upcoming.next[i])
            block.upcoming.next += RF_CHAINS // 4
        for i in range(RF_CHAINS):
            words[i], states[i], bests[i] = rf_load8(lane[i].word), _state_of(lane + i), 0
        _step_abreast(columns, outputs, words, 0, states, bests)
        _step_abreast(columns, outputs, words, 2, states, bests)
        _step_abreast(columns, outputs, words, 4, states, bests)
        _step_abreast(columns, outputs, words, 6, states, bests)
        for i in range(RF_CHAINS):
            kept = _advance(block, outputs, lane + i, states[i], bests[i], kept)
        lane += <size_t>RF_CHAINS
    return kept - first_kept


cdef size_t _run_and_build(
    LazyDfa* dfa, uint16_t** columns, const DfaOutput* outputs, _Block* block, Lane* lanes,
    size_t count, Lane* kept,
) noexcept nogil:
    """As `_run_round`, building any missing states. `outputs` gives only their type."""
    cdef const Lane* lane = block.not_built
    cdef uint64_t best
    cdef size_t state
    block.stuck_end[<int>NOT_BUILT] = block.not_built
    count = _run_round(block, columns, <const DfaOutput*>dfa.outputs, lanes, count, kept)
    while lane < block.stuck_end[<int>NOT_BUILT]:
        best = 0
        state = build_word(dfa, columns, _state_of(lane), rf_load8(lane.word), &best)
        if state == NO_ROOM:
            _leave_out(block, _index_of(lane))
        else:
            outputs = <const DfaOutput*>dfa.outputs
            count = _advance(block, outputs, lane, state, best, kept + count) - kept
        lane += 1
    return count


cdef inline bint _peek(
    _Block* block, uint16_t** columns, const int32_t* outputs, const Lane* lane, size_t index
) noexcept nogil:
    """Whether a new lane is needed. If its first bytes settle it, its outcome is now recorded."""
    cdef uint64_t word = rf_load8(lane.word)
    cdef size_t state = _state_of(lane)
    cdef int byte
    for byte in range(PEEKED_BYTES):
        state = step_byte(columns, outputs, state, word, byte, NULL)
    block.outcomes[index] = outputs[state]
    return (outputs[state] == UNSETTLED) | (state < FIRST_STATE)


cdef size_t _start_lanes(
    LazyDfa* dfa, _Block* block, const AnyUrl* urls, size_t first, size_t stop, Lane* lanes
) noexcept nogil:
    """Give lanes to the URLs from `first` to `stop` that need them, and return how many."""
    cdef size_t i = first, state = dfa.start
    # Unless a rule starts with a star, the first bytes settle most paths.
    cdef bint peeks = dfa.kind != OF_RANKS and not dfa.states[dfa.states[state].base].item_count
    cdef const int32_t* outputs = <const int32_t*>dfa.outputs
    cdef Lane* lane = lanes
    cdef UrlStart start
    cdef Url url
    while i < stop:
        if AnyUrl is Span:
            start = block.start  # This copy can stay in registers.
            while i < stop and starts_like(urls[i], &start, &url) and _fits_a_lane(url):
                prefetch_two_lines(<void*>(<size_t>url.text + PREFETCH_BYTES))
                lane[0] = _lane(block, url.end, urls[i].length - start.before_path, state, i)
                lane += <size_t>_peek(block, dfa.raw_columns, outputs, lane, i) if peeks else 1
                i += 1
            if i == stop:
                break
            rf_prefetch(<void*>(<size_t>urls[i].text + PREFETCH_BYTES))
        url = located(urls[i], &block.start)
        if rf_unlikely(not _fits_a_lane(url)):
            _leave_out(block, i)
        else:
            lane[0] = _lane(block, url.end, length_after_slash(url), state, i)
            lane += <size_t>_peek(block, dfa.raw_columns, outputs, lane, i) if peeks else 1
        i += 1
    return lane - lanes


cdef int _normalize_lanes(
    const LazyDfa* dfa, _Block* block, const Lane* lanes, size_t count, const AnyUrl* urls,
    Buffer* scratch,
) noexcept nogil:
    """Normalise the unread part of at most BLOCK paths, and make a lane of each copy."""
    cdef size_t needed = 8 + NORMALIZE_SLACK, i
    cdef Span[BLOCK] rests
    cdef uint8_t* end
    for i in range(count):
        rests[i] = _unread(&lanes[i], located(urls[_index_of(&lanes[i])], &block.start))
        needed += 3 * rests[i].length
    cdef uint8_t* out = buffer_room(scratch, needed)
    if out == NULL:
        return NO_MEMORY
    out += 8
    for i in range(count):
        end = normalize(rests[i].text, rests[i].text + rests[i].length, dfa.google, out)
        block.lanes[0][i] = _lane(block, end, end - out, _state_of(&lanes[i]), _index_of(&lanes[i]))
        out = end
    return 0


cdef int _run_block(
    LazyDfa* dfa, const DfaOutput* outputs, const AnyUrl* urls, size_t count, int32_t* outcomes,
    Buffer* scratch, Upcoming* upcoming,
) noexcept nogil:
    cdef _Block block
    cdef Lane* lanes = block.lanes[0]
    cdef Lane* kept = block.lanes[1]
    cdef size_t done = 0, running = 0, stop, index, i
    cdef Url url
    block.left_out_count = block.ranks[LONG_BLOCK] = 0
    block.stuck_end[<int>NOT_NORMAL] = block.not_normal
    block.start.read_bytes, block.upcoming = 0, upcoming[0]
    for i in range(count if DfaOutput is Ranks else 0):
        block.ranks[i] = dfa.start_rank
    while running or done < count:
        stop = min(count, done + LANES - running)
        running += _start_lanes(dfa, &block, urls, done, stop, lanes + running)
        running = _run_and_build(dfa, dfa.raw_columns, outputs, &block, lanes, running, kept)
        done, lanes, kept = stop, kept, lanes
    stop = block.stuck_end[<int>NOT_NORMAL] - block.not_normal
    while stop:
        running = min(stop, <size_t>BLOCK)
        stop -= running
        if _normalize_lanes(dfa, &block, block.not_normal + stop, running, urls, scratch) < 0:
            return NO_MEMORY
        lanes, kept = block.lanes[0], block.lanes[1]
        while running:
            running = _run_and_build(dfa, dfa.normal_columns, outputs, &block, lanes, running, kept)
            lanes, kept = kept, lanes
    upcoming[0] = block.upcoming

    for i in range(count):
        outcomes[i] = outcome_of(block.ranks[i]) if DfaOutput is Ranks else block.outcomes[i]
    for i in range(block.left_out_count):
        index = block.left_out[i]
        url = located(urls[index], &block.start)
        if _fits_a_lane(url):
            outcomes[index] = USE_FALLBACK
        else:
            outcomes[index] = 0 if url.text == NULL else run_one(dfa, url, scratch)
            if outcomes[index] == NO_MEMORY:
                return NO_MEMORY
    return block.left_out_count


cdef int run_block(
    LazyDfa* dfa, const AnyUrl* urls, size_t count, int32_t* outcomes, Buffer* scratch,
    Upcoming* upcoming,
) noexcept nogil:
    """Give each of at most LONG_BLOCK URLs its outcome or USE_FALLBACK. A missing one gets 0.

    Returns NO_MEMORY, or 0 if none needs the fallback.
    """
    if dfa.kind != OF_RANKS:
        return _run_block(dfa, <int32_t*>dfa.outputs, urls, count, outcomes, scratch, upcoming)
    return _run_block(dfa, <Ranks*>dfa.outputs, urls, count, outcomes, scratch, upcoming)
