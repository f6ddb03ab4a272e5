"""Options that several commands take."""

from typing import Annotated, Any

import typer

SOURCE_HELP = (
    "A video, images, a LeRobot folder, a sonar recording, sample:NAME, "
    "hf:OWNER/NAME[@REVISION], or a dataset's name."
)


def listed(help_text: str) -> Any:
    return typer.Option(help=help_text, metavar="A,B,…", show_default=False)


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Source = Annotated[str, typer.Argument(help=SOURCE_HELP, show_default=False)]
RunId = Annotated[str, typer.Argument(metavar="ID", help="As in `runs list`.")]
Start = Annotated[int, typer.Option(help="The first frame to use, counting from 0.")]
Frames = Annotated[str, typer.Option(metavar="N|all", help="How many frames to use.")]
Fps = Annotated[str | None, typer.Option(metavar="RATE", help="For a source that has no rate.")]

Precision = Annotated[str, typer.Option(metavar="P", help="fp32, fp16, int8 or int8-plain.")]
Confidence = Annotated[float, typer.Option(help="The least score of a person.")]
Nms = Annotated[float, typer.Option(help="Of two boxes that overlap more, the weaker goes.")]
Candidates = Annotated[int, typer.Option(help="How many of the best enter NMS.")]
MostPeople = Annotated[int, typer.Option(help="The most people in one image.")]
OnePerson = Annotated[
    bool, typer.Option("--one-person", help="Only the most prominent; much faster for BlazePose.")
]
Boxes = Annotated[
    str | None,
    typer.Option(metavar="M|labels", help="Where a top-down model gets its boxes."),
]
Labels = Annotated[str | None, typer.Option(metavar="COCO.json", help="COCO keypoint labels.")]
Provider = Annotated[
    str, typer.Option(metavar="NAME", help="Where the model runs, such as cpu, cuda or coreml.")
]
Threads = Annotated[int | None, typer.Option(help="For the model; default: one on each core.")]
AcceptLicence = Annotated[
    bool, typer.Option("--accept-licence", help="Agree to a model's restrictive licence.")
]
Camera = Annotated[str | None, typer.Option(metavar="KEY", help="Of a LeRobot dataset.")]
Episode = Annotated[int | None, typer.Option(metavar="N", help="Default: all, end to end.")]
View = Annotated[
    str | None,
    typer.Option(metavar="polar|fan|three-channel", help="Of a sonar recording; default: fan."),
]
FishLabels = Annotated[
    str | None,
    typer.Option(
        metavar="PATH", help="For sonar: Fisheye JSON, a MOT gt.txt, or a folder of them."
    ),
]
Beams = Annotated[str | None, typer.Option(metavar="CSV", help="For sonar: your own beam table.")]
Background = Annotated[
    str | None,
    typer.Option(metavar="N|all", help="For sonar: the frames to take it from; default: 1000."),
]
