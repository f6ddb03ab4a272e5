"""`sweep` and `recommend`: what each encoding of a source costs in size, quality and load time."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...base.options import LIST, Argument, Listed, Location, Option, Options, Request
from ...models.options import ModelOptions, VariantName
from ...sources.options import SOURCE_HELP, Reading, Selection

SMALLEST, FASTEST = GOALS = "smallest", "fastest"

_PATTERNS = (
    "Which frames one training sample asks for: 1_frame (t), 2_frames (t−1 and t), "
    "2_frames_4_space (t−4 and t), 6_frames (the six up to t), sequential, or offsets as -8:-4:0."
)
_DECODERS = (
    "The library that reads the frames: framegauge, pyav, opencv, torchcodec or decord. On a "
    "LeRobot dataset, pyav and torchcodec are used as LeRobot uses them."
)
_PIX_FMT = "yuv420p keeps colour at half resolution, yuv444p in full. bgr0 makes FFV1 lossless."
_GOP = "Frames from one keyframe to the next. Longer is smaller, and slower to read at random."
_CRF = "Video quality: higher is smaller and worse. Each codec has a scale of its own."
_LABELS = (
    "To score the model against: COCO or YOLO labels; for sonar, Fisheye JSON or MOT. Default: "
    "the source's own, such as its class folders. none uses none."
)
_AGREEMENT = (
    "Least agreement of the model, up to 1: for a classifier the share of top classes kept, for a "
    "detector of boxes matched."
)
_SIZE = "The stored size: WxH, a short side such as 256, or source. Detail that is lost stays lost."
_FAST_DECODE = "off or on. On, H.264, HEVC and AV1 leave out what is slow to decode, and grow."
_TRAIN_SIZE = (
    "The size that the model is fed, such as 224x224. Quality and load time are then taken at "
    "that size, resizing included."
)
_GOAL = (
    "smallest, or fastest to load. Default: smallest, but fastest where --train-size comes "
    "without any limit. Without limits, it is no worse and no larger than today."
)
_PROBE = (
    "For a source with actions: train a quick stand-in for a policy on each encoding, and give its "
    "action error over that of training on the originals."
)
_PROBE_ERROR = (
    "The largest action error of the probe, such as 1.02; 1 is as on the originals. The upper end "
    "of its interval is held to it."
)
_STEP = "Milliseconds of one training step without loading. Tells whether training waits for data."
_SPEED = "The encoder's preset: names such as fast for H.264 and HEVC, numbers for AV1 and VP9."


@dataclass(frozen=True, kw_only=True)
class LimitOptions(Options):
    """Each is min_ or max_, and the name of a column."""

    min_psnr: Annotated[float | None, Option("Least mean PSNR, in dB.")] = None
    min_ssim: Annotated[float | None, Option("Least SSIM, up to 1.")] = None
    min_vmaf: Annotated[float | None, Option("Least VMAF, up to 100.")] = None
    min_agreement: Annotated[float | None, Option(_AGREEMENT)] = None
    min_load_time_factor: Annotated[
        float | None, Option("Least load speed; 1 is as fast as PNG.")
    ] = None
    max_depth_rmse: Annotated[
        float | None, Option("For depth: the largest RMSE, in millimetres; 0 is lossless.")
    ] = None
    max_probe_error: Annotated[float | None, Option(_PROBE_ERROR, "X")] = None


@dataclass(frozen=True, kw_only=True)
class CompressionRequest(LimitOptions, Reading, ModelOptions, Request):
    codec: Annotated[Listed, Option("h264, hevc, av1, vp9, ffv1, png, jpeg, webp.", LIST)] = None
    pix_fmt: Annotated[Listed, Option(_PIX_FMT, LIST)] = None
    gop: Annotated[Listed, Option(_GOP, LIST)] = None
    speed: Annotated[Listed, Option(_SPEED, LIST)] = None
    size: Annotated[Listed, Option(_SIZE, LIST)] = None
    fast_decode: Annotated[Listed, Option(_FAST_DECODE, LIST)] = None
    train_size: Annotated[str | Sequence[int] | None, Option(_TRAIN_SIZE, "WxH")] = None
    model: Annotated[
        Location | None, Option("Scores each encoding against its FP32 on the originals.", "M")
    ] = None
    model_frames: Annotated[
        int, Option("How many frames the model sees.", within=(1, 1_000_000), needs="model")
    ] = 24
    variant: VariantName = None
    labels: Annotated[Location | None, Option(_LABELS, "PATH|none")] = None


@dataclass(frozen=True)
class SweepRequest(CompressionRequest):
    kind = "sweep"
    sources: Annotated[Location | Sequence[Location], Argument(SOURCE_HELP, "SOURCE…")]
    _: KW_ONLY
    preset: Annotated[
        str | None, Option("quick (the default), codecs, lerobot-2024, depth, sonar.", "NAME")
    ] = None
    pattern: Annotated[Listed, Option(_PATTERNS, LIST)] = None
    decoder: Annotated[Listed, Option(_DECODERS, LIST)] = None
    vmaf: Annotated[bool, Option("Measure VMAF too: quality as a viewer would rate it.")] = False
    probe: Annotated[bool, Option(_PROBE)] = False
    precision: Annotated[Listed, Option("fp32 (the default), fp16, int8, int8-plain.", LIST)] = None
    camera: Annotated[Listed, Option("Of a robot's data; `all` takes every colour one.", LIST)] = (
        None
    )
    episode: Annotated[Listed, Option("Each is measured by itself.", LIST)] = None
    sample_episodes: Annotated[
        int | None, Option("Measure this many episodes, spread over all.", "N", (1, 1000))
    ] = None
    crf: Annotated[Listed, Option(_CRF, LIST)] = None
    quality: Annotated[Listed, Option("JPEG and WebP quality: 1 to 100, the best.", LIST)] = None


@dataclass(frozen=True)
class RecommendRequest(CompressionRequest, Selection):
    kind = "recommend"
    source: Annotated[Location, Argument(SOURCE_HELP)]
    _: KW_ONLY
    camera: Annotated[
        str | None, Option("Of a robot's data; default: `all`, every colour one.", "KEY")
    ] = None
    precision: Annotated[str | None, Option("Of the model.", "P")] = None
    pattern: Annotated[str | None, Option(_PATTERNS, "P")] = None
    decoder: Annotated[str | None, Option(_DECODERS, "D")] = None
    goal: Annotated[str | None, Option(_GOAL, "smallest|fastest")] = None
    max_size_vs_source: Annotated[
        float | None, Option("The largest size; 1 is what the source takes today.", "X")
    ] = None
    step_ms: Annotated[float | None, Option(_STEP, "MS", (0.01, 3_600_000))] = None
    batch_size: Annotated[
        int, Option("Samples in a training step.", "N", (1, 1_000_000), needs="step_ms")
    ] = 8
    workers: Annotated[
        int, Option("The DataLoader's workers in training.", "N", (0, 1024), needs="step_ms")
    ] = 4
