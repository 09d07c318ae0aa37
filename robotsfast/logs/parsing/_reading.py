"""From files to batches of split records, in order, with reading and splitting on threads."""

import os
import re
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from robotsfast._core import BATCH_SLACK_BYTES, LogBatch, LogFormat, LogRows, find_log_directive
from robotsfast._io.blocks import line_blocks
from robotsfast._io.encoding import as_utf8, take_bom
from robotsfast._io.files import PARQUET_MAGIC, StrPath, seekable
from robotsfast._io.opening import input_name
from robotsfast._io.replay import Replay
from robotsfast._io.threads import importing, map_in_order, read_ahead
from robotsfast._tables.formats import HEAD_BYTES, MAX_TITLE_ROWS, refuse_unread_format
from robotsfast.logs.parsing._documents import as_lines
from robotsfast.logs.parsing._formats import LogFormats
from robotsfast.logs.parsing._partial_lines import PartialLineJoiner

if TYPE_CHECKING:
    from robotsfast.logs.parsing._tables import RowJoiner

Block = bytes | memoryview
Segment = tuple[Block | LogRows, LogFormat]

# Each block finds the tables of counts pushed out of the cache (test_beside_dataframes).
BLOCK_BYTES = 2 << 20
_MAX_BLOCKS_AHEAD = 4  # With their records, each takes up to 6 MB (test_every_table_is_full).
# A line that matches is a log record, not a title, so it ends the search for a table's header.
_IS_RECORD = re.compile(rb'HTTP/\d|^#Fields:|^\{"')


class SplitBlock(NamedTuple):
    """Lines of one file that share a format. Each block that is read gives at least one."""

    name: str
    size: int  # in bytes, or in rows of Parquet
    batch: LogBatch
    ends_file: bool


def _is_file(path: StrPath) -> bool:
    return os.path.isfile(sys.stdin.fileno() if path == "-" and sys.stdin else path)


def _w3c_segments(block: Block, format: LogFormat, formats: LogFormats) -> Iterator[Segment]:
    """A block, cut wherever a "#Fields:" line changes the format."""
    start = end = 0
    while directive := find_log_directive(block, end):
        at, end = directive
        announced = formats.of_w3c(bytes(block[at + len("#Fields:") : end]))
        if announced is not format and at > start:
            yield block[start:at], format
            start = at
        format = announced
    yield block[start:], format


def _text_segments(
    blocks: Iterable[memoryview], name: str, formats: LogFormats
) -> Iterator[Segment]:
    format = formats.of_lines
    joiner: PartialLineJoiner | RowJoiner = PartialLineJoiner(name)
    title_lines = 0 if formats.is_custom else MAX_TITLE_ROWS
    for block in blocks:
        above = b""
        if title_lines:
            top = bytes(block[:HEAD_BYTES]).splitlines(keepends=True)[:title_lines]
            titles = list(takewhile(lambda line: not _IS_RECORD.search(line), top))
            title_lines = title_lines - len(top) if titles == top else 0
            above = b"".join(titles)
        if above:
            with importing:
                from robotsfast.logs.parsing import _tables
            layout = _tables.table_layout(above, formats.names)
            if layout and (header := layout.header):
                heading = above[header.start : header.end].strip()
                format = formats.of_table(layout.separator, heading, header.cells)
                yield b"\n" * len(above[: header.end].splitlines()), format
                joiner = _tables.RowJoiner(layout.separator)
                block, title_lines = block[header.end :], 0
        lines = joiner.joined(block)
        if formats.is_custom or not isinstance(joiner, PartialLineJoiner):
            yield lines, format
        else:
            for segment in _w3c_segments(lines, format, formats):
                format = segment[1]
                yield segment
    yield joiner.rest(), format


def _segments(
    path: StrPath, replay: Replay, formats: LogFormats, prompt: bool, buffers: int
) -> Iterator[Segment]:
    name = input_name(path)
    with ExitStack() as stack:
        stream = stack.enter_context(replay.open(path))
        refuse_unread_format(name, stream.peek(HEAD_BYTES))
        if stream.peek(8).startswith(PARQUET_MAGIC):
            with importing:
                from robotsfast.logs.parsing._parquet import SEPARATOR, parquet_rows

            format = None
            for rows, columns in parquet_rows(seekable(stream, stack), name, formats.names):
                format = format or formats.of_table(SEPARATOR, b"", columns)
                yield rows, format
            return
        text = as_utf8(stream, take_bom(stream) or "utf-8", name)
        if not formats.is_custom:
            text = as_lines(text, name, formats.of_lines, prompt)
        blocks = line_blocks(
            text, name, BLOCK_BYTES, prompt=prompt, buffers=buffers, slack_bytes=BATCH_SLACK_BYTES
        )
        yield from _text_segments(blocks, name, formats)


def _split(block: SplitBlock) -> SplitBlock:
    block.batch.split()
    return block


def read_logs(
    paths: Sequence[StrPath], replay: Replay, formats: LogFormats, workers: int, prompt: bool
) -> Generator[SplitBlock, None, None]:
    """Blocks, each split as far as one batch holds, and valid until the next is requested.

    With `prompt`, the lines of a pipe on standard input are given out as soon as they arrive.
    """
    free: list[LogBatch] = []
    empty = LogBatch()
    prompt = prompt and "-" in paths and not _is_file("-")
    threads = 0 if prompt or workers == 1 else workers
    ahead = min(threads + 1, _MAX_BLOCKS_AHEAD) if threads else 0

    def load() -> Generator[SplitBlock, None, None]:
        for path in paths:
            name = input_name(path)
            # A batch borrows its buffer, so each block in flight needs a buffer of its own.
            for lines, format in _segments(
                path, replay, formats, prompt and path == "-", buffers=ahead + 1
            ):
                batch = free.pop() if free else LogBatch()
                if isinstance(lines, LogRows):
                    batch.load_rows(lines, format)
                else:
                    batch.load(lines, format, may_borrow=True)
                yield SplitBlock(name, len(lines), batch, False)
            yield SplitBlock(name, 0, empty, True)

    loaded = load()
    if threads and all(map(_is_file, paths)):
        blocks = read_ahead(loaded, ahead - 1, threads - 1, _split)
    else:  # A pipe is read on the caller's thread, where Ctrl-C can end the wait.
        blocks = map_in_order(_split, loaded, threads, backlog=ahead // (threads or 1))
    with closing(loaded), closing(blocks):
        for block in blocks:
            yield block
            if not block.ends_file:
                free.append(block.batch)
    formats.names.check_all_met()
