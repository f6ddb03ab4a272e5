import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from huggingface_hub import constants  # reads HF_ENDPOINT once, before any mock sets it
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from framegauge.core.base.atomic import linked_copy
from framegauge.core.base.errors import UnreachableError
from framegauge.core.base.machine import usable_cores
from framegauge.core.metrics.contention import IGNORE_BUSY
from framegauge.core.models.store import inventory as library
from framegauge.core.models.store.resolve import resolve_model
from framegauge.core.runs import control, store

from clips import lacking, moving_frames, write_images
from in_process import run_command, without_processes
from mock_hub import mock_hub

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Hypothesis also draws constants from whichever of our modules are imported, so the cases would
# depend on the tests that ran before. It has no setting for that.
providers.is_local_module_file = lambda path: False
# Tests run beside each other, so the machine is always busy. Workers inherit this.
os.environ[IGNORE_BUSY] = "1"

_START_LOOPS = """import subprocess, sys
for _ in range(int(sys.argv[1])):
    subprocess.Popen([sys.executable, "-Sc", *sys.argv[2:]])"""
_LOOP = """import os, sys, time
os.write(1, b"%d\\n" % os.getpid())
end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end: pass"""


@pytest.fixture
def tmp_path(tmp_path_factory):
    """Pytest's own is named after the test, whose words any message with a path would match."""
    return tmp_path_factory.mktemp("t")


@pytest.fixture(scope="session", autouse=True)
def scratch_cache(tmp_path_factory):
    """For fixtures of a wider scope than `home`, since opening a video writes to the cache."""
    os.environ["FRAMEGAUGE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty workspace, with no worker left behind."""
    path = tmp_path / "home"
    monkeypatch.setenv("FRAMEGAUGE_HOME", str(path))
    monkeypatch.setenv("FRAMEGAUGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.delenv("FRAMEGAUGE_MODELS", raising=False)
    yield path
    monkeypatch.setenv("FRAMEGAUGE_HOME", str(path))
    if (path / "runs").exists():
        for run in store.list_runs():
            control.cancel(run.id)


@pytest.fixture(autouse=True)
def has_processes(request):
    """Whether commands, workers and makers get processes of their own, as they do for a user."""
    if request.node.get_closest_marker("processes"):
        yield True
        return
    with without_processes():
        yield False


@pytest.fixture(autouse=True)
def own_core(request):
    """ONNX Runtime's threads spin for each other, which wastes both cores beside another test."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    runs_models = request.path.parent.name in ("models", "studies") or "docs" in request.path.name
    if not (worker and runs_models and hasattr(os, "sched_setaffinity")):
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cores[int(worker[2:]) % len(cores) :: 2])
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture(autouse=True)
def notices_busy(request, monkeypatch):
    if request.node.get_closest_marker("notices_busy"):
        monkeypatch.delenv(IGNORE_BUSY)


@pytest.fixture
def busy_loops():
    """`with busy_loops():` keeps every core busy with three loops, for at most `seconds`."""

    @contextmanager
    def running(count=None, seconds=60):
        count = count or 3 * usable_cores()
        # Their parent ends at once, since a process's own children are not other work.
        with subprocess.Popen(
            [sys.executable, "-c", _START_LOOPS, str(count), _LOOP, str(seconds)],
            stdout=subprocess.PIPE,
        ) as parent:
            loops = [psutil.Process(int(parent.stdout.readline())) for _ in range(count)]
        try:
            yield [loop.pid for loop in loops]
        finally:
            for loop in loops:
                with suppress(psutil.NoSuchProcess):
                    loop.kill()

    return running


@pytest.fixture(scope="session")
def downloaded(tmp_path_factory):
    """Gets a real model of the catalogue, once for all tests and all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    caches = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "caches"

    def get(name):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("FRAMEGAUGE_CACHE", str(caches / name))
            try:
                card = resolve_model(name).card
            except UnreachableError as error:
                lacking(str(error))
        linked_copy(card.folder, library.catalogue_folder(name))
        return resolve_model(name).card

    get.files = caches / "blazepose-full" / "downloads"
    return get


@pytest.fixture
def blazepose(downloaded):
    """It is also the best available, so that no test reaches for the internet."""
    library.failure_note("rtmo-s").parent.mkdir(parents=True)
    library.failure_note("rtmo-s").write_text("this is a test")
    return downloaded("blazepose-full")


@pytest.fixture
def resnet(downloaded):
    return downloaded("resnet18")


@pytest.fixture
def resnet50(downloaded):
    return downloaded("resnet50")


@pytest.fixture
def detr(downloaded):
    return downloaded("detr-resnet-50")


@pytest.fixture
def dinov2(downloaded):
    return downloaded("dinov2-small")


@pytest.fixture
def hub(monkeypatch):
    with mock_hub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.address)
        yield server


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
def cli(program, has_processes):
    """Runs a command with --json; checks its status, and that the output is strict JSON."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    def run(*arguments, status=0, **options):
        command = [program, *map(str, arguments), "--json"]
        if has_processes or set(options) - {"cwd"}:  # such as `env`, which only a process can have
            done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        else:
            done = run_command(command, **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return json.loads(done.stdout, parse_constant=refuse)

    return run
