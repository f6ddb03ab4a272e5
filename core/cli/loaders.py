"""`framegauge loaders`."""

from typing import Annotated

import typer

from . import options
from .options import SOURCE_HELP, listed
from .output import reporting


def loaders(
    source: Annotated[str, typer.Argument(help=f"{SOURCE_HELP} Or generated, or generated:WxH.")],
    variant: Annotated[
        str | None, listed("torchvision-pil, torchvision-v2, exact, fast, fast-uint8, video.")
    ] = None,
    workers: Annotated[str | None, listed("Default: 0, and one for each core.")] = None,
    batch_size: Annotated[str | None, listed("Default: 32.")] = None,
    instances: Annotated[str | None, listed("Processes that share the data; default: 1.")] = None,
    task: Annotated[str, typer.Option(metavar="eval|train", help="Which transform.")] = "eval",
    size: Annotated[int, typer.Option(help="The side of the crop.")] = 224,
    rounds: Annotated[int, typer.Option(help="Timed passes of each variant.")] = 7,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    camera: options.Camera = None,
    episode: options.Episode = None,
    view: options.View = None,
    start: options.Start = 0,
    frames: options.Frames = "300",
    as_json: options.Json = False,
) -> None:
    """Measure how fast each input pipeline feeds training, and how near it is to torchvision's."""
    given = {name: value for name, value in locals().items() if name != "as_json"}
    from ..runs.control import launch
    from ..studies.loaders.spec import loaders_spec, torchrun_place
    from .watching import watch

    if (place := torchrun_place()) and place[0]:  # the first rank has the run, and prints it
        from ..studies.loaders.timing import Team

        return (Team.of_torchrun() or Team()).follow()
    with reporting() as report:
        spec = loaders_spec(**given, on_progress=report)
    return watch(launch(spec), as_json)
