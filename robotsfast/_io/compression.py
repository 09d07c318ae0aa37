"""gzip, zstd, xz and bzip2: detected by content when reading, and by name when writing.

The codecs' own file classes are not used: those of xz and bzip2 take damage in a later stream for
the end of the file, and none can share its work among threads.
"""

import io
import os
import re
import struct
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from typing import Any

from robotsfast._errors import UnreadableError
from robotsfast._io.streams import PieceStream
from robotsfast._io.threads import Ordered, importing, read_ahead

STREAM_BUFFER_BYTES = 1 << 16

# The most that is compressed or decompressed at a time.
_BLOCK_BYTES = 1 << 20
_PIECES_AHEAD = 8
# A smaller file is decompressed before a thread could start.
_TINY_FILE_BYTES = 1 << 12
# On documents, URL lists and logs, within 2% of level 6's size in three quarters of its time
# (test_gzipped_json_lines).
_GZIP_LEVEL = 5
# No file name and no time, so that the same rows give the same file.
_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_GZIP_WINDOW_BYTES = 1 << 15
# A .warc.zst may start with a skippable frame of this kind, which holds its dictionary.
_ZSTD_DICTIONARY_FRAME = b"\x5d\x2a\x4d\x18"
_ZSTD_MAX_DICTIONARY_BYTES = 16 << 20

_MODULES = {
    "gz": "zlib_ng.zlib_ng",
    "zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
    "xz": "lzma",
    "bz2": "bz2",
}
# zstd starts with a frame or a skippable frame; bzip2 with a block or the end of an empty file.
_MAGIC = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
    rb"|(?P<xz>\xfd7zXZ)|(?P<bz2>BZh[1-9](?:1AY|\x17rE))"
)


class TrailingDataError(UnreadableError):
    """Valid compressed data, all of which has been read, is followed by something else."""


def _module(codec: str) -> Any:
    with importing:
        return import_module(_MODULES[codec])


@cache
def zstd() -> Any:
    return _module("zst")


def codec_of(head: bytes) -> str | None:
    """One of "gz", "zst", "xz" or "bz2", if the data starts as one of those does."""
    return magic.lastgroup if (magic := _MAGIC.match(head)) else None


def is_compressed(head: bytes) -> bool:
    return bool(_MAGIC.match(head))


def _zstd_dictionary(source: io.BufferedReader) -> Any:
    if not source.peek(4).startswith(_ZSTD_DICTIONARY_FRAME):
        return None
    zstd, size = _module("zst"), int.from_bytes(source.read(8)[4:], "little")
    content = source.read(min(size, _ZSTD_MAX_DICTIONARY_BYTES))
    if _MAGIC.match(content):
        content = zstd.ZstdDecompressor().decompress(content, _ZSTD_MAX_DICTIONARY_BYTES + 1)
    if max(size, len(content)) > _ZSTD_MAX_DICTIONARY_BYTES:
        raise ValueError(f"its dictionary is over {_ZSTD_MAX_DICTIONARY_BYTES >> 20} MiB")
    return zstd.ZstdDict(content)


def _decoder_maker(codec: str, module: Any, source: io.BufferedReader) -> Callable[[], Any]:
    if codec == "gz":
        # Unlike `decompressobj`, it works as the others do, and does not grow its output in steps.
        return partial(module._ZlibDecompressor, 16 + module.MAX_WBITS)
    if codec == "zst":
        # The window of `zstd --long=31`, with which large dumps are made.
        options = {module.DecompressionParameter.window_log_max: 31}
        return partial(module.ZstdDecompressor, _zstd_dictionary(source), options)
    return partial(module.LZMADecompressor if codec == "xz" else module.BZ2Decompressor)


def _content(codec: str, source: io.BufferedReader, name: str) -> Generator[bytes]:
    """The content of each stream in a file, in pieces. NULs may pad the streams."""
    module = _module(codec)
    try:
        new_decoder = _decoder_maker(codec, module, source)
        data = b""
        while data or (data := source.read1(STREAM_BUFFER_BYTES)):
            if not (data := data.lstrip(b"\0")):
                continue
            if not _MAGIC.match(data) and not _MAGIC.match(data := data + source.read(8)):
                raise TrailingDataError(
                    name, f"damaged compressed data (a stream is followed by {data[:20]!r})"
                )
            decoder = new_decoder()
            while not decoder.eof:
                piece, data = decoder.decompress(data, _BLOCK_BYTES), b""
                if piece:
                    yield piece
                elif not decoder.eof and not (data := source.read1(STREAM_BUFFER_BYTES)):
                    raise EOFError("the file is cut short")
            data = decoder.unused_data
    except (MemoryError, TrailingDataError):
        raise
    except Exception as error:  # The codecs' errors share no narrower base.
        raise UnreadableError(name, f"damaged compressed data ({error})") from error


def _gathered(pieces: Iterator[bytes]) -> Generator[bytes]:
    """Join small pieces, as a WARC has, which are not worth passing between threads singly."""
    held = b""
    try:
        for piece in pieces:
            if len(held := held + piece) >= STREAM_BUFFER_BYTES:
                yield held
                held = b""
    except UnreadableError:
        yield from filter(None, [held])
        raise
    yield held


def decompressed(stream: io.BufferedReader, name: str, workers: int = 1) -> io.BufferedReader:
    """`stream`, or its content if it is gzip, zstd, xz or bzip2, whatever it is called.

    With more than one worker, a thread decompresses ahead until the result is closed. A pipe gets
    no thread, since Ctrl-C would have to wait for it.
    """
    if not (codec := codec_of(head := stream.peek(8))):
        return stream
    pieces = _content(codec, stream, name)
    if workers > 1 and stream.seekable() and len(head) >= _TINY_FILE_BYTES:
        pieces = read_ahead(_gathered(pieces), _PIECES_AHEAD)
    return io.BufferedReader(PieceStream(pieces, name), STREAM_BUFFER_BYTES)


class _GzipEncoder:
    """Deflates blocks independently, into one gzip member, since some readers stop after one."""

    def __init__(self) -> None:
        self._zlib = _module("gz")
        self._header, self._window = _GZIP_HEADER, b""
        self._crc = self._size = 0

    def job(self, block: bytes) -> Callable[[], bytes]:
        job = partial(self._deflate, self._header, self._window, block)
        self._header, self._window = b"", block[-_GZIP_WINDOW_BYTES:]
        self._crc, self._size = self._zlib.crc32(block, self._crc), self._size + len(block)
        return job

    def _deflate(self, header: bytes, window: bytes, block: bytes) -> bytes:
        zlib = self._zlib
        deflater = zlib.compressobj(_GZIP_LEVEL, wbits=-zlib.MAX_WBITS, zdict=window)
        return b"".join([header, deflater.compress(block), deflater.flush(zlib.Z_SYNC_FLUSH)])

    def end(self) -> bytes:
        empty_last_block = b"\x03\0"
        return self._header + empty_last_block + struct.pack("<LL", self._crc, self._size % 2**32)


class _SerialEncoder:
    """zstd, xz or bzip2. Its jobs must run one at a time, in order."""

    def __init__(self, codec: str) -> None:
        module = _module(codec)
        if codec == "zst":
            state = module.ZstdCompressor(options={module.CompressionParameter.checksum_flag: 1})
            self._compress = partial(state.compress, mode=state.FLUSH_BLOCK)
        else:
            state = module.LZMACompressor() if codec == "xz" else module.BZ2Compressor()
            self._compress = state.compress
        self.end: Callable[[], bytes] = state.flush

    def job(self, block: bytes) -> Callable[[], bytes]:
        return partial(self._compress, block)


class _Compressing(io.BufferedIOBase):
    """Compresses what is written, in blocks of one size. Closing it writes nothing."""

    def __init__(
        self,
        stream: io.BufferedIOBase,
        encoder: _GzipEncoder | _SerialEncoder,
        jobs: Ordered[bytes],
    ) -> None:
        self._stream, self._encoder, self._jobs = stream, encoder, jobs
        self._held = bytearray()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        while len(rest) >= (room := _BLOCK_BYTES - len(self._held)):
            self._submit(rest[:room])
            rest = rest[room:]
        self._held += rest
        return len(whole)

    def _submit(self, more: bytes | memoryview) -> None:
        block, self._held = b"".join([self._held, more]), bytearray()
        self._jobs.submit(self._encoder.job(block))

    def flush(self) -> None:
        if self._held:
            self._submit(b"")
        self._jobs.drain()
        self._stream.flush()

    def close(self) -> None:
        pass


@contextmanager
def compressing(
    stream: io.BufferedIOBase, name: str, workers: int = 1
) -> Iterator[io.BufferedIOBase]:
    """`stream`, or a compressor over it if `name` ends in .gz, .zst, .zstd, .xz or .bz2.

    With more than one worker, threads compress. After an error the data is left unfinished, so
    that no reader takes it for whole.
    """
    codec = os.path.splitext(name)[1][1:].lower().replace("zstd", "zst")
    if codec not in _MODULES:
        yield stream
        return
    encoder = _GzipEncoder() if codec == "gz" else _SerialEncoder(codec)
    threads = 0 if workers < 2 else workers if codec == "gz" else 1
    with Ordered[bytes](stream.write, threads) as jobs:
        yield (writer := _Compressing(stream, encoder, jobs))
        writer.flush()
        stream.write(encoder.end())
