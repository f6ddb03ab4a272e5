"""Resized datasets in the real LeRobot. Only `make lerobot` collects this file."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from lerobot.configs.video import VideoEncoderConfig
from lerobot.datasets.compute_stats import aggregate_stats, compute_episode_stats
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.scripts.convert_dataset_v21_to_v30 import convert_dataset
from PIL import Image
from torchvision.transforms.v2.functional import resize

from framegauge.core import transcode
from framegauge.core.video.encode.priority import priority_kept

from clips import moving_frames, shared
from robots import CAMERA, DEPTH, depth_maps

FAST = {"pix_fmt": "yuv444p", "crf": 10, "fast_decode": "on", "speed": "veryfast"}


def recorded(root, lengths, shape, names, depth_type=None, use_videos=True):
    """By LeRobot's own writer."""
    dtype = "video" if use_videos else "image"
    features = {CAMERA: {"dtype": dtype, "shape": shape, "names": names}}
    if depth_type:
        about = {"shape": (64, 96, 1), "info": {"is_depth_map": True}}
        features[DEPTH] = features[CAMERA] | about
    dataset = LeRobotDataset.create("lab/arm", 25, features, root=root, use_videos=use_videos)
    for number, length in enumerate(lengths):
        pairs = zip(moving_frames(length, seed=number), depth_maps(length), strict=True)
        for picture, depth in pairs:
            frame = {CAMERA: picture if shape[-1] == 3 else picture.transpose(2, 0, 1)}
            if depth_type:
                depth = depth / 1000 if depth_type == "f4" else depth
                frame[DEPTH] = depth.astype(depth_type)[..., None]
            dataset.add_frame(frame | {"task": "move"})
        with priority_kept():  # LeRobot's SVT-AV1 would leave this process real-time
            dataset.save_episode()
    dataset.finalize()
    return root


def assert_statistics_are_lerobots(root, scratch):
    """Its own functions get the frames that its loader gives, as the files that they expect."""
    dataset, expected = LeRobotDataset("lab/arm", root), []
    lines = pq.read_table(root / "meta/episodes").to_pylist()
    features, keys = dataset.meta.features, dataset.meta.camera_keys
    units = {key: features[key]["info"].get("depth_unit") for key in keys}

    def saved(key, index):
        pixels = dataset[index][key].numpy()
        if units[key]:
            picture = Image.fromarray(pixels[0].astype("f4") / (1000 if units[key] == "m" else 1))
        else:
            picture = Image.fromarray(np.rint(255 * pixels).astype("u1").transpose(1, 2, 0))
        picture.save(path := scratch / f"{key}{index}.{'tiff' if units[key] else 'png'}")
        return str(path)

    def assert_close(found, wanted, key):
        # Its quantiles lie within one bin of 5,000, and our depth is in whole millimetres.
        tolerance = {None: 3e-4, "mm": 1.5, "m": 1.5e-3}[units[key]]
        assert np.shape(found) == wanted.shape
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance)

    for line in lines:
        rows = range(line["dataset_from_index"], line["dataset_to_index"])
        paths = {key: [saved(key, index) for index in rows] for key in keys}
        expected.append(stats := compute_episode_stats(paths, features))
        for key in keys:
            for name, wanted in stats[key].items():
                assert_close(line[f"stats/{key}/{name}"], wanted, key)
    whole = json.loads((root / "meta/stats.json").read_text())
    for key, stats in aggregate_stats(expected).items():
        for name, wanted in stats.items():
            assert_close(whole[key][name], wanted, key)


@pytest.mark.parametrize("backend", ["torchcodec", "pyav"])
@pytest.mark.parametrize("name", ["v30_video", "v30_image"])
def test_lerobot_gets_the_resized_pictures(tmp_path, name, backend):
    root, out = shared(f"lerobot/{name}"), tmp_path / "out"
    transcode(root, out, "h264", size=(75, 57), **FAST)
    before, after = (LeRobotDataset("lab/arm", one, video_backend=backend) for one in (root, out))
    assert len(before) == len(after) == 133
    for key in after.meta.camera_keys:
        assert tuple(after.meta.shapes[key]) == (57, 75, 3)
        encoder = VideoEncoderConfig.from_video_info(after.meta.features[key]["info"])
        assert encoder.get_codec_options()["tune"] == "fastdecode"
    for index in range(0, 133, 3):
        old, new = before[index], after[index]
        assert torch.equal(old["action"], new["action"])
        for key in after.meta.camera_keys:
            assert (resize(old[key], [57, 75]) - new[key]).abs().mean() < 0.015


def test_statistics_of_a_shared_file_are_lerobots(tmp_path):
    transcode(shared("lerobot/v30_video"), tmp_path / "out", "h264", size=48, **FAST)
    assert_statistics_are_lerobots(tmp_path / "out", tmp_path)


def test_version_2_is_right_once_lerobot_has_upgraded_it(tmp_path):
    transcode(shared("lerobot/v21_video"), out := tmp_path / "out", "h264", size=48, **FAST)
    convert_dataset("lab/arm", root=out, push_to_hub=False)
    dataset = LeRobotDataset("lab/arm", out)
    for key in dataset.meta.camera_keys:
        frames = torch.stack([sample[key] for sample in dataset]).double()
        assert frames.shape == (133, 3, 48, 80)
        assert tuple(dataset.meta.shapes[key]) == (48, 80, 3)
        for name in ("mean", "std"):
            wanted = getattr(frames, name)(dim=(0, 2, 3))
            np.testing.assert_allclose(dataset.meta.stats[key][name].ravel(), wanted, atol=1e-5)


def test_long_episodes_large_frames_and_channels_first(tmp_path):
    root = recorded(tmp_path / "robot", [130, 5], (3, 64, 96), ["channels", "height", "width"])
    transcode(root, out := tmp_path / "out", "h264", size="320x40", **FAST)
    dataset = LeRobotDataset("lab/arm", out)
    assert tuple(dataset.meta.shapes[CAMERA]) == dataset[0][CAMERA].shape == (3, 40, 320)
    assert_statistics_are_lerobots(out, tmp_path)


@pytest.mark.parametrize(("depth_type", "use_videos"), [("u2", True), ("f4", True), ("f4", False)])
def test_depth_is_resized_without_new_values(tmp_path, depth_type, use_videos):
    names = ["height", "width", "channels"]
    root = recorded(tmp_path / "robot", [6, 4], (64, 96, 3), names, depth_type, use_videos)
    transcode(root, out := tmp_path / "out", "h264", size=30, per_camera="depth:codec=hevc", crf=9)
    before, after = (LeRobotDataset("lab/arm", one) for one in (root, out))
    assert tuple(after.meta.shapes[DEPTH]) == (30, 44, 1)
    for index in range(10):
        expected = torch.nn.functional.interpolate(
            before[index][DEPTH][None].float(), (30, 44), mode="nearest-exact"
        )
        gaps = after[index][DEPTH] - expected[0].clamp(min=10)  # its codes start at 10 mm
        assert gaps.abs().max() <= (0 if use_videos else 1.5)
    assert_statistics_are_lerobots(out, tmp_path)
