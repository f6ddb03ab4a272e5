"""The files of a YOLO dataset: each clip's images and labels."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ...base.errors import FramegaugeError
from ...base.text import counted
from ...sonar.recording import Recording
from ...sources.sonar import Part, SonarSource
from ...sources.source import SourceSpec
from ...video.stills import still_name
from ..runner.items import Item
from ..runner.rows import ClipRow


class Clip(NamedTuple):
    name: str
    spec: SourceSpec
    part: Part
    quality: int | None
    pixels: int  # of a frame

    def opened(self, **changes: Any) -> SonarSource:
        spec = self.spec.model_copy(update=changes)
        return SonarSource(Recording(Path(spec.location)), spec, [self.part])

    def encoded(self, source: SonarSource, index: int) -> tuple[str, np.ndarray]:
        # Full colour resolution: the three channels are not a photo's, and none may be halved.
        jpeg = [cv2.IMWRITE_JPEG_QUALITY, self.quality or 0]
        jpeg += [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444]
        suffix, options = (".jpg", jpeg) if self.quality else (".png", [])
        pixels = cv2.cvtColor(source[index], cv2.COLOR_RGB2BGR)
        return still_name(source.window[index], suffix), cv2.imencode(suffix, pixels, options)[1]

    def write_images(self, folder: Path) -> ClipRow:
        cv2.setNumThreads(1)
        folder.mkdir()
        with self.opened() as source:
            boxes = {index: source.boxes(index) for index in range(len(source))}
            wanted = [index for index in boxes if boxes[index] is not None or not source.clip]
            for index in wanted:
                name, content = self.encoded(source, index)
                (folder / name).write_bytes(content.data)
            notes, gaps = source.notes(), len(source) - len(wanted)
        if gaps:
            notes.append(f"{self.name} leaves out {counted(gaps, 'unlabelled frame')}.")
        count = sum(len(found) for found in boxes.values() if found is not None)
        row = ClipRow(frames=len(wanted), notes=notes, source=str(source.path.resolve()))
        return replace(row, boxes=count) if source.clip else row

    def write_labels(self, folder: Path) -> None:
        folder.mkdir()
        with self.opened() as source, suppress(FramegaugeError):  # the images' row has the cause
            for index, number in enumerate(source.window):
                if (boxes := source.boxes(index)) is not None:
                    shares = boxes / np.tile((source.width, source.height), 2)
                    lines = [
                        f"0 {(x0 + x1) / 2:.6f} {(y0 + y1) / 2:.6f} {x1 - x0:.6f} {y1 - y0:.6f}\n"
                        for x0, y0, x1, y1 in shares
                    ]
                    (folder / still_name(number, ".txt")).write_bytes("".join(lines).encode())

    def items(self) -> list[Item]:
        frames, labelled = self.part
        inputs = [Path(self.spec.location), *filter(None, [self.spec.beams])]
        inputs += [labelled.file] if labelled else []
        recipe = repr((frames, labelled and labelled.size_wh))
        images = Item(f"images/{self.name}", self.write_images, inputs, recipe=recipe)
        labels = Item(f"labels/{self.name}", self.write_labels, inputs, True, recipe)
        return [labels, images] if labelled else [images]
