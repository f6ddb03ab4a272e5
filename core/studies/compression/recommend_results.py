"""What a recommendation comes to."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

from ...base.steps import Record
from ...base.text import counted
from ...jobs.transcode.reading_code import reading_code
from ...metrics.intervals import Ratio
from ...reports.headline import Headline
from ...runs.rows import ok_rows
from ...runs.store import Run
from ...sources.lerobot.recording import is_lerobot
from ...video.encoding import Encoding
from .advice import Advice
from .applying import Promise, becomes_lerobot, ffmpeg_command, out_folder
from .conclusion import LARGER, NO_FASTER
from .details import ADVISED
from .headline import Finding, headline_of, unvouched
from .limits import Limits
from .pick import Present
from .results import Answer, CompressionResults
from .rows import EncodingRow
from .spec import RecommendSpec
from .standings import Standing
from .verdict import pace


class RecommendResults(CompressionResults[RecommendSpec]):
    spec_type = RecommendSpec

    @classmethod
    def without_rows(cls, run: Run) -> Self:
        results = super().without_rows(run)
        return cls(run, results.spec.with_findings(results.summary), [])

    @cached_property
    def timing_trusted(self) -> bool:
        final = self.summary.get("final")
        return super().timing_trusted and not (final and final["is_noisy"])

    def present(self, like: EncodingRow) -> Present:
        speeds = self.advice.final.speeds if self.advice else {}
        return replace(super().present(like), timed_beside=speeds)

    @cached_property
    def advice(self) -> Advice | None:
        """Once the search has ended."""
        if "best" not in self.summary:
            return None
        return Advice(self.spec, self.summary, self.rows, self.timing_trusted)

    def answer_for(self, shown: list[EncodingRow], limits: Limits) -> Answer:
        """It was searched for, so neither filters nor other limits change it."""
        if (advice := self.advice) is None:
            return Answer(self._unfinished, [], [], [], {}, {}, {}, set())
        first, *rest = advice.sentences
        reasons = {row.key: advice.why_not(row) for row in ok_rows(self.rows)}
        best = advice.why_kept if advice.keeps else ADVISED
        return Answer(
            self._headline(advice),
            [first],
            rest,
            list(filter(None, [advice.best or advice.nearest])),
            {advice.facts["location"]: advice.promises} if advice.best else {},
            {advice.facts["name"]: advice.limits},
            {key: reason or best for key, reason in reasons.items()} if advice.limits else {},
            {key for key, reason in reasons.items() if reason not in ("", LARGER, NO_FASTER)},
        )

    @property
    def _unfinished(self) -> Headline:
        tried = f"{counted(len(self.rows), 'encoding')} tried so far."
        if self.run.is_active:
            return Headline(f"Searching for the {self.spec.goal} encoding…", tried, tone="neutral")
        tone: Literal["bad", "caution"] = "bad" if self.run.status == "failed" else "caution"
        return Headline("No answer: the search did not finish", tried, tone=tone)

    def _headline(self, advice: Advice) -> Headline:
        if not advice.limits:
            detail = "The machine was busy, and the only limit is on speed. Run it again."
            return Headline("Too noisy to say", detail, tone="caution")
        if doubt := advice.doubt:
            detail = f"{advice.sentences[0].rstrip('.')}: {doubt.because}."
            return Headline(unvouched(advice.judge), detail, tone="caution", next_step=doubt.remedy)
        if not (found := advice.best or advice.nearest):
            return Headline("No encoding works here", advice.sentences[0], tone="bad")
        whole = Promise.projected([found], advice.facts, advice.limits)
        row = advice.whole if advice.best else found
        size = row.bytes if advice.best else whole.bytes
        finding = Finding(
            row.source,
            row,
            size,
            round(size / row.size_vs_source),
            row.frames < whole.frames,
            advice.present.speed_of(row),
            bool(advice.best) and not advice.keeps,
            None if advice.best else advice.why_not(found),
            cameras=len(advice.promises),
            mark=advice.limits.get("agreement"),
            is_for_speed=self.spec.wants_speed,
        )
        headline = headline_of(self.run, [finding], [*self._doubts([finding]), *advice.doubts])
        if advice.best and self.spec.wants_speed and not self.timing_trusted:
            detail = f"{row.label} meets the limits, but the machine was too busy to time it."
            return Headline(
                "Too noisy to say", detail, headline.figures, "caution", "Run it again."
            )
        today, _ = advice.waits
        if today and advice.is_fed and advice.keeps:
            detail = f"Training does not wait for data, so it gains nothing from {row.label}."
            return headline._replace(detail=" ".join([detail, *advice.doubts]))
        detail = headline.detail.replace(row.label, advice.label if advice.best else row.label)
        lines = [detail, today and f"Today, training {today.words}."]
        if advice.best and not advice.keeps and is_lerobot(advice.facts):
            speed = advice.final.speed_with_our_reader(advice.best)
            lines.append(speed and f"With RobotDataset, it loads {pace(speed)}.")
        return headline._replace(detail=" ".join(filter(None, lines)))

    @property
    def warnings(self) -> list[str]:
        return [*super().warnings, *(self.advice.notes if self.advice else [])]

    def measured(self, location: str) -> dict[str | None, dict[Encoding, Promise]]:
        found = super().measured(location)
        for row in ok_rows(self.rows):
            for camera, promise in (self.advice.promises_of(row) if self.advice else {}).items():
                found.setdefault(camera, {})[promise.encoding] = promise
        return found

    @cached_property
    def ffmpeg_command(self) -> str | None:
        if not (self.advice and (best := self.advice.best)):
            return None
        clips = [one["whole"]["clips"] for one in self.advice.checks_of(best) if "whole" in one]
        facts, inputs = self.advice.facts, self.spec.ffmpeg_inputs
        return ffmpeg_command(facts, best.encoding, inputs, max(clips, default=1))

    @property
    def command(self) -> str | None:
        return self.transcode_command or self.ffmpeg_command

    @property
    def training_code(self) -> str | None:
        """For the copy that the command writes, where the question was one of training."""
        is_asked = self.spec.wants_speed or self.spec.protocol.train_wh
        if not (is_asked and self.advice and self.transcode_command):
            return None
        encodings = {camera: one.encoding for camera, one in self.advice.promises.items()}
        facts = self.advice.facts
        folder = out_folder(facts, encodings)
        return reading_code(folder, becomes_lerobot(facts), facts.get("train_wh"))

    @property
    def tip(self) -> str | None:
        code = self.training_code and f"Then train from it:\n{self.training_code}"
        return "\n\n".join(filter(None, [self._other_way, code])) or None

    @property
    def _other_way(self) -> str | None:
        if self.ffmpeg_command not in (None, self.command):
            return f"Or with ffmpeg: {self.ffmpeg_command}"
        return super().tip

    @property
    def _recording(self) -> tuple[list[str], str] | None:
        best = self.advice.best if self.advice else None
        return super()._recording if best and not best.size else None  # it cannot resize

    def _standings(self) -> list[Standing]:
        if not (advice := self.advice) or not self.answer.featured:
            return []
        name, (featured,) = advice.facts["name"], self.answer.featured
        cost = "load_ms" if self.spec.wants_speed else "bytes"
        rest = advice.best, advice.keeps, advice.present, advice.limits, advice.why_not
        return [Standing(name, ok_rows(self.rows), featured, [], *rest, advice.why_kept, cost)]

    def findings(self) -> Record:
        if (advice := self.advice) is None:
            unfinished: Record = {
                "best": None,
                "nearest": None,
                "encodes": len(self.rows),
                "checked": [],
            }
            return super().findings() | unfinished
        best = advice.best
        checked = [
            check["row"]
            | {
                key: check.get(key)
                for key in ("windows", "unseen_frames", "is_all_scored", "limits")
            }
            for check in advice.checks_of(advice.best)
        ]
        return super().findings() | {
            "best": advice.best and advice.best.record(),
            "nearest": advice.nearest and advice.nearest.record(),
            "goal": self.spec.goal,
            "limits": dict(self.spec.limits),
            "speed_vs_source": _ratio(advice.present.speed_of(best) if best else None),
            "speed_with_our_reader": _ratio(
                advice.final.speed_with_our_reader(best) if best else None
            ),
            "training": {
                key: wait.record()
                for key, wait in zip(("today", "best"), advice.waits, strict=True)
                if wait
            }
            or None,
            "training_code": self.training_code,
            "keep": advice.keeps,
            "binding": advice.binding,
            "doubt": advice.doubt and advice.doubt._asdict(),
            "encodes": advice.encodes,
            "check_encodes": advice.check_encodes,
            "checked": checked,
            "promised": [{"camera": key, **one.record()} for key, one in advice.promises.items()],
            "projected_bytes": advice.best and advice.whole.bytes,
            "command": self.ffmpeg_command or self.command,
        }


def _ratio(speed: Ratio | None) -> Record | None:
    return speed._asdict() if speed else None
