"""What the user has set, kept in the workspace so that it outlasts a reload and a restart."""

import json
import threading
from contextlib import suppress
from typing import Any

import streamlit as st

from framegauge.core.base import workspace
from framegauge.core.base.atomic import publish
from framegauge.core.base.steps import Record

_FILE, _OWN = "dashboard.json", "memory"
_lock = threading.Lock()


def recall(key: str, usual: Any = None) -> Any:
    return _own().get(key, usual)


def remember(key: str, value: Any) -> None:
    """Only a change is written, so a tab that merely redraws undoes nothing of another's."""
    own = _own()
    if key not in own or own[key] != value:
        own[key] = value
        with _lock, suppress(OSError):  # a full disk must still let the user delete a run
            publish(workspace.home() / _FILE, json.dumps(_stored() | {key: value}))


def kept(key: str) -> Record:
    """The keywords of a widget whose value is remembered. That must be a JSON value."""
    if key in st.session_state:
        remember(key, st.session_state[key])
    elif key in (own := _own()):
        st.session_state[key] = own[key]
    return {"key": key, "persist_state": "session"}


def fill(values: Record) -> None:
    """Sets kept widgets by key, on any page, before they are drawn."""
    for key, value in values.items():
        st.session_state[key] = value
        remember(key, value)


def _own() -> Record:
    """Each tab starts from what the workspace holds, and then goes its own way."""
    if _OWN not in st.session_state:
        st.session_state[_OWN] = _stored()
    own: Record = st.session_state[_OWN]
    return own


def _stored() -> Record:
    with suppress(OSError, ValueError, TypeError):  # without it, forms start from their defaults
        return dict(json.loads((workspace.home() / _FILE).read_bytes()))
    return {}
