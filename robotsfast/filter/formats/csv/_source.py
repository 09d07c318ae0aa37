"""A CSV or TSV file as rows with URLs. Records are copied, never rewritten."""

import csv
import io
from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

from robotsfast._core import CsvRecords, Rows, are_rows, urls_inside
from robotsfast._errors import InputError
from robotsfast._tables import table as tables
from robotsfast._tables.columns import plain
from robotsfast._tables.csv import CsvTable
from robotsfast._tables.formats import Text
from robotsfast._tables.header import NO_SEPARATOR, Layout
from robotsfast._text import counted, spreadsheet_text
from robotsfast.filter.formats._source import Label, RowBatch, RowSource, flat
from robotsfast.filter.formats._table import TableSource


def _separator_by_name(name: str) -> str:
    return "\t" if ".tsv" in name.lower() else ","


def _cells(values: Sequence[object], separator: str) -> bytes:
    """Cells to add to a record, each after a separator."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerow(["", *values])
    return text.getvalue().removesuffix("\r\n").encode("utf-8", "replace")


def _quoted(cell: bytes) -> bytes:
    return b'"' + cell.replace(b'"', b'""') + b'"'


def _extend_each(
    extend: Callable[[bytes, bytes], bytes],
    rows: Rows,
    kept: bytearray,
    indexes: Any,
    texts: list[bytes],
) -> bytes:
    """As `rows.extend`, where each row needs more than to have bytes added."""
    parts = (map(texts.__getitem__, compress(part, kept)) for part in indexes.tolist())
    added = map(b"".join, zip(*parts, strict=True))
    return b"".join(map(extend, compress(rows.with_ends(), kept), added))


class ListAsCsv(RowSource):
    """A plain list, whose annotated lines are bound for a file named as a table."""

    def __init__(self, source: RowSource, output_name: str) -> None:
        super().__init__(source.name, source._blocks)
        self.doubtful_separator, self.checks_utf8 = source.doubtful_separator, source.checks_utf8
        self.encoding, self._separator = source.encoding, _separator_by_name(output_name)

    def header(self, added: Sequence[str]) -> bytes:
        return b"url" + _cells(added, self._separator) + b"\r\n"

    def _annotated(self, rows: Rows, kept: bytearray, indexes: Any, texts: list[bytes]) -> bytes:
        return _extend_each(self._extend, rows, kept, indexes, texts)

    def _spell(self, label: Label) -> bytes:
        return _cells(flat(label), self._separator)

    def _spell_plain(self, column: str, value: str | None) -> bytes:
        return f"{self._separator}{value or ''}".encode()

    def _extend(self, record: bytes, added: bytes) -> bytes:
        url = spreadsheet_text(record.strip().decode("latin-1")).encode("latin-1")
        return _quoted(url) + added + b"\r\n"


class CsvSource(TableSource):
    format = "csv"
    _table: CsvTable

    def __init__(self, text: Text, layout: Layout, column: str | None) -> None:
        has_choice = layout.width > 1 or column
        super().__init__(CsvTable(text, layout, are_rows), column if has_choice else 0)
        header, self._separator = layout.header, layout.separator
        self.lead = ("\ufeff".encode() if text.has_bom else b"") + layout.hint
        self._header = text.head[header.start : header.end] if header else b""
        self.separator = "" if self._separator == NO_SEPARATOR else self._separator
        self._added_separator = self.separator or _separator_by_name(self.name)
        self.shape = (self._separator, [plain(name) for name in self.columns])
        above = text.head[len(layout.hint) : header.start].splitlines() if header else []
        if titles := sum(1 for line in above if line.strip(b' \t,;|"')):
            self.notes.append(f"{self.name}: left out {counted(titles, 'line')} above the header")

    def header(self, added: Sequence[str]) -> bytes:
        if added and self._header:
            return self.lead + self._extend(self._header, _cells(added, self._added_separator))
        return self.lead + self._header

    def _batch(self, found: tables.Batch) -> RowBatch:
        """Any other URL that a row could hold is added to its cell's, on a line of its own."""
        batch, records = super()._batch(found), found.rows
        column, key = self._table.selected[0]
        if key:
            return batch
        long_rows = () if self._header else found.uneven
        own = records.column(column)[0] if found.uneven else found.columns[0]
        if not ((inside := urls_inside(records, own, column)) or long_rows):
            return batch
        urls, separator, width = list(found.columns[0]), self._separator.encode(), self._table.width
        for row in long_rows:
            cells = records.cells(row)
            if len(cells) > width and b"".join(cells[width:]).strip() and cells[column].strip():
                # The extra separators may belong to the URL.
                urls[row] += b"\n" + separator.join(cells[column : column + len(cells) - width + 1])
        for row, others in inside.items():
            if others is None:
                raise InputError(
                    f"{self._table.place(records.start(row))}: a quote joins "
                    f"{len(records[row].splitlines())} lines that each look like a row; "
                    "quote the cell that starts with it, or separate the columns with tabs"
                )
            urls[row] = b"\n".join([urls[row], *others])
        return batch._replace(urls=urls)

    def _annotated(
        self, rows: CsvRecords, kept: bytearray, indexes: Any, texts: list[bytes]
    ) -> Any:
        if rows.is_even and self._separator != NO_SEPARATOR:
            return super()._annotated(rows, kept, indexes, texts)
        return _extend_each(self._extend, rows, kept, indexes, texts)

    def _spell(self, label: Label) -> bytes:
        return _cells(flat(label), self._added_separator)

    def _spell_plain(self, column: str, value: str | None) -> bytes:
        return f"{self._added_separator}{value or ''}".encode()

    def _extend(self, record: bytes, added: bytes) -> bytes:
        """Add cells, first bringing a record that is short, long or unquoted into line."""
        body = record.rstrip(b"\r\n")
        end, separator = record[len(body) :], self._separator.encode()
        if self._separator == NO_SEPARATOR:
            if b"," in body and not body.lstrip().startswith(b'"'):
                body = _quoted(body)
            return body + added + end
        width, records = self._table.width, self._table.split(body)
        count = len(records.cells(0) or ()) if len(records) else width
        if count > width and self._header:
            body = body.rsplit(separator, count - width)[0]
        return body + separator * (width - count) + added + end
