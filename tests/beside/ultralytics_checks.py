"""In one environment with Ultralytics, whose OpenCV build shares a folder with ours."""

import pytest

from framegauge.core import export_sonar, load_model
from framegauge.core.models.tasks.known_photo import known_photo
from framegauge.core.sonar.simulation import write_simulation


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"YOLO_CONFIG_DIR": str(tmp_path), "YOLO_OFFLINE": "true"}.items():
        monkeypatch.setenv(name, value)  # which it reads when it is imported


def test_its_models_run_in_it_and_in_ours():
    from ultralytics import YOLO

    model = YOLO("yolov8n-pose.yaml")  # untrained, so that nothing is downloaded
    (result,) = model.predict(known_photo(), imgsz=128, verbose=False)
    assert result.orig_shape == known_photo().shape[:2]
    assert load_model(model.export(format="onnx", imgsz=128, simplify=False)).family == "yolo"


def test_it_reads_a_sonar_export_as_it_grows(tmp_path, monkeypatch):
    from ultralytics.data import YOLODataset, utils

    monkeypatch.setattr(utils, "check_font", lambda font: None)  # which it would download
    for name in ("left", "right"):
        write_simulation(recording := tmp_path / f"{name}.aris", 21)
        table = export_sonar(recording, tmp_path / "out", labels=recording.with_suffix(".json"))
        data, said = utils.check_det_dataset("out/data.yaml", False), table.attrs["dataset"]
        train, val = (YOLODataset(data[split], data=data) for split in ("train", "val"))
        assert [len(train), len(val)] == [said["train_images"], said["val_images"]]
        assert set(train.im_files).isdisjoint(val.im_files)
    assert sum(len(label["cls"]) for label in train.labels + val.labels) == said["boxes"] > 0
