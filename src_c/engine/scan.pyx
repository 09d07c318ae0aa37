# The scan: try the rules in turn, with nothing built first.
#
# Only two sets of patterns can match: the bucket of the path's second byte, and the floating
# patterns. Each pattern's `filter` rules out most paths. The worst case is rules times path length,
# so the scan counts down `fuel` (roughly nanoseconds) and gives up when that runs out.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp

cdef enum:
    OUT_OF_FUEL = -2  # In place of an outcome.


cdef bint pattern_matches(
    const uint8_t* floor, Span pattern, Url path, int64_t* fuel
) noexcept nogil:
    """Match each piece between stars as early as possible: that leaves most room for the rest.

    It may read back from the pattern to `floor`.
    """
    cdef const uint8_t* piece = pattern.text
    cdef const uint8_t* at = path.path
    cdef const uint8_t* end = path.end
    cdef const uint8_t* pattern_end = piece + pattern.length
    cdef const uint8_t* piece_end
    cdef const uint8_t* last_start
    cdef Py_ssize_t length
    while piece < pattern_end and at < end and piece[0] == at[0]:
        piece += 1
        at += 1
    fuel[0] -= 4 + (at - path.path) // 2
    if piece == pattern_end:
        return True
    if piece[0] != c"*":
        return piece[0] == c"$" and at == end
    while piece < pattern_end:
        piece += 1
        piece_end = find_any(floor, piece, pattern_end, c"*", c"$", c"$")
        length = piece_end - piece
        fuel[0] -= 8 + (length + (end - at)) // 16
        if length > end - at:
            return False
        last_start = end - length
        if piece_end < pattern_end and piece_end[0] == c"$":
            return memcmp(last_start, piece, length) == 0
        while True:
            if length == 1:
                at = find_any(path.text, at, end, piece[0], piece[0], piece[0])
            else:
                at = find_likely_pair(path.text, at, end, piece[0], piece[1])
            fuel[0] -= 4 + length // 16
            if at > last_start or fuel[0] < 0:
                return False
            if at[length - 1] == piece[length - 1] and memcmp(at, piece, length) == 0:
                break
            at += 1
        at += length
        piece = piece_end
    return True


cdef inline bint _rule_matches(
    const Rules* rules, const Pattern* rule, size_t agreed, Url path, int64_t* fuel
) noexcept nogil:
    """Whether a rule matches a path, given that their first `agreed` bytes are the same."""
    cdef Span pattern = pattern_text(rules, rule)
    cdef const uint8_t* floor = pattern.text - rule.offset * (rule.offset < rules.source.length)
    pattern, path.path = Span(pattern.text + agreed, pattern.length - agreed), path.path + agreed
    return pattern_matches(floor, pattern, path, fuel)


cdef inline int32_t scan_rules(
    const Rules* rules, Url url, Buffer* scratch, int64_t* fuel
) noexcept nogil:
    """A URL's outcome, NO_MEMORY or OUT_OF_FUEL."""
    cdef uint64_t rank = NO_MATCH
    cdef int status = scan_for_rank(rules, url, scratch, fuel, &rank) if rules.patterns.size else 0
    return status if status < 0 else outcome_of(rank)


cdef inline int scan_for_rank(
    const Rules* rules, Url url, Buffer* scratch, int64_t* fuel, uint64_t* rank
) noexcept nogil:
    """Find the best rank that matches, and return 0, NO_MEMORY or OUT_OF_FUEL."""
    cdef const Pattern* floating = pattern_at(rules, rules.bucket_starts[FLOATING])
    cdef const Pattern* last = pattern_at(rules, rules.bucket_starts[FLOATING + 1])
    cdef Span path = Span(url.path, url.end - url.path)
    cdef uint64_t best = NO_MATCH, present = SPECIAL_BIT
    cdef bint needs_bytes = last - floating > 1 or floating < last and floating.filter
    if needs_bytes and path.length and path.text[0] == c"/":
        present = byte_set(path)
    if present & SPECIAL_BIT:
        if normal_path(url, rules.google, scratch, &path) < 0:
            return NO_MEMORY
        if path.text != url.path:
            url = Url(path.text, path.text, path.text + path.length)
            present = byte_set(path)

    cdef uint64_t word = first_word(path, url.text)
    cdef size_t bucket = (word >> 8) % BUCKETS
    cdef const Pattern* pattern = pattern_at(rules, rules.bucket_starts[bucket])
    cdef const Pattern* stop = pattern_at(rules, rules.bucket_starts[bucket + 1])
    fuel[0] -= 12 + ((stop - pattern) + (last - floating) + path.length // 4) // 2
    while pattern < stop:
        if rf_unlikely(may_start(pattern, word)):
            if pattern.rank > best and _rule_matches(
                rules, pattern, fixed_bytes(pattern), url, fuel
            ):
                best = pattern.rank
            if fuel[0] < 0:
                return OUT_OF_FUEL
        pattern += 1
    while floating < last:
        if rf_unlikely(floating.filter & ~present == 0):
            if floating.rank > best and _rule_matches(rules, floating, 0, url, fuel):
                best = floating.rank
            if fuel[0] < 0:
                return OUT_OF_FUEL
        floating += 1
    rank[0] = best
    return 0
