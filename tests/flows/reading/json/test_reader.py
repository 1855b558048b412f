import gzip
import json
import tempfile
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from divsub.reading import text
from divsub.reading.json import parser, reader
from tests.site import Site


@pytest.mark.parametrize(
    ("name", "content", "expected", "rejects"),
    [
        ("a.json", "[3, 6]", [3, 6], []),
        ("a.json", "[]", [], []),
        ("a.jsonl", '[{"n": 3},\n{"n": 6}]', [3, 6], []),
        ("a.jsonl", '[4]\n{"n": 6}', [6], [(1, "not a number")]),
        (
            "a.json",
            '[3, null, "x", 1.5]\n',
            [3],
            [(2, "empty"), (3, "not a number"), (4, "fractional")],
        ),
        ("a.json", '\n[\n {"N": 3},\n {\n  "N": true\n }\n]', [3], [(4, "not a number")]),
        ("a.json", '{"value": 3}\n{"value": "6"}\n', [3, 6], []),
        ("a.jsonl", "3\r\n\r\n[4]\r\n6", [3, 6], [(3, "not a number")]),
        ("a.jsonl", '{"a": 1}\n{"n": 3, "b": {"n": 4}}\n{}\n', [3], [(1, "empty"), (3, "empty")]),
        ("a.jsonl", '{"n": 1.000}\n{"n": "1.000"}\n{"n": 1E+12}', [1, 10**12], [(2, "ambiguous")]),
        (
            "a.jsonl",
            '{"n": 9007199254740993}\n{"n": 1e+18}',
            [2**53 + 1],
            [(2, "possibly rounded")],
        ),
        ("a.jsonl", '{"n": 99999999999999999999}', [], [(1, "too large")]),
    ],
)
def test_each_record_is_solved_or_rejected(site, name, content, expected, rejects):
    assert site.solve(name, content).error is None
    assert (site.column(), site.rejects()) == (expected, rejects)


@pytest.mark.parametrize(
    "line",
    [
        *('{"n": 4', '{"n": 4}{"n": 5}', '{"n": 4 "a": 5}', '{"n": 4, "n": 5}', "{'n': 4}", "4 5"),
        *(
            '{"n": 4, "a": "x}',
            '{"n": 4, "a": "\\q"}',
            '{"n": 4, "a": [1}',
            '{"n":}',
            '{"n": 1,000}',
            '{"n": 4,}',
            '{"n": 4, "\\ud83d": 1}',
            '{"n": 4, "a": tru}',
            '{"n": 007}',
            '{"n": 4, "a": {oops}}',
            '{"n": 4, "a": NaN, "a": 1}',
        ),
    ],
)
def test_a_malformed_line_is_rejected_and_the_rest_solved(site, line):
    site.solve("a.jsonl", f'{{"n": 3}}\n{line}\n{{"n": 6}}\n')
    assert site.column() == [3, 6]
    assert site.rejects("line", "record", "reason") == [(2, line, "malformed JSON")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", "[1, 2", "cut short"),
        ("a.json", '{\n"n": [\n5,\n6\n]\n}', "over several lines"),
        ("a.json", "[1, 2,", "cut short"),
        ("a.json", '[{"n": 1}\n{"n": 2}]', "broken at line 1"),
        ("a.json", "[1,000,000]", "in the item '000'"),
        ("a.json", "[1, 2,]", "an extra comma"),
        ("a.json", '{"id": {"0": "a"}, "n": {"0": 6}}', "orient='records'"),
        ("a.jsonl", "".join(f'{{"n": 1, "k{i % 19_000}": 1}}\n' for i in range(30_000)), "sparse"),
        *(("a.json", text, "failed export") for text in ('{"code": 504}', "{}", "null")),
        ("a.json", "[1, 2}, 3]", "in the item '2}'"),
        *(
            ("a.json", text, "nested under the key 'data'")
            for text in (
                '{"count":2,"data":[{"n":6},{"n":7}]}',
                '{"data": [{"tags": {"a": 1}, "N": 6}]}',
                json.dumps({"meta": {"page": 1}, "data": [{"id": 1, "n": 6}]}, indent=2),
                '{"page": 1, "data": [{"n": 6}]}\n{"page": 2, "data": [{"n": 7}]}',
                '{"data": {"n": 6}}\n{"data": {"n": 7}}',
            )
        ),
        ("a.json", "[1] [2]", "more text follows"),
        ("a.json", "[" * 100_000 + "]" * 100_000, "nested deeper"),
        ("a.jsonl", '{"n": 1, "a": ' + "[" * 300 + "]" * 300 + "}", "nested deeper"),
        ("a.jsonl", '{"a": 1, "b": 2}', "Its columns are: a, b"),
        ("a.jsonl", json.dumps(dict.fromkeys(range(20_001), 1)), "20,000 columns"),
        ("a.json", '{"n":6}{"n":7}', "back to back"),
        ("a.jsonl.gz", gzip.compress(b" " * 2**24, mtime=0) * 1000, "limit of 32 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_fails_with_the_cause(site, name, content, cause):
    assert cause in site.solve(name, content).error


def test_a_key_that_first_appears_late_is_kept(site):
    site.solve("a.jsonl", '{"n": 1}\n' * 600_000 + '{"n": 2, "late": 1.10}\n')
    assert site.rows()[-1] == {"n": 2, "late": "1.10", "winner": "Jon"}


strings = st.text(st.sampled_from('a"\\,:{}[]\n é😀'), max_size=5)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | strings,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(strings, inner, max_size=3),
    max_leaves=4,
)


@given(
    st.lists(st.dictionaries(st.sampled_from(["a", "é", 'q"']), values), min_size=1, max_size=12),
    st.sampled_from(["lines", "array"]),
    st.booleans(),
    st.sampled_from([64, 1 << 20]),
)
def test_any_records_come_out_as_written(records, form, ascii_only, block):
    def dump(value):
        return json.dumps(value, ensure_ascii=ascii_only)

    records = [record | {"n": n} for n, record in enumerate(records)]
    content = dump(records) if form == "array" else "\r\n".join(map(dump, records))
    with tempfile.TemporaryDirectory() as root, patch.object(text, "BLOCK_BYTES", block):
        site = Site(root)
        site.solve("a.json", content)
        found = [
            {k: v for k, v in r.items() if v is not None and k != "winner"} for r in site.rows()
        ]
    assert found == [
        {k: v if k == "n" or isinstance(v, str) else dump(v) for k, v in r.items() if v is not None}
        for r in records
    ]


def test_a_nested_value_of_an_indented_array_stays_as_written(site):
    site.solve("a.json", '[\n {\n  "n": 6,\n  "a": [\n   1.10\n  ]\n }\n]')
    assert site.column("a") == ["[\n   1.10\n  ]"]


def test_the_first_of_several_names_wins_even_if_it_comes_late(site):
    site.solve("a.jsonl", '{"b": 1}\n' * 300 + '{"a": 6, "b": 2}\n', column=["a", "b"])
    assert (site.column(), site.rejects()) == ([6], [(n, "empty") for n in range(1, 301)])


@pytest.mark.parametrize("odd", ['{"n": 999,}', '{"a": {"n": 999}}', '{"n": "999"}', '{"n": 999}'])
def test_a_record_far_below_is_judged_like_any_other(site, monkeypatch, odd):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4096)
    site.put("a.jsonl", '{"n":5,"in":7}\n' * 1000 + f"{odd}\n" + '{"n":5}\n' * 1000)
    is_good = odd.endswith(('"}', "9}"))
    summary = site.run(strict=True)
    assert (summary.exit_status, summary.table_limit) == ((0, 999) if is_good else (1, 0))
    assert (summary.rows_solved, sum(summary.reasons.values())) == (
        (2001, 0) if is_good else (0, 1)
    )


plain_values = st.sampled_from(
    ["1.10", "-0", "1E+5", "true", "false", "null", '"null"', '""', '" a"', r'"\u00e9\n\\"']
) | strings.map(json.dumps)
odd_values = st.sampled_from(['[1,"b",3]', '{"b":3}', "[]", '["x"]', " 7 ", "\t7", '\t"a"', '"a" '])


@given(
    st.lists(st.tuples(*[plain_values | plain_values | odd_values] * 2), min_size=2, max_size=4),
    st.sampled_from([":", ": ", " : "]),
    st.sampled_from([",", ", "]),
)
def test_records_with_the_same_keys_come_out_as_written(rows, colon, comma):
    def as_text(written):
        value = json.loads(written)
        return value if value is None or isinstance(value, str) else written.strip()

    lines = (f'{{"a"{colon}{a}{comma}"n"{colon}6{comma}"b"{colon}{b}}}\n' for a, b in rows)
    with tempfile.TemporaryDirectory() as root:
        site = Site(root)
        site.solve("a.jsonl", "".join(lines))
        found = [(row["a"], row["n"], row["b"]) for row in site.rows()]
    assert found == [(as_text(a), 6, as_text(b)) for a, b in rows]


@pytest.mark.parametrize(
    ("line", "row"),
    [
        ('{"n":6,"a":1}', {"a": "1", "n": 6}),
        ('{"a":[1,"n",6]}', None),
        ('{"a":1,"n",6}', None),
        ('{"a":1:"n":6}', None),
        ('{"a":01,"n":6}', None),
        ('{"a":"x""y","n":6}', None),
        ('{"a":1,"a":6}', None),
    ],
)
def test_a_record_that_only_splits_like_its_neighbours_is_not_taken_for_one(site, line, row):
    site.solve("a.jsonl", f'{{"a":0,"n":3}}\n{line}\n')
    assert [{"a": r["a"], "n": r["n"]} for r in site.rows()[1:]] == ([row] if row else [])
    assert site.rejects("line") == ([] if row else [(2,)])


def test_python_parses_no_valid_record_past_the_first_ones_with_a_new_key(site):
    uneven = '{"n": 6}\n { "a" : [{"b": "\\u00e9"}], "n" : 7 }\n8\n' * 5000
    with patch.object(parser, "decode", wraps=parser.decode) as decode:
        report = site.solve("a.jsonl", uneven + '{"late": "\\n", "n": 9}\n' * 5000)
    assert report.rows_solved == 20_000
    assert decode.call_count == 2 * parser.HEAD_ROWS


@pytest.mark.parametrize("content", ["6\n\n7\r\n \n8\n9", "[6, 7, 8, 9]"])
def test_a_lost_batch_fails_the_file(site, monkeypatch, content):
    batches = reader._batches
    monkeypatch.setattr(reader, "BATCH_CELLS", 1)
    monkeypatch.setattr(reader, "_batches", lambda *given: iter(list(batches(*given))[::2]))
    assert site.solve("a.json", content).status == "failed"
    assert site.rows() == []


def test_lines_that_the_record_finder_loses_fail_the_file(site, monkeypatch):
    blocks = text.Utf8Text.blocks
    monkeypatch.setattr(text.Utf8Text, "blocks", lambda self: (b[2:] for b in blocks(self)))
    assert site.solve("a.jsonl", "6\n7\n8\n").status == "failed"


def test_a_rejected_item_of_an_array_has_its_line_and_its_text(site):
    site.solve("a.json", '[\r\n 6,\r\n {"n":\r\n "],\\""} \r\n]')
    assert site.rejects("line", "record") == [(3, '{"n":\n "],\\""}')]
