"""A finished recommendation in words."""

from dataclasses import dataclass

from ...base.text import counted, human_bytes, some
from ...models.options import FP32
from ...sources.episodes import short_camera
from ...sources.lerobot.recording import is_lerobot
from ...video.depth import CODES
from ..evidence import Doubt, doubt_from_flips, doubt_from_labels, flaw_in_answers
from .applying import becomes_lerobot, can_transcode
from .conclusion import Conclusion, part_of, refusal_in
from .effects import agreement_of, doubt_sentence, effect_sentence
from .limits import DEPTH_RMSE, LOAD, PROBE, SIZE, amount, held, limit_label, on_quality
from .probe.belief import STAND_IN, doubt_of, error_in_words, probe_sentence
from .rows import EncodingRow
from .spec import beyond_codes
from .verdict import noise_sentences, outcome, pace, resizing_notes
from .waiting import waiting_sentences

_ROOM_TO_SPARE_DB = 0.5  # about one step of CRF


@dataclass(frozen=True)
class Advice(Conclusion):
    @property
    def sentences(self) -> list[str]:
        noise = noise_sentences(self.is_trusted, self.spec.limits)
        needs = self._needs
        if self.spec.wants_speed and not self.is_trusted:
            noise.append("So another encoding may well load faster.")
        if self.doubt:
            return [f"No encoding is shown to reach {needs}.", self._why_unsure(self.doubt), *noise]
        if self.best:
            evidence = " ".join(
                [*self._checks_made(), *self._on_answers(), *self._margins(), self._effort()]
            )
            caveats = *self._depth_notes(), *self._on_writing()
            warnings = *self._unchecked(), *self._harm(), *noise
            training = " ".join([*waiting_sentences(*self.waits), *self._on_reading()])
            losses = " ".join([*self._as_today(), *self.size_notes])
            rest = filter(None, [" ".join(self._on_probes()), training, losses, evidence])
            return [self._answer(needs), *warnings, *rest, *caveats]
        if not self.limits:
            return noise
        if self.nearest:
            return [
                f"Nothing reaches {needs}.",
                self._why_nothing(self.nearest),
                *self._on_probes(),
                *waiting_sentences(*self.waits),
                *self._as_today(),
                *noise,
            ]
        refusals = filter(None, map(refusal_in, self.summary.get("checks", {}).values()))
        if refusal := next(refusals, None):
            return [f"No encoding can be written: {refusal}"]
        return [f"No encoding could be measured: {self.rows[0].error}"]

    @property
    def _needs(self) -> str:
        limits = self.limits.items()
        text = " and ".join(amount(name, one, self.terms) for name, one in limits if name != SIZE)
        if self.spec.is_psnr_as_today and len(self.spec.cameras) > 1:  # each has its own
            text = text.replace(amount("psnr", self.limits["psnr"], self.terms), "today's PSNR")
        if (size := self.limits.get(SIZE)) is None:
            return text
        return f"{text} within {'' if size == 1 else f'{size:g}× '}today's size"

    @property
    def notes(self) -> list[str]:
        problems = [text for one in self.checks_of(self.best) for text in one.get("problems", [])]
        return (
            [f"The check left out what transcode will fail on: {some(problems)}"]
            if problems
            else []
        )

    @property
    def doubts(self) -> list[str]:
        """In brief, what `sentences` and `notes` hold against the winner."""
        if not self.best:
            return []
        doubts = ["Not all of the dataset was checked."] if self._unchecked() or self.notes else []
        for check in self._passed:
            if (facts := check.get("probe")) and doubt_of(facts, self.limits[PROBE]):
                doubts.append(f"No verdict on the action error of {part_of(check, '')}.")
        if self._is_only_exact:
            doubts.append("That is exact for these frames, but too few to speak for others.")
        return doubts if self.keeps else [*self._harm(), *doubts, *self._on_writing()]

    def _harm(self) -> list[str]:
        """What the limits let pass, and a sweep would not. Only the search has labels."""
        assert self.best
        if self.keeps or self.best.precision != FP32:
            return []
        seen = self._least_kept or self.best
        flaws = (flaw_in_answers(row, row.model_frames or 0) for row in (seen, self.best))
        doubt = doubt_from_labels(self.best) or doubt_from_flips(seen, seen.model_frames or 0)
        clause = next(filter(None, flaws), None) or (doubt and doubt.because)
        return [f"It meets your limits, but {clause}."] if clause else []

    @property
    def label(self) -> str:
        """The winner's, with any cameras that have another CRF."""
        assert self.best
        others = [
            f"{short_camera(camera or '')} at CRF {one.encoding.crf}"
            for camera, one in self.promises.items()
            if one.encoding != self.best.encoding
        ]
        return self.best.label + (f" ({', '.join(others)})" if others else "")

    @property
    def size_notes(self) -> list[str]:
        """Of the winner, on every camera: their sizes may differ."""
        rows = [self.best, *self._checked_rows] if self.best else []
        return list(dict.fromkeys(note for row in rows for note in resizing_notes(row)))

    def _on_reading(self) -> list[str]:
        assert self.best
        if not (is_lerobot(self.facts) and self.spec.wants_speed) or self.keeps:
            return []
        text = "LeRobot loads the copy as it is, though its whole samples gain less than frames."
        if speed := self.final.speed_with_our_reader(self.best):
            text += f" With RobotDataset in place of LeRobotDataset, its frames load {pace(speed)}."
        return [text]

    def _as_today(self) -> list[str]:
        if not self.spec.is_psnr_as_today:
            return []
        own, others = [], []
        for check in self._passed if len(self._passed) > 1 else []:
            camera, limit = part_of(check, ""), f"{check['limits']['psnr']:g} dB"
            if check["has_setting"]:
                own.append(f"{camera} {limit}")
            else:
                others.append(f"{camera} has no such setting, and is held to {limit}.")
        each = f" ({', '.join(own)})" if own else ""
        return [
            f"The least PSNR is what today's setting gives on these pictures{each}. So a copy "
            "loses no more than the recording did, but its loss comes on top.",
            *others,
        ]

    def _answer(self, needs: str) -> str:
        name, row = self.facts["name"].split(" · episode ")[0], self.whole
        if len(self.promises) > 1:
            name = f"the {len(self.promises)} colour cameras of {name.rpartition(' · ')[0]}"
        takes = outcome(row, self.present, self.spec.subjects[0].as_lerobot, "about ")
        smallest = f"the {self.spec.goal} that reaches {needs}"
        if self.spec.wants_speed and not self.is_trusted:
            smallest = f"which reaches {needs}"
        if self.keeps:
            return f"Keep what you have for {name}: {smallest}, {self.label}, takes {takes}."
        return f"Store {name} as {self.label}, {smallest}: all of it takes {takes}."

    def _unchecked(self) -> list[str]:
        if "checks" not in self.summary:
            return ["That is projected from the frames searched. A new run would check it."]
        rows = [check["row"] for check in self.checks_of(self.best) if "whole" not in check]
        return [
            f"{row['source']} could not be checked, so this may not hold for it: {row['error']}"
            for row in rows
        ]

    def _checks_made(self) -> list[str]:
        if not (checks := self._passed):
            return []
        text = "Its picture holds on every frame, written as transcode will write it"
        if unseen := sum(check["unseen_frames"] for check in checks):
            text = f"Its picture holds on {counted(unseen, 'frame')} that the search never saw"
        sentences = [f"{text}."] if on_quality(self.limits) else []
        if len(self.promises) > 1:
            each = (
                f"{short_camera(camera or '')} {one.psnr:.1f} dB in {human_bytes(one.bytes)}"
                for camera, one in self.promises.items()
            )
            sentences.append(f"By camera: {', '.join(each)}.")
            sentences.append(f"Load times are those of {short_camera(self.facts['camera'] or '')}.")
        return sentences

    @property
    def _is_only_exact(self) -> bool:
        """The least agreement holds since every frame was scored, but its interval is too wide."""
        row, mark = self._least_kept, self.limits.get("agreement", 0)
        return bool(row and row.agreement_low is not None and row.agreement_low < mark)

    def _on_answers(self) -> list[str]:
        assert self.best
        sentences, mark = [], self.limits.get("agreement")
        if row := self._least_kept:
            is_all = all(check.get("is_all_scored") for check in self._passed)
            frames = counted(row.model_frames or 0, "frame")
            where = f"all {frames}" if is_all else f"{frames} that the search did not score"
            text = f"For {row.model} on {where}: {agreement_of(row)}"
            sentences.append("; ".join(filter(None, [text, row.changes])) + ".")
            if self._is_only_exact:
                sentences.append(
                    "That is exact for these frames. To show it for other footage like them, the "
                    "interval's lower end must reach the limit too: bring more frames."
                )
            elif mark and not is_all and row.agreement_low is not None:
                sentences.append("It is the interval's lower end that was held to the limit.")
        if self.spec.scoring and (
            exact := self.summary["judged"][self.best.source].get("against_labels")
        ):
            sentences += filter(None, [effect_sentence(self.best, exact, "of the search")])
        return sentences

    def _on_probes(self) -> list[str]:
        if not (probes := self.summary.get("probes")):
            return []
        probes = probes | {
            check["row"]["source"]: facts for check in self._passed if (facts := check.get("probe"))
        }
        sentences = [probe_sentence(one, name, self.limits[PROBE]) for name, one in probes.items()]
        if len(probed := [row for row in self._checked_rows if row.probe_error is not None]) > 1:
            each = (f"{short_camera(row.camera or '')} {error_in_words(row)}" for row in probed)
            sentences.append(f"Action error by camera: {', '.join(each)}.")
        if not self.doubt:
            sentences += ["It is the interval's upper end that was held to the limit.", STAND_IN]
        return sentences

    def _why_unsure(self, doubt: Doubt) -> str:
        if self.judge == "probe":
            return " ".join(self._on_probes())
        assert self.spec.scoring
        encoding = self.nearest.label if self.nearest else "an encoding"
        return doubt_sentence(doubt, self.spec.scoring.model.name, encoding)

    def _margins(self) -> list[str]:
        assert self.best
        sentences, wholes = [], [check["whole"] for check in self._passed]
        if size := max((one["size_margin"] for one in wholes), default=0):
            psnr = max(one["psnr_margin"] for one in wholes)
            sentences.append(
                f"The whole is estimated from a sample, to ±{psnr:.1f} dB and ±{size:.0%}."
            )
        if (
            on_quality(self.limits)
            and not self.spec.is_psnr_as_today
            and self.whole.psnr > self.best.psnr + _ROOM_TO_SPARE_DB
        ):
            sentences.append(
                f"The limits had to hold in the search too, where it gave {self.best.psnr:.1f} dB, "
                "so a smaller one may do for the whole."
            )
        if LOAD in self.limits:
            tie = ", which ties with the limit" if self.best[LOAD] < self.limits[LOAD] else ""
            sentences.append(f"Against PNG its load speed is {self.best.load_speed}{tie}.")
        return sentences

    def _effort(self) -> str:
        text = f"The search took {counted(self.encodes, 'encode')}"
        text += f" of {self.summary['grid_size']:,} possible"
        return text + (f", and the checks {self.check_encodes}." if self.check_encodes else ".")

    def _on_writing(self) -> list[str]:
        assert self.best
        if becomes_lerobot(self.facts) and not can_transcode(self.facts, self.best.encoding):
            return [f"A LeRobot dataset cannot hold {self.best.encoding.traits.label}, though."]
        return ["To write it all the same:"] if self.keeps else []

    def _depth_notes(self) -> list[str]:
        too_far = beyond_codes(self.facts)
        if too_far and any(one.pix_fmt == CODES for one in self.spec.ladders):
            return [f"{too_far} So HEVC was not searched."]
        if self.best and self.best.zeros_lost:
            return [
                "Pixels without a reading do not count in the RMSE, and 12-bit codes give them one."
            ]
        return []

    def _why_nothing(self, nearest: EncodingRow) -> str:
        binding, row = self.binding, self._as_checked(nearest)
        reached = " and ".join(
            amount(name, row[held(name)], self.terms, _style(name)) for name in binding
        )
        if binding == [SIZE]:
            hint = "A lower quality limit or a larger size would help."
        elif row[DEPTH_RMSE] is not None:
            exact = "ffv1 and png are exact"
            exact = "Only its images keep it exactly" if is_lerobot(self.facts) else exact
            hint = f"12-bit codes round depth. {exact}."
            hint = "A shorter GOP or a larger RMSE would help." if binding == [LOAD] else hint
        elif binding == [LOAD]:
            hint = "A shorter GOP, another decoder or a lower quality limit would help."
        elif binding == ["agreement"] and row.precision != "fp32":
            hint = f"{row.precision} itself costs some agreement; try fp32."
        elif (row.stored_width, row.stored_height) not in (
            row.seen_wh,
            (row.width, row.height),
        ) and row.size:
            hint = "Its stored size caps quality; try the training size or the source's."
        elif row.pix_fmt == "yuv420p":
            hint = "yuv420p halves the resolution of colour, which caps quality; try yuv444p."
        else:
            hint = "FFV1 in bgr0 is lossless."
        labels = (
            self.terms.words if name == "agreement" else limit_label(name) for name in binding
        )
        if PROBE in binding:
            reached += ", at the upper end of its interval"
        if "agreement" in binding and row.agreement != nearest.agreement:
            reached += ", at the least that its check vouches for"
        return (
            f"The limit on {' and '.join(labels)} binds: the nearest miss, "
            f"{row.label}, reaches {reached} ({row.pattern}, {row.decoder} decoder). {hint}"
        )


def _style(name: str) -> str:
    return ".4f" if name in ("ssim", "agreement", PROBE) else ".2f"
