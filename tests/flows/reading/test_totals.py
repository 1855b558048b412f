import pytest


@pytest.mark.parametrize(
    ("rows", "solved"),
    [
        ("a,6 b,7 Total,13", [6, 7]),
        ("a,6 TOTAL:,6", [6]),
        ("a,6 b,7 Summe,13 c,2", [6, 7, 2]),
        ("a,1 b,2 Subtotal,3 c,4 d,5 Subtotal,9 Total,12", [1, 2, 4, 5]),
        ("a,1 b,2 c,3", [1, 2, 3]),
        ("a,6 b,7 Total,12", [6, 7, 12]),
        ("a,6 b,7 Totally,13", [6, 7, 13]),
        ("Total,6 b,7 Total,13", [6, 7, 13]),
        ("a,0 total,0", [0, 0]),
        (f"a,{2**62} b,{2**62} c,{2**62} d,{2**62} e,5 f,1 Total,6", [2**62] * 4 + [5, 1, 6]),
    ],
)
def test_a_total_has_a_label_and_is_the_sum_above(site, rows, solved):
    report = site.solve("a.csv", "\n".join(["item,n", *rows.split()]), strict=True)
    assert (site.column(), report.rows_read) == (solved, len(solved))
    assert bool(report.notes) == (len(solved) < len(rows.split()))


def test_a_total_far_below_does_not_size_the_table(site):
    site.put("a.csv", "item,n\n" + "a,5\n" * 3_000_000 + "Grand total,15000000\n")
    summary = site.run()
    assert (summary.rows_solved, summary.table_limit, summary.exit_status) == (3_000_000, 5, 0)
    assert summary.files[0].notes == ["skipped as a total: line 3000002"]


@pytest.mark.parametrize(
    ("rows", "solved"),
    [
        ("a,5\nb,7\nTotal Energies,12\nc,3", [5, 7, 12, 3]),
        ("a,1\nb,1\ndim sum,2", [1, 1, 2]),
        ("a,1\nb,2\nEast total,3\nc,4\nTotal sales,7", [1, 2, 4]),
        ("a,5\nb,-2\nc,7\nTotal,10", [5, 7, 10]),
        ("sum,5\nsum,7\navg,-1\nsum,9", [5, 7, 9]),
        ("sum,5\nsum,5\nsum,10", [5, 5, 10]),
        ("a,6\nb,7\nTotal: Account,13", [6, 7]),
    ],
)
def test_a_label_of_several_words_or_a_rejected_number_above(site, rows, solved):
    site.solve("a.csv", f"item,n\n{rows}\n")
    assert site.column() == solved
