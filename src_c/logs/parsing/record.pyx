# A log record, made from the fields of a line.
#
# A splitter only finds the fields; `log_finish` checks and decodes them, the same way for every
# format.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memmove, strstr


cdef enum:
    LOG_SKIP
    LOG_CLIENT
    LOG_FORWARDED
    LOG_HOST
    LOG_PORT
    LOG_SCHEME
    LOG_DATE
    LOG_TIME
    LOG_REQUEST
    LOG_METHOD
    LOG_TARGET  # with its query
    LOG_PATH
    LOG_QUERY
    LOG_STATUS
    LOG_BYTES
    LOG_AGENT
    LOG_REFERER
    LOG_USER
    LOG_FIELD_COUNT
    # Only keys have these meanings. `log_choose_fields` turns them into the fields above.
    LOG_URL = LOG_FIELD_COUNT  # as sent, but the query may have a key of its own
    LOG_MARKED_QUERY  # It may start with the "?".
    LOG_ZONE
    LOG_MESSAGE  # may be a whole line of a log
    LOG_UNKNOWN
    LOG_MEANING_COUNT


cdef tuple LOG_FIELD_NAMES = (
    "skip", "client", "forwarded", "host", "port", "scheme", "date", "time", "request", "method",
    "target", "path", "query", "status", "bytes", "agent", "referer", "user", "url", "marked-query",
    "zone", "message", "unknown",
)


cdef struct LogFields:
    Span at[LOG_FIELD_COUNT]
    LogTime time  # used in place of the date and time fields, unless `ms` is 0


# A record's verdict is one of a URL's (URL_INVALID if it has no path), or one of these.
cdef enum:
    LOG_NOT_A_BOT = URL_INVALID + 1
    LOG_UNPARSED
    LOG_OUTSIDE_PERIOD  # counted, and otherwise left out
    LOG_VERDICT_COUNT


cdef enum LogScheme:
    LOG_ANY_SCHEME
    LOG_HTTP
    LOG_HTTPS


# What counting needs of a record's last two cache lines, its text and its bot.
cdef enum:
    LOG_IS_READ = 1  # A GET or a HEAD. A request with no logged method is taken for one.
    LOG_HAS_USER = 2
    LOG_HAS_REFERER = 4
    # These two are set once its bot is known.
    LOG_IS_TOOL = 8
    LOG_IS_PROTECTED = 16  # Its address is never blocked.


# Three cache lines. Evaluating and counting mostly read the first, and seldom the last.
cdef struct LogRecord:
    Span target
    int64_t time  # milliseconds since 1970, or LOG_NO_TIME
    int64_t sent_bytes  # or -1
    uint64_t ip_hash
    uint64_t agent_hash  # 0 for no agent
    int32_t bot  # or -1
    int32_t rule_line
    int16_t status  # -1 to 999
    uint8_t identity, is_violation, verdict, traits, is_relayed, is_robots_txt

    Span method, host, agent
    Span ip  # the address that stands for the client, with no port; empty if there is none

    Span client, forwarded  # as logged; either may be a list
    Span referer  # as logged, so it may be empty or "-"
    int32_t line  # within the batch's block
    int32_t port  # 0 unless it is logged separately from the host
    uint8_t scheme
    uint8_t has_user  # The log names a logged-in user.
    uint8_t has_fraction
    uint8_t[5] padding


# State that the lines of a batch share, and what is known of a line beyond its fields.
cdef struct LogContext:
    uint8_t* spare  # scratch for joining a path and a query; enough for the whole batch
    Span proxies  # ranges of addresses
    LogTime stamp  # from the line's wrapper, or LOG_NO_TIME
    Span time_text  # the latest time that was read in full
    LogTime time
    uint8_t[26] hour_text  # the latest time of the form 04/Mar/2026:10:00:00 +0000
    int64_t hour  # when its hour began, or 0
    # For the latest record.
    bint lost_path  # It has no path, though its status says that it was served.
    Span lost_time  # The text of its time, if that is ambiguous or unreadable.


cdef inline void log_split_request(Span request, Span* method, Span* target) noexcept nogil:
    cdef const uint8_t* at = request.text
    cdef const uint8_t* end = at + request.length
    if log_starts(request, b"GET /", 5):
        method[0], at = Span(at, 3), at + 4
    else:
        while at < end and at[0] != c" ":
            at += 1
        method[0] = log_span(request.text, at)
        while at < end and at[0] == c" ":
            at += 1
    # The target may hold spaces, and HTTP/0.9 has no version.
    if end - at > 9 and memcmp(end - 9, b" HTTP/", 6) == 0:
        end -= 9
    elif end - at > 7 and memcmp(end - 7, b" HTTP/", 6) == 0:
        end -= 7
    target[0] = log_span(at, end)


cdef inline bint log_is_method(Span method) noexcept nogil:
    cdef size_t i
    if method.length == 3 and log_starts(method, b"GET", 3):
        return True
    for i in range(method.length):
        if not (is_letter(method.text[i]) or (i and method.text[i] in b"-_")):
            return False
    return 0 < method.length <= 32


cdef inline uint8_t log_scheme(Span value) noexcept nogil:
    cdef const char* https = b"https"
    cdef size_t i
    if value.length != 4 and value.length != 5:
        return LOG_ANY_SCHEME
    for i in range(value.length):
        if value.text[i] | 32 != https[i]:
            return LOG_ANY_SCHEME
    return LOG_HTTP if value.length == 4 else LOG_HTTPS


cdef inline int32_t log_port(Span value) noexcept nogil:
    return <int32_t>max(log_number(value.text, value.length), 0) if 0 < value.length <= 5 else 0


cdef bint log_take_origin(LogRecord* record) noexcept nogil:
    """Move the scheme and host of an absolute target to their own fields."""
    cdef const uint8_t* end = record.target.text + record.target.length
    cdef const uint8_t* colon = log_seek(record.target.text, end, c":")
    cdef uint8_t scheme = log_scheme(log_span(record.target.text, colon))
    if scheme == LOG_ANY_SCHEME or not log_starts(log_span(colon, end), b"://", 3):
        return False
    cdef const uint8_t* path = colon + 3
    while path < end and path[0] not in b"/?#":
        path += 1
    record.scheme, record.port = scheme, 0
    record.host = log_span(colon + 3, path)
    if path == end or path[0] != c"/":  # Shift the host left, to make room for a slash.
        memmove(<uint8_t*>colon + 2, colon + 3, record.host.length)
        record.host.text -= 1
        path -= 1
        (<uint8_t*>path)[0] = c"/"
    record.target = log_span(path, end)
    return True


cdef bint log_take_host(LogRecord* record) noexcept nogil:
    """Move the host of a target such as "example.com/a" to its own field."""
    cdef const uint8_t* end = log_end(record.target)
    cdef Span host = log_span(record.target.text, log_seek(record.target.text, end, c"/"))
    if log_end(host) == end or not (log_is_site_name(host) or log_is_address(host)):
        return False
    record.host, record.target = host, log_span(log_end(host), end)
    return True


cdef inline void log_put_spare(LogContext* context, Span text) noexcept nogil:
    memcpy(context.spare, text.text, text.length)
    context.spare += text.length


cdef Span log_join_target(
    Span path, Span query, LogEscapes escapes, LogContext* context
) noexcept nogil:
    """Decode a path and a query that were logged apart, and put them together."""
    cdef const uint8_t* start = context.spare
    log_unescape(&path, escapes, False)
    cdef const uint8_t* at = path.text
    cdef const uint8_t* end = log_end(path)
    cdef const uint8_t* mark = log_seek(at, end, c"?")
    # IIS writes a space as "+", and by default refuses a path that has a real one.
    cdef const uint8_t* plus = log_seek(at, mark, c"+") if escapes == LOG_PLUS else mark
    cdef bint adds_query = mark == end and not log_is_missing(query)
    if path.length == 0 or (plus == mark and not adds_query):
        return path
    while plus < mark:
        log_put_spare(context, log_span(at, plus))
        log_put_spare(context, Span(b"%20", 3))
        at = plus + 1
        plus = log_seek(at, mark, c"+")
    log_put_spare(context, log_span(at, end))
    if adds_query:
        log_unescape(&query, escapes, False)
        log_put_spare(context, Span(b"?", 1))
        log_put_spare(context, query)
    return log_span(start, context.spare)


cdef inline int64_t log_into_hour(const uint8_t* at) noexcept nogil:
    """The milliseconds into the hour, from text such as ":59:59 +"; or -1."""
    cdef uint64_t word = (rf_load8(at) ^ 0x002030303A30303AULL) << 8
    if (word + 0x7F767A7F767A7F00ULL | word) & 0x8080808080808000ULL:
        return -1
    word = word * (10 << 8 | 1)
    return 60_000 * (word >> 24 & 0xFF) + 1000 * (word >> 48 & 0xFF)


cdef LogTime log_new_time(Span value, LogContext* context) noexcept nogil:
    cdef const uint8_t* at = value.text
    if value.length and same_bytes(value, context.time_text):
        return context.time
    context.time_text, context.time = value, log_time(value)
    if (
        value.length == 26 and at[2] == at[6] == c"/" and log_into_hour(at + 14) >= 0
        and context.time.traits == TIME_HAS_ZONE
        and LOG_DAY_MS < context.time.ms < LOG_END_OF_9999_MS - LOG_DAY_MS
    ):
        memcpy(context.hour_text, at, 26)
        context.hour = context.time.ms - log_into_hour(at + 14)
    return context.time


cdef inline LogTime log_cached_time(Span value, LogContext* context) noexcept nogil:
    """Parse a time, reusing the last one's date, hour and zone, which seldom change."""
    cdef const uint8_t* at = value.text
    cdef const uint8_t* known = context.hour_text
    if value.length == 26 and context.hour and not (
        rf_load8(at) ^ rf_load8(known) | rf_load8(at + 6) ^ rf_load8(known + 6)
        | (rf_load8(at + 18) ^ rf_load8(known + 18)) >> 16
    ) and log_into_hour(at + 14) >= 0:
        return LogTime(context.hour + log_into_hour(at + 14), TIME_HAS_ZONE)
    return log_new_time(value, context)


cdef inline LogTime log_line_time(const LogFields* fields, LogContext* context) noexcept nogil:
    """LOG_UNKNOWN_TIME if the line has none, and LOG_NO_TIME if it has an impossible one."""
    cdef Span value = fields.at[LOG_TIME], date = fields.at[LOG_DATE]
    if value.text == NULL:
        return fields.time if fields.time.ms else LogTime(LOG_UNKNOWN_TIME, 0)
    if value.length < 8 or value.text[2] != c":":
        return log_cached_time(value, context)
    if date.text == NULL:  # A time of day alone dates nothing.
        return LogTime(LOG_UNKNOWN_TIME, 0)
    return log_time_of(add_time_of_day(parse_date(date), value.text, log_end(value)))


cdef inline bint log_expects_path(const LogRecord* record) noexcept nogil:
    return not (
        0 <= record.status < 100
        or 400 <= record.status
        or log_starts(record.method, b"OPTIONS", 7)
        or log_starts(record.method, b"CONNECT", 7)
    )


cdef inline bint log_is_robots_txt(Span target) noexcept nogil:
    cdef Span path = robots_path()
    return log_starts(target, <const char*>path.text, path.length) and (
        target.length == path.length or target.text[path.length] in b"?#"
    )


cdef bint log_is_relayed(Span chain, Span ip) noexcept nogil:
    """Whether the client claimed to be forwarding a request for another address."""
    cdef uint8_t[16] address
    cdef Span first = log_next_address(&chain)
    return compare_spans(first, ip) != 0 and log_address(first, address)


cdef inline void log_set_client(
    LogRecord* record, Span client, Span forwarded, Span ip
) noexcept nogil:
    record.client, record.forwarded, record.ip, record.is_relayed = client, forwarded, ip, False
    record.ip_hash, record.has_user = hash_bytes(ip if ip.length else Span(b"-", 1)), False


cdef bint log_is_user(Span name) noexcept nogil:
    """Whether it names someone. Some formats put the host or an address in the user's place."""
    cdef const char* nobody = b" 0 anonymous false guest n/a nil none null undefined unknown "
    cdef uint8_t[12] word
    cdef size_t i
    if name.text[0] in b'"[({':
        return False
    if name.length <= sizeof(word) - 3:
        word[0] = word[name.length + 1] = c" "
        word[name.length + 2] = 0
        for i in range(name.length):
            word[i + 1] = lower_case(name.text[i])
        if strstr(nobody, <const char*>&word[0]):
            return False
    # A top-level domain is short, unlike the "smith" of "john.smith".
    cdef Span host = log_host_name(name)
    if host.length > 4 and log_is_site_name(name):
        return not (log_has(Span(log_end(host) - 4, 4), c".") or log_starts(host, b"www.", 4))
    return not log_is_address(name)


cdef inline void log_take_client(
    LogRecord* record, const Span* fields, Span proxies
) noexcept nogil:
    cdef Span client = fields[LOG_CLIENT], forwarded = fields[LOG_FORWARDED]
    cdef Span ip = log_client(forwarded, client, proxies)
    cdef Span chain = client if log_is_missing(forwarded) else forwarded
    log_set_client(record, client, forwarded, ip)
    record.is_relayed = ip.length and chain.text != ip.text and log_is_relayed(chain, ip)
    # Servers also log the name of a login that failed.
    if fields[LOG_USER].length and fields[LOG_USER].text[0] != c"-" and record.status != 401:
        record.has_user = log_is_user(fields[LOG_USER])
    record.host = fields[LOG_HOST]
    if log_is_missing(record.host):
        record.host.length = 0


cdef inline void log_take_agent(LogRecord* record, Span agent, LogEscapes escapes) noexcept nogil:
    record.agent = agent
    if log_is_missing(agent):
        record.agent.length = record.agent_hash = 0
    else:
        log_unescape(&record.agent, escapes, True)
        record.agent_hash = hash_padded(record.agent)


cdef bint log_finish(
    LogFields* line, LogEscapes escapes, LogRecord* record, LogContext* context
) noexcept nogil:
    """Fill `record`, or return False, with the line untouched, if the fields make no sense."""
    cdef Span* fields = line.at
    cdef LogTime time = log_line_time(line, context)
    if time.ms == LOG_NO_TIME:
        return False
    if time.ms == LOG_UNKNOWN_TIME and time.traits & TIME_HAS_ZONE:
        context.lost_time = fields[LOG_TIME] if fields[LOG_TIME].text else Span(b"the zone", 8)
    if context.stamp.ms >= 0:
        time = log_in_wrapper(time, context.stamp)
    record.time = max(time.ms, <int64_t>LOG_NO_TIME)
    record.has_fraction = time.traits & TIME_HAS_FRACTION
    cdef Span value = fields[LOG_STATUS]
    record.status = <int16_t>log_number(value.text, value.length) if value.length <= 3 else -1
    if record.status < 0 and not (log_is_missing(value) or log_starts(value, b"-1", 2)):
        return False
    if not log_has_request(fields):
        return False
    value = fields[LOG_BYTES]
    record.sent_bytes = log_number(value.text, value.length) if value.length <= 13 else -1
    log_take_texts(fields, escapes, record, context)
    return True


cdef inline bint log_has_request(const Span* fields) noexcept nogil:
    return fields[LOG_REQUEST].text or fields[LOG_TARGET].text or fields[LOG_PATH].text


cdef inline void log_take_texts(
    Span* fields, LogEscapes escapes, LogRecord* record, LogContext* context
) noexcept nogil:
    """Fill the rest of a record that has its time, status and size."""
    record.port, record.scheme = log_port(fields[LOG_PORT]), log_scheme(fields[LOG_SCHEME])
    log_take_client(record, fields, context.proxies)
    log_take_agent(record, fields[LOG_AGENT], escapes)
    record.referer = fields[LOG_REFERER]

    if fields[LOG_REQUEST].text:
        log_split_request(fields[LOG_REQUEST], &fields[LOG_METHOD], &fields[LOG_TARGET])
    record.method, record.target = fields[LOG_METHOD], fields[LOG_TARGET]
    # A server may have rewritten the path and query, so the target as sent comes first.
    if record.target.text:
        log_unescape(&record.target, escapes, False)
    else:
        record.target = log_join_target(fields[LOG_PATH], fields[LOG_QUERY], escapes, context)
    record.verdict = LOG_NOT_A_BOT
    if (
        record.target.length == 0
        or (record.method.text and not log_is_method(record.method))
        or not (record.target.text[0] == c"/" or log_take_origin(record) or (
            fields[LOG_REQUEST].text == NULL and log_take_host(record)
        ))
    ):
        record.verdict, context.lost_path = URL_INVALID, log_expects_path(record)
        record.method.length = record.target.length = 0
    record.is_robots_txt = log_is_robots_txt(record.target)
