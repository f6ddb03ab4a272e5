"""What the user has chosen to see of one run. The address holds it, for a reload and Back."""

import streamlit as st

from framegauge.core.runs.store import Run

from ..common import place

POINT, FRAME, OVERLAY, UP, ACROSS = _NAMES = "point", "frame", "overlay", "up", "across"
FILTER, LEAST, MOST = _PREFIXES = "only_", "min_", "max_"
SELECTION = "selection"  # the fragment that shows the point and the frame
_OF = "of"  # the run that all those are meant for


def begin(run: Run) -> None:
    """Drops what was chosen for another run."""
    chosen = [name for name in st.query_params if name in _NAMES or name.startswith(_PREFIXES)]
    if place.one_of(_OF) not in (None, run.id) or not chosen:
        place.move(**dict.fromkeys([*chosen, _OF]))
    else:
        place.move(**{_OF: run.id})


def pick(key: str, frame: int | None = None) -> None:
    """Only what shows the selection is drawn again.

    For the callback of a widget in a fragment. Any other would cut short a run of the whole page,
    which nothing would then finish, and a page that follows a run would stop polling.
    """
    place.move(**{POINT: key, FRAME: frame, _OF: place.one_of("run")})
    st.rerun(SELECTION)


def follow_the_answer() -> None:
    place.move(**{POINT: None, FRAME: None})
