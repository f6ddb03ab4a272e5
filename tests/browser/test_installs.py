"""Each way to install gives a working product, outside the checkout.

By default only the wheel is tried, on this environment's dependencies. `make installs` tries all
three ways, each in a new environment that downloads its own.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from framegauge.core.base.images import png_of
from framegauge.core.models.tasks.known_photo import known_photo

from browsing import dashboard

ROOT = Path(__file__).resolve().parents[2]
IS_FULL = bool(os.environ.get("FULL_INSTALLS"))


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """What git would commit, as a repository of its own."""
    if not (ROOT / ".git").exists():
        pytest.skip("the checkout is no git repository")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / "copy" / name)
    git = ["git", "-C", tmp_path / "copy", "-c", "user.name=test", "-c", "user.email=test@invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        run(*git, *step)
    yield tmp_path / "copy"
    shutil.rmtree(tmp_path / "env", ignore_errors=True)  # gigabytes, with PyTorch


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("way", ["wheel", "git", "requirements"] if IS_FULL else ["wheel"])
def test_an_install_sweeps_poses_and_shows_the_themed_dashboard(
    way, copy, blazepose, page, home, folder
):
    env = copy.with_name("env")
    venv.create(env, with_pip=IS_FULL)
    python, program = env / "bin/python", env / "bin/framegauge"
    pip, command = (
        [sys.executable, "-m", "pip", "--python", python, "install"],
        [program, "ui", "--port"],
    )
    if way == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", env, copy)
        run(*pip, *["--no-deps"] * (not IS_FULL), *env.glob("*.whl"))
        if not IS_FULL:
            (next(env.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
                sysconfig.get_path("purelib")
            )
    elif way == "git":
        run(*pip, f"git+{copy.as_uri()}")
    else:
        run(*pip, "-r", "requirements.txt", cwd=copy)
        command = [env / "bin/streamlit", "run", copy / "app.py", "--server.port"]
    if way != "requirements":
        shutil.rmtree(copy)
    (photo := env / "photo.png").write_bytes(png_of(known_photo()))
    swept = json.loads(run(program, "sweep", folder, "--crf=30", "--json", cwd=env))
    posed = json.loads(run(program, "pose", photo, "--out", env / "poses", "--json", cwd=env))
    assert ([row["status"] for row in swept["rows"]], len(posed["people"])) == (["ok"], 1)
    assert any(file.endswith(".png") for file in posed["files"])
    with dashboard(home, command) as address:
        page.goto(address)
        expect(page.locator(".viewer[data-frame] .pane canvas")).to_be_visible()
        page.mouse.move(0, 0)
        run_button = page.get_by_role("button", name="Run").last
        expect(run_button).to_have_css("background-color", "rgb(31, 104, 194)")
