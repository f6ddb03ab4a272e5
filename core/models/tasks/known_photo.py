"""The built-in photos, from scikit-image. NASA's is of Eileen Collins."""

import numpy as np
from skimage import data

from ...base.frames import Pixels
from .task import Boxes

KNOWN_BOXES = Boxes(np.array([[20, 15, 365, 511]], np.float32), np.ones(1, np.float32))


def known_photo() -> Pixels:
    return np.array(data.astronaut())


def _two_people() -> Pixels:
    return np.hstack([known_photo(), np.dstack([data.camera()] * 3)])


BUILT_IN_PHOTOS = {"two-people.png": _two_people, "astronaut.png": known_photo}
