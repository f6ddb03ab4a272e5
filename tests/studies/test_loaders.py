import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image
from skimage import data

from framegauge.core import FramegaugeError, kinds, loaders
from framegauge.core.kinds import results_of
from framegauge.core.metrics.contention import TOO_NOISY
from framegauge.core.reports.exports import FORMATS, exported
from framegauge.core.studies.loaders import LoadersRequest
from framegauge.core.studies.loaders.headline import loaders_headline
from framegauge.core.studies.loaders.rows import LoaderRow, with_speed
from framegauge.core.studies.loaders.sample_verdict import samples_verdict
from framegauge.core.studies.loaders.verdict import loaders_verdict, why_not, winner

from clips import shared, write_video
from reports import table_in, traces_in

QUICKLY = ["--rounds=3", "--batch-size=4"]


@pytest.fixture
def photos(tmp_path):
    root, cat = tmp_path / "it's photos", Image.fromarray(data.chelsea())
    for name in ("cats", "cups"):
        (root / name).mkdir(parents=True)
    cat.save(root / "cats/plain.jpg")
    cat.convert("L").save(root / "cats/grey.JPG", progressive=True)
    cat.convert("CMYK").save(root / "cats/cmyk.jpg")
    Image.fromarray(data.coffee()).save(root / "cups/png.jpg", "PNG")
    (root / "cups/cut.jpg").write_bytes((root / "cats/plain.jpg").read_bytes()[:5000])
    return root


def test_every_variant_on_awkward_photos_and_the_code_that_builds_it(cli, resnet, photos):
    result = cli("loaders", photos, "--workers=0", *QUICKLY)
    rows = {row["variant"]: row for row in result["rows"]}
    assert (rows.pop("video")["status"], "cut.jpg" in result["warnings"][0]) == (
        "unsupported",
        True,
    )
    assert [rows[name]["max_error"] for name in ("torchvision-pil", "exact")] == [0, 0]
    assert 0.98 < rows["fast"]["agreement"] == pytest.approx(rows["fast-uint8"]["agreement"]) != 1
    assert (
        rows["fast"]["bytes_per_batch"]
        == 4 * rows["fast-uint8"]["bytes_per_batch"]
        == 16 * 3 * 224**2
    )
    results, batches = results_of(result["run"]), {}
    (photos / "cups/cut.jpg").unlink()
    assert (results.headline.tone, "1 image could not" in results.headline.detail) == (
        "caution",
        True,
    )
    for name, row in rows.items():
        assert (
            0
            < row["images_per_second_low"]
            <= row["images_per_second"]
            <= row["images_per_second_high"]
        )
        assert min(row[f"{stage}_ms"] for stage in ("read", "decode", "resize", "normalize")) > 0
        exec(results.code_of(LoaderRow.from_records(row)), names := {"__name__": "__main__"})
        batches[name] = names["images"]
        assert names["labels"].tolist() == [0, 0, 0, 1]
    for name, batch in batches.items():
        gaps = (batch - batches["torchvision-pil"]).abs() * 255 * 0.226
        assert gaps.mean() == pytest.approx(rows[name]["mean_error"], rel=0.05, abs=1e-3)
    for suffix in FORMATS:
        assert sum("exact" in cells for cells in table_in(exported(results, suffix), suffix)) == 1
    assert set(rows) <= {trace["name"] for trace in traces_in(exported(results, ".html"))}
    assert result["timing_trusted"] is True
    assert {trace.name for trace in results.figures()["speed"].data} == set(rows)
    header, lines, _ = results.summary_table(brief=True)
    assert (header[0], header[-1]) == ("", "why not")
    assert [line[:2] for line in lines if line[0] or not line[-1]] == [
        ["→", result["best"]["variant"]]
    ]


@pytest.mark.slow
@pytest.mark.processes
def test_a_video_on_workers_and_instances(resnet, tmp_path, frames):
    video = write_video(tmp_path / "clip.mp4", frames)
    options = {"task": "train", "size": 32, "rounds": 3, "batch_size": 4}
    table = loaders(video, variant="exact,video", workers=1, instances="1,2", **options)
    assert table[["variant", "instances", "status"]].to_numpy().tolist() == [
        [name, count, "ok"] for count in (1, 2) for name in ("exact", "video")
    ]
    assert table["max_error"][0] == 0 < table["mean_error"][1] < 10


@pytest.mark.slow
def test_under_torchrun(resnet, program):
    command = [Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", "--no-python"]
    command += ["--standalone", "--local-addr=127.0.0.1", program, "loaders", "generated:64x48"]
    command += ["--variant=fast", "--workers=0", "--size=32", "--frames=4", "--json", *QUICKLY]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    (row,) = json.loads(done.stdout)["rows"]
    assert (row["instances"], row["status"]) == (2, "ok")


@pytest.mark.parametrize("backend", ["torchcodec", "pyav"])
def test_whole_samples_against_lerobots_way_and_the_code_that_loads_them(cli, monkeypatch, backend):
    if backend == "pyav":
        monkeypatch.setattr("framegauge.core.studies.loaders.samples.why_unavailable", str)
    else:
        pytest.importorskip("torchcodec")
    monkeypatch.setattr("framegauge.core.studies.loaders.timing._LEAST_IMAGES", 8)
    root = shared(f"lerobot/{'v21' if backend == 'pyav' else 'v30'}_video")
    result = cli("loaders", root, "--train-size=64x48", "--workers=0", "--episode=1", *QUICKLY)
    theirs, ours = result["rows"]
    assert (theirs["variant"], ours["variant"]) == ("lerobot-like", "robot-dataset")
    assert (ours["max_error"], ours["bytes_per_batch"]) == (0, 4 * (2 * 3 * 64 * 48 + 56))
    assert ours["images_per_second"] == 2 * ours["samples_per_second"] > 0
    assert ours["speedup"] == pytest.approx(ours["images_per_second"] / theirs["images_per_second"])
    assert any("own class is not timed" in one and backend in one for one in result["warnings"])
    exec(result["code"], names := {"__name__": "__main__"})
    assert names["batch"]["observation.images.wrist"].shape == (4, 3, 48, 64)
    assert names["batch"]["episode_index"].tolist() == [1] * 4
    results = results_of(result["run"])
    assert "stored at 320×192" in results.tip
    for suffix in FORMATS:
        assert (
            sum("robot-dataset" in one for one in table_in(exported(results, suffix), suffix)) == 1
        )


def test_what_whole_samples_refuse():
    root = shared("lerobot/v30_video")
    with pytest.raises(FramegaugeError, match="leave camera out"):
        loaders(root, train_size=(32, 32), camera="wrist")
    with pytest.raises(FramegaugeError, match="25 samples, too few for a batch of 32"):
        loaders(root, train_size=(32, 32), episode=2, workers=0)


@pytest.mark.parametrize(
    ("baseline", "rates", "advice", "sentence"),
    [
        ("lerobot", [190, 200, 210], "Use RobotDataset", "2.0× as many as LeRobotDataset"),
        ("lerobot-like", [190, 200, 210], "Use RobotDataset", "as LeRobot's way of decoding"),
        ("lerobot", [90, 103, 110], "Keep LeRobot's loader", "not clearly faster"),
    ],
)
def test_the_verdict_on_whole_samples(baseline, rates, advice, sentence):
    rates = {baseline: [100] * 9, "robot-dataset": rates * 3}
    rows = [with_speed(replace(PIL, variant=name), rates, baseline, 2) for name in rates]
    verdict = " ".join(samples_verdict(rows))
    assert (verdict.startswith(advice), sentence in verdict) == (True, True)
    assert loaders_headline(rows, "done").advice == f"{advice}, with 2 workers"


def measured(variant, rate, agreement, spread=0.1, workers=2):
    """Beside a reference of 100 images a second."""
    return LoaderRow(
        images_per_second=rate,
        images_per_second_low=rate * (1 - spread),
        images_per_second_high=rate * (1 + spread),
        **dict.fromkeys(("read_ms", "resize_ms", "normalize_ms", "collate_ms"), 1),
        decode_ms=4,
        status="ok",
        max_error=0 if agreement == 1 else 9,
        mean_error=0 if agreement == 1 else 2,
        variant=variant,
        agreement=agreement,
        workers=workers,
        batch_size=8,
        instances=1,
        images=8,
        speedup=rate / 100,
        speedup_low=rate / 120,
        speedup_high=rate / 80,
    )


PIL = measured("torchvision-pil", 100, 1)


def reasons(rows, is_trusted=True):
    return [why_not(row, winner(rows), is_trusted) for row in rows]


@pytest.mark.parametrize("agreement", [0.9, 0.0])
def test_neither_a_tie_nor_an_unfaithful_gain_is_worth_a_change(agreement):
    rows = [PIL, measured("exact", 105, 1), measured("fast", 300, agreement)]
    assert loaders_verdict(rows) == [
        "Keep torchvision-pil with 2 workers, batches of 8: 100 images a second.",
        "Its slowest stage is decode, with 50% of the time. Within the noise it ties with "
        f"exact. fast is faster, but its agreement of {agreement:.3f} is below 0.98.",
    ]
    assert reasons(rows) == ["", "a tie", "agreement below 0.98"]


def test_a_gain_over_the_reference_is_not_also_a_tie_with_it():
    # Drift that hits both widens each one's rate, and leaves their ratio sharp.
    rows = [measured("torchvision-pil", 100, 1, 0.7), measured("fast", 250, 0.99, 0.7)]
    advice, details = loaders_verdict(rows)
    assert "2.5× as many as torchvision-pil, with an agreement of 0.990" in advice
    assert "ties" not in details
    assert reasons(rows) == ["slower", ""]


def test_other_settings_are_slower_or_tie():
    rates = {0: 200, 1: 290, 2: 300}
    rows = [measured("fast", rate, None, workers=workers) for workers, rate in rates.items()]
    assert reasons(rows) == ["slower", "a tie", ""]


def test_nothing_unfaithful_is_recommended():
    rows = [measured("fast", 300, 0.0), measured("video", 200, 0.9)]
    assert winner(rows) is None
    assert loaders_verdict(rows) == [
        "Keep the loader that you have: none reaches an agreement of 0.98. "
        "The nearest is video, with 0.900."
    ]


def test_one_noisy_setting_lets_no_timing_decide():
    rows = [measured("fast", 300, 0.99), measured("video", 400, 0.5), measured("exact", 200, 1)]
    rows.append(replace(measured("fast", 150, 0.99, workers=0), was_busy=True))
    assert winner(rows).variant == "exact"
    assert reasons(rows, False) == ["too noisy", "agreement below 0.98", "", "too noisy"]
    assert loaders_verdict([*rows, PIL]) == [
        TOO_NOISY,
        "Until then, keep torchvision-pil. fast has an agreement of 0.990. "
        "video has an agreement of only 0.500. exact has the same tensors.",
    ]


FAST = measured("fast", 300, 0.99)
BROKEN = replace(LoaderRow(variant="video"), status="failed", error="It broke.")


@pytest.mark.parametrize(
    ("rows", "advice", "detail", "tone"),
    [
        ([PIL, FAST], "Use the fast loader, with 2 workers", "reduced scale", "good"),
        ([PIL, FAST, measured("video", 290, 0.99)], "Use the fast", "ties with video", "good"),
        ([PIL, measured("exact", 105, 1)], "Keep torchvision's", "ties with exact", "good"),
        ([PIL], "Keep torchvision's", "No other loader was measured", "neutral"),
        ([measured("fast", 300, 0.5)], "Keep the loader that you have", "0.98", "caution"),
        ([PIL, replace(FAST, was_busy=True)], "Measure again", "torchvision-pil", "caution"),
        ([PIL, FAST, BROKEN], "Use the fast", "video failed", "caution"),
        ([PIL, FAST, replace(BROKEN, status="unsupported")], "Use the fast", "", "good"),
        ([BROKEN], "Nothing could be measured", "It broke.", "bad"),
    ],
)
def test_the_headline(rows, advice, detail, tone):
    found = loaders_headline(rows, "done")
    assert (found.advice[: len(advice)], detail in found.detail, found.tone) == (advice, True, tone)
    figures = {one.label: one.value for one in found.figures}
    assert len(figures) in (3, 4) or tone == "bad"
    assert ("Speed" in figures) == (advice not in ("Measure again", "Nothing could be measured"))
    assert figures.get("Gain", "3.0×") == "3.0×"
    running, stopped = (loaders_headline(rows, status) for status in ("running", "cancelled"))
    assert running is None if tone == "bad" else running.tone != "good"
    assert stopped.tone == ("bad" if tone == "bad" else "caution")


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("generated:1x1", {}, "needs sides"),
        ("generated", {"variant": "dali"}, "no variant"),
        ("generated", {"batch_size": 0}, "batch-size is 0"),
        ("generated", {"train_size": "32x32"}, "no LeRobot dataset"),
        ("sample:tabletop", {"train_size": "32x32"}, "no LeRobot dataset"),
        ("generated", {"train_size": "32"}, "train-size is '32'"),
        ("nowhere", {}, "does not exist"),
    ],
)
def test_what_is_refused(source, options, cause):
    with pytest.raises(FramegaugeError, match=cause):
        kinds.plan(LoadersRequest(source, **options))
