"""Choosing the unit in which INT96 times can be copied unchanged.

They have both nanoseconds and any year, while each of Arrow's units has only one of the two. Arrow
reports neither loss, so the times are read both ways and compared.
"""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from robotsfast._errors import InputError
from robotsfast._tables.parquet import ParquetTable, leaf_batches, reading_parquet


def _times(file: Any, leaf: int) -> Iterator[Any]:
    import numpy as np

    for group in range(file.num_row_groups):
        for array in leaf_batches(file, group, leaf, 1 << 16):
            if pa.types.is_timestamp(array.type):
                times = array.drop_null()
                yield np.frombuffer(times.buffers()[1] or b"", np.int64, len(times))


def exact_table(name: str, stream: io.BufferedIOBase) -> ParquetTable:
    """A table whose whole rows have every value as it was stored."""
    coarse = ParquetTable(name, stream, whole_rows=True)
    paths = {i: c.path for i, c in enumerate(coarse.file.schema) if c.physical_type == "INT96"}
    if not paths:
        return coarse
    fine = ParquetTable(name, stream, whole_rows=True, int96_unit="ns")
    too_fine = too_far = None
    with reading_parquet(name):
        for leaf, path in paths.items():
            for micros, nanos in zip(
                _times(coarse.file, leaf), _times(fine.file, leaf), strict=True
            ):
                # Out of range, both sides wrap around alike.
                too_fine = path if (nanos != micros * 1000).any() else too_fine
                too_far = path if (nanos // 1000 != micros).any() else too_far
    if too_fine and too_far:
        raise InputError(
            f"{name}: cannot copy both the nanoseconds in the column {too_fine!r} and "
            f"the years outside 1677 to 2262 in {too_far!r}; save the times in microseconds"
        )
    return fine if too_fine else coarse
