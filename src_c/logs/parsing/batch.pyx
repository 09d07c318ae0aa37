# A block of a log's lines, split into records.

cimport cython
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

cdef enum:
    # Records held at once. A block of very short lines is split in several rounds.
    LOG_BATCH_RECORDS = 16384
    LOG_SAMPLE_RECORDS = 256
    LOG_RECORDS_AHEAD = 12  # test_parquet
    LOG_SLACK_BYTES = LOG_BITMAP_STEP + 2 * LOG_SENTINEL_BYTES  # after the text
    LOG_ROWS_SPARE_BYTES = 2 << 20  # A round of rows ends once it has written so much text.
    LOG_LINES_AHEAD = 64  # Lines found in one pass: few enough to be in cache when they are split.

BATCH_SLACK_BYTES = LOG_SLACK_BYTES


@cython.final
cdef class LogBatch:
    """A block of whole lines, and its records. One thread uses it at a time."""

    cdef Span text  # Decoded in place. It is in `copy`, or in `borrowed`.
    cdef Buffer copy
    cdef const uint8_t[::1] borrowed
    cdef Buffer spare  # for targets that are put together
    cdef Buffer bits  # the memory of `bitmap`
    cdef LogBitmap bitmap
    cdef LogRows rows  # in place of `text`, or None
    cdef LogRowReader row_reader
    cdef size_t position, end  # in the text or the rows
    cdef LogReader reader
    cdef void* memory  # owned
    cdef LogRecord* records  # in `memory`
    cdef Py_ssize_t count
    cdef readonly int32_t lines
    cdef readonly Py_ssize_t readable, without_agent, unreadable, dated, with_host
    cdef readonly Py_ssize_t with_path, lost_paths
    cdef Span stray, odd_time

    def __cinit__(self):
        self.reader = LogReader()
        self.memory = allocate((LOG_BATCH_RECORDS + 1) * sizeof(LogRecord))
        if self.memory == NULL:
            raise MemoryError
        self.records = <LogRecord*>cache_aligned(self.memory)

    def __dealloc__(self):
        buffer_release(&self.copy)
        buffer_release(&self.spare)
        buffer_release(&self.bits)
        release(self.memory)

    def load(self, const uint8_t[::1] block, LogFormat format not None, bint may_borrow=False):
        cdef size_t size = block.shape[0]
        if size >= 1 << 31:
            raise OverflowError("a block of log lines must be under 2 GiB")
        cdef const uint8_t* text = &block[0] if size else NULL
        whole = getattr(block.base, "obj", None) if may_borrow and size else None
        cdef bint borrows = type(whole) is bytearray and (
            text + size + LOG_SLACK_BYTES <= <const uint8_t*><char*>whole + len(whole)
        )
        self.end = self.position = self.count = self.lines = 0
        self.rows = self.row_reader = None
        if not (
            (borrows or log_scratch(&self.copy, size + LOG_SLACK_BYTES))
            and log_scratch(&self.bits, (size + LOG_SLACK_BYTES) // 8)
            and log_scratch(&self.spare, 4 * size + LOG_PADDING)  # A "+" becomes "%20".
        ):
            raise MemoryError
        self.borrowed = block if borrows else None
        if size and not borrows:
            with nogil:
                text = <const uint8_t*>memcpy(self.copy.data, text, size)
        self.text, self.end = Span(text, size), size
        self.bitmap = LogBitmap(text, size, <uint64_t*>self.bits.data, 0)
        self.reader.use(format)

    def load_rows(self, LogRows rows not None, LogFormat format not None):
        """`format` is that of the rows' lines, whose first cell is empty."""
        if format.separator != LOG_UNIT_SEPARATOR or format.column_count != rows.column_count + 1:
            raise ValueError("the format does not fit the rows")
        self.end = self.position = self.count = self.lines = 0
        if not log_scratch(&self.spare, LOG_ROWS_SPARE_BYTES + log_row_room(rows)):
            raise MemoryError
        self.reader.use(format)
        self.rows, self.row_reader = rows, LogRowReader(rows, self.reader)
        self.position, self.end = rows.start, rows.stop

    def split(self):
        """Split the next lines into records. False when none were left."""
        if self.position == self.end:
            return False
        with nogil:
            self.split_records()
        failure, self.reader.keys.failure = self.reader.keys.failure, None
        if failure is not None:
            raise failure
        return True

    @property
    def stray_query(self):
        return bytes_of(self.stray)

    @property
    def lost_time(self):
        return bytes_of(self.odd_time)

    @property
    def found_fields(self):
        return log_field_names(self.reader.found_fields)

    @property
    def doubted_fields(self):
        return log_field_names(self.reader.doubted_fields)

    @property
    def has_query(self):
        cdef Py_ssize_t i
        for i in range(self.count):
            if log_has(self.records[i].target, c"?"):
                return True
        return False

    @property
    def has_whole_address(self):
        """Whether one of the first clients shows that the log is not anonymised."""
        cdef uint8_t[16] address
        cdef Py_ssize_t i
        for i in range(min(self.count, <Py_ssize_t>LOG_SAMPLE_RECORDS)):
            if log_address(self.records[i].ip, address) and not (
                log_may_be_masked(address) or log_in_ranges(self.reader.context.proxies, address)
            ):
                return True
        return False

    def unparsed_lines(self, Py_ssize_t limit):
        cdef Py_ssize_t i, count = self.count if self.readable < self.count else 0
        lines = []
        for i in range(count):
            if self.records[i].verdict == LOG_UNPARSED:
                lines.append(self.records[i].line)
        return lines[:limit]

    def agents(self, Py_ssize_t limit):
        """The start of the first few User-Agent headers that are not empty."""
        cdef list found = []
        cdef Span agent
        cdef Py_ssize_t i
        for i in range(self.count):
            agent = self.records[i].agent
            if agent.length and len(found) < limit:
                found.append(bytes_of(agent)[:256])
        return found

    cdef void split_records(self) noexcept nogil:
        cdef Py_ssize_t before, run = 1
        cdef bint tries_fast_path = not (
            self.reader.format.is_custom or self.reader.format.separator
        )
        self.count = self.readable = self.without_agent = self.dated = self.with_host = 0
        self.with_path = self.lost_paths = self.stray.length = self.odd_time.length = 0
        self.reader.context.spare, self.reader.context.time_text.length = self.spare.data, 0
        if self.rows is not None:
            self.add_rows()
        while self.rows is None and self.position < self.end and self.count < LOG_BATCH_RECORDS:
            before = self.count
            if tries_fast_path:
                self.add_fast_lines()
            # Back off: after each miss, wait twice as many lines to try the fast path again.
            run = 1 if self.count > before else min(2 * run, LOG_LINES_AHEAD)
            self.add_any_lines(min(run, LOG_BATCH_RECORDS - self.count))
        self.unreadable = self.count - self.readable - self.without_agent

    cdef void add_rows(self) noexcept nogil:
        cdef const uint8_t* full = self.spare.data + LOG_ROWS_SPARE_BYTES
        cdef size_t i = 0, count = 0
        while self.position < self.end and self.count < LOG_BATCH_RECORDS:
            if i == count:
                i, count = 0, min(self.end - self.position, <size_t>LOG_BATCH_RECORDS - self.count)
                count = min(count, <size_t>LOG_CHUNK_ROWS)
                self.row_reader.start_chunk(self.position, count)
            if self.row_reader.is_plain(i):
                i = self.add_plain_rows(i, count)
            else:
                self.add_any_row(i)
                i += 1
            if self.reader.context.spare >= full:
                break

    cdef inline size_t add_plain_rows(self, size_t first, size_t stop) noexcept nogil:
        """Returns the next row of the chunk that is not plain, or `stop`."""
        cdef LogRecord* record = &self.records[self.count]
        cdef size_t i = first, with_host = 0
        cdef uint32_t found = 0
        while i < stop and self.row_reader.is_plain(i):
            log_prefetch_record(record)
            self.row_reader.read_plain(i, record)
            found |= self.row_reader.marks[i]
            with_host += record.host.length != 0
            i += 1
            log_clear_evaluation(record, self.lines + i - first)
            record += 1
        self.reader.found_fields |= found
        self.position += i - first
        self.keep_complete(i - first, with_host)
        return i

    cdef inline void add_any_row(self, size_t index) noexcept nogil:
        cdef LogContext* context = &self.reader.context
        cdef Span line
        self.lines += 1
        if self.row_reader.read(index, self.position, &self.records[self.count]):
            self.keep(True)
        else:
            line = self.rows.line(self.position, context.spare)
            context.spare += line.length
            if not self.reader.is_blank(line):
                self.add(line, log_has(line, c"\\"))
        self.position += 1

    cdef void add_fast_lines(self) noexcept nogil:
        cdef LogRecord* record = &self.records[self.count]
        cdef LogRecord* end = &self.records[LOG_BATCH_RECORDS]
        cdef LogBitmap* bitmap = &self.bitmap
        cdef size_t at = self.position, following, with_host = 0
        cdef int32_t line = self.lines
        bitmap.scanned = max(bitmap.scanned, at // 64 * 64)
        while record < end and at < bitmap.size and (
            is_digit(bitmap.text[at]) or is_letter(bitmap.text[at])
        ):
            while bitmap.scanned < min(at + LOG_BITMAP_AHEAD, bitmap.size):
                log_extend_bitmap(bitmap)
            following = log_read_fast(bitmap, at, record, &self.reader.context)
            if following == 0:
                break
            line += 1
            log_clear_evaluation(record, line)
            with_host += record.host.length != 0
            at, record = following, record + 1
        self.position = at
        self.keep_complete(line - self.lines, with_host)

    cdef inline void keep_complete(self, Py_ssize_t count, size_t with_host) noexcept nogil:
        """Count the records that were just read, which all have a time, a path and an agent."""
        self.lines += count
        self.count += count
        self.readable += count
        self.dated += count
        self.with_path += count
        self.with_host += with_host

    cdef void add_any_lines(self, Py_ssize_t most) noexcept nogil:
        cdef const uint8_t* start = self.text.text + self.position
        cdef const uint8_t* at = start
        cdef Span[LOG_LINES_AHEAD] lines
        cdef Span line
        cdef Py_ssize_t i, found = split_lines(&at, self.text.text + self.text.length, lines, most)
        # The next backslash in these lines, or NULL.
        cdef const uint8_t* backslash = <const uint8_t*>memchr(start, c"\\", at - start)
        for i in range(found):
            self.lines += 1
            line = log_trim(lines[i])
            if backslash and backslash < line.text:
                backslash = <const uint8_t*>memchr(line.text, c"\\", at - line.text)
            if self.reader.is_blank(line):
                continue
            if self.reader.format.separator:  # Its first and last cells may be empty.
                line = log_span(after_bom(lines[i].text, log_end(lines[i])), log_end(lines[i]))
            self.add(line, NULL != backslash < line.text + line.length)
        self.position = at - self.text.text

    cdef inline void add(self, Span line, bint has_backslash) noexcept nogil:
        self.keep(self.reader.read(line, has_backslash, &self.records[self.count]))

    cdef inline void keep(self, bint is_split) noexcept nogil:
        """Count the record that was just read."""
        cdef LogRecord* record = &self.records[self.count]
        self.count += 1
        if is_split and record.agent.text:
            self.readable += 1
            self.dated += record.time != LOG_NO_TIME
            self.with_host += record.host.length != 0
            self.with_path += record.verdict != URL_INVALID
            self.lost_paths += self.reader.context.lost_path
            if self.reader.stray_query.length:
                self.stray = self.reader.stray_query
            if self.reader.context.lost_time.length:
                self.odd_time = self.reader.context.lost_time
        # Not an HTTP request, so it sent no headers.
        elif is_split and record.verdict == URL_INVALID:
            self.without_agent += 1
        else:
            self.without_agent += is_split
            memset(record, 0, sizeof(LogRecord))
            record.verdict = LOG_UNPARSED
            record.time, record.sent_bytes, record.status = LOG_NO_TIME, -1, -1
        log_clear_evaluation(record, self.lines)


cdef bint log_scratch(Buffer* buffer, size_t size) noexcept:
    """Make room without keeping the old bytes, since copying them would touch unused pages."""
    if size <= buffer.capacity:
        return True
    buffer_release(buffer)
    return buffer_resize(buffer, size + size // 8) == 0


cdef inline size_t log_row_room(LogRows rows) noexcept:
    """The most that one row adds to `spare`: its cells and its line, and targets made of each.

    The first row of a chunk also adds the digits of the others' integers.
    """
    cdef size_t digits = rows.column_count * LOG_CHUNK_ROWS * LOG_MAX_INTEGER_BYTES
    return 8 * rows.most_line_bytes + digits + LOG_PADDING


cdef inline void log_prefetch_record(const LogRecord* current) noexcept nogil:
    """Prefetch a record that will soon be written. The batch has left the cache since its use."""
    cdef size_t later = <size_t>current + LOG_RECORDS_AHEAD * sizeof(LogRecord)
    prefetch_two_lines(<void*>later)
    rf_prefetch(<void*>(later + 128))


cdef inline void log_clear_evaluation(LogRecord* record, int32_t line) noexcept nogil:
    cdef Span method = record.method
    cdef bint is_read = method.length == 0 or (method.length <= 4 and method.text[0] in b"GHgh")
    record.traits = (
        is_read * LOG_IS_READ | record.has_user * LOG_HAS_USER
        | (record.referer.length > 8) * LOG_HAS_REFERER
    )
    record.line, record.bot = line, -1
    record.rule_line = record.identity = record.is_violation = 0


def find_log_directive(const uint8_t[::1] block, Py_ssize_t start):
    """Where the next "#Fields:" line from `start` on begins and ends, or None."""
    if not 0 <= start < block.shape[0]:
        return None
    cdef const uint8_t* text = &block[0]
    cdef const uint8_t* end = text + block.shape[0]
    cdef const uint8_t* at = text + start
    while at < end:
        while end - at > 128 and not rf_holds(at, 128, c"#"):
            at += 128
            prefetch_two_lines(at + 4096)
        at = find_any(text, at, end, c"#", c"#", c"#")
        starts_line = at == text or (at - 1)[0] in b"\r\n"
        if starts_line and log_starts(log_span(at, end), b"#Fields:", 8):
            return at - text, find_line_end(text, at, end) - text
        at += 1
    return None


def has_cri_part(const uint8_t[::1] block):
    """Whether a block holds " stdout P" or " stderr P"."""
    if block.shape[0] < 9:
        return False
    cdef const uint8_t* text = &block[0]
    cdef const uint8_t* end = text + block.shape[0]
    cdef const uint8_t* at = text + 7
    with nogil:
        while True:
            at = find_any(text, at + 1, end, c"P", c"P", c"P")
            if at == end or not (memcmp(at - 8, b" stdout ", 8) and memcmp(at - 8, b" stderr ", 8)):
                break
    return at < end
