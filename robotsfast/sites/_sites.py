"""Verdicts for the URLs of many sites, each by its own robots.txt."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from robotsfast._agents import Agents
from robotsfast._core import (
    FAILED,
    UNREACHABLE_FILE,
    Robots,
    Verdict,
    distinct_origins,
    origin_key,
    parse,
    split_key,
)
from robotsfast._exclusions import read_lists
from robotsfast._index.finder import IndexFinder
from robotsfast._index.pool import DEFAULT_CACHE_BYTES, SourcePool
from robotsfast._io.files import StrPath
from robotsfast._query import Decisions, IfUnknown, Query, if_unknown, single_query
from robotsfast._store.answers import Answer
from robotsfast._store.history import Snapshot, winner
from robotsfast._store.memory import MemorySource
from robotsfast._store.remote import RemoteStore, open_store
from robotsfast._store.store import Store
from robotsfast._time_columns import AsOf, seconds_of_each
from robotsfast._times import Moment, seconds_until
from robotsfast._types import Dialect
from robotsfast._uses import Use
from robotsfast.sites._folder import FolderSource

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from robotsfast._core import _Urls

_Source = MemorySource | FolderSource | Store


class Sites:
    """The robots.txt of many sites, from {site: body} or from Answers.

    `exclude` names one or more exclusion lists, whose URLs are disallowed whatever their sites say.
    It can be shared between threads, used after a fork, and pickled.
    """

    #: How many URLs a caller that streams should pass at a time.
    batch_urls = 1 << 17

    def __init__(
        self,
        files: Mapping[str, bytes | str] | Iterable[Answer],
        *,
        dialect: Dialect = "standard",
        max_cache_bytes: int = DEFAULT_CACHE_BYTES,
        exclude: StrPath | Iterable[StrPath] | None = None,
    ) -> None:
        self._start(MemorySource(files), dialect, max_cache_bytes)
        self.exclusions = read_lists(exclude)

    @classmethod
    def open(
        cls,
        path: StrPath | Store,
        *,
        dialect: Dialect = "standard",
        max_cache_bytes: int = DEFAULT_CACHE_BYTES,
        exclude: StrPath | Iterable[StrPath] | None = None,
    ) -> Sites:
        """The sites of a store, local or remote, or of a folder of files named by site."""
        source: _Source
        if isinstance(path, Store):
            source = path
        else:
            source = FolderSource(os.fspath(path)) if os.path.isdir(path) else open_store(path)
        sites = cls.__new__(cls)
        sites._start(source, dialect, max_cache_bytes)
        sites.exclusions = read_lists(exclude)
        return sites

    def _start(self, source: _Source, dialect: Dialect, max_cache_bytes: int) -> None:
        parse(b"", dialect)
        if max_cache_bytes < 0:
            raise ValueError("max_cache_bytes must not be negative")
        self.dialect, self.max_cache_bytes = dialect, max_cache_bytes
        finder = IndexFinder(source, dialect) if isinstance(source, Store) else None
        # These three are for the rest of the package.
        self.source, self.has_dates = source, not isinstance(source, FolderSource)
        self.searchers = SourcePool(source, dialect, max_cache_bytes, finder)

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = {"dialect": self.dialect, "max_cache_bytes": self.max_cache_bytes}
        state: dict[str, Any] = {"exclusions": self.exclusions} if self.exclusions else {}
        if isinstance(self.source, MemorySource):
            return partial(Sites, **options), (self.source.answers(),), state or None
        # Tools that cache results by an argument's pickle must see it change with the answers.
        return partial(Sites.open, **options), (self.path,), state | {"_pickled_stamp": self.stamp}

    @property
    def path(self) -> str | None:
        """The store or folder that it reads, if it reads one."""
        if isinstance(self.source, RemoteStore):
            return self.source.address
        return None if isinstance(self.source, MemorySource) else self.source.path

    @property
    def store(self) -> Store | None:
        """The store that it reads, if it reads one."""
        return self.source if isinstance(self.source, Store) else None

    @property
    def stamp(self) -> str | None:
        """Text that changes whenever its store or folder does; None if it has neither."""
        if isinstance(self.source, FolderSource):
            return self.source.fingerprint()
        return self.source.stamp if isinstance(self.source, Store) else None

    @property
    def cache_bytes(self) -> int:
        """How much of `max_cache_bytes` is in use."""
        return self.searchers.size_bytes

    def judge(
        self,
        urls: _Urls,
        agents: Agents | None = None,
        workers: int = 1,
        *,
        use: Use | None = None,
        as_of: AsOf = None,
        other_scheme: bool = False,
    ) -> bytearray:
        """`verdicts` without NumPy."""
        query = Query(self, agents, use=use, unknown=if_unknown(other_scheme), workers=workers)
        return query.verdicts(urls, as_of)

    def verdicts(
        self,
        urls: _Urls,
        agents: Agents | None = None,
        workers: int = 1,
        *,
        use: Use | None = None,
        as_of: AsOf = None,
        other_scheme: bool = False,
    ) -> NDArray[np.uint8]:
        """A Verdict for each URL. It is allowed if every agent may fetch it, and `use` is granted.

        `as_of` is one time, or one for each URL. With `other_scheme`, a URL of an unknown origin
        goes by its host's file under the other scheme, if that is held.
        """
        import numpy as np

        codes = self.judge(urls, agents, workers, use=use, as_of=as_of, other_scheme=other_scheme)
        return np.frombuffer(codes, np.uint8)

    def allowed(
        self,
        url: str | bytes,
        agents: Agents | None = None,
        unknown: IfUnknown = "error",
        *,
        use: Use | None = None,
        as_of: Moment | None = None,
    ) -> bool:
        """`allowed_many` for one URL."""
        if ready := self.searchers.ready:
            found = ready.allowed(url, agents, unknown, use, as_of, self.exclusions)
            if found is not None:
                return found
        codes = Query(self, agents, use=use, unknown=unknown).allowed_bytes([url], as_of)
        self.searchers.make_ready(single_query, seconds_of_each)
        return bool(codes[0])

    def allowed_many(
        self,
        urls: _Urls,
        agents: Agents | None = None,
        unknown: IfUnknown = "error",
        workers: int = 1,
        *,
        use: Use | None = None,
        as_of: AsOf = None,
    ) -> NDArray[np.bool_]:
        """Whether each URL is allowed. `unknown` is for sites with no answer."""
        return Query(self, agents, use=use, unknown=unknown, workers=workers).allowed(urls, as_of)

    def decide(
        self,
        urls: _Urls,
        agents: Agents | None = None,
        workers: int = 1,
        *,
        use: Use | None = None,
        as_of: AsOf = None,
        other_scheme: bool = False,
    ) -> Decisions:
        """Verdicts with their evidence.

        The rule is that of the first agent refused; else a preference that refuses; else the first
        agent's.
        """
        query = Query(self, agents, use=use, unknown=if_unknown(other_scheme), workers=workers)
        return query.decide(urls, as_of)

    def prepare(
        self, agents: Agents | None = None, *, use: Use | None = None, history: bool = False
    ) -> str | None:
        """Write a store's index unless it is up to date, and return its path.

        One index serves every agent, use and time, so the arguments make no difference.
        """
        return self.searchers.finder.prepare() if self.searchers.finder else None

    def robots(self, url: str | bytes, as_of: Moment | None = None) -> Robots | None:
        """The robots.txt that governs a URL, read afresh; None if its site is unknown.

        A site that could not answer gets a file that disallows everything.
        """
        scheme, host = split_key(origin_key(url) or "")
        time = None if as_of is None else seconds_until(as_of)

        def read(snapshot: Snapshot) -> bytes | None:
            best = winner(snapshot.histories([host])[host], scheme, time)
            if best is None or best.authority == FAILED:
                return best and UNREACHABLE_FILE
            return b"".join(snapshot.bodies([best.body]))

        body = self.source.read(read)
        return None if body is None else parse(body, self.dialect)

    def origins(self, urls: _Urls) -> list[str]:
        """The distinct origins of `urls`, as `origin_key` spells them, in order of appearance."""
        return distinct_origins(urls)

    def unknown_origins(self, urls: _Urls) -> list[str]:
        """Those of `origins(urls)` that no answer is held for, less any wholly excluded."""
        origins = distinct_origins(urls)
        verdicts = self.judge(origins, "*")
        unknown = Verdict.UNKNOWN, Verdict.INVALID  # As a URL, the key "intranet" is invalid.
        return [key for key, code in zip(origins, verdicts, strict=True) if code in unknown]

    def forget(self) -> None:
        """Read a folder afresh, and free the whole cache."""
        source = (
            FolderSource(self.source.path) if isinstance(self.source, FolderSource) else self.source
        )
        self._start(source, self.dialect, self.max_cache_bytes)
