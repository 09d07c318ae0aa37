"""A table of any format as rows with URLs."""

from collections.abc import Iterator, Sequence

from robotsfast._tables import table as tables
from robotsfast.filter.formats._columns import url_column
from robotsfast.filter.formats._source import RowBatch, RowSource, require_utf8


class TableSource(RowSource):
    """`column` names or numbers the URLs, which are otherwise looked for."""

    def __init__(self, table: tables.Table, column: str | int | None) -> None:
        super().__init__(table.name, iter(()))
        self._table, self.columns = table, table.columns
        if column is None:
            column, self.notes = url_column(table)
        self._column = column

    def select(self, columns: Sequence[str]) -> None:
        self._table.select([self._column, *columns])

    def has_every_column(self) -> bool:
        return not self._table.missing

    def batches(self) -> Iterator[RowBatch]:
        return map(self._checked_batch, self._table.batches())

    def _checked_batch(self, found: tables.Batch) -> RowBatch:
        batch = self._batch(found)
        if self.checks_utf8:
            require_utf8(self.name, found.text, batch.urls)
        return batch

    def _batch(self, found: tables.Batch) -> RowBatch:
        return RowBatch(found.columns[0], found.rows, found.columns[1:])
