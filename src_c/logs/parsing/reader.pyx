# Which format a line is in, and what is wrapped around it.
#
# Each line is tried on its own, so formats may be mixed. The strictest tests come first:
#
# 1. JSON, or a format that fits from the first byte, with a real address for its client.
# 2. The first wrapper that fits is taken off, and what is left is read from step 1.
# 3. A format that fits at all, or that follows words that mean nothing to us.
#
# So a prefix never becomes a host or an address. Only so many wrappers are tried, so a line costs
# time in proportion to its length.

cimport cython
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

cdef enum:
    LOG_MAX_WRAPPERS = 12


@cython.final
cdef class LogFormat:
    """What a line may be. It never changes, so threads share it."""

    cdef LogLayouts declared  # by the user, or by the file's "#Fields:"
    cdef LogLayouts known, wrappers
    cdef bint is_custom  # Only the declared layouts are read.
    cdef object meaning
    cdef bytes proxies
    # Set for a table, whose lines are read only as rows.
    cdef uint8_t separator  # or 0
    cdef bytes heading
    cdef list columns
    cdef Span* names  # owned; they point into `columns`
    cdef Py_ssize_t column_count

    def __cinit__(
        self, declared, known, wrappers, meaning, bytes proxies not None, table=None
    ):
        cdef Py_ssize_t i
        self.declared, self.known = LogLayouts(declared), LogLayouts(known)
        self.wrappers, self.is_custom = LogLayouts(wrappers), self.known.count == 0
        self.meaning, self.proxies = meaning, proxies
        self.separator, self.heading, columns = table or (0, b"", ())
        self.columns = list(columns)
        self.names = <Span*>allocate_zeros(len(self.columns) + 1, sizeof(Span))
        if self.names == NULL or self.heading is None:
            raise MemoryError
        self.column_count = len(self.columns)
        for i in range(self.column_count):
            self.names[i] = span_of(<bytes?>self.columns[i])

    def __dealloc__(self):
        release(self.names)


cdef inline void log_clear(LogFields* fields) noexcept nogil:
    memset(fields, 0, sizeof(LogFields))


cdef inline bint log_is_plausible(const LogFields* fields) noexcept nogil:
    cdef Span client = fields.at[LOG_CLIENT], host = fields.at[LOG_HOST]
    return (log_is_missing(client) or log_is_address(client)) and (
        log_is_missing(host) or log_is_site_name(host) or log_is_address(host)
    )


cdef uint32_t log_drop_doubted(LogOffers* offers, uint32_t* found) noexcept nogil:
    """Drop the values of doubted keys and return their fields. Add other fields to `found`."""
    cdef uint32_t doubted = 0
    cdef int field
    for field in range(LOG_MEANING_COUNT):
        if offers.values[field].text == NULL or offers.ranks[field] >= LOG_RANK_MISSING:
            continue
        if offers.ranks[field] < LOG_RANK_DOUBTED:
            found[0] |= 1 << field
        else:
            doubted |= 1 << field
            offers.values[field] = Span(NULL, 0)
    return doubted


cdef list log_field_names(uint32_t bits):
    cdef list names = []
    cdef int field
    for field in range(LOG_MEANING_COUNT):
        if bits >> field & 1:
            names.append(LOG_FIELD_NAMES[field])
    return names


@cython.final
@cython.internal
cdef class LogReader:
    """Reads lines into records. One thread uses it at a time."""

    cdef LogFormat format
    cdef LogKeys keys
    cdef LogContext context
    cdef Span heading
    cdef const LogLayout* latest  # the known layout that matched last; no two match one line
    # A bit for each field: those seen under a known key, and those seen under a doubted one.
    cdef uint32_t found_fields, doubted_fields
    # For the current line.
    cdef LogRecord* record
    cdef bint has_backslash
    cdef int wrappers_tried
    cdef Span stray_query  # a value that looks like a query, under an unknown key

    def __cinit__(self):
        self.keys = LogKeys()

    cdef void use(self, LogFormat format) noexcept:
        if self.format is None or format.meaning is not self.format.meaning:
            self.keys.reset(format.meaning)
        self.format, self.latest = format, NULL
        self.found_fields = self.doubted_fields = self.keys.columns.size = 0
        self.context.proxies, self.heading = span_of(format.proxies), span_of(format.heading)

    cdef void forget_keys(self) noexcept with gil:
        self.keys.reset(self.keys.meaning)

    cdef inline bint is_blank(self, Span line) noexcept nogil:
        """Whether a trimmed line is no record: a comment, an empty row or a table's heading."""
        cdef size_t i
        if self.format.separator == 0:
            return line.length == 0 or line.text[0] == c"#"
        for i in range(line.length):
            if line.text[i] != self.format.separator and line.text[i] not in b' "':
                return same_bytes(line, self.heading) or log_starts(line, b"#", 1)
        return True

    cdef inline bint read(self, Span line, bint has_backslash, LogRecord* record) noexcept nogil:
        self.record, self.has_backslash, self.wrappers_tried = record, has_backslash, 0
        self.context.stamp.ms, self.context.lost_path = LOG_NO_TIME, False
        self.context.lost_time.length = self.stray_query.length = 0
        if self.format.separator:
            return self.read_keyed(line, 0)
        return self.read_line(line)

    cdef inline bint finish(self, LogFields* fields, LogEscapes escapes) noexcept nogil:
        if escapes == LOG_BACKSLASH and not self.has_backslash:
            escapes = LOG_AS_WRITTEN
        return log_finish(fields, escapes, self.record, &self.context)

    cdef bint read_line(self, Span line) noexcept nogil:
        cdef LogFields fields
        if line.length == 0 or self.wrappers_tried > LOG_MAX_WRAPPERS:
            return False
        if not self.format.is_custom:
            if line.text[0] == c"{":
                return self.read_keyed(line, c"{")
            log_clear(&fields)
            if (
                log_split_plain_client(line, fields.at) or log_split_client(line, fields.at)
            ) and self.read_common(line, &fields):
                return True
        return self.read_other_formats(line)

    cdef inline bint read_common(self, Span line, LogFields* fields) noexcept nogil:
        if not log_split_common(line, fields.at):
            return False
        # HAProxy leaves the agent's place empty, and has the header further on.
        if fields.at[LOG_AGENT].length == 0 and fields.at[LOG_FORWARDED].text == NULL:
            if log_ends(line, b'"', 1) and self.read_known(line):
                return True
        log_search_forwarded(line, fields.at, self.context.proxies)
        return self.finish(fields, LOG_BACKSLASH)

    cdef bint read_other_formats(self, Span line) noexcept nogil:
        cdef LogFields fields
        cdef uint8_t mark
        cdef const uint8_t* quote
        if self.read_declared(line, True):
            return True
        if self.latest and self.read_layout(self.latest, line, True):
            return True
        mark = c"{" if line.text[0] == c"{" else log_pair_mark(line)
        if mark and self.read_keyed(line, mark):
            return True
        if self.read_wrapped(line) or self.read_declared(line, False):
            return True
        if self.format.is_custom:
            return False
        quote = log_seek(line.text, log_end(line), c'"')
        if line.text < quote < log_end(line) and (quote - 1)[0] == c"{":
            if self.read_keyed(log_span(quote - 1, log_end(line)), c"{"):
                return True
        if self.read_known(line):
            return True
        log_clear(&fields)
        return log_split_common(line, fields.at) and self.finish(&fields, LOG_BACKSLASH)

    cdef bint read_layout(self, const LogLayout* layout, Span line, bint is_strict) noexcept nogil:
        cdef LogFields fields
        log_clear(&fields)
        return (
            log_split_layout(layout, line, &fields) != NULL
            and (not is_strict or log_is_plausible(&fields))
            and self.finish(&fields, layout.escapes)
        )

    cdef inline bint read_declared(self, Span line, bint is_strict) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.format.declared.count):
            if self.read_layout(&self.format.declared.items[i], line, is_strict):
                return True
        return False

    cdef bint read_known(self, Span line) noexcept nogil:
        cdef Py_ssize_t i
        if self.latest and self.read_layout(self.latest, line, False):
            return True
        for i in range(self.format.known.count):
            if self.read_layout(&self.format.known.items[i], line, False):
                self.latest = &self.format.known.items[i]
                return True
        return False

    cdef bint read_inside(self, Span line, LogTime stamp) noexcept nogil:
        """Read a wrapped line. The innermost stamp wins, and an outer one may supply its zone."""
        cdef LogTime outer = self.context.stamp
        self.wrappers_tried += 1
        if stamp.ms > 0:
            self.context.stamp = log_in_wrapper(stamp, outer) if outer.ms >= 0 else stamp
        if self.read_line(log_trim(line)):
            return True
        self.context.stamp = outer
        return False

    cdef bint read_wrapped(self, Span line) noexcept nogil:
        cdef LogFields fields  # Wrappers only write to it, and only the time is read.
        cdef const uint8_t* rest
        cdef Span inner
        cdef Py_ssize_t i
        if line.text[0] == c'"':
            inner = log_unwrap(line)
            if inner.length < line.length:
                return self.read_inside(inner, LogTime(LOG_NO_TIME, 0))
        for i in range(self.format.wrappers.count):
            fields.time.ms = LOG_NO_TIME
            rest = log_split_layout(&self.format.wrappers.items[i], line, &fields)
            if rest:
                return self.read_inside(log_span(rest, log_end(line)), fields.time)
        return False

    cdef bint read_keyed(self, Span line, uint8_t mark) noexcept nogil:
        """JSON if `mark` is a brace, a table's row if it is 0, and otherwise pairs."""
        cdef LogOffers offers
        cdef LogFields fields
        cdef bint is_split
        cdef uint32_t found = 0, doubted = 0
        if self.keys.index.count >= LOG_MAX_KEYS and self.wrappers_tried == 0:
            self.forget_keys()
        log_clear_offers(&offers, &self.context, self.has_backslash)
        if mark == c"{":
            is_split = log_split_json(self.keys, line, &offers)
        elif mark:
            is_split = log_split_pairs(self.keys, line, mark, &offers)
        else:
            is_split = log_split_row(
                self.keys, line, self.format.names, self.format.column_count,
                self.format.separator, &offers,
            )
        if not is_split:
            return False
        if self.keys.has_doubted:
            doubted = log_drop_doubted(&offers, &found)
        self.has_backslash = log_has(offers.values[LOG_MESSAGE], c"\\") or self.has_backslash
        # Prefer a message that is itself a log line: the keys around it describe the machine.
        if offers.values[LOG_MESSAGE].length and self.read_inside(
            offers.values[LOG_MESSAGE], log_offered_time(&offers)
        ):
            if self.record.agent.text or offers.values[LOG_AGENT].text == NULL:
                return True
        # Text that only starts like pairs may be in another format.
        if self.format.is_custom or (mark in b"=:" and offers.values[LOG_AGENT].text == NULL):
            return False
        log_choose_fields(&offers, &fields)
        if not log_finish(&fields, LOG_AS_WRITTEN, self.record, &self.context):
            return False
        if self.record.agent.text:
            self.found_fields |= found
            self.doubted_fields |= doubted
        self.stray_query = offers.values[LOG_UNKNOWN]
        return True
