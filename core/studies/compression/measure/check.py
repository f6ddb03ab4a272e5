"""Tries an encoding on all of a source, or on windows spread over it, as `transcode` writes it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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
from ....video.encode.samples import samples_in, times_of
from ....video.stored import open_encoding, stored_name, write_encoding
from ..limits import DEPTH_RMSE, on_quality, worst
from ..rows import EncodingRow
from ..spec import Check, RecommendSpec
from .quality import FrameErrors, compare_depth, compare_frames, mean_of, with_quality
from .reference import Reference

if TYPE_CHECKING:
    from .scoring import Scorer

_WINDOW, _LONGEST_WINDOW = 40, 300  # frames; a window is whole GOPs
_FRAMES, _LEAST_WINDOWS = 960, 6  # of each camera
_MOST_DOWNLOADS = 8  # of each camera's files, for a dataset on the hub
_SSIM_STEP = 29  # where no limit is on it
_STANDARD_ERRORS = 2


class _Written(NamedTuple):
    """The windows of one clip, end to end in one file."""

    windows: list[range]
    bytes: int
    errors: FrameErrors


def windows_in(clips: list[range], gop: int | None, frames: int, seed: int) -> list[list[range]]:
    """By clip, about that many frames: a window at random from each of some equal stretches.

    Windows begin where the whole clip will have a keyframe.
    """
    gop = min(gop or _LONGEST_WINDOW, _LONGEST_WINDOW)
    length = gop * math.ceil(_WINDOW / gop)
    blocks = [
        (number, clip[first : first + length])
        for number, clip in enumerate(clips)
        for first in range(0, len(clip), length)
    ]
    count = max(_LEAST_WINDOWS, math.ceil(len(blocks) * frames / sum(map(len, clips))))
    random, chosen = np.random.default_rng(seed), defaultdict(list)
    for places in np.array_split(np.arange(len(blocks)), min(count, len(blocks))):
        number, window = blocks[random.choice(places)]
        chosen[number].append(window)
    return list(chosen.values())


class Checker:
    """Keeps each camera open from one check to the next."""

    def __init__(self, spec: RecommendSpec, reference: Reference, scorer: "Scorer | None") -> None:
        self.spec, self.reference, self.limits = spec, reference, on_quality(spec.limits)
        self.scorer = scorer if scorer and not scorer.is_blank else None
        self.folder = reference.folder / f"check{SCRATCH_SUFFIX}"
        self._sources: dict[str | None, Source] = {}
        self._stack = ExitStack()

    def close(self) -> None:
        self._stack.close()
        remove(self.folder)

    def check(self, row: EncodingRow) -> Steps[list[Check]]:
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
                steps = self._check(self._whole(camera), blank)
                checks.append((yield from part(steps, *stretch(number, len(cameras)))))
            except FramegaugeError as error:
                checks.append(Check(row=blank.failed(error).record()))
        return checks

    def _name_of(self, camera: str | None) -> str:
        dataset = self.reference.facts["name"].split(" · ")[0]
        return f"{dataset} · {short_camera(camera)}" if camera else dataset

    def _whole(self, camera: str | None) -> Source:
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
        size_wh, encoding, clips = (source.width, source.height), row.encoding, source.clips()
        if isinstance(source, LeRobotSource) and (refusal := padding_refusal(encoding, size_wh)):
            raise UnsupportedError(f"{row.camera} {refusal}")
        at_hand = evenly(clips, _MOST_DOWNLOADS, 0.5) if commit_in(source.spec.location) else clips
        searched, budget = self._searched(source, row.camera), max(_FRAMES, 2 * len(self.reference))
        chosen = windows_in(at_hand, encoding.gop, budget, self.spec.protocol.seed)
        sampled = [frame for windows in chosen for window in windows for frame in window]
        unseen = [frame for frame in sampled if frame not in searched]
        shown = set(first_to_last(unseen, len(self.scorer.indices))) if self.scorer else set()
        path, files, problems, comparisons = self.folder / stored_name(encoding), [], [], []
        for number, windows in enumerate(chosen):
            yield number / len(chosen), "checking it on the whole source"
            frames = [frame for window in windows for frame in window]
            try:
                files.append(_Written(windows, *self._write(source, frames, row, path)))
            except UnsupportedError:
                raise
            except FramegaugeError as error:  # transcode goes on with the other clips too
                problems.append(str(error))
                continue
            if self.scorer and shown.intersection(frames):
                with open_encoding(path) as decoded:
                    comparisons += [
                        self.scorer.compare(source[frame], decoded[place])
                        for place, frame in enumerate(frames)
                        if frame in shown
                    ]
        if not files:
            raise FramegaugeError(problems[0])
        windows = [window for file in files for window in file.windows]
        errors = {
            key: np.concatenate([one.errors[key] for one in files]) for key in files[0].errors
        }
        is_unseen = np.array([frame not in searched for window in windows for frame in window])
        counted = is_unseen if is_unseen.any() else ~is_unseen
        # What a file takes however short it is would weigh too much in a sample.
        header = self._header_bytes(row, size_wh, path) if len(counted) < len(source) else 0
        per_frame = sum(max(1, file.bytes - header) for file in files) / len(counted)
        size = round(per_frame * len(source)) + header * len(clips)
        row = replace(
            row,
            status=OK,
            frames=int(counted.sum()),
            width=source.width,
            height=source.height,
            bytes=round(size * counted.sum() / len(source)),
            size_vs_source=size / source.stored_bytes,
            **(self.scorer.columns(comparisons) if self.scorer else {}),
        )
        row = with_quality(row, {key: values[counted] for key, values in errors.items()})
        assured = {name: row[name] for name in self.limits if row[name] is not None}
        for name in assured.keys() - {"agreement"}:
            assured[name] = worst(name, row[name], _bound(name, errors, windows, len(source)))
        return Check(
            row=row.record(),
            windows=[[window.start, window.stop] for window in windows],
            unseen_frames=int(is_unseen.sum()),
            assured=assured,
            whole={
                "frames": len(source),
                "clips": len(clips),
                "bytes": size,
                "source_bytes": source.stored_bytes,
                "psnr": mean_of("psnr", errors),
                DEPTH_RMSE: mean_of(DEPTH_RMSE, errors) if self.reference.depth else None,
            },
            problems=problems,
        )

    def _write(
        self, source: Source, frames: list[int], row: EncodingRow, path: Path
    ) -> tuple[int, FrameErrors]:
        depth, facts, pieces = self.reference.depth, self.reference.facts, source.in_videos(frames)
        height, width = source[frames[0]].shape[:2]  # a folder's clips may differ
        fps, times = source.fps or self.reference.fps, None
        if pieces:
            video = pieces[0][0]
            fps = video.fps or fps
            times = times_of(video, [frame for _, some in pieces for frame in some])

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

        samples = samples_in(pieces)
        write_encoding(
            pictures(), (width, height), fps, row.encoding, path, depth, 0, times, samples
        )
        with open_encoding(path) as decoded:
            if depth:
                farthest, blank = facts["depth_range"][1], facts["depth_blank"]
                errors, _ = compare_depth(row, pictures(), decoded, farthest, blank)
            else:
                step = 1 if "ssim" in self.limits else _SSIM_STEP
                errors = compare_frames(pictures(), decoded, "vmaf" in self.limits, ssim_step=step)
        return disk_bytes(path), errors

    def _header_bytes(self, row: EncodingRow, size_wh: tuple[int, int], path: Path) -> int:
        if row.encoding.traits.is_still:
            return 0
        depth, shape = self.reference.depth, size_wh[::-1]
        flat = np.zeros(shape, np.uint16) if depth else np.zeros((*shape, 3), np.uint8)
        write_encoding([flat], size_wh, self.reference.fps, row.encoding, path, depth)
        return disk_bytes(path)


def _bound(name: str, errors: FrameErrors, windows: list[range], total: int) -> float:
    """The worst that the mean over all `total` frames is likely to be."""
    edges = [0, *accumulate(map(len, windows))]
    means = [
        mean_of(name, {key: values[first:stop] for key, values in errors.items()})
        for first, stop in pairwise(edges)
    ]
    # Each stretch gave one window, so it is neighbours that tell how much windows vary.
    variance = np.mean(np.diff(means) ** 2) / 2 if len(means) > 1 else 0
    doubt = _STANDARD_ERRORS * math.sqrt((1 - edges[-1] / total) * variance / len(means))
    mean = mean_of(name, errors)
    return worst(name, mean - doubt, mean + doubt)
