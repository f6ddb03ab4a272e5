"""Our input pipelines against torchvision's, through the `loaders` study itself.

Every variant ends in a normalised float32 batch of 32: for `fast-uint8` that includes the
normalising that a GPU would do. The data is COCO's 70 calibration photos, and eight of them
enlarged to 12 megapixels with sensor noise, as JPEG 92 of a phone photo's size.
"""

from pathlib import Path

import cv2
import numpy as np

from framegauge.core import loaders
from framegauge.core.kinds import results_of
from framegauge.core.metrics.timing import ratio

from harness import DATA, report, scratch_workspace

PHOTOS = DATA / "coco" / "calibration"
VARIANTS = "torchvision-pil,torchvision-v2,exact,fast,fast-uint8"
SHOWN = (
    "images_per_second",
    "speedup",
    "speedup_low",
    "speedup_high",
    "agreement",
    "mean_error",
    "max_error",
)


def large_photos(folder: Path) -> Path:
    folder.mkdir()
    random = np.random.default_rng(0)
    for path in sorted(PHOTOS.iterdir())[:8]:
        pixels = cv2.resize(cv2.imread(str(path)), (4000, 3000), interpolation=cv2.INTER_CUBIC)
        noisy = (pixels + random.normal(0, 3, (3000, 4000, 1))).clip(0, 255).astype(np.uint8)
        cv2.imwrite(str(folder / path.name), noisy, [cv2.IMWRITE_JPEG_QUALITY, 92])
    return folder


def compared(source: Path, **options: object) -> dict:
    rows = results_of(loaders(source, variant=VARIANTS, **options).attrs["run"]).rows
    rates = {(row.workers, row.variant): row.rates for row in rows}
    return {
        f"{row['variant']}, {row['workers']} workers": {key: row[key] for key in SHOWN}
        | {
            "against_v2": ratio(
                rates[row["workers"], row["variant"]], rates[row["workers"], "torchvision-v2"]
            )
        }
        | {"stages_ms": {key: value for key, value in row.items() if key.endswith("_ms")}}
        for row in rows
    }


def main() -> None:
    with scratch_workspace() as scratch:
        large = large_photos(scratch / "large")
        figures = {
            "coco": compared(PHOTOS, workers="0,2", rounds=21),
            "coco_train": compared(PHOTOS, workers=0, rounds=21, task="train"),
            "12_megapixels": compared(large, workers=0, rounds=3),
            "12_megapixels_mean_bytes": sum(file.stat().st_size for file in large.iterdir()) / 8,
        }
    report("loaders", figures)


if __name__ == "__main__":
    main()
