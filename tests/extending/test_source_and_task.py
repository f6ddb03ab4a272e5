"""A source with cameras and episodes is one class and one row, and so is a model task."""

import numpy as np
import pytest

from framegauge.core import load_model, quantize, sweep
from framegauge.core.models.tasks import table
from framegauge.core.models.tasks.features import Features
from framegauge.core.models.tasks.task import Check, Comparison, Labels, Task
from framegauge.core.sources import opening
from framegauge.core.sources.episodes import CameraFacts, Contents, EpisodeSource

from clips import moving_frames
from toy_models import encoder_model, saved


class NpzSource(EpisodeSource):
    """An array [episode, frame, H, W, 3] for each camera."""

    kind, format, fps, lossy_format = "npz", "NumPy", None, None

    def __init__(self, path, spec):
        super().__init__(self.contents(path), spec)
        self.pixels = np.load(path)[self.camera_key]
        self.height, self.width = self.pixels.shape[2:4]

    @classmethod
    def accepts(cls, path):
        return path.suffix == ".cams"

    @classmethod
    def open(cls, path, spec):
        return cls(path, spec)

    @classmethod
    def contents(cls, path, keys=None):
        shapes = {key: array.shape for key, array in np.load(path).items()}
        cameras = {key: CameraFacts(False, list(one[2:]), "raw") for key, one in shapes.items()}
        episodes, frames = next(iter(shapes.values()))[:2]
        return Contents(path, "1", cameras, dict.fromkeys(range(episodes), frames))

    @property
    def stored_bytes(self):
        return len(self) * self.pixels[0, 0].nbytes

    def notes(self):
        return []

    def close(self):
        pass

    def _frames(self, indices):
        return np.concatenate([self.pixels[episode, at] for episode, at in self.pieces(indices)])


def test_a_new_source_has_its_cameras_and_episodes_everywhere(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "SOURCES", [NpzSource, *opening.SOURCES])
    episodes = np.reshape(moving_frames(12), (4, 3, 64, 96, 3))
    with (path := tmp_path / "robot.cams").open("wb") as file:
        np.savez(file, top=episodes, wrist=episodes[::-1])
    facts = cli("inspect", path, "--camera=wrist", "--episode=1")
    assert (facts["cameras"], facts["episodes"], facts["frames"]) == (["top", "wrist"], 4, 3)
    assert np.array_equal(opening.open_source(path, camera="wrist")[4], episodes[2, 1])

    swept = sweep(path, crf=30, camera="all", sample_episodes=2)
    assert list(swept["source"]) == [
        f"robot.cams · {camera} · episode {number}"
        for camera in ("top", "wrist")
        for number in (1, 3)
    ]
    assert ["over 2 episodes" in text for text in swept.attrs["verdict"][:2]] == [True, True]
    # A camera does not make it a LeRobot dataset.
    assert set(swept["decoder"]) == {"framegauge"}
    assert {"lerobot_options", "lerobot_default"}.isdisjoint(swept.attrs)
    refused = cli("transcode", path, "--out", tmp_path / "out", "--codec=h264", status=2)
    assert "is not a LeRobot dataset" in refused["error"]


class Classifier(Features):
    family = "toy-classifier"

    def infer(self, image, laps=None, boxes=None):
        return int(super().infer(image).argmax())


class OneLabel(Labels):
    def __init__(self, path):
        self.path, self.label = path, int(path.read_text())

    def covers(self, name):
        return True

    def check(self, name, pixels):
        pass

    def accuracy(self, answers, names):
        return {"ap": 100 * float(np.mean(np.equal(answers, self.label)))}


class Classification(Task):
    name, families, is_recognisable = "classes", (Classifier,), False

    def compare(self, reference, found):
        return Comparison(float(reference == found), 1.0)

    def self_check(self, family, networks, stated):
        return family(networks, stated).colours, Check(passed=True, similarity=1, message="Passed.")

    def labels(self, model, source, path):
        return path and OneLabel(path)


def test_a_new_task_is_swept_quantized_and_scored_in_its_own_terms(
    cli, folder, frames, tmp_path, monkeypatch
):
    monkeypatch.setattr(table, "TASKS", [*table.TASKS, Classification()])
    model = saved(encoder_model(), tmp_path / "toy.onnx")
    assert cli("models", "add", model, "--name=toy", "--family=toy-classifier")["check"]["passed"]
    classes = np.array([load_model("toy")(frame) for frame in frames])

    swept = sweep(folder, codec="jpeg", quality=1, model="toy")
    decoded = opening.open_source(swept.loc[0, "path"])
    kept = np.mean(classes == [load_model("toy")(frame) for frame in decoded])
    assert swept.loc[0, "agreement"] == pytest.approx(kept)

    (labels := tmp_path / "label.txt").write_text(str(classes[0]))
    rows = quantize("toy", folder, precision="fp32,int8", calibration=folder, labels=labels, runs=5)
    assert rows.loc[0, "ap"] == pytest.approx(100 * np.mean(classes == classes[0]))
    quantized = np.array([load_model("toy", "int8")(frame) for frame in frames])
    assert rows.loc[1, "agreement"] == pytest.approx(np.mean(classes == quantized))
