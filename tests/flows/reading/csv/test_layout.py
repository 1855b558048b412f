"""A header that is known from an earlier file gives what the search would find."""

from unittest.mock import patch

from hypothesis import example, given, settings
from hypothesis import strategies as st

from divsub.errors import FileError
from divsub.reading.csv import layout
from divsub.reading.evidence import DetectedFormat
from divsub.settings.options import ReadingOptions

HEADERS = [
    *("id,n", "id,n,note", "id, n, note", '"id","n"', ",n", "id;n", "5,n", "Filter,N"),
    *("id,n,", "n", "a,n;x;n;y", "id,value", "sep=,", '"id,n"', 'n,"a', "n,n", "1,2", ",,"),
]
LINES = [
    "a,6",
    "a,6,x",
    "a,6,,",
    "id,n,city",
    "a;n;b",
    "x;6;1;2",
    "6",
    "",
    'a,"6',
    'b","7',
    'a,"\\""',
]
OPTIONS = [
    *({}, {}, {}, {"column": "value"}, {"column": "column_2"}, {"delimiter": ";"}),
    *({"header_line": 0}, {"header_line": 1}, {"header_line": 2}, {"quote": "none"}),
]


def found(lines, options, backslash_escapes):
    blocks = iter([line.encode() for line in lines])
    detected = DetectedFormat(backslash_escapes=backslash_escapes)
    try:
        detected, shown, rest = layout.find_layout(blocks, ReadingOptions(**options), detected)
    except FileError as error:
        return str(error)
    header = shown.header._replace(splitting=0)  # this only counts the delimiters that were tried
    return detected._replace(header=header), shown._replace(header=header), rest + b"".join(blocks)


@settings(max_examples=1500)
@example("Filter,N", ["id,n,city", "a,6,x"], "\n", {}, False)
@example("id,n,", ["a,6,x"], "\n", {}, False)
@example("id,value", ["id,n", "a,6"], "\n", {"column": ("n", "column_9")}, False)
@given(
    st.sampled_from(HEADERS),
    st.lists(st.sampled_from(LINES + HEADERS[:3]), max_size=4),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(OPTIONS),
    st.booleans(),
)
def test_the_shortcut_changes_nothing(header, rows, line_end, options, backslash_escapes):
    lines = [line + line_end for line in (header, *rows)]
    with patch.object(layout, "_layout_of_header", return_value=None):
        searched = found(lines, options, backslash_escapes)
    assert found(lines, options, backslash_escapes) == searched


def test_files_with_one_header_are_searched_once(site):
    for n in range(5):
        site.put(f"{n}.csv", f"a name of this test alone,n\nx,{n}\n")
    with patch.object(layout, "find_header", wraps=layout.find_header) as find_header:
        site.run()
    assert site.column() == list(range(5))
    assert find_header.call_count == 1
