"""Advice is followed as printed, and the outcome is measured with scikit-image."""

import shlex
import subprocess
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio

from framegauge.core import VideoReader, kinds, open_source, recommend, sweep, transcode
from framegauge.core.runs import control, store
from framegauge.core.runs.events import Attempt, Finding, ItemDone
from framegauge.core.studies.compression import RecommendRequest
from framegauge.core.studies.compression.measure import check
from framegauge.core.studies.compression.measure.windows import windows_in
from framegauge.core.studies.compression.recommend import run

from clips import (
    decoded_in_order,
    ffmpeg,
    moving_frames,
    need_ffmpeg,
    shared,
    write_images,
    write_turned,
    write_video,
)
from forms import app_at, drawn, press, visit, widget
from robots import write_v2

ONE_LADDER = {"codec": "h264", "pix_fmt": "yuv420p", "gop": 10, "speed": "veryfast"}
FRAMES = moving_frames(24, 128, 96)
UNEVEN = np.cumsum([1] * 12 + [9] * 12).tolist()


def mean_psnr(originals, *videos):
    decoded = chain.from_iterable(map(decoded_in_order, videos))
    height, width = originals[0].shape[:2]
    pairs = zip(originals, decoded, strict=True)
    return np.mean([peak_signal_noise_ratio(old, new[:height, :width]) for old, new in pairs])


def noisy(frames, levels=12):
    noise = np.random.default_rng(0).normal(0, levels, frames.shape[:3])[..., None]
    return (frames + noise).clip(0, 255).astype("u1")


@pytest.fixture
def follow(cli, tmp_path):
    """Runs a printed transcode, and returns its JSON and its folder."""

    def follow(command):
        words = shlex.split(command)
        (out,) = (word.removeprefix("--out=") for word in words if word.startswith("--out="))
        return cli(*words[1:], cwd=tmp_path), tmp_path / out

    return follow


def full_range_709(path):
    colours = "-vf", "scale=out_range=pc:out_color_matrix=bt709", "-colorspace", "bt709"
    plain = write_video(path.with_name("plain.mp4"), FRAMES, crf="5")
    ffmpeg("-i", plain, *colours, "-pix_fmt", "yuvj420p", "-crf", "5", path)
    return path


VIDEOS = {
    "plain": lambda path: write_video(path, FRAMES, crf="5"),
    "full range": full_range_709,
    "turned": lambda path: write_turned(write_video(path, FRAMES, crf="5"), path, 90, False),
    "uneven": lambda path: write_video(path, FRAMES, times=UNEVEN, crf="5"),
    "4:4:4": lambda path: write_video(path, FRAMES, pix_fmt="yuv444p", crf="5"),
}


@pytest.mark.parametrize("kind", VIDEOS)
@pytest.mark.parametrize("codec", ["h264", "av1"])
def test_a_sweep_measures_the_pictures_that_transcode_writes(tmp_path, kind, codec):
    video = VIDEOS[kind](tmp_path / "clip.mp4")
    row = sweep(video, codec=codec, gop=10, crf=25).iloc[0]
    written = transcode(video, tmp_path / "out", codec, gop=10, crf=25).iloc[0]
    assert np.array_equal(decoded_in_order(row["path"]), decoded_in_order(written["path"]))
    assert row["bytes"] == pytest.approx(written["bytes"], rel=0.02)


def test_a_videos_samples_are_not_sent_through_rgb(tmp_path, home):
    video = write_video(tmp_path / "clip.mp4", FRAMES, crf="5")
    assert sweep(video, codec="h264", crf=0)["psnr"].item() == 100
    assert not list(home.rglob("*.nut"))


def test_videos_of_two_colour_ranges_are_not_joined_as_one(tmp_path):
    (tmp_path / "clips").mkdir()
    full_range_709(tmp_path / "clips" / "full.mp4")
    assert sweep(tmp_path / "clips", codec="h264", crf=0)["psnr_min"].item() > 35


@pytest.mark.parametrize(
    ("kind", "codec"),
    [
        *((kind, "h264") for kind in VIDEOS if kind != "uneven"),
        ("pngs", "hevc"),
        ("odd jpegs", "h264"),
    ],
)
def test_the_ffmpeg_command_writes_what_was_promised(tmp_path, kind, codec):
    need_ffmpeg()
    place = tmp_path / "-it's $(touch x) 5%"
    source = {
        **{
            name: lambda make=make: make(place.with_suffix(".mp4")) for name, make in VIDEOS.items()
        },
        "pngs": lambda: write_images(place, FRAMES, "f{}.png"),
        "odd jpegs": lambda: write_images(place, FRAMES[:, :95, :127], "{}.jpg"),
    }[kind]()
    options = {"codec": codec, "pix_fmt": "yuv420p", "gop": 10, "frames": 20}
    advice, out = recommend(source, min_psnr=28, **options).attrs, tmp_path / "out"
    out.mkdir()
    subprocess.run(advice["command"], shell=True, check=True, cwd=out)
    (written,), (promise,) = out.glob("*.mp4"), advice["promised"]
    video = VideoReader(written)
    assert (video.facts.codec, video.keyframes) == (codec, [0, 10, 20])
    assert mean_psnr(open_source(source)[:], written) == pytest.approx(promise["psnr"], abs=0.3)
    assert written.stat().st_size == pytest.approx(advice["projected_bytes"], rel=0.1)
    assert not (out / "x").exists()


@pytest.mark.parametrize(("kind", "codec"), [("plain", "av1"), ("uneven", "h264")])
def test_what_ffmpeg_would_write_otherwise_is_left_to_transcode(tmp_path, follow, kind, codec):
    video = VIDEOS[kind](tmp_path / "clip.mp4")
    advice = recommend(video, codec=codec, gop=10, min_psnr=30).attrs
    _, out = follow(advice["command"])
    assert mean_psnr(decoded_in_order(video), out / "clip.mp4") == pytest.approx(
        advice["best"]["psnr"], abs=0.01
    )


def test_the_page_shows_both_commands(folder):
    advice = recommend(folder, min_psnr=26, **ONE_LADDER).attrs
    with app_at("127.0.0.1") as app:
        visit(app, "bench")
        assert [one.value for one in app.code] == [advice["transcode_command"], advice["command"]]


def test_it_steps_back_where_the_rest_is_harder_than_the_frames_searched(tmp_path, follow):
    frames = moving_frames(80)
    frames[20:] = noisy(frames[20:])
    video = write_video(tmp_path / "clip.mp4", frames, crf="5")
    table = recommend(video, min_psnr=33, frames=20, **ONE_LADDER)
    advice, originals = table.attrs, decoded_in_order(video)
    (checked,), (promise,) = advice["checked"], advice["promised"]
    assert table.query("psnr >= 33")["crf"].max() > advice["best"]["crf"] + 2
    done, out = follow(advice["transcode_command"])
    written = decoded_in_order(out / "clip.mp4")
    by_frame = list(map(peak_signal_noise_ratio, originals, written))
    assert (checked["frames"], checked["unseen_frames"]) == (60, 60)
    assert 33 <= np.mean(by_frame[20:]) == pytest.approx(checked["psnr"], abs=0.01)
    assert np.mean(by_frame) == pytest.approx(promise["psnr"], abs=0.01)
    assert done["delivered"][0]["bytes"] == pytest.approx(promise["bytes"], rel=0.01)
    assert done["delivered"][0]["promised_bytes"] == promise["bytes"]
    further = transcode(video, tmp_path / "further", crf=advice["best"]["crf"] + 1, **ONE_LADDER)
    smaller = decoded_in_order(further["path"].item())
    assert np.mean(list(map(peak_signal_noise_ratio, originals[20:], smaller[20:]))) < 33


def test_a_limit_that_only_the_frames_searched_can_meet(tmp_path):
    frames = np.full((30, 64, 96, 3), 90, "u1")
    frames[10:] = np.random.default_rng(0).integers(256, size=(20, 64, 96, 3))
    advice = recommend(
        write_images(tmp_path / "clip", frames), min_psnr=35, frames=10, **ONE_LADDER
    )
    assert (advice.attrs["best"], advice.attrs["binding"]) == (None, ["psnr"])


@pytest.mark.parametrize("is_varied", [False, True])
def test_a_sample_of_windows_stands_for_a_long_source(tmp_path, follow, monkeypatch, is_varied):
    monkeypatch.setattr(check, "_FRAMES", 320)
    levels = [2, 16, 5, 0, 12, 20, 1, 9, 14, 3, 18, 7] if is_varied else [6] * 12
    stretches = [noisy(moving_frames(100, 48, 32), level) for level in levels]
    video = write_video(tmp_path / "clip.mp4", np.concatenate(stretches), crf="5")
    advice = recommend(video, min_psnr=32, frames=40, **ONE_LADDER).attrs
    (checked,), (promise,) = advice["checked"], advice["promised"]
    starts = [start for start, _ in checked["windows"]]
    assert (len(starts) > 15, starts[0] < 160, starts[-1] >= 1040) == (is_varied, True, True)
    written = follow(advice["transcode_command"])[1] / "clip.mp4"
    assert (
        32 <= mean_psnr(decoded_in_order(video), written) == pytest.approx(promise["psnr"], abs=0.5)
    )
    assert written.stat().st_size == pytest.approx(promise["bytes"], rel=0.1)


@given(
    st.lists(st.integers(1, 700), min_size=1, max_size=30),
    st.sampled_from([1, 2, 7, 40, 100, None, 10**6]),
)
def test_windows_lie_within_clips_and_begin_at_their_keyframes(lengths, gop):
    edges = np.cumsum([0, *lengths]).tolist()
    clips = list(map(range, edges, edges[1:]))
    chosen = windows_in(clips, gop, 960, seed=0)
    frames = [frame for windows in chosen for window in windows for frame in window]
    assert frames == sorted(set(frames))
    assert (len(frames) == edges[-1]) or edges[-1] > 960
    for windows in chosen:
        (clip,) = (clip for clip in clips if windows[0][0] in clip)
        assert windows[-1][-1] in clip
        assert not any((window[0] - clip[0]) % min(gop or 300, 300) for window in windows)


def videos_of(root, camera):
    return sorted(video for video in root.rglob("*.mp4") if camera in video.parent.as_posix())


def camera_psnr(source, out, camera):
    originals = np.concatenate(list(map(decoded_in_order, videos_of(source, camera))))
    return mean_psnr(originals, *videos_of(out, camera))


def test_a_camera_that_was_not_measured_is_copied(follow):
    source = shared("lerobot/v30_video")
    advice = recommend(source, camera="wrist", min_psnr=36, frames=20, **ONE_LADDER).attrs
    _, out = follow(advice["command"])
    assert camera_psnr(source, out, "wrist") >= 36
    old, new = ([one.read_bytes() for one in videos_of(root, "exterior")] for root in (source, out))
    assert old == new


def test_one_setting_for_all_cameras_holds_on_each(follow):
    source = shared("lerobot/v30_video")
    advice = recommend(source, camera="all", min_psnr=36, episode=2, frames=20, **ONE_LADDER).attrs
    assert [(row["camera"][19:], row["unseen_frames"]) for row in advice["checked"]] == [
        ("exterior", 113),
        ("wrist", 133),
    ]
    _, out = follow(advice["command"])
    for promise in advice["promised"]:
        delivered = camera_psnr(source, out, promise["camera"])
        assert 36 <= delivered == pytest.approx(promise["psnr"], abs=0.05)


def test_an_odd_sized_dataset_gets_what_lerobot_can_hold(tmp_path, follow):
    root = write_v2(tmp_path / "set", [moving_frames(12, 95, 63)], as_images=True)
    advice = recommend(root, codec="h264", gop=10, min_psnr=25, decoder="framegauge").attrs
    assert advice["best"]["pix_fmt"] == "yuv444p"
    assert follow(advice["command"])[0]["failed"] == 0
    refused = recommend(root, min_psnr=25, decoder="framegauge", **ONE_LADDER).attrs
    assert (refused["best"], "Use yuv444p" in refused["verdict"][0]) == (None, True)


def test_a_clip_that_cannot_be_read_is_named_and_the_rest_is_checked(tmp_path):
    for name in "abc":
        write_images(tmp_path / "clips" / name, moving_frames(10))
    (tmp_path / "clips/c/frame3.png").write_bytes(b"not a picture")
    advice = recommend(tmp_path / "clips", min_psnr=28, frames=10, **ONE_LADDER).attrs
    assert advice["checked"][0]["windows"] == [[0, 10], [10, 20]]
    assert "frame3.png" in advice["warnings"][-1]


@pytest.mark.parametrize("fate", ["changed", "gone"])
def test_no_other_frames_than_the_runs_own_stand_in_for_a_check(tmp_path, fate):
    video = write_video(tmp_path / "clip.mp4", FRAMES, crf="5")
    spec = kinds.plan(RecommendRequest(video, min_psnr=30, frames=10, **ONE_LADDER))
    attempt = Attempt(tmp_path / "run", {})
    first = next(event for event in run(spec, attempt) if isinstance(event, ItemDone))
    write_video(video, FRAMES[::-1]) if fate == "changed" else video.unlink()
    events = list(run(spec, Attempt(attempt.folder, {first.item: first.rows})))
    found = [event.values for event in events if isinstance(event, Finding)]
    checks = [one for values in found for (one,) in values.get("checks", {}).values()]
    assert [one["row"]["status"] for one in checks] == ["failed"]
    assert found[-1]["best"]


def test_a_sweep_says_when_it_joins_clips_that_transcode_writes_apart(tmp_path):
    for name in "ab":
        write_images(tmp_path / "clips" / name, moving_frames(6))
    warnings = sweep(tmp_path / "clips", codec="h264").attrs["warnings"]
    assert any("transcode writes 2 short ones" in text for text in warnings)


def test_namesakes_get_a_folder_each(tmp_path, follow):
    clips = [write_images(tmp_path / name / "clip", moving_frames(12)) for name in "ab"]
    commands = sweep(clips, codec="h264", min_psnr=20).attrs["transcode_command"].splitlines()
    assert [follow(command)[0]["done"] for command in commands] == [1, 1]


def test_a_source_that_is_smaller_already_is_kept(tmp_path):
    video = write_video(tmp_path / "clip.mp4", FRAMES, crf="35")
    advice = recommend(video, min_psnr=42, **ONE_LADDER).attrs
    assert (advice["keep"], advice["projected_bytes"] > video.stat().st_size) == (True, True)
    assert advice["verdict"][0].startswith("Keep what you have for clip.mp4")
    swept = sweep(video, codec="h264", crf=[15, 20]).attrs
    assert (swept["picks"], swept["transcode_command"]) == ({"clip.mp4": None}, None)
    assert "larger than what you have" in swept["verdict"][0]
    assert "PNG" not in " ".join(swept["verdict"])


def test_a_sweeps_command_writes_its_pick(folder, frames, follow):
    swept = sweep(folder, codec="h264", gop=10, crf=[15, 25, 45], min_psnr=26).attrs
    (pick,) = swept["picks"].values()
    assert (pick["crf"], "smaller than your PNG files" in swept["verdict"][0]) == (25, True)
    done, out = follow(swept["transcode_command"])
    assert mean_psnr(frames, out / "clip.mp4") == pytest.approx(pick["psnr"])
    assert done["delivered"][0]["promised_psnr"] == round(pick["psnr"], 2)


def test_apply_gives_each_camera_its_own_recommendation(tmp_path):
    source = shared("lerobot/v30_video")
    options = ONE_LADDER | {"frames": 10, "decoder": "framegauge"}
    exterior = recommend(source, camera="exterior", min_psnr=38, **options).attrs
    wrist = recommend(source, camera="wrist", min_psnr=33, **options).attrs
    with app_at("127.0.0.1") as app:
        visit(app, "bench", run=wrist["run"])
        press(app, "Apply")
        assert widget(app, "exterior").value == "Copy it as it is"
        slugs = [f"h264-yuv420p-g10-crf{one['best']['crf']}-sveryfast" for one in (wrist, exterior)]
        widget(app, "exterior").set_value(slugs[0])
        assert "exterior was not measured in that encoding" in drawn(app)
        widget(app, "exterior").set_value(slugs[1])
        widget(app, "Folder to write to").set_value(str(tmp_path / "out"))
        press(app, "Write the dataset")
    list(control.follow(store.list_runs()[0].id))
    for limit, advice in ((38, exterior), (33, wrist)):
        (promise,) = advice["promised"]
        delivered = camera_psnr(source, tmp_path / "out", promise["camera"])
        assert limit <= delivered == pytest.approx(promise["psnr"], abs=0.05)
    assert "a smaller one may do" in " ".join(wrist["verdict"])
