"""Adding another file's rows to a store.

SQLite copies the answers itself, from the attached file, which costs a third of passing them
through Python (benchmarks/test_import.py).
"""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from robotsfast._store.answers import BATCH_ANSWERS
from robotsfast._store.records import RECORD_COLUMNS

_LAST_HOST = f"""SELECT coalesce(
    (SELECT host FROM answers WHERE host > ?1 ORDER BY host LIMIT 1 OFFSET {BATCH_ANSWERS - 1}),
    (SELECT max(host) FROM answers WHERE host > ?1)
)"""
_SUMMARY = """SELECT count(*), sum(page = 0), group_concat(host, char(10)) FROM answers
    WHERE host > ? AND host <= ?"""


class HostRange(NamedTuple):
    """The rows of the hosts that follow `after`, up to and including `last`."""

    after: str
    last: str
    rows: int
    answers: int  # The rows for /robots.txt.
    hosts: str  # A line for each row.


class AnswerTable(NamedTuple):
    """The table `answers` of a SQLite file, which has an index that starts with `host`.

    Its columns are a store's, and so are those of the file's `bodies`. `connection` sees the file
    as it was when the merge began, and `is_unchanged` is a query of whether it still is so.
    """

    connection: sqlite3.Connection
    uri: str
    is_unchanged: str = "SELECT 1"

    def ranges(self) -> Iterator[HostRange]:
        after, run = "", self.connection.execute
        while last := run(_LAST_HOST, (after,)).fetchall()[0][0]:
            yield HostRange(after, last, *run(_SUMMARY, (after, last)).fetchall()[0])
            after = last


def records_in_range(database: str, body: str) -> str:
    """A query that takes a range's `after` and `last`. `body` is an expression for that column."""
    return f"""SELECT {RECORD_COLUMNS.replace("body", body)} FROM {database}.answers
        WHERE host > ? AND host <= ?"""


class Contents(NamedTuple):
    """Rows for each of a store's tables. They are quickest to add in the order of its key."""

    sources: Iterable[tuple[int, str, bool]]
    bodies: Iterable[tuple[int, bytes, bytes]]
    redirects: Iterable[tuple[str, str]]
    answers: AnswerTable
