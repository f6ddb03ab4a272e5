"""The Bench page's four panels. The tradeoff chart picks the row that the other three show."""

import shlex
from pathlib import Path

import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.charts import details, drawing, tradeoffs
from framegauge.core.charts.datasets import with_landmarks
from framegauge.core.charts.regions import region_heatmap
from framegauge.core.runs.results_sweep import SweepResults
from framegauge.core.studies.columns import MEASURES, encoding_of
from framegauge.core.studies.quality import load_errors
from framegauge.core.studies.regions import region_sentence
from framegauge.core.studies.verdict import describe_row

from .frame_viewer import frame_viewer, run_panes, run_sonar
from .messages import errors_shown
from .plots import measure_picker, panel_heading, show

PICKED = "picked_row"
_FRAME = "picked_frame"
_SCALES = {"auto": None, "log": True, "linear": False}


def pick(key: str) -> None:
    st.session_state[PICKED] = key


def panels(
    rows: list[Record], picked: Record, all_rows: list[Record], results: SweepResults
) -> None:
    facts = results.source_facts(picked)
    top, bottom = (
        [column.container(gap="xsmall") for column in st.columns(2, border=True)] for _ in range(2)
    )
    with top[0]:
        _tradeoff(rows, picked, results)
    with top[1], errors_shown():
        errors = load_errors(Path(picked["path"]))
        path, frame = st.session_state.get(_FRAME, (None, 0))
        is_worst = path != picked["path"]
        frame = facts["start"] + details.worst_frames(errors, 1)[0] if is_worst else frame
        _frame_diff(picked, facts, frame, is_worst)
        with bottom[0]:
            with panel_heading("Error by frame"):
                measure = measure_picker(
                    "Error measure",
                    details.FRAME_MEASURES,
                    "psnr",
                    "frame_measure",
                    hide_label=True,
                )
            timeline = details.error_timeline(
                errors, picked["codec"], facts["start"], measure, frame
            )
            show(
                drawing.draw_timeline(timeline),
                "errors",
                lambda point: st.session_state.update({_FRAME: (picked["path"], int(point["x"]))}),
            )
            st.caption("Click a frame to see its diff.")
    with bottom[1]:
        with panel_heading("Load time"):
            st.caption(markdown_text(encoding_of(picked).label))
        chart = details.latencies(details.siblings(picked, all_rows))
        show(drawing.draw_distributions(chart, max(205, 60 + 24 * len(chart.boxes))), "latency")
        st.caption("One dot a request, on one thread. The dashed line is PNG's median.")
    st.markdown(f"**Selected:** {markdown_text(describe_row(picked))}.")
    if picked["camera"]:
        options, sentence = results.recording_of(picked)
        st.caption(sentence)
        if options:
            st.code(shlex.join(options), language="bash", wrap_lines=True)


def region_panel(rows: list[Record], picked: Record) -> None:
    if not (heatmap := region_heatmap([row for row in rows if row["source"] == picked["source"]])):
        return
    with st.container(border=True, gap="xsmall"):
        panel_heading("Error by sonar channel, and where the fish are")
        st.markdown(markdown_text(f"{encoding_of(picked).label}: {region_sentence(picked)}"))
        show(drawing.draw_heatmap(heatmap), "regions")
        st.caption("RMSE in levels out of 255. Yellow is best; the smallest encoding is on top.")


def _tradeoff(rows: list[Record], picked: Record, results: SweepResults) -> None:
    measures, facts = tradeoffs.measures_in(rows), results.source_facts(picked)
    with panel_heading("Tradeoff"), st.popover("Axes", icon=":material/tune:"):
        y = measure_picker("Up", measures, "psnr", "y")
        log_y = st.segmented_control("Scale up", list(_SCALES), default="auto", required=True)
        x = measure_picker("Across", measures, "compression_factor", "x")
        log_x = st.segmented_control("Scale across", list(_SCALES), default="auto", required=True)
        st.caption(
            f"{MEASURES[y].label}: {MEASURES[y].help}  \n{MEASURES[x].label}: {MEASURES[x].help}"
        )
    plot = tradeoffs.tradeoff(rows, x, y, _SCALES[log_x], _SCALES[log_y])
    if picked["camera"]:
        plot = with_landmarks(plot, x, y, facts, results.lerobot_default(picked))
    show(
        drawing.draw_plot(plot, picked["key"], height=305),
        "tradeoff",
        lambda point: pick(point["customdata"][0]),
    )
    present = (
        f" The dataset is now {facts['settings'][facts['camera']]}." if facts["camera"] else ""
    )
    about = "Click a point. Filled ones are not beaten in size, PSNR and load speed at once."
    st.caption(about + (present and f" {markdown_text(present)}"))


def _frame_diff(row: Record, facts: Record, frame: int, is_worst: bool) -> None:
    with panel_heading(f"Frame diff: frame {frame}{', the worst' if is_worst else ''}"):
        view = {"run": row["run"], "source": row["source"], "encoding": encoding_of(row).slug}
        st.page_link(
            "pages/compare.py",
            label="Compare",
            icon=":material/open_in_full:",
            query_params=view | {"frame": str(frame)},
        )
    frame_viewer(
        run_panes([row], facts),
        layout="panel",
        start=facts["start"],
        count=facts["frames"],
        fps=facts["fps"],
        frame=frame,
        sonar=run_sonar(row, facts),
    )
