from dataclasses import replace

import numpy as np
import pytest

from framegauge.core.reports import drawing
from framegauge.core.studies.compression import charts as tradeoffs
from framegauge.core.studies.compression import details
from framegauge.core.studies.compression.frames import worst_indices
from framegauge.core.studies.compression.tradeoffs import front_of
from framegauge.core.studies.compression.verdict import row_warnings

from clips import sweep_row

GRID = [
    sweep_row(gop=gop, crf=crf, bytes=int(scale * 2 ** (-crf / 10)), psnr=50 - crf / 2)
    for gop, scale in ((2, 16_000), (None, 8000))
    for crf in (10, 20, 30, 40)
]


def test_the_front_is_judged_on_size_quality_and_speed_within_a_condition():
    rows = [
        sweep_row(crf=1),
        sweep_row(crf=2, bytes=2000),
        sweep_row(crf=3, bytes=2000, load_time_factor=3.0),
        sweep_row(crf=4, bytes=2000, pattern="6_frames"),
    ]
    assert [row.crf for row in front_of(rows)] == [1, 3, 4]


def test_a_timing_has_its_interval_and_a_guide_at_png():
    plot = tradeoffs.tradeoff([sweep_row()], "bytes", "load_time_factor")
    assert plot.points[0].y_interval == pytest.approx((1.8, 2.2))
    assert (plot.points[0].x_interval, plot.guide_y) == (None, 1.0)


@pytest.mark.parametrize(
    ("speeds", "is_noisy", "scales", "key"),
    [
        ((0.5, 2, 8), False, (0.6, 1.1, 1.6), "0.50 to 8.00× PNG"),
        ((1, 1.01, 1.02), False, (1.09, 1.1, 1.11), "1.00 to 1.02× PNG"),
        ((0.5, 2, 8), True, (1, 1, 1), "too noisy"),
    ],
)
def test_a_point_is_as_big_as_it_loads_fast(speeds, is_noisy, scales, key):
    rows = [sweep_row(crf=n, load_time_factor=s, is_noisy=is_noisy) for n, s in enumerate(speeds)]
    plot = tradeoffs.tradeoff(rows, "bytes", "psnr")
    assert [point.scale for point in plot.points] == pytest.approx(scales, abs=0.005)
    assert key in plot.key


def test_points_say_their_setting_and_their_verdict():
    good, _, poor = rows = GRID[:3]
    verdicts = {good.key: "advised", poor.key: "PSNR under 38 dB"}
    plot = tradeoffs.tradeoff([*rows, GRID[4]], "bytes", "psnr")
    plot = details.with_verdicts(plot, verdicts, {poor.key})
    assert [(point.label, point.filled) for point in plot.points] == [
        ("GOP 2 · CRF 30", False),
        ("CRF 20", True),
        ("Advised: CRF 10", True),
        ("GOP default · CRF 10", True),
    ]
    assert plot.points[0].hover[-1] == "Verdict: PSNR under 38 dB"


def test_an_overlaid_repeat_frames_the_points_beneath():
    rows = [sweep_row(), sweep_row(run="0a1b2c")]
    plot = tradeoffs.tradeoff(rows, "bytes", "psnr", overlaid={"0a1b2c": "3 May 10:00"})
    traces = drawing.draw_plot(plot).data
    assert [trace.name for trace in traces if trace.name] == ["H.264", "3 May 10:00"]
    own, overlaid = (trace.marker for trace in traces if trace.customdata)
    assert (own.symbol, overlaid.symbol) == (("circle",), ("square-open",))
    assert overlaid.size[0] > own.size[0] + 4


@pytest.mark.parametrize(("limits", "top"), [({}, 50), ({"psnr": 60}, 70), ({"psnr": 100}, 100)])
def test_no_loss_stands_just_above_the_rest_and_any_limit(limits, top):
    plot = tradeoffs.tradeoff([*GRID[:4], sweep_row(codec="ffv1", psnr=100)], "bytes", "psnr")
    plot = details.with_lossless_near(details.with_limits(plot, "bytes", "psnr", limits))
    assert [point.y for point in plot.points] == [30, 35, 40, 45, top]
    assert plot.y.ticks[-1:] == (((top, "no loss"),) if top < 100 else ())


@pytest.mark.parametrize(("least", "darkest"), [(0.951, 0.7), (0.2, 0.2), (0.0, 0.0)])
def test_good_agreement_is_not_painted_darkest(least, darkest):
    grid = details.agreement_heatmap([sweep_row(agreement=least, precision="fp32")], {"fp32": 1})
    (trace,) = drawing.draw_heatmap(grid).data
    assert (trace.zmin, trace.zmax) == (darkest, 1)


def test_log_scales_where_they_suit():
    plot = tradeoffs.tradeoff(GRID, "bytes", "psnr")
    assert (plot.x.log, plot.y.log) == (True, False)
    assert not tradeoffs.tradeoff(GRID[:2], "bytes", "psnr").x.log


def test_a_codec_keeps_its_colour_whatever_else_is_shown():
    av1 = sweep_row(codec="av1")
    (alone,) = tradeoffs.tradeoff([av1], "bytes", "psnr").series
    h264, among = tradeoffs.tradeoff([*GRID, av1], "bytes", "psnr").series
    assert alone.colour == among.colour != h264.colour


def test_one_factor_lines_vary_nothing_else():
    plot = tradeoffs.one_factor(GRID, "gop", "bytes")
    assert plot.x.categories == ("2", "default")
    assert plot.series[0].name == "H.264 · CRF 10"
    assert [(point.x, point.y) for point in plot.series[0].curves[0]] == [
        ("2", 8000),
        ("default", 4000),
    ]
    assert tradeoffs.one_factor(GRID, "pix_fmt", "bytes").series == []


def test_bd_rates_count_each_encoding_once():
    curves = tradeoffs.rate_distortion(
        GRID + [replace(row, pattern="6_frames") for row in GRID], "psnr"
    )
    assert len(curves.points) == 8
    assert tradeoffs.bd_rates(curves, "H.264 · GOP 2") == {
        "H.264 · GOP default": pytest.approx(-0.5)
    }


def test_heatmap_leaves_holes_empty():
    (grid,) = tradeoffs.gop_crf_grids(GRID[:-1]).values()
    assert tradeoffs.heatmap(grid, "bytes").values == [
        [8000, 4000, 2000, 1000],
        [4000, 2000, 1000, None],
    ]


def test_latencies_by_pattern_with_the_baseline():
    rows = [sweep_row(), sweep_row(pattern="6_frames"), sweep_row(crf=30)]
    chart = details.latencies(details.siblings(rows[0], rows))
    names = ["1_frame · framegauge", "6_frames · framegauge", "PNG baseline"]
    assert ([box.name for box in chart.boxes], chart.baseline_ms) == (names, 2.0)


def test_timeline_counts_frames_as_the_source_does():
    errors = {"psnr": np.array([40.0, 30, 35]), "keyframe": np.array([True, False, True])}
    timeline = details.error_timeline(errors, "h264", start=100)
    assert (timeline.frames, timeline.keyframes) == ([100, 101, 102], [100, 102])
    assert worst_indices(errors, 2) == [1, 2]


def test_names_are_not_markup_in_figures():
    rows = [sweep_row(source="<a href=x>b</a>"), sweep_row(source="c", crf=30)]
    for figure in (
        drawing.draw_plot(tradeoffs.tradeoff(rows, "bytes", "psnr")),
        drawing.draw_distributions(details.latencies(rows)),
    ):
        text = str(figure.to_plotly_json())
        assert "<a " not in text
        assert "&lt;a " in text


def test_a_peer_with_other_pixels_is_pointed_out():
    assert row_warnings([sweep_row(decoder="opencv", decoder_max_error=2)]) == []
    assert "opencv" in row_warnings([sweep_row(decoder="opencv", decoder_max_error=90)])[0]
