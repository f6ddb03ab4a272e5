"""`framegauge quantize`."""

from typing import Annotated

import typer

from . import options
from .options import SOURCE_HELP, listed
from .output import reporting


def quantize(
    model: Annotated[str, listed("Models, as in `models list`, or ONNX files.")],
    data: Annotated[str, typer.Option(metavar="SOURCE", help=f"To score on. {SOURCE_HELP}")],
    precision: Annotated[
        str | None, listed("fp32, fp16, int8, int8-plain; all by default.")
    ] = None,
    calibration: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Default: a part of --data, set aside.")
    ] = None,
    labels: options.Labels = None,
    boxes: options.Boxes = None,
    one_person: options.OnePerson = False,
    method: Annotated[
        str, typer.Option(metavar="minmax|percentile|entropy", help="How int8 is calibrated.")
    ] = "minmax",
    target: Annotated[float, typer.Option(help="The agreement that int8 must hold.")] = 0.97,
    calibration_frames: Annotated[int, typer.Option(help="The most frames to calibrate on.")] = 100,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    batch_size: Annotated[int, typer.Option(help="Of the timed passes.")] = 1,
    warm_up: Annotated[int, typer.Option(help="Untimed runs of each variant.")] = 200,
    runs: Annotated[int, typer.Option(help="Timed runs of each variant.")] = 1000,
    seconds: Annotated[float, typer.Option(help="Cuts each variant's runs short.")] = 15.0,
    camera: options.Camera = None,
    episode: options.Episode = None,
    view: options.View = None,
    start: options.Start = 0,
    frames: options.Frames = "300",
    accept_licence: options.AcceptLicence = False,
    as_json: options.Json = False,
) -> None:
    """Measure what each precision costs and saves: latency, size and accuracy."""
    given = {name: value for name, value in locals().items() if name != "as_json"}
    from ..runs.control import launch
    from ..studies.quantize_spec import quantize_spec
    from .watching import watch

    with reporting() as report:
        spec = quantize_spec(**given, on_progress=report)
    watch(launch(spec), as_json)
