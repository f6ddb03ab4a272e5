"""What `recommend` promises against what its printed commands deliver.

Each command runs as printed. scikit-image then scores every frame of what it wrote against the
source, both decoded in order by PyAV. Nothing here is timed.

The shared sources are so short that the check covers most or all of them. So there is also a long
one, `spliced`, made of stretches of the clips in a random order, which it has to sample.
"""

import io
import subprocess
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np
import pyarrow.parquet as pq
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from framegauge.core import recommend

from clips import rgb_of, write_video
from harness import DATA, clips, report, scratch_workspace

LIMITS = (36, 40)
SPLICED_FRAMES = 6000
WINDOW = 60  # so that most of every source is unseen


def decoded(video: Path) -> Iterator[np.ndarray]:
    with av.open(str(video)) as container:
        yield from map(rgb_of, container.decode(video=0))


def videos_of(root: Path, camera: str | None) -> list[Path]:
    found = [root] if root.is_file() else sorted(root.rglob("*.mp4"))
    return [video for video in found if camera is None or camera in video.parts]


def originals(source: Path, camera: str | None) -> Iterator[np.ndarray]:
    if videos := videos_of(source, camera):
        return chain.from_iterable(map(decoded, videos))
    tables = (pq.read_table(file)[camera] for file in sorted(source.glob("data/*/*.parquet")))
    cells = chain.from_iterable(table.to_pylist() for table in tables)
    return (np.asarray(Image.open(io.BytesIO(cell["bytes"]))) for cell in cells)


def spliced(path: Path) -> Path:
    random = np.random.default_rng(0)
    footage = [[cv2.resize(one, (192, 112)) for one in decoded(clip)] for clip in clips()]
    frames: list[np.ndarray] = []
    while len(frames) < SPLICED_FRAMES:
        clip = footage[random.integers(len(footage))]
        frames += clip[random.integers(len(clip) - 60) :][: random.integers(60, 400)]
    return write_video(path, frames[:SPLICED_FRAMES], crf="10")


def followed(source: Path, command: str, promised: list[dict], out: Path) -> Iterator[dict]:
    out.mkdir()
    subprocess.run(command, shell=True, check=True, cwd=out, capture_output=True)
    for promise in promised:
        videos = videos_of(out, promise["camera"])
        written = chain.from_iterable(map(decoded, videos))
        pairs = zip(originals(source, promise["camera"]), written, strict=True)
        psnr = np.mean([peak_signal_noise_ratio(*pair) for pair in pairs])
        yield {
            "camera": promise["camera"],
            "psnr": psnr,
            "db_over_promised": psnr - promise["psnr"],
            "size_over_promised": sum(one.stat().st_size for one in videos) / promise["bytes"],
        }


def main() -> None:
    cases, shares = [], []
    with scratch_workspace() as scratch:
        datasets = sorted(path.parents[1] for path in DATA.glob("lerobot/*/meta/info.json"))
        for source in (*clips(), *datasets, spliced(scratch / "spliced.mp4")):
            for limit in LIMITS:
                advice = recommend(source, min_psnr=limit, frames=WINDOW).attrs
                shares.append((advice["encodes"] + advice["check_encodes"]) / advice["grid_size"])
                commands = {advice["transcode_command"]: "transcode"}
                commands.setdefault(advice["command"], "ffmpeg")
                for command, program in commands.items():
                    out = scratch / f"{source.stem}-{limit}-{program}"
                    for found in followed(source, command, advice["promised"], out):
                        setting = Path(advice["best"]["path"]).stem
                        about = {"source": source.name, "limit": limit, "setting": setting}
                        cases.append(about | {"program": program} | found)
                        print(cases[-1], flush=True)
    figures = {"largest_share_of_the_grids_encodes (target 0.1)": max(shares)}
    for program in ("transcode", "ffmpeg"):
        own = [case for case in cases if case["program"] == program]
        figures[program] = {
            "cameras": len(own),
            "largest_gap_in_db (target 0.5)": max(abs(one["db_over_promised"]) for one in own),
            "largest_gap_in_size (target 0.1)": max(
                abs(one["size_over_promised"] - 1) for one in own
            ),
            "least_db_over_the_limit (target -0.2)": min(one["psnr"] - one["limit"] for one in own),
        }
    report("advice", figures, cases=cases)


if __name__ == "__main__":
    main()
