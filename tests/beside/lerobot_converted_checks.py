"""Converted recordings in the real LeRobot. Only `make lerobot` collects this file."""

import numpy as np
import pytest
import torch
import zarr
from converted import assert_statistics_of
from lerobot.configs.types import FeatureType, NormalizationMode
from lerobot.datasets.dataset_tools import delete_episodes, merge_datasets
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.processor import NormalizerProcessorStep, TransitionKey
from lerobot.processor.converters import create_transition
from lerobot.utils.feature_utils import dataset_to_policy_features
from lerobot_training import pixels_of, trained

from framegauge.core import RobotDataset, open_source, transcode
from framegauge.core.sources.lerobot import sharing

import robot_recordings as writers
from clips import shared
from robot_recordings import Episode, Written

FINE = {"codec": "h264", "pix_fmt": "yuv444p", "crf": 8, "speed": "veryfast"}
TASK = "Push the T onto the target"


def pusht(_):
    """Read by Zarr itself."""
    root = zarr.open_group(path := shared("robots/pusht.zarr"), mode="r")
    ends = root["meta/episode_ends"][:-1]
    parts = (np.split(root[f"data/{key}"][:], ends) for key in ("img", "action", "state"))
    episodes = zip(*parts, strict=True)
    return Written(path, [Episode({"img": a.astype("u1")}, b, c, TASK) for a, b, c in episodes])


def with_task(written):
    return written._replace(episodes=[one._replace(task=TASK) for one in written.episodes])


CASES = {
    "pusht": (pusht, {"codec": "av1", "crf": 30, "fps": 10}),
    "aloha": (lambda folder: with_task(writers.aloha(folder / "a", compress=True)), FINE),
    "libero": (lambda folder: writers.libero(folder / "a.hdf5"), FINE | {"codec": "hevc"}),
    "rlds": (lambda folder: writers.rlds(folder / "a"), FINE | {"fps": "30000/1001", "gop": 10}),
    "png": (lambda folder: writers.libero(folder / "a.hdf5"), {"codec": "png"}),
}


def converted(name, folder):
    write, options = CASES[name]
    written = write(folder)
    transcode(written.path, folder / "out", to="lerobot", task=TASK, **options)
    return written, folder / "out"


@pytest.mark.parametrize("name", CASES)
def test_lerobot_loads_what_the_recording_holds(name, tmp_path, monkeypatch):
    if name != "pusht":
        monkeypatch.setattr(sharing, "_FEWEST_FRAMES", 10)
    written, out = converted(name, tmp_path)
    dataset, episodes = LeRobotDataset("lab/arm", out), written.episodes
    ends = np.cumsum([len(one.action) for one in episodes]).tolist()
    assert (dataset.num_episodes, len(dataset)) == (len(episodes), ends[-1])
    assert list(dataset.meta.episodes["dataset_to_index"]) == ends
    numbers = {
        key: np.concatenate([getattr(one, field) for one in episodes])
        for key, field in (("action", "action"), ("observation.state", "state"))
    }
    stored = dataset.hf_dataset.with_format(None)
    for key, wanted in numbers.items():
        assert stored.features[key].feature.dtype == wanted.dtype.name
        assert list(stored[key]) == wanted.tolist()
        assert_statistics_of(wanted, dataset.meta.stats[key])
    frames = {f"observation.images.{one}": written.frames(one) for one in episodes[0].frames}
    for key, wanted in frames.items():
        mean = dataset.meta.stats[key]["mean"].ravel()
        assert mean == pytest.approx(wanted.mean(axis=(0, 1, 2)) / 255, abs=0.01)
    deltas = {key: [-1 / dataset.fps, 0] for key in frames} | {"action": [0, 1 / dataset.fps]}
    edges = sorted({*range(min(16, ends[-1])), *ends[:-1], *(end - 1 for end in ends)})
    ours = RobotDataset(out, delta_timestamps=deltas)
    for backend in ("torchcodec", "pyav"):
        dataset = LeRobotDataset("lab/arm", out, delta_timestamps=deltas, video_backend=backend)
        for index in edges:
            sample, episode = dataset[index], np.searchsorted(ends, index, "right")
            before = max(index - 1, [0, *ends][episode])
            after = min(index + 1, ends[episode] - 1)
            assert (sample["episode_index"], sample["task"]) == (episode, episodes[episode].task)
            assert sample["action_is_pad"].tolist() == [False, after == index]
            assert np.array_equal(sample["action"], numbers["action"][[index, after]].astype("f4"))
            assert torch.equal(sample["action"], ours[index]["action"])
            for key, wanted in frames.items():
                gaps = np.abs(pixels_of(sample[key]).numpy() - wanted[[before, index]].astype(int))
                assert gaps.mean() <= (0 if name == "png" else 3)


def test_a_recording_gives_the_samples_that_lerobot_gives_of_its_conversion(tmp_path):
    path, deltas = writers.libero(tmp_path / "a.hdf5").path, {"action": [0, 0.05]}
    deltas["observation.images.agentview_rgb"] = [-0.05, 0]
    transcode(path, tmp_path / "out", "png", to="lerobot")
    theirs = LeRobotDataset("lab/arm", tmp_path / "out", delta_timestamps=deltas)
    for index, sample in enumerate(RobotDataset(path, deltas)[:]):
        wanted = theirs[index]
        assert sample.pop("task") == wanted.pop("task")
        torch.testing.assert_close(sample, wanted, rtol=0, atol=0)


def test_the_real_bridge_episodes_load_with_their_tasks(tmp_path):
    transcode(
        root := shared("robots/bridge_dataset"), out := tmp_path / "out", "png", to="lerobot", fps=5
    )
    dataset = LeRobotDataset("lab/arm", out)
    with open_source(root) as source:
        assert len(dataset) == len(source)
        for index, sample in enumerate(dataset):
            episode, frames = source.episode_of(index)
            steps = source.recording.steps(episode)
            assert np.array_equal(sample["action"], steps.action[index - frames[0]])
            assert sample["task"] == (steps.task or "")
            picture = pixels_of(sample[f"observation.images.{source.camera_key}"])
            assert np.array_equal(picture, source[index])


@pytest.mark.parametrize("mode", ["MEAN_STD", "MIN_MAX", "QUANTILES", "QUANTILE10"])
def test_lerobots_normalizer_takes_the_statistics(tmp_path, mode):
    dataset = LeRobotDataset("lab/arm", converted("libero", tmp_path)[1])
    step = NormalizerProcessorStep(
        dataset_to_policy_features(dataset.features),
        {FeatureType.ACTION: NormalizationMode[mode]},
        dataset.meta.stats,
    )
    actions = torch.stack([sample["action"] for sample in dataset])
    normal = step(create_transition(action=actions))[TransitionKey.ACTION].numpy()
    if mode == "MEAN_STD":
        found = [normal.mean(axis=0) - 1, normal.std(axis=0)]
    else:
        share = {"MIN_MAX": 0, "QUANTILES": 0.01, "QUANTILE10": 0.1}[mode]
        found = np.quantile(normal, [share, 1 - share], axis=0)
    np.testing.assert_allclose(found, [[-1] * 7, [1] * 7], atol=1e-4)


def test_lerobot_trains_at_a_fractional_rate_beside_filler(tmp_path):
    written = writers.rlds(tmp_path / "a", filler=[(1, "image_1")])
    transcode(written.path, out := tmp_path / "out", to="lerobot", fps=12.5, **FINE)
    script = "from lerobot.scripts.lerobot_train import main\nmain()\n"
    _, inputs, losses = trained(script, tmp_path / "run", "--num_workers=0", root=out)
    cameras = {f"observation.images.image_{number}" for number in range(2)}
    assert inputs.keys() == {"observation.state", *cameras}
    assert len(set(losses)) >= 3


@pytest.mark.parametrize("name", ["aloha", "png"])
def test_lerobots_tools_cut_and_merge_it_without_loss(name, tmp_path):
    write, options = CASES[name]
    written, out = write(tmp_path), tmp_path / "out"
    transcode(written.path, out, to="lerobot", **options | {"gop": 4})
    dataset = LeRobotDataset("lab/arm", out)

    def pictures(of):
        return torch.stack([sample[dataset.meta.camera_keys[0]] for sample in of])

    whole = pictures(dataset)
    fewer = delete_episodes(dataset, [1], tmp_path / "fewer")
    assert torch.equal(pictures(fewer), torch.cat([whole[:6], whole[10:]]))
    both = merge_datasets([dataset, dataset], "lab/both", tmp_path / "both")
    assert torch.equal(pictures(both), torch.cat([whole, whole]))
