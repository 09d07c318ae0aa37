# Reading robots.txt. `read_line` is the one parser: matching, linting and the other records
# all go through it.
#
# Loading a file only records its User-agent lines and where their groups end. A group's other lines
# are read when an agent first needs them, so a loaded file costs little more than its bytes. Time
# is linear.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr

cdef enum:
    GOOGLE_MAX_BODY_BYTES = 512000
    GOOGLE_MAX_LINE_BYTES = 16663
    CACHE_LINES_AHEAD = 8  # Prefetched while a file is loaded (test_broad_crawl).

cdef enum Kind:
    USER_AGENT
    ALLOW
    DISALLOW
    NOINDEX
    CRAWL_DELAY
    REQUEST_RATE
    VISIT_TIME
    CONTENT_SIGNAL
    CONTENT_USAGE
    ALLOW_AI_TRAINING
    DISALLOW_AI_TRAINING
    CLEAN_PARAM
    SITEMAP
    HOST
    OTHER_LINE

cdef tuple KIND_NAMES = (
    "user-agent", "allow", "disallow", "noindex", "crawl-delay", "request-rate", "visit-time",
    "content-signal", "content-usage", "allowaitraining", "disallowaitraining", "clean-param",
    "sitemap", "host",
)

# One line. Its value points into the file's text.
cdef struct RawRecord:
    Kind kind
    uint32_t line
    Span value
    bint is_plain  # The value is known to need no rewriting.

cdef struct LineReader:
    const uint8_t* text
    const uint8_t* at
    const uint8_t* end
    uint32_t lines_read
    bint google

# Offsets into the file's text.
cdef struct AgentLine:
    uint32_t value
    uint32_t value_length
    uint32_t next_line
    uint32_t group_end
    uint32_t line

# A file and its User-agent lines. It borrows `text`, owns `agents`, and never changes once loaded.
cdef struct RobotsDocument:
    Span text
    Buffer agents  # AgentLine
    bint google

# Reads the records for one group name: in each group with that name, those below the name's line.
cdef struct GroupReader:
    LineReader lines
    const RobotsDocument* document
    Span name
    size_t next_agent


cdef inline Span trim_line(const uint8_t* at, const uint8_t* end, bint google) noexcept nogil:
    while at < end:
        if is_space(at[0]):
            at += 1
        elif at[0] == 0xC2 and not google and end - at >= 2 and at[1] == 0xA0:
            at += 2
        else:
            break
    while at < end:
        if is_space((end - 1)[0]):
            end -= 1
        elif (end - 1)[0] == 0xA0 and not google and end - at >= 2 and (end - 2)[0] == 0xC2:
            end -= 2
        else:
            break
    return Span(at, end - at)


cdef bint _starts_with_pair(Span key, const char* first, const char* second) noexcept nogil:
    """Whether `key` starts with two words joined by a hyphen, a space or nothing."""
    cdef size_t length = 0
    if not starts_with(key, first):
        return False
    while first[length]:
        length += 1
    if length < key.length and key.text[length] in b"- ":
        length += 1
    return starts_with(Span(key.text + length, key.length - length), second)


cdef Kind _kind_of(Span key, bint google) noexcept nogil:
    if _starts_with_pair(key, "user", "agent"):
        return USER_AGENT
    if starts_with(key, "allow"):
        return ALLOW_AI_TRAINING if not google and starts_with(key, "allowaitraining") else ALLOW
    if not google and starts_with(key, "disallowaitraining"):
        return DISALLOW_AI_TRAINING
    if (
        starts_with(key, "disallow") or starts_with(key, "dissallow")
        or starts_with(key, "dissalow") or starts_with(key, "disalow")
        or starts_with(key, "diasllow") or starts_with(key, "disallaw")
    ):
        return DISALLOW
    if starts_with(key, "sitemap") or starts_with(key, "site-map"):
        return SITEMAP
    if starts_with(key, "noindex"):
        return NOINDEX
    if _starts_with_pair(key, "crawl", "delay"):
        return CRAWL_DELAY
    if _starts_with_pair(key, "request", "rate"):
        return REQUEST_RATE
    if _starts_with_pair(key, "visit", "time"):
        return VISIT_TIME
    if starts_with(key, "content-signal"):
        return CONTENT_SIGNAL
    if starts_with(key, "content-usage"):
        return CONTENT_USAGE
    if starts_with(key, "clean-param"):
        return CLEAN_PARAM
    return HOST if starts_with(key, "host") else OTHER_LINE


cdef bint _split_line(const LineReader* reader, Span line, RawRecord* record) noexcept nogil:
    """Read a trimmed line as a key and a value, and return whether the key is known."""
    cdef const uint8_t* end = line.text + line.length
    cdef const uint8_t* key_end = line.text
    cdef const uint8_t* value
    while True:
        key_end = find_any(reader.text, key_end, end, c":", c":", c":" if reader.google else 0xEF)
        if key_end == end or key_end[0] == c":":
            value = key_end + (key_end < end)
            break
        if end - key_end >= 3 and key_end[1] == 0xBC and key_end[2] == 0x9A:  # A full-width colon
            value = key_end + 3
            break
        key_end += 1
    if key_end == end:  # With no colon, the line must be exactly two words.
        value = key_end = find_any(reader.text, line.text, end, c" ", c"\t", c"\t")
        while value < end and value[0] in b" \t":
            value += 1
        if value == end or find_any(reader.text, value, end, c" ", c"\t", c"\t") < end:
            return False
    record.value = trim_line(value, end, reader.google)
    record.kind = _kind_of(trim_line(line.text, key_end, reader.google), reader.google)
    return record.kind != OTHER_LINE


cdef Span _content_from(const LineReader* reader, Span line, const uint8_t* start) noexcept nogil:
    """The line from `start` to any comment, trimmed. Google also cuts it at a NUL, or if long."""
    cdef const uint8_t* end = line.text + line.length
    cdef const uint8_t* stop = find_any(reader.text, start, end, c"#", c"#", c"#")
    cdef const uint8_t* nul
    if reader.google:
        stop = line.text + min(stop - line.text, GOOGLE_MAX_LINE_BYTES)
        nul = <const uint8_t*>memchr(start, 0, stop - start)
        if nul != NULL:
            stop = nul
    return trim_line(start, stop, reader.google)


cdef inline bint is_plain_value(const uint8_t* floor, Span value) noexcept nogil:
    """True only if a line's value holds just ordinary bytes, single stars and a last "$".

    Up to 32 bytes take no branch. It may read back to `floor`.
    """
    cdef const uint8_t* end = value.text + value.length
    end -= (end - 1)[0] == c"$"
    if rf_unlikely(end - floor <= 16):
        return False
    cdef const uint8_t* last = end - 16
    cdef const uint8_t* at = min(value.text, last)
    cdef size_t overlap = value.text - at
    cdef uint64_t found = rf_mask_of_special_in_rule(at) | rf_mask_of_special_in_rule(last)
    while rf_unlikely(at + 16 < last):
        at += 16
        found |= rf_mask_of_special_in_rule(at)
    return overlap == 16 or found >> (overlap * RF_MASK_BITS) == 0


cdef inline bint _has_word(const uint8_t* at, const char* word, size_t length) noexcept nogil:
    """Whether `at` starts with up to eight bytes of `word`, in any letter case."""
    cdef uint64_t sought = 0
    cdef size_t i
    for i in range(length):  # Compilers fold this, but not a memcpy of five or six bytes.
        sought |= <uint64_t><uint8_t>word[i] << 8 * i
    cdef uint64_t case_bits = sought >> 1 & 0x2020202020202020ULL  # Only letters have bit 6.
    return ((rf_load8(at) | case_bits) ^ sought) << (64 - 8 * length) == 0


cdef inline bint mentions_either(
    Span text, const char* word, const char* other, size_t length
) noexcept nogil:
    """Whether `text` holds one of two words of the same length, up to eight, in any letter case."""
    cdef const uint8_t* at = text.text
    cdef const uint8_t* end = at + text.length
    cdef const uint8_t* start
    cdef uint64_t starts
    while text.length >= 71 and end - at >= 8:
        at = min(at, end - 71)  # The last block overlaps the one before.
        starts = rf_bitmap_of_words(at, word, other, length - 1)
        while starts:
            start = at + rf_lowest_bit(starts)
            if _has_word(start, word, length) or _has_word(start, other, length):
                return True
            starts &= starts - 1
        at += 64
    while <size_t>(end - at) >= length:
        if starts_with(Span(at, length), word) or starts_with(Span(at, length), other):
            return True
        at += 1
    return False


cdef inline bint mentions(Span text, const char* word, size_t length) noexcept nogil:
    return mentions_either(text, word, word, length)


cdef inline const uint8_t* _usual_value(
    const LineReader* reader, const uint8_t* line, Kind* kind
) noexcept nogil:
    """What follows the colon, if the line opens with a common key and a colon; else NULL."""
    if reader.end - line < 12:
        return NULL
    if _has_word(line, "disallow", 8) and line[8] == c":":
        kind[0], line = DISALLOW, line + 9
    elif _has_word(line, "user-age", 8) and _has_word(line + 3, "r-agent:", 8):
        kind[0], line = USER_AGENT, line + 11
    elif _has_word(line, "allow:", 6):
        kind[0], line = ALLOW, line + 6
    elif _has_word(line, "sitemap:", 8):
        kind[0], line = SITEMAP, line + 8
    else:
        return NULL
    return line


cdef inline bint read_line(const LineReader* reader, Span line, RawRecord* record) noexcept nogil:
    """Read a line, and return whether it has a known key.

    The fast path takes a line with a common key and no comment, escape or stray space.
    """
    if not line.length or line.text[0] == c"#":
        return False
    cdef const uint8_t* value = _usual_value(reader, line.text, &record.kind)
    if value == NULL:
        line, record.is_plain = _content_from(reader, line, line.text), False
        return line.length and is_letter(line.text[0]) and _split_line(reader, line, record)
    value += value[0] == c" "
    record.value, record.is_plain = Span(value, line.text + line.length - value), True
    if line.length > GOOGLE_MAX_LINE_BYTES or not is_plain_value(reader.text, record.value):
        record.value, record.is_plain = _content_from(reader, line, value), False
    return True


cdef inline bint next_record(LineReader* reader, RawRecord* record) noexcept nogil:
    """Read on to the next line that has a known key. False at the end."""
    cdef const uint8_t* start
    cdef const uint8_t* stop
    while reader.at < reader.end:
        start, stop = reader.at, find_line_end(reader.text, reader.at, reader.end)
        reader.at = after_line_end(stop, reader.end)
        reader.lines_read += 1
        record.line = reader.lines_read
        if read_line(reader, Span(start, stop - start), record):
            return True
    return False


cdef LineReader read_document(const RobotsDocument* document) noexcept nogil:
    cdef const uint8_t* bom = <const uint8_t*>b"\xef\xbb\xbf"
    cdef Span text = document.text
    cdef size_t skipped = 0
    while skipped < min(text.length, 3) and text.text[skipped] == bom[skipped]:
        skipped += 1
    return LineReader(text.text, text.text + skipped, text.text + text.length, 0, document.google)


cdef inline size_t agent_count(const RobotsDocument* document) noexcept nogil:
    return document.agents.size // sizeof(AgentLine)


cdef inline AgentLine* agent_line(const RobotsDocument* document, size_t index) noexcept nogil:
    return <AgentLine*>document.agents.data + index


cdef inline Span agent_value(const RobotsDocument* document, size_t index) noexcept nogil:
    cdef const AgentLine* agent = agent_line(document, index)
    return Span(document.text.text + agent.value, agent.value_length)


cdef inline void _skip_to_possible_agent(LineReader* reader) noexcept nogil:
    """Skip lines that are empty or start with visible ASCII other than U: none is User-agent.

    The reader must be past the first line.
    """
    cdef const uint8_t* at = reader.at
    cdef uint64_t starts, doubtful
    cdef size_t lines = 0
    while reader.end - at >= 16:
        rf_prefetch(at + 64 * CACHE_LINES_AHEAD)
        starts = rf_mask_of_line_starts(at)
        doubtful = starts & rf_mask_of_u_or_invisible(at)
        if doubtful:
            reader.at = at + first_marked(doubtful)
            reader.lines_read += lines + rf_count_marked(starts & (doubtful - 1) & ~doubtful)
            return
        lines += rf_count_marked(starts)
        at += 16
    while at < reader.end:
        if (at - 1)[0] == c"\n" or ((at - 1)[0] == c"\r" and at[0] != c"\n"):
            break
        at += 1
    reader.at = at
    reader.lines_read += lines


cdef int document_index(RobotsDocument* document, Span text, bint google) noexcept nogil:
    """Index `text`, of under 4 GiB. Whatever the result, call `document_release` later."""
    cdef size_t i
    for i in range(CACHE_LINES_AHEAD):
        rf_prefetch(text.text + 64 * (i + 1))
    document[0] = RobotsDocument(text, Buffer(NULL, 0, 0), google)
    cdef LineReader reader = read_document(document)
    cdef RawRecord record
    cdef AgentLine* agent
    cdef size_t group_start = 0
    cdef uint32_t rules_end
    cdef bint has_rules = False
    while True:
        if agent_count(document) and _usual_value(&reader, reader.at, &record.kind):
            has_rules |= record.kind == ALLOW or record.kind == DISALLOW  # No need to read it.
        if has_rules:
            _skip_to_possible_agent(&reader)
        rules_end = reader.at - text.text
        if not next_record(&reader, &record):
            break
        if record.kind == ALLOW or record.kind == DISALLOW:
            has_rules = True
        elif record.kind == USER_AGENT:
            if has_rules:
                for i in range(group_start, agent_count(document)):
                    agent_line(document, i).group_end = rules_end
                group_start = agent_count(document)
                has_rules = False
            if agent_count(document) == 1 and buffer_resize(&document.agents, 480) < 0:
                return NO_MEMORY  # A file that names two agents often names many.
            agent = <AgentLine*>buffer_push(&document.agents, sizeof(AgentLine))
            if agent == NULL:
                return NO_MEMORY
            agent[0] = AgentLine(
                record.value.text - text.text, record.value.length, reader.at - text.text,
                text.length, record.line,
            )
    return buffer_resize(&document.agents, document.agents.size) if group_start > 24 else 0


cdef inline void document_release(RobotsDocument* document) noexcept nogil:
    buffer_release(&document.agents)


cdef void name_lengths(Span value, bint google, size_t* lengths) noexcept nogil:
    """The two prefixes of a User-agent value that name its group; 0 where there is none."""
    cdef const uint8_t* text = value.text
    cdef size_t length = 0
    if value.length and text[0] == c"*" and (value.length == 1 or is_space(text[1])):
        lengths[0] = lengths[1] = 1
        return
    while length < value.length and (
        is_letter(text[length]) or text[length] in b"_-"
        or (not google and (is_digit(text[length]) or text[length] == c"."))
    ):
        length += 1
    lengths[0] = length
    if not google:
        while length < value.length and text[length] != c"/":
            length += 1
        while length and (text[length - 1] == c"*" or is_space(text[length - 1])):
            length -= 1
    lengths[1] = length


cdef size_t _find_agent(const RobotsDocument* document, Span name, size_t index) noexcept nogil:
    """The first agent line from `index` on with the lower-case `name`; else `agent_count`."""
    cdef Span value
    cdef size_t[2] lengths
    cdef size_t same
    while index < agent_count(document):
        value = agent_value(document, index)
        if 0 < name.length <= value.length:
            same = 0
            while same < name.length and lower_case(value.text[same]) == name.text[same]:
                same += 1
            if same == name.length:
                name_lengths(value, document.google, lengths)
                if same == lengths[0] or same == lengths[1]:
                    break
        index += 1
    return index


cdef inline bint has_group(const RobotsDocument* document, Span name) noexcept nogil:
    return _find_agent(document, name, 0) < agent_count(document)


cdef inline GroupReader read_groups(const RobotsDocument* document, Span name) noexcept nogil:
    cdef const uint8_t* text = document.text.text
    return GroupReader(LineReader(text, text, text, 0, document.google), document, name, 0)


cdef bint enter_next_group(GroupReader* reader) noexcept nogil:
    cdef const RobotsDocument* document = reader.document
    cdef size_t index = _find_agent(document, reader.name, reader.next_agent)
    reader.next_agent = index
    if index == agent_count(document):
        return False
    cdef const AgentLine* agent = agent_line(document, index)
    reader.lines.at = document.text.text + agent.next_line
    reader.lines.end = document.text.text + agent.group_end
    reader.lines.lines_read = agent.line
    while (
        reader.next_agent < agent_count(document)
        and agent_line(document, reader.next_agent).group_end == agent.group_end
    ):
        reader.next_agent += 1
    return True


cdef inline bint next_group_record(GroupReader* reader, RawRecord* record) noexcept nogil:
    while not next_record(&reader.lines, record):
        if not enter_next_group(reader):
            return False
    return True
