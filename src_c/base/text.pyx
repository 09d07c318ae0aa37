# Python's str and bytes as spans of UTF-8.

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.object cimport PyObject
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy

cdef extern from "Python.h":
    ctypedef struct PyASCIIObject:
        pass
    bint PyUnicode_IS_COMPACT(object text)
    bint PyUnicode_IS_COMPACT_ASCII(object text)
    int PyUnicode_READY(object text) except -1
    int PyUnicode_KIND(object text)
    void* PyUnicode_DATA(object text)
    Py_ssize_t PyUnicode_GET_LENGTH(object text)

# Accessors that need no GIL. The object must be immutable, and kept alive by something else.
cdef extern from "Python.h" nogil:
    Py_ssize_t held_tuple_size "PyTuple_GET_SIZE"(PyObject* items)
    PyObject* held_tuple_item "PyTuple_GET_ITEM"(PyObject* items, Py_ssize_t index)
    char* _held_bytes "PyBytes_AS_STRING"(PyObject* data)
    Py_ssize_t _held_size "PyBytes_GET_SIZE"(PyObject* data)

ctypedef fused _Char:
    uint8_t
    uint16_t
    uint32_t


cdef inline uint8_t* _encode_char(uint32_t code, uint8_t* out) noexcept nogil:
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        out[0] = <uint8_t>code
        return out + 1
    if code < 0x800:
        out[0] = 0xC0 | code >> 6
        out += 1
    else:
        if code < 0x10000:
            out[0] = 0xE0 | code >> 12
            out += 1
        else:
            out[0] = <uint8_t>(0xF0 | code >> 18)
            out[1] = 0x80 | (code >> 12 & 0x3F)
            out += 2
        out[0] = 0x80 | (code >> 6 & 0x3F)
        out += 1
    out[0] = 0x80 | (code & 0x3F)
    return out + 1


cdef inline uint8_t* _encode_chars(const _Char* chars, size_t count, uint8_t* out) noexcept nogil:
    """Most of a URL is ASCII, which is copied eight characters at a time."""
    cdef const _Char* end = chars + count
    cdef _Char[8] block
    cdef _Char bits
    cdef size_t i
    while end - chars >= 8:
        memcpy(block, chars, sizeof(block))
        bits = 0
        for i in range(8):
            bits |= block[i]
            out[i] = <uint8_t>block[i]
        if bits < 0x80:
            out += 8
        else:
            for i in range(8):
                out = _encode_char(chars[i], out)
        chars += 8
    for i in range(<size_t>(end - chars)):
        out = _encode_char(chars[i], out)
    return out


cdef size_t encode_utf8(
    int char_bytes, const void* chars, size_t count, uint8_t* out
) noexcept nogil:
    """Write at most `char_bytes` + 1 bytes a character, and return how many were written.

    No character fails: a surrogate escape gives back its byte, and any other lone surrogate is
    encoded like a character.
    """
    if char_bytes == 1:
        return _encode_chars(<const uint8_t*>chars, count, out) - out
    if char_bytes == 2:
        return _encode_chars(<const uint16_t*>chars, count, out) - out
    return _encode_chars(<const uint32_t*>chars, count, out) - out


cdef bytes utf8_of(object text):
    """A str as bytes. Unlike PyUnicode_AsUTF8AndSize, it leaves no copy on the string."""
    PyUnicode_READY(text)
    if PyUnicode_IS_COMPACT_ASCII(text):
        return bytes_of(Span(<const uint8_t*>PyUnicode_DATA(text), PyUnicode_GET_LENGTH(text)))
    cdef int char_bytes = PyUnicode_KIND(text)
    cdef size_t count = PyUnicode_GET_LENGTH(text)
    cdef uint8_t[1024] small
    cdef uint8_t* out = small
    if count * (char_bytes + 1) <= sizeof(small):
        return bytes_of(Span(out, encode_utf8(char_bytes, PyUnicode_DATA(text), count, out)))
    cdef bytes large = PyBytes_FromStringAndSize(NULL, count * (char_bytes + 1))
    out = <uint8_t*>PyBytes_AS_STRING(large)
    return large[:encode_utf8(char_bytes, PyUnicode_DATA(text), count, out)]


cdef inline Span span_of_held(PyObject* data) noexcept nogil:
    return Span(<const uint8_t*>_held_bytes(data), _held_size(data))


cdef inline Span span_of(bytes data) noexcept:
    return span_of_held(<PyObject*>data)


cdef inline bytes bytes_of(Span span):
    return PyBytes_FromStringAndSize(<const char*>span.text, span.length)


cdef inline str str_of(Span span):
    return PyUnicode_DecodeUTF8(<const char*>span.text, span.length, "replace")


cdef inline bint read_ascii(object value, Span* span) noexcept:
    """Point `span` into `value` if that is an ASCII str, as nearly every URL is."""
    if isinstance(value, str) and PyUnicode_IS_COMPACT_ASCII(value):
        span.text = <const uint8_t*>(<PyASCIIObject*>value + 1)  # `PyUnicode_DATA`, with no tests.
        span.length = PyUnicode_GET_LENGTH(value)
        return True
    return False


cdef inline bint read_text(object value, Span* span, Buffer* room) noexcept:
    """As `read_ascii`, but any other str is encoded into `room`, if it fits without growing."""
    if read_ascii(value, span):
        return True
    if not isinstance(value, str) or not PyUnicode_IS_COMPACT(value):
        return False
    cdef int char_bytes = PyUnicode_KIND(value)
    cdef size_t count = PyUnicode_GET_LENGTH(value)
    if count * (char_bytes + 1) > room.capacity - room.size:
        return False
    span.text = room.data + room.size
    span.length = encode_utf8(char_bytes, PyUnicode_DATA(value), count, room.data + room.size)
    room.size += span.length
    return True


cdef object read_url(object value, Span* span, Py_ssize_t index=-1):
    """Point `span` at a URL's bytes, and return the object that keeps them alive."""
    if read_ascii(value, span):
        return value
    if isinstance(value, str):
        value = utf8_of(value)
    if isinstance(value, bytes):
        span.text = <const uint8_t*>PyBytes_AS_STRING(value)
        span.length = PyBytes_GET_SIZE(value)
    elif (
        value is None
        or (isinstance(value, float) and value != value)
        or type(value).__name__ in ("NAType", "NaTType")  # pandas's, without importing it
    ):
        span[0] = Span(NULL, 0)
    else:
        what = "a URL" if index < 0 else f"the URL at index {index}"
        raise TypeError(f"{what} must be str or bytes, not {type(value).__name__}")
    return value


def text_bytes(text):
    """A str as the core encodes it. Unlike `str.encode`, it accepts lone surrogates."""
    if not isinstance(text, str):
        raise TypeError(f"expected str, not {type(text).__name__}")
    return utf8_of(text)
