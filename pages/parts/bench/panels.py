"""The Bench page's four panels. The tradeoff chart picks the row that the others show."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.models.options import FP32
from framegauge.core.reports import drawing
from framegauge.core.runs.rows import measures_in, ok_rows
from framegauge.core.runs.store import list_runs
from framegauge.core.sources.lerobot.recording import is_lerobot
from framegauge.core.studies.compression import details
from framegauge.core.studies.compression.frames import worst_indices
from framegauge.core.studies.compression.limits import DEPTH_RMSE, LOAD, PROBE
from framegauge.core.studies.compression.measure.answers import load_answers
from framegauge.core.studies.compression.measure.quality import load_errors
from framegauge.core.studies.compression.probe.belief import STAND_IN
from framegauge.core.studies.compression.results import Answer, CompressionResults
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.studies.compression.spec import RecommendSpec
from framegauge.core.video.sizes import size_label

from ..common import place
from ..common.messages import errors_shown, page_text
from ..common.plots import Slot, mark_point, panel, panel_heading, show
from ..common.widgets import code_block
from ..viewer.mount import run_viewer
from . import view
from .apply import apply_menu
from .effects import compare_link, model_effects, region_panel
from .filters import short_name

_SCALES = {"auto": None, "log": True, "linear": False}
_FRAME_MEASURES = dict(zip(details.FRAME_MEASURES, ("PSNR", "RMSE", "Largest"), strict=True))
_LARGE_PX, _SMALL_PX = 290, 125  # at least; bench.css makes them grow with the window


class Shown(NamedTuple):
    results: CompressionResults[Any]
    overlaid: CompressionResults[Any] | None
    rows: list[EncodingRow]  # of both, as far as the filters let them through
    answer: Answer

    @property
    def all_rows(self) -> list[EncodingRow]:
        return self.results.rows + (self.overlaid.rows if self.overlaid else [])

    def owner(self, row: EncodingRow) -> CompressionResults[Any]:
        return self.overlaid if self.overlaid and row.run == self.overlaid.run.id else self.results


def panels(shown: Shown, applying: Slot) -> None:
    with st.container(key="panels", gap="xsmall"):
        columns = *st.columns(2), *st.columns(2)
        names = "tradeoff", "diff", "errors", "latency"
        tradeoff, *others = (panel(*pair) for pair in zip(columns, names, strict=True))
    with tradeoff:
        _tradeoff(shown)
    _selection(shown, others, applying)


def _tradeoff(shown: Shown) -> None:
    rows = ok_rows(shown.rows)
    known = measures_in(rows)
    measures, limits = list(known), shown.answer.limits.get(rows[0].source, {})
    up = DEPTH_RMSE if DEPTH_RMSE in measures else "psnr"
    up = "agreement" if "agreement" in measures and rows[0].terms.is_count else up
    up = PROBE if PROBE in measures else up
    spec = shown.results.spec
    is_about_speed = LOAD in limits or (isinstance(spec, RecommendSpec) and spec.wants_speed)
    across = LOAD if is_about_speed else "compression_factor"
    style = {"format_func": lambda name: known[name].title, "width": 260}
    heading = panel_heading("Tradeoff", "Click a point to see it in the other panels")
    with heading, st.popover("Axes", icon=":material/tune:", type="tertiary"):
        y = place.select("Up", view.UP, measures, up, **style)
        log_y = st.segmented_control("Scale up", list(_SCALES), default="auto", required=True)
        x = place.select("Across", view.ACROSS, measures, across, **style)
        log_x = st.segmented_control("Scale across", list(_SCALES), default="auto", required=True)
        st.caption("  \n".join(f"{known[one].label}: {known[one].help}" for one in (y, x)))
    other = shown.overlaid
    plot = shown.results.tradeoff_plot(
        rows,
        shown.answer,
        x,
        y,
        (_SCALES[log_x], _SCALES[log_y]),
        {other.run.id: short_name(other.run)} if other else {},
    )
    st.fragment(show)(drawing.draw_plot(plot, height=_LARGE_PX), "tradeoff", pick_point)
    if PROBE in (x, y):
        st.caption(STAND_IN)


def pick_point(point: dict[str, Any]) -> None:
    view.pick(point["customdata"][0])


@st.fragment(key=view.SELECTION)
def _selection(shown: Shown, slots: Sequence[Slot], applying: Slot) -> None:
    """All that depends on the selected row and frame. The three panels go out first."""
    rows, (diff, errors, latency) = ok_rows(shown.rows), slots
    named = next((row for row in rows if row.key == place.one_of(view.POINT)), None)
    row = named or shown.answer.first_among(rows)
    results = shown.owner(row)
    if results.run.id not in (run.id for run in list_runs()):  # another tab has deleted it
        st.rerun()
    with diff, errors_shown():
        _frame_panels(results, row, place.number(view.FRAME) if named else None, errors)
    with latency:
        panel_heading("Load time", "One dot a request; the dashed line is PNG's median")
        chart = details.latencies(details.siblings(row, results.rows))
        height = max(_SMALL_PX, 50 + 18 * len(chart.boxes))
        show(drawing.draw_distributions(chart, height), "latency")
    with st.container(gap="xsmall"):
        mark_point(row.key, {name: place.one_of(name) for name in (view.POINT, view.FRAME)})
        _describe(results, row, is_overlaid=results is not shown.results)
        model_effects(results, row, shown.answer.limits.get(row.source, {}))
        region_panel(rows, row)
    with applying:
        apply_menu(results, shown.answer if results is shown.results else results.answer, row)


def _frame_panels(
    results: CompressionResults[Any], row: EncodingRow, frame: int | None, below: Slot
) -> None:
    errors, start = load_errors(Path(row.path)), results.source_facts(row)["start"]
    worst, which = start + worst_indices(errors, 1)[0], ", the worst"
    if row.terms.is_count and row.agreement is not None:
        answers = load_answers(Path(row.path), row.precision or FP32)
        worst, which = start + max(answers, key=lambda one: one.cost).frame, ", the model's worst"
    if frame is None or not start <= frame < start + row.frames:
        frame = worst
    seen = f", at {size_label(row.train_size)}" if row.train_size else ""
    with panel_heading("Frame diff", f"Frame {frame}{which if frame == worst else ''}{seen}"):
        compare_link("Compare", row, frame)
    run_viewer(results, [row], "panel", frame)
    usual = "psnr" if row.depth_rmse is None else "rmse"
    with below:
        with panel_heading("Error by frame", "Click a frame"):
            measure = st.segmented_control(
                "Error measure",
                _FRAME_MEASURES,
                format_func=_FRAME_MEASURES.__getitem__,
                default=usual,
                required=True,
                key=f"frame-measure-{usual}",
                label_visibility="collapsed",
            )
        timeline = details.error_timeline(errors, row.codec, start, measure, frame)
        figure = drawing.draw_timeline(timeline, _SMALL_PX)
        show(figure, "errors", lambda point: view.pick(row.key, int(point["x"])))


def _describe(results: CompressionResults[Any], row: EncodingRow, is_overlaid: bool) -> None:
    whose = ", of the overlaid run" if is_overlaid else ""
    st.markdown(f"**Selected{whose}:** {page_text(results.describe(row))}.")
    if is_lerobot(facts := results.source_facts(row)):
        options, sentence = results.recording_of(row)
        with st.expander("Record like this in LeRobot", type="compact"):
            now = f"The dataset is now {facts['settings'][row.camera or '']}."
            st.caption(f"{markdown_text(now)} {sentence}")
            if options:
                code_block(shlex.join(options), "bash")
