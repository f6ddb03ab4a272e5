"""LeRobot datasets and depth in the dashboard."""

import pytest
from playwright.sync_api import expect

from framegauge.core import open_source, sweep
from framegauge.core.runs import store
from framegauge.core.sources.opening import add_path

from browsing import choose, enter, expect_done, look, press
from clips import shared, write_images
from robots import depth_maps


@pytest.mark.slow
def test_a_dataset_is_previewed_and_swept(page, address):
    add_path(str(shared("lerobot/v30_video")))
    page.goto(f"{address}/datasets")
    press(page, "v30_video")
    expect(page.get_by_text("4 episodes, 133 frames")).to_be_visible()
    page.get_by_label("Episode", exact=True).fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Frame 0 / 39")).to_be_visible()
    press(page, "Measure on Bench")
    choose(page, "Codec settings", "custom")
    choose(page, "Episodes", "3")
    press(page, "Run")
    expect_done(page)
    expect(page.get_by_text("over 2 episodes, with the worst")).to_be_visible()
    for landmark in ("what you have", "LeRobot's default"):
        expect(page.locator(".st-key-tradeoff").get_by_text(landmark).first).to_be_visible()
    page.get_by_text("Record like this in LeRobot").click()
    expect(page.get_by_text("The dataset is now av1 · yuv420p · GOP 2 · CRF 30")).to_be_visible()
    expect(page.get_by_text("--dataset.rgb_encoder.vcodec")).to_be_visible()
    page.get_by_role("tab", name="Spread").click()
    expect(page.locator(".st-key-spreads .point")).to_have_count(8)


def test_depth_is_a_colour_map_with_its_true_values(page, address, tmp_path):
    run = sweep(write_images(tmp_path / "depth", depth_maps(3)), codec="hevc").attrs["run"]
    page.goto(f"{address}/compare?run={run}&frame=0&zoom=4&x=20.5&y=30.5")
    expect(page.get_by_text("near 617")).to_be_visible()
    canvas = page.locator(".pane canvas").first
    canvas.hover()
    expect(page.locator("#readout")).to_contain_text("depth 617 → 617")
    centre = "c => [...c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data]"
    assert canvas.evaluate(centre) == [253, 231, 37, 255]
    press(page, "Difference")
    expect(page.get_by_text("32 depth units")).to_be_visible()


@pytest.mark.slow
def test_depth_is_recommended_for_in_millimetres(page, address, tmp_path):
    add_path(str(write_images(tmp_path / "maps", depth_maps(6))))
    page.goto(f"{address}/datasets")
    press(page, "maps")
    expect(page.get_by_text("Frame 0 / 5")).to_be_visible()
    press(page, "Measure on Bench")
    page.get_by_role("radio", name="Recommend").click()
    expect(page.get_by_label("Largest RMSE, mm")).to_have_value("5")
    press(page, "Run")
    expect_done(page)
    expect(page.get_by_text("the smallest that reaches depth RMSE 5 mm")).to_be_visible()


def test_a_training_size_leads_to_a_copy_at_that_size(page, address, tmp_path):
    add_path(str(shared("lerobot/v30_video")))
    page.goto(f"{address}/datasets")
    press(page, "v30_video")
    expect(page.get_by_text("4 episodes, 133 frames")).to_be_visible()
    press(page, "Measure on Bench")
    page.get_by_role("radio", name="Recommend").click()
    choose(page, "Training size", "96x96")
    expect(page.get_by_label("Least PSNR, dB")).to_have_attribute("placeholder", "as today")
    expect(page.get_by_label("Most × your size")).to_have_value("1")
    page.locator("summary", has_text="Frames").click()
    enter(page, "Frames", 8)
    page.get_by_text("Loading and search").click()
    for label, option in (("Decoder", "framegauge"), ("Stored size", "96x96")):
        choose(page, label, option)
    press(page, "Run")
    expect_done(page)
    expect(page.get_by_text("within today's size")).to_be_visible()
    expect(page.get_by_text("cannot be undone").first).to_be_attached()
    run = store.list_runs()[0].id
    press(page, "Apply")
    expect(page.get_by_role("dialog").get_by_text("cannot be undone")).to_be_visible()
    enter(page, "Folder to write to", tmp_path / "small")
    press(page, "Write the dataset")
    expect(page.get_by_text("The copy is ready")).to_be_visible(timeout=120_000)
    look(page, "training-size")
    exec(page.get_by_role("dialog").locator("code").last.inner_text(), names := {})
    assert names["dataset"][0]["observation.images.wrist"].shape == (3, 96, 96)
    assert open_source(tmp_path / "small").width == 96
    with page.expect_response("**/api/frames/**") as frame:
        page.goto(f"{address}/compare?run={run}")
    assert len(frame.value.body()) == 96 * 96 * 3
    expect(page.get_by_text("Original at 96×96").first).to_be_visible()
