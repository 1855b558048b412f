import csv
import gzip
import io
import tempfile
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from divsub.reading import text
from divsub.reading.csv import reader
from tests.plain import plain_winner
from tests.site import Site, call_main, parquet, tables

TOO_FEW = "too few fields"
CLEAN = "id,n,name\n007,6,Zoë\n008,12,José €\n"
ROWS = [
    {"id": "007", "n": 6, "name": "Zoë", "winner": "Arya"},
    {"id": "008", "n": 12, "name": "José €", "winner": "Jon"},
]
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "a delimiter after every line": CLEAN.replace("\n", ",\n"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled CR": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "titles": "Report, 2024\nRows:,2,\n\n,,\n" + CLEAN,
    "title that is the name": "N\n" + CLEAN,
    "PowerShell": '#TYPE System.Object\n"id","n","name"\n"007","6","Zoë"\n"008","12","José €"\n',
    "padded header": CLEAN.replace("id,n,", " id , N ,"),
    "spaces around quotes": CLEAN.replace("Zoë", ' "Zoë" '),
    "empty rows": CLEAN.replace("\n", '\n,,\n\n"", ,\n'),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "gzip under another name": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(site, form):
    assert site.solve("a.CSV", SAVED[form]).rows_read == 2
    assert site.rows() == ROWS


@pytest.mark.parametrize(("name", "codec"), [("a.csv.GZ", "gzip"), ("a.tsv.zst", "zstd")])
def test_packed_text_is_read_to_its_last_member_and_fails_when_cut(site, name, codec):
    packed = b"".join(
        pa.compress(p.encode(), codec, asbytes=True) for p in (CLEAN[:15], CLEAN[15:])
    )
    assert site.solve(name, packed[:-3]).status == "failed"
    assert site.rows() == []
    site.solve(name, packed)
    assert site.rows() == ROWS


def test_a_given_encoding_is_used_even_where_another_fits(site):
    site.solve("a.csv", "n,city\n6,Málaga\n".encode("cp850"), encoding="cp850")
    assert site.column("city") == ["Málaga"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
@pytest.mark.parametrize("padding", range(3))
def test_the_first_accent_may_come_late_and_at_a_block_edge(site, encoding, padding):
    head = "n,name\n" + ("1," + "a" * 1021 + "\n") * (text.BLOCK_BYTES // 1024 - 1)
    name = "b" * (text.BLOCK_BYTES - len(head) - 2 - padding) + "é"
    site.solve(
        "a.csv", f"{head}2,{name}\n3,Jürgen Müller aus Köln\n".encode(encoding), encoding="cp1252"
    )
    assert site.column("name")[-2] == name


@pytest.mark.parametrize(
    ("content", "expected", "rejects"),
    [
        ("5\n6\n", [5, 6], []),
        ("amount\n5\n", [5], []),
        ("2024 results\n\namount\n5\n", [5], []),
        ("-5\n6\n", [6], [(1, "negative")]),
        ("NA\n6\n", [6], [(1, "not a number")]),
        ("5\nn\n6\n", [5, 6], [(2, "not a number")]),
        ("n\nx\nn\n6\n", [6], [(2, "not a number"), (3, "not a number")]),
        ("n\n", [], []),
        ("name,ok,n\nann,Y,\nbob,N,3\ncy,0,5\n", [3, 5], [(2, "empty")]),
        ("name,n\na,\nb,N\nc,5\n", [5], [(2, "empty"), (3, "not a number")]),
        ("2024-01-05\nn\n5\n", [5], []),
        ("2024-01-05,12:00\nid,n\n1,5\n", [5], []),
        ("Year,2024\nid,n\n1,5\n", [5], []),
        ("n\n1,234,567\n1 234 567\n1,000\n", [1234567, 1234567, 1000], []),
        ("1,234,567\n8\n", [1234567, 8], []),
        ("n\n1.000\n7\n", [7], [(2, "ambiguous")]),
        ("n\n1.000\n7.0\n", [1, 7], []),
        ("n;x\n1.000;a\n7,0;b\n", [1000, 7], []),
        ("n\n1.000\n7.0\n7,0\n", [7, 7], [(2, "ambiguous")]),
        ("100 200 300\n7\n", [7], [(1, "ambiguous")]),
        ("id value\n1 200\n", [], [(2, "ambiguous")]),
        ("n\n4;5\n7\n4\t5\n", [7], [(2, "too many fields"), (4, "too many fields")]),
        (
            "n,tag\n1,000,b\n7\n1,000,\n",
            [],
            [(2, "too many fields"), (3, TOO_FEW), (4, "too many fields")],
        ),
        ("n,a\n1,x,y\n", [], [(2, "too many fields")]),
        ("n,a\n1,x,y\n2,x,y,z\n", [], [(2, "too many fields"), (3, "too many fields")]),
        (
            "n,a\n" + "1,x,y\n" * 200 + "7,x\n",
            [7],
            [(line, "too many fields") for line in range(2, 202)],
        ),
        ("n,tag\n1,000,\n7,a\n", [7], [(2, "too many fields")]),
        ("id,n\n1,6,\n2,7,\n3,8\n", [6, 7, 8], []),
        ('id,n\n1,6,,""\n2,7,,\n3,1,000,\n', [6, 7], [(4, "too many fields")]),
        ("id,n,unit\na,,kg\nb,5,N,extra\nc,6,1\n", [6], [(2, "empty"), (3, "too many fields")]),
        (",n,flag\n0,,n\n1,6,7\n", [6], [(2, "empty")]),
        ("Filter,N\nDate,today\nid,n,a\n1,5,x\n", [5], []),
        ("id,n\n1,6\nid,n\n2,7\n", [6, 7], [(3, "not a number")]),
        ("name,n\nann,6\nbob,none yet\ncy,7\n", [6, 7], [(3, "not a number")]),
        ("n,a,b\r\n6,x\n12,y\r\n7,x,y\r\n", [7], [(2, TOO_FEW), (3, TOO_FEW)]),
        ("n,a\r\n6,x\n12,y\r\n7,z\n", [6, 12, 7], []),
        ("id,store,n,qty\nA,11,6,100\nC,8,300\n", [6], [(3, TOO_FEW)]),
        ("id,store,n,qty,\nA,11,6,1,\nB,11,7,1,\nC,8,300,\n", [6, 7], [(4, TOO_FEW)]),
        ("id,n,city\nA,6,Oslo\nRows:,2\n", [6], [(3, TOO_FEW)]),
        ("id,n,\n1,6\n2,7,\n", [6, 7], []),
        ("5,\n6,\n", [5, 6], []),
        ('id,n\na,"1,200"\nb,"45,000"\nc,7\n', [1200, 45000, 7], []),
        ('n\n7\n"1,200"\n', [7, 1200], []),
        ('"Sales, total"\n"1,234,567"\n7\n', [1234567, 7], []),
        ('"1,200"\n"1,300"\n', [1200, 1300], []),
        ('n\n"a,b"\n', [], [(2, "not a number")]),
        ("id,n\na,6\nb,7\nc,8,,\n", [6, 7], [(4, "too many fields")]),
        ("n\n7\n1,200\n", [7], [(3, "ambiguous")]),
        ('id,n\n1,"1,000"\n3,"3,00"\n', [3], [(2, "ambiguous")]),
        ("id;n\n1;1.000\n3;3.00\n", [3], [(2, "ambiguous")]),
        ('id,n\n1,"1,000"\n3,"1234,000"\n', [1, 1234], []),
        (",id,n\n0,a,6\n,id,n\n0,b,7\n", [6, 7], [(3, "not a number")]),
        ("\ufeffn,id\n6,a\n\ufeffn,id\n7,b\n", [6, 7], [(3, "not a number")]),
        (
            "ID,N\n--,--\n1,6\n\nID,N\n--,--\n2,7\n",
            [6, 7],
            [(n, "not a number") for n in (2, 5, 6)],
        ),
        ("Progress,n\nProgress,Pick a number\n100,6\n", [6], [(2, "not a number")]),
        ("Report,,Printed today\nregion,2024,n\nEast,5,6\n", [6], []),
        ("title\n" * 199 + "n\n5\n", [5], []),
        ("tag,n\na\n", [], [(2, TOO_FEW)]),
        ('n\n"12"3\n', [], [(2, "not a number")]),
        ("n,ok\nx,y\n5,n\n6,y\n", [5, 6], [(2, "not a number")]),
    ],
)
def test_each_row_is_solved_or_rejected(site, content, expected, rejects):
    assert site.solve("a.txt", content).error is None
    assert (site.column(), site.rejects()) == (expected, rejects)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,value\n1,2\n", "Its columns are: id, value"),
        ("name,value,ok\na,5,y\nb,6,n\n", "Its columns are: name, value, ok"),
        ("1,100\n2,200\n", "Its columns are: column_1, column_2"),
        ("100,200,300\n", "Its columns are: column_1"),
        ("", "it is empty"),
        ("name,ok,size\nann,Y,10\nbob,N,20\ncy,NA,30\n", "Its columns are: name, ok, size"),
        ("n,N\n1,2\n", "more than one column"),
        ('n,a\n1,x\n2,"y\n3,z\n', "line 3 never closes"),
        ('n,a\n1,"x\n2,y\n3,"z"\n', "line 2 never closes"),
        ('"n,a\n1,x\n', "line 1 never closes"),
        (b"n\n5\n" + bytes(500), "line 3 holds a NUL"),
        (b"id,a,n\n1,\0,6\n", "line 2 holds a NUL"),
        ("a,n\nJürgen,6\nRené,7\n".encode() + b"caf\xe9,8\n", "line 4 is not UTF-8"),
        ('"name","n"\n"1","a",6\n"2","b",7\n', "header is one field shorter than its rows"),
        ('"n"\n"1",6\n"2",7\n', "header is one field shorter than its rows"),
        ("title\n" * 200 + "n\n5\n", "first 200 lines"),
        ("id,n\n1,6\nn,id\n8,3\n", "line 3 looks like a second, different header"),
        ("id,n\n1,6\nn,city\n8,3\n", "line 3 looks like a second, different header"),
        ("id,n\n1,6\nid,price\n8,3\n", "line 3 looks like a second, different header"),
        ("Page,n\n/a,6\n\nBy day\nDay,Users\n1/1/26,40\n", "line 5 looks like a second"),
        ('id,a,n\n1,"Big,6\n2,nut,7\n3,12",8\n', "lines 2 to 4 are either"),
        ('id\ta\tn\n1\t"\t7\n2\t"\t8\n', "--quote none"),
        ("n\ta\n6\tFlat\\\n12\n", "line 2 ends in a backslash"),
        ("n\ta\n6\t\\N\n7\tC:\\\\x\n", "--escape"),
        ("id,n,2023,2024\n1,5,3,4\nid,2023,2024,n\n7,2,3,9\n", "line 3 looks like a second"),
        ("id,n\n1,5\nn,id\n7,x\n8,3\n", "line 3 looks like a second"),
        ('id,a,n\n1,"a,NA\n2,c",7\n', "lines 2 to 3 are either"),
        ('id,n,a\n1,5,"a\n2,6,b, c"\n', "lines 2 to 3 are either"),
        *(
            (content, "each whole line is in quotes")
            for content in (
                '"id,n,city"\r\n"a,6,Oslo"\r\n',
                '"id,n"\n"1,600"\n',
                '"id,amount"\n"1,600"\n"2,500"\n',
                'Report\n"id;n;note"\n"1;6;""a, b"""\n',
            )
        ),
        (parquet(n=[6]), "not text, but parquet"),
        ("n" + ",a" * 20_000 + "\n", "20,000 columns"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_cannot_be_read_fails_with_the_cause(site, content, cause):
    assert cause in site.solve("a.csv", content).error
    assert site.rows() == []


def test_the_column_can_be_chosen(site):
    site.solve("a.csv", "n,N,Winner,a,a,\n1,6,x,y,z,w\n", column="N")
    names = ["n_input", "n", "Winner_input", "a", "a_2", "column_6", "winner"]
    assert site.rows() == [dict(zip(names, ["1", 6, "x", "y", "z", "w", "Arya"], strict=True))]
    site.solve("a.csv", "1,100\n2,200\n", column="column_2")
    assert site.column() == [100, 200]


def test_stray_quotes_stay_as_written(site):
    site.solve("a.csv", 'n,a\n1,5" nail\n2,"Big" Jim\n3,"say ""hi""\nnow"\n4,""\n5,\n')
    assert site.column("a") == ['5" nail', '"Big" Jim', 'say "hi"\nnow', "", None]


def test_what_is_skipped_is_shown(site):
    report = site.solve("a.csv", "Export\n\nid,n\n1,2\n,\n")
    assert report.notes == ["line 1 taken as a title: Export", "line 3 taken as the header: id,n"]
    assert report.rows_empty == 2
    assert site.solve("b.csv", "id,n\n1,2\n").notes == []
    short = site.solve("c.csv", "n,id\n1,x\n2\n", pad_short_lines=True)
    assert (short.rows_short, short.notes) == (1, ["short lines, whose missing cells are null: 1"])


def test_a_bad_row_deep_in_a_file_has_its_line_and_does_not_size_the_table(site):
    good = '5,"two\r\nlines"\r\n' * 400_000
    path = site.put("a.csv", f'n,a\r\n{good}\r\n999999999,"x",y\r\n{good}')
    summary = site.run()
    assert site.rejects("source", "line", "record") == [(str(path), 800_003, '999999999,"x",y')]
    assert (summary.rows_solved, summary.table_limit, summary.exit_status) == (800_000, 5, 3)


def test_the_decimal_mark_may_be_settled_far_below(site):
    report = site.solve("a.csv", "n\n1.000\n" + "1\n" * 3_000_000 + "2,0\n", strict=True)
    assert (report.rows_rejected, report.largest_n) == (0, 1000)
    assert "1.200 are read as thousands" in report.notes[-1]


@pytest.mark.parametrize("start", [b"", b"n\n5\n", b'n\n"'])
def test_an_endless_line_is_refused(site, start):
    endless = gzip.compress(start) + gzip.compress(b"7" * 2**24) * 1000
    assert "limit of 32 MiB" in site.solve("a.csv.gz", endless).error


cells = st.text(st.sampled_from('ab7 ,;|\t"\r\né€'), max_size=6)
numbers = st.integers(0, 10**6).map(str) | st.sampled_from(["x", "-3", "2.5"])


@settings(max_examples=200)
@given(
    rows=st.lists(st.tuples(cells, numbers, cells) | st.just(()), max_size=25),
    delimiter=st.sampled_from(",;\t|"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Export of today"]),
    block=st.sampled_from([64, 97, 1 << 20]),
)
def test_every_row_of_any_dialect_comes_out_exactly_once(
    rows, delimiter, ending, quoting, encoding, title, block
):
    content, solved, rejected = title + ending, [], []
    for index, row in enumerate([("a", "n", "b"), *rows]):
        record = io.StringIO()
        csv.writer(record, delimiter=delimiter, quoting=quoting).writerow(row)
        record = record.getvalue().removesuffix("\r\n")
        if index and row and row[1].isdigit():
            solved.append((row[0], int(row[1]), row[2], plain_winner(int(row[1]))))
        elif index and row:
            rejected.append((len(content.encode().splitlines()) + 1, row[1], record))
        content += record + ending

    with tempfile.TemporaryDirectory() as root, patch.object(text, "BLOCK_BYTES", block):
        site = Site(root)
        given = {"encoding": encoding} if encoding == "cp1252" else {}
        report = site.solve("a.csv", content.encode(encoding), quote='"', header_line=2, **given)
        assert [(r["a"] or "", r["n"], r["b"] or "", r["winner"]) for r in site.rows()] == solved
        assert site.rejects("line", "value", "record") == rejected
        assert report.rows_empty == rows.count(())


def test_a_line_just_past_the_limit_is_refused(site):
    line = b"6," + b"a" * (text.MAX_RECORD_BYTES - 2)
    assert site.solve("a.csv", b"n,a\n" + b"5,a\n" * 300 + line + b"\n").rows_solved == 301
    report = site.solve("a.csv", b"n,a\n" + b"5,a\n" * 300 + line + b"a\n")
    assert "line 302 is longer than the limit" in report.error


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('a,n\n"say \\"hi\\"",6\n"{\\"a\\":1,\\"b\\":2}",7\n', {}, ['say "hi"', '{"a":1,"b":2}']),
        ('a,n\nC:\\x\\,6\n"\\"",7\n"a\\\\,",8\n', {}, ["C:\\x\\", '"', "a\\,"]),
        ('a,n\n"C:\\x\\",6\n"\\\\y",7\n', {}, ["C:\\x\\", "\\\\y"]),
        ("n\ta\n6\tx\\\n1\\\t2\n7\t\\N\n8\t\\\\\n", {"escape": "\\"}, ["x\n1\t2", None, "\\"]),
        ("n\ta\n6\tx\\\n7\n", {"escape": "none", "pad_short_lines": True}, ["x\\", None]),
        ('a\tn\n"x\t6\ny"\t7\n', {"quote": "none"}, ['"x', 'y"']),
        ('a,n\n"x,6\ny",7\n', {"quote": '"'}, ["x,6\ny"]),
        ("a,n\n'x,''y',7\n", {"quote": "'"}, ["x,'y"]),
        ("a:n\nx,y:6\n", {"delimiter": ":"}, ["x,y"]),
        ("a\1n\nx\0016\n", {"delimiter": "\1"}, ["x"]),
        ('n,"\n' * 300 + "a,n\nx,6\n", {"header_line": 301}, ["x"]),
        ("n,a,b\n6,x\n12,y\n7,z,z\n", {"pad_short_lines": True}, ["x", "y", "z"]),
        ("a,value\nx,6\n", {"column": ["n", "amount", "Value"]}, ["x"]),
    ],
)
def test_a_dialect_is_read_on_evidence_or_as_told(site, content, options, expected):
    assert site.solve("a.csv", content, **options).error is None
    assert (site.column("a"), site.rejects()) == (expected, [])


def test_escapes_may_first_show_far_below(site):
    site.solve("a.csv", "a,n\n" + "x,5\n" * 3_000_000 + '"5\\" nail",6\n')
    (result,) = tables(site.output / "results").values()
    assert result["a"][-1].as_py() == '5" nail'


def test_header_line_0_keeps_the_first_line_as_data(site):
    site.solve("a.csv", "x,6\ny,7\n", header_line=0, column="column_2")
    assert site.column() == [6, 7]


def test_a_repeat_of_a_header_is_a_reject_even_if_its_name_is_a_number(site):
    site.solve("a.csv", "name,2025\na,7\nname,2025\nb,2025\n", column="2025")
    assert (site.column(), site.rejects()) == ([7, 2025], [(3, "repeated header")])


def test_an_unnamed_last_column_is_kept_if_any_row_fills_it(site):
    site.solve("a.csv", "n,,\n" + "6,,\n" * 300 + "7,late,\n")
    assert site.rows()[-1] == {"n": 7, "column_2": "late", "winner": "Arya"}


@pytest.mark.parametrize(
    ("content", "option", "expected"),
    [
        ("id;n\na;1.200\nb;45.000\n", ["--decimal-mark", ","], [1200, 45000]),
        ("id,n,note\nA,6,late\nB,7\n", ["--pad-short-lines"], [6, 7]),
    ],
)
def test_every_command_names_the_option_that_reads_the_rejects(site, content, option, expected):
    path = site.put("a.csv", content)
    for done in (site.call(), call_main("annotate", path), call_main("inspect", path)):
        assert option[0] in done.stdout + done.stderr
    assert site.call(*option).returncode == 0
    assert site.column() == expected


def test_a_quoted_header_with_a_comma_is_one_column_if_it_is_named(site):
    site.solve("a.csv", '"Sales, total"\n"1,234,567"\n', column="Sales, total")
    assert site.column() == [1234567]


@pytest.mark.parametrize(
    "content", ['id,n\na,6\nb,7, ,""\nc,8,,x\nd,9,\n', "n\n6\n7, ,\n8,,x\n9;\n"]
)
def test_padding_also_accepts_extra_fields_that_are_all_empty(site, content):
    site.solve("a.csv", content, pad_short_lines=True)
    assert site.column() == [6, 7, 9]
    assert site.rejects() == [(4, "too many fields")]


def test_unnamed_columns_that_fill_one_by_one_cost_one_more_pass(site):
    filling = "".join(f"7{',' * at}x{',' * (60 - at)}\n" for at in range(1, 61))
    with patch.object(reader, "read", wraps=reader.read) as read:
        site.solve("a.csv", "n" + "," * 60 + "\n" + ("6" + "," * 60 + "\n") * 300 + filling)
    assert site.column("column_61")[-2:] == [None, "x"]
    assert read.call_count == 2
