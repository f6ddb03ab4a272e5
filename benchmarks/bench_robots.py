"""LeRobot datasets: training from them, opening one episode of many, and transcoding them.

Training: the same FrameDataset through a shuffling DataLoader with two workers, on our reader and
on torchcodec decoders that are all kept open (approximate seeking, its quicker mode to open). The
sides take turns, an epoch each, after one to warm up.
Transcoding: the whole command against ffmpeg on each file, one at a time on all cores or one for
each core, whichever is faster, three times in turns. ffmpeg is spared our checks and scores.
"""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from unittest.mock import patch

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torchcodec.decoders import VideoDecoder

from framegauge.core import FrameDataset, VideoReader, open_source
from framegauge.core.sources.lerobot import source as lerobot
from framegauge.core.sources.lerobot.recording import DEFAULT
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import write_encoding

from harness import DATA, PROGRAM, report, scratch_workspace, watched

KEY, FPS = "observation.images.exterior", Fraction(30)
TEMPLATE = DATA / "lerobot" / "v30_video"


def dataset_of(root: Path, video: Path, files: int, episodes_a_file: int) -> Path:
    """v3.0, with every video file a link to `video`."""
    length, total = len(VideoReader(video)) // episodes_a_file, files * episodes_a_file
    info = json.loads((TEMPLATE / "meta/info.json").read_text())
    info |= {"total_episodes": total, "features": {KEY: info["features"][KEY]}}
    place, file = divmod(np.arange(total), episodes_a_file)[::-1]
    columns = {"episode_index": np.arange(total), "length": np.full(total, length)}
    columns |= {"data/chunk_index": 0 * file, "data/file_index": 0 * file}
    columns |= {f"videos/{KEY}/chunk_index": file // 1000, f"videos/{KEY}/file_index": file % 1000}
    columns[f"videos/{KEY}/from_timestamp"] = place * length / float(FPS)
    (root / "meta/episodes/chunk-000").mkdir(parents=True)
    pq.write_table(pa.table(columns), root / "meta/episodes/chunk-000/file-000.parquet")
    (root / "meta/info.json").write_text(json.dumps(info))
    episodes, frames = divmod(np.arange(total * length), length)
    rows = {"episode_index": episodes, "timestamp": np.float32(frames / float(FPS))}
    (root / "data/chunk-000").mkdir(parents=True)
    pq.write_table(pa.table(rows), root / "data/chunk-000/file-000.parquet")
    for number in range(files):
        name = info["video_path"].format(
            video_key=KEY, chunk_index=number // 1000, file_index=number % 1000
        )
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(video, root / name)
    return root


def clip(scratch: Path, name: str, encoding: Encoding, count: int) -> Path:
    with VideoReader(next((DATA / "video").glob(f"{name}.*"))) as video:
        frames, path = video[:], scratch / f"{name}-{encoding.slug}-{count}.mp4"
    if not path.exists():
        looped = (frames[number % len(frames)] for number in range(count))
        write_encoding(looped, (video.width, video.height), FPS, encoding, path)
    return path


class Torchcodec:
    """In our reader's place. It opens once in each process, and stays open."""

    def __init__(self, path: Path, *_: object) -> None:
        self.path, self.decoders = path, {}
        about = self.decoder.metadata
        self.width, self.height, self.length = about.width, about.height, about.num_frames
        self.fps, self.frame_seconds = FPS, np.arange(self.length) / float(FPS)

    @property
    def decoder(self) -> VideoDecoder:
        if os.getpid() not in self.decoders:
            options = {
                "dimension_order": "NHWC",
                "num_ffmpeg_threads": 1,
                "seek_mode": "approximate",
            }
            self.decoders[os.getpid()] = VideoDecoder(self.path, **options)
        return self.decoders[os.getpid()]

    def __len__(self) -> int:
        return self.length

    def read(self, indices: list[int]) -> np.ndarray:
        if len(indices) == 1:
            return self.decoder[indices[0]].numpy()[None]
        return self.decoder.get_frames_at(indices).data.numpy()

    def close(self) -> None:
        pass


def training(root: Path, offsets: list[int]) -> dict:
    def loader() -> torch.utils.data.DataLoader:
        made = torch.utils.data.DataLoader(
            FrameDataset(root, offsets), 16, True, num_workers=2, persistent_workers=True
        )
        epoch(made)
        return made

    def epoch(made: torch.utils.data.DataLoader) -> float:
        start = time.perf_counter()
        return sum(len(batch["frames"]) for batch in made) / (time.perf_counter() - start)

    ours = loader()
    with patch.object(lerobot, "open_video", Torchcodec):
        theirs = loader()
    rates = [(epoch(ours), epoch(theirs)) for _ in range(3)]
    return {
        "samples_a_second": median(a for a, _ in rates),
        "speedup": median(a / b for a, b in rates),
    }


def memory(root: Path) -> dict:
    dataset, marks = FrameDataset(root), []
    order = np.random.default_rng(0).permutation(len(dataset))[:20_000]
    for part in np.split(order, [200, 10_000]):
        for index in part:
            dataset[index]
        marks.append(psutil.Process().memory_info().rss / 1e6)
    return {
        "megabytes after 200, 10,000 and 20,000 samples": marks,
        "open_files": len(psutil.Process().open_files()),
    }


def opening(many: Path, few: Path) -> dict:
    def seconds(root: Path, episode: int) -> float:
        start = time.perf_counter()
        open_source(root, episode=episode)[0]
        return time.perf_counter() - start

    large, small = (median(seconds(*case) for _ in range(3)) for case in ((many, 9_876), (few, 76)))
    command = median(watched("inspect", many, "--episode=9876")[1] for _ in range(3))
    return {
        "seconds (target about 1)": large,
        "over_100_episodes": large / small,
        "command_seconds": command,
    }


def transcoding(root: Path, scratch: Path, codec: str, encoder: str, speed: str) -> dict:
    def ffmpeg(path: Path, threads: int) -> None:
        limit = ["-threads", str(threads)]
        options = ["-c:v", encoder, "-g", "10", "-crf", "25", "-preset", speed, *limit]
        command = ["ffmpeg", "-y", *limit, "-i", path, *options, scratch / f"ffmpeg-{path.name}"]
        subprocess.run(command, check=True, capture_output=True)

    def theirs(jobs: int, threads: int, _: int) -> None:
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(partial(ffmpeg, threads=threads), root.rglob("*.mp4")))

    def ours(number: int) -> None:
        options = [f"--codec={codec}", "--gop=10", "--crf=25", f"--speed={speed}"]
        command = [PROGRAM, "transcode", root, "--out", scratch / f"{codec}-{number}", *options]
        subprocess.run(command, check=True, capture_output=True)

    sides = {
        "ffmpeg, one at a time": partial(theirs, 1, 0),
        "ffmpeg, one for each core": partial(theirs, os.cpu_count(), 1),
        "ours": ours,
    }
    seconds = {name: [] for name in sides}
    for number, (name, side) in product(range(3), sides.items()):
        start = time.perf_counter()
        side(number)
        seconds[name].append(time.perf_counter() - start)
    *others, own = map(median, seconds.values())
    return {"seconds": seconds, "speedup (target 1)": min(others) / own}


def main() -> None:
    figures = {}
    with scratch_workspace() as scratch:
        small = clip(scratch, "robot_exterior", DEFAULT, 10)
        figures["memory"] = memory(dataset_of(scratch / "files", small, 2000, 1))
        encodings = {
            "av1 gop 2": DEFAULT,
            "h264 gop 2": Encoding.of("h264"),
            "av1 gop 10": Encoding.of("av1", gop=10, crf=30),
        }
        cells = {}
        for (name, encoding), offsets in product(encodings.items(), ([0], [-1, 0])):
            video = clip(scratch, "robot_exterior", encoding, 200)
            cells[f"{name} {offsets}"] = training(
                dataset_of(scratch / f"{name}{offsets}", video, 8, 4), offsets
            )
        figures["training"] = cells | {
            "geometric_mean (target 1.3)": geometric_mean(
                cell["speedup"] for cell in cells.values()
            )
        }
        long = clip(scratch, "robot_exterior", DEFAULT, 10_000)
        figures["opening"] = opening(
            *(dataset_of(scratch / f"of{n}", long, n, 100) for n in (100, 1))
        )
        videos = dataset_of(scratch / "videos", clip(scratch, "asl_book", DEFAULT, 300), 30, 1)
        figures["transcode h264"] = transcoding(videos, scratch, "h264", "libx264", "medium")
    report("robots", figures)


if __name__ == "__main__":
    main()
