"""Answers that are held in memory, in place of a store."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import cast

from robotsfast._http.status import NOT_MODIFIED
from robotsfast._store.answers import Answer
from robotsfast._store.history import (
    BodyKey,
    HistoryEntry,
    Result,
    Row,
    Snapshot,
    Stamp,
    history_entry,
    renewed,
    rows_of,
)


class StaticSource:
    """A source whose entries hold their own bodies, and that does not track changes."""

    stamp: Stamp = None

    def read(self, work: Callable[[Snapshot], Result]) -> Result:
        return work(self)

    def read_stamp(self) -> Stamp:
        return None

    def histories(self, hosts: list[str]) -> Mapping[str, list[HistoryEntry]]:
        raise NotImplementedError

    def hosts_written_since(self, stamp: Stamp) -> bytes | None:
        return None

    def rows(self, hosts: list[str]) -> list[Row]:
        return rows_of(self.histories(hosts))

    def bodies(self, keys: Iterable[BodyKey]) -> Iterator[bytes]:
        return cast(Iterator[bytes], iter(keys))


class MemorySource(StaticSource):
    """Answers that the caller holds. The files of a mapping have no date."""

    def __init__(self, files: Mapping[str, bytes | str] | Iterable[Answer]) -> None:
        if isinstance(files, str | bytes | os.PathLike):
            raise TypeError("Sites takes {site: body}; for a store or a folder, use Sites.open")
        if hasattr(files, "items"):
            # `history_entry` checks each body, and encodes a str.
            bodies = cast("Mapping[str, bytes]", files)
            files = [Answer(site, body, imported=True) for site, body in bodies.items()]
        self._histories: dict[str, list[HistoryEntry]] = {}
        now, renewals = time.time(), []
        for serial, answer in enumerate(files):
            if not isinstance(answer, Answer):
                raise TypeError(f"expected {{site: body}} or Answers, not {type(answer).__name__}")
            host, entry = history_entry(answer, now, serial)
            history = self._histories.setdefault(host, [])
            if answer.status == NOT_MODIFIED:
                renewals.append((history, entry))
            else:
                history.append(entry)
        for history, entry in renewals:
            if copy := renewed(history, entry):
                history.append(copy)

    def answers(self) -> list[Answer]:
        return [
            each.answer(host, cast(bytes, each.body))
            for host, history in self._histories.items()
            for each in history
        ]

    def hosts(self) -> Iterator[list[str]]:
        yield sorted(self._histories)

    def histories(self, hosts: list[str]) -> dict[str, list[HistoryEntry]]:
        return {host: self._histories.get(host, []) for host in hosts}
