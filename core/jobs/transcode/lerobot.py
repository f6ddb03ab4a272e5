"""Transcoding a LeRobot dataset. Frames keep their files and times; image cameras become video."""

import copy
import json
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import FramegaugeError
from ...base.paths import refuse_lfs_pointer
from ...base.steps import Record
from ...base.tree import names_in
from ...sources.lerobot.dataset import Dataset
from ...sources.lerobot.images import ImageTable
from ...sources.lerobot.layout import INFO, Camera, Layout
from ...sources.lerobot.recording import can_hold, padding_refusal, recorded_settings
from ...sources.lerobot.rows import Span, times_of
from ...sources.lerobot.source import LeRobotSource
from ...sources.lerobot.videos import TOLERANCE_SECONDS, matched, open_video
from ...sources.source import SourceSpec, corrections
from ...video.depth import CODES, DepthScale
from ...video.encode.encoder import pixel_layout
from ...video.encoding import Encoding
from ...video.read.pool import ReaderPool
from ...video.size_notes import size_notes
from ..runner.items import Item
from .clip import Clip, Correction, correction
from .plan import Opener, Plan
from .statistics import BY_EPISODE, WHOLE, Statistics, unit_of

VIDEO_PATHS = {
    True: "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    False: "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
}
_MOST_FILLER_SECONDS = 3600  # in one episode's video, where rows were dropped


def plan_lerobot(
    plan: Plan, spec: SourceSpec, named: Sequence[str], own: Mapping[str, Encoding]
) -> None:
    dataset = Dataset(root := Path(spec.location))
    dataset.look_for_cameras()
    old, episodes = dataset.layout, list(dataset.filled_episodes())
    spans = {episode: dataset.spans(episode) for episode in episodes}
    plan.episodes = len(episodes)
    plan.notes += dataset.notes(list(dataset.lengths))
    there = [old.cameras[key] for key, one in dataset.contents.cameras.items() if not one.is_absent]
    plan.cameras = _encodings(plan, dataset, there, named, own)
    sizes = _sizes(dataset, plan.cameras)
    correct = {
        key: correction(None if old.cameras[key].depth else spec.colours, spec.turn)
        for key in sizes
    }
    if (words := corrections(spec.colours, spec.turn)) and len(sizes) < len(there):
        plan.notes.append(f"Only the cameras that are encoded are corrected: {', '.join(words)}.")
    told = (size_notes(size, plan.cameras[key].stored_wh(size)) for key, size in sizes.items())
    plan.notes += dict.fromkeys(chain.from_iterable(told))
    new = _converted_layout(old, sizes, plan.cameras)
    changed = [  # so that their statistics no longer hold
        key
        for key, size in sizes.items()
        if plan.cameras[key].stored_wh(size) != size or correct[key]
    ]
    imaged = [key for key in sizes if not old.cameras[key].is_video]
    slots = {one: _slots(plan, old, one, spans[one]) for one in episodes if imaged}
    for camera in map(old.cameras.__getitem__, sizes):
        if camera.is_video:
            _plan_videos(plan, dataset, camera, spans, camera.key in changed, correct[camera.key])
        else:
            _plan_images(plan, new, camera, spans, slots, correct[camera.key])
    handled = {INFO, *(item.name for item in plan.items)}
    if imaged:
        rewrites = {name: partial(_without, root / name, imaged) for name in dataset.rows.files}
        plan.items += [
            Item(name, make, [root / name], is_inline=True) for name, make in rewrites.items()
        ]
        handled |= rewrites.keys()
    if imaged or changed:
        _plan_meta(plan, new, imaged, changed)
        handled |= {item.name for item in plan.last}
    kept = [one for one in there if one.is_video and one.key not in sizes]
    needed = [
        *dataset.rows.files,
        *(old.video_file(one, episode) for one in kept for episode in episodes),
    ]
    names = names_in(root)
    linked = [name for name in names if (root / name).is_dir()]  # videos often lie on another disk
    names += [f"{link}/{name}" for link in linked for name in names_in(root / link)]
    present = [name for name in names if (root / name).is_file()]
    for name in dict.fromkeys([*needed, *present]):
        if name not in handled:
            plan.copy(name, old.file(name))
    plan.last.append(Item(INFO, partial(write_info, new.info), [root / INFO], is_inline=True))


def _encodings(
    plan: Plan,
    dataset: Dataset,
    there: list[Camera],
    named: Sequence[str],
    own: Mapping[str, Encoding],
) -> dict[str, Encoding]:
    """The main encoding is either for depth or for colour. A camera left without one is copied."""
    layout = dataset.layout
    asked = [layout.cameras[dataset.contents.camera(name)] for name in named] or there
    encodings = {
        camera.key: plan.encoding
        for camera in asked
        if named or bool(camera.depth) == _is_for_depth(plan.encoding)
    } | dict(own)
    for encoding in encodings.values() or [plan.encoding]:
        if not can_hold(encoding):
            raise FramegaugeError(
                f"A LeRobot dataset cannot hold {encoding.traits.label}. Choose h264, hevc, av1 "
                "or vp9."
            )
    rule = f"depth takes hevc in {CODES}, and colour anything else."
    for key, encoding in own.items():
        if bool(layout.cameras[dataset.contents.camera(key)].depth) != _is_for_depth(encoding):
            raise FramegaugeError(f"{encoding.label} does not suit {key}: {rule}")
    if not encodings or any(
        bool(layout.cameras[key].depth) != _is_for_depth(one) for key, one in encodings.items()
    ):
        raise FramegaugeError(
            f"{plan.encoding.label} does not suit the cameras of {layout.root}: {rule}"
        )
    others = {camera.key for camera in there} - encodings.keys()
    at_size = ", at its own size" if any(one.size for one in encodings.values()) else ""
    plan.notes += [f"{key} is copied as it is{at_size}." for key in sorted(others)]
    plan.notes += [
        f"{camera.key} is 8-bit colour, so its flag is_depth_map is cleared."
        for camera in map(layout.cameras.__getitem__, encodings)
        if camera.is_flagged and not camera.is_depth
    ]
    return encodings


def _is_for_depth(encoding: Encoding) -> bool:
    return (encoding.codec, encoding.pix_fmt) == ("hevc", CODES)


def _sizes(dataset: Dataset, encodings: dict[str, Encoding]) -> dict[str, tuple[int, int]]:
    sizes = {}
    for key, encoding in encodings.items():
        sizes[key] = size_wh = _size_of(dataset, dataset.layout.cameras[key])
        if refusal := padding_refusal(encoding, size_wh):
            raise FramegaugeError(f"{key} {refusal}")
    return sizes


def _size_of(dataset: Dataset, camera: Camera) -> tuple[int, int]:
    """From the first episode that can be read: the others fail by name when their turn comes."""
    errors = []
    for episode in islice(dataset.filled_episodes(), 10):
        spec = SourceSpec(location="", camera=camera.key, episode=episode, frames=1)
        try:
            with LeRobotSource(dataset.root, spec) as source:
                return source.width, source.height
        except FramegaugeError as error:
            errors.append(error)
    raise errors[0]


def _converted_layout(
    old: Layout, sizes: dict[str, tuple[int, int]], encodings: dict[str, Encoding]
) -> Layout:
    new = copy.deepcopy(old)
    new.info["video_path"] = old.info.get("video_path") or VIDEO_PATHS[old.is_shared]
    for key, size_wh in sizes.items():
        camera, feature, encoding = old.cameras[key], new.info["features"][key], encodings[key]
        stored_wh = encoding.stored_wh(size_wh)
        if stored_wh != size_wh:
            channels = 1 if camera.depth else 3
            feature["shape"] = _shape(feature.get("shape"), size_wh, stored_wh, channels)
        flag = "is_depth_map" if old.is_shared else "video.is_depth_map"
        fresh = video_info(encoding, stored_wh, old.info["fps"], camera.depth, old.is_shared)
        blocks = [name for name in ("info", "video_info") if feature.get(name)] or ["info"]
        for block in blocks:
            stated = feature.get(block) or {flag: False}
            flags = [name for name in stated if name.endswith("is_depth_map")]
            flags = flags or ["video.is_depth_map" if block == "video_info" else flag]
            feature[block] = stated | dict.fromkeys(flags, camera.is_depth) | fresh
        feature["dtype"] = "video"
    if "total_videos" in new.info:
        videos = sum(feature["dtype"] == "video" for feature in new.info["features"].values())
        new.info["total_videos"] = videos * len(new.episodes)
    return new


def video_info(
    encoding: Encoding,
    stored_wh: tuple[int, int],
    fps: float,
    depth: DepthScale | None,
    is_shared: bool,
) -> Record:
    """What info.json says of a camera's videos, but for whether they are depth."""
    width, height = stored_wh
    facts: Record = {"height": height, "width": width, "codec": encoding.codec.partition("_")[0]}
    facts |= {"pix_fmt": pixel_layout(encoding).name.replace("nv12", "yuv420p")}
    facts |= {"fps": fps, "channels": 1 if depth else 3}
    if is_shared:
        facts = recorded_settings(encoding, bool(depth)) | facts
    facts |= depth._asdict() if depth else {}
    return {f"video.{name}": value for name, value in facts.items()} | {"has_audio": False}


def _shape(
    stated: object, source_wh: tuple[int, int], stored_wh: tuple[int, int], channels: int
) -> list[object]:
    """In the stated order, which its numbers tell: `names` often contradict them."""
    after: list[object]
    match stated:
        case [1 | 3 | 4 as first, one, other] if (first, one) != source_wh[::-1]:
            before, after = [first], []
        case [one, other, *after] if len(after) < 2:
            before = []
        case _:
            return [*stored_wh[::-1], channels]
    is_width_first = (one, other) == source_wh and one != other
    return [*before, *(stored_wh if is_width_first else stored_wh[::-1]), *after]


def _plan_meta(plan: Plan, new: Layout, imaged: list[str], changed: list[str]) -> None:
    """These files are written anew each time: the rows and the new videos decide them."""
    units = {key: unit_of(new.cameras[key], new.root) for key in changed}
    statistics = cache(lambda: Statistics(units, plan.written))
    numbers = {id(line): episode for episode, line in new.episodes.items()}
    lines = iter(new.listing)

    def write_table(source: Path, own: list[Record], path: Path) -> None:
        with pq.ParquetFile(source) as file:
            table = _with_places(file.read(), own, imaged)
        episodes = [numbers[id(line)] for line in own]
        pq.write_table(_with_statistics(table, episodes, statistics()), path)

    def write_statistics(source: Path, path: Path) -> None:
        statistics().write(source, path)

    for name, count in new.table_files.items():
        make = partial(write_table, new.root / name, [*islice(lines, count)])
        plan.last.append(Item(name, make, [new.root / name], is_inline=True))
    for name in (WHOLE, BY_EPISODE) if changed else ():
        if (source := new.root / name).is_file():
            refuse_lfs_pointer(source)
            plan.last.append(
                Item(name, partial(write_statistics, source), [source], is_inline=True)
            )


def _plan_videos(
    plan: Plan,
    dataset: Dataset,
    camera: Camera,
    spans: dict[int, list[Span]],
    is_changed: bool,
    correct: Correction | None,
) -> None:
    layout = dataset.layout
    for name, episodes in dataset.episodes_in(camera).items():
        rows = {one: (spans[one], layout.start(camera, one)) for one in episodes if one in spans}
        if (path := layout.inside(name)).exists() or rows:
            plan.encode(
                name,
                partial(
                    _corrected,
                    partial(_video_clip, layout.root, name, camera, layout.fps, rows),
                    correct,
                ),
                [path],
                camera.key,
                repr(rows) if is_changed else "",  # they decide its statistics
            )


def _corrected(opener: Opener, correct: Correction | None) -> Clip:
    clip = opener()
    if correct is None:
        return clip
    return clip._replace(read=lambda index: correct(clip.read(index)), correct=correct)


def _video_clip(
    root: Path,
    name: str,
    camera: Camera,
    fps: Fraction,
    rows: dict[int, tuple[list[Span], float | None]],
) -> Clip:
    """Every frame keeps its time, also one whose row was dropped."""
    refuse_lfs_pointer(path := root / name)
    video, episodes = open_video(path, camera), {}
    for episode, (spans, start) in rows.items():
        times = times_of(root, spans, float(fps))
        episodes[episode], problem, _ = matched(video, episode, times, start, fps)
        if problem:
            raise FramegaugeError(problem)
    size_wh = video.width, video.height
    return Clip(
        str(path),
        len(video),
        video.__getitem__,
        size_wh,
        video.fps or fps,
        camera.depth,
        video,
        depth_blank=camera.depth_blank,
        episodes=episodes,
    )


def _slots(plan: Plan, layout: Layout, episode: int, spans: list[Span]) -> np.ndarray:
    """Where each row's picture must lie in a video of its episode for LeRobot to find it."""
    fps = float(layout.fps)
    seconds = times_of(layout.root, spans, fps).seconds
    slots = np.rint(seconds * fps)
    is_far = slots.max() - len(slots) > _MOST_FILLER_SECONDS * fps
    if slots.min() < 0 or is_far or len(np.unique(slots)) < len(slots):
        raise FramegaugeError(
            f"{layout.root / spans[0].file} has timestamps in episode {episode} that repeat, or do "
            f"not count from its start at {fps:g} frames a second. LeRobot finds a video's frames "
            "by them, so these images cannot become video."
        )
    note = "Timestamps are no multiples of 1/fps: LeRobot will need a larger tolerance_s for video."
    if np.abs(slots / fps - seconds).max() > TOLERANCE_SECONDS and note not in plan.notes:
        plan.notes.append(note)
    return np.asarray(slots, int)


def _plan_images(
    plan: Plan,
    new: Layout,
    camera: Camera,
    spans: dict[int, list[Span]],
    slots: dict[int, np.ndarray],
    correct: Correction | None,
) -> None:
    """In v3.0, one video for each data file that `meta` names, with its episodes in order."""
    videos: dict[str, dict[int, tuple[list[Span], np.ndarray]]] = {}
    lengths: dict[str, int] = {}
    for episode, line in new.episodes.items():
        place = f"videos/{camera.key}"
        if new.is_shared:
            line |= {f"{place}/{key}": line[f"data/{key}"] for key in ("chunk_index", "file_index")}
        first = lengths.setdefault(name := new.video_file(camera, episode), 0)
        if episode in spans:
            videos.setdefault(name, {})[episode] = spans[episode], first + slots[episode]
            lengths[name] += int(slots[episode].max()) + 1
        line[f"{place}/from_timestamp"] = float(first / new.fps)
        line[f"{place}/to_timestamp"] = float(lengths[name] / new.fps)
    for name, parts in videos.items():
        new.inside(name)
        inputs = dict.fromkeys(new.root / span.file for some, _ in parts.values() for span in some)
        opener = partial(_image_clip, new.root, camera, new.fps, parts)
        plan.encode(name, partial(_corrected, opener, correct), list(inputs), camera.key)


def _image_clip(
    root: Path, camera: Camera, fps: Fraction, parts: dict[int, tuple[list[Span], np.ndarray]]
) -> Clip:
    """Where a row was dropped the next picture stands in, so that the rate stays constant."""
    spans = [span for some, _ in parts.values() for span in some]
    rows = [(span.file, row) for span in spans for row in range(span.first, span.stop)]
    episodes = {episode: slots for episode, (_, slots) in parts.items()}
    slots, tables = np.concatenate(list(episodes.values())), ReaderPool[ImageTable](2)
    order = slots.argsort()
    shown = order[np.searchsorted(slots[order], np.arange(slots.max() + 1))]

    def picture(frame: int) -> np.ndarray:
        file, row = rows[shown[frame]]
        pixels = tables.get(file, lambda: ImageTable(root / file, camera)).picture(row)
        if frame and pixels.shape[1::-1] != size_wh:
            raise FramegaugeError(f"{root / file}#{row} is not {size_wh[0]}×{size_wh[1]}.")
        return pixels

    height, width = picture(0).shape[:2]
    size_wh = width, height
    size = sum(_column_bytes(root / file, camera.key) for file in {span.file for span in spans})
    name = str(root / spans[0].file)
    return Clip(
        name, len(shown), picture, size_wh, fps, camera.depth, source_bytes=size, episodes=episodes
    )


def _column_bytes(path: Path, column: str) -> int:
    """The file also holds the other cameras."""
    metadata = pq.read_metadata(path)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(number) for group in groups for number in range(group.num_columns))
    names = (column, f"{column}.bytes")
    return sum(one.total_compressed_size for one in chunks if one.path_in_schema in names)


def _without(source: Path, columns: list[str], path: Path) -> None:
    """Row groups stay as they are, since LeRobot's tools expect an episode in each."""
    with pq.ParquetFile(source) as table:
        schema = table.schema_arrow
        kept = [name for name in schema.names if name not in columns]
        metadata = dict(schema.metadata or {})
        if described := metadata.get(b"huggingface"):
            features = json.loads(described).get("info", {}).get("features", {})
            left = {name: feature for name, feature in features.items() if name in kept}
            metadata[b"huggingface"] = json.dumps({"info": {"features": left}}).encode()
        with pq.ParquetWriter(path, pa.schema(map(schema.field, kept), metadata)) as writer:
            for group in range(table.num_row_groups):
                writer.write_table(table.read_row_group(group, kept))


def _with_places(table: pa.Table, lines: list[Record], cameras: list[str]) -> pa.Table:
    for key in cameras:
        for part in ("chunk_index", "file_index", "from_timestamp", "to_timestamp"):
            name = f"videos/{key}/{part}"
            table = table.drop_columns([name] if name in table.column_names else [])
            table = table.append_column(name, pa.array([line[name] for line in lines]))
    return table


def _with_statistics(table: pa.Table, episodes: list[int], statistics: Statistics) -> pa.Table:
    for number, column in enumerate(table.column_names):
        camera, _, name = column.removeprefix("stats/").rpartition("/")
        if column.startswith("stats/") and camera in statistics.units:
            stated = zip(episodes, table[column].to_pylist(), strict=True)
            values = pa.array([statistics.value(camera, one, name, old) for one, old in stated])
            table = table.set_column(number, column, values)
    return table


def write_info(info: Record, path: Path) -> None:
    path.write_text(json.dumps(info, indent=4, ensure_ascii=False), encoding="utf-8")
