"""What a comparison of loaders comes to, and its charts."""

from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import cast

import plotly.graph_objects as go

from ...base.steps import Record
from ...models.options import runs_on
from ...reports.charts import NEUTRAL, Axis, Bar, Bars
from ...reports.drawing import draw_bars
from ...reports.headline import Headline
from ...reports.html import charts
from ...reports.results import Results, Table, table_of
from ...runs.rows import ok_rows, varying
from ...sources.hub_location import commit_in
from . import VARIANTS
from .headline import loaders_headline
from .rows import SETTING, STAGES, LoaderRow
from .snippet import Data, loader_code, mix_code
from .spec import LoadersSpec, Summary
from .verdict import is_timing_trusted, loaders_verdict, why_not, winner

_PALETTE = (NEUTRAL, "#e8890c", "#c36ad6", "#2f7ed8", "#12a577", "#e5484d")
_STAGE_PALETTE = ("#6b5b95", "#31688e", "#2aa198", "#9bc53d", "#e6b422", "#c9704a")


class LoaderResults(Results[LoadersSpec, LoaderRow]):
    spec_type, row_type = LoadersSpec, LoaderRow

    @property
    def summary(self) -> Summary:
        return cast(Summary, self.run.summary)

    @property
    def verdict(self) -> list[str]:
        return loaders_verdict(self.rows)

    @property
    def headline(self) -> Headline | None:
        skipped = self.summary["material"].get("skipped", []) if self.rows else []
        return loaders_headline(self.rows, self.run.status, len(skipped))

    @property
    def warnings(self) -> list[str]:
        parts = self.summary.get("material"), self.summary.get("model")
        return [*self.spec.warnings, *(note for one in parts if one for note in one["notes"])]

    @property
    def command(self) -> str | None:
        best = winner(self.rows)
        return self.code_of(best) if best else None

    def code_of(self, row: LoaderRow) -> str:
        return loader_code(row, self._data)

    def mix_code(self, mixup: float, cutmix: tuple[float, float], cutmix_off: float) -> str:
        return mix_code(self._data, mixup, cutmix, cutmix_off)

    @property
    def _data(self) -> Data:
        return Data(self.spec, self.summary["material"], self.run.folder)

    def summary_table(self, brief: bool = False) -> Table:
        if brief:
            return _brief_table(ok_rows(self.rows))
        return table_of(
            self.rows,
            _words(SETTING),
            ("bytes_per_batch", "images_per_second", "max_error", "mean_error", "agreement"),
            ("× PIL (95%)", lambda row: "–" if row.speedup is None else row.interval("speedup")),
        )

    def findings(self) -> Record:
        best = winner(self.rows)
        return {
            "best": best and best.record(),
            "code": self.command,
            "timing_trusted": is_timing_trusted(self.rows),
        }

    def conditions(self) -> list[str]:
        spec, lines = self.spec, []
        if commit := spec.source and commit_in(spec.source.location):
            lines.append(f"{spec.name}: hub commit {commit}")
        if model := self.summary.get("model"):
            lines.append(runs_on(model))
        if images := self.summary.get("material"):
            lines.append(f"{images['images']:,} images; fingerprint {images['fingerprint']:.16}")
        task = f"{spec.task} at {spec.size} pixels, {spec.rounds} rounds"
        return [*lines, f"Run {self.run.id}, {task}, one thread in each process"]

    @property
    def source_paths(self) -> list[Path]:
        return [Path(self.spec.source.location)] if self.spec.source else []

    def figures(self) -> dict[str, go.Figure]:
        if not (rows := ok_rows(self.rows)):
            return {}
        stages = stage_chart(rows, winner(rows) or rows[0])
        return {"speed": draw_bars(speed_chart(rows)), "stages": draw_bars(stages)}

    def sections(self) -> Iterator[str]:
        if figures := self.figures():
            yield charts(figures.values())


def _words(setting: Iterable[str]) -> dict[str, Callable[[LoaderRow], object]]:
    return {key.removesuffix("_size"): itemgetter(key) for key in ("variant", *setting)}


def _brief_table(rows: list[LoaderRow]) -> Table:
    best, is_trusted = winner(rows), is_timing_trusted(rows)
    return table_of(
        rows,
        {"": lambda row: "→" if row is best else "", **_words(varying(rows, SETTING))},
        ("images_per_second", "speedup", "mean_error", "agreement"),
        ("why not", lambda row: why_not(row, best, is_trusted)),
    )


def speed_chart(rows: list[LoaderRow]) -> Bars:
    """A group of bars for each setting."""
    bars = [
        Bar(
            row.setting.replace(", ", "\n"),
            row.images_per_second,
            row.variant,
            interval=(row.images_per_second_low, row.images_per_second_high),
        )
        for row in rows
    ]
    colours = dict(zip(VARIANTS, _PALETTE, strict=True))
    return Bars(
        Axis(LoaderRow.measures()["images_per_second"].title), bars, colours, arrangement="group"
    )


def stage_chart(rows: list[LoaderRow], like: LoaderRow) -> Bars:
    """Each variant's time, stage on stage, at that row's batch size."""
    by_variant = {row.variant: row for row in rows if row.batch_size == like.batch_size}
    bars = [
        Bar(name, row[stage], label)
        for name, row in by_variant.items()
        for stage, label in STAGES.items()
        if row[stage] is not None
    ]
    colours = dict(zip(STAGES.values(), _STAGE_PALETTE, strict=True))
    axis = Axis("Time on one core (ms per image)")
    return Bars(axis, bars, colours, horizontal=True, arrangement="stack")
