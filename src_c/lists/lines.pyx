# A block of a text file of URLs: split once, matched in place, and copied out by verdict.

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy


cdef inline bint _is_blank(Span line) noexcept nogil:
    cdef size_t i
    for i in range(line.length):
        if not is_space(line.text[i]):
            return False
    return True


cdef inline bint _cut_last_brace(Span* line) noexcept nogil:
    """Cut a line before its last brace, and return whether the object that it closes is empty."""
    while line.length:
        line.length -= 1
        if line.text[line.length] == c"}":
            break
    cdef Span start = trim_span(line[0])
    return start.length and start.text[start.length - 1] == c"{"


cdef inline Span _addition(list additions, Py_ssize_t index) except *:
    if not 0 <= index < len(additions):
        raise IndexError(index)
    if type(additions[index]) is not bytes:
        raise TypeError("additions must be bytes")
    return span_of(<bytes>additions[index])


cdef class Spans:
    """Strings in other objects' memory, which bulk calls read in place."""

    cdef object keep_alive  # Keeps that memory alive.
    cdef Buffer found  # Span
    cdef Buffer own_text  # For texts that had to be decoded.
    cdef Py_ssize_t count

    def __dealloc__(self):
        buffer_release(&self.found)
        buffer_release(&self.own_text)

    def __len__(self):
        return self.count

    def __getitem__(self, Py_ssize_t index):
        if not 0 <= index < self.count:
            raise IndexError(index)
        return bytes_of((<Span*>self.found.data)[index])

    def __iter__(self):
        cdef list texts = []
        cdef Py_ssize_t i
        for i in range(self.count):
            texts.append(bytes_of((<Span*>self.found.data)[i]))
        return iter(texts)


cdef class Rows(Spans):
    """Lines or records in a buffer, without their line ends, which can be copied out."""

    cdef const uint8_t[::1] owner
    cdef const uint8_t* end
    cdef readonly Py_ssize_t line_count  # Blank ones too

    cdef int hold(self, buffer) except -1:
        self.owner = bytes_view(buffer)
        self.end = &self.owner[0] + len(self.owner)
        return 0

    cdef inline Span line(self, Py_ssize_t index) noexcept nogil:
        return (<Span*>self.found.data)[index]

    cdef inline const uint8_t* _after(self, Py_ssize_t index) noexcept nogil:
        cdef Span line = self.line(index)
        return after_line_end(line.text + line.length, self.end)

    def with_ends(self):
        """Each row, with its line end."""
        cdef list rows = []
        cdef Py_ssize_t i
        for i in range(self.count):
            rows.append(bytes_of(Span(self.line(i).text, self._after(i) - self.line(i).text)))
        return rows

    def select(self, const uint8_t[::1] codes, uint8_t wanted):
        """The lines whose byte in `codes` is `wanted`, unchanged and with their line ends."""
        cdef Buffer stretches = Buffer(NULL, 0, 0)  # Span
        cdef Py_ssize_t size
        cdef size_t i
        cdef char* out
        cdef Span stretch
        if len(codes) != self.count:
            raise ValueError(f"{len(codes)} codes for {self.count} lines")
        try:
            with nogil:
                size = self._find_stretches(&codes[0], wanted, &stretches)
            check_memory(size)
            selected = PyBytes_FromStringAndSize(NULL, size)
            out = PyBytes_AS_STRING(selected)
            with nogil:
                for i in range(stretches.size // sizeof(Span)):
                    stretch = (<Span*>stretches.data)[i]
                    memcpy(out, stretch.text, stretch.length)
                    out += stretch.length
            return selected
        finally:
            buffer_release(&stretches)

    cdef Py_ssize_t _find_stretches(
        self, const uint8_t* codes, uint8_t wanted, Buffer* stretches
    ) noexcept nogil:
        """Merge adjacent wanted lines, so that each stretch is one copy. Returns their size."""
        cdef Py_ssize_t i = 0, first, size = 0
        cdef Span* stretch
        cdef const uint8_t* start
        cdef bint has_gaps = self.count != self.line_count
        while i < self.count:
            first = i
            i += 1
            if codes[first] != wanted:
                continue
            while i < self.count and codes[i] == wanted:
                if has_gaps and self._after(i - 1) != self.line(i).text:
                    break
                i += 1
            stretch = <Span*>buffer_push(stretches, sizeof(Span))
            if stretch == NULL:
                return NO_MEMORY
            start = self.line(first).text
            stretch[0] = Span(start, self._after(i - 1) - start)
            size += stretch.length
        return size

    def extend(
        self, const uint8_t[::1] kept, const int32_t[:, ::1] indexes, list additions, bint is_json
    ):
        """The lines whose byte in `kept` is not 0, each with some `additions` before its end.

        Line i gets those at `indexes[:, i]`. With `is_json`, each line ends in an object, and each
        addition is a comma and more members.
        """
        cdef Buffer out = Buffer(NULL, 0, 0)
        cdef Span line, added
        cdef Py_ssize_t i, part
        cdef bint lacks_members
        if not len(kept) == indexes.shape[1] == self.count:
            raise ValueError(f"expected {self.count} codes and indexes")
        try:
            for i in range(self.count):
                if not kept[i]:
                    continue
                line = self.line(i)
                lacks_members = is_json and _cut_last_brace(&line)
                push_bytes(&out, line.text, line.length)
                for part in range(indexes.shape[0]):
                    added = _addition(additions, indexes[part, i])
                    if lacks_members and added.length:
                        added, lacks_members = Span(added.text + 1, added.length - 1), False
                    push_bytes(&out, added.text, added.length)
                push_bytes(&out, line.text + line.length, self._after(i) - line.text - line.length)
            return bytes_of(Span(out.data, out.size))
        finally:
            buffer_release(&out)


@cython.final
cdef class Lines(Rows):
    """The lines of a buffer that are not blank."""

    cdef size_t text_bytes  # In all the lines, blank ones too

    def __cinit__(self, buffer):
        cdef int status
        self.hold(buffer)
        with nogil:
            status = self._split(after_bom(&self.owner[0], self.end))
        check_memory(status)

    cdef int _split(self, const uint8_t* at) noexcept nogil:
        cdef Span* lines
        cdef Py_ssize_t i, kept, split
        cdef size_t text_bytes = 0
        while at < self.end:
            lines = <Span*>buffer_room(&self.found, 1024 * sizeof(Span))
            if lines == NULL:
                return NO_MEMORY
            kept = 0
            split = split_lines(&at, self.end, lines, 1024)
            self.line_count += split
            for i in range(split):
                text_bytes += lines[i].length
                lines[kept] = lines[i]
                kept += not _is_blank(lines[i])
            self.count += kept
            self.found.size += kept * sizeof(Span)
        self.text_bytes = text_bytes
        return 0


@cython.internal
@cython.final
cdef class SpansRun(Run):
    cdef Spans source

    cdef void fill(self, Span* spans, Py_ssize_t count) noexcept nogil:
        memcpy(spans, <Span*>self.source.found.data + self.at, count * sizeof(Span))


def _spans_runs(Spans source):
    cdef SpansRun run
    for start in range(0, source.count, ARRAY_RUN_URLS):
        run = SpansRun.__new__(SpansRun)
        run.source = source
        yield run.cover(start, min(start + ARRAY_RUN_URLS, source.count))
