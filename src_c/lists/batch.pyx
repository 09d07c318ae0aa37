# Reads every form of URL list as a series of *runs*: chunks that can be read without the GIL.

cimport cython
from cpython.buffer cimport PyObject_CheckBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.stdint cimport uint8_t, uint32_t

import os
import sys
from itertools import islice

# URLs in a run: enough to amortise taking the GIL, few enough to share among threads and stay in
# cache.
cdef enum:
    OBJECT_RUN_URLS = 1 << 13
    ARRAY_RUN_URLS = 1 << 17
    RUN_BYTES = 1 << 22
    MAX_WORKERS = 256
    PREFETCH_OBJECTS = 48  # Tuned on test_six_files.


@cython.internal
cdef class Run:
    """Some URLs, to be read once by one thread. Their spans stay valid while the run lives."""

    cdef Py_ssize_t at
    cdef Py_ssize_t stop
    cdef Py_ssize_t expected  # About how many URLs it holds.

    cdef void fill(self, Span* spans, Py_ssize_t count) noexcept nogil:
        """Write the spans of the `count` URLs from `at`."""

    cdef Py_ssize_t read(self, Span* spans, Py_ssize_t most) noexcept nogil:
        """Write up to `most` more spans and return how many; 0 at the end."""
        cdef Py_ssize_t count = min(most, self.stop - self.at)
        self.fill(spans, count)
        self.at += count
        return count

    cdef Run cover(self, Py_ssize_t start, Py_ssize_t stop):
        self.at, self.stop, self.expected = start, stop, stop - start
        return self


cdef int checkpoint() except -1:
    """Call this now and then during long work, so that Ctrl-C is answered on any thread."""
    stop_if_abandoned()
    return PyErr_CheckSignals()


cdef struct _HeldUrl:
    Span span
    PyObject* owner


@cython.internal
@cython.final
cdef class ObjectRun(Run):
    """Holds its own references, since another thread may change the list meanwhile."""

    cdef Buffer held  # _HeldUrl

    def __dealloc__(self):
        cdef size_t i
        for i in range(self.held.size // sizeof(_HeldUrl)):
            Py_XDECREF((<_HeldUrl*>self.held.data)[i].owner)
        buffer_release(&self.held)

    cdef void fill(self, Span* spans, Py_ssize_t count) noexcept nogil:
        cdef const _HeldUrl* held = <_HeldUrl*>self.held.data + self.at
        cdef Py_ssize_t i
        for i in range(count):
            spans[i] = held[i].span


cdef Run _object_run(list items, Py_ssize_t start, Py_ssize_t first_index):
    cdef ObjectRun run = ObjectRun.__new__(ObjectRun)
    cdef Py_ssize_t most = min(len(items) - start, OBJECT_RUN_URLS), count = 0
    check_memory(buffer_resize(&run.held, max(most, 0) * sizeof(_HeldUrl)))
    cdef _HeldUrl* held = <_HeldUrl*>run.held.data
    cdef PyObject* item
    while count < most and start + count < len(items):
        if start + count + PREFETCH_OBJECTS < len(items):
            prefetch_two_lines(PyList_GET_ITEM(items, start + count + PREFETCH_OBJECTS))
        item = PyList_GET_ITEM(items, start + count)
        if read_ascii(<object>item, &held[count].span):
            Py_INCREF(<object>item)
        else:
            owner = read_url(items[start + count], &held[count].span, first_index + count)
            Py_INCREF(owner)
            item = <PyObject*>owner
        held[count].owner = item
        run.held.size += sizeof(_HeldUrl)
        count += 1
    return run.cover(0, count)


@cython.internal
@cython.final
cdef class FixedWidthRun(Run):
    """A NumPy array of dtype S, read in place, or U, encoded into `encoded`."""

    cdef const uint8_t[::1] cells
    cdef size_t width
    cdef bint is_text
    cdef Buffer encoded

    def __dealloc__(self):
        buffer_release(&self.encoded)

    cdef void fill(self, Span* spans, Py_ssize_t count) noexcept nogil:
        cdef const uint8_t* cell
        cdef uint8_t* out
        cdef size_t length
        cdef Py_ssize_t i
        for i in range(count):
            cell = &self.cells[(self.at + i) * self.width]
            length = self.width
            while length >= 8 and rf_load8(cell + length - 8) == 0:
                length -= 8
            while length and cell[length - 1] == 0:
                length -= 1
            if self.is_text:
                out = self.encoded.data + self.encoded.size
                length = encode_utf8(4, <const uint32_t*>cell, (length + 3) // 4, out)
                self.encoded.size += length
                cell = out
            spans[i] = Span(cell, length)


def _list_runs(list items, Py_ssize_t first_index=0, Py_ssize_t start=0):
    cdef Run run
    while start < len(items):
        run = _object_run(items, start, first_index + start)
        start += run.stop
        yield run


cdef inline object runs_from(list items, Py_ssize_t start):
    """The runs of a list, from one index on."""
    return _list_runs(items, 0, start)


def _iterator_runs(iterator):
    cdef Py_ssize_t start = 0
    while items := list(islice(iterator, OBJECT_RUN_URLS)):
        yield from _list_runs(items, start)
        start += len(items)


def _numpy_runs(numpy, array):
    cdef FixedWidthRun run
    if array.ndim != 1:
        raise TypeError(f"urls must be an array of one dimension, not {array.ndim}")
    if array.dtype.kind not in "SU" or not array.itemsize or hasattr(array, "mask"):
        for start in range(0, len(array), OBJECT_RUN_URLS):
            yield from _list_runs(array[start:start + OBJECT_RUN_URLS].tolist(), start)
        return
    step = RUN_BYTES // array.itemsize + 1
    for start in range(0, len(array), step):
        part = numpy.require(array[start:start + step], array.dtype.newbyteorder("="), ["C", "A"])
        run = FixedWidthRun.__new__(FixedWidthRun)
        run.cells = part.view(numpy.uint8)
        run.width = array.itemsize
        run.is_text = array.dtype.kind == "U"
        if run.is_text:
            check_memory(buffer_resize(&run.encoded, part.nbytes))
        yield run.cover(0, len(part))


cdef object _pandas_cells(urls):
    """A Series, an Index or one's array, as Arrow if it holds that, so that no string is copied."""
    cells = getattr(urls, "values", urls)
    if getattr(getattr(cells, "categories", cells).dtype, "storage", None) != "pyarrow":
        return sys.modules["numpy"].asarray(cells)
    return sys.modules["pyarrow"].array(cells)


cdef object runs_of(urls):
    """An iterator of runs. It raises TypeError at the first element that is not a URL."""
    if type(urls) is list:
        if len(<list>urls) <= OBJECT_RUN_URLS:
            return iter((_object_run(urls, 0, 0),))
        return _list_runs(urls)
    if isinstance(urls, Spans):
        return _spans_runs(urls)
    if isinstance(urls, str):
        raise TypeError("urls must be many URLs, not one str: pass a list")
    if hasattr(type(urls), "factorize"):  # Only the columns of pandas have it.
        urls = _pandas_cells(urls)
    # Another thread may be half way through importing NumPy.
    if isinstance(urls, getattr(sys.modules.get("numpy"), "ndarray", ())) and urls.dtype != "u1":
        return _numpy_runs(sys.modules["numpy"], urls)
    if hasattr(urls, "__arrow_c_array__") or hasattr(urls, "__arrow_c_stream__"):
        return _arrow_runs(urls)
    if PyObject_CheckBuffer(urls):
        return _buffer_runs(urls)
    return _iterator_runs(iter(urls))


cpdef Py_ssize_t worker_count(Py_ssize_t workers) except -1:
    if workers == -1:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if workers < 1:
        raise InputError(f"workers must be 1 or more, or -1 for every core, not {workers}")
    return min(workers, MAX_WORKERS)
