"""The ids that a merged file's bodies have in the store.

Looking up each answer's body by its digest reads pages all over both files. A merge copies the
bodies first, in the order of their digests, so it notes their ids then.
"""

import sqlite3
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from robotsfast._store.history import Stamp
from robotsfast._store.tables import Tables

_MOST_IDS = 1 << 26  # At four bytes each. A body with a higher id is looked up by its digest.
_BY_DIGEST = """(SELECT ours.id FROM other.bodies AS theirs JOIN main.bodies AS ours USING (digest)
    WHERE theirs.id = body)"""


class BodyIds:
    def __init__(self) -> None:
        self._ours = array("I")  # By the file's id; 0 if it is not noted.
        self._highest = 0
        self._stamp: Stamp = None

    def note(self, bodies: Sequence[tuple[int, bytes, bytes]], tables: Tables) -> None:
        """`bodies` are rows of the file, which the store now holds."""
        self._forget_if_stale(tables)
        found = tables.body_ids([digest for _, digest, _ in bodies])
        size = min(max(bodies)[0] + 1, _MOST_IDS)
        self._ours.frombytes(bytes(self._ours.itemsize * max(size - len(self._ours), 0)))
        for theirs, digest, _ in bodies:
            if 0 < theirs < size and 0 < (ours := found.get(digest, 0)) < _MOST_IDS:
                self._ours[theirs] = ours
        self._highest = max([self._highest, *found.values()])

    @contextmanager
    def in_sql(self, connection: sqlite3.Connection) -> Iterator[str]:
        """An expression for the store's id of `body` in `other`; a blob if the store lacks it."""
        self._forget_if_stale(tables := Tables(connection))
        connection.create_function("noted_id", 1, self._ours.__getitem__)
        noted = f"CASE WHEN body BETWEEN 1 AND {len(self._ours) - 1} THEN noted_id(body) END"
        found = f"coalesce(nullif({noted}, 0), {_BY_DIGEST}, x'')"
        try:
            yield f"CASE WHEN body THEN {found} ELSE body END"
        finally:
            connection.create_function("noted_id", 1, None)
        self._stamp = tables.stamp

    def _forget_if_stale(self, tables: Tables) -> None:
        """No logged write deletes a body. An edit by hand may, and so may restoring a backup."""
        if not tables.has_writes_since(self._stamp) or tables.last_body_id() < self._highest:
            self._ours, self._highest = array("I"), 0
        self._stamp = tables.stamp
