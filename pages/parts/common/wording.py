"""The engine's messages name flags and whole paths. A page has controls, and uploads have names."""

import re

from framegauge.core.base import workspace

# Each flag or command that a message of the engine names, and its control. A test keeps this whole.
CONTROLS = {
    "--beams": "Beam table",
    "--camera": "Camera",
    "--flow": "Optical flow",
    "--img-prefix": "Frame prefix",
    "--keep-suffix": "Keep their suffix",
    "--max-depth-rmse": "Largest RMSE",
    "--min-psnr": "Least PSNR",
    "--min-ssim": "Least SSIM",
    "--min-vmaf": "Least VMAF",
    "--size": "Size",
    "--stall-seconds": "Patience",
    "`framegauge models add`": "Get or add models",
}
_NAMED = re.compile(rf"(?<![^\s(])({'|'.join(map(re.escape, CONTROLS))})(?=[\s.,;)]|$)")


def in_page_terms(text: str) -> str:
    uploads = re.escape(str(workspace.home() / "uploads"))
    text = re.sub(rf"{uploads}[/\\][0-9a-f]{{12}}[/\\]", "", text)
    return _NAMED.sub(lambda found: f"“{CONTROLS[found[0]]}”", text)
