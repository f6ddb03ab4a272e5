"""COCO keypoint files whose numbers were saved as text or floats."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError
from framegauge.core.models.tasks.pose.labels import KeypointLabels
from framegauge.core.models.tasks.pose.people import JOINTS

from clips import shared

PIXELS = np.zeros((48, 64, 3), np.uint8)
POINTS = [value for joint in range(17) for value in (10 + joint, 20 + joint, joint % 3)]
PEOPLE = [
    {"keypoints": POINTS, "num_keypoints": 11, "bbox": [5, 6, 30, 31], "area": 400, "iscrowd": 0},
    {"keypoints": [0] * 51, "num_keypoints": 0, "bbox": [1, 2, 10, 10], "area": 53, "iscrowd": 1},
]
SPELLINGS = [int, float, str, "{:.1f}".format, "{:04d}".format, " {} ".format]


def coco(spell=int, listed=list, flag=int):
    """The second annotation is a crowd, with an area of 0 and no joints."""

    def annotation(keypoints, box, area, is_crowd):
        return {
            "image_id": spell(7),
            "category_id": spell(1),
            "keypoints": listed([spell(value) for value in keypoints]),
            "bbox": listed([spell(value) for value in box]),
            "area": spell(area),
            "iscrowd": flag(is_crowd),
        }

    return {
        "images": [
            {"id": spell(7), "file_name": "a.png", "width": spell(64), "height": spell(48)},
            {"id": spell(70), "file_name": "b.png", "width": spell(0), "height": None},
        ],
        "annotations": [
            annotation(POINTS, [5, 6, 30, 31], 400, False),
            annotation([], [1, 2, 10, 10], 0, True),
        ],
    }


def read(stored, folder):
    (folder / "labels.json").write_text(json.dumps(stored))
    return KeypointLabels(folder / "labels.json")


@settings(max_examples=40)
@given(
    random=st.randoms(use_true_random=True),
    listed=st.sampled_from([list, lambda values: f"[{', '.join(map(str, values))}]"]),
    flag=st.sampled_from([bool, str, float, lambda value: str(float(value))]),
)
def test_each_number_may_be_spelled_in_its_own_way(random, listed, flag, tmp_path):
    labels = read(coco(lambda value: random.choice(SPELLINGS)(value), listed, flag), tmp_path)
    assert (labels.annotations("a.png"), labels.annotations("b.png")) == (PEOPLE, [])
    assert labels.boxes("a.png", PIXELS).boxes_xyxy.tolist() == [[5, 6, 35, 37]]
    labels.check("b.png", PIXELS[:9])
    with pytest.raises(FramegaugeError, match=r"is 64×9 .* as 64×48,"):
        labels.check("a.png", PIXELS[:9])


def test_joints_are_taken_by_their_names(tmp_path):
    stored = coco()
    stored["categories"] = [{"id": "1", "keypoints": [n.replace("_", " ") for n in JOINTS[::-1]]}]
    stored["annotations"][0]["keypoints"] = np.reshape(POINTS, (17, 3))[::-1].tolist()
    assert read(stored, tmp_path).annotations("a.png") == PEOPLE


@pytest.mark.parametrize(
    ("part", "change", "cause"),
    [
        ("images", {"width": "64px"}, "the width of a.png has '64px'"),
        ("images", {"id": "70.0"}, "a.png and b.png have the same id"),
        ("images", {"id": "seven"}, "no annotation has the id of any of its images"),
        ("annotations", {"bbox": ["5,5", 6, 30, 31]}, "the box of a person in image 7 has '5,5'"),
        ("annotations", {"bbox": "5,5 6 30 31"}, "has 5 numbers, not 4"),
        ("annotations", {"keypoints": [None] * 51}, "a joint of a person in image 7 has None"),
        ("annotations", {"iscrowd": "perhaps"}, "the iscrowd of .* has 'perhaps'"),
    ],
)
def test_what_cannot_be_read_is_named(part, change, cause, tmp_path):
    stored = coco()
    stored[part][0] |= change
    with pytest.raises(FramegaugeError, match=f"labels.json .*{cause}"):
        read(stored, tmp_path)


def test_photos_are_posed_in_boxes_whose_sizes_are_text(cli):
    options = "--model=heat.onnx", "--boxes=labels", "--labels=labels.json", "--confidence=0"
    result = cli("pose", "a.png", *options, cwd=shared("faults/coco-size-as-text"))
    assert [one["box"] for one in result["people"]] == [[5, 5, 35, 35]]
