"""What a comparison of precisions is to do."""

from typing import Literal

from ...metrics.sampling import first_to_last
from ...models.options import Quantizing
from ...runs.spec import Frozen, Spec
from ...sources.source import Source, SourceSpec
from ..model_spec import ModelSpec
from . import TimeBudget

CALIBRATION_SHEET = "calibration.jpg"  # in the run's folder


class Frameset(Frozen):
    name: str
    source: SourceSpec
    indices: tuple[int, ...]  # into the source's window

    @classmethod
    def of(cls, source: Source, among: range, most: int | None = None) -> "Frameset":
        return cls(name=source.name, source=source.spec, indices=tuple(first_to_last(among, most)))


class QuantizeSpec(Spec):
    kind: Literal["quantize"] = "quantize"
    models: tuple[ModelSpec, ...]
    precisions: tuple[str, ...]
    data: Frameset
    calibration: Frameset | None
    labels: str | None
    quantizing: Quantizing
    budget: TimeBudget
    provider: str
    threads: int
    batch_size: int

    @property
    def title(self) -> str:
        return f"precisions of {', '.join(one.name for one in self.models)} on {self.data.name}"
