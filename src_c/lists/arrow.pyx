# Arrow string arrays, read in place through the C data interface. No Arrow library is needed.

cimport cython
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

cdef extern from "lists/arrow_abi.h" nogil:
    struct ArrowSchema:
        const char* format
        int64_t n_children
        ArrowSchema** children
        ArrowSchema* dictionary
        void (*release)(ArrowSchema*) noexcept

    struct ArrowArray:
        int64_t length
        int64_t null_count
        int64_t offset
        const void** buffers
        ArrowArray** children
        ArrowArray* dictionary
        void (*release)(ArrowArray*) noexcept

    struct ArrowArrayStream:
        int (*get_schema)(ArrowArrayStream*, ArrowSchema*) noexcept
        int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept nogil
        const char* (*get_last_error)(ArrowArrayStream*) noexcept

cdef enum _Layout:
    ALL_NULL
    OFFSETS_32
    OFFSETS_64
    VIEWS

ctypedef fused _Offset:
    int32_t
    int64_t

cdef struct ArrowShape:
    _Layout layout
    int index_bytes  # 0 unless dictionary-encoded.
    bint in_struct  # A table of one column.

cdef dict _ARROW_LAYOUTS = {
    b"n": ALL_NULL, b"u": OFFSETS_32, b"z": OFFSETS_32, b"U": OFFSETS_64, b"Z": OFFSETS_64,
    b"vu": VIEWS, b"vz": VIEWS,
}
cdef dict _ARROW_INDEX_BYTES = {b"c": 1, b"s": 2, b"i": 4, b"l": 8}


cdef ArrowShape arrow_shape_of(const ArrowSchema* schema) except *:
    cdef ArrowShape shape = ArrowShape(ALL_NULL, 0, <bytes>schema.format == b"+s")
    if shape.in_struct:
        if schema.n_children != 1:
            raise TypeError(f"urls is a table of {schema.n_children} columns: pass one column")
        schema = schema.children[0]
    if schema.dictionary != NULL:
        shape.index_bytes = _ARROW_INDEX_BYTES[(<bytes>schema.format).lower()]
        schema = schema.dictionary
    cdef bytes code = schema.format
    if code not in _ARROW_LAYOUTS:
        raise TypeError(f"urls must hold strings, not the Arrow type {code.decode()!r}")
    shape.layout = _ARROW_LAYOUTS[code]
    return shape


cdef inline bint arrow_is_null(const ArrowArray* array, int64_t index) noexcept nogil:
    index += array.offset
    return (
        array.null_count != 0 and array.buffers[0] != NULL
        and not (<const uint8_t*>array.buffers[0])[index >> 3] >> (index & 7) & 1
    )


cdef inline Span string_at(const ArrowArray* array, _Layout layout, int64_t index) noexcept nogil:
    cdef const int32_t* narrow
    cdef const int64_t* wide
    cdef int64_t start, stop
    index += array.offset
    if layout == VIEWS:
        narrow = <const int32_t*>array.buffers[1] + 4 * index
        if narrow[0] <= 12:
            return Span(<const uint8_t*>(narrow + 1), narrow[0])
        return Span(<const uint8_t*>array.buffers[2 + narrow[2]] + narrow[3], narrow[0])
    if layout == OFFSETS_32:
        narrow = <const int32_t*>array.buffers[1] + index
        start, stop = narrow[0], narrow[1]
    else:
        wide = <const int64_t*>array.buffers[1] + index
        start, stop = wide[0], wide[1]
    if rf_unlikely(array.buffers[2] == NULL):  # If every string is empty, it may be absent.
        return Span(<const uint8_t*>"", 0)
    return Span(<const uint8_t*>array.buffers[2] + start, stop - start)


cdef inline void _spans_between(
    const _Offset* offsets, const ArrowArray* array, size_t first, size_t count, Span* spans
) noexcept nogil:
    """`string_at` for many."""
    cdef const uint8_t* data = <const uint8_t*>array.buffers[2]
    cdef const Span* end = spans + count
    offsets += array.offset + first
    cdef int64_t start = offsets[0]
    while spans < end:
        offsets += 1
        spans[0] = Span(data + start, offsets[0] - start)
        start, spans = offsets[0], spans + 1


cdef inline int64_t arrow_index_at(
    const ArrowArray* array, int width, int64_t index
) noexcept nogil:
    index += array.offset
    if width == 4:
        return (<const uint32_t*>array.buffers[1])[index]
    if width == 2:
        return (<const uint16_t*>array.buffers[1])[index]
    if width == 1:
        return (<const uint8_t*>array.buffers[1])[index]
    return (<const int64_t*>array.buffers[1])[index]


cdef Span arrow_value_at(const ArrowArray* array, ArrowShape shape, int64_t index) noexcept nogil:
    if shape.in_struct:
        if arrow_is_null(array, index):
            return Span(NULL, 0)
        index += array.offset
        array = array.children[0]
    if shape.layout == ALL_NULL or arrow_is_null(array, index):
        return Span(NULL, 0)
    if shape.index_bytes:
        index = arrow_index_at(array, shape.index_bytes, index)
        array = array.dictionary
        if arrow_is_null(array, index):
            return Span(NULL, 0)
    return string_at(array, shape.layout, index)


@cython.internal
@cython.final
cdef class _ArrowChunk:
    """Owns one array, and releases it when the last run over it is gone."""

    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release != NULL:
            self.array.release(&self.array)


@cython.internal
@cython.final
cdef class ArrowRun(Run):
    cdef _ArrowChunk chunk
    cdef ArrowShape shape

    cdef void fill(self, Span* spans, Py_ssize_t count) noexcept nogil:
        cdef ArrowArray array = self.chunk.array
        cdef ArrowShape shape = self.shape
        cdef Py_ssize_t i, first = self.at
        if shape.in_struct or shape.index_bytes or shape.layout == ALL_NULL or array.null_count:
            for i in range(count):
                spans[i] = arrow_value_at(&array, shape, first + i)
        elif shape.layout == OFFSETS_32 and array.buffers[2] != NULL:
            _spans_between(<const int32_t*>array.buffers[1], &array, first, count, spans)
        elif shape.layout == OFFSETS_64 and array.buffers[2] != NULL:
            _spans_between(<const int64_t*>array.buffers[1], &array, first, count, spans)
        else:
            for i in range(count):
                spans[i] = string_at(&array, shape.layout, first + i)


cdef list _chunk_runs(_ArrowChunk chunk, ArrowShape shape):
    cdef list runs = []
    cdef ArrowRun run
    for start in range(0, chunk.array.length, ARRAY_RUN_URLS):
        run = ArrowRun.__new__(ArrowRun)
        run.chunk, run.shape = chunk, shape
        runs.append(run.cover(start, min(start + ARRAY_RUN_URLS, chunk.array.length)))
    return runs


cdef int _check_stream(ArrowArrayStream* stream, int status) except -1:
    cdef const char* message
    if status:
        message = stream.get_last_error(stream)
        reason = os.strerror(status) if message == NULL else message.decode("utf-8", "replace")
        raise InputError(f"the Arrow stream of URLs failed: {reason}")
    return 0


def _arrow_runs(urls):
    cdef _ArrowChunk chunk
    cdef ArrowArray* array
    cdef ArrowArrayStream* stream
    cdef ArrowSchema schema
    cdef ArrowShape shape
    cdef int status
    if hasattr(urls, "__arrow_c_array__"):
        schema_capsule, capsule = urls.__arrow_c_array__()
        shape = arrow_shape_of(<ArrowSchema*>PyCapsule_GetPointer(schema_capsule, "arrow_schema"))
        array = <ArrowArray*>PyCapsule_GetPointer(capsule, "arrow_array")
        chunk = _ArrowChunk.__new__(_ArrowChunk)
        chunk.array = array[0]
        array.release = NULL  # Moved.
        yield from _chunk_runs(chunk, shape)
        return
    capsule = urls.__arrow_c_stream__()
    stream = <ArrowArrayStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    _check_stream(stream, stream.get_schema(stream, &schema))
    try:
        shape = arrow_shape_of(&schema)
    finally:
        schema.release(&schema)
    while True:
        chunk = _ArrowChunk.__new__(_ArrowChunk)
        array = &chunk.array
        with nogil:  # The producer's own threads may need the GIL.
            status = stream.get_next(stream, array)
        _check_stream(stream, status)
        if array.release == NULL:
            return
        yield from _chunk_runs(chunk, shape)
