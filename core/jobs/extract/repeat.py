"""From a stored extraction back to its request."""

from ...runs.repeating import Origin
from ..runner.repeat import job_options
from . import ExtractRequest, PictureOptions
from .job import ExtractResults


def request_of(results: ExtractResults) -> ExtractRequest:
    spec, recipe = results.spec, results.spec.recipe
    origin = Origin.of(spec.source, spec.name).location
    return ExtractRequest(
        spec.source.location if origin.startswith("hf:") else origin,  # it takes only folders
        size="{}x{}".format(*recipe.size) if recipe.size else None,
        **recipe.values(PictureOptions),
        **job_options(results),
    )
