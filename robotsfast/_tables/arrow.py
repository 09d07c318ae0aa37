"""Looking into the columns of an Arrow table."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

VIEWS = (pa.string_view(), pa.binary_view())
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.null(), *VIEWS)


def is_text(kind: Any) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in _TEXTS


def python_values(column: Any) -> list[Any]:
    """Text as bytes, since crawled text holds invalid UTF-8, and timestamps as text in UTC."""
    if column.type == pa.string():  # The usual type, which needs no cast and so no import.
        chunks = getattr(column, "chunks", [column])
        return [cell for chunk in chunks for cell in chunk.view(pa.binary()).to_pylist()]
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp(column.type.unit)).cast(pa.large_string())
    if is_text(column.type):
        column = column.cast(pa.large_binary())
    return list(column.to_pylist())


def _fields(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    if pa.types.is_struct(array.type):
        for field, child in zip(array.type, array.flatten(), strict=True):
            yield from _fields(f"{name}.{field.name}", child)
    else:
        yield name, array


def flat_columns(rows: Any) -> list[tuple[str, Any]]:
    """Each column or, if it is a struct, its fields under dotted names."""
    return list(chain.from_iterable(map(_fields, rows.schema.names, rows.columns)))


def leaf_arrays(array: Any) -> Iterator[Any]:
    """The arrays of plain values inside an array of any nesting."""
    if isinstance(array, pa.ExtensionArray):
        yield from leaf_arrays(array.storage)
    elif pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from leaf_arrays(child)
    elif array.type.num_fields:
        yield from leaf_arrays(array.values)
    else:
        yield array
