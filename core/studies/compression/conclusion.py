"""What a finished recommendation comes to: its winner, and why no other."""

from dataclasses import dataclass, replace
from functools import cached_property

from ...base.steps import Record
from ...models.terms import Terms, terms_of
from ...sources.episodes import short_camera
from ..evidence import Doubt
from .applying import Promise
from .final import FinalTimes
from .limits import PROBE, SIZE, Limits, failure, held, missed, on_quality, untimed, worst
from .pick import Present
from .probe.belief import doubt_of
from .rows import EncodingRow
from .spec import TODAY, Check, RecommendSpec, ReferenceFacts, Summary
from .waiting import Wait

_WORTH_A_COPY = 1.1  # times as fast
LARGER, NO_FASTER = "larger", "no faster"  # than the winner


def refusal_in(checks: list[Check] | None) -> str | None:
    """Why `transcode` could not write that encoding."""
    rows = [check["row"] for check in checks or []]
    return next((row["error"] for row in rows if row["status"] == "unsupported"), None)


def part_of(check: Check, otherwise: str) -> str:
    return short_camera(check["row"]["camera"] or otherwise)


def as_checked(row: EncodingRow, checks: list[Check], limits: Limits) -> EncodingRow:
    """With the worst that any camera is likely to give, for each measure that has a limit.

    A camera with a limit of its own counts by its distance from that. The size is that of all.
    """
    for check in checks:
        values: Record = {}
        for name, value in check.get("assured", {}).items():
            shift = limits[name] - own[name] if name in (own := check.get("limits", {})) else 0
            values[held(name)] = worst(name, row[held(name)], value + shift)
        row = replace(row, **values)
    if SIZE in limits and (wholes := [check["whole"] for check in checks if "whole" in check]):
        most = sum(one["bytes"] * (1 + one["size_margin"]) for one in wholes)
        row = replace(row, size_vs_source=most / sum(one["source_bytes"] for one in wholes))
    return row


@dataclass(frozen=True)
class Conclusion:
    spec: RecommendSpec
    summary: Summary
    rows: list[EncodingRow]
    is_trusted: bool

    @property
    def facts(self) -> ReferenceFacts:
        return next(iter(self.summary["sources"].values()))

    @property
    def limits(self) -> Limits:
        return self.spec.limits if self.is_trusted else untimed(self.spec.limits)

    @property
    def terms(self) -> Terms:
        return terms_of(self.spec.scoring.model.task if self.spec.scoring else "")

    @property
    def doubt(self) -> Doubt | None:
        """Why the model or the probe cannot vouch. Then there is no `best`."""
        return Doubt(*self.summary["doubt"]) if "doubt" in self.summary else None

    @property
    def judge(self) -> str:
        """Whose doubt that is."""
        probes = self.summary.get("probes", {}).values()
        return "probe" if any(doubt_of(one, self.spec.limits[PROBE]) for one in probes) else "model"

    @cached_property
    def best(self) -> EncodingRow | None:
        if not self.limits:  # noise has set the only one aside
            return None
        return next((row for row in self.rows if row.encoding.slug == self.summary["best"]), None)

    @cached_property
    def nearest(self) -> EncodingRow | None:
        return next(
            (one for one in self.rows if one.encoding.slug == self.summary["nearest"]), None
        )

    @property
    def binding(self) -> list[str]:
        """The limits that the nearest miss breaks."""
        if self.doubt:
            return [PROBE if self.judge == "probe" else "agreement"]
        return missed(self._as_checked(self.nearest), self.limits) if self.nearest else []

    @property
    def encodes(self) -> int:
        return sum(row.bytes is not None for row in self.rows)

    @property
    def check_encodes(self) -> int:
        return sum(map(len, self.summary.get("checks", {}).values()))

    def checks_of(self, row: EncodingRow | None) -> list[Check]:
        return self.summary.get("checks", {}).get(row.encoding.slug, []) if row else []

    def promises_of(self, row: EncodingRow) -> dict[str | None, Promise]:
        """Only for what was measured. The searched camera has at least its row in the search."""
        return {row.camera: Promise.projected([row], self.facts, self.limits)} | {
            check["row"]["camera"]: Promise.checked(check, self.limits)
            for check in self.checks_of(row)
            if "whole" in check
        }

    @cached_property
    def promises(self) -> dict[str | None, Promise]:
        return self.promises_of(self.best) if self.best else {}

    @cached_property
    def whole(self) -> EncodingRow:
        """The best row as it is expected for all of the source."""
        assert self.best
        promises = self.promises.values()
        size = sum(one.bytes for one in promises)
        probed = max([self.best, *self._checked_rows], key=lambda row: row.probe_error or 0)
        return replace(
            self.best.with_answers_of(self._least_kept or self.best),
            **{name: probed[name] for name in (PROBE, f"{PROBE}_low", held(PROBE))},
            bytes=size,
            size_vs_source=size / sum(one.source_bytes for one in promises),
            psnr=min(one.psnr for one in promises),
            depth_rmse=next(iter(promises)).depth_rmse,
            zeros_lost=None,
        )

    @cached_property
    def _checked_rows(self) -> list[EncodingRow]:
        return [EncodingRow.from_records(check["row"]) for check in self._passed]

    @cached_property
    def _least_kept(self) -> EncodingRow | None:
        """Of the winner's checks, the one in which the model agreed the least."""
        scored = (row for row in self._checked_rows if row.agreement is not None)
        return min(scored, key=lambda row: row["agreement"], default=None)

    @cached_property
    def present(self) -> Present:
        row = self.best or self.nearest or self.rows[0]
        present = Present.of([row], self.summary, self.is_trusted)
        return replace(present, timed_beside=self.final.speeds)

    @cached_property
    def final(self) -> FinalTimes:
        if not (self.is_trusted and (final := self.summary.get("final"))):
            return FinalTimes(self.spec, {}, 1)
        return FinalTimes(
            self.spec, final["load_ms"], final["cores"], self.facts.get("cameras", ())
        )

    @property
    def waits(self) -> tuple[Wait | None, Wait | None]:
        """Today, and with the winner."""
        after = self.final.wait(self.best.encoding.slug) if self.best else None
        return self.final.wait(TODAY), after

    @property
    def is_fed(self) -> bool:
        """Whether the aim is speed, and training does not wait for data as it is."""
        today = self.waits[0]
        return self.spec.wants_speed and today is not None and today.waits == "no"

    @property
    def keeps(self) -> bool:
        if not self.best:
            return False
        if not self.spec.wants_speed:
            return self.present.is_kept(self.whole.size_vs_source, self.limits)
        speed = self.present.speed_of(self.best)
        gains_little = speed is not None and (speed.side() <= 0 or speed.value < _WORTH_A_COPY)
        return self.present.meets(self.limits) and (gains_little or self.is_fed)

    @property
    def why_kept(self) -> str:
        if self.is_fed:
            return "training does not wait"
        return "gains too little" if self.spec.wants_speed else "saves too little"

    def why_not(self, row: EncodingRow) -> str:
        if refusal_in(self.checks_of(row)):
            return "cannot be written"
        row = replace(row, size_vs_source=self._as_checked(row).size_vs_source)
        if names := missed(row, self.limits):
            return failure(names[0], self.limits, row)
        quality = on_quality(self.limits)
        for check in self.checks_of(row):
            if names := missed(as_checked(row, [check], quality), quality):
                name, checked = names[0], EncodingRow.from_records(check["row"])
                text = failure(name, quality | check.get("limits", {}), checked)
                if name == "agreement" and check["row"][name] >= self.limits[name]:
                    text = text.replace(" under ", " may be under ")  # by its interval alone
                return f"{text} on {part_of(check, 'the whole source')}"
        if self.doubt:
            return self.doubt.brief
        if self.best and row.key == self.best.key:
            return ""
        if self.best and self.spec.wants_speed:
            if row.mean_load_speed.over(self.best.mean_load_speed).side() <= 0:
                return NO_FASTER
        elif self.best and row.bytes >= self.best.bytes:
            return LARGER
        return "likely to fail the check, as others did"

    def _as_checked(self, row: EncodingRow) -> EncodingRow:
        return as_checked(row, self.checks_of(row), self.limits)

    @property
    def _passed(self) -> list[Check]:
        return [check for check in self.checks_of(self.best) if "whole" in check]
