"""Text fields that the forms of the Datasets page share."""

from collections.abc import Mapping
from typing import NamedTuple

import streamlit as st

from framegauge.core.base.options import Options
from framegauge.core.base.steps import Record

from ..common import place
from ..common.memory import recall, remember
from ..common.widgets import described


class Text(NamedTuple):
    label: str
    placeholder: str  # what holds while it is empty
    help: str | None = None  # in place of the option's own


def text_fields(group: type[Options], prefix: str, fields: Mapping[str, Text]) -> Record:
    """Those options, by name; None for one that is left empty."""
    options = {}
    for name, (label, placeholder, about) in fields.items():
        keywords = described(group, name, f"{prefix}-{name}")
        keywords["help"] = about or keywords["help"]
        options[name] = st.text_input(label, placeholder=placeholder, **keywords).strip() or None
    return options


def texts_of(prefix: str, options: Record) -> Record:
    """What fills their `text_fields`."""
    return {f"{prefix}-{name}": "" if one is None else str(one) for name, one in options.items()}


def path_field(label: str, name: str, placeholder: str, about: str) -> str:
    """A task's folder. The address holds it as `name`, and the workspace for the next visit."""
    memory = f"last {name}"
    shown: str = place.one_of(name) or recall(memory, "")
    remember(memory, shown)

    def typed() -> None:
        remember(memory, st.session_state[keywords["key"]])  # also once it is emptied

    keywords = place.bound(name, shown, typed)
    st.text_input(label, placeholder=placeholder, help=about, **keywords)
    return shown.strip()
