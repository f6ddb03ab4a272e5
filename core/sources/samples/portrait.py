"""Films `sample:portrait`: a camera move with sensor noise over scikit-image's two people.

The photos are NASA's of Eileen Collins (public domain) and Lav Varshney's cameraman (CC0).
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from skimage import data

from ...base.frames import Pixels


def film_portrait(size_wh: tuple[int, int], count: int) -> Iterator[Pixels]:
    scene = np.hstack([data.astronaut(), cv2.cvtColor(data.camera(), cv2.COLOR_GRAY2RGB)])
    random = np.random.default_rng(0)
    for number in range(count):
        time = number / max(count - 1, 1)
        x = 275 + 470 * time * time * (3 - 2 * time)
        y = 198 + 10 * math.sin(2 * math.pi * time)
        zoom = size_wh[0] / (470 - 70 * math.sin(math.pi * time))
        turn = cv2.getRotationMatrix2D((x, y), 1.5 * math.sin(3 * math.pi * time), zoom)
        camera = turn + np.array([[0, 0, size_wh[0] / 2 - x], [0, 0, size_wh[1] / 2 - y]])
        light = cv2.warpAffine(scene, camera, size_wh, borderMode=cv2.BORDER_REFLECT)
        # Read noise plus shot noise, which grows with brightness.
        spread = np.sqrt(1 + light.astype(np.float32) / 64)
        noisy = light + spread * random.standard_normal(light.shape, np.float32)
        yield np.clip(np.rint(noisy), 0, 255).astype(np.uint8)
