"""A job that is started on a page."""

from playwright.sync_api import expect

from framegauge.core.base.workspace import timing_lock
from framegauge.core.runs import store
from framegauge.core.sources.opening import add_path

from browsing import enter, press, settle


def test_a_job_starts_once_and_is_still_there_after_a_reload(page, address, folder):
    add_path(str(folder))
    page.goto(f"{address}/datasets?dataset=dataset:clip&write=convert")
    enter(page, "CRF", "abc")
    press(page, "Write the copy")
    expect(page.get_by_role("dialog").get_by_text("is abc")).to_be_in_viewport()
    enter(page, "CRF", 30)
    with timing_lock():  # for which the job waits
        page.get_by_role("button", name="Write the copy").dblclick()
        expect(page.get_by_role("button", name="Cancel")).to_be_visible()
        page.reload()
        press(page, "Cancel")
        expect(page.get_by_text("Nothing was written")).to_be_visible()
    press(page, "Back to the form")
    expect(page.get_by_label("CRF", exact=True)).to_have_value("30")
    settle(page)
    assert [run.status for run in store.list_runs()] == ["cancelled"]
