"""The Bench page's sidebar: what to measure, and the Run button."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.options import Request
from framegauge.core.models.options import FEATURE_MODEL, PRECISIONS, ModelOptions
from framegauge.core.sources.lerobot.recording import is_lerobot
from framegauge.core.sources.source import SourceFacts
from framegauge.core.studies.compression import RecommendRequest, SweepRequest
from framegauge.core.studies.compression.plan import SEARCHED_GOPS, searched_codecs
from framegauge.core.studies.compression.presets import presets
from framegauge.core.video.codecs import CODECS
from framegauge.core.video.decoders import DECODERS, why_unavailable
from framegauge.core.video.encode.encoder import working_codecs
from framegauge.core.video.patterns import PATTERNS

from ..common.datasets import add_dataset_button, view_for
from ..common.memory import kept
from ..common.messages import warning
from ..common.models import model_choices, model_state, overrides_for, pose_models, runtime_inputs
from ..common.runs import launch_button
from ..common.widgets import described, option_input
from .data_form import (
    chosen_episodes,
    chosen_sources,
    chosen_window,
    depth_facts,
    describe_sources,
)

_CUSTOM = "custom"
# Each setting's label, suggestions and first choice. Any other value can be typed.
_SETTINGS = {
    "pix_fmt": (
        "Pixel format",
        "yuv420p yuv422p yuv444p yuv420p10le gray gray12le gray16le bgr0",
        "yuv420p",
    ),
    "gop": ("GOP", "1 2 5 10 20 40 100 default", "2 20"),
    "crf": ("CRF", "0 10 15 18 20 23 25 30 35 40 50 default", "20 30"),
    "quality": ("Quality", "50 75 85 90 95 100", "95"),
    "speed": ("Encoder speed", "ultrafast veryfast fast medium slow 4 8 12 default", ""),
}
# Each limit's option, label, first value, step and format.
_COLOUR_LIMITS = (
    ("min_psnr", "Least PSNR, dB", 32.0, 1.0, "%.1f"),
    ("min_ssim", "Least SSIM", None, 0.005, "%.3f"),
    ("min_vmaf", "Least VMAF", None, 1.0, "%.1f"),
    ("min_load_time_factor", "Least × PNG speed", None, 0.25, "%.2f"),
)
_DEPTH_LIMITS = (
    ("max_depth_rmse", "Largest RMSE, mm", 5.0, 1.0, "%.1f"),
    ("min_load_time_factor", "Least × PNG speed", None, 0.25, "%.2f"),
)
_about = partial(described, SweepRequest)


def bench_form() -> None:
    sources = chosen_sources()
    about_sources = st.container()
    add_dataset_button(lambda location: st.session_state.update(use_source=location))
    goal = st.segmented_control(
        "Goal",
        ["Sweep", "Recommend"],
        default="Sweep",
        required=True,
        help="A sweep measures the settings that you choose. Recommend searches for the smallest "
        "encoding that meets your limits.",
        **kept("goal"),
    )
    about_goal = st.container()  # filled last, since its limits depend on the camera
    window = chosen_window()
    with about_sources:
        window |= view_for(sources)
        describe_sources(sources, window)
        window |= chosen_episodes(sources, several=goal == "Sweep")
    with about_goal:
        depth = None if goal == "Sweep" else depth_facts(sources, window.get("camera"))
        request = _sweep(sources) if goal == "Sweep" else _recommend(sources, depth)
        model = {} if depth else _chosen_model(goal)
    launch_button(partial(request, **window, **model), "Checking the data…")


def _sweep(sources: list[str]) -> Callable[..., Request]:
    preset = st.selectbox("Codec settings", [*presets(), _CUSTOM], **kept("preset"))
    options: dict[str, Any] = {"preset": preset}
    with st.container():  # one slot however many settings apply, so that what follows stays open
        if preset == _CUSTOM:
            options = _settings("sweep", ["h264"], list(_SETTINGS), {})
        else:
            st.caption(f"{presets()[preset].description} Choose {_CUSTOM} to pick your own.")
    usual = presets().get(preset)
    with st.expander("Loading and VMAF"):
        options["pattern"] = st.multiselect(
            "Access patterns",
            PATTERNS,
            (usual and usual.patterns) or PATTERNS[:1],
            accept_new_options=True,
            **_about("pattern", f"patterns-{preset}"),
        )
        options["decoder"] = st.multiselect(
            "Decoders",
            list(DECODERS),
            usual.decoders if usual else None,
            placeholder="ours, and LeRobot's for its data",
            **_about("decoder", f"decoders-{preset}"),
        )
        _check_decoders(options["decoder"])
        options["decoder"] = options["decoder"] or None
        options["vmaf"] = option_input(SweepRequest, "vmaf", "Measure VMAF", "vmaf")
    return partial(SweepRequest, sources, **options)


def _recommend(sources: list[str], depth: SourceFacts | None) -> Callable[..., Request]:
    options: dict[str, Any] = {}
    limits = _DEPTH_LIMITS if depth else _COLOUR_LIMITS
    cells = [cell for _ in limits[::2] for cell in st.columns(2)]
    for cell, (name, label, first, step, style) in zip(cells, limits, strict=True):
        key = f"depth-{name}" if depth else name
        st.session_state.setdefault(key, first)  # as a default it could not be cleared
        options[name] = cell.number_input(
            label, value=None, step=step, format=style, placeholder="any", **kept(key)
        )
    if depth:
        st.caption("This is depth, so it is searched and scored in millimetres.")
    with st.expander("Loading and search"):
        options["pattern"] = st.selectbox(
            "Access pattern", PATTERNS, accept_new_options=True, **_about("pattern", "pattern")
        )
        options["decoder"] = st.selectbox(
            "Decoder",
            list(DECODERS),
            None,
            placeholder="ours, or LeRobot's for its data",
            **_about("decoder", "decoder"),
        )
        _check_decoders([options["decoder"]] if options["decoder"] else [])
        gops = {"gop": " ".join(map(str, SEARCHED_GOPS)), "pix_fmt": ""}
        codecs = searched_codecs(bool(depth), bool(depth and is_lerobot(depth)))
        if depth:  # each codec has one pixel format for it
            options |= _settings(f"depth-{len(codecs)}", codecs, ["gop", "speed"], gops)
        else:
            options |= _settings("recommend", codecs, ["pix_fmt", "gop", "speed"], gops)

    def request(**more: Any) -> Request:
        if len(sources) != 1:
            raise FramegaugeError("A recommendation is for one dataset; choose exactly one.")
        return RecommendRequest(sources[0], **options, **more)

    return request


def _settings(
    goal: str, first_codecs: Sequence[str], names: list[str], firsts: dict[str, str]
) -> dict[str, Any]:
    codecs = st.multiselect(
        "Codecs",
        working_codecs(),
        first_codecs,
        format_func=lambda name: CODECS[name].label,
        **kept(f"{goal}-codec"),
    )
    options: dict[str, Any] = {"codec": codecs}
    for name in names:
        label, suggestions, first = _SETTINGS[name]
        if any(name in CODECS[codec].settings for codec in codecs):
            chosen = st.multiselect(
                label,
                suggestions.split(),
                firsts.get(name, first).split(),
                accept_new_options=True,
                placeholder="usual",
                **_about(name, f"{goal}-{name}"),
            )
            options[name] = chosen or None
    return options


def _check_decoders(names: list[str]) -> None:
    for name in names:
        with st.spinner("Checking the decoder…"):
            if problem := why_unavailable(name):
                warning(problem)


def _chosen_model(goal: str) -> dict[str, Any]:
    with st.expander("Model", key="scoring"):
        models = model_choices()
        name = st.selectbox(
            "Score with",
            list(models),
            None,
            placeholder="no model",
            help="Each encoding is shown to it, and its answers are set against FP32's on the "
            f"originals. {FEATURE_MODEL} serves footage without people.",
            **kept("scoring_model"),
        )
        if name is None:
            return {}
        st.caption(model_state(models[name]))
        options: dict[str, Any] = {"model": name}
        if goal == "Sweep":
            options["precision"] = st.multiselect(
                "Precisions", PRECISIONS, PRECISIONS[:1], **kept("scoring_precisions")
            )
        else:
            options["precision"] = st.selectbox(
                "Precision", PRECISIONS, **kept("scoring_precision")
            )
            options["min_agreement"] = st.number_input(
                "Least agreement",
                0.0,
                1.0,
                None,
                0.01,
                "%.3f",
                placeholder="any",
                **kept("min_agreement"),
            )
        options["model_frames"] = option_input(
            SweepRequest, "model_frames", "Frames that it sees", "model_frames"
        )
        options["one_person"] = name in pose_models() and option_input(
            ModelOptions, "one_person", "One person only", "scoring_alone"
        )
        return options | overrides_for([models[name]], f"scoring {name}") | runtime_inputs()
