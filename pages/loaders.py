"""Loaders: how fast can I feed training, and with which pipeline?"""

import streamlit as st

from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.common.runs import chosen_run
from framegauge.pages.parts.loaders.form import loaders_form

title_row = begin_page("Loaders")
with st.sidebar:
    loaders_form()

if run := chosen_run("loaders"):
    from framegauge.pages.parts.loaders.explorer import loaders_explorer  # slow to import

    loaders_explorer(run, title_row)
else:
    st.header("How fast can you feed training?")
    st.markdown(
        "framegauge runs torchvision's input pipelines and its own on your images, and measures "
        "each one's **speed**, where its **time** goes, and how near its **tensors** are to "
        "torchvision's.\n\n"
        "1. Press **Run** in the sidebar to try generated photos. It takes about a minute.\n"
        "2. **Add a dataset** of your own: photos, class folders, extracted frames or a video.\n"
        "3. Copy the code that builds the winner."
    )
