"""The cells of the columns that `as_of` and `weight` name, as NumPy arrays of doubles."""

import re
from contextlib import suppress
from math import nan
from typing import Any

import numpy as np

from robotsfast._errors import InputError
from robotsfast._text import is_placeholder
from robotsfast._time_columns import Seconds, seconds_of_each

_GROUPED = re.compile(r"\s*[1-9]\d{0,2}\.\d{3}\s*")


def times_in(file: str, column: str, cells: Any) -> Seconds:
    """Unix seconds, or NaN."""
    try:
        return Seconds(np.asarray(seconds_of_each(cells), np.float64))
    except InputError as error:
        raise InputError(f"{file}: in the column {column!r}, {error}") from None
    except TypeError:
        raise InputError(
            f"{file}: the column {column!r} holds lists or objects, not times"
        ) from None


def _weight(cell: Any) -> float:
    if isinstance(cell, bytes):
        cell = cell.decode("utf-8", "replace")
    if cell is None or (isinstance(cell, str) and (not cell.strip() or is_placeholder(cell))):
        return nan
    with suppress(ValueError, TypeError, OverflowError):
        return float(cell)
    raise InputError(f"{str(cell)[:40]!r} is not a plain number such as 1200 or 0.5")


def _numbers(cells: Any) -> Any:
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind == "M":
            raise InputError("times are not weights")
        return cells
    cells = cells.to_pylist() if hasattr(cells, "to_pylist") else list(cells)
    try:
        return np.fromiter(map(float, cells), np.float64, len(cells))
    except (ValueError, TypeError, OverflowError):
        return np.fromiter(map(_weight, cells), np.float64, len(cells))


def _refuse_grouping_points(cells: Any) -> None:
    """Where semicolons separate cells, a point usually groups thousands."""
    for cell in cells:
        text = cell.decode("latin-1") if isinstance(cell, bytes) else cell
        if isinstance(text, str) and _GROUPED.fullmatch(text):
            raise InputError(f"{text!r} may be a fraction or thousands; save it without grouping")


def weights_in(file: str, column: str, cells: Any, separator: str) -> tuple[Any, int]:
    """The weights, and how many are missing. Those are 0."""
    try:
        if separator == ";":
            _refuse_grouping_points(cells)
        weights = _numbers(cells)
        if (is_wrong := (weights < 0) | (weights > 1e100)).any():
            raise InputError(f"{weights[is_wrong][0]:g} cannot be a weight")
    except InputError as error:
        raise InputError(f"{file}: in the column {column!r}, {error}") from None
    is_missing = np.isnan(weights)
    return np.where(is_missing, 0.0, weights), int(is_missing.sum())
