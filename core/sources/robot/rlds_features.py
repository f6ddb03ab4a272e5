"""What an RLDS dataset says of itself, in the two JSON files of TensorFlow Datasets."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...base.errors import FramegaugeError
from ...base.paths import escapes
from ..robot_files import RLDS_FEATURES, RLDS_INFO
from .arrays import reading, require_file
from .keys import ArrayFacts

STEPS, TEXT = "steps/", "string"
_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_MOST_JSON_BYTES = 10_000_000


class Feature(NamedTuple):
    shape: tuple[int, ...]  # of one step's value; −1 where it varies
    dtype: str
    encoding: str  # image, or a tensor's: none, bytes or zlib

    @property
    def is_image(self) -> bool:
        return self.encoding == "image"

    @property
    def is_numbers(self) -> bool:
        is_number = self.dtype.startswith(("float", "int", "uint", "bool"))
        return is_number and not self.is_image and min(self.shape, default=1) > 0

    @property
    def width(self) -> int:
        return math.prod(self.shape)


class ShardFacts(NamedTuple):
    name: str
    split: str
    episodes: int


def step_features(folder: Path) -> dict[str, Feature]:
    """By their paths within a step, in alphabetical order."""
    with reading(folder / RLDS_FEATURES):
        found = dict(sorted(_flattened(_json(folder / RLDS_FEATURES), "", 0)))
    steps = {key.removeprefix(STEPS): one for key, one in found.items() if key.startswith(STEPS)}
    if not steps:
        raise FramegaugeError(f"{folder / RLDS_FEATURES} has no steps, so this is not RLDS.")
    return steps


def as_arrays(features: dict[str, Feature]) -> list[ArrayFacts]:
    return [ArrayFacts(key, (-1, *one.shape), one.dtype) for key, one in features.items()]


def shards_of(folder: Path) -> list[ShardFacts]:
    """Those of train first."""
    with reading(folder / RLDS_INFO):
        info, shards = _json(folder / RLDS_INFO), []
        if (kind := info.get("fileFormat", "tfrecord")) != "tfrecord":
            raise FramegaugeError(f"{folder} is stored as {kind}; only tfrecord is read.")
        for split in sorted(info["splits"], key=lambda split: split["name"] != "train"):
            counts = split.get("shardLengths", [])
            for number, count in enumerate(counts):
                index, total = f"{number:05d}", f"{len(counts):05d}"
                words = {"DATASET": info["name"], "SPLIT": split["name"], "FILEFORMAT": kind}
                words |= {"SHARD_INDEX": index, "NUM_SHARDS": total}
                name = split.get("filepathTemplate", _TEMPLATE)
                for key, word in (words | {"SHARD_X_OF_Y": f"{index}-of-{total}"}).items():
                    name = name.replace(f"{{{key}}}", word)
                if escapes(name):
                    raise FramegaugeError(f"{folder / RLDS_INFO} links to {name}, outside it.")
                shards.append(ShardFacts(name, split["name"], int(count)))
    return shards


def _flattened(stated: dict[str, Any], path: str, sequences: int) -> Iterator[tuple[str, Feature]]:
    if "featuresDict" in stated:
        for key, inner in stated["featuresDict"].get("features", {}).items():
            yield from _flattened(inner, f"{path}/{key}" if path else key, sequences)
    elif "sequence" in stated and not sequences:  # one within the steps is ragged, and not read
        yield from _flattened(stated["sequence"]["feature"], path, 1)
    elif "text" in stated:
        yield path, Feature((), TEXT, "none")
    elif (one := stated.get("image") or stated.get("tensor")) is not None:
        shape = tuple(map(int, one.get("shape", {}).get("dimensions", [])))
        encoding = "image" if "image" in stated else one.get("encoding", "none").lower()
        yield path, Feature(shape, str(one.get("dtype", "uint8")), encoding)


def _json(path: Path) -> Any:
    if require_file(path).stat().st_size > _MOST_JSON_BYTES:
        raise ValueError("it is too large for metadata")
    return json.loads(path.read_bytes())
