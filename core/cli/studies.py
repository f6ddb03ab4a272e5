"""The commands that launch a study and wait for it."""

from typing import Annotated

import typer

from .options import (
    SOURCE_HELP,
    Background,
    Beams,
    Boxes,
    Camera,
    Episode,
    FishLabels,
    Fps,
    Frames,
    Json,
    OnePerson,
    Provider,
    Source,
    Start,
    Threads,
    View,
    listed,
)
from .output import reporting

Codecs = Annotated[str | None, listed("h264, hevc, av1, vp9, ffv1, png, jpeg, webp.")]
PixFmts = Annotated[str | None, listed("Pixel formats, such as yuv420p or yuv444p.")]
Gops = Annotated[str | None, listed("Frames from one keyframe to the next.")]
Speeds = Annotated[str | None, listed("The encoder's own preset, such as fast or 8.")]
Model = Annotated[str | None, typer.Option(metavar="M", help="Score each encoding with it.")]
ModelFrames = Annotated[int, typer.Option(help="How many frames the model sees.")]
_PATTERNS = "1_frame, 2_frames, 2_frames_4_space, 6_frames, sequential, or offsets as -8:-4:0."
_DECODERS = "framegauge, pyav, opencv, torchcodec, decord."


def sweep(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE…", help=SOURCE_HELP)],
    preset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="quick (the default), codecs, lerobot-2024, depth, sonar."
        ),
    ] = None,
    codec: Codecs = None,
    pix_fmt: PixFmts = None,
    gop: Gops = None,
    crf: Annotated[str | None, listed("Video quality: higher is smaller and worse.")] = None,
    quality: Annotated[str | None, listed("JPEG and WebP quality, 1 to 100.")] = None,
    speed: Speeds = None,
    pattern: Annotated[str | None, listed(_PATTERNS)] = None,
    decoder: Annotated[str | None, listed(_DECODERS)] = None,
    vmaf: Annotated[bool, typer.Option("--vmaf", help="Measure VMAF too.")] = False,
    model: Model = None,
    precision: Annotated[str | None, listed("fp32 (the default), fp16, int8, int8-plain.")] = None,
    model_frames: ModelFrames = 24,
    one_person: OnePerson = False,
    boxes: Boxes = None,
    provider: Provider = "auto",
    threads: Threads = None,
    camera: Annotated[
        str | None, listed("Of a LeRobot dataset; `all` takes every colour one.")
    ] = None,
    episode: Annotated[str | None, listed("Each is measured by itself.")] = None,
    sample_episodes: Annotated[
        int | None, typer.Option(metavar="N", help="Measure N episodes, spread over all.")
    ] = None,
    start: Start = 0,
    frames: Frames = "300",
    fps: Fps = None,
    view: View = None,
    labels: FishLabels = None,
    beams: Beams = None,
    background: Background = None,
    as_json: Json = False,
) -> None:
    """Measure size, error and load time for every combination of the settings.

    In a list, `default` means the encoder's own default.
    """
    given = {name: value for name, value in locals().items() if name != "as_json"}
    from ..runs.control import launch
    from ..studies.sweep import sweep_spec
    from .watching import watch

    with reporting() as report:
        spec = sweep_spec(**given, on_progress=report)
    watch(launch(spec), as_json)


def recommend(
    source: Source,
    min_psnr: Annotated[float | None, typer.Option(help="Least mean PSNR, in dB.")] = None,
    min_ssim: Annotated[float | None, typer.Option(help="Least SSIM, up to 1.")] = None,
    min_vmaf: Annotated[float | None, typer.Option(help="Least VMAF, up to 100.")] = None,
    min_load_time_factor: Annotated[
        float | None, typer.Option(help="Least load speed; 1 is as fast as PNG.")
    ] = None,
    model: Model = None,
    min_agreement: Annotated[
        float | None, typer.Option(help="Least agreement of the model, up to 1.")
    ] = None,
    precision: Annotated[str | None, typer.Option(metavar="P", help="Of the model.")] = None,
    model_frames: ModelFrames = 24,
    one_person: OnePerson = False,
    boxes: Boxes = None,
    provider: Provider = "auto",
    threads: Threads = None,
    codec: Codecs = None,
    pix_fmt: PixFmts = None,
    gop: Gops = None,
    speed: Speeds = None,
    pattern: Annotated[str | None, typer.Option(metavar="P", help=_PATTERNS)] = None,
    decoder: Annotated[str | None, typer.Option(metavar="D", help=_DECODERS)] = None,
    camera: Camera = None,
    episode: Episode = None,
    start: Start = 0,
    frames: Frames = "300",
    fps: Fps = None,
    view: View = None,
    labels: FishLabels = None,
    beams: Beams = None,
    background: Background = None,
    as_json: Json = False,
) -> None:
    """Find the smallest encoding that meets your limits.

    Searches every CRF of H.264, HEVC and AV1 in yuv420p at GOP 2, 10 and 40, unless told otherwise.
    """
    given = {name: value for name, value in locals().items() if name != "as_json"}
    from ..runs.control import launch
    from ..studies.recommend import recommend_spec
    from .watching import watch

    with reporting() as report:
        spec = recommend_spec(**given, on_progress=report)
    watch(launch(spec), as_json)
