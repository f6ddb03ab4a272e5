"""One run on the Models page: its verdict, its charts, and each variant up close."""

from functools import partial
from pathlib import Path

import streamlit as st

from framegauge.core.base.text import counted, markdown_text
from framegauge.core.metrics.contention import TOO_NOISY
from framegauge.core.reports import drawing
from framegauge.core.runs.rows import measures_in, ok_rows
from framegauge.core.runs.store import Run
from framegauge.core.studies.precision import charts
from framegauge.core.studies.precision.results import PrecisionResults
from framegauge.core.studies.precision.rows import MEASURES, VariantRow, timed_rows
from framegauge.core.studies.precision.spec import CALIBRATION_SHEET
from framegauge.core.studies.precision.verdict import case_caption, case_pictures

from ..common import messages
from ..common.place import go_to
from ..common.plots import measures_table, panel_heading, show
from ..common.runs import cached_results, measured_on, run_heading
from ..common.status import run_progress

_VARIANT = "variant"
_TABS = ("Worst cases", "Layer sensitivity", "Drift by joint", "Calibration images")


def precision_explorer(run: Run, title_row: st.delta_generator.DeltaGenerator) -> None:
    results = cached_results(run, PrecisionResults)
    run_heading(results.run, title_row)
    with st.container():  # one slot however much it holds, so the charts below keep their state
        run_progress(results)
        for sentence in results.verdict:
            if sentence == TOO_NOISY:
                messages.warning(sentence)
            else:
                st.markdown(f"**{markdown_text(sentence)}**")
        messages.notes(results.warnings)
        for row in results.rows:
            if row.status != "ok":
                messages.warning(f"{row.label} could not be measured. {row.error}")
    if rows := ok_rows(results.rows):
        _table(rows)
        _charts(rows)
        _up_close(results, rows)
    measured_on(results)


def _table(rows: list[VariantRow]) -> None:
    where = ["provider", "threads", "provider_why"]
    table, columns = measures_table(rows, ["model", "precision", *measures_in(rows), *where])
    columns |= {
        key: st.column_config.TextColumn(key.capitalize(), pinned=True)
        for key in ("model", "precision")
    }
    columns["provider_why"] = st.column_config.TextColumn("Why on the CPU")
    st.dataframe(table, column_config=columns, hide_index=True, placeholder="–", height="content")


def _charts(rows: list[VariantRow]) -> None:
    timed = timed_rows(rows)
    height = 70 + 24 * max(4, len(rows))
    accuracy, right = (one.container(gap="xsmall") for one in st.columns(2, border=True))
    latency, size = right.container(gap="xsmall"), right.container(gap="xsmall")
    with accuracy:
        measures = ["agreement", *(["ap"] if any(row.ap is not None for row in rows) else [])]
        with panel_heading("Accuracy against latency"):
            measure = len(measures) > 1 and st.toggle("AP", help=MEASURES["ap"].help)
        if timed:
            plot = charts.accuracy_against_latency(timed, measures[measure])
            show(drawing.draw_plot(plot, height=2 * height + 50), "accuracy")
        st.caption(
            "Up and to the left is better." if timed else "Variants are timed together, last."
        )
    with latency:
        panel_heading("Latency")
        if timed:
            fewest = counted(min(row.timed_runs for row in timed), "run")
            show(drawing.draw_distributions(charts.latencies(timed), height), "model-latency")
            st.caption(f"The networks alone, {fewest} or more each.")
    with size:
        panel_heading("Size")
        show(drawing.draw_bars(charts.sizes(rows), height), "sizes")


def _up_close(results: PrecisionResults, rows: list[VariantRow]) -> None:
    by_label = {row.label: row for row in rows}
    first = next(
        (place for place, row in enumerate(rows) if row.precision == "int8"), len(rows) - 1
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
            f"{row.model}-{row.precision}.zip",
            icon=":material/download:",
            help="With its usage text.",
            on_click="ignore",
            disabled=not Path(row.path).exists(),
        )
        if row.joint_drift and st.button(
            "Try it on the Pose page", icon=":material/accessibility_new:"
        ):
            st.session_state.update(use_model=row.model, use_precision=row.precision)
            go_to("pose")
    worst, layers, joints, calibration = st.tabs(_TABS, key="variant_tab", on_change="rerun")
    if worst.open:
        with worst:
            _gallery(row)
    elif layers.open:
        with layers:
            _sensitivity(row)
    elif joints.open and row.joint_drift:
        with joints:
            show(drawing.draw_bars(charts.joint_drift(row)), "joint-drift")
            st.caption("The mean distance from FP32's joint, over people that both found.")
    elif joints.open:
        joints.info("This needs a pose model that found somebody.")
    elif (used := results.spec.calibration) and (
        sheet := results.run.folder / CALIBRATION_SHEET
    ).exists():
        calibration.image(sheet)
        calibration.caption(
            markdown_text(f"Some of the {len(used.indices)} frames of {used.name}.")
        )
    else:
        calibration.info("These images are gone." if used else "Only INT8 is calibrated.")


def _gallery(row: VariantRow) -> None:
    if not (cases := row.worst):
        st.info("Nothing differs from FP32 here. Choose another variant.")
        return
    for start in range(0, len(cases), 2):
        for cell, case in zip(st.columns(2, border=True), cases[start : start + 2], strict=False):
            cell.markdown(markdown_text(case_caption(case)))
            if not (pictures := case_pictures(row, case).items()):
                cell.caption("Its pictures are gone.")
            for column, (side, path) in zip(cell.columns(2, gap="xsmall"), pictures, strict=False):
                column.image(path, side, width="stretch")


def _sensitivity(row: VariantRow) -> None:
    if not (layers := row.recipe.get("layers")):
        st.info("Layers are probed for int8 only. Choose that variant.")
        return
    share = (
        "" if row.int8_share is None else f" {row.int8_share:.0%} of the convolution work is 8-bit."
    )
    st.markdown(
        f"{row.float_layers} of {counted(len(layers), 'layer')} stay in float.{share} "
        f"On the calibration frames, agreement is {row.recipe['agreement']:.3f}."
    )
    show(drawing.draw_bars(charts.sensitivity(layers), 320), "sensitivity")
    st.caption(
        "How far each layer moves the model's output when it alone is 8-bit. Point for its name."
    )


def _zipped(row: VariantRow) -> bytes:
    from framegauge.core.models.export import zipped_variant  # ONNX Runtime is slow to import

    return zipped_variant(Path(row.path).parent, row.model)
