"""An encoding's error by sonar channel and by region."""

from ..base.events import Record
from ..sonar.channels import CHANNELS
from ..studies.columns import MEASURES, REGIONS, encoding_of
from .records import Axis, Heatmap

_MOST_ROWS = 24


def region_heatmap(rows: list[Record]) -> Heatmap | None:
    """A line for each encoding, the smallest on top."""
    by_label = {encoding_of(row).label: row for row in rows}
    shown = sorted(by_label.items(), key=lambda pair: -pair[1]["bytes"])[-_MOST_ROWS:]
    names = {
        f"rmse_{channel}{region}": label.replace(" ", "\n") + where.replace(", ", "\n")
        for channel, label in CHANNELS.items()
        for region, where in REGIONS.items()
    }
    if not any(row["rmse_echo"] is not None for row in rows):
        names = {"rmse_boxes": "In boxes", "rmse_rest": "The rest"}
    names = {key: name for key, name in names.items() if any(r[key] is not None for r in rows)}
    if not names:
        return None
    return Heatmap(
        Axis("", categories=tuple(names.values())),
        Axis("", categories=tuple(label for label, _ in shown)),
        MEASURES["rmse"].title,
        [[row[key] for key in names] for _, row in shown],
        ".1f",
        higher_is_better=False,
    )
