"""Links that lead in a circle, and names that are not UTF-8."""

import os
import shutil

import pytest

from framegauge.core.base.workspace import disk_bytes

from clips import moving_frames, write_video
from recordings import echoes, write_aris
from toy_models import encoder_model, saved

JOBS = ["extract videos", "transcode videos --codec=h264", "sonar river.aris --view=polar"]
NOT_UTF8 = os.fsdecode(b"caf\xe9")


@pytest.fixture(autouse=True)
def inputs(tmp_path, folder, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "videos").mkdir()
    write_video(tmp_path / "videos/good.mp4", moving_frames(3))
    write_aris(tmp_path / "river.aris", echoes(3, 24))
    (tmp_path / "loop").symlink_to("loop")


@pytest.mark.parametrize("out", ["loop", "loop/below"])
@pytest.mark.parametrize("command", [*JOBS, "frames clip", "subset videos", "pose clip"])
def test_a_link_to_itself_is_no_place_to_write(command, out, cli):
    error = cli(*command.split(), "--out", out, status=2)["error"]
    assert error.endswith(f"{out} leads through a link that points to itself.")


def test_a_link_to_itself_is_no_source_export_or_workspace(cli, monkeypatch):
    run = cli("sweep", "clip", "--codec=jpeg", "--frames=2")["run"]
    for command in ("inspect loop", "extract loop --out=o", f"runs export {run} --out=loop/a.csv"):
        assert "points to itself" in cli(*command.split(), status=2)["error"]
    for name, command in (("FRAMEGAUGE_CACHE", "models"), ("FRAMEGAUGE_HOME", "runs")):
        monkeypatch.setenv(name, "loop")
        error = cli(command, "list", status=2)["error"]
        assert (error.startswith(name), "points to itself" in error) == (True, True)


def test_links_in_a_circle_take_no_room(tmp_path):
    (tmp_path / "videos/up").symlink_to(".")
    (tmp_path / "videos/self").symlink_to("self")
    assert disk_bytes(tmp_path / "videos") == (tmp_path / "videos/good.mp4").stat().st_size


def test_extract_goes_on_beside_links_in_a_circle(cli, tmp_path):
    for name, target in {"self.mp4": "self.mp4", "self": "self", "up": "."}.items():
        (tmp_path / "videos" / name).symlink_to(target)
    rows = cli("extract", "videos", "--out=out", status=1)["rows"]
    assert {row["item"]: row["status"] for row in rows} == {"good": "ok", "self": "failed"}


@pytest.mark.parametrize("job", JOBS)
def test_a_job_refuses_a_folder_whose_name_it_cannot_store(job, cli, tmp_path):
    error = cli(*job.split(), "--out", NOT_UTF8, status=2)["error"]
    assert "caf\\udce9' is not valid UTF-8" in error
    assert (cli("runs", "list")["runs"], (tmp_path / NOT_UTF8).exists()) == ([], False)


@pytest.mark.parametrize("job", JOBS[:2])
def test_each_clip_whose_name_is_not_utf8_has_its_row_and_the_others_go_on(job, cli, tmp_path):
    for name in (b"\xfe.mp4", b"\xff.mp4", b"a\xff.txt"):
        (tmp_path / "videos" / os.fsdecode(name)).write_text("not a video")
    shutil.move(tmp_path / "videos/good.mp4", tmp_path / "videos/é.mp4")
    assert "warnings" in cli(*job.split(), "--out=out", "--dry-run")
    result = cli(*job.split(), "--out=out", status=1)
    assert (result["done"], result["failed"], len(list(tmp_path.glob("out/é*")))) == (1, 2, 1)


def test_transcode_and_sonar_go_on_beside_links_to_themselves(cli, tmp_path):
    shutil.copy(tmp_path / "river.aris", tmp_path / "videos")
    for name in ("self.mp4", "self", "own.aris"):
        (tmp_path / "videos" / name).symlink_to(name)
    for job, counts in (("transcode --codec=h264", (2, 2)), ("sonar --view=polar", (1, 1))):
        result = cli(*job.split(), "videos", "--out", job.split()[0], status=1)
        assert (result["done"], result["failed"]) == counts


def test_a_model_whose_file_name_is_not_utf8_can_be_added(cli, tmp_path):
    model = saved(encoder_model(), tmp_path / "plain.onnx").rename(tmp_path / f"{NOT_UTF8}.onnx")
    assert cli("models", "add", model, "--name=small", "--family=features")["name"] == "small"
