"""Which encoding a text is in, if it is not UTF-8."""

import re

from ..errors import FileError, printable

_ENCODINGS = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8"),
    *(f"cp{page}" for page in (874, 932, 936, 949, 950, *range(1250, 1258))),
)
_SAMPLE_BYTES = 200_000
_CLOSE_CALL = 0.9
"""A reading is in doubt when another has this share of its confidence."""
_NOISE = 0.015
"""One or two Western letters score this much for other code pages by chance."""


def is_spoilt_utf8(data: bytes) -> bool:
    """Tell UTF-8 with stray bytes from a code page, whose bytes seldom form UTF-8 by chance."""
    lines = [line.decode(errors="replace") for line in _lines_past_ascii(data)]
    sound_lines = sum("\ufffd" not in line for line in lines)
    letters = re.sub(r"[\0-\x7f]+", "", "".join(lines))
    return 4 * sound_lines >= len(lines) or 2 * letters.count("\ufffd") <= len(letters)


def _lines_past_ascii(data: bytes) -> list[bytes]:
    return [line for line in data.splitlines(keepends=True) if not line.isascii()][:20_000]


def detect_encoding(data: bytes) -> str | None:
    """Return the name of the codec, or None for what is not text. A close call is an error.

    >>> detect_encoding("n,city\\n6,Москва\\n".encode("cp1251"))
    'cp1251'
    """
    import chardet

    sample = (data if b"\0" in data else b"".join(_lines_past_ascii(data)))[:_SAMPLE_BYTES]
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False
    )
    scores = {guess["encoding"]: guess["confidence"] for guess in guesses if guess["encoding"]}
    best = max(scores.values(), default=0)
    rivals = [encoding for encoding, score in scores.items() if score >= _CLOSE_CALL * best]
    if rivals and b"\0" not in sample and best - scores.get("cp1252", 0) < _NOISE:
        rivals.append("cp1252")
    readings = dict[str, str]()
    for encoding in rivals:
        readings.setdefault(sample.decode(encoding, "replace"), encoding)
    if len(readings) > 1:
        words = zip(*(text.replace(",", " ").split() for text in readings), strict=False)
        differing = next((each for each in words if len(set(each)) > 1), tuple(readings))
        shown = ", ".join(
            f"{encoding} gives {printable(word, 40)!r}"
            for encoding, word in zip(readings.values(), differing, strict=True)
        )
        raise FileError(f"its encoding is unclear: {shown}; choose with --encoding")
    return next(iter(readings.values()), None)
