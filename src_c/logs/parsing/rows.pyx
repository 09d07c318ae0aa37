# Rows of Arrow columns, from a Parquet log.
#
# Any row can be written as a line of text, and read like a row of CSV. rows_fast.pyx reads most of
# them without that.

cimport cython
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    LOG_MAX_INTEGER_BYTES = 20

cdef uint8_t[LOG_PADDING] LOG_NO_TEXT


cdef struct LogArray:
    const ArrowArray* array  # borrowed from a capsule
    const Span* texts  # Of each row or, if `index_bytes`, each word of its dictionary.
    int index_bytes
    bint is_integer


cdef inline Span log_array_text(const LogArray* column, int64_t row) noexcept nogil:
    """The trimmed text of a cell, which other rows may share. It is never NULL."""
    if column.index_bytes:
        if arrow_is_null(column.array, row):
            return Span(&LOG_NO_TEXT[0], 0)
        row = arrow_index_at(column.array, column.index_bytes, row)
    return column.texts[row]


cdef uint8_t* log_put_item(uint8_t* out, const LogArray* column, int64_t row) noexcept nogil:
    cdef Span text
    if not column.is_integer:
        text = log_array_text(column, row)
        return log_put(out, text.text, text.length)
    if arrow_is_null(column.array, row):
        return out
    cdef int64_t number = arrow_index_at(column.array, 8, row)
    out[0] = c"-"
    return log_put_number(out + (number < 0), -<uint64_t>number if number < 0 else number, 1)


cdef void log_copy_text(uint8_t* at, const uint8_t* text, size_t size) noexcept nogil:
    """Copy a column's text, to pad it and to put a space for whatever would end a cell or line."""
    cdef uint8_t* end = at + size
    cdef uint64_t marks
    if size:
        memcpy(at, text, size)
    memset(end, 0, LOG_PADDING)
    while at < end:
        marks = rf_bitmap_of(at, c"\n", c"\r", LOG_UNIT_SEPARATOR)
        while marks:
            at[rf_lowest_bit(marks)] = c" "
            marks &= marks - 1
        at += 64


cdef size_t log_list_texts(
    const ArrowArray* values, int width, const uint8_t* copy, Span* texts
) noexcept nogil:
    """Find each value in the copy, by offsets of this width. Returns the longest one's length."""
    cdef size_t start = arrow_index_at(values, width, 0), longest = 0
    cdef const uint8_t* at = copy
    cdef const uint8_t* end
    cdef Span text
    cdef int64_t i
    for i in range(values.length):
        end = copy + (arrow_index_at(values, width, i + 1) - start)
        text, at = trim_span(log_span(at, end)), end
        if rf_unlikely(text.length == 0 or arrow_is_null(values, i)):
            text = Span(&LOG_NO_TEXT[0], 0)
        texts[i], longest = text, max(longest, text.length)
    return longest


@cython.final
@cython.internal
cdef class LogTexts:
    """A copy of an array's texts, or of its dictionary's."""

    cdef object dictionary  # or None
    cdef bytearray memory
    cdef Span* spans  # in `memory`
    cdef size_t longest
    cdef bytearray cells  # A dictionary's LogRowCells, or None until the first reader makes them.

    cdef int copy(self, const ArrowArray* values, int width) except -1:
        if values.length == 0:
            return 0
        cdef size_t start = arrow_index_at(values, width, 0)
        cdef size_t size = arrow_index_at(values, width, values.length) - start
        self.memory = PyByteArray_FromStringAndSize(
            NULL, values.length * sizeof(Span) + size + LOG_PADDING
        )
        self.spans = <Span*><char*>self.memory
        cdef uint8_t* copy = <uint8_t*>(self.spans + values.length)
        with nogil:
            log_copy_text(copy, <const uint8_t*>values.buffers[2] + start, size)
            self.longest = log_list_texts(values, width, copy, self.spans)
        return 0


@cython.final
cdef class LogRows:
    """Rows of some arrays of text, int64 or timestamps. Threads may share them."""

    cdef list kept  # What `columns` and its pointers point into.
    cdef list texts  # For each column, LogTexts or None.
    cdef LogArray* columns
    cdef Py_ssize_t column_count, start, stop
    cdef size_t most_line_bytes

    @staticmethod
    def of(list arrays not None, LogRows earlier=None):
        """`earlier` rows of the same table lend their work on a dictionary that is unchanged."""
        cdef LogRows rows = LogRows()
        cdef bytearray memory = bytearray(len(arrays) * sizeof(LogArray))
        rows.kept, rows.columns = [memory], <LogArray*><char*>memory
        rows.texts = [None] * len(arrays) if earlier is None else list(earlier.texts)
        if len(rows.texts) != len(arrays):
            raise ValueError("the earlier rows have other columns")
        rows.stop = min(map(len, arrays))
        for array in arrays:
            rows.add_column(array)
        return rows

    cdef int add_column(self, array) except -1:
        cdef tuple capsules = array.__arrow_c_array__()
        cdef LogArray* column = &self.columns[self.column_count]
        cdef const ArrowSchema* schema = <ArrowSchema*>PyCapsule_GetPointer(
            capsules[0], "arrow_schema"
        )
        self.kept.append(capsules)
        column.array = <ArrowArray*>PyCapsule_GetPointer(capsules[1], "arrow_array")
        column.is_integer = not schema.dictionary and (
            (<bytes>schema.format).startswith((b"l", b"ts"))
        )
        self.most_line_bytes += 1 + LOG_MAX_INTEGER_BYTES
        if not column.is_integer:
            self.add_texts(column, array, arrow_shape_of(schema))
        self.column_count += 1
        return 0

    cdef int add_texts(self, LogArray* column, array, ArrowShape shape) except -1:
        if shape.in_struct or shape.layout not in (OFFSETS_32, OFFSETS_64):
            raise TypeError("a column of text must have offsets")
        cdef LogTexts texts = self.texts[self.column_count]
        dictionary = array.dictionary if shape.index_bytes else None
        if texts is None or dictionary is None or dictionary != texts.dictionary:
            texts = self.texts[self.column_count] = LogTexts()
            texts.dictionary = dictionary
            texts.copy(
                column.array.dictionary if shape.index_bytes else column.array,
                4 if shape.layout == OFFSETS_32 else 8,
            )
        column.texts, column.index_bytes = texts.spans, shape.index_bytes
        self.most_line_bytes += texts.longest
        return 0

    def __len__(self):
        return self.stop - self.start

    def parts(self, Py_ssize_t most_rows):
        cdef LogRows part
        for start in range(self.start, self.stop, most_rows):
            part = LogRows()
            part.kept, part.columns, part.column_count = self.kept, self.columns, self.column_count
            part.start, part.stop = start, min(start + most_rows, self.stop)
            part.texts, part.most_line_bytes = self.texts, self.most_line_bytes
            yield part

    def lines(self):
        cdef bytearray line = bytearray(self.most_line_bytes)
        for row in range(self.start, self.stop):
            yield bytes_of(self.line(row, line))

    cdef Span line(self, int64_t row, uint8_t* start) noexcept nogil:
        """Write a row. A separator comes before each cell, so that none looks like a comment."""
        cdef uint8_t* out = start
        cdef Py_ssize_t i
        for i in range(self.column_count):
            out[0] = LOG_UNIT_SEPARATOR
            out = log_put_item(out + 1, &self.columns[i], row)
        return log_span(start, out)
