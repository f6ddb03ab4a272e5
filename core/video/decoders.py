"""Our reader and its peers behind one call: frame numbers in, uint8 [N, H, W, 3] out.

All use one thread, and the peers read only files that we wrote, which have a constant frame rate.
Neither holds for LeRobot's ways, which keep its threads and also read its files.
"""

import importlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import av
import cv2
import numpy as np

from ..base.errors import UnsupportedError, reason
from ..base.frames import Pixels
from .lerobot_decoding import as_in_a_worker, frame_times, frames_by_pyav, frames_by_torchcodec
from .pyav import ONE_THREAD
from .read.facts import video_facts
from .stills import StillsReader
from .stored import open_encoding

Read = Callable[[list[int]], Pixels]

_INSTALL = 'pip install ".[peers]" in the checkout'


@contextmanager
def _framegauge(path: Path) -> Iterator[Read]:
    with open_encoding(path) as reader:
        yield reader.read


@contextmanager
def _pyav(path: Path) -> Iterator[Read]:
    """Opens and seeks for every request, as LeRobot's study of 2024 did."""

    def read(indices: list[int]) -> Pixels:
        found, last = {}, max(indices)
        with av.open(str(path)) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            assert stream.guessed_rate is not None
            assert stream.time_base is not None
            frames_per_tick = stream.guessed_rate * stream.time_base
            container.seek(round(min(indices) / frames_per_tick), stream=stream)
            for frame in container.decode(stream):
                index = round((frame.pts or 0) * frames_per_tick)
                if index in indices:
                    found[index] = frame.to_ndarray(format="rgb24", **ONE_THREAD)
                if index >= last:
                    break
        return _stacked([found[index] for index in indices])

    yield read


@contextmanager
def _pyav_as_lerobot(path: Path) -> Iterator[Read]:
    times = frame_times(path)
    yield lambda indices: frames_by_pyav(path, [times[index] for index in indices])


def _pyav_still(file: Path) -> np.ndarray:
    with av.open(
        str(file), format="image2", container_options={"pattern_type": "none"}
    ) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return next(container.decode(video=0)).to_ndarray(format="rgb24", **ONE_THREAD)


@contextmanager
def _opencv(path: Path) -> Iterator[Read]:
    capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])

    def read(indices: list[int], lead: int = 0) -> Pixels:
        found, first = {}, max(0, min(indices) - lead)
        if capture.get(cv2.CAP_PROP_POS_FRAMES) != first:
            capture.set(cv2.CAP_PROP_POS_FRAMES, first)
        for index in range(first, max(indices) + 1):
            if not capture.grab():
                if lead:
                    raise UnsupportedError(f"OpenCV gives no frame {index} of it.")
                return read(indices, lead=16)  # its seek can overshoot the end of an HEVC file
            if index in indices:
                found[index] = cv2.cvtColor(capture.retrieve()[1], cv2.COLOR_BGR2RGB)
        return _stacked([found[index] for index in indices])

    try:
        yield read
    finally:
        capture.release()


def _opencv_still(file: Path) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB))


@contextmanager
def torchcodec_reader(path: Path, seek_mode: str = "exact") -> Iterator[Read]:
    decoder = _module("torchcodec.decoders").VideoDecoder(
        path, dimension_order="NHWC", num_ffmpeg_threads=1, seek_mode=seek_mode
    )

    def read(indices: list[int]) -> Pixels:
        if len(indices) == 1:  # its quickest call for the case
            return np.asarray(decoder[indices[0]].numpy())[None]
        return np.asarray(decoder.get_frames_at(indices).data.numpy())

    yield read


@contextmanager
def _torchcodec_as_lerobot(path: Path) -> Iterator[Read]:
    times = frame_times(path)
    # LeRobot has only MP4. In Matroska, approximate seeking can lose the last frame.
    seek_mode = "approximate" if path.suffix == ".mp4" else "exact"
    with path.open("rb") as file:  # LeRobot's reads pass through Python too
        decoder = _module("torchcodec.decoders").VideoDecoder(file, seek_mode=seek_mode)
        yield lambda indices: frames_by_torchcodec(decoder, [times[index] for index in indices])


def _torchcodec_still(file: Path) -> np.ndarray:
    decoders = _module("torchcodec.decoders")
    if not hasattr(decoders, "decode_image"):  # LeRobot allows far older ones than `peers` does
        raise UnsupportedError("torchcodec reads images from version 0.16 on.")
    return np.asarray(decoders.decode_image(file).permute(1, 2, 0).numpy())


@contextmanager
def _decord(path: Path) -> Iterator[Read]:
    if video_facts(path).codec == "av1":
        raise UnsupportedError("decord has no AV1 decoder.")
    reader = _module("decord").VideoReader(str(path), num_threads=1)
    yield lambda indices: np.asarray(reader.get_batch(indices).asnumpy())


@dataclass(frozen=True)
class Decoder:
    video: Callable[[Path], AbstractContextManager[Read]]
    still: Callable[[Path], np.ndarray] | None = None
    package: str | None = None  # an optional one that it needs
    as_lerobot: Callable[[Path], AbstractContextManager[Read]] | None = None  # in place of `video`


DECODERS = {
    "framegauge": Decoder(_framegauge),
    "pyav": Decoder(_pyav, _pyav_still, as_lerobot=_pyav_as_lerobot),
    "opencv": Decoder(_opencv, _opencv_still),
    "torchcodec": Decoder(
        torchcodec_reader, _torchcodec_still, "torchcodec", _torchcodec_as_lerobot
    ),
    "decord": Decoder(_decord, package="decord"),
}
LEROBOT_DECODERS = tuple(name for name, decoder in DECODERS.items() if decoder.as_lerobot)
DECODE_THREADS = 1  # while load times are taken
OURS = "framegauge"


@contextmanager
def reading_with(
    name: str, path: Path, size_wh: tuple[int, int], as_lerobot: bool = False
) -> Iterator[Read]:
    """Open an encoding with the named decoder; padding is cropped back to `size_wh`.

    With `as_lerobot`, the `LEROBOT_DECODERS` read video as LeRobot does, and return views.
    """
    decoder, (width, height) = DECODERS[name], size_wh
    if as_lerobot and decoder.as_lerobot and not path.is_dir():
        with decoder.as_lerobot(path) as read, as_in_a_worker():
            yield lambda indices: read(indices)[:, :height, :width]
        return
    if name == OURS or not path.is_dir():
        with decoder.video(path) as read:
            yield lambda indices: np.ascontiguousarray(read(indices)[:, :height, :width])
        return
    if (still := decoder.still) is None:
        raise UnsupportedError(f"{name} reads only video, not images.")
    files = StillsReader(path).files
    yield lambda indices: np.ascontiguousarray(_stacked([still(files[i]) for i in indices]))


@cache
def why_unavailable(name: str) -> str | None:
    """Tried in a child process, so that the caller does not pay for torch's memory."""
    package = DECODERS[name].package
    if package is None:
        return None
    if find_spec(package) is None:
        return _not_installed(package)
    script = f"import os, {package}; os._exit(0)"  # unloading torch takes half a second
    trial = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True)
    return _cannot_load(package) if trial.returncode else None


def _module(name: str) -> ModuleType:
    package = name.partition(".")[0]
    if name in sys.modules:
        return sys.modules[name]
    if find_spec(package) is None:
        raise UnsupportedError(_not_installed(package))
    try:
        module = importlib.import_module(name)
    except Exception as error:  # native libraries fail to load in many ways
        raise UnsupportedError(f"{_cannot_load(package)} {reason(error)}") from error
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
    return module


def _not_installed(package: str) -> str:
    return f"{package} is not installed; run {_INSTALL}."


def _cannot_load(package: str) -> str:
    hint = " It needs the system's FFmpeg libraries." if package == "torchcodec" else ""
    return f"{package} is installed but cannot be loaded.{hint}"


def _stacked(frames: list[np.ndarray]) -> Pixels:
    return frames[0][None] if len(frames) == 1 else np.stack(frames)
