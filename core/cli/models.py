"""`framegauge models …`."""

from typing import Annotated

import typer

from ..base.paths import user_path
from ..base.text import human_bytes
from . import options
from .options import Json
from .output import emit, note, reporting, say, show_table

app = typer.Typer(help="List, download, add, export and remove models.")

Name = Annotated[str, typer.Argument(metavar="M", help="As in `models list`.")]


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the catalogue and your own models."""
    from ..models.library import list_models

    models = list_models()
    if as_json:
        emit({"models": models})
        return
    lines = (
        [
            *(model[key] or "–" for key in ("name", "family", "state", "licence")),
            "–" if not model["check"] else "passed" if model["check"]["passed"] else "failed",
            human_bytes(model["bytes"] or 0),
        ]
        for model in models
    )
    show_table(["name", "family", "state", "licence", "self-check", "size"], lines, text_columns=5)
    for model in models:
        if model["reason"]:
            say(f"{model['name']}: {model['reason']}")


@app.command()
def download(
    name: Name,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    accept_licence: options.AcceptLicence = False,
    as_json: Json = False,
) -> None:
    """Download and check a model of the catalogue, even if it could not be reached before."""
    from ..models.obtaining import obtain
    from ..models.runtime import Runtime

    runtime = Runtime(provider, threads)
    with reporting() as report:
        card = obtain(name, report, accept=accept_licence, runtime=runtime).card
    emit(card.record()) if as_json else say(f"{card.name} is ready. {card.check.message}")


@app.command()
def add(
    file: Annotated[str, typer.Argument(help="An ONNX file, or a zip that holds one.")],
    name: Annotated[str, typer.Option(help="What to call it.")],
    family: Annotated[
        str | None, typer.Option(metavar="F", help="Only needed for `features`.")
    ] = None,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    as_json: Json = False,
) -> None:
    """Add a model of your own. It is copied, recognised and self-checked."""
    from ..models.obtaining import add_model
    from ..models.runtime import Runtime

    card = add_model(file, name, family, Runtime(provider, threads))
    if as_json:
        emit(card.record())
    else:
        say(f"Added {card.name}, of the family {card.family}. Self-check: {card.check.message}")


@app.command()
def export(
    name: Name,
    out: Annotated[str, typer.Option(metavar="FILE", help="The ONNX file to write.")],
    precision: options.Precision = "fp32",
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="For a network that takes any size.")
    ] = None,
    form: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="flat|batch|raw",
            help="flat (usual for one-stage pose models) and batch go from uint8 images to people; "
            "raw is the bare network.",
        ),
    ] = None,
    confidence: options.Confidence = 0.15,
    nms: options.Nms = 0.2,
    candidates: options.Candidates = 1000,
    people: options.MostPeople = 10,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    accept_licence: options.AcceptLicence = False,
    as_json: Json = False,
) -> None:
    """Write a model as ONNX to ship, with a usage text beside it."""
    from ..models.obtaining import obtain
    from ..models.people import Thresholds
    from ..models.precision.names import precision_named
    from ..models.runtime import Runtime
    from ..models.shipping import shipped_files, size_named, write_shipped

    path, precision = user_path(out), precision_named(precision)
    size_wh = None if size is None else size_named(size)
    thresholds = Thresholds(confidence, nms, candidates, people)
    runtime = Runtime(provider, threads)
    with reporting() as report:
        card = obtain(name, report, accept=accept_licence, runtime=runtime).card
    contents, warnings = shipped_files(
        card, path.name, precision, form, size_wh, thresholds, runtime=runtime
    )
    files = list(map(str, write_shipped(contents, path.parent, card)))
    for warning in warnings:
        note(f"note: {warning}")
    emit({"files": files, "warnings": warnings}) if as_json else say(f"Wrote {', '.join(files)}")


@app.command()
def folder(
    path: Annotated[str | None, typer.Argument(metavar="[DIR]", help='"" forgets it.')] = None,
    as_json: Json = False,
) -> None:
    """Show or set a folder of your own, which is searched before anything is downloaded."""
    from ..models.own_folder import own_folder, set_own_folder

    if path is not None:
        set_own_folder(path)
    now = own_folder()
    emit({"folder": now and str(now)}) if as_json else say(f"Model folder: {now or 'none'}")


@app.command()
def remove(name: Name, as_json: Json = False) -> None:
    """Delete framegauge's copy of a model. Your own files are not touched."""
    from ..models.library import remove_model

    remove_model(name)
    emit({"name": name, "removed": True}) if as_json else say(f"Removed {name}.")
