"""Compare: what exactly did a setting do to the frames?"""

import streamlit as st

from framegauge.pages.parts.common import messages, place
from framegauge.pages.parts.common.datasets import dataset_choices
from framegauge.pages.parts.common.frame import begin_page
from framegauge.pages.parts.compare.encodings import compare_encodings
from framegauge.pages.parts.compare.sources import compare_sources

OF_RUN, OF_SOURCES = "A run", "Two sources"


def switch() -> None:
    """Each subject has parameters of its own, and the address says which is shown."""
    two = {"a": place.one_of(place.DATASET) or dataset_choices()[0]}
    st.query_params.from_dict(
        place.address(**two if st.session_state.subject == OF_SOURCES else {})
    )


with (title_row := begin_page("Compare")):
    st.session_state.subject = OF_SOURCES if place.one_of("a") or place.one_of("b") else OF_RUN
    subject = st.segmented_control(
        "Compare",
        [OF_RUN, OF_SOURCES],
        required=True,
        key="subject",
        on_change=switch,
        label_visibility="collapsed",
    )
with messages.errors_shown():
    (compare_encodings if subject == OF_RUN else compare_sources)(title_row)
