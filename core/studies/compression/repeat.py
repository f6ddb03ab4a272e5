"""From a stored sweep or recommendation back to its request."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from itertools import product
from pathlib import Path
from typing import Any

from ...base.errors import FramegaugeError
from ...base.options import DEFAULT
from ...base.steps import Record
from ...models.options import FP32
from ...reports.results import Results
from ...runs.repeating import NotRepeatableError, Origin, sonar_options, stated_options, unless
from ...sonar.recording import is_recording
from ...sources import samples
from ...sources.opening import contents_of
from ...video.decoders import OURS
from ...video.depth import for_depth
from ...video.encoding import OFF, ON, SETTINGS, Encoding
from ...video.grid import encodings_of, varied
from ...video.sizes import SOURCE, size_text
from ..model_repeat import model_named, model_options
from . import LimitOptions, RecommendRequest, SweepRequest
from .ladders import LONG_GOP, asked_ladders, in_search_order, searched_codecs
from .limits import LOAD, PROBE, SIZE
from .plan import BESIDE_PRESETS, SEARCHED_SETTINGS
from .presets import presets
from .spec import CompressionSpec, RecommendSpec, Subject, SweepSpec


def request_of(results: Results[Any, Any]) -> SweepRequest | RecommendRequest:
    return _sweep(results) if isinstance(results.spec, SweepSpec) else _recommendation(results)


def _sweep(results: Results[SweepSpec, Any]) -> SweepRequest:
    spec, protocol, scoring = results.spec, results.spec.protocol, results.spec.scoring
    locations = dict.fromkeys(subject.source.location for subject in spec.subjects)
    places = [[one for one in spec.subjects if one.source.location == at] for at in locations]
    origins = [Origin.to_read(first.source, first.name) for first, *_ in places]
    preset = presets().get(spec.preset or "")
    beside = _beside_preset(spec.encodings)
    if preset and _in_form(varied(preset.encodings, **beside), spec) != list(spec.encodings):
        preset = None  # it has changed since
    # LeRobot's usual decoder depends on what is installed.
    usual = None if any(subject.source.camera for subject in spec.subjects) else [OURS]
    return SweepRequest(
        [origin.location for origin in origins],
        pattern=unless(list(protocol.patterns), (preset and preset.patterns) or ["1_frame"]),
        decoder=unless(list(protocol.decoders), (preset and preset.decoders) or usual),
        vmaf=protocol.vmaf and "vmaf" not in spec.limits,
        probe=protocol.probe and PROBE not in spec.limits,
        precision=unless(list(scoring.precisions), [FP32]) if scoring else None,
        **({"preset": spec.preset, **beside} if preset else _sweep_grid(results)),
        **_parts(places),
        **_shared_options(results, [first for first, *_ in places], origins),
    )


def _recommendation(results: Results[RecommendSpec, Any]) -> RecommendRequest:
    spec, subject, scoring = results.spec, results.spec.subjects[0], results.spec.scoring
    origin, source = Origin.to_read(subject.source, subject.name), subject.source
    limits = _given_limits(spec)
    return RecommendRequest(
        origin.location,
        camera=_searched_cameras(results),
        episode=source.episode,
        pattern=unless(spec.protocol.patterns[0], "1_frame"),
        decoder=unless(spec.protocol.decoders[0], None if source.camera else OURS),
        precision=unless(scoring.precisions[0], FP32) if scoring else None,
        goal=spec.goal if spec.wants_speed or spec.protocol.train_wh else None,
        max_size_vs_source=limits.get(SIZE),
        **(spec.training.model_dump() if spec.training else {}),
        **_ladder_grid(spec),
        **_shared_options(results, [subject], [origin]),
    )


def _shared_options(
    results: Results[Any, Any], subjects: Sequence[Subject], origins: Sequence[Origin]
) -> Record:
    spec: CompressionSpec = results.spec
    first, folder = subjects[0].source, results.run.folder
    sources = [(one.source, origin) for one, origin in zip(subjects, origins, strict=True)]
    recordings = [pair for pair, one in zip(sources, subjects, strict=True) if _is_sonar(one)]
    options: Record = {"start": first.start, "frames": first.frames or "all"}
    options |= stated_options(sources)
    options["train_size"] = size_text(spec.protocol.train_wh) if spec.protocol.train_wh else None
    given = _given_limits(spec)
    limits = {one.name: given.get(one.name.partition("_")[2]) for one in fields(LimitOptions)}
    if scoring := spec.scoring:
        options |= {"model": model_named(scoring.model, folder), "model_frames": scoring.frames}
        options |= {"provider": scoring.provider, "threads": scoring.threads}
        options |= model_options([scoring.model], folder)
        options["variant"] = ",".join(scoring.variants.values()) or None
    labels = {"labels": scoring.labels} if scoring and scoring.labels else {}
    return options | limits | sonar_options(recordings) | labels


def _given_limits(spec: CompressionSpec) -> dict[str, float]:
    is_measured = isinstance(spec, RecommendSpec) and spec.is_psnr_as_today
    return {key: one for key, one in spec.limits.items() if not (is_measured and key == "psnr")}


def _beside_preset(encodings: Sequence[Encoding]) -> Record:
    return {
        name: _words(values, name) if any(values := _values_of(name, encodings)) else None
        for name in BESIDE_PRESETS
    }


def _values_of(name: str, encodings: Sequence[Encoding]) -> list[Any]:
    return [getattr(one, name) for one in encodings if name in one.traits.settings]


def _is_sonar(subject: Subject) -> bool:
    source = subject.source
    is_set = source.view or source.labels or source.beams or source.background
    return bool(is_set) or source.location == samples.SONAR or is_recording(Path(source.location))


def _parts(places: Sequence[Sequence[Subject]]) -> Record:
    """The cameras and episodes. Where datasets differ in them, a rule chose them."""
    robots = [[one.source for one in place] for place in places if place[0].source.camera]
    if not robots:
        return {}
    keys = {tuple(dict.fromkeys(one.camera or "" for one in robot)) for robot in robots}
    names = {tuple(key.rpartition(".")[2] for key in cameras) for cameras in keys}
    if len(names) == 1:
        options: Record = {"camera": list((keys if len(keys) == 1 else names).pop())}
    else:
        options = {"camera": ["all"] if max(map(len, keys)) > 1 else None}
    episodes = {tuple(dict.fromkeys(one.episode for one in robot)) for robot in robots}
    if len(episodes) > 1:
        return options | {"sample_episodes": max(map(len, episodes))}
    return options | {"episode": unless(_words(episodes.pop()), [DEFAULT])}


def _searched_cameras(results: Results[RecommendSpec, Any]) -> str | None:
    spec, source = results.spec, results.spec.subjects[0].source
    if len(spec.cameras) < 2:
        return source.camera
    path = next(iter(results.source_paths), Path(source.location))
    with suppress(FramegaugeError):  # the dataset may be gone
        if (contents := contents_of(path, source.keys)) and contents.colour_cameras == list(
            spec.cameras
        ):
            return None
    return ",".join(spec.cameras)


def _in_form(encodings: list[Encoding], spec: SweepSpec) -> list[Encoding]:
    if not spec.subjects[0].as_depth:
        return encodings
    return list(dict.fromkeys(for_depth(one) or one for one in encodings))


def _sweep_grid(results: Results[SweepSpec, Any]) -> Record:
    spec = results.spec
    # Without a pixel format for colour, 16-bit grey images would be measured as depth.
    may_turn_to_depth = (
        not spec.subjects[0].as_depth
        and all(map(for_depth, spec.encodings))
        and all(facts["depth"] for facts in results.sources.values())
    )

    def encodings(lists: Record) -> list[Encoding]:
        return _in_form(encodings_of(**lists), spec) if lists["codec"] else []

    lists = _lists_for(spec.encodings, SETTINGS, encodings)
    if may_turn_to_depth and not lists["pix_fmt"]:
        lists["pix_fmt"] = ["yuv420p"]
    return lists


def _ladder_grid(spec: RecommendSpec) -> Record:
    subject = spec.subjects[0]

    def ladders(lists: Record) -> list[Encoding]:
        asked = asked_ladders(
            lists,
            spec.goal,
            subject.size_wh,
            spec.protocol.train_wh,
            codecs=searched_codecs(subject.as_depth, subject.source.camera is not None),
            is_depth=subject.as_depth,
            has_speed_limit=LOAD in spec.limits,
        )
        if subject.as_depth:
            forms = filter(None, map(for_depth, asked))
            asked = list(dict.fromkeys(form.model_copy(update={"crf": None}) for form in forms))
        return list(in_search_order(asked, spec.goal, subject.size_wh))

    lists = _lists_for(spec.ladders, SEARCHED_SETTINGS, ladders)
    if lists["gop"]:  # the ladders may begin with the longest
        lists["gop"].sort(key=lambda gop: LONG_GOP if gop == DEFAULT else gop)
    return lists


def _lists_for(
    stored: Sequence[Encoding], settings: Sequence[str], planned: Callable[[Record], list[Encoding]]
) -> Record:
    """The fewest lists of codecs and settings from which just these encodings are `planned`."""
    choices: dict[str, list[list[Any] | None]] = {
        "codec": [None, _words([one.codec for one in stored])]
    }
    for name in settings:
        values = _values_of(name, stored)
        spellings = [values, *_before_depth(name, values)] if values else []
        choices[name] = [None, *(_words(one, name) for one in spellings)]
    for choice in product(*choices.values()):
        lists = dict(zip(choices, choice, strict=True))
        with suppress(FramegaugeError):  # such as too many
            if planned(lists) == list(stored):
                return lists
    raise NotRepeatableError("no preset, and no lists of settings, give its encodings any more")


def _before_depth(name: str, values: list[Any]) -> list[list[Any]]:
    """What may have been asked for, where planning has turned it into depth's own form."""
    if name == "pix_fmt" and any(str(value).startswith("gray1") for value in values):
        return [
            [usual if str(value).startswith("gray1") else value for value in values]
            for usual in (None, "yuv420p")
        ]
    return [[value or None for value in values]] if name == "crf" and 0 in values else []


def _words(values: Sequence[Any], name: str = "") -> list[Any]:
    if name == "fast_decode":
        return [ON if value else OFF for value in dict.fromkeys(values)]
    unset = SOURCE if name == "size" else DEFAULT
    return [unset if value is None else value for value in dict.fromkeys(values)]
