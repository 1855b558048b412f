import bz2
import gzip
import io
import lzma
import random
import zipfile

import pytest

from divsub.reading.content import Content
from divsub.storage.checksum import Digest
from tests.site import parquet


def archive(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as made:
        for name, content in members.items():
            made.writestr(name, content)
    return file.getvalue()


WRAPPED = {
    "a.csv.bz2": bz2.compress(b"n\n") + bz2.compress(b"6\n"),
    "a.jsonl.xz": lzma.compress(b'{"n": 6}'),
    "a.parquet.gz": gzip.compress(parquet(n=[6])),
    "unpacked by a browser.csv.gz": b"n\n6\n",
    "a.zip": archive(**{"x/a.csv": "n\n6\n", "__MACOSX/x/._a.csv": "", "notes.pdf": ""}),
    "b.zip": archive(**{"b.parquet": parquet(n=[6])}),
}


@pytest.mark.parametrize("name", WRAPPED)
def test_a_wrapped_file_is_read(site, name):
    assert site.solve(name, WRAPPED[name]).error is None
    assert site.column() == [6]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.avro", b"Obj\1", "--exclude"),
        ("a.orc", b"ORC", "--exclude"),
        ("a.tar.gz", gzip.compress(b"x"), "--exclude"),
        ("000000_0", b"n\n6\n", "--format"),
        ("0000_part_00", b"n\n6\n", "--format"),
        ("sales.csv.20260301", b"n\n6\n", "--exclude"),
        ("a.zip", archive(**{"a.csv": "n\n6\n", "b.csv": "n\n7\n"}), "2 data files (a.csv, b.csv)"),
        ("a.csv.bz2", bz2.compress(b"n\n6\n")[:-4], "ended before"),
        ("a.csv.gz", gzip.compress(gzip.compress(b"n\n6\n")), "compressed twice"),
        ("a.zip", archive(**{"a.csv.gz": gzip.compress(b"n\n6\n")}), "compressed twice"),
    ],
)
def test_data_that_cannot_be_read_fails_the_run_by_name(site, name, content, cause):
    site.put(name, content)
    summary = site.run()
    assert summary.exit_status == 1
    assert cause in summary.files[0].error
    assert site.run(exclude=name, allow_empty=True).files == []


def test_format_reads_files_without_an_extension(site):
    site.put("000000_0", "n\n6\n")
    site.put("000001_0.gz", gzip.compress(b"n\n7\n"))
    for name in ("_SUCCESS", "000002_0.tmp", "README.md", "000000_0.md5"):
        site.put(name, "")
    assert site.run(format="csv").exit_status == 0
    assert site.column() == [6, 7]


def test_an_empty_part_from_spark_is_an_empty_result(site):
    assert site.solve("part-00000.json", "").rows_read == 0
    assert site.solve("part-00001.json.gz", gzip.compress(b"")).status == "new"


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(
    "content",
    [
        "ERROR: connection timed out\n",
        "<html><h1>502 Bad Gateway</h1></html>",
        "\n",
        "",
        '{"e": "x"}',
    ],
)
def test_a_failed_export_leaves_the_older_result(site, name, content):
    site.solve(name, "6\n")
    report = site.solve(name, content)
    assert report.status == "failed"
    assert report.older_result_stands
    assert site.column() == [6]


@pytest.mark.parametrize("size", [(1 << 20) + 1, 8 << 20, (9 << 20) + 5])
def test_a_file_that_threads_read_has_the_hash_of_its_bytes(tmp_path, size):
    data = random.Random(0).randbytes(size)
    (path := tmp_path / "a.parquet").write_bytes(data)
    reported = []
    with Content(str(path), path.name, size, reported.append) as content:
        assert content.fingerprint() == (Digest(data).hexdigest(), size)
    assert sum(reported) == size
