import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, kinds, recommend, sweep
from framegauge.core.studies.compression import RecommendRequest
from framegauge.core.studies.compression.search import good_enough, ladder_of, next_encoding
from framegauge.core.video.grid import encodings_of

from clips import sweep_row


@given(st.integers(0, 10**6), st.floats(20, 50), st.sampled_from([None, 0.5, 2.0]))
def test_the_search_finds_the_grids_best_with_a_fifth_of_its_encodes(seed, least_psnr, least_load):
    random = np.random.default_rng(seed)
    ladders = [
        ladder_of(base) for base in encodings_of(codec=["h264", "hevc", "av1"], gop=[40, 10, 2])
    ]
    world = {}
    for ladder in ladders:
        size, slope, ceiling, speed = random.uniform((1e5, 0.3, 40, 0.1), (1e6, 0.8, 52, 3))
        for rung, encoding in enumerate(ladder):
            noise = 10 ** (-ceiling / 10) + 10 ** ((slope * rung - 56) / 10)
            world[encoding] = sweep_row(
                **encoding.model_dump(),
                bytes=size * 0.9**rung,
                psnr=-10 * np.log10(noise),
                load_time_factor=speed * (1 + rung / 30),
            )
    limits = {"psnr": least_psnr} | ({"load_time_factor": least_load} if least_load else {})
    measured = {}
    while step := next_encoding(ladders, measured, limits, {}):
        assert step[1] not in measured
        measured[step[1]] = world[step[1]]

    def smallest(rows):
        passing = good_enough(rows, limits, {})
        fast = (row for row in passing if row.load_time_factor_high >= 0.98 * (least_load or 0))
        return next(fast, None)

    assert smallest(measured) == smallest(world)
    assert len(measured) <= len(world) / 5


def test_the_answer_equals_a_real_exhaustive_sweep(folder):
    advice = recommend(folder, codec="h264", gop="2,10", min_psnr=27, min_ssim=0.9).attrs
    grid = {"gop": "2,10", "pix_fmt": "yuv420p,yuv444p", "crf": range(22, 40)}
    everything = sweep(folder, codec="h264", **grid)
    qualified = everything.query("psnr >= 27 and ssim >= 0.9")
    assert 0 < len(qualified) < len(everything)
    assert advice["best"]["bytes"] == qualified["bytes"].min()
    assert advice["nearest"] is None
    assert advice["encodes"] <= 4 * 52 / 10


@pytest.mark.parametrize(
    ("limits", "binding", "words"),
    [
        ({"min_psnr": 70}, ["psnr"], "limit on PSNR binds"),
        ({"min_psnr": 25, "min_load_time_factor": 5000}, ["load_time_factor"], "load speed binds"),
    ],
)
def test_when_nothing_qualifies(cli, folder, limits, binding, words):
    options = [f"--{name.replace('_', '-')}={value}" for name, value in limits.items()]
    advice = cli("recommend", folder, "--codec", "h264", "--gop", "2", *options)
    assert (advice["best"], advice["command"], advice["binding"]) == (None, None, binding)
    assert words in advice["verdict"][1]
    best_psnr = max(row["psnr"] for row in advice["rows"])
    assert advice["nearest"]["psnr"] >= min(limits["min_psnr"], best_psnr)


def test_when_nothing_can_be_encoded(folder):
    advice = recommend(folder, codec="av1", pix_fmt="yuv444p", gop=2, min_psnr=30).attrs
    assert (advice["best"], advice["nearest"], advice["encodes"]) == (None, None, 0)
    assert "cannot write yuv444p" in advice["verdict"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "at least one limit"),
        ({"min_ssim": 95}, "ssim is 95"),
        ({"min_psnr": float("nan")}, "psnr is nan"),
        ({"min_psnr": 30, "pattern": "1_frame,6_frames"}, "one pattern"),
    ],
)
def test_bad_limits(folder, options, message):
    with pytest.raises(FramegaugeError, match=message):
        kinds.plan(RecommendRequest(folder, **options))
