"""`transcode --to lerobot` against LeRobot's own dataset writer, and its memory on 20 GB.

Both sides read the same files and encode with the same settings on the same cores. Ours is timed
as a whole command, start-up and checks included. LeRobot's is timed from `create` to `finalize`,
without its imports, in the quickest of its configurations. The sides then take turns, and a speed
is the median of the rounds' ratios.

Arguments choose the parts: pusht, aloha, memory. GIGABYTES sets the size for the last.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

import cv2
import h5py
import numpy as np
import zarr

from framegauge.core import open_source

from harness import CLIPS, DATA, PROGRAM, beside_lerobot, report, scratch_workspace, watched

PUSHT = DATA / "robots" / "pusht.zarr"
CAMERAS, LENGTH = ("cam_high", "cam_low", "cam_left_wrist", "cam_right_wrist"), 400
ROUNDS = 5
CODECS = {"av1": "libsvtav1", "h264": "h264"}  # at GOP 2 and CRF 30, as LeRobot has them
WRITERS = {
    "streaming": {"streaming_encoding": True, "encoder_drop_on_full": False},
    "streaming, one thread a camera": {
        "streaming_encoding": True,
        "encoder_drop_on_full": False,
        "encoder_threads": 1,
    },
    "image writer threads": {"image_writer_threads": 4},
}


def write_aloha(folder: Path, episodes: int) -> Path:
    """Uncompressed, of real footage at 640×480. The episodes are hard links to one file."""
    folder.mkdir()
    with h5py.File(first := folder / "episode_0.hdf5", "w") as root:
        root.attrs["sim"] = False
        for name in ("action", "observations/qpos"):
            root[name] = np.random.default_rng(0).random((LENGTH, 14), np.float32)
        clips = sorted(CLIPS.glob("*.mp4"))
        for number, camera in enumerate(CAMERAS):
            shape = (LENGTH, 480, 640, 3)
            frames = root.create_dataset(
                f"observations/images/{camera}", shape, "uint8", chunks=(1, *shape[1:])
            )
            with open_source(clips[number % len(clips)], frames=LENGTH) as source:
                for index, pixels in enumerate(source):
                    small = cv2.resize(pixels, (640, 480), interpolation=cv2.INTER_AREA)
                    # A short clip runs forwards and backwards in turn.
                    for start in (index, 2 * len(source) - 1 - index):
                        for place in range(start, LENGTH, 2 * len(source)):
                            frames[place] = small
    for number in range(1, episodes):
        (folder / f"episode_{number}.hdf5").hardlink_to(first)
    return folder


def episodes_in(path: Path) -> Iterator[dict]:
    """Arrays by LeRobot's names, read as a conversion script does."""
    if path == PUSHT:
        root = zarr.open_group(path, mode="r")
        ends = root["meta/episode_ends"][:].tolist()
        for first, stop in zip([0, *ends], ends, strict=False):
            yield {
                "observation.images.img": root["data/img"][first:stop].astype(np.uint8),
                "observation.state": root["data/state"][first:stop],
                "action": root["data/action"][first:stop],
            }
        return
    for file in sorted(path.iterdir()):
        with h5py.File(file) as root:
            images = {f"observation.images.{k}": v for k, v in root["observations/images"].items()}
            numbers = {"observation.state": root["observations/qpos"], "action": root["action"]}
            yield images | {name: values[:] for name, values in numbers.items()}


def lerobots_seconds(path: Path, fps: int, codec: str, writer: str, out: Path) -> float:
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    with closing(episodes_in(path)) as episodes:
        features = {
            name: {"dtype": "video" if one.ndim == 4 else one.dtype.name, "shape": one.shape[1:]}
            | {"names": ["height", "width", "channels"] if one.ndim == 4 else None}
            for name, one in next(episodes).items()
        }
    start, encoder = time.perf_counter(), RGBEncoderConfig(vcodec=CODECS[codec], g=2, crf=30)
    dataset = LeRobotDataset.create(
        "lab/arm", fps, features, out, rgb_encoder=encoder, **WRITERS[writer]
    )
    for episode in episodes_in(path):
        for step in range(len(episode["action"])):
            dataset.add_frame({name: one[step] for name, one in episode.items()} | {"task": "do"})
        dataset.save_episode()
    dataset.finalize()
    return time.perf_counter() - start


def arguments(path: Path, fps: int, codec: str, out: Path) -> list:
    options = f"--to=lerobot --codec={codec} --gop=2 --crf=30 --fps={fps} --task=do"
    return ["transcode", path, "--out", out, *options.split()]


def compared(path: Path, fps: int, codec: str, out: Path) -> dict:
    def ours() -> float:
        start = time.perf_counter()
        subprocess.run(
            [PROGRAM, *arguments(path, fps, codec, out)], capture_output=True, check=True
        )
        seconds = time.perf_counter() - start
        shutil.rmtree(out)
        return round(seconds, 1)

    def theirs(writer: str) -> float:
        # In a process of its own, since SVT-AV1 may leave its caller real-time.
        command = [sys.executable, __file__, "lerobot", path, str(fps), codec, writer, out]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        shutil.rmtree(out)
        return round(float(done.stdout.split()[-1]), 1)

    tried = {writer: theirs(writer) for writer in WRITERS}
    rounds = [(ours(), theirs(min(tried, key=tried.get))) for _ in range(ROUNDS)]
    ratio = round(median(other / own for own, other in rounds), 2)
    return {"speed over LeRobot's (target 1)": ratio, "ours, theirs": rounds, "writers": tried}


def main() -> None:
    parts, figures = sys.argv[1:] or ["pusht", "aloha", "memory"], {}
    if parts[0] == "lerobot":
        path, fps, codec, writer, out = parts[1:]
        print(lerobots_seconds(Path(path), int(fps), codec, writer, Path(out)))
        return
    with scratch_workspace() as scratch:
        sets = {"pusht": (PUSHT, 10)} if "pusht" in parts else {}
        sets |= {"aloha": (write_aloha(scratch / "aloha", 2), 50)} if "aloha" in parts else {}
        for name, (path, fps) in sets.items():
            for codec in CODECS:
                figures[f"{name}, {codec}"] = compared(path, fps, codec, scratch / "out")
                print(name, codec, figures[f"{name}, {codec}"], flush=True)
        if "memory" in parts:
            episode_bytes = len(CAMERAS) * LENGTH * 480 * 640 * 3
            count = int(np.ceil(float(os.environ.get("GIGABYTES", "20")) * 1e9 / episode_bytes))
            large = write_aloha(scratch / "large", count)
            _, seconds, peak = watched(*arguments(large, 50, "av1", scratch / "out"))
            figures["memory"] = {
                "MB (target 1,000)": round(peak),
                "GB converted": round(count * episode_bytes / 1e9, 1),
                "seconds": round(seconds),
            }
    report("convert", figures)


if __name__ == "__main__":
    beside_lerobot(main)
