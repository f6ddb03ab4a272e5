"""Options that several commands take."""

from typing import Annotated, Any

import typer

SOURCE_HELP = "A video, a folder or zip of images, an image, sample:NAME, or a dataset's name."


def listed(help_text: str) -> Any:
    return typer.Option(help=help_text, metavar="A,B,…", show_default=False)


Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
Source = Annotated[str, typer.Argument(help=SOURCE_HELP, show_default=False)]
RunId = Annotated[str, typer.Argument(metavar="ID", help="As in `runs list`.")]
Start = Annotated[int, typer.Option(help="The first frame to use, counting from 0.")]
Frames = Annotated[str, typer.Option(metavar="N|all", help="How many frames to use.")]
Fps = Annotated[str | None, typer.Option(metavar="RATE", help="For a source that has no rate.")]
