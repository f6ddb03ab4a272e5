"""Each job that writes a dataset as one Python function that waits and returns its rows."""

import os
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from ..base.errors import FramegaugeError
from ..base.paths import out_folder, user_path
from ..prepare.actions.extract import ExtractSpec, extract_spec, recipe_of
from ..prepare.actions.lists import RAWFRAMES, Lists, write_lists
from ..prepare.actions.recipe import KINDS, Recipe
from ..prepare.crews import STALL_SECONDS, Crew, crew_of
from ..prepare.sonar import sonar_spec
from ..prepare.transcode import TranscodeSpec, transcode_spec
from ..studies.options import Listed, encodings_of, unused_settings, words_of
from ..studies.specs import (
    Location,
)
from ..video.encoding import SETTINGS
from .functions import rows_when_done

if TYPE_CHECKING:
    import pandas as pd


def transcode(
    source: Location,
    out: Location,
    codec: str,
    *,
    pix_fmt: str | None = None,
    gop: int | str | None = None,
    crf: int | str | None = None,
    quality: int | str | None = None,
    speed: int | str | None = None,
    camera: Listed = None,
    fps: Fraction | float | str | None = None,
    view: str | None = None,
    beams: Location | None = None,
    background: int | str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    stall_seconds: float = STALL_SECONDS,
) -> "pd.DataFrame":
    """`framegauge transcode`: a row for each clip, with the counts in `attrs`."""
    return rows_when_done(transcoding(**locals()))


def transcoding(source: Location, out: Location, camera: Listed, **options: Any) -> TranscodeSpec:
    settings = {name: options.pop(name) for name in ("codec", *SETTINGS)}
    crew = _crew_among(options)
    encodings = encodings_of(**settings)
    if len(encodings) > 1:
        raise FramegaugeError("transcode takes one value for each setting.")
    spec = transcode_spec(
        source, out, encodings[0], cameras=tuple(words_of(camera)), crew=crew, **options
    )
    return spec.model_copy(
        update={"warnings": (*spec.warnings, *unused_settings(encodings, **settings))}
    )


def export_sonar(
    files: Location | Sequence[Location],
    out: Location,
    *,
    view: str | None = None,
    labels: Location | None = None,
    beams: Location | None = None,
    background: int | str | None = None,
    quality: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    stall_seconds: float = STALL_SECONDS,
) -> "pd.DataFrame":
    """`framegauge sonar`: a row for each clip, with the counts in `attrs`."""
    reading = {"labels": labels, "view": view, "beams": beams, "background": background}
    given = [files] if isinstance(files, str | os.PathLike) else files
    crew = crew_of(workers, scheduler, stall_seconds)
    return rows_when_done(sonar_spec(given, out, quality=quality, crew=crew, **reading))


def extract(
    source: Location,
    out: Location,
    *,
    flow: str | None = None,
    size: str | Sequence[int] | None = None,
    short_side: int | None = None,
    quality: int = Recipe.quality,
    zip: bool = False,
    bound: float = Recipe.bound,
    first_number: int = Recipe.first_number,
    img_prefix: str = Recipe.img_prefix,
    flow_x_prefix: str | None = None,
    flow_y_prefix: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    stall_seconds: float = STALL_SECONDS,
) -> "pd.DataFrame":
    """`framegauge extract`: a row for each video, with the counts in `attrs`."""
    return rows_when_done(extracting(**locals()))


def extracting(
    source: Location, out: Location, with_costs: bool = False, **options: Any
) -> ExtractSpec:
    crew = _crew_among(options)
    return extract_spec(source, out, recipe_of(**options), crew, with_costs=with_costs)


def lists(
    dataset: str,
    annotations: Location,
    root: Location,
    out: Location,
    *,
    format: str = RAWFRAMES,
    shuffle: bool = True,
    seed: int = 0,
    img_prefix: str | None = None,
    flow_x_prefix: str | None = None,
    flow_y_prefix: str | None = None,
) -> "pd.DataFrame":
    """`framegauge lists`: a row for each list, with the clips that do not fit in `attrs`."""
    record = listing(**locals()).record()
    import pandas as pd  # slow to import

    table = pd.DataFrame({"file": record["files"], "lines": record["lines"]})
    table.attrs.update(record.items())
    return table


def listing(
    dataset: str, annotations: Location, root: Location, out: Location, **options: Any
) -> Lists:
    given = {kind: options[f"{kind}_prefix"] for kind in KINDS}
    return write_lists(
        *(dataset, user_path(annotations), user_path(root), out_folder(out), options["format"]),
        seed=options["seed"] if options["shuffle"] else None,
        prefixes={kind: prefix for kind, prefix in given.items() if prefix is not None},
    )


def _crew_among(options: dict[str, Any]) -> Crew:
    return crew_of(*map(options.pop, ("workers", "scheduler", "stall_seconds")))
