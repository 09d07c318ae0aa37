"""Responses on their way into a store, in a form that means the same to every store."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Any, NamedTuple

from robotsfast._core import ROBOTS_PATH, RecordBatch, short_hash
from robotsfast._io.compression import zstd
from robotsfast._store.history import HistoryEntry

_ZSTD_LEVEL = 2

# A row of the table `answers`, in which a body is its digest. A null `serial` takes the next.
Record = tuple[Any, ...]
RECORD_COLUMNS = """host, page, fetched_at, checksum, scheme, status, body, location,
    imported, serial, etag, last_modified, source"""


class Source(NamedTuple):
    """A file or folder that answers were imported from: a row of the table `sources`."""

    id: int
    name: str
    dated_by_change: bool

    @classmethod
    def named(cls, name: str, *, dated_by_change: bool = False) -> "Source":
        name = name.encode(errors="backslashreplace").decode()
        return cls(short_hash(f"{dated_by_change:d}{name}".encode()), name, dated_by_change)


def page_key(target: str) -> int:
    """What a store keeps of a URL's path and query."""
    return 0 if target == ROBOTS_PATH else short_hash(target.encode()) | 1


class WriteBatch(RecordBatch):
    """Records to write. Bodies can be hashed and compressed before the write lock is taken."""

    def __init__(
        self, entries: Iterable[tuple[str, HistoryEntry]] = (), source: Source | None = None
    ) -> None:
        self.compressed: list[tuple[bytes, bytes]] = []
        # In order of host, so that reading every host in turn reads the bodies in turn too.
        for host, entry in sorted(entries, key=itemgetter(0)):
            _, time, is_fetched, _, scheme, status, body, etag, modified = entry
            assert isinstance(body, bytes)
            details = 1 - is_fetched, None, etag, modified, source and source.id
            self.add(host, 0, time, scheme, status, body, None, details)

    def uncompressed_digests(self) -> list[bytes]:
        """The digests of the bodies not compressed so far. Each must be stored, or compressed."""
        return list(self.bodies)

    def compress(self, known_digests: Iterable[bytes] = ()) -> None:
        """Compress each body that the store lacks."""
        new = dict(self.bodies)
        for digest in known_digests:
            del new[digest]
        parameter = zstd().CompressionParameter
        options = {parameter.compression_level: _ZSTD_LEVEL, parameter.checksum_flag: 1}
        compressor = zstd().ZstdCompressor(options=options)
        for digest, body in new.items():
            self.compressed.append((digest, compressor.compress(body, compressor.FLUSH_FRAME)))
            del self.bodies[digest]
