"""The Runs page in a browser: its menus and dialogs, and what the address keeps."""

from playwright.sync_api import expect

from framegauge.core import sweep
from framegauge.core.kinds import results_of
from framegauge.core.runs.store import list_runs

from browsing import enter, press, settle


def more(page, run, choice):
    page.locator(f".st-key-more-{run}").get_by_role("button").click()
    page.get_by_role("menuitem", name=choice).click()


def test_runs_are_named_found_compared_repeated_and_deleted(page, address, folder):
    short, long = (sweep(folder, crf=30, gop=gop).attrs["run"] for gop in (3, 10))
    page.goto(f"{address}/runs")
    more(page, long, "Rename")
    page.get_by_role("textbox", name="Name").fill("__wrist__ test")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    for run in (short, long):
        page.locator(f".st-key-tick-{run} label").click()
        settle(page)
    enter(page, "Search", "wrist")
    page.reload()
    expect(page.get_by_text("hides 1 of 2 runs, 1 of them ticked")).to_be_visible()
    press(page, "Compare 2 runs")
    expect(page.get_by_role("row", name="GOP 3 10")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Search", exact=True)).to_have_value("wrist")
    page.go_forward()
    press(page, "Overlay on Bench")
    page.wait_for_url(lambda url: f"run={short}" in url and f"overlay={long}" in url)

    page.goto(f"{address}/runs?run={long}")
    press(page, "Repeat")
    expect(page.get_by_test_id("stCode").first).to_have_text(results_of(long).scripts.command)
    press(page, "Load these settings")
    page.wait_for_url(lambda url: "/runs" not in url and "settings=" not in url)
    expect(page.get_by_test_id("stPopoverBody")).to_have_count(0)

    page.goto(f"{address}/runs?run={long}")
    more(page, long, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text("__wrist__ test")
    press(page, "Delete this run")
    expect(page.get_by_text("1 run ·")).to_be_visible()
    assert [run.id for run in list_runs()] == [short]
