"""What a comparison of loaders comes to, and its charts."""

import shlex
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
from ...runs.repeating import Origin
from ...runs.rows import ok_rows, varying
from ...sources.hub_location import commit_in
from ...video.sizes import size_label, size_text
from . import SAMPLE_VARIANTS, VARIANTS
from .headline import loaders_headline
from .rows import SETTING, STAGES, LoaderRow
from .sample_verdict import samples_verdict, storage_hint
from .snippet import Data, loader_code, mix_code, samples_code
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
        return (samples_verdict if self.spec.train_wh else loaders_verdict)(self.rows)

    @property
    def storage_advice(self) -> tuple[str, str] | None:
        """Why another stored size may pay, and the command that finds out."""
        facts, source, size_wh = (
            self.summary.get("sample_set"),
            self.spec.source,
            self.spec.train_wh,
        )
        if not (facts and source and size_wh and (hint := storage_hint(facts, size_wh))):
            return None
        location = Origin.of(source, self.spec.name).location
        command = ["framegauge", "recommend", location, "--train-size", size_text(size_wh)]
        return f"{hint} This finds out:", shlex.join(command)

    @property
    def tip(self) -> str | None:
        return "\n".join(self.storage_advice or ()) or None

    @property
    def headline(self) -> Headline | None:
        skipped = images.get("skipped", []) if (images := self.summary.get("material")) else []
        return loaders_headline(self.rows, self.run.status, len(skipped))

    @property
    def warnings(self) -> list[str]:
        parts = (
            self.summary.get("material"),
            self.summary.get("sample_set"),
            self.summary.get("model"),
        )
        return [*self.spec.warnings, *(note for one in parts if one for note in one["notes"])]

    @property
    def command(self) -> str | None:
        best = winner(self.rows)
        return self.code_of(best) if best else None

    def code_of(self, row: LoaderRow) -> str:
        if self.spec.train_wh:
            return samples_code(row, self.spec, self.summary["sample_set"])
        return loader_code(row, self._data)

    def mix_code(self, mixup: float, cutmix: tuple[float, float], cutmix_off: float) -> str:
        return mix_code(self._data, mixup, cutmix, cutmix_off)

    @property
    def _data(self) -> Data:
        return Data(self.spec, self.summary["material"], self.run.folder)

    def summary_table(self, brief: bool = False) -> Table:
        if brief:
            return _brief_table(ok_rows(self.rows))
        speed, gain = ("samples", "LeRobot") if self.spec.train_wh else ("images", "PIL")
        return table_of(
            self.rows,
            _words(SETTING),
            ("bytes_per_batch", f"{speed}_per_second", "max_error", "mean_error", "agreement"),
            (f"× {gain} (95%)", lambda row: row.interval("speedup") if row.speedup else "–"),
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
        if facts := self.summary.get("sample_set"):
            lines.append(f"{facts['samples']:,} samples; fingerprint {facts['fingerprint']:.16}")
        task = f"{spec.task} at {spec.size} pixels"
        task = f"whole samples at {size_label(spec.train_wh)}" if spec.train_wh else task
        threads = "PyTorch on one thread" if spec.train_wh else "one thread in each process"
        return [*lines, f"Run {self.run.id}, {task}, {spec.rounds} rounds, {threads}"]

    @property
    def source_paths(self) -> list[Path]:
        return [Path(self.spec.source.location)] if self.spec.source else []

    def figures(self) -> dict[str, go.Figure]:
        if not (rows := ok_rows(self.rows)):
            return {}
        if self.spec.train_wh:
            return {"speed": draw_bars(speed_chart(rows))}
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
        (*(row.speed for row in rows[:1]), "speedup", "mean_error", "agreement"),
        ("why not", lambda row: why_not(row, best, is_trusted)),
    )


def speed_chart(rows: list[LoaderRow]) -> Bars:
    """A group of bars for each setting."""
    bars = [
        Bar(
            row.setting.replace(", ", "\n"),
            row[row.speed],
            row.variant,
            interval=(row[f"{row.speed}_low"], row[f"{row.speed}_high"]),
        )
        for row in rows
    ]
    colours = dict(zip(VARIANTS, _PALETTE, strict=True))
    colours |= dict(zip(SAMPLE_VARIANTS, (NEUTRAL, NEUTRAL, "#2f7ed8"), strict=True))
    return Bars(Axis(rows[0].measure(rows[0].speed).title), bars, colours, arrangement="group")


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
