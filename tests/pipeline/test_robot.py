import copy
import hashlib
import json
import os
import pickle

import numpy as np
import psutil
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import DataLoader, default_collate
from torchvision.transforms.v2.functional import resize

from framegauge.core import FrameDataset, FramegaugeError, RobotDataset
from framegauge.core.base.workspace import cache
from framegauge.core.sources.lerobot import tables

from clips import decoded_in_order, moving_frames, shared
from robots import (
    CAMERA,
    CAMERAS,
    DEPTH,
    EDITS,
    PHOTO,
    RANGE,
    Edit,
    change_column,
    change_feature,
    contents,
    copy_of,
    depth_maps,
    number_in,
    write_edited,
    write_v2,
)

EXTERIOR, WRIST = "observation.images.exterior", "observation.images.wrist"
FIRST_DATA = "data/chunk-000/file-000.parquet"


def pixels_of(image):
    return (255 * image).round().to(torch.uint8).movedim(-3, -1).numpy()


def assert_same(one, other):
    assert one.keys() == other.keys()
    for key, value in one.items():
        if isinstance(value, torch.Tensor):
            assert (value.dtype, value.equal(other[key])) == (other[key].dtype, True), key
        else:
            assert value == other[key], key


@pytest.mark.parametrize("name", ["v21_video", "v30_video", "v30_image"])
def test_samples_are_those_that_lerobot_gave(name):
    expected = json.loads(shared("lerobot/expected.json").read_text())["datasets"][name]
    dataset = RobotDataset(shared(f"lerobot/{name}"))
    assert (len(dataset), dataset.num_episodes, dataset.fps) == (133, 4, 30)
    for key, camera in expected["cameras"].items():
        for episode in camera["episodes"]:
            for frame in episode["frames"].values():
                sample, number = dataset[frame["index"]], frame["frame_index"]
                pixels = pixels_of(sample[key])
                assert list(pixels.shape) == camera["shape"]
                assert pixels.mean((0, 1)) == pytest.approx(frame["mean_rgb"], abs=0.01)
                if camera["dtype"] == "image":
                    assert hashlib.sha256(pixels.tobytes()).hexdigest() == frame["sha256"]
                state = [episode["episode_index"], number, episode["source_frames"][0] + number]
                assert sample["observation.state"].tolist() == state
                assert (sample["task"], sample["index"].shape) == (expected["task"], ())
                assert sample["timestamp"] == np.float32(number / 30)


def test_statistics_by_episode_come_to_those_of_the_whole():
    old, new = (RobotDataset(shared(f"lerobot/{one}")).meta for one in ("v21_video", "v30_video"))
    for key in ("action", "observation.state"):
        for name in ("min", "max", "mean", "std", "count"):
            assert old.stats[key][name] == pytest.approx(new.stats[key][name], abs=1e-4)
    assert old.stats[WRIST]["std"].shape == (3, 1, 1)
    for column in ("dataset_from_index", "dataset_to_index", "tasks"):
        assert old.episodes[column] == new.episodes[column]
    assert old.tasks.equals(new.tasks)


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_deliver_windows_that_never_cross_an_episode(context):
    root, steps = shared("lerobot/v21_video"), {WRIST: [-2, 0], "observation.state": [-1, 0, 30]}
    deltas = {key: np.divide(one, 30) for key, one in steps.items()}
    dataset = RobotDataset(root, deltas, episodes=[3, 1], cameras=["wrist"], max_open_files=1)
    videos = [decoded_in_order(path) for path in sorted(root.glob(f"videos/*/{WRIST}/*"))]
    assert dataset[0]["index"] == 31  # and a file is open at the fork
    loader = DataLoader(dataset, 4, shuffle=True, num_workers=2, multiprocessing_context=context)
    seen, kept = [], []
    for number, batch in enumerate(loader):
        assert (type(batch), EXTERIOR in batch) == (dict, False)
        for place, episode in enumerate(batch["episode_index"].tolist()):
            frames = {WRIST: pixels_of(batch[WRIST][place])}
            frames["observation.state"] = batch["observation.state"][place, :, 1]
            for key, delivered in frames.items():
                wanted = int(batch["frame_index"][place]) + np.array(steps[key])
                taken = wanted.clip(0, len(videos[episode]) - 1)
                assert np.array_equal(delivered, videos[episode][taken] if key == WRIST else taken)
                assert np.array_equal(batch[f"{key}_is_pad"][place], wanted != taken)
        seen += batch["index"].tolist()
        if number % 5 == 0:  # a worker reuses the memory of the others
            kept.append((batch[WRIST][-1, 0].numpy(), batch[WRIST][-1, 0].clone()))
    assert all(np.array_equal(*pair) for pair in kept)
    assert (
        sorted(seen) == list(dataset.absolute_to_relative_idx) == [*range(31, 71), *range(96, 133)]
    )
    assert [dataset.absolute_to_relative_idx.get(one) for one in (30, 70, 71, 96, 133)] == (
        [None, 39, None, 40, None]
    )


def first_two(samples):
    return samples[:2]


def reversed_and_dimmed(samples):
    samples[0][WRIST] = samples[0][WRIST] // 2
    samples[1]["action"] += 1
    return default_collate(samples[::-1])


@pytest.mark.parametrize("collate", [default_collate, first_two, reversed_and_dimmed])
def test_any_collate_gets_what_single_samples_would_give(collate):
    dataset = RobotDataset(shared("lerobot/v30_video"), size=(96, 64), return_uint8=True)
    order = [[70, 3, 70, -1, 4], [5, 100, 6, 7, 8]] * 4
    workers = {"num_workers": 1, "multiprocessing_context": "fork"}
    loaded = list(DataLoader(dataset, batch_sampler=order, collate_fn=collate, **workers))
    for indices, batch in zip(order, loaded, strict=True):
        expected = collate([dataset[index] for index in indices])
        assert_same(
            *(default_collate(one) if type(one) is list else one for one in (batch, expected))
        )
    samples = dataset.__getitems__([1, 2])
    assert type(copy.deepcopy(samples[0])) is dict
    assert_same(
        default_collate([samples[1], dataset[9]]), default_collate([dataset[2], dataset[9]])
    )


@pytest.mark.filterwarnings("ignore:meta lists a stale")
@pytest.mark.parametrize("name", EDITS)
def test_edited_rows_get_their_own_pictures(tmp_path, name):
    deltas = {key: [0, 1 / 25] for key in CAMERAS}
    dataset = RobotDataset(write_edited(tmp_path, EDITS[name]), deltas)
    recorded = EDITS[name].recorded
    samples = dataset.__getitems__(range(len(dataset)))
    for now, then, sample in zip(recorded, [*recorded[1:], (None,)], samples, strict=True):
        expected = [now[1], then[1] if then[0] == now[0] else now[1]]
        for key in CAMERAS:
            scale = 1 if key in (DEPTH, RANGE) else 255
            assert [number_in(scale * one) for one in sample[key]] == expected
    lines = dataset.meta.episodes
    for line in lines:
        own = recorded[line["dataset_from_index"] : line["dataset_to_index"]]
        assert own == [one for one in recorded if one[0] == line["episode_index"]]


def test_colour_is_resized_as_torchvision_does_and_depth_is_never_blended(tmp_path):
    root = write_v2(tmp_path, [moving_frames(3)], depths=[depth_maps(3)])
    whole, small = (RobotDataset(root, size=size, return_uint8=True) for size in (None, (40, 24)))
    assert small[1][CAMERA].equal(resize(whole[1][CAMERA], [24, 40]))
    nearest = torch.nn.functional.interpolate(whole[1][DEPTH][None], (24, 40), mode="nearest-exact")
    assert small[1][DEPTH].equal(nearest[0])
    assert small.meta.shapes == {CAMERA: (24, 40, 3), DEPTH: (24, 40, 1)}
    for key in (CAMERA, DEPTH):
        frames = FrameDataset(root, camera=key, size=(40, 24))[1]["frames"].numpy()
        assert np.array_equal(np.atleast_3d(frames[0]), small[1][key].permute(1, 2, 0))
    dimmed = RobotDataset(root, image_transforms=lambda image: image / 2, depth_output_unit="m")[1]
    assert dimmed[CAMERA].equal(whole[1][CAMERA] / 255 / 2)
    assert (1000 * dimmed[DEPTH]).round().equal(whole[1][DEPTH])


def test_many_videos_share_a_few_open_files(tmp_path):
    episodes = [moving_frames(2, seed=number) for number in range(8)]
    dataset = RobotDataset(root := write_v2(tmp_path / "many", episodes), max_open_files=2)
    assert len(dataset.__getitems__(range(16))) == 16
    assert sum(str(root) in one.path for one in psutil.Process().open_files()) <= 2
    assert_same(pickle.loads(pickle.dumps(dataset))[11], dataset[11])


def test_a_large_data_file_is_unpacked_once_and_again_when_it_changes(tmp_path, monkeypatch):
    root = write_edited(tmp_path / "edited", Edit(), cameras=[PHOTO])
    expected, before = RobotDataset(root)[3], contents(root)
    monkeypatch.setattr(tables, "_SMALL_BYTES", 0)
    monkeypatch.setenv("FRAMEGAUGE_CACHE", str(tmp_path / "cache"))
    assert_same(RobotDataset(root)[3], expected)
    (unpacked,) = cache().glob("rows/*.arrow")
    inode = unpacked.stat().st_ino
    assert_same(RobotDataset(root)[3], expected)
    assert (unpacked.stat().st_ino, contents(root)) == (inode, before)
    os.truncate(unpacked, 100)
    assert_same(RobotDataset(root)[3], expected)
    os.utime(unpacked, (0, 0))
    change_column(root / FIRST_DATA, "index", range(100, 108))
    assert RobotDataset(root)[3]["index"] == 103
    assert not unpacked.exists()


def test_a_hub_dataset_fetches_only_the_videos_that_are_read(hub):
    root = shared("lerobot/v30_video")
    hub.push("datasets/lab/arm", {str(name): data for name, data in contents(root).items()})
    dataset = RobotDataset("hf:lab/arm", episodes=[3], cameras=["wrist"])
    assert_same(dataset[5], RobotDataset(root, cameras=["wrist"])[101])
    assert (dataset.repo_id, len(list(dataset.root.rglob("*.mp4")))) == ("lab/arm", 1)
    assert set(dataset.meta.stats) == set(dataset.features)


def test_the_stand_in_takes_lerobots_arguments():
    stand_in, root = RobotDataset.for_lerobot(cameras=["wrist"]), shared("lerobot/v30_video")
    deltas = {key: [-1 / 30, 0] for key in (WRIST, EXTERIOR)}
    dataset = stand_in("lab/arm", root, [2], delta_timestamps=deltas, video_backend="pyav")
    assert (len(dataset), dataset[0][WRIST].shape) == (25, (2, 3, 192, 320))
    with pytest.raises(FramegaugeError, match="where subfolder is 'a'"):
        stand_in("lab/arm", root, subfolder="a")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"size": 224}, "size is 224"),
        ({"episodes": [1, 4]}, "no episode 4"),
        ({"episodes": []}, "leaves no frame"),
        ({"episodes": 1}, "must list whole numbers"),
        ({"cameras": ["top"]}, "no camera top"),
        ({"cameras": 1}, "cameras is 1"),
        ({"delta_timestamps": [0]}, "must be like"),
        ({"delta_timestamps": {"actions": [0]}}, "names actions"),
        ({"delta_timestamps": {"action": []}}, "must list seconds"),
        ({"delta_timestamps": {"action": [0.01]}}, "no multiple of 1/30"),
        ({"delta_timestamps": {"action": [float("nan")]}}, "has nan"),
        ({"image_transforms": "resize"}, "callable"),
        ({"depth_output_unit": "cm"}, "mm or m"),
        ({"source": "sample:tabletop"}, "no LeRobot dataset"),
    ],
)
def test_what_is_refused(options, cause):
    with pytest.raises(FramegaugeError, match=cause):
        RobotDataset(**{"source": shared("lerobot/v30_video")} | options)


@pytest.mark.parametrize(
    ("column", "values", "cause"),
    [
        ("action", None, "has no column action"),
        ("action", [[1.0, 2.0]] * 132 + [[1.0]], "rows of action differ in length"),
        ("action", [[1.0, None]] * 133, "a row has no action"),
        ("action", ["up"] * 133, "action holds string"),
        ("task_index", [7] * 133, "has task 7"),
        ("timestamp", [99.0] * 133, "row 0, at 99.000 s, has no frame"),
    ],
)
def test_a_damaged_column_is_named(tmp_path, column, values, cause):
    root = copy_of("v30_video", tmp_path)
    assert pq.read_metadata(root / FIRST_DATA).num_rows == 133
    change_column(root / FIRST_DATA, column, values)
    with pytest.raises(FramegaugeError, match=cause):
        RobotDataset(root)[0]


def test_cameras_that_are_absent_or_change_size(tmp_path):
    with pytest.raises(FramegaugeError, match="For the others, give cameras="):
        RobotDataset(shared("faults/lerobot-first-camera-absent"))
    root = write_v2(tmp_path, [moving_frames(2), moving_frames(2, 48, 32)])
    with pytest.raises(FramegaugeError, match=r"96×64×3 in .*0\.mp4, but 48×32×3 in .*Give size"):
        RobotDataset(root).__getitems__([0, 3])
    change_feature(root, CAMERA, shape=[3, 64, 96], names=["channels", "height", "width"])
    dataset = RobotDataset(root, size=(32, 16))
    assert default_collate(dataset.__getitems__([0, 3]))[CAMERA].shape[1:] == (3, 16, 32)
    assert dataset.meta.shapes[CAMERA] == (3, 16, 32)
    with pytest.raises(IndexError, match="no sample 4"):
        dataset[4]
