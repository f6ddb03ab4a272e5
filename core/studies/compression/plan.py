"""From a request to a spec. Sources are opened now, so that bad input is refused before a run."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from ...base.errors import FramegaugeError
from ...base.options import Listed, listed, one_of
from ...metrics.pixels import SSIM_WINDOW
from ...metrics.sampling import first_to_last
from ...models.options import RuntimeOptions, precisions_in
from ...models.terms import DETECTION, Terms, terms_of
from ...sources.episodes import EpisodeSource
from ...sources.images import ImageSource
from ...sources.lerobot.source import LeRobotSource
from ...sources.options import Reading
from ...sources.sonar import SonarSource
from ...sources.source import FALLBACK_FPS, THREE_CHANNEL, Source
from ...video.decoders import DECODERS, OURS, why_unavailable
from ...video.depth import CODES, WHOLE, for_depth
from ...video.encoding import SETTINGS, Encoding
from ...video.grid import encodings_of, unused_settings, values_of, varied
from ...video.patterns import pattern_named
from ...video.sizes import exact_size
from . import FASTEST, GOALS, SMALLEST, CompressionRequest, RecommendRequest, SweepRequest
from .ladders import asked_ladders, in_search_order, searched_codecs
from .limits import DEPTH_RMSE, LOAD, PROBE, SIZE, Limits, check, checked_limits, on_quality
from .measure.today import HARD_TO_SEE_DB, setting_of
from .measure.windows import MOST_FRAMES, answers_to_show
from .presets import DEFAULT_PRESET, DEPTH_PRESET, preset_named
from .probe.planning import with_probes
from .spec import Protocol, RecommendSpec, Scoring, Subject, SweepSpec, Training
from .subjects import (
    is_known_depth,
    joining_note,
    open_sources,
    rate_notes,
    refuses_labels,
    subjects_of,
)

BESIDE_PRESETS = ("size", "fast_decode")  # the settings that no preset has
SEARCHED_SETTINGS = ("pix_fmt", "gop", "speed", *BESIDE_PRESETS)


def plan_sweep(request: SweepRequest) -> SweepSpec:
    settings = {name: getattr(request, name) for name in ("codec", *SETTINGS)}
    beside = {name: settings[name] for name in BESIDE_PRESETS}
    given = [name for name, values in settings.items() if values is not None and name not in beside]
    if request.preset is not None and given:
        raise FramegaugeError(
            f"The preset {request.preset} sets the encodings itself; give either it or {given[0]}."
        )
    preset = None if given else request.preset or DEFAULT_PRESET
    named = preset_named(preset) if preset else None
    encodings = varied(named.encodings, **beside) if named else encodings_of(**settings)
    patterns, decoders = _patterns(request.pattern), _decoders(request.decoder)
    parts = request.camera, request.episode, request.sample_episodes
    sources, on_view = _opened(request, lambda how: open_sources(request.sources, how, *parts))
    limits = checked_limits(request)
    needs_colour = request.vmaf or request.model or "vmaf" in limits
    if (
        preset == DEFAULT_PRESET
        and not needs_colour
        and all(one.depth_scale for one in sources.values())
    ):
        preset, encodings = DEPTH_PRESET, varied(preset_named(DEPTH_PRESET).encodings, **beside)
    pix_fmts = values_of("pix_fmt", request.pix_fmt)
    if as_depth := _measures_depth(list(sources.values()), encodings, pix_fmts):
        if needs_colour:
            raise FramegaugeError(f"{next(iter(sources))} is depth; VMAF and models need colour.")
        encodings = list(dict.fromkeys(for_depth(one) or one for one in encodings))
    elif preset == DEPTH_PRESET:
        raise FramegaugeError(
            f"The preset {preset} is for depth: 16-bit grey images or depth cameras."
        )
    protocol = Protocol(
        patterns=tuple(patterns or (named and named.patterns) or ["1_frame"]),
        decoders=tuple(decoders or (named and named.decoders) or _usual_decoders(sources)),
        vmaf=request.vmaf or "vmaf" in limits,
        train_wh=_train_wh(request),
        probe=request.probe or PROBE in limits,
    )
    subjects, warnings = subjects_of(sources, protocol, as_depth)
    if protocol.probe:
        subjects, notes = with_probes(subjects, sources)
        warnings += notes
    warnings += filter(None, map(joining_note, sources.items()))
    warnings += _limit_notes(sources, request, limits, as_depth)
    warnings += _size_note(encodings, protocol) + rate_notes(sources, encodings)
    scoring, subjects, notes = _scoring(
        request, precisions_in(request.precision), subjects, sources
    )
    return SweepSpec(
        scoring=scoring,
        subjects=subjects,
        encodings=tuple(encodings),
        protocol=protocol,
        preset=preset,
        limits=limits,
        warnings=(*on_view, *warnings, *notes, *unused_settings(encodings, **settings)),
    )


def plan_recommend(request: RecommendRequest) -> RecommendSpec:
    parts = request.camera, request.episode, None, "all"
    sources, on_view = _opened(request, lambda how: open_sources(request.source, how, *parts))
    if len({one.spec.episode for one in sources.values()}) > 1:
        raise FramegaugeError("A recommendation searches one episode, or all end to end.")
    name, source = next(iter(sources.items()))
    if source.depth_scale and len(sources) > 1:
        if request.camera is not None:
            raise FramegaugeError(f"{name} is depth, which needs a recommendation of its own.")
        sources = {name: source}
    as_depth = source.depth_scale is not None
    (goal, limits), train_wh = _goal_and_limits(request), _train_wh(request)
    ladders = asked_ladders(
        {key: getattr(request, key) for key in ("codec", *SEARCHED_SETTINGS)},
        goal,
        source_wh := (source.width, source.height),
        train_wh,
        codecs=searched_codecs(as_depth, isinstance(source, LeRobotSource)),
        is_depth=as_depth,
        has_speed_limit=LOAD in limits,
    )
    # Without a limit on quality, the worst picture would win.
    needs_quality = goal == FASTEST or SIZE in limits or (train_wh and not limits)
    as_today = bool(needs_quality) and not on_quality(limits)
    if as_depth if as_today else not limits:
        raise FramegaugeError(
            "State at least one limit: the least PSNR, SSIM, VMAF, agreement or load-time factor, "
            "such as --min-psnr 38; for a robot's dataset --max-probe-error 1.02; or for depth the "
            "largest RMSE, such as --max-depth-rmse 5."
        )
    if as_depth:
        ladders, first_notes = _depth_ladders(name, source, ladders)
    else:
        for one in sources.items():
            _refuse_as_colour(*one)
        first_notes = []
    if train_wh and request.goal is None and goal == SMALLEST:
        first_notes.append("With a limit, the goal is the smallest. --goal fastest asks for speed.")
    if as_today:
        usual, on_psnr = _psnr_as_today(name, source)
        first_notes += on_psnr
        limits, as_today = usual | limits, not usual
    protocol = Protocol(
        patterns=tuple(_patterns(request.pattern) or ["1_frame"]),
        decoders=tuple(_decoders(request.decoder) or _usual_decoders(sources)[:1]),
        vmaf=request.min_vmaf is not None,
        train_wh=train_wh,
        probe=PROBE in limits,
    )
    if len(protocol.patterns) > 1 or len(protocol.decoders) > 1:
        raise FramegaugeError("A recommendation is for one pattern and one decoder.")
    if problem := why_unavailable(protocol.decoders[0]):
        raise FramegaugeError(problem)
    if as_depth and protocol.decoders != (OURS,):
        raise FramegaugeError(
            f"{name} is depth, which {protocol.decoders[0]} would deliver as 8-bit RGB. "
            f"Use the decoder {OURS}."
        )
    subjects, warnings = subjects_of({name: source}, protocol, as_depth, "searched")
    if protocol.probe:
        subjects, _ = with_probes(subjects, sources)
    first_notes += _limit_notes(sources, request, limits, as_depth) + rate_notes(sources, ladders)
    if len(precisions := precisions_in(request.precision)) > 1:
        raise FramegaugeError("A recommendation is for one precision.")
    scoring, subjects, notes = _scoring(request, precisions, subjects, sources)
    if scoring and len(scoring.precisions) > 1:
        raise FramegaugeError("A recommendation is for one variant.")
    if scoring and "agreement" in limits:
        _refuse_unprovable(terms_of(scoring.model.task), limits["agreement"], name, source)
    return RecommendSpec(
        subjects=subjects,
        protocol=protocol,
        scoring=scoring,
        warnings=(*on_view, *first_notes, *warnings, *notes, *_size_note(ladders, protocol)),
        ladders=in_search_order(ladders, goal, source_wh),
        limits=limits,
        goal=goal,
        is_psnr_as_today=as_today,
        training=None
        if request.step_ms is None
        else Training(
            step_ms=request.step_ms, batch_size=request.batch_size, workers=request.workers
        ),
        cameras=tuple(filter(None, (one.spec.camera for one in sources.values()))),
        ffmpeg_inputs=source.ffmpeg_inputs(source.fps or FALLBACK_FPS),
    )


def _opened(
    request: CompressionRequest, open_as: Callable[[Reading], dict[str, Source]]
) -> tuple[dict[str, Source], list[str]]:
    """Unless a view is given, a detector sees a recording as `sonar` exports it for training."""
    sources = open_as(request)
    has_sonar = any(isinstance(one, SonarSource) for one in sources.values())
    if request.view or request.model is None or not has_sonar:
        return sources, []
    from ..variants import plan_model  # ONNX Runtime is slow to import

    if (model := plan_model(request.model, request)[0]).task != DETECTION:
        return sources, []
    note = (
        f"{model.name} is shown the {THREE_CHANNEL} view, which the export for YOLO writes. If it "
        "was trained on another, set --view to that."
    )
    return open_as(replace(request, view=THREE_CHANNEL)), [note]


def _train_wh(request: CompressionRequest) -> tuple[int, int] | None:
    return None if request.train_size is None else exact_size("train-size", request.train_size)


def _goal_and_limits(request: RecommendRequest) -> tuple[str, dict[str, float]]:
    """A training size by itself asks for the fastest that is no larger than today."""
    limits = checked_limits(request)
    if request.max_size_vs_source is not None:
        limits[SIZE] = float(request.max_size_vs_source)
        check(limits)
    goal = FASTEST if request.train_size is not None and not limits else SMALLEST
    if request.goal is not None:
        goal = one_of(GOALS, "goal", request.goal.strip().lower())
    return goal, {SIZE: 1.0} if goal == FASTEST and not limits else limits


def _psnr_as_today(name: str, source: Source) -> tuple[dict[str, float], list[str]]:
    """No limit where the run can measure one; else the usual one, and a note."""
    with source:
        if setting_of(source):
            return {}, []
    return {"psnr": HARD_TO_SEE_DB}, [
        f"{name} is no lossy video of a kind that framegauge writes, so there is no loss to match. "
        f"The least PSNR is {HARD_TO_SEE_DB:g} dB, where loss is hard to see."
    ]


def _size_note(encodings: Iterable[Encoding], protocol: Protocol) -> list[str]:
    if protocol.train_wh or not any(one.size for one in encodings):
        return []
    return [
        "Without --train-size, frames that are stored at another size are brought back to the "
        "source's, to be scored and timed there."
    ]


def _depth_ladders(
    name: str, source: Source, asked: list[Encoding]
) -> tuple[list[Encoding], list[str]]:
    """The depth forms of those asked for, and a note on any that have none."""
    is_lerobot = isinstance(source, LeRobotSource)
    codecs = searched_codecs(True, is_lerobot)
    forms = {one: for_depth(one) if one.codec in codecs else None for one in asked}
    ladders = [form.model_copy(update={"crf": None}) for form in forms.values() if form]
    if len(ladders) == len(asked):
        return list(dict.fromkeys(ladders)), []
    unfit = dict.fromkeys(
        " in ".join(filter(None, [one.traits.label, one.pix_fmt if one.codec in codecs else None]))
        for one, form in forms.items()
        if not form
    )
    fitting = f"hevc in {CODES}" if is_lerobot else f"hevc in {CODES}, ffv1 in {WHOLE}, or png"
    where = " in a LeRobot dataset" if is_lerobot else ""
    text = f"{name} is depth, which {' and '.join(unfit)} cannot hold{where}"
    if not ladders:
        raise FramegaugeError(f"{text}. Use {fitting}.")
    return list(dict.fromkeys(ladders)), [f"{text}, so only the rest is searched."]


def _limit_notes(
    sources: Mapping[str, Source], request: CompressionRequest, limits: Limits, as_depth: bool
) -> list[str]:
    """Refuses a limit on what will not be measured."""
    if as_depth:
        return _checked_depth_limits(next(iter(sources)), request, limits)
    if "agreement" in limits and request.model is None:
        raise FramegaugeError("A least agreement needs a model to agree with, such as resnet18.")
    for name, source in sources.items():
        train_wh = _train_wh(request)
        if "ssim" in limits and min(train_wh or (source.width, source.height)) < SSIM_WINDOW:
            what = "The training size" if train_wh else name
            raise FramegaugeError(f"{what} is too small for SSIM, which needs 7×7 pixels.")
        if DEPTH_RMSE in limits:
            cameras = source.depth_cameras if isinstance(source, EpisodeSource) else []
            other = f", or choose the depth camera with --camera {cameras[0]}" if cameras else ""
            raise FramegaugeError(
                f"{name} is colour, and --max-depth-rmse is for depth. Use --min-psnr, --min-ssim "
                f"or --min-vmaf{other}."
            )
    return []


def _checked_depth_limits(name: str, request: CompressionRequest, limits: Limits) -> list[str]:
    hint = "Limit its error in millimetres with --max-depth-rmse"
    if request.model is not None or limits.keys() & {"ssim", "vmaf", "agreement"}:
        raise FramegaugeError(f"{name} is depth; SSIM, VMAF and models need colour. {hint}.")
    if "psnr" not in limits:
        return []
    share = 100 * 10 ** (-limits["psnr"] / 20)
    return [
        f"{name} is depth, and is scored as depth: {limits['psnr']:g} dB PSNR allows an error of "
        f"{share:.2g}% of its farthest reading. {hint} instead."
    ]


def _refuse_as_colour(name: str, source: Source) -> None:
    """What holds depth, but cannot be read as depth, gets no advice for colour."""
    if isinstance(source, ImageSource) and source.mixes_depth:
        raise FramegaugeError(f"{name} mixes depth maps and colour images. Give each a folder.")
    if grey := sorted(one for one in source.pixel_formats() if one[:6] in ("gray12", "gray16")):
        hint = "Give its LeRobot dataset, or its frames as 16-bit PNGs in millimetres."
        if isinstance(source, LeRobotSource):
            hint = "Set the camera's is_depth_map in meta/info.json."
        raise FramegaugeError(
            f"{name} is {grey[0]}, as depth is, but does not say what its values mean. {hint}"
        )


def _patterns(given: Listed) -> list[str]:
    return listed("pattern", given, pattern_named)


def _decoders(given: Listed) -> list[str]:
    return listed("decoder", given, partial(one_of, DECODERS, "decoder"))


def _usual_decoders(sources: Mapping[str, Source]) -> list[str]:
    """For LeRobot's colour cameras, the one that LeRobot would use comes first."""
    if not any(isinstance(one, LeRobotSource) and not one.depth_scale for one in sources.values()):
        return [OURS]
    return ["pyav" if why_unavailable("torchcodec") else "torchcodec", OURS]


def _scoring(
    request: CompressionRequest,
    precisions: tuple[str, ...],
    subjects: tuple[Subject, ...],
    sources: Mapping[str, Source],
) -> tuple[Scoring | None, tuple[Subject, ...], list[str]]:
    """The model, downloaded if need be; the subjects with its labels; and notes on both."""
    is_none = refuses_labels(request)
    for_sonar = not is_none and any(isinstance(one, SonarSource) for one in sources.values())
    if request.model is None:
        if request.labels is not None and not (is_none or for_sonar):
            raise FramegaugeError(
                f"{subjects[0].name} is no sonar recording, so its labels need a model to score."
            )
        if precisions or request.variant is not None:
            what = "precision" if precisions else "variant"
            raise FramegaugeError(f"A {what} needs a model, such as resnet18 or blazepose-full.")
        is_set = request.values(RuntimeOptions) != vars(RuntimeOptions())
        unused = ["provider and threads are not used: they are for a model."] if is_set else []
        return None, subjects, unused
    # ONNX Runtime is slow to import.
    from ...models.load import open_model
    from ...models.runtime import Runtime
    from ..labelled import labels_named
    from ..variants import plan_model, plan_variants
    from .measure.labels import planned_labels

    named = None if for_sonar else labels_named(request.labels)
    spec, card, notes = plan_model(request.model, request, has_labels=bool(named) and not is_none)
    model, labelled = open_model(card, runtime=Runtime.of(request)), []
    for subject in subjects:
        indices = first_to_last(range(len(source := sources[subject.name])), request.model_frames)
        labels, more = planned_labels(model, source, named, indices)
        labelled.append(subject.model_copy(update={"labels": labels}))
        notes += [note for note in more if note not in notes]
    precisions, variants = plan_variants(card, request.variant, precisions)
    how = {"frames": request.model_frames, "labels": named, **request.values(RuntimeOptions)}
    return (
        Scoring(model=spec, precisions=precisions, variants=variants, **how),
        tuple(labelled),
        notes,
    )


def _refuse_unprovable(terms: Terms, limit: float, name: str, source: Source) -> None:
    """No sample shows that every answer is kept, and a long source is only sampled."""
    facts = source.describe()
    frames = facts.get("dataset_frames", facts["total_frames"])
    if terms.is_count and min(frames, answers_to_show(limit)) > MOST_FRAMES:
        raise FramegaugeError(
            f"At most {MOST_FRAMES:,} of the {frames:,} frames of {name} are checked, too few to "
            f"show {terms.words} of {100 * limit:g}%. Set --min-agreement to 0.999 or less."
        )


def _measures_depth(
    sources: list[Source], encodings: list[Encoding], pix_fmts: list[str | None]
) -> bool:
    """16-bit grey images count as depth unless an encoding for colour is asked for."""
    if not all(source.depth_scale for source in sources):
        return False
    is_grey = all(name is None or name.startswith("gray1") for name in pix_fmts)
    return any(map(is_known_depth, sources)) or (is_grey and all(map(for_depth, encodings)))
