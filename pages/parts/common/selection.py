"""A request's frames, for the forms that take one camera: to the widgets, and into words."""

import streamlit as st

from framegauge.core.base.options import Location, Options
from framegauge.core.base.steps import Record
from framegauge.core.sources.episodes import short_camera
from framegauge.core.sources.options import DEFAULT_WINDOW, Selection, Window
from framegauge.core.sources.source import FAN

from .datasets import as_choice, dataset_label, is_sonar
from .memory import fill
from .widgets import option_input, optional_number


def place_of(location: Location, selection: Selection) -> Record:
    """For `place.move`. A source that is not listed is added."""
    dataset = as_choice(str(location), selection)
    view = (selection.view or FAN) if is_sonar(dataset) else None
    part = {"camera": selection.camera, "episode": selection.episode, "view": view}
    return {"dataset": dataset, **part}


def window_of(prefix: str, label: str, usual: int | None = DEFAULT_WINDOW) -> Record:
    left, right = st.columns(2, gap="xsmall")
    with left:
        start = option_input(Window, "start", "First frame", f"{prefix}start", min_value=0)
    with right:
        frames = optional_number(
            label, f"{prefix}frames", usual, min_value=1, step=50, placeholder="all"
        )
    return {"start": start, "frames": frames or "all"}


def fill_window(prefix: str, window: Window) -> None:
    frames = int(str(window.frames)) if str(window.frames).isdecimal() else None
    fill({f"{prefix}start": window.start, f"{prefix}frames": frames})


def part_in_words(location: str, part: Record) -> str:
    camera, episode, view = (part.get(name) for name in ("camera", "episode", "view"))
    words = [
        camera and f"camera {short_camera(camera)}",
        None if episode is None else f"episode {episode}",
        view and f"{view} view",
    ]
    narrowing = ", ".join(filter(None, words))
    return f"“{dataset_label(location)}”" + (f" ({narrowing})" if narrowing else "")


def differs(group: type[Options], options: Record, **usual: object) -> bool:
    """From the defaults; `usual` has those that a widget writes otherwise."""
    return any(value != usual.get(name, getattr(group, name)) for name, value in options.items())
