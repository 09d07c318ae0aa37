"""Filtering rows: read in batches, evaluate on threads, write in order."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from robotsfast._core import EXCLUDED, Matcher, Robots, UrlCandidates, pick, screen, url_candidates
from robotsfast._errors import FetchError, InputError, UnreadableError
from robotsfast._evidence import evidence_columns
from robotsfast._io.files import StrPath
from robotsfast._io.threads import Ordered
from robotsfast._query import Query, Rules
from robotsfast.filter._open import ReadOptions, open_source
from robotsfast.filter._output import Output
from robotsfast.filter._screening import (
    BatchVerdicts,
    check_lines,
    choose_strictest,
    clear_evidence_of_invalid,
    screened,
)
from robotsfast.filter._settings import DEFAULT_POLICIES, Settings
from robotsfast.filter._stats import CODES, Stats
from robotsfast.filter.formats._source import RowBatch, RowSource

if TYPE_CHECKING:
    from robotsfast._core import _Urls
    from robotsfast._fetch.fetcher import Fetcher
    from robotsfast._time_columns import Seconds
    from robotsfast.sites import Sites

_FEW_ROWS, _FEW_BYTES = 64, 1 << 12


class OutputTarget(NamedTuple):
    """The output stream, and its file name, whose suffix limits the format."""

    stream: io.BufferedIOBase
    name: StrPath


class _FilteredBatch(NamedTuple):
    rendered: Any
    stats: Stats
    # The rows' verdicts, weights and times, if a report wants them.
    for_report: tuple[BatchVerdicts, Any, Any] | None


def _is_quick(source: RowSource, batch: RowBatch | bytes) -> bool:
    """Whether a thread would gain nothing. Parquet's batches are large, but quick to evaluate."""
    if isinstance(batch, bytes):
        return len(batch) < _FEW_BYTES
    return source.format == "parquet" or len(batch.rows) < _FEW_ROWS


class FilterJob:
    """Rules and settings, checked, which can be run on any number of inputs."""

    def __init__(self, rules: Rules, settings: Settings, fetcher: Fetcher | None = None) -> None:
        settings.check()
        self._query = query = Query(
            rules,
            settings.agents,
            use=settings.use,
            as_of=None if settings.time is None else settings.as_of,
            unknown="allow" if settings.unknown == "allow" else "disallow",
            extended_codes=True,
            exclusions=settings.exclusions,
        )
        if settings.time_column is not None:
            query.require_dates()
        self.rules, self.settings, self.fetcher = rules, settings, fetcher
        self.sites = None if isinstance(rules, Robots | Matcher) else cast("Sites", rules)
        for name in ("unreachable", "inconclusive") if self.sites is None else ():
            if getattr(settings, name) != DEFAULT_POLICIES[name]:
                raise InputError(f"--{name} is for the answers of --sites, not for one robots.txt")
        self.agents, self.dialect = query.agents, query.dialect
        self._fetched = None
        if self.sites is not None and fetcher:
            from robotsfast._fetch.report import FetchReport
            from robotsfast._store.remote import refuse_if_remote

            refuse_if_remote(self.sites.path)
            if self.sites.store is None:
                raise InputError(
                    "fetched files are kept in a store: give one, not a folder or a mapping"
                )
            self._fetched = FetchReport()
        # Tables for `translate`, by code.
        self._verdicts = bytes(map(settings.verdict, CODES)).ljust(256)
        self._treated_as = bytes(map(settings.treated_as, CODES)).ljust(256)
        self._is_kept = bytes(settings.total_for(code) == "kept" for code in CODES).ljust(256)

    def stamp(self) -> str:
        """Text that changes whenever the rules do."""
        import pickle
        from hashlib import sha256

        stamp = self.sites.stamp if self.sites is not None else None
        return stamp or sha256(pickle.dumps(self.rules, 5)).hexdigest()[:32]

    def notes_on_fetching(self) -> list[str]:
        return self._fetched.lines() if self._fetched else []

    def new_stats(self) -> Stats:
        stats = Stats()
        if self.settings.itemizes:
            from robotsfast.filter._breakdown import Breakdown

            stats.breakdown = Breakdown()
        return stats

    def _read_options(
        self, on_pause: Callable[[], None], tell: Callable[[str], object], workers: int
    ) -> ReadOptions:
        settings = self.settings
        extras = tuple(each for each in (settings.time_column, settings.weight) if each is not None)
        return ReadOptions(
            column=settings.column,
            encoding=settings.encoding,
            format=settings.format,
            fetcher=self.fetcher,
            on_pause=on_pause,
            tell=tell,
            workers=workers,
            extras=extras,
        )

    def _cells(self, source: RowSource, extras: Sequence[Any]) -> tuple[Seconds | None, Any, int]:
        """A batch's times and weights, or None for either, and how many rows have no weight."""
        settings, times, weights, unweighed = self.settings, None, None, 0
        if extras:
            from robotsfast.filter._cells import times_in, weights_in

            if settings.time_column is not None:
                times = times_in(source.name, settings.time_column, extras[0])
            if settings.weight is not None:
                weights, unweighed = weights_in(
                    source.name, settings.weight, extras[-1], source.separator
                )
        return times, weights, unweighed

    def try_reading(self, path: str) -> bool:
        """Whether an input holds anything. Raises if the settings do not fit its first rows."""
        with open_source(path, self._read_options(lambda: None, lambda _: None, 1)) as source:
            for batch in source.batches():
                self._cells(source, source.split(batch).extras)
                if source.has_every_column():
                    break
            return not source.is_empty

    def _fetch_sites_of(self, urls: _Urls) -> None:
        if self.sites and self.sites.store is not None and self.fetcher and self._fetched:
            from robotsfast._fetch.fetcher import fetch_batch

            wanted = screened(urls)
            if self.settings.exclusions:  # No answer could change those, so nobody is asked.
                is_excluded = bytes(code == EXCLUDED for code in self._query.verdicts(wanted))
                wanted = pick(wanted, is_excluded, False, len(wanted))
            fetch_batch(self.fetcher, self.sites.store, wanted, self._fetched)

    def _choose_candidates(
        self, source: RowSource, urls: UrlCandidates, times: Seconds | None
    ) -> list[int]:
        """Choose one URL candidate for each row. Returns the rows where it is not the first."""
        self._fetch_sites_of(urls.rivals)
        if times is not None:
            times = times._replace(values=times.values[urls.rival_rows])
        verdicts = self._query.verdicts(urls.rivals, times)
        if self.sites is None:
            screen(urls.rivals, verdicts)
        return choose_strictest(source, urls, verdicts.translate(self._treated_as))

    def _evaluate(self, source: RowSource, rows: _Urls, times: Seconds | None) -> BatchVerdicts:
        """Evaluate each row, as of its time if there are `times`."""
        urls = url_candidates(rows, ord(source.doubtful_separator or b"\0"))
        self._fetch_sites_of(urls)
        overruled = []
        if isinstance(urls, UrlCandidates) and urls.rivals:
            overruled = self._choose_candidates(source, urls, times)
        found, annotates = None, self.settings.annotate
        if annotates or self.settings.itemizes:
            found = self._query.decide(urls, times, origins=annotates)
        codes = bytearray(found.verdicts) if found else self._query.verdicts(urls, times)
        authorities = screen(urls, codes) if self.sites is None else []  # Sites screen their own.
        if found:
            found.verdicts[:] = codes.translate(self._verdicts)
            clear_evidence_of_invalid(found, codes)
        return BatchVerdicts(urls, codes, found, overruled, authorities)

    def _filter_batch(
        self, source: RowSource, batch: RowBatch | bytes, writes: bool
    ) -> _FilteredBatch:
        settings, (urls, rows, extras) = self.settings, source.split(batch)
        times, weights, unweighed = self._cells(source, extras)
        result = self._evaluate(source, urls, times)
        if result.urls is not urls:  # Otherwise they are known to be ASCII.
            check_lines(source, batch, urls)
        stats = Stats.of_batch(urls, result, weights)
        stats.unweighed = unweighed
        seconds = None if times is None else times.values
        stats.untimed = 0 if seconds is None else int((seconds != seconds).sum())
        kept, evidence = result.codes.translate(self._is_kept), result.evidence
        rendered = writes and source.render(rows, kept, evidence if settings.annotate else None)
        for_report = (result, weights, seconds) if settings.itemizes else None
        return _FilteredBatch(rendered, stats, for_report)

    def run(
        self,
        inputs: Sequence[tuple[str, io.BufferedReader | None]],
        target: OutputTarget | None,
        workers: int,
        progress: Callable[[int], object] | None,
        check: Callable[[Stats], object] = lambda _: None,
    ) -> Stats:
        """Filter each path, whose file may be open already. With no target, rows are only counted.

        `check` may raise to keep the output from being finished.
        """
        settings, stats = self.settings, self.new_stats()
        # Batches that fetch run one at a time, so that no site is fetched twice.
        threads = workers if workers > 1 and not self._fetched else 0
        with ExitStack() as stack:
            paths = [path for path, _ in inputs]
            added = evidence_columns(self._query.has_sites) if settings.annotate else ()
            out = target and Output(target.stream, target.name, added, stack, paths)

            def take(done: _FilteredBatch) -> None:
                if out:
                    out.write(done.rendered)
                stats.add(done.stats)
                if stats.breakdown and done.for_report:
                    stats.breakdown.count(*done.for_report)
                if progress:
                    progress(sum(stats.rows))

            ordered = stack.enter_context(Ordered(take, threads))

            def catch_up() -> None:
                ordered.drain()
                if target:
                    target.stream.flush()

            def finish_batches(kind: object, error: BaseException | None, _: object) -> None:
                if isinstance(error, FetchError | UnreadableError):  # The rows before it are sound.
                    ordered.drain()

            stack.push(finish_batches)
            options = self._read_options(catch_up, partial(stats.note, ""), workers)
            for path, file in inputs:
                with open_source(path, options, file) as opened:
                    if opened.is_empty:
                        continue
                    for note in opened.notes:
                        stats.note(opened.name, note)
                    source = out.admit(opened) if out else opened
                    for batch in source.batches():
                        work = partial(self._filter_batch, source, batch, writes=bool(out))
                        if _is_quick(source, batch):
                            ordered.drain()
                            take(work())
                        else:
                            ordered.submit(work)
                        del batch, work  # Free its rows before the next are read.
            ordered.drain()
            check(stats)
        return stats
