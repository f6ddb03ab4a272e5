import time
from dataclasses import dataclass

from framegauge.core import open_source
from framegauge.core.reports.results import Results
from framegauge.core.runs.events import ItemDone, Progress
from framegauge.core.runs.rows import OK, Measure, Row, column
from framegauge.core.runs.spec import Spec
from framegauge.core.sources.opening import open_spec
from framegauge.core.sources.options import Selection
from framegauge.core.sources.source import SourceSpec


class BrightnessSpec(Spec):
    kind: str = "brightness"
    source: SourceSpec
    gain: float

    @property
    def title(self):
        return "brightness"


@dataclass(frozen=True, kw_only=True)
class FrameRow(Row):
    frame: int = column()
    mean: float = column(Measure("Brightness", "levels", ".1f", "The mean of all channels."))
    measured_at: float = column()

    @property
    def label(self):
        return f"frame {self.frame}"

    @property
    def gist(self):
        return f"{self.mean:.0f} levels"


class BrightnessResults(Results):
    spec_type, row_type = BrightnessSpec, FrameRow

    @property
    def verdict(self):
        return [f"The brightest is {row.label}." for row in sorted(self.rows, key=_mean)[-1:]]


def _mean(row):
    return row.mean


def plan(request):
    with open_source(request.source, **request.values(Selection)) as source:
        return BrightnessSpec(source=source.spec, gain=request.gain)


def run(spec, attempt):
    with open_spec(spec.source) as source:
        for number in range(len(source)):
            if str(number) not in attempt.finished:
                yield Progress(number, len(source), "Reading")
                mean = spec.gain * float(source[number].mean())
                row = FrameRow(status=OK, frame=number, mean=mean, measured_at=time.time())
                yield ItemDone(str(number), [row])
