# The rules that apply to one agent, normalised and ranked. Every engine is built from these.
#
# A rank orders rules: longer first, then Allow, then the earlier line. Its high half is the
# weight, 2 * length + allow; its low half is the line, inverted. The highest rank that matches
# decides, and NO_MATCH ranks below them all.

from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

cdef enum:
    BUCKETS = 32
    FLOATING = BUCKETS  # The bucket of the patterns that fix no byte after the first "/".
    MAX_WEIGHT = 0x7FFFFFFF
    STACK_PATTERNS = 256

cdef uint64_t NO_MATCH = (<uint64_t>1 << 32) | 0xFFFFFFFFU  # Length 0, allowed, line 0.
cdef uint64_t HIGHEST_RANK = (<uint64_t>MAX_WEIGHT << 32) | 0xFFFFFFFFU  # Allowed, line 0.

# A normalised rule. Its text has no "**", ends in neither "*" nor "*$", and may be empty.
cdef struct Pattern:
    uint64_t filter  # See `_filter_of`.
    uint64_t rank
    uint32_t offset  # Into the file; past the file's end, into `rewritten`.
    uint32_t length

# It borrows the file's text, owns its buffers, and never changes once compiled.
cdef struct Rules:
    Span source
    Buffer patterns  # Pattern, in order of bucket
    Buffer rewritten
    uint32_t[BUCKETS + 2] bucket_starts
    uint32_t text_bytes
    bint google

# The state of one compilation: the patterns so far, in the file's order. Most files fit in `first`,
# which is on the stack.
cdef struct Compiling:
    Rules* rules
    size_t count
    bint may_match_robots_txt
    Buffer rest  # Pattern
    Pattern[STACK_PATTERNS] first

# Each byte's bit in a 64-bit set. Common bytes have one each, and the rest share four. A byte that
# normalising may change also sets SPECIAL_BIT.
cdef uint64_t[256] BYTE_BIT
cdef uint64_t SPECIAL_BIT = <uint64_t>1 << 63


cdef void _fill_byte_bits() noexcept:
    cdef bytes own = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPRSTUVW?=&%_-.+:,;"
    cdef int byte
    for byte in range(256):
        if byte not in b"*$/":
            BYTE_BIT[byte] = <uint64_t>1 << (own.index(byte) if byte in own else 59 + byte % 4)
        if not is_always_kept(byte, False):
            BYTE_BIT[byte] |= SPECIAL_BIT


_fill_byte_bits()


# Every engine returns an "outcome": twice the deciding line, plus 1 if the URL is allowed.
cdef inline int32_t outcome_of(uint64_t rank) noexcept nogil:
    return <int32_t>(~<uint32_t>rank << 1 | allows(rank))


cdef inline bint allows(uint64_t rank) noexcept nogil:
    return rank >> 32 & 1


cdef inline size_t pattern_count(const Rules* rules) noexcept nogil:
    return rules.patterns.size // sizeof(Pattern)


cdef inline Pattern* pattern_at(const Rules* rules, size_t index) noexcept nogil:
    return <Pattern*>rules.patterns.data + index


cdef inline Span pattern_text(const Rules* rules, const Pattern* pattern) noexcept nogil:
    if pattern.offset < rules.source.length:
        return Span(rules.source.text + pattern.offset, pattern.length)
    return Span(rules.rewritten.data + (pattern.offset - rules.source.length), pattern.length)


cdef inline bint is_prefix(Span pattern) noexcept nogil:
    """Whether a pattern suits the prefix tree: no star, and over eight bytes before any "$"."""
    return pattern.length >= 10 and memchr(pattern.text, c"*", pattern.length) == NULL


cdef inline uint64_t byte_set(Span text) noexcept nogil:
    cdef uint64_t bits = 0, word
    cdef size_t start = 0, i
    if text.length < 8:
        for i in range(text.length):
            bits |= BYTE_BIT[text.text[i]]
        return bits
    while start < text.length:
        word = rf_load8(text.text + min(start, text.length - 8))
        for i in range(8):
            bits |= BYTE_BIT[word >> (8 * i) & 0xFF]
        start += 8
    return bits


cdef uint64_t ROBOTS_TXT_BYTES = byte_set(robots_path())
cdef bytes ROBOTS_TXT_PATTERN = f"{ROBOTS_PATH}$".encode()
cdef Span ROBOTS_TXT_RULE = span_of(ROBOTS_TXT_PATTERN)


cdef inline size_t _bucket_of(Span text) noexcept nogil:
    if text.length < 2 or text.text[0] == c"*" or text.text[1] in b"*$":
        return FLOATING
    return text.text[1] % BUCKETS


cdef inline uint64_t _marks(uint64_t word, uint8_t byte) noexcept nogil:
    """A word whose lowest set bit is the top bit of the first `byte` in `word`; 0 if none."""
    word ^= 0x0101010101010101ULL * byte
    return (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL


cdef inline uint64_t _filter_of(Span text) noexcept nogil:
    """A word that rules out most paths in one test.

    For a floating pattern, the set of bytes that it needs. For any other, its first eight bytes,
    with the leading "/" replaced by the number of high bits that are not fixed, plus eight.
    """
    if _bucket_of(text) == FLOATING:
        return byte_set(text) & ~SPECIAL_BIT
    cdef uint64_t word = first_word(text, text.text)
    cdef uint64_t unfixed = _marks(word, c"*") | _marks(word, c"$") | _marks(word, 0)
    return word >> 8 << 8 | (79 - rf_lowest_bit(unfixed) if unfixed else 8)


cdef inline size_t fixed_bytes(const Pattern* pattern) noexcept nogil:
    """How many leading bytes a pattern's filter fixes. The pattern must not be floating."""
    return 9 - (pattern.filter & 0xFF) // 8


cdef inline bint may_start(const Pattern* pattern, uint64_t word) noexcept nogil:
    """Whether a pattern that is not floating may match a path with these first eight bytes."""
    return (word ^ pattern.filter) >> 8 << (pattern.filter & 63) == 0


cdef inline bint needs_rewriting(const Rules* rules, const RawRecord* record) noexcept nogil:
    return not (record.is_plain or is_plain_value(rules.source.text, record.value))


cdef inline Pattern* _next_pattern(Compiling* compiling) noexcept nogil:
    compiling.count += 1
    if compiling.count <= STACK_PATTERNS:
        return &compiling.first[compiling.count - 1]
    return <Pattern*>buffer_push(&compiling.rest, sizeof(Pattern))


cdef inline int _push_pattern(
    Compiling* compiling, Span text, size_t offset, size_t weight, uint32_t line
) noexcept nogil:
    cdef Rules* rules = compiling.rules
    cdef Pattern* pattern = _next_pattern(compiling)
    if pattern == NULL:
        return NO_MEMORY
    if text.length >= 2 and text.text[text.length - 1] == c"$":
        text.length -= text.text[text.length - 2] == c"*"
    text.length -= text.text[text.length - 1] == c"*"
    cdef size_t bucket = _bucket_of(text)
    pattern[0] = Pattern(_filter_of(text), <uint64_t>weight << 32 | ~line, offset, text.length)
    if bucket == FLOATING:
        compiling.may_match_robots_txt |= pattern.filter & ~ROBOTS_TXT_BYTES == 0
    else:
        compiling.may_match_robots_txt |= may_start(pattern, rf_load8(robots_path().text))
    rules.bucket_starts[bucket + 1] += 1
    rules.text_bytes += text.length
    return 0


cdef int add_copy(Compiling* compiling, Span text, uint64_t rank) noexcept nogil:
    """Add a pattern that was compiled for another Rules, copying its text."""
    cdef Rules* rules = compiling.rules
    cdef uint8_t* room = <uint8_t*>buffer_push(&rules.rewritten, text.length)
    cdef Pattern* pattern = _next_pattern(compiling) if room != NULL else NULL
    if pattern == NULL:
        return NO_MEMORY
    memcpy(room, text.text, text.length)
    text.text = room
    cdef size_t offset = rules.source.length + (room - rules.rewritten.data)
    pattern[0] = Pattern(_filter_of(text), rank, offset, text.length)
    rules.bucket_starts[_bucket_of(text) + 1] += 1
    rules.text_bytes += text.length
    return 0


cdef int push_rewritten(
    Compiling* compiling, Span value, bint anchor, bint allow, uint32_t line
) noexcept nogil:
    """Add `value`, normalised, with one more "$" if `anchor`."""
    cdef Rules* rules = compiling.rules
    cdef size_t offset = rules.source.length + rules.rewritten.size
    cdef uint8_t* text = buffer_room(&rules.rewritten, 3 * value.length + NORMALIZE_SLACK)
    cdef size_t length, kept, i
    if text == NULL:
        return NO_MEMORY
    length = normalize_rule(value, rules.google, text) - text
    text[length] = c"$"
    length += anchor
    kept = max(find_any(text, text, text + length, c"*", c"*", c"*") - text, 1)
    for i in range(kept, length):  # Squeeze each run of stars into one.
        text[kept] = text[i]
        kept += text[i] != c"*" or text[kept - 1] != c"*"
    rules.rewritten.size += kept
    return _push_pattern(compiling, Span(text, kept), offset, 2 * length + allow, line)


cdef inline bint is_pattern(Span value) noexcept nogil:
    """Whether a rule's value starts with "/" or "*". Any other value matches nothing."""
    return value.length and value.text[0] in b"/*"


cdef inline size_t index_folder_bytes(const Rules* rules, const RawRecord* record) noexcept nogil:
    """To Google, "Allow: /d/index.htm" also allows "/d/$". The length of that folder, or 0."""
    cdef Span value = record.value
    cdef size_t folder = value.length
    if not rules.google or record.kind != ALLOW:
        return 0
    while folder and value.text[folder - 1] != c"/":
        folder -= 1
    if value.length - folder < 9 or memcmp(value.text + folder, b"index.htm", 9):
        return 0
    return folder


cdef inline int _add_rule(Compiling* compiling, const RawRecord* record) noexcept nogil:
    cdef const Rules* rules = compiling.rules
    cdef Span value = record.value
    cdef bint allow = record.kind == ALLOW
    cdef uint32_t line = record.line
    if not is_pattern(value):
        return 0
    cdef size_t folder = index_folder_bytes(rules, record)
    if folder and push_rewritten(compiling, Span(value.text, folder), True, True, line) < 0:
        return NO_MEMORY
    if needs_rewriting(rules, record):
        return push_rewritten(compiling, value, False, allow, line)
    return _push_pattern(
        compiling, value, value.text - rules.source.text, 2 * value.length + allow, line
    )


cdef inline int add_group(Compiling* compiling, LineReader* reader, bint noindex) noexcept nogil:
    """Add one group's rules. Lines are split in batches, so that reading them can overlap."""
    cdef Span[64] lines
    cdef RawRecord record
    cdef Py_ssize_t i
    record.line = reader.lines_read
    while reader.at < reader.end:
        for i in range(split_lines(&reader.at, reader.end, lines, 64)):
            record.line += 1
            if read_line(reader, lines[i], &record) and (
                record.kind == NOINDEX if noindex else record.kind in (ALLOW, DISALLOW)
            ) and _add_rule(compiling, &record) < 0:
                return NO_MEMORY
    return 0


cdef int _sort_into_buckets(Compiling* compiling) noexcept nogil:
    cdef Rules* rules = compiling.rules
    cdef uint32_t[BUCKETS + 1] next_free
    cdef const Pattern* pattern = compiling.first
    cdef size_t i, bucket
    if not compiling.count:
        return 0
    if buffer_resize(&rules.patterns, compiling.count * sizeof(Pattern)) < 0:
        return NO_MEMORY
    rules.patterns.size = rules.patterns.capacity
    for i in range(BUCKETS + 1):
        rules.bucket_starts[i + 1] += rules.bucket_starts[i]
    memcpy(next_free, rules.bucket_starts, sizeof(next_free))
    for i in range(compiling.count):
        if i == STACK_PATTERNS:
            pattern = <const Pattern*>compiling.rest.data
        bucket = _bucket_of(pattern_text(rules, pattern))
        pattern_at(rules, next_free[bucket])[0] = pattern[0]
        next_free[bucket] += 1
        pattern += 1
    return 0


cdef inline void start_compiling(
    Compiling* compiling, Rules* rules, const RobotsDocument* document
) noexcept nogil:
    memset(rules, 0, sizeof(Rules))
    rules.source = document.text
    rules.google = document.google
    compiling.rules, compiling.count, compiling.may_match_robots_txt = rules, 0, False
    compiling.rest = Buffer(NULL, 0, 0)


cdef inline int finish_compiling(Compiling* compiling, bint allows_robots_txt) noexcept nogil:
    if allows_robots_txt and compiling.may_match_robots_txt:
        if add_copy(compiling, ROBOTS_TXT_RULE, HIGHEST_RANK) < 0:
            return NO_MEMORY
    return _sort_into_buckets(compiling)


cdef int rules_compile(
    Rules* rules, const RobotsDocument* document, Span name, bint noindex
) noexcept nogil:
    """Compile the groups called `name`: their Allow and Disallow lines, or their Noindex lines.

    Whatever the result, call `rules_release` later.
    """
    cdef GroupReader reader = read_groups(document, name)
    cdef Compiling compiling
    cdef int status = 0
    start_compiling(&compiling, rules, document)
    while status == 0 and enter_next_group(&reader):
        status = add_group(&compiling, &reader.lines, noindex)
    if status == 0:
        status = finish_compiling(&compiling, not (noindex or rules.google))
    buffer_release(&compiling.rest)
    return status


cdef inline size_t rules_bytes(const Rules* rules) noexcept nogil:
    return rules.patterns.capacity + rules.rewritten.capacity


cdef inline void rules_release(Rules* rules) noexcept nogil:
    buffer_release(&rules.patterns)
    buffer_release(&rules.rewritten)
