"""Tries an encoding on all of a source, or on windows spread over it, as `transcode` writes it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ....base.atomic import remove
from ....base.errors import FramegaugeError, UnsupportedError
from ....base.steps import Steps, part, stretch
from ....base.workspace import disk_bytes
from ....metrics.sampling import evenly, first_to_last
from ....runs.rows import OK
from ....runs.store import SCRATCH_SUFFIX
from ....sources.episodes import EpisodeSource, short_camera
from ....sources.hub_location import commit_in
from ....sources.lerobot.recording import padding_refusal
from ....sources.lerobot.source import LeRobotSource
from ....sources.opening import open_spec
from ....sources.source import Source
from ....video.depth import CODES
from ....video.encode.samples import samples_in
from ....video.stored import open_encoding, stored_name, write_encoding
from ..limits import DEPTH_RMSE, on_quality, worst
from ..rows import EncodingRow
from ..spec import Check, RecommendSpec
from .quality import FrameErrors, compare_depth, compare_frames, mean_of, with_quality
from .reference import Reference
from .windows import frames_for, margin_of_error, windows_in

if TYPE_CHECKING:
    from ....models.tasks.task import Comparison
    from .scoring import Scorer

# Of each camera: at first, and at most where its windows differ too much for a promise.
_FRAMES, _MOST_FRAMES = 960, 9600
_PSNR_MARGIN_DB, _SIZE_MARGIN = 0.4, 0.08
_MOST_DOWNLOADS = 8  # of each camera's files, for a dataset on the hub
_SSIM_STEP = 29  # where no limit is on it


@dataclass
class _Sample:
    """Windows of a source, encoded and scored. Those of one clip were one file."""

    total: int  # frames in the source
    windows: list[range] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)  # of the files
    errors: list[FrameErrors] = field(default_factory=list)  # of each window, with its bytes
    comparisons: list["Comparison"] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def frames(self) -> list[int]:
        return [frame for window in self.windows for frame in window]

    @property
    def joined(self) -> FrameErrors:
        return {key: np.concatenate([one[key] for one in self.errors]) for key in self.errors[0]}

    def margin(self, name: str) -> float:
        means = [mean_of(name, one) for one in self.errors]
        return margin_of_error(means, len(self.frames) / self.total)

    @property
    def size_margin(self) -> float:
        return self.margin("bytes") / mean_of("bytes", self.joined)

    def bound(self, name: str) -> float:
        """The worst that the mean over the whole source is likely to be."""
        mean, margin = mean_of(name, self.joined), self.margin(name)
        return worst(name, mean - margin, mean + margin)


class Checker:
    """Keeps each camera open from one check to the next."""

    def __init__(self, spec: RecommendSpec, reference: Reference, scorer: "Scorer | None") -> None:
        self.spec, self.reference, self.limits = spec, reference, on_quality(spec.limits)
        self.scorer = scorer if scorer and not scorer.is_blank else None
        self.folder = reference.folder / f"check{SCRATCH_SUFFIX}"
        self._sources: dict[str | None, Source] = {}
        self._budgets: dict[str | None, int] = defaultdict(lambda: max(_FRAMES, 2 * len(reference)))
        self._stack = ExitStack()

    def close(self) -> None:
        self._stack.close()
        remove(self.folder)

    def check(self, row: EncodingRow, has_crashed: bool) -> Steps[list[Check]]:
        """One for each camera."""
        cameras, checks = self.spec.cameras or (row.camera,), []
        for number, camera in enumerate(cameras):
            same = ("pattern", "decoder", "model", "precision")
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
        if isinstance(source, LeRobotSource) and (why := padding_refusal(row.encoding, size_wh)):
            raise UnsupportedError(f"{camera} {why}")
        sample = yield from self._sample(source, row)
        excess = max(sample.margin("psnr") / _PSNR_MARGIN_DB, sample.size_margin / _SIZE_MARGIN)
        needed = min(_MOST_FRAMES, frames_for(max(1, excess), len(sample.frames), len(source)))
        if excess > 1 and needed > self._budgets[camera]:
            self._budgets[camera] = needed
            sample = yield from self._sample(source, row)
        searched, errors, clips = self._searched(source, camera), sample.joined, len(source.clips())
        is_unseen = np.array([frame not in searched for frame in sample.frames])
        counted = is_unseen if is_unseen.any() else ~is_unseen
        # What a file takes however short it is would weigh too much in a sample.
        header = self._header_bytes(row, size_wh) if len(counted) < len(source) else 0
        per_frame = sum(max(1, size - header) for size in sample.sizes) / len(counted)
        size = round(per_frame * len(source)) + header * clips
        row = replace(
            with_quality(
                replace(row, width=source.width, height=source.height),
                {key: values[counted] for key, values in errors.items()},
            ),
            status=OK,
            frames=int(counted.sum()),
            bytes=int(errors["bytes"][counted].sum()),
            size_vs_source=size / source.stored_bytes,
            **(self.scorer.columns(sample.comparisons) if self.scorer else {}),
        )
        assured = {name: row[name] for name in self.limits if row[name] is not None}
        for name in assured.keys() - {"agreement"}:
            assured[name] = worst(name, row[name], sample.bound(name))
        return Check(
            row=row.record(),
            windows=[[window.start, window.stop] for window in sample.windows],
            unseen_frames=int(is_unseen.sum()),
            assured=assured,
            whole={
                "frames": len(source),
                "clips": clips,
                "bytes": size,
                "source_bytes": source.stored_bytes,
                "psnr": mean_of("psnr", errors),
                DEPTH_RMSE: mean_of(DEPTH_RMSE, errors) if self.reference.depth else None,
                "psnr_margin": sample.margin("psnr"),
                "size_margin": sample.size_margin,
            },
            problems=sample.problems,
        )

    def _sample(self, source: Source, row: EncodingRow) -> Steps[_Sample]:
        clips, searched = source.clips(), self._searched(source, row.camera)
        at_hand = evenly(clips, _MOST_DOWNLOADS, 0.5) if commit_in(source.spec.location) else clips
        gop = 1 if row.encoding.traits.is_still else row.gop
        chosen = windows_in(at_hand, gop, self._budgets[row.camera], self.spec.protocol.seed)
        unseen = [at for windows in chosen for one in windows for at in one if at not in searched]
        shown = set(first_to_last(unseen, len(self.scorer.indices))) if self.scorer else set()
        path, sample = self.folder / stored_name(row.encoding), _Sample(len(source))
        for number, windows in enumerate(chosen):
            yield number / len(chosen), "checking it on the whole source"
            frames = [frame for window in windows for frame in window]
            try:
                errors = self._write(source, frames, row, path)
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
                    sample.comparisons += [
                        self.scorer.compare(source[frame], decoded[place])
                        for place, frame in enumerate(frames)
                        if frame in shown
                    ]
        if not sample.windows:
            raise FramegaugeError(sample.problems[0])
        return sample

    def _write(
        self, source: Source, frames: list[int], row: EncodingRow, path: Path
    ) -> FrameErrors:
        depth, facts, pieces = self.reference.depth, self.reference.facts, source.in_videos(frames)
        height, width = source[frames[0]].shape[:2]  # a folder's clips may differ
        fps = (pieces and pieces[0][0].fps) or source.fps or self.reference.fps

        def pictures() -> Iterator[np.ndarray]:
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

        size_wh, samples = (width, height), samples_in(pieces)
        write_encoding(pictures(), size_wh, fps, row.encoding, path, depth, samples=samples)
        with open_encoding(path) as decoded:
            if depth:
                farthest, blank = facts["depth_range"][1], facts["depth_blank"]
                errors, _ = compare_depth(row, pictures(), decoded, farthest, blank)
            else:
                step = 1 if "ssim" in self.limits else _SSIM_STEP
                errors = compare_frames(pictures(), decoded, "vmaf" in self.limits, ssim_step=step)
            return errors | {"bytes": np.array(decoded.frame_bytes)}

    def _header_bytes(self, row: EncodingRow, size_wh: tuple[int, int]) -> int:
        if row.encoding.traits.is_still:
            return 0
        depth, shape = self.reference.depth, size_wh[::-1]
        path = self.folder / stored_name(row.encoding)
        flat = np.zeros(shape, np.uint16) if depth else np.zeros((*shape, 3), np.uint8)
        write_encoding([flat], size_wh, self.reference.fps, row.encoding, path, depth)
        return disk_bytes(path)
