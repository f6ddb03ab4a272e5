"""`transcode`: a new dataset in another encoding. The source is only read."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...base.options import LIST, Argument, Listed, Location, Option
from ...sources.options import Fps, Interpretation, Sonar
from ..runner import JobRequest, Out
from .by_camera import ByCamera, per_camera_text

__all__ = ["LEROBOT", "TranscodeRequest", "per_camera_text"]

LEROBOT = "lerobot"


@dataclass(frozen=True)
class TranscodeRequest(JobRequest, Interpretation, Sonar):
    kind = "transcode"
    source: Annotated[
        Location,
        Argument(
            "A LeRobot dataset, a robot recording, a tree of videos or image folders, or one clip."
        ),
    ]
    out: Out
    codec: Annotated[str, Option("As in `sweep`.", "C")]
    _: KW_ONLY
    to: Annotated[
        str | None, Option("Write a robot recording as a LeRobot v3.0 dataset.", LEROBOT)
    ] = None
    pix_fmt: Annotated[str | None, Option("Default: yuv420p.", "P")] = None
    gop: Annotated[int | str | None, Option("Default: 2.", "N")] = None
    crf: Annotated[int | str | None, Option("Default: the encoder's.", "N")] = None
    quality: Annotated[int | str | None, Option("For JPEG and WebP.", "N")] = None
    speed: Annotated[int | str | None, Option("The encoder's preset.", "S")] = None
    size: Annotated[
        int | str | tuple[int, int] | None,
        Option("The stored size: WxH, or a short side. Default: the source's.", "WxH|N|source"),
    ] = None
    fast_decode: Annotated[
        str | bool | None,
        Option("on makes files quicker to decode, and larger. Default: off.", "off|on"),
    ] = None
    camera: Annotated[
        Listed, Option("Only these; a LeRobot dataset's others are copied.", LIST)
    ] = None
    episode: Annotated[Listed, Option("Only these of a robot recording.", LIST)] = None
    task: Annotated[str | None, Option("For a recording's episodes that name none.", "TEXT")] = None
    per_camera: Annotated[
        ByCamera,
        Option(
            "A camera's own settings, such as wrist:crf=20,top:codec=av1:crf=30.",
            "CAMERA:KEY=VALUE,…",
        ),
    ] = None
    promised: Annotated[
        ByCamera,
        Option(
            "What a study measured, to compare the result with, such as psnr=40.3:bytes=81234.",
            "[CAMERA:]KEY=VALUE,…",
        ),
    ] = None
    train_size: Annotated[
        str | tuple[int, int] | None,
        Option("Score the result at the size that the model is fed. Default: as stored.", "WxH"),
    ] = None
    fps: Fps = None
