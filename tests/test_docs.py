"""The manual's examples run as they are written, and print what it shows."""

import io
import re
import shlex
import zipfile
from itertools import pairwise
from pathlib import Path

import pytest

from clips import shared, write_video
from in_process import run_command
from robots import write_v2

DOCS = Path(__file__).parents[1] / "docs"
COMMANDS_AND_OUTPUT = r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?"


def examples(page, language):
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def stable_parts(output):
    """The run's or else the first line without its numbers, and the heading of each table."""
    lines = output.splitlines()
    title = lines[-1] if lines[-1].startswith("Run ") else lines[0]
    title = re.sub(r"^Run \w+|\d[\d.]*", "#", title)
    rows = [line.split() if len(re.findall(r"\S  +", line)) > 1 else None for line in lines]
    return title, [row for above, row in pairwise(rows) if row and not above]


@pytest.fixture
def commands_of(cli, program, tmp_path):
    """Runs a page's commands, and returns their JSON.

    A text block after a block of commands is the output of its last command.
    """

    def printed(arguments, result):
        again = ["runs", "show", result["run"]] if "run" in result else arguments
        return run_command([program, *again], tmp_path).stdout

    def run(page, cli=cli):
        text, results = (DOCS / f"{page}.md").read_text(encoding="utf-8"), []
        for commands, shown in re.findall(COMMANDS_AND_OUTPUT, text, re.DOTALL):
            for line in commands.splitlines():
                arguments = shlex.split(line)[1:]
                results.append(cli(*arguments, cwd=tmp_path))
            if shown:
                assert stable_parts(shown) == stable_parts(printed(arguments, results[-1])), line
        return results

    return run


def test_the_sources_page(commands_of):
    (inspected,) = commands_of("sources")
    assert inspected["frames"] == 20


def test_the_sweep_commands(commands_of):
    assert [result["status"] for result in commands_of("sweeps")] == ["done", "done"]


def test_the_training_size_page(commands_of):
    (result,) = commands_of("training-size")
    assert (result["goal"], result["best"]["train_size"]) == ("fastest", "128x96")


def test_the_model_commands(commands_of, blazepose, resnet):
    exported, added = commands_of("models")
    assert (len(exported["files"]), added["family"]) == (4, "blazepose")
    (quantized,) = commands_of("precision")
    assert quantized["rows"][1]["agreement"] > 0.97


def test_the_pose_page(commands_of, blazepose):
    photo, clip = commands_of("pose")
    assert (len(photo["people"]), [one["track"] for one in clip["people"]]) == (1, [1] * 20)
    (example,) = examples("pose", "python")
    exec(example, names := {})
    assert (names["wrist"].shape, Path(names["mp4"]).exists()) == ((20, 2), True)


@pytest.mark.slow
def test_the_variants_page(commands_of, resnet):
    made, listed, exported = commands_of("variants")
    assert made["rows"][0]["variant"] == listed["variants"][0]["id"] == exported["variant"]["id"]


def test_the_jobs_page(commands_of, tmp_path):
    assert [result["done"] for result in commands_of("jobs")] == [1, 1]
    assert (tmp_path / "smaller" / "tabletop.mp4").exists()


def test_the_python(capsys):
    (example,) = examples("interface", "python")
    exec(example, names := {})
    assert names["batch"].shape == (3, 288, 384, 3)
    assert "ffmpeg" in capsys.readouterr().out


def test_the_python_for_models(blazepose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = examples("models", "python")
    exec(example, names := {})
    assert names["people"].keypoints.shape == (1, 17, 3)
    assert names["path"].exists()


def test_the_lerobot_page(commands_of, tmp_path, frames, monkeypatch):
    monkeypatch.setattr("robots.CAMERA", "observation.images.exterior")  # as in the page's output
    write_v2(tmp_path / "my-dataset", [frames, frames])
    sample, dataset = commands_of("lerobot")
    assert sample["rows"][1]["bytes"] < sample["rows"][0]["bytes"] / 3
    assert dataset["lerobot_options"]


def test_the_training_page(tmp_path, monkeypatch):
    (tmp_path / "my-dataset").symlink_to(shared("lerobot/v30_video"))
    monkeypatch.chdir(tmp_path)
    samples, _, recording, frames = examples("training", "python")  # `make lerobot` runs the second
    exec(samples, names := {})
    assert names["batch"]["observation.images.wrist"].shape == (8, 3, 224, 224)
    (tmp_path / "pusht.zarr").symlink_to(shared("robots/pusht.zarr"))
    exec(recording, names)
    assert names["dataset"][0]["action"].shape == (3, 2)
    exec(frames, names)
    assert names["batch"]["frames"].shape == (4, 2, 96, 128, 3)
    assert names["batch"]["is_pad"][:, 0].tolist() == [True, True, False, False]


def test_the_sonar_page(commands_of):
    inspected, exported, swept = commands_of("sonar")
    assert (inspected["frames"], len(swept["rows"]), exported["done"]) == (89, 7, 1)
    (example,) = examples("sonar", "python")
    exec(example, names := {})
    assert names["images"].shape == (25, 3, 960, 576)


def test_the_actions_page(commands_of, cli, hub, tmp_path, frames):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("classInd.txt", "1 A\n2 B")
        zipped.writestr("trainlist01.txt", "A/a.avi 1\nB/b.avi 2")
    hub.files["/UCF101TrainTestSplits-RecognitionTask.zip"] = archive.getvalue()
    for name in "AB":
        (tmp_path / "UCF-101" / name).mkdir(parents=True)
        write_video(tmp_path / "UCF-101" / name / f"{name.lower()}.avi", frames[:3], "mpeg4")

    def offline(command, *arguments, **options):
        mirror = ["--mirror", hub.address] * (command == "annotations")
        return cli(command, *arguments, *mirror, **options)

    assert commands_of("actions", offline)[-1]["lines"] == [2, 2]
    assert len(list((tmp_path / "frames" / "tabletop").iterdir())) == 90 + 2 * 89


def test_the_loaders_page(commands_of, resnet):
    (result,) = commands_of("loaders")
    assert [row["status"] for row in result["rows"]] == ["ok", "ok"]
    (example,) = examples("loaders", "python")
    exec(example, names := {})
    assert names["model"].model[1].weight.grad.any()


def test_every_link_leads_to_a_page_and_a_heading():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for name, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text("utf-8")):
            content = ((page.parent / name) if name else page).read_bytes().decode(errors="replace")
            headings = [one.lower().replace(" ", "-") for one in re.findall("#+ (.*)", content)]
            assert anchor in ("", *headings), f"{page.name} links to {name}#{anchor}"
