"""From a request to a spec. Sources are opened now, so that bad input is refused before a run."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path

from ...base.errors import FramegaugeError
from ...base.options import Listed, Location, listed, locations, one_of, whole_number, words_of
from ...metrics.pixels import SSIM_WINDOW
from ...metrics.sampling import evenly
from ...metrics.vmaf import HAS_LIBVMAF, SMALLEST_SIDE, libvmaf_can_score
from ...models.options import FP32, RuntimeOptions, precisions_in
from ...sonar.recording import is_recording
from ...sources.episodes import Contents, EpisodeSource, short_camera
from ...sources.lerobot.source import LeRobotSource
from ...sources.opening import contents_of, locate, open_place
from ...sources.options import Reading
from ...sources.source import FALLBACK_FPS, SONAR_OPTIONS, Source, SourceSpec
from ...video.decoders import DECODERS, OURS, why_unavailable
from ...video.depth import for_depth
from ...video.encoding import SETTINGS, Encoding
from ...video.grid import encodings_of, unused_settings, values_of
from ...video.patterns import fits, pattern_named
from . import CompressionRequest, RecommendRequest, SweepRequest
from .presets import DEFAULT_PRESET, DEPTH_PRESET, preset_named
from .search import checked_limits
from .spec import Protocol, RecommendSpec, Scoring, Subject, SweepSpec

SEARCHED_CODECS, SEARCHED_GOPS = ("h264", "hevc", "av1"), (2, 10, 40)


def plan_sweep(request: SweepRequest) -> SweepSpec:
    settings = {name: getattr(request, name) for name in ("codec", *SETTINGS)}
    given = [name for name, values in settings.items() if values is not None]
    if request.preset is not None and given:
        raise FramegaugeError(
            f"The preset {request.preset} sets the encodings itself; give either it or {given[0]}."
        )
    preset = None if given else request.preset or DEFAULT_PRESET
    named = preset_named(preset) if preset else None
    encodings = named.encodings if named else encodings_of(**settings)
    patterns, decoders = _patterns(request.pattern), _decoders(request.decoder)
    sources = _open_sources(
        request.sources, request, request.camera, request.episode, request.sample_episodes
    )
    needs_colour = request.vmaf or request.model
    if (
        preset == DEFAULT_PRESET
        and not needs_colour
        and all(one.depth_scale for one in sources.values())
    ):
        preset, encodings = DEPTH_PRESET, preset_named(DEPTH_PRESET).encodings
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
        vmaf=request.vmaf,
    )
    subjects, warnings = _subjects(sources, protocol, as_depth)
    scoring, notes = _scoring(request, precisions_in(request.precision))
    return SweepSpec(
        scoring=scoring,
        subjects=subjects,
        encodings=tuple(encodings),
        protocol=protocol,
        preset=preset,
        warnings=(*warnings, *notes, *unused_settings(encodings, **settings)),
    )


def plan_recommend(request: RecommendRequest) -> RecommendSpec:
    ladders = encodings_of(
        codec=SEARCHED_CODECS if request.codec is None else request.codec,
        pix_fmt=request.pix_fmt,
        gop=SEARCHED_GOPS if request.gop is None else request.gop,
        speed=request.speed,
    )
    sources = _open_sources(request.source, request, request.camera, request.episode)
    if len(sources) > 1:
        raise FramegaugeError("A recommendation is for one camera, and one episode or all.")
    protocol = Protocol(
        patterns=tuple(_patterns(request.pattern) or ["1_frame"]),
        decoders=tuple(_decoders(request.decoder) or _usual_decoders(sources)[:1]),
        vmaf=request.min_vmaf is not None,
    )
    if len(protocol.patterns) > 1 or len(protocol.decoders) > 1:
        raise FramegaugeError("A recommendation is for one pattern and one decoder.")
    if problem := why_unavailable(protocol.decoders[0]):
        raise FramegaugeError(problem)
    subjects, warnings = _subjects(sources, protocol)
    limits = checked_limits(request)
    if "agreement" in limits and request.model is None:
        raise FramegaugeError("A least agreement needs a model to agree with, such as resnet18.")
    if len(precisions := precisions_in(request.precision)) > 1:
        raise FramegaugeError("A recommendation is for one precision.")
    scoring, notes = _scoring(request, precisions)
    (source,) = sources.values()
    if "ssim" in limits and min(source.width, source.height) < SSIM_WINDOW:
        raise FramegaugeError(f"{source.name} is too small for SSIM, which needs 7×7 pixels.")
    return RecommendSpec(
        subjects=subjects,
        protocol=protocol,
        scoring=scoring,
        warnings=(*warnings, *notes),
        # Long GOPs first: they are the smallest, and a small leader rules other ladders out early.
        ladders=tuple(sorted(ladders, key=lambda ladder: -(ladder.gop or 250))),
        limits=limits,
        ffmpeg_inputs=source.ffmpeg_inputs(source.fps or FALLBACK_FPS),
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
    request: CompressionRequest, precisions: tuple[str, ...]
) -> tuple[Scoring | None, list[str]]:
    """The model, downloaded if need be, and what the user should know of it."""
    if request.model is None:
        if precisions:
            raise FramegaugeError("A precision needs a model, such as resnet18 or blazepose-full.")
        is_set = request.values(RuntimeOptions) != vars(RuntimeOptions())
        return None, ["provider and threads are not used: they are for a model."] if is_set else []
    from ..variants import plan_model  # ONNX Runtime is slow to import

    model, _, notes = plan_model(request.model, request)
    how = {"frames": request.model_frames, **request.values(RuntimeOptions)}
    return Scoring(model=model, precisions=precisions or (FP32,), **how), notes


def _measures_depth(
    sources: list[Source], encodings: list[Encoding], pix_fmts: list[str | None]
) -> bool:
    """16-bit grey images count as depth unless an encoding for colour is asked for."""
    if not all(source.depth_scale for source in sources):
        return False
    is_grey = all(name is None or name.startswith("gray1") for name in pix_fmts)
    return any(isinstance(source, EpisodeSource) for source in sources) or (
        is_grey and all(map(for_depth, encodings))
    )


def _open_sources(
    given: Location | Sequence[Location],
    reading: Reading,
    camera: Listed,
    episode: Listed,
    sample_episodes: int | None = None,
) -> dict[str, Source]:
    """By a unique name: each location once, or once for each camera and episode. All closed."""
    if sample_episodes is not None and episode is not None:
        raise FramegaugeError("Give either episode or sample-episodes.")
    cameras, episodes = (
        words_of(camera),
        list(map(whole_number("episode", 0, 10**9), words_of(episode))),
    )
    # Each is located once, so that a push to the hub cannot fall between its cameras.
    if not (places := list(map(locate, locations(given)))):
        raise FramegaugeError("No source was given. Try sample:tabletop.")
    has_sonar = any(is_recording(place.path) for place in places)
    namesakes = Counter(name for name, _ in {(place.name, place.path) for place in places})
    sources: dict[str, Source] = {}
    seen: set[tuple[Path, str | None, int | None]] = set()
    for place in places:
        options = reading.values(Reading) | {"location": place.location}
        if has_sonar and not is_recording(place.path):
            options |= dict.fromkeys(SONAR_OPTIONS)
        contents = contents_of(place.path)
        parts = _parts(contents, cameras, episodes, sample_episodes) if contents else [(None, None)]
        for key, number in parts:
            spec = SourceSpec.model_validate(options | {"camera": key, "episode": number})
            words = [place.name if namesakes[place.name] == 1 else str(place.path), spec.view]
            # Notes go by the name without the episode: what holds for one is said once for all.
            name = " · ".join(filter(None, [*words, key and short_camera(key)]))
            if (place.path, key, number) not in seen:
                seen.add((place.path, key, number))
                with open_place(place._replace(name=name), spec) as source:
                    sources[name if number is None else f"{name} · episode {number}"] = source
    if (cameras or episodes or sample_episodes) and not any(key for _, key, _ in seen):
        raise FramegaugeError(
            f"{locations(given)[0]} has no cameras or episodes; a LeRobot dataset has."
        )
    return sources


def _parts(
    contents: Contents, cameras: list[str], episodes: list[int | None], sample: int | None
) -> Iterable[tuple[str | None, int | None]]:
    keys = contents.colour_cameras if cameras == ["all"] else map(contents.camera, cameras)
    if sample:
        episodes = [*evenly(list(contents.lengths), sample, at=0.5)]
    return product(list(keys) or [contents.camera(None)], episodes or [None])


def _subjects(
    sources: Mapping[str, Source], protocol: Protocol, as_depth: bool = False
) -> tuple[tuple[Subject, ...], list[str]]:
    subjects, warnings = [], []
    for name, source in sources.items():
        if isinstance(source, EpisodeSource) and source.depth_scale and not as_depth:
            raise FramegaugeError(
                f"{name} is depth. Sweep it apart from colour, with png, ffv1 or hevc."
            )
        with source:
            source.require_uniform()
            warnings += [] if as_depth else source.warnings
            warnings += _fit_notes(name, source, protocol)
        pixels = source.width * source.height * len(source)
        subjects.append(Subject(name=name, source=source.spec, pixels=pixels, as_depth=as_depth))
    return tuple(subjects), list(dict.fromkeys(warnings))


def _fit_notes(name: str, source: Source, protocol: Protocol) -> list[str]:
    if protocol.vmaf and min(source.width, source.height) < SMALLEST_SIDE:
        raise FramegaugeError(
            f"{name} is {source.width}×{source.height}, and VMAF needs at least "
            f"{SMALLEST_SIDE} pixels a side."
        )
    notes = [
        f"{name} is shorter than the pattern {pattern}; only the frames it has are loaded."
        for pattern in protocol.patterns
        if not fits(pattern, len(source))
    ]
    if protocol.vmaf and not libvmaf_can_score(source.width):
        reason = (
            f"libvmaf can be wrong on frames {source.width} pixels wide"
            if HAS_LIBVMAF
            else "This PyAV has no libvmaf"
        )
        notes.append(f"{reason}, so VMAF comes from vmaf-torch, which takes ten times as long.")
    if len(source) < source.total_frames:
        notes.append(
            f"{name} is measured on frames {source.window[0]} to {source.window[-1]} "
            f"of its {source.total_frames:,}."
        )
    return notes
