# A URL's key in an index: its host, with any port. Its scheme is returned separately, as a bit.
#
# "http://a", "https://a" and "a" share the key "a". Any other scheme stays in the key.

from libc.stdint cimport uint8_t
from libc.string cimport memcpy


cdef inline uint8_t cut_scheme(Span* origin) noexcept nogil:
    """Drop "http://" or "https://" from the front of an origin, and say which it was."""
    cdef size_t secure
    if rf_unlikely(origin.length < 8 or not starts_with_http(origin.text, &secure)):
        return NO_SCHEME
    origin[0] = Span(origin.text + 7 + secure, origin.length - 7 - secure)
    return HTTP + (HTTPS - HTTP) * secure


cdef inline uint8_t locate_host(Span span, Url* url, Span* host) noexcept nogil:
    """As `locate`, and then `cut_scheme` on the origin as it is written."""
    if locate_usual(span, url, host):
        return HTTP + (HTTPS - HTTP) * (host.text - span.text - 7)
    url[0] = locate(span)
    host[0] = Span(url.text, url.path - url.text)
    return cut_scheme(host)


cdef int canonical_origin(Url url, uint8_t* room, Span* key) except -1 nogil:
    """As `origin_key`, in `room` of MAX_KEY_BYTES. Returns whether the URL has a host."""
    cdef OriginParts origin
    cdef HostKind kind = read_origin(url, &origin)
    if kind == PLAIN_HOST:
        key[0] = write_key(&origin, room)
    elif kind == UNUSUAL_HOST:
        with gil:
            return _canonical_unusual_origin(url, room, key)
    return kind == PLAIN_HOST


cdef int _canonical_unusual_origin(Url url, uint8_t* room, Span* key) except -1:
    cdef bytes text = utf8_of(origin_key(bytes_of(Span(url.text, url.path - url.text))) or "")
    key[0] = Span(<uint8_t*>memcpy(room, <const char*>text, len(text)), len(text))
    return len(text) > 0


cdef int push_origin(Buffer* out, Url url, uint8_t code) except -1 nogil:
    """Append the key of a URL's origin or of one of its twins, as twins.pyx names them."""
    cdef uint8_t[MAX_KEY_BYTES] room
    cdef uint8_t[WWW_BYTES + MAX_KEY_BYTES] twin_room
    cdef Span host
    if code == NO_ORIGIN or not canonical_origin(url, room, &host):
        return 0
    cut_scheme(&host)
    if code & HTTPS:
        push_bytes(out, <const char*>"https://", 8)
    elif code & HTTP:
        push_bytes(out, <const char*>"http://", 7)
    host = www_twin(host, twin_room) if code & WWW_TWIN else host
    return push_bytes(out, host.text, host.length)


def distinct_origins(urls):
    """The keys of the sites of `urls`, in order of first appearance."""
    cdef uint8_t[MAX_KEY_BYTES] room
    cdef Span[BLOCK] spans
    cdef dict origins = {}
    cdef Py_ssize_t count, i
    cdef Span key
    cdef Run run
    for run in runs_of(urls):
        while count := run.read(spans, BLOCK):
            for i in range(count):
                if canonical_origin(locate(spans[i]), room, &key):
                    origins[str_of(key)] = None
        checkpoint()
    return list(origins)
