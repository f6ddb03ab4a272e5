"""What a sweep comes to."""

from functools import cached_property

from ...base.steps import Record
from .applying import Promise
from .limits import Limits
from .pick import Pick, picks_of
from .presets import factor_tables
from .results import Answer, CompressionResults
from .rows import EncodingRow
from .spec import SweepSpec
from .standings import Standing
from .verdict import alternative, answer, noise_sentences, rule


class SweepResults(CompressionResults[SweepSpec]):
    spec_type = SweepSpec

    @property
    def tables(self) -> str:
        return factor_tables(self.spec.preset, self.rows)

    @property
    def tip(self) -> str | None:
        return super().tip if self.picks and self.picks[0].row else None

    @cached_property
    def picks(self) -> list[Pick]:
        return picks_of(self.rows, self.summary, self.spec.limits, self.timing_trusted)

    def answer_for(self, shown: list[EncodingRow], limits: Limits) -> Answer:
        picks = picks_of(shown, self.summary, limits, self.timing_trusted)
        noise = noise_sentences(self.timing_trusted, limits)
        found = Answer(
            [answer(pick, self._as_lerobot(pick.featured)) for pick in picks],
            [*dict.fromkeys(map(rule, picks)), *filter(None, map(alternative, picks)), *noise],
            [row for pick in picks for row in pick.parts[pick.featured.key]],
            {},
            {row.source: pick.limits for pick in picks for row in pick.parts[pick.featured.key]},
            set(),
        )
        for pick in picks:
            failing = filter(pick.objection, pick.rows)
            found.failing.update(part.key for row in failing for part in pick.parts[row.key])
            if pick.row:
                facts = pick.present.facts
                promise = Promise.projected(pick.parts[pick.row.key], facts, pick.limits)
                found.promises.setdefault(facts["location"], {})[facts["camera"]] = promise
        return found

    def _standings(self) -> list[Standing]:
        return [
            Standing(
                pick.name,
                pick.rows,
                pick.featured,
                self._other_readings(pick.featured),
                pick.row,
                pick.row is None,
                pick.present,
                pick.limits,
                pick.why_not,
            )
            for pick in self.picks
        ]

    def findings(self) -> Record:
        picks: Record = dict.fromkeys(self.sources)
        for pick in self.picks:
            picks |= (
                {row.source: row.record() for row in pick.parts[pick.row.key]} if pick.row else {}
            )
        return super().findings() | {"picks": picks}
