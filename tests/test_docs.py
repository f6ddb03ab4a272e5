"""The manual's examples run as they are written."""

import re
import shlex
from pathlib import Path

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
