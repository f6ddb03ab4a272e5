"""Which encoding of a sweep to take, if any.

Size, picture and GOP are the same on every run, so they decide. A timing decides only against a
speed limit that the user has set.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import geometric_mean
from typing import Any

from ...metrics.intervals import Ratio
from ...metrics.pixels import PSNR_CAP
from ...models.options import FP32
from ...runs.rows import grouped, ok_rows
from ...sources.lerobot.recording import padding_refusal
from ...video.depth import CODES
from ..evidence import Doubt, doubt_from_flips, doubt_from_labels, flaw_in_answers
from .applying import becomes_lerobot, can_transcode
from .effects import NOTHING_FOUND, blind_measure, empty_frames, thin_evidence
from .limits import (
    DEPTH_RMSE,
    LOAD,
    PROBE,
    SIZE,
    Limits,
    failure,
    is_slower,
    missed,
    on_quality,
    quality_margin,
)
from .probe.belief import USUAL_LIMIT, doubt_of
from .rows import CONDITIONS, EncodingRow
from .spec import ReferenceFacts, Summary, beyond_codes

SIZE_MARGIN = 0.1  # sizes this near count as equal
# The usual floor is 40 dB, or 3 under the best lossy encoding where 4:2:0 caps them all.
_PSNR_FLOORS, _PSNR_ROOM = (30, 40), 3
_DEPTH_RMSE_MM = 5.0
_SPEED_COLUMNS = LOAD, f"{LOAD}_low", f"{LOAD}_high"
_POOLED: dict[str, Callable[[list[Any]], Any]] = {
    **dict.fromkeys(("frames", "bytes", "png_bytes", "zeros_lost", "zeros_invented"), sum),
    **dict.fromkeys(("people_lost", "people_invented"), sum),
    **dict.fromkeys(("psnr", "ssim", "vmaf", "agreement_low"), min),
    **dict.fromkeys((DEPTH_RMSE, "depth_p99", "depth_max_error"), max),
    **dict.fromkeys(("load_ms", *_SPEED_COLUMNS), geometric_mean),
}


@dataclass(frozen=True)
class Present:
    """What the user has today."""

    facts: ReferenceFacts
    speed: Ratio | None  # against PNG; None if it could not be timed, or not be trusted
    load_ms: float | None = None
    timed_beside: Mapping[str, Ratio] = field(default_factory=dict)  # speeds against it, by slug

    @classmethod
    def of(cls, rows: list[EncodingRow], summary: Summary, is_trusted: bool) -> "Present":
        """For the sources of those rows together, read as they are."""
        timed = [
            one
            for row in rows
            for one in summary.get("present", {}).get(row.source, [])
            if (one["pattern"], one["decoder"]) == (row.pattern, row.decoder)
        ]
        facts = summary["sources"][rows[0].source]
        if not is_trusted or len(timed) < len(rows):
            return cls(facts, None)
        speed = Ratio(*map(geometric_mean, zip(*(one["speed"] for one in timed), strict=True)))
        return cls(facts, speed, geometric_mean(one["load_ms"] for one in timed))

    def speed_of(self, row: EncodingRow) -> Ratio | None:
        if beside := self.timed_beside.get(row.encoding.slug):
            return beside
        return self.speed and row.load_speed.over(self.speed)

    def meets(self, limits: Limits) -> bool:
        is_too_slow = self.speed is not None and is_slower(self.speed, limits)
        return limits.get(SIZE, 1) >= 1 and not is_too_slow

    def is_kept(self, size_vs_source: float, limits: Limits) -> bool:
        """It has no error, so only a clearly smaller or a faster encoding can beat it."""
        return size_vs_source * (1 + SIZE_MARGIN) >= 1 and self.meets(limits)


@dataclass(frozen=True)
class Pick:
    """For one source, or for one camera's episodes together."""

    name: str
    parts: Mapping[str, list[EncodingRow]]  # by the key of a row below, its row in each episode
    rows: list[EncodingRow]  # one for each encoding, the smallest first
    present: Present
    limits: Limits
    longest_gop: int | None
    blindness: Doubt | None = None  # of the model's measure on these frames
    is_agreement_asked: bool = False
    probe_doubt: Doubt | None = None  # where the user has set a limit on its error

    def objection(self, row: EncodingRow) -> str | None:
        """The first limit that it fails."""
        unproven = self.probe_doubt or (self.doubt(row) if self.needs_proof else None)
        return self.flaw(row) or self._slowness(row) or (unproven.brief if unproven else None)

    def doubt(self, row: EncodingRow) -> Doubt | None:
        """Why the model cannot vouch for a row that meets every limit."""
        if self.flaw(row) or self._slowness(row):
            return None
        if self.blindness or "agreement" not in self.limits:
            return self.blindness
        parts = self.parts[row.key]
        doubts = [empty_frames(parts), thin_evidence(row, self.limits["agreement"])]
        for one in parts if row.precision == FP32 else []:
            doubts += [doubt_from_labels(one), doubt_from_flips(one, one.model_frames or 0)]
        return next(filter(None, doubts), None)

    @cached_property
    def needs_proof(self) -> bool:
        """Where the model can vouch for no row, and was not asked to, the picture decides."""
        sound = (row for row in self.rows if not (self.flaw(row) or self._slowness(row)))
        return self.is_agreement_asked or not all(map(self.doubt, sound))

    def flaw(self, row: EncodingRow) -> str | None:
        """Any objection but to its speed."""
        facts, encoding = self.present.facts, row.encoding
        if becomes_lerobot(facts) and not can_transcode(facts, encoding):
            return "LeRobot cannot hold it"
        if becomes_lerobot(facts) and padding_refusal(encoding, (row.width, row.height)):
            return "would be padded"
        if row.pix_fmt == CODES and beyond_codes(facts):
            return "clips far depth"
        if names := missed(row, on_quality(self.limits)):
            return failure(names[0], self.limits, row)
        if row.zeros_lost or row.zeros_invented:
            return "changes which pixels have a reading"
        if row.precision == FP32 and (row.people_lost or row.people_invented):
            return "invents people" if row.people_invented else "loses people"
        if row.precision == FP32 and row.agreement is not None:
            flaws = (flaw_in_answers(one, one.model_frames or 0) for one in self.parts[row.key])
            return next((flaw.removeprefix("it ") for flaw in flaws if flaw), None)
        return None

    def _slowness(self, row: EncodingRow) -> str | None:
        if is_slower(row.load_speed, self.limits):
            return failure(LOAD, self.limits, row)
        gop = 1 if row.encoding.traits.is_still else row.gop or math.inf
        if self.longest_gop and gop > self.longest_gop:
            return f"GOP over {self.longest_gop}"
        return None

    @cached_property
    def passing(self) -> list[EncodingRow]:
        return [row for row in self.rows if not self.objection(row)]

    @cached_property
    def row(self) -> EncodingRow | None:
        """None to keep what there is."""
        best = best_of(self.passing)
        return None if not best or self.present.is_kept(best.size_vs_source, self.limits) else best

    @cached_property
    def featured(self) -> EncodingRow:
        """The pick, or what came nearest."""
        sound = [row for row in self.rows if not self.flaw(row)]
        if LOAD in self.limits and sound and not self.passing:
            return max(sound, key=lambda row: row.load_time_factor)
        nearest = max(self.rows, key=lambda row: quality_margin(row, self.limits))
        return best_of(self.passing) or best_of(sound) or nearest

    def why_not(self, row: EncodingRow) -> str:
        if objection := self.objection(row):
            return objection
        if self.row is None:
            return "larger" if row.size_vs_source >= 1 else f"saves under {SIZE_MARGIN:.0%}"
        return (
            "" if row is self.row else "worse picture" if row.bytes <= self.row.bytes else "larger"
        )


def best_of(rows: list[EncodingRow]) -> EncodingRow | None:
    """The best picture among the smallest."""
    least = min((row.bytes for row in rows), default=0)
    smallest = [row for row in rows if row.bytes <= least * (1 + SIZE_MARGIN)]
    return max(smallest, key=lambda row: (row.psnr, -row.bytes), default=None)


def picks_of(
    rows: list[EncodingRow], summary: Summary, limits: Limits, is_trusted: bool
) -> list[Pick]:
    """In each source's first pattern, decoder and precision. `limits` replace the usual ones."""
    firsts: dict[str, list[EncodingRow]] = {}
    for (source, *_), group in grouped(ok_rows(rows), (*CONDITIONS, "precision")).items():
        firsts.setdefault(source, group)
    cameras = defaultdict(list)
    for source, group in firsts.items():
        cameras[source.rpartition(" · episode ")[0] if group[0].camera else ""].append(group)
    together = [(name, groups) for name, groups in cameras.items() if name]
    alone = [(group[0].source, [group]) for group in cameras[""]]
    limits = limits if is_trusted else on_quality(limits)
    return [_pick(*one, summary, limits, is_trusted) for one in (*alone, *together)]


def _pick(
    name: str, groups: list[list[EncodingRow]], summary: Summary, given: Limits, is_trusted: bool
) -> Pick:
    by_encoding = grouped((row for group in groups for row in group), ("encoding",)).values()
    most = max(map(len, by_encoding))  # fewer while the sweep is still at an episode
    parts = {one[0].key: one for one in by_encoding if len(one) == most}
    rows = sorted(map(_pooled, parts.values()), key=lambda row: row.bytes)
    present = Present.of(parts[rows[0].key], summary, is_trusted)
    limits = _usual_limits(rows, summary) | dict(given)
    measured = {key: one for key, one in limits.items() if all(r[key] is not None for r in rows)}
    # A longer GOP than today's would buy its size with load time.
    gop = present.facts.get("gop", 1)
    longest_gop = gop if gop > 1 and LOAD not in given else None
    blindness = None
    if "agreement" in measured:
        scored = [summary["judged"][row.source] for row in parts[rows[0].key]]
        blindness = blind_measure(measured["agreement"], scored)
    elif "agreement" in given and rows[0].model:
        blindness = NOTHING_FOUND
    probe = summary.get("probes", {}).get(rows[0].source)
    probe_doubt = doubt_of(probe, given[PROBE]) if probe and PROBE in given else None
    doubts = blindness, "agreement" in given, probe_doubt
    return Pick(name, parts, rows, present, measured, longest_gop, *doubts)


def _usual_limits(rows: list[EncodingRow], summary: Summary) -> dict[str, float]:
    first = rows[0]
    if first.depth_rmse is not None:
        return {DEPTH_RMSE: _DEPTH_RMSE_MM}
    best = max((row.psnr for row in rows if row.psnr < PSNR_CAP), default=PSNR_CAP)
    limits = {"psnr": float(sorted([*_PSNR_FLOORS, math.floor(best - _PSNR_ROOM)])[1])}
    if first.probe_error is not None:
        limits[PROBE] = USUAL_LIMIT
    if first.agreement is not None:
        uncompressed = summary["judged"][first.source].get("on_originals", {})
        loss = 1 - first.terms.pass_mark()
        limits["agreement"] = round(uncompressed.get(first.precision or FP32, 1) - loss, 2)
    return limits


def _pooled(rows: list[EncodingRow]) -> EncodingRow:
    """Sizes add up, and the picture and the model's answers are the worst episode's."""
    if len(rows) == 1:
        return rows[0]
    values = {name: [row[name] for row in rows if row[name] is not None] for name in _POOLED}
    pooled = {name: pool(values[name]) for name, pool in _POOLED.items() if values[name]}
    today = sum(row.bytes / row.size_vs_source for row in rows)
    answered = rows[0].with_answers_of(least_agreeing(rows))
    return replace(answered, size_vs_source=pooled["bytes"] / today, **pooled)


def least_agreeing(rows: list[EncodingRow]) -> EncodingRow:
    return min(rows, key=lambda row: math.inf if row.agreement is None else row.agreement)
