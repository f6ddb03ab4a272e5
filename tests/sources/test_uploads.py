"""Uploads as people send them, and the pictures that a gallery shows of any source."""

import io
import shutil
import zipfile

import numpy as np
import pytest
from PIL import Image

from framegauge.core import FramegaugeError, open_source
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_upload
from framegauge.core.sources.previews import moving_preview, thumbnail

from clips import decoded_in_order, moving_frames, shared, write_images, write_video
from robots import depth_maps

LEROBOT = ("meta/info.json", "data/0.parquet")


def sent(*paths):
    return add_upload([(path.name, io.BytesIO(path.read_bytes())) for path in paths])


def zipped(tmp_path, root, inside="."):
    shutil.make_archive(tmp_path / "sent", "zip", root, inside)
    return tmp_path / "sent.zip"


def test_two_videos_are_one_dataset_whose_name_is_no_count(home, frames, tmp_path):
    (videos := tmp_path / "videos").mkdir()
    files = [write_video(videos / name, frames) for name in ("left.mp4", "right.mp4")]
    expected = np.concatenate([decoded_in_order(file) for file in files])
    for dataset, name in (
        (sent(*files), "left and others"),
        (sent(zipped(tmp_path, videos)), "sent"),
    ):
        assert dataset.name == name
        assert np.array_equal(open_source(name)[:], expected)


@pytest.mark.parametrize("with_its_folder", [False, True])
def test_a_zipped_lerobot_dataset_is_unpacked(home, tmp_path, with_its_folder):
    root = shared("lerobot/v30_video")
    archive = zipped(tmp_path, *(root.parent, root.name) if with_its_folder else (root,))
    with pytest.raises(FramegaugeError, match=r"sent\.zip is a zipped LeRobot dataset"):
        open_source(archive)
    dataset, part = sent(archive), {"camera": "wrist", "episode": 2, "frames": 3}
    assert np.array_equal(open_source(dataset.name, **part)[:], open_source(root, **part)[:])
    library.remove_dataset(dataset)
    assert list(home.glob("uploads/*")) == []


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (
            [f"{top}/{name}" for top in "ab" for name in LEROBOT],
            "^sent.zip holds 2 LeRobot datasets",
        ),
        (["meta/info.json", "../out.mp4"], "^sent.zip is refused"),
        (["a.mp4", "a.mp4/b.mp4"], "^sent.zip cannot be unpacked"),
    ],
)
def test_a_zip_that_is_refused_leaves_nothing(home, tmp_path, names, cause):
    with zipfile.ZipFile(path := tmp_path / "sent.zip", "w") as archive:
        for name in names:
            archive.writestr(name, "{}")
    with pytest.raises(FramegaugeError, match=cause):
        sent(path)
    assert list(home.glob("uploads/*")) == []


def test_images_beside_some_other_info_json_are_images(home, folder, frames, tmp_path):
    (folder / "meta").mkdir()
    (folder / "meta/info.json").write_text('{"author": "me"}')
    assert np.array_equal(open_source(sent(zipped(tmp_path, folder)).name)[:], frames)


def test_previews_show_the_sources_frames(tmp_path):
    frames = moving_frames(4)
    folder = write_images(tmp_path / "clip", frames)
    Image.fromarray(frames[0][:20, :50]).save(folder / "other size.png")
    with open_source(folder) as source:
        still, moving = (
            Image.open(io.BytesIO(make(source))) for make in (thumbnail, moving_preview)
        )
    assert moving.n_frames == 5
    moving.seek(3)
    for picture, number in ((still, 0), (moving, 3)):
        errors = np.abs(frames.astype(int) - np.asarray(picture.convert("RGB"))).mean((1, 2, 3))
        assert errors.argmin() == number
    with open_source(write_images(tmp_path / "maps", depth_maps(1))) as source:
        assert np.ptp(np.asarray(Image.open(io.BytesIO(thumbnail(source))).convert("L"))) > 100
