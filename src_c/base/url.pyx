# Finding a URL's path, and normalising paths and patterns into the one form that is compared.
#
# In that form "*" and "$" are only ever operators: a path's own become LITERAL_STAR and
# LITERAL_DOLLAR. So "$" can stand for the end of a path, and an anchor is one more byte to match.

from libc.stdint cimport int8_t, uint8_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    LITERAL_STAR = 1
    LITERAL_DOLLAR = 2
    NORMALIZE_SLACK = 32  # The output may be overrun by this much.

# What normalising writes for a byte or an escape.
cdef struct Spelling:
    uint8_t[3] text
    uint8_t length

# A URL with surrounding white space trimmed. All of [text, end) is readable; `text` is NULL if the
# URL is missing. The path starts at "/", "?", "#" or `end`.
cdef struct Url:
    const uint8_t* text
    const uint8_t* path
    const uint8_t* end

# A URL, located or not. Code that takes it is compiled for each.
ctypedef fused AnyUrl:
    Url
    Span

# A URL's origin and the byte that ends it. They fix where the path starts in any URL that has them.
cdef struct UrlStart:
    uint8_t[64] parts  # For `rf_has_parts`.
    size_t second
    size_t third
    size_t origin_bytes
    size_t before_path  # The same, and the path's leading "/" if it has one.
    size_t read_bytes  # No shorter URL is compared. 0 if nothing has been learnt.

# The first index is whether the dialect is Google's.
cdef Spelling[2][256] SPELLING_OF_BYTE
cdef Spelling[2][256] SPELLING_OF_ESCAPE
cdef int8_t[256] HEX_VALUE
cdef uint8_t[32] _ONES_THEN_ZEROS = [0xFF] * 16 + [0] * 16
cdef const uint8_t* HEX_DIGITS = b"0123456789ABCDEF"


cdef inline uint8_t* write_escape(uint8_t* out, uint8_t byte) noexcept nogil:
    out[0] = c"%"
    out[1] = HEX_DIGITS[byte >> 4]
    out[2] = HEX_DIGITS[byte & 15]
    return out + 3


cdef void _spell(Spelling* spelling, uint8_t byte, bint escaped) noexcept:
    if escaped:
        write_escape(spelling.text, byte)
    else:
        spelling.text[0] = {ord("*"): LITERAL_STAR, ord("$"): LITERAL_DOLLAR}.get(byte, byte)
    spelling.length = 3 if escaped else 1


cdef void _fill_url_tables() noexcept:
    cdef uint8_t byte
    for number in range(256):
        byte = number
        HEX_VALUE[byte] = -1
        unsafe = byte <= c" " or byte >= 0x7F or byte in b'"<>\\^`{|}'
        decoded = is_letter(byte) or is_digit(byte) or byte in b"-._~*$:[]@!'(),"
        _spell(&SPELLING_OF_BYTE[False][byte], byte, unsafe)
        _spell(&SPELLING_OF_ESCAPE[False][byte], byte, not decoded)
        _spell(&SPELLING_OF_BYTE[True][byte], byte, byte > 0x7F)
        _spell(&SPELLING_OF_ESCAPE[True][byte], byte, True)
    # Google's dialect leaves control bytes unescaped. The two whose values stand for a literal
    # "*" and "$" are spelt as high bytes, which no normalised path otherwise holds.
    for byte in (LITERAL_STAR, LITERAL_DOLLAR):
        SPELLING_OF_BYTE[True][byte].text[0] = 0x80 | byte
    for byte in range(16):
        HEX_VALUE[HEX_DIGITS[byte]] = HEX_VALUE[lower_case(HEX_DIGITS[byte])] = byte


_fill_url_tables()


cdef const uint8_t* find_authority(const uint8_t* text, const uint8_t* end) noexcept nogil:
    """What follows "scheme://" or "//"; `text` if the URL starts with neither."""
    cdef const uint8_t* at = text
    if at < end and is_letter(at[0]):
        while at < end and (is_letter(at[0]) or is_digit(at[0]) or at[0] in b"+-."):
            at += 1
        if at == end or at[0] != c":":
            return text
        at += 1
    return at + 2 if end - at >= 2 and at[0] == c"/" and at[1] == c"/" else text


cdef Url _locate_unusual(const uint8_t* text, const uint8_t* end) noexcept nogil:
    while text < end and is_space(text[0]):
        text += 1
    while text < end and is_space((end - 1)[0]):
        end -= 1
    return Url(text, find_any(text, find_authority(text, end), end, c"/", c"?", c"#"), end)


cdef inline bint starts_with_http(const uint8_t* text, size_t* secure) noexcept nogil:
    """Whether eight bytes start with "http://" or, if it sets `secure` to 1, "https://"."""
    cdef uint64_t word = rf_load8(text)
    secure[0] = word == rf_load8(<const uint8_t*>"https://")
    return secure[0] | (word << 8 == rf_load8(<const uint8_t*>"http://") << 8)


cdef inline const uint8_t* _usual_host(Span span, size_t least_bytes) noexcept nogil:
    """Where the host starts, in a URL that is long enough and plainly http(s); else NULL."""
    cdef size_t secure
    if span.length < least_bytes or span.text[span.length - 1] <= c" ":
        return NULL
    return span.text + 7 + secure if starts_with_http(span.text, &secure) else NULL


cdef inline bint _is_bare_path(Span span) noexcept nogil:
    return (
        span.length > 1 and span.text[0] == c"/" and span.text[1] != c"/"
        and span.text[span.length - 1] > c" "
    )


cdef inline Url locate(Span span) noexcept nogil:
    """Find the path of an absolute URL, "//host/path", "host/path" or a bare path."""
    if rf_unlikely(span.text == NULL):
        return Url(NULL, NULL, NULL)
    cdef const uint8_t* host = _usual_host(span, 16)
    cdef const uint8_t* end = span.text + span.length
    if host != NULL:
        return Url(span.text, find_any(span.text, host, end, c"/", c"?", c"#"), end)
    if _is_bare_path(span):
        return Url(span.text, span.text, end)
    return _locate_unusual(span.text, end)


cdef inline bint locate_usual(Span span, Url* url, Span* host) noexcept nogil:
    """As `locate`, for a plain http(s) URL whose host is of any usual length. False for any other.

    It searches 32 bytes with no branch, since hosts are often either side of 16 bytes long.
    """
    cdef const uint8_t* at = _usual_host(span, 24)
    if rf_unlikely(at == NULL):
        return False
    cdef const uint8_t* end = span.text + span.length
    cdef size_t further = rf_if_below(end - at, 32, end - at - 16, 16)
    cdef uint64_t near = rf_mask_of_path_starts(at), far = rf_mask_of_path_starts(at + further)
    if rf_unlikely(not near | far):
        return False
    host[0] = Span(at, rf_if_zero(near, further, 0) + first_marked(rf_if_zero(near, far, near)))
    url[0] = Url(span.text, at + host.length, end)
    return True


cdef inline bint starts_like(Span span, const UrlStart* start, Url* url) noexcept nogil:
    """Locate a URL, if it has this start and needs no trimming."""
    if rf_unlikely(
        span.length <= start.read_bytes - 1
        or not rf_has_parts(span.text, start.second, start.third, start.parts)
        or span.text[span.length - 1] <= c" "
    ):
        return False
    url[0] = Url(span.text, span.text + start.origin_bytes, span.text + span.length)
    return True


cdef inline Url _locate_and_learn(Span span, UrlStart* start) noexcept nogil:
    """As `locate`. It also sets `start` to the URL's own, if that is certain and fits."""
    cdef Url url = locate(span)
    if not url.text < url.path < url.end:
        return url
    cdef size_t length = url.path + 1 - url.text, covered = max(length, <size_t>16)
    if covered > min(<size_t>(url.end - url.text), 48):
        return url
    if (url.path - 1)[0] == c":":  # "a:/" may start "a://".
        return url
    start.second, start.third, start.origin_bytes = covered // 2 - 8, covered - 16, length - 1
    start.before_path, start.read_bytes = length - (url.path[0] != c"/"), covered
    memcpy(start.parts, url.text, 16)
    memcpy(start.parts + 16, url.text + start.second, 16)
    memcpy(start.parts + 32, url.text + start.third, 16)
    memcpy(start.parts + 48, _ONES_THEN_ZEROS + (covered - length), 16)
    return url


cdef inline Url located(AnyUrl given, UrlStart* start) noexcept nogil:
    """As `locate`. It is quickest if the URL starts as the last one did, which `start` keeps."""
    cdef Url url
    if AnyUrl is Url:
        return given
    else:
        return url if starts_like(given, start, &url) else _locate_and_learn(given, start)


cdef inline Span robots_path() noexcept nogil:
    return Span(<const uint8_t*>"/robots.txt", 11)


ROBOTS_PATH = str_of(robots_path())


cdef inline bint is_always_kept(uint8_t byte, bint google) noexcept nogil:
    """Whether normalising leaves this byte as it is, whatever follows it."""
    return SPELLING_OF_BYTE[google][byte].text[0] == byte and byte not in b"%#"


cdef uint8_t* normalize(
    const uint8_t* at, const uint8_t* end, bint google, uint8_t* out
) noexcept nogil:
    """Normalise up to any fragment, and return the end of the output.

    `out` needs three bytes for each one read, and NORMALIZE_SLACK.
    """
    cdef const Spelling* of_byte = SPELLING_OF_BYTE[google]
    cdef const Spelling* spelling
    cdef const uint8_t* stop
    cdef uint64_t mask
    while at < end:
        while end - at >= 18:
            memcpy(out, at, 16)
            mask = rf_mask_of_changing(at)
            if mask:
                at += first_marked(mask)
                out += first_marked(mask)
                break
            at += 16
            out += 16
        # Bytes that change come in clusters, so the next few all go through the table.
        stop = at + min(end - at, 18)
        while at < stop:
            spelling = &of_byte[at[0]]
            if at[0] == c"#":
                return out
            if at[0] == c"%" and end - at > 2 and (HEX_VALUE[at[1]] | HEX_VALUE[at[2]]) >= 0:
                spelling = &SPELLING_OF_ESCAPE[google][HEX_VALUE[at[1]] << 4 | HEX_VALUE[at[2]]]
                at += 2
            memcpy(out, spelling, sizeof(Spelling))
            out += spelling.length
            at += 1
    return out


cdef inline int normal_path(Url url, bint google, Buffer* scratch, Span* path) noexcept nogil:
    """Point `path` at the normalised path: in the URL if that is clean, else in `scratch`."""
    cdef bint rooted = url.path < url.end and url.path[0] == c"/"
    if rooted and find_special(url.text, url.path, url.end) == url.end:
        path[0] = Span(url.path, url.end - url.path)
        return 0
    cdef uint8_t* out = buffer_room(scratch, 3 * (url.end - url.path) + NORMALIZE_SLACK)
    if out == NULL:
        return NO_MEMORY
    out[0] = c"/"
    path[0] = Span(out, normalize(url.path + rooted, url.end, google, out + 1) - out)
    return 0


cdef uint8_t* normalize_rule(Span value, bint google, uint8_t* out) noexcept nogil:
    """As `normalize`, keeping each "*" and a last "$" as operators."""
    cdef const uint8_t* at = value.text
    cdef bint anchored = value.length > 0 and at[value.length - 1] == c"$"
    cdef const uint8_t* end = at + value.length - anchored
    cdef const uint8_t* star
    while True:
        star = find_any(value.text, at, end, c"*", c"*", c"*")
        out = normalize(at, star, google, out)
        if star == end:
            out[0] = c"$"
            return out + anchored
        out[0] = c"*"
        out += 1
        at = star + 1
