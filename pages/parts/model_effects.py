"""The Bench page's panels for a sweep with a model: what compression does to its answers."""

from pathlib import Path

import streamlit as st

from framegauge.core.base.events import Record
from framegauge.core.base.text import markdown_text
from framegauge.core.charts import agreement, drawing
from framegauge.core.runs.results_sweep import SweepResults
from framegauge.core.studies.columns import MEASURES, encoding_of
from framegauge.core.studies.judgements import changed_minds, load_judgements

from .messages import errors_shown
from .panels import pick
from .plots import panel_heading, show

_MOST_LINKS = 8


def model_effects(results: SweepResults, picked: Record) -> None:
    if picked["agreement"] is None:
        return
    rows = agreement.judged_rows(results.rows, picked)
    # A click picks the encoding at the precision that the filter lets through.
    shown = {row["path"]: row["key"] for row in rows if row["precision"] == picked["precision"]}
    twins = {row["key"]: shown[row["path"]] for row in rows}
    grid, sizes = (column.container(gap="xsmall") for column in st.columns(2, border=True))
    with grid:
        panel_heading(f"Agreement of {markdown_text(picked['model'])}")
        heatmap = drawing.draw_heatmap(
            agreement.agreement_heatmap(rows, results.on_originals(picked))
        )
        show(heatmap, "agreement-grid")
        st.caption(MEASURES["agreement"].help)
    with sizes:
        panel_heading("Agreement against size")
        plot = agreement.agreement_against_size(rows)
        show(
            drawing.draw_plot(plot, picked["key"], max(300, min(heatmap.layout.height, 520))),
            "agreement-size",
            lambda point: pick(twins[point["customdata"][0]]),
        )
        st.caption("Up and to the left is better. Click a point to select its encoding.")
    with st.container(border=True, gap="xsmall"), errors_shown():
        _changed_minds(picked, results.source_facts(picked)["start"])


def _changed_minds(row: Record, start: int) -> None:
    setting = f"{encoding_of(row).label}, {row['precision']}"
    judgements = load_judgements(Path(row["path"]), row["precision"])
    panel_heading(f"Where the model changed its mind: {markdown_text(setting)}")
    show(
        drawing.draw_timeline(agreement.agreement_timeline(judgements, row["codec"], start), 170),
        "minds",
    )
    if not (changed := changed_minds(judgements)):
        st.caption(f"On none of the {len(judgements)} frames scored.")
        return
    view = {"run": row["run"], "source": row["source"], "encoding": encoding_of(row).slug}
    with st.container(horizontal=True, gap="xsmall"):
        for one in changed[:_MOST_LINKS]:
            counts = {"lost": one.lost, "invented": one.invented}
            what = "".join(f", {count} {word}" for word, count in counts.items() if count)
            st.page_link(
                "pages/compare.py",
                label=f"Frame {start + one.frame}: {one.agreement:.2f}{what}",
                icon=":material/open_in_full:",
                query_params=view
                | {"precision": row["precision"], "frame": str(start + one.frame)},
            )
