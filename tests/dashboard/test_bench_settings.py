"""A run's settings load back into the Bench form: pressing Run then plans the same run."""

import json

import pytest
from fragile_models import speck_model, speckled, yolo_dataset

from framegauge.core import kinds
from framegauge.core.models.store.resolve import add_model
from framegauge.core.runs import control, store
from framegauge.core.sonar.simulation import write_simulation
from framegauge.core.studies.compression import RecommendRequest, SweepRequest

from clips import shared, write_images
from forms import app_at, press, visit, widget
from robots import depth_maps
from toy_models import encoder_model, saved


def requests(folder, tmp_path):
    robots, depth = shared("lerobot/v30_video"), write_images(tmp_path / "maps", depth_maps(3))
    write_simulation(river := tmp_path / "river.aris", 6)
    add_model(saved(encoder_model(), tmp_path / "small.onnx"), "small", "features")
    scored = {"model": "small", "model_frames": 3, "threads": 1, "min_agreement": 0.9}
    add_model(saved(speck_model(), tmp_path / "speck.onnx"), "speck")
    specks = yolo_dataset(tmp_path / "specks", speckled(2))
    ours = {"decoder": "framegauge"}
    return [
        SweepRequest([folder, depth], codec="av1,jpeg", gop="7,default", quality=80, fps=12),
        SweepRequest(folder, start=2, frames=5, pattern="-3:0", precision="fp32,fp16", **scored),
        SweepRequest(robots, preset="codecs", camera="wrist", episode="1,3", min_psnr=37, **ours),
        SweepRequest(robots, camera="all", sample_episodes=2, frames="all", vmaf=True, **ours),
        SweepRequest(robots, probe=True, **ours),
        SweepRequest(robots, max_probe_error=1.1, **ours),
        RecommendRequest(robots, max_probe_error=1.02, **ours),
        SweepRequest(robots, crf=30, **ours),
        SweepRequest(river, preset="sonar", view="three-channel", background="all"),
        SweepRequest(river, crf=20, view="fan"),
        RecommendRequest(folder, codec="h264", gop=3, speed="fast", min_ssim=0.91, **scored),
        RecommendRequest(robots, episode=2, min_psnr=33.5, pattern="2_frames", **ours),
        SweepRequest(specks, crf=20, model="speck", labels=specks.with_name("labels")),
        SweepRequest(specks, crf=20, model="speck", labels="none", model_frames=5),
        SweepRequest(
            folder, preset="codecs", size="48,source", fast_decode="on", train_size="40x30"
        ),
        RecommendRequest(robots, train_size="50x40", step_ms=90, batch_size=3, workers=1, **ours),
        RecommendRequest(
            folder,
            goal="smallest",
            train_size="96x96",
            min_psnr=31,
            max_size_vs_source=0.5,
            size=48,
        ),
        RecommendRequest(folder, goal="fastest", min_ssim=0.9),
        RecommendRequest(depth, max_depth_rmse=2),
        SweepRequest(folder),
    ]


def test_loaded_settings_plan_the_same_run(home, folder, tmp_path):
    """One after another in one tab, so that what a run leaves in the form must be undone too."""
    with app_at("127.0.0.1") as app:
        for request in requests(folder, tmp_path):
            control.cancel(run := control.launch(kinds.plan(request)))
            visit(app, "bench", run=run, settings=run)
            press(app, "Run")
            again = store.list_runs()[0]
            assert again.id != run, [one.value for one in app.error]
            assert again.spec == store.get_run(run).spec


@pytest.mark.parametrize("stored", ["{", "[1]", '{"preset": "gone", "start": -4, "goal": 3}'])
def test_a_damaged_memory_gives_the_usual_form(home, stored):
    home.mkdir(exist_ok=True)
    (home / "dashboard.json").write_text(stored)
    with app_at("127.0.0.1") as app:
        visit(app, "bench")
        assert [widget(app, one).value for one in ("Codec settings", "First frame")] == ["quick", 0]
    assert isinstance(json.loads((home / "dashboard.json").read_text()), dict)


def test_a_dataset_that_is_gone_is_told_of(home):
    with app_at("127.0.0.1") as app:
        assert "There is no dataset old.mp4" in visit(app, "bench", dataset="dataset:old.mp4")
