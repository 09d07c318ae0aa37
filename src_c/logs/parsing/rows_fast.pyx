# The fast path for rows of Arrow columns whose values have their usual forms.
#
# keys.pyx weighs each value of each record. But a table's columns are ranked once, and a value of
# the usual form keeps its column's rank, so the best column that has a value wins. Cells are
# examined and chosen a column at a time, and a dictionary's words are examined only once. Only a
# time in text, and a request in several columns, are still offered. Any other row is left to
# reader.pyx, which gives the same records for these.

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

cdef enum:
    LOG_CHUNK_ROWS = 64  # Rows whose cells are chosen together (test_parquet).

cdef enum:  # Sets of fields, with a bit for each.
    LOG_TIME_FIELDS = 1 << LOG_TIME | 1 << LOG_DATE | 1 << LOG_ZONE
    LOG_TARGET_FIELDS = 1 << LOG_TARGET | 1 << LOG_URL | 1 << LOG_PATH
    LOG_REQUEST_FIELDS = (
        LOG_TARGET_FIELDS | 1 << LOG_REQUEST | 1 << LOG_QUERY | 1 << LOG_MARKED_QUERY
        | 1 << LOG_UNKNOWN
    )
    LOG_NUMBER_FIELDS = 1 << LOG_TIME | 1 << LOG_STATUS | 1 << LOG_BYTES

cdef enum:  # A cell's marks, beside the bit of its field.
    LOG_ODD = 1 << LOG_MEANING_COUNT  # If the cell is chosen, its row is left to reader.pyx.
    LOG_NOT_PLAIN = 2 * LOG_ODD  # A record cannot take it as it stands.
    LOG_FRACTION = 4 * LOG_ODD  # A time that is finer than seconds.

cdef enum:  # A cell is chosen over that of a worse column, unless it weighs less.
    LOG_CELL_MISSING
    LOG_CELL_PRESENT
    LOG_CELL_UNREADABLE


cdef int64_t LOG_TOO_MANY_BYTES = 10_000_000_000_000


cdef struct LogRowCell:
    Span text
    # A number, a time in milliseconds, the hash of a client or an agent, or whether a target is
    # robots.txt. Else -1.
    int64_t value
    uint32_t marks  # With the bit of its field if it has a value.
    uint32_t weight


cdef LogRowCell LOG_NO_CELL = LogRowCell(Span(NULL, 0), -1, 0, LOG_CELL_MISSING)


cdef struct LogRowStep:
    LogArray column
    LogKey key
    uint32_t bit  # of its field
    bint is_first  # of its field's columns
    const LogRowCell* words  # Those of its dictionary, and then a null; or NULL.
    LogRowCell[LOG_CHUNK_ROWS] cells  # Of the current chunk, if it has no dictionary.


cdef inline LogTime log_time_of_number(int64_t number) noexcept nogil:
    """What `parse_time` makes of its digits, if they are a Unix time of ten digits or more."""
    cdef int64_t least = 1_000_000_000
    if least <= number < 10 * least:
        return LogTime(1000 * number, TIME_HAS_ZONE)
    if number >= least * least:
        number //= 1_000_000
    elif number >= 1_000_000 * least:
        number //= 1000
    if 1000 * least <= number < 10_000 * least:
        return LogTime(number, TIME_HAS_ZONE | TIME_HAS_FRACTION)
    return LogTime(LOG_NO_TIME, 0)


cdef inline Span log_own_copy(Span cell, LogContext* context) noexcept nogil:
    """A copy that may be decoded in place."""
    log_put_spare(context, cell)
    return Span(context.spare - cell.length, cell.length)


cdef inline Span log_step_text(
    const LogRowStep* step, int64_t row, LogContext* context
) noexcept nogil:
    cdef const uint8_t* start = context.spare
    if rf_unlikely(step.column.is_integer):
        context.spare = log_put_item(context.spare, &step.column, row)
        return log_span(start, context.spare)
    return log_array_text(&step.column, row)


cdef inline void log_prefetch_items(const void* items, size_t first, size_t size) noexcept nogil:
    """Prefetch the next chunk's items. A processor does not follow so many arrays at once."""
    cdef size_t line, start = <size_t>items + (first + LOG_CHUNK_ROWS) * size
    for line in range(LOG_CHUNK_ROWS * size // 64):
        rf_prefetch(<void*>(start + 64 * line))


cdef inline bint log_may_be_nested(Span cell) noexcept nogil:
    return cell.text[0] | 32 == c"{" and log_is_nested(cell)


cdef inline LogRowCell log_cell_of_number(LogKey key, int64_t number) noexcept nogil:
    cdef uint32_t marks = 1 << key.field | (key.rank >= LOG_RANK_DOUBTED) * LOG_ODD
    cdef LogTime time
    if rf_unlikely(number < 0):
        return LogRowCell(Span(NULL, 0), -1, LOG_ODD, LOG_CELL_UNREADABLE)
    if key.field == LOG_TIME:
        time = log_time_of_number(number)
        number = time.ms
        marks |= (number < 0) * LOG_ODD | (time.traits & TIME_HAS_FRACTION != 0) * LOG_FRACTION
    elif number >= (1000 if key.field == LOG_STATUS else LOG_TOO_MANY_BYTES):
        marks |= LOG_ODD
    return LogRowCell(Span(NULL, 0), number, marks, LOG_CELL_PRESENT)


@cython.final
@cython.internal
cdef class LogRowReader:
    """Reads the rows of one table, a chunk at a time. One thread uses it at a time."""

    cdef LogReader reader
    cdef bytearray memory
    # In `memory`: the columns that are chosen among, the worst first, and those that are offered.
    cdef LogRowStep* steps
    cdef LogRowStep* others
    cdef LogRowStep* end
    cdef uint32_t offered  # fields
    cdef uint32_t unsure  # The fields whose values must have the right form.
    cdef uint32_t required  # Those that must have a value.
    cdef Span good_host  # the latest
    # For each row of the chunk: each field's best cell, and the marks of them all.
    cdef (const LogRowCell*)[<int>LOG_FIELD_COUNT][LOG_CHUNK_ROWS] best
    cdef uint32_t[LOG_CHUNK_ROWS] marks

    def __cinit__(self, LogRows rows not None, LogReader reader not None):
        cdef LogRowStep* step
        cdef Py_ssize_t i, field
        self.reader, self.memory = reader, bytearray(rows.column_count * sizeof(LogRowStep))
        self.steps = self.others = self.end = <LogRowStep*><char*>self.memory
        for field in range(LOG_FIELD_COUNT):
            for i in range(LOG_CHUNK_ROWS):
                self.best[field][i] = &LOG_NO_CELL
        for i in self.order(rows):
            step, self.end = self.end, self.end + 1
            step.column, step.key = rows.columns[i], self.key(i)
            step.bit = 1 << step.key.field
            if step.bit & self.offered:
                continue
            if step.bit & LOG_TARGET_FIELDS:
                step.key.field = LOG_TARGET
            step.is_first = step == self.steps or (step - 1).bit != step.bit
            if step.column.index_bytes:
                step.words = self.examine_words(step, rows.texts[i])
            self.others += 1

    cdef LogKey key(self, Py_ssize_t column) noexcept:
        self.reader.keys.column(self.reader.format.names, 0)  # Keys are cached only in order.
        return self.reader.keys.column(self.reader.format.names, column + 1)

    cdef list order(self, LogRows rows):
        """Find which fields are offered, and list the columns; none if no row can be read."""
        cdef uint32_t bit, fields = 0
        cdef Py_ssize_t i
        cdef LogKey key
        cdef list order = []
        for i in range(rows.column_count):
            key = self.key(i)
            bit = 1 << key.field
            if bit & LOG_TIME_FIELDS and not (bit == 1 << LOG_TIME and rows.columns[i].is_integer):
                self.offered |= LOG_TIME_FIELDS
            if bit & LOG_REQUEST_FIELDS and (
                fields & LOG_REQUEST_FIELDS or key.traits & KEY_IS_ENCODED
                or not bit & LOG_TARGET_FIELDS
            ):
                self.offered |= LOG_REQUEST_FIELDS
            fields |= bit
            self.unsure |= 0 if key.traits & KEY_IS_SURE else bit
            if key.traits & KEY_MAY_BE_CLIENT:  # A host may stand in for a missing client.
                self.required |= 1 << LOG_CLIENT
        self.required |= 1 << LOG_TIME & ~self.offered
        if fields & 1 << LOG_MESSAGE or not (
            fields & 1 << LOG_AGENT and fields & LOG_REQUEST_FIELDS
        ):
            self.required |= 1 << LOG_MESSAGE
            return order
        for i in range(rows.column_count):
            key = self.key(i)
            if 1 << key.field & self.offered:
                order.append((LOG_MEANING_COUNT, 0, i))
            else:
                order.append((key.field, -key.rank, -i))
        order.sort()
        for i in range(rows.column_count):
            order[i] = abs(order[i][2])
        return order

    cdef const LogRowCell* examine_words(self, const LogRowStep* step, LogTexts words) except NULL:
        cdef Py_ssize_t i, count = step.column.array.dictionary.length
        cdef LogRowCell* cells
        if words.cells is None:
            words.cells = PyByteArray_FromStringAndSize(NULL, (count + 1) * sizeof(LogRowCell))
            cells = <LogRowCell*><char*>words.cells
            for i in range(count):
                self.examine(step, words.spans[i], &cells[i])
            self.examine(step, Span(&LOG_NO_TEXT[0], 0), &cells[count])
        return <LogRowCell*><char*>words.cells

    cdef inline void examine(
        self, const LogRowStep* step, Span text, LogRowCell* cell
    ) noexcept nogil:
        cdef bint has_value = text.length > (text.text[0] == c"-")  # With no branch.
        cell[0] = LogRowCell(text, -1, step.bit * has_value, has_value)
        if step.key.field == LOG_TARGET and step.key.rank < LOG_RANK_DOUBTED and (
            log_starts(text, b"/", 1) and not log_is_request_line(text)
        ):
            cell.value = log_is_robots_txt(text)
        elif not self.has_usual_form(step, cell):
            cell.marks |= LOG_ODD

    cdef bint has_usual_form(self, const LogRowStep* step, LogRowCell* cell) noexcept nogil:
        """For any cell but a usual target. Also works out what a record needs of it."""
        cdef uint8_t[4] address
        cdef LogRecord record
        cdef Span text = cell.text
        cdef bint is_sure = not self.unsure & step.bit
        cdef int64_t number = -1
        if step.bit & LOG_NUMBER_FIELDS:
            if text.length <= (3 if step.key.field == LOG_STATUS else 13):
                number = log_number(text.text, text.length)
            if cell.weight == LOG_CELL_PRESENT:
                cell[0] = log_cell_of_number(step.key, number)
            return True
        if rf_unlikely(log_may_be_nested(text)):
            cell.weight = LOG_CELL_UNREADABLE
            return False
        if step.key.field == LOG_TARGET or (step.key.rank >= LOG_RANK_DOUBTED and cell.weight):
            return False
        if step.key.field == LOG_CLIENT:
            log_set_client(&record, text, Span(NULL, 0), text)
            cell.value = record.ip_hash
            if log_ipv4(text.text, log_end(text), address):
                return True
            if log_client(Span(NULL, 0), text, self.reader.context.proxies).length < text.length:
                cell.marks |= LOG_NOT_PLAIN
            return is_sure or log_is_address(text)
        if step.key.field == LOG_AGENT:
            log_take_agent(&record, text, LOG_AS_WRITTEN)
            cell.value = record.agent_hash
            if log_may_need_cleaning(text):
                cell.marks |= LOG_NOT_PLAIN
        elif step.key.field == LOG_HOST and not (is_sure or same_bytes(text, self.good_host)):
            if not log_is_public_name(text) or log_is_address(text):
                return False
            self.good_host = text
        elif step.key.field == LOG_METHOD:
            if cell.weight == LOG_CELL_MISSING:
                cell.text = Span(NULL, 0)
                return is_sure
            return log_is_method(text)
        elif step.key.field == LOG_PORT:
            return log_is_missing(text) or log_number(text.text, text.length) >= 0
        return True

    cdef void start_chunk(self, int64_t first, size_t count) noexcept nogil:
        """Choose the cells of up to LOG_CHUNK_ROWS rows."""
        cdef (const LogRowCell*)[LOG_CHUNK_ROWS] cells
        cdef uint32_t[LOG_CHUNK_ROWS] marks
        cdef const LogRowCell** best
        cdef LogRowStep* step = self.steps
        cdef size_t i
        memset(marks, 0, sizeof(marks))
        while step < self.others:
            best = self.best[step.key.field]
            self.list_cells(step, first, count, best if step.is_first else cells)
            for i in range(0 if step.is_first else count):
                best[i] = cells[i] if cells[i].weight >= best[i].weight else best[i]
            step += 1
        step = self.steps
        while step < self.others:
            best = self.best[step.key.field]
            for i in range(count if step.is_first else 0):
                marks[i] |= best[i].marks
            step += 1
        memcpy(self.marks, marks, sizeof(marks))

    cdef inline void list_cells(
        self, LogRowStep* step, int64_t first, size_t count, const LogRowCell** cells
    ) noexcept nogil:
        # No store can change these copies, so the compiler tests them outside the loops.
        cdef ArrowArray array = step.column.array[0]
        cdef (const void*)[2] buffers = [array.buffers[0], array.buffers[1]]
        cdef const LogRowCell* words = step.words
        cdef int width = step.column.index_bytes
        cdef size_t i
        cdef LogKey key = step.key
        cdef Span text
        array.buffers = buffers
        if words or step.column.is_integer:
            log_prefetch_items(buffers[1], array.offset + first, width or 8)
        else:
            log_prefetch_items(step.column.texts, first, sizeof(Span))
        if words:
            for i in range(count):
                cells[i] = words + arrow_index_at(&array, width, first + i)
                rf_prefetch(cells[i])
        elif step.column.is_integer and step.bit & LOG_NUMBER_FIELDS:
            for i in range(count):
                step.cells[i] = log_cell_of_number(key, arrow_index_at(&array, 8, first + i))
                cells[i] = &step.cells[i]
        else:
            for i in range(count):
                text = log_step_text(step, first + i, &self.reader.context)
                rf_prefetch(<void*>(<size_t>text.text + 2048))
                self.examine(step, text, &step.cells[i])
                cells[i] = &step.cells[i]
            return
        for i in range(count if array.null_count else 0):
            if arrow_is_null(&array, first + i):
                cells[i] = words + array.dictionary.length if words else &LOG_NO_CELL

    cdef inline bint is_plain(self, size_t i) noexcept nogil:
        """Whether a row of the chunk needs no more than its cells."""
        cdef uint32_t wanted = self.required | 1 << LOG_CLIENT
        cdef uint32_t unwanted = LOG_ODD | LOG_NOT_PLAIN | 1 << LOG_FORWARDED | 1 << LOG_USER
        return self.marks[i] & (wanted | unwanted) == wanted and not self.offered

    cdef inline LogTime time(self, size_t i) noexcept nogil:
        cdef bint has_fraction = self.marks[i] & LOG_FRACTION != 0
        return LogTime(self.best[LOG_TIME][i].value, has_fraction * TIME_HAS_FRACTION)

    cdef inline void take_numbers(self, size_t i, LogTime time, LogRecord* record) noexcept nogil:
        record.time, record.has_fraction = time.ms, time.traits & TIME_HAS_FRACTION
        record.status = self.best[LOG_STATUS][i].value
        record.sent_bytes = self.best[LOG_BYTES][i].value

    cdef inline void read_plain(self, size_t i, LogRecord* record) noexcept nogil:
        cdef const LogRowCell* client = self.best[LOG_CLIENT][i]
        cdef const LogRowCell* agent = self.best[LOG_AGENT][i]
        cdef const LogRowCell* host = self.best[LOG_HOST][i]
        cdef const LogRowCell* target = self.best[LOG_TARGET][i]
        self.take_numbers(i, self.time(i), record)
        record.target, record.is_robots_txt = target.text, target.value
        record.client = record.ip = client.text
        record.ip_hash, record.agent_hash = client.value, agent.value
        record.agent = Span(agent.text.text, agent.text.length * agent.weight)
        record.host = Span(host.text.text, host.text.length * host.weight)
        record.method = self.best[LOG_METHOD][i].text
        record.referer = self.best[LOG_REFERER][i].text
        record.forwarded = self.best[LOG_FORWARDED][i].text
        record.port = log_port(self.best[LOG_PORT][i].text)
        record.scheme = log_scheme(self.best[LOG_SCHEME][i].text)
        record.verdict, record.is_relayed, record.has_user = LOG_NOT_A_BOT, False, False

    cdef bint read(self, size_t i, int64_t row, LogRecord* record) noexcept nogil:
        """Read a row of the chunk that is not plain, or return False."""
        cdef LogContext* context = &self.reader.context
        cdef uint32_t found = self.marks[i]
        cdef LogFields line
        cdef Span* agent = &line.at[LOG_AGENT]
        cdef int field
        if found & (self.required | LOG_ODD) != self.required:
            return False
        for field in range(LOG_FIELD_COUNT):
            line.at[field] = self.best[field][i].text
        line.time = self.time(i)
        self.reader.stray_query.length = 0
        if (self.offered and not self.choose(row, &line, &found)) or line.time.ms < 0:
            return False
        if rf_unlikely(found & LOG_NOT_PLAIN):
            agent[0] = log_own_copy(agent[0], context)
            log_clean_agent(agent)
        self.take_numbers(i, line.time, record)
        context.lost_path = context.lost_time.length = 0
        self.reader.found_fields |= found
        log_take_texts(line.at, LOG_AS_WRITTEN, record, context)
        return True

    cdef bint choose(self, int64_t row, LogFields* line, uint32_t* found) noexcept nogil:
        """Offer the other columns, and take the best. False if a field is doubted or lacking."""
        cdef LogContext* context = &self.reader.context
        cdef const LogRowStep* step = self.others
        cdef LogOffers offers
        cdef Span cell
        log_clear_offers(&offers, context, False)
        while step < self.end:
            cell = log_own_copy(log_step_text(step, row, context), context)
            if log_may_be_nested(cell):
                return False
            log_offer(&offers, step.key, cell)
            step += 1
        if self.reader.keys.has_doubted and log_drop_doubted(&offers, found):
            return False
        if self.offered & LOG_TIME_FIELDS:
            line.time = log_offered_time(&offers)
        if self.offered & LOG_REQUEST_FIELDS:
            line.at[LOG_QUERY] = offers.values[LOG_QUERY]
            log_choose_target(&offers, line.at)
            self.reader.stray_query = offers.values[LOG_UNKNOWN]
        return log_has_request(line.at)
