"""The built-in photos, from scikit-image. The keypoints of NASA's of Eileen Collins are known."""

import numpy as np
from skimage import data

from ..base.frames import Pixels
from .people import JOINTS, People

# Model-labelled: blazepose-heavy's joints, for those that the photo shows.
_JOINTS_XY = {
    "nose": (221, 121),
    "left_eye": (245, 105),
    "right_eye": (202, 99),
    "left_ear": (270, 118),
    "right_ear": (182, 106),
    "left_shoulder": (301, 247),
    "right_shoulder": (109, 235),
}
_BOX_XYXY = (20, 15, 365, 511)


def known_photo() -> Pixels:
    return np.array(data.astronaut())


def _two_people() -> Pixels:
    return np.hstack([known_photo(), np.dstack([data.camera()] * 3)])


BUILT_IN_PHOTOS = {"two-people.png": _two_people, "astronaut.png": known_photo}


def known_person() -> People:
    joints = [(*_JOINTS_XY.get(name, (0, 0)), name in _JOINTS_XY) for name in JOINTS]
    return People.from_rows([[*_BOX_XYXY, 1, *np.ravel(joints)]])
