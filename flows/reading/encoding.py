"""Detect the encoding of a text."""

import re
from itertools import filterfalse

from ..errors import FileError, printable

_WESTERN = "cp1252"
_ENCODINGS = (
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8"),
    *(f"cp{page}" for page in (874, 932, 936, 949, 950, *range(1250, 1258))),
)
_CONTEXT_BYTES = 100_000
_SAMPLE_WORDS = 20_000


def likely_encoding(sample: bytes) -> str:
    """Return the name of the codec that chardet chooses.

    >>> likely_encoding("city Москва".encode("cp1251"))
    'cp1251'
    """
    import chardet

    detection = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    return detection["encoding"] or "utf-8"


def code_page_of(text: bytes) -> str:
    """Return the encoding of a text that is not valid UTF-8. Fail if that is unclear.

    chardet votes three times, as each sample misleads it in another way: on the text as it is, on
    the words of the header and the accented lines, and on the accented words alone. Western text
    needs two votes. Another reading needs all three, and more than one letter to tell it by.
    Much English hides another alphabet from chardet, so there one Western vote is ignored.
    """
    header, *lines = text.splitlines()
    accented_lines = b" ".join([header, *filterfalse(bytes.isascii, lines), b""])
    all_words = re.sub(rb"[\0-\x3f]+", b" ", accented_lines)
    words = list(filterfalse(bytes.isascii, all_words.split()))[:_SAMPLE_WORDS]
    if 2 * sum("\ufffd" not in word.decode(errors="replace") for word in words) >= len(words):
        return "utf-8"  # with a stray byte, since so many valid words are rare by chance

    accented = b" ".join([*words, b""])
    as_it_is = text[max(text.index(words[0]) - _CONTEXT_BYTES, 0) :]
    votes = list(map(likely_encoding, [as_it_is, all_words, accented]))
    readings = {name: accented.decode(name, "replace") for name in [*votes, _WESTERN]}
    others = [name for name in votes if readings[name] != readings[_WESTERN]]
    if len(others) < 2:
        return _WESTERN
    is_latin = 2 * len(accented.decode("ascii", "ignore")) > len(accented)
    is_agreed = len({readings[name] for name in (votes if is_latin else others)}) == 1
    changed_letters = set(readings[_WESTERN]) - set(readings[others[0]])
    if is_agreed and len(changed_letters) > 1:
        return others[0]
    spellings = ({word.decode(name, "replace"): name for name in readings} for word in words)
    choices = ", or ".join(
        f"--encoding {name} if it holds {printable(word, 40)!r}"
        for word, name in max(spellings, key=len).items()
    )
    raise FileError(f"its encoding is unclear; give {choices}")
