"""A recording in LeRobot's terms, which a conversion writes and `RobotDataset` delivers."""

import re
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ...base.errors import FramegaugeError
from ...base.steps import Record
from ...base.text import counted, some
from ..episodes import require_episodes
from .recording import Recording

_FIELDS = {"observation.state": "state", "action": "action"}  # of `Steps`, by feature
_COUNTERS = ("frame_index", "episode_index", "index", "task_index")


class Pictured(NamedTuple):
    """A camera that has pictures in some episodes at least."""

    name: str  # in the recording
    stem: str  # of its features' names
    fillers: frozenset[int]  # the episodes that lack it

    @property
    def key(self) -> str:
        return f"observation.images.{self.stem}"

    @property
    def mask(self) -> str:
        return f"has_camera.{self.stem}"


class Episode(NamedTuple):
    number: int  # in the recording
    length: int
    marks: tuple[bool, ...]  # whether it has each camera that some episodes lack
    episode_index: int
    first: int  # of its rows, in the dataset
    task_index: int

    @property
    def stop(self) -> int:
        return self.first + self.length


class Schema(NamedTuple):
    fps: Fraction | None  # without it there is no timestamp
    features: dict[str, Record]  # those that are numbers, as info.json states them
    masks: list[str]  # the features that `Episode.marks` are of
    tasks: list[str]

    @property
    def stated_fps(self) -> float:
        """As info.json has it."""
        assert self.fps
        return self.fps.numerator if self.fps.denominator == 1 else float(self.fps)

    @property
    def row_bytes(self) -> int:
        """Of the recording's own numbers. The counters shrink to little."""
        own = (one for name, one in self.features.items() if name in _FIELDS)
        return sum(np.dtype(one["dtype"]).itemsize * one["shape"][0] for one in own)


def surveyed(
    recording: Recording,
    numbers: list[int],
    fps: Fraction | None,
    cameras: Iterable[Pictured],
    task: str | None,
    notes: list[str],
) -> tuple[Schema, list[Episode]]:
    """Reads all the numbers once, so that what cannot be one table fails before any encoding."""
    masks = {one.mask: one.fillers for one in cameras if one.fillers}
    columns = [_Column(recording, field) for field in _FIELDS.values()]
    tasks: dict[str, int] = {}
    episodes: list[Episode] = []
    untold = 0
    for index, number in enumerate(numbers):
        steps = recording.steps(number)
        for column in columns:
            column.add(number, getattr(steps, column.field))
        untold += not steps.task
        marks = tuple(number not in lacking for lacking in masks.values())
        first = episodes[-1].stop if episodes else 0
        task_index = tasks.setdefault(steps.task or task or "", len(tasks))
        episodes.append(Episode(number, recording.lengths[number], marks, index, first, task_index))
    features: dict[str, Record] = {}
    for name, column in zip(_FIELDS, columns, strict=True):
        notes += column.notes(name)
        features |= {name: column.feature()} if column.width else {}
    types = dict.fromkeys(masks, "bool") | ({"timestamp": "float32"} if fps else {})
    types |= dict.fromkeys(_COUNTERS, "int64")
    features |= {name: {"dtype": one, "shape": [1], "names": None} for name, one in types.items()}
    notes += _task_notes(task, untold, len(numbers))
    return Schema(fps, features, list(masks), list(tasks)), episodes


def _task_notes(task: str | None, untold: int, episodes: int) -> list[str]:
    where = "" if untold == episodes else f" for {untold:,} of {counted(episodes, 'episode')}"
    if untold and not task:
        return [
            f"The recording names no task{where}, so that is left empty. A policy that reads "
            "language needs one: give it with --task."
        ]
    if task and not untold:
        return ["Every episode names its own task, so --task is not used."]
    return [f"The recording names no task{where}. Only those get --task."] if task and where else []


class _Column:
    """What the action, or the state, is like in all episodes."""

    def __init__(self, recording: Recording, field: str) -> None:
        self._recording, self.field = recording, field
        self._first: tuple[int, str] | None = None  # an episode, and its numbers in words
        self._types: set[np.dtype] = set()
        self._not_finite = self.width = 0

    def add(self, episode: int, values: np.ndarray | None) -> None:
        words = "none"
        if values is not None and values.size:
            if values.dtype.itemsize > 8:
                raise FramegaugeError(
                    f"The {self.field} of {self._recording.path} is {values.dtype.name}, and a "
                    "LeRobot dataset holds numbers of at most 64 bits. Save it as float64."
                )
            kind = {"f": "float", "b": "boolean"}.get(values.dtype.kind, "integer")
            words, self.width = counted(values.shape[1], kind), values.shape[1]
            self._types.add(values.dtype)
            self._not_finite += values.size - int(np.isfinite(values).sum())
        self._first = first, first_words = self._first or (episode, words)
        if words != first_words:
            raise FramegaugeError(
                f"The {self.field} of {self._recording.path} is {first_words} in episode {first}, "
                f"but {words} in episode {episode}. A LeRobot dataset has one kind: choose with "
                "--episode."
            )

    def feature(self) -> Record:
        names = getattr(self._recording, f"{self.field}_names")
        return {"dtype": np.result_type(*self._types).name, "shape": [self.width], "names": names}

    def notes(self, name: str) -> list[str]:
        if not self.width:
            return [f"The recording has no {self.field}, so the dataset has no {name}."]
        if not self._not_finite:
            return []
        return [
            f"{name} has {counted(self._not_finite, 'value')} of NaN or infinity. The data keeps "
            "them, and the statistics leave them out."
        ]


def numbers_of(recording: Recording, schema: Schema, episode: Episode) -> dict[str, np.ndarray]:
    """[rows, columns] of each feature."""
    steps, frames = recording.steps(episode.number), np.arange(episode.length)
    counters = frames, episode.episode_index, episode.first + frames, episode.task_index
    values = {name: getattr(steps, field) for name, field in _FIELDS.items()}
    values |= zip(schema.masks, episode.marks, strict=True)
    values |= zip(_COUNTERS, counters, strict=True)
    values["timestamp"] = schema.fps and frames / float(schema.fps)
    columns = {}
    for name, feature in schema.features.items():
        columns[name] = numbers = np.empty(
            (episode.length, width := feature["shape"][0]), feature["dtype"]
        )
        numbers[:] = np.reshape(values[name], (-1, width))
    return columns


def episode_numbers(recording: Recording, named: Sequence[int], notes: list[str]) -> list[int]:
    """In the recording's order."""
    lengths, path = recording.lengths, recording.path
    require_episodes(path, lengths, named)
    asked = [number for number in lengths if number in named or not named]
    if not (numbers := [number for number in asked if lengths[number]]):
        raise FramegaugeError(f"Episode {asked[0]} of {path} has no frames.")
    if empty := [number for number in asked if not lengths[number]]:
        notes.append(f"Episodes without frames are left out: {some(empty)}.")
    if moved := next(((old, new) for new, old in enumerate(numbers) if old != new), None):
        notes.append(
            "LeRobot counts episodes from 0 without gaps, so {} becomes {}, and the rest follow "
            "in order.".format(*moved)
        )
    return numbers


def pictured(recording: Recording, names: Iterable[str], numbers: list[int]) -> list[Pictured]:
    """Those cameras, without any that is only filler in all these episodes."""
    cameras: dict[str, Pictured] = {}
    for name in names:
        fillers = frozenset(one for one in numbers if not recording.has_camera(name, one))
        if len(fillers) == len(numbers):
            continue
        # LeRobot takes no slash in a feature's name, which is also a folder's.
        stem = re.sub(r"[^\w.-]|\.$", "_", name)
        first = cameras.setdefault(stem.casefold(), Pictured(name, stem, fillers))
        if first.name != name:
            raise FramegaugeError(
                f"The cameras {first.name} and {name} of {recording.path} would both be called "
                f"{stem}. Choose one with --camera."
            )
    return list(cameras.values())


def camera_feature(size_wh: tuple[int, int], is_video: bool) -> Record:
    shape, names = [*size_wh[::-1], 3], ["height", "width", "channels"]
    return {"dtype": "video" if is_video else "image", "shape": shape, "names": names}
