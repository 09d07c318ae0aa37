"""What a page's header says of a Parquet column, which pyarrow does not tell."""

import io
import re
from typing import Any

_VARINT = rb"[\x80-\xff]*[\x00-\x7f]"
# In Thrift's compact form: the page's type, its two sizes, any checksum, and its count of entries.
_DICTIONARY_HEADER = re.compile(rb"\x15\x04(?:\x15%b){2,3}[\x3c\x4c]\x15(%b)" % (_VARINT, _VARINT))
_HEADER_BYTES = 32


def most_repeats(stream: io.BufferedIOBase, chunk: Any) -> int:
    """How many values of a column chunk may be copies of text that is stored only once.

    Writers add an entry to a dictionary when they first meet it, so one value of each is no copy.
    """
    count: int = chunk.num_values
    if "DELTA_BYTE_ARRAY" in chunk.encodings:
        return count
    if not any("DICTIONARY" in encoding for encoding in chunk.encodings):
        return 0
    stream.seek(max(chunk.dictionary_page_offset or chunk.data_page_offset, 0))
    if not (header := _DICTIONARY_HEADER.match(stream.read(_HEADER_BYTES))):
        return count
    entries = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1])) >> 1
    # A slice of an Arrow dictionary array is written with the entries of the whole.
    return count - entries if entries <= count else count
