"""Which of a study's sources get a probe."""

from collections.abc import Mapping

from ....base.errors import FramegaugeError, UnreachableError
from ....models.options import FEATURE_MODEL
from ....sources.episodes import EpisodeSource
from ....sources.source import Source
from ..spec import Subject
from .belief import LEAST_EPISODES


def with_probes(
    subjects: tuple[Subject, ...], sources: Mapping[str, Source]
) -> tuple[tuple[Subject, ...], list[str]]:
    """And a note on each that cannot have one. If none can, that is an error."""
    refusals = {one.name: _refusal(sources[one.name], one.as_depth) for one in subjects}
    notes = list(dict.fromkeys(filter(None, refusals.values())))
    if all(refusals.values()):
        raise FramegaugeError(notes[0])
    probed = (sources[name] for name, refusal in refusals.items() if not refusal)
    if any(source.describe()["episodes"] >= LEAST_EPISODES for source in probed):
        from ....models.store.resolve import resolve_model  # ONNX Runtime is slow to import

        try:
            resolve_model(FEATURE_MODEL)  # a failed download is then known before a run exists
        except UnreachableError as error:
            raise UnreachableError(f"{error} Only --probe needs it.") from error
    marked = (one.model_copy(update={"is_probed": not refusals[one.name]}) for one in subjects)
    return tuple(marked), notes


def _refusal(source: Source, as_depth: bool) -> str | None:
    if as_depth:
        return f"{source.name} is depth, and the probe needs colour."
    with source:
        if isinstance(source, EpisodeSource) and source.has_actions:
            return None
    return (
        f"{source.name} has no actions, which the probe learns to predict. It needs a robot's "
        "dataset that has them."
    )
