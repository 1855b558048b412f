"""Which encoding a text is in."""

import re
from itertools import islice

from ..errors import FileError

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 936, 949, 950, *range(1250, 1258))),
)

_ACCENTED = re.compile(rb"(?s)[ @-~]{0,32}+[\x80-\xff][ @-\xff]*.?")
"""Words that are not ASCII. Only they tell code pages apart, and all else would drown them."""

_WESTERN_LEAD = 0.3
"""Added to the confidence in cp1252, divided by the count of different bytes past ASCII.

Without it, a few Western names or a lone ``½`` often pass for another code page.
"""


def detect_encoding(sample: bytes) -> str:
    """Return the name of the codec for a text that is not plain ASCII.

    >>> detect_encoding("n,city\\n6,Москва\\n".encode("cp1251"))
    'cp1251'
    """
    import chardet

    if b"\0" not in sample:
        # The pattern is slow on ASCII, so plain lines go first.
        lines = b"".join(line for line in sample.splitlines(keepends=True) if not line.isascii())
        # Without the space, a first word such as "ÿ" can pass for a binary format's signature.
        sample = b" " + b"".join(words[0] for words in islice(_ACCENTED.finditer(lines), 2000))
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=_ENCODINGS, compat_names=False
    )
    confidence = {guess["encoding"]: guess["confidence"] for guess in guesses}
    different = sum(byte in sample for byte in range(128, 256))
    confidence["cp1252"] = confidence.get("cp1252", 0) + _WESTERN_LEAD / max(different, 1)
    encoding = max(confidence, key=confidence.__getitem__)
    if encoding is None:
        raise FileError("it is corrupt or not text; if it is text, give --encoding")
    return encoding
