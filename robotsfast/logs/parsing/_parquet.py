"""A Parquet log as the rows of a table. Only the columns that mean something are read."""

import io
import re
from collections.abc import Iterator
from typing import Any

from robotsfast._core import LogRows
from robotsfast._errors import needs_extra
from robotsfast._io.threads import importing
from robotsfast.logs.parsing._keys import KeyMeanings

with needs_extra("tables", "Parquet"):
    import pyarrow as pa

    from robotsfast._tables.arrow import VIEWS, flat_columns, is_text
    from robotsfast._tables.parquet import ParquetTable, reading_parquet

SEPARATOR = "\x1f"  # The core takes cells between these as they are.
_SAMPLE_ROWS = 4096
_BATCH_ROWS = 8192
_PIECE_BYTES = 2 << 20  # Each thread's allocator holds on to a few (test_parquet).
_QUERY_OR_JSON = re.compile(rb"\x1f(?:\??[A-Za-z][^=/ \n]*=|\{)")


def _has_offsets(kind: Any) -> bool:
    return is_text(kind) and kind not in (pa.null(), *VIEWS)


def _without_nanoseconds(kind: Any) -> Any:
    """A nested type with integers for such times, which only pandas could make objects of."""
    if "[ns" not in str(kind):
        return kind
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_without_nanoseconds(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(*map(_without_nanoseconds, (kind.key_type, kind.item_type)))
    return pa.large_list(_without_nanoseconds(kind.value_type)) if kind.num_fields else pa.int64()


def _cells(column: Any, is_time: bool) -> Any:
    """A column as integers, or as the text that CSV would have. Lists and maps become JSON."""
    if pa.types.is_dictionary(column.type):
        if _has_offsets(column.type.value_type):
            return column
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_nested(kind):
        with importing:
            import msgspec
        encode = msgspec.json.Encoder(enc_hook=str).encode
        values = column.cast(_without_nanoseconds(kind)).to_pylist(maps_as_pydicts="lossy")
        return pa.array([encode(value) if value else b"" for value in values], pa.large_binary())
    if _has_offsets(kind) or pa.types.is_timestamp(kind) or kind == pa.int64():
        return column
    if kind == pa.null():
        return pa.nulls(len(column), pa.binary())
    if kind in VIEWS:
        return column.cast(pa.large_binary())
    if pa.types.is_signed_integer(kind):
        return column.cast(pa.int64())
    if is_time and pa.types.is_floating(kind):  # Else a large one is written with an exponent.
        column = column.cast(pa.decimal128(38, 3), safe=False)
    return column.cast(pa.large_string())


def _is_wanted(column: Any, field: str, traits: tuple[str, ...]) -> bool:
    if pa.types.is_nested(column.type):
        return field != "skip" or "holds-keys" in traits
    if field == "unknown":  # It may hold JSON, or a query, which the checks must see.
        return any(map(_QUERY_OR_JSON.search, LogRows.of([_cells(column, False)]).lines()))
    return field != "skip" or "holds-headers" in traits


def parquet_rows(
    stream: io.BufferedIOBase, name: str, names: KeyMeanings
) -> Iterator[tuple[bytes | LogRows, list[str]]]:
    """Blocks of rows, each with the names of its columns."""
    table = ParquetTable(name, stream, keeps_dictionaries=True, piece_bytes=_PIECE_BYTES)
    if not len(sample := table.first_rows(_SAMPLE_ROWS)):
        return
    with reading_parquet(name):
        fields = {}
        for index, (leaf, column) in enumerate(
            flat_columns(sample.combine_chunks().to_batches()[0])
        ):
            field, _, traits = names(tuple(leaf.split(".")))
            if _is_wanted(column, field, traits):
                fields[index] = field
        if not fields:
            yield b"?\n", [""]
            return
        table.select(list(fields))
        columns = ["", *(table.columns[index] for index in fields)]
        are_times = [field == "time" for field in fields.values()]
        rows = None
        for batch in table.batches():
            for chunk in pa.Table.from_arrays(batch.columns, columns[1:]).to_batches():
                rows = LogRows.of(list(map(_cells, chunk.columns, are_times)), rows)
                for part in rows.parts(_BATCH_ROWS):
                    yield part, columns
