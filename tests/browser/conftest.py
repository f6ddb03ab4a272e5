import pytest
from playwright.sync_api import expect

from browsing import THRIFTY, chromium, find_chromium, reused_dashboard
from clips import lacking

expect.set_options(timeout=30_000)
# Without a GPU, spinners and progress bars cost as much as the work that they wait for.
_STILL = """addEventListener("DOMContentLoaded", () => {
    document.head.appendChild(document.createElement("style")).textContent =
        "* { animation: none !important; transition: none !important; }";
})"""


@pytest.fixture(scope="package")
def browser():
    if not find_chromium():
        lacking("Chromium is not on PATH, and CHROMIUM does not name it")
    with chromium(THRIFTY) as opened:
        yield opened


@pytest.fixture
def page(browser):
    """A tab that must raise no script error, and ask nothing of any other host."""
    context = browser.new_context(viewport={"width": 1280, "height": 1500}, reduced_motion="reduce")
    context.add_init_script(_STILL)
    tab, faults = context.new_page(), []
    tab.on("pageerror", lambda error: faults.append(error.stack or error.message))
    tab.on("dialog", lambda dialog: (faults.append("a dialog"), dialog.dismiss()))
    local = ("http://127.0.0.1", "data:", "blob:", "file:")
    tab.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield tab
    broken = tab.get_by_text("Something went wrong").all_inner_texts()
    context.close()
    assert faults + broken == []


@pytest.fixture(scope="package")
def take_dashboard(tmp_path_factory, browser):
    with reused_dashboard(tmp_path_factory.mktemp("dashboard")) as take_over:
        yield take_over


@pytest.fixture
def address(home, take_dashboard):
    """Of a dashboard on this test's workspace. `browsing.dashboard` starts a new one."""
    return take_dashboard()
