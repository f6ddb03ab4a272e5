"""blazepose-full against MediaPipe itself, which runs the same weights: AP, speed, and first use.

MediaPipe gets an environment of its own, since its pins clash with ours. The two take turns on
each decoded photo; each times only its own call, with its default threads.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from framegauge.core import load_model
from framegauge.core.base.images import load_image
from framegauge.core.metrics.timing import ratio
from framegauge.core.models.store.catalogue import catalogue
from framegauge.core.models.store.download import fetch
from framegauge.core.models.tasks.pose.blazepose import COCO_POINTS

from harness import DATA, report, scratch_workspace, watched

MODEL, ROUNDS = "blazepose-full", 3
MEDIAPIPE = """
import json, sys, time
import mediapipe, numpy
pose = mediapipe.solutions.pose.Pose(static_image_mode=True, model_complexity=1)
for line in sys.stdin:
    image = numpy.load(line.strip())
    start = time.perf_counter()
    found = pose.process(image).pose_landmarks
    ms = 1000 * (time.perf_counter() - start)
    height, width, _ = image.shape
    points = [[p.x * width, p.y * height, p.visibility] for p in found.landmark] if found else []
    print(json.dumps([ms, points]), flush=True)
"""


def coco_ap(people: list[tuple[Path, np.ndarray, float]]) -> float:
    truth = COCO(DATA / "coco" / "val.json")
    found = [
        {"image_id": int(photo.stem), "category_id": 1, "keypoints": joints.ravel().tolist()}
        | {"score": float(score)}
        for photo, joints, score in people
    ]
    evaluation = COCOeval(truth, truth.loadRes(found), "keypoints")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return 100 * evaluation.stats[0]


def mediapipe_process(folder: Path) -> subprocess.Popen:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    python = folder / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "-q", "mediapipe==0.10.21"], check=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen([python, "-c", MEDIAPIPE], text=True, bufsize=1, **pipes)


def main() -> None:
    photos = sorted((DATA / "coco" / "val").iterdir())
    ms = {"one_person": [], "several": [], "mediapipe": []}
    people = {name: [] for name in ms}
    with scratch_workspace() as scratch, mediapipe_process(scratch / "mediapipe") as theirs:
        for file in catalogue().models[MODEL].networks.values():
            fetch(file)
        first_use = watched("pose", photos[0], "--model", MODEL)[1]
        ours = {"one_person": load_model(MODEL, one_person=True), "several": load_model(MODEL)}
        for number, photo in enumerate(photos * ROUNDS):
            np.save(scratch / "image.npy", image := load_image(photo, photo.name))
            is_first_round = number < len(photos)
            for name, model in ours.items():
                start = time.perf_counter()
                found = model(image)
                ms[name].append(1000 * (time.perf_counter() - start))
                pairs = zip(found.keypoints, found.scores, strict=True)
                people[name] += [(photo, *pair) for pair in pairs if is_first_round]
            print(scratch / "image.npy", file=theirs.stdin)
            taken, points = json.loads(theirs.stdout.readline())
            ms["mediapipe"].append(taken)
            if points and is_first_round:
                joints = np.array(points)[COCO_POINTS]
                people["mediapipe"].append((photo, joints, joints[:, 2].mean()))
    figures = {
        "ap (target 19 for several)": {name: coco_ap(found) for name, found in people.items()},
        "mean_ms": {name: np.mean(samples) for name, samples in ms.items()},
        "one_person_speedup (target above 1)": ratio(ms["mediapipe"], ms["one_person"], np.mean),
        "first_use_seconds (target about 15)": first_use,
    }
    report("pose", figures)


if __name__ == "__main__":
    main()
