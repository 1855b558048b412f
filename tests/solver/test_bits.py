import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from solver.bits import ALL_OPEN, double, read_word, resets, stretch, subtract
from solver.kernels import U

words = st.integers(0, 2**64 - 1)


def bits(word):
    return [int(word) >> i & 1 for i in range(64)]


@given(words, st.integers(2, 5), st.integers(0, 4))
def test_stretch_marks_the_positions_whose_quotient_is_set(word, divisor, phase):
    phase %= divisor
    expected = [bits(word)[(i + phase) // divisor] for i in range(64)]
    assert bits(stretch(U(word), divisor, phase)) == expected


@given(words)
def test_double_repeats_each_bit_of_the_lower_half(word):
    assert bits(double(U(word))) == [bits(word)[i // 2] for i in range(64)]


@given(st.lists(words, min_size=1, max_size=3))
def test_subtract_follows_the_recurrence_across_words(blocked):
    expected, found, still_open = [0] * 5, [], ALL_OPEN
    for word in blocked:
        for bit in bits(word):
            expected.append(int(not bit and not any(expected[-5:-1])))
        losing, still_open = subtract(U(word), U(still_open))
        found += bits(losing)
    assert found == expected[5:]


@given(words)
def test_resets_are_five_blocked_positions_in_a_row(word):
    assert bits(resets(U(word))) == [int(sum(bits(word)[i : i + 5]) == 5) for i in range(64)]


@given(words, words, st.integers(0, 63))
def test_read_word_crosses_a_word_boundary(low, high, at):
    assert read_word(np.array([low, high], U), at) == (high << 64 | low) >> at & 2**64 - 1
