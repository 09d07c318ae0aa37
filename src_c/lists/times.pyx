# A column of times.

from cpython.datetime cimport (
    PyDate_CheckExact, PyDateTime_Check, PyDateTime_CheckExact, PyDelta_Check, date_day, date_month,
    date_year, datetime_hour, datetime_microsecond, datetime_minute, datetime_second,
    datetime_tzinfo, get_utc, import_datetime, timedelta_days, timedelta_microseconds,
    timedelta_seconds,
)
from cpython.list cimport PyList_GET_ITEM
from libc.math cimport NAN
from libc.stdint cimport int64_t

import sys

cdef enum:
    DAY_SECONDS = 24 * 3600


cdef inline double _last_moment(int64_t midnight) noexcept:
    return midnight / 1e6 + (DAY_SECONDS - 1e-6)


cdef inline double _seconds_of_text(Span text, double limit) noexcept:
    """Unix seconds, NaN if it is empty, or -1 for a text that Python must read."""
    if not text.length:
        return NAN
    cdef int64_t midnight = parse_date(text) if text.length == 10 else NO_TIME
    cdef double seconds = seconds_in(text) if midnight < 0 else _last_moment(midnight)
    return seconds if seconds < limit else -1


def read_time(bytes text not None):
    """Unix seconds, or None for a text of any other form."""
    cdef double seconds = seconds_in(span_of(text))
    return None if seconds < 0 else seconds


def read_times(texts, double limit):
    """Unix seconds as packed doubles, NaN where missing, and {index: text} of unread times.

    A date stands for its last moment. A time at or after `limit` counts as unread.
    """
    cdef Span[SCREEN_SPANS] spans
    cdef double[SCREEN_SPANS] seconds
    cdef bytearray packed = bytearray()
    cdef dict others = {}
    cdef Py_ssize_t count, done = 0, i
    cdef Run run
    for run in runs_of(texts):
        while count := run.read(spans, SCREEN_SPANS):
            for i in range(count):
                seconds[i] = _seconds_of_text(spans[i], limit)
                if seconds[i] < 0:
                    others[done + i] = bytes_of(spans[i])
            packed += (<char*>seconds)[:count * sizeof(double)]
            done += count
    return packed, others


cdef double _seconds_of_datetime(moment, int64_t midnight) except? -1:
    cdef int64_t seconds = (
        3600 * datetime_hour(moment) + 60 * datetime_minute(moment) + datetime_second(moment)
    )
    cdef int64_t us = midnight + datetime_microsecond(moment)
    zone = datetime_tzinfo(moment)
    if zone is not None and zone is not get_utc():
        offset = zone.utcoffset(moment)
        if not PyDelta_Check(offset):
            return -1
        seconds -= <int64_t>DAY_SECONDS * timedelta_days(offset) + timedelta_seconds(offset)
        us -= timedelta_microseconds(offset)
    return (us + seconds * SECOND_US) / 1e6


cdef double _seconds_of_object(value, text_types, double least_number, double limit) except? -1:
    """Unix seconds, NaN for None, or -1 for a value that Python must read."""
    cdef double seconds = -1
    cdef int64_t midnight
    cdef Span span
    if value is None:
        return NAN
    if isinstance(value, float) or (type(value) is int and -1 < value < 1_000_000_000_000):
        seconds = value
        if not seconds >= limit:
            return -1 if seconds < least_number else seconds
    if not (PyDate_CheckExact(value) or PyDateTime_Check(value)):
        if not (isinstance(value, (int, float)) or isinstance(value, text_types)):
            return -1
        if isinstance(value, float) and 1e16 <= seconds < 1e20:  # Its text has an exponent.
            value = int(value)
        _owner = read_url(str(value), &span)  # Such as milliseconds, or 20260304100000.
        return _seconds_of_text(span, limit)
    midnight = midnight_of(date_year(value), date_month(value), date_day(value))
    if midnight < 0:
        return -1
    if PyDate_CheckExact(value):
        seconds = _last_moment(midnight)
    elif PyDateTime_CheckExact(value) or value.year == date_year(value):  # pandas has more years.
        seconds = _seconds_of_datetime(value, midnight)
    else:
        return -1
    return seconds if 0 <= seconds < limit else -1


def read_time_objects(list values not None, double least_number, double limit):
    """As `read_times`, for datetimes, dates, numbers and NumPy's scalars."""
    cdef bytearray packed = bytearray(len(values) * sizeof(double))
    cdef double* seconds = <double*><char*>packed
    cdef Py_ssize_t count = len(values), i = 0
    cdef dict others = {}
    text_types = (
        getattr(sys.modules.get("numpy"), "generic", ()),
        getattr(sys.modules.get("decimal"), "Decimal", ()),
    )
    import_datetime()
    while i < min(count, len(values)):  # A zone's code could change the list.
        if i + PREFETCH_OBJECTS < len(values):
            rf_prefetch(PyList_GET_ITEM(values, i + PREFETCH_OBJECTS))
        value = values[i]
        seconds[i] = _seconds_of_object(value, text_types, least_number, limit)
        if seconds[i] < 0:
            others[i] = value
        i += 1
    return packed, others
