"""Shuffled two-camera samples a second: `RobotDataset` over the real `LeRobotDataset`.

LeRobot records the dataset itself, in its default encoding, from the two 640-pixel clips, and the
applied one is what `recommend --train-size 224x224` advises, written by its printed command.

Each loader is a plain DataLoader with two workers, and a timing is a whole epoch, with the start of
the workers and the opening of the files. The loaders take turns. LeRobot decodes with torchcodec,
and resizes with torchvision as its image transform. Its training asks for uint8 and its class
defaults to float32, so both are timed. It needs the environment of `make lerobot`.
"""

import os
import shlex
import subprocess
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from framegauge.core import VideoReader, recommend
from framegauge.core.metrics.timing import interleaved_ms

from harness import CLIPS, beside_lerobot, report, scratch_workspace

CAMERAS = {"observation.images.front": "asl_book.mkv", "observation.images.side": "bottle*.mp4"}
EPISODES, LENGTH, BATCH, ROUNDS, SIZE = 8, 120, 32, 3, (224, 224)
RATIOS = {  # of the first loader's rate over the second's
    "after_apply (target 3)": ("ours, applied", "lerobot"),
    "same_files (target 1.2)": ("ours", "lerobot"),
    "lerobot_after_apply": ("lerobot, applied", "lerobot"),
    "same_files_unresized": ("ours, unresized", "lerobot, unresized"),
}


def recorded(root: Path) -> Path:
    """The shorter clip repeats, which gains nothing with a keyframe at every second frame."""
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    videos = {key: VideoReader(next(CLIPS.glob(name))) for key, name in CAMERAS.items()}
    axes, joints = ["height", "width", "channels"], {"dtype": "float32", "shape": (6,)}
    features = {
        key: {"dtype": "video", "shape": (video.height, video.width, 3), "names": axes}
        for key, video in videos.items()
    } | dict.fromkeys(("observation.state", "action"), joints | {"names": None})
    live = {"streaming_encoding": True, "encoder_queue_maxsize": 2 * LENGTH}  # so none is dropped
    dataset = LeRobotDataset.create("lab/arm", 30, features, root, **live)
    numbers = {key: cycle(range(len(video))) for key, video in videos.items()}
    random = np.random.default_rng(0)
    for _ in range(EPISODES):
        for indices in islice(zip(*numbers.values(), strict=True), LENGTH):
            row = {key: videos[key][index] for key, index in zip(videos, indices, strict=True)}
            state, action = random.random((2, 6), np.float32)
            dataset.add_frame(row | {"observation.state": state, "action": action, "task": "pick"})
        dataset.save_episode()
    dataset.finalize()
    return root


def applied(root: Path) -> tuple[Path, dict[str, Any]]:
    """The copy that `recommend` advises when it is told only the training size, and the advice."""
    start, loop = time.perf_counter(), {"step_ms": 50, "batch_size": BATCH, "workers": 2}
    advice = recommend(root, train_size=SIZE, **loop).attrs
    told = ("encodes", "timing_trusted", "speed_vs_source", "speed_with_our_reader", "training")
    about = {"seconds": time.perf_counter() - start} | {key: advice[key] for key in told}
    command = shlex.split(advice["transcode_command"])
    subprocess.run(command, cwd=root.parent, check=True, capture_output=True)
    (out,) = root.parent.glob(f"{root.name}-*")
    return out, about | {"verdict": advice["verdict"]}


def datasets(original: Path, small: Path, as_uint8: bool) -> dict[str, Any]:
    from lerobot.datasets.lerobot_dataset import LeRobotDataset
    from torchvision.transforms.v2 import Resize

    from framegauge.core import RobotDataset

    ours = partial(RobotDataset, return_uint8=as_uint8)
    theirs = partial(LeRobotDataset, "lab/arm", video_backend="torchcodec", return_uint8=as_uint8)
    return {
        "lerobot": theirs(original, image_transforms=Resize(SIZE[::-1])),
        "lerobot, applied": theirs(small),
        "lerobot, unresized": theirs(original),
        "ours": ours(original, size=SIZE),
        "ours, applied": ours(small, size=SIZE),
        "ours, unresized": ours(original),
    }


def epoch(dataset: Any, _: int = 0) -> None:
    from torch.utils.data import DataLoader

    loader = DataLoader(dataset, BATCH, shuffle=True, num_workers=2)
    assert sum(len(batch["index"]) for batch in loader) == len(dataset)


def first_batch(dataset: Any) -> dict[str, Any]:
    """In a worker: LeRobot's decoders must not be opened before a fork."""
    from torch.utils.data import DataLoader

    spread = range(0, len(dataset), len(dataset) // BATCH - 1)  # odd, or all are keyframes
    return next(iter(DataLoader(dataset, BATCH, sampler=spread, num_workers=1)))


def differences(loaders: dict[str, Any]) -> dict[str, float]:
    """Checks that all deliver the same, which also warms them up."""
    batches = {name: first_batch(dataset) for name, dataset in loaders.items()}
    psnr = {}
    for key in CAMERAS:
        levels = {
            name: batch[key] * (255.0 if batch[key].is_floating_point() else 1.0)
            for name, batch in batches.items()
        }
        assert (levels["ours"] - levels["lerobot"]).abs().max() < 1.5
        for form in ("applied", "unresized"):
            assert levels[f"ours, {form}"].equal(levels[f"lerobot, {form}"])
        error = (levels["ours, applied"] - levels["lerobot"]).square().mean((1, 2, 3))
        psnr[key] = float((10 * (255**2 / error).log10()).mean())
    return psnr


def video_bytes(root: Path) -> int:
    return sum(path.stat().st_size for path in root.rglob("*.mp4"))


def measure(original: Path, small: Path, advice: dict[str, Any]) -> None:
    figures: dict[str, Any] = {"applied_bytes": video_bytes(small) / video_bytes(original)}
    for kind in ("uint8", "float32"):
        loaders = datasets(original, small, kind == "uint8")
        figures.setdefault("applied_psnr_against_today", differences(loaders))
        ratios = {
            name: pair for name, pair in RATIOS.items() if kind == "uint8" or "target" in name
        }
        timed = {name: partial(epoch, loaders[name]) for pair in ratios.values() for name in pair}
        ms = interleaved_ms(timed, ROUNDS)
        rates = {name: 1000 * EPISODES * LENGTH / np.array(one) for name, one in ms.items()}
        figures[kind] = {
            name: float(np.median(rates[top] / rates[bottom]))
            for name, (top, bottom) in ratios.items()
        } | {"samples_per_second": {name: round(np.median(one)) for name, one in rates.items()}}
    report("robot_dataset", figures | {"advice": advice})


def main() -> None:
    with scratch_workspace() as scratch:
        os.environ["HF_DATASETS_CACHE"] = str(scratch / "datasets")
        original = recorded(scratch / "original")
        measure(original, *applied(original))


if __name__ == "__main__":
    beside_lerobot(main)
