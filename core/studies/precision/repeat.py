"""From a stored comparison of precisions back to its request."""

from dataclasses import replace
from typing import Any

from ...base.options import declared
from ...base.steps import Record
from ...metrics.sampling import first_to_last
from ...models.options import PRECISIONS
from ...models.runtime import USUAL
from ...models.terms import terms_of
from ...reports.results import Results
from ...runs.repeating import Origin, selection_of, stated_options, unless
from ...sources.options import Interpretation
from ..model_repeat import model_named, model_options
from . import QuantizeRequest
from .spec import Frameset, QuantizeSpec


def request_of(results: Results[QuantizeSpec, Any]) -> QuantizeRequest:
    spec, folder = results.spec, results.run.folder
    return QuantizeRequest(
        [model_named(model, folder) for model in spec.models],
        _location(spec.data),
        precision=unless(list(spec.precisions), list(PRECISIONS)),
        labels=spec.labels,
        batch_size=spec.batch_size,
        keep_earlier=spec.keep_earlier,
        provider=spec.provider,
        threads=unless(spec.threads, USUAL.thread_count()),
        **_selection(spec.data) | _interpretation(spec),
        **(_calibration_options(spec.data, spec.calibration) if spec.calibration else {}),
        **model_options(spec.models, folder),
        **vars(replace(spec.quantizing, target=_target(spec))),
        **vars(spec.budget),
    )


def _target(spec: QuantizeSpec) -> float | None:
    is_usual = all(terms_of(model.task).target == spec.quantizing.target for model in spec.models)
    return None if is_usual else spec.quantizing.target


def _location(frames: Frameset) -> str:
    return Origin.to_read(frames.source, frames.name).location


def _selection(scored: Frameset) -> Record:
    return selection_of(scored.source) | ({"frames": scored.spread} if scored.spread else {})


def _interpretation(spec: QuantizeSpec) -> Record:
    both = filter(None, [spec.data, spec.calibration])
    sources = [(one.source, Origin.to_read(one.source, one.name)) for one in both]
    return stated_options(sources, declared(Interpretation))


def _calibration_options(scored: Frameset, calibration: Frameset) -> Record:
    if calibration.spread:
        return {"calibration_frames": calibration.spread}
    window, used = scored.source, calibration.indices
    is_set_aside = calibration.source == window.model_copy(
        update={"start": 0, "frames": None}
    ) and (used[-1] < window.start or used[0] > window.start + scored.indices[-1])
    options: Record = {} if is_set_aside else {"calibration": _location(calibration)}
    # More were asked for than are used, where photos were broken.
    span = range(used[0], used[-1] + 1)
    counts = range(len(used), min(len(span), 2 * len(used)) + 1)
    most = next((n for n in counts if set(used) <= set(first_to_last(span, n))), len(used))
    took_all = 1 < most == len(span)
    # Frames beside the window are taken only if they are a third as many, or as many as asked for.
    is_beside = used[0] < window.start or (
        window.frames is not None and used[0] >= window.start + window.frames
    )
    is_few = is_set_aside and is_beside and 3 * len(used) < len(scored.indices)
    if is_few or not took_all or most > QuantizeRequest.calibration_frames:
        options["calibration_frames"] = most
    return options
