import json
import os
import shutil

import pyarrow as pa
import pytest

from divsub.catalog.footer_cache import CACHE_FILE
from tests.site import call_main


@pytest.fixture
def cache(site):
    """The cache of an output with two results and one file of rejects."""
    site.put("a.csv", "n\n3\nx\n")
    site.put("b.csv", "n\n6\n")
    site.run()
    site.run()
    return site.output / CACHE_FILE


def unpacked(cache):
    packed = cache.read_bytes().partition(b"\n")[2]
    return pa.input_stream(pa.py_buffer(packed), compression="zstd").read()


def change_the_json(cache):
    heading = cache.read_bytes().partition(b"\n")[0]
    changed = unpacked(cache).replace(b"b.csv\\", b"c.csv\\")
    assert changed != unpacked(cache)
    cache.write_bytes(heading + b"\n" + pa.compress(changed, "zstd", asbytes=True))


def replace_with_a_folder(cache):
    cache.unlink()
    cache.mkdir()


DAMAGE = {
    "deleted": os.remove,
    "empty": lambda cache: os.truncate(cache, 0),
    "cut short": lambda cache: os.truncate(cache, 100),
    "other JSON": lambda cache: cache.write_text('{"results/a": [1, "2", "{}"]}'),
    "valid but changed": change_the_json,
    "neither readable nor writable": replace_with_a_folder,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_damage_to_the_cache_changes_no_outcome(site, cache, damage):
    before = site.status()
    damage(cache)
    assert site.status() == before
    assert site.run().files_skipped == 2
    assert site.status()["files"] == before["files"]


def test_an_old_cache_changes_no_outcome(site, cache):
    old = cache.read_bytes()
    site.put("b.csv", "n\n7\n")  # its result keeps its path and about its size
    site.run()
    call_main("forget", site.output, site.landing / "a.csv")
    cache.unlink()
    expected = site.status()
    cache.write_bytes(old)
    assert site.status() == expected
    assert [file.status for file in site.run().files] == ["new", "skipped"]


def test_a_footer_that_is_damaged_after_it_was_cached_is_found(site, cache):
    result = site.status()["files"][1]["result"]
    before = os.stat(result)
    with open(result, "r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"oops")
    os.utime(result, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert site.status()["damaged"] == [result]


def test_the_cache_spares_reading_and_an_idle_run_leaves_it_alone(site, cache, opened):
    written = cache.stat().st_ino
    site.run()
    site.status()
    assert [path for path in opened if path.endswith(".parquet")] == []
    assert cache.stat().st_ino == written


def test_the_cache_forgets_what_has_left_the_results(site, cache):
    shutil.rmtree(site.output / "rejects")
    site.run(site.landing / "b.csv")
    assert [name.split("/")[0] for name in json.loads(unpacked(cache))] == ["results", "results"]


def test_status_and_dry_runs_write_no_cache(site, cache):
    cache.unlink()
    before = site.output_files()
    assert call_main("status", site.output).returncode == 0
    assert site.call("--dry-run").returncode == 3
    assert call_main("forget", site.output, site.landing, "--dry-run").returncode == 0
    assert site.output_files() == before
