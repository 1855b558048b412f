"""Every reader gets back what the encoder of flat columns was given."""

import csv
import io
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from divsub.errors import FileError
from divsub.parquet import pages, spans
from divsub.parquet.compression import Effort
from divsub.parquet.metadata import footer_bytes, page_headers
from divsub.parquet.spans import TextSpans
from divsub.parquet.writer import FilePlan, FileWriter, plan_file
from tests.flows.parquet.readers import assert_every_reader_gets, assert_every_reader_reads

# Values of up to 16 bytes are compared in one way, and longer ones in another.
ALIKE = [
    "x" * size + end for size in (0, 6, 7, 8, 14, 15, 16, 23, 24, 47) for end in ("", "a", "b")
]
TEXTS = st.sampled_from(ALIKE) | st.text('aé\0"\\\n😀', max_size=30)
INTEGERS = st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3)


def scattered(values, random):
    """Return text as spans with other bytes between them, as a reader of CSV would."""
    data = bytearray()
    cells = []
    for value in values:
        data += random.bytes(random.integers(0, 3))
        encoded = (value or "").encode()
        cells.append(len(data) << 32 | len(encoded) << 2 | (value is not None))
        data += encoded
    return TextSpans(np.frombuffer(data, np.uint8), np.array(cells, np.int64))


def sliced(values, kind):
    """Return an array that starts within its buffers."""
    return pa.array([None, *values[:2], *values], kind)[1 + len(values[:2]) :]


FORMS = {
    "spans": scattered,
    "strings": lambda values, _: sliced(values, pa.string()),
    "large strings": lambda values, _: sliced(values, pa.large_string()),
    "codes": lambda values, _: pa.array(["unused", *values], pa.string()).dictionary_encode()[1:],
    "integers": lambda values, _: sliced(values, pa.int64()),
    "booleans": lambda values, _: sliced(values, pa.bool_()),
}
KINDS = {"integers": (pa.int64(), INTEGERS), "booleans": (pa.bool_(), st.booleans())}
CASES = [(form, False) for form in FORMS] + [(form, True) for form in FORMS if form != "booleans"]


def write(path, field, row_groups, **choices):
    """Write a file of one column, by a plan with these choices."""
    usual = plan_file(pa.schema([field]))
    columns = (usual.columns[0]._replace(**choices),)
    plan = FilePlan(usual.schema.serialize().to_pybytes(), footer_bytes(usual.footer), columns)
    with open(path, "wb") as file:
        writer = FileWriter(file.write, plan)
        for column in row_groups:
            writer.add(plan.row_group([column]))
        writer.finish()
    return path


@st.composite
def row_groups(draw, values):
    """Some row groups, each of which may be empty, all null, partly null or full."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    groups = []
    for _ in range(draw(st.integers(1, 3))):
        pool = draw(st.lists(values, min_size=1, max_size=20))
        share_of_nulls = draw(st.sampled_from([0, 0, 0.3, 1]))
        picks = random.integers(0, len(pool), draw(st.sampled_from([0, 1, 7, 8, 9, 64, 300, 1100])))
        groups.append([None if random.random() < share_of_nulls else pool[at] for at in picks])
    return groups


@pytest.mark.parametrize(("form", "dictionary"), CASES)
@settings(max_examples=12)
@given(st.data())
def test_every_reader_gets_what_was_encoded(form, dictionary, data):
    kind, values = KINDS.get(form, (pa.string(), TEXTS))
    groups = data.draw(row_groups(values))
    expected = pa.array([value for group in groups for value in group], kind)
    field = pa.field("a", kind, nullable=expected.null_count > 0 or data.draw(st.booleans()))
    columns = [FORMS[form](group, np.random.default_rng(0)) for group in groups]
    effort = data.draw(st.sampled_from(Effort))
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(pages, "PAGE_ROWS", data.draw(st.sampled_from([pages.PAGE_ROWS, 100, 8]))),
        patch.object(pages, "PAGE_BYTES", data.draw(st.sampled_from([pages.PAGE_BYTES, 200]))),
    ):
        path = Path(folder, "a.parquet")
        write(path, field, columns, dictionary=dictionary, statistics=True, effort=effort)
        assert_every_reader_reads(path, pa.table({"a": expected}))
        assert_statistics_are_true(path, [group for group in groups if group])


def assert_statistics_are_true(path, groups):
    metadata = pq.read_metadata(path)
    assert metadata.num_row_groups == len(groups)
    for index, group in enumerate(groups):
        statistics = metadata.row_group(index).column(0).statistics
        present = [value for value in group if value is not None]
        assert statistics.null_count == group.count(None)
        assert statistics.min == min(present, default=None)
        assert statistics.max == max(present, default=None)


@pytest.mark.parametrize("width", range(1, 19))
def test_a_dictionary_of_each_bit_width(tmp_path, width):
    """One row group has the fewest values that need this width, and one the most that fit it."""
    random = np.random.default_rng(width)
    groups = []
    for distinct in (2 ** (width - 1) + 1, 2**width):
        numbers = random.permutation(distinct + 11) % distinct
        is_null = np.arange(len(numbers) + 3) >= len(numbers)
        groups.append(pa.array(np.append(numbers, [0] * 3), mask=is_null).cast(pa.string()))
    path = write(tmp_path / "a.parquet", pa.field("a", pa.string()), groups, dictionary=True)
    assert_every_reader_reads(path, pa.table({"a": pa.concat_arrays(groups)}))


@pytest.mark.parametrize("cell", ["{:06}", "12345678{:06}", "the same first bytes {:06} and last"])
def test_a_dictionary_holds_each_value_once(cell):
    values = [cell.format(number % 9000) for number in range(20_000)]
    plan = plan_file(pa.schema([("a", pa.string())]), repeating=[0])
    (chunk,) = plan.row_group([pa.array(values)])[0]
    assert next(page_headers(chunk.pages)).dictionary.values == 9000


def test_values_that_differ_only_in_length_stay_apart(tmp_path):
    values = pa.array(["\0" * length for length in range(1000)])
    path = write(tmp_path / "a.parquet", pa.field("a", pa.string()), [values], dictionary=True)
    assert pq.read_table(path)["a"].to_pylist() == values.to_pylist()


@pytest.mark.parametrize("dictionary", [False, True])
def test_a_cell_of_many_megabytes(tmp_path, dictionary):
    long = "z" + np.random.default_rng(0).bytes(3 << 20).hex()
    values = pa.array(["a", long, None, long[:-1] + "!", "", long])
    field = pa.field("a", pa.string())
    path = write(tmp_path / "a.parquet", field, [values], dictionary=dictionary, statistics=True)
    assert_every_reader_reads(path, pa.table({"a": values}))
    assert not pq.read_metadata(path).row_group(0).column(0).is_stats_set


def test_bytes_keep_their_values_and_are_ordered_without_a_sign(tmp_path):
    values = [b"\x7f", b"\xff\0", b"\0", None, b"\xff"]
    field = pa.field("a", pa.binary())
    path = write(tmp_path / "a.parquet", field, [pa.array(values)], statistics=True)
    assert pq.read_table(path)["a"].to_pylist() == values
    assert_statistics_are_true(path, [values])


def as_csv(rows):
    """Quote all cells of every other row, so that one value has two spellings."""
    text = io.StringIO()
    for index, row in enumerate([("label", "note", "n"), *rows]):
        quoting = csv.QUOTE_ALL if index % 2 and None not in row else csv.QUOTE_MINIMAL
        csv.writer(text, quoting=quoting).writerow(row)
    return text.getvalue()


def as_json_lines(rows):
    records = (dict(zip(("label", "note", "n"), row, strict=True)) for row in rows)
    lines = (json.dumps(record, ensure_ascii=at % 2) for at, record in enumerate(records))
    return "\n".join(lines)


@pytest.mark.parametrize(("name", "as_text"), [("a.csv", as_csv), ("a.jsonl", as_json_lines)])
def test_text_with_escapes_and_bad_rows_reaches_every_reader(site, name, as_text):
    labels = ['5" nail', "Zürich", None, "a,b", "two\nlines"]
    rows = [(labels[n % 5], f'say "{n}"' if n % 3 else None, n) for n in range(6000)]
    report = site.solve(name, as_text([*rows[:10], ("x", "y", -1), *rows[10:]]))
    columns = dict(zip(("label", "note", "n"), zip(*rows, strict=True), strict=True))
    assert_every_reader_gets(report.result, pa.table(columns))
    label = pq.read_table(report.result, read_dictionary=["label"])["label"].chunk(0)
    assert pq.read_metadata(report.result).row_group(0).column(0).has_dictionary_page
    assert len(label.dictionary) == 4


@pytest.mark.parametrize("dictionary", [False, True])
@pytest.mark.parametrize("value", ["a", 1])
def test_a_null_in_a_required_column_is_refused(tmp_path, value, dictionary):
    column = pa.array([value, None])
    field = pa.field("a", column.type, nullable=False)
    with pytest.raises(FileError, match="required has nulls"):
        write(tmp_path / "a.parquet", field, [column], dictionary=dictionary)


def test_a_null_in_a_dictionary_is_refused(tmp_path):
    column = pa.DictionaryArray.from_arrays([0, 1], [None, "a"])
    with pytest.raises(FileError, match="holds a null"):
        write(tmp_path / "a.parquet", pa.field("a", pa.string()), [column], dictionary=True)


@pytest.mark.parametrize(
    ("module", "limit"), [(spans, "MAX_TEXT_BYTES"), (pages, "MAX_PAGE_BYTES")]
)
def test_text_past_what_a_size_can_hold_is_refused(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 10)
    column = pa.array(["x" * 11])
    with pytest.raises(FileError, match="the limit of"):
        write(tmp_path / "a.parquet", pa.field("a", pa.string()), [column], dictionary=True)
