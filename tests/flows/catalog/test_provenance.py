"""Every stored format opens whole, is skipped as unchanged, and follows its input."""

import gzip
import json
import os
import shutil

import pyarrow.parquet as pq
import pytest
import xxhash

from divsub.catalog.provenance import FOOTER_KEY, FORMAT_VERSION
from divsub.commands.forget import forget
from divsub.commands.restore import restore
from divsub.commands.rewrite import rewrite
from divsub.commands.undo import undo
from divsub.errors import UsageError
from divsub.parquet.metadata import footer_bytes, parse_footer
from tests.site import ROOT, call_main, tables

ROWS = [
    {"id": "007", "n": 6, "winner": "Arya", "move": None, "next_n": None},
    {"id": "009", "n": 12, "winner": "Jon", "move": "divide 2", "next_n": 6},
]


def edit_footers(site, **changes):
    for path in site.output.rglob("*.parquet"):
        content = path.read_bytes()
        footer = parse_footer(content)
        (entry,) = [entry for entry in footer.key_values if entry.key == FOOTER_KEY]
        entry.value = json.dumps(json.loads(entry.value) | changes).encode()
        path.write_bytes(
            content[: -8 - int.from_bytes(content[-8:-4], "little")] + footer_bytes(footer)
        )


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, site):
    """The fixture's input, as it was when the fixture was made in a folder that is gone."""
    fixture = ROOT / f"tests/fixtures/format-{request.param}"
    shutil.copytree(fixture / "out", site.output)
    (result,) = (site.output / "results").iterdir()
    modified = json.loads(pq.read_metadata(result).metadata[FOOTER_KEY])["modified"]
    path = site.put("numbers.csv", (fixture / "numbers.csv").read_bytes())
    os.utime(path, ns=(modified, modified))
    return path


def test_a_stored_output_opens_whole(site, stored):
    status = site.status()
    assert (status["rows_solved"], status["rows_rejected"], status["damaged"]) == (2, 1, [])
    assert site.rows() == ROWS


def test_a_stored_output_is_skipped_as_unchanged(site, stored):
    edit_footers(site, source=str(stored), a_later_field=1)
    before = {path: path.read_bytes() for path in site.output.rglob("*.parquet")}
    summary = site.run(moves=True)
    assert (summary.files_skipped, summary.exit_status) == (1, 3)
    assert {path: path.read_bytes() for path in site.output.rglob("*.parquet")} == before


def test_a_stored_output_follows_a_move(site, stored):
    (report,) = site.run(moves=True).files
    assert report.status == "replaced"
    assert report.rejects_new == 0
    assert site.rows() == ROWS
    assert site.rejects("source", "line") == [(str(stored), 3)]
    assert tables(site.output / "superseded") == {}


def test_a_stored_output_is_superseded_whole(site, stored):
    edit_footers(site, source=str(stored))
    site.solve("numbers.csv", "n\n3\n", moves=True)
    assert (site.column(), site.rows("superseded/results")) == ([3], ROWS)


def test_a_stored_output_follows_an_input_that_was_touched_and_then_moved(site, stored):
    edit_footers(site, source=str(stored))
    os.utime(stored, (5, 5))
    assert site.run(moves=True).files_skipped == 1
    assert site.rows() == ROWS
    assert site.run(moves=True).files_skipped == 1
    stored.rename(stored.with_stem("done"))
    assert site.run(moves=True).files[0].status == "replaced"
    assert site.rows() == ROWS


@pytest.mark.parametrize("stored", [1], indirect=True)
def test_a_format_1_result_follows_an_input_that_was_unpacked(site, stored):
    packed_hash = xxhash.xxh3_128_hexdigest(gzip.compress(stored.read_bytes()))
    edit_footers(site, source=f"{stored}.gz", fingerprint=packed_hash)
    assert site.run(moves=True).files[0].status == "replaced"
    assert site.rows() == ROWS


@pytest.mark.parametrize("stored", [1, 2], indirect=True)
def test_a_result_from_before_an_option_was_recorded_is_not_solved_again(site, stored):
    edit_footers(site, source=str(stored))
    assert site.run(moves=True, pad_short_lines=True, append=True).files_skipped == 1


@pytest.mark.parametrize("stored", [1], indirect=True)
def test_a_format_1_result_knows_its_compressed_input_and_reads_it_only_once(site, stored, opened):
    path = site.put("numbers.csv.gz", gzip.compress(stored.read_bytes()))
    stored.unlink()
    as_stored = xxhash.xxh3_128_hexdigest(path.read_bytes())
    edit_footers(site, source=str(path), fingerprint=as_stored, size=path.stat().st_size)
    assert site.run(moves=True).files_skipped == 1
    opened.clear()
    assert site.run(moves=True).files_skipped == 1
    assert str(path) not in opened
    assert "the input is still there" in call_main("forget", site.output, path).stdout


def append_a_day(site, stored):
    """Make two results of one path, as format 2 did under --append."""
    edit_footers(site, source=str(stored), run_id="monday", fingerprint="0")
    (result,) = (site.output / "results").iterdir()
    monday = result.read_bytes()
    edit_footers(site, run_id="tuesday", fingerprint="1")
    result.with_name("numbers.csv.0123456789abcdef.parquet").write_bytes(monday)
    return result


@pytest.mark.parametrize("stored", [2], indirect=True)
@pytest.mark.parametrize("forgets_all", [False, True])
def test_days_that_format_2_appended_are_restored_side_by_side(site, stored, forgets_all):
    tuesday = append_a_day(site, stored)
    forget(str(site.output), [str(stored if forgets_all else tuesday)], gone=False)
    assert restore(str(site.output), [str(site.output / "superseded/results/*")]) == 0
    assert site.rows() == ROWS * 2


@pytest.mark.parametrize("stored", [2], indirect=True)
def test_days_that_format_2_appended_stop_a_run_that_omits_append(site, stored):
    append_a_day(site, stored)
    site.put("numbers.csv", "n\n3\n")
    with pytest.raises(UsageError, match="--append"):
        site.run(moves=True)


def test_a_stored_output_is_rewritten_and_restored_whole(site, stored):
    assert rewrite(str(site.output), [], {"types": "id=int"}) == 0
    assert site.column("id") == [7, 9]
    assert restore(str(site.output), [str(site.output / "superseded/results/*")]) == 0
    assert site.rows() == ROWS
    assert site.rejects("line") == [(3,)]


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_stored_output_is_moved_rewritten_and_undone(site, stored, is_gone):
    site.run(moves=True)
    if is_gone:
        stored.unlink()
    assert rewrite(str(site.output), [], {"types": "id=int,n=int"}) == 0
    assert list(site.rows()[0]) == list(ROWS[0])
    for _ in range(2):
        undo(str(site.output), None)
        assert site.rows() == ROWS
    assert site.rejects("line") == [(3,)]


@pytest.mark.parametrize("stored", [2], indirect=True)
def test_the_n_column_of_format_2_may_be_declared(site, stored):
    edit_footers(site, options={"moves": True, "column": ["qty"]})
    assert rewrite(str(site.output), [], {"types": "qty=int"}) == 0
    assert site.rows() == ROWS


@pytest.mark.parametrize(
    ("content", "given"),
    [("move_input,n\nup,6\n", {"moves": False}), ("qty\n6\n", {"types": "qty=int"})],
)
def test_a_name_that_an_earlier_release_did_not_record_is_not_guessed(site, capsys, content, given):
    os.remove(site.solve("a.csv", content, moves=True).source)
    edit_footers(site, read_as_format=2, renamed_columns={}, column=None)
    assert rewrite(str(site.output), [], given) == 1
    assert "may have called" in capsys.readouterr().err


def test_a_type_that_an_earlier_release_kept_undeclared_is_not_built_on(site, capsys):
    os.remove(site.solve("a.csv", "id,n\n00420,6\n", types="id=int").source)
    edit_footers(site, format_version=4, read_as_format=4, options={})
    assert rewrite(str(site.output), [], {"types": "id=text"}) == 1
    assert "restore its earliest version" in capsys.readouterr().err
