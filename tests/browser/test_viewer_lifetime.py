"""Streamlit calls the viewer's script for each new state of the page, and on a busy machine a
call can be overtaken by the next. It then runs the overtaken call's clean-up at once."""

import pytest
from playwright.sync_api import expect

from framegauge.core.sonar.simulation import write_simulation

from browsing import add_by_path, settle

# Holds back each call of the script, as a slow import does, until the test lets it through.
_HELD_BACK = """
window.held = [];
window.Blob = class extends Blob {
    constructor(parts, options) {
        const [start, mark] = ["export default function", "class Viewer"];
        const script = typeof parts?.[0] === "string" && parts[0].includes(mark) && parts[0];
        super(script ? [script.replace(start, "function real") + `
            export default async (state) => {
                await new Promise((resume) => held.push(resume));
                return real(state);
            }`] : parts, options);
    }
};
"""


@pytest.mark.parametrize("pause_ms", [0, 50], ids=["together", "one by one"])
def test_the_viewer_outlives_an_overtaken_call(page, address, tmp_path, pause_ms):
    write_simulation(recording := tmp_path / "river.aris", 6)
    page.add_init_script(_HELD_BACK)
    page.goto(f"{address}/datasets")  # which first shows a clip that has no echogram
    page.wait_for_function("held.length > 0")
    add_by_path(page, recording)
    expect(page.get_by_text("ARIS 1800, 96 beams")).to_be_visible()
    settle(page)
    assert page.evaluate("held.length") > 1
    page.evaluate(
        """async (pause) => {
            for (const resume of held) {
                resume();
                if (pause) await new Promise((done) => setTimeout(done, pause));
            }
        }""",
        pause_ms,
    )
    page.locator("#echogram").click()
    expect(page.locator(".viewer")).to_have_attribute("data-frame", "2", timeout=10_000)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".viewer")).to_have_attribute("data-frame", "3")
    expect(page.locator(".pane")).to_have_count(4)
