"""Opening, reading through and sweeping robot recordings of 20 GB: seconds and peak memory.

Each is written in turn, from the frames of one clip, and deleted. Every step runs in a new process.
Opening is timed from after framegauge's own import, so with that of the format's library: the
median of three, and once more with the files dropped from the system's cache (on Linux).
Inspecting also adds up the camera's bytes. The
baseline is the format's own library doing as little: listing the episodes' lengths, and reading
single frames by their index. TensorFlow, which that would be for RLDS, is not installed.

Reading through takes every frame of one camera; of UMI's 700,000, which take half an hour to
decode, the first 10,000. The sweep is the command's, of four episodes at three settings, and its
memory is the sum over its processes. Name layouts as arguments to run only those.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
import zipfile
from itertools import islice
from pathlib import Path

import numpy as np

from framegauge.core import open_source
from framegauge.core.sources.robot.blocks import blocks

from harness import CLIPS, report, scratch_workspace, watched

BYTES = 20_000_000_000
UMI_FRAMES, RANDOM_FRAMES = 10_000, 200


def episode(cameras, length, size_hw, columns=(7, 9)):
    import cv2

    from robot_recordings import Episode

    clip = open_source(sorted(CLIPS.glob("*.m[kp][v4]"))[0], frames=40)[:]
    small = np.stack([cv2.resize(frame, size_hw[::-1]) for frame in clip])
    frames = small[np.arange(length) % len(small)]
    numbers = (np.random.default_rng(0).random((length, n), np.float32) for n in columns)
    return Episode(dict.fromkeys(cameras, frames), *numbers, "a task")


def write_aloha(path):
    from robot_recordings import aloha

    aloha(path, [episode(["cam_high", "cam_low"], 400, (480, 640), (14, 14))])
    first = path / "episode_0.hdf5"
    for number in range(1, -(-BYTES // first.stat().st_size)):
        shutil.copyfile(first, path / f"episode_{number}.hdf5")


def write_robomimic(path):
    import h5py

    from robot_recordings import robomimic

    robomimic(path, [episode(["agentview_image", "wrist_image"], 120, (84, 84))], gzip=False)
    count = -(-BYTES // path.stat().st_size)
    with h5py.File(path, "r+") as file:
        for number in range(1, count):
            file.copy("data/demo_0", f"data/demo_{number}")


def write_zarr(path):
    """Blosc's LZ4 and chunks of 2 MB, as diffusion-policy chooses them."""
    from robot_recordings import replay_buffer

    replay_buffer(path, [episode(["img"], 240, (240, 320))], np.uint8, chunk=8)
    chunks = [(path / f"data/img/{row}.0.0.0").read_bytes() for row in range(30)]
    count = -(-BYTES // sum(map(len, chunks)))
    lengthen(path, "img", 240, count)
    for row in range(30, 30 * count):
        (path / f"data/img/{row}.0.0.0").write_bytes(chunks[row % 30])


def write_umi(path):
    from robot_recordings import umi

    umi(folder := path.with_suffix(""), [episode(["camera0_rgb"], 40, (224, 224), (2, 7))])
    chunks = [(folder / f"data/camera0_rgb/{row}.0.0.0").read_bytes() for row in range(40)]
    count = -(-BYTES // (12 * sum(map(len, chunks))))
    lengthen(folder, "camera0_rgb", 480, count)
    with zipfile.ZipFile(path, "w") as archive:
        for file in folder.rglob("*"):
            if file.is_file() and not file.name.endswith(".0.0.0"):
                archive.write(file, file.relative_to(folder))
        for row in range(480 * count):
            archive.writestr(f"data/camera0_rgb/{row}.0.0.0", chunks[row % 40])
    shutil.rmtree(folder)


def lengthen(path, camera, length, count):
    """To that many episodes, but for the camera's chunks."""
    import zarr

    for name, array in zarr.open_group(path / "data", mode="r+").arrays():
        shape = (length * count, *array.shape[1:])
        if name == camera:
            array.resize(shape)
        else:
            values = np.random.default_rng(0).random(shape, np.float32)
            zarr.create_array(path / "data" / name, data=values, zarr_format=2, overwrite=True)
    ends = length * np.arange(1, count + 1)
    zarr.create_array(path / "meta/episode_ends", data=ends, zarr_format=2, overwrite=True)


def write_rlds(path):
    """Like Bridge: short episodes, four cameras of JPEG, and 128 shards."""
    from robot_recordings import rlds

    rlds(path, [episode([f"image_{n}" for n in range(4)], 38, (256, 256))], image_format="jpeg")
    (shard,) = path.rglob("*.tfrecord*")
    record, info = shard.read_bytes(), shard.with_name("dataset_info.json")
    count = -(-BYTES // (128 * len(record)))
    shard.unlink()
    for number in range(128):
        shard.with_name(f"toy-train.tfrecord-{number:05d}-of-00128").write_bytes(record * count)
    stated = json.loads(info.read_text())
    stated["splits"][0]["shardLengths"] = [str(count)] * 128
    info.write_text(json.dumps(stated))


WRITERS = {
    "aloha": write_aloha,
    "robomimic.hdf5": write_robomimic,
    "replay.zarr": write_zarr,
    "umi.zarr.zip": write_umi,
    "rlds": write_rlds,
}


def by_library(path):
    """Each episode's array of one camera, and its rows there."""
    if "zarr" in path.name:
        import zarr
        from imagecodecs.numcodecs import register_codecs

        register_codecs(verbose=False)
        root = zarr.open_group(zarr.storage.ZipStore(path) if path.is_file() else path, mode="r")
        array = root["data/camera0_rgb" if path.is_file() else "data/img"]
        ends = root["meta/episode_ends"][:].tolist()
        return [(array, range(*rows)) for rows in zip([0, *ends], ends, strict=False)]
    import h5py

    if path.is_dir():
        arrays = [h5py.File(file)["observations/images/cam_high"] for file in path.iterdir()]
    else:
        arrays = [demo["obs/agentview_image"] for demo in h5py.File(path)["data"].values()]
    return [(array, range(len(array))) for array in arrays]


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def step_write(path):
    return {"seconds": timed(lambda: WRITERS[path.name](path))[1]}


def step_open(path):
    source, seconds = timed(lambda: open_source(path))
    facts, more = timed(source.describe)
    return {"seconds": seconds, "inspect_seconds": seconds + more, "episodes": facts["episodes"]}


def step_open_by_library(path):
    return {"seconds": timed(lambda: by_library(path))[1]}


def step_read(path):
    source = open_source(path)
    count = UMI_FRAMES if "umi" in path.name else len(source)
    return {"per_second": count / timed(lambda: sum(1 for _ in islice(source, count)))[1]}


def step_random(path):
    """Milliseconds a frame, ours and the library's in turn, from files in the system's cache.

    Ours has the episode open, and of its chunks has kept only the first.
    """
    source, times = open_source(path), {"framegauge": [], "library": []}
    episodes = [] if path.name == "rlds" else by_library(path)
    for index in np.random.default_rng(0).integers(len(source), size=RANDOM_FRAMES).tolist():
        number, frames = source.episode_of(index)
        source[index]
        blocks.forget(source.recording._owner)
        source[frames.start]
        times["framegauge"].append(timed(lambda: source[index])[1])  # noqa: B023
        if episodes:
            array, rows = episodes[number]
            array[rows[index - frames.start]]
            times["library"].append(timed(lambda: array[rows[index - frames.start]])[1])  # noqa: B023
    return {who: 1000 * statistics.median(all_) for who, all_ in times.items() if all_}


def in_new_process(step, path):
    return json.loads(subprocess.check_output([sys.executable, __file__, "--step", step, path]))


def drop_from_cache(path):
    os.sync()
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def times_of(path):
    figures = {}
    if hasattr(os, "posix_fadvise"):
        drop_from_cache(path)
        figures["open_cold_seconds"] = in_new_process("open", path)["seconds"]
    for step in ["open"] if path.name == "rlds" else ["open", "open_by_library"]:
        runs = sorted((in_new_process(step, path) for _ in range(3)), key=lambda r: r["seconds"])
        figures[step] = runs[1]
    return figures | {"random_ms": in_new_process("random", path)}


def memory_of(path):
    settings = "--codec=h264", "--crf=18,23,30", "--sample-episodes=4", "--frames=100", "--fps=30"
    _, seconds, megabytes = watched("sweep", path, *settings)
    return {"read": in_new_process("read", path), "sweep": {"seconds": seconds, "mb": megabytes}}


def main():
    figures = {}
    for name in sys.argv[1:] or WRITERS:
        with scratch_workspace() as folder:
            in_new_process("write", folder / name)  # a child starts with its parent's peak
            figures[name] = times_of(folder / name) | memory_of(folder / name)
    report("recordings", figures)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--step"]:
        result = globals()[f"step_{sys.argv[2]}"](Path(sys.argv[3]))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # in kB, but in bytes on macOS
        print(json.dumps(result | {"mb": peak / (1e6 if sys.platform == "darwin" else 1e3)}))
    else:
        main()
