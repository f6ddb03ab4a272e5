"""The sweep: every source in every encoding."""

import os
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Literal

from ..base.downloads import OnProgress, silent
from ..base.errors import FramegaugeError
from ..base.events import Event, Finding, Progress, part
from ..sources.lerobot.recording import DEFAULT, DEPTH_DEFAULT
from ..sources.source import Source
from ..video.depth import for_depth
from ..video.encoding import Encoding
from .measuring import measure
from .options import Listed, encodings_of, judging_of, unused_settings, values_of
from .presets import DEFAULT_PRESET, DEPTH_PRESET, preset_named
from .specs import DEFAULT_WINDOW, JUDGED_FRAMES, Location, Protocol, StudySpec
from .stages import Bench, measured, prepared, reported, seated
from .subjects import open_sources, subjects_of, usual_decoders


class SweepSpec(StudySpec):
    kind: Literal["sweep"] = "sweep"
    encodings: tuple[Encoding, ...]
    preset: str | None = None

    @property
    def title(self) -> str:
        count = len(self.encodings)
        what = self.preset or f"{count} encoding{'s' * (count != 1)}"
        names = [subject.name for subject in self.subjects]
        return f"{what} on {', '.join(names[:3])}" + f" and {len(names) - 3} more" * (
            len(names) > 3
        )


def sweep_spec(
    sources: Location | Sequence[Location],
    *,
    preset: str | None = None,
    pattern: Listed = None,
    decoder: Listed = None,
    vmaf: bool = False,
    model: Location | None = None,
    precision: Listed = None,
    model_frames: int = JUDGED_FRAMES,
    one_person: bool = False,
    boxes: Location | None = None,
    provider: str = "auto",
    threads: int | None = None,
    camera: Listed = None,
    episode: Listed = None,
    sample_episodes: int | None = None,
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
    fps: Fraction | float | str | None = None,
    view: str | None = None,
    labels: Location | None = None,
    beams: Location | None = None,
    background: int | str | None = None,
    on_progress: OnProgress = silent,
    **settings: Listed,
) -> SweepSpec:
    """`settings` are the lists codec, pix_fmt, gop, crf, quality and speed."""
    given = [name for name, values in settings.items() if values is not None]
    if preset is not None and given:
        raise FramegaugeError(
            f"The preset {preset} sets the encodings itself; give either it or {given[0]}."
        )
    named = None if given else preset_named(preset or DEFAULT_PRESET)
    encodings = named.encodings if named else encodings_of(**settings)
    patterns, decoders = values_of("pattern", pattern), values_of("decoder", decoder)
    locations = [sources] if isinstance(sources, str | os.PathLike) else sources
    window: dict[str, object] = {"start": start, "frames": frames, "fps": fps}
    window |= {"view": view, "labels": labels, "beams": beams, "background": background}
    opened = open_sources(locations, camera, episode, sample_episodes, **window)
    preset = None if given else preset or DEFAULT_PRESET
    if (
        preset == DEFAULT_PRESET
        and all(source.depth_scale for source in opened)
        and not (vmaf or model)
    ):
        preset, encodings = DEPTH_PRESET, preset_named(DEPTH_PRESET).encodings
    if as_depth := _measures_depth(
        opened, encodings, values_of("pix_fmt", settings.get("pix_fmt"))
    ):
        if vmaf or model:
            raise FramegaugeError(f"{opened[0].name} is depth; VMAF and models need colour.")
        encodings = list(dict.fromkeys(for_depth(one) or one for one in encodings))
    elif preset == DEPTH_PRESET:
        raise FramegaugeError(
            f"The preset {preset} is for depth: 16-bit grey images or depth cameras."
        )
    protocol = Protocol(
        patterns=tuple(patterns or (named and named.patterns) or ["1_frame"]),
        decoders=tuple(decoders or (named and named.decoders) or usual_decoders(opened)),
        vmaf=vmaf,
    )
    subjects, warnings = subjects_of(opened, protocol, as_depth)
    judging, notes = judging_of(
        model, precision, model_frames, one_person, boxes, provider, threads, on_progress
    )
    return SweepSpec(
        judging=judging,
        subjects=subjects,
        encodings=tuple(encodings),
        protocol=protocol,
        preset=preset,
        warnings=(*warnings, *notes, *unused_settings(encodings, **settings)),
    )


def _measures_depth(
    sources: list[Source], encodings: list[Encoding], pix_fmts: list[str | None]
) -> bool:
    """16-bit grey images count as depth unless an encoding for colour is asked for."""
    if not all(source.depth_scale for source in sources):
        return False
    is_grey = all(name is None or name.startswith("gray1") for name in pix_fmts)
    return any(source.kind == "lerobot" for source in sources) or (
        is_grey and all(map(for_depth, encodings))
    )


def run_sweep(spec: SweepSpec, bench: Bench) -> Iterator[Event]:
    # Saving the baseline, and running a model on it, each take about as long as an encoding.
    setup = 1 + bool(spec.judging)
    steps = setup + len(spec.encodings)
    total = steps * sum(subject.pixels for subject in spec.subjects)

    def report(number: int, step: int, share: float, message: str) -> Progress:
        before = steps * sum(subject.pixels for subject in spec.subjects[:number])
        place = f"{step - setup + 1} of {steps - setup} · " if step >= setup else ""
        done = before + (step + share) * spec.subjects[number].pixels
        return Progress(done, total, place + message)

    for number, subject in enumerate(spec.subjects):
        reference = yield from prepared(subject, number, bench, partial(report, number, 0))
        judge = yield from seated(spec.judging, reference, bench, partial(report, number, 1))
        items = {}
        for step, encoding in enumerate(spec.encodings, setup):
            step_report = partial(report, number, step)
            items[encoding] = yield from measured(
                reference, encoding, spec.protocol, judge, bench, step_report
            )
        if subject.source.camera and subject.name not in bench.summary.get("lerobot_default", {}):
            # A landmark for the charts, which is no row unless it was asked for.
            default = DEPTH_DEFAULT if subject.as_depth else DEFAULT
            aside = part(measure(reference, default, spec.protocol), 1, 1, "LeRobot's default: ")
            item = items.get(default) or (yield from reported(aside, step_report))
            yield Finding({"lerobot_default": {subject.name: item.rows}})
