"""A store's SQLite file: connecting to it, and reading and writing it in transactions.

SQLite's write-ahead log keeps two files beside the store, owned by whoever opens it first. If that
were another user, the store's owner could no longer write. So a "guest", a user who does not own
the store or cannot write there, never creates them. While there is no log, a guest opens the store
as immutable, and repeats a read if the file changed during it.

Nothing ties a log to its store, so SQLite would replay a killed writer's log into a backup that was
copied over the store. Our writers always leave the log newer than the store. If it is older, the
two get an integrity check before anything can merge them.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from robotsfast._core import FileWatch
from robotsfast._errors import InputError
from robotsfast._io.databases import database_uri
from robotsfast._io.files import StrPath
from robotsfast._io.forks import ForkLock
from robotsfast._store import wal_index

FOREIGN = "not a robotsfast store ('robotsfast sites add STORE SOURCE' makes one)"
_BUSY_SECONDS = 60
_CACHE_KIB = 32 << 10
_CHECK_STEPS = 100_000
_CHECK_ERRORS = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_INTERRUPT
# SQLite write-locks the 510 bytes from here before it deletes the log, and its readers share them.
# We lock only the first, so that unlocking it leaves our own reader's lock on the rest.
_SHARED_BYTE = (1 << 30) + 2

# By device and inode. They are never closed, since closing any descriptor of a file drops all the
# process's locks on it.
_descriptors: dict[tuple[int, ...], int] = {}

Result = TypeVar("Result")


class WriteError(InputError):
    """The store could not be written. What was to be written is not at fault."""


class Database:
    """One connection, shared by threads under a lock. It reconnects if the file is replaced."""

    def __init__(self, path: StrPath) -> None:
        self._connection: sqlite3.Connection | None = None
        self._mode, self._connections_made = "", 0
        self._opened: tuple[int, ...] = ()
        self._watches: tuple[FileWatch, ...] = ()
        # A connection must not cross a fork, even unused: SQLite would take the parent's file
        # locks for the child's own.
        self._guard = ForkLock(before_fork=self.close)
        self.path, self.name = os.path.realpath(path), os.fspath(path)

    def __del__(self) -> None:
        self.close()

    def close(self) -> None:
        with self._guard.lock:
            self._end_watches()
            if self._connection:
                self._connection.close()
                self._connection = None
                wal_index.close_deleted()

    def signature(self) -> tuple[int, ...]:
        """The file's device, inode, size and mtime; then its log's size and mtime, unless empty."""
        file = os.stat(self.path)
        signature = file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns
        with suppress(FileNotFoundError):
            if (log := os.stat(self.path + "-wal")).st_size:
                return *signature, log.st_size, log.st_mtime_ns
        return signature

    def version(self) -> object:
        """A value that changes with any commit, and costs less than a read."""
        with self._using():
            connection = self._connect(writing=False)
            ((of_others,),) = connection.execute("PRAGMA data_version").fetchall()
            return self._connections_made, connection.total_changes, of_others

    def watch(self) -> tuple[FileWatch, ...]:
        """Watches, one of which sees any later commit or replacement. Empty if none can."""
        with self._using(), suppress(OSError):
            if self._watches and all(each.is_unchanged() for each in self._watches):
                return self._watches
            self._end_watches()
            file, log = FileWatch(self.path), FileWatch(self.path + "-wal")
            if not file.is_unchanged():  # As on Windows.
                return ()
            connection = self._connect(writing=False)
            if self._mode == "immutable=1":
                self._watches = file, log
            elif _uses_log(connection):
                self._watches = file, wal_index.watch_commits(self.path)
            return self._watches
        return ()

    def _end_watches(self) -> None:
        for each in self._watches:
            each.end()
        self._watches = ()

    def read(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """The result of `work` on one state of the file. It may be called more than once."""
        with self._using():
            while True:
                connection = self._connect(writing=False)
                try:
                    with connection:
                        connection.execute("BEGIN")
                        result = work(connection)
                except Exception:
                    if self._mode != "immutable=1" or self._is_current():
                        raise
                else:
                    if self._mode != "immutable=1" or self._is_current():
                        return result

    @contextmanager
    def writing(self, other: str | None = None) -> Iterator[sqlite3.Connection]:
        """A transaction, committed whole or not at all. It can read the database at URI `other`."""
        with self._using(WriteError), ExitStack() as attached:
            with self._connect(writing=True) as connection:
                _execute_when_free(connection, "BEGIN IMMEDIATE")  # It would lock `other` too.
                if other:
                    connection.execute("ATTACH ? AS other", (other,))
                    attached.callback(connection.execute, "DETACH other")
                    connection.execute(f"PRAGMA other.cache_size = -{_CACHE_KIB}")
                yield connection
            self._touch_log()  # A commit may end by copying the log into the store.

    def reader_uri(self) -> str:
        """For a second connection that reads the store while a `read` is under way."""
        mode = self._mode if self._mode == "immutable=1" else "mode=ro"
        return database_uri(self.path, mode)

    def create(self, page_bytes: int) -> None:
        """Make an empty database with a write-ahead log, unless another process has."""
        with self._using():
            self._open("mode=rwc").execute(f"PRAGMA page_size = {page_bytes}")
            _execute_when_free(self._connect(writing=True), "PRAGMA journal_mode = WAL")

    def shrink(self) -> None:
        """VACUUM the store, unless it is busy or the disk is too full."""
        with self._using(), suppress(sqlite3.OperationalError):
            self._connect(writing=True).execute("VACUUM")
            self._touch_log()

    @contextmanager
    def _using(self, failure: type[InputError] = InputError) -> Iterator[None]:
        with self._guard.lock:
            try:
                yield
            except sqlite3.Error as error:
                foreign = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_NOTADB
                raise failure(f"{self.name}: {FOREIGN if foreign else error}") from error
            except FileNotFoundError as error:
                raise failure(f"{self.name}: {error.strerror}") from error

    def _is_current(self) -> bool:
        if self._mode == "immutable=1":
            return self.signature() == self._opened
        file = os.stat(self.path)
        return (file.st_dev, file.st_ino) == self._opened[:2]

    def _connect(self, writing: bool) -> sqlite3.Connection:
        if self._connection and self._is_current() and not (writing and "rw" not in self._mode):
            return self._connection
        if self._log_is_older():
            self._check_with_log()
        signature = self.signature()
        can_write = all(os.access(each, os.W_OK) for each in (self.path, Path(self.path).parent))
        if writing and not can_write:
            raise WriteError(f"{self.name}: the store, or its folder, is read-only")
        user = os.geteuid() if hasattr(os, "geteuid") else 0  # What root makes, it gives the owner.
        if writing or (can_write and user in (0, os.stat(self.path).st_uid)):
            return self._open("mode=rw", signature)
        if not signature[4:]:
            return self._open("immutable=1", signature)
        self.close()
        with _keeping_log(self.path, signature[:2]):
            signature = self.signature()
            return self._open("mode=ro" if signature[4:] else "immutable=1", signature)

    def _log_is_older(self) -> bool:
        try:
            file, log = os.stat(self.path), os.stat(self.path + "-wal")
        except FileNotFoundError:
            return False
        # `cp -p` and `mv` keep a file's mtime.
        return log.st_size > 0 and max(file.st_mtime_ns, file.st_ctime_ns) > log.st_mtime_ns

    def _touch_log(self) -> None:
        with suppress(OSError):
            os.utime(self.path + "-wal")

    def _check_with_log(self) -> None:
        """Raise unless the store and its log pass an integrity check together. It only reads."""
        with _keeping_log(self.path, self.signature()[:2]):
            try:
                connection = self._open("mode=ro")
                # If a live writer was only checkpointing, it soon touches the log, which ends the
                # check.
                connection.set_progress_handler(lambda: not self._log_is_older(), _CHECK_STEPS)
                is_sound = connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in _CHECK_ERRORS:
                    raise
                is_sound = not self._log_is_older()
            finally:
                self.close()
        if not is_sound:
            raise InputError(
                f"{self.name}: it was replaced while the old store's -wal file was beside it, and "
                f"the two do not fit; to use the new store, delete {self.name}-wal and "
                f"{self.name}-shm"
            )
        self._touch_log()

    def _open(self, mode: str, signature: tuple[int, ...] = ()) -> sqlite3.Connection:
        self.close()
        self._connection = connection = sqlite3.connect(
            database_uri(self.path, mode),
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            uri=True,
        )
        self._connections_made += 1
        self._mode, self._opened = mode, signature or self.signature()
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        return connection


def _uses_log(connection: sqlite3.Connection) -> bool:
    """If so, the log and its index stay in place until the connection is closed."""
    connection.execute("PRAGMA data_version").fetchall()  # The first read opens them.
    return connection.execute("PRAGMA journal_mode").fetchall() == [("wal",)]


def _execute_when_free(connection: sqlite3.Connection, statement: str) -> None:
    """Retry while the store is busy. SQLite could wait, but Ctrl-C cannot interrupt it."""
    deadline = time.monotonic() + _BUSY_SECONDS
    connection.execute("PRAGMA busy_timeout = 100")
    try:
        while True:
            try:
                connection.execute(statement)
                return
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline:
                    raise
            time.sleep(0.01)
    finally:
        connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")


@contextmanager
def _keeping_log(path: str, identity: tuple[int, ...]) -> Iterator[None]:
    """Stop the owner deleting the log while a guest connects, or the guest would recreate it."""
    if os.name != "posix" or not os.access(Path(path).parent, os.W_OK):
        yield
        return
    import fcntl

    if identity not in _descriptors:
        _descriptors[identity] = os.open(path, os.O_RDONLY)
    fcntl.lockf(_descriptors[identity], fcntl.LOCK_SH, 1, _SHARED_BYTE)
    try:
        yield
    finally:
        fcntl.lockf(_descriptors[identity], fcntl.LOCK_UN, 1, _SHARED_BYTE)
