"""The Bench page's panels. The tradeoff chart picks the row that the others show."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import streamlit as st

from framegauge.core.base.text import markdown_text
from framegauge.core.models.options import FP32
from framegauge.core.reports import drawing
from framegauge.core.runs.rows import measures_in
from framegauge.core.sources.lerobot.recording import is_lerobot
from framegauge.core.studies.compression import charts, details
from framegauge.core.studies.compression.details import region_heatmap, with_landmarks
from framegauge.core.studies.compression.frames import worst_indices
from framegauge.core.studies.compression.limits import LOAD
from framegauge.core.studies.compression.measure.answers import disagreements, load_answers
from framegauge.core.studies.compression.measure.quality import load_errors
from framegauge.core.studies.compression.measure.regions import region_sentence
from framegauge.core.studies.compression.results import Answer, CompressionResults
from framegauge.core.studies.compression.rows import MEASURES, EncodingRow

from ..common.messages import errors_shown
from ..common.plots import panel_heading, show
from ..viewer.mount import run_viewer

PICKED = "picked_row"
_FRAME = "picked_frame"
_SCALES = {"auto": None, "log": True, "linear": False}
_MOST_LINKS = 8


def pick(key: str) -> None:
    st.session_state[PICKED] = key


def panels(
    rows: list[EncodingRow],
    picked: EncodingRow,
    all_rows: list[EncodingRow],
    results: CompressionResults[Any],
    answer: Answer,
) -> None:
    facts = results.source_facts(picked)
    top, bottom = (
        [column.container(gap="xsmall") for column in st.columns(2, border=True)] for _ in range(2)
    )
    with top[0]:
        _tradeoff(rows, picked, results, answer)
    with top[1], errors_shown():
        errors = load_errors(Path(picked.path))
        path, frame = st.session_state.get(_FRAME, (None, 0))
        is_worst = path != picked.path
        frame = facts["start"] + worst_indices(errors, 1)[0] if is_worst else frame
        _frame_diff(results, picked, frame, is_worst)
        with bottom[0]:
            with panel_heading("Error by frame"):
                measure = measure_picker(
                    "Error measure",
                    details.FRAME_MEASURES,
                    "psnr",
                    "frame_measure",
                    hide_label=True,
                )
            timeline = details.error_timeline(errors, picked.codec, facts["start"], measure, frame)
            show(
                drawing.draw_timeline(timeline),
                "errors",
                lambda point: st.session_state.update({_FRAME: (picked.path, int(point["x"]))}),
            )
            st.caption("Click a frame to see its diff.")
    with bottom[1]:
        with panel_heading("Load time"):
            st.caption(markdown_text(picked.label))
        chart = details.latencies(details.siblings(picked, all_rows))
        show(drawing.draw_distributions(chart, max(205, 60 + 24 * len(chart.boxes))), "latency")
        st.caption("One dot a request. The dashed line is PNG's median.")
    st.markdown(f"**Selected:** {markdown_text(results.describe(picked))}.")
    if is_lerobot(facts):
        options, sentence = results.recording_of(picked)
        st.caption(sentence)
        if options:
            st.code(shlex.join(options), language="bash", wrap_lines=True)


def region_panel(rows: list[EncodingRow], picked: EncodingRow) -> None:
    if not (heatmap := region_heatmap([row for row in rows if row.source == picked.source])):
        return
    with st.container(border=True, gap="xsmall"):
        panel_heading("Error by sonar channel, and where the fish are")
        st.markdown(markdown_text(f"{picked.label}: {region_sentence(picked)}"))
        show(drawing.draw_heatmap(heatmap), "regions")
        st.caption("RMSE in levels out of 255. Yellow is best; the smallest encoding is on top.")


def _tradeoff(
    rows: list[EncodingRow], picked: EncodingRow, results: CompressionResults[Any], answer: Answer
) -> None:
    measures, facts = list(measures_in(rows)), results.source_facts(picked)
    limits = answer.limits.get(picked.source, {})
    with panel_heading("Tradeoff"), st.popover("Axes", icon=":material/tune:"):
        y = measure_picker(
            "Up", measures, "depth_rmse" if "depth_rmse" in measures else "psnr", "y"
        )
        log_y = st.segmented_control("Scale up", list(_SCALES), default="auto", required=True)
        across = LOAD if LOAD in limits else "compression_factor"  # so that the limit is seen
        x = measure_picker("Across", measures, across, f"x-{across}")
        log_x = st.segmented_control("Scale across", list(_SCALES), default="auto", required=True)
        st.caption(
            f"{MEASURES[y].label}: {MEASURES[y].help}  \n{MEASURES[x].label}: {MEASURES[x].help}"
        )
    plot = charts.tradeoff(rows, x, y, _SCALES[log_x], _SCALES[log_y])
    plot = with_landmarks(plot, x, y, results.present(picked), results.lerobot_default(picked))
    plot = details.with_limits(plot, x, y, limits, answer.failing)
    show(
        drawing.draw_plot(plot, picked.key, height=305),
        "tradeoff",
        lambda point: pick(point["customdata"][0]),
    )
    about = "Click a point. Pale ones miss a limit; filled ones are not beaten in size, PSNR "
    about += "and load speed at once."
    if picked.camera:
        about += " " + markdown_text(f"The dataset is now {facts['settings'][picked.camera]}.")
    st.caption(about)


def _frame_diff(
    results: CompressionResults[Any], row: EncodingRow, frame: int, is_worst: bool
) -> None:
    with panel_heading(f"Frame diff: frame {frame}{', the worst' if is_worst else ''}"):
        view = {"run": row.run, "source": row.source, "encoding": row.encoding.slug}
        st.page_link(
            "pages/compare.py",
            label="Compare",
            icon=":material/open_in_full:",
            query_params=view | {"frame": str(frame)},
        )
    run_viewer(results, [row], "panel", frame)


def model_effects(results: CompressionResults[Any], picked: EncodingRow) -> None:
    if picked.agreement is None:
        return
    rows = details.scored_rows(results.rows, picked)
    # A click picks the encoding at the precision that the filter lets through.
    shown = {row.path: row.key for row in rows if row.precision == picked.precision}
    twins = {row.key: shown[row.path] for row in rows}
    grid, sizes = (column.container(gap="xsmall") for column in st.columns(2, border=True))
    with grid:
        panel_heading(f"Agreement of {markdown_text(picked.model or '')}")
        heatmap = drawing.draw_heatmap(
            details.agreement_heatmap(rows, results.on_originals(picked))
        )
        show(heatmap, "agreement-grid")
        st.caption(MEASURES["agreement"].help)
    with sizes:
        panel_heading("Agreement against size")
        plot = details.agreement_against_size(rows)
        show(
            drawing.draw_plot(plot, picked.key, max(300, min(heatmap.layout.height, 520))),
            "agreement-size",
            lambda point: pick(twins[point["customdata"][0]]),
        )
        st.caption("Up and to the left is better. Click a point to select its encoding.")
    with st.container(border=True, gap="xsmall"), errors_shown():
        _disagreements(picked, results.source_facts(picked)["start"])


def _disagreements(row: EncodingRow, start: int) -> None:
    precision = row.precision or FP32
    setting = f"{row.label}, {precision}"
    answers = load_answers(Path(row.path), precision)
    panel_heading(f"Where the model changed its mind: {markdown_text(setting)}")
    show(drawing.draw_timeline(details.agreement_timeline(answers, row.codec, start), 170), "minds")
    if not (changed := disagreements(answers)):
        st.caption(f"On none of the {len(answers)} frames scored.")
        return
    view = {"run": row.run, "source": row.source, "encoding": row.encoding.slug}
    with st.container(horizontal=True, gap="xsmall"):
        for one in changed[:_MOST_LINKS]:
            counts = {"lost": one.lost, "invented": one.invented}
            what = "".join(f", {count} {word}" for word, count in counts.items() if count)
            st.page_link(
                "pages/compare.py",
                label=f"Frame {start + one.frame}: {one.agreement:.2f}{what}",
                icon=":material/open_in_full:",
                query_params=view | {"precision": precision, "frame": str(start + one.frame)},
            )


def measure_picker(
    label: str, measures: Sequence[str], first: str, key: str, *, hide_label: bool = False
) -> str:
    return st.selectbox(
        label,
        measures,
        measures.index(first),
        format_func=lambda name: MEASURES[name].title,
        key=key,
        label_visibility="collapsed" if hide_label else "visible",
        width="stretch" if hide_label else 260,
    )
