"""`transcode --per-camera`, and the text that it shares with `--promised`."""

import json

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, kinds, open_source, transcode
from framegauge.core.jobs.transcode import TranscodeRequest, per_camera_text
from framegauge.core.jobs.transcode.by_camera import by_camera
from framegauge.core.jobs.transcode.settings import KEYS

from clips import moving_frames, shared, write_video
from robots import CAMERA, DEPTH, contents, depth_maps, write_v2

WRIST, EXTERIOR = "observation.images.wrist", "observation.images.exterior"
WORDS = st.text(
    st.sampled_from(",:=% \t\\'\"a2C-.é\u2003") | st.characters(codec="utf-8"), min_size=1
)


def planned(tmp_path, source="lerobot/v30_video", codec="h264", **options):
    return kinds.plan(TranscodeRequest(shared(source), tmp_path / "out", codec, **options))


@settings(derandomize=True)
@given(
    st.dictionaries(
        st.none() | WORDS, st.dictionaries(st.sampled_from(KEYS), WORDS, min_size=1), max_size=3
    )
)
def test_any_camera_survives_being_printed(mapping):
    assert by_camera("flag", per_camera_text(mapping), KEYS) == mapping


@settings(derandomize=True)
@given(st.lists(st.sampled_from([*",:=% ", "%2C", "%ff", "a", "crf", "pix-fmt", "1"])).map("".join))
def test_any_text_is_refused_or_understood_for_good(text):
    try:
        stated = by_camera("flag", text, KEYS)
    except FramegaugeError as error:
        stated = str(error)
    if isinstance(stated, str):
        assert stated.startswith("flag has ")
    elif "" not in stated:
        assert by_camera("flag", stated, KEYS) == stated


def test_the_text_is_as_one_would_type_it():
    assert per_camera_text({"wrist": {"crf": 20}, "a,b": {"codec": "av1", "gop": None}}) == (
        "wrist:crf=20,a%2Cb:codec=av1"
    )
    assert per_camera_text({None: {"psnr": np.float64(40.3), "bytes": 81}}) == "psnr=40.3:bytes=81"
    assert by_camera("flag", " wrist : pix-fmt = gray, top", KEYS) == {
        "wrist": {"pix_fmt": "gray"},
        "top": {},
    }


def test_each_camera_is_written_and_described_as_it_asks(cli, tmp_path):
    root, out = shared("lerobot/v30_video"), tmp_path / "out"
    command = ["transcode", root, "--out", out, "--codec=h264", "--gop=10", "--speed=ultrafast"]
    own = "--per-camera=wrist:codec=av1:crf=45:gop=5"
    estimate = cli(*command, own, "--dry-run")["estimate"]
    result = cli(*command, own)
    features = json.loads((out / "meta/info.json").read_text())["features"]
    for key, codec, gop, crf, speed in (
        (WRIST, "av1", 5, 45, 12),
        (EXTERIOR, "h264", 10, None, "ultrafast"),
    ):
        info = features[key]["info"]
        stated = [info[f"video.{name}"] for name in ("codec", "g", "crf", "preset")]
        assert stated == [codec, gop, crf, speed]
        with av.open(str(next((out / "videos" / key).rglob("*.mp4")))) as container:
            assert container.streams.video[0].codec.canonical_name == codec
            keys = [n for n, frame in enumerate(container.decode(video=0)) if frame.key_frame]
        assert np.diff(keys).max() == gop
    assert result["title"].endswith("; AV1 · yuv420p · GOP 5 · CRF 45 for wrist")
    assert 0.7 < estimate["bytes"] / sum(map(len, contents(out).values())) < 1.4
    assert cli(*command, f"--per-camera={WRIST}:gop=5:crf=45:codec=svtav1")["skipped"] == 5
    for other in ([], ["--per-camera=wrist:codec=av1:crf=44:gop=5"]):
        assert "another job" in cli(*command, *other, status=2)["error"]


def test_a_crf_stays_with_its_codec(tmp_path):
    own = {"wrist": {"gop": 5}, "exterior": {"codec": "av1"}}
    spec = planned(tmp_path, crf=20, speed="fast", gop=3, per_camera=own)
    assert {key: one.label for key, one in spec.per_camera.items()} == {
        WRIST: "H.264 · yuv420p · GOP 5 · CRF 20 · speed fast",
        EXTERIOR: "AV1 · yuv420p · GOP 3 · default CRF",
    }
    assert [note.split()[0] for note in spec.warnings] == ["--crf", "--speed"]
    assert "GOP 3 · CRF 20" not in spec.title  # no camera is written so


@pytest.mark.parametrize(
    ("options", "written"),
    [
        ({"codec": "h264", "crf": 20, "per_camera": f"{DEPTH}:codec=hevc"}, [CAMERA, DEPTH]),
        ({"codec": "hevc", "crf": 20, "camera": CAMERA, "per_camera": DEPTH}, [CAMERA, DEPTH]),
        ({"codec": "hevc", "pix_fmt": "gray12le", "per_camera": CAMERA}, [CAMERA, DEPTH]),
        ({"codec": "h264", "per_camera": f"{CAMERA}:crf=20"}, [CAMERA]),
    ],
)
def test_depth_is_written_beside_colour(tmp_path, options, written):
    root, out = (
        write_v2(tmp_path / "v2", [moving_frames(6)], depths=[depth_maps(6)]),
        tmp_path / "o",
    )
    assert sorted(transcode(root, out, **options)["camera"]) == sorted(written)
    ours, theirs = (open_source(one, camera=DEPTH).depth(3) for one in (out, root))
    assert np.array_equal(ours, theirs)
    info = json.loads((out / "meta/info.json").read_text())["features"][CAMERA]["info"]
    assert (info["video.codec"], info["video.pix_fmt"]) == (options["codec"], "yuv420p")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"per_camera": "elbow:crf=20"}, "has no camera elbow, only"),
        ({"per_camera": "wrist:cfr=20"}, "no key 'cfr'. Choose from codec"),
        ({"per_camera": "wrist:crf=20,wrist:gop=2"}, "camera wrist twice"),
        ({"per_camera": f"wrist:crf=20,{WRIST}:gop=2"}, f"camera {WRIST} twice"),
        ({"per_camera": "wrist:crf=20:crf=21"}, "crf twice"),
        ({"per_camera": "wrist:crf=20,gop=2"}, "needs a camera"),
        ({"per_camera": "wrist:20"}, "write CAMERA:KEY=VALUE"),
        ({"per_camera": {"wrist": 20}}, "takes text, or a mapping"),
        ({"per_camera": "wrist:crf=99"}, f"For {WRIST}: crf is 99"),
        ({"per_camera": "wrist:codec=png"}, "cannot hold PNG"),
        ({"per_camera": "wrist:codec=hevc:pix_fmt=gray12le"}, f"does not suit {WRIST}"),
        ({"promised": "psnr=40"}, "needs a camera"),
        ({"promised": "wrist"}, "no values"),
        ({"promised": "wrist:psnr=nan"}, "must be a number"),
        ({"promised": "wrist:bytes=0"}, "1 or more"),
        ({"promised": "wrist:psnr=40", "camera": "exterior"}, "only copies"),
    ],
)
def test_bad_input(tmp_path, options, cause):
    with pytest.raises(FramegaugeError, match=cause):
        planned(tmp_path, **options)


@pytest.mark.parametrize(
    "options", [{"per_camera": "a:crf=1"}, {"per_camera": "crf=1"}, {"promised": "a:psnr=1"}]
)
def test_only_a_lerobot_dataset_has_cameras(tmp_path, frames, options):
    with pytest.raises(FramegaugeError, match="LeRobot dataset"):
        transcode(write_video(tmp_path / "a.mp4", frames), tmp_path / "out", "h264", **options)
