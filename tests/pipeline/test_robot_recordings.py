"""`RobotDataset` on a robot recording: against its files read directly, and its conversion."""

import h5py
import numpy as np
import pytest
import torch
import zarr
from torch.utils.data import DataLoader
from torchvision.transforms.v2.functional import resize

from framegauge.core import FramegaugeError, RobotDataset, transcode
from framegauge.core.sources.opening import add_path, state

import robot_recordings as write
from clips import shared

HIGH, WRIST = "observation.images.cam_high", "observation.images.cam_left_wrist"
LAYOUTS = {
    "aloha": lambda at: write.aloha(at / "aloha", compress=True, numbers=[0, 1, 2]),
    "libero": lambda at: write.libero(at / "bowl.hdf5"),
    "umi": lambda at: write.umi(at / "umi.zarr.zip"),
    "rlds": lambda at: write.rlds(at / "rlds", filler=[(1, "image_1")]),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*filler")


def assert_same(one, other):
    assert list(one) == list(other)
    for key, value in one.items():
        if torch.is_tensor(value):
            assert (value.dtype, value.equal(other[key])) == (other[key].dtype, True), key
        else:
            assert value == other[key], key


def test_samples_of_pusht_are_its_arrays():
    root = zarr.open_group(path := shared("robots/pusht.zarr"), mode="r")
    deltas = {"observation.images.img": [-0.1, 0], "action": [0, 0.1, 0.2]}
    dataset, first = RobotDataset(path, deltas, episodes=[3], fps=10), root["meta/episode_ends"][2]
    last = root["meta/episode_ends"][3] - 1
    opening, closing = dataset[0], dataset[-1]
    images = torch.from_numpy(root["data/img"][last - 1 : last + 1]).permute(0, 3, 1, 2) / 255
    assert closing["observation.images.img"].equal(images)
    assert np.array_equal(opening["action"], root["data/action"][first : first + 3])
    assert np.array_equal(closing["action"], root["data/action"][[last] * 3])
    assert np.array_equal(closing["observation.state"], root["data/state"][last])
    assert closing["action_is_pad"].tolist() == [False, True, True]
    assert opening["observation.images.img_is_pad"].tolist() == [True, False]
    assert (closing["index"], closing["episode_index"]) == (last, 3)
    assert closing["timestamp"] == np.float32((last - first) / 10)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_is_as_in_the_dataset_that_it_converts_to(layout, tmp_path):
    path = LAYOUTS[layout](tmp_path).path
    transcode(path, tmp_path / "out", "png", to="lerobot", fps=10, colours="bgr")
    deltas = {
        "observation.state": [-0.2, 0, 0.3],
        RobotDataset(tmp_path / "out").meta.camera_keys[0]: [0],
    }
    ours = RobotDataset(path, deltas, episodes=[2, 1], fps=10, colours="bgr")
    converted = RobotDataset(tmp_path / "out", deltas, episodes=[2, 1])
    for one, other in zip(ours[:], converted[:], strict=True):
        assert_same(one, other)
    for name in ("features", "fps", "task_names", "camera_keys", "image_keys", "total_frames"):
        assert getattr(ours.meta, name) == getattr(converted.meta, name), name
    for name in ours.meta.episodes.column_names:
        assert ours.meta.episodes[name] == converted.meta.episodes[name]
    assert ours.meta.stats.keys() == converted.meta.stats.keys()
    for key, stats in converted.meta.stats.items():
        for name, values in stats.items():
            np.testing.assert_allclose(ours.meta.stats[key][name], values, strict=True)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_read_what_the_files_hold(start, tmp_path):
    path = write.aloha(tmp_path / "aloha").path
    dataset = RobotDataset(path, cameras=["cam_left_wrist"], size=(32, 24), return_uint8=True)
    assert HIGH not in dataset[0]  # which also opens a file before the fork
    assert dataset.features[WRIST]["shape"] == (24, 32, 3)
    loader = DataLoader(dataset, 5, shuffle=True, num_workers=1, multiprocessing_context=start)
    seen = []
    for batch in loader:
        places = zip(batch["episode_index"].tolist(), batch["frame_index"].tolist(), strict=True)
        for number, (episode, row) in enumerate(places):
            with h5py.File(path / f"episode_{episode}.hdf5") as file:
                image = torch.from_numpy(file["observations/images/cam_left_wrist"][row])
                assert batch[WRIST][number].equal(resize(image.permute(2, 0, 1), (24, 32)))
                assert np.array_equal(batch["action"][number], file["action"][row])
        seen += batch["index"].tolist()
    assert sorted(seen) == list(range(15))


def test_a_rate_is_asked_for_and_not_made_up(tmp_path):
    path = write.replay_buffer(tmp_path / "push.zarr").path
    with pytest.warns(UserWarning, match="its samples have no timestamp"):
        dataset = RobotDataset(path)
    assert "timestamp" not in dataset[0]
    with pytest.raises(FramegaugeError, match=r"states no frame rate.*fps=10"):
        RobotDataset(path, {"action": [0]})
    state(add_path(str(path)), fps=20)
    assert RobotDataset("dataset:push.zarr")[2]["timestamp"] == np.float32(0.1)


def test_gaps_between_episodes_and_cameras_of_filler_are_told_of(tmp_path):
    written = write.aloha(tmp_path / "aloha", numbers=[0, 4, 7])
    with pytest.warns(UserWarning, match="4 becomes 1"):
        sample = RobotDataset(written.path, episodes=[1])[0]
    assert np.array_equal(sample["action"], written.episodes[1].action[0])
    path = write.rlds(tmp_path / "rlds", filler=[(one, "image_0") for one in range(3)]).path
    assert RobotDataset(path, fps=5).meta.camera_keys == ["observation.images.image_1"]
    with pytest.raises(FramegaugeError, match="only filler, and no pictures, in image_0"):
        RobotDataset(path, cameras=["observation.images.image_0"])


@pytest.mark.parametrize("name", ["v30_video", "v30_image"])
def test_a_lerobot_dataset_is_swapped_and_turned_too(name):
    path = shared(f"lerobot/{name}")
    plain, changed = RobotDataset(path), RobotDataset(path, colours="bgr", turn=180)
    for key in plain.meta.camera_keys:
        assert changed[7][key].equal(plain[7][key].flip(0, 1, 2))
        assert np.array_equal(changed.meta.stats[key]["mean"], plain.meta.stats[key]["mean"][::-1])
