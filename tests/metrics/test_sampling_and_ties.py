import gc
import math

import numpy as np
import pytest

from framegauge.core.metrics.intervals import Ratio, median_interval
from framegauge.core.metrics.sampling import evenly, first_to_last
from framegauge.core.metrics.timing import ratio, timed_rounds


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
    ("low", "high", "side"),
    [(1.03, 2, 1), (1.01, 2, 0), (0.5, 1.5, 0), (0.5, 0.99, 0), (0.5, 0.97, -1), (0, 0.5, 0)],
)
def test_a_ratio_whose_interval_comes_near_one_is_a_tie(low, high, side):
    assert Ratio((low + high) / 2, low, high).side() == side


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("factor", [0.001, 1, 1000])
def test_too_few_samples_decide_nothing(count, factor):
    ours, theirs = [5.0 * factor] * count, [5.0] * count
    median, sure = Ratio(ours[0], *median_interval(ours)), Ratio(5, 4.9, 5.1)
    assert median.low < median.value < median.high
    for one in ratio(ours, theirs), median.over(sure), sure.over(median):
        assert one.side() == 0
        assert one.low < min(one.value, 1) <= max(one.value, 1) < one.high < math.inf
        assert "too few samples" in str(one)


@pytest.mark.parametrize("count", [3, 4, 5, 7, 8, 12, 40])
def test_a_handful_of_samples_still_cover_the_truth(count):
    hits = []
    for ours, theirs in np.random.default_rng(0).lognormal(0, 0.2, (200, 2, count)):
        medians = [Ratio(np.median(one), *median_interval(one)) for one in (ours, theirs)]
        intervals = ratio(ours, theirs), medians[0], medians[0].over(medians[1])
        hits.append([one.low <= 1 <= one.high for one in intervals])
    assert np.mean(hits, axis=0).min() >= 0.92


def test_independent_errors_add_in_squares():
    ours, theirs = (Ratio(v, v / math.exp(e), v * math.exp(e)) for v, e in [(6, 0.3), (2, 0.4)])
    assert ours.over(theirs) == pytest.approx((3, 3 / math.exp(0.5), 3 * math.exp(0.5)))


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
