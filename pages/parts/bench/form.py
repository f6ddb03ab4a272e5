"""The Bench page's sidebar: what to measure."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import streamlit as st

from framegauge.core.base.options import Request, declared, listed, words_of
from framegauge.core.base.steps import Record
from framegauge.core.sources.facts import SourceFacts
from framegauge.core.sources.lerobot.recording import is_lerobot
from framegauge.core.sources.options import DEFAULT_WINDOW
from framegauge.core.studies.compression import (
    FASTEST,
    LimitOptions,
    RecommendRequest,
    SweepRequest,
)
from framegauge.core.studies.compression.ladders import searched_codecs, searched_gops
from framegauge.core.studies.compression.plan import BESIDE_PRESETS
from framegauge.core.studies.compression.presets import DEFAULT_PRESET, presets
from framegauge.core.video.codecs import CODECS
from framegauge.core.video.decoders import DECODERS, why_unavailable
from framegauge.core.video.encode.encoder import working_codecs
from framegauge.core.video.patterns import PATTERNS
from framegauge.core.video.size_notes import SMALLER
from framegauge.core.video.sizes import SOURCE

from ..common.adding import add_dataset_button
from ..common.datasets import episode_facts, is_sonar, view_for
from ..common.memory import fill, kept, recall
from ..common.messages import errors_shown, warning
from ..common.repeat import settings_to_load
from ..common.widgets import described, option_input, optional_number, section
from .data_form import (
    chosen_episodes,
    chosen_sources,
    chosen_window,
    depth_facts,
    describe_sources,
    load_data,
)
from .model_form import chosen_model, load_model
from .probe_form import chosen_probe, has_actions, load_probe
from .training_form import chosen_aim, chosen_loop, chosen_train_size, load_training

_SWEEP, _RECOMMEND, _CUSTOM = "Sweep", "Recommend", "custom"
_SONAR = " of sonar"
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
    "size": ("Stored size", f"{SOURCE} 96x96 128x128 224x224 256x256 128 256 360", ""),
    "fast_decode": ("Fast decoding", "off on", ""),
}
# Each limit's label and step.
_LIMITS = {
    "min_psnr": ("Least PSNR, dB", 1.0),
    "min_ssim": ("Least SSIM", 0.005),
    "min_vmaf": ("Least VMAF", 1.0),
    "min_load_time_factor": ("Least × PNG speed", 0.25),
    "min_agreement": ("Least agreement", 0.01),
    "max_depth_rmse": ("Largest RMSE, mm", 1.0),
    "max_probe_error": ("Most action error", 0.01),
    "max_size_vs_source": ("Most × your size", 0.1),
}
_COLOUR_LIMITS = ("min_psnr", "min_ssim", "min_vmaf", "min_load_time_factor")
_SIZE_LIMIT, _PROBE_LIMIT = "max_size_vs_source", "max_probe_error"
_DEPTH_LIMITS = ("max_depth_rmse", "min_load_time_factor", "min_psnr")
_about = partial(described, SweepRequest)


def bench_form() -> Callable[[], Request]:
    with st.container(), errors_shown():
        if isinstance(loaded := settings_to_load(), SweepRequest | RecommendRequest):
            _load(loaded)
    data = st.container(gap="xsmall")
    goal = st.segmented_control(
        "Goal",
        [_SWEEP, _RECOMMEND],
        default=_SWEEP,
        required=True,
        width="stretch",
        help="A sweep measures the settings that you choose. Recommend searches for the smallest "
        "or the fastest encoding that meets your limits.",
        **kept("goal"),
    )
    is_sweep = goal == _SWEEP
    with data:
        sources = chosen_sources(several=is_sweep)
        summary = st.container(gap="xsmall")
        options = view_for(sources) | chosen_episodes(sources, several=is_sweep)
        add_dataset_button(type="tertiary")
    depth = None if is_sweep else depth_facts(sources[0], options.get("camera"))
    about_goal = st.container()  # filled last, since its limits depend on the model
    if not depth:
        with section("Model", "scoring", is_set=lambda: recall("scores", False)):
            options |= chosen_model(sources, several=is_sweep)
    with section("Frames and more data" if is_sweep else "Frames", "window", _has_window):
        options |= chosen_window(sources, several=is_sweep)
    with summary:
        describe_sources(sources, options)
    with about_goal:
        scope = _scope(sources[0])
        agreement = ["min_agreement"] if "model" in options else []
        probe = [_PROBE_LIMIT] if has_actions(sources) and not depth else []
        if is_sweep and probe:
            options["probe"] = chosen_probe(sources)
        if is_sweep:
            return partial(SweepRequest, sources, **options, **_sweep(scope, probe + agreement))
        return partial(
            RecommendRequest, sources[0], **options, **_recommend(scope, depth, probe + agreement)
        )


def _scope(source: str) -> str:
    """Ends the keys of fields whose usual value depends on the kind of data."""
    return _SONAR if is_sonar(source) else " of episodes" if episode_facts(source) else ""


def _has_window() -> bool:
    return (recall("start", 0), recall("frames", DEFAULT_WINDOW)) != (0, DEFAULT_WINDOW)


def _sweep(scope: str, more_limits: list[str]) -> Record:
    names = [*presets(), _CUSTOM]
    first = names.index("sonar" if scope == _SONAR else DEFAULT_PRESET)
    preset = st.selectbox("Codec settings", names, first, **kept(f"preset{scope}"))
    options: Record = {"preset": preset}
    with st.container():  # one slot however many settings apply, so that what follows stays open
        if preset == _CUSTOM:
            names = [name for name in _SETTINGS if name not in BESIDE_PRESETS]
            options = _settings("sweep", ["h264"], names, {})
        else:
            st.caption(f"{presets()[preset].description} Choose {_CUSTOM} to pick your own.")
    usual = presets().get(preset)
    keys = "train-size", *(f"sweep-{name}" for name in BESIDE_PRESETS)
    with section("Training and stored size", "sizes", lambda: any(map(recall, keys))):
        options["train_size"] = chosen_train_size()
        options |= {name: _setting("sweep", name, "") for name in BESIDE_PRESETS}
        st.caption(SMALLER)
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
            placeholder="the usual",
            **_about("decoder", f"decoders-{preset}{scope}"),
        )
        _check_decoders(options["decoder"])
        options["decoder"] = options["decoder"] or None
        options["vmaf"] = option_input(SweepRequest, "vmaf", "Measure VMAF", "vmaf")
    names = [*_COLOUR_LIMITS, "max_depth_rmse", *more_limits]
    with section("Limits", "limits", lambda: _has_limit("sweep", names)):
        return options | _limits("sweep", names, {})


def _recommend(scope: str, depth: SourceFacts | None, more_limits: list[str]) -> Record:
    aim = chosen_aim(train_size := chosen_train_size())
    group, codecs = _search(depth, aim)
    if depth:
        options = _limits(group, [*_DEPTH_LIMITS, _SIZE_LIMIT], {"max_depth_rmse": 5.0})
        st.caption("This is depth, so it is searched and scored in millimetres.")
    else:
        names = ["min_psnr", _SIZE_LIMIT, *_COLOUR_LIMITS[1:], *more_limits]
        if aim == FASTEST:
            options = _limits(group, names[:2], {_SIZE_LIMIT: 1.0}, {"min_psnr": "as today"})
            st.caption("By default: no worse and no larger than today.")
            with section("More limits", "limits", lambda: _has_limit(group, names[2:])):
                options |= _limits(group, names[2:], {})
        else:
            options = _limits(group, names, {"min_psnr": 32.0})
    options |= {"goal": aim, "train_size": train_size, **chosen_loop()}
    with st.expander("Loading and search"):
        options["pattern"] = st.selectbox(
            "Access pattern", PATTERNS, accept_new_options=True, **_about("pattern", "pattern")
        )
        options["decoder"] = st.selectbox(
            "Decoder",
            list(DECODERS),
            None,
            placeholder="the usual",
            **_about("decoder", f"decoder{scope}"),
        )
        _check_decoders([options["decoder"]] if options["decoder"] else [])
        firsts = {"gop": " ".join(map(str, searched_gops(aim))), "pix_fmt": ""}
        # For depth, each codec has one pixel format.
        names = ["gop", "speed"] if depth else ["pix_fmt", "gop", "speed"]
        return options | _settings(group, codecs, [*names, *BESIDE_PRESETS], firsts)


def _search(depth: SourceFacts | None, aim: str | None) -> tuple[str, Sequence[str]]:
    """The prefix of its fields' keys, and its usual codecs."""
    codecs = searched_codecs(bool(depth), bool(depth and is_lerobot(depth)))
    return f"{FASTEST if aim == FASTEST else 'search'} {' '.join(codecs)}", codecs


def _has_limit(group: str, names: Sequence[str]) -> bool:
    return any(recall(f"{group}-{name}") for name in names)


def _limits(
    group: str, names: Sequence[str], firsts: Mapping[str, float], if_empty: Mapping[str, str] = {}
) -> Record:
    options = {}
    cells = [cell for _ in names[::2] for cell in st.columns(2, gap="xsmall")]
    for cell, name in zip(cells, names, strict=False):
        label, step = _LIMITS[name]
        with cell:
            options[name] = optional_number(
                label,
                f"{group}-{name}",
                firsts.get(name),
                step=step,
                format="%g",
                placeholder=if_empty.get(name, "any"),
            )
    return options


def _settings(
    group: str, first_codecs: Sequence[str], names: list[str], firsts: dict[str, str]
) -> Record:
    codecs = st.multiselect(
        "Codecs",
        working_codecs(),
        first_codecs,
        format_func=lambda name: CODECS[name].label,
        **kept(f"{group}-codec"),
    )
    options: Record = {"codec": codecs}
    for name in names:
        if any(name in CODECS[codec].settings for codec in codecs):
            options[name] = _setting(group, name, firsts.get(name, _SETTINGS[name][2]))
    return options


def _setting(group: str, name: str, first: str) -> list[str] | None:
    label, suggestions, _ = _SETTINGS[name]
    chosen = st.multiselect(
        label,
        suggestions.split(),
        first.split(),
        accept_new_options=True,
        placeholder="usual",
        **_about(name, f"{group}-{name}"),
    )
    return chosen or None


def _check_decoders(names: list[str]) -> None:
    for name in names:
        with st.spinner("Checking the decoder…"):
            if problem := why_unavailable(name):
                warning(problem)


def _load(request: SweepRequest | RecommendRequest) -> None:
    sources = load_data(request)
    scope = _scope(sources[0])
    settings = {name: listed(name, getattr(request, name, None), str) for name in _SETTINGS}
    codecs, patterns = listed("codec", request.codec, str), words_of(request.pattern)
    if isinstance(request, SweepRequest):
        beside = {name: settings.pop(name) for name in BESIDE_PRESETS}
        is_custom = bool(codecs) or any(settings.values())
        preset = _CUSTOM if is_custom else request.preset or DEFAULT_PRESET
        usual, group = presets().get(preset), "sweep"
        fill({"goal": _SWEEP, f"preset{scope}": preset, "vmaf": request.vmaf})
        load_probe(request, sources)
        fill({f"patterns-{preset}": patterns or (usual and usual.patterns) or list(PATTERNS[:1])})
        decoders = words_of(request.decoder) or (usual.decoders if usual else [])
        fill({f"decoders-{preset}{scope}": decoders})
        settings = beside | (settings | {"codec": codecs or ["h264"]} if is_custom else {})
    else:
        camera = None if request.camera == "all" else request.camera
        group, searched = _search(depth_facts(sources[0], camera), request.goal)
        fill(
            {
                "goal": _RECOMMEND,
                "pattern": (patterns or PATTERNS)[0],
                f"decoder{scope}": request.decoder,
            }
        )
        fill({f"{group}-{_SIZE_LIMIT}": request.max_size_vs_source})
        settings["codec"] = codecs or list(searched)
    limits = {name: getattr(request, name) for name in declared(LimitOptions)}
    fill({f"{group}-{name}": value for name, value in (settings | limits).items()})
    load_model(request)
    load_training(request)
