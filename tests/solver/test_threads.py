from itertools import count, islice

import pytest

from solver.threads import IN_HAND, in_pieces


@pytest.mark.parametrize("pieces", [0, 1, 2, 100])
def test_pieces_come_back_in_order(pieces):
    found = list(in_pieces(lambda *piece: piece, range(pieces + 1)))
    assert found == [(start, start + 1) for start in range(pieces)]


def test_only_a_few_pieces_are_in_hand():
    done = set()

    def work(start, _):
        waited = done.issuperset(range(start - IN_HAND + 1))
        done.add(start)
        return waited

    assert all(islice(in_pieces(work, count()), 200))
    assert len(done) < 200 + IN_HAND
