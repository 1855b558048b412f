"""The scanner agrees with Python's `json`, on valid records and on mutated ones."""

import json
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from divsub.reading.csv.splitter import cut_columns
from divsub.reading.json.records import Records, _split_lines
from divsub.reading.json.scanner import MAX_DEPTH, scan
from divsub.reading.text import as_array

KEYS = ("n", "a", "ab", "", "é", 'q"', "😀", "a key of more than sixteen bytes")
SPACES = ["", "", "", " ", "\t", " \r\n "]
LETTERS = [*'a"\\/,:{}[] \n\t\0\x7f\x80é\u07ff\u0800€\uffff😀\U0010ffff', "longer than eight"]
SCALARS = [
    *("true", "false", "null", "NaN", "Infinity", "-Infinity"),
    *("0", "-0", "7", "1.10", "-12.5e-3", "1E+5", "0e0", "123456789012345678901234567890"),
    *(r'"\/\b\f\r\u00E9"', r'"\ud83d"', r'"\ude00\ud83d\ud83d\ude00"', r'"\ud83d\n"', '"\t"'),
]
INSERTED = [*'"\\/,:{}[] \t\x0c-+.0019eEuanN_é', "\\u", "null", '"a":', '"other":1,', "\xa0"]
DECODER = json.JSONDecoder(strict=False, object_pairs_hook=tuple)


def spaced(draw, text):
    return draw.choice(SPACES) + text + draw.choice(SPACES)


def string(draw, text):
    return json.dumps(text, ensure_ascii=draw.random() < 0.5)


def value(draw, depth, kind=None):
    kind = kind or draw.choice(["scalar", "string", *["array", "object"] * (depth < 3)])
    if kind == "scalar":
        return draw.choice(SCALARS)
    if kind == "string":
        return string(draw, "".join(draw.choices(LETTERS, k=draw.randrange(5))))
    keys = draw.sample(KEYS, draw.randrange(4))
    labels = [spaced(draw, string(draw, key)) + ":" if kind == "object" else "" for key in keys]
    inner = ",".join(label + spaced(draw, value(draw, depth + 1)) for label in labels)
    return ("{%s}" if kind == "object" else "[%s]") % spaced(draw, inner)


def mutated(draw, record):
    at = draw.randrange(len(record) + 1)
    removed = draw.choice([0, 1, 1, 2, len(record)])
    return record[:at] + draw.choice(["", draw.choice(INSERTED)]) + record[at + removed :]


def written_members(record):
    """Return an object's keys, each with its value as it is written."""
    members = []
    at = 0
    for _ in DECODER.decode(record):
        key, at = DECODER.raw_decode(record, record.index('"', at))
        start = len(record) - len(record[at:].lstrip(" \t\r\n:"))
        _, at = DECODER.raw_decode(record, start)
        members.append((key, record[start:at]))
    return members


def expected_cells(record):
    try:
        is_object = isinstance(DECODER.decode(record), tuple)
    except ValueError:
        return None
    members = written_members(record) if is_object else [("n", record.strip())]
    written = dict(members)
    if len(written) < len(members) or written.keys() - KEYS:
        return None
    cells = [written.get(key, "null") for key in KEYS]
    cells = [DECODER.decode(cell) if cell[0] in '"n' else cell for cell in cells]
    return [cell and cell.encode(errors="backslashreplace").decode() for cell in cells]


def scanned_cells(records, keys=KEYS):
    sizes = np.array([len(record.encode()) for record in records])
    stops = (np.cumsum(sizes + 1) - 1).astype(np.int32)
    starts = (stops - sizes).astype(np.int32)
    data = as_array("\n".join(records).encode())
    values = scan(Records(data, starts, stops, sizes, False), keys, len(keys), 0)
    columns = cut_columns(values.text, values.spans, range(len(keys)))
    rows = [list(row) for row in zip(*(column.to_pylist() for column in columns), strict=True)]
    for row in values.declined:
        rows[row] = None
    return rows


def folded(cells):
    """Half of a surrogate pair keeps its escape, in whichever letter case that was written."""
    return cells and [cell.lower() if cell and "\\ud" in cell.lower() else cell for cell in cells]


@pytest.mark.parametrize("mutations", range(4))
def test_the_scanner_agrees_with_python(mutations):
    draw = random.Random(mutations)
    records = [spaced(draw, value(draw, 0, draw.choice(["object", None]))) for _ in range(3000)]
    for _ in range(mutations):
        records = [mutated(draw, record) for record in records]
    for record, cells in zip(records, scanned_cells(records), strict=True):
        assert cells is not None or mutations, record
        assert folded(cells) == folded(expected_cells(record)), record


@pytest.mark.parametrize(("depth", "is_accepted"), [(MAX_DEPTH, True), (MAX_DEPTH + 1, False)])
def test_nesting_is_accepted_up_to_the_limit(depth, is_accepted):
    (cells,) = scanned_cells(['{"a":' * depth + "1" + "}" * depth])
    assert (cells is not None) == is_accepted


def test_many_keys_are_found_in_any_order():
    draw = random.Random(0)
    keys = ("", *(f"{'k' * (index % 20)}{index}" for index in range(3000)))
    records = [json.dumps({key: key for key in draw.sample(keys, len(keys))}) for _ in range(3)]
    assert scanned_cells(records, keys) == [list(keys)] * 3


@given(st.lists(st.sampled_from(["\n", "\r", " ", "\t", "\x0b", "é", "7", "eight by"])))
def test_lines_are_split_as_python_splits_them(parts):
    text = "".join(parts).encode()
    (starts, stops, numbers), count = _split_lines(as_array(text))
    found = [(number, text[a:b]) for a, b, number in zip(starts, stops, numbers, strict=True)]
    assert found == [(at, line) for at, line in enumerate(text.splitlines()) if line.strip(b" \t")]
    assert count == len(text.splitlines())
