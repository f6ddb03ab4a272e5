"""Recommend: search for the smallest encoding that meets the limits, and confirm it."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import Literal

from ..base.downloads import OnProgress, silent
from ..base.errors import FramegaugeError
from ..base.events import Event, Finding, ItemDone, Progress
from ..metrics.pixels import SSIM_WINDOW
from ..sources.opening import open_spec
from ..sources.source import FALLBACK_FPS
from ..video.decoders import why_unavailable
from ..video.encoding import Encoding
from .columns import encoding_of
from .latency import Case, time_cases
from .limits import LOAD, checked_limits, missed, quality_margin
from .measuring import encoded_path, outcome
from .options import Listed, encodings_of, judging_of, values_of
from .reference import Reference
from .search import good_enough, ladder_of, next_encoding
from .specs import DEFAULT_WINDOW, JUDGED_FRAMES, Location, Protocol, StudySpec
from .stages import Bench, measured, prepared, seated
from .subjects import open_sources, subjects_of, usual_decoders
from .verdict import nobody_note

CODECS = ("h264", "hevc", "av1")
GOPS = (2, 10, 40)
_FINALISTS = 4
_CONFIRMED = "timed_again"


class RecommendSpec(StudySpec):
    kind: Literal["recommend"] = "recommend"
    ladders: tuple[Encoding, ...]  # each without its CRF or quality
    limits: dict[str, float]
    ffmpeg_inputs: list[str] | None

    @property
    def title(self) -> str:
        return f"recommendation for {self.subjects[0].name}"


def recommend_spec(
    source: Location,
    *,
    codec: Listed = None,
    pix_fmt: Listed = None,
    gop: Listed = None,
    speed: Listed = None,
    min_psnr: float | None = None,
    min_ssim: float | None = None,
    min_vmaf: float | None = None,
    min_load_time_factor: float | None = None,
    model: Location | None = None,
    min_agreement: float | None = None,
    precision: str | None = None,
    model_frames: int = JUDGED_FRAMES,
    one_person: bool = False,
    boxes: Location | None = None,
    provider: str = "auto",
    threads: int | None = None,
    pattern: str | None = None,
    decoder: str | None = None,
    camera: str | None = None,
    episode: int | None = None,
    start: int = 0,
    frames: int | str | None = DEFAULT_WINDOW,
    fps: Fraction | float | str | None = None,
    view: str | None = None,
    labels: Location | None = None,
    beams: Location | None = None,
    background: int | str | None = None,
    on_progress: OnProgress = silent,
) -> RecommendSpec:
    ladders = encodings_of(
        codec=CODECS if codec is None else codec,
        pix_fmt=pix_fmt,
        gop=GOPS if gop is None else gop,
        speed=speed,
    )
    window: dict[str, object] = {"start": start, "frames": frames, "fps": fps}
    window |= {"view": view, "labels": labels, "beams": beams, "background": background}
    sources = open_sources([source], camera, episode, None, **window)
    if len(sources) > 1:
        raise FramegaugeError("A recommendation is for one camera, and one episode or all.")
    protocol = Protocol(
        patterns=tuple(values_of("pattern", pattern) or ["1_frame"]),
        decoders=tuple(values_of("decoder", decoder) or usual_decoders(sources)[:1]),
        vmaf=min_vmaf is not None,
    )
    if len(protocol.patterns) > 1 or len(protocol.decoders) > 1:
        raise FramegaugeError("A recommendation is for one pattern and one decoder.")
    if problem := why_unavailable(protocol.decoders[0]):
        raise FramegaugeError(problem)
    subjects, warnings = subjects_of(sources, protocol)
    limits = checked_limits(
        psnr=min_psnr,
        ssim=min_ssim,
        vmaf=min_vmaf,
        agreement=min_agreement,
        load_time_factor=min_load_time_factor,
    )
    if "agreement" in limits and model is None:
        raise FramegaugeError("A least agreement needs a model to agree with, such as resnet18.")
    if len(values_of("precision", precision)) > 1:
        raise FramegaugeError("A recommendation is for one precision.")
    judging, notes = judging_of(
        model, precision, model_frames, one_person, boxes, provider, threads, on_progress
    )
    with open_spec(subjects[0].source) as opened:
        if "ssim" in limits and min(opened.width, opened.height) < SSIM_WINDOW:
            raise FramegaugeError(f"{opened.name} is too small for SSIM, which needs 7×7 pixels.")
        inputs = opened.ffmpeg_inputs(opened.fps or FALLBACK_FPS)
    return RecommendSpec(
        subjects=subjects,
        protocol=protocol,
        judging=judging,
        warnings=(*warnings, *notes),
        # Long GOPs first: they are the smallest, and a small leader rules other ladders out early.
        ladders=tuple(sorted(ladders, key=lambda ladder: -(ladder.gop or 250))),
        limits=limits,
        ffmpeg_inputs=inputs,
    )


def run_recommend(spec: RecommendSpec, bench: Bench) -> Iterator[Event]:
    ladders = [ladder_of(base) for base in spec.ladders]
    items = {encoding_of(item.rows[0]): item for item in bench.finished.values()}
    reached = 0.0

    def report(step: int, tried: int, share: float, message: str) -> Progress:
        """A ladder takes an unknown few encodes: each closes a third of what is left of it."""
        nonlocal reached
        reached = max(reached, step + 1 - (2 / 3) ** (tried + share))
        return Progress(reached, len(ladders) + 1.5, message)

    reference = yield from prepared(spec.subjects[0], 0, bench, partial(report, 0, 0))
    judge = yield from seated(spec.judging, reference, bench, partial(report, 0, 1))
    if judge and judge.found_nobody and "agreement" in spec.limits:
        raise FramegaugeError(nobody_note(judge.contestant.card.name, spec.subjects[0].name))
    while True:
        rows = {encoding: item.rows[0] for encoding, item in items.items()}
        if step := next_encoding(ladders, rows, spec.limits):
            number, encoding = step
            stage = partial(report, number + 1, len(rows.keys() & set(ladders[number])))
            items[encoding] = yield from measured(
                reference, encoding, spec.protocol, judge, bench, stage
            )
        elif finalists := _finalists(items, spec):
            yield report(len(ladders) + 1, 0, 0, "Timing the finalists again, together")
            for encoding, item in _timed_again(reference, finalists, spec.protocol).items():
                items[encoding] = item
                yield item
        else:
            break
    yield Finding(_choice(items, spec) | {"grid_size": sum(map(len, ladders))})


def _finalists(items: dict[Encoding, ItemDone], spec: RecommendSpec) -> dict[Encoding, ItemDone]:
    """The smallest rows that may qualify, until the smallest of all has been confirmed."""
    finalists: dict[Encoding, ItemDone] = {}
    for row in good_enough({key: item.rows[0] for key, item in items.items()}, spec.limits):
        item = items[encoding_of(row)]
        if item.samples[0].get(_CONFIRMED):
            if not missed(row, spec.limits):
                break
        elif row[f"{LOAD}_high"] >= spec.limits.get(LOAD, 0) and len(finalists) < _FINALISTS:
            finalists[encoding_of(row)] = item
    return finalists


def _timed_again(
    reference: Reference, finalists: dict[Encoding, ItemDone], protocol: Protocol
) -> dict[Encoding, ItemDone]:
    """On other requests, so that the luck which made them finalists does not count twice."""
    cases = [
        Case(encoded_path(reference, encoding), protocol.patterns[0], protocol.decoders[0])
        for encoding in finalists
    ]
    timings = time_cases(reference, cases, protocol.seed + 1).values()
    return {
        encoding: ItemDone(
            item.item,
            [item.rows[0] | outcome(timing)],
            [({} if isinstance(timing, Exception) else timing.samples()) | {_CONFIRMED: True}],
        )
        for (encoding, item), timing in zip(finalists.items(), timings, strict=True)
    }


def _choice(items: dict[Encoding, ItemDone], spec: RecommendSpec) -> dict[str, str | None]:
    """The slugs of the best encoding or, failing that, of the nearest miss."""
    rows = {encoding: item.rows[0] for encoding, item in items.items()}
    passing = good_enough(rows, spec.limits)
    if qualified := [row for row in passing if not missed(row, spec.limits)]:
        return {"best": encoding_of(qualified[0]).slug, "nearest": None}
    nearest = max(passing, key=lambda row: row[LOAD], default=None) or max(
        (row for row in rows.values() if row["status"] == "ok"),
        key=lambda row: quality_margin(row, spec.limits),
        default=None,
    )
    return {"best": None, "nearest": encoding_of(nearest).slug if nearest else None}
