"""A simulated recording of fish in a river, written as a real ARIS file with Fisheye labels."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ..base.atomic import publishing
from .geometry import lens_geometry
from .headers import ARIS_FRAME, ARIS_SIGNATURE, FILE_HEADER, MAGIC, aris_window
from .lenses import lenses

_SAMPLES, _BEAMS, _FPS = 512, 96, 8
_SETTINGS = {
    "signature": ARIS_SIGNATURE,
    "ping_mode": 3,
    "high_frequency": 1,
    "in_order": 1,
    "period_us": 16,
    "delay_us": 2000,
    "sound_speed": 1470,
    "samples": _SAMPLES,
    "fps": _FPS,
    "gain": 18,
    "water_celsius": 12,
}


class _Fish(NamedTuple):
    first_frame: int
    range_m: float
    speed_m_s: float  # to the right
    length_m: float


_FISH = (_Fish(4, 3.4, 0.7, 0.5), _Fish(22, 6.1, -0.9, 0.8), _Fish(58, 4.8, 0.9, 0.65))


def write_simulation(path: Path, frames: int) -> None:
    """The labels go beside it, with the suffix .json."""
    header, file_header = np.zeros(1, ARIS_FRAME), np.zeros(2, FILE_HEADER)
    for name, value in _SETTINGS.items():
        header[name] = value
    window, lens = aris_window(header[0]), lenses()["ARIS1800_96"]
    geometry, random = lens_geometry(window, lens), np.random.default_rng(7)
    ranges = window.start_m + window.sample_m * (np.arange(_SAMPLES)[:, None] + 0.5)
    angles = np.radians(np.add(lens.left, lens.right)[::-1] / 2)
    x, y = ranges * np.sin(angles), ranges * np.cos(angles)
    stones = cv2.resize(random.random((60, 20)), (_BEAMS, _SAMPLES), interpolation=cv2.INTER_CUBIC)
    bed = 0.05 + 0.8 * np.exp(-(((ranges - 5.6) / 1.7) ** 2)) * stones.clip(0.1) ** 3
    bed *= random.rayleigh(0.8, bed.shape)  # a still bed keeps its speckle
    origin, sides = (geometry.left_m, geometry.top_m), (geometry.width, -geometry.height)
    labelled: list[dict[str, Any]] = []
    file_header["frames"][0], file_header["note"][0] = frames, b"Simulated by framegauge"
    with publishing(path) as draft, draft.open("wb") as file:
        file.write(MAGIC + b"\x05" + file_header.tobytes()[4:])
        for number in range(frames):
            echo, seen = bed + random.rayleigh(0.03, bed.shape), []
            for fish_id, fish in enumerate(_FISH):
                body = _body(fish, (number - fish.first_frame) / _FPS, x, y)
                echo += body * random.rayleigh(0.9, bed.shape)
                if (is_fish := body > 0.2).sum() > 8:
                    points = np.stack([x[is_fish], y[is_fish]], axis=1) - origin
                    points /= np.multiply(sides, geometry.pixel_m)
                    box = [*points.min(axis=0) - 0.008, *points.max(axis=0) + 0.008]
                    bbox = np.clip(box, 0, 1).round(4).tolist()
                    seen.append(
                        {"fish_id": fish_id, "bbox": bbox, "visible": 1, "human_labeled": 0}
                    )
            labelled.append({"frame_num": number, "fish": seen})
            header["index"] = number
            decibels = 52 + 30 * np.log10(echo)
            file.write(header.tobytes() + (decibels * 255 / 80).clip(0, 255).astype("u1").tobytes())
        clip = {"aris_filename": path.name, "start_frame": 0, "end_frame": frames}
        with publishing(path.with_suffix(".json")) as labels:
            labels.write_text(json.dumps(clip | {"frames": labelled}), encoding="utf-8")


def _body(fish: _Fish, seconds: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """From 0 to 1. It enters from the fan's edge at second 0, beating its tail."""
    heading = np.sign(fish.speed_m_s)
    head = fish.speed_m_s * seconds - heading * 0.245 * fish.range_m
    along = (head - x) * heading / fish.length_m  # 0 at the head, 1 at the tail
    spine = fish.range_m + 0.12 * np.sin(seconds) + 0.15 * (x - head)
    spine += 0.06 * fish.length_m * along * np.sin(5 * along - 11 * seconds)
    girth = 0.06 * fish.length_m * np.sqrt(np.sin(np.pi * along.clip(0.01, 0.99) ** 0.7))
    return np.asarray(np.exp(-(((y - spine) / girth) ** 2)) * ((along > 0) & (along < 1)))
