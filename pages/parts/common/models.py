"""Choosing, getting and adding models."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import streamlit as st

from framegauge.core.base.steps import Record
from framegauge.core.base.text import human_bytes, markdown_text
from framegauge.core.models.conventions import KINDS, Conventions
from framegauge.core.models.options import AUTO, RuntimeOptions, short_name
from framegauge.core.models.store import inventory, own_folder
from framegauge.core.models.store.inventory import ModelInfo

from . import messages
from .memory import kept
from .messages import progress_shown
from .widgets import described, option_input

if TYPE_CHECKING:
    from framegauge.core.models.runtime import Runtime

_MANAGING, _OUTCOME = "managing_models", "model_outcome"
_STATES = {
    inventory.READY: ":green-badge[ready]",
    inventory.DOWNLOADABLE: ":blue-badge[can be downloaded]",
    inventory.UNREACHABLE: ":orange-badge[could not be reached]",
}


def model_choices() -> dict[str, ModelInfo]:
    """By name, those that are ready first."""
    models = sorted(inventory.list_models(), key=lambda one: one["state"] != inventory.READY)
    return {one["name"]: one for one in models}


def pose_models() -> dict[str, ModelInfo]:
    """With those whose family is not known yet."""
    from framegauge.core.models.tasks.table import task_of  # ONNX Runtime is slow to import

    models = model_choices().items()
    return {
        name: one
        for name, one in models
        if not one["family"] or task_of(one["family"]).name == "pose"
    }


def model_state(model: ModelInfo) -> str:
    """What choosing it entails, as Markdown."""
    if model["state"] == inventory.READY:
        return markdown_text(model["about"])
    cause = f" Last time, {model['reason']}." if model["reason"] else ""
    return markdown_text(f"{model['about']} A {human_bytes(model['bytes'] or 0)} download.{cause}")


def runtime_inputs() -> Record:
    """`provider` and `threads`. They are about the machine, so every page shares one choice."""
    from framegauge.core.models import runtime  # ONNX Runtime is slow to import

    left, right = st.columns([5, 4], gap="xsmall")
    with right:
        threads = option_input(
            RuntimeOptions, "threads", "Threads", "threads", placeholder="all cores"
        )
    return {
        "provider": left.selectbox(
            "Provider",
            [AUTO, *map(short_name, runtime.providers())],
            help="Where the model runs. auto takes an accelerator once it has run the model on a "
            "photo and on an empty frame, and else the CPU.",
            **kept("provider"),
        ),
        "threads": threads,
    }


def convention_inputs(names: Iterable[str], key: str) -> Record:
    """Overrides of how a model's outputs are read; None leaves it to the model."""
    return {
        name: st.selectbox(
            KINDS[name].title,
            list(KINDS[name].meanings),
            None,
            format_func=partial(_with_meaning, name),
            placeholder="the model's own",
            **described(Conventions, name, f"{key} {name}"),
        )
        for name in names
    }


def _with_meaning(name: str, value: str) -> str:
    return f"{value}: {KINDS[name].meanings[value]}"


def overrides_for(models: Iterable[ModelInfo], key: str) -> Record:
    """Inputs for the conventions that these models have, if any."""
    had = {name for model in models for name in model["conventions"]}
    if not had:
        return {}
    with st.expander("How outputs are read"):
        return convention_inputs([name for name in KINDS if name in had], key)


def manage_models_button() -> None:
    if st.button("Get or add models", icon=":material/deployed_code:"):
        st.session_state[_MANAGING] = True
    if st.session_state.get(_MANAGING):  # so that it outlasts the redraws of an active run
        _manage()


def _stop_managing() -> None:
    st.session_state[_MANAGING] = False


@st.dialog("Models", width="large", on_dismiss=_stop_managing)
def _manage() -> None:
    if outcome := st.session_state.pop(_OUTCOME, None):
        (st.success if outcome[0] else st.warning)(markdown_text(outcome[1]))
    listing, adding, folder = st.tabs(["Catalogue", "Add your own", "Your folder"])
    with listing, st.container(gap="xsmall"):
        for model in inventory.list_models():
            _model_card(model)
    with adding, messages.errors_shown():
        _add()
    with folder, messages.errors_shown():
        _folder()


def _chosen_runtime() -> "Runtime":
    from framegauge.core.models.runtime import Runtime

    return Runtime(st.session_state.get("provider", AUTO), st.session_state.get("threads"))


def _done(passed: bool, text: str) -> None:
    st.session_state[_OUTCOME] = passed, text
    st.rerun()


def _model_card(model: ModelInfo) -> None:
    name, check = model["name"], model["check"]
    facts = [
        model["family"],
        human_bytes(model["bytes"]) if model["bytes"] else None,
        model["licence"],
    ]
    facts += [f"COCO AP {model['ap']}" if model["ap"] else None]
    with st.container(border=True, key=f"model-{name}", gap="xsmall"), messages.errors_shown():
        row = st.container(horizontal=True, vertical_alignment="center")
        failed = " :red-badge[failed its self-check]" if check and not check["passed"] else ""
        about = " ".join(
            filter(None, [model["about"], model["reason"] and f"Last time, {model['reason']}."])
        )
        taken = [one["message"] for one in model["conventions"].values()]
        row.markdown(
            f"**{markdown_text(name)}** {_STATES[model['state']]}{failed} "
            f"{markdown_text(' · '.join(filter(None, facts)))}  \n:gray[{markdown_text(about)}]",
            width="stretch",
            help=markdown_text(" ".join([check["message"], *taken])) if check else None,
        )
        if model["state"] == inventory.READY:
            with row.popover(
                "Export", icon=":material/download:", key=f"ship-{name}", on_change="rerun"
            ) as menu:
                if menu.open:
                    _export(model)
        elif model["kind"] == "catalogue":
            accepted = not model["asks_first"] or row.checkbox("I accept", key=f"accept-{name}")
            if row.button("Download", key=f"get-{name}", disabled=not accepted):
                from framegauge.core.models.store.resolve import resolve_model

                with progress_shown():
                    card = resolve_model(name, accept=True, runtime=_chosen_runtime()).card
                _done(not card.warnings, f"{name} is ready. {card.report}")
        if model["kind"] == "added":
            with row.popover("Remove", key=f"remove-{name}"):
                st.markdown("framegauge's copy is deleted. Your file and finished runs stay.")
                if st.button("Remove this model", key=f"really-remove-{name}", type="primary"):
                    inventory.remove_model(name)
                    _done(True, f"Removed {name}.")


def _export(model: ModelInfo) -> None:
    from framegauge.core.models import export as shipping  # ONNX Runtime is slow to import
    from framegauge.core.models.store.resolve import resolve_model

    with messages.errors_shown():
        with progress_shown():
            card = resolve_model(model["name"], runtime=_chosen_runtime()).card
        precision = st.selectbox(
            "Precision", inventory.precisions_of(card), key=f"ship-at-{card.name}"
        )
        form = st.selectbox(
            "Format",
            shipping.formats_of(card),
            key=f"ship-as-{card.name}",
            help="flat and batch go from uint8 images to people; raw is the bare network.",
        )
        size = st.text_input(
            "Input size", placeholder="the usual, or as 640x480", key=f"ship-size-{card.name}"
        )
        size_wh = shipping.size_named(size) if size.strip() else None
        if st.button("Build", key=f"build-{card.name}", type="primary"):
            name = shipping.file_stem(card, precision)
            contents, warnings = shipping.shipped_files(
                card, f"{name}.onnx", precision, form, size_wh, runtime=_chosen_runtime()
            )
            messages.notes(warnings)
            st.download_button(
                "Download", shipping.zipped(contents), f"{name}.zip", on_click="ignore"
            )


def _add() -> None:
    files = st.file_uploader(
        "An ONNX file, with its external weights file if it has one", accept_multiple_files=True
    )
    path = st.text_input("Or its path on this machine", placeholder="~/models/pose.onnx")
    name = st.text_input("Name", placeholder="the file's")
    family = "features" if st.checkbox("It is an image encoder, not a pose model") else None
    with st.expander("How outputs are read"):
        given = Conventions(**convention_inputs(KINDS, "adding"))
    if st.button("Add this model", type="primary", disabled=not (files or path.strip())):
        from framegauge.core.models.store.resolve import add_model, add_uploaded_model

        with st.spinner("Recognising and checking it…"):
            uploads = [(file.name, file) for file in files]
            card = (
                add_uploaded_model(uploads, name, family, _chosen_runtime(), given)
                if files
                else add_model(path, name, family, _chosen_runtime(), given)
            )
        st.session_state["use_model"] = card.name
        _done(not card.warnings, f"Added {card.name}, of the family {card.family}. {card.report}")


def _folder() -> None:
    with st.form("model-folder", border=False):
        path = st.text_input(
            "A folder on this machine",
            str(own_folder.own_folder() or ""),
            help="Its ONNX files are listed as models, and the catalogue's files are taken from it "
            "instead of being downloaded. Nothing is written there.",
        )
        if st.form_submit_button("Use this folder", type="primary"):
            chosen = own_folder.set_own_folder(path)
            _done(
                True, f"Models are looked for in {chosen}" if chosen else "The folder is forgotten."
            )
