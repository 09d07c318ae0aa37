"""Finding a store's index file, beside the store or in the cache folder, and deciding to build one.

A job builds one once it has loaded a sixteenth of the store's answers, and at least 2,000. Building
costs about half as much as loading them all.
"""

import os
import warnings
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from robotsfast._core import INDEX_MAGIC, FileWatch, HostIndex
from robotsfast._errors import InputError, TooLargeError
from robotsfast._index.file import IndexFile, write_index
from robotsfast._io.cache import cache_folder, trim_cache
from robotsfast._io.databases import open_file
from robotsfast._io.forks import ForkLock
from robotsfast._io.threads import importing, stop_if_abandoned
from robotsfast._store.store import Store
from robotsfast._types import Dialect

_SUFFIX = ".index"
_SHARE_LOADED = 16
_LEAST_ANSWERS = 2000
# After loading this many answers, a job checks whether another has built the index.
_ANSWERS_BETWEEN_CHECKS = 1000


class MappedIndex(NamedTuple):
    hosts: HostIndex
    file: IndexFile


class IndexFinder:
    """Threads may share it. If they race, a file is only looked for twice."""

    def __init__(self, store: Store, dialect: Dialect) -> None:
        self._store, self._dialect = store, dialect
        # A store may be a link, as in a download cache, with its index beside the link or the file.
        self._beside = list({path + _SUFFIX: None for path in (store.given_path, store.path)})
        self.mapped: MappedIndex | None = None
        self._mapping = ForkLock()  # No other lock may be taken while it is held.
        self._stamp: object = None  # The store's stamp when `mapped` was last checked.
        self._damaged: set[tuple[int, ...]] = set()
        self._loaded = 0
        self._may_build = True

    def current(self, stamp: object) -> MappedIndex | None:
        """The index for the store, whose stamp the caller has just read."""
        mapped = self.mapped
        if mapped and not mapped.hosts.verify():
            self._damaged.add(mapped.file.state)
            self._map_newest()
        elif self._stamp is None or (
            mapped and stamp != self._stamp and not self._store.read(mapped.file.serves)
        ):
            self._map_newest()
        self._stamp = stamp
        return self.mapped

    def watch_store(self) -> tuple[FileWatch, ...]:
        return self._store.watch()

    def note_loaded(self, answer_count: int, tried: MappedIndex | None) -> None:
        """Count answers that were loaded on demand, and build an index once there are enough.

        `tried` is the index that the caller had. What it lacked does not count against a later one.
        """
        if self.mapped not in (tried, None):
            return
        before, self._loaded = self._loaded, self._loaded + answer_count
        if before // _ANSWERS_BETWEEN_CHECKS != self._loaded // _ANSWERS_BETWEEN_CHECKS:
            self._map_newest()
        if not self._may_build or self._loaded < _LEAST_ANSWERS:
            return
        if self._loaded >= self._answer_count() // _SHARE_LOADED and (path := self._cache_path()):
            try:
                self._build(path, tried)
            except TooLargeError as error:
                self._may_build = False
                warnings.warn(f"{error}; going on without one, which is slower", stacklevel=1)
            except (OSError, MemoryError):  # There is no room. Sites go on being loaded on demand.
                self._may_build = False

    def prepare(self) -> str:
        """Ensure an intact, up-to-date index, beside the store if possible. Returns its path."""
        path = self._beside[0]
        if self._is_up_to_date(path):
            return path
        if os.access(os.path.dirname(path), os.W_OK):
            _refuse_other_file(path)
        elif not (path := self._cache_path() or ""):
            raise InputError(f"{self._store.path}: neither its folder nor a cache can be written")
        self._build(path, is_forced=True)
        return path

    def _answer_count(self) -> int:
        return self._store.read(lambda tables: tables.answer_count())

    def _cache_path(self) -> str | None:
        """Where to build in the cache. The name's only job is to replace the store's last index."""
        name = sha256(repr((self._store.path, self._dialect)).encode()).hexdigest()[:32]
        return (folder := cache_folder()) and os.path.join(folder, name + _SUFFIX)

    def _open(self, path: str) -> IndexFile | None:
        with suppress(OSError, ValueError):
            file = IndexFile(path, self._dialect)
            if file.state not in self._damaged and self._store.read(file.serves):
                return file
        return None

    def _map_newest(self) -> None:
        """Map the newest file that serves the store."""
        paths = [*self._beside]
        # A small store has one in the cache only if it was asked about many unknown sites.
        is_large_job = self.mapped or max(self._answer_count(), self._loaded) >= _LEAST_ANSWERS
        if is_large_job and (folder := cache_folder()):
            with suppress(OSError):
                paths += [each.path for each in os.scandir(folder) if each.name.endswith(_SUFFIX)]
        files = filter(None, map(self._open, paths))
        for file in sorted(files, key=lambda each: -each.first[-1]):
            with self._mapping.lock:  # Each mapping counts as memory in use, so threads share one.
                if ((mapped := self.mapped) and mapped.file.state == file.state) or self._map(file):
                    return
        self.mapped = None

    def _map(self, file: IndexFile) -> MappedIndex | None:
        try:
            mapped = self.mapped = MappedIndex(file.map(), file)
        except ValueError:
            self._damaged.add(file.state)
            return None
        except OSError:  # As under `ulimit -v`. A new file would fare no better.
            self._may_build = False
            return None
        self._loaded = 0
        if file.path not in self._beside:
            file.mark_as_used()
        return mapped

    def _is_up_to_date(self, path: str) -> bool:
        file = self._open(path)
        if not file or file.first != self._store.read_stamp():
            return False
        mapped = self._map(file)
        return bool(mapped and mapped.hosts.verify_whole())

    def _build(self, path: str, tried: MappedIndex | None = None, is_forced: bool = False) -> None:
        """Build it, or wait for the thread or process that is doing so."""
        with importing:
            from filelock import FileLock, Timeout
        lock = FileLock(f"{path}.lock")
        while not lock.is_locked:
            stop_if_abandoned()
            with suppress(Timeout):
                lock.acquire(timeout=0.2)
        try:
            self._map_newest()
            if not (self._is_up_to_date(path) if is_forced else self.mapped not in (tried, None)):
                write_index(self._store, self._dialect, path)
                self._map_newest()
        except TooLargeError as error:
            raise TooLargeError(f"{self._store.path}: too large, since {error}") from None
        finally:
            self._loaded = 0
            with suppress(OSError):  # Anyone still waiting for the lock will find the index.
                os.unlink(lock.lock_file)
            lock.release()
        if path not in self._beside:
            trim_cache(path)


def _refuse_other_file(path: str) -> None:
    with suppress(FileNotFoundError), open_file(path) as file:
        if not INDEX_MAGIC.startswith(file.read(len(INDEX_MAGIC))):
            raise InputError(f"{path}: it is not an index, so it is not replaced; delete it first")
