"""The store: one SQLite file of all that each site has answered."""

import os
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from operator import itemgetter
from typing import Any, Self

from robotsfast._core import FileWatch, origin_key, split_key
from robotsfast._errors import InputError
from robotsfast._http.status import NOT_MODIFIED
from robotsfast._io.files import StrPath
from robotsfast._store import writing
from robotsfast._store.answers import Answer, Held, batches_of
from robotsfast._store.body_ids import BodyIds
from robotsfast._store.database import FOREIGN, Database
from robotsfast._store.history import (
    HistoryEntry,
    Result,
    Stamp,
    held_in,
    history_entry,
    ranked,
    renewed,
)
from robotsfast._store.merging import Contents
from robotsfast._store.origins import COVERING_SCHEMES
from robotsfast._store.records import Source, WriteBatch
from robotsfast._store.schema import APPLICATION_ID, PAGE_BYTES, SCHEMA_VERSION, create_schema
from robotsfast._store.tables import Tables
from robotsfast._store.tables_v1 import TablesV1
from robotsfast._store.tables_v2 import TablesV2

_HOSTS_PER_READ = 1000
_BYTES_PER_READ = 8 << 20


class Store:
    """A file of robots.txt answers, made if it is missing and `create` is true.

    It can be shared between threads, used after a fork, and pickled (as its path).
    """

    def __init__(self, path: StrPath, *, create: bool = True) -> None:
        self._database = database = Database(path)
        self.path, self.given_path = database.path, os.path.abspath(path)
        self._known_stamp: tuple[object, Stamp] = None, None
        if os.path.isdir(path):
            raise InputError(f"{database.name}: is a folder, not a store")
        # SQLite's own error for a missing file or folder names no cause.
        if not create or os.path.exists(path):
            # SQLite would write over a file of one byte, and its least is one page.
            if 0 < os.stat(path).st_size < 512 or not os.path.isfile(path):
                raise InputError(f"{database.name}: {FOREIGN}")
        else:
            os.stat(os.path.dirname(database.name) or ".")
        if create and (not os.path.exists(path) or database.read(_is_blank)):
            database.create(PAGE_BYTES)
            with database.writing() as connection:
                if _is_blank(connection):  # Another process may have been first.
                    create_schema(connection)
        self.read(lambda _: None)

    def __reduce__(self) -> tuple[Any, ...]:
        # Tools that cache results by an argument's pickle must see it change with the answers.
        return _reopen, (self.path,), {"_pickled_stamp": self.stamp}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return sum(self.count_statuses().values())

    @property
    def stamp(self) -> str:
        """Text that depends on the answers alone, and changes whenever they do."""
        return sha256(repr(self.read(lambda tables: tables.checksum())).encode()).hexdigest()[:32]

    def read_stamp(self) -> Stamp:
        """The raw stamp. Every `Sites` call needs it, so it is cached until the next commit."""
        version, known = self._database.version(), self._known_stamp
        if known[0] != version:
            self._known_stamp = known = version, self.read(lambda tables: tables.stamp)
        return known[1]

    def watch(self) -> tuple[FileWatch, ...]:
        """While none of these sees a change, the stamp is the same. Empty if there can be none."""
        return self._database.watch()

    def close(self) -> None:
        """Close the connection. The next use opens it again."""
        self._database.close()

    def put(self, answers: Iterable[Answer]) -> None:
        """Add answers to their sites' histories, all or none. A 304 renews the stored copy."""
        self.put_from(None, answers)

    def put_from(
        self, source: Source | None, answers: Iterable[Answer], *, redate: bool = False
    ) -> None:
        """With `redate`, each replaces the same file of its folder, if dated by its last change."""
        now = time.time()
        entries = [history_entry(answer, now, 0) for answer in answers]
        batch = WriteBatch((each for each in entries if each[1].status != NOT_MODIFIED), source)
        batch.compress(self.read(lambda tables: tables.body_ids(batch.uncompressed_digests())))
        with self._writing() as connection:
            writing.add_batch(connection, batch, source, redate=redate)
            if renewals := [each for each in entries if each[1].status == NOT_MODIFIED]:
                copies = WriteBatch(_renewed(Tables(connection), renewals), source)
                writing.add_batch(connection, copies, source)

    def merge(self, contents: Contents) -> Iterator[tuple[int, int]]:
        """Add rows, a batch to a transaction. No answer is committed before all that it needs.

        It yields each batch's count of rows, and of responses to /robots.txt.
        """
        ids = BodyIds()
        for sources in batches_of(contents.sources):
            with self._writing() as connection:
                writing.add_sources(connection, sources)
            yield len(sources), 0
        for bodies in batches_of(contents.bodies, itemgetter(2)):
            rows = [(digest, frame) for _, digest, frame in bodies]
            with self._writing() as connection:
                writing.add_bodies(connection, rows)
            self.read(partial(ids.note, bodies))
            yield len(bodies), 0
        for redirects in batches_of(contents.redirects):
            with self._writing() as connection:
                writing.add_redirects(connection, redirects)
            yield len(redirects), 0
        for hosts in contents.answers.ranges():
            with self._writing(contents.answers.uri) as connection:
                writing.add_range(connection, contents.answers, hosts, ids)
            yield hosts.rows, hosts.answers

    def put_batch(self, batch: WriteBatch) -> None:
        """Add records whose sources are already held."""
        batch.compress()
        with self._writing() as connection:
            writing.add_batch(connection, batch)

    def give_contents(self, take: Callable[[Contents], object]) -> bool:
        """Call `take` with all that the store holds now. False if its schema is an earlier one."""

        def give(tables: Tables) -> bool:
            if contents := tables.contents(self._database.reader_uri()):
                take(contents)
            return contents is not None

        return self.read(give)

    @contextmanager
    def _writing(self, other: str | None = None) -> Iterator[sqlite3.Connection]:
        """A transaction on tables of the current schema."""
        with self._database.writing(other) as connection:
            if isinstance(old := self._tables(connection), TablesV2):
                old.migrate()
            yield connection
        if isinstance(old, TablesV1):
            self._database.shrink()

    def get(self, url: str) -> Held | None:
        """What is held for the site of a URL, origin or host."""
        origin = origin_key(url)
        return self.get_many([origin]).get(origin) if origin else None

    def get_many(self, origins: Sequence[str], *, bodies: bool = True) -> dict[str, Held]:
        """What is held for each of `origins` that is known. They must come from `origin_key`.

        Without `bodies`, each answer's body is left empty.
        """
        return self.read(lambda tables: held_in(tables, origins, bodies=bodies))

    def history(self, url: str) -> list[Answer]:
        """Every answer that bears on the site of a URL, origin or host, the oldest first."""
        scheme, host = split_key(origin_key(url) or "")

        def look_up(tables: Tables) -> list[Answer]:
            history = tables.histories([host])[host]
            bearing = [each for each in history if each.scheme in COVERING_SCHEMES[scheme]]
            return _answers(tables, host, bearing)

        return self.read(look_up)

    def answers(self) -> Iterator[Answer]:
        """Every answer, host by host. Putting them in another store makes a copy of this one."""
        for hosts in self.hosts():
            while hosts:
                done, answers = self.read(partial(_some_answers, hosts))
                yield from answers
                hosts = hosts[done:]

    def count_statuses(self) -> dict[int, int]:
        """Sites by the status in force. A host's HTTP, HTTPS and bare keys each count as one."""

        def statuses(hosts: list[str], tables: Tables) -> list[int]:
            return [
                ranked((each for each in history if each.scheme == scheme), scheme)[0].status
                for history in tables.histories(hosts).values()
                for scheme in {each.scheme for each in history}
            ]

        counts: Counter[int] = Counter()
        for hosts in self.hosts():
            counts.update(self.read(partial(statuses, hosts)))
        return dict(sorted(counts.items()))

    def hosts(self) -> Iterator[list[str]]:
        """Every host, some at a time, so that nothing else waits long to use the store."""
        last = ""
        while True:
            hosts, last = self.read(partial(_hosts_after, last))
            if not hosts:
                return
            yield hosts

    def read(self, work: Callable[[Tables], Result]) -> Result:
        """The result of `work` on the store as it is at one moment."""
        return self._database.read(lambda connection: work(self._tables(connection)))

    def _tables(self, connection: sqlite3.Connection) -> Tables:
        ((application,),) = connection.execute("PRAGMA application_id")
        ((version,),) = connection.execute("PRAGMA user_version")
        if application != APPLICATION_ID:
            raise InputError(f"{self._database.name}: {FOREIGN}")
        if version > SCHEMA_VERSION:
            raise InputError(
                f"{self._database.name}: a version {version} store needs a newer robotsfast"
            )
        if version == 1:
            return TablesV1(connection, self._database.signature())
        return TablesV2(connection) if version == 2 else Tables(connection)


def _reopen(path: str) -> Store:
    """Stored pickles call this by name."""
    return Store(path, create=False)


def _is_blank(connection: sqlite3.Connection) -> bool:
    return not connection.execute("SELECT 1 FROM sqlite_master").fetchall()


def _renewed(
    tables: Tables, renewals: list[tuple[str, HistoryEntry]]
) -> Iterator[tuple[str, HistoryEntry]]:
    histories = tables.histories([host for host, _ in renewals])
    for host, each in renewals:
        if copy := renewed(histories[host], each):
            yield host, copy._replace(body=b"".join(tables.bodies([copy.body])))


def _hosts_after(last: str, tables: Tables) -> tuple[list[str], str]:
    return tables.hosts_after(last, _HOSTS_PER_READ)


def _answers(tables: Tables, host: str, history: list[HistoryEntry]) -> list[Answer]:
    keys = {each.body for each in history}
    bodies = dict(zip(keys, tables.bodies(keys), strict=True))
    in_order = sorted(history, key=lambda each: (each.time, each.serial))
    return [each.answer(host, bodies[each.body]) for each in in_order]


def _some_answers(hosts: list[str], tables: Tables) -> tuple[int, list[Answer]]:
    """How many of `hosts` fit in a few megabytes, and their answers."""
    answers: list[Answer] = []
    size = done = 0
    for host, history in tables.histories(hosts).items():
        answers += (some := _answers(tables, host, history))
        size, done = size + sum(len(answer.body) for answer in some), done + 1
        if size > _BYTES_PER_READ:
            break
    return done, answers
