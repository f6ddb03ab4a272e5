"""What the benchmarks share: the clips, a scratch workspace, and the result file."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from framegauge.core.base.machine import describe_machine

ROOT = Path(__file__).resolve().parents[1]
PROGRAM = Path(sys.executable).with_name("framegauge")
CLIPS = Path(os.environ.get("FRAMEGAUGE_BENCH_CLIPS", ROOT.parent / "shared" / "data" / "video"))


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
        yield Path(folder)


def report(name: str, figures: dict[str, Any], **details: Any) -> None:
    path = ROOT / "benchmarks" / "results" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    record = {"machine": describe_machine(), "figures": figures, **details}
    path.write_text(json.dumps(record, indent=1), encoding="utf-8")
    print(json.dumps(figures, indent=1), f"\nWritten to {path}")
