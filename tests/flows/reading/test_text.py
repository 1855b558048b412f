"""The blocks of a text hold all of it, wherever reads and blocks end."""

import io
import re
from unittest.mock import patch

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from divsub.errors import FileError
from divsub.reading import text

texts = st.lists(st.sampled_from([*"\n\r\ufeffaé€😀Ａ", "\r\n", "a" * 200])).map("".join)  # noqa: RUF001
sizes = st.sampled_from([4, 5, 7, 64, 1 << 20])


def read(content, encoding, block_bytes, piece_bytes, whole_lines=True):
    with (
        patch.object(text, "BLOCK_BYTES", block_bytes),
        patch.object(text, "_PIECE_BYTES", piece_bytes),
    ):
        reader = text.Utf8Text(io.BytesIO(content), encoding)
        return [bytes(block) for block in reader.blocks(whole_lines=whole_lines)], reader.lines


@settings(max_examples=400)
@given(texts, st.sampled_from(["utf-8", "utf-16"]), sizes, sizes, st.booleans())
def test_only_the_marks_at_the_starts_of_lines_are_dropped(
    content, encoding, block_bytes, piece_bytes, whole_lines
):
    blocks, _ = read(content.encode(encoding), encoding, block_bytes, piece_bytes, whole_lines)
    joined = "".join(block.decode() for block in blocks)
    assert joined == re.sub("(?<![^\r\n])\ufeff+", "", content)


@settings(max_examples=400)
@example("a\r\ufeff\nb", 64, 64)
@example("a\n\ufeff", 64, 64)
@given(texts, sizes, sizes)
def test_the_count_of_lines_is_that_of_the_blocks(content, block_bytes, piece_bytes):
    blocks, lines = read(content.encode(), "utf-8", block_bytes, piece_bytes)
    assert lines == sum(len(block.splitlines()) for block in blocks)


@given(texts, texts, st.sampled_from([b"\0", b"\xe9", b"\xed\xa0\x80"]), sizes, sizes)
def test_a_bad_byte_is_reported_with_its_line(above, below, bad, block_bytes, piece_bytes):
    above = above.replace("\ufeff", "").encode()
    line = len((above + bad).splitlines())
    with pytest.raises(FileError, match=f"^line {line} "):
        read(above + bad + below.encode(), "utf-8", block_bytes, piece_bytes)


def test_text_that_ends_within_a_character_fails(site):
    error = site.solve("a.csv", "n,a\n6,x\n7,y".encode("utf-16")[:-1]).error
    assert error.startswith("line 3 is not valid UTF-16")


def test_an_encoding_that_needs_a_mark_fails_without_one(site):
    error = site.solve("a.csv", "n\n6\n".encode("utf-16-le"), encoding="utf-16").error
    assert error == "it has no byte order mark; give --encoding utf-16-le or utf-16-be"


def test_an_array_keeps_a_mark_within_a_string_wherever_a_block_ends(site, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4)
    site.solve("a.json", '\ufeff \n [{"n": 6, "a": "\ufeff\ufeff\ufeff"}]')
    assert site.column("a") == ["\ufeff" * 3]
