"""Which encoding a text has. It is never guessed, as every guess garbles some names."""

import codecs
import io
import re
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from ..arrays import strings
from ..errors import FileError, printable
from .content import Content

UTF8 = "utf-8"

CODE_PAGES = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1254": "Turkish",
    "cp1257": "Baltic",
    "cp1258": "Vietnamese",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "cp936": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
}
"""The code pages of Windows."""

_MARKS = {
    codecs.BOM_UTF8: UTF8,
    codecs.BOM_UTF32_LE: "utf-32",  # this comes first, as it starts with the mark of UTF-16
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SEVEN_BIT = ("iso2022", "utf-7", "hz")
"""These encodings use only the bytes of ASCII, so any text in them would pass for UTF-8."""

_BAD_BYTES = "divsub.bad_bytes"
"""The name of the error handler that `Transcoded` decodes with."""
codecs.register_error(_BAD_BYTES, lambda error: ("\ud800", cast(UnicodeDecodeError, error).end))

_QUICKER_IN_PYTHON = 16 << 10
"""Python checks a shorter text in less time than it takes to call PyArrow."""

_WORD = re.compile(rb"[\x40-\xff]+")
"""No code page has a lower byte within a character."""
_COMPARED_WORDS = 2000
_SHOWN_WORDS = 4


def choose_encoding(content: Content, given: str | None) -> str:
    """Return what the byte order mark says, else UTF-8 if the whole text is, else ``given``."""
    for mark, encoding in _MARKS.items():
        if content.start.startswith(mark):
            return encoding
    if given in (None, UTF8, "utf-8-sig"):
        return UTF8  # reading it will show if it is not
    if not given.startswith(_SEVEN_BIT) and _is_all_utf8(content.open(sequential=True)):
        return UTF8
    if given in ("utf-16", "utf-32"):
        raise FileError(f"it has no byte order mark; give --encoding {given}-le or {given}-be")
    return given


def _is_all_utf8(stream: BinaryIO) -> bool:
    """Text with a NUL is not, as it may be UTF-16 without a mark."""
    rest = b""
    while piece := stream.read(1 << 20):
        text = rest + piece
        whole = whole_characters(text)
        if b"\0" in text or not _is_utf8(memoryview(text)[:whole]):
            return False
        rest = text[whole:]
    return not rest


def whole_characters(text: bytes | memoryview) -> int:
    """Return the length of some UTF-8, without any character that is cut short at its end."""
    for back, lowest_start in ((1, 0xC0), (2, 0xE0), (3, 0xF0)):
        if back <= len(text) and text[-back] >= lowest_start:
            return len(text) - back
    return len(text)


def _is_utf8(data: bytes | memoryview) -> bool:
    """Return whether bytes are UTF-8. This releases the GIL, and is faster than `bytes.decode`."""
    whole = strings(np.frombuffer(data, np.uint8), np.array([0, len(data)], np.int32))
    try:
        whole.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


class Transcoded(io.RawIOBase):
    """A text in another encoding, as UTF-8. What is not valid in one is not valid in the other."""

    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        self._stream = stream
        self._decoder = codecs.getincrementaldecoder(encoding)(_BAD_BYTES)
        self._decoded = io.BytesIO()
        self._has_ended = False

    def readinto(self, buffer: Any) -> int:
        while not (count := self._decoded.readinto(buffer)) and not self._has_ended:
            piece = self._stream.read(1 << 20)
            self._has_ended = not piece
            text = self._decoder.decode(piece, final=self._has_ended)
            self._decoded = io.BytesIO(text.encode(errors="surrogatepass"))
        return count


def first_invalid_byte(text: memoryview) -> int | None:
    """Return where a text stops being UTF-8, if it does."""
    if len(text) < _QUICKER_IN_PYTHON or not _is_utf8(text):
        try:
            str(text, UTF8)
        except UnicodeDecodeError as error:
            return error.start
    return None


class NotUtf8Error(FileError):
    """A text needs ``--encoding``. ``readings`` has a few of its words in each code page."""

    def __init__(self, line: int, sample: bytes, *, follows_utf8: bool) -> None:
        self.readings = _readings(_telling_words(sample))
        way_out = "Give --encoding; `divsub inspect` shows the choices"
        if follows_utf8:
            way_out = (
                "Letters above it are, so correct that line. Only if the whole file is in a code "
                "page, give --encoding; `divsub inspect` shows the choices"
            )
        elif western := self.readings.get("cp1252"):
            words = " and ".join(map(repr, western[:2]))
            way_out = (
                f"If it holds {words}, give --encoding cp1252; `divsub inspect` shows the other "
                "choices"
            )
        super().__init__(f"line {line:,} is not UTF-8. {way_out}")


def _telling_words(sample: bytes) -> list[bytes]:
    """Return the first word that is not ASCII, and those on which the code pages differ most.

    "José" alone would not do, as it has the same bytes in five of them.
    """
    accented = (word[0][:60] for word in _WORD.finditer(sample) if not word[0].isascii())
    first, *others = dict.fromkeys(islice(accented, _COMPARED_WORDS))
    others.sort(key=lambda word: -len({word.decode(page, "replace") for page in CODE_PAGES}))
    return [first, *others][:_SHOWN_WORDS]


def _readings(words: list[bytes]) -> dict[str, list[str]]:
    """Return the words in each code page that has all their characters."""
    readings = {}
    for page in CODE_PAGES:
        decoder = codecs.getincrementaldecoder(page)  # a long word may be cut within a character
        with suppress(UnicodeError):
            readings[page] = [printable(decoder().decode(word), 24) for word in words]
    return readings
