"""What the pages' widgets share."""

from typing import Any

import streamlit as st

# A widget with these options keeps its value across a visit to another page.
KEPT: dict[str, Any] = {"persist_state": "session"}


def run_button() -> bool:
    """It stays in sight at the foot of a long sidebar."""
    st.html("<style>.st-key-run { position: sticky; bottom: 1rem; z-index: 9; }</style>")
    return st.button(
        "Run", key="run", type="primary", icon=":material/play_arrow:", width="stretch"
    )
