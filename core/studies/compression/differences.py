"""Where to look first when frames are set against their originals."""

from collections.abc import Mapping

import numpy as np

from ...reports.headline import Headline, KeyFigure
from .frames import worst_indices
from .measure.quality import FrameErrors

_PSNR = "how near the picture is to the original; every 6 dB more halves the error."


def difference_headline(errors: Mapping[str, FrameErrors], start: int, unit: str) -> Headline:
    """`errors` are by label, and `unit` is that of a pixel's value."""
    if not any(one["max_error"].any() for one in errors.values()):
        return Headline("No pixel differs from the original")
    label = min(errors, key=lambda name: errors[name]["psnr"].min())
    psnr, worst = errors[label]["psnr"], worst_indices(errors[label], 1)[0]
    largest = np.max(errors[label]["max_error"])
    return Headline(
        f"Look at frame {start + worst}: it changed most",
        f"In {label}" + (", the worst of those shown." if len(errors) > 1 else "."),
        (
            KeyFigure("That frame", f"{psnr[worst]:.1f} dB", f"Its PSNR: {_PSNR}"),
            KeyFigure("All frames", f"{psnr.mean():.1f} dB", f"Their mean PSNR: {_PSNR}"),
            KeyFigure(
                "Worst pixel", f"{largest:,.0f} {unit}", "The largest change of a value, anywhere."
            ),
        ),
        "neutral",
    )
