from solver import play
from tests.site import call_main


def test_moves_add_two_fields_that_are_empty_where_arya_wins():
    expected = "34\tJon\tdivide 5\t6\n6\tArya\t\t\n1\tArya\t\t\n3\tJon\tsubtract 3\t0\n"
    assert call_main("solve", "--moves", 34, 6, 1, 3).stdout == expected
    assert call_main("solve", "--moves", input="34 6\n1\n3").stdout == expected


def test_the_move_from_a_large_n_is_the_one_that_is_played():
    turn = play(10**18)[0]
    printed = call_main("solve", "10^18", "--moves").stdout
    assert printed == f"{10**18}\tJon\t{turn.move}\t{turn.next_n}\n"


def test_input_without_a_valid_n_has_no_moves():
    done = call_main("solve", "--moves", input="x\n")
    assert done.returncode == 3
    assert done.stdout == ""


def test_a_file_in_the_place_of_a_number_points_to_annotate(site):
    site.put("numbers", "6\n")
    site.put("12", "6\n")
    for name, quoted in [("my file.csv", "'my file.csv'"), ("numbers", "numbers")]:
        done = call_main("solve", name, cwd=site.landing)
        assert done.returncode == 2
        assert f"divsub annotate {quoted}" in done.stderr
    assert call_main("solve", "12", cwd=site.landing).stdout == "12\tJon\n"
    assert "not a number" in call_main("solve", "twelve").stderr
