"""What is pressed happens, once, and its error appears where the user is looking."""

import csv
import io
import threading
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from framegauge.core import kinds, sweep
from framegauge.core.base.workspace import timing_lock
from framegauge.core.runs import control, store
from framegauge.core.sources.opening import add_path
from framegauge.core.studies.compression import SweepRequest

from browsing import choose, press, settle

pytestmark = pytest.mark.processes


@contextmanager
def busy_run(folder):
    """A run that never ends, and has news at every poll, so its page redraws without pause."""
    over = threading.Event()

    def report():
        while not over.wait(0.1):
            store.add_to_summary(run, {})

    with timing_lock():
        run = control.launch(kinds.plan(SweepRequest(folder, crf=30)))
        (reporter := threading.Thread(target=report)).start()
        try:
            yield run
        finally:
            over.set()
            reporter.join()
            for one in store.list_runs():
                control.cancel(one.id)


def test_presses_hold_while_a_run_redraws_the_page(page, address, folder):
    add_path(str(folder))
    with busy_run(folder) as run:
        page.goto(f"{address}/?run={run}&dataset=dataset:clip")
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.get_by_role("button", name="Cancel").click()
        expect(page.get_by_text("You cancelled this run")).to_be_visible()
        assert store.get_run(run).status == "cancelled"
        press(page, "Resume")
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.locator(".st-key-run button").click(click_count=3, delay=40)
        expect(page.get_by_text("quick on clip")).to_be_visible()
        settle(page)
        assert [one.title for one in store.list_runs()] == ["quick on clip", "1 encoding on clip"]


def test_a_slow_download_outlasts_the_redraws_of_another_tab(page, address, folder):
    done = sweep(folder, crf="20,30").attrs["run"]

    def delayed(route):
        page.wait_for_timeout(3500)
        route.continue_()

    with busy_run(folder) as run:
        (other := page.context.new_page()).goto(f"{address}/?run={run}")
        expect(other.get_by_role("button", name="Cancel")).to_be_visible()
        page.goto(f"{address}/?run={done}")
        press(page, "Export")
        page.context.route("**/api/downloads/*", delayed)
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig")))
    assert [row["crf"] for row in rows] == ["20", "30"]
    assert download.value.suggested_filename == f"framegauge-{done}.csv"


def test_an_error_stands_in_sight_until_the_form_changes(page, address, folder):
    page.set_viewport_size({"width": 1366, "height": 768})
    with busy_run(folder) as run:
        page.goto(f"{address}/?run={run}")
        choose(page, "Codec settings", "custom")
        settle(page)
        page.get_by_role("combobox", name="CRF").click()
        page.keyboard.type("abc")
        expect(page.get_by_role("option", name="Add: abc")).to_be_visible()
        page.mouse.click(1150, 25)  # elsewhere, and never Enter
        expect(page.get_by_role("button", name="Remove abc")).to_be_visible()
        page.get_by_test_id("stSidebarContent").evaluate("bar => bar.scrollTo(0, 0)")
        button = page.locator(".st-key-run button")
        expect(button).to_be_in_viewport(ratio=1)
        button.dispatch_event("click")
        error = page.get_by_text("“CRF” is abc")
        expect(error).to_be_in_viewport(ratio=1)
        page.wait_for_timeout(2500)
        assert error.is_visible()
        page.get_by_text("Frames and more data").click()  # the last field, clear of the button
        page.get_by_role("button", name="Remove abc").click()
        expect(error).to_have_count(0)
