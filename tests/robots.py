"""Small LeRobot datasets and depth maps, written without the code under test."""

import io
import json
import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from clips import encode_all, shared, write_video

CAMERA, DEPTH = "observation.images.top", "observation.images.depth"
LIMITS = {"video.depth_min": 0.2, "video.depth_max": 4.0, "video.shift": 1.0, "video.use_log": True}


def copy_of(name, folder):
    copied = shutil.copytree(
        shared(f"lerobot/{name}"), folder / name, copy_function=shutil.copyfile
    )
    for path in [copied, *copied.rglob("*")]:
        path.chmod(0o755)
    return copied


def change_info(root, **changes):
    path = root / "meta" / "info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def depth_maps(count, width=96, height=64):
    """Millimetres: a slope, a box that moves over it, and a hole with no reading."""
    maps = np.tile(
        (900 + 31 * np.arange(height)[:, None] + 3 * np.arange(width)).astype("u2"), (count, 1, 1)
    )
    for number, depth in enumerate(maps):
        depth[20:40, 10 + number : 30 + number] = 617
        depth[:4, :5] = 0
    return maps


def codes_of(depth, low, high, shift):
    metres = (depth / 1000).clip(low, high)
    return np.rint(
        4095 * np.log((metres + shift) / (low + shift)) / np.log((high + shift) / (low + shift))
    ).astype("u2")


def png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def parquet_of(frames, group_rows=7):
    """As the datasets library writes an image column."""
    images = [{"bytes": png(frame), "path": None} for frame in frames]
    content = io.BytesIO()
    pq.write_table(pa.table({"image_id": range(len(images)), "image": images}), content, group_rows)
    return content.getvalue()


def _write_depth(path, maps):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx265", 25, {"x265-params": "lossless=1:log-level=none"})
        context = stream.codec_context
        context.height, context.width, context.pix_fmt = *maps.shape[1:], "gray12le"
        codes = [codes_of(depth, 0.2, 4, 1) for depth in maps]
        frames = [av.VideoFrame.from_ndarray(plane, "gray12le") for plane in codes]
        encode_all(container, stream, frames)


def write_v2(root, episodes, *, as_images=False, depths=None, version="v2.1"):
    """`episodes` are arrays of frames. Two share a chunk."""
    shape = list(episodes[0].shape[1:])
    features = {CAMERA: {"dtype": "image" if as_images else "video", "shape": shape}}
    if depths:
        features[DEPTH] = {
            "dtype": "video",
            "shape": [*shape[:2], 1],
            "video_info": {"video.is_depth_map": True} | LIMITS,
        }
    info = {
        "codebase_version": version,
        "fps": 25,
        "chunks_size": 2,
        "total_videos": 0 if as_images else len(episodes),
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": None
        if as_images
        else "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        "features": features,
    }

    def made(template, number, **fields):
        path = root / template.format(episode_chunk=number // 2, episode_index=number, **fields)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    for number, frames in enumerate(episodes):
        rows = {"episode_index": [number] * len(frames), "frame_index": range(len(frames))}
        if as_images:
            rows[CAMERA] = [{"bytes": png(frame), "path": "frame.png"} for frame in frames]
        else:
            write_video(made(info["video_path"], number, video_key=CAMERA), frames, crf="10")
        if depths:
            _write_depth(made(info["video_path"], number, video_key=DEPTH), depths[number])
        pq.write_table(pa.table(rows), made(info["data_path"], number))
    made("meta/info.json", 0).write_text(json.dumps(info))
    lines = (
        json.dumps({"episode_index": n, "length": len(frames)}) for n, frames in enumerate(episodes)
    )
    made("meta/episodes.jsonl", 0).write_text("\n".join(lines))
    return root


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
