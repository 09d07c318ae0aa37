# The one parser of times, for logs and for tables. It gives microseconds since 1970.
#
# A time with no zone is read as UTC, and lacks TIME_HAS_ZONE. A time in an unrecognised zone gives
# UNKNOWN_TIME rather than a guess. No function reads outside the text that it is given.

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcmp, memset, strlen

cdef enum:
    NO_TIME = -1
    UNKNOWN_TIME = -2
    UNKNOWN_ZONE = 10_000  # in place of an offset in minutes
    SECOND_US = 1_000_000

cdef enum:  # A time's traits.
    TIME_HAS_FRACTION = 1
    TIME_HAS_ZONE = 2
    TIME_HAS_TRAILER = 4  # Other text follows it.

cdef int64_t END_OF_9999_US = 253_402_300_800_000_000


cdef struct Time:
    int64_t us
    int traits


# The parts of a time that have been read so far. All zeros is one with none.
cdef struct Clock:
    int64_t epoch
    int year, month, day, hour, minute, second, microsecond, offset, traits
    bint has_hour
    uint8_t half  # "a" or "p"


cdef inline int two_digits(const uint8_t* at) noexcept nogil:
    """The value of two digits. Other bytes give a value too large for any part of a date."""
    if is_digit(at[0]) and is_digit(at[1]):
        return (at[0] - c"0") * 10 + at[1] - c"0"
    return 10_000


cdef inline int64_t midnight_of(int year, int month, int day) noexcept nogil:
    """The start of a day, or NO_TIME."""
    cdef bint is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    cdef int last_day = 28 + is_leap if month == 2 else 30 if month in (4, 6, 9, 11) else 31
    if not (1970 <= year <= 9999 and 1 <= month <= 12 and 1 <= day <= last_day):
        return NO_TIME
    # Years are taken to start in March, which puts the leap day last.
    cdef unsigned years = year - (month < 3), months = (month + 9) % 12
    cdef int64_t days = years * 365 + years // 4 - years // 100 + years // 400
    return (days + (153 * months + 2) // 5 + day - 719_469) * 86_400 * SECOND_US


cdef inline int64_t _number(const uint8_t* at, Py_ssize_t size) noexcept nogil:
    """The value of up to 18 bytes that are known to be digits."""
    cdef int64_t value = 0
    cdef Py_ssize_t i
    for i in range(size):
        value = value * 10 + (at[i] - c"0")
    return value


cdef inline int64_t _iso_date(const uint8_t* at) noexcept nogil:
    """Read the ten bytes of 2026-03-04 or 2026/03/04."""
    if at[4] != at[7] or (at[4] != c"-" and at[4] != c"/"):
        return NO_TIME
    return midnight_of(
        two_digits(at) * 100 + two_digits(at + 2),
        two_digits(at + 5),
        two_digits(at + 8),
    )


cdef inline int _month_named(const uint8_t* at) noexcept nogil:
    """The month that three letters name, or 0."""
    cdef const char* names = b"janfebmaraprmayjunjulaugsepoctnovdec"
    cdef int month
    for month in range(1, 13):
        if at[2] | 32 == names[2] and at[1] | 32 == names[1] and at[0] | 32 == names[0]:
            return month
        names += 3
    return 0


cdef inline int64_t parse_date(Span date) noexcept nogil:
    """The start of the day that is written 2026-03-04, 2026/03/04 or 04/Mar/2026."""
    cdef const uint8_t* at = date.text
    if date.length == 10:
        return _iso_date(at)
    if date.length != 11:
        return NO_TIME
    return midnight_of(
        two_digits(at + 7) * 100 + two_digits(at + 9), _month_named(at + 3), two_digits(at)
    )


cdef inline int _read_fraction(const uint8_t** at, const uint8_t* end, int* traits) noexcept nogil:
    """Step over any fraction of a second, and return it in microseconds."""
    cdef int total = 0, scale = SECOND_US // 10
    if at[0] < end and (at[0][0] == c"." or at[0][0] == c","):
        traits[0] |= TIME_HAS_FRACTION
        at[0] += 1
        while at[0] < end and is_digit(at[0][0]):
            total += scale * (at[0][0] - c"0")
            scale //= 10
            at[0] += 1
    return total


cdef int _named_zone(Span name) noexcept nogil:
    """The offset in minutes. Names with two meanings, such as CST and IST, are unknown."""
    cdef const char* zone = (
        b"Z   +00UTC +00GMT +00WET +00WEST+01CET +01CEST+02EET +02EEST+03MSK +03JST +09KST +09"
        b"EDT -04EST -05MDT -06MST -07PDT -07PST -08"
    )
    while zone[0] and name.length <= 4:
        if memcmp(zone, name.text, name.length) == 0 and zone[name.length] in b" +-":
            return two_digits(<const uint8_t*>zone + 5) * (60 if zone[4] == c"+" else -60)
        zone += 7
    return UNKNOWN_ZONE


cdef inline int read_zone(const uint8_t** cursor, const uint8_t* end, int* traits) noexcept nogil:
    """Step over any zone (Z, CET, +01, +0100, GMT+01:00), and return its offset in minutes."""
    cdef const uint8_t* at = cursor[0]
    cdef int offset = 0, sign
    while at < end and is_letter(at[0]):
        at += 1
    if at > cursor[0]:
        offset = _named_zone(Span(cursor[0], at - cursor[0]))
    if end - at >= 3 and at[0] in b"+-" and is_digit(at[1]):
        sign, offset = -1 if at[0] == c"-" else 1, 60 * two_digits(at + 1)
        at += 3 + (end - at > 5 and at[3] == c":")
        if end - at >= 2 and is_digit(at[0]):
            offset += two_digits(at) if at[0] < c"6" else UNKNOWN_ZONE
            at += 2
        offset = sign * offset if offset < 24 * 60 else UNKNOWN_ZONE
    traits[0] |= TIME_HAS_ZONE if at > cursor[0] else 0
    cursor[0] = at
    return offset


cdef inline int64_t _moment(int64_t midnight, const Clock* clock) noexcept nogil:
    cdef int hour = clock.hour % 12 + 12 * (clock.half == c"p") if clock.half else clock.hour
    if midnight < 0 or clock.hour > 23 or clock.minute > 59 or clock.second > 60:
        return NO_TIME
    if clock.offset == UNKNOWN_ZONE:
        return UNKNOWN_TIME
    cdef int64_t seconds = (hour * 60 + clock.minute - clock.offset) * 60 + clock.second
    cdef int64_t time = midnight + seconds * SECOND_US + clock.microsecond
    return time if 0 <= time < END_OF_9999_US else NO_TIME


cdef inline Time add_time_of_day(
    int64_t midnight, const uint8_t* at, const uint8_t* end
) noexcept nogil:
    """Add 10:00:00, with any fraction and zone, to the start of a day."""
    cdef Clock clock
    if end - at < 8 or at[2] != c":" or at[5] != c":":
        return Time(NO_TIME, 0)
    clock.hour, clock.minute = two_digits(at), two_digits(at + 3)
    clock.second, clock.traits, clock.half = two_digits(at + 6), 0, 0
    at += 8
    clock.microsecond = _read_fraction(&at, end, &clock.traits)
    at += at < end and at[0] == c" "
    if end - at >= 2 and at[0] in b"AP" and at[1] == c"M":
        clock.half = at[0] | 32
        at = min(at + 3, end)
    clock.offset = read_zone(&at, end, &clock.traits)
    return Time(_moment(midnight, &clock), clock.traits | TIME_HAS_TRAILER * (at < end))


cdef Time _archive_time(const uint8_t* at, Py_ssize_t digits) noexcept nogil:
    """Read 20260304100000, as web archives write a time, and 0, 3 or 6 digits of a fraction."""
    cdef Clock clock
    memset(&clock, 0, sizeof(clock))
    clock.hour, clock.minute = two_digits(at + 8), two_digits(at + 10)
    clock.second = two_digits(at + 12)
    clock.microsecond = <int>_number(at + 14, digits - 14) * (1000 if digits == 17 else 1)
    cdef int64_t midnight = midnight_of(<int>_number(at, 4), two_digits(at + 4), two_digits(at + 6))
    return Time(_moment(midnight, &clock), TIME_HAS_FRACTION * (digits > 14))


cdef Time _time_in_digits(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """An archive's time, or Unix time in seconds to nanoseconds, told apart by length."""
    cdef const uint8_t* rest = at
    cdef int traits = TIME_HAS_ZONE
    while rest < end and is_digit(rest[0]):
        rest += 1
    cdef Py_ssize_t digits = rest - at
    cdef int fraction = _read_fraction(&rest, end, &traits)
    if rest < end:
        return Time(NO_TIME, 0)
    if digits == 9 or digits == 10:
        return Time(_number(at, digits) * SECOND_US + fraction, traits)
    if digits == 13:
        return Time(_number(at, 13) * 1000 + fraction // 1000, traits | TIME_HAS_FRACTION)
    if digits == 16 or digits == 19:
        return Time(_number(at, 16), traits | TIME_HAS_FRACTION)
    if digits in (14, 17, 20) and not fraction:
        return _archive_time(at, digits)
    return Time(NO_TIME, 0)


cdef const uint8_t* _read_time_part(
    uint8_t letter, const uint8_t* start, const uint8_t* end, Clock* clock
) noexcept nogil:
    """Read the field of one strftime directive. Return just past it, or NULL.

    %f is the digits of a fraction, and %. is a whole fraction or nothing.
    """
    cdef const uint8_t* at = start
    if letter == c".":
        clock.microsecond = _read_fraction(&at, end, &clock.traits)
        return at
    if letter in b"zZ":
        # An offset outranks a name, whichever comes first.
        if letter == c"z" or not clock.traits & TIME_HAS_ZONE:
            clock.offset = read_zone(&at, end, &clock.traits)
        else:
            read_zone(&at, end, &clock.traits)
        return at
    if letter in b"aAbBp":
        while at < end and is_letter(at[0]) and (letter in b"AB" or at - start < 3):
            at += 1
        if at - start < 3 - (letter == c"p"):
            return NULL
        if letter == c"p":
            clock.half = start[0] | 32
        elif letter in b"bB":
            clock.month = _month_named(start)
            return at if clock.month else NULL
        return at
    start = at = at + (at < end and at[0] == c" ")
    cdef int width = 4 if letter == c"Y" else 10 if letter in b"sf" else 2
    while at < end and is_digit(at[0]) and at - start < width:
        at += 1
    if at == start:
        return NULL
    cdef int64_t value = _number(start, at - start)
    if letter == c"s":
        clock.epoch = value
    elif letter == c"f":
        clock.microsecond = <int>(1000 * _number(start, 3) if at - start >= 3 else 0)
        clock.traits |= TIME_HAS_FRACTION
    elif letter in b"Yy":
        clock.year = <int>value + 2000 * (letter == c"y")
    elif letter == c"m":
        clock.month = <int>value
    elif letter in b"de":
        clock.day = <int>value
    elif letter in b"HI":
        clock.hour, clock.has_hour = <int>value, True
    elif letter == c"M":
        clock.minute = <int>value
    else:
        clock.second = <int>value
    return at


cdef const uint8_t* read_time_pattern(
    const char* pattern, const uint8_t* at, const uint8_t* end, Clock* clock
) noexcept nogil:
    """Read the parts of a time that strftime wrote. Return just past them, or NULL."""
    while at and pattern[0]:
        if pattern[0] == c"%" and pattern[1]:
            at = _read_time_part(pattern[1], at, end, clock)
            pattern += 1
        else:
            at = at + 1 if at < end and at[0] == <uint8_t>pattern[0] else NULL
        pattern += 1
    return at


cdef Time time_of_clock(const Clock* clock) noexcept nogil:
    if clock.epoch:
        return Time(clock.epoch * SECOND_US + clock.microsecond, clock.traits | TIME_HAS_ZONE)
    if not (clock.year and clock.month and clock.day and clock.has_hour):
        return Time(UNKNOWN_TIME, 0)
    cdef int64_t midnight = midnight_of(clock.year, clock.month, clock.day)
    return Time(_moment(midnight, clock), clock.traits)


cdef Time _time_in_words(const uint8_t* at, const uint8_t* end) noexcept nogil:
    """HTTP, asctime, Kibana and short ISO times. 03/04/2026 is ambiguous, so it is not read."""
    cdef const char* pattern = (
        b"%a, %d %b %Y %H:%M:%S %z\0%a %b %e %H:%M:%S%. %Y\0%b %d, %Y @ %H:%M:%S%.\0"
        b"%d %b %Y %H:%M:%S%. %z\0%Y-%m-%d %H:%M\0%Y-%m-%dT%H:%M%z\0%Y%m%dT%H%M%S%.%z\0"
    )
    cdef Clock clock
    while pattern[0]:
        memset(&clock, 0, sizeof(clock))
        if read_time_pattern(pattern, at, end, &clock) == end:
            return time_of_clock(&clock)
        pattern += strlen(pattern) + 1
    return Time(NO_TIME, 0)


cdef Time parse_time(Span field) noexcept nogil:
    if field.length < 9:
        return Time(NO_TIME, 0)
    cdef const uint8_t* at = field.text + (field.text[0] == c"[")
    cdef const uint8_t* end = field.text + field.length - (field.text[0] == c"[")
    if end - at >= 20 and at[2] == at[6] and at[2] in b"/-":
        return add_time_of_day(parse_date(Span(at, 11)), at + 12, end)
    if end - at >= 19 and at[4] in b"/-" and at[16] == c":":
        return add_time_of_day(_iso_date(at), at + 11, end)
    if is_digit(at[2]) and is_digit(at[4]) and field.text[8] != c"T":
        return _time_in_digits(at, end)
    return _time_in_words(at, end)


cdef inline double seconds_in(Span text) noexcept nogil:
    """Unix seconds, or -1 unless the whole text is a time."""
    cdef Time time = parse_time(text)
    return -1 if time.us < 0 or time.traits & TIME_HAS_TRAILER else time.us / 1e6
