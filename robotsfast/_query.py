"""The one path from URLs to verdicts, for `filter`, `Sites` and the adapters."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sized
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias, get_args

from robotsfast._agents import Agents, lookup_order
from robotsfast._core import (
    EvalBatch,
    IndexQuery,
    Matcher,
    Robots,
    SingleQuery,
    Verdict,
    allowed_bytes,
    eval_batches,
    evaluate,
    group_matcher,
    origin_key,
    pick,
    preferences,
    robots_of,
    worker_count,
)
from robotsfast._errors import InputError, UnknownSiteError
from robotsfast._io.threads import importing, run_in_order
from robotsfast._text import counted
from robotsfast._types import Dialect, Preference, Rule
from robotsfast._uses import USES, Use, agents_for

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from robotsfast._core import _Urls
    from robotsfast._exclusions import ExclusionList
    from robotsfast._index.pool import SearcherPool
    from robotsfast._time_columns import AsOf

IfUnknown = Literal["error", "allow", "disallow"]
VERDICT_NAMES = [verdict.name.lower() for verdict in Verdict]

# A code's low two bits are its verdict.
_ALLOWED_BY_CODE = {each: bytes([0, 1, each == "allow", 0]) * 64 for each in get_args(IfUnknown)}

_Orders = tuple[tuple[bytes, ...], ...]


class ManySites(Protocol):
    """What a query needs of `Sites`."""

    dialect: Dialect
    exclusions: tuple[ExclusionList, ...]

    @property
    def has_dates(self) -> bool: ...
    @property
    def searchers(self) -> SearcherPool: ...


Rules: TypeAlias = "Robots | Matcher | ManySites"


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
    # `origins` as lines of text, for the rest of the package. None if they were not gathered.
    origin_lines: bytearray | None

    @cached_property
    def origins(self) -> list[str | None]:
        """For each URL, the origin whose answer decided, or None."""
        return [line or None for line in (self.origin_lines or b"").decode().splitlines()]


class Query:
    """The rules, agents, use and time to apply to URLs. It is validated once, and immutable.

    A URL is allowed if every agent may fetch it and no preference refuses the use. Under a use,
    its origin's twins count too. With `unknown="allow"`, a URL of an unknown origin uses its host's
    file under the other scheme, if that is held. Each call may give `times` in place of `as_of`.

    `exclusions` disallow the URLs that they cover, whatever the rules say. By default they are
    those of the `Sites`.

    `extended_codes` adds four codes. OPTED_OUT is for an allowed URL where no use was given and a
    preference refuses one. UNREACHABLE is for a URL whose site could not answer, INCONCLUSIVE_SITE
    for one that an inconclusive answer allows, and EXCLUDED for one that a list covers.
    """

    _exclusions: tuple[ExclusionList, ...] = ()  # Older pickles have none.

    def __init__(
        self,
        rules: Rules,
        agents: Agents | None = None,
        *,
        use: Use | None = None,
        as_of: AsOf = None,
        unknown: IfUnknown = "error",
        workers: int = 1,
        extended_codes: bool = False,
        exclusions: tuple[ExclusionList, ...] = (),
    ) -> None:
        self.use, self._as_of, self._unknown = use, as_of, _checked(unknown)
        self._workers, self._extended_codes = worker_count(workers), extended_codes
        self._rules: Robots | ManySites
        # Matchers are the quickest way to the plain verdicts of one file.
        self._matchers: list[Matcher] = []
        if isinstance(rules, Matcher):
            if agents is not None:
                raise TypeError("a Matcher already has its agent")
            self._rules, group = robots_of(rules)
            self.agents = agents_for(rules.group_name or "*", use)
            self._orders: _Orders = ((group,),)
            self._matchers = [rules]
        elif isinstance(rules, Robots) or hasattr(rules, "searchers"):
            self._rules, self.agents = rules, agents_for(agents, use)
            self._orders = _lookup_orders(self.agents)
        else:
            raise TypeError(f"rules must be Robots, Matcher or Sites, not {type(rules).__name__}")
        self.dialect = self._rules.dialect
        self._exclusions = exclusions or getattr(rules, "exclusions", ())
        if isinstance(self._rules, Robots):
            self._choose_matchers(self._rules)
        if as_of is not None:
            self.require_dates()

    def _choose_matchers(self, robots: Robots) -> None:
        if self.use or self._exclusions or (self._extended_codes and _states_preferences(robots)):
            self._matchers = []
        elif not self._matchers:
            matchers = map(robots.matcher, self.agents)
            self._matchers = list({each.group_name: each for each in matchers}.values())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_one_site"}

    @cached_property
    def _one_site(self) -> SearcherPool:
        assert isinstance(self._rules, Robots)
        with importing:
            from robotsfast._index.pool import OneSitePool
        return OneSitePool({-1.0: self._rules}, self.dialect)

    @property
    def has_sites(self) -> bool:
        return not isinstance(self._rules, Robots)

    def require_dates(self) -> None:
        """Raise unless the rules can answer as of a time."""
        if isinstance(self._rules, Robots) or not self._rules.has_dates:
            is_one = isinstance(self._rules, Robots)
            what = "one robots.txt has" if is_one else "a folder's files have"
            raise InputError(f"judging as of a time needs a store of dated answers: {what} no date")

    def verdicts(self, urls: _Urls, times: AsOf = None) -> bytearray:
        """A Verdict, or an extended code, for each URL. One agent needs no NumPy."""
        if not self._matchers or times is not None:
            codes = bytearray()
            self._evaluate(urls, times, lambda batch: codes.extend(batch.codes))
            return codes
        codes = allowed_bytes(self._matchers[0], urls, self._workers)
        for matcher in self._matchers[1:]:
            import numpy as np

            so_far = np.frombuffer(codes, np.bool_)
            so_far &= matcher.allowed_many(urls, self._workers)
        return codes

    def allowed_bytes(self, urls: _Urls, times: AsOf = None) -> bytearray:
        """1 for each URL that is allowed, and else 0."""
        codes = self.verdicts(urls, times)
        if self._matchers:
            return codes
        if self._unknown == "error" and Verdict.UNKNOWN in codes:
            raise _unknown_site(urls, codes, has_time=not (times is None and self._as_of is None))
        return codes.translate(_ALLOWED_BY_CODE[self._unknown])

    def allowed(self, urls: _Urls, times: AsOf = None) -> NDArray[np.bool_]:
        import numpy as np

        return np.frombuffer(self.allowed_bytes(urls, times), np.bool_)

    def decide(self, urls: _Urls, times: AsOf = None, *, origins: bool = True) -> Decisions:
        """Verdicts with their evidence, which `_evidence` turns into columns.

        One robots.txt has no `origins`, and a caller that needs none saves time by saying so.
        """
        found = Decisions(bytearray(), array("i"), [])
        found.reasons, found.agent_indexes, found.fetched_at = bytearray(), array("i"), array("d")
        rules: dict[Rule | Preference | None, int] = {None: 0}
        masks: dict[bytes, int] = {}
        found.origin_lines = bytearray() if origins and self.has_sites else None

        def take(batch: EvalBatch) -> None:
            found.verdicts.extend(batch.codes)
            found.rule_indexes.frombytes(batch.rules)
            found.reasons += batch.reasons
            found.agent_indexes.frombytes(batch.agents)
            found.fetched_at.frombytes(batch.times)
            if found.origin_lines is not None:
                found.origin_lines += batch.origin_lines()

        self._evaluate(urls, times, take, rules, masks)
        found.rules.extend(rules)
        found.agents = [
            tuple(name for i, name in enumerate(self.agents) if mask[i // 8] >> i % 8 & 1)
            for mask in masks
        ]
        return found

    def _evaluate(
        self,
        urls: _Urls,
        times: AsOf,
        take: Callable[[EvalBatch], object],
        rules: dict[Rule | Preference | None, int] | None = None,
        masks: dict[bytes, int] | None = None,
    ) -> None:
        """Cut the URLs into batches, evaluate those on threads, and `take` them in order."""
        seconds = None
        if (as_of := self._as_of if times is None else times) is not None:
            if isinstance(self._rules, Robots):
                self.require_dates()
            with importing:
                from robotsfast._time_columns import seconds_of_each
            seconds = seconds_of_each(as_of)
        pool = self._one_site if isinstance(self._rules, Robots) else self._rules.searchers

        def run(batch: EvalBatch) -> EvalBatch:
            pool.run(partial(evaluate, batch))
            for each in self._exclusions:
                each.entries.apply(batch)
            return batch

        query = _index_query(self._orders, self.use, self._extended_codes)
        other_scheme = self._unknown == "allow"
        batches = eval_batches(urls, query, seconds, other_scheme, rules, masks)
        run_in_order(run, batches, take, self._workers)


@lru_cache(maxsize=256)
def _lookup_orders(agents: tuple[str, ...]) -> _Orders:
    return tuple(map(lookup_order, agents))


@lru_cache(maxsize=256)
def _index_query(orders: _Orders, use: Use | None, extended_codes: bool) -> IndexQuery:
    names = list(USES)
    uses = range(len(names) if extended_codes else 0)
    if use is not None:
        uses = range(names.index(use), names.index(use) + 1)
    groups = tuple(group.encode() for number in uses if (group := USES[names[number]].group))
    return IndexQuery(orders, uses, groups, use is None, extended_codes)


@lru_cache(maxsize=256)
def single_query(agents: Agents | None, unknown: IfUnknown, use: Use | None) -> SingleQuery:
    answers: list[bool | None] = [*map(bool, _ALLOWED_BY_CODE[_checked(unknown)][: len(Verdict)])]
    if unknown == "error":
        answers[Verdict.UNKNOWN] = None  # A `Query` raises it.
    query = _index_query(_lookup_orders(agents_for(agents, use)), use, False)
    return SingleQuery((agents, unknown, use), query, unknown == "allow", answers)


def _checked(unknown: IfUnknown) -> IfUnknown:
    if unknown not in _ALLOWED_BY_CODE:
        raise ValueError(f"unknown must be 'error', 'allow' or 'disallow', not {unknown!r}")
    return unknown


def if_unknown(other_scheme: bool) -> IfUnknown:
    """The `unknown` that matches the `other_scheme` option of the calls that return verdicts."""
    return "allow" if other_scheme else "disallow"


def _states_preferences(robots: Robots) -> bool:
    groups = tuple(definition.group.encode() for definition in USES.values() if definition.group)
    return bool(preferences(robots) or group_matcher(robots, groups).group_name)


def _unknown_site(urls: _Urls, codes: bytearray, has_time: bool) -> UnknownSiteError:
    first = pick(urls, codes, Verdict.UNKNOWN, 1) if isinstance(urls, Sized) else []
    return UnknownSiteError(
        f"no robots.txt answer{' of that time' * has_time} is held for the site "
        f"of {counted(codes.count(Verdict.UNKNOWN), 'URL')}, the first at index "
        f"{codes.index(Verdict.UNKNOWN)}{f' ({origin_key(first[0])})' if first else ''}: "
        "fetch or add the sites, or pass unknown='allow' or unknown='disallow'"
    )
