"""Zarr groups of versions 2 and 3, through zarr."""

import json
import math
import posixpath
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import StorePath

from ...base.errors import FramegaugeError
from ..robot_files import ZARR_ARRAY, ZARR_NODE
from .arrays import Array, ArrayFile, reading
from .keys import ArrayFacts
from .zarr_files import ChunkStore, Files

# An array names its codecs, and Zarr would run any of them, pickle too.
_PLAIN_CODECS = {
    *("blosc", "zstd", "zlib", "gzip", "bz2", "lzma", "lz4", "shuffle", "delta", "packbits"),
    *("crc32", "crc32c", "adler32", "fletcher32", "bytes", "transpose", "sharding_indexed"),
}
_PICTURE_CODECS = {
    "jpegxl": "JPEG XL",
    "jpeg2k": "JPEG 2000",
    "jpeg": "JPEG",
    "jpegls": "JPEG-LS",
    "jpegxr": "JPEG XR",
    "png": "PNG",
    "webp": "WebP",
    "avif": "AVIF",
    "qoi": "QOI",
}
_IMAGECODECS = "imagecodecs_"
_COMPRESSIONS = {"blosc", "zstd", "zlib", "gzip", "bz2", "lzma", "lz4"}
_MOST_METADATA_BYTES, _MOST_CHUNKS = 10_000_000, 1_000_000


class ZarrGroup(ArrayFile):
    def __init__(self, path: Path, files: Files, nodes: list[str]) -> None:
        """The `nodes` are the names of its files of metadata."""
        self.path, self._files, self._nodes = path, files, sorted(nodes)
        if self._metadata(""):
            raise FramegaugeError(f"{path} is one array of a Zarr. Open the group that holds it.")

    def arrays(self, group: str = "") -> list[ArrayFacts]:
        found, prefix = [], f"{group}/" if group else ""
        for name in self._names:
            if name.startswith(prefix) and (stated := self._metadata(name)):
                with reading(self.path / name):
                    shape, dtype = tuple(map(int, stated["shape"])), _dtype(stated)
                kind = "object" if dtype is None else dtype.name
                found.append(ArrayFacts(name.removeprefix(prefix), shape, kind))
        return found

    def array(self, name: str) -> Array | None:
        stated = self._metadata(name)
        return _Array(self.path, self._files, name, stated) if stated else None

    def children(self, group: str) -> list[str]:
        return self._children.get(group, [])

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for group, name in map(posixpath.split, filter(None, self._names)):
            found.setdefault(group, []).append(name)
        return found

    @cached_property
    def _names(self) -> dict[str, str]:
        """Each group's and array's file of metadata."""
        return {posixpath.dirname(node): node for node in self._nodes}

    def _metadata(self, name: str) -> dict[str, Any] | None:
        """Of an array."""
        node = self._names.get(name, "")
        if posixpath.basename(node) not in (ZARR_ARRAY, ZARR_NODE):
            return None
        with reading(self.path / node):
            if (self._files.size(node) or 0) > _MOST_METADATA_BYTES:
                raise ValueError("it is too large for metadata")
            stated = dict(json.loads(self._files.read(node)))
        return None if stated.get("node_type") == "group" else stated


class _Array(Array):
    def __init__(self, path: Path, files: Files, name: str, stated: dict[str, Any]) -> None:
        self._path, self._files, self.label = path, files, f"{name} of {path}"
        with reading(self.label):
            codecs = list(_codecs(stated))
            self._take_codecs(codecs)
            is_plain = codecs and "sharding_indexed" not in dict(codecs)
            store = ChunkStore(files, _short(codecs[-1][0]) if is_plain else "")
            if (dtype := _dtype(stated)) is None:
                raise FramegaugeError(f"{self.label} holds objects or text, which are not read.")
            with warnings.catch_warnings(action="ignore"):  # on codecs outside its specification
                self._array = array = zarr.Array.from_dict(StorePath(store, name), stated)
            self.shape, self.dtype = array.shape, dtype
            self._file_shape = array.shards or array.chunks
            self._require_sound_chunks(array.chunks)
        first_key = array.metadata.encode_chunk_key((0,) * array.ndim)
        self._key_format = f"{name.replace('%', '%%')}/{first_key.replace('0', '%d')}"
        self._is_sharded = array.shards is not None
        self.rows_together = array.chunks[0] if self.shape else 1
        # zarr-python 2, which sorts these keys, stores every chunk. Version 3 stores no blank one.
        if list(stated) != sorted(stated) and stated.get("fill_value") is not None:
            self.blank = array.fill_value
        if self.shape and self.shape[0]:  # so that no shape is believed which the files belie
            last = self._places(self.shape[0] - 1, self.shape[0])
            if not any(self._sizes(last)) and last and self._is_picture:
                raise self._lacking(f"its chunk {self._key(last[0])}")

    def read(self, start: int, stop: int) -> np.ndarray:
        with reading(self.label):
            self._sizes(places := self._places(start, stop))
            for place in places if self._is_sharded and self.blank is None else ():
                if not self._held_in_shard(place).all():
                    raise self._lacking(f"a chunk in its shard {self._key(place)}")
            if self._is_sharded and self._is_picture and stop == self.shape[0]:
                self._require_last_frame()
            return np.asarray(self._array[start:stop])

    def stored_bytes(self, start: int, stop: int) -> int:
        """A chunk that holds other rows too counts by its share."""
        places, rows = self._places(start, stop), self._file_shape[0]
        sizes, firsts = np.array(self._sizes(places)), np.array([at[0] * rows for at in places])
        held = np.minimum(rows, self.shape[0] - firsts)
        before, upto = np.maximum(0, start - firsts), np.minimum(held, stop - firsts)
        return int((sizes * upto // held - sizes * before // held).sum())

    def chunk_files(self, start: int, stop: int) -> list[Path]:
        places = self._places(start, stop) if self._path.is_dir() else ()
        keys = map(self._key, places)
        return [self._path / key for key in keys if self.blank is None or self._files.size(key)]

    def unstored_rows(self, start: int, stop: int) -> int:
        """A shard's own index says which chunks it has, so no copy can have lost the others."""
        if self.blank is None:
            return 0
        places, rows = self._places(start, stop), self._file_shape[0]
        sizes = self._sizes(places)
        firsts = {at[0] * rows for at, size in zip(places, sizes, strict=True) if not size}
        return sum(min(stop, first + rows) - max(start, first) for first in firsts)

    @property
    def _is_picture(self) -> bool:
        """A robot may end at rest, but a camera that ends in black was more likely cut off."""
        return len(self.shape) > 2

    def _places(self, start: int, stop: int) -> list[tuple[int, ...]]:
        """In the grid of files, of those that hold these rows."""
        rows, *others = self._file_shape
        counts = [-(-side // chunk) for side, chunk in zip(self.shape[1:], others, strict=True)]
        if math.prod(counts) * ((stop - start) // rows + 1) > _MOST_CHUNKS:
            raise FramegaugeError(f"{self.label} has over a million chunks for one episode.")
        return list(product(range(start // rows, -(-stop // rows)), *map(range, counts)))

    def _sizes(self, places: list[tuple[int, ...]]) -> list[int]:
        sizes = list(map(self._files.size, map(self._key, places)))
        if self.blank is None and None in sizes:
            raise self._lacking(f"its chunk {self._key(places[sizes.index(None)])}")
        if 0 in sizes:
            raise FramegaugeError(
                f"{self.label} is cut off: its chunk {self._key(places[sizes.index(0)])} is empty."
            )
        return [size or 0 for size in sizes]

    def _key(self, place: tuple[int, ...]) -> str:
        return self._key_format % place

    def _require_last_frame(self) -> None:
        places = self._places(self.shape[0] - 1, self.shape[0])
        stored = (place for place in places if self._files.size(self._key(place)))
        if not any(self._held_in_shard(place)[-1].any() for place in stored):
            raise self._lacking(f"a chunk in its shard {self._key(places[0])}")

    def _held_in_shard(self, place: tuple[int, ...]) -> np.ndarray:
        """Its index has an offset and a length for each chunk, all ones for one that it lacks."""
        sharding: Any = self._array.metadata.codecs[0]  # type: ignore[union-attr]
        sides = list(zip(self.shape, self._file_shape, self._array.chunks, place, strict=True))
        grid = [shard // chunk for _, shard, chunk, _ in sides]
        inside = tuple(slice(-(-(side - at * shard) // chunk)) for side, shard, chunk, at in sides)
        size = 16 * math.prod(grid) + 4 * (len(sharding.index_codecs) - 1)  # and a checksum
        is_at_end = sharding.to_dict()["configuration"]["index_location"] == "end"
        index = self._files.read(self._key(place), slice(-size, None) if is_at_end else slice(size))
        return np.frombuffer(index, "<i8", 2 * math.prod(grid)).reshape(*grid, 2)[inside] >= 0

    def _lacking(self, what: str) -> FramegaugeError:
        return FramegaugeError(
            f"{self.label} lacks {what}, so it may be cut off. If that was left out because it "
            "holds only zeros, write the array with write_empty_chunks."
        )

    def _take_codecs(self, codecs: list[tuple[str, dict[str, Any]]]) -> None:
        for full_name, settings in codecs:
            name = _short(full_name)
            if name not in _PLAIN_CODECS and name not in _PICTURE_CODECS:
                raise FramegaugeError(
                    f"{self.label} is stored with the codec {full_name}, which is refused: only "
                    "those that compress numbers and pictures are run."
                )
            if full_name.startswith(_IMAGECODECS):
                _register(full_name)
            if name in _PICTURE_CODECS:
                self.compression = _PICTURE_CODECS[name]
                self.lossy_format = None if _is_lossless(name, settings) else self.compression
            elif name in _COMPRESSIONS:
                self.compression = self.compression or name


def _codecs(stated: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The name and settings of each, those within a shard too."""
    for codec in filter(None, [*(stated.get("filters") or []), stated.get("compressor")]):
        yield codec["id"], codec
    for codec in [*stated.get("codecs", []), *stated.get("index_codecs", [])]:
        settings = {} if isinstance(codec, str) else codec.get("configuration", {})
        yield codec if isinstance(codec, str) else codec["name"], settings
        if "id" in settings:  # which numcodecs would go by
            yield settings["id"], settings
        yield from _codecs({key: settings.get(key, []) for key in ("codecs", "index_codecs")})


def _short(codec: str) -> str:
    return codec.removeprefix("numcodecs.").removeprefix(_IMAGECODECS)


def _dtype(stated: dict[str, Any]) -> np.dtype[Any] | None:
    """None for all but numbers."""
    try:
        dtype = np.dtype(str(stated.get("dtype") or stated.get("data_type")))
    except (TypeError, ValueError, SyntaxError):
        return None
    return dtype if dtype.kind in "biuf" else None


def _is_lossless(codec: str, settings: dict[str, Any]) -> bool:
    """By the defaults of imagecodecs."""
    level, lossless = settings.get("level"), settings.get("lossless")
    if codec == "jpegxl":
        by_level = not settings.get("distance") if level is None else level > 100
        return by_level if lossless is None else bool(lossless)
    if codec == "webp":
        return lossless is None or bool(lossless)
    if codec in ("jpeg2k", "jpegls"):
        return not level and settings.get("reversible") is not False
    if codec == "avif":
        return level is None or level >= 100
    return codec in ("png", "qoi") or bool(lossless)


@cache
def _register(codec: str) -> None:
    from imagecodecs.numcodecs import register_codecs

    register_codecs([codec], verbose=False)
