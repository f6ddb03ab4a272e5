"""Opens a study's sources, and says what the user should know of them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from ...base.errors import FramegaugeError
from ...base.options import Listed, Location, locations, whole_number, words_of
from ...base.steps import Record
from ...base.text import frame_span
from ...metrics.sampling import evenly
from ...metrics.vmaf import HAS_LIBVMAF, SMALLEST_SIDE, libvmaf_can_score
from ...models.options import NO_LABELS
from ...sonar.recording import is_recording
from ...sources.episodes import Contents, short_camera
from ...sources.images import ImageSource
from ...sources.lerobot.source import LeRobotSource
from ...sources.opening import Place, locate, open_place
from ...sources.options import Reading
from ...sources.robot.source import RobotSource
from ...sources.source import FALLBACK_FPS, SONAR_OPTIONS, Source, SourceSpec
from ...video.encoding import Encoding
from ...video.patterns import fits
from .spec import Protocol, Subject

_LONG_CLIP = 30  # frames


def is_known_depth(source: Source) -> bool:
    """16-bit images may as well be a microscope's; a dataset or a video says that it is depth."""
    return source.depth_scale is not None and not isinstance(source, ImageSource)


def refuses_labels(reading: Reading) -> bool:
    return str(reading.labels or "").strip().lower() == NO_LABELS


def open_sources(
    given: Location | Sequence[Location],
    reading: Reading,
    camera: Listed,
    episode: Listed,
    sample_episodes: int | None = None,
    usual: str | None = None,
) -> dict[str, Source]:
    """By a unique name: each location once, or once for each camera and episode. All closed.

    Where no camera is given, `usual` is taken for a dataset that has cameras.
    """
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
    has_robot = any(RobotSource.accepts(place.path) for place in places)
    if refuses_labels(reading):
        places, reading = list(map(_unlabelled, places)), replace(reading, labels=None)
    namesakes = Counter(name for name, _ in {(place.name, place.path) for place in places})
    sources: dict[str, Source] = {}
    seen: set[tuple[Path, str | None, int | None]] = set()
    for place in places:
        options = reading.values(Reading) | {"location": place.location}
        if not is_recording(place.path):  # whose labels, if any, are for the model
            options |= dict.fromkeys(SONAR_OPTIONS if has_sonar else ["labels"])
        if has_robot and not RobotSource.accepts(place.path):
            options["keys"] = None
        contents = place.contents(options["keys"])
        named = cameras or words_of(usual)
        parts = _parts(contents, named, episodes, sample_episodes) if contents else [(None, None)]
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
            f"{locations(given)[0]} has no cameras or episodes; a robot's dataset has."
        )
    return sources


def _unlabelled(place: Place) -> Place:
    """By its path, since its name would bring its labels back whenever it is opened."""
    kept = {key: path for key, path in place.kept.items() if key != "labels"}
    return place if kept == place.kept else place._replace(location=str(place.path), kept=kept)


def _parts(
    contents: Contents, cameras: list[str], episodes: list[int | None], sample: int | None
) -> Iterable[tuple[str | None, int | None]]:
    keys = contents.colour_cameras if cameras == ["all"] else map(contents.camera, cameras)
    if sample:
        episodes = [
            *evenly([one for one, length in contents.lengths.items() if length], sample, at=0.5)
        ]
    return product(list(keys) or [contents.camera(None)], episodes or [None])


def subjects_of(
    sources: Mapping[str, Source], protocol: Protocol, as_depth: bool, verb: str = "measured"
) -> tuple[tuple[Subject, ...], list[str]]:
    subjects, warnings = [], []
    for name, source in sources.items():
        if is_known_depth(source) and not as_depth:
            raise FramegaugeError(
                f"{name} is depth. Sweep it apart from colour, with png, ffv1 or hevc."
            )
        with source:
            source.require_uniform()
            warnings += _source_notes(name, source, as_depth)
            warnings += _fit_notes(name, source, protocol, verb)
        pixels = source.width * source.height * len(source)
        how: Record = {
            "size_wh": (source.width, source.height),
            "as_depth": as_depth,
            "as_lerobot": isinstance(source, LeRobotSource),
        }
        subjects.append(Subject(name=name, source=source.spec, pixels=pixels, **how))
    return tuple(subjects), list(dict.fromkeys(warnings))


def _source_notes(name: str, source: Source, as_depth: bool) -> list[str]:
    if as_depth:  # the others are on what 8-bit RGB would lose
        return source.row_notes() if isinstance(source, LeRobotSource) else []
    if not (source.depth_scale or (isinstance(source, ImageSource) and source.mixes_depth)):
        return source.warnings
    return [
        *source.warnings,
        f"{name} is scored as 8-bit colour, which says nothing of the error in depth: one level is "
        "257 mm. To score depth, sweep the depth maps by themselves, with the preset depth.",
    ]


def joining_note(named: tuple[str, Source]) -> str | None:
    """A CRF means another quality at another rate, and each file has a header and a keyframe."""
    name, source = named
    with source:
        clips = source.clips()
        rates = {video.fps for video, _ in source.in_videos(clip[0] for clip in clips)}
    if len(clips) == 1 or (len(rates) <= 1 and len(source) >= _LONG_CLIP * len(clips)):
        return None
    return (
        f"{name} is measured as one file, but transcode writes {len(clips)} "
        f"{'at different rates' if len(rates) > 1 else 'short ones'}, so its size and PSNR will "
        "differ. recommend checks them file by file."
    )


def rate_notes(sources: Mapping[str, Source], encodings: Iterable[Encoding]) -> list[str]:
    """Images are transcoded at the assumed rate too, but a recording is converted at its own."""
    codecs = dict.fromkeys(one.traits.label for one in encodings if one.traits.depends_on_rate)
    recordings = (one for one in sources.values() if isinstance(one, RobotSource) and not one.fps)
    return [
        f"{name} states no frame rate, so it is encoded as if at {FALLBACK_FPS} a second. At a "
        f"lower rate, a CRF of {' or '.join(codecs)} gives larger and better files, so give the "
        "real one with --fps before you choose one."
        for name in dict.fromkeys(one.name.partition(" · ")[0] for one in recordings)
        if codecs
    ]


def _fit_notes(name: str, source: Source, protocol: Protocol, verb: str) -> list[str]:
    width, height = protocol.train_wh or (source.width, source.height)
    if protocol.vmaf and min(width, height) < SMALLEST_SIDE:
        what = "The training size" if protocol.train_wh else name
        raise FramegaugeError(
            f"{what} is {width}×{height}, and VMAF needs at least {SMALLEST_SIDE} pixels a side."
        )
    notes = [
        f"{name} is shorter than the pattern {pattern}; only the frames it has are loaded."
        for pattern in protocol.patterns
        if not fits(pattern, len(source))
    ]
    if protocol.vmaf and not libvmaf_can_score(width):
        reason = (
            f"libvmaf can be wrong on frames {width} pixels wide"
            if HAS_LIBVMAF
            else "This PyAV has no libvmaf"
        )
        notes.append(f"{reason}, so VMAF comes from vmaf-torch, which takes ten times as long.")
    if len(source) < source.total_frames:
        notes.append(
            f"{name} is {verb} on {frame_span(source.window[0], source.window[-1])} "
            f"of its {source.total_frames:,}."
        )
    return notes
