"""The default sweep: whether its pick survives a busy machine, and how long it takes.

Each source is swept ten times, every other time beside six busy loops. For the time, the baseline
is the same command of the first release, taken from git and run in turns with today's.
"""

import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from harness import DATA, PROGRAM, ROOT, clips, report, scratch_workspace

RUNS, LOOPS, TIMED_RUNS = 10, 6, 5
RELEASE = "91173e8"


@contextmanager
def busy_loops(count: int) -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        yield


def swept(source: str | Path, **environment: str) -> tuple[dict, float]:
    start, command = time.perf_counter(), [PROGRAM, "sweep", source, "--json"]
    done = subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return json.loads(done.stdout), time.perf_counter() - start


def steadiness(source: str | Path) -> dict:
    picks, trusted = Counter(), Counter()
    for number in range(RUNS):
        with busy_loops(LOOPS * (number % 2)):
            result, _ = swept(source)
        (pick,) = result["picks"].values()
        picks[Path(pick["path"]).stem if pick else "keep"] += 1
        trusted["busy" if number % 2 else "quiet"] += result["timing_trusted"]
    return {"picks (target one)": picks, "runs_with_trusted_timings": trusted}


def duration(source: str | Path, release: Path) -> dict:
    ours, theirs = [], []
    for _ in range(TIMED_RUNS):
        theirs.append(swept(source, PYTHONPATH=str(release))[1])
        ours.append(swept(source)[1])
    return {"seconds": median(ours), "over_the_release (target 1)": median(ours) / median(theirs)}


def main() -> None:
    figures = {}
    with scratch_workspace() as scratch:
        archive = ["git", "-C", ROOT, "archive", "--prefix=framegauge/", RELEASE]
        files = subprocess.run(archive, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", scratch], input=files, check=True)
        own = [*clips("robot_wrist"), DATA / "lerobot" / "v30_video"]
        for source in ("sample:tabletop", "sample:portrait", *own):
            figures[Path(source).name] = steadiness(source) | duration(source, scratch)
            print(figures, flush=True)
    report("pick", figures)


if __name__ == "__main__":
    main()
