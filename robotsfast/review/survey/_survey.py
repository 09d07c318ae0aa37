"""Counting and listing sites by what their files say."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain
from typing import NamedTuple, get_args

from robotsfast._agents import Agents
from robotsfast._bots import Purpose
from robotsfast._core import BY_OWN_NAME
from robotsfast._errors import InputError
from robotsfast._io.files import StrPath
from robotsfast._preferences import PATTERN_KEYS, TRAINING, members
from robotsfast._store import UNDATED
from robotsfast._store.store import Store
from robotsfast._times import Moment, given_time, iso_time
from robotsfast._types import PREFERENCE_KEYS
from robotsfast.review._audit import TRAINING_PREFERENCE, audited_bots
from robotsfast.review.survey._passes import summaries
from robotsfast.review.survey._reading import (
    ACCESSES,
    SiteOutcome,
    SurveyedSite,
    preference_name,
)
from robotsfast.sites import Sites

_OUTCOMES: tuple[SiteOutcome, ...] = get_args(SiteOutcome)
_LABELLED_KEYS = ("content-signal", "content-usage")


class BotCounts(NamedTuple):
    """How many of the sites with a file give one bot each access.

    `named` of them have a group with its own name, and `blocked_by_name` of those block it wholly.
    """

    agent: str
    operator: str
    purpose: Purpose
    allowed: int
    partly_blocked: int
    blocked: int
    undecided: int
    named: int
    blocked_by_name: int


class Survey(NamedTuple):
    """`sites` counts them by outcome, and `preferences` those that state each, the commonest first.

    `as_of` is in Unix seconds.
    """

    as_of: float | None
    sites: dict[SiteOutcome, int]
    bots: list[BotCounts]
    preferences: dict[str, int]

    def share(self, count: int) -> float:
        """A count as a fraction of the sites that have a file."""
        return count / (self.sites["file"] or 1)

    def to_dict(self) -> dict[str, object]:
        """The same as plain values, with the shares, for JSON."""
        return {
            "as_of": _iso(self.as_of),
            "sites": self.sites,
            "bots": [
                bot._asdict()
                | {"blocked_share": self.share(bot.blocked)}
                | {"partly_blocked_share": self.share(bot.partly_blocked)}
                for bot in self.bots
            ],
            "preferences": [
                {"name": name, "sites": count, "share": self.share(count)}
                for name, count in self.preferences.items()
            ],
        }


class ListedSite(NamedTuple):
    """A site, the time of its answer in Unix seconds, and the agents with the access asked for."""

    site: str
    fetched_at: float | None
    agents: tuple[str, ...]

    def to_dict(self) -> dict[str, object]:
        return self._asdict() | {"fetched_at": _iso(self.fetched_at)}


def survey(
    sites: Sites | Store | StrPath,
    *,
    agents: Agents | None = None,
    as_of: Moment | None = None,
    workers: int = 1,
    on_progress: Callable[[int], object] | None = None,
) -> Survey:
    """Count the sites that block each bot wholly or partly, and that state each preference.

    The bots are those of `audit`. `workers` is how many processes may read a store; -1 is one for
    each core. `on_progress` hears of the sites counted so far.
    """
    bots, time = audited_bots(agents), given_time(as_of)
    outcomes: Counter[SiteOutcome] = Counter()
    codes: Counter[tuple[int, int]] = Counter()
    stated: Counter[str] = Counter()
    with closing(
        summaries(sites, tuple(bot.token for bot in bots), time, workers, _count)
    ) as counts:
        for more_outcomes, more_codes, more_stated in counts:
            outcomes.update(more_outcomes)
            codes.update(more_codes)
            stated.update(more_stated)
            if on_progress:
                on_progress(outcomes.total())
    rows = []
    for number, bot in enumerate(bots):
        named = {access: codes[number, code + BY_OWN_NAME] for code, access in enumerate(ACCESSES)}
        in_all = (codes[number, code] + named[access] for code, access in enumerate(ACCESSES))
        about = bot.token, bot.operator, bot.purpose
        rows.append(BotCounts._make((*about, *in_all, sum(named.values()), named["blocked"])))
    preferences = dict(sorted(stated.items(), key=lambda item: (-item[1], item[0])))
    return Survey(time, {outcome: outcomes[outcome] for outcome in _OUTCOMES}, rows, preferences)


def survey_sites(
    sites: Sites | Store | StrPath,
    which: str | Iterable[str],
    *,
    agents: Agents | None = None,
    as_of: Moment | None = None,
    workers: int = 1,
) -> Iterator[ListedSite]:
    """The sites behind one count of `survey`, or behind any of several.

    `which` is an outcome, a preference such as "ai-train=no", or an access that a site gives to at
    least one of `agents`.
    """
    wanted = frozenset(
        chain.from_iterable(map(_meant, [which] if isinstance(which, str) else which))
    )
    if agents is None and (accesses := wanted.intersection(ACCESSES)):
        raise InputError(f"name the agent, or agents, whose {min(accesses)} sites are wanted")
    names = () if agents is None else tuple(bot.token for bot in audited_bots(agents))
    lists = summaries(sites, names, given_time(as_of), workers, partial(_listed, wanted, names))
    return (site for listed in lists for site in listed)


def _meant(which: str) -> list[str]:
    """The names, as a survey spells them, that a caller's word stands for."""
    text = which.strip().lower()
    if text in (*ACCESSES, *_OUTCOMES):
        return [text]
    if re.fullmatch(rf"{TRAINING_PREFERENCE}(: *disallow)?", text):
        return [f"{TRAINING_PREFERENCE}: Disallow"]
    if text in PATTERN_KEYS:
        return [PREFERENCE_KEYS[text]]
    key, _, rest = text.rpartition(":")
    found = list(members(rest))
    if len(found) != 1 or key not in ("", *_LABELLED_KEYS):
        kinds = ", ".join((*ACCESSES, *_OUTCOMES))
        raise InputError(
            f"cannot list {which!r}: give {kinds}, or a preference such as ai-train=no"
        )
    member = found[0]
    choice = member.choice or member.word
    keys = [key] if key else list(_LABELLED_KEYS)
    names = [
        preference_name(each, label, choice)
        for each in keys
        for label in [topic.label(each) for topic in member.topics] or [member.label]
    ]
    # With no key, a preference about training stands for every way to state it.
    if not key and TRAINING in member.topics:
        names += [PREFERENCE_KEYS[each] for each, said in PATTERN_KEYS.items() if said == choice]
        names += _meant(TRAINING_PREFERENCE) if choice == "no" else []
    return names


def _iso(seconds: float | None) -> str | None:
    return None if seconds is None else iso_time(seconds)


def _count(
    sites: Iterable[SurveyedSite],
) -> tuple[Counter[SiteOutcome], Counter[tuple[int, int]], Counter[str]]:
    """By outcome, by an agent's number and code, and by preference."""
    outcomes: Counter[SiteOutcome] = Counter()
    codes: Counter[tuple[int, int]] = Counter()
    stated: Counter[str] = Counter()
    for profile, count in Counter(profile for _, _, profile in sites).items():
        outcomes[profile.outcome] += count
        for pair in enumerate(profile.codes):
            codes[pair] += count
        for name in profile.preferences:
            stated[name] += count
    return outcomes, codes, stated


def _listed(
    wanted: frozenset[str], agents: tuple[str, ...], sites: Iterable[SurveyedSite]
) -> list[ListedSite]:
    found = []
    for key, answer, (outcome, codes, preferences) in sites:
        pairs = zip(agents, codes, strict=False)  # Only a file has codes.
        names = tuple(agent for agent, code in pairs if ACCESSES[code % BY_OWN_NAME] in wanted)
        if names or outcome in wanted or wanted & preferences:
            time = answer.time if answer and answer.time != UNDATED else None
            found.append(ListedSite(key, time, names))
    return found
