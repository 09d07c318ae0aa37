"""A run over shards: what is still to do, doing it, and adding up every shard's record."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing
from hashlib import sha256
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from robotsfast import __version__
from robotsfast._errors import InputError, UnreadableError
from robotsfast._io.threads import run_in_order
from robotsfast._text import counted
from robotsfast.inputs._finding import Found, Input
from robotsfast.inputs._job import Job
from robotsfast.inputs._open import is_address
from robotsfast.inputs._places import is_remote, place_of
from robotsfast.inputs._tally import FilterReport
from robotsfast.inputs.shards._ledger import Ledger
from robotsfast.inputs.shards._shard import Shard, run_shard

if TYPE_CHECKING:
    from robotsfast.inputs.report._document import Reporter

# Less work than this is done before other processes could start. A file costs about as much to
# open, write and record as this many of its bytes do to filter.
_LEAST_BYTES_FOR_PROCESSES = 16 << 20
_BYTES_PER_FILE = 128 << 10
_REMOTE_LOOKUPS = 16


class ShardProgress(NamedTuple):
    """The shards that have ended, out of how many; this run's rows; and the time left, if known."""

    done: int
    shards: int
    rows: int
    seconds_left: float | None


def _place(path: str) -> str:
    """Links are left as they are, since the output mirrors the tree as it is seen."""
    return place_of(path)[1:] if is_remote(path) else os.path.abspath(path)


def _output_names(inputs: list[Input]) -> dict[str, Input]:
    """Each input by its path below the deepest folder that holds all that was named."""
    for each in inputs:
        if each.path == "-" or is_address(each.path):
            raise InputError("an output folder needs files, folders or globs as its inputs")
    top = os.path.commonpath([_place(each.root) for each in inputs])
    named: dict[str, Input] = {}
    for each in inputs:
        name = os.path.relpath(_place(each.path), top)
        if os.pardir in name.split(os.sep):
            raise InputError(f"{each.path}: its output would lie outside the output folder")
        first = named.setdefault(name, each)
        if first.path != each.path and (is_remote(first.path) or is_remote(each.path)):
            raise InputError(f"{first.path} and {each.path} would have the same output")
    return named


def _refuse_overwriting(ledger: Ledger, names: list[str], sources: list[str]) -> None:
    taken = set(map(place_of, sources))
    folders = tuple(os.path.join(each, "") for each in taken if os.path.isdir(each))
    for path in map(ledger.path, names):
        if (place := place_of(path)) in taken or place.startswith(folders):
            raise InputError(f"{path}: the output file is also an input; name another folder")


def _plan(job: Job, ledger: Ledger, named: dict[str, Input]) -> list[Shard]:
    """The shards whose output or record is missing or out of date."""
    settings = job.settings
    for_rows = settings._replace(agents=job.agents, weight=None, itemizes=False)
    common = repr((__version__, for_rows, job.dialect, job.stamp()))

    def needed(item: tuple[int, tuple[str, Input]]) -> Shard | None:
        number, (name, source) = item
        key = sha256(f"{common} {source.state}".encode()).hexdigest()
        # Fetching may change the answers of any shard's sites.
        record = None if job.fetcher else ledger.record(name)
        if record is None or record.rows_key != key:
            return Shard(number, source, name, key)
        is_enough = settings.weight in (None, record.weight) and not settings.itemizes
        if is_enough or (record.weight == settings.weight and record.tables is not None):
            return None
        return Shard(number, source, name, key, writes=False)

    found: list[Shard | None] = []
    threads = _REMOTE_LOOKUPS if ledger.is_remote else 1
    run_in_order(needed, enumerate(named.items()), found.append, threads)
    return [shard for shard in found if shard]


def _refuse_unfit_settings(job: Job, ledger: Ledger, named: dict[str, Input]) -> None:
    """Raise if they fit none of the first, middle and last shards, as a mistyped column does not.

    Every shard would fail, and lose its earlier output.
    """
    names = [name for name, each in named.items() if each.size]  # A pipe can be read only once.
    errors = []
    for name in dict.fromkeys([*names[:1], *names[len(names) // 2 :][:1], *names[-1:]]):
        try:
            if not _plan(job, ledger, {name: named[name]}) or job.try_reading(named[name].path):
                return
        except UnreadableError:
            pass
        except InputError as error:
            errors.append(error)
        except Exception:  # The shard is at fault, and is named when its turn comes.
            pass
    if errors:
        raise errors[0]


class _Meter:
    """Tells how far the shards that are to do have got, by the bytes read."""

    def __init__(
        self, todo: list[Shard], count: int, show: Callable[[ShardProgress], object]
    ) -> None:
        self._sizes = {shard.number: shard.input.size for shard in todo}
        self._count, self._show, self._started = count, show, monotonic()
        self._done, self._rows, self._cost = count - len(todo), 0, 0
        self.whole_cost = sum(self._sizes.values()) + _BYTES_PER_FILE * len(todo)
        self._under_way: dict[int, tuple[int, int]] = {}

    def update(self, number: int, rows: int, position: int) -> None:
        old_rows, old_position = self._under_way.get(number, (0, 0))
        self._under_way[number] = rows, position
        self._rows += rows - old_rows
        self._cost += position - old_position
        left = self._cost and (monotonic() - self._started) * (self.whole_cost / self._cost - 1)
        self._show(ShardProgress(self._done, self._count, self._rows, left if self._cost else None))

    def end(self, number: int) -> None:
        self._done += 1
        rows, _ = self._under_way.get(number, (0, 0))
        self.update(number, rows, self._sizes[number] + _BYTES_PER_FILE)
        del self._under_way[number]


def _run(
    job: Job, ledger: Ledger, todo: list[Shard], workers: int, meter: _Meter
) -> Iterator[tuple[Shard, str | None]]:
    is_slow = ledger.is_remote or any(is_remote(shard.input.path) for shard in todo)
    is_large = is_slow or meter.whole_cost >= _LEAST_BYTES_FOR_PROCESSES
    if workers > 1 and len(todo) > 1 and is_large and not job.fetcher:
        from robotsfast.inputs.shards._workers import run_in_parallel

        yield from run_in_parallel(job, ledger, todo, workers, meter.update)
        return
    for shard in todo:
        threads = workers if shard.input.size > _BYTES_PER_FILE else 1
        yield shard, run_shard(job, ledger, shard, threads, meter.update)


def filter_shards(
    job: Job,
    found: Found,
    folder: str,
    sources: list[str],
    reporting: Callable[[], AbstractContextManager[Reporter | None]],
    workers: int,
    show: Callable[[ShardProgress], object],
) -> FilterReport:
    """`sources` are the files and folders that the run reads, which it must never replace."""
    ledger, named, has_sites = Ledger(folder), _output_names(found.inputs), job.sites is not None
    names = list(named)
    _refuse_overwriting(ledger, names, sources)
    inside = (
        path for path in found.left_out if f"{place_of(path)}/".startswith(f"{place_of(folder)}/")
    )
    if any(not os.path.isdir(path) or os.listdir(path) for path in inside) and ledger.is_new():
        raise InputError(f"{folder}: the output folder holds files that are also an input")
    if job.settings.say_how_to_read:
        _refuse_unfit_settings(job, ledger, named)
    with ledger.claimed(names), reporting() as reporter:
        stamp, todo = job.stamp(), _plan(job, ledger, named)
        meter, failed = _Meter(todo, len(names), show), {}
        with closing(_run(job, ledger, todo, workers, meter)) as ended:  # type: ignore[type-var]
            for shard, problem in ended:
                meter.end(shard.number)
                if problem:
                    failed[shard.name] = problem
        total = job.new_tally()
        for name, source in named.items():
            if name not in failed and ledger.add_to(total, name).has_no_url:
                total.note(source.path, f"{source.path}: no row holds a URL")
        if job.settings.weight is None:  # Records may be from a run that had one.
            total.unweighed = 0
        if not failed:
            total.require_urls(has_sites)
        notes = [*found.notes, *job.judge.notes()]
        ledger.delete_outdated([name for name in names if name not in failed])
        if others := ledger.others(names):
            notes.append(
                f"{folder} also holds {counted(len(others), 'file')} from earlier runs, which this "
                f"one neither checked nor counted, such as {others[0]}"
            )
        if not job.fetcher and job.stamp() != stamp:
            notes.append(
                "the rules changed during the run; run it again to judge all by the new ones"
            )
        for note in notes:
            total.note("", note)
        failures = tuple(failed[name] for name in names if name in failed)
        if reporter:
            reporter.write(total, len(names) - len(failed), failures)
    report = total.report(job.settings, has_sites)._replace(failures=failures)
    written = sum(shard.writes and shard.name not in failed for shard in todo)
    current = len(names) - written - len(failed)
    counts = {"written": written, "up to date": current, "failed": len(failed)}
    said = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    report.notes.append(f"{counted(len(names), 'shard')}: {said}")
    return report
