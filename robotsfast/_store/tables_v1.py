"""Stores of schema version 1, which are read as they are, and migrated by their first write.

Their one table has a row for each origin, with its last good copy and its latest failure.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator

from robotsfast._core import FAILED, authority_of, split_key
from robotsfast._store.history import BodyKey, HistoryEntry, Row, rows_of
from robotsfast._store.origins import covering_keys
from robotsfast._store.records import WriteBatch
from robotsfast._store.redirects import Hop
from robotsfast._store.schema import create_schema
from robotsfast._store.tables_v2 import TablesV2
from robotsfast._store.writing import add_batch

_COLUMNS = """rowid, origin, status, fetched_at, imported, etag, last_modified,
    failed_status, failed_at, CAST(body AS BLOB)"""
_MIGRATED_BYTES = 32 << 20


class TablesV1(TablesV2):
    def __init__(self, connection: sqlite3.Connection, signature: tuple[int, ...]) -> None:
        super().__init__(connection)
        self._signature = signature

    @property
    def stamp(self) -> tuple[int, ...]:
        return self._signature

    def answer_count(self) -> int:
        return int(self._connection.execute("SELECT max(rowid) FROM sites").fetchall()[0][0] or 0)

    def hosts_after(self, last: str, count: int) -> tuple[list[str], str]:
        query = "SELECT origin FROM sites WHERE origin > ? ORDER BY origin LIMIT ?"
        hosts: list[str] = []
        while not hosts and (rows := self._connection.execute(query, (last, count)).fetchall()):
            last = rows[-1][0]
            hosts = [split_key(origin)[1] for (origin,) in rows if self._is_first_of_host(origin)]
        return hosts, last

    def _is_first_of_host(self, origin: str) -> bool:
        query = "SELECT 1 FROM sites WHERE origin = ?"
        earlier = (key for key in covering_keys(split_key(origin)[1]) if key < origin)
        return not any(self._connection.execute(query, (key,)).fetchall() for key in earlier)

    def histories(self, hosts: list[str]) -> dict[str, list[HistoryEntry]]:
        query = (
            f"SELECT {_COLUMNS} FROM sites WHERE origin IN (?1, 'http://' || ?1, 'https://' || ?1)"
        )
        return {host: [each for _, each, _ in self._entries(query, host)] for host in hosts}

    def rows(self, hosts: list[str]) -> list[Row]:
        return rows_of(self.histories(hosts))

    def rows_after(self, last: str, count: int) -> tuple[list[Row], str]:
        hosts, last = self.hosts_after(last, count)
        return self.rows(hosts), last

    def _entries(self, query: str, *values: str) -> Iterator[tuple[str, HistoryEntry, bytes]]:
        """Each answer's host, the answer, and its body."""
        now = time.time()
        # A future date is replaced by the file's mtime. Clamped to now, it would stay fresh for
        # ever.
        stored = min(self._signature[3] / 1e9, now)
        for row in self._connection.execute(query, values):
            rowid, origin, status, at, imported, *headers, failed_status, failed_at, body = row
            scheme, host = split_key(origin)
            if status is not None:
                time_of_copy = at if at <= now else stored
                rank = authority_of(status, body or b""), time_of_copy, not imported, 1
                yield (
                    host,
                    HistoryEntry(*rank, scheme, status, rowid if body else 0, *headers),
                    body,
                )
            if failed_status is not None:
                rank = FAILED, failed_at if failed_at <= now else stored, True, 0
                yield host, HistoryEntry(*rank, scheme, failed_status, 0, None, None), b""

    def chains(self, host: str) -> Iterator[tuple[str, int, list[Hop]]]:
        return iter(())

    def bodies(self, keys: Iterable[BodyKey]) -> Iterator[bytes]:
        query = "SELECT CAST(body AS BLOB) FROM sites WHERE rowid = ?"
        for key in keys:
            yield self._connection.execute(query, (key,)).fetchall()[0][0] if key else b""

    def body_ids(self, digests: list[bytes]) -> dict[bytes, int]:
        return {}

    def migrate(self) -> None:
        create_schema(self._connection)
        waiting, size = [], 0
        for host, entry, body in self._entries(f"SELECT {_COLUMNS} FROM sites"):
            waiting.append((host, entry._replace(body=body or b"")))
            size += len(body) + 1000
            if size > _MIGRATED_BYTES:
                add_batch(self._connection, WriteBatch(waiting))
                waiting, size = [], 0
        add_batch(self._connection, WriteBatch(waiting))
        self._connection.execute("DROP TABLE sites")
