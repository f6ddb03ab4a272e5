"""Bench: pick data and codec settings, run, and see what each saving costs."""

import streamlit as st

from framegauge.pages.parts.bench.form import bench_form
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.runs import chosen_run

title_row = begin_page("Bench")
with st.sidebar:
    bench_form()

if run := chosen_run("bench"):
    from framegauge.pages.parts.bench.explorer import explorer  # slow to import

    explorer(run, title_row)
else:
    st.header("What does compression cost on your data?")
    st.markdown(
        "framegauge stores your frames in many ways, and measures each one's **size**, its "
        "**error**, and how fast a training loader can **read** it.\n\n"
        "1. Press **Run** in the sidebar to try a built-in clip. It takes about half a minute.\n"
        "2. Click a point of the tradeoff chart to see what that setting does to the frames.\n"
        "3. **Add a dataset** of your own, and let **Recommend** find its smallest encoding."
    )
    st.subheader("Or start elsewhere")
    for page, icon, label in (
        ("pose", "accessibility_new", "Get skeletons on your photos"),
        ("models", "deployed_code", "Decide whether to ship FP16 or INT8"),
        ("loaders", "conveyor_belt", "Find your fastest training loader"),
        ("datasets", "video_library", "Look into a sonar recording, or prepare action videos"),
    ):
        st.page_link(f"pages/{page}.py", label=label, icon=f":material/{icon}:")
