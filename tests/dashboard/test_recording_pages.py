"""Robot recordings on the pages: how they are read, and what the forms then ask for."""

import h5py
import numpy as np
from repeats import results_for

from framegauge.core import open_source
from framegauge.core.sources import library
from framegauge.core.sources.opening import add_path, state
from framegauge.core.studies.compression import SweepRequest

import robot_recordings as write
from clips import write_images
from forms import app_at, drawn, press, visit, widget


def test_the_preview_shows_a_recording_and_its_dataset_remembers_what_is_overridden(tmp_path):
    add_path(str(write.libero(tmp_path / "bowl.hdf5").path))
    with app_at("127.0.0.1") as app:
        text = visit(app, "datasets", dataset="dataset:bowl.hdf5")
        for words in ("LIBERO: 3 episodes", "turned by 180°", "Action: 7 × float64", "the bowl"):
            assert words in text
        widget(app, "Orientation").set_value(0)
        assert "turned by" not in drawn(app)
        widget(app, "Frame rate").set_value("fast")
        assert "“Frame rate” is fast" in drawn(app)
        widget(app, "Frame rate").set_value("12")
        assert "12 fps" in drawn(app)
        widget(app, "Arrays").set_value("state=obs/joint_states")
        assert "State: 7 × float64" in drawn(app)
    stated = library.find_dataset("bowl.hdf5").stated
    assert stated == {"turn": "0", "fps": "12", "keys": "state=obs/joint_states"}


def test_compare_follows_a_datasets_colour_order_at_once(tmp_path):
    written = write.replay_buffer(tmp_path / "push.zarr")
    for path in (written.path, write_images(tmp_path / "bgr", written.frames("img")[..., ::-1])):
        add_path(str(path))
    with app_at("127.0.0.1") as app:
        pair = {"a": "dataset:push.zarr", "b": "dataset:bgr"}
        visit(app, "compare", **pair)
        assert app.header[0].value.startswith("Look at frame")
        visit(app, "datasets", dataset="dataset:bgr")
        widget(app, "Colour order").set_value("bgr")
        drawn(app)
        visit(app, "compare", **pair)
        assert app.header[0].value.startswith("No pixel differs")


def test_every_form_offers_the_cameras_and_only_a_missing_rate_is_asked_for(tmp_path):
    dataset = add_path(str(write.rlds(tmp_path / "rlds").path))
    with app_at("127.0.0.1") as app:
        for page, label, query in (
            ("models", "Camera", {}),
            ("loaders", "Camera", {}),
            ("pose", "Camera", {"source": "clip"}),
            ("bench", "Cameras", {}),
        ):
            visit(app, page, dataset="dataset:rlds", **query)
            assert widget(app, label).options == ["image_0", "image_1"]
        assert widget(app, "Frame rate").placeholder == "not stated"
        state(dataset, fps=5)
    with app_at("127.0.0.1") as app:
        assert "5 fps" in visit(app, "bench", dataset="dataset:rlds")
        assert widget(app, "Frame rate").placeholder != "not stated"


def test_an_unknown_layout_is_added_by_choosing_its_arrays(frames, tmp_path):
    with h5py.File(path := tmp_path / "own.h5", "w") as file:
        file["eye"], file["push"], file["ends"] = frames[:5], np.ones((5, 2)), [2, 5]
    with app_at("127.0.0.1") as app:
        visit(app, "datasets")
        press(app, "Add a dataset")
        widget(app, "Path on this machine").set_value(str(path))
        assert "The layout is unknown" in press(app, "Add")
        widget(app, "Action").select("push")
        widget(app, "Episode ends").select("ends")
        assert "2 episodes" in press(app, "Add with these arrays")
    assert np.array_equal(open_source("own.h5", episode=1)[:], frames[2:5])


def test_a_runs_settings_bring_their_colours_or_say_that_they_cannot(folder):
    first, second = (results_for(SweepRequest(folder, colours=one)) for one in ("bgr", "rgb"))
    with app_at("127.0.0.1") as app:
        assert "That run read" not in visit(app, "bench", settings=first.run.id)
        assert library.find_dataset(folder.name).stated == {"colours": "bgr"}
        assert "with “Colour order” rgb" in visit(app, "bench", settings=second.run.id)
