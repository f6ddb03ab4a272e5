"""`RobotDataset`: whole samples of a LeRobot dataset, as `LeRobotDataset` gives them."""

import math
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any, SupportsIndex

import numpy as np
import torch

from ..base.errors import FramegaugeError, FrameIndexError
from ..base.steps import Record
from ..base.text import some
from ..sources.lerobot.dataset import Dataset
from ..sources.lerobot.layout import INFO
from ..sources.lerobot.meta import MILLIMETRES, Meta
from ..sources.lerobot.tables import is_numeric
from ..sources.lerobot.videos import TOLERANCE_SECONDS
from ..sources.opening import locate
from ..video.read.pool import ReaderPool
from ..video.read.reader import VideoReader
from ..video.sizes import exact_size
from .batches import samples_of
from .robot_cameras import CameraLoader, Delivery
from .robot_rows import Positions, Rows, Selection

Transform = Callable[[torch.Tensor], torch.Tensor]


class RobotDataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """One sample for each row, with the keys, shapes, types and values of `LeRobotDataset`.

    `delta_timestamps` maps a feature to seconds around the row: it gets an axis of time, and
    `KEY_is_pad` says where its episode's edge stands in. `episodes` and `cameras` narrow the
    dataset. With `size`, as (width, height), all cameras arrive at that size. `image_transforms`,
    `return_uint8` and `depth_output_unit` are LeRobot's. Each process keeps `max_open_files`
    videos open.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        delta_timestamps: Mapping[str, Sequence[float]] | None = None,
        *,
        episodes: Iterable[int] | None = None,
        cameras: Iterable[str] | None = None,
        size: tuple[int, int] | None = None,
        image_transforms: Transform | None = None,
        return_uint8: bool = False,
        depth_output_unit: str = "mm",
        max_open_files: int = 64,
    ) -> None:
        self.size = None if size is None else exact_size("size", size)
        if depth_output_unit not in MILLIMETRES:
            raise FramegaugeError(
                f"depth_output_unit is {depth_output_unit!r}; it must be mm or m."
            )
        if max_open_files < 1:
            raise FramegaugeError(f"max_open_files is {max_open_files}; it must be 1 or more.")
        self.set_image_transforms(image_transforms)
        self.episodes = None if episodes is None else _whole_numbers(episodes)
        self.repo_id, dataset = _opened(source)
        self.root, self.depth_output_unit = dataset.root, depth_output_unit
        keys, chosen = _cameras(dataset, cameras), _episodes(dataset, self.episodes)
        self.meta = meta = Meta(dataset, self.repo_id, keys, self.size, depth_output_unit)
        self.delta_timestamps = delta_timestamps
        self._steps = _steps(meta, delta_timestamps or {})
        columns = {key: one for key, one in meta.features.items() if key not in meta.video_keys}
        self._rows = rows = Rows(dataset, chosen, columns)
        self._tasks = meta.task_names if "task_index" in columns else None
        self.absolute_to_relative_idx: Mapping[int, int] | None = (
            None if self.episodes is None else Positions(dataset.lengths, rows)
        )
        delivery = Delivery(self.size, return_uint8, depth_output_unit)
        self._videos: ReaderPool[VideoReader] = ReaderPool(max_open_files)
        self._cameras = {
            key: CameraLoader(dataset, rows, dataset.layout.cameras[key], delivery, self._videos)
            for key in keys
        }
        for note in dataset.rows.notes(chosen):
            warnings.warn(note, stacklevel=2)

    @classmethod
    def for_lerobot(cls, **options: Any) -> Callable[..., "RobotDataset"]:
        """A stand-in for the class `LeRobotDataset`, which takes its arguments, and adds ours."""
        return partial(_from_lerobots_arguments, partial(cls, **options))

    @property
    def features(self) -> dict[str, Record]:
        return self.meta.features

    @property
    def fps(self) -> float:
        return self.meta.fps

    @property
    def num_frames(self) -> int:
        return len(self._rows)

    @property
    def num_episodes(self) -> int:
        return len(self._rows.episodes)

    def set_image_transforms(self, image_transforms: Transform | None) -> None:
        if not (image_transforms is None or callable(image_transforms)):
            raise FramegaugeError(f"image_transforms is {image_transforms!r}; it must be callable.")
        self.image_transforms = image_transforms

    def clear_image_transforms(self) -> None:
        self.image_transforms = None

    def close(self) -> None:
        """Release open files. A later read opens them again."""
        self._videos.close()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        return dict(self._samples([index], is_sent=False)[0])

    def __getitems__(self, indices: Sequence[SupportsIndex]) -> list[dict[str, Any]]:
        """A DataLoader asks for its whole batch in this way."""
        return self._samples(indices, is_sent=True) if len(indices) else []

    def __repr__(self) -> str:
        counts = f"{self.num_episodes:,} episodes, {len(self):,} samples"
        return f"<RobotDataset of {self.repo_id}: {counts}, {', '.join(self.features)}>"

    def _samples(self, indices: Sequence[SupportsIndex], is_sent: bool) -> list[dict[str, Any]]:
        numbers = np.array([self._checked(index) for index in indices])
        own = self._rows.select(numbers)
        windows = {steps: self._rows.select(numbers, np.array(steps)) for steps in self._windows}
        batch: dict[str, Any] = {}
        for key, feature in self.features.items():
            selection = windows[self._steps[key]] if key in self._steps else own
            if key in self._cameras:
                batch[key] = self._pictures(key, selection, is_sent)
            elif is_numeric(feature):
                batch[key] = torch.from_numpy(selection.numbers(key))
            else:
                batch[key] = [table.value(key, row) for table, row in selection.cells()]
        for key, steps in self._steps.items():
            batch[f"{key}_is_pad"] = torch.from_numpy(windows[steps].is_pad.copy())
        if self._tasks is not None:
            batch["task"] = list(map(self._task, own.numbers("task_index").ravel().tolist()))
        return samples_of(batch, len(numbers))

    @property
    def _windows(self) -> set[tuple[int, ...]]:
        return set(self._steps.values())

    def _pictures(self, key: str, selection: Selection, is_sent: bool) -> Any:
        if self.image_transforms is None or key in self.meta.depth_keys:
            return self._cameras[key].load(selection, is_sent)
        return list(map(self.image_transforms, self._cameras[key].load(selection, is_sent=False)))

    def _task(self, number: int) -> str:
        if not self._tasks or number not in self._tasks:
            raise FramegaugeError(f"A row of {self.root} has task {number}, which meta lacks.")
        return self._tasks[number]

    def _checked(self, index: SupportsIndex) -> int:
        number, count = operator.index(index), len(self)
        if not -count <= number < count:
            raise FrameIndexError(f"There is no sample {number}: they are 0 to {count - 1}.")
        return number % count


def _opened(source: str | os.PathLike[str]) -> tuple[str, Dataset]:
    if not isinstance(source, str | os.PathLike):
        raise FramegaugeError(f"source is {source!r}; it must be a path, a name or hf:owner/name.")
    place = locate(os.fspath(source))
    if not (place.path / INFO).is_file():
        raise FramegaugeError(
            f"{place.path} is no LeRobot dataset: it has no {INFO}. FrameDataset takes any source."
        )
    return place.name.removeprefix("hf:").partition("@")[0], Dataset(place.path)


def _whole_numbers(episodes: Iterable[int]) -> list[int]:
    try:
        return [operator.index(one) for one in episodes]
    except TypeError as error:
        raise FramegaugeError(f"episodes is {episodes!r}; it must list whole numbers.") from error


def _episodes(dataset: Dataset, wanted: list[int] | None) -> list[int]:
    """In the order of the rows, however they were listed."""
    known = dataset.lengths
    if unknown := [one for one in wanted or () if one not in known]:
        raise FramegaugeError(
            f"{dataset.root} has no episode {some(unknown)}: its episodes are {min(known)} to "
            f"{max(known)}."
        )
    chosen = known.keys() if wanted is None else set(wanted)
    if not any(known[one] for one in chosen):
        raise FramegaugeError(f"episodes is {wanted}, which leaves no frame of {dataset.root}.")
    return [one for one in known if one in chosen]


def _cameras(dataset: Dataset, wanted: Iterable[str] | None) -> list[str]:
    dataset.look_for_cameras(ask_hub=wanted is None)
    contents = dataset.contents
    names = contents.cameras if wanted is None else [wanted] if isinstance(wanted, str) else wanted
    if not isinstance(names, Iterable):
        raise FramegaugeError(f"cameras is {wanted!r}; it must list their names.")
    keys = list(dict.fromkeys(contents.camera(str(name)) for name in names))
    if absent := [key for key in keys if contents.cameras[key].is_absent]:
        there = [key for key, one in contents.cameras.items() if not one.is_absent]
        raise FramegaugeError(
            f"{dataset.root} has no pictures of {absent[0]}, which meta lists. For the others, "
            f"give cameras={there}."
        )
    for key in keys:
        dataset.check_camera(key)
    return keys


def _steps(meta: Meta, deltas: Mapping[str, Sequence[float]]) -> dict[str, tuple[int, ...]]:
    """Seconds as rows."""
    if not isinstance(deltas, Mapping):
        raise FramegaugeError(
            f"delta_timestamps is {deltas!r}; it must be like {{'action': [0, 1 / fps]}}."
        )
    steps = {}
    for key, given in deltas.items():
        feature = meta.features.get(key)
        if feature is None or not (key in meta.camera_keys or is_numeric(feature)):
            usable = [k for k, one in meta.features.items() if is_numeric(one)] + meta.camera_keys
            raise FramegaugeError(
                f"delta_timestamps names {key}, which is not one of {', '.join(usable)}."
            )
        seconds = given.tolist() if isinstance(given, np.ndarray | torch.Tensor) else given
        if not (isinstance(seconds, Sequence) and seconds):
            raise FramegaugeError(f"delta_timestamps of {key} is {given!r}; it must list seconds.")
        for one in seconds:
            if not _is_on_a_row(one, meta.fps):
                raise FramegaugeError(
                    f"delta_timestamps of {key} has {one!r}, no multiple of 1/{meta.fps} s."
                )
        steps[key] = tuple(round(one * meta.fps) for one in seconds)
    return steps


def _is_on_a_row(seconds: Any, fps: float) -> bool:
    if not (isinstance(seconds, Real) and abs(float(seconds)) < 1e9):
        return False
    return abs(math.remainder(float(seconds), 1 / fps)) <= TOLERANCE_SECONDS


def _from_lerobots_arguments(
    make: "partial[RobotDataset]",
    repo_id: str,
    root: str | os.PathLike[str] | None = None,
    episodes: Iterable[int] | None = None,
    *,
    revision: str | None = None,
    delta_timestamps: Mapping[str, Sequence[float]] | None = None,
    **others: Any,
) -> RobotDataset:
    shared = ("image_transforms", "return_uint8", "depth_output_unit")
    # These say how LeRobot decodes, which changes no sample.
    moot = ("video_backend", "tolerance_s", "video_decoder_cache_size")
    for name, value in others.items():
        if value and name not in (*shared, *moot) and (name, value) != ("repo_type", "dataset"):
            raise FramegaugeError(f"RobotDataset cannot stand in where {name} is {value!r}.")
    if root is None:
        recorded = import_module("lerobot.utils.constants").HF_LEROBOT_HOME / repo_id
        on_hub = f"hf:{repo_id}@{revision}" if revision else f"hf:{repo_id}"
        root = recorded if (recorded / INFO).is_file() else on_hub
    if delta_timestamps and (cameras := make.keywords.get("cameras")) is not None:
        # A policy with a history asks for it of every camera that is stored.
        dataset = _opened(root)[1]
        left_out = dataset.layout.cameras.keys() - set(_cameras(dataset, cameras))
        delta_timestamps = {k: one for k, one in delta_timestamps.items() if k not in left_out}
    options = {name: others[name] for name in shared if name in others}
    made = make(root, delta_timestamps, episodes=episodes, **options)
    made.repo_id = made.meta.repo_id = repo_id
    return made
