"""The whole `lerobot-2024` study with our reader, against the study's original method.

The original, for each of 25 table rows and 4 patterns: encode afresh; then 50 times open the
file, seek, decode to float32 CHW tensors, load the same PNGs likewise, and take the L2 error.
Both sides start from the clip, save the PNGs with the same code and use the same encoder. The
baseline encodes from frames in memory, which is quicker than from its PNGs.
"""

import subprocess
import time
from pathlib import Path
from statistics import geometric_mean

import av
import numpy as np
import torch
from PIL import Image

from framegauge.core import open_source
from framegauge.core.sources.options import DEFAULT_WINDOW
from framegauge.core.studies.compression.presets import preset_named
from framegauge.core.video.patterns import requests
from framegauge.core.video.stills import PNG, still_name, write_stills
from framegauge.core.video.stored import write_encoding

from harness import PROGRAM, clips, report, scratch_workspace


def as_tensor(pixels: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pixels).permute(2, 0, 1).float() / 255


def open_seek_decode(path: Path, indices: list[int]) -> torch.Tensor:
    found = []
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        frames_per_tick = stream.guessed_rate * stream.time_base
        container.seek(round(indices[0] / frames_per_tick), stream=stream)
        for frame in container.decode(stream):
            if (index := round(frame.pts * frames_per_tick)) in indices:
                found.append(as_tensor(frame.to_ndarray(format="rgb24")))
            if index >= indices[-1]:
                return torch.stack(found)
    raise AssertionError(f"{path} ends before frame {indices[-1]}")


def original_method(clip: Path, scratch: Path) -> None:
    preset, video, pngs = preset_named("lerobot-2024"), scratch / "study.mp4", scratch / clip.stem
    with open_source(clip, frames=DEFAULT_WINDOW) as source:
        frames = source[:]
    write_stills(enumerate(frames), PNG, pngs)
    for encoding in (one for table in preset.tables.values() for one in table):
        for pattern in preset.patterns:
            write_encoding(frames, (source.width, source.height), source.fps, encoding, video)
            for indices in requests(pattern, len(frames), 50, seed=0):
                decoded = open_seek_decode(video, indices)
                originals = torch.stack(
                    [as_tensor(np.array(Image.open(pngs / still_name(i)))) for i in indices]
                )
                for ours, theirs in zip(decoded, originals, strict=True):
                    assert torch.norm(ours - theirs, p=2) / ours.numel() < 0.01


def our_method(clip: Path) -> None:
    """The command as a user runs it, start-up included."""
    options = ["--preset", "lerobot-2024", "--decoder", "framegauge"]
    subprocess.run([PROGRAM, "sweep", clip, *options], check=True, capture_output=True)


def main() -> None:
    seconds = {}
    with scratch_workspace() as scratch:
        for clip in clips():
            start = time.perf_counter()
            our_method(clip)
            middle = time.perf_counter()
            original_method(clip, scratch)
            ours, original = middle - start, time.perf_counter() - middle
            seconds[clip.name] = {"ours": ours, "original": original, "speedup": original / ours}
            print(clip.name, seconds[clip.name])
    speedup = geometric_mean(clip["speedup"] for clip in seconds.values())
    report("lerobot_study", {"geometric_mean (target 4)": speedup, "seconds": seconds})


if __name__ == "__main__":
    main()
