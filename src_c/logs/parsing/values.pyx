# The values inside a log line: reading and writing numbers and escaped text.
#
# Spans point into a batch's own copy of the log, so they may be decoded in place. A span whose text
# is NULL stands for a field that the line lacks.

from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memmove

cdef enum:
    LOG_PADDING = 64  # Readable bytes after a batch's text, so that searches load whole vectors.


cdef enum LogEscapes:
    LOG_AS_WRITTEN
    LOG_BACKSLASH  # Apache, nginx and JSON
    LOG_PLUS  # IIS
    LOG_PERCENT  # CloudFront
    LOG_HASH  # HAProxy


cdef tuple LOG_ESCAPE_NAMES = ("none", "backslash", "plus", "percent", "hash")


cdef inline Span log_span(const uint8_t* at, const uint8_t* end) noexcept nogil:
    return Span(at, end - at)


cdef inline const uint8_t* log_seek_any(
    const uint8_t* at, const uint8_t* end, uint8_t a, uint8_t b, uint8_t c
) noexcept nogil:
    """The first of three bytes from `at` on, or `end`. Unlike `find_any`, it reads past `end`."""
    cdef uint64_t mask
    while at < end:
        mask = rf_mask_of(at, a, b, c)
        if mask:
            return min(at + first_marked(mask), end)
        at += 16
    return end


cdef inline const uint8_t* log_seek(
    const uint8_t* at, const uint8_t* end, uint8_t wanted
) noexcept nogil:
    return log_seek_any(at, end, wanted, wanted, wanted)


cdef inline const uint8_t* log_end(Span field) noexcept nogil:
    return field.text + field.length


cdef inline const uint8_t* log_query(Span target) noexcept nogil:
    """The target's "?", or its end. One vector test settles a short target with no query."""
    if target.length <= 64 and not rf_holds(target.text, 64, c"?"):
        return log_end(target)
    return log_seek(target.text, log_end(target), c"?")


cdef inline bint log_has(Span field, uint8_t wanted) noexcept nogil:
    return log_seek(field.text, log_end(field), wanted) < log_end(field)


cdef inline bint log_ends(Span field, const char* suffix, size_t size) noexcept nogil:
    return field.length >= size and memcmp(log_end(field) - size, suffix, size) == 0


cdef inline bint log_starts(Span field, const char* prefix, size_t size) noexcept nogil:
    return field.length >= size and memcmp(field.text, prefix, size) == 0


cdef inline bint log_is_missing(Span field) noexcept nogil:
    return field.length == 0 or (field.length == 1 and field.text[0] == c"-")


cdef inline Span log_trim(Span line) noexcept nogil:
    """A line without its BOM, or the blanks and NULs (left by log rotation) around it."""
    cdef const uint8_t* at = line.text
    cdef const uint8_t* end = at + line.length
    while at < end and (at[0] <= c" " or after_bom(at, end) != at):
        at += 1 if at[0] <= c" " else 3
    while end > at and (end - 1)[0] <= c" " and (end - 1)[0] != c"\t":
        end -= 1
    return log_span(at, end)


cdef inline bint log_is_escaped(const uint8_t* start, const uint8_t* at) noexcept nogil:
    cdef const uint8_t* run = at
    while run > start and (run - 1)[0] == c"\\":
        run -= 1
    return (at - run) & 1


cdef inline const uint8_t* log_quote(
    const uint8_t* start, const uint8_t* at, const uint8_t* end
) noexcept nogil:
    """The first quote from `at` on that is not escaped, in a field that began at `start`."""
    at = log_seek(at, end, c'"')
    while at < end and log_is_escaped(start, at):
        at = log_seek(at + 1, end, c'"')
    return at


cdef inline int64_t log_short_number(const uint8_t* at, size_t size) noexcept nogil:
    """The value of 1 to 8 decimal digits, or -1. It reads eight bytes, however few it needs."""
    cdef uint64_t word = (rf_load8(at) ^ 0x3030303030303030ULL) << 8 * (8 - size)
    if (word + 0x7676767676767676ULL | word) & 0x8080808080808080ULL:
        return -1
    # Neighbours are joined: eight digits to four pairs, to two fours, to one number.
    word = word * (10 << 8 | 1) >> 8 & 0x00FF00FF00FF00FFULL
    word = word * (100 << 16 | 1) >> 16 & 0x0000FFFF0000FFFFULL
    return word * (10_000ULL << 32 | 1) >> 32


cdef inline int64_t log_number(const uint8_t* at, Py_ssize_t size) noexcept nogil:
    """The value of 1 to 18 decimal digits, or -1."""
    cdef int64_t value = 0
    cdef Py_ssize_t i
    if 0 < size <= 8:
        return log_short_number(at, size)
    if not 0 < size <= 18:
        return -1
    for i in range(size):
        if not is_digit(at[i]):
            return -1
        value = value * 10 + (at[i] - c"0")
    return value


cdef Span log_without_thousands(Span number) noexcept nogil:
    """24,998 as 24998, in place, since exports for spreadsheets group digits."""
    cdef uint8_t* out = <uint8_t*>number.text
    cdef size_t i, left = 0  # `left` counts characters, not bytes.
    for i in range(number.length):
        left += number.text[i] >> 6 != 2
    for i in range(number.length):
        if number.text[i] >> 6 == 2:
            continue
        # Beyond ASCII, there are no-break spaces and the Swiss apostrophe.
        if left % 4 or not (number.text[i] in b",. '" or number.text[i] > 0x7F):
            out[0] = number.text[i]
            out += 1
        left -= 1
    return log_span(number.text, out)


cdef inline int log_hex(const uint8_t* at, const uint8_t* end, int digits) noexcept nogil:
    """The value of so many hexadecimal digits, or -1."""
    cdef int i, value = 0
    if end - at < digits:
        return -1
    for i in range(digits):
        if HEX_VALUE[at[i]] < 0:
            return -1
        value = value * 16 + HEX_VALUE[at[i]]
    return value


cdef void log_undo_backslashes(Span* field) noexcept nogil:
    cdef const uint8_t* end = field.text + field.length
    cdef const uint8_t* at = log_seek(field.text, end, c"\\")
    cdef uint8_t* out = <uint8_t*>at
    cdef const char* letters = b'"\\/bfnrtv'
    cdef const char* meanings = b'"\\/\b\f\n\r\t\v'
    cdef const char* letter
    cdef int value, low
    cdef size_t run
    while at < end:
        if at[0] != c"\\":
            run = log_seek(at, end, c"\\") - at
            memmove(out, at, run)
            at, out = at + run, out + run
            continue
        value = -1
        if end - at > 1:
            if at[1] == c'"':
                at += 1
            elif at[1] == c"u":
                value = log_hex(at + 2, end, 4)
                if value >= 0:
                    at += 6
                    if value >> 10 == 0x36 and log_starts(log_span(at, end), b"\\u", 2):
                        low = log_hex(at + 2, end, 4)
                        if low >> 10 == 0x37:
                            value = 0x10000 + ((value & 0x3FF) << 10 | low & 0x3FF)
                            at += 6
                    out += encode_utf8(4, &value, 1, out)
                    continue
            elif at[1] == c"x":
                value = log_hex(at + 2, end, 2)
                at += 3 if value >= 0 else 0
            else:
                letter = <const char*>memchr(letters, at[1], 9)
                if letter:
                    value = meanings[letter - letters]
                    at += 1
        out[0] = value if value >= 0 else at[0]
        out += 1
        at += 1
    field.length = out - field.text


cdef void log_undo_hex(Span* field, uint8_t mark, bint is_whole) noexcept nogil:
    """Decode `mark` and two hexadecimal digits.

    Unless `is_whole`, decode only the bytes that CloudFront encodes. Any other escape, such as %2F,
    was sent by the client.
    """
    cdef const uint8_t* end = field.text + field.length
    cdef const uint8_t* at = log_seek(field.text, end, mark)
    cdef uint8_t* out = <uint8_t*>at
    cdef int value
    while at < end:
        value = log_hex(at + 1, end, 2) if at[0] == mark else -1
        if value >= 0 and (
            is_whole or not 0x20 < value < 0x7F or <uint8_t>value in b"\"#%'<>[\\]^`{|}~"
        ):
            out[0] = value
            at += 3
        else:
            out[0] = at[0]
            at += 1
        out += 1
    field.length = out - field.text


cdef inline void log_undo_pluses(Span field) noexcept nogil:
    cdef size_t i
    for i in range(field.length):
        (<uint8_t*>field.text)[i] = c" " if field.text[i] == c"+" else field.text[i]


cdef inline void log_unescape(Span* field, LogEscapes escapes, bint is_agent) noexcept nogil:
    """Decode a field in place."""
    if field.length == 0 or escapes == LOG_AS_WRITTEN:
        return
    if escapes == LOG_BACKSLASH:
        log_undo_backslashes(field)
    elif escapes == LOG_HASH:
        log_undo_hex(field, c"#", True)
    elif escapes == LOG_PERCENT:
        log_undo_hex(field, c"%", False)
        if is_agent:  # Older CloudFront logs encode it twice.
            log_undo_hex(field, c"%", False)
    elif is_agent:
        log_undo_pluses(field[0])


cdef bint log_contains(Span field, const char* text, size_t size) noexcept nogil:
    cdef const uint8_t* end = log_end(field)
    cdef const uint8_t* at = log_seek(field.text, end, text[0])
    while at < end and not log_starts(log_span(at, end), text, size):
        at = log_seek(at + 1, end, text[0])
    return at < end


cdef void log_decode_agent(Span* agent) noexcept nogil:
    """Decode a User-Agent that may be percent-encoded. One that holds a space is not."""
    if log_has(agent[0], c" "):
        return
    if not log_contains(agent[0], b"%20", 3) and (
        log_contains(agent[0], b"+(", 2) or log_contains(agent[0], b"%2F", 3)
    ):
        log_undo_pluses(agent[0])
    log_undo_hex(agent, c"%", True)
    log_undo_hex(agent, c"%", False)  # Older CloudFront logs encode it twice.


cdef int log_utf8_size(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """The size of the valid UTF-8 character at `at`, or 0."""
    cdef uint8_t lead = at[0]
    cdef int i, size = 1 + (lead >= 0xC2) + (lead >= 0xE0) + (lead >= 0xF0)
    if lead < 0x80:
        return 1
    if size == 1 or lead > 0xF4 or end - at < size:
        return 0
    for i in range(1, size):
        if at[i] & 0xC0 != 0x80:
            return 0
    if (lead == 0xE0 and at[1] < 0xA0) or (lead == 0xF0 and at[1] < 0x90):  # overlong
        return 0
    if (lead == 0xED and at[1] > 0x9F) or (lead == 0xF4 and at[1] > 0x8F):  # not a character
        return 0
    return size


cdef inline uint8_t* log_put(uint8_t* out, const void* text, size_t size) noexcept nogil:
    memcpy(out, text, size)
    return out + size


cdef str log_str(Span text):
    cdef const uint8_t* at = text.text
    cdef Py_ssize_t size = text.length
    try:
        return PyUnicode_DecodeUTF8(<const char*>at, size, NULL)
    except UnicodeDecodeError:
        pass
    cdef bytearray repaired = bytearray(3 * size)
    cdef uint8_t* start = repaired
    cdef uint8_t* out = start
    cdef const uint8_t* end = at + size
    while at < end:
        size = log_utf8_size(at, end)
        out = log_put(out, at, size) if size else write_escape(out, at[0])
        at += max(size, 1)
    return PyUnicode_DecodeUTF8(<const char*>start, out - start, NULL)


cdef inline uint8_t* log_put_number(uint8_t* out, uint64_t number, int width) noexcept nogil:
    """Write at least `width` digits, 1 to 8. It may overwrite seven bytes after them."""
    if rf_unlikely(number >= 100_000_000):
        out, number, width = log_put_high_digits(out, number), number % 100_000_000, 8
    # `log_short_number` in reverse: one number to two fours, to four pairs, to eight digits.
    cdef uint64_t word = number // 10_000 | number % 10_000 << 32
    cdef uint64_t high = word * 10_486 >> 20 & 0x0000007F0000007FULL
    word = high | word - 100 * high << 16
    high = word * 103 >> 10 & 0x000F000F000F000FULL
    word = high | word - 10 * high << 8
    cdef size_t zeros = rf_lowest_bit(word | <uint64_t>1 << 8 * (8 - width)) // 8
    word = (word | 0x3030303030303030ULL) >> 8 * zeros
    memcpy(out, &word, 8)
    return out + 8 - zeros


cdef uint8_t* log_put_high_digits(uint8_t* out, uint64_t number) noexcept nogil:
    return log_put_number(out, number // 100_000_000, 1)
