"""What a sweep and a recommendation open with, and what the Bench page says around it."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from framegauge.core import recommend, sweep, transcode
from framegauge.core.kinds import results_of
from framegauge.core.metrics.intervals import Ratio
from framegauge.core.studies.compression.headline import Finding, headline_of

from clips import sweep_row
from forms import app_at, drawn, visit, widget

FASTER, TIED = Ratio(3, 2.8, 3.2), Ratio(1.05, 0.9, 1.2)


def finding(name="clip", size=1000, advised=True, objection=None, speed=FASTER, **row):
    return Finding(name, sweep_row(**row), size, 26_000, False, speed, advised, objection)


def headline(findings, status="done", doubts=()):
    return headline_of(
        SimpleNamespace(status=status, is_active=status == "running"), findings, doubts
    )


TOP, WRIST = finding("top", camera="top"), finding("wrist", 3000, camera="wrist", codec="av1")
KEPT = finding("wrist", 30_000, False, camera="wrist")
MISSED = finding(advised=False, objection="PSNR under 45 dB")


@pytest.mark.parametrize(
    ("findings", "status", "advice", "tone"),
    [
        ([finding()], "done", "Store it as H.264: 26× smaller", "good"),
        ([finding(size=40_000)], "done", "Store it as H.264: loads 3.0× faster", "good"),
        ([KEPT], "done", "Keep what you have", "good"),
        ([MISSED], "done", "Nothing meets the limits", "caution"),
        ([TOP, WRIST], "done", "Store both cameras as H.264 and AV1: 13× smaller", "good"),
        ([TOP, KEPT], "done", "Store top as H.264: 26× smaller", "good"),
        (
            [TOP, finding(), MISSED],
            "done",
            "Store 2 of 3 datasets as H.264: 26× smaller",
            "caution",
        ),
        ([finding()], "running", "Best so far: H.264, 26× smaller", "neutral"),
        ([finding()], "cancelled", "Best so far: H.264, 26× smaller", "caution"),
        ([MISSED], "running", "So far, nothing beats what you have", "neutral"),
        ([], "running", "Measuring…", "neutral"),
        ([], "done", "Nothing could be measured", "bad"),
    ],
)
def test_the_advice(findings, status, advice, tone):
    found = headline(findings, status)
    assert (found.advice, found.tone) == (advice, tone)


@pytest.mark.parametrize(
    ("findings", "values"),
    [
        ([finding()], ["26 kB", "1 kB", "40.0 dB", "3.0× faster"]),
        ([finding(psnr=100, speed=TIED)], ["26 kB", "1 kB", "no loss", "as fast"]),
        ([finding(agreement=0.97, speed=None)], ["1 kB", "40.0 dB", "0.970", "1.00 ms"]),
        (
            [finding(depth_rmse=2.0, speed=None, is_noisy=True)],
            ["26 kB", "1 kB", "2.0 mm", "too noisy"],
        ),
        ([TOP, finding(psnr=35, speed=TIED)], ["52 kB", "2 kB", "35.0 dB", "as fast"]),
        ([TOP, KEPT], ["26 kB", "1 kB", "40.0 dB", "3.0× faster"]),
    ],
)
def test_the_figures(findings, values):
    assert [figure.value for figure in headline(findings).figures] == values


def test_failures_and_noise_are_said_and_are_not_good(folder):
    results = results_of(sweep(folder, codec="h264", crf="20,30", min_psnr=20).attrs["run"])
    first, second = results.rows
    assert results.headline.tone == "good"
    for rows, doubt in (
        ([first, second.failed(ValueError("no"))], "1 encoding could not be measured"),
        ([first, replace(second, is_noisy=True)], "The machine was busy"),
    ):
        found = replace(results, rows=rows).headline
        assert (found.tone, doubt in found.detail) == ("caution", True)


def test_a_recommendation_gains_what_its_headline_says(folder, tmp_path):
    found = results_of(recommend(folder, codec="h264", gop=10, min_psnr=26).attrs["run"])
    transcode(folder, out=tmp_path / "out", **found.advice.best.encoding.options)
    sizes = [
        sum(f.stat().st_size for f in files)
        for files in (folder.iterdir(), (tmp_path / "out").rglob("*.mp4"))
    ]
    said = float(found.headline.advice.split(": ")[1].removesuffix("× smaller"))
    assert said == pytest.approx(sizes[0] / sizes[1], rel=0.06)
    missed = results_of(recommend(folder, codec="h264", gop=10, min_psnr=99).attrs["run"]).headline
    assert (missed.advice, missed.tone) == ("Nothing meets the limits", "caution")


def test_a_filter_says_what_it_hides_and_choices_stay_with_their_run(folder):
    other = sweep(folder, codec="h264", crf=30, min_psnr=20).attrs["run"]
    run = sweep(folder, codec="h264", crf="20,30", pattern="1_frame,2_frames").attrs["run"]
    with app_at("127.0.0.1") as app:
        assert "2 of 4 rows: pattern 1_frame only" in visit(app, "bench", run=run)
        assert list(app.dataframe[0].value["pattern"]) == ["1_frame"] * 2
        widget(app, "Pattern").set_value([])
        assert "rows: pattern" not in drawn(app)
        widget(app, "Least PSNR").set_value(widget(app, "Least PSNR").max)
        drawn(app)
        address = dict(app.query_params)
    with app_at("127.0.0.1") as app:
        visit(app, "bench", **address)
        assert (len(app.dataframe[0].value), app.header[0].value) == (4, "Nothing meets the limits")
        assert "PSNR at least 20 dB" in visit(app, "bench", **address | {"run": other})
        assert not {"min_psnr", "only_pattern"} & set(app.query_params)
        for bad in ("abc", "nan", "-3", "1e9"):
            text = visit(app, "bench", run=other, min_psnr=bad, point="x", frame="999")
            assert f"min_psnr={bad}, which is no such limit" in text
