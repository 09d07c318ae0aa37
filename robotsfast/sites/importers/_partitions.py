"""What the folders around a table say of its rows, as in `status=404/date=2024-03-01/`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from robotsfast._io.paths import open_filesystem
from robotsfast._times import iso_time, seconds_of, utc_time

_NULL = "__HIVE_DEFAULT_PARTITION__"
# A month and a crawl of Common Crawl's, and the day that each starts on in ISO 8601.
_PERIODS = {r"^(\d{4}-\d\d)$": r"\1-01", r"^CC-MAIN-(\d{4})-(\d\d)$": r"\1-W\2-1"}
# Six digits are a month only under such a name.
_MONTH_NAME = re.compile(r".*(month|date)|ym|yyyymm|d[st]", re.IGNORECASE)
_PARTS = {
    "year": r"\d{4}",
    "month": r"0?[1-9]|1[0-2]",
    "day": r"[0-2]?\d|3[01]",
    "hour": r"[01]?\d|2[0-3]",
}
# Any other number, under a name that is not a time's, may be a part's or a batch's.
_DATE = re.compile(r"(19|20)\d\d(-.*|\d{4}(T.*|\d{2}|\d{4}|\d{6}|\d{9}|\d{12})?)")


def partition_values(path: str) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for folder in Path(open_filesystem(path).absolute_path(path)).parts[:-1]:
        key, equals, value = unquote(folder).partition("=")
        if _MONTH_NAME.fullmatch(key):
            value = re.sub(r"^((?:19|20)\d\d)(\d\d)$", r"\1-\2", value)
        for period, first_day in _PERIODS.items():
            value = re.sub(period, first_day, value)
        if equals:
            values[key] = None if value == _NULL else value
    return values


def partition_time(values: Mapping[str, str | None]) -> float | None:
    """The innermost folder's date that fits year= and month=, refined by day= and hour=."""
    known = {key.lower(): value for key, value in values.items() if value}
    parts = {
        key: int(known[key])
        for key, digits in _PARTS.items()
        if re.fullmatch(digits, known.get(key, ""))
    }
    first_day = f"{known.get('year')}-{known.get('month', '1').zfill(2)}-01"
    for text in filter(_DATE.fullmatch, [*reversed(known.values()), first_day]):
        with suppress(ValueError):
            # With minutes added, ten digits are an hour or nothing, and never a Unix time.
            seconds = seconds_of(text.ljust(12, "0") if text.isdigit() else text)
            if not seconds:
                return None  # 1970-01-01 is the partition of rows with no time.
            start = utc_time(seconds)
            time = start.replace(**parts)  # type: ignore[arg-type]
            if (time.year, time.month) == (start.year, start.month):
                return time.timestamp()
    return None


def partition_cell(values: Mapping[str, str | None], name: str) -> str | None:
    """The value of a folder that serves as the time column. A bare date takes day= and hour=."""
    if not re.fullmatch(r"\d{4}-?\d\d-?\d\d", values[name] or ""):
        return values[name]
    parts = {key: value for key, value in values.items() if key.lower() in ("day", "hour")}
    seconds = partition_time({**parts, name: values[name]})
    return iso_time(seconds) if seconds else values[name]
