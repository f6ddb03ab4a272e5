"""What the pages' widgets share."""

from typing import Any

import streamlit as st

from framegauge.core.base.options import Options, declared
from framegauge.core.base.steps import Record
from framegauge.core.sources.options import Window

# A widget with these options keeps its value across a visit to another page.
KEPT: dict[str, Any] = {"persist_state": "session"}


def described(group: type[Options], name: str, key: str) -> Record:
    """For the widget of an option, with the help that it declares."""
    return {"key": key, "help": declared(group)[name][1].help, **KEPT}


def option_input(group: type[Options], name: str, label: str, key: str, **style: Any) -> Any:
    """A checkbox or a number, with the default, range and help that the option declares."""
    (kind, option), default = declared(group)[name], getattr(group, name)
    shared = {"value": default, **described(group, name, key)}
    if kind is bool:
        return st.checkbox(label, **shared | style)
    if option.within:
        number = float if kind is float else int
        shared |= {"min_value": number(option.within[0]), "max_value": number(option.within[1])}
    return st.number_input(label, **shared | style)


def window_inputs(prefix: str = "") -> Record:
    return {
        "start": option_input(Window, "start", "First frame", f"{prefix}start", min_value=0),
        "frames": option_input(Window, "frames", "Frames", f"{prefix}frames", min_value=1, step=50),
    }
