"""A job's rows: one for each clip, and for any other file that failed."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...base.steps import Record
from ...base.text import human_bytes
from ...runs.rows import Measure, Row, column, samples


@dataclass(frozen=True, kw_only=True)
class ClipRow(Row):
    # fmt: off
    item: str = column()  # the output's name within the job's folder
    camera: str | None = column()
    status: str = column()
    error: str | None = column()
    skipped: bool = column()  # since it was there already
    path: str = column()
    frames: int | None = column(Measure("Frames", "", ",d", "Written.", brief="frames"))
    size: str | None = column()  # as it was asked for; None for the source's
    fast_decode: bool | None = column()
    stored_width: int | None = column()
    stored_height: int | None = column()
    source_bytes: int = column()
    bytes: int = column(Measure("Size", "bytes", ",.0f",
        "What the frames take on disk.", rank=-1, brief="size"))
    flow_frames: int | None = column(Measure("Flow pairs", "", ",d",
        "Of x and y pictures.", brief="flow pairs"))
    boxes: int | None = column(Measure("Boxes", "", ",d", "In the labels.", brief="boxes"))
    psnr: float | None = column(Measure("PSNR", "dB", ".1f",
        "The mean of the scored frames, against the source.", better="higher", brief="PSNR dB"))
    depth_rmse: float | None = column(Measure("Depth RMSE", "depth units", ".2f",
        "Where the source has a reading.", brief="depth RMSE"))
    scored_frames: int | None = column()  # those that psnr or depth_rmse is of
    train_size: str | None = column()  # at which they were scored, if not as stored
    notes: list[str] | None = column()
    seconds: float = column()
    # fmt: on
    source: str | None = samples("source", lambda: None)  # where names alone could clash
    readings: float | None = samples("readings", lambda: None)  # pixels in a mean depth map
    # Of a new or changed camera, by episode: what its statistics are made of.
    levels: dict[str, Record] | None = samples("levels", lambda: None)
    histograms: list[list[int]] | None = samples("histograms", lambda: None)  # of a new one
    cameras: list[Record] | None = samples("cameras", lambda: None)  # a data file's, as rows

    @property
    def label(self) -> str:
        return self.item

    @property
    def gist(self) -> str:
        return "skipped" if self.skipped else human_bytes(self.bytes)

    def known(self) -> Record:
        values = (self.record() | self.sample_record()).items()
        return {key: value for key, value in values if value is not None}


def of_each_camera(rows: Iterable[ClipRow]) -> list[ClipRow]:
    """A file that holds the images of several cameras counts as a row for each."""
    return [
        one
        for row in rows
        for one in [ClipRow.from_records(part, part) for part in row.cameras or ()] or [row]
    ]
