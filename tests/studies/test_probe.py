"""The probe against plain least squares and torchvision, and its advice followed."""

import shlex

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from safetensors.torch import load_file

from framegauge.core import FramegaugeError, open_source, recommend, sweep
from framegauge.core.models.store.download import fetch
from framegauge.core.runs import store
from framegauge.core.studies.compression.probe.backbone import Backbone
from framegauge.core.studies.compression.probe.ridge import Baseline
from framegauge.core.studies.compression.probe.sample import Sample, probe_wh, runs_by_episode

from clips import decoded_in_order, moving_frames, shared
from robot_recordings import aloha, episodes, replay_buffer, rlds, umi

COLUMNS = ["probe_error_low", "probe_error", "probe_error_high"]
QUICK = {"codec": "h264", "speed": "veryfast", "fps": 10, "frames": 24, "decoder": "framegauge"}


def squares(cameras=("img",), count=12, length=48):
    """The action says roughly where a square is."""
    random = np.random.default_rng(0)
    made = episodes(cameras, [length] * count, (48, 48), (2, 5), np.float32)
    for one in made:
        one.action[:] += random.normal(0, 0.05, one.action.shape)
    return made


def linear_world(random, count=20, length=15):
    features = random.normal(size=(count * length, 12)).astype(np.float32)
    actions = features[:, :3] * [1, 10, 100] + random.normal(size=(len(features), 3)) * [0.3, 3, 30]
    return features, actions, np.repeat(np.arange(count), length)


def held_out_misses(stored, originals, actions, owners, penalty):
    """Ridge regression in its primal form."""
    actions, misses = (actions - actions.mean(0)) / actions.std(0), np.zeros(actions.shape)
    for fold in range(5):
        tested = owners % 5 == fold
        known, targets = stored[~tested].astype(float), actions[~tested]
        mean, scale = known.mean(0), known.std(0) + known.std(0).mean()
        known = (known - mean) / scale
        ridge = penalty * np.square(known).sum() / len(known) * np.eye(known.shape[1])
        weights = np.linalg.solve(known.T @ known + ridge, known.T @ (targets - targets.mean(0)))
        predicted = (originals[tested] - mean) / scale @ weights + targets.mean(0)
        misses[tested] = predicted - actions[tested]
    return misses


def jittered(frames):
    torch.manual_seed(0)
    jitter = torchvision.transforms.ColorJitter(0.2, 0.2)
    return [jitter(one).permute(1, 2, 0) for one in torch.tensor(frames).permute(0, 3, 1, 2)]


@pytest.fixture
def torch_features(resnet):
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(load_file(fetch("resnet18.a1_in1k.safetensors")))
    stages = torch.nn.Sequential(*list(network.children())[:7], torch.nn.AdaptiveAvgPool2d(3))
    normalized = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

    @torch.no_grad()
    def features(frames):
        planes = torch.from_numpy(np.array(frames)).permute(0, 3, 1, 2) / 255
        return stages(normalized(planes)).flatten(1).numpy()

    return features


def test_the_backbone_is_torchvisions_third_stage(torch_features):
    frames = moving_frames(2, 96, 48)
    found = np.stack(list(map(Backbone().features, frames)))
    np.testing.assert_allclose(found, torch_features(frames), atol=1e-3)


def test_the_error_is_that_of_plain_ridge_regression_tested_on_originals():
    features, actions, owners = linear_world(random := np.random.default_rng(0))
    stored = features + random.normal(0, 0.7, features.shape).astype(np.float32)
    constant = np.full((len(actions), 1), 0.1)
    baseline = Baseline.fitted(features, features, np.hstack([actions, constant]), 7 * owners + 3)
    before, after = (
        np.square(held_out_misses(one, features, actions, owners, baseline.penalty)).mean()
        for one in (features, stored)
    )
    assert baseline.explained == pytest.approx(1 - before, abs=1e-4)
    assert baseline.error_ratio(stored, 0).value == pytest.approx((after / before) ** 0.5, abs=1e-4)
    assert baseline.error_ratio(features, 0) == (1, 1, 1)


@pytest.mark.parametrize("count", [10, 40])
def test_the_interval_holds_the_ratio_over_many_datasets(count):
    random, ratios = np.random.default_rng(1), []
    for _ in range(100):
        features, actions, owners = linear_world(random, count, 200 // count)
        stored = features + random.normal(0, 0.3, features.shape).astype(np.float32)
        baseline = Baseline.fitted(features, features, actions, owners)
        ratios.append(baseline.error_ratio(stored, 0))
    usual = np.mean([one.value for one in ratios])
    assert np.mean([one.low <= usual <= one.high for one in ratios]) >= 0.87


def test_the_sample_spans_the_source_and_keyframes_get_their_share(tmp_path):
    made = episodes(["img"], [90, 40] * 100, (8, 8), (2, 5), np.float32)
    with open_source(replay_buffer(tmp_path / "long.zarr", made, chunk=1000).path) as source:
        runs = runs_by_episode(source, (224, 224))
        assert len(runs) == 60
        assert min(runs) < 5
        assert max(runs) > 195
        assert all(source.episode_of(run[-1])[0] == key for key in runs for run in runs[key])
    sample = Sample.of([run for one in runs.values() for run in one], 0)
    assert 800 < len(sample.places) < 1000
    for gop in (2, 3, 6):
        assert np.mean(sample.places % gop == 0) == pytest.approx(1 / gop, abs=0.05)
    assert probe_wh((640, 480), None) == (259, 194)
    assert probe_wh((640, 480), (320, 240)) == (320, 240)


def test_a_sweep_gives_the_action_error_and_picks_by_it(resnet, cli, tmp_path):
    path = replay_buffer(tmp_path / "a.zarr", squares(), chunk=48).path
    settings = "--codec=ffv1,h264", "--pix-fmt=bgr0,yuv420p", "--crf=51", "--fps=10"
    found = cli("sweep", path, "--probe", *settings, "--episode=0,5", "--min-psnr=10")
    rows = {(row["episode"], row["codec"], row["pix_fmt"]): row for row in found["rows"]}
    assert [rows[0, "ffv1", "bgr0"][name] for name in COLUMNS] == [1, 1, 1]
    low, error, high = (rows[0, "h264", "yuv420p"][name] for name in COLUMNS)
    assert 1.05 < low < error < high
    assert rows[5, "h264", "yuv420p"]["probe_error"] == error
    facts = found["probes"]["a.zarr · img · episode 0"]
    assert (facts["episodes"], facts["doubt"]) == (12, None)
    verdict = " ".join(found["verdict"])
    assert f"explains {facts['explained']:.0%}" in verdict
    assert "stand-in for a policy" in verdict
    assert all(pick is None or pick["crf"] != 51 for pick in found["picks"].values())


def test_at_a_training_size_only_what_is_left_there_counts(resnet, tmp_path):
    path = replay_buffer(tmp_path / "a.zarr", squares(), chunk=48).path
    how = {"codec": "png", "size": "24x24", "probe": True, "frames": 6}
    assert sweep(path, train_size="24x24", **how).probe_error.tolist() == [1]
    assert sweep(path, **how).probe_error[0] > 1.05


def no_signal(tmp_path):
    made = [one._replace(action=one.action[::-1].copy() ** 2) for one in squares()]
    return replay_buffer(tmp_path / "blind.zarr", made, chunk=48).path, "explains only"


def no_motion(tmp_path):
    made = [one._replace(action=0 * one.action) for one in squares()]
    return replay_buffer(tmp_path / "still.zarr", made, chunk=48).path, "explains only 0%"


def few(_):
    return shared("robots/bridge_dataset"), "has only 3 episodes"


@pytest.mark.parametrize("case", [no_signal, no_motion, few])
def test_no_verdict_where_it_explains_little_or_episodes_are_few(resnet, cli, tmp_path, case):
    path, because = case(tmp_path)
    options = path, "--codec=h264", "--speed=veryfast", "--fps=10", "--frames=12"
    found = cli("sweep", *options, "--crf=30", "--probe")
    assert {found["rows"][0][name] for name in COLUMNS} == {None}
    assert because in found["headline"]["detail"]
    assert because in " ".join(found["verdict"])
    found = cli("sweep", *options, "--crf=30", "--max-probe-error=1.5", "--min-psnr=10")
    assert set(found["picks"].values()) == {None}
    assert found["headline"]["advice"] == "The probe cannot vouch for any encoding"
    found = cli("recommend", *options, "--max-probe-error=1.02")
    assert (found["best"], found["binding"]) == (None, ["probe_error"])
    assert because in found["doubt"]["because"]


def test_a_limit_that_no_picture_would_pass_too_gives_no_verdict(resnet, cli, tmp_path):
    path = replay_buffer(tmp_path / "a.zarr", squares(), chunk=48).path
    found = cli("recommend", path, "--max-probe-error=50", "--frames=12")
    assert found["best"] is None
    assert "no picture at all" in found["doubt"]["because"]


def test_bad_requests_are_refused_before_a_run(folder, tmp_path):
    for source in (folder, umi(tmp_path / "umi.zarr").path):
        with pytest.raises(FramegaugeError, match=f"{source.name}.* has no actions"):
            sweep(source, probe=True)
    with pytest.raises(FramegaugeError, match="must be 1 or more"):
        recommend(folder, max_probe_error=0.02)
    assert not store.list_runs()


def test_episodes_without_usable_actions_or_pictures_are_left_out(resnet, folder, tmp_path):
    made = episodes(["image_0", "image_1"], [48] * 13, (32, 32), dtype=np.float32)
    for one in made:
        one.action[:, 2:] = 0
    made[1].action[:] = np.nan
    made[2].action[5] = np.inf
    path = rlds(tmp_path / "r", made, filler=[(3, "image_0")]).path
    rows = sweep([path, folder], probe=True, crf=30, **QUICK)
    assert rows.probe_error.notna().tolist() == [True, False]
    warnings = " ".join(rows.attrs["warnings"])
    assert "left out 2 episodes" in warnings
    assert f"{folder.name} has no actions" in warnings


def test_a_lerobot_datasets_actions_are_its_loaders():
    for name in ("v30_video", "v21_video"):
        root = shared(f"lerobot/{name}")
        rows = pd.concat(map(pd.read_parquet, sorted(root.glob("data/*/*.parquet"))))
        with open_source(root) as source:
            expected = np.stack(rows[rows.episode_index == 1].action)
            np.testing.assert_array_equal(source.actions(1), expected)


def test_the_recommendation_holds_in_the_converted_dataset(torch_features, cli, tmp_path):
    made, limit = squares(["top", "side"]), 1.15
    written = aloha(tmp_path / "a", made)
    options = "--codec=h264", "--speed=veryfast", "--gop=2", "--pix-fmt=yuv444p", "--frames=48"
    found = cli("recommend", written.path, f"--max-probe-error={limit}", *options)
    assert len(found["checked"]) == 2, found["verdict"]
    assert all(row["probe_error_high"] <= limit for row in found["checked"])
    assert any(row["probe_error_high"] > limit for row in found["rows"])
    words = shlex.split(found["transcode_command"])
    cli(*words[1:], cwd=tmp_path)
    (out,) = (tmp_path / word[6:] for word in words if word.startswith("--out="))
    actions, owners = np.concatenate([one.action for one in made]), np.arange(12).repeat(48)
    for camera in ("top", "side"):
        videos = sorted(out.glob(f"videos/*{camera}/*/*.mp4"))
        frames, stored = written.frames(camera), np.concatenate(list(map(decoded_in_order, videos)))
        originals, trained_on = torch_features(frames), map(jittered, (frames, stored))
        before, after = (
            np.square(held_out_misses(one[1::3], originals[1::3], actions[1::3], owners[1::3], 0.3))
            for one in map(torch_features, trained_on)
        )
        assert (after.mean() / before.mean()) ** 0.5 <= limit
