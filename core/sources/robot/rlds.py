"""RLDS, as Open X-Embodiment has it: one record of a TFRecord shard for each episode."""

import posixpath
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ..episodes import FILLER, CameraFacts
from ..robot_files import RLDS_INFO
from . import pictures
from .arrays import MAX_BYTES, MAX_STEPS, reading
from .blocks import blocks
from .columns import column_names, joined, short_names
from .keys import Keys, path_of, unknown_layout
from .recording import Recording, Steps
from .rlds_features import STEPS, TEXT, Feature, ShardFacts, as_arrays, shards_of, step_features
from .tfrecords import Shard, Span, Values

_STATES = "observation/state", "observation/proprio", "observation/robot_state"
_TASKS = "language_instruction", "natural_language_instruction", "instruction"


class _Episode(NamedTuple):
    shard: Path
    record: Span
    length: int
    camera_bytes: tuple[int, ...]
    are_real: tuple[bool, ...]  # for each camera: False for filler


class Rlds(Recording):
    format = "RLDS"
    colour_notes = (
        "RLDS does not state the order of colours, and some datasets hold BGR. If red and blue "
        "look swapped, set --colours to bgr.",
    )

    def __init__(self, path: Path, folder: Path, named: Keys, is_partial: bool = False) -> None:
        """A partial one, as from the hub, has only some of its shards."""
        self.path, self._owner = path, object()
        self._features = features = step_features(folder)
        self._keys = keys = _keys_of(folder, features, named)
        self._cameras = dict(zip(short_names(keys.camera), keys.camera, strict=True))
        self._sound: set[int] = set()  # episodes whose records have passed their checksums
        self._episodes, self._splits = list[_Episode](), Counter[str]()
        counter = _counter(features, keys)
        for shard in shards_of(folder):
            if not is_partial or (folder / shard.name).exists():
                self._episodes += _episodes_in(folder, shard, counter, keys.camera)
                self._splits[shard.split] += shard.episodes
        self.lengths = {number: one.length for number, one in enumerate(self._episodes)}
        if not any(self.lengths.values()):
            raise FramegaugeError(f"{path} has no frames.")
        self.cameras, self._lossy = {}, dict[str, str | None]()
        for name in self._cameras:
            self._add_camera(name)
        if all(camera.is_absent for camera in self.cameras.values()):
            raise FramegaugeError(f"{path} has no pictures: {', '.join(self.cameras)} hold filler.")
        self.action_names = column_names({key: features[key].width for key in keys.action})
        self.state_names = column_names({key: features[key].width for key in keys.state})

    def frames(self, camera: str, episode: int, offsets: Sequence[int]) -> Pixels:
        out = np.empty((len(offsets), *(self.cameras[camera].shape or ())), np.uint8)
        with self._opened(episode) as shard:
            spans = self._spans(shard, camera, episode)
            for frame, offset in zip(out, offsets, strict=True):
                label = f"Frame {offset} of {camera} in episode {episode} of {shard.path}"
                pictures.decode(shard.read(Span(*spans[offset].tolist())), frame, label)
        return out

    def steps(self, episode: int) -> Steps:
        with self._opened(episode) as shard:
            lists = shard.lists(self._episodes[episode].record)
            action, state = (
                joined([self._numbers(shard, lists, key, episode) for key in keys], shard.path)
                for keys in (self._keys.action, self._keys.state)
            )
            texts = (
                shard.read(span).decode(errors="replace").strip()
                for key, feature in self._features.items()
                if feature.dtype == TEXT and posixpath.basename(key) in _TASKS
                for span in shard.items(_list(lists, key))
            )
            return Steps(action, state, next(filter(None, texts), None))

    def stored_bytes(self, camera: str, episode: int) -> int:
        return self._episodes[episode].camera_bytes[list(self._cameras).index(camera)]

    def has_camera(self, camera: str, episode: int) -> bool:
        return self._episodes[episode].are_real[list(self._cameras).index(camera)]

    def files(self, episode: int) -> list[Path]:
        return [self._episodes[episode].shard]

    def lossy_format(self, camera: str) -> str | None:
        return self._lossy[camera]

    def notes(self) -> list[str]:
        notes = []
        if len(splits := +self._splits) > 1:
            counts = ", then ".join(f"{count:,} of {split}" for split, count in splits.items())
            notes.append(f"The episodes are those of all splits: {counts}.")
        notes += [
            f"{key} is left out: only colour cameras that are stored as image files are read."
            for key, one in self._features.items()
            if key not in self._keys.camera and len(one.shape) > 1 and _is_like_a_camera(key, one)
        ]
        return notes

    def close(self) -> None:
        blocks.forget(self._owner)

    def _add_camera(self, name: str) -> None:
        filled = [number for number, length in self.lengths.items() if length]
        real = next((number for number in filled if self.has_camera(name, number)), None)
        episode = filled[0] if real is None else real
        with self._opened(episode, check=False) as shard:
            first = Span(*self._spans(shard, name, episode)[0].tolist())
            label = f"Frame 0 of {name} in episode {episode} of {shard.path}"
            size, self._lossy[name] = pictures.file_facts(shard.read(first), label)
        stored_as = FILLER if real is None else self._lossy[name] or "PNG"
        self.cameras[name] = CameraFacts(False, [*size, 3], stored_as, is_absent=real is None)

    def _spans(self, shard: Shard, camera: str, episode: int) -> np.ndarray:
        """Where each of its pictures starts and stops."""

        def find() -> np.ndarray:
            key = self._cameras[camera]
            spans = shard.items(_list(shard.lists(self._episodes[episode].record), key))
            self._require_length(len(spans), key, episode)
            return np.array(spans, np.int64)

        return blocks.get(self._owner, (camera, episode), find)

    def _numbers(
        self, shard: Shard, lists: dict[str, Values], key: str, episode: int
    ) -> np.ndarray:
        feature, values = self._features[key], _list(lists, key)
        dtype = np.dtype(feature.dtype)
        if self.lengths[episode] * feature.width * dtype.itemsize > MAX_BYTES:
            raise ValueError(f"{key} has over 1 GiB of numbers")
        if feature.encoding == "none":
            numbers = shard.numbers(values).astype(dtype)
        else:
            rows = [shard.read(span) for span in shard.items(values)]
            if feature.encoding == "zlib":
                most = feature.width * dtype.itemsize + 1
                rows = [zlib.decompressobj().decompress(row, most) for row in rows]
            numbers = np.frombuffer(b"".join(rows), dtype)
        self._require_length(len(numbers) / feature.width, key, episode)
        return numbers.reshape(self.lengths[episode], feature.width)

    def _require_length(self, count: float, key: str, episode: int) -> None:
        if count != self.lengths[episode]:
            raise FramegaugeError(
                f"The lengths differ in episode {episode} of {self._episodes[episode].shard}: "
                f"{key} has {count:,g} steps, but the episode has {self.lengths[episode]:,}."
            )

    @contextmanager
    def _opened(self, episode: int, check: bool = True) -> Iterator[Shard]:
        """For each read anew, so that threads and forks share nothing."""
        one = self._episodes[episode]
        with reading(f"Episode {episode} of {one.shard}"), closing(Shard(one.shard)) as shard:
            if check and episode not in self._sound:
                shard.require_sound(one.record)
                self._sound.add(episode)
            yield shard


def _keys_of(folder: Path, features: dict[str, Feature], named: Keys) -> Keys:
    arrays = as_arrays(features)
    if named.episodes or named.episode_ends:
        raise FramegaugeError(f"{folder} is RLDS, whose episodes are its records and have no key.")
    numbers = [key for key, one in features.items() if one.is_numbers and len(one.shape) < 2]
    seen = [key for key in numbers if key.startswith("observation/")]
    keys = Keys(
        camera=tuple(key for key, one in features.items() if _is_camera(key, one)),
        action=tuple(key for key in numbers if key.partition("/")[0] == "action"),
        state=tuple(key for key in _STATES if key in numbers)[:1]
        or tuple(key for key in seen if not ("embedding" in key or "instruction" in key)),
    )
    for role, names in named._asdict().items():
        paths = tuple(path_of(name.removeprefix(STEPS), folder, arrays) for name in names)
        for path in paths:
            if not (features[path].is_image if role == "camera" else features[path].is_numbers):
                raise unknown_layout(folder, f"has a {path} that cannot be its {role}", arrays)
        keys = keys._replace(**{role: paths}) if paths else keys
    if not keys.camera:
        raise unknown_layout(folder, "has no colour camera that is stored as image files", arrays)
    return keys


def _is_camera(key: str, feature: Feature) -> bool:
    return feature.is_image and feature.dtype == "uint8" and "depth" not in key.lower()


def _is_like_a_camera(key: str, feature: Feature) -> bool:
    is_large = min(feature.shape[:2]) > 16
    return not _is_camera(key, feature) and (feature.is_image or is_large)


def _counter(features: dict[str, Feature], keys: Keys) -> tuple[str, int]:
    """The list that is quickest to count steps by, and its numbers a step; 0 for pictures."""
    plain = [
        (one.width, key)
        for key, one in features.items()
        if one.is_numbers and one.encoding == "none"
    ]
    if not plain:
        return keys.camera[0], 0
    width, key = min(plain, key=lambda one: (one[1] != "is_first", one))
    return key, width


def _episodes_in(
    folder: Path, facts: ShardFacts, counter: tuple[str, int], cameras: tuple[str, ...]
) -> list[_Episode]:
    if not (path := folder / facts.name).exists():
        raise FramegaugeError(f"{path} is missing, a shard that {RLDS_INFO} lists.")
    episodes = _survey(path, counter, cameras)
    if len(episodes) != facts.episodes:
        raise FramegaugeError(
            f"{path} is cut off, or of another dataset: it holds {len(episodes):,} episodes, and "
            f"{RLDS_INFO} says {facts.episodes:,}."
        )
    return episodes


def _survey(path: Path, counter: tuple[str, int], cameras: tuple[str, ...]) -> list[_Episode]:
    (key, width), episodes = counter, []
    flags = [f"episode_metadata/has_{posixpath.basename(camera)}" for camera in cameras]
    with reading(path), closing(Shard(path)) as shard:
        for record in shard.records():
            lists = shard.lists(record)
            counted = _list(lists, key)
            length = len(shard.numbers(counted)) // width if width else len(shard.items(counted))
            if length > MAX_STEPS:
                raise ValueError(f"it has an episode of {length:,} steps")
            sizes = tuple(_list(lists, camera).span.size for camera in cameras)
            real = tuple(
                not (
                    _is_denied(shard, lists.get(flag))
                    and _is_blank(shard, _list(lists, camera), length)
                )
                for flag, camera in zip(flags, cameras, strict=True)
            )
            episodes.append(_Episode(path, record, length, sizes, real))
    return episodes


def _is_denied(shard: Shard, flag: Values | None) -> bool:
    return flag is not None and not any(shard.numbers(flag).tolist())


def _is_blank(shard: Shard, files: Values, count: int) -> bool:
    """Whether each is the same picture of one colour. Bridge's flags deny its real cameras too."""
    start, stop = files.span
    if not count or (stop - start) % count:
        return False
    first = shard.items(files, most=1)[0]
    is_alike = (first.stop - start) * count == stop - start
    content = shard.read(first) if is_alike else b""
    return is_alike and content == shard.read(Span(stop - first.size, stop)) and _is_plain(content)


@lru_cache(maxsize=8)
def _is_plain(content: bytes) -> bool:
    try:
        pixels = np.empty((*pictures.file_facts(content, "")[0], 3), np.uint8)
        pictures.decode(content, pixels, "")
    except FramegaugeError:  # reading it will say which frame that is
        return False
    return bool((pixels == pixels[0, 0]).all())


def _list(lists: dict[str, Values], key: str) -> Values:
    if STEPS + key not in lists:
        raise ValueError(f"a record lacks {STEPS}{key}, which features.json lists")
    return lists[STEPS + key]
