"""Logs that were exported as CSV: finding the row of names, and rows that span lines."""

import re
from contextlib import suppress
from typing import NamedTuple

from robotsfast._core import has_open_row
from robotsfast.logs._names import Names

MAX_TITLE_LINES = 30
_MAX_HEADING_BYTES = 1 << 16
_MAX_ROW_LINES = 100  # Beyond them, a quote was left open by mistake.
_SEPARATORS = ",\t;|"
_NOT_A_HEADING = re.compile(rb"[{=]|(?<![A-Za-z])/|/(?![A-Za-z])")  # "Date/Time" is a name.
_PLAIN_NAME = re.compile(r"[A-Za-z_@][\w.-]*")
_HOLDS_THE_REQUEST = {"request", "target", "url", "path", "message", "agent"}


class Heading(NamedTuple):
    separator: str
    text: bytes
    columns: list[str]


def as_heading(line: bytes, names: Names) -> Heading | None:
    """A line of names, some of which mean something. A log's own lines have braces or paths."""
    line = line.strip()
    if len(line) > _MAX_HEADING_BYTES or _NOT_A_HEADING.search(line):
        return None
    import csv

    text = line.decode("utf-8", "replace")
    best, most = None, 0
    for separator in filter(text.__contains__, _SEPARATORS):
        with suppress(csv.Error):
            columns = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            fields = {names.guess(column).field for column in columns} - {"skip", "unknown"}
            # With a column that surely heads a log, the user can be told to name the others.
            is_plain = len(columns) > 1 and all(map(_PLAIN_NAME.fullmatch, columns))
            is_heading = (len(fields) > 1 and fields & _HOLDS_THE_REQUEST) or (
                is_plain and fields & {"time", "client", "agent"}
            )
            if is_heading and len(fields) > most:
                best, most = Heading(separator, line, columns), len(fields)
    return best


class Rows:
    """Puts each row on one line, its last. The others become blank, so that line numbers hold."""

    def __init__(self, separator: str) -> None:
        self._separator = ord(separator)
        self._held: list[bytes] = []

    def joined(self, block: memoryview) -> bytes | memoryview:
        if not self._held and not has_open_row(block, self._separator):
            return block
        return b"".join(map(self._row, bytes(block).splitlines(keepends=True)))

    def rest(self) -> bytes:
        lines, self._held = b"".join(self._held), []
        return lines

    def _row(self, line: bytes) -> bytes:
        if not self._held and not has_open_row(line, self._separator):
            return line
        self._held.append(line)
        if len(self._held) == 1 or line.count(b'"') % 2 == 0:
            return self.rest() if len(self._held) > _MAX_ROW_LINES else b""
        # The open cell closes here, unless its row was cut off and this line is the next row.
        after = line.replace(b'""', b"").partition(b'"')[2].rstrip(b"\r\n")
        if after[:1] not in (b"", bytes([self._separator])):
            self._held.pop()
            return self.rest() + self._row(line)
        lines, self._held = self._held, []
        return b"\n" * (len(lines) - 1) + b" ".join(part.rstrip(b"\r\n") for part in lines) + b"\n"
