# Running one path through the DFA, eight bytes at a time.
#
# A URL is read as given. Only one that reaches a byte that normalising would change is copied, from
# that word on.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef enum:
    USE_FALLBACK = -2  # In place of an outcome.

# What a DFA stores for each state. Code that takes it is compiled twice: for outcomes and for
# ranks.
ctypedef fused DfaOutput:
    int32_t
    Ranks


cdef inline uint64_t tail_word(const uint8_t* end, int64_t left) noexcept nogil:
    """A word of the last `left` % 8 bytes, then "#", then bytes that do not matter."""
    return rf_rotate_right(rf_load8(end - 8) >> 8 << 8 | c"#", -8 * left)


cdef inline uint64_t _next_word(const uint8_t* end, size_t left) noexcept nogil:
    return rf_load8(end - left) if left >= 8 else tail_word(end, left)


cdef inline size_t step_byte(
    uint16_t** columns, const DfaOutput* outputs, size_t state, uint64_t word, int byte,
    uint64_t* best,
) noexcept nogil:
    state = columns[word >> (8 * byte) & 0xFF][state]
    if DfaOutput is Ranks:
        best[0] = max(best[0], outputs[state].matched)
    return state


cdef inline size_t _step_word(
    uint16_t** columns, const DfaOutput* outputs, size_t state, uint64_t word, uint64_t* best
) noexcept nogil:
    cdef int byte
    for byte in range(8):
        state = step_byte(columns, outputs, state, word, byte, best)
    return state


cdef inline bint is_unsettled(
    const DfaOutput* outputs, size_t state, uint64_t* best
) noexcept nogil:
    """Whether later bytes can change the result. `best` is set to the result so far."""
    if DfaOutput is Ranks:
        return outputs[state].reach > best[0]
    else:
        best[0] = <uint32_t>outputs[state]
        return best[0] >> 31


cdef inline int32_t _outcome_of(const DfaOutput* outputs, uint64_t result) noexcept nogil:
    return outcome_of(result) if DfaOutput is Ranks else <int32_t>result


cdef size_t build_word(
    LazyDfa* dfa, uint16_t** columns, size_t state, uint64_t word, uint64_t* best
) noexcept nogil:
    """As `_step_word`, building any missing transitions. It may reallocate `outputs`."""
    cdef size_t target
    cdef uint8_t byte
    for _ in range(8):
        byte = word & 0xFF
        word >>= 8
        target = columns[byte][state]
        if target == NOT_BUILT:
            target = dfa_step(dfa, state, c"$" if byte == c"#" else byte)
            if target == NO_ROOM:
                return NO_ROOM
        state = target
        if dfa.kind == OF_RANKS:
            best[0] = max(best[0], (<Ranks*>dfa.outputs)[state].matched)
    return state


cdef inline int _normalize_rest(const LazyDfa* dfa, Span* rest, Buffer* scratch) noexcept nogil:
    """Point `rest` at a normalised copy, with eight readable bytes before it."""
    cdef uint8_t* out = buffer_room(scratch, 8 + 3 * rest.length + NORMALIZE_SLACK)
    if out == NULL:
        return NO_MEMORY
    out += 8
    rest[0] = Span(out, normalize(rest.text, rest.text + rest.length, dfa.google, out) - out)
    return 0


cdef inline size_t length_after_slash(Url url) noexcept nogil:
    return url.end - url.path - (url.path < url.end and url.path[0] == c"/")


cdef inline int32_t _run_one(
    LazyDfa* dfa, const DfaOutput* outputs, Url url, Buffer* scratch
) noexcept nogil:
    cdef uint16_t** columns = dfa.raw_columns
    cdef size_t state = dfa.start, left = length_after_slash(url), target
    cdef size_t base = dfa.states[state].base
    cdef const uint8_t* end = url.end
    cdef uint64_t best = dfa.start_rank, built_best, word
    cdef bint must_copy = url.end - url.text < 8
    cdef Span rest
    cdef int byte
    while True:
        if rf_unlikely(must_copy):
            rest = Span(end - left, left)
            if _normalize_rest(dfa, &rest, scratch) < 0:
                return NO_MEMORY
            columns, must_copy = dfa.normal_columns, False
            end, left = rest.text + rest.length, rest.length
        word = _next_word(end, left)
        target = _step_word(columns, outputs, state, word, &best)
        if rf_unlikely(target < FIRST_STATE):
            if target == NOT_BUILT:
                built_best = best
                target = build_word(dfa, columns, state, word, &built_best)
                best, outputs = built_best, <const DfaOutput*>dfa.outputs
            if target == NO_ROOM:
                return USE_FALLBACK
            must_copy = target == NOT_NORMAL
            if must_copy:
                continue
        if left < 8:  # Unlike the state, this is known at once.
            is_unsettled(outputs, target, &best)
            return _outcome_of(outputs, best)
        if not is_unsettled(outputs, target, &best):
            return _outcome_of(outputs, best)
        # The state mostly follows from the base and the last two bytes. The processor predicts that
        # it does, and so starts on the next word without waiting for this one.
        state = columns[word >> 56][columns[word >> 48 & 0xFF][base]]
        left -= 8
        if rf_unlikely(rf_differ(state, target)):
            state, base = target, dfa.states[target].base
            # The states along a rule are built in turn, so their transitions are near this one's.
            word = rf_load8(end - rf_if_below(left, 8, 8, left))
            for byte in range(1, 8):
                rf_prefetch(columns[word >> (8 * byte) & 0xFF] + state)


cdef inline int32_t run_one(LazyDfa* dfa, Url url, Buffer* scratch) noexcept nogil:
    """A URL's outcome, USE_FALLBACK or NO_MEMORY."""
    if dfa.kind != OF_RANKS:
        return _run_one(dfa, <const int32_t*>dfa.outputs, url, scratch)
    return _run_one(dfa, <const Ranks*>dfa.outputs, url, scratch)
