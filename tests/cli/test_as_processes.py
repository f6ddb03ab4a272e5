"""The commands that no other test starts in a new process, where nothing is imported yet."""

import pytest

from clips import write_video
from toy_models import marker_model, saved

pytestmark = pytest.mark.processes


def test_flow(cli, tmp_path, frames):
    assert cli("flow", write_video(tmp_path / "a.mp4", frames))["rows"][-1]["method"] == "dis"


def test_loaders(cli, resnet):
    options = ["--variant=fast", "--workers=0", "--size=32", "--frames=2", "--rounds=3"]
    (row,) = cli("loaders", "generated:64x48", "--batch-size=4", *options)["rows"]
    assert (row["variant"], row["status"]) == ("fast", "ok")


def test_models(cli, hub, tmp_path):
    toy = saved(marker_model("yolo-nas flat"), tmp_path / "own" / "toy.onnx")
    hub.push("pesi/YOLO-NAS-Pose-JetPack5", {"yolo_nas_pose_n_fp32.onnx": toy.read_bytes()})
    assert cli("models", "download", "yolo-nas-pose-n", "--accept-licence")["family"] == "yolo-nas"
    assert cli("models", "add", toy, "--name=mine")["family"] == "yolo-nas"
    assert len(cli("models", "export", "mine", "--out", tmp_path / "out.onnx")["files"]) == 2
    assert cli("models", "folder", toy.parent)["folder"] == str(toy.parent)
    assert {"mine", "toy"} <= {model["name"] for model in cli("models", "list")["models"]}


def test_export(cli, folder, tmp_path):
    run = cli("sweep", folder, "--crf=30")["run"]
    cli("runs", "export", run, "--out", tmp_path / "a.html")
    assert "Worst frame of" in (tmp_path / "a.html").read_text(encoding="utf-8")
