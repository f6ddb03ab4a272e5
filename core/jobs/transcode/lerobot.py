"""Transcoding a LeRobot dataset. Frames keep their files and times; image cameras become video."""

import copy
import json
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ...base.errors import FramegaugeError
from ...base.images import image_facts, load_depth, load_image
from ...base.paths import refuse_lfs_pointer
from ...base.steps import Record
from ...base.tree import names_in
from ...sources.lerobot.layout import INFO, Camera, Layout
from ...sources.lerobot.recording import recorded_settings
from ...sources.lerobot.source import ImageTable, LeRobotSource, open_video
from ...sources.source import SourceSpec
from ...video.depth import CODES
from ...video.encode.encoder import padded_size, pixel_layout
from ...video.encoding import Encoding
from ..runner.items import Item
from .convert import Clip
from .plan import Plan

_VIDEO_PATHS = {
    True: "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    False: "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
}


def plan_lerobot(plan: Plan, root: Path, named: Sequence[str]) -> None:
    old = Layout(root)
    sizes = _sizes(old, _cameras(plan, old, named), plan.encoding)
    new = _converted_layout(old, sizes, plan.encoding)
    imaged = [key for key in sizes if not old.cameras[key].is_video]
    for key in sizes:
        _plan_camera(plan, old, new, old.cameras[key])
    handled = {INFO, *(item.name for item in plan.items)}
    data_files = dict.fromkeys(map(old.data_file, old.episodes))
    if imaged:
        rewrites = {name: partial(_without, root / name, imaged) for name in data_files}
        rewrites |= {
            name: partial(_with_places, root / name, new, imaged) for name in old.table_files
        }
        plan.items += [
            Item(name, make, [root / name], is_inline=True) for name, make in rewrites.items()
        ]
        handled |= rewrites.keys()
    kept = [one for one in old.cameras.values() if one.is_video and one.key not in sizes]
    needed = [
        *data_files,
        *(old.place(one, episode)[0] for one in kept for episode in old.episodes),
    ]
    names = names_in(root)
    linked = [name for name in names if (root / name).is_dir()]  # videos often lie on another disk
    names += [f"{link}/{name}" for link in linked for name in names_in(root / link)]
    present = [name for name in names if (root / name).is_file()]
    for name in dict.fromkeys([*needed, *present]):
        if name not in handled:
            plan.copy(name, old.file(name))
    plan.last.append(Item(INFO, partial(_write_info, new.info), [root / INFO], is_inline=True))


def _cameras(plan: Plan, layout: Layout, named: Sequence[str]) -> list[Camera]:
    """An encoding is either for depth or for colour; the other cameras are copied."""
    encoding = plan.encoding
    if encoding.traits.is_still or encoding.codec == "ffv1":
        raise FramegaugeError(
            f"A LeRobot dataset cannot hold {encoding.traits.label}. Choose h264, hevc, av1 or vp9."
        )
    is_for_depth = (encoding.codec, encoding.pix_fmt) == ("hevc", CODES)
    asked = [layout.cameras[layout.contents.camera(name)] for name in named] or list(
        layout.cameras.values()
    )
    fitting = [camera for camera in asked if bool(camera.depth) == is_for_depth]
    if not fitting or (named and fitting != asked):
        raise FramegaugeError(
            f"{encoding.label} does not suit the cameras of {layout.root}: depth takes hevc in "
            f"{CODES}, and colour anything else."
        )
    others = layout.cameras.keys() - {camera.key for camera in fitting}
    plan.notes += [f"{key} is copied as it is." for key in sorted(others)]
    return fitting


def _sizes(layout: Layout, cameras: list[Camera], encoding: Encoding) -> dict[str, tuple[int, int]]:
    sizes = {}
    for camera in cameras:
        with LeRobotSource(layout.root, SourceSpec(location="", camera=camera.key)) as source:
            sizes[camera.key] = size_wh = source.width, source.height
        if padded_size(size_wh, pixel_layout(encoding)) != size_wh:
            raise FramegaugeError(
                f"{camera.key} is {size_wh[0]}×{size_wh[1]}, which {encoding.pix_fmt} cannot hold "
                "without padding that LeRobot would not remove. Use yuv444p."
            )
    return sizes


def _converted_layout(old: Layout, sizes: dict[str, tuple[int, int]], encoding: Encoding) -> Layout:
    new = copy.deepcopy(old)
    new.info["video_path"] = old.info.get("video_path") or _VIDEO_PATHS[old.is_shared]
    for key, (width, height) in sizes.items():
        camera, feature = old.cameras[key], new.info["features"][key]
        facts = {"height": height, "width": width, "codec": encoding.codec.partition("_")[0]}
        facts |= {"pix_fmt": pixel_layout(encoding).name.replace("nv12", "yuv420p")}
        facts |= {"fps": old.info["fps"], "channels": 1 if camera.depth else 3}
        if old.is_shared:
            facts = recorded_settings(encoding, bool(camera.depth)) | {"fast_decode": 0} | facts
        facts |= camera.depth._asdict() if camera.depth else {}
        flag = "is_depth_map" if old.is_shared else "video.is_depth_map"
        fresh = {f"video.{name}": value for name, value in facts.items()} | {"has_audio": False}
        blocks = [name for name in ("info", "video_info") if feature.get(name)] or ["info"]
        for block in blocks:
            feature[block] = (feature.get(block) or {flag: bool(camera.depth)}) | fresh
        feature["dtype"] = "video"
        if not camera.is_video and old.is_shared:
            _place_like_data(new, key)
    if "total_videos" in new.info:
        videos = sum(feature["dtype"] == "video" for feature in new.info["features"].values())
        new.info["total_videos"] = videos * len(new.episodes)
    return new


def _place_like_data(layout: Layout, key: str) -> None:
    """One video for each data file, with its episodes in order."""
    frames: dict[str, int] = defaultdict(int)
    for episode, row in layout.episodes.items():
        file = layout.data_file(episode)
        row[f"videos/{key}/chunk_index"] = row["data/chunk_index"]
        row[f"videos/{key}/file_index"] = row["data/file_index"]
        row[f"videos/{key}/from_timestamp"] = float(frames[file] / layout.fps)
        frames[file] += row["length"]
        row[f"videos/{key}/to_timestamp"] = float(frames[file] / layout.fps)


def _plan_camera(plan: Plan, old: Layout, new: Layout, camera: Camera) -> None:
    files: dict[str, dict[int, int]] = defaultdict(dict)  # each one's episodes, and their lengths
    for episode, row in old.episodes.items():
        files[new.place(camera, episode)[0]][episode] = row["length"]
    for name, lengths in files.items():
        if camera.is_video:
            needed = max(old.place(camera, episode)[1] + lengths[episode] for episode in lengths)
            path = old.inside(name)
            plan.encode(name, partial(_video_clip, path, camera, old.fps, needed), [path])
        else:
            old.inside(name)
            path = old.file(old.data_file(next(iter(lengths))))
            plan.encode(name, partial(_image_clip, path, camera, old.fps, lengths), [path])


def _video_clip(path: Path, camera: Camera, fps: Fraction, needed: int) -> Clip:
    refuse_lfs_pointer(path)
    video = open_video(path, camera, fps)
    if len(video) < needed:
        raise FramegaugeError(
            f"{path} has {len(video):,} frames, and its episodes need {needed:,}."
        )
    return Clip(
        str(path),
        len(video),
        video.__getitem__,
        (video.width, video.height),
        fps,
        camera.depth,
        video,
    )


def _image_clip(path: Path, camera: Camera, fps: Fraction, lengths: dict[int, int]) -> Clip:
    table, load = ImageTable(path, camera.key), load_depth if camera.depth else load_image
    names = [
        table.name_of(episode, frame) for episode in lengths for frame in range(lengths[episode])
    ]
    size_wh = image_facts(table.file(names[0]), str(path)).size_wh
    return Clip(
        str(path),
        len(names),
        lambda at: load(table.file(names[at]), str(path.with_name(names[at]))),
        size_wh,
        fps,
        camera.depth,
    )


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


def _with_places(source: Path, layout: Layout, cameras: list[str], path: Path) -> None:
    with pq.ParquetFile(source) as file:
        table = file.read()
    rows = [layout.episodes[episode] for episode in table["episode_index"].to_pylist()]
    for key in cameras:
        for part in ("chunk_index", "file_index", "from_timestamp", "to_timestamp"):
            name = f"videos/{key}/{part}"
            table = table.append_column(name, pa.array([row[name] for row in rows]))
    pq.write_table(table, path)


def _write_info(info: Record, path: Path) -> None:
    path.write_text(json.dumps(info, indent=4, ensure_ascii=False), encoding="utf-8")
