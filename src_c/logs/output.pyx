# Evaluated records as JSON Lines, CSV, or columns of Python values.
#
# Bytes that are not UTF-8 are written as %XX, which in a URL means the same. In CSV so are control
# characters, and text that a spreadsheet would run as a formula gets an apostrophe.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from *:
    """
    /* Control characters, bytes above ASCII, double quotes, and `mark`. */
    static inline uint64_t log_mask_of_awkward(const uint8_t *at, uint8_t mark) {
        rf_bytes bytes = rf_load16(at);
        rf_bytes unprintable = rf_or(rf_signed_below(bytes, ' '), rf_equal(bytes, 0x7F));
        return rf_mask(rf_or(unprintable, rf_or(rf_equal(bytes, '"'), rf_equal(bytes, mark))));
    }
    """
    uint64_t log_mask_of_awkward(const uint8_t* at, uint8_t mark) noexcept nogil

cdef enum LogColumn:
    COLUMN_FILE
    COLUMN_LINE
    COLUMN_TIME
    COLUMN_IP
    COLUMN_HOST
    COLUMN_METHOD
    COLUMN_TARGET
    COLUMN_STATUS
    COLUMN_BYTES
    COLUMN_USER_AGENT
    COLUMN_BOT
    COLUMN_IDENTITY
    COLUMN_VERDICT
    COLUMN_VIOLATION
    COLUMN_RULE_LINE
    LOG_COLUMN_COUNT


LOG_COLUMNS = (
    "file", "line", "time", "ip", "host", "method", "target", "status", "bytes", "user_agent",
    "bot", "identity", "verdict", "violation", "rule_line",
)
LOG_VERDICTS = ("disallowed", "allowed", "unknown-site", "no-request", "not-a-bot", "unparsed")

# Short words, padded so that they can be copied and searched in whole vectors.
cdef struct LogWord:
    uint8_t[32] text
    Py_ssize_t size

cdef LogWord[<int>LOG_COLUMN_COUNT] LOG_JSON_KEYS
cdef LogWord[<int>LOG_OUTSIDE_PERIOD] LOG_VERDICT_WORDS
cdef LogWord[3] LOG_IDENTITY_WORDS


cdef int log_fill_words(LogWord* words, texts) except -1:
    cdef Py_ssize_t i
    for i, text in enumerate(texts):
        encoded = text.encode()
        words[i].size = len(encoded)
        memcpy(words[i].text, <char*>encoded, words[i].size)
    return 0


log_fill_words(LOG_JSON_KEYS, map(',"{}":'.format, LOG_COLUMNS))
LOG_JSON_KEYS[0].text[0] = c"{"
log_fill_words(LOG_VERDICT_WORDS, LOG_VERDICTS)
log_fill_words(LOG_IDENTITY_WORDS, ("claimed", "verified", "impersonated"))


cdef enum LogCellKind:
    CELL_NULL
    CELL_NUMBER
    CELL_BOOL
    CELL_TIME
    CELL_TEXT


cdef struct LogCell:
    LogCellKind kind
    int64_t number  # or the size of `text`
    const uint8_t* text  # followed by LOG_PADDING readable bytes


cdef struct LogRowSource:
    Span file
    int64_t lines_before
    const LogBot* bots


cdef inline LogCell log_text_cell(Span value) noexcept nogil:
    return LogCell(CELL_TEXT if value.length else CELL_NULL, value.length, value.text)


cdef inline LogCell log_number_cell(LogCellKind kind, int64_t number) noexcept nogil:
    return LogCell(kind if number >= 0 else CELL_NULL, number, NULL)


cdef inline LogCell log_cell(
    const LogRowSource* source, const LogRecord* record, LogColumn column
) noexcept nogil:
    cdef const LogWord* word
    if column == COLUMN_FILE:
        return log_text_cell(source.file)
    elif column == COLUMN_LINE:
        return log_number_cell(CELL_NUMBER, source.lines_before + record.line)
    elif column == COLUMN_TIME:
        return log_number_cell(CELL_TIME, record.time)
    elif column == COLUMN_IP:
        return log_text_cell(record.ip)
    elif column == COLUMN_HOST:
        return log_text_cell(record.host)
    elif column == COLUMN_METHOD:
        return log_text_cell(record.method)
    elif column == COLUMN_TARGET:
        return log_text_cell(record.target)
    elif column == COLUMN_STATUS:
        return log_number_cell(CELL_NUMBER, record.status)
    elif column == COLUMN_BYTES:
        return log_number_cell(CELL_NUMBER, record.sent_bytes)
    elif column == COLUMN_USER_AGENT:
        return log_text_cell(record.agent)
    elif column == COLUMN_VERDICT:
        word = &LOG_VERDICT_WORDS[record.verdict]
        return log_text_cell(Span(&word.text[0], word.size))
    elif column == COLUMN_VIOLATION:
        return log_number_cell(CELL_BOOL, record.is_violation)
    elif column == COLUMN_RULE_LINE:
        return log_number_cell(CELL_NUMBER, record.rule_line if record.rule_line else -1)
    elif record.bot < 0:
        return LogCell(CELL_NULL, 0, NULL)
    elif column == COLUMN_BOT:
        return log_text_cell(source.bots[record.bot].name)
    word = &LOG_IDENTITY_WORDS[record.identity]
    return log_text_cell(Span(&word.text[0], word.size))


cdef inline uint8_t* log_put_pair(uint8_t* out, uint8_t mark, uint32_t number) noexcept nogil:
    out[0], out[1], out[2] = mark, c"0" + number // 10, c"0" + number % 10
    return out + 3


cdef inline uint8_t* log_put_time(uint8_t* out, int64_t time) noexcept nogil:
    """Write RFC 3339. This reverses the arithmetic of `midnight_of`."""
    cdef uint32_t days = <uint32_t>(time // LOG_DAY_MS) + 719_468
    cdef uint32_t seconds = <uint32_t>(time % LOG_DAY_MS) // 1000
    cdef uint32_t centuries = (4 * days + 3) // 146_097
    days -= centuries * 146_097 // 4
    cdef uint32_t years = (4 * days + 3) // 1461
    days -= years * 1461 // 4
    cdef uint32_t months = (5 * days + 2) // 153
    out = log_put_number(out, 100 * centuries + years + (months >= 10), 4)
    out = log_put_pair(out, c"-", (months + 2) % 12 + 1)
    out = log_put_pair(out, c"-", days - (153 * months + 2) // 5 + 1)
    out = log_put_pair(out, c"T", seconds // 3600)
    out = log_put_pair(out, c":", seconds // 60 % 60)
    out = log_put_pair(out, c":", seconds % 60)
    if time % 1000:
        out = log_put_number(log_put(out, b".", 1), time % 1000, 3)
    return log_put(out, b"Z", 1)


cdef inline uint8_t* log_put_text(
    uint8_t* out, const uint8_t* at, const uint8_t* end, bint is_json
) noexcept nogil:
    """Write a quoted string. `out` needs six bytes for each one, and a vector more."""
    cdef const uint8_t* first = at
    cdef uint64_t mask
    cdef Py_ssize_t size
    out = log_put(out, b'"', 1)
    if not is_json:
        while first + 1 < end and first[0] == c" ":
            first += 1
        if first[0] in b"=+-@":
            out = log_put(out, b"'", 1)
    while at < end:
        memcpy(out, at, 16)
        mask = log_mask_of_awkward(at, c"\\" if is_json else c'"')
        if mask == 0 and end - at > 16:  # With a branch, the next load need not wait for `mask`.
            at, out = at + 16, out + 16
            continue
        size = min(<Py_ssize_t>(first_marked(mask) if mask else 16), end - at)
        at += size
        out += size
        if at == end:
            break
        size = log_utf8_size(at, end)
        if at[0] in b'"\\':
            out[0], out[1] = c"\\" if is_json else c'"', at[0]
            out += 2
        elif size > 1 and not (at[0] == 0xC2 and at[1] < 0xA0):
            out = log_put(out, at, size)
        elif size and is_json:  # A control character: its last byte is its number.
            out = write_escape(log_put(out, b"\\u0", 3), at[size - 1])
            (out - 3)[0] = c"0"
        else:
            out, size = write_escape(out, at[0]), 1
        at += size
    return log_put(out, b'"', 1)


cdef inline uint8_t* log_put_cell(uint8_t* out, LogCell cell, bint is_json) noexcept nogil:
    if cell.kind == CELL_TEXT:
        return log_put_text(out, cell.text, cell.text + cell.number, is_json)
    if cell.kind == CELL_NUMBER:
        return log_put_number(out, cell.number, 1)
    if cell.kind == CELL_BOOL:
        return log_put(out, b"true", 4) if cell.number else log_put(out, b"false", 5)
    if cell.kind == CELL_TIME:
        return log_put(log_put_time(log_put(out, b'"', 1), cell.number), b'"', 1)
    return log_put(out, b"null", 4) if is_json else out


cdef int log_put_record(
    Buffer* buffer, const LogRowSource* source, const LogRecord* record, bint is_json
) noexcept nogil:
    cdef LogCell cell
    cdef uint8_t* out
    cdef int column
    for column in range(<int>LOG_COLUMN_COUNT):
        cell = log_cell(source, record, <LogColumn>column)
        out = buffer_room(buffer, 96 + (6 * cell.number if cell.kind == CELL_TEXT else 0))
        if out == NULL:
            return NO_MEMORY
        if is_json:
            memcpy(out, LOG_JSON_KEYS[column].text, 16)
            out += LOG_JSON_KEYS[column].size
        elif column:
            out = log_put(out, b",", 1)
        buffer.size = log_put_cell(out, cell, is_json) - buffer.data
    memcpy(buffer.data + buffer.size, <const char*>b"}\n" if is_json else <const char*>b"\r\n", 2)
    buffer.size += 2
    return 0


@cython.final
cdef class LogOutput:
    """Turns the batches that one aggregator has counted into rows or columns."""

    cdef LogAggregator aggregator
    cdef Buffer buffer

    def __cinit__(self, LogAggregator aggregator not None):
        self.aggregator = aggregator

    def __dealloc__(self):
        buffer_release(&self.buffer)

    cdef LogRowSource source(
        self, LogBatch batch, bytes padded_file, int64_t lines_before
    ) except *:
        cdef Py_ssize_t i
        for i in range(batch.count):
            if batch.records[i].bot >= <int32_t>(self.aggregator.bots.size // sizeof(LogBot)):
                raise ValueError("the batch was counted by another aggregator")
        return LogRowSource(
            Span(padded_file, len(padded_file) - LOG_PADDING), lines_before, self.aggregator.bot(0)
        )

    def rows(
        self, LogBatch batch not None, bytes file not None, int64_t lines_before, bint is_json
    ):
        cdef bytes padded = file + bytes(LOG_PADDING)
        cdef LogRowSource source = self.source(batch, padded, lines_before)
        cdef int status = 0
        cdef Py_ssize_t i
        self.buffer.size = 0
        with nogil:
            for i in range(batch.count):
                if batch.records[i].verdict != LOG_OUTSIDE_PERIOD and status == 0:
                    status = log_put_record(&self.buffer, &source, &batch.records[i], is_json)
        check_memory(status)
        return bytes_of(Span(self.buffer.data, self.buffer.size))

    def column(self, LogBatch batch not None, bytes file not None, int64_t lines_before, str name):
        cdef bytes padded = file + bytes(LOG_PADDING)
        cdef LogRowSource source = self.source(batch, padded, lines_before)
        cdef LogColumn column = <LogColumn><int>LOG_COLUMNS.index(name)
        cdef list values = []
        # Repeated values share one object, which saves most of the time and memory.
        cdef list recent = [None] * 1024
        cdef uint64_t[1024] recent_keys
        cdef uint64_t key
        cdef Span text
        cdef LogCell cell
        cdef Py_ssize_t i, slot
        from datetime import UTC, datetime, timedelta
        epoch = datetime.fromtimestamp(0, UTC)
        memset(recent_keys, 0, sizeof(recent_keys))
        for i in range(batch.count):
            if batch.records[i].verdict == LOG_OUTSIDE_PERIOD:
                continue
            cell = log_cell(&source, &batch.records[i], column)
            if cell.kind == CELL_NULL:
                values.append(None)
            elif cell.kind == CELL_BOOL:
                values.append(cell.number != 0)
            elif cell.kind == CELL_NUMBER:
                values.append(cell.number)
            else:
                text = Span(cell.text, cell.number)
                key = hash_bytes(text) if cell.text else hash_pair(cell.number, 0)
                slot = key % 1024
                if recent_keys[slot] != key:
                    recent_keys[slot] = key
                    if cell.text:
                        recent[slot] = log_str(text)
                    else:
                        recent[slot] = epoch + timedelta(
                            cell.number // LOG_DAY_MS, 0, cell.number % LOG_DAY_MS * 1000
                        )
                values.append(recent[slot])
        return values


def split_log(const uint8_t[::1] block, LogFormat format not None):
    """Each record of a block, unevaluated, as JSON Lines and as CSV. For tests and fuzzing."""
    cdef LogBatch batch = LogBatch()
    cdef bytes everywhere = bytes(16) + b"\xff" * 16
    cdef LogProof proof = LogProof(Span(everywhere, 32), True, 0)
    cdef LogIdentities identities = LogIdentities(everywhere, None)
    cdef LogRowSource source = LogRowSource(Span(NULL, 0), 0, NULL)
    cdef Buffer[2] outputs = [Buffer(NULL, 0, 0), Buffer(NULL, 0, 0)]
    cdef Py_ssize_t i
    batch.load(block, format)
    try:
        while batch.split():
            for i in range(batch.count):
                identities.of(&batch.records[i], &proof)
                check_memory(log_put_record(&outputs[0], &source, &batch.records[i], True))
                check_memory(log_put_record(&outputs[1], &source, &batch.records[i], False))
        as_json = bytes_of(Span(outputs[0].data, outputs[0].size))
        return as_json, bytes_of(Span(outputs[1].data, outputs[1].size))
    finally:
        buffer_release(&outputs[0])
        buffer_release(&outputs[1])
