"""What a dataset's meta folder says: its cameras, its episodes, and where their frames lie."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ...base.errors import FramegaugeError, reason
from ...base.paths import escapes, refuse_lfs_pointer
from ...base.steps import Record
from ...base.tables import read_text
from ...video.depth import DepthScale
from .. import hub
from ..episodes import CameraFacts, Contents

INFO = "meta/info.json"
VERSIONS = ("v2.0", "v2.1", "v3.0")
_EPISODE_TABLE = "meta/episodes/chunk-{:03d}/file-{:03d}.parquet"


class Camera(NamedTuple):
    key: str
    is_video: bool  # else images in the data files
    info: Record  # the recorded encoder settings
    depth: DepthScale | None

    @property
    def setting(self) -> str:
        """How it is stored today, as far as the dataset says."""
        if not self.is_video:
            return "images"
        names = {"codec": "", "pix_fmt": "", "g": "GOP ", "crf": "CRF ", "preset": "speed "}
        values = {prefix + str(self.info.get(f"video.{key}")): key for key, prefix in names.items()}
        return " · ".join(text for text in values if not text.endswith("None")) or "video"


class Layout:
    def __init__(self, root: Path) -> None:
        self.root = root
        with self._reading(INFO) as path:
            self.info: Record = json.loads(read_text(path))
            self.version = self.info.get("codebase_version")
            if self.version not in VERSIONS:
                raise FramegaugeError(
                    f"{path} has the unknown version {self.version}; framegauge reads LeRobot "
                    f"{', '.join(VERSIONS)}."
                )
            self.fps = Fraction(self.info["fps"]).limit_denominator(1001)
            self.chunk_size = max(1, int(self.info.get("chunks_size") or 1000))
            features = self.info["features"].items()
            self.cameras = {
                key: _camera(key, one)
                for key, one in features
                if one["dtype"] in ("video", "image")
            }
            if not self.cameras or self.fps <= 0:
                raise ValueError("it has no camera" if self.fps > 0 else "fps is not above 0")
        self.is_shared = self.version == "v3.0"  # episodes share files
        self.table_files: list[str] = []
        rows = list(self._shared_episodes() if self.is_shared else self._listed_episodes())
        self.episodes = {
            row["episode_index"]: row for row in sorted(rows, key=lambda row: row["episode_index"])
        }
        if len(self.episodes) != len(rows) or not any(row["length"] for row in rows):
            listing = root / "meta" / ("episodes" if self.is_shared else "episodes.jsonl")
            raise FramegaugeError(f"{listing} lists no frames, or an episode twice.")

    def inside(self, relative: str) -> Path:
        if escapes(relative):
            raise FramegaugeError(f"{self.root / INFO} is refused: {relative} lies outside it.")
        return self.root / relative

    def file(self, relative: str) -> Path:
        """Downloads it, if this is a hub dataset that lacks it so far."""
        self.inside(relative)
        path = hub.fetched(self.root, relative)
        if not path.is_file():
            raise FramegaugeError(f"{path} is missing from the dataset.")
        refuse_lfs_pointer(path)
        return path

    @property
    def contents(self) -> Contents:
        cameras = {
            key: CameraFacts(bool(one.depth), self.info["features"][key].get("shape"), one.setting)
            for key, one in self.cameras.items()
        }
        lengths = {episode: row["length"] for episode, row in self.episodes.items()}
        return Contents(self.root, str(self.version), cameras, lengths)

    def data_file(self, episode: int) -> str:
        return self._located("data_path", "data", episode)

    def place(self, camera: Camera, episode: int) -> tuple[str, int]:
        """The video that holds an episode, and the number of its first frame there."""
        file = self._located("video_path", f"videos/{camera.key}", episode, video_key=camera.key)
        seconds = self.episodes[episode].get(f"videos/{camera.key}/from_timestamp", 0)
        return file, round(seconds * float(self.fps))

    def _located(self, template: str, columns: str, episode: int, **fields: Any) -> str:
        try:
            if self.is_shared:
                fields |= {
                    key: self.episodes[episode][f"{columns}/{key}"]
                    for key in ("chunk_index", "file_index")
                }
            pattern: str = self.info[template]
            return pattern.format(
                episode_index=episode, episode_chunk=episode // self.chunk_size, **fields
            )
        except (LookupError, AttributeError, TypeError, ValueError) as error:
            raise FramegaugeError(
                f"{self.root / INFO} has no usable {template}: {reason(error)}."
            ) from error

    def _listed_episodes(self) -> Iterator[Record]:
        with self._reading("meta/episodes.jsonl") as path:
            for line in filter(str.strip, read_text(path).split("\n")):
                yield _checked(json.loads(line), ["episode_index", "length"])

    def _shared_episodes(self) -> Iterator[Record]:
        import pyarrow.parquet as pq  # slow to import

        places = ["data", *(f"videos/{key}" for key, one in self.cameras.items() if one.is_video)]
        columns = ["episode_index", "length", *(f"{place}/from_timestamp" for place in places[1:])]
        columns += [f"{place}/{key}" for place in places for key in ("chunk_index", "file_index")]
        seen, total = 0, self.info.get("total_episodes")
        total = max(1, total) if isinstance(total, int) else 1
        # Read in order until all are seen, so that the hub need not be asked for a listing.
        for number in count():
            name = _EPISODE_TABLE.format(*divmod(number, self.chunk_size))
            if seen >= total and not (self.root / name).exists():
                return
            self.table_files.append(name)
            with self._reading(name) as path, pq.ParquetFile(path) as table:
                seen += table.metadata.num_rows
                yield from (_checked(row, columns) for row in table.read(columns).to_pylist())

    @contextmanager
    def _reading(self, relative: str) -> Iterator[Path]:
        path = self.file(relative)
        try:
            yield path
        except (
            LookupError,
            AttributeError,
            TypeError,
            ValueError,
            ArithmeticError,
            OSError,
        ) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else reason(error)
            raise FramegaugeError(f"{path} cannot be read: {cause}.") from error


def _checked(row: Record, columns: list[str]) -> Record:
    for name in columns:
        if (
            not isinstance(row[name], float | int if "timestamp" in name else int)
            or not 0 <= row[name] < 1e12
        ):
            raise ValueError(f"{name} is {row[name]}")
    return {name: row[name] for name in columns}


def _camera(key: str, feature: Record) -> Camera:
    info = (feature.get("video_info") or {}) | (feature.get("info") or {})
    depth = None
    if info.get("is_depth_map") or info.get("video.is_depth_map"):
        stated = {name: info.get(f"video.{name}") for name in DepthScale._fields}
        depth = DepthScale(**{name: value for name, value in stated.items() if value is not None})
        if not depth.is_sound:
            raise ValueError(f"{key} has a depth range that is not within 0 to 65 metres")
    return Camera(key, feature["dtype"] == "video", info, depth)
