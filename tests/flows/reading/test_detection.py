"""What a file means does not depend on where its blocks end, or on how many threads read them."""

import tempfile
from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from divsub.reading import text
from tests.site import Site

CSV_STARTS = ["id,n,note", "id,n,note,", "Report\n\nid,n,note", "id,n,2024", "n", ""]
CSV_LINES = [
    *["a,6,x", "b,7,y", "c,1,z", "d,2,", "e,3,x,", "f,4,x,late", "", ",,"] * 2,
    *("6", "g,5", "h,-1,x", "i,2.5,x", "k,1,2,3,4"),
    *("Total,6,", "Total,13,", "Subtotal,7,", "Total sales,6,", "sum,6,x"),
    *('j,"1,000",x', "j,1.000,x", 'j,"3,00",x', 'j,"0,125",x', "j,4.0,x", '"1,200"'),
    *("id,n,note", "--,--,--", "id,price,city", "Day,Users,Rate", "n,id,note", "id,2024,n"),
    *('l,6,"two\nlines"', 'l,6,"a\nm,7,b"', 'o,6,"5\\" nail"', 'p,6,"Big" Jim', 'q,6,"open'),
    *("r,6,C:\\", "s,6,\\N", "t,6,a\\\\b", "u,6,Zürich", "v,6,Málaga Köln"),
]
JSON_LINES = [
    *['{"n": 6, "a": "x"}', '{"n": 7, "a": 1.10}', '{"n":3,"a":"é"}'] * 3,
    *('{"a": 1}', '{"n": 5, "late": [1, 2]}', '{"n": "1,000"}', '{"n": "2,5"}', '{"N": 4}'),
    *("8", "null", '{"n": 4', '{"n": 1}{"n": 2}', '{"n": 4, "n": 5}', ""),
]


def outcome(name, content, block_bytes, threads, **options):
    with (
        tempfile.TemporaryDirectory() as root,
        patch.object(text, "BLOCK_BYTES", block_bytes),
        patch("divsub.reading.csv.reader._BLOCK_BYTES_A_COLUMN", 0),
        patch("divsub.reading.csv.layout.HEAD_ROWS", 3),
        patch("divsub.reading.json.reader.HEAD_ROWS", 3),
        patch("divsub.reading.json.reader._START_BYTES", 16),
    ):
        site = Site(root)
        report = site.solve(name, content, threads=threads, **options)
        counts = report.rows_empty, report.rows_short, report.first_rejects
        rejects = site.rejects("line", "value", "record", "reason")
        return site.rows(), rejects, report.notes, report.error, counts


def assert_blocks_do_not_matter(name, content, block_bytes, **options):
    whole = outcome(name, content, 1 << 20, 1, **options)
    assert outcome(name, content, 4, 1, **options) == whole  # a block for each line
    assert outcome(name, content, block_bytes, 4, **options) == whole


@settings(max_examples=400)
@example("id,n,note", ["a,6,x", "", "By day", "Day,Users,Rate", "b,7,y"], ",", "\n", "utf-8", 9, {})
@example("id,n,note", ["a,6,x", "b,7,y", "r,6,C:\\", "6"], ",", "\n", "utf-8", 9, {})
@given(
    st.sampled_from(CSV_STARTS),
    st.lists(st.sampled_from(CSV_LINES), max_size=10),
    st.sampled_from(",,;"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "cp1252", "utf-16", "stray byte"]),
    st.integers(8, 60),
    st.sampled_from([{}, {}, {"pad_short_lines": True}, {"types": "note=int"}]),
)
def test_delimited_text(start, lines, delimiter, line_end, encoding, block_bytes, options):
    content = (
        "\n".join([start, "a,6,x", "b,7,y", *lines]) if "," in start else "\n".join([start, *lines])
    )
    content = content.replace(",", delimiter).replace("\n", line_end)
    if encoding == "stray byte":
        encoded = content.encode().replace(b",y", b",\xe9", 1)
    else:
        encoded = content.encode(encoding)
        options = options | {"encoding": "cp1252"}
    assert_blocks_do_not_matter("a.csv", encoded, block_bytes, **options)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(JSON_LINES), max_size=10),
    st.sampled_from(["\n", "\r\n", ", ", ",\r\n "]),
    st.integers(8, 60),
)
def test_json(lines, separator, block_bytes):
    content = separator.join(lines)
    assert_blocks_do_not_matter(
        "a.json", f"[{content}]" if "," in separator else content, block_bytes
    )


def test_a_late_key_is_not_read_by_another_keys_decimal_mark(site):
    content = '{"b":"1,5"}\n' * 300 + '{"a":"1,000","b":"2,5"}\n'
    assert site.solve("a.jsonl", content, column=["a", "b"]).reasons == {
        "empty": 300,
        "ambiguous": 1,
    }
