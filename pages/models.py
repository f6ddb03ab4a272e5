"""Models: which model and precision should I ship on this machine?"""

import streamlit as st

from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.runs import chosen_run
from framegauge.pages.parts.precision.form import precision_form

title_row = begin_page("Models")
with st.sidebar:
    precision_form()

if run := chosen_run("models"):
    from framegauge.pages.parts.precision.explorer import precision_explorer  # slow to import

    precision_explorer(run, title_row)
else:
    st.header("Which precision should you ship?")
    st.markdown(
        "framegauge makes FP16 and INT8 variants of a model, and measures each one's **speed** on "
        "this machine, its **size**, and how well it **agrees** with FP32 on your data.\n\n"
        "1. Press **Run** in the sidebar to try ResNet-18 on a built-in clip. It downloads 47 MB "
        "and takes a few minutes.\n"
        "2. **Add a dataset** of your own, with COCO labels if you have them.\n"
        "3. **Get or add models**, and compare several in one run."
    )
