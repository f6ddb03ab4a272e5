"""A recording whose cameras and numbers are arrays, in HDF5, Zarr or NumPy files."""

import math
import posixpath
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...base import forks
from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...base.text import counted, some
from ..episodes import CameraFacts
from . import pictures
from .arrays import MAX_BYTES, MAX_STEPS, Array, ArrayFile
from .blocks import BLOCK_BYTES, blocks
from .columns import column_names, episode_numbers, joined, short_names
from .keys import Keys
from .layouts import (
    ALOHA,
    LIBERO,
    NAMED,
    NUMPY,
    ROBOMIMIC,
    groups_of,
    layout_of,
    task_of,
    with_pictures,
)
from .recording import Recording, Steps

_MOST_OPEN_FILES, _MOST_KEPT_ARRAYS = 16, 256
_RANGE_SAMPLES = 3  # frames that say whether values run to 1 or to 255
_MOST_RANGE_SAMPLES = 100  # that are looked at for so many which are not black
_OPENCV_NOTE = (
    "Pictures that were handed to OpenCV's encoder as RGB come back with red and blue swapped. If "
    "they look so, set --colours to bgr."
)


class _Episode(NamedTuple):
    file: ArrayFile
    group: str
    rows: range
    total: int  # of its arrays' rows


class _Camera(NamedTuple):
    key: str
    size_hw: tuple[int, int]
    lossy_format: str | None
    is_encoded: bool


class ArrayRecording(Recording):
    """The first file gives the layout, and all episodes are held to the first one's arrays."""

    def __init__(self, path: Path, files: Sequence[ArrayFile], named: Keys) -> None:
        self.path, self._ranges = path, dict[str, pictures.Range]()
        self._after_fork()
        self._forms: dict[str, tuple[str, str]] = {}
        self._first_names: set[str] | None = None
        self._latecomers: dict[str, str] = {}  # what the first episode lacks, and where it is
        given, files = files, with_pictures(files, named)
        self._strays = sorted(one.path.name for one in set(given) - set(files))
        with closing(self), closing(files[0]):
            layout = layout_of(files[0], named)
            self.format, self._keys, self.fps, self.colours, self.turn, self._notes = layout[:6]
            self._swapped = layout.swapped
            episodes = [one for file in files for one in self._episodes_in(file)]
            if not (first := next((one for one in episodes if one.rows), None)):
                raise FramegaugeError(f"{path} has no frames.")
            self._episodes = dict(zip(self._numbers(episodes), episodes, strict=True))
            self.lengths = {number: len(one.rows) for number, one in self._episodes.items()}
            self._cameras, self.cameras = dict[str, _Camera](), {}
            for name, key in zip(short_names(self._keys.camera), self._keys.camera, strict=True):
                self._add_camera(name, key, first)
            if self.format != ALOHA and any(one.is_encoded for one in self._cameras.values()):
                self.colour_notes = (_OPENCV_NOTE,)
            self.action_names = self._column_names(first, self._keys.action)
            self.state_names = self._column_names(first, self._keys.state)

    def frames(self, camera: str, episode: int, offsets: Sequence[int]) -> Pixels:
        facts, one = self._cameras[camera], self._episodes[episode]
        array, rows = self._array(one, facts.key), [one.rows[offset] for offset in offsets]
        out = np.empty((len(rows), *facts.size_hw, 3), np.uint8)
        if facts.is_encoded:
            for places, files in self._pieces(array, rows):
                for place, content in zip(places, files, strict=True):
                    label = f"Frame {rows[place]} in {array.label}"
                    pictures.decode(bytes(content), out[place], label)
            return out[..., ::-1].copy() if facts.key in self._swapped else out
        white = 255 if array.dtype == np.uint8 else self._range(camera).white
        convert = partial(pictures.as_pixels, white=white, label=array.label)
        for places, pixels in self._pieces(array, rows, convert):
            if places == list(range(len(rows))):
                return pixels
            out[places] = pixels
        return out

    def steps(self, episode: int) -> Steps:
        one = self._episodes[episode]
        action, state = (
            joined([self._numbers_of(one, key) for key in keys], one.file.path)
            for keys in (self._keys.action, self._keys.state)
        )
        return Steps(action, state, task_of(self._used(one.file), one.group, self.format))

    def stored_bytes(self, camera: str, episode: int) -> int:
        one = self._episodes[episode]
        if not one.rows:
            return 0
        array = self._array(one, self._cameras[camera].key)
        return array.stored_bytes(one.rows.start, one.rows.stop)

    def files(self, episode: int) -> list[Path]:
        one, keys = self._episodes[episode], self._keys
        if not one.file.path.is_dir():
            return [one.file.path]
        arrays = (self._array(one, key) for key in (*keys.camera, *keys.action, *keys.state))
        return [
            path for array in arrays for path in array.chunk_files(one.rows.start, one.rows.stop)
        ]

    def lossy_format(self, camera: str) -> str | None:
        return self._cameras[camera].lossy_format

    def gaps(self, cameras: Sequence[str]) -> list[str]:
        keys = *(self._cameras[name].key for name in cameras), *self._keys.action, *self._keys.state
        notes = [note for key in dict.fromkeys(keys) if (note := self._gap_in(key))]
        if self._strays:
            notes.append(f"Files without pictures are left out: {some(self._strays)}.")
        if late := self._latecomers:
            notes.append(
                f"What the first episode lacks is left out: {some(list(late))}, as in "
                f"{next(iter(late.values()))}."
            )
        return notes

    def notes(self) -> list[str]:
        notes = list(self._notes)
        if not self._keys.action and self.format != NUMPY:
            notes.append(
                f"{self.path.name} stores no action, and none is made up. To take one of its "
                "arrays for that, set --keys to action=NAME."
            )
        for name, camera in self._cameras.items():
            array = self._array(next(self._filled()), camera.key)
            if not camera.is_encoded and array.dtype.kind == "f":
                white, is_exact = self._range(name)
                if white == 1 or not is_exact:
                    how = "scaled" if is_exact else "rounded"
                    notes.append(f"{name} is {array.dtype} from 0 to {white}, {how} to 8 bits.")
            if array.shape[1:] in ((*camera.size_hw, 4), (4, *camera.size_hw)):
                notes.append(f"{name} has a fourth channel, which is dropped.")
        return notes

    def close(self) -> None:
        blocks.forget(self._owner)
        with self._lock:
            self._arrays.clear()
            while self._open:
                self._open.popitem()[0].close()

    def _gap_in(self, key: str) -> str | None:
        if (blank := self._array(next(self._filled()), key).blank) is None:
            return None
        counts = {
            number: count
            for number, one in self._episodes.items()
            if one.rows
            and (count := self._array(one, key).unstored_rows(one.rows.start, one.rows.stop))
        }
        if not counts:
            return None
        return (
            f"{key} lacks chunks for {counted(sum(counts.values()), 'step')}, in episode "
            f"{some(list(counts))}, and they are read as {blank:g}. Zarr stores no chunk that "
            "holds only that, but an unfinished copy looks the same."
        )

    def _episodes_in(self, file: ArrayFile) -> list[_Episode]:
        keys, episodes = self._keys, []
        with closing(file):
            for group in groups_of(file, "".join(keys.episodes)):
                first, *others = (
                    self._checked(file, group, key)
                    for key in (*keys.camera, *keys.action, *keys.state)
                )
                self._note_latecomers(file, group)
                total = first.shape[0]
                for other in others:
                    _require_rows(other, total, f"{first.label} has")
                ends = _ends(file, keys.episode_ends[0], first) if keys.episode_ends else [total]
                episodes += [_Episode(file, group, range(*r), total) for r in pairwise([0, *ends])]
        if not episodes:
            raise FramegaugeError(f"{file.path} has no episodes.")
        if (longest := max(one.rows.stop - one.rows.start for one in episodes)) > MAX_STEPS:
            raise FramegaugeError(
                f"{file.path} has an episode of {longest:,} steps; the limit is {MAX_STEPS:,}."
            )
        return episodes

    def _note_latecomers(self, file: ArrayFile, group: str) -> None:
        """Beside the cameras and at the top, where one more camera or an action would lie."""
        parents = {"", *map(posixpath.dirname, self._keys.camera)}
        names = {
            posixpath.join(parent, name)
            for parent in parents
            for name in file.children(posixpath.join(group, parent).rstrip("/"))
        }
        self._first_names = self._first_names or names
        for name in sorted(names - self._first_names):
            self._latecomers.setdefault(
                name, f"{group} of {file.path.name}" if group else file.path.name
            )

    def _checked(self, file: ArrayFile, group: str, key: str) -> Array:
        name = f"{group}/{key}" if group else key
        if (array := file.array(name)) is None:
            raise FramegaugeError(f"{file.path} lacks {name}, which the first episode has.")
        form = _form(array, key in self._keys.camera)
        expected, label = self._forms.setdefault(key, (form, array.label))
        if form != expected:
            raise FramegaugeError(f"{array.label} holds {form}, but {label} holds {expected}.")
        return array

    def _numbers(self, episodes: list[_Episode]) -> list[int]:
        """Those of demo_N and episode_N.hdf5."""
        if self._keys.episode_ends or self.format not in (ALOHA, ROBOMIMIC, LIBERO, NAMED):
            return list(range(len(episodes)))
        is_counted = self.format == NAMED and not self._keys.episodes
        return episode_numbers(
            ["" if is_counted else e.group or e.file.path.stem for e in episodes]
        )

    def _add_camera(self, name: str, key: str, first: _Episode) -> None:
        array = self._array(first, key)
        array.stored_bytes(0, 1)  # which raises if its shape is only a claim
        if is_encoded := pictures.is_encoded(array):
            size, lossy = pictures.file_facts(
                bytes(array.read(0, 1)[0]), f"Frame 0 in {array.label}"
            )
            stored_as = lossy or "lossless files"
        else:
            size, lossy = pictures.size_hw(array), array.lossy_format
            stored_as = ", ".join(filter(None, [array.dtype.name, array.compression]))
        self._cameras[name] = _Camera(key, size, lossy, is_encoded)
        self.cameras[name] = CameraFacts(False, [*size, 3], stored_as)

    def _column_names(self, first: _Episode, keys: Sequence[str]) -> list[str] | None:
        return column_names({key: math.prod(self._array(first, key).shape[1:]) for key in keys})

    def _numbers_of(self, episode: _Episode, key: str) -> np.ndarray:
        array, rows = self._array(episode, key), episode.rows
        if len(rows) * array.row_bytes > MAX_BYTES:
            raise FramegaugeError(f"{array.label} has over 1 GiB of numbers for one episode.")
        if len(rows) == episode.total:
            return array.read(rows.start, rows.stop)
        parts = [stored for _, stored in self._pieces(array, rows)]
        return np.concatenate(parts) if parts else np.empty((0, *array.shape[1:]), array.dtype)

    def _pieces(
        self,
        array: Array,
        rows: Sequence[int],
        convert: Callable[[np.ndarray], Pixels] | None = None,
    ) -> Iterator[tuple[list[int], np.ndarray]]:
        """Some places among the `rows` and their values at a time, reading each chunk once."""
        most = max(1, BLOCK_BYTES // max(1, array.row_bytes))
        size, order = min(array.rows_together, most), sorted(range(len(rows)), key=rows.__getitem__)

        def read(start: int, stop: int) -> np.ndarray:
            stored = array.read(start, min(stop, array.shape[0]))
            return stored if convert is None else convert(stored)

        if size == 1:  # runs of neighbours, in one read each
            runs = groupby(enumerate(order), lambda at: (rows[at[1]] - at[0], at[0] // most))
            for _, run in runs:
                places = [place for _, place in run]
                yield places, read(rows[places[0]], rows[places[-1]] + 1)
            return
        for start, group in groupby(order, lambda place: rows[place] // size * size):
            places = list(group)
            make = partial(read, start, start + size)
            block = blocks.get(self._owner, (array.label, convert is None, start), make)
            yield places, block[[rows[place] - start for place in places]]

    def _range(self, camera: str) -> pictures.Range:
        if camera not in self._ranges:
            key = self._cameras[camera].key
            frames = (self._array(one, key).read(row, row + 1) for one, row in self._spread())
            self._ranges[camera] = pictures.range_of(islice(filter(np.any, frames), _RANGE_SAMPLES))
        return self._ranges[camera]

    def _spread(self) -> Iterator[tuple[_Episode, int]]:
        """Rows of episodes, each far from those before it: steps of the golden ratio."""
        episodes = list(self._filled())
        for turn in range(_MOST_RANGE_SAMPLES):
            number, within = divmod((0.5 + turn * 0.618034) % 1 * len(episodes), 1)
            one = episodes[int(number)]
            yield one, one.rows[int(within * len(one.rows))]

    def _filled(self) -> Iterator[_Episode]:
        return (one for one in self._episodes.values() if one.rows)

    def _array(self, episode: _Episode, key: str) -> Array:
        place = self._used(episode.file), episode.group, key
        if (array := self._arrays.get(place)) is None:
            array = self._checked(*place)
            _require_rows(array, episode.total, "when it was opened it had")
            if len(self._arrays) >= _MOST_KEPT_ARRAYS:
                self._arrays.clear()
            self._arrays[place] = array
        return array

    def _used(self, file: ArrayFile) -> ArrayFile:
        with self._lock:
            self._open[file] = None
            self._open.move_to_end(file)
            if len(self._open) > _MOST_OPEN_FILES:
                self._open.popitem(last=False)[0].close()
        return file

    def _after_fork(self) -> None:
        self._lock, self._owner = threading.Lock(), vars(self).get("_owner", object())
        self._open: OrderedDict[ArrayFile, None] = OrderedDict()
        self._arrays: dict[tuple[ArrayFile, str, str], Array] = {}
        forks.watch(self)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("_lock", "_open", "_arrays")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._after_fork()


def _form(array: Array, is_camera: bool) -> str:
    """What must be the same in every episode, in words."""
    if is_camera and pictures.is_encoded(array):
        if array.row_bytes > MAX_BYTES:
            raise FramegaugeError(f"{array.label} has over 1 GiB for one picture.")
        return "encoded pictures"
    if is_camera:
        height, width = pictures.size_hw(array)
        return f"frames of {width}×{height} in {array.dtype.name}"
    if not array.shape or array.dtype.kind not in "biuf":
        raise FramegaugeError(f"{array.label} does not hold numbers for each step.")
    return f"{math.prod(array.shape[1:]):,} numbers a step"


def _require_rows(array: Array, count: int, whose: str) -> None:
    if array.shape[0] != count:
        raise FramegaugeError(
            f"The lengths differ: {array.label} has {array.shape[0]:,} steps, "
            f"but {whose} {count:,}."
        )


def _ends(file: ArrayFile, key: str, camera: Array) -> list[int]:
    if (array := file.array(key)) is None:
        raise FramegaugeError(f"{file.path} lacks {key}, which the first file has.")
    if len(array.shape) != 1 or array.dtype.kind not in "iu" or array.shape[0] > MAX_STEPS:
        raise FramegaugeError(f"{array.label} is no list of integers, one for each episode's end.")
    if array.unstored_rows(0, array.shape[0]):
        raise FramegaugeError(f"{array.label} lacks a chunk, so it may be cut off.")
    ends: list[int] = array.read(0, array.shape[0]).tolist()
    if any(later < earlier for earlier, later in pairwise([0, *ends])):
        raise FramegaugeError(f"{array.label} does not rise, as the ends of episodes do.")
    if ends:
        _require_rows(camera, ends[-1], f"{key} ends at")
    return ends
