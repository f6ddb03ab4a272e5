"""`sweep` and `recommend`: what each encoding of a source costs in size, quality and load time."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...base.options import LIST, Argument, Listed, Location, Option, Options, Request
from ...models.options import ModelOptions
from ...sources.options import SOURCE_HELP, Reading, Selection

_PATTERNS = "1_frame, 2_frames, 2_frames_4_space, 6_frames, sequential, or offsets as -8:-4:0."
_DECODERS = "framegauge, pyav, opencv, torchcodec, decord."


@dataclass(frozen=True, kw_only=True)
class CompressionRequest(Reading, ModelOptions, Request):
    codec: Annotated[Listed, Option("h264, hevc, av1, vp9, ffv1, png, jpeg, webp.", LIST)] = None
    pix_fmt: Annotated[Listed, Option("Pixel formats, such as yuv420p or yuv444p.", LIST)] = None
    gop: Annotated[Listed, Option("Frames from one keyframe to the next.", LIST)] = None
    speed: Annotated[Listed, Option("The encoder's own preset, such as fast or 8.", LIST)] = None
    model: Annotated[Location | None, Option("Score each encoding with it.", "M")] = None
    model_frames: Annotated[
        int, Option("How many frames the model sees.", within=(1, 1_000_000))
    ] = 24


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
    precision: Annotated[Listed, Option("fp32 (the default), fp16, int8, int8-plain.", LIST)] = None
    camera: Annotated[
        Listed, Option("Of a LeRobot dataset; `all` takes every colour one.", LIST)
    ] = None
    episode: Annotated[Listed, Option("Each is measured by itself.", LIST)] = None
    sample_episodes: Annotated[
        int | None, Option("Measure this many episodes, spread over all.", "N", (1, 1000))
    ] = None
    crf: Annotated[Listed, Option("Video quality: higher is smaller and worse.", LIST)] = None
    quality: Annotated[Listed, Option("JPEG and WebP quality, 1 to 100.", LIST)] = None


@dataclass(frozen=True, kw_only=True)
class LimitOptions(Options):
    """Each is min_ and the name of a column."""

    min_psnr: Annotated[float | None, Option("Least mean PSNR, in dB.")] = None
    min_ssim: Annotated[float | None, Option("Least SSIM, up to 1.")] = None
    min_vmaf: Annotated[float | None, Option("Least VMAF, up to 100.")] = None
    min_agreement: Annotated[float | None, Option("Least agreement of the model, up to 1.")] = None
    min_load_time_factor: Annotated[
        float | None, Option("Least load speed; 1 is as fast as PNG.")
    ] = None


@dataclass(frozen=True)
class RecommendRequest(LimitOptions, CompressionRequest, Selection):
    kind = "recommend"
    source: Annotated[Location, Argument(SOURCE_HELP)]
    _: KW_ONLY
    precision: Annotated[str | None, Option("Of the model.", "P")] = None
    pattern: Annotated[str | None, Option(_PATTERNS, "P")] = None
    decoder: Annotated[str | None, Option(_DECODERS, "D")] = None
