"""The sources of a study, opened now so that bad input is refused before a run exists."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from ..base.errors import FramegaugeError
from ..metrics.vmaf import HAS_LIBVMAF, SMALLEST_SIDE
from ..sonar.recording import is_recording
from ..sources.lerobot.layout import Layout
from ..sources.lerobot.source import LeRobotSource
from ..sources.opening import locate, open_place
from ..sources.source import SONAR_OPTIONS, Source, SourceSpec
from ..video.decoders import OURS, why_unavailable
from ..video.patterns import fits
from .options import Listed, whole_number, words_of
from .specs import Location, Protocol, Subject, counted_from


def open_sources(
    locations: Sequence[Location],
    camera: Listed,
    episode: Listed,
    sample_episodes: int | None,
    **window: Any,
) -> list[Source]:
    """Each location once, or for a LeRobot dataset once for each camera and episode. All closed."""
    if not locations:
        raise FramegaugeError("No source was given. Try sample:tabletop.")
    if sample_episodes is not None:
        counted_from(1, "sample-episodes", sample_episodes, 1000)
        if episode is not None:
            raise FramegaugeError("Give either episode or sample-episodes.")
    cameras, episodes = (
        words_of(camera),
        [whole_number("episode", 0, 10**9)(one) for one in words_of(episode)],
    )
    # Each is located once, so that a push to the hub cannot fall between its cameras.
    places = [locate(str(location)) for location in locations]
    has_sonar = any(is_recording(place.path) for place in places)
    without_sonar = {key: value for key, value in window.items() if key not in SONAR_OPTIONS}
    sources: dict[object, Source] = {}
    for place in places:
        path = place.path
        fitting = window if is_recording(path) or not has_sonar else without_sonar
        parts: Iterator[tuple[str | None, int | None]] = product([None], [None])
        if LeRobotSource.accepts(path):
            parts = _parts(Layout(path), cameras, episodes, sample_episodes)
        for key, number in parts:
            narrowing = {"location": place.location, "camera": key, "episode": number, **fitting}
            with open_place(place, SourceSpec.model_validate(narrowing)) as source:
                sources.setdefault((source.path, source.spec.camera, number), source)
    if (cameras or episodes or sample_episodes) and not any(
        one.kind == "lerobot" for one in sources.values()
    ):
        raise FramegaugeError(f"{locations[0]} has no cameras or episodes; a LeRobot dataset has.")
    paths = Counter(name for name, _ in {(one.name, one.path) for one in sources.values()})
    for source in sources.values():
        source.name = source.name if paths[source.name] == 1 else str(source.path)
        if source.spec.view:
            source.name += f" · {source.spec.view}"
        if source.spec.camera:
            number = source.spec.episode
            source.name += f" · {source.spec.camera.removeprefix('observation.images.')}"
            source.name += "" if number is None else f" · episode {number}"
    return list(sources.values())


def usual_decoders(sources: Sequence[Source]) -> list[str]:
    """For LeRobot's colour cameras, the one that LeRobot would use comes first."""
    if not any(one.kind == "lerobot" and not one.depth_scale for one in sources):
        return [OURS]
    return ["pyav" if why_unavailable("torchcodec") else "torchcodec", OURS]


def subjects_of(
    sources: Sequence[Source], protocol: Protocol, as_depth: bool = False
) -> tuple[tuple[Subject, ...], list[str]]:
    subjects, warnings = [], []
    for source in sources:
        if source.kind == "lerobot" and source.depth_scale and not as_depth:
            raise FramegaugeError(
                f"{source.name} is depth. Sweep it apart from colour, with png, ffv1 or hevc."
            )
        with source:
            source.require_uniform()
            # What holds for one episode holds for all, and is said once.
            whole = source.name.partition(" · episode ")[0]
            warnings += (
                [] if as_depth else [text.replace(source.name, whole) for text in source.warnings]
            )
            warnings += _fit_notes(source, protocol)
        pixels = source.width * source.height * len(source)
        subjects.append(
            Subject(name=source.name, source=source.spec, pixels=pixels, as_depth=as_depth)
        )
    return tuple(subjects), list(dict.fromkeys(warnings))


def _parts(
    layout: Layout, cameras: list[str], episodes: list[int | None], sample: int | None
) -> Iterator[tuple[str | None, int | None]]:
    if cameras == ["all"]:
        cameras = [key for key, one in layout.cameras.items() if not one.depth] or list(
            layout.cameras
        )
    if sample:
        known = list(layout.episodes)
        count = min(sample, len(known))
        episodes = [known[(2 * turn + 1) * len(known) // (2 * count)] for turn in range(count)]
    keys: list[str | None] = [*cameras] if cameras else [None]
    return product(keys, episodes or [None])


def _fit_notes(source: Source, protocol: Protocol) -> list[str]:
    if protocol.vmaf and min(source.width, source.height) < SMALLEST_SIDE:
        raise FramegaugeError(
            f"{source.name} is {source.width}×{source.height}, and VMAF needs at least "
            f"{SMALLEST_SIDE} pixels a side."
        )
    notes = [
        f"{source.name} is shorter than the pattern {pattern}; only the frames it has are loaded."
        for pattern in protocol.patterns
        if not fits(pattern, len(source))
    ]
    if protocol.vmaf and not HAS_LIBVMAF:
        notes.append(
            "This PyAV has no libvmaf, so VMAF comes from vmaf-torch, which takes ten times as "
            "long. From 140 pixels of width up, the two agree within half a point."
        )
    if len(source) < source.total_frames:
        notes.append(
            f"{source.name} is measured on frames {source.window[0]} to {source.window[-1]} "
            f"of its {source.total_frames:,}."
        )
    return notes
