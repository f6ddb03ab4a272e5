"""From a robot's raw recording to a LeRobot dataset, as a newcomer does it."""

import numpy as np
import zarr
from converted import Converted
from playwright.sync_api import expect

from framegauge.core.kinds import results_of
from framegauge.core.runs import store

from browsing import add_by_path, choose, click_point, enter, expect_done, look, press, settle
from clips import shared


def test_pusht_is_swept_and_written_in_the_chosen_setting(resnet, page, address, tmp_path):
    page.goto(address)
    add_by_path(page, pusht := shared("robots/pusht.zarr"))
    expect(page.get_by_text("no rate stated")).to_be_visible()
    page.locator("summary", has_text="Frames").click()
    enter(page, "Frames", 24)
    choose(page, "Codec settings", "custom")
    page.get_by_role("combobox", name="GOP").press("Backspace")
    expect(page.get_by_text("action error and loading speed")).to_be_visible()
    settle(page)
    press(page, "Run")
    expect_done(page)
    expect(page.locator(".st-key-tradeoff .ytitle")).to_contain_text("Action error")
    expect(page.get_by_text("stand-in for a policy").first).to_be_visible()
    click_point(page, "tradeoff", trace=1, point=1)
    settle(page)
    selected = page.locator("p", has_text="Selected:").inner_text()
    look(page, "pusht-1")
    press(page, "Apply")
    enter(page, "Folder to write to", out := tmp_path / "pusht")
    press(page, "Write the dataset")
    expect(page.get_by_text("does not say how many frames a second")).to_be_visible()
    look(page, "pusht-2")
    enter(page, "Frame rate", 10)
    enter(page, "Task in words", task := "Push the T onto the target")
    look(page, "pusht-3")
    press(page, "Write the dataset")
    expect(page.get_by_text("The LeRobot dataset is ready")).to_be_visible(timeout=120_000)
    look(page, "pusht-4")
    assert results_of(store.list_runs()[0].id).spec.encoding.label in selected
    dataset, root = Converted(out), zarr.open_group(pusht, mode="r")
    assert (dataset.info["fps"], dataset.tasks) == (10, [task])
    assert np.array_equal(dataset.numbers("action"), root["data/action"][:])
    assert [line["dataset_to_index"] for line in dataset.lines] == list(root["meta/episode_ends"])
    press(page, "Open the dataset")
    expect(page.get_by_text("LeRobot v3.0: 40 episodes")).to_be_visible()
