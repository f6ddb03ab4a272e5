"""Draws `sample:tabletop`: a robot arm pushes a block. Flat colours and sharp edges."""

import math
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from ...base.frames import Pixels

Point = tuple[float, float]

_BASE, _LINK, _BLOCK = (56.0, 36.0), 118.0, 25.0
_FROM, _TO = (150.0, 178.0), (288.0, 92.0)
_HEADING = math.atan2(_TO[1] - _FROM[1], _TO[0] - _FROM[0])
_TIP_RADIUS = 9
_SUPERSAMPLING = 2


def draw_tabletop(size_wh: tuple[int, int], count: int) -> Iterator[Pixels]:
    """The scene is laid out for 384×288 and scaled to `size_wh`."""
    reach = _BLOCK + _TIP_RADIUS
    contact = _FROM[0] - reach * math.cos(_HEADING), _FROM[1] - reach * math.sin(_HEADING)
    for number in range(count):
        time = number / max(count - 1, 1)
        push, retreat = _ease(time, 0.25, 0.8), _ease(time, 0.82, 1.0)
        block = _between(_FROM, _TO, push)
        tip = _between((100.0, 250.0), contact, _ease(time, 0.0, 0.25))
        tip = tip[0] + block[0] - _FROM[0], tip[1] + block[1] - _FROM[1]
        scene = _draw(size_wh, block, _between(tip, (170.0, 170.0), retreat), number)
        yield np.asarray(scene.reduce(_SUPERSAMPLING))


def _draw(size_wh: tuple[int, int], block: Point, tip: Point, number: int) -> Image.Image:
    image = Image.new("RGB", (size_wh[0] * _SUPERSAMPLING, size_wh[1] * _SUPERSAMPLING), "#f2ead9")
    pen, scale = ImageDraw.Draw(image), image.width / 384

    def scaled(*points: Point) -> list[Point]:
        return [(x * scale, y * scale) for x, y in points]

    for offset in range(0, 384, 24):
        pen.line(scaled((offset, 0), (offset, 288)), "#ddd0b4", round(scale))
        pen.line(scaled((0, offset), (384, offset)), "#ddd0b4", round(scale))
    pen.polygon(scaled(*_square(_TO, _BLOCK + 7)), "#a8e0b0", "#1d8a3c", round(2 * scale))
    for centre, colour in (
        ((322, 226), "#1f5fe0"),
        ((346, 248), "#f5c400"),
        ((176, 44), "#b02fc4"),
    ):
        pen.circle(scaled(centre)[0], 12 * scale, colour)
    pen.polygon(scaled(*_square(block, _BLOCK)), "#e02525", "#6b0d0d", round(2 * scale))
    elbow = _elbow(tip)
    pen.line(scaled(_BASE, elbow), "#37414f", round(20 * scale))
    pen.line(scaled(elbow, tip), "#ff8c1a", round(13 * scale))
    for joint, radius in ((_BASE, 22), (elbow, 14), (tip, _TIP_RADIUS)):
        pen.circle(scaled(joint)[0], radius * scale, "#171c24")
        pen.circle(scaled(joint)[0], radius * scale / 3, "#dfe4ea")
    pen.text(scaled((300, 6))[0], f"frame {number:03d}", "#171c24", font_size=15 * scale)
    return image


def _elbow(tip: Point) -> Point:
    across, down = tip[0] - _BASE[0], tip[1] - _BASE[1]
    angle = math.atan2(down, across) + math.acos(min(1.0, math.hypot(across, down) / (2 * _LINK)))
    return _BASE[0] + _LINK * math.cos(angle), _BASE[1] + _LINK * math.sin(angle)


def _square(centre: Point, half_side: float) -> list[Point]:
    radius = half_side * math.sqrt(2)
    angles = [_HEADING + math.pi / 4 + quarter * math.pi / 2 for quarter in range(4)]
    return [(centre[0] + radius * math.cos(a), centre[1] + radius * math.sin(a)) for a in angles]


def _ease(time: float, start: float, end: float) -> float:
    share = min(1.0, max(0.0, (time - start) / (end - start)))
    return share * share * (3 - 2 * share)


def _between(start: Point, end: Point, share: float) -> Point:
    return start[0] + share * (end[0] - start[0]), start[1] + share * (end[1] - start[1])
