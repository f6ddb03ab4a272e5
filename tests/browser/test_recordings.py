"""A robot recording in an unknown layout: dropped, named, and corrected in the preview."""

import h5py
import numpy as np
from playwright.sync_api import expect

from framegauge.core import open_source
from framegauge.core.sources import library

from browsing import choose, look, open_page, press, settle
from robot_recordings import replay_buffer


def test_a_dropped_recording_gets_its_arrays_and_its_colours(page, address, tmp_path):
    with h5py.File(path := tmp_path / "own.h5", "w") as file:
        file["eye"] = np.full((5, 32, 32, 3), (200, 100, 10), np.uint8)
        file["push"], file["ends"] = np.ones((5, 2)), [2, 5]
    page.goto(address)
    settle(page)
    page.locator("input[type=file]").first.set_input_files(path)
    choose(page, "Action", "push")
    choose(page, "Episode ends", "ends")
    look(page, "arrays")
    press(page, "Add with these arrays")
    expect(page.get_by_role("button", name="Measure own.h5")).to_be_visible()
    open_page(page, "Datasets")
    expect(page.get_by_text("Action: 2 × float64")).to_be_visible()
    thumbnail = page.locator("img[alt='own.h5']")
    before = thumbnail.get_attribute("src")
    page.get_by_text("BGR", exact=True).click()
    expect(page.get_by_text("stored as BGR")).to_be_visible()
    expect(thumbnail).not_to_have_attribute("src", before)
    settle(page)
    page.locator(".pane canvas").first.hover()
    expect(page.locator("#readout")).to_contain_text("10, 100, 200")
    assert library.find_dataset("own.h5").stated["colours"] == "bgr"


def test_a_zarrs_folder_can_be_dropped(page, address, tmp_path):
    made = replay_buffer(tmp_path / "push.zarr")
    page.goto(address)
    (zone := page.get_by_test_id("stFileUploaderDropzone")).click(trial=True)
    box, browser = zone.bounding_box(), page.context.new_cdp_session(page)
    dragged = {"items": [], "files": [str(made.path)], "dragOperationsMask": 1}
    for event in ("dragEnter", "dragOver", "drop"):
        place = {"x": box["x"] + 20, "y": box["y"] + 20}
        browser.send("Input.dispatchDragEvent", {"type": event, "data": dragged, **place})
    expect(page.get_by_role("button", name="Measure push.zarr")).to_be_visible()
    assert np.array_equal(open_source("push.zarr")[:], made.frames("img"))
