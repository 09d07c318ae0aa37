# The fast path for a combined-format line that is complete and has no escape or stray quote. Logs
# take 28% longer without it.
#
# A bitmap has a bit set for each *stop* in the block: a quote, backslash or line end. Each field
# ends at the next stop. Any other line is left to reader.pyx, which gives the same records for
# these.

from libc.stdint cimport int16_t, uint8_t, uint64_t
from libc.string cimport memcmp, memset

cdef extern from *:
    """
    /* What is not ".", "/" or a digit. The sixteenth byte is marked whatever it is. */
    static inline uint64_t log_mask_of_no_ipv4(const uint8_t *at) {
        rf_bytes bytes = rf_load16(at);
        return rf_mask(rf_or(rf_signed_below(bytes, '.'), rf_signed_above(bytes, '9'))) |
               (uint64_t)1 << 15 * RF_MASK_BITS;
    }
    """
    uint64_t log_mask_of_no_ipv4(const uint8_t* at) noexcept nogil

cdef enum:
    LOG_BITMAP_AHEAD = 2048  # A longer line may miss the fast path.
    # About a line, so that this vector work overlaps a line's scalar work (test_beside_dataframes).
    LOG_BITMAP_STEP = 256
    # This many bits are set after the scanned part, so that every search ends.
    LOG_SENTINEL_BYTES = 192


# `text` is followed by LOG_SLACK_BYTES readable bytes, and `bits` has room for them all.
cdef struct LogBitmap:
    const uint8_t* text
    size_t size
    uint64_t* bits
    size_t scanned  # Bytes are scanned just before they are needed, to stay in cache.


cdef inline void log_extend_bitmap(LogBitmap* bitmap) noexcept nogil:
    cdef const uint8_t* text = bitmap.text + bitmap.scanned
    cdef uint64_t* bits = bitmap.bits + bitmap.scanned // 64
    cdef size_t word
    for word in range(LOG_BITMAP_STEP // 64):
        rf_prefetch(text + 64 * word + 2 * LOG_BITMAP_AHEAD)
        bits[word] = rf_bitmap_of_marks(text + 64 * word)
    memset(bits + LOG_BITMAP_STEP // 64, 0xFF, LOG_SENTINEL_BYTES // 8)
    bitmap.scanned += LOG_BITMAP_STEP


cdef inline size_t log_near_stop(const uint8_t* bits, size_t at) noexcept nogil:
    """The first stop from `at` on."""
    cdef uint64_t word = rf_load8(bits + at // 8) >> at % 8
    while rf_unlikely(word == 0):
        at = at // 8 * 8 + 64
        word = rf_load8(bits + at // 8)
    return at + rf_lowest_bit(word)


cdef inline size_t log_far_stop(const uint8_t* bits, size_t at) noexcept nogil:
    """The same, for a field whose length varies too much for a branch to be predicted."""
    cdef uint64_t near = rf_load8(bits + at // 8) >> at % 8, far = rf_load8(bits + at // 8 + 8)
    cdef size_t further = at // 8 * 8 + 64
    if rf_unlikely(not near | far):
        return log_near_stop(bits, further + 64)
    return rf_if_zero(near, further, at) + rf_lowest_bit(rf_if_zero(near, far, near))


cdef inline int16_t log_fast_status(const uint8_t* at) noexcept nogil:
    """The number in '" 200 ', or -1."""
    cdef uint64_t word = (rf_load8(at) ^ 0x203030302022ULL) << 16
    if (word + 0x7F7676767F7F0000ULL | word) & 0x8080808080808080ULL:
        return -1
    return 100 * (word >> 32 & 15) + 10 * (word >> 40 & 15) + (word >> 48)


cdef inline bint log_read_fast_request(Span request, LogRecord* record) noexcept nogil:
    """Whether it has a method and a path."""
    cdef Span method, target
    log_split_request(request, &method, &target)
    record.method, record.target = method, target
    return target.length and (
        log_starts(request, b"GET /", 5) or (target.text[0] == c"/" and log_is_method(method))
    )


cdef size_t log_fast_line_end(const LogBitmap* bitmap, size_t last, Span* forwarded) noexcept nogil:
    """The first stop after the agent's `last` quote and any quoted fields; or `bitmap.size`."""
    cdef const uint8_t* text = bitmap.text
    cdef const uint8_t* bits = <const uint8_t*>bitmap.bits
    cdef size_t stop = log_near_stop(bits, last + 1)
    while text[stop] == c'"' and stop < bitmap.scanned:
        stop = log_near_stop(bits, stop + 1)
        if text[stop] != c'"':
            return bitmap.size
        if text[last + 2] == c'"' and forwarded.text == NULL:
            forwarded[0] = log_span(text + last + 3, text + stop)
        stop = log_near_stop(bits, stop + 1)
    return stop


cdef bint log_read_any_client(
    Span line, Span agent, Span forwarded, LogRecord* record, Span proxies
) noexcept nogil:
    cdef Span[<int>LOG_FIELD_COUNT] fields
    fields[LOG_HOST] = fields[LOG_FORWARDED] = fields[LOG_USER] = Span(NULL, 0)
    fields[LOG_AGENT] = agent
    if not (log_split_plain_client(line, fields) or log_split_client(line, fields)):
        return False
    if forwarded.text:
        fields[LOG_FORWARDED] = forwarded
    log_search_forwarded(log_trim(line), fields, proxies)
    log_take_client(record, fields, proxies)
    return True


cdef bint log_is_ipv6_client(Span word) noexcept nogil:
    cdef uint8_t[16] address
    return log_end(word)[0] == c" " and log_address(word, address) and log_is_assigned(address)


cdef inline size_t log_read_fast(
    const LogBitmap* bitmap, size_t start, LogRecord* record, LogContext* context
) noexcept nogil:
    """Fill `record` from the line at `start`, and return where the next starts; or return 0."""
    cdef const uint8_t* text = bitmap.text
    cdef const uint8_t* bits = <const uint8_t*>bitmap.bits
    # Each search depends on the one before, so independent work is placed between them.
    cdef size_t request = log_near_stop(bits, start)
    if rf_unlikely(
        request < start + 32 or memcmp(text + request - 2, b'] "', 3) or text[request - 29] != c"["
    ):
        return 0
    cdef size_t status = log_far_stop(bits, request + 1)
    cdef LogTime time = log_cached_time(Span(text + request - 28, 26), context)
    record.time, record.has_fraction = time.ms, time.traits & TIME_HAS_FRACTION

    cdef size_t referer = log_near_stop(bits, status + 1)
    record.status = log_fast_status(text + status)
    if rf_unlikely(time.ms < 0 or record.status < 0):
        return 0

    cdef size_t agent = log_near_stop(bits, referer + 1) + 2
    cdef Span sent_bytes = Span(text + status + 6, referer - status - 7)
    if rf_unlikely(memcmp(text + referer - 1, b' "', 2) or not 0 < sent_bytes.length <= 8):
        return 0
    record.sent_bytes = log_short_number(sent_bytes.text, sent_bytes.length)

    cdef size_t last = log_far_stop(bits, agent + 1), stop = last + 1
    if rf_unlikely(
        (record.sent_bytes < 0 and not log_is_missing(sent_bytes))
        or not log_read_fast_request(log_span(text + request + 1, text + status), record)
        or memcmp(text + agent - 2, b'" "', 3) or text[last] != c'"' or last == agent + 1
    ):
        return 0
    record.port, record.scheme, record.verdict = 0, LOG_ANY_SCHEME, LOG_NOT_A_BOT
    record.referer = log_span(text + referer + 1, text + agent - 2)
    record.is_robots_txt = log_is_robots_txt(record.target)

    cdef Span forwarded = Span(NULL, 0)
    if text[stop] == c" ":
        stop = log_fast_line_end(bitmap, last, &forwarded)
    if rf_unlikely(stop >= bitmap.size or text[stop] not in b"\r\n"):
        return 0
    cdef Span header = log_span(text + agent + 1, text + last)
    cdef Span ip = Span(text + start, first_marked(log_mask_of_no_ipv4(text + start)))
    cdef bint is_plain = is_digit(text[start])
    if rf_unlikely(log_end(ip)[0] != c" "):
        ip = log_span(ip.text, log_seek_any(ip.text, text + request, c" ", c".", c","))
        is_plain = log_is_ipv6_client(ip)
    if (
        stop - last <= 8 and log_is_missing(forwarded)
        and is_plain and memcmp(log_end(ip), b" - -", 4) == 0
    ):
        log_set_client(record, ip, forwarded, ip)
        record.host = Span(NULL, 0)
    elif not log_read_any_client(
        log_span(text + start, text + stop), header, forwarded, record, context.proxies
    ):
        return 0
    log_take_agent(record, header, LOG_AS_WRITTEN)
    return after_line_end(text + stop, text + bitmap.size) - text
