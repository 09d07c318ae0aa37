"""A whole store's index in a file, which every process maps.

The file is a cache. It ends in a footer that names the release, the dialect and the state of the
store that it was made from, so it serves any copy of that store, and no other.
"""

import json
import mmap
import os
import struct
import time
from contextlib import closing, suppress
from functools import partial
from hashlib import sha256
from typing import Any

from robotsfast._core import FileWatch, HostIndex, mapped_index
from robotsfast._index.builder import IndexBuilder
from robotsfast._index.empty import empty_index
from robotsfast._io.mapped import open_to_map, replace_mapped
from robotsfast._io.threads import read_ahead, stop_if_abandoned
from robotsfast._progress import Progress
from robotsfast._store.store import Store
from robotsfast._store.tables import Tables
from robotsfast._types import Dialect
from robotsfast._version import __version__

# Raise the number with any change to the layout, or to how a file's lines are read.
_VERSION = f"{__version__} 4"
# The footer is JSON, and then its length and its digest.
_TRAILER = struct.Struct("<Q32s")
_MAX_FOOTER_BYTES = 4096


def file_state(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _advise(mapped: mmap.mmap, advice: str) -> None:
    with suppress(AttributeError, OSError):  # Windows takes none.
        mapped.madvise(getattr(mmap, advice))


class _OpenFile:
    def __init__(self, path: str) -> None:
        self.descriptor = -1
        self.descriptor = open_to_map(path)
        self.status = os.fstat(self.descriptor)

    def __del__(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)

    def has_changed(self) -> bool:
        try:
            return file_state(os.fstat(self.descriptor)) != file_state(self.status)
        except OSError:  # On a network file system, another machine has deleted it.
            return True

    def footer(self) -> Any:
        os.lseek(self.descriptor, max(self.status.st_size - _MAX_FOOTER_BYTES, 0), os.SEEK_SET)
        end = os.read(self.descriptor, _MAX_FOOTER_BYTES).rjust(_TRAILER.size)
        length, digest = _TRAILER.unpack(end[-_TRAILER.size :])
        text = end[: -_TRAILER.size][-length:]
        if sha256(text).digest() != digest:
            raise ValueError("the footer is damaged")
        return json.loads(text)


class IndexFile:
    """An open index file. Raises OSError or ValueError unless it has this release and dialect.

    `first` and `last` are the store's stamps from when the build began and ended.
    """

    def __init__(self, path: str, dialect: Dialect) -> None:
        self.path, self._dialect, self._file = path, dialect, _OpenFile(path)
        self.watch = FileWatch(self._file.descriptor)
        self.state, footer = file_state(self._file.status), self._file.footer()
        if footer.get("made_by") != [_VERSION, dialect]:
            raise ValueError("another version or dialect")
        self.first, self.last = tuple(footer["first"]), tuple(footer["last"])
        self._layout = bytes.fromhex(footer["layout"])

    def serves(self, tables: Tables) -> bool:
        """Whether the store's write log lists every host that has changed since the build."""
        return tables.has_writes_since(self.first) and tables.has_writes_since(self.last)

    def map(self) -> HostIndex:
        mapped = mmap.mmap(self._file.descriptor, 0, access=mmap.ACCESS_READ)
        _advise(mapped, "MADV_RANDOM")
        read_on = partial(_advise, mapped, "MADV_NORMAL")
        return mapped_index(self._dialect, mapped, self._layout, self._file.has_changed, read_on)

    def mark_as_used(self) -> None:
        """Update the file's access time, by which the cache is trimmed."""
        with suppress(OSError):
            if file_state(os.stat(self.path)) == self.state:
                os.utime(self.path, ns=(time.time_ns(), self._file.status.st_mtime_ns))


def write_index(store: Store, dialect: Dialect, path: str) -> None:
    """Replace `path` with the store's index. The caller must hold the build lock."""
    first, answer_count = store.read(lambda tables: (tables.stamp, tables.answer_count()))
    index, part, done = empty_index(dialect), f"{path}.part", 0
    # It tells what the store does, so it is no more public.
    opener = partial(os.open, mode=os.stat(store.path).st_mode & 0o066 | 0o600)
    # Reading the store holds the GIL and packing does not, so they can overlap.
    chunks = read_ahead(IndexBuilder(dialect).every_chunk(store), 2)
    try:
        with suppress(FileNotFoundError):
            os.unlink(part)  # A killed process left it.
        with (
            open(part, "xb", opener=opener) as file,
            Progress("answers indexed") as progress,
            closing(chunks),
        ):
            for chunk in chunks:
                index.add(chunk)
                file.write(index.take())
                progress.update(done := done + chunk.row_count, answer_count)
                stop_if_abandoned()
            footer = {
                "made_by": [_VERSION, dialect],
                "layout": index.finish(file.write).hex(),
                "first": first,
                "last": store.read_stamp(),
            }
            text = json.dumps(footer).encode()
            file.write(text + _TRAILER.pack(len(text), sha256(text).digest()))
        replace_mapped(part, path)
    finally:
        with suppress(OSError):
            os.unlink(part)
