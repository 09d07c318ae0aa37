# The prefilter: a quick test before the scan, which settles most paths of most sites.
#
# If no pattern starts with a path's second and third bytes, the path can match only "/", or a
# pattern that starts with "*" or "/*". Each such wildcard pattern requires some rare byte or pair
# of bytes, its "needle". If three of each cover them all, one search of the path rules them out
# too. Otherwise the prefilter rules nothing out. A byte that normalising may change is always a
# needle.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

# These fill the free places, so no pattern may rely on them. Few paths hold either.
cdef enum:
    NO_BYTE = 0x2A  # "*"
    NO_PAIR = 40

cdef enum:
    RARE = 8  # A byte up to this COMMONNESS is a better needle than a pair.

# All zeros if no pattern needs one.
cdef struct Needles:
    uint8_t[3] bytes
    uint8_t[3] pairs  # By `rf_hash_pair`.

cdef struct Prefilter:
    # By a path's second byte, bit (third byte % 32) is set if no pattern starts that way.
    uint32_t[BUCKETS] ruled_out
    Needles needles
    int32_t outcome  # For a path that is ruled out.
    bint is_useful

# `ruled_out` folded into eight bytes, which rule out fewer paths. Bits count modulo 32. One is set
# for each second byte that no pattern has, and for each sum of second and third that none has.
cdef struct Fold:
    uint32_t seconds
    uint32_t sums

# Higher for a byte that more real paths hold.
cdef uint8_t[256] COMMONNESS


cdef void _fill_commonness() noexcept:
    cdef bytes rarest_first = b"qzjx?_5=647389k02.1vwfybgpudhmcl-niortase/"
    cdef size_t rank
    for rank in range(len(rarest_first)):
        COMMONNESS[<uint8_t>rarest_first[rank]] = rank + 1


_fill_commonness()


cdef inline bint has_needles(const Needles* needles) noexcept nogil:
    return needles.bytes[0] != 0


cdef inline bint _is_among(uint8_t value, const uint8_t* three) noexcept nogil:
    return (value == three[0]) | (value == three[1]) | (value == three[2])


cdef inline bint _fill_free_place(uint8_t* three, uint8_t free, uint8_t value) noexcept nogil:
    if three[2] != free:
        return False
    three[0], three[1], three[2] = value, three[0], three[1]
    return True


cdef inline bint _add_needle(Needles* needles, Span pattern) noexcept nogil:
    """Add the pattern's rarest byte or pair, unless it holds a needle. False if that fails."""
    cdef uint8_t rarest = c"/", rarest_pair = NO_PAIR, before = c"*", byte, pair
    cdef int least = 256
    cdef size_t i
    if not has_needles(needles):
        needles[0] = Needles([NO_BYTE, NO_BYTE, NO_BYTE], [NO_PAIR, NO_PAIR, NO_PAIR])
    for i in range(pattern.length):
        byte = pattern.text[i]
        pair = rf_hash_pair(before, byte)
        if byte not in b"*$":
            if BYTE_BIT[byte] & SPECIAL_BIT or _is_among(byte, needles.bytes):
                return True
            rarest = byte if COMMONNESS[byte] < COMMONNESS[rarest] else rarest
            if before != c"*" and pair != NO_PAIR:
                if _is_among(pair, needles.pairs):
                    return True
                if COMMONNESS[before] + COMMONNESS[byte] < least:
                    rarest_pair, least = pair, COMMONNESS[before] + COMMONNESS[byte]
        before = byte
    if COMMONNESS[rarest] <= RARE and _fill_free_place(needles.bytes, NO_BYTE, rarest):
        return True
    if rarest_pair != NO_PAIR and _fill_free_place(needles.pairs, NO_PAIR, rarest_pair):
        return True
    return rarest != c"/" and _fill_free_place(needles.bytes, NO_BYTE, rarest)


cdef inline void prefilter_start(Prefilter* prefilter) noexcept nogil:
    """Make it rule out every path."""
    memset(prefilter.ruled_out, 0xFF, sizeof(prefilter.ruled_out))
    memset(&prefilter.needles, 0, sizeof(Needles))
    prefilter.is_useful = True


cdef inline bint _matches_every_path(Span text) noexcept nogil:
    return text.length == 0 or (text.length == 1 and text.text[0] == c"/")


cdef uint64_t catch_all_rank(const Rules* rules) noexcept nogil:
    """The best rank among the patterns that match every path, or NO_MATCH."""
    cdef uint64_t best = NO_MATCH
    cdef size_t i
    for i in range(rules.bucket_starts[FLOATING], rules.bucket_starts[FLOATING + 1]):
        if _matches_every_path(pattern_text(rules, pattern_at(rules, i))):
            best = max(best, pattern_at(rules, i).rank)
    return best


cdef void prefilter_add(Prefilter* prefilter, const Rules* rules) noexcept nogil:
    """Stop ruling out what these rules may match, and set `outcome`."""
    cdef const Pattern* pattern
    cdef uint32_t thirds
    cdef Span text
    cdef size_t i
    for i in range(rules.bucket_starts[FLOATING], rules.bucket_starts[FLOATING + 1]):
        pattern = pattern_at(rules, i)
        text = pattern_text(rules, pattern)
        if _matches_every_path(text):
            continue
        elif text.length == 2 and text.text[0] == c"/" and text.text[1] == c"$":
            continue  # It matches no path of three bytes.
        elif not _add_needle(&prefilter.needles, text):
            memset(prefilter, 0, sizeof(Prefilter))
            return
    prefilter.outcome = outcome_of(catch_all_rank(rules))
    for i in range(rules.bucket_starts[FLOATING]):
        pattern = pattern_at(rules, i)
        thirds = 1U << (pattern.filter >> 16) % 32 if fixed_bytes(pattern) > 2 else 0xFFFFFFFFU
        prefilter.ruled_out[(pattern.filter >> 8) % BUCKETS] &= ~thirds


cdef inline bint starts_plainly(Url url) noexcept nogil:
    """Whether normalising keeps a path's first three bytes. The path must have three."""
    return (url.path[0] == c"/") & (
        (BYTE_BIT[url.path[1]] | BYTE_BIT[url.path[2]]) & SPECIAL_BIT == 0
    )


cdef inline bint may_hold_needle(const Needles* needles, Url url) noexcept nogil:
    """Whether a path has a needle or a special byte after its first. A short URL is not read."""
    cdef const uint8_t* first = url.path + 1
    cdef const uint8_t* last = url.end - 16
    if rf_unlikely(url.end - url.text <= 16):
        return True
    cdef size_t overlap = rf_if_below(url.end - first, 16, first - last, 0)
    cdef uint64_t found = rf_mask_of_needles(last, needles.bytes, needles.pairs)
    found >>= overlap * RF_MASK_BITS
    while first < last:
        found |= rf_mask_of_needles(first, needles.bytes, needles.pairs)
        first += 16
    return found != 0


cdef inline bint is_ruled_out(const Prefilter* prefilter, Url url) noexcept nogil:
    if url.end - url.path < 3:
        return False
    cdef bint is_clear = prefilter.ruled_out[url.path[1] % BUCKETS] >> url.path[2] % 32
    if has_needles(&prefilter.needles):
        is_clear &= not may_hold_needle(&prefilter.needles, url)
    return is_clear & starts_plainly(url)


cdef Fold folded_prefilter(const Prefilter* prefilter) noexcept nogil:
    cdef uint32_t seconds = 0, sums = 0, thirds, second
    for second in range(BUCKETS):
        thirds = ~prefilter.ruled_out[second]
        seconds |= <uint32_t>(thirds != 0) << second
        sums |= thirds << second | thirds >> -second % 32
    return Fold(~seconds, ~sums)


cdef inline bint is_ruled_out_by_fold(Fold fold, Url url) noexcept nogil:
    """As `is_ruled_out`, but it does not look for needles, and has no branch."""
    url.path = <const uint8_t*>rf_if_below(
        url.end - url.path, 3, <size_t><const char*>"???", <size_t>url.path
    )
    cdef uint32_t second = url.path[1], third = url.path[2]
    return (fold.seconds >> second % 32 | fold.sums >> (second + third) % 32) & starts_plainly(url)
