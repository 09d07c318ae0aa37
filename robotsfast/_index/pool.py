"""Pools of searchers, which run work against a complete index or one loaded on demand.

A searcher has one owner at a time. Idle ones are kept in a dict, and taken with one atomic `pop`.
So no call waits for another, and no lock can be held across a fork.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from robotsfast._core import (
    Completion,
    HostIndex,
    IndexSearcher,
    ReadySearchers,
    Robots,
    SingleQuery,
)
from robotsfast._index.empty import empty_index
from robotsfast._io.threads import importing, stop_if_abandoned
from robotsfast._types import Dialect

if TYPE_CHECKING:
    from robotsfast._index.finder import IndexFinder, MappedIndex
    from robotsfast._store.history import AnswerSource, Stamp

DEFAULT_CACHE_BYTES = 512 << 20
_MAX_IDLE_SEARCHERS = 64
# What a searcher may hold during a call, however small the budget.
_LEAST_WORKING_BYTES = 16 << 20

Work = Callable[[IndexSearcher], Completion]


class SearcherPool:
    """The searchers that are kept between calls, within `max_bytes`."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._working_bytes = min(max(max_bytes, _LEAST_WORKING_BYTES), 1 << 35)
        # For each, the source's stamp when it was last used, and its size. The oldest is first.
        self._idle: dict[IndexSearcher, tuple[Stamp, int]] = {}

    @property
    def size_bytes(self) -> int:
        return sum(size for _, size in list(self._idle.values()))

    def run(self, work: Work) -> None:
        """Call `work` until it is done. Each call must resume where the last one stopped."""
        raise NotImplementedError

    def _fitting(self, complete: HostIndex | None) -> list[tuple[IndexSearcher, tuple[Stamp, int]]]:
        """The idle searchers, newest first, of this complete index or else of growing ones."""
        return [
            (searcher, entry)
            for searcher, entry in reversed(self._idle.copy().items())
            if (searcher.index is complete if complete else not searcher.index.is_complete)
        ]

    def _take(self, complete: HostIndex | None) -> tuple[IndexSearcher, Stamp] | None:
        for searcher, _ in self._fitting(complete):
            if idle := self._idle.pop(searcher, None):
                return searcher, idle[0]
        return None

    def _give_back(self, searcher: IndexSearcher, stamp: Stamp, complete: HostIndex | None) -> None:
        """Keep the newest searchers that fit. Drop those of any other complete index."""
        self._idle[searcher] = stamp, searcher.size_bytes
        room = self._max_bytes
        for age, (each, (_, size)) in enumerate(reversed(list(self._idle.items()))):
            is_outdated = each.index.is_complete and each.index is not complete
            if is_outdated or size > room or age >= _MAX_IDLE_SEARCHERS:
                self._idle.pop(each, None)
            else:
                room -= size


class OneSitePool(SearcherPool):
    """Applies one site's files to every URL, each from its time on. Give the latest first."""

    def __init__(
        self, files: Mapping[float, Robots], dialect: Dialect, max_bytes: int = DEFAULT_CACHE_BYTES
    ) -> None:
        super().__init__(max_bytes)
        self._index = empty_index(dialect)
        self._index.hold_one_site(dict(files))

    def run(self, work: Work) -> None:
        idle = self._take(self._index)
        searcher = idle[0] if idle else IndexSearcher(self._index, self._working_bytes)
        work(searcher)
        self._give_back(searcher, None, self._index)


class SourcePool(SearcherPool):
    """Applies each URL's own site's file. Hosts are loaded only if no mapped index has them."""

    def __init__(
        self, source: AnswerSource, dialect: Dialect, max_bytes: int, finder: IndexFinder | None
    ) -> None:
        super().__init__(max_bytes)
        self._source, self._dialect, self.finder = source, dialect, finder
        self.ready: ReadySearchers | None = None

    def make_ready(
        self, ask: Callable[..., SingleQuery], read_time: Callable[[object], object]
    ) -> None:
        """Set `ready` to the idle searchers that are up to date, for calls on one URL."""
        # The watches start first, so they see any write that the stamp does not.
        watches = self.finder.watch_store() if self.finder else ()
        if self.finder and not watches:
            return
        stamp, mapped = self._source.read_stamp(), self.finder and self.finder.mapped
        ready = ReadySearchers(self._idle, watches, ask, read_time)
        for index in (mapped, None) if mapped else (None,):
            for searcher, entry in self._fitting(index and index.hosts)[:1]:
                if entry[0] == stamp:
                    ready.add(searcher, entry, entry[1], index and index.file.watch)
        self.ready = ready

    def run(self, work: Work) -> None:
        self.ready = None  # It would keep alive the searchers that this call drops.
        while True:
            stamp = self._source.read_stamp()
            mapped = self.finder.current(stamp) if self.finder else None
            completion = (
                self._run_mapped(work, mapped, stamp) if mapped else Completion.HOSTS_MISSING
            )
            if completion is Completion.HOSTS_MISSING:
                completion = self._run_on_demand(work, mapped, stamp)
            if completion is Completion.DONE:
                return

    def _catch_up(self, searcher: IndexSearcher, since: Stamp, stamp: Stamp) -> bool:
        """Tell a searcher which hosts were written to. False if the source cannot say."""
        if since == stamp:
            return True
        hosts = self._source.read(lambda snapshot: snapshot.hosts_written_since(since))
        if hosts is not None:
            searcher.mark_changed(hosts)
        return hosts is not None

    def _run_mapped(self, work: Work, mapped: MappedIndex, stamp: Stamp) -> Completion:
        searcher, since = self._take(mapped.hosts) or (
            IndexSearcher(mapped.hosts, self._working_bytes),
            mapped.file.first,
        )
        if not self._catch_up(searcher, since, stamp):
            return Completion.HOSTS_MISSING
        completion = work(searcher)
        self._give_back(searcher, stamp, mapped.hosts)
        return completion

    def _run_on_demand(self, work: Work, mapped: MappedIndex | None, stamp: Stamp) -> Completion:
        """Load hosts until the work is done, or until there is a newer index file."""
        idle = self._take(None)
        searcher = idle[0] if idle and self._catch_up(*idle, stamp) else self._new_searcher()
        while work(searcher) is not Completion.DONE:
            if searcher.size_bytes > self._working_bytes:
                searcher = self._new_searcher()
                work(searcher)  # It also lacks the twins that the last one had.
            answer_count = self._load(searcher, searcher.missing_hosts())
            if self.finder:
                self.finder.note_loaded(answer_count, mapped)
                if self.finder.mapped not in (mapped, None):
                    return Completion.HOSTS_MISSING
        self._give_back(searcher, stamp, mapped.hosts if mapped else None)
        return Completion.DONE

    def _new_searcher(self) -> IndexSearcher:
        return IndexSearcher(empty_index(self._dialect), self._working_bytes)

    def _load(self, searcher: IndexSearcher, hosts: list[str]) -> int:
        """Stops when the searcher is full, but not before the first URL's host and its twin."""
        with importing:
            from robotsfast._index.builder import IndexBuilder
        answer_count = site_count = 0
        for chunk in IndexBuilder(self._dialect).chunks(self._source, hosts):
            searcher.index.add(chunk)
            answer_count += chunk.row_count
            site_count += chunk.site_count
            stop_if_abandoned()
            if searcher.size_bytes > self._working_bytes and site_count >= 2:
                break
        return answer_count
