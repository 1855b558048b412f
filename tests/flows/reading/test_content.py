import bz2
import gzip
import io
import lzma
import random
import threading
import zipfile

import pyarrow as pa
import pytest

from divsub.reading.content import Content
from divsub.storage.checksum import Digest
from solver.threads import using_threads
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
        ("a.csv.bz2", bz2.compress(b"n\n6\n")[:-4], "cut short"),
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


def content_of(folder, name, stored):
    (path := folder / name).write_bytes(stored)
    return Content(str(path), name, len(stored))


@pytest.mark.parametrize("size", [100_000, 3 << 20])
@pytest.mark.parametrize("seed", range(10))
def test_the_hash_is_of_all_bytes_however_a_reader_seeks(tmp_path, size, seed):
    draw = random.Random(seed)
    data = draw.randbytes(size)
    with content_of(tmp_path, "a.arrow", data) as content:
        stream = content.open_hashing(sequential=False)
        for _ in range(20):
            step = draw.choice([0, 8, -8, 5000, -5000, 70_000, -70_000])
            at = stream.seek(min(max(stream.tell() + step, 0), size))
            count = draw.randrange(20_000)
            assert stream.read(count) == data[at : at + count]
        assert content.fingerprint() == (Digest(data).hexdigest(), size)


COMPRESSORS = {
    "a.csv.gz": gzip.compress,
    "a.csv.zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "a.csv.bz2": bz2.compress,
    "a.csv.xz": lambda data: lzma.compress(data, preset=0),
    "a.zip": lambda data: archive(**{"a.csv": data}),
}


@pytest.mark.parametrize("name", COMPRESSORS)
def test_a_large_file_is_decompressed_by_a_thread_that_ends_with_it(tmp_path, name):
    data = random.Random(0).randbytes((1 << 20) + 1000)
    before = threading.active_count()
    with using_threads(2), content_of(tmp_path, name, COMPRESSORS[name](data)) as content:
        assert content.open_hashing().read(10) == data[:10]
        assert threading.active_count() == before + 1
        assert content.fingerprint() == (Digest(data).hexdigest(), len(data))
    assert threading.active_count() == before


@pytest.mark.parametrize("rows", [10, 400_000])
@pytest.mark.parametrize(
    "damage",
    [
        lambda packed: packed[:-3],
        lambda packed: packed[: len(packed) // 2],
        lambda packed: packed[:-8] + bytes(4) + packed[-4:],
        lambda packed: packed + b"7\n",
    ],
)
def test_damaged_gzip_fails_the_file(site, rows, damage):
    draw = random.Random(0)
    lines = "".join(f"{draw.randrange(10**6)}\n" for _ in range(rows))
    assert site.solve("a.csv.gz", damage(gzip.compress(lines.encode(), 1))).status == "failed"
    assert site.rows() == []
