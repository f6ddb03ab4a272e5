"""Small robot recordings in each layout, written as their recorders write them.

Each writer takes a path and episodes from `episodes()`, which are upright and in RGB, and so are
what a reader has to give back.
"""

import json
import struct
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import google_crc32c
import h5py
import numpy as np


class Episode(NamedTuple):
    frames: dict[str, np.ndarray]  # by camera, uint8 [T, H, W, 3]
    action: np.ndarray
    state: np.ndarray
    task: str


class Written(NamedTuple):
    path: Path
    episodes: list[Episode]

    def frames(self, camera: str) -> np.ndarray:
        return np.concatenate([one.frames[camera] for one in self.episodes])


def episodes(
    cameras: Sequence[str],
    lengths: Sequence[int] = (6, 4, 5),
    size_hw: tuple[int, int] = (48, 64),
    columns: tuple[int, int] = (7, 9),
    dtype: type = np.float64,
    seed: int = 0,
) -> list[Episode]:
    """A red square on a ground that is bluest at the top, where the action's first two say."""
    random, (height, width), side = np.random.default_rng(seed), size_hw, min(size_hw) // 4
    made = []
    for number, length in enumerate(lengths):
        action, state = (random.random((length, count)).astype(dtype) for count in columns)
        frames = {}
        for place, camera in enumerate(cameras):
            frames[camera] = pixels = np.full((length, height, width, 3), 20, np.uint8)
            pixels[..., 1] = 60 + 40 * place
            pixels[..., 2] = np.linspace(220, 40, height)[:, None]
            for frame, (x, y) in zip(pixels, action[:, :2], strict=True):
                top, left = int(y * (height - side)), int(x * (width - side))
                frame[top : top + side, left : left + side] = (230, 30, 30)
        made.append(Episode(frames, action, state, f"push the square {number % 2}"))
    return made


def aloha(
    folder: Path,
    made: list[Episode] | None = None,
    compress: bool = False,
    numbers: Iterable[int] | None = None,
    suffix: str = ".hdf5",
) -> Written:
    made = made or episodes(["cam_high", "cam_left_wrist"], columns=(14, 14), dtype=np.float32)
    folder.mkdir(parents=True, exist_ok=True)
    for number, one in zip(numbers or range(len(made)), made, strict=True):
        with h5py.File(folder / f"episode_{number}{suffix}", "w") as root:
            root.attrs["sim"] = False
            root["action"], root["observations/qpos"] = one.action, one.state
            root["observations/qvel"] = root["observations/effort"] = one.state * 2
            images = root.create_group("observations/images")
            if not compress:
                for camera, frames in one.frames.items():
                    images.create_dataset(camera, data=frames, chunks=(1, *frames.shape[1:]))
                continue
            root.attrs["compress"] = True
            # The recorder gives OpenCV its RGB as it is.
            jpegs = {key: [_encoded(f, ".jpg") for f in all_] for key, all_ in one.frames.items()}
            sizes = np.array([list(map(len, files)) for files in jpegs.values()])
            root["compress_len"] = sizes.astype(np.float32)
            for camera, files in jpegs.items():
                padded = [list(file.ljust(sizes.max(), b"\0")) for file in files]
                images.create_dataset(camera, data=padded, dtype="uint8", chunks=(1, sizes.max()))
    return Written(folder, made)


def robomimic(path: Path, made: list[Episode] | None = None, gzip: bool = True) -> Written:
    """The state's nine columns are three arrays. It states 20 frames a second, and no task."""
    made = made or episodes(["agentview_image", "robot0_eye_in_hand_image"])
    settings = {"env_name": "Lift", "type": 1, "env_kwargs": {"control_freq": 20}}
    with h5py.File(path, "w") as root:
        data = root.create_group("data")
        data.attrs["env_args"] = json.dumps(settings)
        data.attrs["total"] = sum(len(one.action) for one in made)
        for number, one in enumerate(made):
            demo = _demo(data, number, one)
            for group in ("obs", "next_obs"):
                shift = -(group == "next_obs")
                for camera, frames in one.frames.items():
                    demo.create_dataset(
                        f"{group}/{camera}",
                        data=np.roll(frames, shift, axis=0),
                        compression="gzip" if gzip else None,
                    )
                parts = np.split(np.roll(one.state, shift, axis=0), [3, 7], axis=1)
                for name, part in zip(("eef_pos", "eef_quat", "gripper_qpos"), parts, strict=True):
                    demo[f"{group}/robot0_{name}"] = part
                demo[f"{group}/object"] = np.ones((len(one.action), 10))
        root["mask/train"] = np.array([b"demo_0"])
    return Written(path, made)


def libero(path: Path, made: list[Episode] | None = None, task: str | None = None) -> Written:
    """One task's file, whose episodes all have that task. The state has eight columns."""
    made = made or episodes(["agentview_rgb", "eye_in_hand_rgb"], columns=(7, 8))
    made = [one._replace(task=task or "put the bowl on the plate") for one in made]
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as root:
        data = root.create_group("data")
        data.attrs["env_args"] = json.dumps({"type": 1, "env_kwargs": {"control_freq": 20}})
        data.attrs["macros_image_convention"] = "opengl"
        data.attrs["problem_info"] = json.dumps(
            {"problem_name": "libero_tabletop_manipulation", "language_instruction": made[0].task}
        )
        for number, one in enumerate(made):
            demo = _demo(data, number, one)
            for camera, frames in one.frames.items():
                demo[f"obs/{camera}"] = frames[:, ::-1, ::-1]
            demo["obs/ee_states"], demo["obs/gripper_states"] = one.state[:, :6], one.state[:, 6:]
            demo["obs/ee_pos"], demo["obs/ee_ori"] = one.state[:, :3], one.state[:, 3:6]
            demo["obs/joint_states"] = np.ones((len(one.action), 7))
    return Written(path, made)


def _demo(data: h5py.Group, number: int, one: Episode) -> h5py.Group:
    demo, length = data.create_group(f"demo_{number}"), len(one.action)
    demo.attrs["num_samples"] = length
    demo["actions"], demo["states"] = one.action, np.zeros((length, 32))
    demo["rewards"] = demo["dones"] = np.zeros(length, np.uint8)
    return demo


def replay_buffer(
    path: Path,
    made: list[Episode] | None = None,
    dtype: type = np.float32,
    largest: float = 255,
    chunk: int = 4,
    zarr_format: int = 2,
    top: str = "",
    **camera_options: object,
) -> Written:
    """diffusion-policy's. A `path` that ends in .zip gives a zip, with `top` as its folder."""
    made = made or episodes(["img"], columns=(2, 5), dtype=np.float32)
    arrays = {key: np.concatenate([getattr(e, key) for e in made]) for key in ("action", "state")}
    for camera in made[0].frames:
        arrays[camera] = (Written(path, made).frames(camera) * (largest / 255)).astype(dtype)
    _write_zarr(path, made, arrays, chunk, zarr_format, top, camera_options)
    return Written(path, made)


def umi(path: Path, made: list[Episode] | None = None, lossless: bool = False) -> Written:
    """A zip, if the `path` says so. The state has seven columns, and no action is stored."""
    from imagecodecs.numcodecs import Jpegxl, register_codecs

    register_codecs(verbose=False)
    made = made or episodes(["camera0_rgb"], columns=(2, 7), dtype=np.float32)
    parts = np.split(np.concatenate([one.state for one in made]), [3, 6], axis=1)
    names = "robot0_eef_pos", "robot0_eef_rot_axis_angle", "robot0_gripper_width"
    arrays = dict(zip(names, parts, strict=True))
    arrays["robot0_demo_start_pose"] = arrays["robot0_demo_end_pose"] = np.ones((len(parts[0]), 6))
    arrays |= {camera: Written(path, made).frames(camera) for camera in made[0].frames}
    codec = Jpegxl(level=None if lossless else 99, lossless=lossless, numthreads=1)
    _write_zarr(path, made, arrays, 1, 2, "", {"compressors": codec})
    return Written(path, made)


def _write_zarr(path, made, arrays, chunk, zarr_format, top, camera_options) -> None:
    import zarr

    held: dict = {}
    store = zarr.storage.MemoryStore(held) if path.suffix == ".zip" else path
    root = zarr.open_group(store, mode="w", zarr_format=zarr_format)
    every_chunk = {"write_empty_chunks": True}  # as Zarr 2 does, which the recorders use
    ends = np.cumsum([len(one.action) for one in made])
    root.create_group("meta").create_array("episode_ends", data=ends)
    data = root.create_group("data")
    for name, values in arrays.items():
        options = {"chunks": (chunk, *values.shape[1:])} | camera_options if values.ndim > 2 else {}
        data.create_array(name, data=values, config=every_chunk, **options)
    for node in path.rglob(".zarray"):
        node.write_bytes(_as_zarr_2(node.name, node.read_bytes()))
    if held:
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in held.items():
                stored = _as_zarr_2(name, content.to_bytes())
                archive.writestr(f"{top}/{name}" if top else name, stored)


def _as_zarr_2(name: str, content: bytes) -> bytes:
    """zarr-python 2 sorts the keys of an array's metadata."""
    if not name.endswith(".zarray"):
        return content
    return json.dumps(json.loads(content), indent=4, sort_keys=True).encode()


def rlds(
    folder: Path,
    made: list[Episode] | None = None,
    splits: dict[str, Sequence[int]] | None = None,
    image_format: str = "png",
    nested_action: bool = False,
    filler: Iterable[tuple[int, str]] = (),
) -> Written:
    """`splits` has each shard's count of episodes; `filler` the (episode, camera) that are black.

    A nested action is `rotation_delta` (3), `terminate` (1) and `world_vector` (3), in that order.
    """
    made, filler = made or episodes(["image_0", "image_1"], dtype=np.float32), set(filler)
    splits = splits or {"train": [len(made) - 1, 1] if len(made) > 1 else [1]}
    steps = [_rlds_steps(one, image_format, nested_action) for one in made]
    records = []
    for number, one in enumerate(made):
        values = {f"steps/{key}": value for key, value in steps[number].items()}
        for camera, frames in one.frames.items():
            values[f"episode_metadata/has_{camera}"] = np.array((number, camera) not in filler)
            if (number, camera) in filler:
                black = _encoded(frames[0] * 0, f".{image_format}")
                values[f"steps/observation/{camera}"] = [black] * len(frames)
        records.append(tfrecord(example(values)))
    features: dict[str, dict] = {}
    for key, value in steps[0].items():
        if (camera := key.removeprefix("observation/")) in made[0].frames:
            features[key] = image_feature(made[0].frames[camera].shape[1:], image_format)
        else:
            features[key] = {"text": {}} if isinstance(value, list) else tensor_feature(value[0])
    flags = {f"has_{camera}": tensor_feature(np.array(True)) for camera in made[0].frames}
    shards = {
        split: [[records.pop(0) for _ in range(n)] for n in ns] for split, ns in splits.items()
    }
    write_rlds(folder, features, flags, shards)
    return Written(folder, made)


def _rlds_steps(one: Episode, image_format: str, nested_action: bool) -> dict:
    length = len(one.action)
    names = "action/rotation_delta", "action/terminate", "action/world_vector"
    parts = one.action[:, :3], one.action[:, 3], one.action[:, 4:]
    steps: dict = dict(zip(names, parts, strict=True)) if nested_action else {"action": one.action}
    for camera, frames in one.frames.items():
        steps[f"observation/{camera}"] = [
            _encoded(f[..., ::-1], f".{image_format}") for f in frames
        ]
    return steps | {
        "observation/state": one.state,
        "language_instruction": [one.task.encode()] * length,
        "is_first": np.arange(length) == 0,
        "is_last": np.arange(length) == length - 1,
        "reward": np.zeros(length, np.float32),
    }


def write_rlds(folder: Path, steps: dict, metadata: dict, shards: dict[str, list[list]]) -> Path:
    """From the features by their paths, and each split's shards of records. Gives their folder."""
    (version := folder / "1.0.0").mkdir(parents=True)
    sequence = {
        "pythonClassName": "tensorflow_datasets.core.features.dataset_feature.Dataset",
        "sequence": {"feature": _features_dict(steps), "length": "-1"},
    }
    features = _features_dict({"steps": sequence, "episode_metadata": _features_dict(metadata)})
    info: dict = {"name": "toy", "version": "1.0.0", "fileFormat": "tfrecord", "splits": []}
    for split, files in shards.items():
        template = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
        counts = [str(len(records)) for records in files]
        info["splits"].append({"name": split, "filepathTemplate": template, "shardLengths": counts})
        for number, records in enumerate(files):
            name = f"toy-{split}.tfrecord-{number:05d}-of-{len(files):05d}"
            with (version / name).open("wb") as file:
                file.writelines(records)
    (version / "features.json").write_text(json.dumps(features))
    (version / "dataset_info.json").write_text(json.dumps(info))
    return version


def tensor_feature(value: np.ndarray, encoding: str = "none") -> dict:
    shape = {"dimensions": list(map(str, value.shape))} if value.shape else {}
    return {"tensor": {"shape": shape, "dtype": value.dtype.name, "encoding": encoding}}


def image_feature(shape: Sequence[int], image_format: str, dtype: str = "uint8") -> dict:
    dimensions = {"dimensions": list(map(str, shape))}
    return {"image": {"shape": dimensions, "dtype": dtype, "encodingFormat": image_format}}


def _features_dict(by_path: dict[str, dict]) -> dict:
    features = {key: value for key, value in by_path.items() if "/" not in key}
    for top in {key.partition("/")[0] for key in by_path if "/" in key}:
        inner = {k.partition("/")[2]: v for k, v in by_path.items() if k.startswith(f"{top}/")}
        features[top] = _features_dict(inner)
    return {"featuresDict": {"features": features}}


def example(values: dict[str, np.ndarray | list[bytes]]) -> bytes:
    """A tf.train.Example, whose lists hold bytes, float32 or int64."""
    entries = []
    for key, value in values.items():
        if isinstance(value, list):
            feature = field(1, b"".join(field(1, one) for one in value))
        elif value.dtype.kind == "f":
            feature = field(2, field(1, value.astype("<f4").tobytes()))
        else:
            feature = field(3, field(1, b"".join(_varint(int(one)) for one in value.flat)))
        entries.append(field(1, field(1, key.encode()) + field(2, feature)))
    return field(1, b"".join(entries))


def tfrecord(content: bytes, length: int | None = None) -> bytes:
    def checksum(data: bytes) -> bytes:
        crc = google_crc32c.value(data)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    header = struct.pack("<Q", len(content) if length is None else length)
    return header + checksum(header) + content + checksum(content)


def field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _encoded(frame: np.ndarray, suffix: str) -> bytes:
    quality = [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix != ".png" else []
    return cv2.imencode(suffix, np.ascontiguousarray(frame), quality)[1].tobytes()


def zipped(folder: Path, top: bool = True) -> Path:
    """As a file manager zips a folder."""
    with zipfile.ZipFile(path := Path(f"{folder}.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*")):
            archive.write(file, file.relative_to(folder.parent if top else folder))
    return path
