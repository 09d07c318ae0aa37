# One answer of a site, with a sieve for its whole file. Most URLs are settled by that alone, so
# that the file, which lies elsewhere, need not be fetched from memory.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

# The ways that a URL may start, as bits.
cdef enum:
    NO_SCHEME = 1
    HTTP = 2
    HTTPS = 4

cdef struct Step:
    double time  # NaN if it has none.
    uint64_t sieve  # From `folded_sieve`.
    Needles needles
    uint32_t file  # The offset of its PackedFile; 0 if it refuses nothing.
    uint8_t schemes  # Of the URLs that it governs.
    uint8_t reason  # For a URL that no rule decides.
    uint8_t verdict  # For a URL that is ruled out. It may be URL_UNREACHABLE or URL_UNWILLING.
    uint8_t has_rule_for_all  # Then such a URL has a rule to name.


cdef void sum_up_file(Step* step, const PackedFile* file) noexcept nogil:
    """Give a step the sieve of all a file's programs together."""
    cdef const Program* program = first_program(file)
    cdef Rules rules
    cdef Sieve sieve
    sieve_start(&sieve)
    step.verdict = URL_ALLOWED
    while program < end_of_programs(file):
        view_rules(program, False, &rules)
        if not sieve_add(&sieve, &rules):
            break
        step.has_rule_for_all |= sieve.outcome > 1
        if step.verdict == URL_ALLOWED and not sieve.outcome & 1:
            step.verdict = refusal_by(program)
        program = next_program(program)
    step.sieve, step.needles = folded_sieve(&sieve), sieve.needles
