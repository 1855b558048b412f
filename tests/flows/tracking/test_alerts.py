import pytest

from divsub.tracking import alerts
from tests.flows.deliveries.test_datasets import write_dataset


@pytest.fixture
def attention(monkeypatch):
    """Return the message of a run's needs-attention event, or None."""

    def attention(summary):
        messages = {}
        monkeypatch.setattr(
            alerts, "emit", lambda event, _, text, __: messages.update({event: text})
        )
        alerts.announce(summary)
        return messages.get("divsub.run.needs-attention")

    return attention


def rows(count):
    return "n\n" + "3\n" * count


@pytest.mark.parametrize("left", [0, 4])
def test_a_correction_that_loses_most_rows_needs_attention_once(site, attention, left):
    site.solve("a.csv", rows(10))
    site.put("a.csv", rows(left))
    assert f"a.csv (its rows fell from 10 to {left})" in attention(site.run(max_shrink="100%"))
    assert attention(site.run()) is None


def test_a_correction_that_keeps_half_needs_no_attention(site, attention):
    site.solve("a.csv", rows(10))
    site.put("a.csv", rows(5))
    assert attention(site.run()) is None


def test_a_file_that_is_moved_over_another_has_lost_no_rows(site, attention):
    site.put("a.csv", rows(10))
    other = site.put("b.csv", rows(9))
    site.run()
    other.rename(site.landing / "a.csv")
    assert attention(site.run()) is None


def test_an_appended_file_that_overwrites_a_failed_one_needs_attention(site, attention):
    site.solve("a.csv", 'n\n"', append=True)
    site.put("a.csv", rows(2))
    assert "never loaded" in attention(site.run(append=True))


def test_a_partition_that_an_overwrite_leaves_out_needs_attention(site, attention):
    write_dataset(site, "ds", {"day=01/a": 1, "day=02/a": 2}, 1)
    site.run()
    write_dataset(site, "ds", {"day=02/b": 3}, 2)
    assert "day=01 (this partition is gone" in attention(site.run())
