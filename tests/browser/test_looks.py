"""What every page has, and what must fit a laptop's screen."""

from playwright.sync_api import expect

from framegauge.core.sonar.simulation import write_simulation
from framegauge.core.sources.opening import add_path

from browsing import open_page
from clips import write_images

FONTS = """node => [node, ...node.querySelectorAll("*")].map((one) => getComputedStyle(one).font)"""


def test_every_page_has_the_mark_and_a_title(page, address):
    page.goto(address)
    for title in ("Compare", "Pose", "Models", "Loaders", "Datasets", "Runs", "Bench"):
        open_page(page, title)
        expect(page).to_have_title(f"{title} · framegauge")
        expect(page.locator("img.stLogo:visible")).to_be_in_viewport()


def test_the_gallery_and_the_whole_player_fit(page, address, frames, tmp_path):
    write_simulation(recording := tmp_path / "river.aris", 6)
    add_path(str(recording))
    add_path(str(write_images(tmp_path / "my clip_1.v2", frames)))
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(f"{address}/datasets?dataset=dataset:river.aris")
    expect(page.get_by_role("img", name="my clip_1.v2")).to_have_js_property("naturalWidth", 96)
    expect(page.locator(".viewer[data-frame]")).to_be_in_viewport(ratio=1)
    expect(page.locator("#echogram")).to_be_in_viewport(ratio=1)
    small = page.locator("#stage").bounding_box()["height"]
    page.set_viewport_size({"width": 1920, "height": 1080})
    page.wait_for_timeout(500)
    assert page.locator("#stage").bounding_box()["height"] > 1.5 * small
    name = page.get_by_role("button", name="my clip_1.v2").locator("p")
    assert len(set(name.evaluate(FONTS))) == 1
