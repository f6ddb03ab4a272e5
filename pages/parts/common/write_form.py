"""The end of every form that writes: the folder, the button, and the question before replacing."""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base import workspace
from framegauge.core.base.confinement import allowed_folders
from framegauge.core.base.paths import out_folder
from framegauge.core.base.replacing import Confirm, FolderTakenError, unused_folder
from framegauge.core.base.text import markdown_text

from .memory import fill, kept, remember
from .messages import page_text
from .presses import action

Outcome = TypeVar("Outcome")
_STYLE = Path(__file__).with_suffix(".css")


class _Question(NamedTuple):
    folder: Path
    text: str
    can_replace: bool
    token: str  # in its buttons' keys, so that no earlier press can answer it


@dataclass
class _State:
    """It is changed in place, since each use of the session state may cut a run short."""

    inputs: str = ""  # that the question or the outcome is of
    question: _Question | None = None
    outcome: Any = None
    to_fill: dict[str, str] = field(default_factory=dict)


class _UnansweredError(FramegaugeError):
    """Stops a writer that would replace something."""


def scoped(name: str, *owners: object) -> str:
    """The key of a form or field that belongs to one dataset, and must not follow to another."""
    return f"{name}-{hashlib.sha256(ascii(list(map(str, owners))).encode()).hexdigest()[:10]}"


def beside(path: Path, ending: str) -> str:
    """A folder next to the source, unless that lies among framegauge's own files."""
    is_ours = path.is_relative_to(workspace.home()) or path.is_relative_to(workspace.cache())
    home = (allowed_folders() or [Path.home()])[0]
    name = path.name if path.is_dir() else path.stem
    return str((home if is_ours else path.parent) / f"{name}-{ending}")


def folder_key(form: str) -> str:
    return f"{form}-folder"


def folder_field(form: str, usual: str, label: str = "Folder to write to", **style: Any) -> str:
    """Returns what is typed there, or else `usual`, which it shows in grey."""
    state = _state(form)
    fill(state.to_fill)
    state.to_fill = {}
    text: str = st.text_input(label, placeholder=usual, **kept(folder_key(form)), **style)
    return text.strip() or usual


def write_button(
    form: str,
    label: str,
    folder: str,
    write: Callable[[Path, Confirm], Outcome],
    inputs: object,
    *,
    others: Callable[[], None] | None = None,
    **style: Any,
) -> Outcome | None:
    """Returns what `write` last returned, for as long as the folder and `inputs` stay the same.

    `write` calls its second argument before it replaces anything. `others` draws more buttons.
    """
    state = _state(form)

    def attempt(text: str, agreed: str | None = None) -> bool:
        def confirm(loss: str) -> None:
            if loss != agreed:  # also if the folder has changed since the user agreed
                raise _UnansweredError(loss)

        out = out_folder(text)
        state.outcome = None
        try:
            state.outcome, state.question = write(out, confirm), None
        except (_UnansweredError, FolderTakenError) as refusal:
            can_replace = isinstance(refusal, _UnansweredError)
            state.question = _Question(out, str(refusal), can_replace, secrets.token_hex(4))
        state.inputs = repr((text, inputs))
        if text != folder:
            state.to_fill = {folder_key(form): text}
            remember(folder_key(form), text)
        return True

    st.html(_STYLE)
    is_current = state.inputs == repr((folder, inputs))
    with st.container(key=f"write-form-{form}"):
        with st.container(horizontal=True, key=f"presses-form-{form}"):
            style = {"type": "primary", "inputs": (folder, inputs)} | style
            has_written = action(label, f"{form}-write", partial(attempt, folder), **style)
            if others:
                others()
        if is_current and state.question and not has_written:
            has_written = _ask(state, state.question, partial(attempt, folder), attempt)
    if has_written:
        st.rerun()
    outcome: Outcome | None = state.outcome if is_current else None
    return outcome


def _ask(
    state: _State,
    question: _Question,
    replace: Callable[[str], bool],
    write_to: Callable[[str], bool],
) -> bool:
    new, token = unused_folder(question.folder), question.token
    with st.container(key=f"question-{token}", gap="xsmall"):
        name = markdown_text(question.folder.name)
        title = f"Replace what is in {name}?" if question.can_replace else f"{name} is taken"
        st.markdown(f"**{title}**  \n{page_text(question.text)}")
        with st.container(horizontal=True, key=f"presses-{token}"):
            elsewhere = markdown_text(f"Write to {new.name} instead")
            answers = [
                action(elsewhere, f"new-{token}", lambda: write_to(str(new)), type="primary")
            ]
            if question.can_replace:
                answers += [action("Replace", f"replace-{token}", lambda: replace(question.text))]
            st.button(
                "Leave it", key=f"leave-{token}", on_click=setattr, args=(state, "inputs", "")
            )
    return any(answers)


def _state(form: str) -> _State:
    state: _State = st.session_state.setdefault("write forms", {}).setdefault(form, _State())
    return state
