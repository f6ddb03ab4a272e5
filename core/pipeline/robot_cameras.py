"""The pictures of one camera for a batch of rows, as LeRobot gives them: [..., C, H, W]."""

import io
import math
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
import torch

from ..base.errors import FramegaugeError, reason
from ..base.frames import MAX_PIXELS
from ..base.images import open_image, upright
from ..sources.corrections import corrected
from ..sources.lerobot.dataset import Dataset
from ..sources.lerobot.layout import Camera
from ..sources.lerobot.meta import MILLIMETRES
from ..sources.lerobot.videos import NO_FRAME, matched, open_video
from ..video.depth import CODES
from ..video.read.pool import ReaderPool
from ..video.read.reader import VideoReader
from ..video.resize import nearest, resized_for_training
from .batches import empty
from .robot_rows import Columns, Selection, StoredRows

_CHUNK = 4  # frames decoded at a time: they are still in the processor's cache for the next step
_WHITE, _TOP_CODE = np.float32(255), 4095


class Delivery(NamedTuple):
    size_wh: tuple[int, int] | None
    as_uint8: bool  # for colour videos only, as in LeRobot
    depth_unit: str
    colours: str | None
    turn: int | None


class Picture(NamedTuple):
    places: list[int]  # in the batch
    pixels: np.ndarray  # [H, W, C]: uint8 colour, or float32 depth
    origin: object  # for messages


class CameraLoader:
    def __init__(
        self,
        dataset: Dataset,
        rows: StoredRows,
        camera: Camera,
        delivery: Delivery,
        videos: ReaderPool[VideoReader],
    ) -> None:
        self._dataset, self._rows, self._camera = dataset, rows, camera
        self._delivery, self._videos = delivery, videos
        self._files: dict[int, str] = {}
        self._frames: dict[int, range | np.ndarray] = {}
        self._problems: dict[int, str | None] = {}
        self._has_warned = False

    def load(self, selection: Selection, is_sent: bool) -> torch.Tensor:
        camera, colours, turn = self._camera, self._delivery.colours, self._delivery.turn
        as_uint8 = self._delivery.as_uint8 and camera.is_video and not camera.is_depth
        pictures = self._from_videos(selection) if camera.is_video else self._from_images(selection)
        pictures = (one._replace(pixels=corrected(one.pixels, colours, turn)) for one in pictures)
        batch = batch_of(camera.key, pictures, selection, as_uint8, is_sent)
        # LeRobot drops the axis of time from a video's window of one frame.
        return batch[:, 0] if camera.is_video and selection.offsets.shape[1:] == (1,) else batch

    def _from_videos(self, selection: Selection) -> Iterator[Picture]:
        """Each file is visited once, and read forwards."""
        by_file: dict[str, list[tuple[int, list[int], list[int]]]] = {}
        for one in selection.by_episode():
            by_file.setdefault(self._file_of(one[0]), []).append(one)
        for file, samples in by_file.items():
            video, places_of = self._video(file), dict[int, list[int]]()
            for episode, places, offsets in samples:
                frames = self._frames_of(video, episode)
                for place, offset in zip(places, offsets, strict=True):
                    places_of.setdefault(int(frames[offset]), []).append(place)
                if NO_FRAME in places_of:
                    raise FramegaugeError(self._problems[episode])
            numbers = sorted(places_of)
            decoded = self._depths if self._camera.is_depth else _colours
            for number, pixels in zip(numbers, decoded(video, numbers), strict=True):
                yield Picture(places_of[number], pixels, video.path)

    def _file_of(self, episode: int) -> str:
        if episode not in self._files:
            self._files[episode] = self._dataset.layout.video_file(self._camera, episode)
        return self._files[episode]

    def _video(self, file: str) -> VideoReader:
        layout, size_wh = self._dataset.layout, self._delivery.size_wh
        return self._videos.get(
            (self._camera.key, file), lambda: open_video(layout.file(file), self._camera, size_wh)
        )

    def _frames_of(self, video: VideoReader, episode: int) -> range | np.ndarray:
        if episode not in self._frames:
            dataset, camera = self._dataset, self._camera
            times = self._rows.times(episode) or dataset.times(camera, episode, len(video))
            start = dataset.layout.start(camera, episode)
            frames, problem, note = matched(video, episode, times, start, dataset.layout.fps)
            if problem:
                self._problems[episode] = problem
            if note and not self._has_warned:
                self._has_warned = True
                warnings.warn(note, stacklevel=1)
            is_run = not problem and (np.diff(frames) == 1).all()
            self._frames[episode] = range(frames[0], frames[-1] + 1) if is_run else frames
        return self._frames[episode]

    def _depths(self, video: VideoReader, numbers: list[int]) -> Iterator[np.ndarray]:
        """From the stored codes: the reader's whole millimetres are too coarse for metres."""
        for number in numbers:
            coded: np.ndarray = video.samples(number).to_ndarray()
            stored: np.ndarray = video.facts.geometry.upright(coded)
            stored = nearest(stored, self._delivery.size_wh) if self._delivery.size_wh else stored
            if video.facts.pix_fmt == CODES:
                yield self._depth_of_code.take(stored, mode="clip")[..., None]
            else:
                yield self._in_unit(stored.astype(np.float32), "mm")[..., None]

    @cached_property
    def _depth_of_code(self) -> np.ndarray:
        """In PyTorch's float32, so that each is rounded as LeRobot rounds it."""
        near, far, shift, use_log = self._camera.scale
        low, high = (math.log(end + shift) if use_log else end for end in (near, far))
        spread = torch.arange(_TOP_CODE + 1.0) * ((high - low) / _TOP_CODE) + low
        metres = (spread.exp() - shift if use_log else spread).clamp(near, far)
        depths = metres if self._delivery.depth_unit == "m" else (1000 * metres).round()
        return np.asarray(depths.numpy(), np.float32)

    def _from_images(self, selection: Selection) -> Iterator[Picture]:
        places_of: dict[tuple[Columns, int], list[int]] = {}
        for place, cell in enumerate(selection.cells()):
            places_of.setdefault(cell, []).append(place)
        size_wh = self._delivery.size_wh
        for (table, row), places in places_of.items():
            origin = f"{table.path}#{row}"
            pixels = _image(table.value(self._camera.key, row), origin)
            if pixels.dtype == np.uint8:
                pixels = np.atleast_3d(pixels)
                pixels = resized_for_training(pixels[None], size_wh)[0] if size_wh else pixels
            else:
                depth = (nearest(pixels, size_wh) if size_wh else pixels).astype(np.float32)
                pixels = self._in_unit(depth, self._camera.info.get("depth_unit"))[..., None]
            yield Picture(places, pixels, origin)

    def _in_unit(self, depth: np.ndarray, unit: str | None) -> np.ndarray:
        """Where the dataset states no unit, LeRobot leaves the values as they are."""
        if unit not in MILLIMETRES or unit == self._delivery.depth_unit:
            return depth
        return np.asarray(depth * 1000 if unit == "m" else depth / 1000, np.float32)


def batch_of(
    key: str, pictures: Iterator[Picture], selection: Selection, as_uint8: bool, is_sent: bool
) -> torch.Tensor:
    """In the shape of the selection's `offsets`, and then [C, H, W]."""
    batch, first = None, None
    for picture in pictures:
        height, width, channels = picture.pixels.shape
        if batch is None or first is None:
            shape = (selection.offsets.size, channels, height, width)
            batch = empty(shape, torch.uint8 if as_uint8 else torch.float32, is_sent)
            first, out = picture, batch.numpy()
        elif picture.pixels.shape != first.pixels.shape:
            raise _unlike(key, first, picture)
        place, *repeats = picture.places
        _write_planes(picture.pixels, out[place])
        for repeat in repeats:
            out[repeat] = out[place]
    assert batch is not None
    return batch.view(*selection.offsets.shape, *batch.shape[1:])


def _colours(video: VideoReader, numbers: list[int]) -> Iterator[np.ndarray]:
    """Each is valid until the next is asked for."""
    room = np.empty((min(_CHUNK, len(numbers)), video.height, video.width, 3), np.uint8)
    for first in range(0, len(numbers), _CHUNK):
        chunk = numbers[first : first + _CHUNK]
        yield from video.read(chunk, out=room[: len(chunk)])


def _image(cell: object, origin: str) -> np.ndarray:
    """With the channels that it has."""
    content = cell.get("bytes") if isinstance(cell, dict) else cell
    if not content or not isinstance(content, bytes):
        raise FramegaugeError(f"{origin} holds no image, or only a path to one.")
    try:
        with open_image(io.BytesIO(content)) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has {image.width}×{image.height} pixels")
            is_indexed = image.mode in ("P", "1")
            return np.array(upright(image).convert("RGB") if is_indexed else upright(image))
    except Exception as error:  # Pillow's readers raise nearly anything on damaged files
        raise FramegaugeError(f"{origin} cannot be read: {reason(error)}.") from error


def _write_planes(pixels: np.ndarray, out: np.ndarray) -> None:
    if pixels.dtype != np.uint8:
        out[0] = pixels[..., 0]
    elif out.dtype == np.uint8:
        cv2.split(pixels, list(out))
    else:
        planes = np.empty(out.shape, np.uint8)
        cv2.split(pixels, list(planes))
        np.divide(planes, _WHITE, out=out)


def _unlike(key: str, *pictures: Picture) -> FramegaugeError:
    one, other = (
        "{1}×{0}×{2} in {origin}".format(*picture.pixels.shape, origin=picture.origin)
        for picture in pictures
    )
    is_size = pictures[0].pixels.shape[:2] != pictures[1].pixels.shape[:2]
    hint = " Give size=(width, height) to bring them to one size." if is_size else ""
    return FramegaugeError(f"The pictures of {key} differ: {one}, but {other}.{hint}")
