"""`recommend` on depth. Its advice is followed, and the result decoded by the ffmpeg command."""

import shlex

import numpy as np
import pytest
from PIL import Image

from framegauge.core import open_source, recommend, sweep, transcode
from framegauge.core.sources.opening import add_path
from framegauge.core.studies.compression.measure.quality import compare_sources

from clips import ffmpeg, moving_frames, write_images, write_video
from forms import app_at, drawn, visit, widget
from robots import DEPTH, RANGE, Edit, depth_maps, write_edited, write_v2

QUICKLY = "--gop=10", "--speed=ultrafast"


@pytest.fixture
def depths():
    maps = depth_maps(6)
    return np.where(
        maps, maps + np.random.default_rng(0).integers(12, size=maps.shape, dtype="u2"), 0
    )


def followed(cli, result, folder):
    """The one output of the printed command."""
    words = shlex.split(result["command"])
    assert cli(*words[1:], cwd=folder)["done"] == 1
    (out,) = (folder / word.removeprefix("--out=") for word in words if word.startswith("--out="))
    return out


def millimetres_in(video, low=0.01, high=10, shift=3.5):
    codes = np.frombuffer(ffmpeg("-i", video, "-f", "rawvideo", "-pix_fmt", "gray12le", "-"), "u2")
    return np.rint(
        1000 * ((low + shift) * ((high + shift) / (low + shift)) ** (codes / 4095) - shift)
    )


def rmse(decoded, original, blank=0):
    return np.sqrt(np.mean((decoded - original.ravel())[original.ravel() > blank] ** 2))


@pytest.mark.parametrize("as_video", [False, True])
def test_the_advice_keeps_the_limit(cli, tmp_path, depths, as_video):
    source = write_images(tmp_path / "maps", depths)
    if as_video:
        source = transcode(source, tmp_path / "whole", "ffv1", pix_fmt="gray16le")["path"].item()
    result = cli("recommend", source, "--max-depth-rmse=25", *QUICKLY)
    best, (video,) = result["best"], followed(cli, result, tmp_path).glob("*.mp4")
    assert (best["codec"], best["pix_fmt"], best["crf"] > 0) == ("hevc", "gray12le", True)
    assert 15 < rmse(millimetres_in(video), depths) == pytest.approx(best["depth_rmse"], abs=0.01)
    assert best["depth_rmse"] <= 25
    assert {row["codec"] for row in result["rows"]} == {"hevc", "ffv1", "png"}
    assert all(row["depth_rmse"] > 25 for row in result["rows"] if row["bytes"] < best["bytes"])
    assert "depth RMSE 25 mm" in result["verdict"][0]


def test_a_depth_camera_gets_a_dataset(cli, tmp_path, depths):
    root = write_v2(tmp_path / "set", [moving_frames(6)], depths=[depths])
    result = cli("recommend", root, "--camera=depth", "--max-depth-rmse=10", *QUICKLY)
    old, new = (
        millimetres_in(next(one.rglob(f"{DEPTH}/*.mp4")), 0.2, 4, 1)
        for one in (root, followed(cli, result, tmp_path))
    )
    assert 5 < rmse(new, old, blank=200) <= 10
    assert "--dataset.depth_encoder.vcodec=hevc" in result["lerobot_options"]


def test_a_psnr_is_taken_on_the_depth_itself(cli, tmp_path, depths):
    result = cli("recommend", write_images(tmp_path / "maps", depths), "--min-psnr=40", *QUICKLY)
    (video,) = followed(cli, result, tmp_path).glob("*.mp4")
    assert rmse(millimetres_in(video), depths) < 1.05 * depths.max() / 100
    assert "--max-depth-rmse" in result["warnings"][0]


@pytest.mark.parametrize(
    ("codecs", "limit", "far"), [("hevc,ffv1", 0, 900), ("hevc,png", 500, 12_000)]
)
def test_what_codes_cannot_hold_is_kept_exactly(cli, tmp_path, depths, codecs, limit, far):
    depths[:, -1, -1] = far
    options = f"--max-depth-rmse={limit}", f"--codec={codecs}", *QUICKLY
    result = cli("recommend", write_images(tmp_path / "maps", depths), *options)
    out = followed(cli, result, tmp_path)
    if far < 10_000:
        raw = ffmpeg("-i", *out.glob("*.mkv"), "-f", "rawvideo", "-pix_fmt", "gray16le", "-")
        assert raw == depths.tobytes()
    else:
        assert np.array_equal([Image.open(file) for file in sorted(out.rglob("*.png"))], depths)
        assert "12,000 mm" in " ".join(result["verdict"])


def test_a_limit_that_codes_cannot_keep(tmp_path):
    root = write_edited(tmp_path / "set", Edit(), cameras=[RANGE])
    table = recommend(root, max_depth_rmse=0, gop=10, speed="ultrafast")
    assert (table.attrs["best"], table.attrs["binding"]) == (None, ["depth_rmse"])
    assert "12-bit codes round depth" in table.attrs["verdict"][1]


def test_limits_and_settings_that_do_not_fit_say_what_does(cli, tmp_path, depths, folder):
    maps = write_images(tmp_path / "maps", depths)
    root = write_v2(tmp_path / "set", [moving_frames(6)], depths=[depths])
    mixed = write_images(write_images(tmp_path / "mixed", depths), moving_frames(2), "rgb{}.png")
    for source, options, advice in [
        (maps, "--min-ssim=0.9", "--max-depth-rmse"),
        (maps, "--min-vmaf=90", "--max-depth-rmse"),
        (maps, "--min-agreement=0.9 --model=resnet18", "--max-depth-rmse"),
        (maps, "--max-depth-rmse=-1", "0 to 65,535 mm"),
        (maps, "--max-depth-rmse=5 --codec=h264", "Use hevc in gray12le, ffv1"),
        (maps, "--max-depth-rmse=5 --decoder=pyav", "Use the decoder framegauge"),
        (folder, "--max-depth-rmse=5", "Use --min-psnr"),
        (root, "--max-depth-rmse=5", f"--camera {DEPTH}"),
        (root, "--max-depth-rmse=5 --camera=depth --codec=ffv1", "in a LeRobot dataset"),
        (next(root.rglob(f"{DEPTH}/*.mp4")), "--min-psnr=40", "Give its LeRobot dataset"),
        (mixed, "--min-psnr=40", "mixes depth maps and colour"),
    ]:
        assert advice in cli("recommend", source, *options.split(), status=2)["error"]


def test_nothing_else_scores_depth_as_colour_without_a_word(tmp_path, depths, folder):
    maps = write_images(tmp_path / "maps", depths)
    video = transcode(maps, tmp_path / "codes", "hevc", pix_fmt="gray12le")["path"].item()
    assert sweep(video, codec="h264")["status"].item() == "unsupported"
    warnings = sweep([maps, folder], codec="png").attrs["warnings"]
    assert any("maps is scored as 8-bit colour" in text for text in warnings)
    assert "maps is depth" in compare_sources(open_source(maps), open_source(video))[1][0]


def test_the_bench_form_asks_for_the_limit_that_fits_the_camera(tmp_path, depths):
    add_path(str(write_v2(tmp_path / "set", [moving_frames(6)], depths=[depths])))
    with app_at("127.0.0.1") as app:
        app.session_state["goal"] = "Recommend"
        visit(app, "bench", dataset="dataset:set")
        assert widget(app, "Least PSNR, dB").value == 32
        widget(app, "Camera").set_value(DEPTH)
        assert "scored in millimetres" in drawn(app)
        assert (widget(app, "Largest RMSE, mm").value, widget(app, "Codecs").value) == (5, ["hevc"])


@pytest.mark.parametrize("largest", [4095, 65535])
def test_pgm_and_tiff_hold_depth_too(tmp_path, largest):
    (depth,) = depth_maps(1)
    (tmp_path / "0.pgm").write_bytes(b"P5 96 64 %d\n" % largest + depth.astype(">u2").tobytes())
    Image.fromarray(depth.astype("i4")).save(tmp_path / "1.tif")
    with open_source(tmp_path) as source:
        assert source.depth_scale
        assert np.array_equal([source.depth(0), source.depth(1)], [depth, depth])


@pytest.mark.parametrize("pix_fmt", ["gray16le", "gray12le"])
def test_a_folder_of_deep_grey_videos_gets_no_advice_for_colour(cli, tmp_path, pix_fmt):
    (tmp_path / "clips").mkdir()
    write_video(tmp_path / "clips/a.mkv", moving_frames(4), "ffv1", pix_fmt)
    error = cli("recommend", tmp_path / "clips", "--min-psnr=40", status=2)["error"]
    assert f"is {pix_fmt}, as depth is" in error
