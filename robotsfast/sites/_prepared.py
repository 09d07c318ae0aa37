"""Prepared rules: a whole store as one book, in a file that every process maps.

The file is derived and disposable. It ends in a seal over the store's stamp, the question and this
release and build, so that one made for anything else is never used.

Making it costs about half as much as loading every site. So sites are loaded as they are needed
until a sixteenth have been, counting other processes' work, and only then is it made.
"""

import mmap
import os
import struct
import time
from contextlib import closing, suppress
from hashlib import sha256
from typing import BinaryIO

from robotsfast import __version__, _core
from robotsfast._core import Book
from robotsfast._io.cache import cache_folder, trim_cache
from robotsfast._io.threads import importing, read_ahead, stop_if_abandoned
from robotsfast._progress import Progress
from robotsfast.sites._books import Asked, Drafter, question_of
from robotsfast.sites._store import Store

_SHARE_LOADED = 16
# A job that has loaded fewer answers than this is too short to be kept waiting.
_LEAST_ANSWERS = 2000
_LEAST_ANSWERS_OF_HUGE_STORE = 50_000
_ANSWERS_PER_MARK = 1000
# The book's layout, the book's size, and the seal.
_FOOTER = struct.Struct("48sQ32s")
# Taken at import, since an upgrade may replace the file under a running process.
_CORE = os.stat(_core.__file__)


class Prepared:
    """The prepared rules for one question, and one state of a store."""

    def __init__(self, store: Store, asked: Asked, stamp: object) -> None:
        self._store, self._asked, self.stamp = store, asked, stamp
        self._answer_count = store.read(lambda tables: tables.answer_count())
        self._name = sha256(repr((store.path, asked)).encode()).hexdigest()[:32]
        self._identity = repr(
            (stamp, asked, __version__, _CORE.st_size, _CORE.st_mtime_ns)
        ).encode()
        self._folder = cache_folder() if self._answer_count >= _LEAST_ANSWERS else None
        self._mapped: tuple[object, Book | None] = None, None
        self._loaded = self._marked = 0
        self._maker_pid = 0

    def _path(self, suffix: str) -> str:
        return f"{self._folder}{os.sep}{self._name}.{suffix}"

    def _seal(self, layout: bytes, size: int) -> bytes:
        return sha256(b"%b %b %d" % (self._identity, layout, size)).digest()

    def book(self) -> Book | None:
        """The mapped file, if there is a sound one. It is mapped anew whenever it has changed."""
        if not self._folder:
            return None
        seen, book = self._mapped
        try:
            if book and book.is_damaged:
                self._mapped = seen, None  # If it cannot be deleted, it is not mapped again.
                os.unlink(self._path("rules"))
            if _state(os.stat(self._path("rules"))) != seen:
                with open(self._path("rules"), "rb") as file:
                    book = self._map(file)
        except (OSError, ValueError):
            return None
        return None if book and book.is_damaged else book

    def _map(self, file: BinaryIO) -> Book | None:
        status, book = os.fstat(file.fileno()), None
        file.seek(max(status.st_size - _FOOTER.size, 0))
        layout, size, seal = _FOOTER.unpack(file.read().rjust(_FOOTER.size))
        if seal == self._seal(layout, size) and size + _FOOTER.size == status.st_size:
            mapped = mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ)
            book = Book(question_of(self._asked), mapped, layout)
            with suppress(OSError):  # The cache is trimmed by time of last use.
                os.utime(file.fileno(), ns=(time.time_ns(), status.st_mtime_ns))
        self._mapped = _state(status), book
        return book

    def note_loaded(self, answer_count: int) -> None:
        """Count answers that were loaded for want of the file, and make it once it is due."""
        self._loaded += answer_count
        if self._maker_pid == os.getpid():  # Another thread, which this one would only slow.
            self.make()
        if not self._folder or self._loaded < _LEAST_ANSWERS:
            return
        due = self._answer_count // _SHARE_LOADED
        marks = self._loaded // _ANSWERS_PER_MARK - self._marked
        self._marked += marks
        # The size of this file is what all processes have loaded.
        with suppress(OSError), open(self._path("loaded"), "ab", buffering=0) as tally:
            tally.write(b"." * marks)
            in_all = os.fstat(tally.fileno()).st_size * _ANSWERS_PER_MARK
            if self._loaded >= min(due, _LEAST_ANSWERS_OF_HUGE_STORE) and in_all >= due:
                tally.truncate(0)
                self.make()

    def make(self) -> None:
        """Make the file, or wait for whoever is. If that fails, sites are loaded as before."""
        if not (folder := self._folder):
            return
        with importing:
            from filelock import FileLock, Timeout
        self._loaded = self._marked = 0
        try:
            while not self.book():
                stop_if_abandoned()
                with suppress(Timeout), FileLock(self._path("lock"), timeout=0.2):
                    if not self.book():
                        self._write()
                        trim_cache(folder, keep=self._name)
                    return
        except (OSError, OverflowError):  # No room on the disk, or in a book.
            self._folder = None

    def _write(self) -> None:
        book, draft = Book(question_of(self._asked)), self._path("draft")
        # Reading the store holds the GIL and packing does not, so they can overlap.
        pages, done = read_ahead(Drafter(self._asked).every_draft(self._store, self.stamp), 2), 0
        try:
            self._maker_pid = os.getpid()
            with (
                open(draft, "wb") as file,
                Progress("answers prepared") as progress,
                closing(pages),
            ):
                for page in pages:
                    book.add(page)
                    file.write(book.take())
                    progress.update(done := done + page.row_count, self._answer_count)
                    stop_if_abandoned()
                layout = book.finish(file.write)
                file.write(_FOOTER.pack(layout, file.tell(), self._seal(layout, file.tell())))
            if self._store.read(lambda tables: tables.stamp) == self.stamp:
                os.replace(draft, self._path("rules"))
        finally:
            self._maker_pid = 0
            with suppress(FileNotFoundError):
                os.unlink(draft)


def _state(status: os.stat_result) -> object:
    return status.st_ino, status.st_size, status.st_mtime_ns
