"""Writing Parquet with the types and footer of an input, or refusing a type that would change."""

import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from robotsfast._errors import InputError
from robotsfast._evidence import evidence_schema
from robotsfast._io.databases import open_file

_SPARK_STRINGS = {"type": "array", "elementType": "string", "containsNull": True}
_SPARK_TYPES = ("string", "integer", "string", "string", _SPARK_STRINGS, "timestamp", "string")
_WRITTEN_CODEC = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "LZO": "SNAPPY"}
_LONG_CELL_BYTES = 512
_WIDTHS = {"INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8}
# Fewer values may all differ in a column that has only a few thousand.
_SAMPLE_VALUES = 4096
_ARROW_SCHEMA = b"ARROW:schema"
_SPARK_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata"
_AVRO_SCHEMA = b"parquet.avro.schema"
# Footer keys that say what values mean: Spark's calendar and zone, and GeoParquet's map.
_MEANINGFUL_KEY = re.compile(rb"org\.apache\.spark\.(legacy.*|timeZone)|geo")
# What Arrow says of a type that leaves its values the same: whether it may be null, how text is
# held in memory, and the name of a list's item.
_INCIDENTAL = re.compile(r" not null|\blarge_|(?<=string|binary)_view|(?<=list<)\w+: ")
_NARROW_INDEXES = re.compile(r"indices=u?int(8|16)")


def _stored_type(leaf: Any) -> str:
    """A column's type, in the same words for all the ways to store it that readers treat alike."""
    logical = json.loads(leaf.logical_type.to_json())
    kind = logical.pop("Type").upper()
    if kind == "NONE" or (logical.get("isSigned") and logical["bitWidth"] >= 32):
        return str(leaf.physical_type)
    if kind in ("TIME", "TIMESTAMP"):
        return f"{kind}{'TZ' * logical['isAdjustedToUTC']} in {logical['timeUnit']}"
    return "STRING" if kind == "ENUM" else " ".join([kind, *map(str, logical.values())])


def _columns(schema: Any) -> list[tuple[str, str]]:
    return [(field.name, _INCIDENTAL.sub("", str(field.type))) for field in schema]


def stored_shape(file: Any) -> object:
    """What two files must share for the rows of both to mean the same under one footer."""
    keys = (file.metadata.metadata or {}).items()
    meaningful = {key: value for key, value in keys if _MEANINGFUL_KEY.fullmatch(key)}
    return _columns(file.schema_arrow), list(map(_stored_type, file.schema)), meaningful


def _options(file: Any) -> dict[str, Any]:
    metadata, leaves = file.metadata, list(file.schema)
    types = list(map(_stored_type, leaves))
    codec = metadata.row_group(0).column(0).compression if metadata.num_row_groups else "SNAPPY"
    return {
        "compression": _WRITTEN_CODEC.get(codec, codec),
        "store_schema": _ARROW_SCHEMA in (metadata.metadata or {}),
        "use_deprecated_int96_timestamps": "INT96" in types,
        "write_time_adjusted_to_utc": any(kind.startswith("TIMETZ") for kind in types),
        "store_decimal_as_integer": any(
            leaf.converted_type == "DECIMAL" and leaf.physical_type.startswith("INT")
            for leaf in leaves
        ),
    }


def _gains_by_dictionary(chunk: Any) -> bool:
    """False for long or distinct cells, which each small row group would hash in vain."""
    size, count = chunk.total_uncompressed_size, chunk.num_values
    if chunk.has_dictionary_page and count >= _SAMPLE_VALUES and chunk.physical_type in _WIDTHS:
        return bool(size < count * _WIDTHS[chunk.physical_type])
    return bool(size <= _LONG_CELL_BYTES * max(count, 16))


def _dictionary_columns(file: Any, added: Sequence[str]) -> list[str] | bool:
    if not file.metadata.num_row_groups:
        return True
    group = file.metadata.row_group(0)
    chunks = list(map(group.column, range(group.num_columns)))
    gaining = [chunk.path_in_schema for chunk in chunks if _gains_by_dictionary(chunk)]
    leaves = [*added, "robots_agents.list.element"] if added else []
    return len(gaining) == len(chunks) or gaining + leaves


def _refuse_changed_types(name: str, file: Any, options: dict[str, Any]) -> None:
    """Write a file with no rows, and see whether its types are the input's.

    INTERVAL and VARIANT differ, as do TIME beside TIMETZ, and any other timestamp beside INT96.
    """
    pq.ParquetWriter(trial := io.BytesIO(), file.schema_arrow, **options).close()
    written = pq.ParquetFile(trial).schema
    changes = [
        (old.path, _stored_type(old), _stored_type(new))
        for old, new in zip(file.schema, written, strict=True)
        if _stored_type(old) != _stored_type(new)
    ]
    # pyarrow shows the type of a group of columns only in the schema's text.
    if "(Variant" not in str(written):
        variants = re.findall(r"group field_id=\S+ (.*) \(Variant", str(file.schema))
        changes += [(column, "VARIANT", "a struct") for column in variants]
    # Early DuckDB stored arrays of fixed length in the way that others store lists of structs.
    if (file.metadata.created_by or "").startswith("DuckDB"):
        arrays = (leaf.path for leaf in file.schema if ".array.element" in leaf.path)
        changes += [(column, "ARRAY", "a list of structs") for column in arrays]
    if changes:
        column, old, new = changes[0]
        raise InputError(
            f"{name}: cannot copy the column {column!r} unchanged, as pyarrow would write its "
            f"{old} as {new}; cast it to another type, or filter with the DuckDB or Spark adapter"
        )


def _footer(file: Any, added: Sequence[str], is_relaxed: bool) -> dict[bytes, bytes]:
    keys = dict(file.metadata.metadata or {})
    keys.pop(_ARROW_SCHEMA, None)
    if added or is_relaxed:  # Avro can do without its key, but not with a wrong one.
        keys.pop(_AVRO_SCHEMA, None)
    # Spark shows only the columns that its key lists.
    if added and keys.get(_SPARK_SCHEMA, b"").startswith(b"{"):
        schema = json.loads(keys[_SPARK_SCHEMA])
        schema["fields"] += [
            {"name": name, "type": kind, "nullable": True, "metadata": {}}
            for name, kind in zip(added, _SPARK_TYPES, strict=False)
        ]
        keys[_SPARK_SCHEMA] = json.dumps(schema).encode()
    return keys


def _common_schema(schema: Any, inputs: Sequence[str]) -> Any:
    """`schema`, with nulls allowed wherever one of the local `inputs` allows them."""
    if len(inputs) < 2 or " not null" not in str(pa.struct(schema)):
        return schema
    for path in filter(os.path.isfile, inputs):
        # A file that is unreadable or unlike the first is refused when its turn comes.
        with suppress(OSError, InputError, pa.ArrowException), open_file(path) as file:
            other = pq.ParquetFile(file, coerce_int96_timestamp_unit="us").schema_arrow
            if _columns(other) == _columns(schema):
                schema = pa.unify_schemas([schema, other], promote_options="permissive")
    return schema


def _conformed(rows: Any, schema: Any, name: str) -> Any:
    try:
        return rows if rows.schema == schema else rows.cast(schema)
    except (ValueError, pa.ArrowException) as error:
        raise InputError(
            f"a later input does not fit the columns of {name} ({error}); "
            "name that input first, or use --output-dir"
        ) from None


def _row_groups(rows: Any, narrow: list[int]) -> list[Any]:
    """A row group has one dictionary for a column, and `narrow` indexes must reach all of it."""
    try:
        rows.select(narrow).unify_dictionaries()
    except pa.ArrowException:
        return [pa.Table.from_batches([batch]) for batch in rows.to_batches() if len(batch)]
    return [rows]


@contextmanager
def writer_like(
    name: str, file: Any, output: io.BufferedIOBase, added: Sequence[str], inputs: Sequence[str]
) -> Iterator[Callable[[Any], None]]:
    """A function that writes tables to `output` as `file` stores them."""
    options, schema = _options(file), _common_schema(file.schema_arrow, inputs)
    footer = _footer(file, added, is_relaxed=schema != file.schema_arrow)
    _refuse_changed_types(name, file, options)
    for field in evidence_schema(added):
        schema = schema.append(field)
    gate = _ShutoffStream(output)
    narrow = [at for at, kind in enumerate(schema.types) if _NARROW_INDEXES.search(str(kind))]
    options["use_dictionary"] = _dictionary_columns(file, added)
    with pq.ParquetWriter(gate, schema.with_metadata(footer), **options) as writer:

        def write(rows: Any) -> None:
            if len(rows):
                for group in _row_groups(_conformed(rows, schema, name), narrow):
                    writer.write_table(group)

        try:
            yield write
        except BaseException:
            gate.output = None
            raise
        writer.add_key_value_metadata(footer)


class _ShutoffStream(io.RawIOBase):
    """Passes writes on until it is shut, so that a failed run writes no footer and looks failed."""

    def __init__(self, output: io.BufferedIOBase | None) -> None:
        self.output = output

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return self.output.write(data) if self.output else len(data)
