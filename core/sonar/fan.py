"""Draws stored frames as a fan, through a lookup table."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from ..base.errors import FramegaugeError
from .geometry import Geometry, didson_geometry, lens_geometry
from .lenses import lens_of
from .recording import Recording

MAX_FAN_PIXELS = 50_000_000
_STRIP_PIXELS = 16_000  # the temporaries then stay in the processor's cache


def geometry_of(recording: Recording, frame: int, beams: Path | None = None) -> Geometry:
    """As of that frame. `beams` is the user's own table of angles."""
    window = recording.window(frame)
    if recording.is_aris or beams:
        geometry = lens_geometry(window, lens_of(recording, beams))
    else:
        geometry = didson_geometry(window, recording.beams)
    if not 0 < geometry.width * geometry.height <= MAX_FAN_PIXELS:
        raise FramegaugeError(
            f"{recording.path} is damaged: its window of {window} would make a fan of "
            f"{geometry.width:,}×{geometry.height:,} pixels."
        )
    return geometry


class Fan:
    """A beam is many pixels wide, so the table lists runs of pixels that show one sample."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        outside, beams = geometry.window.samples * geometry.beams, geometry.beams
        sources, lengths, step = [], [], max(1, _STRIP_PIXELS // geometry.width)
        for top in range(0, geometry.height, step):
            sample, beam, is_inside = self._located(top, top + step)
            places = np.where(is_inside, sample * beams + (beams - 1 - beam), outside).ravel()
            starts = np.flatnonzero(np.diff(places, prepend=-1))
            sources.append(places[starts])
            lengths.append(np.diff(starts, append=len(places)))
        self._sources, self._lengths = np.concatenate(sources), np.concatenate(lengths)

    def __call__(self, polar: np.ndarray) -> np.ndarray:
        """[height, width] of the same type; 0 outside the fan."""
        values = np.append(polar, polar.dtype.type(0)).take(self._sources)
        return values.repeat(self._lengths).reshape(self.geometry.height, self.geometry.width)

    def polar_box(self, xyxy: np.ndarray) -> list[int] | None:
        """What a box of the fan covers in the polar view, which has far at the top."""
        (left, top), (right, bottom) = np.floor(xyxy[:2]), np.ceil(xyxy[2:])
        sample, beam, is_inside = (
            part[:, int(left) : int(right)] for part in self._located(int(top), int(bottom))
        )
        if not is_inside.any():
            return None
        rows, beam = self.geometry.window.samples - 1 - sample[is_inside], beam[is_inside]
        return [int(edge) for edge in (beam.min(), rows.min(), beam.max() + 1, rows.max() + 1)]

    def _located(self, top: int, bottom: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        geometry = self.geometry
        sample, beam = geometry.locate(np.arange(top, min(bottom, geometry.height)))
        is_inside = (sample >= 0) & (sample < geometry.window.samples)
        return sample, beam, is_inside & (beam >= 0) & (beam < geometry.beams)


fan_of = lru_cache(maxsize=4)(Fan)
