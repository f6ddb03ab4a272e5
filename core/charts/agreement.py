"""What compression does to a model: a sweep's rows by encoding and precision."""

from dataclasses import replace

from ..base.events import Record
from ..studies.columns import MEASURES, encoding_of
from ..studies.judgements import Judgement
from .records import Axis, Heatmap, Plot, Timeline, codec_colour
from .tradeoffs import grouped, tradeoff

ORIGINAL = "Original"


def judged_rows(rows: list[Record], like: Record) -> list[Record]:
    """One for each encoding and precision, in the run and condition of the row `like`."""
    same = ("run", "source", "pattern", "decoder")
    return [
        row
        for row in rows
        if row["status"] == "ok"
        and row["agreement"] is not None
        and all(row[key] == like[key] for key in same)
    ]


def agreement_heatmap(rows: list[Record], on_originals: dict[str, float]) -> Heatmap:
    """From the smallest encoding up to the original frames."""
    cells = {(encoding_of(row).label, row["precision"]): row["agreement"] for row in rows}
    cells |= {(ORIGINAL, precision): value for precision, value in on_originals.items()}
    by_size = sorted(rows, key=lambda row: row["bytes"])
    labels = (*dict.fromkeys(encoding_of(row).label for row in by_size), ORIGINAL)
    precisions = tuple(dict.fromkeys(row["precision"] for row in rows))
    return Heatmap(
        Axis("Precision", categories=precisions),
        Axis("", categories=labels),
        MEASURES["agreement"].title,
        [[cells.get((label, precision)) for precision in precisions] for label in labels],
        MEASURES["agreement"].format,
        higher_is_better=True,
    )


def agreement_against_size(rows: list[Record]) -> Plot:
    """A colour for each codec, and a marker for each precision."""
    series = [
        replace(
            one,
            name=f"{one.name} {precision}",
            variant=number,
            curves=[
                [replace(point, filled=True, label="") for point in curve] for curve in one.curves
            ],
        )
        for number, ((precision,), group) in enumerate(grouped(rows, ("precision",)).items())
        for one in tradeoff(group, "bytes", "agreement").series
    ]
    sizes = Axis.of("bytes", [row["bytes"] for row in rows])
    return Plot(sizes, Axis(MEASURES["agreement"].title), series)


def agreement_timeline(judgements: list[Judgement], codec: str, start: int) -> Timeline:
    scored = [(start + one.frame, one.agreement) for one in judgements if one.agreement is not None]
    frames, values = [frame for frame, _ in scored], [value for _, value in scored]
    return Timeline(
        Axis(MEASURES["agreement"].title), codec_colour(codec), frames, values, [], None
    )
