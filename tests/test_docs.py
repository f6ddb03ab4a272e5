"""The manual's examples run as they are written."""

import io
import re
import shlex
import zipfile
from pathlib import Path

from clips import write_video

DOCS = Path(__file__).parents[1] / "docs"


def examples(page, language):
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def results_of_commands(cli, page, **options):
    lines = [line for block in examples(page, "sh") for line in block.splitlines()]
    return [cli(*shlex.split(line)[1:], **options) for line in lines]


def test_the_sweep_commands(cli):
    assert [result["status"] for result in results_of_commands(cli, "sweeps")] == ["done", "done"]


def test_the_model_commands(cli, blazepose, resnet, tmp_path):
    posed, exported, added = results_of_commands(cli, "models", cwd=tmp_path)
    assert (len(posed["people"]), len(exported["files"]), added["family"]) == (1, 4, "blazepose")
    (quantized,) = results_of_commands(cli, "precision")
    assert quantized["rows"][1]["agreement"] > 0.97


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


def test_the_lerobot_page(cli, tmp_path):
    assert [result["done"] for result in results_of_commands(cli, "lerobot", cwd=tmp_path)] == [1]
    (example,) = examples("lerobot", "python")
    exec(example, names := {})
    assert names["batch"]["is_pad"][:, 0].tolist() == [True, True, False, False]


def test_the_sonar_page(cli, tmp_path):
    inspected, swept, exported = results_of_commands(cli, "sonar", cwd=tmp_path)
    assert (inspected["frames"], len(swept["rows"]), exported["done"]) == (89, 7, 1)
    (example,) = examples("sonar", "python")
    exec(example, names := {})
    assert names["images"].shape == (25, 3, 960, 576)


def test_the_actions_page(cli, hub, tmp_path, frames):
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

    assert results_of_commands(offline, "actions", cwd=tmp_path)[-1]["lines"] == [2, 2]


def test_the_loaders_page(cli, resnet):
    (result,) = results_of_commands(cli, "loaders")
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
