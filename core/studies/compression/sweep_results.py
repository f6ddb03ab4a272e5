"""What a sweep comes to."""

from collections.abc import Iterator
from functools import cached_property

from ...base.steps import Record
from ...runs.rows import ok_rows
from ...sources.episodes import short_camera
from .applying import Promise
from .details import ADVISED
from .headline import Finding, headline_of
from .limits import PROBE, Limits, failure, missed
from .pick import Pick, least_agreeing, picks_of
from .presets import factor_tables
from .probe.belief import STAND_IN, probe_sentence
from .results import Answer, CompressionResults
from .rows import EncodingRow
from .spec import SweepSpec
from .standings import Standing
from .verdict import alternative, answer, noise_sentences, resizing_notes, rule, unproven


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

    def _on_answers(self, pick: Pick, is_one_of_many: bool) -> Iterator[str]:
        if doubt := unproven(pick):
            yield f"{pick.name}: {doubt}" if is_one_of_many else doubt
        # The episode's own row, so that FP32's figures beside it are of the same frames.
        worst = least_agreeing(episodes := pick.parts[pick.featured.key])
        if effect := self.effect_of(worst):
            yield f"{worst.source}: {effect}" if is_one_of_many or len(episodes) > 1 else effect

    def _on_probes(self, picks: list[Pick], limits: Limits) -> list[str]:
        probes = self.summary.get("probes", {})
        sentences = [
            probe_sentence(facts, pick.name, limits.get(PROBE))
            for pick in picks
            if (facts := probes.get(pick.featured.source))
        ]
        return [*sentences, STAND_IN] if sentences else []

    def answer_for(self, shown: list[EncodingRow], limits: Limits) -> Answer:
        picks = picks_of(shown, self.summary, limits, self.timing_trusted)
        noise = noise_sentences(self.timing_trusted, limits)
        findings = list(map(_finding, picks))
        found = Answer(
            headline_of(self.run, findings, self._doubts(findings)),
            [answer(pick, self._as_lerobot(pick.featured)) for pick in picks],
            [
                *(text for pick in picks for text in self._on_answers(pick, len(picks) > 1)),
                *self._on_probes(picks, limits),
                *dict.fromkeys(
                    text for pick in picks if pick.row for text in resizing_notes(pick.row)
                ),
                *dict.fromkeys(map(rule, picks)),
                *filter(None, map(alternative, picks)),
                *noise,
            ],
            [row for pick in picks for row in pick.parts[pick.featured.key]],
            {},
            {row.source: pick.limits for pick in picks for row in pick.parts[pick.featured.key]},
            {},
            set(),
            {
                row.source: pick.longest_gop
                for pick in picks
                for row in pick.parts[pick.featured.key]
                if pick.longest_gop
            },
        )
        for pick in picks:
            for row in pick.rows:
                keys = [part.key for part in pick.parts[row.key]]
                found.verdicts.update(dict.fromkeys(keys, pick.why_not(row) or ADVISED))
                found.failing.update(keys if pick.objection(row) else ())
            if pick.row:
                facts = pick.present.facts
                promise = Promise.projected(pick.parts[pick.row.key], facts, pick.limits)
                found.promises.setdefault(facts["location"], {})[facts["camera"]] = promise
        for row in ok_rows(shown):  # in the patterns, decoders and precisions that do not decide
            own = found.limits.get(row.source, {})
            own = {name: limit for name, limit in own.items() if row[name] is not None}
            if row.key not in found.verdicts and (names := missed(row, own)):
                found.verdicts[row.key] = failure(names[0], own, row)
                found.failing.add(row.key)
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


def _finding(pick: Pick) -> Finding:
    row, facts = pick.featured, pick.present.facts
    whole = Promise.projected(pick.parts[row.key], facts, pick.limits)
    return Finding(
        short_camera(row.camera) if row.camera else pick.name,
        row,
        whole.bytes,
        whole.source_bytes,
        row.frames < whole.frames,
        pick.present.speed_of(row),
        pick.row is not None,
        pick.objection(row),
        mark=pick.limits.get("agreement"),
        doubt=pick.probe_doubt or pick.doubt(row),
        judge="probe" if pick.probe_doubt else "model",
    )
