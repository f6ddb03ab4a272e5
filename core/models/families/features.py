"""Networks that turn a whole frame into one vector, for footage without people."""

import cv2
import numpy as np

from ...base.frames import Pixels
from ...base.images import resized
from ..network import Network, Outputs
from ..people import People
from .model import Image, Laps, Model, as_pixels
from .pixels import Colours


class Features(Model):
    family = "features"
    usual_colours = Colours("RGB", "imagenet")
    usual_size_wh = (224, 224)
    outputs_mean = "The first output is the frame's features. Compare two by their cosine."

    @classmethod
    def recognises(cls, network: Network, outputs: Outputs) -> bool:
        first = next(iter(outputs.values()))
        return isinstance(first, np.ndarray) and first.dtype.kind == "f" and first.size > 1

    def infer(
        self, image: Pixels, laps: Laps | None = None, boxes: People | None = None
    ) -> np.ndarray:
        """The whole frame is squeezed in, so that damage counts wherever it is."""
        laps = laps or Laps()
        outputs = self._run(resized(image, self.size_wh, cv2.INTER_AREA), laps)
        first = next(iter(outputs.values()))
        vector = (first[0] if self.input.has_batch else first).astype(np.float32).ravel()
        laps.mark("decoding")
        return vector

    def __call__(self, image: Image) -> np.ndarray:
        """The features of a file or an RGB array."""
        return self.infer(as_pixels(image))

    def input_text(self, role: str) -> str:
        return f"The input is {self.colours}: the whole frame, resized without cropping."
