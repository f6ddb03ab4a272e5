"""Items that misbehave, and a real Dask cluster on loopback."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import psutil


def write_slowly(seconds, path):
    for _ in range(round(10 * seconds)):
        with path.open("a") as file:
            file.write(".")
        time.sleep(0.1)
    path.touch()


def crash(path):
    path.write_text("half")
    os._exit(9)


def hang(path):
    path.write_text("half")
    time.sleep(600)


@contextmanager
def cluster(folder, workers=2):
    from distributed import Client

    dask, file = Path(sys.executable).with_name("dask"), folder / "scheduler.json"
    common = [f"--scheduler-file={file}", "--host=127.0.0.1", "--no-dashboard"]
    common += ["--dashboard-address=127.0.0.1:0"]
    commands = [[dask, "scheduler", "--port=0", *common]]
    commands += workers * [[dask, "worker", "--nthreads=1", "--no-nanny", *common]]
    processes = [psutil.Popen(one, cwd=folder, stderr=subprocess.DEVNULL) for one in commands]
    try:
        with Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(workers, 60)
            yield SimpleNamespace(
                address=client.scheduler.address,
                file=file,
                client=client,
                scheduler=processes[0],
                workers=processes[1:],
            )
    finally:
        for process in processes:
            if process.poll() is None:
                process.kill()
            process.wait()


def index_slowly(video, path):
    """As with a long recording, which is decoded whole before anything is written."""
    from framegauge.core.base import progress
    from framegauge.core.video.read.reader import VideoReader

    progress.listeners.append(lambda: time.sleep(0.02))
    VideoReader(video)
    path.touch()
