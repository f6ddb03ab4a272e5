"""Checks a written clip against its source, and measures it as the studies do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ...base import progress
from ...base.errors import FramegaugeError
from ...base.frames import Pixels
from ...metrics.pixels import frame_error, psnr
from ...metrics.sampling import first_to_last, odd_and_even
from ...video.encode.ahead import mapped_ahead
from ...video.encoding import Encoding
from ...video.resize import resized
from ...video.sizes import size_label, size_text
from ...video.stored import open_encoding
from ..runner.rows import ClipRow
from .clip import Clip
from .levels import Tally

_FEWEST_FRAMES, _MOST_FRAMES = 8, 32  # of a sample, beside its ends
_SAMPLE_BYTES = 200e6  # its originals stay in memory while the clip is encoded
_GOLDEN = (5**0.5 - 1) / 2
_CHECKED_FRAMES = 4
# Of the brightness of 8×8 blocks. Even the worst settings pass it; the wrong picture does not.
_LEAST_COARSE_PSNR = 16


class Scoring(NamedTuple):
    takes_all: bool = False  # of a clip's frames, and not a sample
    train_wh: tuple[int, int] | None = None  # both sides are resized to it; else to the stored size
    threads: int = 1

    @property
    def train_size(self) -> str | None:
        return size_text(self.train_wh) if self.train_wh else None

    def is_due(self, row: ClipRow) -> bool:
        """Whether an output that is there already was scored less, or otherwise."""
        if not row.scored_frames or row.train_size != self.train_size:
            return True
        return self.takes_all and row.scored_frames != row.frames


def sample_of(clip: Clip) -> list[int]:
    """Both ends, and one frame from each of some equal stretches.

    Its place in the stretch moves on by the golden ratio and a little by chance, and the frames
    are odd and even in turn. Any fixed stride falls in step with some GOP at some length.
    """
    fitting = _SAMPLE_BYTES // (3 * clip.size_wh[0] * clip.size_wh[1])
    count = int(np.clip(fitting, _FEWEST_FRAMES, _MOST_FRAMES))
    if clip.length <= count + 2:
        return list(range(clip.length))
    edges = 1 + np.arange(count + 1) * (clip.length - 2) // count
    chance = np.random.RandomState(clip.length).uniform(0, 0.2, count)
    places = ((clip.length + np.arange(count)) * _GOLDEN + chance) % 1 * np.diff(edges)
    return sorted({0, *odd_and_even((edges[:-1] + places.astype(int)).tolist()), clip.length - 1})


def scored(
    clip: Clip,
    encoding: Encoding,
    path: Path,
    scoring: Scoring,
    at_hand: Mapping[int, np.ndarray] | None = None,
    tally: Tally | None = None,
) -> ClipRow:
    """Raises if `path` is not that clip. Originals that are not `at_hand` are read again."""
    sample, stored_wh = sample_of(clip), encoding.stored_wh(clip.size_wh)
    frames = range(clip.length) if scoring.takes_all else sample
    checked = first_to_last(sample, _CHECKED_FRAMES)  # so a promise changes nothing that is kept

    def read(index: int) -> tuple[int, np.ndarray, np.ndarray]:
        progress.advance()
        original = at_hand[index] if at_hand and index in at_hand else clip.read(index)
        return index, original, written[index]

    def score(frame: tuple[int, np.ndarray, np.ndarray]) -> list[float]:
        index, original, kept = frame
        if kept.shape[1::-1] != stored_wh:
            raise FramegaugeError(
                f"What was written of {clip.name} is not {size_label(stored_wh)}."
            )
        pair = [resized(one, scoring.train_wh or stored_wh) for one in (original, kept)]
        if clip.depth:
            gaps = cv2.absdiff(*pair)[pair[0] > clip.depth_blank]
            return [np.square(gaps, dtype=float).sum(), gaps.size]
        if index in checked and not _is_alike(resized(original, stored_wh), kept):
            raise FramegaugeError(
                f"What was written does not look like {clip.name}, so it is discarded."
            )
        return [psnr(frame_error(*pair).mse)]

    with open_encoding(path) as written:
        if len(written) != clip.length:
            raise FramegaugeError(
                f"{clip.name} has {clip.length} frames, but {len(written)} were written."
            )
        scores = list(mapped_ahead(score, map(read, frames), scoring.threads))
        weights = _weights(frames, clip.length, written.keyframes)
        levels, histograms = (tally or Tally(clip, encoding)).result(written.__getitem__)
    means = np.average(scores, axis=0, weights=weights).tolist()
    return ClipRow(
        frames=clip.length,
        size=encoding.size,
        fast_decode=encoding.fast_decode,
        stored_width=stored_wh[0],
        stored_height=stored_wh[1],
        scored_frames=len(frames),
        train_size=scoring.train_size,
        levels=levels or None,
        histograms=histograms,
        source_bytes=clip.source_bytes,
        psnr=None if clip.depth else means[0],
        depth_rmse=(means[0] / (means[1] or 1)) ** 0.5 if clip.depth else None,
        readings=means[1] if clip.depth else None,
    )


def _weights(frames: Sequence[int], length: int, keyframes: Sequence[int]) -> np.ndarray:
    """For how many frames each stands. Keyframes, which are dBs better, stand for each other."""
    between, key, end = range(3)
    kinds = np.full(length, between)
    kinds[list(keyframes)] = key
    kinds[[0, -1]] = end
    if len({between, key} & set(kinds[frames].tolist())) < 2:
        kinds[1:-1] = between
    sampled = kinds[frames]
    return np.asarray(np.bincount(kinds)[sampled] / np.bincount(sampled)[sampled])


def _is_alike(original: Pixels, written: Pixels) -> bool:
    return psnr(frame_error(_coarse(original), _coarse(written)).mse) >= _LEAST_COARSE_PSNR


def _coarse(pixels: Pixels) -> Pixels:
    size_wh = [max(1, side // 8) for side in pixels.shape[1::-1]]
    return np.asarray(
        cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), size_wh, interpolation=cv2.INTER_AREA),
        np.uint8,
    )
