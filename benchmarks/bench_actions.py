"""Extraction against an OpenCV loop, its scaling, the flow methods, and 300,000 clips.

Extraction is timed as whole commands on the same tree, in turns: `framegauge extract`, and a script
that reads with cv2.VideoCapture and writes with cv2.imwrite at the same JPEG quality, in a pool of
as many processes, or in one that decodes on as many threads.
The tree is copies of the clips, as H.264 of ten seconds like Kinetics'.
Flow is timed at 340×256 on one thread; its endpoint error is against known random camera moves.
"""

import multiprocessing
import shutil
import statistics
import subprocess
import sys
import time
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from framegauge.core import open_source
from framegauge.core.jobs.action_lists import ListsRequest
from framegauge.core.jobs.action_lists.lists import write_lists
from framegauge.core.jobs.extract import FLOW_METHODS, ExtractRequest, Recipe
from framegauge.core.jobs.extract.flow import flow_method, warping_error
from framegauge.core.jobs.extract.job import _Items
from framegauge.core.jobs.extract.pictures import extract_clip, pictures_of
from framegauge.core.jobs.extract.videos import videos_in
from framegauge.core.kinds import plan_job
from framegauge.core.metrics.timing import interleaved_ms, ratio
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import write_encoding

from harness import PROGRAM, clips, report, scratch_workspace

COPIES, FRAMES, ROUNDS, MANY = 24, 300, 3, 300_000
OPENCV_LOOP = """
import multiprocessing, pathlib, sys, cv2
THREADS = 2 if "threads" in sys.argv else 1
def extract(path):
    cv2.setNumThreads(THREADS)
    (out := pathlib.Path(sys.argv[2], path.stem)).mkdir(parents=True)
    video, number = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, THREADS]), 0
    while (frame := video.read()[1]) is not None:
        number += 1
        frame = cv2.resize(frame, (340, 256)) if "resize" in sys.argv else frame
        cv2.imwrite(str(out / f"img_{number:05d}.jpg"), frame, [cv2.IMWRITE_JPEG_QUALITY, 95])
if __name__ == "__main__":
    paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
    list(map(extract, paths)) if THREADS > 1 else multiprocessing.Pool(2).map(extract, paths, 1)
"""


def frame_rates(scratch: Path) -> dict:
    tree, script = scratch / "videos", scratch / "loop.py"
    script.write_text(OPENCV_LOOP)
    for clip in clips():
        with open_source(clip, frames=FRAMES) as source:
            frames, path = islice(cycle(source), FRAMES), tree / f"{clip.stem}.mp4"
            size_wh, encoding = (source.width, source.height), Encoding.of("h264", gop=150)
            write_encoding(frames, size_wh, Fraction(30), encoding, path)
        for copy in range(1, COPIES):
            shutil.copy(path, path.with_stem(f"{path.stem}-{copy}"))
    out, total = scratch / "out", FRAMES * len(list(tree.iterdir()))
    ours, loop = [PROGRAM, "extract", tree, "--out", out], [sys.executable, script, tree, out]
    commands = {
        "opencv": loop,
        "opencv_one_process": [*loop, "threads"],
        "ours": [*ours, "--workers=2"],
        "one_worker": [*ours, "--workers=1"],
        "opencv_resized": [*loop, "resize"],
        "ours_resized": [*ours, "--workers=2", "--size=340x256"],
    }
    seconds, sizes = {name: [] for name in commands}, {}
    for _ in range(ROUNDS):
        for name, command in commands.items():
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds[name].append(time.perf_counter() - start)
            print(name, seconds[name], flush=True)
            files = list(out.glob("*/img_*.jpg"))
            assert len(files) == total
            sizes[name] = sum(file.stat().st_size for file in files) / total
            shutil.rmtree(out)
    return {
        "frames_per_second": {
            name: total / statistics.median(one) for name, one in seconds.items()
        },
        "bytes_per_frame": sizes,
        "against_opencv": ratio(seconds["opencv"], seconds["ours"]),
        "against_one_process": ratio(seconds["opencv_one_process"], seconds["ours"]),
        "against_opencv_resized": ratio(seconds["opencv_resized"], seconds["ours_resized"]),
        "two_workers_against_one": ratio(seconds["one_worker"], seconds["ours"]),
    }


def without_start(scratch: Path) -> dict:
    """The same two ways in this process, on one core, a clip of each kind a round."""
    exec(OPENCV_LOOP, loop := {"__name__": "loop"})
    videos = [scratch / "videos" / f"{clip.stem}.mp4" for clip in clips()]

    def theirs(number: int) -> None:
        with patch.object(sys, "argv", ["", "", scratch / f"theirs{number}"]):
            list(map(loop["extract"], videos))

    def ours(number: int) -> None:
        for video in videos:
            extract_clip(str(video), Recipe(), scratch / f"ours{number}{video.stem}")

    ms = interleaved_ms({"theirs": theirs, "ours": ours}, 11)
    return {"against_opencv_without_start": ratio(ms["theirs"], ms["ours"])}


def flow_figures() -> dict:
    cv2.setNumThreads(1)
    pairs, random = [], np.random.default_rng(0)
    for clip in clips():
        greys = [one.grey for one in islice(pictures_of(clip, Recipe(size=(340, 256))), 40)]
        pairs += [greys[at : at + 2] for at in (10, 20, 30)]
    methods, flows = {name: flow_method(name) for name in FLOW_METHODS}, {}
    calls = {
        name: lambda at, name=name: flows.update({(name, at): methods[name](*pairs[at])})
        for name in methods
    }
    ms, figures = interleaved_ms(calls, len(pairs)), {}
    rows, columns = np.indices((256, 340), np.float32)
    moves = [
        cv2.getRotationMatrix2D(
            random.uniform(0, 256, 2), random.normal(0, 1), random.normal(1, 0.01)
        )
        for _ in pairs
    ]
    for name, method in methods.items():
        errors = [warping_error(first, flows[name, at]) for at, (first, _) in enumerate(pairs)]
        sizes = [
            len(
                cv2.imencode(
                    ".jpg", np.uint8(127.5 + 6.375 * flows[name, at].xy[..., axis].clip(-20, 20))
                )[1]
            )
            for at in range(len(pairs))
            for axis in (0, 1)
        ]
        endpoints = []
        for (first, _), move in zip(pairs, moves, strict=True):
            second = cv2.warpAffine(first, move, (340, 256), borderMode=cv2.BORDER_REPLICATE)
            true = np.dstack([columns, rows, np.ones_like(rows)]) @ (move - np.eye(2, 3)).T
            gaps = method(first, second).xy - (0 if name == "warp-tvl1" else true)
            endpoints.append(np.linalg.norm(gaps, axis=2)[16:-16, 16:-16].mean())
        figures[name] = {
            "ms": statistics.median(ms[name]),
            "bytes_per_pair": 2 * statistics.mean(sizes),
            "warping_error": statistics.mean(errors),
            "endpoint_error": float(np.mean(endpoints)),
        }
    still = statistics.mean(cv2.absdiff(*pair).mean() for pair in pairs)
    return figures | {"no_flow_error": still, "dis_against_tvl1": ratio(ms["tvl1"], ms["dis"])}


def many_clips(step: str, scratch: Path) -> dict:
    start, videos = time.perf_counter(), scratch / "many"
    if step == "walk_alone":
        assert sum(file.stat().st_size > 0 for file in videos.glob("*/*")) == MANY
    elif step == "plan":  # what the command does, and then its worker before the first item
        spec = plan_job(ExtractRequest(videos, scratch / "planned"), with_costs=True)
        assert len([item.survey() for item in _Items(videos_in(videos), spec.recipe)]) == MANY
    else:
        root = videos if step == "videos" else scratch / "frames"
        written = write_lists(
            ListsRequest(
                "kinetics400",
                scratch / "known",
                root,
                scratch / "lists",
                format=step,
                check="names",
            )
        )
        assert sum(written.files.values()) == MANY
    # getrusage would give the parent's peak, which a new process inherits.
    megabytes = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return {"seconds": time.perf_counter() - start, "megabytes": megabytes}


def scale_figures(scratch: Path) -> dict:
    """The videos are links to tiny ones, and each folder of frames has three."""
    lines, tiny = ["label,youtube_id,time_start,time_end"], scratch / "tiny.mp4"
    for number in range(MANY):
        label, name = f"class_{number % 400}", f"{number:011x}_000010_000020"
        if number % 15_000 == 0:  # a file's links are limited
            write_encoding(
                np.zeros((3, 64, 64, 3), "u1"), (64, 64), Fraction(30), Encoding.of("h264"), tiny
            )
        (folder := scratch / "frames" / label / name).mkdir(parents=True)
        (scratch / "many" / label).mkdir(parents=True, exist_ok=True)
        (scratch / "many" / label / f"{name}.mp4").hardlink_to(tiny)
        for frame in (1, 2, 3):
            (folder / f"img_{frame:05d}.jpg").hardlink_to(tiny)
        lines.append(f"{label},{number:011x},10,20")
    (scratch / "known").mkdir()
    (scratch / "known" / "train.csv").write_text("\n".join(lines))
    figures = {}
    for step in ("walk_alone", "plan", "videos", "rawframes"):
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            figures[step] = fresh.apply(many_clips, [step, scratch])
    return figures


def main() -> None:
    with scratch_workspace() as scratch:
        report(
            "actions",
            {
                **frame_rates(scratch),
                **without_start(scratch),
                "flow": flow_figures(),
                "many": scale_figures(scratch),
            },
        )


if __name__ == "__main__":
    main()
