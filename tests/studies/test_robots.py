"""Sweeps of LeRobot datasets and of depth."""

import shlex
import subprocess

import numpy as np
import pytest

from framegauge.core import FramegaugeError, open_source, sweep
from framegauge.core.kinds import results_of
from framegauge.core.reports.exports import exported
from framegauge.core.sources.lerobot.recording import recording_options
from framegauge.core.studies.compression.charts import tradeoff
from framegauge.core.studies.compression.details import with_landmarks
from framegauge.core.studies.compression.tradeoffs import spreads
from framegauge.core.video.encoding import Encoding

from clips import ffmpeg, moving_frames, shared, write_images
from robots import DEPTH, codes_of, depth_maps, write_v2


def test_episodes_and_cameras_are_measured_apart(cli):
    options = ["--camera=all", "--sample-episodes=2", "--frames=6", "--crf=20,35"]
    result = cli("sweep", shared("lerobot/v30_video"), *options)
    rows = [row for row in result["rows"] if row["decoder"] == "framegauge" and row["crf"] == 20]
    assert [(row["camera"][19:], row["episode"]) for row in rows] == [
        ("exterior", 1),
        ("exterior", 3),
        ("wrist", 1),
        ("wrist", 3),
    ]
    assert (len(result["rows"]), result["rows"][0]["decoder"] in ("torchcodec", "pyav")) == (
        16,
        True,
    )
    for camera, sentence in zip(("exterior", "wrist"), result["verdict"], strict=False):
        assert f"v30_video · {camera}" in sentence
        assert f"LeRobot's {result['rows'][0]['decoder']} decoding" in sentence
        assert "over 2 episodes" in sentence
    assert "--dataset.rgb_encoder.vcodec=h264" in result["lerobot_options"]
    results = results_of(result["run"])
    first = results.rows[0]
    spread = spreads(results.rows, first)[Encoding.of("h264", crf=20)]
    assert [row.bytes for row in spread] == [row["bytes"] for row in rows]
    default = results.lerobot_default(first)
    plot = with_landmarks(
        tradeoff([first], "bytes", "psnr"), "bytes", "psnr", results.present(first), default
    )
    assert (default["codec"], default["crf"], plot.points[0].x) == ("av1", 30, default["bytes"])
    ((axis, present, _),) = plot.lines
    assert (axis, present) == (
        "x",
        pytest.approx(first["bytes"] / first["size_vs_source"]),
    )


def test_a_recommendation_comes_with_the_transcode_that_applies_it(cli, tmp_path):
    options = ["--codec=h264", "--gop=10", "--speed=ultrafast", "--min-psnr=33", "--decoder=pyav"]
    result = cli("recommend", shared("lerobot/v21_video"), "--episode=2", "--frames=10", *options)
    subprocess.run(shlex.split(result["command"]), cwd=tmp_path, check=True, capture_output=True)
    written = sum(video.stat().st_size for video in tmp_path.glob("v21*/**/*.mp4"))
    assert result["projected_bytes"] == pytest.approx(written, rel=0.02)
    assert (
        open_source(next(tmp_path.glob("v21_video-h264*")))
        .describe()["settings"]["observation.images.wrist"]
        .startswith("h264")
    )


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        (Encoding.of("av1", crf=35), "vcodec=libsvtav1 pix_fmt=yuv420p g=2 crf=35 preset=12"),
        (Encoding.of("h264", gop=None), "vcodec=h264 pix_fmt=yuv420p g=null crf=null"),
        (
            Encoding.of("hevc", crf=20),
            'vcodec=hevc pix_fmt=yuv420p g=2 crf=20 extra_options={"x265-params": "open-gop=0"}',
        ),
        (Encoding.of("vp9"), ""),
    ],
)
def test_recording_options(encoding, expected):
    options, sentence = recording_options(encoding, depth=None)
    assert " ".join(options).replace("--dataset.rgb_encoder.", "") == expected
    assert ("cannot record" in sentence) == (not expected)


def test_depth_errors_are_in_depth_units(tmp_path):
    depths = depth_maps(8, 97, 65)
    depths[:, -1, -1] = 12_000  # beyond the reach of LeRobot's codes
    table = sweep(write_images(tmp_path / "depth", depths))
    assert table["codec"].tolist() == ["png", "ffv1", *["hevc"] * 4]
    assert table[["depth_max_error", "zeros_lost", "zeros_invented"]][:2].to_numpy().max() == 0
    for row in table[2:].itertuples():
        raw = ffmpeg("-i", row.path, "-f", "rawvideo", "-pix_fmt", "gray12le", "-")
        codes = np.frombuffer(raw, "u2").reshape(depths.shape)
        assert np.array_equal(codes, codes_of(depths, 0.01, 10, 3.5)) == (row.crf == 0)
        gaps = np.abs(np.rint(1000 * (3.51 * (13.5 / 3.51) ** (codes / 4095) - 3.5)) - depths)[
            depths > 0
        ]
        assert row.depth_rmse == pytest.approx(np.sqrt((gaps**2).mean()))
        assert (row.depth_p99, row.depth_max_error) == (
            np.percentile(gaps, 99, method="inverted_cdf"),
            gaps.max(),
        )
        assert (row.zeros_lost, row.zeros_invented) == (8 * 20, 0)
    assert b"depth units or more" in exported(results_of(table.attrs["run"]), ".html")


def test_16_bit_images_in_a_colour_codec_are_scaled_with_a_note(tmp_path):
    table = sweep(write_images(tmp_path / "depth", depth_maps(3)), codec="h264")
    assert (table["status"].item(), table["depth_rmse"].item()) == ("ok", None)
    assert "scaled to 8 bits" in table.attrs["warnings"][0]


def test_a_depth_camera(tmp_path):
    root = write_v2(tmp_path / "v2", [moving_frames(6)], depths=[depth_maps(6)])
    table = sweep(root, camera=DEPTH, codec="hevc,h264")
    assert table["status"].tolist() == ["ok", "unsupported"]
    assert table["depth_max_error"][0] <= 1
    assert "--dataset.depth_encoder.depth_max=4.0" in table.attrs["lerobot_options"]
    assert (
        table["zeros_lost"][0]
        == 0
        < sweep(root, camera=DEPTH, codec="hevc", crf=30)["zeros_lost"].item()
    )
    with pytest.raises(FramegaugeError, match="apart from colour"):
        sweep(root, camera="top,depth")
