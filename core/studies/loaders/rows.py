"""A row of a comparison of loaders: one variant with one setting."""

from dataclasses import dataclass
from typing import Any

from ...base.text import counted
from ...runs.rows import Measure, Row, column, samples

SETTING = ("workers", "batch_size", "instances")


def _stage(label: str) -> Any:
    return column(Measure(label, "ms per image", ".2f", "On one core.", rank=3))


@dataclass(frozen=True, kw_only=True)
class LoaderRow(Row):
    # fmt: off
    variant: str = column()
    workers: int = column()
    batch_size: int = column()
    instances: int = column()
    status: str = column()
    error: str | None = column()
    path: str = column()
    device: str = column()
    images: int = column()
    images_per_second: float = column(Measure("Speed", "images/s", ",.0f",
        "Of all instances, up to a normalised batch.", better="higher", brief="images/s"))
    images_per_second_low: float = column()
    images_per_second_high: float = column()
    speedup: float | None = column(Measure("Gain", "× PIL", ".2f",
        "Over torchvision-pil with the same setting.", better="higher", brief="× PIL"))
    speedup_low: float | None = column()
    speedup_high: float | None = column()
    bytes_per_batch: int = column(Measure("Batch", "bytes", ",.0f",
        "What goes from the loader to the model's device.", rank=2, brief="size"))
    max_error: int = column(Measure("Largest error", "levels", ".0f",
        "Of any pixel against the reference, out of 255.", rank=1, brief="max error",
        brief_format="d"))
    mean_error: float = column(Measure("Mean error", "levels", ".2f",
        "Against the reference.", rank=1, brief="mean error"))
    agreement: float | None = column(Measure("Agreement", "", ".3f",
        "Mean cosine of resnet18's features and the reference's.", better="higher",
        brief="agreement"))
    read_ms: float | None = _stage("Read")
    decode_ms: float | None = _stage("Decode")
    resize_ms: float | None = _stage("Resize")
    normalize_ms: float | None = _stage("Normalise")
    collate_ms: float | None = _stage("Collate")
    copy_ms: float | None = _stage("Copy to GPU")
    # fmt: on

    rates: list[float] = samples("images_per_second")  # one for each round
    was_busy: bool = samples("was_busy", bool)  # the machine, while this was timed

    @property
    def setting(self) -> str:
        instances = f", {self.instances} instances" if self.instances > 1 else ""
        return f"{counted(self.workers, 'worker')}, batches of {self.batch_size}{instances}"

    @property
    def label(self) -> str:
        return f"{self.variant}, {self.setting}"

    @property
    def gist(self) -> str:
        return f"{self.images_per_second:,.0f} images a second"


STAGES = {name: one.label for name, one in LoaderRow.measures().items() if name.endswith("_ms")}
