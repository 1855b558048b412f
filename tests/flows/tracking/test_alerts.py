import pytest

from divsub.tracking import alerts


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
    assert f"a.csv (its rows fell from 10 to {left})" in attention(site.run())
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
