"""`ImageDataset`: images in class folders, or the frames of any source, for the transforms."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..base.errors import FramegaugeError
from ..base.frames import Pixels
from ..sources.images import ImageSource
from ..sources.opening import open_source
from .jpeg import UNNAMED


class ImageDataset:
    """Samples of (transformed image, label). The transform gets a file's bytes, not yet decoded.

    Labels number the top folders in sorted order, as in torchvision's ImageFolder, or come from a
    parquet file's column; without either all are 0. `boxes` has left, top, right and bottom by an
    image's path within the source. `narrowing` is as for `open_source`. Frames, and images that
    `colours` or `turn` change, reach the transform as pixels.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        transform: Callable[..., Any],
        boxes: Mapping[str, Sequence[float]] | None = None,
        **narrowing: Any,
    ) -> None:
        self.source, self.transform = open_source(source, **narrowing), transform
        self.source.close()
        self.classes, labels = self.source.classes()
        notes, has_labels = list(self.source.left_out_notes()), max(labels) >= 0
        self._frames = [index for index, label in enumerate(labels) if label >= 0 or not has_labels]
        self.labels = [labels[index] for index in self._frames]
        if not has_labels:  # such as a test split
            notes.append(f"No image of {self.source.name} has a class, so every label is −1.")
        elif -1 in labels:
            first = self.source.frame_name(labels.index(-1))
            which = "with no label" if self.source.kind == "parquet" else "in no class folder"
            notes.append(f"Images {which}, such as {first}, are left out.")
        for note in notes:
            warnings.warn(note, stacklevel=2)
        names = self.source.names if isinstance(self.source, ImageSource) else []
        if unknown := set(boxes or ()).difference(names):
            raise FramegaugeError(f"{self.source.path} has no image {min(unknown)} for its box.")
        if boxes:
            self.source.require_unturned("A box")
        self._boxes = {at: boxes[name] for at, name in enumerate(names) if boxes and name in boxes}

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        source, label, index = self.source, self.labels[index], self._frames[index]
        if isinstance(source, ImageSource) and source.is_as_stored:
            picture: bytes | Pixels = source.content(index)
        else:
            picture = source[index]
        box = [self._boxes[index]] if index in self._boxes else []
        try:
            return self.transform(picture, *box), label
        except FramegaugeError as error:
            name, text = source.frame_name(index), str(error)
            named = text.replace(UNNAMED, name) if UNNAMED in text else f"{name}: {text}"
            raise FramegaugeError(named) from error
