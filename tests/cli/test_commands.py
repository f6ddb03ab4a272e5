import shlex
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from framegauge import core

from clips import shared


@pytest.mark.processes
def test_inspect(cli):
    facts = cli("inspect", shared("video/robot_exterior.mp4"))
    shown = [facts[key] for key in ("kind", "frames", "width", "height", "fps")]
    assert shown == ["video", 206, 320, 192, 4]
    assert "already lossy" in facts["warnings"][0]


@pytest.mark.processes
def test_frames_are_named_by_their_number_in_the_whole_source(cli, folder, frames, tmp_path):
    files = cli("frames", folder, "--out", "out", "--index", "10,2", cwd=tmp_path)["files"]
    assert files == [str(tmp_path / "out" / name) for name in ("000010.png", "000002.png")]
    assert np.array_equal(Image.open(files[0]), frames[10])
    files = cli("frames", folder, "--out", tmp_path / "tail", "--start", "11")["files"]
    assert [Path(file).name for file in files] == ["000011.png"]
    assert np.array_equal(Image.open(files[0]), frames[11])


@pytest.mark.processes
def test_a_sweep_of_a_real_clip_from_another_folder(cli):
    clip = shared("video/robot_exterior.mp4")
    options = ["--frames=20", "--codec=av1,jpeg", "--gop=2,default", "--pattern", "-2:0"]
    result = cli("sweep", clip.name, *options, cwd=clip.parent)
    found = [(row["codec"], row["gop"], row["speed"], row["status"]) for row in result["rows"]]
    assert found == [("av1", 2, "12", "ok"), ("av1", None, "12", "ok"), ("jpeg", None, None, "ok")]
    assert all(Path(row["path"]).is_absolute() and row["psnr"] > 30 for row in result["rows"])


def test_the_lerobot_study_prints_its_tables(program, folder):
    command = [program, "sweep", folder, "--preset=lerobot-2024", "--decoder=framegauge"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.count("### ") == 16
    assert done.stdout.count("| `clip` | 96 x 64 |") == 4 * 25
    assert "| gop | compression_factor | load_time_factor | avg_per_pixel_l2_error |" in done.stdout
    assert done.stderr.count(" dB") == 22


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("inspect nowhere.mp4", "nowhere.mp4 does not exist"),
        ("inspect sample:cat", "sample:tabletop"),
        ("inspect", "Missing argument"),
        ("sweep clip --nope", "--nope"),
        ("sweep clip --start x", "--start"),
        ("sweep clip --gop two", "gop is two"),
        ("frames clip --out out --index 12", "no frame 12"),
        ("frames clip --out clip/frame0.png", "overlaps"),
        ("runs resume 1234", "no run 1234"),
    ],
)
def test_bad_input_exits_2_with_one_message(cli, folder, home, line, cause):
    assert cause in cli(*shlex.split(line), status=2, cwd=folder.parent)["error"]
    assert not (home / "runs").exists()


def test_mixed_sizes_are_refused_before_a_run_exists(cli, folder):
    Image.new("RGB", (5, 5)).save(folder / "frame3.png")
    assert "frame3.png is 5×5" in cli("sweep", folder, status=2)["error"]
    assert cli("runs", "list") == {"runs": []}


def test_a_port_in_use(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in cli("ui", "--port", taken.getsockname()[1], status=2)["error"]


def test_every_public_name_resolves():
    assert [getattr(core, name).__name__ for name in core.__all__] == core.__all__
