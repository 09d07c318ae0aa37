"""Parquet as a table, read in pieces of bounded size. Importing this loads pyarrow."""

import io
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from math import inf
from typing import Any

from robotsfast._errors import UnreadableError, needs_extra
from robotsfast._io.blocks import reuse_freed_memory
from robotsfast._tables.columns import SAMPLE_ROWS
from robotsfast._tables.parquet_pages import most_repeats
from robotsfast._tables.table import Batch, Samples, Table

with needs_extra("tables", "Parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

    # pyarrow.compute offers the same names, but takes a tenth of a second to import.
    from pyarrow._compute import CastOptions as CastOptions
    from pyarrow._compute import call_function as call_function

    from robotsfast._tables.arrow import flat_columns, is_text, leaf_arrays, python_values

# In the filter, a piece becomes one row group of the output.
_PIECE_BYTES = 4 << 20
# Each column has a fixed cost, so a wide table's pieces are larger (test_parquet_shapes).
_PIECE_COLUMN_BYTES, _MAX_PIECE_BYTES = 40 << 10, 12 << 20
# The most memory that one read may need, if every cell were its column's longest.
_MAX_READ_BYTES = 16 << 20
# The length assumed for delta-encoded cells, whose real length cannot be looked up.
_LONG_CELL_BYTES = 1 << 18
_PROBE_ROWS = 256
# Looking up a small row group's longest cell costs more than reading this few rows at a time.
_FEW_ROWS = 100
# Filtering and writing more chunks than this costs more than joining them (test_parquet_shapes).
_FEW_CHUNKS = 8
# Each thread's allocator holds on to what it has freed, which a wider table has no room for.
_THREADED_COLUMNS = 100
# Text that takes more has a large dictionary, which Arrow would copy for each batch (test_parquet).
_INDEX_BYTES, _NULL_BYTES = 4, 2


@contextmanager
def reading_parquet(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise UnreadableError(name, f"not a readable Parquet file ({error})") from None


def leaf_batches(file: Any, group: int, leaf: int, rows: int) -> Iterator[Any]:
    """The values of one of the columns that Parquet stores, however deep it is nested."""
    for batch in file.reader.iter_batches(rows, [group], [leaf], use_threads=False):
        yield from leaf_arrays(batch.column(0))


def _bytes_beyond_indexes(chunk: Any) -> int:
    """How much more a column chunk takes than indexes into a small dictionary would."""
    statistics = chunk.statistics
    nulls = statistics.null_count if statistics and statistics.has_null_count else chunk.num_values
    allowed = _INDEX_BYTES * (chunk.num_values - nulls) + _NULL_BYTES * nulls
    return int(chunk.total_uncompressed_size - allowed)


def _piece(batches: Iterator[Any], size: int, count: int = sys.maxsize) -> Any:
    """A table of the next batches, up to `size` bytes or `count` rows. None if there are none."""
    held = []
    for batch in batches:
        held.append(batch)
        size, count = size - batch.get_total_buffer_size(), count - len(batch)
        if size <= 0 or count <= 0:
            break
    return pa.Table.from_batches(held) if held else None


def _in_few_chunks(rows: Any) -> Any:
    """Dictionaries are left apart, since their indexes may be too narrow for all the values."""
    if rows.column(0).num_chunks <= _FEW_CHUNKS:
        return rows
    columns = [c if "dictionary<" in str(c.type) else c.combine_chunks() for c in rows.columns]
    return pa.Table.from_arrays(columns, schema=rows.schema)


class ParquetTable(Table):
    """A batch's rows have every column if `whole_rows`, and else only those that are selected.

    INT96 times are read in `int96_unit`. Nanoseconds span only the years 1677 to 2262. With
    `keeps_dictionaries`, text that has few values comes as dictionary arrays.
    """

    def __init__(
        self,
        name: str,
        stream: io.BufferedIOBase,
        whole_rows: bool = False,
        int96_unit: str = "us",
        keeps_dictionaries: bool = False,
        piece_bytes: int = _PIECE_BYTES,
    ) -> None:
        self._least_piece_bytes = piece_bytes
        self._stream, self._whole_rows = stream, whole_rows
        self._options = {"coerce_int96_timestamp_unit": int96_unit}
        reuse_freed_memory(31 << 20)
        with reading_parquet(name):
            self._metadata = pq.read_metadata(stream)
            self._indexed = self._indexed_leaves() if keeps_dictionaries else []
            self.file = self._open(read_dictionary=self._indexed or None)
            columns = flat_columns(pa.Table.from_batches([], self.file.schema_arrow))
        super().__init__(name, [column for column, _ in columns])
        self.types = [array.type for _, array in columns]
        self._all_leaves = list(range(self._metadata.num_columns))
        self._longest = cache(self._longest_repeated)  # The first row group is read twice.

    def _open(self, **options: Any) -> Any:
        # Each column has a buffer of its own.
        size = min(max(_MAX_READ_BYTES // (self._metadata.num_columns or 1), 1 << 16), 1 << 20)
        usual = {"pre_buffer": False, "buffer_size": size, "page_checksum_verification": True}
        return pq.ParquetFile(
            self._stream, metadata=self._metadata, **usual | self._options | options
        )

    @cached_property
    def _undecoded(self) -> Any:
        texts = [i for i, leaf in enumerate(self.file.schema) if leaf.physical_type == "BYTE_ARRAY"]
        return self._open(read_dictionary=texts)

    @cached_property
    def _prebuffered(self) -> Any:
        """It fetches all the row groups of a read at once, so they must be small."""
        return self._open(pre_buffer=True)

    def _piece_bytes(self, leaves: list[int]) -> int:
        wanted = max(self._least_piece_bytes, len(leaves) * _PIECE_COLUMN_BYTES)
        return min(wanted, _MAX_PIECE_BYTES)

    def _indexed_leaves(self) -> list[int]:
        """The top-level columns of text that are stored as indexes into a small dictionary.

        Delta-encoded text can be as small, but Arrow cannot read it as a dictionary.
        """
        groups = list(map(self._metadata.row_group, range(self._metadata.num_row_groups)))
        return [
            i
            for i, leaf in enumerate(self._metadata.schema)
            if leaf.physical_type == "BYTE_ARRAY"
            and leaf.path == leaf.name
            and sum(_bytes_beyond_indexes(group.column(i)) for group in groups) < 0
            and not any("DELTA" in name for group in groups for name in group.column(i).encodings)
        ]

    def first_rows(self, count: int) -> Any:
        """An Arrow table of the first `count` rows, or of fewer if they take many MB."""
        with reading_parquet(self.name):
            batches = self._batches(self._all_leaves, count)
            rows = _piece(batches, _MAX_READ_BYTES, count)
        return pa.Table.from_batches([], self.file.schema_arrow) if rows is None else rows[:count]

    def samples(self) -> Samples:
        columns = flat_columns(self.first_rows(SAMPLE_ROWS))
        return [python_values(array) if is_text(array.type) else [] for _, array in columns]

    def _read(self, indexes: list[int]) -> Iterator[Batch]:
        names = [self.columns[index] for index in indexes]
        # A name that two columns share can be told apart only by its place among them all.
        is_whole = self._whole_rows or len(set(self.columns)) < len(self.columns)
        leaves = self._all_leaves if is_whole else self._leaves_of(names)
        batches, size = self._batches(leaves), self._piece_bytes(leaves)

        def next_batch() -> Batch | None:
            if (rows := _piece(batches, size)) is None:
                return None
            found = flat_columns(rows := _in_few_chunks(rows) if self._whole_rows else rows)
            if is_whole:
                return Batch(rows, [found[index][1] for index in indexes])
            return Batch(rows, list(map(dict(found).__getitem__, names)))

        with reading_parquet(self.name):
            yield from iter(next_batch, None)

    def _leaves_of(self, names: list[str]) -> list[int]:
        starts = tuple(f"{name}." for name in names)
        return [i for i, leaf in enumerate(self.file.schema) if f"{leaf.path}.".startswith(starts)]

    def _longest_repeated(self, group: int, column: int) -> int:
        """The length of the longest cell that is stored once but may repeat in many rows."""
        chunk = self._metadata.row_group(group).column(column)
        stored: int = chunk.total_uncompressed_size
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            return min(stored, _LONG_CELL_BYTES)
        for array in leaf_batches(self._undecoded, group, column, _PROBE_ROWS):
            if not pa.types.is_dictionary(array.type):
                return min(stored, _LONG_CELL_BYTES)
            if len(array.dictionary):
                lengths = call_function("binary_length", [array.dictionary])
                return int(call_function("max", [lengths]).as_py())
        return 0

    def _group_sizes(self, leaves: list[int]) -> Iterator[tuple[int, float, float]]:
        """Each row group's rows, how many pieces it fills, and how many rows one read may take."""
        columns = {leaf: self.file.schema.column(leaf) for leaf in leaves}
        # A number takes the same room in each row, unless it is in a list.
        others = [
            (leaf, None if column.physical_type == "BYTE_ARRAY" else max(column.length, 0))
            for leaf, column in columns.items()
            if column.max_repetition_level or column.physical_type.endswith("BYTE_ARRAY")
        ]
        numbers, piece_bytes = len(leaves) - len(others), self._piece_bytes(leaves)
        copies = 2 if self._whole_rows else 1  # The filter copies the rows that it keeps.
        for group in range(self._metadata.num_row_groups):
            metadata = self._metadata.row_group(group)
            rows = metadata.num_rows
            typical, worst = 1 + 8 * numbers * rows, 0
            crowding = len(others) * _FEW_ROWS / max(rows, _FEW_ROWS)
            room = _MAX_READ_BYTES  # For repeats that may all fall in one read, however short.
            for leaf, longest in others:
                chunk = metadata.column(leaf)
                stored, count = chunk.total_uncompressed_size, chunk.num_values
                typical += stored + 8 * count
                if leaf in self._indexed:
                    continue
                if longest is not None:
                    worst += longest * count
                elif stored * count <= _MAX_READ_BYTES / len(others):
                    worst += stored * count
                elif (copied := stored * most_repeats(self._stream, chunk)) <= room:
                    worst, room = worst + copied, room - copied
                else:
                    is_small = stored * count * crowding <= _MAX_READ_BYTES
                    worst += (stored if is_small else self._longest(group, leaf)) * count * copies
            yield rows, typical / piece_bytes, rows * _MAX_READ_BYTES / worst if worst else inf

    def _reads(self, leaves: list[int], most_rows: int) -> Iterator[tuple[list[int], int]]:
        """Row groups to read together, and how many of their rows to take at a time."""
        groups: list[int] = []
        rows, shares, safe_rows = 0, 0.0, inf
        # Arrow cannot read a nested dictionary across row groups.
        can_join = not any(
            kind.num_fields and "dictionary<" in str(kind) for kind in self.file.schema_arrow.types
        )
        for group, (count, share, safe) in enumerate(self._group_sizes(leaves)):
            if groups and (shares + share > 1 or rows >= most_rows or not can_join):
                yield groups, int(min(rows / max(shares, 1), safe_rows))
                groups, rows, shares, safe_rows = [], 0, 0.0, inf
            groups.append(group)
            rows, shares, safe_rows = rows + count, shares + share, min(safe_rows, safe)
        if groups:
            yield groups, int(min(rows / max(shares, 1), safe_rows))

    def _group_batches(self, groups: list[int], leaves: list[int], rows: int) -> Iterator[Any]:
        reader = (self._prebuffered if self._whole_rows and len(groups) > 1 else self.file).reader
        # Threads pay for the rows that are copied, but not for a few columns or small row groups.
        use_threads = self._whole_rows and len(groups) == 1 and len(leaves) <= _THREADED_COLUMNS
        try:
            yield from reader.iter_batches(rows, groups, leaves, use_threads=use_threads)
        except pa.ArrowInvalid:
            # Arrow does not say which column it failed on.
            for leaf in leaves:
                try:
                    deque(reader.iter_batches(rows, groups, [leaf]), maxlen=0)
                except pa.ArrowInvalid as error:
                    reason = f"cannot read the column {self.file.schema.column(leaf).path!r}"
                    raise UnreadableError(self.name, f"{reason} ({error})") from None
            raise

    def _batches(self, leaves: list[int], most_rows: int = sys.maxsize) -> Iterator[Any]:
        for groups, rows in self._reads(leaves, most_rows):
            yield from self._group_batches(groups, leaves, max(1, min(rows, most_rows)))
