"""The engine's messages name flags and whole paths. A page has controls, and uploads have names."""

import re

from framegauge.core.base import workspace

# Each flag or command that a message of the engine names, and its control. A test keeps this whole.
CONTROLS = {
    "--accept-licence": "Get or add models",
    "--beams": "Beam table",
    "--box-layout": "How outputs are read",
    "--boxes": "Boxes from",
    "--calibration": "Calibrate on",
    "--batch-size": "Batch sizes",
    "--colours": "Colour order",
    "--keys": "Arrays",
    "--turn": "Orientation",
    "--crf": "CRF",
    "--fps": "Frame rate",
    "--goal": "Find the",
    "--gop": "GOP",
    "--camera": "Camera",
    "--fast-decode": "Fast decoding",
    "--flow": "Optical flow",
    "--heatmap-grid": "How outputs are read",
    "--img-prefix": "Frame prefix",
    "--labels": "Labels",
    "--keep-suffix": "Keep their suffix",
    "--max-depth-rmse": "Largest RMSE",
    "--max-probe-error": "Most action error",
    "--method": "Method",
    "--min-agreement": "Least agreement",
    "--model-frames": "Frames that it sees",
    "--min-psnr": "Least PSNR",
    "--min-ssim": "Least SSIM",
    "--min-vmaf": "Least VMAF",
    "--people": "People per image",
    "--pix-fmt": "Pixel format",
    "--probe": "Measure action error",
    "--quality": "Quality",
    "--speed": "Speed",
    "--row-layout": "How outputs are read",
    "--scheme": "Scheme",
    "--size": "Size",
    "--channels": "Channels",
    "--classes": "Class names",
    "--family": "Kind",
    "--filter": "Filter",
    "--mean": "Mean",
    "--replace": "Replace the model",
    "--resize": "Resizing",
    "--scaling": "Scaling",
    "--short-side": "Short side",
    "--std": "Deviation",
    "--stall-seconds": "Patience",
    "--task": "Task in words",
    "--to": "Convert",
    "--episode": "Episodes",
    "--target": "Agreement target",
    "--train-size": "Training size",
    "--variant": "Variant",
    "--view": "Sonar view",
    "`framegauge models add`": "Get or add models",
    "`framegauge models folder`": "Get or add models",
    "`framegauge quantize`": "Should I ship INT8?",
}
_NAMED = re.compile(rf"(?<![^\s(])({'|'.join(map(re.escape, CONTROLS))})(?=[\s.,;)]|$)")


def in_page_terms(text: str) -> str:
    uploads = re.escape(str(workspace.home() / "uploads"))
    text = re.sub(rf"{uploads}[/\\][0-9a-f]{{12}}[/\\]", "", text)
    option, verb, rest = text.partition(" is ")
    if verb and "; " in rest and f"--{option}" in CONTROLS:  # as in "crf is abc; it must be …"
        text = f"--{text}"
    return _NAMED.sub(lambda found: f"“{CONTROLS[found[0]]}”", text)
