from dataclasses import replace

import numpy as np
import pytest

from framegauge.core.reports import drawing
from framegauge.core.studies.compression import charts as tradeoffs
from framegauge.core.studies.compression import details
from framegauge.core.studies.compression.frames import worst_indices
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
    plot = tradeoffs.tradeoff(rows, "bytes", "load_time_factor")
    filled = {point.key: point.filled for point in plot.points}
    assert [filled[row["key"]] for row in rows] == [True, False, True, True]
    assert plot.points[0].y_interval == pytest.approx((1.8, 2.2))
    assert (plot.points[0].x_interval, plot.guide_y) == (None, 1.0)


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
