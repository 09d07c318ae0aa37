"""The file beside a store in which an import gathers what it reads.

Written straight to the store, each batch would change pages all over it. Here each batch is sorted
and appended, and an index merges them. The file outlives a kill, and says which inputs are done.
"""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from hashlib import sha256
from operator import itemgetter
from typing import Any

from robotsfast._errors import InputError
from robotsfast._io.databases import database_uri
from robotsfast._io.locks import temporary_flock
from robotsfast._io.processes import shared_lock
from robotsfast._store.answers import Skipped
from robotsfast._store.merging import AnswerTable, Contents
from robotsfast._store.records import RECORD_COLUMNS
from robotsfast._store.redirects import Hop
from robotsfast._store.writing import insert_new
from robotsfast._version import __version__
from robotsfast.sites.importers.warc._batch import ResponseBatch, Revisit

_TABLES = {
    "sources": "id PRIMARY KEY, name, dated_by_change",
    "bodies": "id INTEGER PRIMARY KEY, digest, zstd",
    "redirects": "target, host",
    "answers": RECORD_COLUMNS,
    "revisits": ", ".join(Revisit._fields),
    "skipped": "place, reason, source",
}
# A merge reads a page of every batch at once. The store's cache holds those of 150 million rows.
_PAGE_BYTES = 4 << 10
_CACHE_KIB = 64 << 10  # SQLite also sorts in this much.


@contextmanager
def staging_for(store: str, files: Sequence[str]) -> Iterator["Staging"]:
    """The same for the same files and layout. It is deleted unless the import is cut short."""
    identity = [__version__, _TABLES, *sorted(map(_identity, files))]
    key = sha256(repr(identity).encode()).hexdigest()[:12]
    path = f"{store}.{key}.tmp"
    with ExitStack() as stack:
        try:
            stack.enter_context(temporary_flock(f"{path}.lock"))
        except TimeoutError:
            raise InputError(f"{store}: another process is adding the same files") from None
        try:
            with closing(Staging(path)) as staging:
                staging.resume()
                yield staging
        except sqlite3.Error as error:
            raise InputError(f"{path}, or its sorting in SQLITE_TMPDIR: {error}") from error
        with suppress(OSError):
            os.unlink(path)


def _identity(file: str) -> tuple[str, int, int]:
    with suppress(OSError):
        status = os.stat(file)
        return os.path.abspath(file), status.st_size, status.st_mtime_ns
    return file, 0, 0


class Staging:
    def __init__(self, path: str) -> None:
        self.path = path
        self._file = sqlite3.connect(path, timeout=600)
        self._run = self._file.execute

    def close(self) -> None:
        self._file.close()

    def resume(self) -> None:
        """Make the tables, or forget what an earlier run read of the files that it left undone."""
        self._run(f"PRAGMA page_size = {_PAGE_BYTES}")
        self._run(f"PRAGMA cache_size = -{_CACHE_KIB}")
        with self._file:
            self._run("BEGIN")
            for table, columns in _TABLES.items():
                self._run(f"CREATE TABLE IF NOT EXISTS {table} ({columns})")
            for table in "answers", "revisits", "skipped":
                self._run(f"DELETE FROM {table} WHERE source NOT IN (SELECT id FROM sources)")

    def add(self, batch: ResponseBatch) -> None:
        batch.writes.compress()
        bodies = sorted(batch.writes.compressed, key=itemgetter(0))
        answers = sorted(batch.writes.records, key=itemgetter(0))
        rows: dict[str, Sequence[tuple[Any, ...]]] = {
            "sources": batch.finished,
            "bodies (digest, zstd)": bodies,
            "redirects": list(batch.redirects),
            "revisits": batch.revisits,
            "skipped": batch.skipped,
        }
        with shared_lock() or nullcontext(), self._file:
            for table, some in rows.items():
                insert_new(self._file, table, some)
            first = self._last_id("bodies") - len(bodies) + 1
            ids = {digest: id_ for id_, (digest, _) in enumerate(bodies, first)}
            insert_new(self._file, "answers", answers, ids)

    def _last_id(self, table: str) -> int:
        return int(self._run(f"SELECT coalesce(max(rowid), 0) FROM {table}").fetchall()[0][0])

    def _rows(self, query: str) -> Iterator[Any]:
        """The query runs only when its rows are wanted, so that one sort is held at a time."""
        yield from self._run(query)

    def finished(self) -> set[int]:
        return {source for (source,) in self._run("SELECT id FROM sources")}

    def answer_count(self) -> int:
        query = "SELECT count(*) FROM answers WHERE page = 0 AND location ISNULL"
        return int(self._run(query).fetchall()[0][0])

    def row_count(self) -> int:
        """At least as many as `contents` has."""
        return sum(map(self._last_id, _TABLES))

    def contents(self) -> Contents:
        self._run("CREATE INDEX IF NOT EXISTS by_host ON answers (host, page)")
        self._run("CREATE INDEX IF NOT EXISTS by_digest ON bodies (digest)")
        return Contents(
            self._rows("SELECT * FROM sources"),
            self._rows("SELECT * FROM bodies ORDER BY digest"),
            self._rows("SELECT * FROM redirects ORDER BY target, host"),
            AnswerTable(self._file, database_uri(self.path, "mode=ro")),
        )

    def skipped(self) -> Iterator[Skipped]:
        return map(Skipped._make, self._run("SELECT place, reason FROM skipped"))

    def revisits(self) -> Iterator[Revisit]:
        return map(Revisit._make, self._run("SELECT * FROM revisits"))

    def redirected(self) -> Iterator[tuple[str, str, Hop]]:
        """The scheme, host and response of each /robots.txt that redirects."""
        query = """SELECT scheme, host, fetched_at, status, body, location, source
            FROM answers NOT INDEXED WHERE page = 0 AND location NOTNULL ORDER BY host"""
        return ((row[0], row[1], Hop._make(row[2:])) for row in self._run(query))
