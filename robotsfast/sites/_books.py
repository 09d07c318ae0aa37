"""Filling the core's books: from a source's answers to packed sites, for one question."""

from collections.abc import Generator, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from robotsfast._core import Draft, Question
from robotsfast._types import Dialect
from robotsfast._uses import USES, Use, read_line_for_any_use
from robotsfast.sites._history import Body, Row, Sighting, Snapshot, Source, ranked
from robotsfast.sites._origins import COVERING_SCHEMES
from robotsfast.sites._store import Store
from robotsfast.sites._tables import Tables

_PAGE_HOSTS = 1000
_PAGE_BYTES = 8 << 20
# Sites that serve one body share its packed file, for as long as this much remembers it.
_MAX_REMEMBERED_BYTES = 48 << 20

_SCHEME_BITS = {"": 1, "http": 2, "https": 4}
_COVERED_BITS = {
    key: sum(map(_SCHEME_BITS.__getitem__, each)) for key, each in COVERING_SCHEMES.items()
}


class Asked(NamedTuple):
    """All that a book depends on, but for the answers."""

    dialect: Dialect
    orders: tuple[tuple[bytes, ...], ...]
    use: Use | None
    has_history: bool


@lru_cache(maxsize=256)
def question_of(asked: Asked) -> Question:
    if asked.use is None:
        group = USES["ai-training"].group.encode()
        return Question(asked.dialect, asked.orders, group, read_line_for_any_use, True)
    meaning = USES[asked.use]
    return Question(asked.dialect, asked.orders, meaning.group.encode(), meaning.read_line)


def _best_first(rows: list[Row]) -> list[tuple[int, Row]]:
    """One host's answers, each with the schemes of the URLs that it governs, as bits."""
    if len({row[:3] for row in rows}) == len(rows):
        return [(_COVERED_BITS[row[4]], row) for row in sorted(rows, reverse=True)]
    # Which of them wins a tie depends on the URL's scheme.
    history = [Sighting._make((*row[:7], None, None)) for row in rows]
    return [(bit, each[:7]) for key, bit in _SCHEME_BITS.items() for each in ranked(history, key)]


class Drafter:
    """Reads a source a few megabytes at a time. Each draft must be added to one book, in turn."""

    def __init__(self, asked: Asked) -> None:
        self._asked = asked
        self._numbers: dict[Body | None, int] = {}
        self._remembered_bytes = 0
        self._stamp: object = None

    def drafts(self, source: Source, hosts: list[str]) -> Iterator[Draft]:
        """Of these hosts, in order."""

        def read(some: list[str], snapshot: Snapshot) -> Draft:
            return self._draft(snapshot.rows(some), snapshot)

        start = 0
        while start < len(hosts):
            draft = self._kept(source.read(partial(read, hosts[start : start + _PAGE_HOSTS])))
            start += draft.site_count
            yield draft

    def every_draft(self, store: Store, stamp: object) -> Generator[Draft, None, None]:
        """Of every host, for as long as the store has this stamp."""

        def read(last: str, tables: Tables) -> tuple[Draft, list[Row], str]:
            rows, last = tables.rows_after(last, _PAGE_HOSTS)
            return self._draft(rows, tables), rows, last

        last = ""
        while True:
            draft, rows, last = store.read(partial(read, last))
            if not rows or self._stamp != stamp:
                return
            yield self._kept(draft)
            yield from self.drafts(store, [*{row[-1]: None for row in rows[draft.row_count :]}])

    def _draft(self, rows: list[Row], snapshot: Snapshot) -> Draft:
        # The numbers of bodies hold for one state of one store.
        stamp = snapshot.stamp
        if stamp != self._stamp or self._remembered_bytes > _MAX_REMEMBERED_BYTES:
            self._stamp, self._numbers, self._remembered_bytes = stamp, {}, 0
        return Draft(
            question_of(self._asked),
            rows,
            self._numbers,
            snapshot.bodies,
            _COVERED_BITS,
            _best_first,
            self._asked.has_history,
            _PAGE_BYTES,
        )

    def _kept(self, draft: Draft) -> Draft:
        """A read may be done twice, so only now are its bodies taken as known."""
        self._numbers.update(draft.numbers)
        holds_bodies = self._stamp is None
        self._remembered_bytes += 130 * len(draft.numbers) + draft.text_bytes * holds_bodies
        return draft
