"""What the folders around a table say of its rows, as in `status=404/date=2024-03-01/`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from robotsfast._io.paths import open_filesystem
from robotsfast._times import seconds_of

_NULL = "__HIVE_DEFAULT_PARTITION__"
# A month and a crawl of Common Crawl's, and the day that each starts on in ISO 8601.
_PERIODS = {r"^(\d{4}-\d\d)$": r"\1-01", r"^CC-MAIN-(\d{4})-(\d\d)$": r"\1-W\2-1"}
# Any other number, under a name that is not a time's, may be a part's or a batch's.
_DATE = re.compile(r"(19|20)\d\d(-.*|\d{4}(T.*|\d{2}|\d{4}|\d{6}|\d{9}|\d{12})?)")


def partition_values(path: str) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for folder in Path(open_filesystem(path).absolute_path(path)).parts[:-1]:
        key, equals, value = unquote(folder).partition("=")
        for period, first_day in _PERIODS.items():
            value = re.sub(period, first_day, value)
        if equals:
            values[key] = None if value == _NULL else value
    return values


def partition_time(values: Mapping[str, str | None]) -> float | None:
    """The time in year=, month= and day= folders, or else in the innermost that holds a date."""
    known = {key.lower(): value for key, value in values.items() if value}
    year, month, day = (known.get(key, "1").zfill(2) for key in ("year", "month", "day"))
    for text in filter(_DATE.fullmatch, [f"{year}-{month}-{day}", *reversed(known.values())]):
        with suppress(ValueError):
            # With minutes added, ten digits are an hour or nothing, and never a Unix time.
            seconds = seconds_of(text.ljust(12, "0") if text.isdigit() else text)
            return seconds or None  # 1970-01-01 is the partition of rows with no time.
    return None
