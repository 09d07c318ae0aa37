# Splitting a WARC file's content into records, and reading the HTTP response in each. A record is
# accepted only if the next record, or the end, is where its length says. Otherwise the search for a
# record resumes from its head, so damage loses only the records that it touches.
#
# The WARC libraries are not used. FastWARC passes on a record that is cut off or not of its stated
# length, and stops at other damage. warcio takes several times as long.

cimport cython
from libc.string cimport memcmp, strlen

cdef enum:
    RECORD_LOOKAHEAD_BYTES = 16
    MAX_CLOSING_BYTES = 256
    MAX_RECORD_BYTES = 32 << 20  # Larger than any record that can be imported.
    MAX_PLAIN_BYTES = 1 << 20  # Under every reader's limit for a body.

cdef enum:
    WARC_TYPE, WARC_LENGTH, WARC_URL, WARC_DATE, WARC_TRUNCATED, WARC_SEGMENT, WARC_DIGEST
    WARC_ID, WARC_CONCURRENT_TO, WARC_PROFILE, WARC_EARLIER_URL, WARC_EARLIER_DATE

cdef tuple _WARC_FIELDS = (
    b"warc-type", b"content-length", b"warc-target-uri", b"warc-date", b"warc-truncated",
    b"warc-segment-number", b"warc-payload-digest", b"warc-record-id", b"warc-concurrent-to",
    b"warc-profile", b"warc-refers-to-target-uri", b"warc-refers-to-date",
)
cdef tuple _HTTP_FIELDS = (
    b"location", b"etag", b"last-modified", b"content-range", b"content-length",
    b"content-encoding", b"transfer-encoding", b"x-crawler-content-encoding",
)
cdef tuple _OTHER_METHODS = ("HEAD", "POST", "OPTIONS", "PUT", "PATCH", "DELETE", "TRACE")
cdef str _WRONG_LENGTH = "cut off, or not of its stated length"


@cython.final
@cython.no_gc
cdef class WarcRecord:
    cdef readonly Py_ssize_t number
    cdef readonly str url, date, digest, fault, method
    cdef str identifier, concurrent_to
    cdef readonly bint is_revisit
    cdef readonly str profile, earlier_url, earlier_date
    cdef public int status
    cdef readonly str location, etag, last_modified, content_range, content_length
    cdef readonly str content_encoding, transfer_encoding, undone_encoding
    cdef readonly bytes head, body
    cdef readonly bint is_plain  # A whole 200 or an error, with nothing to decode or to follow.
    cdef public str origin, target
    cdef public double time

    cdef _read_block(self, Span block, HeadReader http, bint is_body_alone):
        cdef Py_ssize_t head_bytes = 0
        http.clear()
        self.status, self.head = 200 if is_body_alone else 0, b""
        while self.status < 200:  # 100 Continue and 103 Early Hints come first.
            block = _without_leading_space(block)
            self.status = _http_status(block)
            if not self.status:
                break
            head_bytes = http.read(block)
            if head_bytes < 0:
                self.fault = self.fault or "its HTTP headers are cut short"
                head_bytes = block.length
            self.head = bytes_of(Span(block.text, head_bytes))
            block = Span(block.text + head_bytes, block.length - head_bytes)
        self.location = http.text(0)
        self.etag = usable_validator(http.text(1))
        self.last_modified = usable_validator(http.text(2))
        self.content_range, self.content_length = http.text(3), http.text(4)
        self.content_encoding, self.transfer_encoding = http.text(5), http.text(6)
        self.undone_encoding = http.text(7)
        self.body = bytes_of(block) if self.status < 300 else b""
        self.is_plain = self.status >= 400 or (
            self.status == 200 and block.length <= MAX_PLAIN_BYTES and not self.is_revisit
            and not (self.fault or self.content_encoding or self.transfer_encoding)
            and _whole_number(http.values[4]) == <Py_ssize_t>block.length and not http.is_joined(4)
        )

    cdef _take_method(self, tuple request):
        """Copy the method of an adjacent request record, if this is the response to it."""
        method, url, identifier, concurrent_to = request
        if concurrent_to or self.concurrent_to:
            is_own = self.identifier in concurrent_to.split()
            is_own = is_own or identifier in self.concurrent_to.split()
        else:
            is_own = url.strip("<>") == self.url and not self.body
        if is_own:
            self.method = method


cdef double _usual_time(str date) noexcept:
    cdef Span text
    cdef double seconds = seconds_in(text) if read_ascii(date, &text) else 0
    return seconds if 0 < seconds < 4e9 else 0


cpdef str usable_validator(str header):
    """An ETag or Last-Modified, or None if it could not be sent back."""
    return header if header and header.isprintable() else None


cdef Span _without_leading_space(Span text) noexcept:
    while text.length and is_space(text.text[0]):
        text = Span(text.text + 1, text.length - 1)
    return text


cdef int _http_status(Span block) noexcept:
    """The status in a line such as "HTTP/1.1 200 OK", or 0."""
    cdef size_t at = 5, first
    cdef int status = 0
    if not starts_with(block, "http/"):
        return 0
    while at < block.length and (is_digit(block.text[at]) or block.text[at] == c"."):
        at += 1
    while at < block.length and block.text[at] in b" \t":
        at += 1
    first = at
    while at < block.length and at < first + 4 and is_digit(block.text[at]):
        status = 10 * status + block.text[at] - c"0"
        at += 1
    return status if at == first + 3 and status >= 100 else 0


cdef Py_ssize_t _whole_number(Span text) noexcept:
    """The value of up to 18 digits, or -1."""
    cdef Py_ssize_t number = 0
    cdef size_t at
    if not 0 < text.length < 19:
        return -1
    for at in range(text.length):
        if not is_digit(text.text[at]):
            return -1
        number = 10 * number + text.text[at] - c"0"
    return number


cdef inline bint _is_word(Span text, const char* word) noexcept:
    return text.length == strlen(word) and starts_with(text, word)


cdef inline bint _is_at(Span text, size_t at, const char* start, size_t length) noexcept:
    return at + length <= text.length and memcmp(text.text + at, start, length) == 0


cdef bint _starts_record(Span data, size_t at) noexcept:
    """Whether a line such as "WARC/1.1" is there."""
    cdef size_t first = at + 5
    if not _is_at(data, at, b"WARC/", 5):
        return False
    at = first
    while at < min(data.length, first + 4) and (is_digit(data.text[at]) or data.text[at] == c"."):
        at += 1
    return at >= first + 3 and at < data.length and data.text[at] in b"\r\n"


cdef bint _closes_record(Span data, size_t at) noexcept:
    """Two line ends close a record. Some writers put fewer before the next one."""
    cdef size_t stop = min(data.length, at + MAX_CLOSING_BYTES)
    if at > data.length:
        return False
    if _is_at(data, at, b"\r\n\r\n", 4):
        return True
    while at < stop and data.text[at] in b"\r\n":
        at += 1
    return at == data.length or _is_at(data, at, b"WARC/", 5)


cdef size_t _last_start_in(Span head) noexcept:
    """Where the last record starts within a damaged head, or else the head's length.

    Any earlier one was cut off by the next. To read each in turn would take quadratic time.
    """
    cdef size_t at
    for at in range(head.length - 1, 0, -1):
        if _starts_record(head, at):
            return at
    return head.length


@cython.final
cdef class WarcSplitter:
    cdef list _held  # The start of a record that more content may complete, in pieces.
    cdef Py_ssize_t _missing  # How much more it needs.
    cdef Py_ssize_t _unwanted  # What is still to come of a record that is too large to hold.
    cdef Py_ssize_t _number
    cdef bint _is_lost  # Damage has been reported, and no record found since.
    cdef list _found
    cdef WarcRecord _last  # The last record, if a response. Its request may come next.
    cdef tuple _request  # The last record, if a request other than a GET.
    cdef HeadReader _warc, _http

    def __cinit__(self):
        self._held = []
        self._warc, self._http = HeadReader(_WARC_FIELDS), HeadReader(_HTTP_FIELDS)

    def feed(self, bytes piece not None):
        cdef Py_ssize_t dropped = min(self._unwanted, len(piece))
        self._unwanted -= dropped
        if dropped:
            piece = piece[dropped:]
        if not self._held:
            return self._split(piece, False)
        self._held.append(piece)
        self._missing -= len(piece)
        return [] if self._missing > 0 else self._split(b"".join(self._held), False)

    def end(self, str reason not None):
        self._split(b"".join(self._held), True)
        self._pass_on_last()
        if reason or self._unwanted:
            self._lose(reason or _WRONG_LENGTH)
        self._unwanted, self._is_lost = 0, True
        return self._found

    cdef list _split(self, bytes content, bint is_last):
        cdef Span data = span_of(content)
        cdef size_t at = 0, following
        self._found, self._missing = [], 0
        while at < data.length:
            if _starts_record(data, at):
                following = self._record(data, at, is_last)
                if following == at:
                    break
                at = following
            elif is_space(data.text[at]):
                at += 1
            elif is_last or data.length - at >= RECORD_LOOKAHEAD_BYTES:
                self._lose("damaged data")
                at += 1
            else:
                break
        self._held = [content[at:]] if at < data.length else []
        return self._found

    cdef inline _pass_on_last(self):
        if self._last is not None:
            self._found.append(self._last)
        self._last = self._request = None

    cdef inline _lose(self, str reason):
        self._pass_on_last()
        if not self._is_lost:
            self._is_lost = True
            self._found.append((f"after record {self._number}", reason))

    cdef Py_ssize_t _record(self, Span data, Py_ssize_t at, bint is_last) except -1:
        """Read the record at `at`. Returns the next offset, or `at` if more data is needed."""
        cdef HeadReader warc = self._warc
        cdef Span rest = Span(data.text + at, data.length - at)
        cdef Py_ssize_t held = rest.length, start = warc.read(rest)
        cdef Py_ssize_t length = _whole_number(warc.values[<int>WARC_LENGTH])
        # With two types, a head was cut, and runs on into the next.
        cdef bint is_two = warc.is_joined(WARC_TYPE) or warc.is_joined(WARC_LENGTH)
        cdef bint has_length = start >= 0 and length >= 0 and not is_two
        cdef Py_ssize_t end = start + length if has_length else 0
        cdef str fault = ""
        if end > MAX_RECORD_BYTES:
            fault = f"larger than {MAX_RECORD_BYTES >> 20} MiB"
            self._unwanted, end = max(end - held, 0), min(end, held)
        elif not (has_length and _is_at(rest, end, b"\r\n\r\n", 4)):
            enough = MAX_HEAD_BYTES if start < 0 else end + RECORD_LOOKAHEAD_BYTES
            if held < enough and not is_last:
                self._missing = end + 4 - held
                return at
            has_length = has_length and _closes_record(rest, end)
        self._number, self._is_lost = self._number + 1, not has_length
        if not has_length:
            self._pass_on_last()
            self._found.append((f"record {self._number} ({warc.text(WARC_URL)})", _WRONG_LENGTH))
            if start < 0:
                return at + min(held, <Py_ssize_t>MAX_HEAD_BYTES) // 2
            return at + _last_start_in(Span(rest.text, start))
        self._take(fault, Span(rest.text + start, end - start))
        return at + end

    cdef _take(self, str fault, Span block):
        cdef HeadReader warc = self._warc
        cdef Span kind = warc.values[<int>WARC_TYPE]
        cdef WarcRecord earlier = self._last
        cdef tuple request = self._request
        self._pass_on_last()
        if _is_word(kind, "response") or _is_word(kind, "resource") or _is_word(kind, "revisit"):
            self._last = self._response(fault, _is_word(kind, "revisit"))
            self._last._read_block(block, self._http, _is_word(kind, "resource"))
            if request:
                self._last._take_method(request)
        elif _is_word(kind, "request") and not starts_with(block, "get "):
            method = str_of(Span(block.text, min(block.length, <size_t>16)))
            method = method.partition(" ")[0].upper()
            if method in _OTHER_METHODS:
                url, identifier = warc.text(WARC_URL), warc.text(WARC_ID)
                self._request = method, url, identifier, warc.text(WARC_CONCURRENT_TO)
                if earlier is not None:
                    earlier._take_method(self._request)

    cdef WarcRecord _response(self, str fault, bint is_revisit):
        cdef HeadReader warc = self._warc
        cdef WarcRecord record = WarcRecord.__new__(WarcRecord)
        record.number, record.method, record.is_revisit = self._number, "GET", is_revisit
        record.url, record.date = warc.text(WARC_URL), warc.text(WARC_DATE)
        record.identifier, record.concurrent_to = warc.text(WARC_ID), warc.text(WARC_CONCURRENT_TO)
        record.digest, record.profile = warc.text(WARC_DIGEST), warc.text(WARC_PROFILE)
        record.earlier_url = warc.text(WARC_EARLIER_URL)
        record.earlier_date = warc.text(WARC_EARLIER_DATE)
        if record.url.startswith("<"):  # As WARC 1.0's grammar had it.
            record.url = record.url.strip("<>")
        record.origin = robots_origin(record.url) or ""
        record.target = ROBOTS_PATH if record.origin else ""
        record.time = _usual_time(record.date)
        if warc.text(WARC_TRUNCATED):
            fault = "truncated by the crawler"
        elif warc.text(WARC_SEGMENT):
            fault = "split into segments"
        record.fault = fault
        return record
