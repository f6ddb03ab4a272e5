"""The sweep: every source in every encoding."""

import os
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import Literal

from ..base.downloads import OnProgress, silent
from ..base.errors import FramegaugeError
from ..base.events import Event, Progress
from ..video.decoders import OURS
from ..video.encoding import Encoding
from .options import Listed, encodings_of, judging_of, unused_settings, values_of
from .presets import DEFAULT_PRESET, preset_named
from .specs import DEFAULT_WINDOW, JUDGED_FRAMES, Location, Protocol, StudySpec, check_sources
from .stages import Bench, measured, prepared, seated


class SweepSpec(StudySpec):
    kind: Literal["sweep"] = "sweep"
    encodings: tuple[Encoding, ...]
    preset: str | None = None

    @property
    def title(self) -> str:
        count = len(self.encodings)
        what = self.preset or f"{count} encoding{'s' * (count != 1)}"
        return f"{what} on {', '.join(subject.name for subject in self.subjects)}"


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
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
    fps: Fraction | float | str | None = None,
    on_progress: OnProgress = silent,
    **settings: Listed,
) -> SweepSpec:
    """`settings` are the lists codec, pix_fmt, gop, crf, quality and speed."""
    given = [name for name, values in settings.items() if values is not None]
    if preset is not None and given:
        raise FramegaugeError(
            f"The preset {preset} sets the encodings itself; give either it or {given[0]}."
        )
    preset = None if given else preset or DEFAULT_PRESET
    named = preset_named(preset) if preset else None
    encodings = named.encodings if named else encodings_of(**settings)
    protocol = Protocol(
        patterns=tuple(values_of("pattern", pattern) or (named and named.patterns) or ["1_frame"]),
        decoders=tuple(values_of("decoder", decoder) or (named and named.decoders) or [OURS]),
        vmaf=vmaf,
    )
    locations = [sources] if isinstance(sources, str | os.PathLike) else sources
    subjects, warnings = check_sources(locations, protocol, start, frames, fps)
    judging, notes = judging_of(model, precision, model_frames, one_person, boxes, on_progress)
    return SweepSpec(
        judging=judging,
        subjects=subjects,
        encodings=tuple(encodings),
        protocol=protocol,
        preset=preset,
        warnings=(*warnings, *notes, *unused_settings(encodings, **settings)),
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
        for step, encoding in enumerate(spec.encodings, setup):
            step_report = partial(report, number, step)
            yield from measured(reference, encoding, spec.protocol, judge, bench, step_report)
