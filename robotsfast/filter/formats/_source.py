"""What every format gives the filter: batches of rows with their URLs, and a way to write them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from robotsfast._core import Lines, beyond_ascii
from robotsfast._errors import InputError
from robotsfast._evidence import spelled_evidence
from robotsfast._text import excerpt, printable

if TYPE_CHECKING:
    from robotsfast._core import _Urls
    from robotsfast.sites import Decisions

Format = Literal["text", "csv", "jsonl", "parquet", "cdx"]
FORMAT_NAMES = {
    "text": "text",
    "csv": "CSV",
    "jsonl": "JSON Lines",
    "parquet": "Parquet",
    "cdx": "CDX",
}
# As a `doubtful_separator`: a comma, semicolon or bar, but only as in "/x.pdf,200".
AFTER_FILE_NAME = b"\1"

# The values of the evidence columns before the time.
Label = tuple[str, int | None, str | None, str, list[str]]


class RowBatch(NamedTuple):
    """A URL for each row. `rows` is Lines, CsvRecords or an Arrow table.

    `extras` holds the cells of each column that `RowSource.select` was given.
    """

    urls: _Urls
    rows: Any
    extras: Sequence[Any] = ()


class RowSource:
    """One open input. This class reads a URL from each line, and its subclasses read tables."""

    format: Format = "text"
    # Inputs can share an output if their shapes are equal.
    shape: object = None
    columns: Sequence[str] = ()
    # Between the cells of a text table of several columns.
    separator = ""
    # The lines above the rows, which are copied without being checked.
    lead = b""
    # Rows are held as UTF-8, and written in this.
    encoding = "utf-8"
    # A byte at which each URL may end, if the list could also be a table.
    doubtful_separator = b""
    # Whether a URL that is not UTF-8 is an error, as it is unless the user named an encoding.
    checks_utf8 = False
    # Whether evidence goes inside the JSON object that ends each row.
    _is_json = False

    def __init__(self, name: str, blocks: Iterator[bytes], *, is_empty: bool = False) -> None:
        self.name = name
        self.is_empty = is_empty
        self.notes: list[str] = []
        self._blocks = blocks

    def select(self, columns: Sequence[str]) -> None:
        """Have each batch bring the cells of these columns too."""
        if columns:
            raise InputError(f"{self.name}: no column {columns[0]!r}, as it is a plain list")

    def has_every_column(self) -> bool:
        """False while no row so far has had a wanted column, in a format that has no header."""
        return True

    def batches(self) -> Iterator[RowBatch | bytes]:
        """The rows in order, each part to be passed through `split`, on any thread."""
        return self._blocks

    @staticmethod
    def split(part: RowBatch | bytes) -> RowBatch:
        if isinstance(part, RowBatch):
            return part
        lines = Lines(part)
        return RowBatch(lines, lines)

    def header(self, added: Sequence[str]) -> bytes:
        """What an output starts with, given the names of any columns that it gains."""
        return self.lead

    def render(self, rows: Any, kept: bytearray, evidence: Decisions | None) -> Any:
        """The rows whose byte in `kept` is 1, ready to be written."""
        if evidence is None:
            return rows.select(kept, 1)
        indexes, texts = spelled_evidence(evidence, self._spell, self._spell_plain)
        return self._annotated(rows, kept, indexes, texts)

    def _annotated(self, rows: Any, kept: bytearray, indexes: Any, texts: list[bytes]) -> Any:
        return rows.extend(kept, indexes, texts, self._is_json)

    def _spell(self, label: Label) -> bytes:
        return "".join(f"\t{printable(str(value or ''))}" for value in flat(label)).encode()

    def _spell_plain(self, column: str, value: str | None) -> bytes:
        return f"\t{value or ''}".encode()


def flat(label: Label) -> tuple[object, ...]:
    """A label for a format that has no lists."""
    return *label[:-1], ",".join(label[-1])


def is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(beyond_ascii(data).decode())
    except UnicodeDecodeError:
        return False


def require_utf8(name: str, text: bytes, urls: Any) -> None:
    """Rules are UTF-8, so a URL of `text` in another encoding could slip past them."""
    if is_utf8(text):
        return
    for url in urls:
        if isinstance(url, bytes) and not is_utf8(url):
            raise InputError(
                f"{name}: the URL {excerpt(url)} is not UTF-8; name the file's encoding, "
                "as in --encoding cp1252"
            )
