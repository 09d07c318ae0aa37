"""What a run of the filter is asked to do, apart from its rules and its files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from robotsfast._policies import VERDICT_OF_POLICY, Policy, verdict_of
from robotsfast._uses import Use
from robotsfast.filter._screening import ALLOWED, DISALLOWED, INVALID, UNKNOWN
from robotsfast.filter.formats._source import Format

if TYPE_CHECKING:
    from robotsfast._exclusions import ExclusionList
    from robotsfast._times import Moment

Keep = Literal["allowed", "disallowed", "unknown", "all"]

DEFAULT_POLICIES: dict[str, Policy] = {
    "unknown": "withhold",
    "unreachable": "disallow",
    "inconclusive": "allow",
}


class Settings(NamedTuple):
    """`agents` is None for a Matcher, or for all of a use's. `itemizes` is for a report."""

    agents: tuple[str, ...] | None
    use: Use | None
    as_of: Moment | None
    keep: Keep
    annotate: bool
    unknown: Policy
    unreachable: Policy
    inconclusive: Policy
    exclusions: tuple[ExclusionList, ...]
    column: str | None
    encoding: str | None
    format: Format | None
    weight: str | None
    itemizes: bool

    def check(self) -> None:
        for name, kind in ("keep", Keep), *((name, Policy) for name in DEFAULT_POLICIES):
            if (value := getattr(self, name)) not in (choices := get_args(kind)):
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")

    @property
    def time_column(self) -> str | None:
        """`as_of`, if it is text that does not start as a time does."""
        if self.as_of is None:
            return None
        from robotsfast._times import names_a_column

        return self.as_of if names_a_column(self.as_of) else None

    @property
    def has_read_options(self) -> bool:
        return any((self.column, self.encoding, self.format, self.weight, self.time_column))

    @property
    def time(self) -> float | None:
        """`as_of` in Unix seconds, if it is one time."""
        if self.as_of is None or self.time_column is not None:
            return None
        from robotsfast._times import given_time

        return given_time(self.as_of)

    def verdict(self, code: int) -> int:
        """What a row is annotated with. One of an unknown site stays unknown under any policy."""
        return verdict_of(code, self.unreachable, self.inconclusive)

    def treated_as(self, code: int) -> int:
        """A row's verdict once every policy is applied. UNKNOWN then means that it is withheld."""
        return VERDICT_OF_POLICY[self.unknown] if code == UNKNOWN else self.verdict(code)

    def total_for(self, code: int) -> str:
        """The total that rows count under: "kept", "dropped", "unknown" or "invalid"."""
        verdict = self.treated_as(code)
        is_kept = {
            "all": True,
            "allowed": verdict == ALLOWED,
            "disallowed": verdict == DISALLOWED,
            "unknown": self.verdict(code) == UNKNOWN,
        }
        if is_kept[self.keep]:
            return "kept"
        return {UNKNOWN: "unknown", INVALID: "invalid"}.get(verdict, "dropped")
