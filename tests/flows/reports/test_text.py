import pytest

from divsub.reports.text import columns, short


def test_wide_characters_and_numbers_line_up():
    assert columns([["name", "rows", "note"], ["日本語", 5, "a"], ["x", 12345, ""]]) == [
        "name      rows  note",
        "日本語       5  a",
        "x       12,345",
    ]


def test_a_cell_stays_text_on_one_line():
    rows = [["[red]a[/red] :smile: [/]", "b"], ["two\nlines\x1b[2J", "c"]]
    assert columns(rows) == ["[red]a[/red] :smile: [/]  b", r"two\nlines\x1b[2J         c"]


@pytest.mark.parametrize("terminal", ["xterm", "dumb"])
def test_a_long_path_is_whole_on_a_narrow_terminal(monkeypatch, terminal):
    for name, value in {"COLUMNS": "20", "FORCE_COLOR": "1", "TERM": terminal}.items():
        monkeypatch.setenv(name, value)
    path = "a long/path" * 100
    assert columns([[path, "end"]]) == [f"{path}  end"]


def test_a_path_is_shown_from_the_working_folder_unless_that_is_the_root(site, monkeypatch):
    path = f"{site.root}/in/a.csv"
    monkeypatch.chdir(site.root)
    assert short(path) == "in/a.csv"
    monkeypatch.chdir("/")
    assert short(path) == path
