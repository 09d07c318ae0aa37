"""The statements that add to a store, within a transaction."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from robotsfast._core import sql_parameters
from robotsfast._store import write_log
from robotsfast._store.body_ids import BodyIds
from robotsfast._store.merging import AnswerTable, HostRange, records_in_range
from robotsfast._store.records import Record, Source, WriteBatch
from robotsfast._store.tables import Tables

_ROWS_PER_INSERT = 64
_BODY_ID = "coalesce((SELECT id FROM main.bodies WHERE digest = {0}), {0})"
# An answer that is already there changes nothing, unless it says more or must now win a tie.
_ON_CONFLICT = """ON CONFLICT (host, page, fetched_at, checksum) DO UPDATE SET
        imported = min(imported, excluded.imported), serial = max(serial, excluded.serial),
        etag = coalesce(excluded.etag, etag),
        last_modified = coalesce(excluded.last_modified, last_modified),
        source = coalesce(min(source, excluded.source), source, excluded.source)
    WHERE excluded.imported < imported OR serial < excluded.serial
        OR excluded.source < coalesce(source, excluded.source + 1)
        OR coalesce(excluded.etag, etag) IS NOT etag
        OR coalesce(excluded.last_modified, last_modified) IS NOT last_modified"""
_ADD_RECORD = f"""INSERT INTO answers VALUES (
        ?1, ?2, ?3, ?4, ?5, ?6, {_BODY_ID.format("?7")}, ?8, ?9,
        coalesce(?10, (
            SELECT max(serial) + 1 FROM answers
            WHERE (host, page, fetched_at, scheme) = (?1, ?2, ?3, ?5) AND checksum != ?4
        ), 0),
        ?11, ?12, ?13
    ) {_ON_CONFLICT}"""
# A body that the file lacks becomes a digest that no store has.
_DIGEST = """CASE WHEN body THEN coalesce((SELECT digest FROM bodies WHERE id = body), x'')
    ELSE body END"""
_DROP_REDATED = f"""DELETE FROM answers
    WHERE (host, page, scheme) = (?1, 0, ?2)
        AND body = {_BODY_ID.format("?3")}
        AND (SELECT name FROM sources WHERE id = source AND dated_by_change)
            = (SELECT name FROM sources WHERE id = ?4)"""


def insert_new(
    connection: sqlite3.Connection,
    table: str,
    rows: Sequence[Record],
    body_ids: dict[bytes, int] | None = None,
) -> None:
    """Insert the rows whose keys are new, many to a statement. `table` may name its columns.

    With `body_ids`, each digest in the rows is replaced by its id.
    """
    for start in range(0, len(rows), _ROWS_PER_INSERT):
        some = rows[start : start + _ROWS_PER_INSERT]
        values = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
        statement = f"INSERT OR IGNORE INTO {table} VALUES {values}"
        connection.execute(statement, sql_parameters(some, body_ids))


def add_sources(connection: sqlite3.Connection, rows: Sequence[tuple[int, str, bool]]) -> None:
    insert_new(connection, "sources", rows)


def add_bodies(connection: sqlite3.Connection, rows: Sequence[tuple[bytes, bytes]]) -> None:
    insert_new(connection, "bodies (digest, zstd)", rows)


def add_redirects(connection: sqlite3.Connection, rows: Sequence[tuple[str, str]]) -> None:
    insert_new(connection, "redirects", rows)


def add_records(
    connection: sqlite3.Connection, records: Sequence[Record], *, redate: bool = False
) -> None:
    """With `redate`, each replaces the same file of its folder, if dated by its last change."""
    with _logged(connection, "\n".join(record[0] for record in records)):
        if redate:
            connection.executemany(_DROP_REDATED, ((r[0], r[4], r[6], r[12]) for r in records))
        connection.executemany(_ADD_RECORD, records)


def add_range(
    connection: sqlite3.Connection, table: AnswerTable, hosts: HostRange, ids: BodyIds
) -> None:
    """Copy some of a table's answers. Its file is attached as `other`."""
    with ids.in_sql(connection) as body_id, _logged(connection, hosts.hosts):
        if connection.execute(table.is_unchanged).fetchall() == [(1,)]:
            query = records_in_range("other", body_id)
            connection.execute(f"INSERT INTO answers {query} {_ON_CONFLICT}", hosts[:2])
        else:  # It may now have answers whose bodies were not copied.
            records = table.connection.execute(records_in_range("main", _DIGEST), hosts[:2])
            connection.executemany(_ADD_RECORD, records)


@contextmanager
def _logged(connection: sqlite3.Connection, hosts: str) -> Iterator[None]:
    tables = Tables(connection)
    before = tables.stamp
    yield
    if (after := tables.stamp) != before:
        write_log.append(connection, before, after, hosts)


def add_batch(
    connection: sqlite3.Connection,
    batch: WriteBatch,
    source: Source | None = None,
    *,
    redate: bool = False,
) -> None:
    if batch.records:
        batch.compress(Tables(connection).body_ids(batch.uncompressed_digests()))
        add_sources(connection, [source] if source else [])
        add_bodies(connection, batch.compressed)
        add_records(connection, batch.records, redate=redate)
