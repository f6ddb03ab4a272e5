"""What pages say and do where neither the viewer nor a chart is in question."""

import shutil

from framegauge.core import quantize, sweep

from clips import write_images
from forms import app_at, drawn, press, visit, widget
from reports import table_in
from toy_models import encoder_model, saved


def add_by_path(app, path):
    press(app, "Add a dataset")
    widget(app, "Path on this machine").set_value(str(path))
    return press(app, "Add")


def test_runs_whose_files_are_gone_still_open(cli, home, folder, tmp_path):
    model = saved(encoder_model(), tmp_path / "small.onnx")
    cli("models", "add", model, "--name=small", "--family=features")
    swept = sweep(folder, crf=30, model="small").attrs["run"]
    judged = quantize("small", folder, precision="fp32,int8", seconds=0.2).attrs["run"]
    with app_at("127.0.0.1") as app:
        visit(app, "datasets")
        add_by_path(app, folder)
    for gone in (home / "runs", home / "models", folder):
        shutil.rmtree(gone)
    with app_at("127.0.0.1") as app:
        for page, run, answer, tabs_key in (
            ("bench", swept, "The rule: the smallest", "analysis"),
            ("models", judged, "For small", "variant_tab"),
        ):
            text = visit(app, page, run=run)
            assert (answer in text, " gone" in text) == (True, True)
            labels, views = [tab.label for tab in app.tabs], set()
            for label in labels:
                app.session_state[tabs_key] = label
                drawn(app)
                views.add(tuple(len(tab.children) for tab in app.tabs))
            assert len(views) == len(labels) >= 4  # a tab is drawn only while it is open
        assert " gone" in visit(app, "compare")
        assert "2 runs" in visit(app, "runs")
        assert "clip does not exist" in visit(app, "datasets", dataset="dataset:clip")
    for run, count in ((swept, 1), (judged, 2)):
        for suffix in (".html", ".csv", ".json", ".md"):
            cli("runs", "export", run, "--out", out := tmp_path / f"{run}{suffix}")
            assert len(table_in(out.read_bytes(), suffix)) == count


def test_an_open_address_confines_paths(home, frames, tmp_path, monkeypatch):
    inside, outside = (
        write_images(tmp_path / name / "clip", frames) for name in ("data", "secret")
    )
    (inside.parent / "link").symlink_to(outside)
    monkeypatch.setenv("FRAMEGAUGE_FOLDERS", str(inside.parent))
    with app_at("0.0.0.0") as app:
        assert "Others can reach" not in visit(app, "datasets")
        for path in (outside, inside / "../../secret/clip", inside.parent / "link", home):
            assert "Others can reach" in add_by_path(app, path)
        text = add_by_path(app, inside)
        assert ("images, 96×64, 12 frames" in text, "Others can reach" in text) == (True, False)
        press(app, "Save frames")
        widget(app, "Folder to write to").set_value(str(home / "uploads"))
        assert "Others can reach" in press(app, "Save as PNG")
    assert list(home.glob("uploads/*")) == []
