"""What a recommendation comes to."""

from functools import cached_property

from ...base.steps import Record
from ...runs.rows import ok_rows
from ...video.encoding import Encoding
from .advice import Advice
from .applying import Promise, ffmpeg_command
from .limits import Limits
from .results import Answer, CompressionResults
from .rows import EncodingRow
from .spec import RecommendSpec
from .standings import Standing


class RecommendResults(CompressionResults[RecommendSpec]):
    spec_type = RecommendSpec

    @cached_property
    def advice(self) -> Advice | None:
        """Once the search has ended."""
        if "best" not in self.summary:
            return None
        return Advice(self.spec, self.summary, self.rows, self.timing_trusted)

    def answer_for(self, shown: list[EncodingRow], limits: Limits) -> Answer:
        """It was searched for, so neither filters nor other limits change it."""
        if (advice := self.advice) is None:
            return Answer([], [], [], {}, {}, set())
        first, *rest = advice.sentences
        return Answer(
            [first],
            rest,
            list(filter(None, [advice.best or advice.nearest])),
            {advice.facts["location"]: advice.promises} if advice.best else {},
            {advice.facts["name"]: advice.limits},
            {row.key for row in ok_rows(self.rows) if advice.why_not(row) not in ("", "larger")},
        )

    @property
    def warnings(self) -> list[str]:
        return [*super().warnings, *(self.advice.notes if self.advice else [])]

    def measured(self, location: str) -> dict[str | None, dict[Encoding, Promise]]:
        found = super().measured(location)
        for row in ok_rows(self.rows):
            for camera, promise in (self.advice.promises_of(row) if self.advice else {}).items():
                found.setdefault(camera, {})[row.encoding] = promise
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
    def tip(self) -> str | None:
        if self.ffmpeg_command not in (None, self.command):
            return f"Or with ffmpeg: {self.ffmpeg_command}"
        return super().tip

    @property
    def _recording(self) -> tuple[list[str], str] | None:
        return super()._recording if self.advice and self.advice.best else None

    def _standings(self) -> list[Standing]:
        if not (advice := self.advice) or not self.answer.featured:
            return []
        name, (featured,) = advice.facts["name"], self.answer.featured
        rest = advice.best, advice.keeps, advice.present, advice.limits, advice.why_not
        return [Standing(name, ok_rows(self.rows), featured, [], *rest)]

    def findings(self) -> Record:
        if (advice := self.advice) is None:
            unfinished: Record = {
                "best": None,
                "nearest": None,
                "encodes": len(self.rows),
                "checked": [],
            }
            return super().findings() | unfinished
        checked = [
            check["row"] | {key: check.get(key) for key in ("windows", "unseen_frames")}
            for check in advice.checks_of(advice.best)
        ]
        return super().findings() | {
            "best": advice.best and advice.best.record(),
            "nearest": advice.nearest and advice.nearest.record(),
            "keep": advice.keeps,
            "binding": advice.binding,
            "encodes": advice.encodes,
            "check_encodes": advice.check_encodes,
            "checked": checked,
            "promised": [{"camera": key, **one.record()} for key, one in advice.promises.items()],
            "projected_bytes": advice.best and advice.whole.bytes,
            "command": self.ffmpeg_command or self.command,
        }
