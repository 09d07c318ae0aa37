"""A table with a row for each answer: CSV, JSON Lines or Parquet."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import repeat
from typing import Any

from robotsfast._core import MAX_BODY_BYTES, ROBOTS_PATH, is_url, origin_key, text_bytes
from robotsfast._errors import InputError, UnreadableError
from robotsfast._http.codings import COMPRESSED_STARTS, PARTIAL_CONTENT, decoded
from robotsfast._http.status import ENDLESS_REDIRECT
from robotsfast._io.files import seekable
from robotsfast._io.opening import input_name, open_anywhere
from robotsfast._store.answers import Answer, Skipped, checked_body
from robotsfast._store.origins import request_target
from robotsfast._tables.columns import SAMPLE_ROWS, columns_named, find_column
from robotsfast._tables.csv import CsvTable
from robotsfast._tables.formats import (
    HEAD_BYTES,
    open_text,
    refuse_json_array,
    refuse_unread_format,
    table_format,
)
from robotsfast._tables.header import Row, layout_by_names
from robotsfast._tables.table import Table, values_of
from robotsfast._text import is_placeholder
from robotsfast._times import seconds_of
from robotsfast.sites.importers._partitions import partition_time, partition_values

# The names that each column goes by, the most exact first.
COLUMN_NAMES = {
    "site": ("origin", "robots_url", "url", "site", "host", "hostname", "fqdn", "domain"),
    "body": ("body", "robots_txt", "robotstxt", "robots", "content", "text"),
    "status": ("status", "status_code", "http_status", "fetch_status", "http_code"),
    "time": (
        *("fetched_at", "fetch_time", "crawled_at", "crawl_time", "crawl_date", "warc_date"),
        *("timestamp", "time", "date"),
    ),
}
_NO_TABLE = "not a table, a WARC file, a store or a folder of files named by site"
_OTHER_PAGE = "not a site's /robots.txt"
_LABEL = "a label, not a site; if it is a host, write it as http://{}"
_GROUP_START = re.compile(rb"user-agent\s*:", re.IGNORECASE)
_MAX_PLACEHOLDER_BYTES = 16
# As databases write the line breaks of a dump.
_ESCAPED_LINE = re.compile(rb"\\n\s*(dis)?allow\s*:", re.IGNORECASE)


def _usual_column(names: Sequence[str], role: str) -> str | None:
    found = (columns_named(names, usual) for usual in COLUMN_NAMES[role])
    return next((names[indexes[0]] for indexes in found if indexes), None)


def find_columns(
    path: str, names: Sequence[str], chosen: Mapping[str, str], how_to_name: str
) -> dict[str, str]:
    """The name for each role. `how_to_name` is advice for an error, with {} for the role."""
    columns = {}
    for role in COLUMN_NAMES:
        if name := chosen.get(role) or _usual_column(names, role):
            columns[role] = name
        elif role in ("site", "body"):
            advice = how_to_name.format(role)
            raise InputError(f"{path}: no {role} column among {', '.join(names)}; name it {advice}")
    return columns


def _count_roles(chosen: Mapping[str, str], row: Row) -> int:
    """How many roles a row names. One with a site in it is no header."""
    if any("://" in cell for cell in row.cells):
        return 0
    return sum(
        bool(
            columns_named(row.cells, chosen[role])
            if role in chosen
            else _usual_column(row.cells, role)
        )
        for role in COLUMN_NAMES
        if not chosen.get(role, "").isdecimal()
    )


def _first_row_unless_data(rows: list[Row]) -> Row | None:
    return rows[0] if rows and not any(map(is_url, rows[0].cells)) else None


def _text_table(stream: io.BufferedReader, name: str, chosen: Mapping[str, str]) -> Table:
    text, declared = open_text(stream, name), table_format(name)
    if declared != "csv":
        refuse_json_array(name, text.start)
    if declared == "jsonl" or (not declared and text.start.startswith(b"{")):
        from robotsfast._tables.jsonl import JsonLinesTable

        return JsonLinesTable(text)
    count_roles = partial(_count_roles, chosen)
    layout = layout_by_names(text.head, count_roles, _first_row_unless_data)
    if not (layout and (declared or chosen or (layout.header and count_roles(layout.header)))):
        raise UnreadableError(name, _NO_TABLE)
    return CsvTable(text, layout)


def _open_table(path: str, chosen: Mapping[str, str], stack: ExitStack) -> Table:
    name, stream = input_name(path), stack.enter_context(open_anywhere(path))
    head = stream.peek(HEAD_BYTES)
    refuse_unread_format(name, head)
    if not head.startswith(b"PAR1") and table_format(path) != "parquet":
        return _text_table(stream, name, chosen)
    from robotsfast._tables.parquet import ParquetTable

    return ParquetTable(name, seekable(stream, stack))


def read_table(path: str, chosen: Mapping[str, str]) -> Iterator[Answer | Skipped]:
    """Each row as an answer. `chosen` names columns by their role in COLUMN_NAMES."""
    number = 0
    with ExitStack() as stack:
        table = _open_table(path, chosen, stack)
        try:
            for row in _table_answers(table, partition_values(path), chosen):
                number += 1
                if isinstance(row, Skipped):
                    row = Skipped(f"{table.name}, row {number} ({row.where})", row.reason)
                yield row
        except UnreadableError as error:
            if not number:
                raise
            yield Skipped(f"{table.name}, after row {number}", f"damaged: {error.reason}")


def _table_answers(
    table: Table, folders: Mapping[str, str | None], chosen: Mapping[str, str]
) -> Iterator[Answer | Skipped]:
    names = find_columns(table.name, [*table.columns, *folders], chosen, "with --{}-column")
    constants = {
        role: folders[name]
        for role, name in names.items()
        if name in folders and find_column(table.name, table.columns, name) is None
    }
    roles = [role for role in names if role not in constants]
    table.select([names[role] for role in roles])
    default_time, is_of_pages = partition_time(folders), None
    is_csv = isinstance(table, CsvTable)
    for batch in table.batches():
        cells = dict(zip(roles, map(values_of, batch.columns), strict=True))
        cells |= {role: [value] * len(batch.rows) for role, value in constants.items()}
        if is_csv:
            cells = _with_nulls(cells)
        if is_of_pages is None and cells["site"]:
            is_of_pages = _is_of_pages(cells["site"])
        for site, row in zip(cells["site"], row_answers(cells, default_time), strict=True):
            # Among pages, "https://example.com/" is a home page, and its text is no robots.txt.
            if is_of_pages and request_target(_text(site)) == "/":
                yield Skipped(_text(site), _OTHER_PAGE)
            elif is_csv and isinstance(row, Answer) and _is_label(site, row.body):
                yield Skipped(_text(site), _LABEL.format(row.origin))
            else:
                yield row


def _is_label(site: bytes, body: bytes) -> bool:
    """Whether a row is a spreadsheet's total, a note or the header again, in any language.

    A lone word can be a host too, but then there is a robots.txt beside it.
    """
    return not (is_url(site) or _GROUP_START.search(body))


def _with_nulls(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
    """CSV has no null. An empty body is an empty file only if a status says that there was one."""

    def value(cell: Any, may_be_empty: bool) -> Any:
        if not cell:
            return cell if may_be_empty else None
        return None if len(cell) < _MAX_PLACEHOLDER_BYTES and is_placeholder(_text(cell)) else cell

    return {
        role: [value(cell, role == "body" and "status" in columns) for cell in cells]
        for role, cells in columns.items()
    }


def _is_of_pages(sites: Sequence[object]) -> bool:
    """Whether most rows are other pages than robots.txt, as a training set's are."""
    targets = [request_target(_text(site)) for site in sites[:SAMPLE_ROWS] if site]
    return 2 * sum(target not in ("/", ROBOTS_PATH) for target in targets) > len(targets)


def row_answers(
    columns: Mapping[str, Any], default_time: float | None = None
) -> Iterator[Answer | Skipped]:
    """Each row of some columns, given by role. A skipped row is placed by its site."""
    sites, bodies = values_of(columns["site"]), values_of(columns["body"])
    statuses = values_of(columns["status"]) if "status" in columns else repeat(200)
    times = values_of(columns["time"]) if "time" in columns else repeat(None)
    for site, body, status, time in zip(sites, bodies, statuses, times, strict=False):
        try:
            yield _answer(default_time, _bytes(site), _bytes(body), status, time)
        except ValueError as error:
            yield Skipped(_text(site), str(error))


def _bytes(cell: object) -> object:
    return text_bytes(cell) if isinstance(cell, str) else cell


def _text(cell: object) -> str:
    return cell.decode("utf-8", "replace") if isinstance(cell, bytes) else str(cell)


def _status_code(status: object) -> int:
    if type(status) is int and 100 <= status < 1000:
        return status
    if not re.fullmatch(r"(0|[1-9]\d\d)(\.0)?", _text(status).strip()):
        raise ValueError(f"the status is {_text(status)}, not an HTTP status")
    return int(float(_text(status)))


def _answer(
    default_time: float | None, site: object, body: object, status: object, time: object
) -> Answer:
    origin = origin_key(site) if isinstance(site, bytes) else None
    if origin is None:
        raise ValueError("names no site")
    if site != origin.encode() and request_target(_text(site)) not in ("/", ROBOTS_PATH):
        raise ValueError(_OTHER_PAGE)
    code = _status_code(status)
    if (300 <= code < 400 and code != ENDLESS_REDIRECT) or code == PARTIAL_CONTENT:
        raise ValueError(f"status {code} does not say what the rules are")
    if not isinstance(body, bytes):
        if 200 <= code < 300 and code != 204:
            raise ValueError("no body")
        body = b""
    if code < 300 and b"\n" not in body.rstrip() and _ESCAPED_LINE.search(body):
        raise ValueError("the body's line breaks are written as \\n; export it as quoted CSV")
    if code < 300 and body.startswith(COMPRESSED_STARTS):
        body = decoded(body, [], MAX_BODY_BYTES)
    at = seconds_of(time) or default_time  # Many programs write 0, or 1970-01-01, for no time.
    return Answer(origin, checked_body(origin, body), code, at, imported=True)
