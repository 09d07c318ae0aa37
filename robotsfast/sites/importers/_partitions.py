"""What the folders around a table say of its rows, as in `status=404/date=2024-03-01/`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from robotsfast._io.paths import open_filesystem
from robotsfast._times import iso_time, seconds_of

_NULL = "__HIVE_DEFAULT_PARTITION__"
# Six digits are a month only under such a name.
_MONTH_NAME = re.compile(r".*month|(.*_)?date|ym|yyyymm|d[st]", re.IGNORECASE)
# What comes before each part of a time in ISO 8601, and the digits that its folder may hold.
_PARTS = {
    "year": ("", r"(19|20)\d\d"),
    "month": ("-", r"0?[1-9]|1[0-2]"),
    "day": ("-", r"0?[1-9]|[12]\d|3[01]"),
    "hour": ("T", r"[01]?\d|2[0-3]"),
}
# Any other number, under a name that is not a time's, may be a part's or a batch's.
_DATE = re.compile(r"(19|20)\d\d(-.*|\d{4}(T.*|\d{2}|\d{4}|\d{6}|\d{9}|\d{12})?)")


def _by_lower_name(values: Mapping[str, str | None]) -> dict[str, str]:
    return {key.lower(): value for key, value in values.items() if value}


def _part(known: Mapping[str, str], name: str) -> str:
    """A part as ISO 8601 has it, such as "T09" for hour=9. Empty if no folder gives it."""
    before, digits = _PARTS[name]
    return before + known[name].zfill(2) if re.fullmatch(digits, known.get(name, "")) else ""


def _completed(text: str, known: Mapping[str, str]) -> str:
    """A month gains its day, and a date its hour. Nothing that the text says is replaced."""
    if re.fullmatch(r"\d{4}-\d\d", text):
        text += _part(known, "day") or "-01"
    if re.fullmatch(r"(?!1970)\d{4}-?\d\d-?\d\d", text):
        text += _part(known, "hour")
    return re.sub(r"^CC-MAIN-(\d{4})-(\d\d)$", r"\1-W\2-1", text)  # A crawl starts with its week.


def partition_values(path: str) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for folder in Path(open_filesystem(path).absolute_path(path)).parts[:-1]:
        key, equals, value = unquote(folder).partition("=")
        if _MONTH_NAME.fullmatch(key):
            value = re.sub(r"^((?:19|20)\d\d)(\d\d)$", r"\1-\2", value)
        if equals:
            values[key] = None if value == _NULL else value
    known = _by_lower_name(values)
    return {key: value and _completed(value, known) for key, value in values.items()}


def partition_time(values: Mapping[str, str | None]) -> float | None:
    """The innermost date within the period that year=, month= and so on name, or else its start."""
    known = _by_lower_name(values)
    period = "".join(takewhile(bool, (_part(known, name) for name in _PARTS)))
    start = "-".join(known.get(name, "1").zfill(2) for name in ("year", "month", "day"))
    for text in filter(_DATE.fullmatch, [*reversed(known.values()), _completed(start, known)]):
        with suppress(ValueError):
            # With minutes added, ten digits are an hour or nothing, and never a Unix time.
            seconds = seconds_of(text.ljust(12, "0") if text.isdigit() else text)
            if iso_time(seconds or 0).startswith(period):
                return seconds or None  # 1970-01-01 is the partition of rows with no time.
    return None
