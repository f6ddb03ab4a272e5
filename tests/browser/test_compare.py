"""The viewer, judged by reading its canvases back."""

import base64
import io
import os
import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from skimage.metrics import structural_similarity

from framegauge.core import sweep
from framegauge.core.sources.opening import add_path

from browsing import choose, dashboard
from clips import decoded_in_order, moving_frames, write_images

PLACE = "({ dataset: { left, top, zoom } }) => [+left, +top, +zoom]"
READ_CANVAS = f"canvas => [...({PLACE})(canvas), canvas.toDataURL()]"


@pytest.fixture(scope="module")
def shown(tmp_path_factory, browser):
    """A run of frames 3 to 22 of a clip, and a dashboard that has it."""
    folder, frames = tmp_path_factory.mktemp("compare"), moving_frames(23)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "FRAMEGAUGE_HOME", str(folder / "home"))
        for name, pixels in (("a", frames), ("b", frames[:20] // 2), ("small", frames[:, :32])):
            add_path(str(write_images(folder / name, pixels)))
        table = sweep(folder / "a", gop=5, crf="25,32,40", start=3)
    with dashboard(folder / "home") as address:
        yield SimpleNamespace(
            address=address,
            url=f"{address}/compare?run={table.attrs['run']}&encoding=h264-yuv420p-g5-crf40",
            source=frames,
            original=frames[3:],
            decoded=[decoded_in_order(path) for path in table["path"]],
        )


def at_frame(page, number):
    expect(page.locator(".viewer")).to_have_attribute("data-frame", str(number))


def canvas(page, pane):
    return page.locator(".pane canvas").nth(pane)


def drawn(page, pane):
    """The frame as it is drawn, each of its pixels a block of zoom × zoom."""
    left, top, zoom, address = canvas(page, pane).evaluate(READ_CANVAS)
    pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))
    return pixels[top : top + 64 * zoom, left : left + 96 * zoom, :3]


def enlarged(pixels, zoom):
    return pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)


def point_at(page, x, y):
    left, top, zoom = canvas(page, 0).evaluate(PLACE)
    canvas(page, 0).hover(position={"x": left + (x + 0.5) * zoom, "y": top + (y + 0.5) * zoom})
    return page.locator("#readout").inner_text()


def test_the_canvases_hold_exactly_the_decoded_pixels(page, shown):
    page.goto(f"{shown.url}&encoding=h264-yuv420p-g5-crf25&encoding=h264-yuv420p-g5-crf32&frame=10")
    at_frame(page, 10)
    page.get_by_role("button", name="1:1").click()
    clips = [shown.original, shown.decoded[2], shown.decoded[0], shown.decoded[1]]
    for zoom in (1, 2, 4):
        for pane, clip in enumerate(clips):
            assert np.array_equal(drawn(page, pane), enlarged(clip[7], zoom))
        values = [f"({', '.join(map(str, clip[7, 20, 30]))})" for clip in clips]
        assert re.findall(r"\([\d, ]+\)", point_at(page, 30, 20)) == values
        page.get_by_label("Zoom in").click()


def test_wipe_flicker_gain_and_pan_need_no_round_trip(page, shown):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(f"{shown.url}&frame=22&zoom=2")
    at_frame(page, 22)
    page.wait_for_timeout(1500)
    page.on("request", lambda request: "/api/" in request.url and sent.append(request.url))
    sent.clear()
    original, decoded = enlarged(shown.original[19], 2), enlarged(shown.decoded[2][19], 2)

    page.get_by_role("button", name="Wipe").click()
    box = canvas(page, 0).bounding_box()
    page.locator(".divider").hover()
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2 + 40, box["y"] + 50)
    page.mouse.up()
    assert np.array_equal(drawn(page, 0)[:, :135], original[:, :135])
    assert np.array_equal(drawn(page, 0)[:, 137:], decoded[:, 137:])

    page.get_by_role("button", name="Flicker").click()
    seen = set()
    for _ in range(40):
        pixels = drawn(page, 0)
        assert np.array_equal(pixels, original) or np.array_equal(pixels, decoded)
        seen.add(pixels.tobytes())
        if len(seen) == 2:
            break
        page.wait_for_timeout(170)
    assert len(seen) == 2

    page.get_by_role("button", name="Difference").click()
    dim = drawn(page, 1)
    page.get_by_label("Gain").fill("5")
    assert drawn(page, 1).mean() > 1.3 * dim.mean()
    expect(page.locator("#scale-high")).to_have_text("8 levels")

    before = [canvas(page, pane).evaluate(PLACE)[0] for pane in (0, 1)]
    canvas(page, 0).drag_to(
        canvas(page, 0), source_position={"x": 50, "y": 50}, target_position={"x": 80, "y": 50}
    )
    assert [canvas(page, pane).evaluate(PLACE)[0] - 30 for pane in (0, 1)] == before
    assert sent == []


def test_difference_values_match_numpy_and_scikit_image(page, shown):
    page.goto(f"{shown.url}&frame=4&zoom=4&mode=difference")
    at_frame(page, 4)
    original, decoded = shown.original[1].astype(float), shown.decoded[2][1].astype(float)
    luma, gap = [0.299, 0.587, 0.114], decoded - original
    chroma = np.stack([(gap[..., 2] - gap @ luma) / 1.772, (gap[..., 0] - gap @ luma) / 1.402], -1)

    def largest(gaps):
        return np.take_along_axis(gaps, np.abs(gaps).argmax(-1)[..., None], -1)[..., 0]

    def ssim_map(a, b, **options):
        return structural_similarity(a, b, data_range=255, full=True, **options)[1]

    for kind, channel, expected, tolerance in (
        ("Signed", "RGB", largest(gap), 0),
        ("Signed", "Luma", gap @ luma, 0.06),
        ("Absolute", "Chroma", largest(chroma), 0.06),
        ("SSIM map", "Luma", ssim_map(original @ luma, decoded @ luma), 0.001),
        ("SSIM map", "RGB", ssim_map(original, decoded, channel_axis=2).mean(-1), 0.001),
    ):
        page.get_by_label("Kind of difference").select_option(label=kind)
        page.get_by_label("Channels").select_option(label=channel)
        for x, y in ((0, 0), (40, 30), (95, 62)):
            assert float(point_at(page, x, y).split()[-1]) == pytest.approx(
                expected[y, x], abs=tolerance
            )
    page.get_by_label("Kind of difference").select_option(label="Signed")
    red, _, blue = np.moveaxis(drawn(page, 1)[::4, ::4].astype(int), -1, 0)
    assert np.array_equal(np.sign(red - blue), np.sign(largest(gap)))


def test_moving_through_the_frames(page, shown):
    errors = ((shown.decoded[2].astype(float) - shown.original) ** 2).mean(axis=(1, 2, 3))
    worst = 3 + np.argsort(-errors)
    page.goto(shown.url)
    at_frame(page, worst[0])
    page.get_by_role("slider", name="Frame").fill("12")
    at_frame(page, 12)
    page.locator("#worst-frames button").nth(1).click()
    at_frame(page, worst[1])
    page.locator("#timeline").click(position={"x": 52, "y": 60})
    at_frame(page, 3)
    for key, number in (("ArrowLeft", 3), ("ArrowRight", 4), ("ArrowRight", 5), ("ArrowLeft", 4)):
        page.keyboard.press(key)
        at_frame(page, number)
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".viewer")).to_have_attribute("data-frame", re.compile(r"^1\d$"))
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_the_address_reopens_the_view_and_the_view_saves_as_png(page, shown):
    page.goto(f"{shown.url}&frame=9&gain=nonsense&zoom=-4")
    at_frame(page, 9)
    page.get_by_role("button", name="Difference").click()
    page.get_by_role("button", name="1:1").click()
    page.get_by_label("Channels").select_option(label="Luma")
    choose(page, "Encodings", "CRF 25")
    page.get_by_label("Next frame").click()
    at_frame(page, 10)
    expect(page).to_have_url(re.compile("frame=10"))
    before = [drawn(page, pane) for pane in range(3)]
    page.goto(page.url)
    at_frame(page, 10)
    assert np.array_equal([drawn(page, pane) for pane in range(3)], before)
    with page.expect_download() as download:
        page.get_by_role("button", name="Save view as PNG").click()
    left, top = canvas(page, 0).evaluate(PLACE)[:2]
    saved = np.asarray(Image.open(download.value.path()).convert("RGB"))
    assert np.array_equal(saved[top : top + 64, left : left + 96], shown.original[7])


def test_two_sources_of_the_users(page, shown):
    page.goto(f"{shown.address}/compare?a=dataset:a&b=dataset:small")
    expect(page.get_by_role("alert")).to_contain_text("a is 96×64 but small is 96×32")
    choose(page, "Compared with", "b")
    expect(page.get_by_text("Frames are paired by number")).to_be_visible()
    page.goto(page.url.split("&frame=")[0] + "&frame=19&zoom=1")
    at_frame(page, 19)
    assert np.array_equal(drawn(page, 1), shown.source[19] // 2)
