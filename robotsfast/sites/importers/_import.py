"""Filling a store from folders, tables, WARC files, crawls and other stores."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from robotsfast._core import worker_count
from robotsfast._errors import InputError
from robotsfast._io.addresses import is_remote, plain_path
from robotsfast._io.files import StrPath
from robotsfast._io.opening import input_name, local_copy
from robotsfast._io.parts import Part
from robotsfast._store.answers import Answer, Skipped
from robotsfast._store.database import WriteError
from robotsfast._store.remote import refuse_if_remote
from robotsfast._store.store import Store
from robotsfast._store.tables import Tables
from robotsfast._text import counted
from robotsfast._times import Moment, given_time, seconds_of
from robotsfast.sites.importers._batches import Listeners, Writer, source_at
from robotsfast.sites.importers._finding import (
    Crawl,
    Folder,
    Kind,
    files_of,
    find_source,
    kind_by_content,
    kind_by_name,
)
from robotsfast.sites.importers._folder import no_sites_in, read_file


class Imported(NamedTuple):
    """How many answers an import read, and how many records it left out."""

    answers: int
    skipped: int


def import_answers(
    store: StrPath,
    sources: StrPath | Iterable[StrPath],
    *,
    columns: Mapping[str, str] | None = None,
    date: Moment | None = None,
    part: str | tuple[int, int] | None = None,
    workers: int = 1,
    on_skip: Callable[[Skipped], object] | None = None,
    on_progress: Callable[[int], object] | None = None,
    on_stage: Callable[[str, int, int], object] | None = None,
    on_note: Callable[[str], object] | None = None,
) -> Imported:
    """Add folders, tables, WARC files, crawls and stores to a store, made if it is missing.

    A source may be a glob, or a remote address such as s3://bucket/key. `columns` names a table's
    "site", "body", "status" or "time" column. `date` dates a folder's files, and the rows that have
    no time. `part`, such as "2/8", takes that share of the files. `workers` is how many processes
    may read WARC files; -1 is one for each core.

    `on_skip` hears of each record that is left out, and `on_progress` of the answers read so far.
    `on_stage` hears (unit, done, total), with a total of 0 if it is not known. `on_note` hears
    anything else that a user should.
    """
    refuse_if_remote(os.fspath(store))
    workers, seconds = worker_count(workers), given_time(date, seconds_of)
    share = None if part is None else Part.parse(part)
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    # A mistyped source is refused before the store is made.
    own = [os.fspath(store), f"{os.fspath(store)}.index"]
    found = [_checked(find_source(plain_path(name), own), columns or {}) for name in listed]
    files = list({file: None for source in found for file in files_of(source)})
    taken = set(share.share(files) if share else files)
    with Store(store) as opened:
        writer = Writer(opened, Listeners(on_skip, on_progress, on_stage, on_note))
        if share:
            writer.note(share.describe(len(taken), len(files)))
        _Importer(writer, columns or {}, seconds, taken).add(found, workers)
        if on_note and (outranking := opened.read(_outranking_note)):
            on_note(outranking)
    return Imported(writer.answers, writer.skipped)


def _checked(source: Folder | Crawl | str, columns: Mapping[str, str]) -> Folder | Crawl | str:
    """It raises if a local file is of no kind that can be imported."""
    if isinstance(source, str) and not is_remote(source):
        kind = kind_by_content(source)
        if kind == "store":
            Store(source, create=False).close()
        elif kind == "text":
            from robotsfast.sites.importers.table import read_table

            next(read_table(source, columns), None)
    return source


def _outranking_note(tables: Tables) -> str | None:
    hosts = tables.hosts_outranked_by_folders()
    if (first := next(hosts, None)) is None:
        return None
    return (
        f"for {counted(1 + sum(1 for _ in hosts), 'host')}, such as {first[0]}, a folder's file "
        "outranks a different answer, since it is dated by its last change. If "
        f"{tables.source_name(first[1])} is an older copy, add it again with --date"
    )


class _Importer:
    """Adds those of the sources' files that are `taken`. WARC files are added last, together."""

    def __init__(
        self, writer: Writer, columns: Mapping[str, str], date: float | None, taken: set[str]
    ) -> None:
        self._writer, self._columns, self._date, self._taken = writer, columns, date, taken
        self._warcs: list[str] = []

    def add(self, sources: list[Folder | Crawl | str], workers: int) -> None:
        listed: list[str] = []
        for source in sources:
            if isinstance(source, Crawl):
                listed += filter(self._taken.__contains__, source.files)
            elif isinstance(source, Folder):
                self._add_folder(source)
            elif source in self._taken:
                self._add_file(kind_by_name(source) if is_remote(source) else None, source)
        if self._warcs or listed:
            from robotsfast.sites.importers.warc._import import import_warcs

            import_warcs(self._writer, self._warcs, listed, workers)

    def _add_file(self, kind: Kind | None, path: str) -> None:
        if kind == "warc":
            self._warcs.append(path)
        elif kind in ("parquet", "text"):
            self._add_table(path, path)
        else:
            with local_copy(path) as copy:
                if (kind := kind_by_content(copy)) == "store":
                    self._add_store(copy)
                elif kind == "warc":
                    self._warcs.append(path)
                else:
                    self._add_table(copy, path)

    def _add_table(self, copy: str, path: str) -> None:
        from robotsfast.sites.importers.table import read_table

        def rows() -> Iterator[Answer | Skipped]:
            for row in read_table(copy, self._columns):
                if isinstance(row, Skipped):
                    yield row._replace(where=row.where.replace(copy, input_name(path), 1))
                else:
                    yield row._replace(fetched_at=self._date) if row.fetched_at is None else row

        self._writer.write(rows(), source_at(path))

    def _add_store(self, path: str) -> None:
        if os.path.samefile(path, self._writer.store.path):
            self._writer.skip(Skipped(path, "it is the store that is being added to"))
            return

        with Store(path, create=False) as other:
            if not other.give_contents(self._writer.merge):
                self._writer.write(other.answers(), None)

    def _add_folder(self, folder: Folder) -> None:
        """A bad file costs only itself. A folder with nothing to import is an error."""
        files, unused = list(folder.data_files), []

        def set_aside(found: Skipped) -> None:
            if kind := _binary_kind(found.where):
                files.append((kind, found.where))
            else:
                unused.append(found)

        def answers() -> Iterator[Answer]:
            for site, path in folder.site_files.items():
                if path not in self._taken:
                    continue
                if isinstance(found := read_file(site, path), Skipped):
                    set_aside(found)
                else:
                    yield found if self._date is None else found._replace(fetched_at=self._date)

        for skipped in folder.skipped:
            set_aside(skipped)
        source = source_at(folder.name, dated_by_change=self._date is None)
        self._writer.write(answers(), source, redate=self._date is not None)
        is_usable = bool(folder.site_files) or any(kind != "text" for kind, _ in files)
        if unused and not (is_usable or files):
            raise no_sites_in(folder.name, unused)
        for skipped in unused:
            if skipped.where in self._taken:
                self._writer.skip(skipped)
        for kind, path in files:
            try:
                if path in self._taken:
                    self._add_file(kind, path)
                is_usable = True
            except (InputError, OSError) as error:
                # Parquet is there to be imported, so columns that need naming stop the import.
                needs_naming = kind == "parquet" and type(error) is InputError
                if needs_naming or isinstance(error, WriteError):
                    raise
                unused.append(Skipped(input_name(path), _reason(error, path)))
                self._writer.skip(unused[-1])
        if unused and not is_usable:
            raise no_sites_in(folder.name, unused)


def _binary_kind(path: str) -> Kind | None:
    """Stores go by any name, and shards often have no ending."""
    with suppress(OSError, InputError):
        if os.path.isfile(path) and (kind := kind_by_content(path)) != "text":
            return kind
    return None


def _reason(error: Exception, path: str) -> str:
    if isinstance(error, OSError):
        return error.strerror or str(error)
    return str(error).removeprefix(input_name(path)).lstrip(":, ")
