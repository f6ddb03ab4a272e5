"""From a stored posing of clips back to its request."""

from typing import Any

from ...base.steps import Record
from ...models.options import FROM_LABELS
from ...models.store.card import cached_card
from ...reports.results import Results
from ...runs.repeating import (
    NotRepeatableError,
    Origin,
    selection_of,
    shared,
    stated_options,
    unless,
)
from . import PoseRequest
from .clip_spec import PoseSpec, StoredModel

ENDING = "print(rows.attrs['verdict'])"


def request_of(results: Results[PoseSpec, Any]) -> PoseRequest:
    spec = results.spec
    sources = [one.source for one in spec.given]
    origins = [Origin.of(one.source, one.name) for one in spec.given]
    selection: Record = stated_options(list(zip(sources, origins, strict=True)))
    selections = list(map(selection_of, sources))
    for key in selections[0].keys() - selection.keys():
        selection[key] = shared(key, (one[key] for one in selections))
    selection["frames"] = unless(selection["frames"], "all")
    boxes = FROM_LABELS if spec.boxes_from_labels else None
    return PoseRequest(
        [origin.location for origin in origins],
        video=True,
        model=_named(spec.model),
        boxes=_named(spec.finder) if spec.finder else boxes,
        precision=spec.precision,
        variant=spec.variant,
        out=str(spec.copy_to) if spec.copy_to else None,
        labels=spec.labels,
        smooth=spec.smooth,
        one_person=spec.one_person,
        joint_threshold=spec.joint_threshold,
        provider=spec.provider,
        threads=spec.threads,
        **selection,
        **vars(spec.thresholds),
        **vars(spec.conventions),
    )


def _named(model: StoredModel) -> str:
    if (card := cached_card(model.folder)) and card.fingerprint != model.fingerprint:
        raise NotRepeatableError(f"the name {model.name} now belongs to another model")
    return model.location
