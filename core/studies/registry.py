"""The kinds of study that a worker can run."""

from collections.abc import Iterator

from ..base.events import Event, Record
from .recommend import RecommendSpec, run_recommend
from .stages import Bench
from .sweep import SweepSpec, run_sweep

Spec = SweepSpec | RecommendSpec


def events_of(stored_spec: Record, bench: Bench) -> Iterator[Event]:
    if stored_spec["kind"] == "recommend":
        return run_recommend(RecommendSpec.model_validate(stored_spec), bench)
    return run_sweep(SweepSpec.model_validate(stored_spec), bench)
