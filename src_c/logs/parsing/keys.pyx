# Records whose fields have names: JSON, key=value pairs, and the rows of a table.
#
# Python is asked once what each path of keys means, and the answers are cached by hash. Each value
# is then *offered* for its field: it is kept if it has the right form and a lower rank than the
# value kept so far.

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memset

cdef enum:
    LOG_MAX_KEY_BYTES = 128
    LOG_MAX_KEYS = 1 << 14  # cached between lines; one line may add as many again
    LOG_MIN_MESSAGE_BYTES = 24
    LOG_UNIT_SEPARATOR = 0x1F  # between cells that are never quoted
    # Python's ranks are below 1 << 20, and grow by LOG_RANK_UNFAMILIAR with each unknown word.
    LOG_RANK_NO_QUERY = 1 << 11
    LOG_RANK_UNFAMILIAR = 1 << 12
    LOG_RANK_POOR = 1 << 20
    LOG_RANK_DOUBTED = 1 << 22  # Python adds it for a key that only resembles a known one.
    LOG_RANK_MISSING = 1 << 23
    LOG_RANK_NOT_SENT = 1 << 24

RANK_UNFAMILIAR, RANK_DOUBTED = LOG_RANK_UNFAMILIAR, LOG_RANK_DOUBTED

cdef enum:  # A key's traits, in the order of LOG_KEY_TRAITS.
    KEY_IS_SURE = 1  # The form of its value is not checked.
    KEY_HOLDS_KEYS = 2
    KEY_HOLDS_HEADERS = 4
    KEY_IS_ENCODED = 8  # as by CloudFront
    KEY_LACKS_SLASH = 16
    KEY_MAY_BE_CLIENT = 32
    KEY_MAY_BE_MARKED = 64  # A query that may start with its "?".
    KEY_HOLDS_ONE = 128  # BigQuery puts its object in an array.

cdef tuple LOG_KEY_TRAITS = (
    "sure", "holds-keys", "holds-headers", "encoded", "lacks-slash", "may-be-client",
    "may-be-marked", "holds-one",
)


# At 16 bytes, it is passed in registers.
cdef struct LogKey:
    uint64_t hash  # of its whole path; 0 for the record itself
    int32_t rank
    uint16_t path  # in LogKeys.paths
    uint8_t field, traits


# The best values of one record so far.
cdef struct LogOffers:
    Span values[LOG_MEANING_COUNT]
    int32_t ranks[LOG_MEANING_COUNT]
    uint8_t traits[LOG_MEANING_COUNT]
    Span odd_time  # one that cannot be read
    LogContext* context
    bint has_backslash


@cython.final
@cython.internal
cdef class LogKeys:
    """What the keys met so far mean. One thread uses it at a time."""

    cdef HashTable index  # LogKey
    cdef list paths
    cdef Buffer columns  # LogKey: those of the present table, as far as they have been met
    cdef object meaning
    cdef bint has_doubted
    cdef object failure  # raised by `meaning`, for the batch to raise again

    def __dealloc__(self):
        release(self.index.slots)
        buffer_release(&self.columns)

    cdef void reset(self, meaning) noexcept:
        table_clear(&self.index)
        self.paths, self.meaning, self.columns.size = [()], meaning, 0

    cdef LogKey ask(self, LogKey parent, Span name, uint64_t hash) noexcept with gil:
        cdef LogKey key = LogKey(hash, 0, len(self.paths), LOG_SKIP, 0)
        cdef LogKey* slot
        try:
            path = (*self.paths[parent.path], bytes_of(name).decode("utf-8", "replace"))
            field, key.rank, traits = self.meaning(path)
            self.paths.append(path)
            self.has_doubted |= key.rank >= LOG_RANK_DOUBTED
            key.field = LOG_FIELD_NAMES.index(field)
            for trait in traits:
                key.traits |= 1 << <int>LOG_KEY_TRAITS.index(trait)
            slot = <LogKey*>table_claim(&self.index, hash, sizeof(LogKey))
            if slot == NULL:
                raise MemoryError
            slot[0] = key
        except BaseException as error:
            self.failure = error
        return key

    cdef inline LogKey child(self, LogKey parent, Span name) noexcept nogil:
        cdef uint64_t hash = (hash_bytes(name) + 3 * parent.hash) | <uint64_t>1 << 63
        cdef const LogKey* key = <LogKey*>table_get(&self.index, hash)
        if key:
            return key[0]
        if name.length > LOG_MAX_KEY_BYTES or self.index.count >= 2 * LOG_MAX_KEYS:
            return LogKey(hash, 0, 0, LOG_SKIP, 0)
        return self.ask(parent, name, hash)

    cdef inline LogKey column(self, const Span* names, size_t i) noexcept nogil:
        if i < self.columns.size // sizeof(LogKey):
            return (<LogKey*>self.columns.data)[i]
        cdef LogKey key = self.child(LogKey(0, 0, 0, 0, 0), names[i])
        if i * sizeof(LogKey) == self.columns.size and buffer_push(&self.columns, sizeof(LogKey)):
            (<LogKey*>self.columns.data)[i] = key
        return key


cdef inline bint log_is_target(Span value) noexcept nogil:
    return log_starts(value, b"/", 1) or (
        log_starts(value, b"http", 4) and log_has(Span(value.text, min(value.length, 6u)), c":")
    )


cdef inline bint log_is_request_line(Span value) noexcept nogil:
    return value.length > 13 and log_starts(Span(log_end(value) - 9, 9), b" HTTP/", 6)


cdef inline bint log_is_like_query(Span value) noexcept nogil:
    """As in sort=price or /a?b, and unlike a cookie, a sentence or base64."""
    if log_is_target(value):
        return log_has(value, c"?")
    cdef const uint8_t* end = log_end(value)
    cdef const uint8_t* mark = log_seek_any(value.text, end, c"=", c"/", c" ")
    return (
        end - mark > 1
        and mark[0] == c"="
        and mark[1] != c"="
        and is_letter(value.text[0])
        and log_seek_any(mark, end, c" ", c";", c";") == end
    )


cdef inline bint log_is_public_name(Span host) noexcept nogil:
    return log_is_site_name(host) and not (
        log_ends(host, b".internal", 9) or log_ends(host, b".local", 6)
    )


cdef void log_offer(LogOffers* offers, LogKey key, Span value) noexcept nogil:
    """Keep a decoded value if it has the right form, and outranks its field's present value."""
    cdef int field = key.field, rank = key.rank
    cdef bint is_sure = key.traits & KEY_IS_SURE
    cdef LogTime time
    if offers.values[field].text and rank >= offers.ranks[field]:
        if field != LOG_TIME:  # A time may turn out to be a date, which is another field.
            return
    if field in (LOG_URL, LOG_PATH, LOG_UNKNOWN) and log_is_request_line(value):
        field, rank = LOG_REQUEST, rank + (field == LOG_UNKNOWN) * 8 * LOG_RANK_UNFAMILIAR
    if field == LOG_QUERY or field == LOG_MARKED_QUERY:
        if log_starts(value, b'{"', 2) and not key.rank & LOG_RANK_POOR:
            log_json_query(offers, key, value.text, log_end(value))
            return
        value.length -= log_ends(value, b" ", 1)
    if log_is_missing(value):
        if field in (LOG_METHOD, LOG_TIME, LOG_STATUS, LOG_MESSAGE, LOG_UNKNOWN):
            return
        rank += LOG_RANK_MISSING
    elif field == LOG_UNKNOWN:
        if value.text[0] == c"?" and log_has(value, c"="):
            field, rank = LOG_MARKED_QUERY, LOG_RANK_POOR
        elif not log_is_like_query(value):
            return
    elif field == LOG_TIME:
        if value.length >= 8 and value.text[2] == c":":
            rank += 2 * LOG_RANK_POOR
        elif parse_date(value) >= 0:
            field = LOG_DATE
        elif offers.values[field].text and rank >= offers.ranks[field]:
            return
        else:
            time = log_cached_time(value, offers.context)
            if time.ms < 0:
                if is_sure and value.length > 12 and log_has(value, c":"):
                    offers.odd_time = value
                return
            rank += 0 if time.traits & TIME_HAS_ZONE else LOG_RANK_POOR
    elif field in (LOG_STATUS, LOG_BYTES, LOG_PORT):
        value.length -= 2 * log_ends(value, b".0", 2)  # pandas writes 200 as 200.0.
        if field == LOG_BYTES and value.length > 4 and not is_digit(value.text[value.length - 4]):
            value = log_without_thousands(value)
        if field == LOG_STATUS and value.length > 3 and value.text[3] == c" ":  # 200 OK
            value.length = 3
        if log_number(value.text, value.length) < 0 or (field == LOG_STATUS and value.length > 3):
            return
    elif field == LOG_REQUEST:
        if log_is_target(value):
            field = LOG_URL
        elif not log_has(value, c" "):
            rank += LOG_RANK_POOR
    elif field in (LOG_TARGET, LOG_URL, LOG_PATH):
        if not (log_is_target(value) or key.traits & KEY_LACKS_SLASH):
            rank += LOG_RANK_POOR
        elif not log_has(value, c"?"):
            rank += LOG_RANK_NO_QUERY
    elif field == LOG_QUERY:
        if key.traits & KEY_MAY_BE_MARKED and value.text[0] == c"?":
            field = LOG_MARKED_QUERY
    elif field == LOG_HOST and not is_sure:  # Logs use "host" for the machine as for the site.
        if log_is_address(value):
            rank += LOG_RANK_POOR
            if key.traits & KEY_MAY_BE_CLIENT:  # as it is to Apache's %h, LTSV and Fluentd
                log_offer(offers, LogKey(0, rank, 0, LOG_CLIENT, 0), value)
        elif not log_is_public_name(value):
            return
    elif field == LOG_MESSAGE:
        if value.length < LOG_MIN_MESSAGE_BYTES:
            return
    elif not is_sure and (
        field == LOG_CLIENT and not log_is_address(value)
        or field == LOG_METHOD and not log_is_method(value)
        or field == LOG_MARKED_QUERY and log_has(value, c" ") and not log_has(value, c"&")
    ):
        return
    if offers.values[field].text == NULL or rank < offers.ranks[field]:
        offers.values[field], offers.ranks[field], offers.traits[field] = value, rank, key.traits


cdef inline void log_offer_escaped(LogOffers* offers, LogKey key, Span value) noexcept nogil:
    if key.field != LOG_SKIP:
        if offers.has_backslash and key.field != LOG_UNKNOWN:
            log_undo_backslashes(&value)
        log_offer(offers, key, value)


cdef inline void log_clear_offers(
    LogOffers* offers, LogContext* context, bint has_backslash
) noexcept nogil:
    memset(offers.values, 0, sizeof(offers.values))
    offers.context, offers.has_backslash, offers.odd_time.length = context, has_backslash, 0


cdef inline int64_t log_common_rank(const LogOffers* offers, int field) noexcept nogil:
    """A value's rank, on a scale that is comparable across fields. Lower is better."""
    if offers.values[field].text == NULL:
        return 1 << 30
    return offers.ranks[field] // LOG_RANK_UNFAMILIAR


cdef inline bint log_is_fuller(Span text, Span target) noexcept nogil:
    """Whether a URL or a request line has `target`, and then a query."""
    cdef const uint8_t* mark = log_seek(text.text, log_end(text), c"?")
    return mark < log_end(text) and log_ends(
        log_span(text.text, mark), <const char*>target.text, target.length
    )


cdef void log_choose_target(LogOffers* offers, Span* fields) noexcept nogil:
    """Choose among the keys that hold the request, and add a query that has its own key."""
    cdef int[3] others = [LOG_TARGET, LOG_URL, LOG_PATH]
    cdef int i, best = LOG_REQUEST
    for i in range(3):
        if log_common_rank(offers, others[i]) < log_common_rank(offers, best):
            best = others[i]
    cdef Span target = offers.values[best], path = offers.values[LOG_PATH]
    cdef Span query = offers.values[LOG_MARKED_QUERY]
    cdef LogContext* context = offers.context
    cdef const uint8_t* start = context.spare
    cdef const uint8_t* mark
    fields[LOG_REQUEST] = fields[LOG_TARGET] = fields[LOG_PATH] = Span(NULL, 0)
    if best != LOG_REQUEST and log_is_fuller(offers.values[LOG_REQUEST], target):
        best, target = LOG_REQUEST, offers.values[LOG_REQUEST]
    if best == LOG_REQUEST:
        fields[LOG_REQUEST], offers.values[LOG_UNKNOWN].length = target, 0
        return
    # nginx's $args is what a rewrite made of the query, so it adds nothing to $request_uri.
    if log_starts(query, b"?", 1):
        query = Span(query.text + 1, query.length - 1)
    if log_is_missing(query) and best != LOG_TARGET:
        query = fields[LOG_QUERY]
    if best != LOG_PATH and log_starts(path, b"/", 1):
        mark = log_seek(path.text, log_end(path), c"?")
        if not log_ends(target, <const char*>path.text, mark - path.text):
            query.length = 0  # The path was rewritten, and the query with it.
        elif mark < log_end(path):
            query = log_span(mark + 1, log_end(path))
    if log_starts(target, b"%2", 2) and log_hex(target.text + 1, log_end(target), 2) == c"/":
        log_undo_hex(&target, c"%", True)
        log_undo_hex(&query, c"%", True)
    elif offers.traits[best] & KEY_IS_ENCODED:
        log_unescape(&target, LOG_PERCENT, False)
        log_unescape(&query, LOG_PERCENT, False)
    if offers.traits[best] & KEY_LACKS_SLASH and not log_is_target(target):
        log_put_spare(context, Span(b"/", 1))
        log_put_spare(context, Span(target.text, 0 if log_is_missing(target) else target.length))
        target = log_span(start, context.spare)
    if best == LOG_TARGET or fields[LOG_QUERY].text or offers.values[LOG_MARKED_QUERY].text:
        offers.values[LOG_UNKNOWN].length = 0
    path = offers.values[LOG_UNKNOWN]
    if log_is_target(path) and not log_is_fuller(path, target):
        offers.values[LOG_UNKNOWN].length = 0
    fields[LOG_PATH], fields[LOG_QUERY] = target, query


cdef LogTime log_offered_time(LogOffers* offers) noexcept nogil:
    cdef LogFields fields
    fields.at[LOG_TIME], fields.at[LOG_DATE] = offers.values[LOG_TIME], offers.values[LOG_DATE]
    fields.time.ms = 0
    cdef LogTime time = log_line_time(&fields, offers.context)
    cdef Span zone = offers.values[LOG_ZONE]
    if time.ms < 0:
        return LogTime(LOG_UNKNOWN_TIME, time.traits)
    if time.traits & TIME_HAS_ZONE or log_is_missing(zone):
        return time
    cdef int offset = read_zone(&zone.text, log_end(zone), &time.traits)
    time.ms -= offset * <int64_t>60_000
    if offset == UNKNOWN_ZONE or not 0 < time.ms < LOG_END_OF_9999_MS:
        time.ms = LOG_UNKNOWN_TIME
    return time


cdef inline bint log_may_need_cleaning(Span agent) noexcept nogil:
    return log_starts(agent, b'"', 1) or (
        not log_has(agent, c" ") and (log_has(agent, c"%") or log_has(agent, c"+"))
    )


cdef inline void log_clean_agent(Span* agent) noexcept nogil:
    if agent.length > 1 and agent.text[0] == c'"' and log_ends(agent[0], b'"', 1):  # Logstash
        agent[0] = Span(agent.text + 1, agent.length - 2)
    if agent.length:
        log_decode_agent(agent)


cdef void log_choose_fields(LogOffers* offers, LogFields* line) noexcept nogil:
    """Turn the best values into a line's fields, all of them decoded."""
    cdef Span* fields = line.at
    cdef int field
    for field in range(LOG_FIELD_COUNT):
        fields[field] = offers.values[field]
    line.time, fields[LOG_TIME] = log_offered_time(offers), Span(NULL, 0)
    if line.time.ms < 0:
        offers.context.lost_time = offers.odd_time
    if fields[LOG_HOST].text == fields[LOG_CLIENT].text:
        fields[LOG_HOST].length = 0
    log_clean_agent(&fields[LOG_AGENT])
    log_choose_target(offers, fields)


cdef inline const uint8_t* log_label_end(const uint8_t* at, const uint8_t* end) noexcept nogil:
    while at < end and (is_letter(at[0]) or is_digit(at[0]) or at[0] in b"_-.@"):
        at += 1
    return at


cdef inline uint8_t log_pair_mark(Span line) noexcept nogil:
    """A colon if a line starts as LTSV does, "=" if it starts as logfmt does, or 0."""
    cdef const uint8_t* end = log_end(line)
    if not is_letter(line.text[0]):
        return 0
    cdef const uint8_t* at = log_label_end(line.text, end)
    if end - at < 2 or at[0] not in b"=:" or at[1] == c" " and at[0] == c":":
        return 0
    if at[0] == c"=":
        return c"="
    # A dot means grep's "access.log:" prefix on a tab-separated line, which is not LTSV.
    return c":" if log_has(line, c"\t") and not log_has(log_span(line.text, at), c".") else 0


cdef bint log_split_pairs(LogKeys keys, Span line, uint8_t mark, LogOffers* offers) noexcept nogil:
    """LTSV (a:b, between tabs) or logfmt (a=b or a="b", between spaces or tabs)."""
    cdef const uint8_t* at = line.text
    cdef const uint8_t* end = log_end(line)
    cdef const uint8_t* stop
    cdef uint8_t gap = c"\t" if mark == c":" or log_has(line, c"\t") else c" "
    cdef LogKey key
    cdef bint is_quoted
    while at < end:
        stop = log_seek_any(at, end, mark, gap, gap)
        if stop < end and stop[0] == mark:
            key = keys.child(LogKey(0, 0, 0, 0, 0), log_span(at, stop))
            is_quoted = mark == c"=" and end - stop > 1 and stop[1] == c'"'
            at = stop + 1 + is_quoted
            stop = log_quote(at, at, end) if is_quoted else log_seek(at, end, gap)
            if is_quoted and stop == end:
                return False
            log_offer_escaped(offers, key, log_span(at, stop))
        at = stop + 1
    return True


cdef inline Span log_take_cell(
    Span line, const uint8_t** cursor, uint8_t separator, bint is_wanted
) noexcept nogil:
    """A cell, decoded in place if it is wanted, or a NULL one if its quote is never closed.

    The cursor moves to the separator after it.
    """
    cdef CsvCell cell
    cdef const uint8_t* start = cursor[0]
    if separator == LOG_UNIT_SEPARATOR:
        cursor[0] = log_seek(start, log_end(line), separator)
        return trim_span(log_span(start, cursor[0]))
    if not csv_read_cell(line, cursor, separator, &cell):
        return Span(NULL, 0)
    if not is_wanted:
        return cell.text
    return trim_span(csv_value(&cell, <uint8_t*>cell.text.text))


cdef bint log_split_row(
    LogKeys keys, Span line, const Span* names, Py_ssize_t count, uint8_t separator,
    LogOffers* offers,
) noexcept nogil:
    """A row of a table. A cell may hold a JSON object."""
    cdef const uint8_t* at = line.text
    cdef const uint8_t* end = log_end(line)
    cdef LogKey key
    cdef Span cell
    cdef Py_ssize_t i
    for i in range(count):
        if at > end:
            return False
        key = keys.column(names, i)
        cell = log_take_cell(line, &at, separator, key.field != LOG_SKIP or key.traits)
        at += 1
        if cell.text == NULL:
            return False
        if key.traits & KEY_HOLDS_KEYS and key.field != LOG_MESSAGE and log_is_nested(cell):
            log_json_value(keys, offers, key, cell.text, log_end(cell), 1)
            key.rank += LOG_RANK_POOR  # It may only have looked like JSON.
        if key.field != LOG_SKIP:
            log_offer(offers, key, cell)
    # More cells than names mean a separator that was not quoted, which shifts the fields.
    while at < end and at[0] == separator:
        at += 1
    return at >= end
