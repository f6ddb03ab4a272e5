"""The kinds of study that a worker can run."""

from collections.abc import Iterator

from ..base.events import Event, Record
from .stages import Bench
from .sweep import SweepSpec, run_sweep

Spec = SweepSpec


def events_of(stored_spec: Record, bench: Bench) -> Iterator[Event]:
    return run_sweep(SweepSpec.model_validate(stored_spec), bench)
