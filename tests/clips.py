"""Test footage and rows, and the independent oracles."""

import os
import random
import shutil
import struct
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import numpy as np
import pytest
from PIL import Image

from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.video.encode.priority import priority_kept

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def lacking(reason):
    """Skips, except in CI, where a skip would pass unseen."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    path = SHARED / relative
    if not path.exists():
        lacking(f"the test data ../shared/data/{relative} is not beside the checkout")
    return path


def moving_frames(count, width=96, height=64, seed=0):
    """Smooth texture that slides, so that encoders really predict; no two frames are alike."""
    draw = np.random.default_rng(seed)
    coarse = draw.integers(256, size=(height // 8 + 2, (width + count) // 8 + 2, 3), dtype="u1")
    scene = np.asarray(Image.fromarray(coarse).resize((width + count, height), Image.BICUBIC))
    frames = np.stack([scene[:, shift : shift + width] for shift in range(count)])
    frames[:, :4, :4] = (7 * np.arange(count) % 256)[:, None, None, None]
    return frames


def write_video(path, frames, codec="libx264", pix_fmt="yuv420p", times=None, **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        context = stream.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.thread_count = pix_fmt, 1
        with priority_kept():
            context.open()
        pictures = [av.VideoFrame.from_ndarray(pixels, "rgb24") for pixels in frames]
        for number, frame in enumerate(pictures):
            frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 25)
        encode_all(container, stream, pictures)
    return path


def encode_all(container, stream, frames):
    # Under three frames, x265 takes the decoding times from uninitialised memory.
    unsound_times = stream.codec_context.name == "libx265" and len(frames) < 3
    for frame in [*frames, None]:
        for packet in stream.encode(frame):
            if unsound_times:
                packet.dts = packet.pts
            container.mux(packet)


def write_turned(path, out, degrees, mirrored):
    # The track's display matrix, in 16.16, which only the newest PyAV can write.
    cos, sin = ([1, 0, -1, 0][(degrees // 90 - quarter) % 4] << 16 for quarter in (0, 1))
    flip = -1 if mirrored else 1
    content = bytearray(path.read_bytes())
    matrix = content.rindex(b"tkhd") + 44
    struct.pack_into(">5i", content, matrix, flip * cos, -sin, 0, flip * sin, cos)
    out.write_bytes(content)
    return out


def write_images(folder, frames, name="frame{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, pixels in enumerate(frames):
        Image.fromarray(pixels).save(folder / name.format(number))
    return folder


def rgb_of(frame):
    """By the frame's matrix and range. Before 17, only PyAV's filters heed those."""
    if int(av.__version__.partition(".")[0]) >= 17:
        return frame.to_ndarray(format="rgb24").copy()
    graph = av.filter.Graph()
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1, 25)
    )
    steps = graph.add("scale", "flags=bilinear"), graph.add("format", "rgb24")
    graph.link_nodes(source, *steps, graph.add("buffersink")).configure()
    graph.push(frame)
    return graph.pull().to_ndarray().copy()


def decoded_in_order(path):
    """Sequential decoding: what every frame number means."""
    frames = []
    with av.open(str(path)) as container:
        for packet in container.demux(video=0):
            try:
                frames += [rgb_of(frame) for frame in packet.decode()]
            except av.InvalidDataError:
                assert not frames, "only a start inside a GOP may fail"
    return np.stack(frames)


class Draws:
    """A dataset of random numbers. It is here since a spawned worker cannot import a test."""

    def __len__(self):
        return 12

    def __getitem__(self, index):
        import torch  # slow to import

        return torch.tensor([random.random(), np.random.rand(), torch.rand(()).item()])  # noqa: NPY002


def need_ffmpeg():
    if not shutil.which("ffmpeg"):
        lacking("the ffmpeg command is not installed")


def ffmpeg(*arguments):
    need_ffmpeg()
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def sweep_row(**changes):
    """A row as pages get it, with round numbers."""
    row = {
        "quality": None,
        "run": "r",
        "source": "clip",
        "pattern": "1_frame",
        "decoder": "framegauge",
        "codec": "h264",
        "pix_fmt": "yuv420p",
        "gop": 2,
        "crf": 20,
        "status": "ok",
        "bytes": 1000,
        "psnr": 40.0,
        "load_ms": 1.0,
        "load_time_factor": 2.0,
        "load_times_ms": [0.9, 1.0, 1.1],
        "png_load_times_ms": [1.9, 2.0, 2.1],
        **changes,
    }
    factor, name = row["load_time_factor"], "{codec}-{pix_fmt}-{gop}-{crf}-{quality}".format(**row)
    derived = {
        "key": f"{row['run']}-{name}-{row['pattern']}",
        "path": name,
        "compression_factor": 10_000 / row["bytes"],
        "bits_per_pixel": row["bytes"] / 1000,
        "load_time_factor_low": 0.9 * factor,
        "load_time_factor_high": 1.1 * factor,
        "decoder_max_error": 0,
    }
    return EncodingRow(**row | derived | changes)
