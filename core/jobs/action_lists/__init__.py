"""The annotations of action datasets such as Kinetics-400 and UCF101, and their file lists."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from ...base.options import Location, Option, Options
from ..extract import Prefix

UCF, KINETICS = DATASETS = ("ucf101", "kinetics400")
RAWFRAMES, VIDEOS = FORMATS = ("rawframes", "videos")
PACKETS, HEADERS, NAMES = CHECKS = ("packets", "headers", "names")


@dataclass(frozen=True)
class ListsRequest(Options):
    dataset: Annotated[str, Option("Whose annotations.", "|".join(DATASETS))]
    annotations: Annotated[Location, Option("The folder of annotation files.", "DIR")]
    root: Annotated[Location, Option("The tree of frames or of videos.", "DIR")]
    out: Annotated[Location, Option("For the lists and the report.", "DIR")]
    _: KW_ONLY
    format: Annotated[str, Option("What the tree holds.", "|".join(FORMATS))] = RAWFRAMES
    keep_suffix: Annotated[bool, Option("In lists of videos, as MMAction2 needs it.")] = False
    check: Annotated[
        str, Option("How much of each video is read to find damage.", "|".join(CHECKS))
    ] = PACKETS
    shuffle: Annotated[bool, Option("The training lists.")] = True
    seed: Annotated[int, Option("Of the shuffle.")] = 0
    img_prefix: Prefix = None
    flow_x_prefix: Prefix = None
    flow_y_prefix: Prefix = None
