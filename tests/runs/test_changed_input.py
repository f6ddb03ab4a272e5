"""A run that goes on, or a job that is repeated, never mixes old input with new."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from fragile_models import speck_model, speckled, yolo_dataset

from framegauge.core import open_source
from framegauge.core.runs import store
from framegauge.core.studies.compression.measure import reference

from clips import ffmpeg, moving_frames, shared, write_images, write_video
from robot_recordings import aloha, episodes
from robots import write_v2
from toy_models import encoder_model, marked, marker_model, saved


@pytest.fixture
def stopped(cli):
    """Runs a command that stops at its `call`-th call of that function; returns the run's id."""

    def run(owner, name, call, *command):
        real, calls = getattr(owner, name), []

        def stopping(*arguments):
            calls.append(name)
            if len(calls) == call:
                raise RuntimeError("stopped by the test")
            return real(*arguments)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(owner, name, stopping)
            result = cli(*command, status=1)
        assert result["error"] == "stopped by the test"
        return result["run"]

    return run


def replace_images(folder, frames):
    shutil.rmtree(folder)
    write_images(folder, frames)


def originals(run):
    return np.stack(list(open_source(store.run_folder(run) / "source-0/original")))


@pytest.mark.parametrize("study", ["sweep --crf=30", "recommend --codec=h264 --gop=2 --min-psnr=9"])
def test_a_baseline_that_was_cut_short_starts_afresh(study, cli, stopped, tmp_path):
    folder = write_images(tmp_path / "clip", moving_frames(30, 32, 32))
    run = stopped(reference, "write_stills", 2, *study.split(), folder)
    assert len(originals(run)) == 24
    replace_images(folder, new := moving_frames(10, 32, 32, seed=1))
    resumed = cli("runs", "resume", run)
    assert np.array_equal(originals(run), new)
    assert {(row["frames"], row["status"]) for row in resumed["rows"]} == {(10, "ok")}


@pytest.mark.parametrize("seed", [0, 1])
def test_a_sweep_with_its_own_copy_goes_on_and_tells_of_a_change(
    seed, cli, stopped, folder, frames
):
    run = stopped(store, "save_items", 2, "sweep", folder, "--crf=20,30")
    replace_images(folder, moving_frames(12, seed=seed))  # with seed 0, only written again
    resumed = cli("runs", "resume", run)
    assert (len(resumed["rows"]), np.array_equal(originals(run), frames)) == (2, True)
    assert sum(f"{folder} has changed" in note for note in resumed["warnings"]) == seed


def test_a_probe_goes_on_only_with_the_same_actions(resnet, cli, stopped, tmp_path):
    made = episodes(["top"], [24] * 10, (32, 32), (2, 2))
    path = aloha(tmp_path / "robot", made).path
    run = stopped(store, "save_items", 2, "sweep", path, "--crf=20,30", "--probe", "--frames=6")
    aloha(path, [*made[:-1], made[-1]._replace(action=made[0].action)])
    assert f"{path} has changed" in cli("runs", "resume", run, status=2)["error"]
    aloha(path, made)
    assert [row["probe_error"] > 0 for row in cli("runs", "resume", run)["rows"]] == [True] * 2


def test_a_sweep_that_lost_its_copy_takes_only_the_same_frames(cli, stopped, folder, frames):
    run = stopped(store, "save_items", 2, "sweep", folder, "--crf=20,30")
    shutil.rmtree(store.run_folder(run))
    replace_images(folder, moving_frames(12, seed=1))
    for _ in range(2):
        assert f"{folder} has changed" in cli("runs", "resume", run, status=2)["error"]
    replace_images(folder, frames)
    assert len(cli("runs", "resume", run)["rows"]) == 2
    assert np.array_equal(originals(run), frames)


def test_episodes_of_two_states_of_a_dataset_are_not_compared(cli, stopped, tmp_path):
    root = shutil.copytree(shared("lerobot/v21_video"), tmp_path / "robot")
    options = ["--episode=0,1", "--codec=jpeg", "--quality=20,30", "--frames=2"]
    run = stopped(store, "save_items", 2, "sweep", root, *options)
    for video in list(root.rglob("episode_00000[01].mp4")):
        ffmpeg("-i", video.replace(tmp_path / "old.mp4"), "-vf", "vflip", video)
    refused = cli("runs", "resume", run, status=2)
    assert f"{root} has changed" in refused["error"]
    assert {row["episode"] for row in refused["rows"]} == {0}


def test_loaders_refuse_other_images_until_they_are_put_back(cli, stopped, folder, frames, resnet):
    options = "--variant=exact --workers=0 --batch-size=2,4 --size=16 --rounds=3 --frames=4"
    run = stopped(store, "save_items", 2, "loaders", folder, *options.split())
    replace_images(folder, moving_frames(12, seed=1))
    refused = cli("runs", "resume", run, status=2)
    assert ("clip has changed" in refused["error"], len(refused["rows"])) == (True, 1)
    replace_images(folder, frames)
    assert len(cli("runs", "resume", run)["rows"]) == 2


def test_quantize_refuses_other_labels(cli, stopped, tmp_path):
    folder = write_images(tmp_path / "photos", [marked((96, 64), (40, 30))])
    model, labels = marker_model("yolo"), tmp_path / "labels.json"
    models = ",".join(str(saved(model, tmp_path / f"{name}.onnx")) for name in "ab")

    def label(x):
        person = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [9, 9, 40, 40], "area": 1600}
        person |= {"keypoints": [x, 30, 2] * 17, "num_keypoints": 17, "iscrowd": 0}
        image = {"id": 1, "file_name": "frame0.png", "width": 96, "height": 64}
        coco = {"images": [image], "annotations": [person]}
        labels.write_text(json.dumps(coco | {"categories": [{"id": 1, "name": "person"}]}))

    label(40)
    options = ["--model", models, "--data", folder, "--labels", labels, "--precision=fp32"]
    run = stopped(store, "save_items", 2, "quantize", *options, "--runs=5")
    label(10)
    assert f"{labels} has changed" in cli("runs", "resume", run, status=2)["error"]
    label(40)
    assert len(cli("runs", "resume", run)["rows"]) == 2


def test_int8_that_has_no_row_yet_is_calibrated_again_on_new_data(cli, stopped, folder, tmp_path):
    model = saved(encoder_model(), tmp_path / "small.onnx")
    cli("models", "add", model, "--name=small", "--family=features")
    command = ["quantize", "--model=small", "--data", folder, "--precision=int8-plain", "--runs=5"]
    run = stopped(store, "save_items", 1, *command)
    old = (store.run_folder(run) / "model-0/int8-plain/main.onnx").read_bytes()
    replace_images(folder, [frame // 4 for frame in moving_frames(12, seed=1)])
    resumed, fresh = (
        Path(result["rows"][-1]["path"]).read_bytes()
        for result in (cli("runs", "resume", run), cli(*command))
    )
    assert resumed == fresh != old


def test_a_run_keeps_its_model_when_another_takes_its_name(cli, stopped, folder, tmp_path):
    def add(seed):
        model = saved(encoder_model(seed), tmp_path / f"{seed}.onnx")
        cli("models", "add", model, "--name=small", "--family=features")

    add(0)
    command = ["sweep", folder, "--codec=jpeg", "--quality=5,10", "--model=small"]
    whole, run = cli(*command), stopped(store, "save_items", 2, *command)
    cli("models", "remove", "small")
    add(1)
    before, resumed, other = (
        [row["agreement"] for row in result["rows"]]
        for result in (whole, cli("runs", "resume", run), cli(*command))
    )
    assert resumed == before != other


@pytest.mark.parametrize(("job", "ending"), [("extract", ""), ("transcode --codec=h264", ".mp4")])
def test_a_repeated_job_lets_no_old_output_pass_for_new(job, ending, cli, tmp_path):
    (root := tmp_path / "videos").mkdir()
    for name in ("same", "shorter", "broken", "gone"):
        write_video(root / f"{name}.mp4", moving_frames(6))
    command = [*job.split(), root, "--out", out := tmp_path / "out"]
    cli(*command)
    write_video(root / "shorter.mp4", moving_frames(3, seed=1))
    (root / "broken.mp4").write_text("not a video")
    (root / "gone.mp4").unlink()
    again = cli(*command, status=1)
    lengths = {path.stem: len(open_source(path)) for path in out.glob("[a-z]*")}
    assert lengths == {"same": 6, "shorter": 3, "gone": 6}
    (kept,) = out.glob(f".framegauge/replaced/*/broken{ending}")
    assert len(open_source(kept)) == 6
    notes = "\n".join(again["warnings"])
    assert (f"is kept in {kept}" in notes, f"also holds gone{ending}," in notes) == (True, True)
    assert " was there already;" in again["verdict"][0]


def test_a_robot_dataset_that_has_shrunk_is_not_written_among_its_old_files(cli, tmp_path):
    root, episodes = tmp_path / "robot", [moving_frames(3, seed=seed) for seed in range(3)]
    write_v2(root, episodes)
    command = ["transcode", root, "--out", tmp_path / "out", "--codec=h264"]
    assert [cli(*command)["done"] for _ in range(2)] == [3, 0]
    shutil.rmtree(root)
    write_v2(root, episodes[1:])
    assert "episode_000002.parquet from before" in cli(*command, status=2)["error"]
    assert len(open_source(tmp_path / "out")) == 9


def test_a_sweep_refuses_other_labels(cli, stopped, tmp_path):
    images = yolo_dataset(tmp_path / "data", speckled(3))
    model, labels = saved(speck_model(), tmp_path / "speck.onnx"), tmp_path / "data/labels"
    run = stopped(store, "save_items", 2, "sweep", images, "--crf=20,30", "--model", model)
    lines = (labels / "frame1.txt").read_text()
    (labels / "frame1.txt").write_text(lines.splitlines()[0])
    assert "has changed since this run began" in cli("runs", "resume", run, status=2)["error"]
    (labels / "frame1.txt").write_text(lines)
    assert [row["ap"] > 0 for row in cli("runs", "resume", run)["rows"]] == [True, True]


def test_a_comparison_of_precisions_refuses_other_labels(cli, stopped, tmp_path):
    images = yolo_dataset(tmp_path / "data", speckled(3))
    model, labels = saved(speck_model(), tmp_path / "speck.onnx"), tmp_path / "data/labels"
    command = "quantize", "--data", images, "--model", model, "--precision=fp32,fp16"
    run = stopped(store, "save_items", 2, *command, "--warm-up=1", "--runs=3")
    lines = (labels / "frame1.txt").read_text()
    (labels / "frame1.txt").write_text("1 0.9 0.1 0.1 0.1")
    assert "labels has changed since this run" in cli("runs", "resume", run, status=2)["error"]
    labels.rename(tmp_path / "away")
    assert "has changed since this run" in cli("runs", "resume", run, status=2)["error"]
    (tmp_path / "away").rename(labels)
    (labels / "frame1.txt").write_text(lines)
    assert [row["ap"] for row in cli("runs", "resume", run)["rows"]] == [100, 100]
