"""A page speaks of its own controls, whatever the engine's message says."""

import ast
import re
from pathlib import Path

from framegauge import core, pages
from framegauge.pages.parts.common.wording import CONTROLS, in_page_terms

FLAG = re.compile(r"(?<![^\s(])--[a-z][a-z-]+(?=[\s.,;)]|$)")
# Of how the dashboard itself was started, which no page can change.
OF_THE_SERVER = {"--folder"}


def sentences_in(path):
    """Its strings of several words, without docstrings and the help of options."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    skipped = {
        inner
        for node in ast.walk(tree)
        if (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        or (isinstance(node, ast.Call) and ast.unparse(node.func) in ("Option", "Argument"))
        for inner in ast.walk(node)
    }
    texts = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in skipped)
    return [text for text in texts if isinstance(text, str) and " " in text]


def test_every_flag_in_a_message_has_a_control():
    engine = Path(core.__file__).parent
    files = [one for one in engine.rglob("*.py") if "cli" not in one.relative_to(engine).parts]
    named = {flag for one in files for text in sentences_in(one) for flag in FLAG.findall(text)}
    assert "--min-psnr" in named
    assert named - OF_THE_SERVER - set(CONTROLS) == set()


def test_every_control_is_on_a_page():
    files = [one for one in Path(pages.__file__).parent.rglob("*.py") if one.name != "wording.py"]
    source = "".join(one.read_text(encoding="utf-8") for one in files)
    assert [label for label in CONTROLS.values() if f'"{label}' not in source] == []


def test_flags_become_controls_and_uploads_their_names(home):
    upload = home / "uploads" / "0123456789ab" / "a--size.mp4"
    text = in_page_terms(f"{upload} changes its size. Give one (--size), not --sizes.")
    assert text == "a--size.mp4 changes its size. Give one (“Size”), not --sizes."
