"""The search for the fastest against trying everything, and the arithmetic of waiting."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core.metrics.intervals import Ratio
from framegauge.core.studies.compression import FASTEST, fastest
from framegauge.core.studies.compression.ladders import (
    SEARCHED_CODECS,
    asked_ladders,
    in_search_order,
)
from framegauge.core.studies.compression.rows import EncodingRow, shape_columns
from framegauge.core.studies.compression.search import ladders_of
from framegauge.core.studies.compression.spec import Training
from framegauge.core.studies.compression.waiting import Wait
from framegauge.core.video.encoding import Encoding

SOURCE, SEEN = (640, 480), (224, 224)
BASES = asked_ladders(
    {}, FASTEST, SOURCE, SEEN, codecs=SEARCHED_CODECS, is_depth=False, has_speed_limit=False
)
LADDERS = ladders_of(in_search_order(BASES, FASTEST, SOURCE))


def simulated(one):
    """Shaped like real measurements, without their noise."""
    pixels = math.prod(one.stored_wh(SOURCE)) / math.prod(SEEN)
    is_full = one.pix_fmt == "yuv444p"
    ceiling = 52 if is_full else 38 + 5 * math.log2(pixels)
    psnr = min(ceiling, 50 - 28 * one.crf / len(one.traits.crf_range) + 3 * math.log2(pixels))
    size = 2 ** (-8 * one.crf / len(one.traits.crf_range)) * pixels * (0.2 + 6 / one.gop)
    size *= {"h264": 1, "hevc": 0.8, "av1": 0.6}[one.codec] * (1.15 if one.fast_decode else 1)
    load = pixels * (1 + is_full) * (1 + one.gop / 3) * (2 - one.crf / 64)
    load *= {"h264": 1, "hevc": 2, "av1": 1.5}[one.codec] * (0.7 if one.fast_decode else 1)
    return EncodingRow(
        **shape_columns(one, SOURCE, SEEN),
        status="ok",
        pattern="1_frame",
        psnr=psnr,
        bytes=round(1e6 * size),
        size_vs_source=size,
        load_ms=load,
    )


class Exact(EncodingRow):
    @property
    def mean_load_speed(self):
        return Ratio(*[10 / self.load_ms] * 3)


EVERY = {one: Exact(**vars(simulated(one))) for ladder in LADDERS for one in ladder}


@settings(max_examples=10, deadline=None)
@given(st.floats(30, 53), st.sampled_from([0.001, 0.03, 0.1, 0.3, 1, 3, math.inf]))
def test_the_search_finds_what_trying_everything_would(psnr, size):
    limits, measured = {"psnr": psnr, "size_vs_source": size}, {}
    while step := (search := fastest.Search(LADDERS, measured, limits, {})).next_encoding():
        assert step[1] not in measured
        measured[step[1]] = EVERY[step[1]]
    fitting = [row for row in EVERY.values() if row.psnr >= psnr and row.size_vs_source <= size]
    quickest = min((row.load_ms for row in fitting), default=None)
    assert next((row.load_ms for row in search.finalists), None) == quickest
    assert len(measured) < len(EVERY) / 20


def test_a_tie_in_the_final_goes_to_the_smaller_file():
    large, small, slow = (simulated(Encoding.of("h264", crf=crf)) for crf in (10, 20, 30))
    times = {large.encoding.slug: [1.0, 2.0] * 20, small.encoding.slug: [1.01, 2.01] * 20}
    times[slow.encoding.slug] = [1.2, 2.4] * 20
    assert fastest.winner([large, slow, small], times) is small


@pytest.mark.parametrize(
    ("work_ms", "workers", "cores", "batch_ms", "share", "waits"),
    [
        (800, 4, 8, 200, 0.5, "yes"),
        (800, 8, 2, 400, 0.75, "yes"),
        (320, 4, 8, 80, 0, "unsure"),
        (120, 4, 8, 30, 0, "no"),
        (25, 0, 8, 25, 0.2, "yes"),
    ],
)
def test_waiting_for_a_step_of_100_ms(work_ms, workers, cores, batch_ms, share, waits):
    wait = Wait(Training(step_ms=100, batch_size=8, workers=workers), work_ms, cores)
    assert (wait.batch_ms, wait.share, wait.waits) == (batch_ms, pytest.approx(share), waits)
