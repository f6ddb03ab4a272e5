"""The dashboard in Chromium: moving to another frame of a 720p run, and a run of 2,000 rows.

A step is the right arrow after a pause, so the frame has been fetched ahead; a jump goes to a
frame that has not. Their baseline is decoding the same frames in Python.

A click on the tradeoff chart is timed from the release of the button until the diff, the error
plot and the latency chart have all been painted anew. Its baseline is Back, which brings the same
three up to date by redrawing the whole page. The large run repeats the rows of a real one under
other GOPs, all in one chart.
"""

import os
import random
import time
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from statistics import median

from framegauge.core import sweep
from framegauge.core.kinds import results_of
from framegauge.core.runs import store
from framegauge.core.runs.events import ItemDone
from framegauge.core.sources.samples.portrait import film_portrait
from framegauge.core.studies.compression.measure.reference import originals_of
from framegauge.core.studies.compression.rows import EncodingRow
from framegauge.core.video.encoding import Encoding
from framegauge.core.video.stored import open_encoding, write_encoding

from browsing import chromium, click_point, dashboard, settle
from harness import report, scratch_workspace

SIZE_WH, FRAMES, MOVES, CLICKS = (1280, 720), 60, 12, 9
MOVE = """async (viewer, [frame, by]) => {
    const start = performance.now(), painted = () => new Promise(requestAnimationFrame);
    const slider = viewer.querySelector("#slider");
    if (by === "step") document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight", bubbles: true }));
    else Object.assign(slider, { value: frame }).dispatchEvent(new Event("input"));
    while (+viewer.dataset.frame !== frame) await painted();
    await painted();
    await painted();
    return performance.now() - start;
}"""  # noqa: E501
# Leaves in `window.took` the seconds from the next such event until the three panels are redrawn.
WATCH = """(type) => {
    const drawn = () => ["errors", "latency"].map((key) => document.querySelector(`.st-key-${key} .chart`).dataset.drawn);
    const viewer = document.querySelector(".st-key-viewer-panel [data-testid=stBidiComponentIsolated]").shadowRoot;
    const pixels = () => viewer.querySelector(".pane:last-child canvas").toDataURL();
    const before = drawn(), picture = pixels(), painted = () => new Promise(requestAnimationFrame);
    window.took = new Promise((done) => addEventListener(type, async ({ timeStamp }) => {
        while (drawn().some((count, at) => count === before[at])) await painted();
        while (pixels() === picture) await painted();
        await painted();
        done((performance.now() - timeStamp) / 1000);
    }, { once: true, capture: true }));
}"""  # noqa: E501


def moving(page, address: str, run: str, paths: list[Path], mode: str) -> dict:
    encodings = "".join(f"&encoding={path.stem}" for path in paths)
    page.goto(f"{address}/compare?run={run}{encodings}&frame=0&mode={mode}")
    viewer = page.locator(".viewer[data-frame]")
    jumps = random.Random(0).sample(range(MOVES + 3, FRAMES, 3), MOVES)
    figures = {}
    for by, frames in (("step", range(1, MOVES + 1)), ("jump", jumps)):
        samples = []
        for frame in frames:
            page.wait_for_timeout(400)
            samples.append(viewer.evaluate(MOVE, [frame, by]))
        figures[f"{by}_ms (target about 200)"] = median(samples)
    with ExitStack() as stack:
        readers = [stack.enter_context(open_encoding(p)) for p in (originals_of(paths[0]), *paths)]
        start = time.perf_counter()
        for frame in jumps:
            for reader in readers:
                reader[frame]
    decoding_ms = 1000 * (time.perf_counter() - start) / MOVES
    return figures | {"jump_over_decoding": median(samples) / decoding_ms}


def exploring(page, address: str, run: str) -> dict:
    start = time.perf_counter()
    page.goto(f"{address}/?run={run}")
    page.get_by_test_id("stDataFrame").wait_for()
    page.locator(".st-key-latency .point").first.wait_for()
    opened, clicks, redraws = time.perf_counter() - start, [], []
    for number in range(CLICKS):
        settle(page)
        page.wait_for_timeout(500)
        page.evaluate(WATCH, "pointerup")
        click_point(page, "tradeoff", trace=1, point=3 * number)
        clicks.append(page.evaluate("window.took"))
    for _ in range(CLICKS - 1):
        settle(page)
        page.wait_for_timeout(500)
        page.evaluate(WATCH, "popstate")
        page.go_back()
        redraws.append(page.evaluate("window.took"))
    return {
        "open_seconds": opened,
        "click_seconds": median(clicks),
        "slowest_click_seconds": max(clicks),
        "click_over_whole_redraw": median(clicks) / median(redraws),
    }


def enlarge(run: str, copies: int) -> None:
    """Each copy has files of its own, as a real row has."""
    folder = store.get_run(run).folder
    for item, (row, *_) in store.items_of(run, EncodingRow).items():
        path = Path(row.path)
        files = list((folder / path.parent).glob(f"{path.stem}.*"))
        for gop in range(3, 2 + copies):
            for file in files:
                os.link(file, file.with_name(f"{gop}-{file.name}"))
            scaled = replace(
                row,
                gop=gop,
                path=str(path.with_name(f"{gop}-{path.name}")),
                bytes=row.bytes * 2 // gop,
                size_vs_source=row.size_vs_source * 2 / gop,
                compression_factor=row.compression_factor * gop / 2,
            )
            store.save_items(run, [ItemDone(f"{item}-{gop}", [scaled])])


def main() -> None:
    figures = {}
    with scratch_workspace() as scratch:
        clip, lossless = scratch / "720p.mkv", Encoding.of("ffv1", pix_fmt="bgr0")
        write_encoding(film_portrait(SIZE_WH, FRAMES), SIZE_WH, Fraction(30), lossless, clip)
        table = sweep(clip, codec="h264,hevc,av1", gop=20)
        paths = [Path(path) for path in table["path"]]
        many = sweep("sample:tabletop", frames=4, crf=range(10, 50)).attrs["run"]
        with dashboard(scratch) as address, chromium() as browser:
            page = browser.new_page(viewport={"width": 1920, "height": 1080})
            for count, mode in ((1, "side"), (1, "difference"), (3, "side")):
                shown = moving(page, address, table.attrs["run"], paths[:count], mode)
                figures[f"{count} encodings, {mode}"] = shown
            exploring(page, address, many)  # warms the server's imports
            figures["40 rows (target: a click in 0.5 s)"] = exploring(page, address, many)
            enlarge(many, 50)
            count = len(results_of(many).rows)
            figures[f"{count} rows (target: a click in 1 s)"] = exploring(page, address, many)
    report("viewer", figures)


if __name__ == "__main__":
    main()
