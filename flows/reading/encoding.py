"""Detect the encoding of a text."""

import re

_ENCODINGS = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8"),
    *(f"cp{page}" for page in (874, 932, 936, 949, 950, *range(1250, 1258))),
)
_SAMPLE_BYTES = 200_000


def sample_words(first_line: bytes, text: bytes) -> bytes:
    """Return the header and the lines that are not ASCII, with only spaces between their words.

    Digits, delimiters and long stretches of ASCII mislead the detector.
    """
    lines = [line for line in text.splitlines() if not line.isascii()]
    header = [first_line] if first_line.isascii() else []
    return re.sub(rb"[\0-\x3f]+", b" ", b" ".join([*header, *lines, b""]))[:_SAMPLE_BYTES]


def is_mostly_utf8(sample: bytes) -> bool:
    """Return whether half of the non-ASCII words are valid UTF-8, which is rare by chance."""
    words = [word.decode(errors="replace") for word in sample.split() if not word.isascii()]
    return 2 * sum("\ufffd" not in word for word in words) >= len(words)


def detect_encoding(sample: bytes) -> str:
    """Return the name of the codec.

    >>> detect_encoding("city Москва".encode("cp1251"))
    'cp1251'
    """
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return found["encoding"] or "utf-8"
