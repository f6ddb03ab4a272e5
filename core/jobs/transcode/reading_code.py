"""The Python that trains from a copy."""

from collections.abc import Sequence


def reading_code(folder: str, is_lerobot: bool, size_wh: Sequence[int] | None) -> str:
    name = "RobotDataset" if is_lerobot else "FrameDataset"
    size = f", size={tuple(size_wh)}" if size_wh else ""
    return f"from framegauge.core import {name}\n\ndataset = {name}({folder!r}{size})"
