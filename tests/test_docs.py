"""The manual's examples run as they are written."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def examples(language):
    text = "\n".join(page.read_text(encoding="utf-8") for page in sorted(DOCS.glob("*.md")))
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def test_the_commands(cli):
    lines = [line for block in examples("sh") for line in block.splitlines()]
    statuses = [cli(*shlex.split(line)[1:])["status"] for line in lines]
    assert statuses == ["done", "done"]


def test_the_python(capsys):
    (example,) = examples("python")
    exec(example, names := {})
    assert names["batch"].shape == (3, 288, 384, 3)
    assert "ffmpeg" in capsys.readouterr().out
