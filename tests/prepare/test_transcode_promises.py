"""What `transcode` says it delivered, against scikit-image on frames decoded in order."""

import json
import shutil

import av
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from framegauge.core import kinds, open_source, transcode
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.jobs.transcode.clip import Clip
from framegauge.core.jobs.transcode.scoring import sample_of
from framegauge.core.runs import store

from clips import moving_frames, shared, write_video
from robots import CAMERA, DEPTH, depth_maps, write_v2

QUICKLY = {"codec": "h264", "speed": "ultrafast", "crf": 28}


def decoded(path):
    with av.open(str(path)) as container:
        yield from (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))


def true_psnr(*files):
    """Each is a source and its output."""
    pairs = (pair for both in files for pair in zip(*map(decoded, both), strict=True))
    return np.mean([peak_signal_noise_ratio(*pair) for pair in pairs])


@pytest.fixture
def tree(tmp_path):
    """A short clip and a long one, of unlike quality."""
    (root := tmp_path / "tree").mkdir()
    write_video(root / "short.mp4", moving_frames(5) // 4)
    write_video(root / "long.mp4", moving_frames(60))
    return root


def truth_of(tree, out):
    return true_psnr(*((tree / name, out / name) for name in ("short.mp4", "long.mp4")))


def test_each_camera_gets_its_promise_beside_its_delivery(cli, tmp_path):
    root, out = shared("lerobot/v30_video"), tmp_path / "out"
    options = ["--codec=h264", "--speed=ultrafast", "--promised=wrist:psnr=30:bytes=9000000"]
    result = cli("transcode", root, "--out", out, *options)
    for got in result["delivered"]:
        files = [(root / one.relative_to(out), one) for one in out.glob(f"*/{got['camera']}/*/*")]
        assert got["psnr"] == pytest.approx(true_psnr(*files), abs=0.01)
        sizes = np.sum([[one.stat().st_size for one in both] for both in files], axis=0)
        assert [got["source_bytes"], got["bytes"]] == sizes.tolist()
        assert got["frames"] == sum(1 for _, one in files for _ in decoded(one))
    exterior, wrist = result["delivered"]
    assert (exterior["promised_psnr"], wrist["promised_psnr"]) == (None, 30)
    assert result["verdict"][1].endswith("it was not measured.")
    assert result["verdict"][2].startswith(
        f"{wrist['camera']}: promised 30.0 dB in 9 MB; delivered {wrist['psnr']:.1f} dB in "
    )
    assert result["verdict"][2].endswith(" kB.")


def test_a_later_promise_scores_what_is_there_and_writes_nothing(tree, tmp_path):
    out = tmp_path / "out"
    first = transcode(tree, out, **QUICKLY)
    assert first.attrs["verdict"][1].startswith("Delivered about ")
    stamps = {one: one.stat().st_mtime_ns for one in out.glob("*.mp4")}
    psnr, size = truth_of(tree, out), sum(one.stat().st_size for one in stamps)
    for promise, said in (
        ({"psnr": psnr + 0.45, "bytes": size / 1.09, "min_psnr": psnr - 0.02}, []),
        ({"psnr": psnr + 0.55}, ["dB worse than promised"]),
        ({"bytes": size / 1.12}, ["12% larger than promised"]),
        ({"psnr": psnr, "min_psnr": psnr + 0.1}, ["0.10 dB under your limit"]),
    ):
        table = transcode(tree, out, promised={None: promise}, **QUICKLY)
        (got,), (_, *complaints) = table.attrs["delivered"], table.attrs["verdict"][1].split(". ")
        assert (got["camera"], got["frames"], got["bytes"]) == (None, 65, size)
        assert got["psnr"] == pytest.approx(psnr, abs=0.005)
        assert all(words in one for words, one in zip(said, complaints, strict=True))
        assert table["skipped"].tolist() == [True, True]
    assert {one: one.stat().st_mtime_ns for one in out.glob("*.mp4")} == stamps


def test_what_an_earlier_release_wrote_is_scored_anew(tmp_path):
    root, out = write_v2(tmp_path / "v2", [moving_frames(8)]), tmp_path / "out"
    (delivered,) = transcode(root, out, **QUICKLY).attrs["delivered"]
    ledger = out / ".framegauge/done.jsonl"
    entries = list(map(json.loads, ledger.read_text().strip().splitlines()))
    for row in (entry["row"] for entry in entries if "psnr" in entry["row"]):
        del row["camera"], row["scored_frames"]
        row["psnr"] = 50.0
    ledger.write_text("\n".join(map(json.dumps, entries)))
    again = transcode(root, out, **QUICKLY).attrs
    assert (again["skipped"], again["delivered"]) == (1, [delivered])


def test_an_output_that_has_gone_bad_fails_and_is_written_again(tree, tmp_path):
    out, options = tmp_path / "out", QUICKLY | {"promised": "psnr=20"}
    transcode(tree, out, **QUICKLY)
    (out / "long.mp4").write_bytes(bytes((out / "long.mp4").stat().st_size))
    assert transcode(tree, out, **options).attrs["failed"] == 1
    (got,) = transcode(tree, out, **options).attrs["delivered"]
    assert got["psnr"] == pytest.approx(truth_of(tree, out), abs=0.005)


def test_a_part_is_not_compared_with_the_promise_for_the_whole(cli, tree, tmp_path):
    out, whole = tmp_path / "out", shutil.copy(tree / "long.mp4", tmp_path)
    (tree / "long.mp4").write_text("not a video")
    result = transcode(tree, out, promised="psnr=90:bytes=1", **QUICKLY).attrs
    (got,) = result["delivered"]
    assert (got["frames"], got["promised_psnr"], got["promised_bytes"]) == (5, None, None)
    assert "than promised" not in " ".join(result["verdict"])
    assert "once the job is complete" in result["verdict"][-1]
    shutil.copy(whole, tree)
    store.update(result["run"], status="cancelled")
    (got,) = cli("runs", "resume", result["run"])["delivered"]
    assert (got["frames"], got["promised_psnr"]) == (65, 90)
    assert got["psnr"] == pytest.approx(truth_of(tree, out), abs=0.005)
    store.update(result["run"], status="cancelled")
    assert cli("runs", "show", result["run"])["delivered"][0]["promised_psnr"] is None


def test_depth_counts_only_the_pixels_with_a_reading(tmp_path):
    maps = [depth_maps(4), depth_maps(40)]
    maps[0][:, 30:] = 0
    root = write_v2(tmp_path / "v2", [moving_frames(4), moving_frames(40)], depths=maps)
    options = {
        "pix_fmt": "gray12le",
        "crf": 30,
        "promised": f"{DEPTH}:depth_rmse=1:max_depth_rmse=2",
    }
    result = transcode(root, tmp_path / "out", "hevc", **options).attrs
    ours, theirs = (
        np.array(list(map(open_source(one, camera=DEPTH).depth, range(44))), float)
        for one in (tmp_path / "out", root)
    )
    rmse = np.sqrt(np.square(ours - theirs)[np.concatenate(maps) > 0].mean())
    assert result["delivered"][0]["depth_rmse"] == pytest.approx(rmse)
    assert f"{rmse - 2:.2f} over your limit of 2. The depth is" in result["verdict"][1]


def test_an_image_camera_is_measured_against_its_own_images(tmp_path):
    frames = moving_frames(9)
    root = write_v2(tmp_path / "v2", [frames], as_images=True)
    table = transcode(root, tmp_path / "out", **QUICKLY)
    pairs = zip(frames, decoded(table["path"].item()), strict=True)
    (got,) = table.attrs["delivered"]
    assert got["psnr"] == pytest.approx(np.mean([peak_signal_noise_ratio(*one) for one in pairs]))
    assert got["camera"] == CAMERA
    assert 0.8 < got["source_bytes"] / next(root.rglob("*.parquet")).stat().st_size < 1


@pytest.mark.parametrize(("gop", "crf"), [(2, 30), (30, 35)])
def test_without_a_promise_a_sample_comes_close(tmp_path, gop, crf):
    source = shared("video/robot_wrist.mp4")  # AV1's keyframes are 3 dB better here
    table = transcode(source, tmp_path / "out", "av1", gop=gop, crf=crf)
    assert table["scored_frames"].item() <= 34
    assert table["psnr"].item() == pytest.approx(true_psnr((source, table["path"].item())), abs=0.3)


def test_the_sample_falls_in_step_with_no_gop():
    samples = [sample_of(Clip("", length, None, (64, 64), 25))[1:-1] for length in range(99, 3000)]
    samples = [one[:30] for one in samples]  # the last may have moved on to the end
    for gop in (2, 3, 5, 10, 16):
        shares = (np.array(samples) % gop == 0).mean(axis=1)
        assert shares.mean() == pytest.approx(1 / gop, abs=0.01)
        assert shares.max() < 0.9


def test_the_estimate_encodes_as_the_job_does(tmp_path):
    source = write_video(tmp_path / "a.mp4", moving_frames(20), crf="35")
    options = source, tmp_path / "out", "ffv1"
    estimate = kinds.plan_job(TranscodeRequest(*options), with_costs=True).estimate
    assert estimate.bytes == pytest.approx(transcode(*options)["bytes"].item(), rel=0.002)
