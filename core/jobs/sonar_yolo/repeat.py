"""From a stored export of recordings back to its request."""

from pathlib import Path

from ...base.paths import in_natural_order
from ...base.tree import names_in
from ...runs.repeating import Origin, sonar_options, unless
from ...sonar.recording import SONAR_SUFFIXES
from ...sources.source import THREE_CHANNEL
from ..runner.repeat import job_options
from . import SonarRequest
from .job import SonarResults, SonarSpec

FUNCTION = "export_sonar"  # in Python; the other kinds' have their own names


def request_of(results: SonarResults) -> SonarRequest:
    spec, recordings = results.spec, results.spec.recordings
    if folder := _whole_folder(spec):
        origins = [Origin(str(folder))] * len(recordings)
    else:
        name = spec.name if len(recordings) == 1 else None
        origins = [Origin.to_read(one, name) for one in recordings]
    reading = sonar_options(list(zip(recordings, origins, strict=True)))
    reading["view"] = unless(reading["view"], THREE_CHANNEL)
    return SonarRequest(
        list(dict.fromkeys(origin.location for origin in origins)),
        quality=spec.quality,
        val=list(spec.val) or None,
        val_share=spec.val_share,
        **reading,
        **job_options(results),
    )


def _whole_folder(spec: SonarSpec) -> Path | None:
    """The one that was given, if it still holds just these recordings."""
    paths = [Path(one.location) for one in spec.recordings]
    for folder in paths[0].parents:
        if folder.name == spec.name and folder.is_dir():
            names = [
                one for one in names_in(folder, []) if Path(one).suffix.lower() in SONAR_SUFFIXES
            ]
            if [folder / name for name in in_natural_order(names)] == paths:
                return folder
    return None
