"""The one decoder: strict, and chosen by a byte-order mark or by the user."""

import codecs
import io
from typing import Any

from robotsfast._errors import InputError

# UTF-32 comes first, as one of its marks begins with UTF-16's.
_BOMS = {
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-8": codecs.BOM_UTF8,
}


class _Utf8(io.RawIOBase):
    def __init__(self, stream: io.BufferedReader, encoding: str, name: str) -> None:
        self._text = io.TextIOWrapper(stream, encoding, newline="")
        self.name = name

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._text.read(len(buffer) // 4).encode()  # A character takes up to 4 bytes.
        except UnicodeError as error:
            raise InputError(f"{self.name}: not {self._text.encoding} text ({error})") from None
        buffer[: len(data)] = data
        return len(data)


def canonical_encoding(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, UnicodeError):
        raise InputError(f"unknown encoding {encoding!r}") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def take_bom(stream: io.BufferedReader) -> str | None:
    """Read past a byte-order mark, and return the encoding that it names."""
    head = stream.peek(4)
    for encoding, bom in _BOMS.items():
        if head.startswith(bom):
            stream.read(len(bom))
            return encoding
    return None


def read_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """A whole file as text: by its byte-order mark, or else `encoding`, or else UTF-8."""
    stream: io.BufferedReader = io.BufferedReader(io.BytesIO(data))
    encoding = take_bom(stream) or canonical_encoding(encoding or "utf-8")
    return io.BufferedReader(_Utf8(stream, encoding, name)).read().decode()


def as_utf8(stream: io.BufferedReader, encoding: str, name: str) -> io.BufferedReader:
    """`stream` transcoded from `encoding`. UTF-8 is passed on as it is, unchecked."""
    return stream if encoding == "utf-8" else io.BufferedReader(_Utf8(stream, encoding, name))
