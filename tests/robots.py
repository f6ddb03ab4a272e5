"""Small LeRobot datasets and depth maps, written without the code under test."""

import io
import json
import shutil
from dataclasses import dataclass, field

import av
import numpy as np
import pandas as pd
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
        stream = container.add_stream(
            "libx265", 25, {"x265-params": "lossless=1:open-gop=0:log-level=none"}
        )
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


@dataclass(frozen=True)
class Edit:
    """What became of a recording of three episodes of 8 frames."""

    kept: tuple = (range(8),) * 3  # the frames of each episode that still have a row
    files: tuple = (0, 1, 1)  # in v3.0, the data file that holds each episode
    stale: dict = field(default_factory=dict)  # columns of the table of episodes
    lines: tuple = (0, 1, 2)  # of that table
    renumbered: bool = False  # frame_index counts the rows that are left
    without: tuple = ()  # columns of the data

    @property
    def recorded(self):
        """Each row's episode, and the number of its picture in the recording."""
        order = sorted(range(3), key=self.files.__getitem__)
        return [(one, 8 * one + frame) for one in order for frame in self.kept[one]]


_TRIMMED = (range(3, 8), (0, 1, 4, 5, 7), range(6))
_AS_RECORDED = {
    "length": [8, 8, 8],
    "dataset_from_index": [0, 8, 16],
    "dataset_to_index": [8, 16, 24],
}
EDITS = {
    "rows dropped": Edit(_TRIMMED),
    "rows dropped and renumbered": Edit(_TRIMMED, renumbered=True),
    "rows dropped, no frame_index": Edit(_TRIMMED, without=("frame_index",)),
    "every other row": Edit((range(1, 8, 2),) * 3, renumbered=True),
    "lengths too long": Edit(_TRIMMED, stale=_AS_RECORDED),
    "lengths too short": Edit(stale={"length": [5, 0, 7]}),
    "an episode emptied": Edit((range(8), (), range(2, 8)), stale=_AS_RECORDED),
    "file index behind": Edit(_TRIMMED, stale={"data/file_index": [0, 0, 1]}),
    "chunk index of no file": Edit(_TRIMMED, stale={"data/chunk_index": [3, 0, 3]}),
    "files in another order": Edit(_TRIMMED, files=(1, 0, 1)),
    "episode numbers stale": Edit(stale={"episode_index": [0, 2, 3]}),
    "episode numbers repeated": Edit(stale={"episode_index": [0, 1, 0]}),
}
PHOTO, RANGE = "observation.images.photo", "observation.images.range"
CAMERAS = {CAMERA: "video", PHOTO: "image", DEPTH: "video", RANGE: "image"}


def number_in(picture):
    """Of a picture of `write_edited`: colour is the grey 16 + 8n, depth 1000 + 50n millimetres."""
    level = np.asarray(picture, float).mean()
    return round((level - 1000) / 50 if level > 255 else (level - 16) / 8)


def tiff(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "TIFF")
    return content.getvalue()


def write_edited(root, edit, version="v3.0", cameras=tuple(CAMERAS)):
    """LeRobot loads the v3.0 form. `RANGE` is depth as it stores floats: TIFF, in metres."""
    greys = (
        np.ones((24, 64, 96, 3), "u1") * (16 + 8 * np.arange(24, dtype="u1"))[:, None, None, None]
    )
    depths = np.ones((24, 64, 96), "u2") * (1000 + 50 * np.arange(24, dtype="u2"))[:, None, None]
    images = {PHOTO: lambda n: png(greys[n]), RANGE: lambda n: tiff(depths[n].astype("f4") / 1000)}
    is_shared, about = version == "v3.0", {DEPTH: LIMITS, RANGE: {"depth_unit": "m"}}
    names = {"names": ["height", "width", "channels"]}
    features = {
        key: {"dtype": CAMERAS[key], "shape": [64, 96, 1 if key in about else 3], **names}
        | ({"info": {"is_depth_map": True} | about[key]} if key in about else {})
        for key in cameras
    }
    numbers = ["timestamp", "frame_index", "episode_index", "index", "task_index"]
    for name in (one for one in numbers if one not in edit.without):
        dtype = "float32" if name == "timestamp" else "int64"
        features[name] = {"dtype": dtype, "shape": [1], "names": None}
    shared_file, own_file = "chunk-{chunk_index:03d}/file-{file_index:03d}", "{episode_index:06d}"
    info = {
        "codebase_version": version,
        "fps": 25,
        "total_episodes": 3,
        "total_frames": len(edit.recorded),
        "total_tasks": 1,
        "data_path": f"data/{shared_file if is_shared else 'chunk-000/' + own_file}.parquet",
        "video_path": f"videos/{{video_key}}/{shared_file if is_shared else own_file}.mp4",
        "features": features,
    }

    def made(template, number=0, **fields):
        path = root / template.format(
            chunk_index=0, file_index=number, episode_index=number, **fields
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    tables = {}
    for index, (episode, number) in enumerate(edit.recorded):
        frame = list(edit.kept[episode]).index(number % 8) if edit.renumbered else number % 8
        row = dict(
            zip(numbers, [np.float32(number % 8 / 25), frame, episode, index, 0], strict=True)
        )
        row |= {key: {"bytes": images[key](number), "path": "a"} for key in images}
        row = {name: row[name] for name in features if name in row}
        tables.setdefault(edit.files[episode] if is_shared else episode, []).append(row)
    schema = pa.Table.from_pylist([row]).schema
    for number in tables if is_shared else range(3):
        table = pa.Table.from_pylist(tables.get(number, []), schema)
        pq.write_table(table, made(info["data_path"], number))
    lengths = [len(kept) for kept in edit.kept]
    lines = {"episode_index": range(3), "length": lengths, "tasks": [["move"]] * 3}
    lines |= {"data/chunk_index": [0] * 3, "data/file_index": edit.files}
    lines |= {
        "dataset_from_index": np.cumsum([0, *lengths[:2]]),
        "dataset_to_index": np.cumsum(lengths),
    }
    for key in (one for one in cameras if CAMERAS[one] == "video"):
        place = {"chunk_index": [0] * 3, "file_index": [0, 0, 1], "from_timestamp": [0, 0.32, 0]}
        lines |= {f"videos/{key}/{name}": values for name, values in place.items()}
        for number, part in enumerate(np.split(np.arange(24), [16] if is_shared else [8, 16])):
            path = made(info["video_path"], number, video_key=key)
            _write_depth(path, depths[part]) if key == DEPTH else write_video(path, greys[part])
    table = pa.table(lines | edit.stale).take(list(edit.lines))
    made("meta/info.json").write_text(json.dumps(info))
    if is_shared:
        pq.write_table(table, made(f"meta/episodes/{shared_file}.parquet"))
        tasks = pd.DataFrame({"task_index": [0]}, pd.Index(["move"], name="task"))
        tasks.to_parquet(made("meta/tasks.parquet"))
    else:
        listed = table.select(["episode_index", "length"]).to_pylist()
        made("meta/episodes.jsonl").write_text("\n".join(map(json.dumps, listed)))
    return root


def change_column(path, name, values):
    """With None, the column is dropped."""
    table = pq.read_table(path)
    table = table.drop_columns([name] if name in table.column_names else [])
    pq.write_table(table if values is None else table.append_column(name, pa.array(values)), path)


def change_feature(root, key, **changes):
    features = json.loads((root / "meta/info.json").read_text())["features"]
    change_info(root, features=features | {key: features.get(key, {}) | changes})


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}
