"""The charts of a comparison of loaders."""

from ..base.events import Record
from ..studies.loaders.columns import MEASURES, STAGES, VARIANTS
from ..studies.loaders.verdict import setting_label
from .records import NEUTRAL, Axis, Bar, Bars

_PALETTE = (NEUTRAL, "#e8890c", "#c36ad6", "#2f7ed8", "#12a577", "#e5484d")
_STAGE_PALETTE = ("#6b5b95", "#31688e", "#2aa198", "#9bc53d", "#e6b422", "#c9704a")


def speeds(rows: list[Record]) -> Bars:
    """A group of bars for each setting."""
    bars = [
        Bar(
            setting_label(row).replace(", ", "\n"),
            row["images_per_second"],
            row["variant"],
            interval=(row["images_per_second_low"], row["images_per_second_high"]),
        )
        for row in rows
    ]
    colours = dict(zip(VARIANTS, _PALETTE, strict=True))
    return Bars(Axis(MEASURES["images_per_second"].title), bars, colours, arrangement="group")


def stages(rows: list[Record], like: Record) -> Bars:
    """Each variant's time, stage on stage, at that row's batch size."""
    by_variant = {row["variant"]: row for row in rows if row["batch_size"] == like["batch_size"]}
    bars = [
        Bar(name, row[stage], label)
        for name, row in by_variant.items()
        for stage, label in STAGES.items()
        if row[stage] is not None
    ]
    colours = dict(zip(STAGES.values(), _STAGE_PALETTE, strict=True))
    axis = Axis("Time on one core (ms per image)")
    return Bars(axis, bars, colours, horizontal=True, arrangement="stack")
