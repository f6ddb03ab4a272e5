"""What an encoding does to a classifier's or a detector's answers, and what may be said of it."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fragile_models import (
    GRAINS,
    SPECKS,
    grain_model,
    grainy,
    is_rough,
    speck_model,
    speckled,
    specks_in,
    yolo_dataset,
)
from PIL import Image
from scipy.stats import binomtest

from framegauge.core import FramegaugeError, open_source, recommend, sweep
from framegauge.core.kinds import results_of
from framegauge.core.models.store.resolve import add_model
from framegauge.core.reports.exports import exported
from framegauge.core.runs import store
from framegauge.core.studies.compression.measure.answers import disagreements, load_answers

from clips import decoded_in_order, shared, write_images
from toy_models import encoder_model, marked, saved, top_down_model

ONE_LADDER = {"codec": "h264", "pix_fmt": "yuv420p", "gop": 10, "speed": "veryfast"}


@pytest.fixture
def grain(tmp_path):
    return saved(grain_model(), tmp_path / "grain.onnx")


@pytest.fixture
def speck(tmp_path):
    return saved(speck_model(), tmp_path / "speck.onnx")


def stills(row):
    return [np.asarray(Image.open(file)) for file in sorted(Path(row["path"]).iterdir())]


def written(advice, cli, tmp_path):
    """Runs the printed command, and returns its video."""
    words = [word for word in shlex.split(advice["transcode_command"]) if "--out" not in word]
    cli(*words[1:], "--out", tmp_path / "out")
    (video,) = (tmp_path / "out").glob("*.mp4")
    return video


def test_a_classifiers_flips_and_accuracy_are_those_of_the_window(grain, cli, tmp_path):
    frames = grainy([*np.linspace(1, 6, 12), *np.linspace(5, 14, 20)])
    write_images(tmp_path / "data/0", frames[:12])
    write_images(tmp_path / "data/1", frames[12:])
    options = "--codec=jpeg", "--quality=10,98", "--start=7", "--frames=22", "--min-psnr=1"
    result = cli("sweep", tmp_path / "data", "--model", grain, *options)
    before, truth = is_rough(frames[7:29]), np.arange(7, 29) >= 12
    exact = result["judged"]["data"]["against_labels"]["accuracy"]
    assert exact == pytest.approx(100 * np.mean(before == truth))
    for row in result["rows"]:
        after = is_rough(stills(row))
        kept = binomtest(int((before == after).sum()), 22)
        interval = row["agreement_low"], row["agreement_high"]
        assert (row["task"], row["agreement"]) == ("classification", pytest.approx(kept.statistic))
        assert interval == pytest.approx(kept.proportion_ci(method="wilson"), abs=1e-4)
        assert row["clear_flips"] + row["thin_flips"] == 22 - kept.k
        assert row["accuracy"] == pytest.approx(100 * np.mean(after == truth))
        assert row["accuracy_change"] == pytest.approx(row["accuracy"] - exact)
    coarse = results_of(result["run"]).rows[0]
    assert coarse.clear_flips > 0
    assert f"against FP32's {exact:.1f}% on the originals" in " ".join(result["verdict"])
    assert results_of(result["run"]).answer.verdicts[coarse.key] == "top-1 kept under 90%"
    worst = disagreements(load_answers(Path(coarse.path), "fp32"))[0]
    assert worst.caption == f"“{GRAINS[1]}” became “smooth”, on a clear margin"
    unlabelled = cli("sweep", tmp_path / "data", "--model", grain, *options, "--labels=none")
    assert [row["accuracy"] for row in unlabelled["rows"]] == [None, None]
    assert results_of(unlabelled["run"]).request.labels == "none"


def test_a_sweep_vouches_only_with_enough_frames(grain, tmp_path):
    data = write_images(tmp_path / "data", grainy([1, 30] * 25))

    def answer(**options):
        table = sweep(data, codec="jpeg", quality=50, model=grain, min_psnr=1, **options)
        assert table["agreement"].item() == 1
        return results_of(table.attrs["run"]).headline, table.attrs["picks"]["data"]

    headline, pick = answer()
    assert (headline.advice[:16], headline.tone, pick["quality"]) == (
        "By picture alone",
        "caution",
        50,
    )
    assert "as low as 86.2%, below the pass mark of 90%" in headline.detail
    headline, pick = answer(min_agreement=0.9)
    assert (headline.advice, pick) == ("The model cannot vouch for any encoding", None)
    (frames,) = (int(word) for word in headline.next_step.split() if word.isdecimal())
    headline, pick = answer(min_agreement=0.9, model_frames=frames)
    assert (headline.advice[:16], headline.tone, pick["quality"]) == (
        "Store it as JPEG",
        "good",
        50,
    )
    assert "Top-1 kept 100% (91.2–100%); the mark is 90%" in headline.detail


def test_a_detectors_lost_boxes_and_ap(speck, cli, tmp_path):
    images = yolo_dataset(tmp_path / "data", frames := speckled(9))
    options = "--codec=jpeg,png", "--quality=20", "--start=1", "--model", speck
    result = cli("sweep", images, *options)
    coarse, exact = result["rows"]
    before, after = (list(map(specks_in, side)) for side in (frames[1:], stills(coarse)))
    lost = sum(len(old.keys() - new.keys()) for old, new in zip(before, after, strict=True))
    assert (coarse["reference_boxes"], coarse["boxes_lost"], lost) == (16, 8, 8)
    assert (coarse["agreement"], exact["agreement"]) == (0.5, 1)
    assert (exact["ap"], coarse["ap"], coarse["ap_change"]) == pytest.approx((100, 50, -50), abs=9)
    results = results_of(result["run"])
    assert "8 of 16 boxes lost" in results.effect_of(results.rows[0])
    assert "boxes matched" in results.summary_table().header
    moved = (tmp_path / "data/labels").rename(tmp_path / "elsewhere")
    assert cli("sweep", images, *options)["rows"][0]["ap"] is None
    again = cli("sweep", images, *options, "--labels", moved)
    assert again["rows"][0]["ap"] == coarse["ap"]
    assert results_of(again["run"]).request.labels == str(moved)


def test_boxes_found_at_a_training_size_meet_labels_in_the_sources_pixels(speck, tmp_path):
    images = yolo_dataset(tmp_path / "data", frames := speckled(4))
    height, width = frames[0].shape[:2]
    boxes = [
        {
            "image_id": number,
            "category_id": int(kind) + 1,
            "bbox": [x * width - w * width / 2, y * height - h * height / 2, w * width, h * height],
        }
        for number, file in enumerate(sorted(images.with_name("labels").glob("*.txt")))
        for kind, x, y, w, h in np.loadtxt(file, ndmin=2)
    ]
    listed = [{"id": n, "file_name": one.name} for n, one in enumerate(sorted(images.iterdir()))]
    names = [{"id": kind + 1, "name": name} for kind, name in enumerate(SPECKS)]
    coco = {"images": listed, "annotations": boxes, "categories": names}
    (labels := tmp_path / "coco.json").write_text(json.dumps(coco))
    options = {"codec": "png", "model": speck, "train_size": (2 * width, 2 * height)}
    for given in (None, labels):
        assert sweep(images, labels=given, **options)["ap"].item() > 80


def shoals(count, at):
    """Frames with a box in every cell at those places, and none elsewhere."""
    frames = grainy([2] * count)
    frames[at] = np.tile(speckled(1)[0, :16, :16], (4, 4, 1))
    return frames


@pytest.mark.parametrize(
    ("at", "cause"), [([3, 4], "only 2 of 24 frames had anything"), ([], "finds nothing")]
)
def test_empty_frames_vouch_for_nothing_in_a_sweep(at, cause, speck, cli, tmp_path):
    data = write_images(tmp_path / "data", shoals(24, at))
    options = "--codec=jpeg", "--quality=50", "--min-psnr=1", "--min-agreement=0.85"
    result = cli("sweep", data, "--model", speck, *options)
    assert (result["picks"], result["transcode_command"]) == ({"data": None}, None)
    assert cause in result["headline"]["detail"]
    assert "to judge by" not in result["headline"]["detail"]  # which would say it twice


def test_each_source_is_named_with_its_doubt_and_its_changes(speck, cli, tmp_path):
    few, many = (write_images(tmp_path / f"of{count}", shoals(count, [0])) for count in (2, 5))
    options = "--codec=jpeg", "--quality=50", "--min-psnr=1", "--model-frames=3"
    verdict = cli("sweep", few, many, "--model", speck, *options)["verdict"]
    told = [one.partition(": ")[0] for one in verdict if "vouch" in one or "boxes lost" in one]
    assert told == ["of2", "of2", "of5", "of5"]
    assert ["widen" in one for one in verdict if "vouch" in one] == [True, False]


def test_the_worst_episode_is_set_beside_its_own_originals(grain):
    options = {"codec": "jpeg", "quality": 50, "frames": 4, "min_psnr": 1, "episode": [0, 1]}
    table = sweep(shared("lerobot/v30_video"), camera="wrist", model=grain, **options)
    results = results_of(table.attrs["run"])
    for at, row in enumerate(results.rows):  # as labels would give them
        exact, kept = (75, 0.5) if row.source.endswith("episode 1") else (100, 1)
        results.rows[at] = replace(row, agreement=kept, accuracy=exact * kept)
        results.summary["judged"][row.source]["against_labels"] = {"accuracy": exact}
    (told,) = (one for one in replace(results).verdict if "on your labels" in one)
    assert re.search(r"episode 1: .* is 37.5% .* against FP32's 75.0%", told)


@pytest.mark.parametrize(("step", "is_shown"), [(5, True), (40, False)])
def test_a_check_looks_on_until_enough_frames_have_boxes(step, is_shown, speck, tmp_path):
    """Each frame of the search is full of boxes, and most of the others have none."""
    data = write_images(tmp_path / "data", shoals(160, [*range(4), *range(4, 160, step)]))
    advice = recommend(data, frames=4, model=speck, min_agreement=0.85, **ONE_LADDER).attrs
    if is_shown:
        assert advice["checked"][0]["reference_boxes"] >= 16 * 20
    else:
        assert advice["best"] is None
        assert advice["doubt"]["because"] == "only 8 of 160 frames had anything to compare"


def test_clear_flips_that_may_be_chance_are_not_vouched_for(grain, tmp_path):
    data = write_images(tmp_path / "data", grainy([7.5, 7.5, *[1, 30] * 49]))
    options = {"codec": "jpeg", "quality": 10, "min_psnr": 1, "min_agreement": 0.9}
    table = sweep(data, model=grain, model_frames=100, **options)
    assert (table["clear_flips"].item(), table["agreement_low"].item() > 0.9) == (2, True)
    assert table.attrs["picks"] == {"data": None}
    assert "overturns 2 of 100 answers" in table.attrs["headline"]["detail"]


def test_a_recommendation_tells_of_harm_that_its_limits_let_pass(grain, tmp_path):
    write_images(tmp_path / "data/0", grainy([1] * 20))
    write_images(tmp_path / "data/1", grainy([7.5] * 4))
    advice = recommend(tmp_path / "data", model=grain, min_agreement=0.6, **ONE_LADDER).attrs
    assert (advice["best"]["clear_flips"], advice["headline"]["tone"]) == (4, "caution")
    assert "but it overturns 4 of 24 answers" in advice["verdict"][1]


def test_labels_that_cannot_be_used_are_refused_before_a_run(speck, grain, tmp_path):
    images = write_images(tmp_path / "cats/tabby", speckled(2))
    write_images(tmp_path / "cats/manx", speckled(2))
    box = {"id": 1, "image_id": 0, "category_id": 1, "bbox": [2, 2, 12, 12]}
    listed = [{"id": n, "file_name": f"frame{n}.png", "width": 99, "height": 64} for n in (0, 1)]
    coco = {"images": listed, "annotations": [box], "categories": [{"id": 1, "name": "[leaf](x)"}]}
    (labels := tmp_path / "coco.json").write_text(json.dumps(coco))
    for source, options, cause in [
        (images, {"model": speck, "labels": labels}, "would not line up"),
        (images, {"model": speck, "labels": tmp_path / "gone.json"}, "no such file"),
        (images, {"model": grain, "labels": labels}, "cannot be used for grain"),
        (images, {"labels": labels}, "need a model"),
        (images.parent, {"model": grain}, "has no class manx"),
    ]:
        with pytest.raises(FramegaugeError, match=cause):
            sweep(source, crf=30, **options)
    assert store.list_runs() == []


def test_a_recording_can_be_swept_without_its_labels():
    options = {"codec": "jpeg", "start": 40, "frames": 2}
    assert sweep("sample:sonar", **options)["rmse_boxes"].item() > 0
    assert sweep("sample:sonar", labels="none", **options)["rmse_boxes"].item() is None


def test_a_report_keeps_class_names_as_text(grain, tmp_path):
    table = sweep(write_images(tmp_path / "data", grainy([7, 1])), crf=51, model=grain)
    report = exported(results_of(table.attrs["run"]), ".html")
    assert "Frame 0: “*rough* &lt;b&gt;” became “smooth”" in report.decode()


def test_answers_of_the_first_release_still_load(tmp_path):
    stored = {"fp32": [[0, 0.8, 0, 0, [], []], [3, 0.5, 1, 0, [], []], [5, None, 0, 0, [], []]]}
    (tmp_path / "a.answers.json").write_text(json.dumps(stored))
    changed = disagreements(load_answers(tmp_path / "a.mp4", "fp32"))
    assert [one.caption for one in changed] == ["agreement 0.500, 1 lost", "agreement 0.800"]


@pytest.mark.parametrize(("count", "is_exact"), [(400, False), (60, True)])
def test_a_recommendation_holds_on_frames_harder_than_those_searched(
    count, is_exact, grain, cli, tmp_path
):
    """The frames searched keep their class at CRF 51, which flips a third of the rest."""
    deviations = [*[1] * 10, *np.random.default_rng(0).choice([1, 8, 40], count - 10)]
    data = write_images(tmp_path / "data", frames := grainy(deviations))
    table = recommend(data, frames=10, model=grain, min_agreement=0.95, **ONE_LADDER)
    advice, (checked,) = table.attrs, table.attrs["checked"]
    assert set(table["agreement"]) == {1}
    kept = np.mean(is_rough(decoded_in_order(written(advice, cli, tmp_path))) == is_rough(frames))
    assert (kept >= 0.95, 15 < advice["best"]["crf"] < 45) == (True, True)
    assert checked["is_all_scored"] == is_exact == ("exact for these" in advice["verdict"][-1])
    if is_exact:
        assert checked["agreement"] == pytest.approx(kept)
    else:
        assert (checked["model_frames"], checked["agreement_low"] >= 0.95) == (146, True)
    assert advice["check_encodes"] <= 10


def test_no_recommendation_rests_on_a_few_frames(grain, cli, tmp_path):
    data = write_images(tmp_path / "data", grainy([1] * 6))
    options = "--codec=h264", "--gop=2", "--pix-fmt=yuv420p", "--min-agreement=0.9"
    result = cli("recommend", data, "--model", grain, *options)
    assert (result["best"], result["command"], result["binding"]) == (None, None, ["agreement"])
    assert "only 6 frames were scored" in result["verdict"][1]


def test_a_cosine_that_passes_unrelated_frames_vouches_for_nothing(cli, tmp_path):
    add_model(saved(encoder_model(), tmp_path / "small.onnx"), "small", "features")
    data = write_images(tmp_path / "data", grainy([3] * 24))
    swept = cli("sweep", data, "--model=small", "--crf=10")
    mark = round(swept["judged"]["data"]["cosine_distant"] - 0.001, 3)
    assert "even unrelated frames have a cosine" in swept["verdict"][1]
    for study, answer, nothing in (("sweep", "picks", {"data": None}), ("recommend", "best", None)):
        result = cli(study, data, "--model=small", "--codec=h264", f"--min-agreement={mark}")
        assert (result[answer], result["transcode_command"]) == (nothing, None)
        assert "many different scenes" in result["headline"]["next_step"]


def test_a_detector_added_as_features_vouches_for_nothing(speck, cli, tmp_path):
    add_model(speck, "specks", "features")
    data = write_images(tmp_path / "data", speckled(3))
    result = cli("recommend", data, "--model=specks", "--min-agreement=0.99999")
    assert (result["best"], result["doubt"]["brief"], result["rows"]) == (None, "wrong family", [])


def test_a_top_down_model_takes_its_boxes_and_its_ap_from_labels(tmp_path):
    data = write_images(tmp_path / "data", [marked((96, 64), (x, 30)) for x in (30, 60)])
    people = [
        {
            "image_id": n,
            "category_id": 1,
            "bbox": [x - 20, 10, 40, 40],
            "keypoints": [x, 30, 2] * 17,
        }
        for n, x in enumerate((30, 60))
    ]
    images = [{"id": n, "file_name": f"frame{n}.png"} for n in (0, 1)]
    (labels := tmp_path / "coco.json").write_text(
        json.dumps({"images": images, "annotations": people})
    )
    model = saved(top_down_model("simcc"), tmp_path / "toy.onnx")
    table = sweep(data, codec="png", start=1, model=model, labels=labels, boxes="labels")
    assert (table["ap"].item() > 50, table["ap_change"].item()) == (True, 0)
    # The model sees other pixels than the labels count in.
    seen = sweep(
        data, codec="png", start=1, model=model, labels=labels, boxes="labels", train_size="192x96"
    )
    assert seen["ap"].item() == pytest.approx(table["ap"].item(), abs=20)


@pytest.mark.slow
def test_timm_counts_no_more_flips_than_were_promised(resnet50, cli, tmp_path):
    import timm
    import torch

    options = {"start": 60, "frames": 8, "model": "resnet50", "min_agreement": 0.8, "threads": 1}
    advice = recommend("sample:portrait", **options, **ONE_LADDER).attrs
    network = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_data_config(model=network))

    @torch.no_grad()
    def classes(frames):
        inputs = torch.stack([prepare(Image.fromarray(frame)) for frame in frames])
        return torch.cat([network(batch).argmax(1) for batch in inputs.split(15)]).numpy()

    decoded = decoded_in_order(written(advice, cli, tmp_path))
    kept = np.mean(classes(open_source("sample:portrait")) == classes(decoded))
    (checked,) = advice["checked"]
    assert 0.8 <= checked["agreement_low"] <= kept < 1
