"""Each study and job as one Python function, which waits for its run and returns the rows."""

from collections import deque
from typing import TYPE_CHECKING

from . import kinds
from .base.errors import FramegaugeError
from .base.options import Request, with_options
from .jobs.action_lists import ListsRequest
from .jobs.extract import ExtractRequest
from .jobs.sonar_yolo import SonarRequest
from .jobs.transcode import TranscodeRequest
from .runs.control import cancel, follow, launch
from .studies.compression import RecommendRequest, SweepRequest
from .studies.loaders import LoadersRequest
from .studies.precision import QuantizeRequest

if TYPE_CHECKING:
    import pandas as pd


@with_options(SweepRequest)
def sweep(request: SweepRequest) -> "pd.DataFrame":
    """`framegauge sweep`, with its options as lists. `attrs` has the rest of the command's JSON."""
    return rows_when_done(request)


@with_options(RecommendRequest)
def recommend(request: RecommendRequest) -> "pd.DataFrame":
    """`framegauge recommend`: every row tried, with `best`, `nearest` and `command` in `attrs`."""
    return rows_when_done(request)


@with_options(QuantizeRequest)
def quantize(request: QuantizeRequest) -> "pd.DataFrame":
    """`framegauge quantize`: a row for each model and precision, with `verdict` in `attrs`."""
    return rows_when_done(request)


@with_options(LoadersRequest)
def loaders(request: LoadersRequest) -> "pd.DataFrame":
    """`framegauge loaders`: a row for each variant and setting; `best` and `code` in `attrs`."""
    return rows_when_done(request)


@with_options(TranscodeRequest)
def transcode(request: TranscodeRequest) -> "pd.DataFrame":
    """`framegauge transcode`: a row for each clip, with the counts in `attrs`."""
    return rows_when_done(request)


@with_options(SonarRequest)
def export_sonar(request: SonarRequest) -> "pd.DataFrame":
    """`framegauge sonar`: a row for each clip, with the counts in `attrs`."""
    return rows_when_done(request)


@with_options(ExtractRequest)
def extract(request: ExtractRequest) -> "pd.DataFrame":
    """`framegauge extract`: a row for each video, with the counts in `attrs`."""
    return rows_when_done(request)


@with_options(ListsRequest)
def lists(request: ListsRequest) -> "pd.DataFrame":
    """`framegauge lists`: a row for each list, with the clips that do not fit in `attrs`."""
    import pandas as pd  # slow to import

    from .jobs.action_lists.lists import write_lists

    record = write_lists(request).record()
    table = pd.DataFrame({"file": record["files"], "lines": record["lines"]})
    table.attrs.update(record.items())
    return table


def rows_when_done(request: Request) -> "pd.DataFrame":
    run_id = launch(kinds.plan(request))
    try:
        deque(follow(run_id), maxlen=0)
    except KeyboardInterrupt:
        cancel(run_id)
        raise
    results = kinds.results_of(run_id)
    if results.problem:
        raise (FramegaugeError if results.run.bad_input else RuntimeError)(results.problem)
    table = results.table()
    table.attrs = {key: value for key, value in results.record().items() if key != "rows"}
    return table
