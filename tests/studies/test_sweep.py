import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from framegauge.core import FramegaugeError, kinds, sweep
from framegauge.core.kinds import results_of
from framegauge.core.runs.events import Attempt, ItemDone
from framegauge.core.studies.compression import SweepRequest
from framegauge.core.studies.compression.measure import encoding as measuring
from framegauge.core.studies.compression.measure import reference
from framegauge.core.studies.compression.measure.quality import load_errors
from framegauge.core.studies.compression.sweep import run
from framegauge.core.video.decoders import DECODERS, Decoder

from clips import decoded_in_order, moving_frames, write_images


def rows_in_process(tmp_path, *sources, **options):
    events = run(kinds.plan(SweepRequest(sources, **options)), Attempt(tmp_path / "run", {}))
    return [row for event in events if isinstance(event, ItemDone) for row in event.rows]


def png_size(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.tell()


def test_every_column_against_an_independent_computation(folder, frames):
    table = sweep(folder, codec="libx264", crf=[28], vmaf=True)
    (row,) = results_of(table.attrs["run"]).rows
    decoded, size = decoded_in_order(row["path"]), Path(row["path"]).stat().st_size
    gaps, png_bytes = decoded.astype(float) - frames, sum(map(png_size, frames))
    psnrs = [peak_signal_noise_ratio(a, b) for a, b in zip(frames, decoded, strict=True)]
    ssims = [
        structural_similarity(a, b, channel_axis=2) for a, b in zip(frames, decoded, strict=True)
    ]
    samples = row.sample_record()
    expected = {
        "source": "clip",
        "codec": "h264",
        "pix_fmt": "yuv420p",
        "gop": 2,
        "crf": 28,
        "quality": None,
        "speed": None,
        "pattern": "1_frame",
        "decoder": "framegauge",
        "status": "ok",
        "error": None,
        "frames": 12,
        "bytes": size,
        "png_bytes": png_bytes,
        "compression_factor": png_bytes / size,
        "bits_per_pixel": 8 * size / (12 * 96 * 64),
        "size_vs_source": size / sum(file.stat().st_size for file in folder.iterdir()),
        "avg_per_pixel_l2_error": np.mean([np.linalg.norm(gap / 255) / gap.size for gap in gaps]),
        "rmse": np.sqrt((gaps**2).mean()),
        "max_error": np.abs(gaps).max(),
        "psnr": np.mean(psnrs),
        "psnr_min": min(psnrs),
        "ssim": np.mean(ssims),
        "ssim_frames": 12,
        "load_ms": np.median(samples["load_ms"]),
        "load_ms_p95": np.percentile(samples["load_ms"], 95),
        "load_time_factor": np.median(samples["png_load_ms"]) / np.median(samples["load_ms"]),
    }
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    assert len(samples["load_ms"]) == len(samples["png_load_ms"]) == 50
    assert row["load_time_factor_low"] <= row["load_time_factor"] <= row["load_time_factor_high"]
    assert 30 < row["vmaf"] < 100
    assert load_errors(Path(row["path"]))["psnr"] == pytest.approx(psnrs)
    assert table.loc[0, "bytes"] == size


def test_a_sweep_says_when_vmaf_comes_from_the_port(cli, tmp_path):
    narrow = write_images(tmp_path / "narrow", moving_frames(3, width=68))
    result = cli("sweep", narrow, "--codec=h264", "--crf=10,45", "--vmaf")
    better, worse = (row["vmaf"] for row in result["rows"])
    assert worse < 90 < better
    assert sum("VMAF comes from vmaf-torch" in text for text in result["warnings"]) == 1


def test_each_setting_is_encoded_once_for_all_patterns_and_decoders(tmp_path, folder, monkeypatch):
    written, write = [], measuring.write_encoding
    monkeypatch.setattr(
        measuring, "write_encoding", lambda *args, **more: written.append(write(*args, **more))
    )
    rows = rows_in_process(
        tmp_path,
        folder,
        codec="h264,jpeg",
        pattern="6_frames,sequential,-3:0",
        decoder="pyav,opencv",
    )
    assert len(written) == 2
    assert len({(row["codec"], row["pattern"], row["decoder"]) for row in rows}) == len(rows) == 12
    assert {row["status"] for row in rows} == {"ok"}


def test_a_bad_setting_or_decoder_costs_only_its_own_rows(tmp_path, folder, monkeypatch):
    def broken(path):
        raise RuntimeError("it broke")

    monkeypatch.setitem(DECODERS, "pyav", Decoder(broken))
    rows = rows_in_process(
        tmp_path, folder, codec="av1,h264", pix_fmt="yuv444p", decoder="pyav,framegauge"
    )
    assert [row["status"] for row in rows] == ["unsupported", "unsupported", "failed", "ok"]
    assert (rows[0]["path"], rows[0]["pix_fmt"], rows[2]["error"]) == (None, "yuv444p", "it broke")


def test_a_full_disk_stops_the_run_instead_of_failing_every_setting(tmp_path, folder, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(measuring, "write_encoding", full)
    with pytest.raises(OSError, match="No space"):
        rows_in_process(tmp_path, folder, codec="h264")


def test_several_sources_with_one_name_and_one_too_short_for_the_pattern(tmp_path, folder):
    single = write_images(tmp_path / "other" / "clip", moving_frames(1, 33, 21))
    options = {"codec": "h264", "pattern": "6_frames"}
    rows = rows_in_process(tmp_path, folder, single, **options)
    found = [(row["source"], row["frames"], row["status"]) for row in rows]
    assert found == [(str(folder), 12, "ok"), (str(single), 1, "ok")]
    assert "shorter than the pattern" in kinds.plan(SweepRequest([single], **options)).warnings[0]


def test_a_long_source_is_measured_on_a_window_and_ssim_on_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "_RAW_LIMIT_BYTES", 0)  # as for a clip too large to copy raw
    folder = write_images(tmp_path / "long", moving_frames(310, 16, 16))
    (row,) = rows_in_process(tmp_path, folder, codec="png")
    assert (row["frames"], row["ssim_frames"], row["psnr"]) == (300, 32, 100)
    assert row["compression_factor"] == 1
    assert "frames 0 to 299 of its 310" in kinds.plan(SweepRequest(folder)).warnings[0]


def test_defaults_and_presets(folder):
    quick = kinds.plan(SweepRequest(folder)).encodings
    assert len(quick) == 13
    assert {(one.codec, one.gop, one.speed, one.quality) for one in quick} == {
        *(("h264", 2, None, None), ("h264", 20, None, None)),
        *(("av1", 2, "12", None), ("av1", 20, "12", None), ("jpeg", None, None, 95)),
    }
    assert [
        one.speed
        for one in kinds.plan(SweepRequest(folder, codec="av1", speed="default,8")).encodings
    ] == [
        None,
        "8",
    ]
    study = kinds.plan(SweepRequest(folder, preset="lerobot-2024"))
    assert (len(study.encodings), len(study.protocol.patterns)) == (22, 4)
    assert study.protocol.decoders == ("pyav",)
    codecs = [one.codec for one in kinds.plan(SweepRequest(folder, preset="codecs")).encodings]
    assert {codecs.count(name) for name in ("h264", "hevc", "av1", "vp9", "jpeg", "webp")} == {5}
    assert "crf is not used" in kinds.plan(SweepRequest(folder, codec="jpeg", crf=3)).warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"codec": "h266"}, "no codec 'h266'"),
        ({"gop": "0"}, "gop is 0"),
        ({"crf": "20.5"}, "crf is 20.5"),
        ({"crf": ","}, "Nothing is chosen for crf"),
        ({"quality": 101}, "quality is 101"),
        ({"pix_fmt": "yuv421p"}, "no pixel format"),
        ({"decoder": "vlc"}, "no decoder 'vlc'"),
        ({"preset": "slow"}, "no preset 'slow'"),
        ({"preset": "quick", "gop": 5}, "either it or gop"),
        ({"gop": range(1, 100), "crf": range(50)}, "the limit is 2,000"),
    ],
)
def test_bad_options(folder, options, message):
    with pytest.raises(FramegaugeError, match=message):
        kinds.plan(SweepRequest(folder, **options))
