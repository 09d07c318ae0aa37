# An answer's authority: how far it can be trusted as the site's real robots.txt. An answer never
# replaces one of higher authority.
#
# DEFINITIVE is a robots.txt, a 404 or a 410. INCONCLUSIVE is a 401, a 403, a bot challenge or the
# like. FAILED is an outage, or a body that is partial or not text.
#
# It is computed each time an answer is read, so a change here applies to stored answers too.

from libc.stdint cimport uint8_t

from robotsfast._io.compression import is_compressed

cdef enum:
    _FAILED
    _INCONCLUSIVE
    _DEFINITIVE

cdef enum:
    PAGE_HEAD_BYTES = 1024

FAILED, INCONCLUSIVE, DEFINITIVE = _FAILED, _INCONCLUSIVE, _DEFINITIVE


cdef bint _is_web_page(const RobotsDocument* document) noexcept nogil:
    cdef LineReader reader = read_document(document)
    cdef Span head = trim_line(reader.at, reader.end, False)
    head.length = min(head.length, <size_t>PAGE_HEAD_BYTES)
    return starts_with(head, "<") or mentions(head, "<html", 5) or mentions(head, "<!doctyp", 8)


cdef bint _has_sure_line(const RobotsDocument* document) noexcept nogil:
    """Whether it has a group with a rule or a delay, or else a preference line.

    A known key is not enough, since a page's scripts hold lines such as `host: x` and `userAgent:
    y`.
    """
    cdef LineReader reader = read_document(document)
    cdef RawRecord record
    cdef bint has_agent = False
    while next_record(&reader, &record):
        has_agent |= record.kind == USER_AGENT
        if is_preference(record.kind) or (has_agent and record.kind == CRAWL_DELAY):
            return True
        if has_agent and record.kind in (ALLOW, DISALLOW):
            if is_pattern(record.value) or not record.value.length:
                return True
    return False


cdef bint _is_binary(Span text) noexcept nogil:
    """Whether it has a control byte. White space, DOS's 0x1A and ISO 2022's 0x1B are text."""
    cdef size_t i
    for i in range(text.length):
        if text.text[i] < 0x20 and text.text[i] not in b"\t\n\v\f\r\x1a\x1b":
            return True
    return False


cdef bint _is_only_comments(const RobotsDocument* document) noexcept nogil:
    cdef LineReader reader = read_document(document)
    cdef const uint8_t* stop
    cdef Span line
    while reader.at < reader.end:
        stop = find_line_end(reader.text, reader.at, reader.end)
        line, reader.at = trim_line(reader.at, stop, False), after_line_end(stop, reader.end)
        if line.length and line.text[0] != c"#":
            return False
    return True


cdef int body_authority(bytes body) except -1:
    """The authority of a 200 response with this body."""
    if is_compressed(body):
        return _FAILED
    cdef bytes text = readable_text(body, False)
    cdef RobotsDocument document = RobotsDocument(span_of(text), Buffer(NULL, 0, 0), False)
    cdef LineReader reader = read_document(&document)
    cdef RawRecord record
    if _is_web_page(&document):
        return _DEFINITIVE if _has_sure_line(&document) else _INCONCLUSIVE
    if next_record(&reader, &record):
        return _DEFINITIVE
    if _is_binary(document.text):
        return _FAILED
    return _DEFINITIVE if _is_only_comments(&document) else _INCONCLUSIVE


cdef inline int answer_authority(int status, bint has_body, int of_body) noexcept nogil:
    if status in (404, 410):
        return _DEFINITIVE
    if status in (206, 408, 429) or not 200 <= status < 500:
        return _FAILED
    if status >= 300 or (status == 202 and not has_body):  # Some bot challenges are an empty 202.
        return _INCONCLUSIVE
    return of_body if has_body else _DEFINITIVE


def authority_of(int status, bytes body not None=b""):
    """DEFINITIVE, INCONCLUSIVE or FAILED, for a whole and decoded response to a GET."""
    return answer_authority(status, len(body), body_authority(body) if body else 0)
