"""BlazePose: a detector finds people by their faces, and a second network sees each one's crop.

It is made for one near person. To find several, the detector also sees the image in tiles.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from ...base.frames import Pixels
from ...metrics.keypoints import AREA_OF_BOX, box_areas, box_overlaps, similarity
from ..graphs.baked import Baked
from ..network import Network, Outputs
from ..people import People, Proposals
from .model import Laps, PoseModel
from .pixels import Colours

DETECTOR = "detector"
# Google's names for the outputs that are kept, and ours.
DETECTOR_OUTPUTS = {"Identity": "offsets", "Identity_1": "logits"}
LANDMARK_OUTPUTS = {"Identity": "landmarks", "Identity_1": "presence", "Identity_3": "heatmap"}

COCO_POINTS = [0, 2, 5, 7, 8, *range(11, 17), *range(23, 29)]
_VIEW, _CROP = 224, 256
_DETECTOR_COLOURS = Colours("RGB", "-1…1")
_ANCHORS_XY = np.array(
    [
        ((column + 0.5) * stride, (row + 0.5) * stride)
        for stride, repeats in ((8, 2), (16, 2), (32, 6))
        for row, column in np.ndindex(_VIEW // stride, _VIEW // stride)
        for _ in range(repeats)
    ],
    np.float32,
)
_SAME_FACE_IOU = 0.3
_CROP_OVER_RADIUS = 2.5
_LONGEST_SIDE = 1600  # more detail than this never reaches either network
_MOST_TILES_IN_A_ROW = 15
# Chosen on COCO train2017 photos.
_LEAST_FACE_SCORE, _WORTHLESS_FACE_SCORE = 0.4, 0.3
_HOPELESS = 0.1  # a presence that earns no second look
_MOST_CROPS = 24
_BOX_MARGIN = 0.04


class Square(NamedTuple):
    """A part of the image, turned by `angle`."""

    centre_xy: np.ndarray
    side: float
    angle: float = 0.0

    @classmethod
    def around(cls, hips_xy: np.ndarray, top_xy: np.ndarray) -> "Square":
        """Centred on the hips, with the point above the head straight up."""
        dx, dy = top_xy - hips_xy
        return cls(hips_xy, max(1.0, _CROP_OVER_RADIUS * math.hypot(dx, dy)), math.atan2(dx, -dy))

    def to_image(self, size: int) -> np.ndarray:
        """The 2×3 matrix from a `size`-pixel picture of it to the image, in pixel corners."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        turn = self.side / size * np.array([[cos, -sin], [sin, cos]])
        return np.column_stack([turn, self.centre_xy - turn.sum(axis=1) * size / 2])

    def placed(self, points_xy: np.ndarray, size: int) -> np.ndarray:
        matrix = self.to_image(size)
        return np.asarray(points_xy @ matrix[:, :2].T + matrix[:, 2])

    def cut_from(self, image: Pixels, size: int, border: int) -> Pixels:
        matrix = self.to_image(size)
        matrix[:, 2] += matrix[:, :2].sum(axis=1) / 2 - 0.5  # OpenCV counts from pixel centres
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, matrix, (size, size), None, flags, border))


class BlazePose(PoseModel):
    family = "blazepose"
    usual_colours = Colours("RGB", "0…1")
    usual_size_wh = (_CROP, _CROP)
    outputs_mean = (
        "39 landmarks (x and y in input pixels, z, and logits of visibility and presence), the "
        "probability that a person is there, and a heatmap of logits that refines each landmark. "
        f"COCO's 17 joints are landmarks {', '.join(map(str, COCO_POINTS))}."
    )

    @classmethod
    def recognises(cls, network: Network, outputs: Outputs) -> bool:
        shapes = {name: np.shape(value)[1:] for name, value in outputs.items()}
        return shapes == {"landmarks": (195,), "presence": (1,), "heatmap": (39, 64, 64)}

    @property
    def baked(self) -> Baked:  # type: ignore[override]
        return {}

    def propose(self, image: Pixels, laps: Laps, boxes: People | None = None) -> Proposals:
        scale = min(1, _LONGEST_SIDE / max(image.shape))
        if scale < 1 and min(image.shape[:2]) * scale >= 1:
            image = np.asarray(cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA))
        else:
            scale = 1
        views = list(_views(image.shape[1], image.shape[0]))[: 1 if self.one_person else None]
        found = np.vstack([self._faces(image, view, laps) for view in views])
        faces = _merged(found, 1 if self.one_person else _MOST_CROPS)
        people = People.from_rows([self._person(image, face, laps) for face in faces]).mapped(
            1 / scale
        )
        height, width = np.divide(image.shape[:2], scale)
        people.boxes_xyxy[:] = people.boxes_xyxy.clip(0, (width, height) * 2)
        laps.mark("decoding")
        return Proposals(people, _heads_and_shoulders(people))

    def _person(self, image: Pixels, face: np.ndarray, laps: Laps) -> list[float]:
        """A second look, through the crop that the first suggests, gains about 2 AP.

        On something that is not a person the two looks differ, which lowers the score.
        """
        first, presence = self._landmarks(image, Square.around(face[5:7], face[7:9]), laps)
        points = first
        if not self.one_person and presence > _HOPELESS:
            points, presence = self._landmarks(image, Square.around(*first[33:35, :2]), laps)
        box, joints = _box_of(points), points[None, COCO_POINTS]
        area = AREA_OF_BOX * box_areas(box[None])
        steadiness = similarity(joints[..., :2], joints[..., 2], area, first[None, COCO_POINTS, :2])
        sureness = (face[0] - _WORTHLESS_FACE_SCORE) / (1 - _WORTHLESS_FACE_SCORE)
        score = sureness * presence * math.sqrt(steadiness.item() * joints[..., 2].mean())
        return [*box, score, *joints.ravel()]

    def _faces(self, image: Pixels, view: Square, laps: Laps) -> np.ndarray:
        """A row for each: score, box (xyxy), the hips, and the point above the head."""
        detector = self.networks[DETECTOR]
        pixels = view.cut_from(image, _VIEW, cv2.BORDER_CONSTANT)
        batch = _DETECTOR_COLOURS.batch_of(pixels, detector.image_input)
        laps.mark("preparation")
        outputs = detector.run(batch)
        laps.mark("network")
        scores = expit(outputs["logits"][0, :, 0])
        found = scores >= _LEAST_FACE_SCORE
        centres, sizes, hips, tops = (
            outputs["offsets"][0, found, :8].reshape(-1, 4, 2).swapaxes(0, 1)
        )
        points = [centres - sizes / 2, centres + sizes / 2, hips, tops]
        placed = [view.placed(one + _ANCHORS_XY[found], _VIEW) for one in points]
        laps.mark("decoding")
        return np.column_stack([scores[found], *placed])

    def _landmarks(self, image: Pixels, crop: Square, laps: Laps) -> tuple[np.ndarray, float]:
        """[39, 3] in the image, and the probability that the crop shows a person."""
        outputs = self._run(crop.cut_from(image, _CROP, cv2.BORDER_REPLICATE), laps)
        points = landmarks_in_crop(outputs)
        points[:, :2] = crop.placed(points[:, :2], _CROP)
        laps.mark("decoding")
        return points, float(outputs["presence"].flat[0])

    def input_text(self, role: str) -> str:
        if role == DETECTOR:
            return f"The input is {_DETECTOR_COLOURS}, centred in a black square."
        return (
            f"The input is {self.colours}: a square centred on the detector's point 0, with a side "
            f"{_CROP_OVER_RADIUS} times the distance to its point 1, turned so that point 1 is up."
        )

    def outputs_text(self, role: str) -> str:
        if role != DETECTOR:
            return self.outputs_mean
        return (
            "For each of 2,254 anchors (cell centres at strides 8 and 16, twice each, and 32, six "
            "times): a face box (centre, size) and 4 points in pixels from the anchor, and a logit."
        )


def landmarks_in_crop(outputs: Outputs) -> np.ndarray:
    """[39, 3]: x, y, confidence. A point moves to its heatmap's mean nearby, if that is hot."""
    raw, heat = outputs["landmarks"][0].reshape(-1, 5), outputs["heatmap"][0]
    points = np.column_stack([raw[:, :2], expit(raw[:, 3])])
    side = heat.shape[-1]
    cells = np.floor(np.nan_to_num(raw[:, :2]).clip(-_CROP, 2 * _CROP) * side / _CROP).astype(int)
    xs, ys = cells.T[..., None] + np.arange(-3, 4)
    inside = ((ys >= 0) & (ys < side))[:, :, None] & ((xs >= 0) & (xs < side))[:, None]
    numbers = np.arange(len(raw))[:, None, None]
    near = expit(heat[numbers, ys[:, :, None] % side, xs[:, None] % side]) * inside
    is_hot = (near.max(axis=(1, 2)) >= 0.5) & inside[:, 3, 3]
    moments = np.column_stack([(near.sum(1) * xs).sum(1), (near.sum(2) * ys).sum(1)])
    points[is_hot, :2] = moments[is_hot] / near[is_hot].sum(axis=(1, 2))[:, None] * _CROP / side
    return points


def _views(width: int, height: int) -> Iterator[Square]:
    """The whole image, then tiles of half its length that overlap by half."""
    longest, shortest = max(width, height), min(width, height)
    yield Square(np.array([width, height]) / 2, longest)
    side = max(min(longest / 2, 1.5 * shortest), 2 * longest / (_MOST_TILES_IN_A_ROW + 1))

    def centres(length: int) -> np.ndarray:
        count = math.ceil(2 * length / side - 1.01)
        return (
            np.linspace(side / 2, length - side / 2, count) if count > 1 else np.array([length / 2])
        )

    for y in centres(height):
        for x in centres(width):
            yield Square(np.array([x, y]), side)


def _merged(faces: np.ndarray, most: int) -> list[np.ndarray]:
    """Overlapping faces as their score-weighted mean, with the best one's score."""
    waiting = faces[np.isfinite(faces).all(axis=1)]
    waiting, merged = waiting[np.argsort(-waiting[:, 0], kind="stable")], []
    while len(waiting) and len(merged) < most:
        same = box_overlaps(waiting[0, 1:5], waiting[:, 1:5]) > _SAME_FACE_IOU
        same[0] = True
        mean = np.average(waiting[same, 1:], axis=0, weights=waiting[same, 0])
        merged.append(np.r_[waiting[0, 0], mean])
        waiting = waiting[~same]
    return merged


def _box_of(points: np.ndarray) -> np.ndarray:
    """Around the body's landmarks and the head, of which they mark only the face."""
    face, body = points[:11, :2], points[:33, :2]
    reach = 0.9 * np.ptp(face, axis=0).max()
    outline = np.vstack([body, face.mean(axis=0) + [[-reach], [reach]]])
    margin = _BOX_MARGIN * np.ptp(body, axis=0).max()
    return np.hstack([outline.min(axis=0) - margin, outline.max(axis=0) + margin])


def _heads_and_shoulders(people: People) -> np.ndarray:
    """Two crops of one person differ in the legs, but agree on these."""
    upper = people.keypoints[:, :7, :2]
    low, high = upper.min(axis=1), upper.max(axis=1)
    centre, half = (low + high) / 2, (high - low).max(axis=1, keepdims=True) / 2
    return np.hstack([centre - half, centre + half])
