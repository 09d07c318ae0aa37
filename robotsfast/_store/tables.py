"""Reading a store's tables."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any

from robotsfast._core import MAX_BODY_BYTES, authority_of, sql_parameters
from robotsfast._http.status import MAX_REDIRECTS
from robotsfast._io.compression import zstd
from robotsfast._store import write_log
from robotsfast._store.history import BodyKey, HistoryEntry, Row, Stamp
from robotsfast._store.merging import AnswerTable, Contents
from robotsfast._store.origins import join_key
from robotsfast._store.redirects import Hop, end_of, follow

_MAX_PARAMETERS = 500
_MAX_HELD_BYTES = 8 << 20

_REDIRECTING_TO = f"""WITH RECURSIVE reached (host, hops) AS (
        SELECT host, 1 FROM json_each(?) JOIN redirects ON target = value
        UNION SELECT redirects.host, hops + 1 FROM reached JOIN redirects ON target = reached.host
        WHERE hops < {MAX_REDIRECTS}
    ) SELECT DISTINCT host FROM reached"""
# Only a site's latest such file counts, or a folder that is added daily would cost quadratic time.
_OUTRANKING = """SELECT own.host, min(own.source) FROM (
        SELECT host, scheme, max(fetched_at) AS fetched_at, body, source FROM answers
        WHERE source IN guessed GROUP BY host, scheme
    ) AS own CROSS JOIN answers AS other
        ON (other.host, other.page) = (own.host, 0) AND other.fetched_at >= 0
        AND other.fetched_at < own.fetched_at AND other.body IS NOT own.body
        AND (other.scheme = own.scheme OR '' IN (other.scheme, own.scheme))
    WHERE coalesce(other.source, 0) NOT IN guessed
    GROUP BY own.host"""


class Tables:
    """What a store holds, within one transaction. A redirect reads as the answer that it led to."""

    _ANSWERS = """(
        SELECT *, NOT imported AS is_fetched, (serial << 40) | (checksum >> 22) AS tie
        FROM answers WHERE page = 0
    )"""
    # A redirect has its location in place of a body, until it is resolved.
    _ROW = "fetched_at, is_fetched, tie, scheme, status, coalesce(location, body)"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # Ranking answers reads their bodies, which the caller often wants next.
        self._bodies: dict[BodyKey, bytes] = {0: b""}
        self._room = _MAX_HELD_BYTES

    def _all(self, query: str, *values: object) -> list[Any]:
        return self._connection.execute(query, values).fetchall()

    @property
    def stamp(self) -> tuple[int, ...]:
        """A random number, and then the count of changes."""
        return tuple(self._all("SELECT stamp, changes FROM state")[0])

    def checksum(self) -> object:
        """The same for the same answers, however they came."""
        return self._all("SELECT checksum FROM state")[0][0]

    def has_writes_since(self, stamp: Stamp) -> bool:
        """Whether the store once had this stamp, and its log has every write since."""
        now = self.stamp
        return stamp == now or (stamp is not None and write_log.links(self._connection, stamp, now))

    def hosts_written_since(self, stamp: Stamp) -> bytes | None:
        if stamp is None or not self.has_writes_since(stamp):
            return None
        if stamp == self.stamp:
            return b""
        lines = write_log.hosts_since(self._connection, stamp)
        return b"\n".join([lines, *(host.encode() for host in self._redirecting_to(lines))])

    def _redirecting_to(self, lines: bytes) -> list[str]:
        if not self._all("SELECT 1 FROM redirects LIMIT 1"):
            return []
        return [host for (host,) in self._all(_REDIRECTING_TO, json.dumps(lines.decode().split()))]

    def answer_count(self) -> int:
        """An upper bound on the number of answers, found in constant time."""
        return self.stamp[1]

    def hosts_after(self, last: str, count: int) -> tuple[list[str], str]:
        """The hosts after `last`, and the `last` for the next call. Start with ""."""
        rows, last = self.rows_after(last, count)
        return list({row[-1]: None for row in rows}), last

    def histories(self, hosts: list[str]) -> dict[str, list[HistoryEntry]]:
        found: dict[str, list[HistoryEntry]] = {host: [] for host in hosts}
        query = f"""SELECT {self._ROW}, host, etag, last_modified
            FROM json_each(?) JOIN {self._ANSWERS} ON host = value"""
        rows = self._resolved(self._all(query, json.dumps(list(found))))
        rows = [row for row in rows if row[0] is not None]
        pairs = list({row[4:6]: None for row in rows})
        authorities = {
            pair: authority_of(pair[0], body)
            for pair, body in zip(pairs, self.bodies(key for _, key in pairs), strict=True)
        }
        for row in rows:
            fields = authorities[row[4:6]], *row[:6], *row[7:]
            found[row[6]].append(tuple.__new__(HistoryEntry, fields))
        return found

    def rows(self, hosts: list[str]) -> list[Row]:
        query = f"""SELECT {self._ROW}, value
            FROM json_each(?) LEFT JOIN {self._ANSWERS} ON host = value"""
        return self._resolved(self._all(query, json.dumps(hosts)))

    def _resolved(self, rows: list[Row]) -> list[Row]:
        """Rows with each redirect's end. A host left with no answer has a row that says so."""
        unanswered = {}
        for at in [at for at, row in enumerate(rows) if type(row[5]) is str]:
            time, is_fetched, tie, scheme, status, location, host, *headers = rows[at]
            start = Hop(time, status, 0, location, None)
            if end := end_of(follow(self._connection, join_key(scheme, host), start)):
                # A redirect's ETag and Last-Modified say nothing of the file that it led to.
                rows[at] = time, is_fetched, tie, scheme, *end, host, *[None] * len(headers)
            else:
                rows[at], unanswered[host] = (None,) * 6 + (host,), at
        if not unanswered:
            return rows
        answered = {row[6] for row in rows if row[0] is not None}
        kept = {at for host, at in unanswered.items() if host not in answered}
        return [row for at, row in enumerate(rows) if row[0] is not None or at in kept]

    def rows_after(self, last: str, count: int) -> tuple[list[Row], str]:
        """As `hosts_after`, but the rows of the hosts of the next `count` answers."""
        query = f"""SELECT {self._ROW}, host FROM {self._ANSWERS}
            WHERE host > ?1 AND host <= coalesce(
                (SELECT host FROM {self._ANSWERS} WHERE host > ?1 ORDER BY host LIMIT 1 OFFSET ?2),
                (SELECT max(host) FROM answers)
            ) ORDER BY host"""
        while rows := self._resolved(self._all(query, last, count)):
            last = rows[-1][-1]
            if rows := [row for row in rows if row[0] is not None]:
                break
        return rows, last

    def chains(self, host: str) -> Iterator[tuple[str, int, list[Hop]]]:
        """The scheme and tie of each response to a host's /robots.txt, and all that it led to."""
        query = f"""SELECT scheme, tie, fetched_at, status, body, location, source
            FROM {self._ANSWERS} WHERE host = ?"""
        for scheme, tie, *start in self._all(query, host):
            yield scheme, tie, self.chain(join_key(scheme, host), Hop(*start))

    def chain(self, origin: str, start: Hop) -> list[Hop]:
        return follow(self._connection, origin, start)

    def source_name(self, source: int | None) -> str | None:
        rows = self._all("SELECT name FROM sources WHERE id = ?", source) if source else []
        return rows[0][0] if rows else None

    def hosts_outranked_by_folders(self) -> Iterator[tuple[str, int]]:
        """Each host and source whose file, dated by its last change, follows another answer."""
        guessed = "SELECT id FROM sources WHERE dated_by_change"
        if self._all(guessed):
            yield from self._connection.execute(f"WITH guessed AS ({guessed}) {_OUTRANKING}")

    def bodies(self, keys: Iterable[BodyKey]) -> Iterator[bytes]:
        keys = list(keys)
        is_held = [key in self._bodies for key in keys]
        unread = self._read_bodies([k for k, held in zip(keys, is_held, strict=True) if not held])
        for key, held in zip(keys, is_held, strict=True):
            body = self._bodies[key] if held else next(unread)
            if not held and self._room > 0:
                self._bodies[key], self._room = body, self._room - len(body)
            yield body

    def _read_bodies(self, keys: list[BodyKey]) -> Iterator[bytes]:
        query = "SELECT zstd FROM json_each(?) LEFT JOIN bodies ON bodies.id = value"
        with closing(self._connection.execute(query, (json.dumps(keys),))) as rows:
            for key, (frame,) in zip(keys, rows, strict=True):
                yield _decompressed(key, frame)

    def body_ids(self, digests: list[bytes]) -> dict[bytes, int]:
        """Of those bodies that are held."""
        found: dict[bytes, int] = {}
        for start in range(0, len(digests), _MAX_PARAMETERS):
            some = digests[start : start + _MAX_PARAMETERS]
            query = f"""SELECT digest, id FROM (VALUES {",".join(["(?)"] * len(some))})
                CROSS JOIN bodies ON digest = column1"""
            found.update(self._connection.execute(query, sql_parameters([some], None)))
        return found

    def last_body_id(self) -> int:
        return int(self._all("SELECT coalesce(max(id), 0) FROM bodies")[0][0])

    def contents(self, uri: str) -> Contents | None:
        """For another store to merge, from the file at `uri`. None in an earlier schema."""
        run = self._connection.execute

        def sound_bodies() -> Iterator[tuple[int, bytes, bytes]]:
            for row in run("SELECT * FROM bodies ORDER BY digest"):
                _decompressed(row[0], row[2])
                yield row

        is_unchanged = f"SELECT stamp = {self.stamp[0]:d} FROM other.state"
        return Contents(
            run("SELECT * FROM sources"),
            sound_bodies(),
            run("SELECT * FROM redirects"),
            AnswerTable(self._connection, uri, is_unchanged),
        )


def _decompressed(key: BodyKey, frame: bytes) -> bytes:
    decompressor = zstd().ZstdDecompressor()
    try:
        body: bytes = decompressor.decompress(frame, MAX_BODY_BYTES + 1)
    except (TypeError, zstd().ZstdError):
        body = b""
    if not decompressor.eof:
        raise sqlite3.DatabaseError(f"the store is damaged at body {key!r}")
    return body
