"""The dialog that gets, adds, exports and removes models."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from framegauge.core import FramegaugeError
from framegauge.core.base.text import markdown_text
from framegauge.core.models.conventions import KINDS, Conventions
from framegauge.core.models.store import inventory, own_folder
from framegauge.core.models.store.inventory import ModelInfo
from framegauge.core.reports.headline import Headline

from . import messages, place
from .answers import answer_card
from .memory import remember
from .messages import page_text
from .model_export import EXPORTED, export_form
from .models import chosen_runtime, convention_inputs
from .presses import action

if TYPE_CHECKING:
    from framegauge.core.models.store.card import Card

_MANAGING, _OUTCOME, _TAB = "managing_models", "model_outcome", "models_tab"
_ADDITIONS = "model_additions"
_TABS = _LIST, _ADD, _EXPORT, _FOLDER = "All models", "Add your own", "Export", "Your folder"
_STATES = {
    inventory.READY: ":green-badge[ready]",
    inventory.DOWNLOADABLE: "",
    inventory.UNREACHABLE: ":orange-badge[could not be reached]",
}


def manage_models_button() -> None:
    st.button("Get or add models", icon=":material/deployed_code:", on_click=_open, args=(True,))
    if st.session_state.get(_MANAGING):  # so that it outlasts the redraws of an active run
        _manage()


def _open(is_open: bool = False) -> None:
    st.session_state.update({_MANAGING: is_open, _OUTCOME: None})


@st.dialog("Models", width="large", on_dismiss=_open)
def _manage() -> None:
    st.html(Path(__file__).with_suffix(".css"))
    with st.container():  # one slot, so that the tabs keep theirs
        if outcome := st.session_state.get(_OUTCOME):
            answer_card(outcome, "model")
    models = inventory.list_models()
    listing, adding, exporting, folder = st.tabs(_TABS, key=_TAB, on_change=_open, args=(True,))
    with listing, st.container(gap=None):
        for model in sorted(models, key=_own_and_ready_first):
            _model_row(model)
    with adding:
        _add(models)
    if exporting.open:
        with exporting, messages.errors_shown():
            export_form([one for one in models if one["state"] == inventory.READY])
    with folder, messages.errors_shown():
        _folder()


def _own_and_ready_first(model: ModelInfo) -> tuple[bool, bool]:
    return model["kind"] == "catalogue", model["state"] != inventory.READY


def _tell(outcome: Headline) -> None:
    st.session_state[_OUTCOME] = outcome
    st.rerun()


def _arrived(card: "Card", title: str) -> None:
    place.move(model=card.name)
    detail = f"{card.check_outcome} {card.report}"
    _tell(Headline(title, detail, tone="caution" if card.warnings else "good"))


def _model_row(model: ModelInfo) -> None:
    name, check = model["name"], model["check"]
    facts = [inventory.size_of(model), model["ap"] and f"COCO AP {model['ap']}", model["licence"]]
    doubt = " :orange-badge[did not pass its self-check]" if check and not check["passed"] else ""
    about = f"Last time, {model['reason']}." if model["reason"] else model["about"]
    taken = [one["message"] for one in model["conventions"].values()]
    with st.container(horizontal=True, vertical_alignment="center", key=f"model-{name}"):
        st.markdown(
            f"**{markdown_text(name)}** {_STATES[model['state']]}{doubt} &nbsp;"
            f":small[{markdown_text(' · '.join(map(str, filter(None, facts))))}]  \n"
            f":gray[:small[{page_text(about)}]]",
            width="stretch",
            help=page_text(
                " ".join([f"Of the family {model['family']}.", check["message"], *taken])
            )
            if check
            else None,
        )
        if model["kind"] == "added":
            with st.popover("Remove", key=f"remove-{name}", type="tertiary"):
                st.markdown(
                    markdown_text(f"Delete framegauge's copy of {name}? Your file and runs stay.")
                )
                if action("Remove this model", f"really-remove-{name}", partial(_remove, name)):
                    _tell(Headline(f"Removed {name}"))
        if model["state"] == inventory.READY:
            to_export = {_TAB: _EXPORT, EXPORTED: name, _OUTCOME: None}
            st.button(
                "Export",
                f"ship-{name}",
                on_click=st.session_state.update,
                args=(to_export,),
                width=110,
            )
        elif model["kind"] == "catalogue":
            accepted = not model["asks_first"] or st.checkbox("I accept", key=f"accept-{name}")
            get = partial(_download, name)
            if card := action("Download", f"get-{name}", get, disabled=not accepted, width=110):
                _arrived(card, f"{name} is ready")


def _remove(name: str) -> str:
    inventory.remove_model(name)
    return name


def _download(name: str) -> "Card":
    from framegauge.core.models.store.resolve import resolve_model  # ONNX Runtime is slow to import

    return resolve_model(name, accept=True, runtime=chosen_runtime()).card


def _add(models: list[ModelInfo]) -> None:
    turn = st.session_state.get(_ADDITIONS, 0)  # in the keys, so that an addition empties the form
    files = st.file_uploader(
        "An ONNX file, with its external weights file if it has one",
        accept_multiple_files=True,
        key=f"model-files-{turn}",
    )
    left, right = st.columns([2, 1])
    path = left.text_input(
        "Or its path on this machine", placeholder="~/models/pose.onnx", key=f"model-path-{turn}"
    )
    name = right.text_input("Name", placeholder="the file's", key=f"model-name-{turn}")
    is_encoder = st.checkbox("It is an image encoder, not a pose model", key=f"encoder-{turn}")
    with st.expander("How outputs are read"):
        given = Conventions(**convention_inputs(KINDS, "adding"))
    graphs = [file.name for file in files if file.name.lower().endswith((".onnx", ".zip"))]
    wanted = name.strip() or Path(min(graphs, key=len, default=path.strip())).stem
    own = (one["name"] for one in models if one["kind"] != "catalogue")
    twin = next((one for one in own if one.casefold() == wanted.casefold()), None)
    replaces = twin is not None and st.checkbox(
        markdown_text(f"Replace the model that is already called {twin}"),
        key=f"replace-model-{twin}-{turn}",
        help="Your files and finished runs stay either way.",
    )
    inputs = files, path, name, "features" if is_encoder else None, given, replaces

    def add() -> "Card":
        if not (files or path.strip()):
            raise FramegaugeError("Upload an ONNX file, or give its path.")
        if twin and not replaces:
            raise FramegaugeError(
                f"There is a model called {twin}. Replace it, or give another name."
            )
        return _added(*inputs)

    doing = "Recognising and checking it…"
    if card := action(
        "Add this model", "add-model", add, doing=doing, inputs=inputs, type="primary"
    ):
        st.session_state[_ADDITIONS] = turn + 1
        for convention in KINDS:  # they were this model's
            del st.session_state[f"adding {convention}"]
            remember(f"adding {convention}", None)
        _arrived(card, f"{'Replaced' if replaces else 'Added'} {card.name}")


def _added(
    files: list[UploadedFile],
    path: str,
    name: str,
    family: str | None,
    given: Conventions,
    replace: bool,
) -> "Card":
    from framegauge.core.models.store import resolve  # ONNX Runtime is slow to import

    if files:
        uploads = [(file.name, file) for file in files]
        return resolve.add_uploaded_model(uploads, name, family, chosen_runtime(), given, replace)
    return resolve.add_model(path, name, family, chosen_runtime(), given, replace)


def _folder() -> None:
    def use() -> Headline:
        chosen = own_folder.set_own_folder(path)
        if chosen is None:
            return Headline("The folder is forgotten")
        return Headline("The folder is in use", f"Models are looked for in {chosen}")

    with st.form("model-folder", border=False):
        path = st.text_input(
            "A folder on this machine",
            str(own_folder.own_folder() or ""),
            help="Its ONNX files are listed as models, and the catalogue's files are taken from it "
            "instead of being downloaded. Nothing is written there.",
        )
        if outcome := action(
            "Use this folder", "use-model-folder", use, inputs=path, in_form=True, type="primary"
        ):
            _tell(outcome)
