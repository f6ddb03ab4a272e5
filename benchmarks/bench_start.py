"""A newcomer's waits, in an empty workspace: the first page, and `quick` on each sample.

The page's baseline is a Streamlit app of one line; the sweep's is its encodes alone. Given the
path of another checkout, the first page is also timed against that one's.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from browsing import chromium, dashboard
from harness import PROGRAM, report, scratch_workspace

STARTS, FIRST_WORDS = 9, "What does compression cost"


def seconds_to_page(browser, scratch, program: list | None, text: str) -> float:
    page = browser.new_context().new_page()
    start = time.perf_counter()
    with dashboard(scratch, program) as address:
        page.goto(address)
        page.get_by_text(text).wait_for()
        seconds = time.perf_counter() - start
    page.context.close()
    return seconds


def program_of(checkout: Path, scratch: Path) -> list:
    (path := scratch / "other").mkdir(exist_ok=True)
    if not (path / "framegauge").exists():
        (path / "framegauge").symlink_to(checkout.resolve())
    return ["env", f"PYTHONPATH={path}", PROGRAM, "ui", "--port"]


def first_page(other: Path | None) -> dict:
    ours, bare, theirs = [], [], []
    with scratch_workspace() as scratch, chromium() as browser:
        (scratch / "bare.py").write_text("import streamlit; streamlit.text('bare page')")
        streamlit = [
            sys.executable,
            "-m",
            "streamlit",
            "run",
            "bare.py",
            "--server.address=127.0.0.1",
        ]
        streamlit += ["--browser.gatherUsageStats=false", "--server.port"]
        for _ in range(STARTS):
            ours.append(seconds_to_page(browser, scratch, None, FIRST_WORDS))
            if other:
                program = program_of(other, scratch)
                theirs.append(seconds_to_page(browser, scratch, program, FIRST_WORDS))
            bare.append(seconds_to_page(browser, scratch, streamlit, "bare page"))
    figures = {"seconds (target about 3)": median(ours)}
    figures["over_bare_app"] = median(ours) / median(bare)
    return figures | ({"over_other_checkout": median(ours) / median(theirs)} if other else {})


def quick(sample: str) -> dict:
    with scratch_workspace():
        start = time.perf_counter()
        done = subprocess.run([PROGRAM, "sweep", sample, "--json"], check=True, capture_output=True)
        seconds = time.perf_counter() - start
    encoding = sum(row["frames"] / row["encode_fps"] for row in json.loads(done.stdout)["rows"])
    return {"seconds (target about 30)": seconds, "over_encodes_alone": seconds / encoding}


if __name__ == "__main__":
    samples = ("sample:tabletop", "sample:portrait")
    page = first_page(Path(sys.argv[1]) if sys.argv[1:] else None)
    report("start", {"first_page": page, **{name: quick(name) for name in samples}})
