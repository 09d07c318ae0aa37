"""Judging a call's parts by the right book: the prepared one, or one filled as hosts are met.

A judge has one owner at a time. Idle ones wait in a dict, from which one `pop` takes them, so no
call waits for another and there is no lock for a fork to catch.
"""

from collections.abc import Callable

from robotsfast._core import Book, Part, SiteJudge
from robotsfast._io.threads import stop_if_abandoned
from robotsfast.sites._books import Asked, Drafter, question_of
from robotsfast.sites._history import Source
from robotsfast.sites._prepared import Prepared
from robotsfast.sites._store import Store

_MAX_IDLE_JUDGES = 64
_MAX_QUESTIONS = 64
# What a judge may hold during a call, however small the budget.
_LEAST_WORKING_BYTES = 16 << 20

# The question, the source's stamp, and the prepared book if there is one.
_Kind = tuple[Asked, object, Book | None]


class Judges:
    """All that is remembered of one source between calls, within `max_bytes`."""

    def __init__(self, source: Source, max_bytes: int) -> None:
        self._source, self._max_bytes = source, max_bytes
        self._working_bytes = min(max(max_bytes, _LEAST_WORKING_BYTES), 1 << 35)
        self._idle: dict[SiteJudge, tuple[_Kind, int]] = {}  # With its size; the oldest first.
        self._prepared: dict[Asked, Prepared] = {}

    @property
    def size_bytes(self) -> int:
        return sum(size for _, size in list(self._idle.values()))

    def prepared(self, asked: Asked) -> Prepared | None:
        """The prepared rules for the store as it now is; None if the source is no store."""
        if not isinstance(self._source, Store):
            return None
        stamp = self._source.read(lambda tables: tables.stamp)
        found = self._prepared.get(asked)
        if found is None or found.stamp != stamp:
            if len(self._prepared) >= _MAX_QUESTIONS:
                self._prepared.clear()
            found = self._prepared[asked] = Prepared(self._source, asked, stamp)
        return found

    def judge(self, asked: Asked, part: Part) -> Part:
        self.run(asked, lambda judge: judge.judge(part))
        return part

    def run(self, asked: Asked, work: Callable[[SiteJudge], list[str] | None]) -> None:
        """Call `work`, which answers as `SiteJudge.judge` does, until it has all that it needs."""
        prepared = self.prepared(asked)
        kind: _Kind = (asked, prepared.stamp, prepared.book()) if prepared else (asked, None, None)
        judge = self._take(kind)
        while (hosts := work(judge)) != []:
            if hosts:
                if judge.size_bytes > self._working_bytes:
                    judge = self._new(kind)
                loaded = self._fill(judge, asked, hosts)
                if prepared:
                    prepared.note_loaded(loaded)
            if prepared and (book := prepared.book()) is not kind[2]:
                judge = self._take(kind := (asked, prepared.stamp, book))
        self._give_back(judge, kind)

    def _fill(self, judge: SiteJudge, asked: Asked, hosts: list[str]) -> int:
        answer_count = 0
        for draft in Drafter(asked).drafts(self._source, hosts):
            judge.book.add(draft)
            answer_count += draft.row_count
            stop_if_abandoned()
            if judge.size_bytes > self._working_bytes:
                break
        return answer_count

    def _new(self, kind: _Kind) -> SiteJudge:
        return SiteJudge(kind[2] or Book(question_of(kind[0])), self._working_bytes)

    def _take(self, kind: _Kind) -> SiteJudge:
        for judge, (its_kind, _) in reversed(list(self._idle.items())):
            if its_kind == kind and self._idle.pop(judge, None) is not None:
                return judge
        return self._new(kind)

    def _give_back(self, judge: SiteJudge, kind: _Kind) -> None:
        """Keep the newest judges that fit, less those that `kind` has outdated."""
        self._idle[judge] = kind, judge.size_bytes
        room = self._max_bytes
        for age, (each, (its_kind, size)) in enumerate(reversed(list(self._idle.items()))):
            is_outdated = its_kind != kind and (its_kind[1] != kind[1] or its_kind[0] == kind[0])
            if is_outdated or size > room or age >= _MAX_IDLE_JUDGES:
                self._idle.pop(each, None)
            else:
                room -= size
