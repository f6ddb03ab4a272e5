"""The columns of a sweep row, and how its measures are shown."""

from typing import NamedTuple

from ..base.events import Record
from ..sonar.channels import CHANNELS
from ..video.encoding import SETTINGS, Encoding


class Measure(NamedTuple):
    label: str
    unit: str
    format: str  # as for format()
    help: str
    higher_is_better: bool
    log: bool = False

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


REGIONS = {"": "", "_boxes": ", in boxes", "_rest": ", the rest"}

MEASURES = {
    "bytes": Measure("Size", "bytes", ",.0f", "What the frames take on disk.", False, True),
    "compression_factor": Measure(
        "Compression", "× smaller than PNG", ".1f", "PNG size over this size.", True, True
    ),
    "bits_per_pixel": Measure(
        "Bit rate", "bits per pixel", ".3f", "Size per pixel; raw RGB takes 24.", False, True
    ),
    "size_vs_source": Measure(
        "Size against source", "×", ".2f", "Below 1 is smaller than the source today.", False, True
    ),
    "psnr": Measure(
        "PSNR", "dB", ".1f", "Mean over frames. Above 40 is hard to see; 100 is lossless.", True
    ),
    "psnr_min": Measure("Worst-frame PSNR", "dB", ".1f", "PSNR of the worst frame.", True),
    "ssim": Measure("SSIM", "", ".4f", "Structural similarity; 1 is identical.", True),
    "vmaf": Measure("VMAF", "", ".1f", "Quality as a viewer would rate it, 0 to 100.", True),
    "agreement": Measure(
        "Agreement",
        "",
        ".3f",
        "How alike the model's answers are to FP32's on the originals; 1 is the same.",
        True,
    ),
    "rmse": Measure("RMSE", "levels", ".2f", "Typical error, in levels out of 255.", False),
    "max_error": Measure(
        "Largest error", "levels", ".0f", "The worst error of any pixel, out of 255.", False
    ),
    "avg_per_pixel_l2_error": Measure(
        "L2 error per pixel",
        "",
        ".2e",
        "LeRobot's 2024 figure. It shrinks with resolution: compare equal sizes only.",
        False,
        True,
    ),
    **{
        f"rmse_{channel}{region}": Measure(
            f"RMSE of {label.lower()}{where}", "levels", ".2f", "Of that sonar channel.", False
        )
        for region, where in REGIONS.items()
        for channel, label in CHANNELS.items()
    },
    "rmse_boxes": Measure("RMSE in boxes", "levels", ".2f", "Where the labelled fish are.", False),
    "rmse_rest": Measure(
        "RMSE of the rest", "levels", ".2f", "Outside the boxes, in labelled frames.", False
    ),
    "depth_rmse": Measure(
        "Depth RMSE", "depth units", ".2f", "Where the original has a reading.", False
    ),
    "depth_p99": Measure(
        "Depth p99", "depth units", ".0f", "One reading in 100 is further off.", False
    ),
    "depth_max_error": Measure(
        "Largest depth error", "depth units", ".0f", "Of any reading.", False
    ),
    "zeros_lost": Measure(
        "Zeros lost", "pixels", ".0f", "Had no reading, and now have one.", False
    ),
    "zeros_invented": Measure(
        "Zeros invented", "pixels", ".0f", "Had a reading, and now have none.", False
    ),
    "load_ms": Measure(
        "Load time", "ms per frame", ".2f", "Median over 50 requests, one thread.", False, True
    ),
    "load_ms_p95": Measure(
        "Load time p95", "ms per frame", ".2f", "One request in 20 is slower.", False, True
    ),
    "load_time_factor": Measure(
        "Load speed", "× PNG", ".2f", "PNG load time over this one; above 1 is faster.", True, True
    ),
    "encode_fps": Measure(
        "Encoding speed", "frames per second", ".0f", "Wall clock, on all cores.", True, True
    ),
}

COLUMNS = (
    *("source", "camera", "episode", "codec", *SETTINGS, "pattern", "decoder", "status", "error"),
    *("path", "frames", "width", "height", "bytes", "png_bytes"),
    *("compression_factor", "bits_per_pixel", "encode_fps", "size_vs_source"),
    *("load_ms", "load_ms_p95", "png_load_ms"),
    *("load_time_factor", "load_time_factor_low", "load_time_factor_high", "decoder_max_error"),
    *("avg_per_pixel_l2_error", "rmse", "max_error", "psnr", "psnr_min"),
    *("ssim", "ssim_frames", "vmaf"),
    *("depth_rmse", "depth_p99", "depth_max_error", "zeros_lost", "zeros_invented"),
    *(name for name in MEASURES if name.startswith("rmse_")),
    *("model", "precision", "agreement", "model_frames", "people_lost", "people_invented"),
)


def encoding_of(row: Record) -> Encoding:
    return Encoding(**{key: row[key] for key in ("codec", *SETTINGS)})


def ok_rows(rows: list[Record]) -> list[Record]:
    return [row for row in rows if row["status"] == "ok"]
