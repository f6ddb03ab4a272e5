"""What a written LeRobot dataset's info.json says of its videos."""

import copy
import json
from pathlib import Path

from ...base.steps import Record
from ...sources.lerobot.layout import Layout
from ...sources.lerobot.recording import recorded_settings
from ...video.depth import DepthScale
from ...video.encode.encoder import pixel_layout
from ...video.encoding import Encoding

VIDEO_PATHS = {
    True: "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    False: "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
}


def converted_layout(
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


def write_info(info: Record, path: Path) -> None:
    path.write_text(json.dumps(info, indent=4, ensure_ascii=False), encoding="utf-8")
