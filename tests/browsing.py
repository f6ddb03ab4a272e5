"""A real dashboard process and a real Chromium, for the browser tests and benchmarks."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# A test's page is gone before optimised code or an emulated GPU has repaid what it cost.
THRIFTY = [
    "--disable-gpu",
    "--js-flags=--max-lazy --no-opt --no-maglev --single-threaded-gc --min-semi-space-size=64",
]


def find_chromium():
    found = (shutil.which(name) for name in (os.environ.get("CHROMIUM", ""), *_BROWSERS))
    return next(filter(None, found), None)


@contextmanager
def chromium(flags=()):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_chromium(), args=[*_QUIET, *flags]
        )
        yield browser
        browser.close()


@contextmanager
def dashboard(home, command=None):
    """Yields its address. It runs outside the checkout; the port is added to `command`."""
    command = command or [Path(sys.executable).with_name("framegauge"), "ui", "--port"]
    with _served(home, command, stdout=subprocess.DEVNULL) as (address, _):
        yield address


@contextmanager
def reused_dashboard(folder):
    """Yields a function that moves it to the caller's workspace, and returns its address."""
    command = [sys.executable, "-P", Path(__file__).with_name("reused_dashboard.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with _served(folder, command, **pipes) as (address, server), server.stdin, server.stdout:

        def take_over():
            print(json.dumps(dict(os.environ)), file=server.stdin, flush=True)
            assert server.stdout.readline(), "the dashboard ended"
            return address

        yield take_over


@contextmanager
def _served(home, command, **options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    home.mkdir(parents=True, exist_ok=True)
    server = subprocess.Popen(
        [*command, str(port)],
        env=os.environ | {"FRAMEGAUGE_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"},
        cwd=home,
        **options,
    )
    try:
        deadline = time.monotonic() + 60
        while not _listening(port):
            assert server.poll() is None, "the dashboard ended"
            assert time.monotonic() < deadline, "the dashboard did not start"
            time.sleep(0.03)
        yield f"http://127.0.0.1:{port}", server
    finally:
        server.kill()
        server.wait()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def settle(page):
    """Wait until the page's script has stayed idle for a moment."""
    idle = page.locator('[data-test-script-state="notRunning"]')
    for _ in range(2):
        page.wait_for_timeout(250)
        idle.wait_for()


def press(page, name):
    page.get_by_role("button", name=name).last.click()


def expect_done(page):
    expect(page.get_by_text("done", exact=True)).to_be_visible(timeout=240_000)
    settle(page)


def choose(page, label, option):
    """Pick from a select box or multiselect."""
    box = page.get_by_role("combobox", name=label).last
    # A redraw or a scroll closes its list, and an expander scrolls for as long as it unfolds.
    settle(page)
    page.wait_for_function("!document.getAnimations().some(one => one.effect.target.open)")
    box.evaluate("box => box.scrollIntoView({ block: 'center' })")
    page.wait_for_timeout(100)
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option).first.click()
    settle(page)
    page.evaluate("document.activeElement.blur()")  # a multiselect's list stays open till then
    page.get_by_role("listbox").wait_for(state="hidden")


def click_point(page, chart, trace, point=0):
    """Click where a Plotly marker is drawn; an overlay takes the clicks for it."""
    marker = (
        page.locator(f".st-key-{chart} .scatterlayer .trace")
        .nth(trace)
        .locator(".point")
        .nth(point)
    )
    marker.scroll_into_view_if_needed()
    box = marker.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.wait_for_timeout(200)
    page.mouse.down()
    page.mouse.up()


def open_page(page, title):
    """By the navigation bar."""
    page.get_by_test_id("stTopNavLink").filter(has_text=title).click()
    expect(page.get_by_role("heading", name=title, exact=True)).to_be_visible()
    settle(page)


def expect_chosen(page, label, value):
    expect(page.get_by_role("combobox", name=label, exact=True)).to_have_value(value)


def close_menu(page):
    page.mouse.click(1150, 25)  # the empty end of the navigation bar
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)


def add_by_path(page, path):
    press(page, "Add a dataset")
    page.get_by_label("Path on this machine", exact=True).fill(str(path))
    page.get_by_role("dialog").get_by_role("button", name="Add", exact=True).click()


def enter(page, label, text):
    page.get_by_label(label, exact=True).last.fill(str(text))
    page.keyboard.press("Tab")
    settle(page)


def look(page, name):
    """Saves a screenshot if SCREENSHOTS names a folder."""
    if folder := os.environ.get("SCREENSHOTS"):
        settle(page)
        page.wait_for_timeout(800)
        page.screenshot(path=Path(folder, f"{name}.png"))
