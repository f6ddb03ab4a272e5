"""The statistics of a clip's episodes, where its dataset has none of it or they no longer hold."""

from collections.abc import Callable

import numpy as np

from ...sources.lerobot.statistics import (
    Levels,
    histograms_in,
    histograms_of,
    levels_in,
    sampled,
    weighted,
)
from ...video.encoding import Encoding
from .clip import Clip


class Tally:
    """Of the originals, as in LeRobot's writer, unless more than compression changes them."""

    def __init__(self, clip: Clip, encoding: Encoding) -> None:
        is_resized = encoding.stored_wh(clip.size_wh) != clip.size_wh
        is_greyed = clip.is_new and (encoding.pix_fmt or "").startswith("gray")
        self._clip, self._is_changed = clip, bool(clip.correct or is_resized or is_greyed)
        self._episodes = (clip.episodes or {}) if clip.is_new or self._is_changed else {}
        self._episode_of = {
            frame: episode
            for episode, rows in self._episodes.items()
            if not self._is_changed
            for frame in sampled(rows)
        }
        self._counted: dict[int, np.ndarray] = {}

    def see(self, index: int, original: np.ndarray) -> None:
        """Given every frame on its way to the encoder, it need not read them again."""
        if (episode := self._episode_of.get(index)) is not None:
            self._counted[episode] = histograms_in(original) + self._counted.get(episode, 0)

    def result(
        self, written: Callable[[int], np.ndarray]
    ) -> tuple[dict[str, Levels], list[list[int]] | None]:
        """By episode; and for a new dataset, the histograms of them all."""
        read, levels, counts = written if self._is_changed else self._clip.read, {}, []
        for episode, rows in self._episodes.items():
            if (histograms := self._counted.get(episode)) is None:
                histograms = histograms_of(read, rows)
            levels[str(episode)] = levels_in(histograms, len(rows))
            counts += [weighted(histograms, len(rows))] if self._clip.is_new else []
        return levels, np.rint(np.sum(counts, axis=0)).astype(int).tolist() if counts else None
