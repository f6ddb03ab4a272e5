"""A row of a comparison of loaders: one variant with one setting."""

from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from ...base.text import counted
from ...metrics.intervals import median_interval
from ...metrics.timing import ratio
from ...runs.rows import Measure, Row, column, samples
from . import LEROBOT, LEROBOT_LIKE, REFERENCE, SAMPLE_VARIANTS

SETTING = ("workers", "batch_size", "instances")
_OF_SAMPLES: dict[str, dict[str, Any]] = {  # how measures read there
    "images_per_second": {"label": "Pictures", "help": "Samples a second, times the cameras."},
    "speedup": {
        "unit": "× LeRobot",
        "brief": "× LeRobot",
        "help": "Over LeRobot's way with the same setting.",
    },
}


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
    samples_per_second: float | None = column(Measure("Speed", "samples/s", ",.0f",
        "Whole samples of all instances, up to a collated batch.", better="higher",
        brief="samples/s"))
    samples_per_second_low: float | None = column()
    samples_per_second_high: float | None = column()
    # fmt: on

    rates: list[float] = samples("images_per_second")  # one for each round
    was_busy: bool = samples("was_busy", bool)  # the machine, while this was timed

    @property
    def is_of_samples(self) -> bool:
        return self.variant in SAMPLE_VARIANTS

    @property
    def is_baseline(self) -> bool:
        return self.variant in (REFERENCE, LEROBOT, LEROBOT_LIKE)

    @property
    def speed(self) -> str:
        """The column that says it."""
        return "samples_per_second" if self.is_of_samples else "images_per_second"

    def measure(self, name: str) -> Measure:
        wording = _OF_SAMPLES.get(name, {}) if self.is_of_samples else {}
        return super().measure(name)._replace(**wording)

    @property
    def setting(self) -> str:
        instances = f", {self.instances} instances" if self.instances > 1 else ""
        return f"{counted(self.workers, 'worker')}, batches of {self.batch_size}{instances}"

    @property
    def label(self) -> str:
        return f"{self.variant}, {self.setting}"

    @property
    def gist(self) -> str:
        return f"{self[self.speed]:,.0f} {self.speed.partition('_')[0]} a second"


def with_speed(
    row: LoaderRow, rates: dict[str, list[float]], baseline: str, cameras: int = 1
) -> LoaderRow:
    """`rates` are each variant's samples a second, round by round."""
    own = rates[row.variant]
    speeds = dict(zip(("", "_low", "_high"), (median(own), *median_interval(own)), strict=True))
    columns: dict[str, Any] = {f"images_per_second{end}": cameras * speeds[end] for end in speeds}
    if row.is_of_samples:
        columns |= {f"samples_per_second{end}": speeds[end] for end in speeds}
    if baseline in rates:
        gain = ratio(own, rates[baseline])
        columns |= {"speedup": gain.value, "speedup_low": gain.low, "speedup_high": gain.high}
    return replace(row, rates=[cameras * rate for rate in own], **columns)


STAGES = {name: one.label for name, one in LoaderRow.measures().items() if name.endswith("_ms")}
