"""`RobotDataset`: whole samples of a robot's data, as `LeRobotDataset` gives them."""

import math
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import torch

from ..base.errors import FramegaugeError, FrameIndexError
from ..base.steps import Record
from ..sources.corrections import BGR
from ..sources.episodes import require_episodes
from ..sources.lerobot.dataset import Dataset
from ..sources.lerobot.layout import INFO
from ..sources.lerobot.meta import MILLIMETRES, Meta, StoredMeta
from ..sources.lerobot.source import LeRobotSource
from ..sources.lerobot.tables import is_numeric
from ..sources.lerobot.videos import TOLERANCE_SECONDS
from ..sources.opening import Place, locate, open_place
from ..sources.robot.meta import RecordingMeta
from ..sources.robot.source import RobotSource
from ..sources.source import SourceSpec
from ..video.read.pool import ReaderPool
from ..video.read.reader import VideoReader
from ..video.sizes import exact_size
from .batches import samples_of
from .robot_cameras import CameraLoader, Delivery
from .robot_recording import RecordingCamera, RecordingRows
from .robot_rows import Positions, Rows, Selection, StoredRows

Transform = Callable[[torch.Tensor], torch.Tensor]


class _Parts(NamedTuple):
    meta: Meta
    rows: Rows
    cameras: Mapping[str, CameraLoader | RecordingCamera]
    files: ReaderPool[VideoReader] | RobotSource
    notes: list[str]


class RobotDataset(torch.utils.data.Dataset):  # type: ignore[misc]
    """One sample for each row, with the keys, shapes, types and values of `LeRobotDataset`.

    `delta_timestamps` maps a feature to seconds around the row: it gets an axis of time, and
    `KEY_is_pad` says where its episode's edge stands in. `episodes` and `cameras` narrow the
    dataset. With `size`, as (width, height), all cameras arrive at that size. `image_transforms`,
    `return_uint8` and `depth_output_unit` are LeRobot's. Each process keeps `max_open_files`
    videos open.

    A robot recording gives the samples of the LeRobot dataset that it converts to. `colours`,
    `turn`, `keys` and `fps` are as for `open_source`; all that counts seconds needs a rate.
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
        colours: str | None = None,
        turn: int | None = None,
        keys: str | None = None,
        fps: Fraction | float | str | None = None,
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
        place, spec = _located(source, colours=colours, turn=turn, keys=keys, fps=fps)
        self.repo_id = place.name.removeprefix("hf:").partition("@")[0]
        self.root, self.depth_output_unit = place.path, depth_output_unit
        delivery = Delivery(self.size, return_uint8, depth_output_unit, spec.colours, spec.turn)
        if LeRobotSource.accepts(place.path):
            parts = self._of_lerobot(spec, cameras, delivery, max_open_files)
        else:
            parts = self._of_recording(place, spec, cameras, delivery)
        self.meta, self._rows, self._cameras, self._files, notes = parts
        self.delta_timestamps = delta_timestamps
        self._steps = _steps(self.meta, delta_timestamps or {})
        self._tasks = self.meta.task_names if "task_index" in self.features else None
        self.absolute_to_relative_idx: Mapping[int, int] | None = (
            None if self.episodes is None else Positions(self._rows)
        )
        for note in notes:
            warnings.warn(note, stacklevel=2)

    def _of_lerobot(
        self, spec: SourceSpec, cameras: Iterable[str] | None, delivery: Delivery, most_open: int
    ) -> _Parts:
        if spec.keys:
            raise FramegaugeError(f"{self.root} is no robot recording, which keys is for.")
        dataset = Dataset(self.root)
        keys, chosen = _cameras(dataset, cameras), self._chosen(dataset.lengths)
        is_bgr = spec.colours == BGR
        meta = StoredMeta(dataset, self.repo_id, keys, self.size, delivery.depth_unit, is_bgr)
        columns = {key: one for key, one in meta.features.items() if key not in meta.video_keys}
        rows, videos = StoredRows(dataset, chosen, columns), ReaderPool[VideoReader](most_open)
        loaders = {
            key: CameraLoader(dataset, rows, dataset.layout.cameras[key], delivery, videos)
            for key in keys
        }
        notes = dataset.rows.notes(chosen)
        if spec.fps and spec.fps != dataset.layout.fps:
            notes = [*notes, f"{self.root} has a rate of its own ({meta.fps}), so fps is not used."]
        return _Parts(meta, rows, loaders, videos, notes)

    def _of_recording(
        self, place: Place, spec: SourceSpec, cameras: Iterable[str] | None, delivery: Delivery
    ) -> _Parts:
        with open_place(place, spec) as source:
            assert isinstance(source, RobotSource)
            meta = RecordingMeta(source, self.repo_id, _names(cameras), self.size)
        rows = RecordingRows(meta, self._chosen(meta.lengths))
        loaders = {key: RecordingCamera(meta, key, delivery) for key in meta.camera_keys}
        return _Parts(meta, rows, loaders, source, meta.notes)

    def _chosen(self, known: Mapping[int, int]) -> list[int]:
        """In the order of the rows, however they were listed."""
        wanted = self.episodes
        require_episodes(self.root, known, wanted or ())
        chosen = known.keys() if wanted is None else set(wanted)
        if not any(known[one] for one in chosen):
            raise FramegaugeError(f"episodes is {wanted}, which leaves no frame of {self.root}.")
        return [one for one in known if one in chosen]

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
        self._files.close()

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


def _located(source: str | os.PathLike[str], **options: object) -> tuple[Place, SourceSpec]:
    if not isinstance(source, str | os.PathLike):
        raise FramegaugeError(f"source is {source!r}; it must be a path, a name or hf:owner/name.")
    place = locate(os.fspath(source))
    if not (LeRobotSource.accepts(place.path) or RobotSource.accepts(place.path)):
        raise FramegaugeError(
            f"{place.path} is no LeRobot dataset: it has no {INFO}. Nor is it a robot recording. "
            "FrameDataset takes any source."
        )
    return place, place.completed(SourceSpec.model_validate({"location": "", **options}))


def _names(cameras: Iterable[str] | None) -> list[str] | None:
    if not (cameras is None or isinstance(cameras, Iterable)):
        raise FramegaugeError(f"cameras is {cameras!r}; it must list their names.")
    return (
        None if cameras is None else [cameras] if isinstance(cameras, str) else [*map(str, cameras)]
    )


def _whole_numbers(episodes: Iterable[int]) -> list[int]:
    try:
        return [operator.index(one) for one in episodes]
    except TypeError as error:
        raise FramegaugeError(f"episodes is {episodes!r}; it must list whole numbers.") from error


def _cameras(dataset: Dataset, wanted: Iterable[str] | None) -> list[str]:
    dataset.look_for_cameras(ask_hub=wanted is None)
    contents, names = dataset.contents, _names(wanted)
    keys = list(dict.fromkeys(map(contents.camera, contents.cameras if names is None else names)))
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
    path = _located(root)[0].path
    cameras = make.keywords.get("cameras")
    if delta_timestamps and cameras is not None and LeRobotSource.accepts(path):
        # A policy with a history asks for it of every camera that is stored.
        dataset = Dataset(path)
        left_out = dataset.layout.cameras.keys() - set(_cameras(dataset, cameras))
        delta_timestamps = {k: one for k, one in delta_timestamps.items() if k not in left_out}
    options = {name: others[name] for name in shared if name in others}
    made = make(root, delta_timestamps, episodes=episodes, **options)
    made.repo_id = made.meta.repo_id = repo_id
    return made
