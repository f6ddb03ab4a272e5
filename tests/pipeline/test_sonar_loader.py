from pathlib import Path

import numpy as np
import pytest
import torch

from framegauge.core import FramegaugeError, export_sonar, open_source, sonar_loader

from clips import shared, write_images
from recordings import echoes, three_channels, write_aris, write_fisheye


@pytest.mark.parametrize(
    ("size_hw", "img_size", "padded_hw", "name"),
    [
        ((2003, 607), 896, (960, 320), "{}.png"),
        ((300, 300), 896, (960, 960), "{}.jpg"),
        ((200, 500), 320, (192, 384), "{}.jpg"),
    ],
)
def test_a_drawn_box_is_found_on_the_same_pixels(tmp_path, size_hw, img_size, padded_hw, name):
    frames = np.zeros((3, *size_hw), "u1")
    frames[1, 80:160, 48:128] = 255
    folder = write_images(tmp_path / "clip_40_43", frames, name)
    (tmp_path / "gt.txt").write_text("2,1,49,81,80,80,-1,-1,-1,-1")
    with pytest.warns(UserWarning, match="gt.txt"):
        ((images, labels, paths, shapes),) = sonar_loader(
            folder, tmp_path / "gt.txt", img_size=img_size
        )
    assert (images.shape, images.dtype, len(paths)) == ((3, 3, *padded_hw), torch.uint8, 3)
    assert (labels[:, :2].tolist(), images[0, :, 0, 0].tolist()) == ([[1, 0]], [114] * 3)
    centre, size = labels[0, 2:].numpy().reshape(2, 2) * padded_hw[::-1]
    box, (rows, columns) = (
        np.r_[centre - size / 2, centre + size / 2],
        np.nonzero(images[1, 0].numpy() > 127),
    )
    assert box == pytest.approx(
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.6
    )
    original, (scale_yx, corner) = shapes[1]
    back = (box.reshape(2, 2) - corner) / scale_yx[::-1]
    assert (original, back.ravel()) == (size_hw, pytest.approx([48, 80, 128, 160], abs=1e-3))
    assert max((images[0, 0] == 0).sum(dim).max() for dim in (0, 1)) == img_size


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("batch", "workers", "ranks"), [(1, 0, 1), (4, 2, 1), (3, 1, 3), (50, 0, 4)]
)
def test_every_frame_comes_exactly_once(tmp_path, batch, workers, ranks):
    changes = {number: {"delay": 900} for number in range(11, 15)}
    path = write_aris(tmp_path / "a.aris", echoes(15), changes=changes)
    options = {"batch_size": batch, "workers": workers, "world_size": ranks, "img_size": 64}
    seen = [
        int(name.rpartition("#")[2])
        for rank in range(ranks)
        for one in sonar_loader(path, rank=rank, shuffle=True, **options)
        for name in one.paths
    ]
    assert sorted(seen) == [*range(10), 11, 12, 13]


def test_a_recording_and_its_export_give_the_same_batches(tmp_path):
    export_sonar("sample:sonar", tmp_path / "out")
    sources = ("sample:sonar", tmp_path / "out/images/sonar")
    pairs = list(zip(*(sonar_loader(one, img_size=256) for one in sources), strict=True))
    assert [len(ours.paths) for ours, _ in pairs] == [32, 32, 25]
    for ours, exported in pairs:
        assert torch.equal(ours.images, exported.images)
        assert len(ours.labels) > 10
        assert torch.allclose(ours.labels, exported.labels, atol=1e-5)


def test_grey_frames_become_three_channels_and_colour_is_refused(tmp_path, folder):
    fans = open_source(write_aris(tmp_path / "a.aris", echoes(5)))[:][..., 0]
    options = {"view": "three-channel", "img_size": fans.shape[1], "stride": 1, "pad": 0}
    (batch,) = sonar_loader(write_images(tmp_path / "grey", fans), **options)
    ours = batch.images.permute(0, 2, 3, 1).numpy()[:, :, : fans.shape[2]]
    assert np.abs(ours.astype(int) - three_channels(fans)).max() <= 1
    with pytest.raises(FramegaugeError, match=r"frame0\.png is in colour"):
        sonar_loader(folder, **options)


def test_a_folder_of_a_whole_recording_keeps_its_numbers(folder, tmp_path):
    (labels := tmp_path / "clip_3_6.txt").write_text("1,1,5,5,9,9")
    with pytest.warns(UserWarning, match="9 of clip's frames have no labels"):
        (batch,) = sonar_loader(folder, labels, img_size=64)
    assert ([path[-5] for path in batch.paths], batch.labels[:, 0].tolist()) == (list("345"), [0])


def with_fish(source, labels=None):
    """How many frames come, and the folder and stem of each that has a fish."""
    batches = list(sonar_loader(source, labels, img_size=64))
    paths = [Path(one.paths[int(row[0])]) for one in batches for row in one.labels]
    return sum(len(one.paths) for one in batches), [f"{p.parent.name}/{p.stem}" for p in paths]


def write_clip(folder, numbers):
    for number in numbers:
        write_images(folder, np.zeros((1, 32, 32), "u1"), f"{number}.png")
    return folder


def write_mot(path, *frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{frame},1,5,5,9,9,-1,-1,-1,-1\n" for frame in frames))
    return path


def test_caltech_s_tiny_set():
    tiny = shared("faults/cfc-tiny")
    expected = 10, ["river_490_941/200", "river_490_941/201"]
    for frames in ("raw/river_490_941", "raw"):
        assert with_fish(tiny / frames, tiny / "ann") == expected
    for labels in ("rec", "rec/sample_1_5", "rec/sample_1_5/gt_tiny.txt"):
        source = open_source(shared("sonar/sample.aris"), labels=tiny / labels)
        counts = {frame: len(source.boxes(index)) for index, frame in enumerate(source.window)}
        assert counts == {1: 0, 2: 1, 3: 0, 4: 1}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("folder", "file", "first", "fish"),
    [
        ("river_10_40", "gt_tiny.txt", 19, 21),  # these also fit the recording's numbers
        ("river_10_40", "gt.txt", 19, 21),
        ("renamed", "gt_tiny.txt", 19, 21),
        ("river_10_40", "gt.txt", 29, 31),  # and these fit only them
    ],
)
def test_some_frames_of_a_clip(tmp_path, folder, file, first, fish):
    write_mot(tmp_path / "ann/river_10_40" / file, 22)
    frames = write_clip(tmp_path / folder, range(first, first + 4))
    assert with_fish(frames, tmp_path / "ann") == (4, [f"{folder}/{fish}"])


@pytest.mark.parametrize(
    ("folder", "clip", "numbers"),
    [
        ("river_0_4", "river_0_4", range(1, 5)),  # counted from 1, as ffmpeg does
        ("river_10_14", "river_10_14", range(1, 5)),
        ("river", "river_10_40", range(19, 23)),
    ],
)
def test_numbers_that_could_mean_other_frames_are_refused(tmp_path, folder, clip, numbers):
    labels = write_mot(tmp_path / "ann" / clip / "gt.txt", 2)
    with pytest.raises(FramegaugeError, match="they must count from 0"):
        sonar_loader(write_clip(tmp_path / folder, numbers), labels)


@pytest.mark.filterwarnings("ignore:.*it is used for")
def test_a_clip_s_folder_places_its_frames_in_the_recording_s_labels(tmp_path):
    boxes = {frame: [[0.1, 0.1, 0.5, 0.5]] * (frame == 11) for frame in range(20)}
    labels = write_fisheye(tmp_path / "l.json", "river.aris", 0, 20, boxes)
    assert with_fish(write_clip(tmp_path / "river_10_13", range(3)), labels) == (
        3,
        ["river_10_13/1"],
    )


def test_a_tree_of_clips_and_linked_labels(tmp_path):
    for name, first in {"a_5_9": 0, "a_90_99": 4, "b_0_4": 0}.items():
        write_clip(tmp_path / "raw/site" / name, range(first, first + 3))
    write_mot(tmp_path / "disk/a_5_9/gt.txt", 1, 3)
    write_mot(tmp_path / "disk/a_5_9/gt_tiny.txt", 1)
    write_mot(tmp_path / "ann/a_90_99/gt_tiny.txt", 6)
    (tmp_path / "ann/site").symlink_to(tmp_path / "disk")
    (tmp_path / "ann/loop.json").symlink_to("loop.json")
    with pytest.warns(UserWarning, match=r"loop\.json is a link|no labels for b_0_4") as caught:
        found = with_fish(tmp_path / "raw", tmp_path / "ann")
    assert (found, len(caught)) == ((6, ["a_5_9/0", "a_5_9/2", "a_90_99/5"]), 2)
