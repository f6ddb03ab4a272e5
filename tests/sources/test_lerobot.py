import hashlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, open_source

from clips import moving_frames, shared, write_video
from robots import DEPTH, change_info, copy_of, depth_maps, write_v2

WRIST = "observation.images.wrist"


@pytest.mark.parametrize("name", ["v21_video", "v30_video", "v30_image"])
def test_frames_are_those_that_lerobot_returns(name):
    root, expected = (
        shared(f"lerobot/{name}"),
        json.loads(shared("lerobot/expected.json").read_text()),
    )
    for key, camera in expected["datasets"][name]["cameras"].items():
        whole = open_source(root, camera=key)
        for episode in camera["episodes"]:
            alone = open_source(root, camera=key, episode=episode["episode_index"])
            assert len(alone) == episode["length"]
            for frame in episode["frames"].values():
                pixels = alone[frame["frame_index"]]
                assert np.array_equal(pixels, whole[frame["index"]])
                is_exact = hashlib.sha256(pixels.tobytes()).hexdigest() == frame["sha256"]
                # Hashes of video depend on FFmpeg's build.
                is_near = np.abs(pixels.mean(axis=(0, 1)) - frame["mean_rgb"]).max() < 0.02
                assert is_exact or (is_near and camera["dtype"] == "video")


def test_inspect_and_frames(cli, tmp_path):
    root = shared("lerobot/v30_video")
    facts = cli("inspect", root)
    assert [facts[key] for key in ("kind", "frames", "episodes", "fps")] == ["lerobot", 133, 4, 30]
    assert facts["settings"][WRIST] == "av1 · yuv420p · GOP 2 · CRF 30 · speed 12"
    assert (
        len(
            cli("frames", root, "--camera=wrist", "--episode=1", "--out", tmp_path / "out")["files"]
        )
        == 40
    )
    assert "episodes are 0 to 3" in cli("inspect", root, "--episode=4", status=2)["error"]
    assert WRIST in cli("inspect", root, "--camera=nose", status=2)["error"]
    assert "no cameras" in cli("inspect", "sample:tabletop", "--episode=0", status=2)["error"]


@pytest.mark.parametrize("as_images", [False, True])
def test_any_frames_across_episodes_and_chunks(tmp_path, as_images):
    frames = moving_frames(20)
    root = write_v2(
        tmp_path / "v2", np.split(frames, [1, 9, 12]), as_images=as_images, version="v2.0"
    )

    @settings(max_examples=15)
    @given(st.integers(0, 19), st.lists(st.integers(0, 19), min_size=1, max_size=8))
    def check(start, asked):
        source = open_source(root, start=start)
        source.keep_open(1)
        asked = [index % len(source) for index in asked]
        gaps = np.abs(source.read(asked)[:, None].astype(int) - frames).mean(axis=(2, 3, 4))
        assert (gaps.argmin(axis=1) - start).tolist() == asked

    check()


def test_depth_is_read_in_millimetres(tmp_path):
    depths = depth_maps(6)
    root = write_v2(tmp_path / "v2", [moving_frames(6)], depths=[depths])
    assert open_source(root).depth_scale is None
    read = open_source(root, camera=DEPTH).depth(4)
    assert np.abs(read.astype(int) - depths[4])[depths[4] > 0].max() <= 1
    assert read[0, 0] == 200  # as in LeRobot, no reading comes back as the least depth


@pytest.mark.parametrize(
    "relative",
    [
        "meta/episodes/chunk-000/file-000.parquet",
        "videos/observation.images.exterior/chunk-000/file-000.mp4",
    ],
)
def test_a_pointer_or_a_gap_is_named(tmp_path, relative):
    root = copy_of("v30_video", tmp_path)
    (root / relative).write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
    )
    with pytest.raises(FramegaugeError, match=f"{relative} is a Git LFS pointer"):
        open_source(root)
    (root / relative).unlink()
    with pytest.raises(FramegaugeError, match=f"{relative} is missing"):
        open_source(root)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"codebase_version": "v4.0"}, "unknown version v4.0"),
        ({"fps": 15}, "runs at 30 frames a second"),
        ({"video_path": "../{video_key}.mp4"}, "lies outside"),
        ({"video_path": "videos/{video_key}/chunk-000/file-000.mp4"}, "episode 1 needs 40"),
    ],
)
def test_what_cannot_be_trusted_is_refused(tmp_path, change, cause):
    change_info(root := copy_of("v30_video", tmp_path), **change)
    with pytest.raises(FramegaugeError, match=cause):
        open_source(root, episode=1)


@pytest.mark.parametrize("gap_at", [0, 500])
def test_a_video_with_a_gap_in_time_is_refused(tmp_path, gap_at):
    root = write_v2(tmp_path / "v2", [frames := moving_frames(1000, 32, 32)])
    write_video(next(root.rglob("*.mp4")), frames, times=[n + (n >= gap_at) for n in range(1000)])
    with pytest.raises(FramegaugeError, match="gaps in time"):
        open_source(root)


def test_an_odd_info_file_is_read_or_refused_by_name(tmp_path):
    root = copy_of("v30_video", tmp_path)
    sound = json.loads((root / "meta/info.json").read_text())
    plain = st.none() | st.integers(-1, 9) | st.floats() | st.text("a{}/", max_size=3)

    @settings(max_examples=120)
    @given(st.sampled_from(sorted(sound)), plain | st.dictionaries(st.just("a"), plain))
    def check(key, value):
        change_info(root, **sound | {key: value})
        try:
            outcome = open_source(root, episode=2)[0].shape
        except FramegaugeError as error:
            outcome = str(error)
        assert outcome == (192, 320, 3) or "v30_video" in outcome

    check()
