# One robots.txt, packed for one question: all that judging it needs, in bytes with no pointers.
#
# A packed file is a run of programs. A program is the compiled rules of one set of groups, with a
# mask of the agents that obey it, so agents that a file treats alike are judged once. Programs for
# preferences come last. The engine runs a program where it lies, through `view_rules`.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy, memset

cdef enum:
    MAX_SMALL_PATTERNS = 255

cdef struct PackedFile:
    uint32_t size
    uint32_t pattern_count

# It is followed by its patterns, their text, the agents' mask, and a `Written` for each rule whose
# pattern does not show how it was written.
cdef struct Program:
    uint32_t size
    uint32_t pattern_count
    uint32_t text_bytes
    uint32_t written_bytes
    uint8_t reason  # Why a URL that it refuses is refused.
    uint8_t is_first_agents
    uint8_t[BUCKETS + 2] bucket_starts  # Only up to MAX_SMALL_PATTERNS.

# It is followed by its text, and need not be aligned.
cdef struct Written:
    uint32_t line
    uint32_t length

cdef enum:
    PROGRAM_HEAD_BYTES = 56  # The size of a Program, rounded up to align its patterns.


cdef inline const Program* first_program(const PackedFile* file) noexcept nogil:
    return <const Program*>(file + 1)


cdef inline const Program* end_of_programs(const PackedFile* file) noexcept nogil:
    return <const Program*>(<const uint8_t*>file + file.size)


cdef inline const Program* next_program(const Program* program) noexcept nogil:
    return <const Program*>(<const uint8_t*>program + program.size)


cdef inline Pattern* _patterns_of(const Program* program) noexcept nogil:
    return <Pattern*>(<uint8_t*>program + PROGRAM_HEAD_BYTES)


cdef inline uint8_t* _text_of(const Program* program) noexcept nogil:
    return <uint8_t*>(_patterns_of(program) + program.pattern_count)


cdef inline uint8_t* agents_of(const Program* program) noexcept nogil:
    return _text_of(program) + program.text_bytes


cdef inline uint8_t refusal_by(const Program* program) noexcept nogil:
    """The verdict on a URL that it refuses, for a caller that asked for marks."""
    if program.reason == ADVICE:
        return URL_UNWILLING
    return URL_UNREACHABLE if program.reason == BY_OUTAGE else URL_DISALLOWED


cdef inline void view_rules(const Program* program, bint google, Rules* rules) noexcept nogil:
    """Point `rules` into a program. They own nothing, so are never released."""
    cdef size_t count = program.pattern_count, i
    rules.source = Span(_text_of(program), program.text_bytes + 1)
    rules.patterns = Buffer(<uint8_t*>_patterns_of(program), count * sizeof(Pattern), 0)
    rules.rewritten = Buffer(NULL, 0, 0)
    rules.text_bytes = program.text_bytes
    rules.google = google
    if count <= MAX_SMALL_PATTERNS:
        for i in range(BUCKETS + 2):
            rules.bucket_starts[i] = program.bucket_starts[i]
        return
    memset(rules.bucket_starts, 0, sizeof(rules.bucket_starts))
    for i in range(count):
        rules.bucket_starts[_bucket_of(pattern_text(rules, pattern_at(rules, i))) + 1] += 1
    for i in range(BUCKETS + 1):
        rules.bucket_starts[i + 1] += rules.bucket_starts[i]


cdef inline uint32_t _line_of(const Pattern* pattern) noexcept nogil:
    return outcome_of(pattern.rank) >> 1


cdef inline size_t _written_length(const Pattern* pattern) noexcept nogil:
    """Of a rule that normalising left alone: its weight counts the last star, which is dropped."""
    return pattern.rank >> 33


cdef int name_rules(const Program* program, size_t mask_bytes, dict by_line) except -1:
    """Give each line in `by_line` its Rule or Preference."""
    cdef const uint8_t* at = agents_of(program) + mask_bytes
    cdef const Pattern* pattern
    cdef Written written
    cdef dict texts = {}
    cdef size_t i
    while at < agents_of(program) + mask_bytes + program.written_bytes:
        memcpy(&written, at, sizeof(Written))
        at += sizeof(Written) + written.length
        if written.line in by_line:
            texts[written.line] = str_of(Span(at - written.length, written.length))
    for i in range(program.pattern_count):
        pattern = _patterns_of(program) + i
        line = _line_of(pattern)
        if line not in by_line:
            continue
        text = texts.get(line) or str_of(
            Span(_text_of(program) + pattern.offset, _written_length(pattern))
        )
        is_rule = text.startswith(("/", "*"))
        by_line[line] = (
            _types.Rule(allows(pattern.rank), text, line) if is_rule
            else _types.Preference(text, line)
        )
    return 0


cdef int push_written(Buffer* written, uint32_t line, Span text) except -1 nogil:
    cdef Written head = Written(line, text.length)
    push_bytes(written, &head, sizeof(Written))
    return push_bytes(written, text.text, text.length)


cdef inline size_t _kept_length(const Rules* rules, const Pattern* pattern) noexcept nogil:
    return _written_length(pattern) if pattern.offset < rules.source.length else pattern.length


cdef int pack_program(
    Buffer* out, const Rules* rules, uint8_t reason, Span mask, const Buffer* written
) except -1 nogil:
    """Append a program, and return its pattern count."""
    cdef size_t count = pattern_count(rules), text_bytes = 0, size, length, i
    cdef Pattern* pattern
    for i in range(count):
        text_bytes += _kept_length(rules, pattern_at(rules, i))
    size = PROGRAM_HEAD_BYTES + count * sizeof(Pattern) + text_bytes + mask.length + written.size
    size += -size % 8
    cdef Program* program = <Program*>push_zeros(out, size)
    program.size, program.pattern_count, program.text_bytes = size, count, text_bytes
    program.written_bytes, program.reason = written.size, reason
    program.is_first_agents = mask.text[0] & 1
    for i in range(BUCKETS + 2):
        program.bucket_starts[i] = <uint8_t>rules.bucket_starts[i]
    cdef uint8_t* at = _text_of(program)
    for i in range(count):
        pattern = pattern_at(rules, i)
        length = _kept_length(rules, pattern)
        memcpy(at, pattern_text(rules, pattern).text, length)
        _patterns_of(program)[i] = pattern[0]
        _patterns_of(program)[i].offset = at - _text_of(program)
        at += length
    memcpy(at, mask.text, mask.length)
    if written.size:
        memcpy(at + mask.length, written.data, written.size)
    return count
