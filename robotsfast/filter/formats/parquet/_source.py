"""A Parquet file as rows with URLs."""

import io
import re
from collections.abc import Sequence
from math import nan
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from robotsfast._errors import InputError
from robotsfast._evidence import evidence_arrays
from robotsfast._tables import table as tables
from robotsfast._tables.arrow import VIEWS, is_text
from robotsfast._tables.parquet import CastOptions, ParquetTable, call_function
from robotsfast.filter.formats._source import RowBatch
from robotsfast.filter.formats._table import TableSource
from robotsfast.filter.formats.parquet._int96 import exact_table
from robotsfast.filter.formats.parquet._writing import stored_shape, writer_like

if TYPE_CHECKING:
    from robotsfast.sites import Decisions

_NUMBER_OR_TIME = re.compile(r"(dictionary<values=)?(u?int\d|float|double|decimal|date|timestamp)")


def _cells(column: Any) -> Any:
    """Text as it is, and numbers and times for NumPy. Arrow's own way to NumPy imports pandas."""
    if isinstance(column, list):  # The values of a key in JSON text.
        return column
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if is_text(kind):
        return column
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return _values(column.cast(pa.float64(), safe=False), "float64", nan)
    if pa.types.is_date(kind):
        days = column.cast(pa.date32()).cast(pa.int32()).cast(pa.int64())
        return _values(days, "datetime64[D]", "NaT")
    return _values(column.cast(kind), f"datetime64[{kind.unit}]", "NaT")


def _values(column: Any, dtype: str, missing: object) -> Any:
    import numpy as np

    array = column.combine_chunks()
    rows = slice(array.offset, array.offset + len(array))
    bits, data = array.buffers()
    values = np.frombuffer(data, dtype, rows.stop)[rows].copy()
    if array.null_count:
        values[np.unpackbits(np.frombuffer(bits, np.uint8), bitorder="little")[rows] == 0] = missing
    return values


def _filtered(column: Any, kept: bytearray, mask: Any) -> Any:
    try:
        return call_function("filter", [column, mask])
    except pa.ArrowNotImplementedError:  # Arrow cannot filter views of strings, at any depth.
        if column.type in VIEWS:
            return column.cast(pa.large_binary()).filter(mask).cast(column.type)
        stretches = (slice(*ones.span()) for ones in re.finditer(b"\1+", kept))
        chunks = [chunk for stretch in stretches for chunk in column[stretch].chunks]
        return pa.concat_arrays(chunks) if chunks else column[:0]


def _kept_rows(rows: Any, kept: bytearray) -> Any:
    # Given the mask, pa.array would import pandas, which is slow and takes 50 MB.
    flags = pa.Array.from_buffers(pa.uint8(), len(kept), [None, pa.py_buffer(kept)])
    mask = call_function("cast", [flags], CastOptions(pa.bool_()))
    columns = [_filtered(column, kept, mask) for column in rows.columns]
    return pa.Table.from_arrays(columns, schema=rows.schema)


class ParquetSource(TableSource):
    format = "parquet"
    _table: ParquetTable

    def __init__(self, name: str, stream: io.BufferedIOBase, column: str | None) -> None:
        super().__init__(exact_table(name, stream), column)
        self.shape = stored_shape(self._table.file)

    def select(self, columns: Sequence[str]) -> None:
        super().select(columns)
        for position, (index, key) in enumerate(self._table.selected):
            kind, holds_urls = self._table.types[index], position == 0
            if not is_text(kind) and (holds_urls or key or not _NUMBER_OR_TIME.match(str(kind))):
                wanted = "URLs" if holds_urls else "JSON" if key else "numbers or times"
                raise InputError(
                    f"{self.name}: the column {self.columns[index]!r} holds {kind}, not {wanted}"
                )

    def _batch(self, found: tables.Batch) -> RowBatch:
        return RowBatch(found.columns[0], found.rows, list(map(_cells, found.columns[1:])))

    def render(self, rows: Any, kept: bytearray, evidence: "Decisions | None") -> Any:
        if evidence is not None:
            added = evidence_arrays(evidence)
            for field, column in zip(added.schema, added.columns, strict=True):
                rows = rows.append_column(field, column)
        return _kept_rows(rows, kept) if 0 in kept else rows

    def writer(self, output: io.BufferedIOBase, added: Sequence[str], inputs: Sequence[str]) -> Any:
        """`inputs` are all the files whose rows will be written."""
        return writer_like(self.name, self._table.file, output, added, inputs)
