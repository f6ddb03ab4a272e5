"""In one environment with Ultralytics, whose OpenCV build shares a folder with ours."""

from framegauge.core import load_model
from framegauge.core.models.tasks.known_photo import known_photo


def test_its_models_run_in_it_and_in_ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"YOLO_CONFIG_DIR": str(tmp_path), "YOLO_OFFLINE": "true"}.items():
        monkeypatch.setenv(name, value)
    from ultralytics import YOLO  # reads those when it is imported

    model = YOLO("yolov8n-pose.yaml")  # untrained, so that nothing is downloaded
    (result,) = model.predict(known_photo(), imgsz=128, verbose=False)
    assert result.orig_shape == known_photo().shape[:2]
    assert load_model(model.export(format="onnx", imgsz=128, simplify=False)).family == "yolo"
