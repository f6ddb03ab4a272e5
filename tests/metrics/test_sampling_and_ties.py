import gc

import pytest

from framegauge.core.metrics.intervals import Ratio
from framegauge.core.metrics.sampling import evenly, first_to_last
from framegauge.core.metrics.timing import timed_rounds


@pytest.mark.parametrize(
    ("length", "most", "firsts", "middles", "ends"),
    [
        (0, 3, [], [], []),
        (2, 3, [0, 1], [0, 1], [0, 1]),
        (5, 3, [0, 1, 3], [0, 2, 4], [0, 2, 4]),
        (13, 4, [0, 3, 6, 9], [1, 4, 8, 11], [0, 5, 8, 12]),
    ],
)
def test_samples(length, most, firsts, middles, ends):
    items = range(length)
    assert (evenly(items, most), evenly(items, most, at=0.5)) == (firsts, middles)
    assert first_to_last(items, most) == ends


@pytest.mark.parametrize(
    ("low", "high", "margin", "side"),
    [(1.01, 2, 0, 1), (1, 2, 0, 0), (0.5, 1, 0, 0), (0.5, 0.99, 0, -1), (1.01, 2, 0.02, 0)],
)
def test_a_ratio_whose_interval_holds_one_is_a_tie(low, high, margin, side):
    assert Ratio((low + high) / 2, low, high).side(margin) == side


def test_a_turn_is_an_untimed_start_and_a_block_of_timed_calls():
    log, left = [], {"a": [2, 1, 0], "b": [1, 0, 0]}
    calls = {key: lambda number, key=key: log.append(f"{key}{number}") for key in left}
    rounds = timed_rounds(
        calls, runs=lambda key: left[key].pop(0), before=lambda key, _: log.append(key.upper())
    )
    counts = [{key: len(ms) for key, ms in one.items()} for one in rounds]
    assert counts == [{"a": 2, "b": 1}, {"a": 1}]
    assert " ".join(log) in ("A a0 a0 B b0 A a1", "B b0 A a0 a0 A a1")
    assert gc.isenabled()
