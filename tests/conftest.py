import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from framegauge.core.runs import control, store

from clips import moving_frames, write_images

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty workspace, with no worker left behind."""
    path = tmp_path / "home"
    monkeypatch.setenv("FRAMEGAUGE_HOME", str(path))
    yield path
    monkeypatch.setenv("FRAMEGAUGE_HOME", str(path))
    if (path / "runs").exists():
        for run in store.list_runs():
            control.cancel(run.id)


@pytest.fixture
def frames():
    return moving_frames(12)


@pytest.fixture
def folder(tmp_path, frames):
    return write_images(tmp_path / "clip", frames)


@pytest.fixture(scope="session")
def program():
    return str(Path(sys.executable).with_name("framegauge"))


@pytest.fixture
def cli(program):
    """Runs the real command with --json; checks its status, and that the output is strict JSON."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(*arguments, status=0, **options):
        command = [program, *map(str, arguments), "--json"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout, parse_constant=refuse)

    return run
