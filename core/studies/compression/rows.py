"""A row of a sweep: one encoding of one source, read in one way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from ...base.steps import Record
from ...base.text import human_bytes
from ...metrics.intervals import Ratio
from ...metrics.timing import ratio, trimmed_mean
from ...runs.rows import Measure, Row, column, grouped, ok_rows, samples
from ...sonar.channels import CHANNELS
from ...video.encoding import SETTINGS, Encoding
from ...video.sizes import exact_size, size_text
from ..answer_columns import AnswerColumns

REGIONS = {"": "", "_boxes": ", in boxes", "_rest": ", the rest"}
# Load times compare only within one source, pattern and decoder.
CONDITIONS = ("source", "pattern", "decoder")


def _channel(channel: str, region: str = "", brief: str = "") -> Any:
    label = f"RMSE of {CHANNELS[channel].lower()}{REGIONS[region]}"
    return column(Measure(label, "levels", ".2f", "Of that sonar channel.", rank=3, brief=brief))


@dataclass(frozen=True, kw_only=True)
class EncodingRow(AnswerColumns):
    # fmt: off
    source: str = column()
    camera: str | None = column()
    episode: int | None = column()
    codec: str = column()
    pix_fmt: str | None = column()
    gop: int | None = column()
    crf: int | None = column()
    quality: int | None = column()
    speed: str | None = column()
    size: str | None = column()
    fast_decode: bool = column()
    pattern: str = column()
    decoder: str = column()
    status: str = column()
    error: str | None = column()
    path: str = column()
    frames: int = column()
    width: int = column()
    height: int = column()
    stored_width: int = column()
    stored_height: int = column()
    train_size: str | None = column()
    bytes: int = column(Measure("Size", "bytes", ",.0f",
        "What the frames take on disk.", log=True, brief="size"))
    png_bytes: int = column()
    compression_factor: float = column(Measure("Compression", "× smaller than PNG", ".1f",
        "PNG size over this size.", better="higher", log=True, brief="× smaller"))
    bits_per_pixel: float = column(Measure("Bit rate", "bits per pixel", ".3f",
        "Size per pixel of the source; raw RGB takes 24.", log=True))
    encode_fps: float = column(Measure("Encoding speed", "frames per second", ".0f",
        "Wall clock, on all cores.", better="higher", log=True, rank=5))
    size_vs_source: float = column(Measure("Size against source", "×", ".2f",
        "Below 1 is smaller than the source today.", log=True, brief="× yours"))
    load_ms: float = column(Measure("Load time", "ms per frame", ".2f",
        "Median over 50 requests.", log=True, rank=4, brief="load ms"))
    load_ms_p95: float = column(Measure("Load time p95", "ms per frame", ".2f",
        "One request in 20 is slower.", log=True, rank=4))
    png_load_ms: float = column()
    load_time_factor: float = column(Measure("Load speed", "× PNG", ".2f",
        "PNG load time over this one; above 1 is faster.", better="higher", log=True, rank=4))
    load_time_factor_low: float = column()
    load_time_factor_high: float = column()
    decoder_max_error: int = column()
    avg_per_pixel_l2_error: float | None = column(Measure("L2 error per pixel", "", ".2e",
        "LeRobot's 2024 figure. It shrinks with resolution: compare equal sizes only.", log=True,
        rank=3))
    rmse: float | None = column(Measure("RMSE", "levels", ".2f",
        "Typical error, in levels out of 255.", rank=2))
    max_error: int | None = column(Measure("Largest error", "levels", ".0f",
        "The worst error of any pixel, out of 255.", rank=2))
    psnr: float = column(Measure("PSNR", "dB", ".1f",
        "Mean over frames. Above 40 is hard to see; 100 is lossless.", better="higher", rank=1,
        brief="PSNR dB", brief_format=".2f"))
    psnr_min: float = column(Measure("Worst-frame PSNR", "dB", ".1f",
        "PSNR of the worst frame.", better="higher", rank=1))
    ssim: float | None = column(Measure("SSIM", "", ".4f",
        "Structural similarity; 1 is identical.", better="higher", rank=1, brief="SSIM"))
    ssim_frames: int | None = column()
    vmaf: float | None = column(Measure("VMAF", "", ".1f",
        "Quality as a viewer would rate it, 0 to 100.", better="higher", rank=1, brief="VMAF"))
    depth_rmse: float | None = column(Measure("Depth RMSE", "depth units", ".2f",
        "Where the original has a reading.", rank=3, brief="depth RMSE"))
    depth_p99: int | None = column(Measure("Depth p99", "depth units", ".0f",
        "One reading in 100 is further off.", rank=3, brief="p99", brief_format="d"))
    depth_max_error: int | None = column(Measure("Largest depth error", "depth units", ".0f",
        "Of any reading.", rank=3, brief="max", brief_format="d"))
    zeros_lost: int | None = column(Measure("Zeros lost", "pixels", ".0f",
        "Had no reading, and now have one.", rank=3, brief="zeros lost", brief_format=",d"))
    zeros_invented: int | None = column(Measure("Zeros invented", "pixels", ".0f",
        "Had a reading, and now have none.", rank=3))
    rmse_echo: float | None = _channel("echo", brief="RMSE echo")
    rmse_foreground: float | None = _channel("foreground", brief="foreground")
    rmse_motion: float | None = _channel("motion", brief="motion")
    rmse_echo_boxes: float | None = _channel("echo", "_boxes")
    rmse_foreground_boxes: float | None = _channel("foreground", "_boxes")
    rmse_motion_boxes: float | None = _channel("motion", "_boxes")
    rmse_echo_rest: float | None = _channel("echo", "_rest")
    rmse_foreground_rest: float | None = _channel("foreground", "_rest")
    rmse_motion_rest: float | None = _channel("motion", "_rest")
    rmse_boxes: float | None = column(Measure("RMSE in boxes", "levels", ".2f",
        "Where the labelled fish are.", rank=3, brief="RMSE in boxes"))
    rmse_rest: float | None = column(Measure("RMSE of the rest", "levels", ".2f",
        "Outside the boxes, in labelled frames.", rank=3, brief="the rest"))
    probe_error: float | None = column(Measure("Action error", "× originals", ".3f",
        "A probe's RMS error when trained on this encoding, over that when trained on the "
        "originals, both on held-out originals. The probe is a stand-in for a policy.", rank=1,
        brief="action error"))
    probe_error_low: float | None = column()
    probe_error_high: float | None = column()
    model: str | None = column()
    precision: str | None = column()
    agreement: float | None = column(Measure("Agreement", "", ".3f",
        "How alike the model's answers are to FP32's on the originals; 1 is the same.",
        better="higher", rank=1, brief="agreement"))
    model_frames: int | None = column()
    people_lost: int | None = column()
    people_invented: int | None = column()
    # fmt: on

    load_times_ms: list[float] = samples("load_ms")  # per frame, one for each request
    png_load_times_ms: list[float] = samples("png_load_ms")
    is_timed_again: bool = samples("timed_again", bool)  # as a finalist of a recommendation
    is_noisy: bool = samples("noisy", bool)  # timed on a busy machine
    frames_compared: int | None = samples("frames_compared", lambda: None)  # not those left empty

    @cached_property
    def encoding(self) -> Encoding:
        settings = {key: self[key] for key in ("codec", *SETTINGS)}
        return Encoding(**{key: value for key, value in settings.items() if value is not None})

    @property
    def seen_wh(self) -> tuple[int, int]:
        """The size at which it was scored and timed."""
        if self.train_size:
            return exact_size("train-size", self.train_size)
        return self.width, self.height

    @property
    def changes(self) -> str | None:
        return self.changes_in_words(self.model_frames)

    def with_answers_of(self, other: Self) -> Self:
        """All that the other row says of the model's answers, in place of its own."""
        own = AnswerColumns.columns().keys() - Row.columns().keys()
        return replace(self, **{name: other[name] for name in (*own, "agreement", "model_frames")})

    @property
    def label(self) -> str:
        return self.encoding.label

    @property
    def gist(self) -> str:
        return f"{human_bytes(self.bytes)}, {self.psnr:.1f} dB"

    @property
    def load_speed(self) -> Ratio:
        return self.interval("load_time_factor")

    @cached_property
    def mean_load_speed(self) -> Ratio:
        """At GOP 2 half of the requests cost twice as much, and their median is unsteady."""
        return ratio(self.png_load_times_ms, self.load_times_ms, trimmed_mean)


def shape_columns(
    encoding: Encoding, source_wh: tuple[int, int], train_wh: Sequence[int] | None
) -> Record:
    """The columns of the settings, and of the sizes that frames have on their way."""
    names = "width", "height", "stored_width", "stored_height"
    sizes = dict(zip(names, (*source_wh, *encoding.stored_wh(source_wh)), strict=True))
    return encoding.model_dump() | sizes | {"train_size": size_text(train_wh) if train_wh else None}


MEASURES = EncodingRow.measures()


def by_condition(rows: list[EncodingRow]) -> dict[tuple[str | None, ...], list[EncodingRow]]:
    return grouped(ok_rows(rows), (*CONDITIONS, "precision"))
