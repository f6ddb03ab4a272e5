"""Tries an encoding on all of a source, or on windows spread over it, as `transcode` writes it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....base.atomic import remove
from ....base.errors import FramegaugeError, UnsupportedError
from ....base.steps import Record, Steps, part, stretch
from ....base.workspace import disk_bytes
from ....metrics.sampling import evenly, first_to_last
from ....metrics.shares import share_of, wilson
from ....models.terms import LEAST_FRAMES
from ....runs.rows import OK
from ....runs.store import SCRATCH_SUFFIX
from ....sources.episodes import EpisodeSource, short_camera
from ....sources.hub_location import commit_in
from ....sources.lerobot.recording import padding_refusal
from ....sources.lerobot.source import LeRobotSource
from ....sources.opening import open_spec
from ....sources.robot.source import RobotSource
from ....sources.source import Source
from ....video.depth import CODES
from ....video.encoding import Encoding
from ....video.resize import resized
from ....video.resized_frames import ResizedFrames
from ....video.stored import open_encoding, stored_name, write_encoding
from ..limits import DEPTH_RMSE, PROBE, held, on_quality, worst
from ..rows import EncodingRow, shape_columns
from ..spec import Check, RecommendSpec
from .quality import FrameErrors, compare_depth, compare_frames, mean_of, with_quality
from .reference import Reference
from .sample import Sample
from .today import HARD_TO_SEE_DB, at_todays_size, setting_of
from .windows import MOST_FRAMES, answers_to_show, frames_for, windows_in

if TYPE_CHECKING:
    from ..probe.probe import Probe
    from .scoring import Scorer

# Of each camera, at first: more where its windows differ too much for a promise.
_FRAMES = 960
_PSNR_MARGIN_DB, _SIZE_MARGIN = 0.4, 0.08
_MOST_DOWNLOADS = 8  # of each camera's files, for a dataset on the hub
_MOST_GROWTH = 8  # of the frames that the model is shown, from one try to the next
_MOST_CRFS, _CRFS_SPAN_DB = 3, 28  # further tries; about what all of the CRFs span
_KEPT_BYTES = 400_000_000
_SSIM_STEP = 29  # where no limit is on it


class Checker:
    """Keeps each camera open from one check to the next."""

    def __init__(
        self,
        spec: RecommendSpec,
        reference: Reference,
        scorer: "Scorer | None",
        probe: "Probe | None",
    ) -> None:
        self.spec, self.reference, self.limits = spec, reference, on_quality(spec.limits)
        self.scorer = scorer if scorer and not scorer.is_blank else None
        self.folder = reference.folder / f"check{SCRATCH_SUFFIX}"
        self._sources: dict[str | None, Source] = {}
        scored = self._frames_to_score()
        self._model_frames: dict[str | None, int] = defaultdict(lambda: scored)
        budget = max(_FRAMES, len(reference) + max(len(reference), scored))
        self._budgets: dict[str | None, int] = defaultdict(lambda: budget)
        self._stack = ExitStack()
        self._settings: dict[str | None, Encoding | None] = {}
        self._seen: dict[tuple[str | None, int], np.ndarray] = {}  # by camera and frame
        self._psnr_today: dict[str | None, float] = {}
        self._probes = {probe.source.camera: probe} if probe else {}

    def psnr_today(self) -> float:
        """What the frames that are searched lose when today's setting records them again."""
        camera = self.reference.facts["camera"]
        source = self._whole(camera)
        if not (row := self._row_today(source, camera)):
            return HARD_TO_SEE_DB
        frames, path = list(self._searched(source, camera)), self.folder / stored_name(row.encoding)
        return _rounded_up(mean_of("psnr", self._write(source, frames, row, path, is_today=True)))

    def _own_limits(self, source: Source, camera: str | None) -> Steps[dict[str, float]]:
        """Cameras differ by several dB in what one setting loses."""
        if not self.spec.is_psnr_as_today:
            return {}
        if camera not in self._psnr_today:
            psnr = HARD_TO_SEE_DB
            if row := self._row_today(source, camera):
                sample = yield from self._sample(source, row, is_today=True)
                psnr = _rounded_up(mean_of("psnr", sample.joined))
            self._psnr_today[camera] = psnr
        return {"psnr": self._psnr_today[camera]}

    def _row_today(self, source: Source, camera: str | None) -> EncodingRow | None:
        if camera not in self._settings:
            setting = setting_of(source)
            self._settings[camera] = setting and at_todays_size(source, setting, self.folder)
        setting = self._settings[camera]
        return EncodingRow(camera=camera, **setting.model_dump()) if setting else None

    def _frames_to_score(self) -> int:
        """A limit on agreement takes as many as can carry it, however few the search saw."""
        if not (scorer := self.scorer):
            return 0
        if (limit := self.limits.get("agreement")) is None:
            return len(scorer.indices)
        needed = 0.0
        if scorer.task.terms.is_count:
            answers = sum(scorer.task.compare(one, one).at_stake for one in scorer.answers)
            needed = min(MOST_FRAMES, answers_to_show(limit) * len(scorer.indices) / answers)
        return max(len(scorer.indices), LEAST_FRAMES, math.ceil(needed))

    def _shows_more(self, sample: Sample, row: EncodingRow) -> bool:
        """Where frames were too empty to carry the limit, the model gets more from now on."""
        camera, limit, shown = row.camera, self.limits.get("agreement"), len(sample.comparisons)
        if not (self.scorer and limit) or sample.is_all_scored:
            return False
        if not sample.frames_compared and camera != self.reference.facts["camera"]:
            return False  # this camera may never see what the model finds
        shortfall = LEAST_FRAMES / max(1, sample.frames_compared)
        answers = max(1, sum(sample.by_window()[1]))
        if row.terms.is_count and wilson(1, answers)[0] < limit:
            shortfall = max(shortfall, answers_to_show(limit) / answers)
        count = min(MOST_FRAMES, math.ceil(shown * min(1.5 * shortfall, _MOST_GROWTH)))
        if shortfall <= 1 or count <= self._model_frames[camera]:
            return False
        self._model_frames[camera] = count
        self._budgets[camera] = max(self._budgets[camera], len(self.reference) + count)
        return True

    def close(self) -> None:
        self._stack.close()
        remove(self.folder)

    def check(self, row: EncodingRow, has_crashed: bool) -> Steps[list[Check]]:
        """One for each camera."""
        cameras, checks = self.spec.cameras or (row.camera,), []
        for number, camera in enumerate(cameras):
            same = ("pattern", "decoder", "model", "precision", "task")
            blank = EncodingRow(
                source=row.source if camera == row.camera else self._name_of(camera),
                camera=camera,
                **row.encoding.model_dump(),
                **{key: row[key] for key in same},
            )
            try:
                if has_crashed:
                    raise UnsupportedError("A library crashed on it; see the run's worker.log.")
                steps = self._check(self._whole(camera), blank)
                checks.append((yield from part(steps, *stretch(number, len(cameras)))))
            except FramegaugeError as error:
                checks.append(Check(row=blank.failed(error).record()))
        return checks

    def _name_of(self, camera: str | None) -> str:
        dataset = self.reference.facts["name"].split(" · ")[0]
        return f"{dataset} · {short_camera(camera)}" if camera else dataset

    def _whole(self, camera: str | None) -> Source:
        if self.reference.facts.get("has_changed"):
            raise FramegaugeError("It has changed since this run began.")
        if camera not in self._sources:
            everything = {"camera": camera, "episode": None, "start": 0, "frames": None}
            spec = self.spec.subjects[0].source.model_copy(update=everything)
            self._sources[camera] = self._stack.enter_context(open_spec(spec))
        return self._sources[camera]

    def _searched(self, source: Source, camera: str | None) -> range:
        """The frames that the search saw, by their numbers in the whole."""
        facts, episode = self.reference.facts, self.spec.subjects[0].source.episode
        first = facts["start"]
        if isinstance(source, EpisodeSource) and episode is not None:
            first += source.first_frame_of(episode)
        return range(first, first + facts["frames"] * (camera == facts["camera"]))

    def _check(self, source: Source, row: EncodingRow) -> Steps[Check]:
        size_wh, camera = (source.width, source.height), row.camera
        is_for_lerobot = isinstance(source, LeRobotSource | RobotSource)
        if is_for_lerobot and (why := padding_refusal(row.encoding, size_wh)):
            raise UnsupportedError(f"{camera} {why}")
        own_limits = yield from self._own_limits(source, camera)
        sample = yield from self._sample(source, row)
        if own_limits and camera != self.reference.facts["camera"]:
            row, sample = yield from self._at_own_crf(source, row, sample, own_limits["psnr"])
        excess = max(sample.margin("psnr") / _PSNR_MARGIN_DB, sample.size_margin / _SIZE_MARGIN)
        needed = min(MOST_FRAMES, frames_for(max(1, excess), len(sample.frames), len(source)))
        if excess > 1 and needed > self._budgets[camera]:
            self._budgets[camera] = needed
            sample = yield from self._sample(source, row)
        while self._shows_more(sample, row):
            sample = yield from self._sample(source, row)
        searched, errors, clips = self._searched(source, camera), sample.joined, len(source.clips())
        is_unseen = np.array([frame not in searched for frame in sample.frames])
        counted = is_unseen if is_unseen.any() else ~is_unseen
        # What a file takes however short it is would weigh too much in a sample.
        header = self._header_bytes(row, size_wh) if len(counted) < len(source) else 0
        per_frame = sum(max(1, size - header) for size in sample.sizes) / len(counted)
        size = round(per_frame * len(source)) + header * clips
        source_bytes, probe = _source_bytes(source, sample.frames), self._probe_of(camera)
        row = replace(
            with_quality(
                replace(row, **shape_columns(row.encoding, size_wh, self.spec.protocol.train_wh)),
                {key: values[counted] for key, values in errors.items()},
            ),
            status=OK,
            frames=int(counted.sum()),
            bytes=int(errors["bytes"][counted].sum()),
            size_vs_source=size / source_bytes,
            **self._model_columns(sample),
            **((yield from probe.columns(row.encoding)) if probe else {}),
        )
        assured = {name: row[held(name)] for name in self.limits if row[name] is not None}
        for name in assured.keys() - {"agreement", PROBE}:
            assured[name] = worst(name, row[name], sample.bound(name))
        if own_limits:  # they are means over the whole, and not over its unseen part
            assured["psnr"] = sample.bound("psnr")
        if "agreement" in assured:
            assured["agreement"] = self._assured_agreement(row, sample)
        return Check(
            row=row.record(),
            windows=[[window.start, window.stop] for window in sample.windows],
            unseen_frames=int(is_unseen.sum()),
            assured=assured,
            limits=own_limits,
            has_setting=self._settings.get(camera) is not None,
            whole={
                "frames": len(source),
                "clips": clips,
                "bytes": size,
                "source_bytes": source_bytes,
                "psnr": mean_of("psnr", errors),
                DEPTH_RMSE: mean_of(DEPTH_RMSE, errors) if self.reference.depth else None,
                "psnr_margin": sample.margin("psnr"),
                "size_margin": sample.size_margin,
            },
            problems=sample.problems,
            is_all_scored=sample.is_all_scored,
            frames_compared=sample.frames_compared,
            probe=probe.facts if probe else None,
        )

    def _probe_of(self, camera: str | None) -> "Probe | None":
        if self._probes and camera not in self._probes:
            self._probes[camera] = next(iter(self._probes.values())).for_camera(camera)
        return self._probes.get(camera)

    def _at_own_crf(
        self, source: Source, row: EncodingRow, sample: Sample, least_psnr: float
    ) -> Steps[tuple[EncodingRow, Sample]]:
        """A camera with a limit of its own gets the highest CRF that was seen to meet it."""
        if not (crfs := row.encoding.traits.crf_range) or row.crf is None:
            return row, sample
        samples, crf = {row.crf: sample}, row.crf
        for _ in range(_MOST_CRFS):
            room = samples[crf].bound("psnr") - least_psnr
            crf = min(max(crf + math.floor(room * len(crfs) / _CRFS_SPAN_DB), crfs[0]), crfs[-1])
            if crf in samples:
                break
            samples[crf] = yield from self._sample(source, replace(row, crf=crf))
        good = [one for one, tried in samples.items() if tried.bound("psnr") >= least_psnr]
        crf = max(good, default=min(samples))
        return replace(row, crf=crf), samples[crf]

    def _model_columns(self, sample: Sample) -> Record:
        if not self.scorer:
            return {}
        columns = self.scorer.columns(list(sample.comparisons.values()))
        if self.scorer.task.terms.is_count and "agreement" in columns:
            # Neighbouring frames change together, so windows are resampled too.
            low = share_of("agreement", *sample.by_window())["agreement_low"]
            columns["agreement_low"] = min(low, columns["agreement_low"])
        return columns

    def _assured_agreement(self, row: EncodingRow, sample: Sample) -> float:
        """The lower end of its interval, unless no frame was left out.

        Where even a perfect encoding's would be too low, stepping back is no use: the search
        ends on the share itself, and the run then says that it cannot vouch for it.
        """
        answers = sum(sample.by_window()[1])
        is_hopeless = row.terms.is_count and wilson(1, answers)[0] < self.limits["agreement"]
        return float(row["agreement" if sample.is_all_scored or is_hopeless else "agreement_low"])

    def _shown(self, frames: list[int], searched: range, count: int) -> set[int]:
        """To the model: frames that the search never saw, or at least did not score; else all."""
        if not self.scorer:
            return set()
        unseen = [at for at in frames if at not in searched]
        if len(unseen) >= count or "agreement" not in self.limits:
            return set(first_to_last(unseen, count))
        scored = {searched[index] for index in self.scorer.indices} if searched else set()
        unscored = [at for at in frames if at not in scored]
        return set(first_to_last(unscored, count) if len(unscored) >= count else frames)

    def _sample(self, source: Source, row: EncodingRow, is_today: bool = False) -> Steps[Sample]:
        clips, searched = source.clips(), self._searched(source, row.camera)
        at_hand = evenly(clips, _MOST_DOWNLOADS, 0.5) if commit_in(source.spec.location) else clips
        gop = 1 if row.encoding.traits.is_still else row.gop
        budget, seed = self._budgets[row.camera], self.spec.protocol.seed
        chosen = windows_in(at_hand, gop, budget, seed, _restarts(source))
        sampled = [at for windows in chosen for one in windows for at in one]
        shown = (
            set() if is_today else self._shown(sampled, searched, self._model_frames[row.camera])
        )
        doing = (
            "measuring what today's setting loses"
            if is_today
            else "checking it on the whole source"
        )
        path, sample = self.folder / stored_name(row.encoding), Sample(len(source))
        for number, windows in enumerate(chosen):
            yield number / len(chosen), doing
            frames = [frame for window in windows for frame in window]
            try:
                errors = self._write(source, frames, row, path, is_today)
            except UnsupportedError:
                raise
            except FramegaugeError as error:  # transcode goes on with the other clips too
                sample.problems.append(str(error))
                continue
            sample.windows += windows
            sample.sizes.append(disk_bytes(path))
            sample.errors += [
                {key: values[first:stop] for key, values in errors.items()}
                for first, stop in pairwise([0, *accumulate(map(len, windows))])
            ]
            if self.scorer and shown.intersection(frames):
                with open_encoding(path) as decoded:
                    for place, frame in enumerate(frames):
                        if frame in shown:
                            share = (number + place / len(frames)) / len(chosen)
                            yield (
                                share,
                                f"scoring frame {len(sample.comparisons) + 1} of {len(shown)}",
                            )
                            name, pictures = (
                                source.frame_name(frame),
                                (source[frame], decoded[place]),
                            )
                            sample.comparisons[frame] = self.scorer.compare(name, *pictures)
        if not sample.windows:
            raise FramegaugeError(sample.problems[0])
        return sample

    def _write(
        self, source: Source, frames: list[int], row: EncodingRow, path: Path, is_today: bool
    ) -> FrameErrors:
        depth, facts, pieces = self.reference.depth, self.reference.facts, source.in_videos(frames)
        height, width = source[frames[0]].shape[:2]  # a folder's clips may differ
        fps = (pieces and pieces[0][0].fps) or source.fps or self.reference.fps

        def pictures(frames: list[int]) -> Iterator[np.ndarray]:
            for frame in frames:
                pixels = source.depth(frame) if depth else source[frame]
                if pixels.shape[:2] != (height, width):
                    raise FramegaugeError(f"{source.frame_name(frame)} is not {width}×{height}.")
                if depth and row.pix_fmt == CODES and pixels.max() > 1000 * depth.depth_max:
                    raise UnsupportedError(
                        f"{source.frame_name(frame)} has a depth of {pixels.max():,} mm, which "
                        "12-bit codes cannot hold."
                    )
                yield pixels

        # A recorder starts from RGB. Handed its own samples, an encoder loses next to nothing.
        size_wh, samples = (width, height), None if is_today else source.samples(frames)
        seen_wh = self.reference.seen_wh_of(size_wh)

        def seen(frame: int) -> np.ndarray:
            """Small frames are kept: decoding and resizing them is most of a check."""
            if (pixels := self._seen.get((row.camera, frame))) is None:
                pixels = resized(next(pictures([frame])), seen_wh)
                has_room = len(self._seen) * pixels.nbytes < _KEPT_BYTES
                if has_room and seen_wh != size_wh and not depth:
                    self._seen[row.camera, frame] = pixels
            return pixels

        # An episode's last window may end within a GOP.
        restarts, pairs = _restarts(source), enumerate(pairwise(frames), 1)
        keyframes = {place for place, (last, _) in pairs if last + 1 in restarts}
        write = partial(write_encoding, depth=depth, keyframes=keyframes)
        if row.encoding.stored_wh(size_wh) == seen_wh != size_wh:
            write(map(seen, frames), seen_wh, fps, row.encoding, path)
        else:
            write(pictures(frames), size_wh, fps, row.encoding, path, samples=samples)
        originals = map(seen, frames)
        with open_encoding(path) as written:
            decoded = ResizedFrames(written, seen_wh)
            if depth:
                farthest, blank = facts["depth_range"][1], facts["depth_blank"]
                errors, _ = compare_depth(row, originals, decoded, farthest, blank)
            else:
                step = 1 if "ssim" in self.limits else _SSIM_STEP
                errors = compare_frames(originals, decoded, "vmaf" in self.limits, ssim_step=step)
            return errors | {"bytes": np.array(written.frame_bytes)}

    def _header_bytes(self, row: EncodingRow, size_wh: tuple[int, int]) -> int:
        if row.encoding.traits.is_still:
            return 0
        depth, shape = self.reference.depth, size_wh[::-1]
        path = self.folder / stored_name(row.encoding)
        flat = np.zeros(shape, np.uint16) if depth else np.zeros((*shape, 3), np.uint8)
        write_encoding([flat], size_wh, self.reference.fps, row.encoding, path, depth)
        return disk_bytes(path)


def _restarts(source: Source) -> set[int]:
    """The frames at which `transcode` begins a GOP anew, though they share a file."""
    episodes = source.episode_frames() if isinstance(source, RobotSource) else []
    return {episode.start for episode in episodes}


def _rounded_up(psnr: float) -> float:
    return math.ceil(10 * psnr) / 10


def _source_bytes(source: Source, sampled: list[int]) -> int:
    """A long LeRobot dataset projects its own from its first episodes, which may differ."""
    if not (isinstance(source, LeRobotSource) and (pieces := source.in_videos(sampled))):
        return source.stored_bytes
    taken = sum(int(np.take(video.frame_bytes, frames).sum()) for video, frames in pieces)
    return max(1, taken * len(source) // len(sampled))
