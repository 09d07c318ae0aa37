"""One pass over access logs."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar

from robotsfast._core import LOG_COLUMNS, LogBatch, LogOutput, worker_count
from robotsfast._errors import InputError
from robotsfast._io.files import StrPath
from robotsfast._io.replay import Replay, can_reopen
from robotsfast._times import Moment, bound_of
from robotsfast.logs.clients._ranges import OperatorRanges, RangeFiles
from robotsfast.logs.counting._history import LogRules, RobotsHistory
from robotsfast.logs.counting._resolver import BotResolver
from robotsfast.logs.parsing._checks import FileCheck, Requirements
from robotsfast.logs.parsing._finding import find_logs
from robotsfast.logs.parsing._formats import LogFormats
from robotsfast.logs.parsing._reading import read_logs
from robotsfast.logs.report._block_files import BlockList
from robotsfast.logs.report._blocks import Blocker, Spared
from robotsfast.logs.report._figures import Place
from robotsfast.logs.report._summary import Report, build_report

COLUMNS = LOG_COLUMNS

_MAX_WORKERS = 4  # More would only wait for the one thread that counts.
_UNPARSED_LINES_NAMED = 10
_EARLY_RECORDS = (
    "Later lines changed the verdicts of records that had been given already. The report is exact. "
    "For exact records too, give the log as a file, not a pipe."
)

T = TypeVar("T")


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...
    def flush(self) -> object: ...


class _CountedBatch(NamedTuple):
    batch: LogBatch
    file: bytes
    lines_before: int
    is_understood: bool


class Scan:
    """Access logs, checked against one robots.txt, each site's own or none.

    `batches`, `columns` and `write` give the records not read yet. `report` reads whatever is
    left, and sums up the whole. `files` are those that the paths, folders and globs stand for.
    """

    def __init__(
        self,
        logs: StrPath | Iterable[StrPath],
        rules: "LogRules | None" = None,
        *,
        log_format: str | None = None,
        fields: Mapping[str, str] | None = None,
        since: Moment | timedelta | None = None,
        until: Moment | timedelta | None = None,
        ip_ranges: RangeFiles = (),
        verify: bool = False,
        spare: str | Iterable[str] = (),
        block_suspects: bool = False,
        workers: int = -1,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        history = RobotsHistory(rules)
        self._spared, self._block_suspects = Spared.of(spare), block_suspects
        self.files, self._notes = find_logs([logs] if isinstance(logs, str | os.PathLike) else logs)
        self._formats = LogFormats(log_format, fields)
        period = (
            0 if since is None else round(1000 * bound_of(since, "since")),
            1 << 62 if until is None else round(1000 * bound_of(until, "until")),
        )
        self._has_period = since is not None or until is not None
        self._needs = Requirements(
            times=self._has_period or history.needs_times,
            hosts=history.has_many_sites,
            formats=self._formats,
        )
        if period[0] >= period[1]:
            raise InputError("since must come before until")
        self._workers = min(worker_count(workers), _MAX_WORKERS)
        self._progress = progress
        self._replay, self._has_given_records = Replay(is_wanted=history.has_files), False
        self._resolver = BotResolver(history, OperatorRanges(ip_ranges, verify), *period)
        self._output = LogOutput(self._resolver.aggregator)
        self._unparsed: list[Place] = []
        self._batches: Generator[_CountedBatch, None, None] | None = None
        self._is_complete = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop reading. Needed only when the logs are not read to their end."""
        self._rest().close()
        self._replay.close()

    def _rest(self, prompt: bool = False) -> Generator[_CountedBatch, None, None]:
        self._batches = self._batches or self._count_all(prompt)
        return self._batches

    def _count_all(self, prompt: bool) -> Generator[_CountedBatch, None, None]:
        pieces = read_logs(self.files, self._replay, self._formats, self._workers, prompt)
        check = FileCheck(self._needs)
        lines_before = total = 0
        with closing(pieces):
            for name, size, batch, ends_file in pieces:
                more = size > 0
                while more:
                    check.add(name, batch, size)
                    self._resolver.count_batch(batch)
                    if room := _UNPARSED_LINES_NAMED - len(self._unparsed):
                        lines = batch.unparsed_lines(room)
                        self._unparsed += [Place(name, lines_before + line) for line in lines]
                    yield _CountedBatch(batch, os.fsencode(name), lines_before, check.is_understood)
                    more = batch.split()
                lines_before += batch.lines
                total += batch.lines
                if ends_file:
                    check.finish(name)
                    check, lines_before = FileCheck(self._needs), 0
                if self._progress:
                    self._progress(total)
        self._is_complete = True

    def _survey(self) -> None:
        """Read the logs once ahead, since a record cannot be corrected once given."""
        self._resolver.aggregator.only_survey()
        with suppress(InputError):  # The next pass reports it, in its place.
            for _ in self._rest():
                pass
        self._resolver.find_services()
        self._start_again()

    def _start_again(self) -> None:
        self._resolver.start_again()
        self._output, self._unparsed = LogOutput(self._resolver.aggregator), []
        self._batches, self._is_complete = None, False

    def _converted(
        self, convert: Callable[[_CountedBatch], T], prompt: bool = False
    ) -> Iterator[T]:
        """A file's records are held back until one of them is readable."""
        can_survey = self._batches is None and all(map(can_reopen, self.files))
        if can_survey and self._resolver.history.has_files:
            self._survey()
        held = []
        for counted in self._rest(prompt):
            held.append(convert(counted))
            self._has_given_records = True
            if counted.is_understood:
                yield from held
                held.clear()

    def batches(self, columns: Sequence[str] = COLUMNS) -> Iterator[dict[str, list[Any]]]:
        """Yield {column: values} for some thousands of records at a time."""
        if isinstance(columns, str) or not columns or not set(columns) <= set(COLUMNS):
            raise InputError(f"columns must be a list of some of: {', '.join(COLUMNS)}")
        batches = self._converted(
            lambda counted: {name: self._output.column(*counted[:3], name) for name in columns}
        )
        return (batch for batch in batches if batch[columns[0]])

    def columns(self, columns: Sequence[str] = COLUMNS) -> dict[str, list[Any]]:
        """{column: values} for every record, as pandas, polars and pyarrow take it."""
        batches = self.batches(columns)
        whole: dict[str, list[Any]] = {name: [] for name in columns}
        for batch in batches:
            for name, values in batch.items():
                whole[name] += values
        return whole

    def write(self, stream: Writable, format: Literal["jsonl", "csv"] = "jsonl") -> None:
        """Write a line for each record to a binary stream, as the records arrive."""
        if format not in ("jsonl", "csv"):
            raise InputError(f"format must be 'jsonl' or 'csv', not {format!r}")
        is_json = format == "jsonl"
        header = b"" if is_json else ",".join(COLUMNS).encode() + b"\r\n"
        for rows in self._converted(lambda counted: self._output.rows(*counted[:3], is_json), True):
            stream.write(header + rows)
            stream.flush()
            header = b""
        stream.write(header)

    def report(self, top: int = 20) -> Report:
        """The summary, with the `top` most violated URLs."""
        if top < 0:
            raise InputError("top must not be negative")
        report, blocker = self._conclude(top)
        report.to_block.extend(blocker.names)
        report.notes.extend([*self._notes, *blocker.notes()])
        return report

    def block_list(self) -> BlockList:
        """The crawlers and addresses that are safe to refuse."""
        return self._conclude(top=0)[1].block_list(self._block_suspects)

    def _conclude(self, top: int) -> tuple[Report, Blocker]:
        self._finish()
        report = build_report(self._resolver, self._unparsed, top, has_period=self._has_period)
        return report, Blocker(self._resolver, report, self._spared)

    def _finish(self) -> None:
        for _ in self._rest():
            pass
        if not self._is_complete:
            raise InputError("the scan was stopped before the end of the logs")
        self._resolver.find_services()
        if not self._resolver.is_settled() and self._replay.rewind():
            self._notes += [_EARLY_RECORDS] * self._has_given_records
            self._start_again()
            self._finish()
        self._replay.close()
