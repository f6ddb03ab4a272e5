"""The sliders that move a sweep's limits. The pick follows without a new run."""

import math
from typing import Any

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.metrics.pixels import PSNR_CAP
from framegauge.core.studies.compression.limits import DEPTH_RMSE, LOAD, PROBE, Limits, check
from framegauge.core.studies.compression.results import CompressionResults
from framegauge.core.studies.compression.rows import EncodingRow

from ..common import messages, place
from . import view

_NONE = 0.0
_PARAMETERS = {name: view.LEAST + name for name in ("psnr", "agreement", LOAD)} | {
    name: view.MOST + name for name in (DEPTH_RMSE, PROBE)
}
_SPEEDS = (0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0, 7.0, 10.0, 15.0, 20.0)


def chosen_limits(results: CompressionResults[Any]) -> dict[str, float]:
    """Those given to the run, as moved since. The rule fills in the rest."""
    limits: dict[str, float] = dict(results.spec.limits)
    for name, parameter in _PARAMETERS.items():
        if (text := place.one_of(parameter)) is None:
            continue
        try:
            if (name, float(text)) == (LOAD, _NONE):
                limits.pop(LOAD, None)
            else:
                check({name: float(text)})
                limits[name] = float(text)
        except (ValueError, FramegaugeError):
            messages.warning(f"The address has {parameter}={text}, which is no such limit.")
    return limits


def limit_sliders(
    results: CompressionResults[Any], rows: list[EncodingRow], in_force: Limits
) -> None:
    def moved(name: str, key: str) -> None:
        place.move(**{_PARAMETERS[name]: f"{st.session_state[key]:g}"})
        view.follow_the_answer()

    def shared(name: str) -> dict[str, Any]:
        # The usual limits change as rows come in, and the slider has to show the one in force.
        key, value = f"limit-{name}", in_force.get(name, _NONE)
        st.session_state[key] = value
        return {"key": key, "on_change": moved, "args": (name, key)}

    def ends(name: str, below: float = math.inf) -> tuple[float, float]:
        values = [in_force[name], *(row[name] for row in rows if (row[name] or 0) < below)]
        known = [value for value in values if value is not None]
        return min(known), max(known)

    with st.container(width=320):
        if "psnr" in in_force:
            low, high = ends("psnr", below=PSNR_CAP)
            span = float(math.floor(low)), float(math.floor(high) + 1)
            st.slider("Least PSNR", *span, step=0.5, format="%.1f dB", **shared("psnr"))
        if DEPTH_RMSE in in_force:
            most = float(math.floor(ends(DEPTH_RMSE)[1]) + 1)
            st.slider("Largest RMSE", 0.0, most, step=0.5, format="%.1f mm", **shared(DEPTH_RMSE))
        if PROBE in in_force:
            most = math.ceil(20 * ends(PROBE)[1] + 1) / 20
            st.slider("Most action error", 1.0, most, step=0.005, format="%.3f×", **shared(PROBE))
        if "agreement" in in_force:
            least = min(max(math.floor(20 * ends("agreement")[0]) / 20, 0.05), 0.95)
            least = min(least, in_force["agreement"])
            terms = rows[0].terms
            style = "percent" if terms.is_count else "%.3f"
            label = f"Least {terms.words}"
            st.slider(label, least, 1.0, step=0.005, format=style, **shared("agreement"))
        st.select_slider(
            "Least load speed",
            sorted({_NONE, *_SPEEDS, in_force.get(LOAD, _NONE)}),
            format_func=lambda speed: f"{speed:g}× PNG" if speed else "any",
            disabled=not results.timing_trusted,
            help="A timing that ties with the limit meets it. Noisy timings decide nothing.",
            **shared(LOAD),
        )
        st.caption("The answer follows at once, without a new run.")
