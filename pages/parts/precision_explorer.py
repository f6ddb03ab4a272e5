"""One run on the Models page: its verdict, its charts, and each variant up close."""

from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.base.text import counted, markdown_text
from framegauge.core.charts import drawing, precisions
from framegauge.core.runs.results_precision import PrecisionResults
from framegauge.core.runs.store import Run
from framegauge.core.runs.summary import provenance
from framegauge.core.studies.columns import ok_rows
from framegauge.core.studies.precision_columns import CALIBRATION_SHEET, MEASURES
from framegauge.core.studies.precision_verdict import case_caption, case_pictures

from . import messages
from .plots import panel_heading, show
from .run_state import (
    precision_results,
    run_heading,
    run_progress,
)
from .tables import measure_columns, with_interval

_VARIANT = "variant"
_TABS = ("Worst cases", "Layer sensitivity", "Drift by joint", "Calibration images")


def precision_explorer(run: Run) -> None:
    results = precision_results(run)
    run_heading(results.run)
    with st.container():  # one slot however much it holds, so the charts below keep their state
        run_progress(results)
        for sentence in results.verdict:
            st.markdown(f"**{markdown_text(sentence)}**")
        messages.notes(results.warnings)
        for row in results.rows:
            if row["status"] != "ok":
                messages.warning(f"{results.label(row)} could not be measured. {row['error']}")
    if rows := ok_rows(results.rows):
        _table(rows)
        _charts(rows)
        _up_close(results, rows)
    with st.expander("Measured on", type="compact"):
        st.text("\n".join(provenance(run)))


def _table(rows: list[Record]) -> None:
    present = [name for name in MEASURES if any(row[name] is not None for row in rows)]
    where = ["provider", "threads", "provider_why"]
    table = pd.DataFrame(rows, columns=["model", "precision", *present, *where])
    columns = measure_columns({name: MEASURES[name] for name in present})
    for name in {"speedup", "ap"}.intersection(present):
        with_interval(table, columns, rows, name, MEASURES[name])
    columns |= {
        key: st.column_config.TextColumn(key.capitalize(), pinned=True)
        for key in ("model", "precision")
    }
    columns["provider_why"] = st.column_config.TextColumn("Why on the CPU")
    st.dataframe(table, column_config=columns, hide_index=True, placeholder="–", height="content")


def _charts(rows: list[Record]) -> None:
    timed = [row for row in rows if row["latency_ms"] is not None]
    height = 70 + 24 * max(4, len(rows))
    accuracy, right = (one.container(gap="xsmall") for one in st.columns(2, border=True))
    latency, size = right.container(gap="xsmall"), right.container(gap="xsmall")
    with accuracy:
        measures = ["agreement", *(["ap"] if any(row["ap"] is not None for row in rows) else [])]
        with panel_heading("Accuracy against latency"):
            measure = len(measures) > 1 and st.toggle("AP", help=MEASURES["ap"].help)
        if timed:
            plot = precisions.accuracy_against_latency(timed, measures[measure])
            show(drawing.draw_plot(plot, height=2 * height + 50), "accuracy")
        st.caption(
            "Up and to the left is better." if timed else "Variants are timed together, last."
        )
    with latency:
        panel_heading("Latency")
        if timed:
            fewest = counted(min(row["timed_runs"] for row in timed), "run")
            show(drawing.draw_distributions(precisions.latencies(timed), height), "model-latency")
            st.caption(f"The networks alone, {fewest} or more each.")
    with size:
        panel_heading("Size")
        show(drawing.draw_bars(precisions.sizes(rows), height), "sizes")


def _up_close(results: PrecisionResults, rows: list[Record]) -> None:
    by_label = {results.label(row): row for row in rows}
    first = next(
        (place for place, row in enumerate(rows) if row["precision"] == "int8"), len(rows) - 1
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row = by_label[
            st.selectbox(
                "Variant",
                list(by_label),
                first,
                key=f"{_VARIANT}-{results.run.id}-{first}",
                width=340,
            )
        ]
        st.download_button(
            "Download as ONNX",
            partial(_zipped, row),
            f"{row['model']}-{row['precision']}.zip",
            icon=":material/download:",
            help="With its usage text.",
            on_click="ignore",
            disabled=not Path(row["path"]).exists(),
        )
        if row["joint_drift"] and st.button(
            "Try it on the Pose page", icon=":material/accessibility_new:"
        ):
            st.session_state.update(use_model=row["model"], use_precision=row["precision"])
            st.switch_page("pages/pose.py")
    worst, layers, joints, calibration = st.tabs(_TABS, key="variant_tab", on_change="rerun")
    if worst.open:
        with worst:
            _gallery(row)
    elif layers.open:
        with layers:
            _sensitivity(row)
    elif joints.open and row["joint_drift"]:
        with joints:
            show(drawing.draw_bars(precisions.joint_drift(row)), "joint-drift")
            st.caption("The mean distance from FP32's joint, over people that both found.")
    elif joints.open:
        joints.info("This needs a pose model that found somebody.")
    elif (sheet := results.run.folder / CALIBRATION_SHEET).exists():
        used = results.run.spec["calibration"]
        calibration.image(sheet)
        calibration.caption(
            markdown_text(f"Some of the {len(used['indices'])} frames of {used['name']}.")
        )
    else:
        is_gone = results.run.spec["calibration"]
        calibration.info("These images are gone." if is_gone else "Only INT8 is calibrated.")


def _gallery(row: Record) -> None:
    if not (cases := row["samples"].get("worst")):
        st.info("Nothing differs from FP32 here. Choose another variant.")
        return
    for start in range(0, len(cases), 2):
        for cell, case in zip(st.columns(2, border=True), cases[start : start + 2], strict=False):
            cell.markdown(markdown_text(case_caption(case)))
            if not (pictures := case_pictures(row, case).items()):
                cell.caption("Its pictures are gone.")
            for column, (side, path) in zip(cell.columns(2, gap="xsmall"), pictures, strict=False):
                column.image(path, side, width="stretch")


def _sensitivity(row: Record) -> None:
    if not (layers := row["samples"]["recipe"].get("layers")):
        st.info("Layers are probed for int8 only. Choose that variant.")
        return
    share = (
        ""
        if row["int8_share"] is None
        else f" {row['int8_share']:.0%} of the convolution work is 8-bit."
    )
    st.markdown(
        f"{row['float_layers']} of {counted(len(layers), 'layer')} stay in float.{share} "
        f"On the calibration frames, agreement is {row['samples']['recipe']['agreement']:.3f}."
    )
    show(drawing.draw_bars(precisions.sensitivity(layers), 320), "sensitivity")
    st.caption(
        "How far each layer moves the model's output when it alone is 8-bit. Point for its name."
    )


def _zipped(row: Record) -> bytes:
    from framegauge.core.models.shipping import zipped_variant  # ONNX Runtime is slow to import

    return zipped_variant(Path(row["path"]).parent, row["model"])
