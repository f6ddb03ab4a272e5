"""`framegauge pose`."""

from typing import Annotated

import typer

from ..base.errors import FramegaugeError
from ..base.events import Record
from ..base.paths import user_path
from ..models.placement import runs_on
from . import options
from .options import Frames, Json, Start
from .output import emit, note, reporting, say, show_table

_RESULTS = ("people.json", "people.csv")


def pose(
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE…", help="Photos, or any other source.")
    ],
    model: Annotated[
        str | None, typer.Option(metavar="M", help="Default: the best that can be had.")
    ] = None,
    precision: options.Precision = "fp32",
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="For overlays, COCO JSON and CSV.")
    ] = None,
    confidence: options.Confidence = 0.15,
    nms: options.Nms = 0.2,
    candidates: options.Candidates = 1000,
    people: options.MostPeople = 10,
    joint_threshold: Annotated[float, typer.Option(help="Less sure joints are not drawn.")] = 0.3,
    one_person: options.OnePerson = False,
    boxes: options.Boxes = None,
    labels: options.Labels = None,
    provider: options.Provider = "auto",
    threads: options.Threads = None,
    accept_licence: options.AcceptLicence = False,
    camera: options.Camera = None,
    view: options.View = None,
    episode: options.Episode = None,
    start: Start = 0,
    frames: Frames = "all",
    as_json: Json = False,
) -> None:
    """Find people and their skeletons."""
    from ..models import posing
    from ..models.labels import Labels
    from ..models.loading import FROM_LABELS, finder_for, needs_boxes, open_model
    from ..models.obtaining import obtain
    from ..models.overlay import draw_people, png_of
    from ..models.people import Thresholds, checked_share
    from ..models.photos import Album
    from ..models.pose_files import ResultFolder, coco_json, overlay_names, people_csv
    from ..models.precision.names import precision_named
    from ..models.runtime import Runtime

    thresholds, runtime = (
        Thresholds(confidence, nms, candidates, people),
        Runtime(provider, threads),
    )
    precision = precision_named(precision)
    checked_share("joint-threshold", joint_threshold)
    labelled = Labels(user_path(labels)) if labels else None
    album = Album(images, camera=camera, view=view, episode=episode, start=start, frames=frames)
    overlays = overlay_names([photo.name for photo in album.photos])
    sources = album.paths + ([labelled.path.resolve()] if labelled else [])
    folder = ResultFolder(user_path(out), [*overlays, *_RESULTS], sources) if out else None
    found: list[posing.Found] = []
    done: list[Record] = []
    errors: list[Record] = []
    with reporting() as report:
        card, why = obtain(model, report, accept=accept_licence, runtime=runtime)
        finder = finder_for(card, boxes, bool(labelled), report, accept_licence, runtime)
        opened = posing.as_pose_model(
            open_model(card, precision, runtime, one_person=one_person, finder=finder)
        )
        box_labels = labelled if boxes == FROM_LABELS and needs_boxes(card) else None
        for number, (photo, overlay) in enumerate(zip(album.photos, overlays, strict=True)):
            report(number / len(overlays), f"Image {number + 1:,} of {len(overlays):,}")
            try:
                pixels = photo.load()
                if labelled:  # its results need the labels' image id
                    labelled.annotations(photo.name, pixels)
                posed = posing.pose(opened, photo.name, pixels, box_labels)
            except FramegaugeError as error:
                errors.append({"image": photo.name, "error": str(error)})
                continue
            found.append(posing.Found(photo.name, opened.choose(posed.proposals, thresholds)))
            done.append(posed.record() | {"people": len(found[-1].people)})
            if folder:
                folder.write(
                    overlay, png_of(draw_people(pixels, found[-1].people, joint_threshold))
                )
    if not found:
        raise FramegaugeError(" ".join(dict.fromkeys(one["error"] for one in errors[:20])))
    if folder:
        for name, text in zip(
            _RESULTS, (coco_json(found, labelled), people_csv(found)), strict=True
        ):
            folder.write(name, text.encode())
    record: Record = {
        "model": card.name,
        "precision": precision,
        **opened.placement(),
        "why": why,
        "baked": opened.baked,
        "verdict": posing.finding(found),
        "people": [person for one in found for person in one.records()],
        "images": done,
        "done": len(done),
        "failed": len(errors),
        "errors": errors,
        "files": [str(file) for file in folder.files] if folder else [],
        "warnings": [*opened.warnings, *posing.baked_notes(opened, thresholds), *album.notes],
    }
    emit(record) if as_json else _show(record, out)
    for text in filter(None, [why, *record["warnings"]]):
        note(f"note: {text}")
    for failure in errors:
        note(f"error: {failure['error']}")
    if errors:
        raise typer.Exit(1)


def _show(record: Record, out: str | None) -> None:
    say(f"{record['verdict']} Model: {record['model']} at {record['precision']}.")
    say(runs_on(record))
    if record["baked"]:
        say("Baked into the model: " + ", ".join(f"{k} {v:g}" for k, v in record["baked"].items()))
    stages = list(record["images"][0]["latency_ms"])
    lines = (
        [one["image"], str(one["people"]), *(f"{ms:.1f}" for ms in one["latency_ms"].values())]
        for one in record["images"]
    )
    show_table(["image", "people", *(f"{stage} ms" for stage in stages)], lines, text_columns=1)
    say(
        f"Wrote overlays, {' and '.join(_RESULTS)} to {out}"
        if out
        else "Add --out DIR to keep them."
    )
