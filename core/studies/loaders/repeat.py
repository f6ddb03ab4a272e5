"""From a stored comparison of loaders back to its request."""

from typing import Any

from ...reports.results import Results
from ...runs.repeating import Origin, selection_of, unless
from ...video.sizes import size_text
from . import GENERATED, VARIANTS, LoadersRequest
from .spec import LoadersSpec


def request_of(results: Results[LoadersSpec, Any]) -> LoadersRequest:
    spec = results.spec
    if spec.source:
        source, selection = (
            Origin.to_read(spec.source, spec.name).location,
            selection_of(spec.source),
        )
    elif spec.generated_wh == LoadersSpec.model_fields["generated_wh"].default:
        source, selection = GENERATED, {}
    else:
        source, selection = "{}:{}x{}".format(GENERATED, *spec.generated_wh), {}
    selection["frames"] = spec.images or "all"
    if spec.train_wh:
        selection |= {"camera": None, "train_size": size_text(spec.train_wh)}
    return LoadersRequest(
        source,
        variant=unless(list(spec.variants), list(VARIANTS)),
        workers=list(spec.workers),  # whose default depends on the machine
        batch_size=unless(list(spec.batch_sizes), [32]),
        instances=unless(list(spec.instances), [1]),
        **spec.model_dump(include={"task", "size", "rounds", "provider", "threads"}),
        **selection,
    )
