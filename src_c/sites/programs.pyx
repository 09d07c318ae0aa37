# A program: the compiled rules of one section of a robots.txt, in few bytes and with no pointers.
#
# A section is all of a file's groups that have the same User-agent lines, or all of those agents'
# preference lines of one family. Lines are counted from the section's start, so the same rules
# share one program wherever they are in a file.
#
# Programs are most of an index, so a pattern leaves out the bytes that it shares with the one
# before it in its bucket. A scan need not put them back. It knows how far the path agreed with the
# last pattern: if the next shares more than that, it fails too, and else only its rest is compared.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    MAX_SCANNED_BYTES = 1 << 14  # A larger program goes to a searcher at once.
    GUESSED_BYTES = 128  # Enough for any program's head. `guess_program` needs an index this large.
    MAX_SHORT_BYTES = 127
    MAX_SHORT_LINE = (1 << 13) - 1
    MAX_FIELD_BYTES = 24  # Of one pattern, before its text.

# The 32 bits that start a pattern. Lowest is the length of its rest, and then the length that it
# shares, in 7 bits each. A long one is followed by its rank and the length of its rest, and a
# floating one by its filter.
cdef enum:
    SHARED_SHIFT = 7
    IS_FLOATING = 1 << 14
    IS_LONG = 1 << 15
    WEIGHT_SHIFT = 16  # 3 bits: its weight, less twice its length.
    LINE_SHIFT = 19

# It is followed by its sections.
cdef struct PackedFile:
    uint32_t content_hash  # The same in every index. 0 if the file has no groups.

cdef struct Section:
    uint32_t program  # Its offset; 0 if it has no rules.
    uint32_t lines_before

# It is followed by the 16-bit offsets at which its floating patterns and each of its buckets end,
# by those patterns, and by a `RuleText` for each rule whose pattern is not as the file wrote it.
cdef struct Program:
    uint32_t buckets  # A bit for each that has patterns.
    uint32_t patterns_end
    uint32_t end

# A rule as the file wrote it. It is followed by the text, and need not be aligned.
cdef struct RuleText:
    uint32_t line
    uint32_t length

# Offsets in a program.
cdef struct ProgramRange:
    size_t start
    size_t end

# A pattern whose offset and length are those of its rest. Only a floating one has a filter.
cdef struct _PackedPattern:
    Pattern rest
    size_t shared

# It reads a program's patterns whole. All zeros is one that has none.
cdef struct ProgramReader:
    const uint8_t* program
    ProgramRange patterns
    Span written
    Buffer text  # Owned: the last pattern's.


cdef inline uint32_t line_of(const Pattern* pattern) noexcept nogil:
    return outcome_of(pattern.rank) >> 1


cdef inline uint64_t rank_in_file(uint64_t rank, const Section* section) noexcept nogil:
    """A program's rank, with its line counted from the start of the file. Line 0 is no line."""
    return rank - (section.lines_before if <uint32_t>~rank else 0)


cdef inline size_t section_offset(uint32_t file, uint32_t number) noexcept nogil:
    return offset_of(file) + sizeof(PackedFile) + number * sizeof(Section)


cdef inline const Section* find_section(
    IndexView* view, uint32_t file, uint32_t number
) noexcept nogil:
    """A file's section, or NULL if the index is damaged."""
    return <const Section*>index_read(view, section_offset(file, number), sizeof(Section))


cdef inline size_t guess_program(
    const IndexView* view, uint32_t file, uint32_t number
) noexcept nogil:
    """The offset of a section's program. It is not verified, but GUESSED_BYTES follow it."""
    cdef size_t last = (view.layout.size - GUESSED_BYTES) // UNIT_BYTES * UNIT_BYTES
    cdef const Section* section = <Section*>(view.data + min(section_offset(file, number), last))
    return min(offset_of(section.program), last)


cdef inline const Program* find_program(
    IndexView* view, const Section* section, Program* head
) noexcept nogil:
    """A section's program, or NULL if it is damaged. `head` is a copy that no write can change."""
    cdef size_t offset = offset_of(section.program) if section else 0
    cdef const Program* program = <const Program*>index_read(view, offset, sizeof(Program))
    if section == NULL or program == NULL:
        return NULL
    head[0] = program[0]
    head.patterns_end = min(head.patterns_end, head.end)
    cdef size_t size = max(<size_t>head.end, _first_pattern(head.buckets)) + MAX_FIELD_BYTES
    return <const Program*>index_read(view, offset, size)


cdef inline uint32_t _count_bits(uint32_t bits) noexcept nogil:
    bits -= bits >> 1 & 0x55555555U
    bits = (bits & 0x33333333U) + (bits >> 2 & 0x33333333U)
    return <uint32_t>(((bits + (bits >> 4)) & 0x0F0F0F0FU) * 0x01010101U) >> 24


cdef inline size_t _first_pattern(uint32_t buckets) noexcept nogil:
    return sizeof(Program) + sizeof(uint16_t) * (_count_bits(buckets) + 1)


cdef inline ProgramRange bucket_range(
    const Program* program, uint32_t buckets, uint8_t second_byte
) noexcept nogil:
    """Where the patterns are that may have this second byte, in a program of the size to scan."""
    cdef uint32_t bit = 1U << second_byte % BUCKETS
    cdef const uint16_t* ends = <const uint16_t*>(program + 1) + _count_bits(buckets & (bit - 1))
    return ProgramRange(ends[0], ends[buckets & bit != 0])


cdef inline bint _next_packed(
    const uint8_t* program, ProgramRange* left, _PackedPattern* pattern
) noexcept nogil:
    """Take the first pattern of a range. False if it has none."""
    if left.start >= left.end:
        return False
    cdef uint32_t head = <uint32_t>rf_load8(program + left.start)
    cdef size_t at = left.start + sizeof(head)
    pattern.rest.length = head & MAX_SHORT_BYTES
    pattern.shared = head >> SHARED_SHIFT & MAX_SHORT_BYTES
    cdef uint64_t weight = 2 * (pattern.shared + pattern.rest.length) + (head >> WEIGHT_SHIFT & 7)
    pattern.rest.rank, pattern.rest.filter = weight << 32 | <uint32_t>~(head >> LINE_SHIFT), 0
    if rf_unlikely(head & IS_LONG):
        pattern.rest.rank = rf_load8(program + at)
        pattern.rest.length = rf_load8(program + at + 4) >> 32
        at += 12
    if head & IS_FLOATING:
        pattern.rest.filter = rf_load8(program + at)
        at += 8
    pattern.rest.offset, left.start = at, at + pattern.rest.length
    return left.start <= left.end


cdef inline uint64_t scan_program(
    const Program* program, const Program* head, Url path, int64_t* fuel
) noexcept nogil:
    """The best rank that matches a normalised path, unless the fuel runs out, as in scan.pyx."""
    cdef const uint8_t* start = <const uint8_t*>program
    cdef size_t length = path.end - path.path, agreed = 0
    cdef uint64_t best = NO_MATCH, present = 0
    cdef const uint8_t* rest
    cdef _PackedPattern pattern
    if head.patterns_end > MAX_SCANNED_BYTES:
        fuel[0] = -1
        return best

    cdef ProgramRange left = ProgramRange(
        _first_pattern(head.buckets), min(bucket_range(program, 0, 0).start, head.patterns_end)
    )
    if left.start < left.end:
        present = byte_set(Span(path.path, length))
        fuel[0] -= (length + (left.end - left.start) // 4) // 8
    while _next_packed(start, &left, &pattern):
        if rf_unlikely(pattern.rest.filter & ~present == 0) and pattern.rest.rank > best:
            rest = start + pattern.rest.offset
            if fuel[0] >= 0 and pattern_matches(start, Span(rest, pattern.rest.length), path, fuel):
                best = pattern.rest.rank
    if length < 2:
        return best

    left = bucket_range(program, head.buckets, path.path[1])
    left.end = min(left.end, head.patterns_end)
    while _next_packed(start, &left, &pattern):
        fuel[0] -= 2
        rest = start + pattern.rest.offset
        if not rf_unlikely(
            (pattern.shared <= agreed) & (rest[0] == path.path[min(pattern.shared, length - 1)])
        ):
            agreed = min(agreed, pattern.shared)
            continue
        agreed = pattern.shared + _common_length(
            Span(rest, pattern.rest.length),
            Span(path.path + pattern.shared, length - pattern.shared),
        )
        fuel[0] -= (agreed - pattern.shared) // 2
        if pattern.rest.rank > best and fuel[0] >= 0 and (
            agreed == pattern.shared + pattern.rest.length
            or rest[agreed - pattern.shared] in b"*$" and pattern_matches(
                start, Span(rest, pattern.rest.length),
                Url(path.text, path.path + pattern.shared, path.end), fuel,
            )
        ):
            best = pattern.rest.rank
    return best


cdef inline size_t _common_length(Span a, Span b) noexcept nogil:
    cdef size_t length = 0, most = min(a.length, b.length)
    while length < most and a.text[length] == b.text[length]:
        length += 1
    return length


cdef ProgramReader read_program(IndexView* view, const Section* section) noexcept nogil:
    """A reader of a section's patterns. It has none if the index is damaged."""
    cdef Program head
    cdef ProgramReader reader = ProgramReader(
        <const uint8_t*>find_program(view, section, &head), ProgramRange(0, 0), Span(NULL, 0),
        Buffer(NULL, 0, 0),
    )
    if reader.program != NULL:
        reader.patterns = ProgramRange(_first_pattern(head.buckets), head.patterns_end)
        reader.written = Span(reader.program + head.patterns_end, head.end - head.patterns_end)
    return reader


cdef bint next_pattern(ProgramReader* reader, uint64_t* rank, Span* text) except -1 nogil:
    """Read a pattern, whose text is valid until the next. False at the end."""
    cdef _PackedPattern pattern
    if not _next_packed(reader.program, &reader.patterns, &pattern):
        return False
    reader.text.size = min(reader.text.size, pattern.shared)
    push_bytes(&reader.text, reader.program + pattern.rest.offset, pattern.rest.length)
    rank[0], text[0] = pattern.rest.rank, Span(reader.text.data, reader.text.size)
    return True


cdef int name_rules(IndexView* view, const Section* section, dict by_line) except -1:
    """For each line in `by_line` that lies in this section, set its Rule or Preference."""
    cdef ProgramReader reader = read_program(view, section)
    cdef Span rest = reader.written, pattern
    cdef RuleText written
    cdef dict texts = {}
    cdef uint64_t rank
    cdef size_t i
    while rest.length >= sizeof(RuleText):
        memcpy(&written, rest.text, sizeof(RuleText))
        i = min(sizeof(RuleText) + written.length, rest.length)
        if written.line + section.lines_before in by_line:
            texts[written.line] = str_of(Span(rest.text + sizeof(RuleText), i - sizeof(RuleText)))
        rest = Span(rest.text + i, rest.length - i)
    try:
        while next_pattern(&reader, &rank, &pattern):
            line = outcome_of(rank_in_file(rank, section)) >> 1
            if line not in by_line:
                continue
            # A rank counts the "*" or "*$" that compiling dropped from the end.
            text = texts.get(outcome_of(rank) >> 1) or (
                str_of(pattern) + "*$"[:min((rank >> 33) - pattern.length, <uint64_t>2)]
            )
            by_line[line] = (
                _types.Rule(allows(rank), text, line) if text.startswith(("/", "*"))
                else _types.Preference(text, line)
            )
    finally:
        buffer_release(&reader.text)
    return 0


cdef int push_rule_text(Buffer* written, uint32_t line, Span text) except -1 nogil:
    cdef RuleText head = RuleText(line, text.length)
    push_bytes(written, &head, sizeof(RuleText))
    return push_bytes(written, text.text, text.length)


cdef int _push_bucket(Buffer* out, const Rules* rules, size_t bucket) except -1 nogil:
    cdef Span last = Span(NULL, 0), text
    cdef const Pattern* pattern
    cdef uint32_t head, length
    cdef uint64_t extra_weight
    cdef size_t shared, i
    for i in range(rules.bucket_starts[bucket], rules.bucket_starts[bucket + 1]):
        pattern = pattern_at(rules, i)
        text, shared = pattern_text(rules, pattern), 0
        if bucket != FLOATING:  # Its rest must start with a plain byte.
            while shared + 1 < text.length and shared < min(last.length, <size_t>MAX_SHORT_BYTES):
                if text.text[shared] != last.text[shared] or text.text[shared + 1] in b"*$":
                    break
                shared += 1
        last, length = text, text.length - shared
        extra_weight = (pattern.rank >> 32) - 2 * text.length
        head = shared << SHARED_SHIFT | IS_FLOATING * (bucket == FLOATING)
        if length > MAX_SHORT_BYTES or extra_weight > 7 or line_of(pattern) > MAX_SHORT_LINE:
            head |= IS_LONG
        else:
            head |= length | extra_weight << WEIGHT_SHIFT | line_of(pattern) << LINE_SHIFT
        push_bytes(out, &head, sizeof(head))
        if head & IS_LONG:
            push_bytes(out, &pattern.rank, sizeof(pattern.rank))
            push_bytes(out, &length, sizeof(length))
        if head & IS_FLOATING:
            push_bytes(out, &pattern.filter, sizeof(pattern.filter))
        push_bytes(out, text.text + shared, length)
    return 0


cdef int push_program(Buffer* out, const Rules* rules, const Buffer* written) except -1 nogil:
    cdef Program head = Program(0, 0, 0)
    cdef uint16_t[BUCKETS + 1] ends
    cdef size_t start = out.size, count = 1, bucket
    for bucket in range(BUCKETS):
        if rules.bucket_starts[bucket] < rules.bucket_starts[bucket + 1]:
            head.buckets |= 1U << bucket
    push_zeros(out, _first_pattern(head.buckets))
    _push_bucket(out, rules, FLOATING)
    ends[0] = <uint16_t>(out.size - start)
    for bucket in range(BUCKETS):
        if head.buckets >> bucket & 1:
            _push_bucket(out, rules, bucket)
            ends[count] = <uint16_t>(out.size - start)
            count += 1
    head.patterns_end = out.size - start
    if written.size:
        push_bytes(out, written.data, written.size)
    head.end = out.size - start
    memcpy(out.data + start, &head, sizeof(head))
    memcpy(out.data + start + sizeof(head), ends, count * sizeof(uint16_t))
    return 0
