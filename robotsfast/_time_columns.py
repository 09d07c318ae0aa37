"""Converting a column of times to Unix seconds. Each cell means what it would mean alone.

The core and NumPy read the usual cells, and leave the rest to `_times`.
"""

from array import array
from collections.abc import Sized
from contextlib import suppress
from datetime import date
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple, TypeAlias, cast

from robotsfast._core import read_time_objects, read_times
from robotsfast._text import is_placeholder
from robotsfast._times import (
    LEAST_SECONDS,
    YEAR_1994,
    first_in_doubt,
    seconds_of_datetime64,
    seconds_until,
)

# One Moment, or a list, array or column with one for each URL.
AsOf: TypeAlias = Any


class Seconds(NamedTuple):
    """What `seconds_of_each` returned. As plain numbers, it could be read differently again."""

    values: Any


def _seconds_of_cell(cell: object) -> float:
    text = cell.decode("utf-8", "replace") if isinstance(cell, bytes) else cell
    is_missing = isinstance(text, str) and (not text.strip() or is_placeholder(text))
    return nan if is_missing else seconds_until(text)


def _completed(packed: bytearray, unread: dict[int, Any]) -> Any:
    """The seconds that the core read from a column, with those that it left to Python."""
    seconds = memoryview(packed).cast("d")
    if unread:
        # NumPy's day equals its own midnight, so the unit is part of the key.
        read = lru_cache(1 << 16, typed=True)(lambda cell, _: _seconds_of_cell(cell))
        for index, cell in unread.items():
            seconds[index] = read(cell, getattr(cell, "dtype", None))
    return seconds


def _seconds_of_objects(cells: list[Any]) -> Any:
    return _completed(*read_time_objects(cells, LEAST_SECONDS, first_in_doubt()))


def _seconds_of_numbers(numbers: Any) -> Any:
    """The numbers as seconds, if they are all Unix times since 1994, in one unit; else None.

    No date in digits, such as 202603041000, lies in those ranges.
    """
    known = numbers[numbers == numbers]
    for scale in (1, 1e3, 1e6, 1e9) if len(known) else ():
        if YEAR_1994 * scale <= known.min() and known.max() < first_in_doubt() * scale:
            return numbers.astype(float, copy=False) / scale
    return None


def _as_numpy(times: Any) -> Any:
    import numpy as np

    dtype = getattr(times, "dtype", None)
    if getattr(dtype, "tz", None):  # pandas would give objects.
        return np.asarray(times, "datetime64[us]")
    if isinstance(times, np.ndarray) and hasattr(times, "mask"):
        return np.array(cast(Any, times).tolist(), object)
    if hasattr(dtype, "pyarrow_dtype"):
        import pyarrow as pa

        times = pa.array(times)
    if hasattr(getattr(times, "type", None), "index_type"):  # pyarrow would fill in its nulls.
        times = times.cast(times.type.value_type)
    is_date64 = str(getattr(times, "type", "")) == "date64[ms]"
    return np.asarray(times).astype("datetime64[D]") if is_date64 else np.asarray(times)


def seconds_of_each(as_of: AsOf) -> Any:
    """None, or `seconds_until` of one time, or a buffer of doubles for a column of times."""
    if as_of is None or isinstance(as_of, Seconds):
        return as_of and as_of.values
    if isinstance(as_of, (date, float, int)):
        return _seconds_of_objects([as_of])[0]
    if isinstance(as_of, str | bytes) or not hasattr(as_of, "__iter__"):
        return seconds_until(as_of)
    may_be_text = getattr(getattr(as_of, "dtype", None), "kind", "O") in "OSUT"
    if may_be_text and isinstance(as_of, Sized) and not isinstance(as_of, array | memoryview):
        with suppress(TypeError):  # Then it is not text.
            return _completed(*read_times(cast(Any, as_of), first_in_doubt()))
    kind = None
    if hasattr(as_of, "__array__"):
        as_of = _as_numpy(as_of).reshape(-1)  # A frame may have just that column.
        kind = as_of.dtype.kind
    if kind == "M":
        return seconds_of_datetime64(as_of)
    if kind in ("i", "u", "f") and (seconds := _seconds_of_numbers(as_of)) is not None:
        return seconds
    cells = as_of.tolist() if kind else as_of
    return _seconds_of_objects(cells if type(cells) is list else list(cells))
