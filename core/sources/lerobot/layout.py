"""What a dataset's meta folder says: its cameras, its episodes, and where their frames lie."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from ...base.errors import FramegaugeError, reason
from ...base.paths import escapes, is_litter, refuse_lfs_pointer
from ...base.steps import Record
from ...base.tables import read_text
from ...video.depth import DepthScale
from .. import hub

INFO = "meta/info.json"
VERSIONS = ("v2.0", "v2.1", "v3.0")
_EPISODE_TABLE = "meta/episodes/chunk-{:03d}/file-{:03d}.parquet"
_VIDEO_COLUMNS = ("chunk_index", "file_index", "from_timestamp")


class Camera(NamedTuple):
    key: str
    is_video: bool  # else images in the data files
    info: Record  # the recorded encoder settings
    scale: DepthScale
    is_flagged: bool  # as depth, by the metadata
    is_depth: bool

    @property
    def depth(self) -> DepthScale | None:
        return self.scale if self.is_depth else None

    @property
    def depth_blank(self) -> int:
        """The depth that stands for no reading. A video has no code for it, and clips a zero."""
        return round(1000 * self.scale.depth_min) if self.is_depth and self.is_video else 0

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
        with self.reading(INFO) as path:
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
        self.table_files: dict[str, int] = {}  # and how many episodes each lists
        self.listing = list(self._shared_episodes() if self.is_shared else self._listed_episodes())
        in_order = sorted(self.listing, key=lambda row: row["episode_index"])
        self.episodes: dict[int, Record] = {row["episode_index"]: row for row in in_order}
        if not self.episodes:
            listing = root / "meta" / ("episodes" if self.is_shared else "episodes.jsonl")
            raise FramegaugeError(f"{listing} lists no episodes.")

    @property
    def is_in_order(self) -> bool:
        """Whether each line of a v3.0 table stands at the place of its episode's number."""
        numbers = [row["episode_index"] for row in self.listing]
        return not self.is_shared or numbers == list(range(len(numbers)))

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

    def data_file(self, episode: int) -> str:
        return self._located("data_path", "data", episode)

    def video_file(self, camera: Camera, episode: int) -> str:
        return self._located("video_path", f"videos/{camera.key}", episode, video_key=camera.key)

    def start(self, camera: Camera, episode: int) -> float | None:
        """When an episode begins in a video that it shares, in seconds."""
        return self.episodes[episode].get(f"videos/{camera.key}/from_timestamp")

    def has_videos_of(self, camera: Camera) -> bool:
        """Whether the table of episodes says where they are."""
        return not self.is_shared or f"videos/{camera.key}/file_index" in self.listing[0]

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
            if isinstance(error, KeyError) and str(error.args[0]).startswith(columns):
                table = self.root / next(iter(self.table_files))
                raise FramegaugeError(f"{table} has no column {error.args[0]}.") from error
            raise FramegaugeError(
                f"{self.root / INFO} has no usable {template}: {reason(error)}."
            ) from error

    def _listed_episodes(self) -> Iterator[Record]:
        with self.reading("meta/episodes.jsonl") as path:
            for line in filter(str.strip, read_text(path).split("\n")):
                yield _checked(json.loads(line), ["episode_index", "length"])

    def _shared_episodes(self) -> Iterator[Record]:
        import pyarrow.parquet as pq  # slow to import

        videos = [f"videos/{key}" for key, one in self.cameras.items() if one.is_video]
        for name in self._table_names():
            with self.reading(name) as path, pq.ParquetFile(path) as table:
                stored = {column.rpartition("/")[0] for column in table.schema_arrow.names}
                places = [place for place in videos if place in stored]
                columns = ["episode_index", "length", "data/chunk_index", "data/file_index"]
                columns += [f"{place}/{part}" for place in places for part in _VIDEO_COLUMNS]
                self.table_files[name] = table.metadata.num_rows
                yield from (_checked(row, columns) for row in table.read(columns).to_pylist())

    def _table_names(self) -> Iterator[str]:
        """Each is to be read before the next is asked for."""
        total = self.info.get("total_episodes")
        total = max(1, total) if isinstance(total, int) else 1
        # In order until all are seen, so that the hub need not be asked for a listing.
        for number in count():
            name = _EPISODE_TABLE.format(*divmod(number, self.chunk_size))
            if sum(self.table_files.values()) >= total or not hub.fetched(self.root, name).exists():
                break
            yield name
        paths = self.root.glob("meta/episodes/*/*.parquet")
        names = {path.relative_to(self.root).as_posix() for path in paths}
        if sum(self.table_files.values()) < total:
            names |= hub.sizes_in(self.root, "meta/episodes").keys()
        tables = {one for one in names if one.endswith(".parquet") and not is_litter(one)}
        yield from sorted((tables or {name}) - self.table_files.keys())

    @contextmanager
    def reading(self, relative: str) -> Iterator[Path]:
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
    is_flagged = bool(info.get("is_depth_map") or info.get("video.is_depth_map"))
    stated = {name: info.get(f"video.{name}") for name in DepthScale._fields if is_flagged}
    scale = DepthScale(**{name: value for name, value in stated.items() if value is not None})
    if not scale.is_sound:
        raise ValueError(f"{key} has a depth range that is not within 0 to 65 metres")
    return Camera(key, feature["dtype"] == "video", info, scale, is_flagged, is_flagged)
