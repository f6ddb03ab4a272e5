"""`sonar`: recordings as a YOLO dataset of images, labels and data.yaml."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...base.options import LIST, Argument, Listed, Location, Option
from ...sources.options import FishLabels, Sonar
from ..runner import JobRequest, Out


@dataclass(frozen=True)
class SonarRequest(JobRequest, Sonar):
    kind = "sonar"
    files: Annotated[
        Location | Sequence[Location], Argument(".aris or .ddf files, or folders of them.", "FILE…")
    ]
    out: Out
    _: KW_ONLY
    view: Annotated[
        str | None,
        Option("What the images show.", "polar|fan|three-channel", none_means="three-channel"),
    ] = None
    labels: FishLabels = None
    quality: Annotated[
        int | None, Option("Write JPEG of this quality, not PNG.", "N", (1, 100))
    ] = None
    val: Annotated[Listed, Option("The recordings to hold out for validation.", LIST)] = None
    val_share: Annotated[
        float | None, Option("The share to hold out, if none are named; default: 0.2.")
    ] = None
