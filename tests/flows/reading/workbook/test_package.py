"""However a program spells a workbook's XML and names its parts, it is read the same."""

import io
import re
import zipfile

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from divsub.reading.workbook import package, sheet_xml
from divsub.reading.workbook.areas import column_letters
from divsub.reading.workbook.usual_cells import last_line_and_column, take_usual_cells

SHEET = "xl/worksheets/sheet1.xml"


def parts_of(fill):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        fill(book.add_worksheet("my data"))
    archive = zipfile.ZipFile(file)
    return {name: archive.read(name).decode() for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return file.getvalue()


def everything(sheet):
    """Write a merged cell, an uncalculated formula, a subtotal's formula and a declared total."""
    columns = [{"header": "id"}, {"header": "n", "total_function": "max", "total_value": 9}]
    sheet.add_table("A1:B7", {"total_row": True, "columns": columns})
    sheet.merge_range("C2:C3", "x")
    sheet.write_column("A2", ["a", "b", "all", "c", "d"])
    sheet.write_column("B2", [6, 7, None, None, 9])
    sheet.write_formula("B5", "=B2+1", value="")
    sheet.write("C6", "=B6")
    sheet.write_formula("B4", "=SUM(B2:B3)", value=13)
    sheet.write("A7", "most")
    sheet.set_header("Page &P")


def in_each_part(change):
    return lambda parts: {name: change(xml) for name, xml in parts.items()}


def renamed(old, new):
    return lambda parts: {n.replace(old, new): xml.replace(old, new) for n, xml in parts.items()}


def prefixed(xml):
    if "spreadsheetml/2006/main" not in xml:
        return xml
    return re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=")


def reversed_attributes(xml):
    def reverse(tag):
        return tag[1] + "".join(re.findall(r' \S+="[^"]*"', tag[2])[::-1])

    return re.sub(r'(<\w+)((?: \S+="[^"]*")+)', reverse, xml)


SPELLINGS = {
    "as written": lambda parts: parts,
    "prefixes": in_each_part(prefixed),
    "indentation": in_each_part(lambda xml: xml.replace("><", ">\n  <")),
    "other orders of attributes": in_each_part(reversed_attributes),
    "single quotes": in_each_part(lambda xml: xml.replace('"', "'")),
    "true for 1": in_each_part(lambda xml: xml.replace('OnLoad="1"', 'OnLoad="true"')),
    "CDATA": in_each_part(lambda xml: re.sub("<f>(.*?)</f>", r"<f><![CDATA[\1]]></f>", xml)),
    "no places": in_each_part(lambda xml: re.sub(r'<(c|row) r="\w+"', r"<\1", xml)),
    "some places": in_each_part(lambda xml: re.sub(r' r="(B\d|[AB]?[45])"', "", xml)),
    "a line break before the declaration": in_each_part(lambda xml: "\r\n" + xml),
    "a byte order mark": in_each_part(lambda xml: "\ufeff" + xml),
    "a control character": in_each_part(lambda xml: xml.replace("Page", "Page\x0b")),
    "a tab in the sheet's name": in_each_part(lambda xml: xml.replace("my data", "my\tdata")),
    "a table's description": in_each_part(
        lambda xml: xml.replace("</table>", '<extLst><x14:table altText="a"/></extLst></table>')
    ),
    "backslashes": lambda parts: {name.replace("/", "\\"): xml for name, xml in parts.items()},
    "capitals": lambda parts: {name.upper(): xml for name, xml in parts.items()},
    "a second workbook.xml": lambda parts: {"old/workbook.xml": parts["xl/workbook.xml"]} | parts,
    "another folder for sheets": renamed("worksheets/", "data/"),
    "another folder for tables": renamed("tables/", "lists/"),
    "another name for the workbook": renamed("workbook.xml", "book.xml"),
    "absolute links": in_each_part(
        lambda xml: re.sub('t="([.][.]/|(?=worksheets))', 't="/xl/', xml)
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_same_rows(site, spelling):
    report = site.solve("a.xlsx", zipped(SPELLINGS[spelling](parts_of(everything))))
    assert report.error is None
    assert site.column() == [6, 7, 9]
    assert site.column("column_3") == ["x", "x", "=B6"]
    assert site.rejects("line", "value") == [(5, "=B2+1")]


@pytest.mark.parametrize("spelling", ["as written", "prefixes", "single quotes", "no places"])
def test_the_limit_on_cells_holds_in_each_spelling(site, monkeypatch, spelling):
    content = zipped(SPELLINGS[spelling](parts_of(everything)))
    monkeypatch.setattr(package, "MAX_CELLS", 20)
    assert "limit of 20 cells" in site.solve("a.xlsx", content).error
    monkeypatch.setattr(package, "MAX_CELLS", 21)
    assert site.solve("a.xlsx", content).error is None


@pytest.mark.parametrize("spelling", ["as written", "prefixes", "indentation", "single quotes"])
def test_the_limit_on_repeated_text_holds_in_each_spelling(site, monkeypatch, spelling):
    parts = parts_of(lambda sheet: sheet.write_column("A1", ["n", 6, *["a" * 1000] * 100]))
    monkeypatch.setattr(package, "MAX_DECOMPRESSED_BYTES", 90_000)
    assert "decompresses to more" in site.solve("a.xlsx", zipped(SPELLINGS[spelling](parts))).error


def test_the_limit_on_repeated_text_holds_for_a_text_that_quotes_its_end_tag(site, monkeypatch):
    parts = parts_of(lambda sheet: sheet.write_column("A1", ["n", 6, *["LONG"] * 100]))
    quoted = renamed("LONG", f"<![CDATA[{'</si>' * 200}]]>")(parts)
    monkeypatch.setattr(package, "MAX_DECOMPRESSED_BYTES", 90_000)
    assert "decompresses to more" in site.solve("a.xlsx", zipped(quoted)).error


def test_no_cell_of_an_uncalculated_array_formula_is_solved_as_0(site):
    def fill(sheet):
        sheet.write_column("A1", ["n", 5, 6])
        sheet.write_array_formula("A4:A5", "{=A2:A3*2}")
        sheet.write("A6", 0)

    site.solve("a.xlsx", zipped(parts_of(fill)))
    assert site.column() == [5, 6, 0]
    assert site.rejects("line", "value") == [(4, "=A2:A3*2"), (5, "=A2:A3*2")]


def filled_down(*results):
    """Return a workbook that asks to be recalculated, with a shared formula in its column x."""

    def fill(sheet):
        sheet.write_row("A1", ["n", "x", "y"])
        for row, result in enumerate(results, 1):
            sheet.write_row(row, 0, [7, None, "=2+2"])
            sheet.write_formula(row, 1, "=A2-1" if row == 1 else "=SHARED", value=result)

    parts = renamed("<f>A2-1", '<f t="shared" ref="B2:B4" si="0">A2-1')(parts_of(fill))
    return renamed("<f>SHARED</f>", '<f t="shared" si="0"/>')(parts)


@pytest.mark.parametrize("spelling", ["as written", "prefixes"])
@pytest.mark.parametrize(
    ("results", "texts"),
    [
        ([6, 0, 7], ["6", "0", "7"]),
        ([0, 0, 0.5], ["0", "0", "0.5"]),
        ([0, "late", 0], ["0", "late", "0"]),
        ([0, "", 7], ["0", "=(shared formula)", "7"]),
        ([0, "", 0], ["=A2-1", "=(shared formula)", "=(shared formula)"]),
    ],
)
def test_a_stored_0_is_real_if_a_formula_in_its_column_has_another_result(
    site, spelling, results, texts
):
    site.solve("a.xlsx", zipped(SPELLINGS[spelling](filled_down(*results))))
    assert site.column("x") == texts
    assert site.column("y") == ["=2+2"] * 3


def test_an_array_formula_whose_first_result_is_0_keeps_its_results(site):
    def fill(sheet):
        sheet.write("B2", "n")
        sheet.write_array_formula("B3:B5", "{=ROW(1:3)-1}")
        sheet.write_column("B4", [1, 2])

    site.solve("a.xlsx", zipped(parts_of(fill)), strict=True)
    assert site.column() == [0, 1, 2]


@pytest.mark.parametrize("formula", ["", "<f>A1</f>"])
@pytest.mark.parametrize("value", ["1&#50;", "&#x37;", "1<!-- -->2", "<![CDATA[12]]>"])
def test_a_number_with_markup_in_it_fails_and_is_not_cut_short(site, formula, value):
    parts = parts_of(lambda sheet: sheet.write_column("A1", ["n", 8]))
    report = site.solve("a.xlsx", zipped(renamed("<v>8</v>", f"{formula}<v>{value}</v>")(parts)))
    assert f"a value in line 2 is written as {value!r}); open it" in report.error


def test_a_formula_may_give_text_with_character_references(site):
    def fill(sheet):
        sheet.write_column("A1", ["n", 8])
        sheet.write_formula("B2", "=C2", value="1 & TWO")

    site.solve("a.xlsx", zipped(renamed("TWO", "&#50;")(parts_of(fill))))
    assert site.column("column_2") == ["1 & 2"]


def test_a_workbook_with_an_unusual_compression_cannot_be_read(site):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, xml in parts_of(everything).items():
            archive.writestr(name, xml)
            archive.getinfo(name).compress_type = 9
    assert "it cannot be read (That compression" in site.solve("a.xlsx", file.getvalue()).error


def test_an_uncalculated_formula_is_kept_outside_the_cells_with_values(site):
    def fill(sheet):
        sheet.write_column("B1", ["n", 5])
        for cell in ("A2", "C2", "B3"):
            sheet.write_formula(cell, "=1+1", value="")

    site.solve("a.xlsx", zipped(parts_of(fill)))
    assert site.rows() == [{"column_1": "=1+1", "n": 5, "column_3": "=1+1", "winner": "Jon"}]
    assert site.rejects("line", "value") == [(3, "=1+1")]


@pytest.mark.parametrize("kind", ["n", "str", "e"])
@pytest.mark.parametrize("spelling", ["as written", "prefixes"])
def test_a_placeholder_of_any_type_is_not_solved(site, kind, spelling):
    parts = parts_of(lambda sheet: sheet.write_column("A1", ["n", 5, "=A2+1"]))
    parts = renamed('<c r="A3">', f'<c r="A3" t="{kind}">')(parts)
    site.solve("a.xlsx", zipped(SPELLINGS[spelling](parts)))
    assert site.column() == [5]
    assert site.rejects("line", "value") == [(3, "=A2+1")]


NO_CELLS = [
    wrapper.format('<row r="2"><c r="B2"><f>1+1</f><v/></c></row>')
    for wrapper in ("<!-- {} -->", "<![CDATA[{}]]>", "<?old {} ?>")
]


@pytest.mark.parametrize("text", NO_CELLS)
def test_a_cell_in_a_comment_or_the_like_is_none(site, text):
    parts = parts_of(lambda sheet: sheet.write_column("B1", ["n", 5]))
    site.solve("a.xlsx", zipped(renamed("</sheetData>", f"{text}</sheetData>")(parts)), strict=True)
    assert site.column() == [5]


@pytest.mark.parametrize("text", NO_CELLS)
def test_a_comment_or_the_like_may_span_blocks(text):
    xml = f'<?xml version="1.0"?><sheetData>{text}</sheetData>'.encode()
    for at in range(1, len(xml)):
        blocks = [xml[:at], xml[at:]]
        facts = sheet_xml.scan_sheet(blocks, [], zero_is_doubtful=True, count_shared_texts=True)
        assert facts.height == 0


def test_the_declaration_does_not_end_the_shortcut():
    cell = b'<c r="A1"><v>5</v></c>'
    ((usual, _),) = take_usual_cells([b'<?xml version="1.0"?>\n<row r="1">' + cell + b"</row>"])
    assert usual == cell


def test_a_result_of_0_counts_if_the_workbook_does_not_ask_to_be_calculated(site):
    parts = parts_of(lambda sheet: sheet.write_column("A1", ["n", "=1-1"]))
    site.solve("a.xlsx", zipped(renamed('OnLoad="1"', 'OnLoad="false"')(parts)), strict=True)
    assert site.column() == [0]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({SHEET: "<worksheet><sheetData>"}, f"it cannot be read ({SHEET}: "),
        ({SHEET: "<worksheet/>".encode("utf-16")}, f"it cannot be read ({SHEET}: "),
        ({SHEET: None}, f"it cannot be read, as it lacks the part {SHEET}"),
        ({"xl/sharedStrings.xml": None}, "it cannot be read ("),
        ({"_rels/.rels": None}, "it is a zip archive, but not an xlsx workbook"),
    ],
)
def test_a_workbook_that_cannot_be_read_fails_with_the_cause(site, changed, cause):
    parts = {name: xml for name, xml in (parts_of(everything) | changed).items() if xml}
    assert cause in site.solve("a.xlsx", zipped(parts)).error


CONTENTS = [
    "/>",
    ' s="1"/>',
    "></c>",
    "><v>7</v></c>",
    ' t="s"><v>1</v></c>',
    ' t="s"><f>B1</f><v>2</v></c>',
    ' t="inlineStr"><is><t>c r="Z9"</t></is></c>',
    ' t="str"><f>B1</f><v></v></c>',
    ' t="str"><f>B1</f></c>',
    ' t="b" s="1"><f>B1</f><v>0</v></c>',
    '><f>B1&amp;"é"&lt;2</f><v>0 </v></c>',
    '><f>B1&amp;"é"&lt;2</f><v>0.0</v></c>',
    '><f t="array" ref="A1:A2">B1:B2</f><v>0</v></c>',
    '><f t="shared" si="0"/></c>',
    '><f t="shared" si="0"/><v>3</v></c>',
    '><f t="shared" ref="A1:C1" si="0">SUM(A1:A2)</f><v>3</v></c>',
    *(f"><f>B1*2</f>{result}</c>" for result in ("", "<v/>", "<v>0</v>", "<v>0.5</v>", "<v> </v>")),
    *(f"><f>{text}</f><v>3</v></c>" for text in ("sum($b$1:b2)", "A1+A2+A3", "SU&#77;(B1:B2)")),
]
CELLS = st.lists(st.tuples(st.booleans(), st.sampled_from(CONTENTS)), max_size=4)


@given(st.lists(st.tuples(st.booleans(), CELLS), max_size=5), st.integers(1, 400), st.booleans())
def test_taking_out_the_usual_cells_changes_nothing(rows, block_bytes, zero_is_doubtful):
    xml = "<worksheet><sheetData>"
    for line, (row_has_place, cells) in enumerate(rows, 1):
        xml += f'<row r="{line}">' if row_has_place else "<row>"
        for letter, (has_place, content) in zip("ABCD", cells, strict=False):
            xml += (f'<c r="{letter}{line}"' if has_place else "<c") + content
        xml += "</row>"
    xml = f"{xml}</sheetData></worksheet>".encode()

    def facts(blocks):
        return sheet_xml.scan_sheet(
            blocks, [], zero_is_doubtful=zero_is_doubtful, count_shared_texts=True
        )

    all_parsed = facts(
        [xml.replace(b"<c", b"<x:c").replace(b"</c", b"</x:c").replace(b"row", b"x:row")]
    )
    assert facts([xml]) == all_parsed
    assert facts(xml[at : at + block_bytes] for at in range(0, len(xml), block_bytes)) == all_parsed


LINES = st.integers(1, 120) | st.integers(1, 2**20)
COLUMNS = st.integers(0, 60) | st.integers(0, 2**14)


@given(st.tuples(LINES, COLUMNS), st.tuples(LINES, COLUMNS))
def test_a_cell_counts_for_the_size_however_far_it_is_from_the_last_cells(first, last):
    def cell(line, column):
        return f'<c r="{column_letters(column)}{line}"><v>1</v></c>'.encode()

    usual = cell(*first) + b'<c r="ZZZ9999999" s="1"/>' + cell(*last) * 100
    assert last_line_and_column(usual, -1) == tuple(map(max, first, last))


def test_whole_rows_without_formulas_skip_the_slower_pattern(monkeypatch):
    monkeypatch.setattr("divsub.reading.workbook.usual_cells._USUAL", None)
    row = b'<row r="1" spans="1:2"><c r="A1" s="1"/><c r="B1" t="s"><v>5</v></c></row>'
    assert list(take_usual_cells([row * 3])) == [(row * 2, row)]


@pytest.mark.parametrize("content", [*CONTENTS, ' t="str"><f>B1</f><v>a</v></c>'])
def test_a_wide_row_that_ends_in_an_unusual_cell_is_read(content):
    cells = f'<c r="A1"{content}' * 200
    xml = f'<sheetData><row r="1">{cells}<c r="C1"><f>1</f></c></row></sheetData>'.encode()
    facts = sheet_xml.scan_sheet([xml], [], zero_is_doubtful=False, count_shared_texts=False)
    assert facts.width == 3
