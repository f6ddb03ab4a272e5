"""What the benchmarks share: the clips, a scratch workspace, and the result file."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import psutil

from framegauge.core.base.machine import describe_machine

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(sys.executable).with_name("framegauge")
DATA = ROOT.parent / "shared" / "data"
CLIPS = Path(os.environ.get("FRAMEGAUGE_BENCH_CLIPS", DATA / "video"))
# Many containers set it, and every process that is timed would then compile its imports anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def clips(names: str = "*") -> list[Path]:
    """The videos named on the command line, or those in the clips folder."""
    found = [Path(name) for name in sys.argv[1:]] or sorted(CLIPS.glob(f"{names}.m[kp][v4]"))
    if not found:
        sys.exit(f"No clips in {CLIPS}. Name some, or set FRAMEGAUGE_BENCH_CLIPS.")
    return found


@contextmanager
def scratch_workspace() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FRAMEGAUGE_HOME"] = folder
        os.environ["FRAMEGAUGE_CACHE"] = str(Path(folder, "cache"))
        yield Path(folder)


def watched(*arguments: Any) -> tuple[dict, float, float]:
    """A command's JSON, its seconds, and the peak of its and its workers' summed megabytes."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        command = psutil.Popen([PROGRAM, *arguments, "--json"], stdout=output)
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [command, *command.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in family))
            time.sleep(0.05)
        output.seek(0)
        assert command.returncode == 0, output.read()
        return json.load(output), time.perf_counter() - start, peak / 1e6


def scratch_packages(folder: Path, *names: str) -> None:
    """Makes packages importable without installing them or what they ask for."""
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*pip, *names], check=True)
    sys.path.append(str(folder))


def beside_lerobot(main: Callable[[], None]) -> None:
    """Runs it here if LeRobot is installed, or else starts the script again where it is."""
    beside = ROOT / ".venv" / "lerobot"
    python = beside / "bin" / "python"
    if find_spec("lerobot"):
        main()
    elif python.exists() and Path(sys.prefix).resolve() != beside.resolve():
        os.execv(python, [python, *sys.argv])
    else:
        print("Skipped: this needs LeRobot. `make lerobot PYTHON=python3.12` installs it.")


def report(name: str, figures: dict[str, Any], **details: Any) -> None:
    path = ROOT / "benchmarks" / "results" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    record = {"machine": describe_machine(), "figures": figures, **details}
    path.write_text(json.dumps(record, indent=1), encoding="utf-8")
    print(json.dumps(figures, indent=1), f"\nWritten to {path}")
