# A test, before the scan, that settles most paths of most sites at a glance.
#
# A path whose second and third bytes start no pattern can match only "/", or a pattern that starts
# with "*" or "/*". Each of those needs some rare byte, its "needle". If three needles serve for
# them all, one search of the path rules them out too. If not, the sieve lets every path through.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memset

cdef struct Sieve:
    # By a path's second byte, bit (third byte % 32) is set if no pattern starts that way.
    uint32_t[BUCKETS] ruled_out
    int32_t outcome  # For a path that is ruled out.
    uint8_t[3] needles  # "*" where there is none.
    uint8_t needle_count
    bint is_useful

# Higher for a byte that more real paths hold.
cdef uint8_t[256] COMMONNESS


cdef void _fill_commonness() noexcept:
    cdef bytes rarest_first = b"qzjx?_5=647389k02.1vwfybgpudhmcl-niortase/"
    cdef size_t rank
    for rank in range(len(rarest_first)):
        COMMONNESS[<uint8_t>rarest_first[rank]] = rank + 1


_fill_commonness()


cdef inline bint _add_needle(Sieve* sieve, Span pattern) noexcept nogil:
    """See that the pattern holds one of the needles, and return whether there was room."""
    cdef uint8_t rarest = c"/", byte
    cdef size_t i
    for i in range(pattern.length):
        byte = pattern.text[i]
        if byte in b"*$":
            continue
        if byte in (sieve.needles[0], sieve.needles[1], sieve.needles[2]):
            return True
        rarest = byte if COMMONNESS[byte] < COMMONNESS[rarest] else rarest
    if sieve.needle_count == 3 or rarest == c"/":
        return False
    sieve.needles[sieve.needle_count] = rarest
    sieve.needle_count += 1
    return True


cdef void sieve_init(Sieve* sieve, const Rules* rules) noexcept nogil:
    cdef const Pattern* pattern
    cdef uint64_t best = NO_MATCH
    cdef uint32_t thirds
    cdef Span text
    cdef size_t i
    memset(sieve, 0, sizeof(Sieve))
    memset(sieve.needles, c"*", 3)
    for i in range(rules.bucket_starts[FLOATING], rules.bucket_starts[FLOATING + 1]):
        pattern = pattern_at(rules, i)
        text = pattern_text(rules, pattern)
        if text.length == 0 or (text.length == 1 and text.text[0] == c"/"):
            best = max(best, pattern.rank)
        elif text.length == 2 and text.text[0] == c"/" and text.text[1] == c"$":
            continue  # It matches no path of three bytes.
        elif not _add_needle(sieve, text):
            sieve.needle_count = 0
            return
    sieve.outcome, sieve.is_useful = outcome_of(best), True
    memset(sieve.ruled_out, 0xFF, sizeof(sieve.ruled_out))
    for i in range(rules.bucket_starts[FLOATING]):
        pattern = pattern_at(rules, i)
        thirds = 1U << (pattern.filter >> 16) % 32 if fixed_bytes(pattern) > 2 else 0xFFFFFFFFU
        sieve.ruled_out[(pattern.filter >> 8) % BUCKETS] &= ~thirds


cdef inline bint is_ruled_out(const Sieve* sieve, Url url) noexcept nogil:
    if url.end - url.path < 3:
        return False
    cdef uint8_t second = url.path[1], third = url.path[2]
    if sieve.needle_count and find_any_or_special(
        url.text, url.path, url.end, sieve.needles[0], sieve.needles[1], sieve.needles[2]
    ) < url.end:
        return False
    return (
        sieve.ruled_out[second % BUCKETS] >> third % 32 & (url.path[0] == c"/")
        & ((BYTE_BIT[second] | BYTE_BIT[third]) & SPECIAL_BIT == 0)
    )
