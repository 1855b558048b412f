import json
import os

from tests.site import divsub


def test_status_shows_what_the_footers_hold(site):
    site.put("a.csv", "n\n3\n")
    gone = site.put("b.csv", "n\n6\nx\n")
    run_id = site.run().run_id
    site.solve("a.csv", "n\n7\n8\n")
    gone.unlink()
    (site.output / "summary.json").unlink()
    status = json.loads(divsub("status", site.output, "--json").stdout)
    assert (status["rows_solved"], status["rows_rejected"], len(status["superseded"])) == (3, 1, 1)
    assert [(f["input"], f["run_id"] == run_id) for f in status["files"]] == [
        ("gone", True),
        ("present", False),
    ]
    assert (
        "in/a.csv (superseded 1 result)" in divsub("status", "out", "--all", cwd=site.root).stdout
    )
    os.truncate(status["files"][0]["result"], 9)
    done = divsub("status", site.output)
    assert (done.returncode, "Damaged: " in done.stdout) == (1, True)
    assert divsub("status", site.landing).returncode == 1


def test_by_default_status_shows_each_folder_and_what_needs_attention(site):
    for day in range(40):
        site.put(f"a/2027-01-{day:02}/data.csv", f"n\n{day}\n")
        site.put(f"b/{day}.csv", f"n\n{100 + day}\nx\n")
    site.put("b/broken.csv", 'n\n"')
    site.put("b/copy.csv", "n\n0\n")
    site.run(moves=True)
    lines = divsub("status", "out", cwd=site.root).stdout.splitlines()
    assert [line.split()[2:] for line in lines[1:3]] == [
        ["40", "40", "0", "in/a", "--moves"],
        ["41", "41", "40", "in/b", "--moves"],
    ]
    kinds = [line.split(":")[0] for line in lines[5:]]
    assert kinds == [
        "Failed in the last run",
        *["Rejects"] * 10,
        "  ... and 30 more; see --all",
        "Duplicate",
    ]
