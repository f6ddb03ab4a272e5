"""Every reader gets empty, cut-off, wrong and oversized files, in a process with capped memory."""

import json
import os
import resource
import struct
import subprocess
import sys
import time
import zipfile
import zlib
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from framegauge.core import FramegaugeError, open_source
from framegauge.core.jobs.action_lists.annotations import read_annotations
from framegauge.core.jobs.extract import Recipe
from framegauge.core.jobs.extract.pictures import pictures_of
from framegauge.core.models.graphs.reading import read_onnx
from framegauge.core.models.tasks.pose.labels import KeypointLabels
from framegauge.core.sonar.lenses import lenses

import clips
from recordings import echoes, write_aris, write_didson, write_fisheye
from robots import write_v2
from toy_models import encoder_model, saved

CAP_BYTES, HUGE_BYTES, PATIENCE_SECONDS = 2_000_000_000, 6 << 30, 15
# These have no limit, and take time in proportion to their length.
STREAMED, LONG_BYTES = (".mkv", ".avi", ".ts", ".aris", ".ddf"), 50_000_000


def whole(location, **options):
    with open_source(location, frames=3, **options) as source:
        source.describe()
        return [(source[index], source.boxes(index)) for index in range(len(source))]


def good_files(folder):
    """By path, how each is read."""
    frames, readers = clips.moving_frames(4), {}
    for name, codec in (
        ("a.mp4", "libx264"),
        ("a.mkv", "libvpx-vp9"),
        ("a.avi", "mpeg4"),
        ("a.ts", "libx264"),
    ):
        readers[clips.write_video(folder / name, frames, codec)] = whole
    video = clips.write_video(folder / "b.mp4", frames)
    readers[video] = lambda path: list(pictures_of(path, Recipe()))
    for suffix in ("png", "jpg", "webp", "tif", "heic", "avif", "gif", "bmp"):
        Image.fromarray(frames[0]).save(folder / f"a.{suffix}")
        readers[folder / f"a.{suffix}"] = whole
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        archive.write(folder / "a.png", "a.png")
    pq.write_table(pa.table({"image": [(folder / "a.png").read_bytes()]}), folder / "a.parquet")
    aris = write_aris(folder / "intact.aris", echoes(3))
    for path in (folder / "a.zip", folder / "a.parquet", write_aris(folder / "a.aris", echoes(3))):
        readers[path] = whole
    readers[write_didson(folder / "a.ddf", echoes(3), 3)] = whole
    texts = {
        "intact_0_3.txt": ("1,1,5,5,9,9\n2,1,5,5,9,9", lambda path: whole(aris, labels=path)),
        "lens.csv": (
            "\n".join(["left,right", *map("{},{}".format, *lenses()["ARIS1800_1200_48"])]),
            lambda path: whole(aris, beams=path),
        ),
        "coco.json": (
            json.dumps(
                {
                    "images": [],
                    "annotations": [
                        {
                            "image_id": 1,
                            "category_id": 1,
                            "bbox": [0, 0, 5, 5],
                            "keypoints": [1] * 51,
                        }
                    ],
                }
            ),
            KeypointLabels,
        ),
        "val.csv": (
            "youtube_id,time_start,time_end\na,1,2",
            lambda _: read_annotations("kinetics400", folder),
        ),
        "classInd.txt": ("1 A", lambda _: read_annotations("ucf101", folder)),
        "testlist01.txt": ("A/a.avi", lambda _: read_annotations("ucf101", folder)),
    }
    for name, (text, read) in texts.items():
        (folder / name).write_text(text)
        readers[folder / name] = read
    labels = write_fisheye(folder / "fish.json", "intact.aris", 0, 3, {0: [], 1: []})
    readers[labels] = lambda path: whole(aris, labels=path)
    readers[saved(encoder_model(), folder / "a.onnx")] = read_onnx
    root = write_v2(folder / "robot", [frames])
    for path in (root / "meta/info.json", root / "meta/episodes.jsonl", next(root.rglob("*.mp4"))):
        readers[path] = lambda _: whole(root)
    return readers


def bombs(folder):
    """Small files that claim or unpack to a great deal."""
    content = bytearray((folder / "a.png").read_bytes())
    struct.pack_into(">II", content, 16, 60_000, 60_000)
    struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    (folder / "bomb.png").write_bytes(content)
    (folder / "bomb.y4m").write_bytes(b"YUV4MPEG2 W15000 H15000 F25:1\nFRAME\n" + bytes(1000))
    content = bytearray((folder / "a.zip").read_bytes())
    struct.pack_into("<I", content, content.rfind(b"PK\1\2") + 24, 4_000_000_000)
    (folder / "bomb.zip").write_bytes(content)
    return [folder / f"bomb.{suffix}" for suffix in ("png", "y4m", "zip")]


def outcome(read, path):
    start = time.monotonic()
    try:
        read(path)
        result = "read"
    except FramegaugeError as error:
        result = "refused" if path.name in str(error) else f"not named: {error}"
    except Exception as error:
        result = repr(error)
    return result if time.monotonic() < start + PATIENCE_SECONDS else f"slow, then {result}"


def try_all(folder):
    outcomes, readers = {}, good_files(folder)
    outcomes |= {f"{path.name} bomb": outcome(whole, path) for path in bombs(folder)}
    for path, read in readers.items():
        good, name = path.read_bytes(), path.relative_to(folder)
        contents = {"empty": b"", "cut": good[: len(good) // 2], "wrong": b"%PDF-1.4\n\xe2\0" * 90}
        for kind, content in {**contents, "huge": good, "good": good}.items():
            path.write_bytes(content)
            huge = LONG_BYTES if path.suffix in STREAMED else HUGE_BYTES
            os.truncate(path, huge if kind == "huge" else len(content))  # sparse
            outcomes[f"{name} {kind}"] = outcome(read, path)
    return outcomes


def test_every_reader_reads_or_names_the_file_quickly(tmp_path):
    paths = [str(Path(clips.__file__).parent), os.environ.get("PYTHONPATH", "")]
    done = subprocess.run(
        [sys.executable, __file__, tmp_path],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout)
    # What is cut between two frames or lines, or has spare bytes at its end, may be whole.
    allowed = {"good": ["read"], "cut": ["read", "refused"], "huge": ["read", "refused"]}
    allowed["intact_0_3.txt empty"] = ["read"]  # a clip without fish
    wrong = {
        case: result
        for case, result in outcomes.items()
        if result not in (allowed.get(case) or allowed.get(case.rpartition(" ")[2], ["refused"]))
    }
    assert (wrong, len(outcomes)) == ({}, 143)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES))
    print(json.dumps(try_all(Path(sys.argv[1]))))
