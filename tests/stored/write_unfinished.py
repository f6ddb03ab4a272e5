"""Starts a run of every kind, and kills each after its first item. Kept as a zip beside this file.

Run it with the release on the PATH, once for each format version, in the folder that the test
expects: `PYTHONPATH=tests python tests/stored/write_unfinished.py tests/stored/v2-unfinished.zip`.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing
from pathlib import Path

import psutil

from clips import moving_frames, write_video
from recordings import echoes, write_aris
from stored.write_workspace import weightless_model

ROOT = Path("/srv/example")
COMMANDS = (
    "sweep data/clips/0.mp4 --codec h264 --crf 20,25,30,35,40 --model means",
    "recommend data/clips/0.mp4 --codec h264 --gop 2 --min-psnr 20",
    "quantize --model means,twin --data data/clips/0.mp4 --precision fp32 --runs 5",
    "loaders data/clips/0.mp4 --variant exact --workers 0 --batch-size 2,4,8 --size 16 --rounds 3",
    "transcode data/clips --out smaller --codec h264 --workers 1",
    "extract data/clips --out frames --workers 1",
    "sonar data/river --out yolo --view polar --workers 1",
)


def age_sources(root):
    """A job knows its inputs by their times, which a zip does not keep."""
    for path in (root / "data").rglob("*"):
        os.utime(path, (10**9, 10**9))


def _kill_after_one_item(words):
    command = subprocess.Popen(["framegauge", *words], stderr=subprocess.PIPE, text=True)
    run = next(line.split()[1] for line in command.stderr if line.startswith("Run "))
    ledger = "--out" in words and Path(words[words.index("--out") + 1], ".framegauge/done.jsonl")
    with closing(sqlite3.connect("home/runs.sqlite", timeout=60)) as store:
        (pid,) = store.execute("SELECT worker_pid FROM runs WHERE id = ?", [run]).fetchone()
        worker, items = psutil.Process(pid), "SELECT 1 FROM items WHERE run = ?"
        while not (
            ledger.exists() and ledger.stat().st_size
            if ledger
            else store.execute(items, [run]).fetchall()
        ):
            time.sleep(0.001)
        worker.kill()


def main(archive):
    (ROOT / "data" / "clips").mkdir(parents=True)
    os.environ |= {"FRAMEGAUGE_HOME": str(ROOT / "home"), "HF_HUB_OFFLINE": "1"}
    with chdir(ROOT):
        for number in range(4):
            write_video(Path(f"data/clips/{number}.mp4"), moving_frames(3, 32, 32, number))
            write_aris(Path(f"data/river/{number}.aris"), echoes(3, 24, seed=number))
        model = weightless_model(Path("data/means.onnx"))
        age_sources(ROOT)
        for name in ("means", "twin"):
            add = ["framegauge", "models", "add", model, f"--name={name}", "--family=features"]
            subprocess.run(add, check=True)
        for command in COMMANDS:
            _kill_after_one_item(command.split())
    shutil.make_archive(str(archive.with_suffix("")), "zip", ROOT)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
