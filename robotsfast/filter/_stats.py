"""The counts of a run, and the summary and notes made from them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from robotsfast._core import EXCLUDED, INCONCLUSIVE_SITE, OPTED_OUT, UNREACHABLE, origin_key, pick
from robotsfast._errors import InputError
from robotsfast._text import counted, excerpt
from robotsfast._uses import agents_for
from robotsfast.filter._screening import ALLOWED, DISALLOWED, INVALID, UNKNOWN, BatchVerdicts
from robotsfast.filter._settings import Settings

if TYPE_CHECKING:
    from robotsfast.filter._breakdown import Breakdown

CODES = range(INCONCLUSIVE_SITE + 1)
_MAX_HOSTS = 3
_MAX_NOTES = 50


class FilterReport(NamedTuple):
    """How many rows were kept, how many got each verdict, and what a person should be told."""

    kept: int
    dropped: int
    allowed: int
    disallowed: int
    unknown: int
    invalid: int
    notes: list[str]
    #: What was wrong with each shard that could not be filtered. No count includes those.
    failures: tuple[str, ...] = ()

    @property
    def total(self) -> int:
        return self.allowed + self.disallowed + self.unknown + self.invalid

    @property
    def withheld(self) -> int:
        """The rows left out because they could not be judged."""
        return self.total - self.kept - self.dropped

    def summary(self, by_verdict: bool = False) -> str:
        text = f"kept {self.kept:,}, dropped {self.dropped:,}"
        if not by_verdict:
            return f"{text}, could not judge {self.withheld:,}"
        return (
            f"{text} ({self.allowed:,} allowed, {self.disallowed:,} disallowed, "
            f"{self.unknown + self.invalid:,} not judged)"
        )


class ShardProgress(NamedTuple):
    """Shards finished and in all, rows read in this run, and the time left, if known."""

    done: int
    shards: int
    rows: int
    seconds_left: float | None


def amount(weight: float) -> int | float:
    """A weight as it is shown: whole if it is, and without the noise of adding floats."""
    return int(weight) if weight == int(weight) else float(f"{weight:.12g}")


def _notes_on_agents(settings: Settings) -> list[str]:
    if settings.use is None or settings.agents is None:
        return []
    named = {agent.lower() for agent in settings.agents}
    bots = [bot for bot in agents_for(None, settings.use) if bot.lower() not in named | {"*"}]
    left_out = [*bots[:1], *[counted(len(bots) - 1, "other bot")] * (len(bots) > 1)]
    left_out += ["unnamed bots (*)"] * ("*" not in named)
    if not left_out:
        return []
    return [
        f"--agent replaced the bots of --use {settings.use}, so refusals that bind only "
        f"{' or '.join(left_out)} were not applied; leave out --agent to apply them"
    ]


class Stats:
    """The rows and weight that got each code. Its fields are plain data, but for `breakdown`."""

    def __init__(self) -> None:
        self.rows = [0] * len(CODES)
        self.weights = [0.0] * len(CODES)
        self.overruled = self.unweighed = self.untimed = 0
        self.examples: dict[str, str] = {}
        self.hosts: list[str] = []
        # For each note: the first input that it was about, and the number of inputs.
        self.notes: dict[str, tuple[str, int]] = {}
        self.breakdown: Breakdown | None = None

    @classmethod
    def of_batch(cls, urls: Any, result: BatchVerdicts, weights: Any) -> Stats:
        stats, codes = cls(), result.codes
        rows = stats.rows
        for code in CODES[1:]:
            rows[code] = codes.count(code) if code in codes else 0
        rows[DISALLOWED] = len(codes) - sum(rows)
        stats.weights = list(map(float, rows))
        if weights is not None:
            import numpy as np

            sums = np.bincount(np.frombuffer(codes, np.uint8), weights, len(CODES))
            stats.weights = sums.tolist()
        for name, code in ("unknown", UNKNOWN), ("invalid", INVALID):
            if rows[code]:
                stats.examples[name] = excerpt(pick(urls, codes, code, 1)[0])
        if overruled := result.overruled:
            stats.overruled = len(overruled)
            stats.examples["overruled"] = excerpt(
                pick(urls, bytes(min(overruled)) + b"\1", 1, 1)[0]
            )
        keys = filter(None, map(origin_key, result.authorities))
        stats.hosts = [key.rpartition("//")[2] for key in keys]
        return stats

    def note(self, name: str, text: str) -> None:
        """Keep a note on an input. Inputs with the same note share one line."""
        if text.startswith(f"{name}: "):
            self._count_note(text.removeprefix(f"{name}: "), name, 1)
        else:
            self._count_note(text, "", 1)

    def _count_note(self, text: str, name: str, count: int) -> None:
        if text in self.notes or len(self.notes) < _MAX_NOTES or not name:
            first, so_far = self.notes.get(text, (name, 0))
            self.notes[text] = first, so_far + count

    def add(self, other: Stats) -> None:
        """Add all of `other` but its breakdown."""
        self.rows = [a + b for a, b in zip(self.rows, other.rows, strict=True)]
        self.weights = [a + b for a, b in zip(self.weights, other.weights, strict=True)]
        self.overruled += other.overruled
        self.unweighed += other.unweighed
        self.untimed += other.untimed
        self.examples = other.examples | self.examples
        self.hosts = sorted({*self.hosts, *other.hosts})[:_MAX_HOSTS]
        for text, (name, count) in other.notes.items():
            self._count_note(text, name, count)

    @property
    def has_no_url(self) -> bool:
        return 0 < self.rows[INVALID] == sum(self.rows)

    def require_urls(self, has_sites: bool) -> None:
        if self.has_no_url:
            raise InputError(
                f"no row holds a URL{' with a host' * has_sites}: the first of "
                f"{self.rows[INVALID]:,} is {self._example('invalid')} (see --column and --format)"
            )

    def totals(self, settings: Settings) -> dict[str, tuple[int, float]]:
        """The rows and weight that were kept, dropped, and withheld as unknown or as invalid."""
        totals = dict.fromkeys(("kept", "dropped", "unknown", "invalid"), (0, 0.0))
        for code in CODES:
            rows, weight = totals[name := settings.total_for(code)]
            totals[name] = rows + self.rows[code], weight + self.weights[code]
        return totals

    def _example(self, name: str) -> str:
        return "an empty one" if self.examples[name] == '""' else self.examples[name]

    def remarks(self) -> list[str]:
        """The notes on how inputs were read."""
        notes = [
            f"{name}{f' and {count - 1:,} more' * (count > 1)}: {text}" if name else text
            for text, (name, count) in self.notes.items()
        ]
        if len(hosts := self.hosts) > 1:
            notes.append(
                f"the URLs span several hosts ({hosts[0]}, {hosts[1]}{', ...' * (len(hosts) > 2)}) "
                "but one robots.txt judged them all; use --sites to judge each by its own"
            )
        if self.overruled:
            notes.append(
                f"{counted(self.overruled, 'row')} could be read in several ways and got the "
                f"strictest verdict, such as {self.examples['overruled']}"
            )
        if self.untimed:
            notes.append(f"{counted(self.untimed, 'row')} had no time, so no answer could apply")
        if self.unweighed:
            notes.append(f"{counted(self.unweighed, 'row')} had no weight, and counted as 0")
        return notes

    def _notes_on_rows(self, settings: Settings, has_sites: bool) -> list[str]:
        notes, rows = [], self.rows

        def action(code: int) -> str:
            name = settings.total_for(code)
            return name if name in ("kept", "dropped") else "withheld"

        if rows[OPTED_OUT] and action(OPTED_OUT) == "kept":
            notes.append(
                f"kept {counted(rows[OPTED_OUT], 'row')} for which a site's stated preference "
                "refuses AI training or AI input; to honour it, add --use ai-training or ai-input"
            )
        unreachable = "of unreachable sites"
        if settings.unreachable == "disallow":
            unreachable += ", which count as disallowed but have refused nothing"
        inconclusive = "of sites that sent an error or a web page in place of robots.txt"
        if settings.inconclusive == "allow":
            inconclusive += ", which count as allowed (see --inconclusive)"
        for code, which in (
            (EXCLUDED, "on an exclusion list"),
            (UNREACHABLE, unreachable),
            (INCONCLUSIVE_SITE, inconclusive),
        ):
            if rows[code]:
                notes.append(f"{action(code)} {counted(rows[code], 'URL')} {which}")
        if rows[UNKNOWN]:
            advice = " (see --fetch and --unknown)" * (action(UNKNOWN) == "withheld")
            which = "unknown sites"
            if settings.as_of is not None:
                which, advice = (
                    "sites with no answer by that time",
                    advice.replace("--fetch and ", ""),
                )
            notes.append(
                f"{action(UNKNOWN)} {counted(rows[UNKNOWN], 'URL')} of {which}, such as "
                f"{self.examples['unknown']}{advice}"
            )
        if rows[INVALID]:
            notes.append(
                f"{action(INVALID)} {counted(rows[INVALID], 'row')} with no URL"
                f"{' with a host' * has_sites}, such as {self._example('invalid')}"
            )
        return notes

    def report(self, settings: Settings, has_sites: bool) -> FilterReport:
        notes = _notes_on_agents(settings) + self.remarks()
        notes += [
            f"{each.name}: this exclusion list is empty"
            for each in settings.exclusions
            if not each.entries.domain_count + each.entries.prefix_count
        ]
        notes += self._notes_on_rows(settings, has_sites)
        (kept, dropped, *_), weights = zip(*self.totals(settings).values(), strict=True)
        if settings.weight:
            notes.append(
                f"by {settings.weight}: kept {amount(weights[0]):,}, dropped "
                f"{amount(weights[1]):,}, could not judge {amount(sum(weights[2:])):,}"
            )
        allowed, disallowed, unknown, invalid = (
            sum(self.rows[code] for code in CODES if settings.verdict(code) == verdict)
            for verdict in (ALLOWED, DISALLOWED, UNKNOWN, INVALID)
        )
        return FilterReport(kept, dropped, allowed, disallowed, unknown, invalid, notes)
