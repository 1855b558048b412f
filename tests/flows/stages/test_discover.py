import os
import subprocess

import pytest

from divsub.errors import RunError
from tests.site import DIVSUB


def names(site, summary):
    return [os.path.relpath(file.source, site.landing) for file in summary.files]


def test_a_folder_gives_its_data_files_and_lists_the_unknown(site):
    hidden = ["_SUCCESS", ".a.csv.crc", ".b.csv", "~$c.xlsx", ".git/d.csv", "_temporary/0/e.csv"]
    for name in ["_a.csv", "deep/er/b.TXT", "notes.pdf", *hidden]:
        site.put(name, "n\n3\n")
    summary = site.run()
    assert names(site, summary) == ["_a.csv", "deep/er/b.TXT"]
    assert summary.ignored == [str(site.landing / "notes.pdf")]


def test_globs_expand_but_an_existing_name_is_literal(site):
    for name in ["a[1].csv", "a1.csv", "x/y/b.csv", "x/c.txt"]:
        site.put(name, "n\n3\n")
    assert names(site, site.run(site.landing / "a[1].csv")) == ["a[1].csv"]
    assert names(site, site.run(site.landing / "x/**/*.csv")) == ["x/y/b.csv"]
    assert names(site, site.run(site.landing / "[x]")) == ["x/c.txt", "x/y/b.csv"]


def test_one_file_reached_in_many_ways_is_one_input(site):
    path = site.put("a.csv", "n\n3\n")
    (site.landing / "link.csv").symlink_to(path)
    (site.landing / "loop").symlink_to(site.landing)
    assert names(site, site.run(site.landing, path, site.landing / "*.csv")) == ["a.csv"]


def test_what_cannot_be_read_fails_by_name_and_the_rest_finish(site):
    site.put("good.csv", "n\n3\n")
    (site.landing / "broken.csv").symlink_to("nowhere")
    os.mkfifo(site.landing / "pipe.csv")
    summary = site.run(site.landing, site.put("named.dat", "n\n3\n"))
    failures = [os.path.basename(file.source) for file in summary.files if file.error]
    assert failures == ["broken.csv", "named.dat", "pipe.csv"]
    assert site.column() == [3]
    assert summary.exit_status == 1


@pytest.mark.parametrize("output", ["in/out", "in", "."])
def test_the_output_is_never_read_as_input(site, output):
    site.put("a.csv", "n\n3\nx\n")
    for argument in (site.landing, site.landing, site.landing / "**/*"):
        assert names(site, site.run(argument, output=site.root / output)) == ["a.csv"]
    with pytest.raises(RunError, match="part of the output"):
        site.run(site.root / output / "results", output=site.root / output)


def test_nothing_to_read_is_an_error_unless_scheduled(site):
    for name, message in [("", "no input file"), ("*.csv", "matches nothing")]:
        with pytest.raises(RunError, match=message):
            site.run(site.landing / name)
        assert site.run(site.landing / name, allow_empty=True).exit_status == 0
    with pytest.raises(RunError, match="does not exist"):
        site.run(site.landing / "typo", allow_empty=True)


def test_the_output_of_another_run_is_not_read_either(site):
    site.put("a.csv", "n\n3\nx\n")
    site.run(output=site.landing / "earlier")
    assert names(site, site.run()) == ["a.csv"]


def test_links_lead_nowhere_twice_and_never_back_up(site):
    for day in range(60):
        site.put(f"{day:02}/a.csv", f"n\n{day}\n")
        (site.landing / f"{day:02}/previous").symlink_to(f"../{max(day - 1, 0):02}")
        for other in range(8 * (day < 8)):
            (site.landing / f"{day:02}/to{other}").symlink_to(f"../{other:02}")
    for name, target in {"up": "..", "here": ".", "latest.log": "nowhere"}.items():
        (site.landing / name).symlink_to(target)
    (site.root / "beside.csv").write_text("n\n99\n")
    for argument in (site.landing, site.landing / "**/*.csv"):
        assert site.run(argument).exit_status == 0
    assert site.column() == list(range(60))
    assert site.run(site.landing / "59", output=site.root / "chain").files_solved == 60


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("metadata/00001-9c12.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark stream"),
    ],
)
@pytest.mark.parametrize("argument", ["", "t", "t/data", "t/**/*.csv"])
def test_a_table_with_dead_files_is_refused_by_its_kind(site, marker, kind, argument):
    site.put(f"t/{marker}", "{}")
    site.put("t/data/part-0.csv", "n\n3\n")
    (report,) = site.run(site.landing / argument).files
    assert report.source == f"{site.landing}/t"
    assert kind in report.error
    assert site.rows() == []


def test_exclude_takes_names_folders_and_paths(site):
    for name in ["README.txt", "x/README.txt", "old/a.csv", "x/y/b.csv", "metadata/b.csv"]:
        site.put(name, "n\n3\n")
    assert names(site, site.run(exclude=["README*", "old/", "x/*/b.csv"])) == ["metadata/b.csv"]


def test_a_shares_own_folders_are_not_read(site):
    folders = ["#recycle", "$RECYCLE.BIN", "$Recycle.Bin", "@eaDir", "#snapshot", "lost+found"]
    for name in ["a.csv", "a.csv:Zone.Identifier", *(f"{folder}/b.csv" for folder in folders)]:
        site.put(name, "n\n3\n")
    assert names(site, site.run()) == ["a.csv"]


@pytest.mark.parametrize("mirror", [[], ["--mirror"]])
def test_an_entry_that_cannot_be_examined_fails_the_run(site, mirror):
    site.put("x/day/a.csv", "n\n3\n")
    site.put("y/day/b.csv", "n\n4\n")
    pattern = site.landing / "*/*/*.csv"
    site.run(pattern)
    (site.landing / "x").chmod(0o600)
    # Root may search any folder, unless it gives that up.
    limits = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    command = [*limits, DIVSUB, "run", pattern, "-o", site.output, "--no-tracking", *mirror]
    done = subprocess.run(command, capture_output=True, text=True)
    (site.landing / "x").chmod(0o700)
    assert done.returncode == 1
    assert "x/day: Permission denied" in done.stderr
    assert site.column() == [3, 4]


def test_a_link_to_a_result_is_not_an_input(site):
    (site.landing / "latest.parquet").symlink_to(site.solve("a.csv", "n\n3\n").result)
    assert names(site, site.run()) == ["a.csv"]
    assert site.column() == [3]
