"""A call from its URLs to its results: cut into parts, judged on threads, and joined in order."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple

from robotsfast._agents import Agents, lookup_order
from robotsfast._core import Part, parts_of, worker_count
from robotsfast._io.threads import run_in_order
from robotsfast._times import AsOf, seconds_of_each
from robotsfast._types import Dialect, Preference, Rule
from robotsfast._uses import Use, agents_for
from robotsfast.sites._books import Asked, question_of
from robotsfast.sites._history import Source
from robotsfast.sites._judging import Judges

if TYPE_CHECKING:
    from robotsfast._core import _Urls

DEFAULT_CACHE_BYTES = 512 << 20


class _Decided(NamedTuple):
    verdicts: bytearray
    rule_indexes: array[int]
    rules: list[Rule | Preference | None]


class Decisions(_Decided):
    """A Verdict for each URL, and its deciding rule as an index into `rules`; rules[0] is None.

    It unpacks as those three. Each URL also has a Reason, the agents that rules refused as an index
    into `agents`, and the time of the answer that decided, in Unix seconds or NaN.
    """

    reasons: bytearray
    agent_indexes: array[int]
    agents: list[tuple[str, ...]]
    fetched_at: array[float]


class Engine:
    """The bulk calls of `Sites`. `marks` is as for `Judge`.

    With `is_one_site`, every URL goes by the source's empty host.
    """

    def __init__(
        self, source: Source, dialect: Dialect, max_cache_bytes: int, *, is_one_site: bool = False
    ) -> None:
        self.judges = Judges(source, max_cache_bytes)
        self._dialect, self._is_one_site = dialect, is_one_site

    def judge(
        self,
        urls: _Urls,
        agents: Agents | None,
        workers: int,
        use: Use | None,
        as_of: AsOf,
        other_scheme: bool,
        marks: bool = False,
    ) -> bytearray:
        verdicts = bytearray()
        asked = _asked(self._dialect, agents_for(agents, use), use, as_of is not None)
        question, times = question_of(asked), seconds_of_each(as_of)
        parts = parts_of(urls, question, times, other_scheme, marks, self._is_one_site)
        self._run(asked, parts, workers, lambda part: verdicts.extend(part.verdicts))
        return verdicts

    def decide(
        self,
        urls: _Urls,
        agents: Agents | None,
        workers: int,
        use: Use | None,
        as_of: AsOf,
        other_scheme: bool,
        marks: bool = False,
    ) -> Decisions:
        names = agents_for(agents, use)
        asked = _asked(self._dialect, names, use, as_of is not None)
        found = Decisions(bytearray(), array("i"), [])
        found.reasons, found.agent_indexes, found.fetched_at = bytearray(), array("i"), array("d")
        rules: dict[Rule | Preference | None, int] = {None: 0}
        masks: dict[bytes, int] = {}

        def take(part: Part) -> None:
            found.verdicts.extend(part.verdicts)
            found.rule_indexes.frombytes(part.rules)
            found.reasons += part.reasons
            found.agent_indexes.frombytes(part.agents)
            found.fetched_at.frombytes(part.times)

        question, times = question_of(asked), seconds_of_each(as_of)
        parts = parts_of(
            urls, question, times, other_scheme, marks, self._is_one_site, rules, masks
        )
        self._run(asked, parts, workers, take)
        found.rules.extend(rules)
        found.agents = [
            tuple(name for i, name in enumerate(names) if mask[i // 8] >> i % 8 & 1)
            for mask in masks
        ]
        return found

    def prepare(self, agents: Agents | None, use: Use | None, history: bool) -> None:
        asked = _asked(self._dialect, agents_for(agents, use), use, history)
        if prepared := self.judges.prepared(asked):
            prepared.make()

    def _run(
        self, asked: Asked, parts: Iterable[Part], workers: int, take: Callable[[Part], object]
    ) -> None:
        run_in_order(partial(self.judges.judge, asked), parts, take, worker_count(workers))


@lru_cache(maxsize=256)
def _asked(dialect: Dialect, agents: tuple[str, ...], use: Use | None, has_history: bool) -> Asked:
    return Asked(dialect, tuple(map(lookup_order, agents)), use, has_history)
