"""The original frames of a run, kept as the PNGs that are also its baseline.

With them, and a video's own samples, a run resumes and compares after its source is gone.
"""

import hashlib
import json
import shutil
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from ....base.atomic import publish, publishing, remove
from ....base.errors import FramegaugeError, reason
from ....base.frames import Pixels
from ....base.workspace import disk_bytes
from ....runs.inputs import InputChangedError
from ....runs.store import SCRATCH_SUFFIX
from ....sources.images import ImageSource
from ....sources.opening import open_spec
from ....sources.source import FALLBACK_FPS, THREE_CHANNEL, Source
from ....video.depth import DepthScale
from ....video.encode.samples import Samples, load_samples, save_samples
from ....video.encoding import Encoding
from ....video.resize import resized
from ....video.resized_frames import ResizedFrames
from ....video.stills import PNG, StillsReader, write_stills
from ..spec import ReferenceFacts, Subject, seen_wh
from .regions import FrameBoxes, RegionErrors

ORIGINAL = "original"
_FACTS, _BOXES = "source.json", "boxes.json"
_SAMPLES = "samples.nut"
_COPY = ORIGINAL, _BOXES, _SAMPLES
_NEEDED_FACTS = {"path", "fingerprint", "png_bytes"}
_RAW_LIMIT_BYTES = 4 << 30
_FRAMES_PER_STEP = 24


class Reference:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.facts: ReferenceFacts = _read(folder / _FACTS, dict)
        self.pngs = StillsReader(folder / ORIGINAL)
        self.size_wh = self.pngs.width, self.pngs.height
        self.seen_wh = seen_wh(self.facts)
        self.seen = ResizedFrames(self.pngs, self.seen_wh)
        self.fps = Fraction(self.facts["fps_fraction"] or FALLBACK_FPS)
        # With it, the frames are depth maps.
        self.depth = DepthScale(*self.facts["depth_scale"]) if "depth_scale" in self.facts else None

    def __len__(self) -> int:
        return len(self.pngs)

    def seen_wh_of(self, size_wh: Sequence[int]) -> tuple[int, int]:
        """For another camera's or clip's frames, which may have a size of their own."""
        return self.seen_wh if "train_wh" in self.facts else (size_wh[0], size_wh[1])

    def regions(self) -> RegionErrors | None:
        """For a source with sonar channels or labels, a fresh count of their errors."""
        boxes, by_channel = (
            seen_boxes(self.folder, self.facts),
            self.facts.get("view") == THREE_CHANNEL,
        )
        return RegionErrors(boxes, by_channel) if boxes or by_channel else None

    @property
    def samples(self) -> Samples | None:
        return load_samples(self.folder / _SAMPLES) if "sample_format" in self.facts else None

    def drop_samples(self) -> None:
        """Once all is encoded. Until then they stay, for a run that resumes without its source."""
        remove(self.folder / _SAMPLES)

    def frames_at(self, size_wh: tuple[int, int]) -> Iterator[Pixels]:
        """From a raw copy, which is deleted when a run stops and made again on first use."""
        path, frames = _raw_path(self.folder, size_wh), self._resized(size_wh)
        if not self.depth and not path.exists():
            with _raw_copy(self.folder, size_wh, len(self)) as raw:
                if raw:
                    raw.writelines(pixels.data for pixels in frames)
        return self._raw_frames(path, size_wh) if path.exists() else frames

    def _resized(self, size_wh: tuple[int, int]) -> Iterator[Pixels]:
        path = _raw_path(self.folder, self.size_wh)
        whole = self._raw_frames(path, self.size_wh) if path.exists() else self.pngs
        return (resized(pixels, size_wh) for pixels in whole)

    def _raw_frames(self, path: Path, size_wh: tuple[int, int]) -> Iterator[Pixels]:
        with path.open("rb", buffering=0) as raw:
            for _ in range(len(self)):
                pixels = np.empty((size_wh[1], size_wh[0], 3), np.uint8)
                if raw.readinto(pixels.data) != pixels.size:
                    raise FramegaugeError(f"{path} is cut off.")
                yield pixels


def _raw_path(folder: Path, size_wh: tuple[int, int]) -> Path:
    return folder / f"{ORIGINAL}-{size_wh[0]}x{size_wh[1]}{SCRATCH_SUFFIX}"


@contextmanager
def _raw_copy(folder: Path, size_wh: tuple[int, int], frames: int) -> Iterator[BinaryIO | None]:
    """Where there is room. Every encoding reads all frames twice, and PNGs are slow to read."""
    folder.mkdir(parents=True, exist_ok=True)
    room = min(_RAW_LIMIT_BYTES, shutil.disk_usage(folder).free // 4)
    if 3 * size_wh[0] * size_wh[1] * frames >= room:
        yield None
        return
    with publishing(_raw_path(folder, size_wh)) as draft, draft.open("wb") as raw:
        yield raw


def originals_of(encoded: Path) -> Path:
    """The folder of PNGs that an encoding was made from."""
    return encoded.with_name(ORIGINAL)


def saved_boxes(folder: Path) -> FrameBoxes | None:
    return _read(path, list) if (path := folder / _BOXES).exists() else None


def seen_boxes(folder: Path, facts: ReferenceFacts) -> FrameBoxes | None:
    """In pixels of the frames as they are scored."""
    scale = np.tile(np.divide(seen_wh(facts), (facts["width"], facts["height"])), 2)
    boxes = saved_boxes(folder)
    return boxes and [one and (scale * one).tolist() for one in boxes]


def boxes_of(source: Source) -> FrameBoxes | None:
    boxes = [source.boxes(index) for index in range(len(source))] if source.spec.labels else []
    return [None if one is None else one.round(3).tolist() for one in boxes] or None


def prepare_reference(
    subject: Subject, folder: Path, encodings: Sequence[Encoding], train_wh: tuple[int, int] | None
) -> Generator[float, None, None]:
    """Copy the window's frames unless that is done, yielding the share finished."""
    if (folder / _FACTS).exists():
        has_changed = yield from _checked_for_change(subject, folder)
        is_used = {path.name for path in folder.iterdir()} - set(_own_files(folder))
        if is_used or not has_changed:
            return
    with open_spec(subject.source, subject.name) as source:
        for name in _own_files(folder):  # an earlier attempt's may be of other frames
            remove(folder / name)
        _refuse_two_states(source, folder)
        readings = [(1 << 16) - 1, 1]
        source.require_uniform()
        fingerprint = _new_fingerprint(source)

        def copied(indices: range, raw: BinaryIO | None) -> Iterator[tuple[int, Pixels]]:
            for index in indices:
                pixels = _frame_of_one_size(source, index, subject.as_depth)
                fingerprint.update(pixels.data)
                if raw:
                    raw.write(pixels.data)
                if subject.as_depth:
                    readings[:] = (
                        int(pixels.min(where=pixels > 0, initial=readings[0])),
                        int(pixels.max(initial=readings[1])),
                    )
                yield index, pixels

        size_wh = source.width, source.height
        with nullcontext() if subject.as_depth else _raw_copy(folder, size_wh, len(source)) as raw:
            for first in range(0, len(source), _FRAMES_PER_STEP):
                yield first / len(source)
                step = range(first, min(first + _FRAMES_PER_STEP, len(source)))
                write_stills(copied(step, raw), PNG, folder / ORIGINAL)
        if boxes := boxes_of(source):
            publish(folder / _BOXES, json.dumps(boxes))
        facts = cast(ReferenceFacts, source.describe())
        facts["fingerprint"] = fingerprint.hexdigest()
        if train_wh:
            facts["train_wh"] = list(train_wh)
        facts["png_bytes"] = disk_bytes(folder / ORIGINAL)
        facts["is_png"] = isinstance(source, ImageSource) and all(
            name.lower().endswith(".png") for name in source.names
        )
        if (pieces := source.in_videos(range(len(source)))) and pieces[0][0].facts.lossy:
            facts["gop"] = int(np.diff(pieces[0][0].keyframes).max(initial=0))
        samples = source.samples(range(len(source)))
        if samples and any(map(samples.format.fits, encodings)):
            with publishing(folder / _SAMPLES) as draft:
                save_samples(samples, draft)
            facts["sample_format"] = asdict(samples.format)
        if subject.as_depth and source.depth_scale:
            facts["depth_scale"], facts["depth_blank"] = (
                list(source.depth_scale),
                source.depth_blank,
            )
            facts["depth_range"], facts["warnings"] = readings, []
    publish(folder / _FACTS, json.dumps(facts))


def _own_files(folder: Path) -> list[str]:
    return [_FACTS, *_COPY, *(one.name for one in folder.glob(f"{ORIGINAL}*{SCRATCH_SUFFIX}"))]


def _checked_for_change(subject: Subject, folder: Path) -> Generator[float, None, bool]:
    """Notes in the facts whether the source gives other frames. One that is gone does not."""
    facts, boxes = _read(folder / _FACTS, dict), saved_boxes(folder)
    if facts.get("revision"):  # a commit on the hub cannot change
        return False
    with suppress(FramegaugeError, OSError), open_spec(subject.source, subject.name) as source:
        fingerprint = _new_fingerprint(source)
        for index in range(len(source)):
            if index % _FRAMES_PER_STEP == 0:
                yield index / len(source)
            fingerprint.update(_frame_of_one_size(source, index, subject.as_depth).data)
        has_changed = (fingerprint.hexdigest(), boxes_of(source)) != (facts["fingerprint"], boxes)
        if has_changed != facts.get("has_changed", False):
            publish(folder / _FACTS, json.dumps(facts | {"has_changed": has_changed}))
        return bool(has_changed)
    return False


def _refuse_two_states(source: Source, folder: Path) -> None:
    """A dataset's cameras and episodes are compared with each other."""
    for file in folder.parent.glob(f"*/{_FACTS}"):
        if (other := _read(file, dict)).get("has_changed") and other["path"] == str(source.path):
            raise InputChangedError(source.path)


def _new_fingerprint(source: Source) -> "hashlib._Hash":
    return hashlib.sha256(f"{source.width}x{source.height}".encode())


def _read(path: Path, kind: type) -> Any:
    try:
        if not isinstance(stored := json.loads(path.read_bytes()), kind):
            raise ValueError(f"it holds no {kind.__name__}")
        if isinstance(stored, dict) and (missing := _NEEDED_FACTS - stored.keys()):
            raise ValueError(f"{min(missing)} is missing")
    except ValueError as error:
        raise FramegaugeError(f"{path} is damaged: {reason(error)}.") from error
    return stored


def _frame_of_one_size(source: Source, index: int, as_depth: bool) -> Pixels:
    pixels: Pixels = np.ascontiguousarray(source.depth(index) if as_depth else source[index])
    if pixels.shape[:2] != (source.height, source.width):
        raise FramegaugeError(
            f"Frame {source.window[index]} of {source.path} is "
            f"{pixels.shape[1]}×{pixels.shape[0]}, not {source.width}×{source.height}. "
            "Encoding needs frames of one size."
        )
    return pixels
