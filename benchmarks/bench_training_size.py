"""Random 224×224 frames from the file that `recommend --goal fastest` advises.

The baseline is LeRobot's default encoding of the clip, made from RGB as LeRobot records, read by
torchcodec with approximate seeking and resized by torchvision. Its PSNR and its bytes are the
limits; the PSNR is then lowered by 1 and by 3 dB. The printed command is run, and its file is
scored with torchvision and scikit-image on every frame. All readers stay open, use one thread and
take turns on the same requests; times are means, trimmed by 5% at each end.
"""

import shlex
import subprocess
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from skimage.metrics import peak_signal_noise_ratio
from torchcodec.decoders import VideoDecoder
from torchvision.transforms.v2.functional import resize

from framegauge.core import VideoReader, recommend
from framegauge.core.metrics.timing import interleaved_ms, ratio, trimmed_mean
from framegauge.core.sources.lerobot.recording import DEFAULT
from framegauge.core.video.patterns import requests
from framegauge.core.video.stored import write_encoding

from harness import clips, report, scratch_workspace

SIZE, GIVEN_UP_DB, ROUNDS = (224, 224), (0, 1, 3), 1000


def by_torchcodec(path: Path) -> Callable[[int], torch.Tensor]:
    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=1)
    return lambda index: resize(decoder[index], SIZE[::-1], antialias=True)


def mean_psnr(originals: list[np.ndarray], frames: Iterable[np.ndarray]) -> float:
    pairs = zip(originals, frames, strict=True)
    return float(np.mean([peak_signal_noise_ratio(old, new) for old, new in pairs]))


def advised(clip: Path, psnr: float, size: int, folder: Path) -> tuple[Path, dict[str, Any]]:
    start, limits = time.perf_counter(), {"max_size_vs_source": size / clip.stat().st_size}
    advice = recommend(clip, train_size=SIZE, goal="fastest", min_psnr=psnr, **limits).attrs
    effort = {"seconds": time.perf_counter() - start, "encodes": advice["encodes"]}
    folder.mkdir()
    command = shlex.split(advice["transcode_command"])
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (path,) = folder.rglob("*.mp4")
    return path, {"encoding": path.parent.name, "trusted": advice["timing_trusted"], **effort}


def measure(clip: Path, scratch: Path) -> dict[str, Any]:
    default = scratch / f"{clip.stem}.mp4"
    with VideoReader(clip) as video:
        write_encoding(video, (video.width, video.height), video.fps, DEFAULT, default)
        planes = (torch.from_numpy(frame).permute(2, 0, 1) for frame in video)
        originals = [resize(one, SIZE[::-1]).permute(1, 2, 0).numpy() for one in planes]
    reads: dict[Any, Callable[[int], Any]] = {"baseline": by_torchcodec(default)}
    every, size = range(len(originals)), default.stat().st_size
    psnr = mean_psnr(originals, (reads["baseline"](i).permute(1, 2, 0).numpy() for i in every))
    found = {}
    for given_up in GIVEN_UP_DB:
        path, about = advised(clip, psnr - given_up, size, scratch / f"{clip.stem}-{given_up}")
        reader = VideoReader(path, size=SIZE)
        reads |= {(given_up, "ours"): reader.__getitem__, (given_up, "peer"): by_torchcodec(path)}
        outcome = {"psnr": mean_psnr(originals, reader), "bytes": path.stat().st_size / size}
        found[given_up] = about | outcome
    asked = requests("1_frame", len(originals), ROUNDS, seed=7)
    calls = {key: lambda at, read=read: read(asked[at][0]) for key, read in reads.items()}
    ms = interleaved_ms(calls, ROUNDS)
    for given_up, one in found.items():
        for name, key in (("speed", "ours"), ("torchcodec_speed", "peer")):
            one[name] = str(ratio(ms["baseline"], ms[given_up, key], trimmed_mean))
    baseline = {"psnr": psnr, "ms": float(trimmed_mean(ms["baseline"]))}
    return {"baseline": baseline, **{f"{db} dB given up": one for db, one in found.items()}}


def main() -> None:
    torch.set_num_threads(1)
    with scratch_workspace() as scratch:
        figures = {clip.name: measure(clip, scratch) for clip in clips("[ab]*")}
    report("training_size", figures)


if __name__ == "__main__":
    main()
