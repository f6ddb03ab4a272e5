"""Released page addresses keep working, on runs that the first release stored."""

import re
import shutil
from pathlib import Path

from playwright.sync_api import expect

# By the kind of run: where `/?run=ID` leads, and what that page shows of it.
RUN_PAGES = {
    "sweep": ("", "Tradeoff"),
    "recommend": ("", "the smallest that reaches PSNR 20 dB"),
    "quantize": ("models", "Accuracy against latency"),
    "loaders": ("loaders", "Where the time goes"),
    "transcode": ("runs", "The copy is ready"),
}
OTHER_PAGES = {
    "pose": "Drop one photo or many",
    "datasets": "Measure on Bench",
    "datasets?task=Prepare+action+videos": "Name a folder of videos",
    "compare?a=dataset:clip.mp4&b=dataset:clip.mp4&start=1&frames=2": "Compared with",
    "compare?run={sweep}&source=clip.mp4&encoding=jpeg-yuv420p&precision=fp32": "JPEG · yuv420p",
}


def test_every_released_address_leads_to_its_page(page, cli, address, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "v1.zip", tmp_path)
    runs = {run["kind"]: run["run"] for run in cli("runs", "list")["runs"]}
    for kind, (path, text) in RUN_PAGES.items():
        page.goto(f"{address}/?run={runs[kind]}")
        expect(page.get_by_text(text).first).to_be_visible()
        expect(page).to_have_url(re.compile(rf"^{address}/{path}\?(.*&)?run={runs[kind]}"))
    for path, text in OTHER_PAGES.items():
        page.goto(f"{address}/{path.format_map(runs)}")
        expect(page.get_by_text(text).first).to_be_visible()
        expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
