import bz2
import gzip
import io
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from divsub.reading.streams import gzip_decompressor, open_streams

CODECS = {
    "gz": (gzip.compress, gzip_decompressor),
    "bz2": (bz2.compress, bz2.BZ2Decompressor),
    "xz": (lzma.compress, lzma.LZMADecompressor),
}


class Trickle(io.BytesIO):
    def read(self, size):
        return super().read(min(size, 7))


@pytest.mark.parametrize("codec", CODECS)
@given(
    parts=st.lists(st.tuples(st.binary(), st.sampled_from([1, 3000])), min_size=1, max_size=3),
    kind=st.sampled_from([io.BytesIO, Trickle]),
    size=st.integers(100, 50_000),
)
def test_joined_streams_give_their_joined_contents(codec, parts, kind, size):
    compress, decompressor = CODECS[codec]
    contents = [text * times for text, times in parts]
    stream = open_streams(decompressor, kind(b"".join(map(compress, contents))))
    assert b"".join(iter(lambda: stream.read(size), b"")) == b"".join(contents)


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("damage", ["middle zeroed", "last zeroed", "last cut short"])
def test_a_damaged_later_stream_fails_the_file(site, codec, damage):
    first, second, last = map(CODECS[codec][0], [b"n\n1\n", b"2\n", b"3\n"])
    content = {
        "middle zeroed": first + bytes(len(second)) + last,
        "last zeroed": first + second + bytes(len(last)),
        "last cut short": first + second + last[:-3],
    }[damage]
    assert "its compressed data is" in site.solve(f"a.csv.{codec}", content).error
