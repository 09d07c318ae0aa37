"""What a table of any format offers: names, a sample, and batches of the selected columns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from robotsfast._tables.columns import find_column, no_such_column, plain

if TYPE_CHECKING:
    from robotsfast._tables.nested import JsonKey

Samples = Sequence[Sequence[object]]


class Batch(NamedTuple):
    """Some rows, as Lines, CsvRecords or an Arrow table, and the cells of each selected column."""

    rows: Any
    columns: list[Any]
    # The text that the cells came from, unless it is known to be UTF-8.
    text: bytes = b""
    # The indexes of the rows of CSV that have too few or too many cells.
    uneven: Sequence[int] = ()


def values_of(cells: Any) -> list[Any]:
    """A batch's column as Python values."""
    if not hasattr(cells, "to_pylist"):
        return list(cells)
    from robotsfast._tables.arrow import python_values

    return python_values(cells)


class Table(ABC):
    """One open table, read once. Call `select`, and then `batches`."""

    def __init__(self, name: str, columns: list[str]) -> None:
        self.name, self.columns = name, columns
        # For each selected column: its index, and the key to take if its cells are JSON text.
        self.selected: list[tuple[int, JsonKey | None]] = []
        # The columns that were asked for but that no row so far has had, by index.
        self._unseen: dict[int, str] = {}

    @abstractmethod
    def samples(self) -> Samples:
        """The first cells of each column."""

    @abstractmethod
    def _read(self, indexes: list[int]) -> Iterator[Batch]: ...

    def _add_column(self, wanted: str) -> int:
        """The index for a column that the first rows lack, if later ones could have it."""
        raise no_such_column(self.name, self.columns, wanted)

    def select(self, wanted: Sequence[str | int]) -> None:
        """Choose columns by name or index. The cells of the first will be text, or None."""
        self.selected = [
            (each, None) if isinstance(each, int) else self._find(each, is_text=position == 0)
            for position, each in enumerate(wanted)
        ]

    def _find(self, wanted: str, is_text: bool) -> tuple[int, JsonKey | None]:
        if (index := find_column(self.name, self.columns, wanted)) is not None:
            return index, None
        for index, name in enumerate(self.columns):
            if plain(wanted).startswith(prefix := f"{plain(name)}."):
                from robotsfast._tables.nested import JsonKey, may_hold_json

                if may_hold_json(self.samples()[index]):
                    return index, JsonKey(wanted, plain(wanted).removeprefix(prefix), is_text)
        return self._add_column(wanted), None

    @property
    def missing(self) -> list[str]:
        """The selected columns that no row so far has had."""
        keys = (key.name for _, key in self.selected if key and not key.path)
        return [*self._unseen.values(), *keys]

    def batches(self) -> Iterator[Batch]:
        """No batch is held while the next is read, as a loop's variable would hold it."""
        yield from map(self._with_keys_taken, self._read([index for index, _ in self.selected]))
        for wanted in self.missing:
            raise no_such_column(self.name, self.columns, wanted)

    def _with_keys_taken(self, batch: Batch) -> Batch:
        pairs = zip(self.selected, batch.columns, strict=True)
        columns = [key.values(values_of(cells)) if key else cells for (_, key), cells in pairs]
        return batch._replace(columns=columns)
