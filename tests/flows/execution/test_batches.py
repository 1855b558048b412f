import pytest

from divsub.execution import batches
from solver.threads import using_threads


@pytest.mark.parametrize(("size", "most"), [(1, 64 + 16), (batches.BUDGET_BYTES // 32, 32 + 16)])
@using_threads(32)
def test_all_streams_share_one_budget(size, most):
    drawn = []

    def items():
        for item in range(200):
            drawn.append(item)
            yield item

    streams = [batches.map_batches(abs, items(), lambda _: size) for _ in range(8)]
    try:
        for turn in range(1, 100):
            assert [next(stream) for stream in streams] == [turn - 1] * 8
            assert turn < 40 or len(drawn) - 8 * turn <= most
    finally:
        for stream in streams:
            stream.close()
