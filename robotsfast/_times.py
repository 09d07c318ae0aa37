"""Converting the times that callers and tables give to Unix seconds. The default zone is UTC.

The core parses text, as it does for logs. This module adds Python's own types, and uses `datetime`
for the ISO 8601 forms that no log has, such as a bare date or a week.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from math import isnan, nan
from numbers import Integral, Number
from time import time as now
from typing import Any, Literal, NoReturn, TypeAlias, TypeGuard

from robotsfast._core import read_time
from robotsfast._errors import InputError

Moment: TypeAlias = datetime | date | str | float

# A smaller number is before 1973, so it is no Unix time but a year, a month or a count of days.
LEAST_SECONDS = 1e8
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# robots.txt dates from 1994. Some placeholders, if taken for milliseconds, fall before that.
YEAR_1994 = datetime(1994, 1, 1, tzinfo=UTC).timestamp()
_YEAR_5000 = datetime(5000, 1, 1, tzinfo=UTC).timestamp()
_DAY_SECONDS = 24 * 3600
_LAST_MOMENT_OF_DAY = _DAY_SECONDS - 1e-6
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
# With a fraction of zeros where integers were stored as floats or decimals.
_DIGITS_OF_A_DATE = re.compile(r"((?:19|20)\d{6}(?:\d{4})?|\d{14}(?:\d{3}){0,2})(?:\.0+)?")
_DIGITS_OF_AN_HOUR = re.compile(r"((?:19|20)\d{8})(?:\.0+)?")
_UNIX_TIME = re.compile(r"(0|\d{9,})(\.\d*)?")
# `datetime` would take the zone for a time of day.
_DAY_WITH_A_ZONE = re.compile(r"\d{4}-\d\d-\d\d[+-]\d\d:\d\d")
_DAY = re.compile(r"\d{4}[-/]?(\d\d[-/]?\d\d(\.0+)?|W\d\d(-?\d)?)")


def names_a_column(as_of: object) -> TypeGuard[str]:
    """Whether `as_of` is a column's name: any text that is no time, and does not start like one."""
    return isinstance(as_of, str) and not (
        re.match(r"\s*(\d{4}|\d+[-/.]\d)", as_of) or read_time(as_of.encode("ascii", "replace"))
    )


def utc_time(seconds: float) -> datetime:
    """On Windows, `datetime.fromtimestamp` refuses the years before 1970 and after 3000."""
    return _EPOCH + timedelta(seconds=seconds)


def iso_time(seconds: float) -> str:
    return f"{utc_time(int(seconds)):%Y-%m-%dT%H:%M:%SZ}"


def _float_of(number: object) -> float:
    """A real number or a `Decimal` as a float, and anything else as NaN."""
    with suppress(TypeError, OverflowError):
        return float(number) if isinstance(number, Number) else nan  # type: ignore[arg-type]
    return nan


def _text_of(time: object) -> str:
    """Its text. A number is written in full, with no exponent."""
    if isinstance(time, Number) and not isinstance(time, Integral):
        return f"{_float_of(time):f}"
    return (time.decode("utf-8", "replace") if isinstance(time, bytes) else str(time)).strip()


def _refuse(time: object) -> NoReturn:
    raise InputError(f"the time {time} cannot be a crawl's")


def _seconds_of_number(number: object) -> float:
    given = _float_of(number)
    if given == 0 or LEAST_SECONDS <= given < _YEAR_5000:
        return given
    for scale in 1e3, 1e6, 1e9:
        if YEAR_1994 <= given / scale < 1e10:
            return given / scale
    raise InputError(f"{number} is not a time: it is no date in digits, and no crawl's Unix time")


def first_in_doubt() -> float:
    """From this Unix time on, ten digits may be a date and an hour."""
    return max(1970010100, now() + _DAY_SECONDS)


def _seconds_of_hour(text: str) -> float | None:
    """Read 2026030410. As Unix time it is in the 2030s, so it is that only once it has passed."""
    if (digits := _DIGITS_OF_AN_HOUR.fullmatch(text)) and int(digits[1]) >= first_in_doubt():
        return read_time(f"{digits[1]}0000".encode())
    return None


def _seconds_of_date(time: date) -> float:
    moment = time if isinstance(time, datetime) else datetime(time.year, time.month, time.day)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _seconds_of_text(text: str) -> float:
    if (seconds := read_time(text.encode("ascii", "replace"))) is not None:
        return seconds
    iso = text.replace(" UTC", "Z")
    iso = iso.replace("/", "-", 2) if text[4:8:3] == "//" else iso
    if digits := _DIGITS_OF_A_DATE.fullmatch(text):
        iso = f"{digits[1][:8]}T{digits[1][8:] or '00'}"
    elif _UNIX_TIME.fullmatch(text):
        return _seconds_of_number(float(text))
    if not _DAY_WITH_A_ZONE.fullmatch(iso):
        with suppress(ValueError):
            return _seconds_of_date(datetime.fromisoformat(iso))
    raise InputError(f"{text[:40]!r} is not a time such as 2026-03-04T10:00Z")


def seconds_of_datetime64(times: Any) -> Any:
    import numpy as np

    seconds = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if (is_wrong := (seconds < 0) | (seconds >= _YEAR_5000)).any():
        _refuse(times[is_wrong][0])
    return seconds + _LAST_MOMENT_OF_DAY if np.datetime_data(times.dtype)[0] == "D" else seconds


def seconds_of(time: object, any_year: bool = False) -> float | None:
    """A timestamp, a date, a time as logs write it, a date in digits or Unix time, if given."""
    if isinstance(time, bytes):
        time = time.decode("utf-8", "replace")
    if time is None or type(time).__name__ == "NAType" or time != time or time == "":
        return None
    if isinstance(time, date):
        seconds = _seconds_of_date(time)
    elif hour := _seconds_of_hour(text := _text_of(time)):
        seconds = hour
    elif isinstance(time, str) or _DIGITS_OF_A_DATE.fullmatch(text):
        seconds = _seconds_of_text(text)
    elif any_year and 0 <= _float_of(time) < LEAST_SECONDS:
        seconds = _float_of(time)
    else:
        seconds = _seconds_of_number(time)
    if not (any_year or 0 <= seconds < _YEAR_5000):
        _refuse(time)
    return seconds


def seconds_until(time: object, any_year: bool = False) -> float:
    """As `seconds_of`, but a bare date means the end of that day, and a missing time is NaN."""
    if type(time).__name__ == "datetime64":
        return float(seconds_of_datetime64(time.reshape(1))[0])  # type: ignore[attr-defined]
    seconds = seconds_of(time, any_year)
    is_day = bool(_DAY.fullmatch(_text_of(time)))
    return nan if seconds is None else seconds + is_day * _LAST_MOMENT_OF_DAY


def given_time(
    time: Moment | None, read: Callable[[object], float | None] = seconds_until
) -> float | None:
    """The seconds of an option's value, which must be a time if it is given."""
    if time is None:
        return None
    if (seconds := read(time)) is None or isnan(seconds):
        raise InputError(f"{time!r} is not a time such as 2026-03-04")
    return seconds


def bound_of(time: Moment | timedelta, name: Literal["since", "until"]) -> float:
    """One end of a period. A length, such as "24h" or "7d", stands for that long ago."""
    if isinstance(time, str) and (
        match := re.fullmatch(r"\s*(\d{1,6}(?:\.\d+)?) ?([smhdwSHDW])\s*", time)
    ):
        time = timedelta(**{_UNITS[match[2].lower()]: float(match[1])})
    if isinstance(time, timedelta):
        return datetime.now(UTC).timestamp() - time.total_seconds()
    with suppress(InputError):
        seconds = (seconds_of if name == "since" else seconds_until)(time, any_year=True)
        if seconds is not None and not isnan(seconds):
            return seconds
    raise InputError(
        f"{name}: {time!r} is not a time such as 2026-03-04, 2026-03-04T10:00+01:00 or 24h"
    )
