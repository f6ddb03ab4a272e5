"""The one table of studies and jobs. A row's parts are imported when they are first needed."""

from collections.abc import Iterator
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from .base.errors import FramegaugeError
from .base.options import Request
from .jobs.runner import JobRequest
from .reports.results import Results
from .runs.events import Attempt, Event
from .runs.spec import Spec
from .runs.store import Run, get_run, items_of

if TYPE_CHECKING:
    from .jobs.runner.spec import JobSpec


class Kind(NamedTuple):
    package: str
    # Within the package, each as module:name.
    plan: str  # checks a request, and returns its spec
    run: str  # yields the events of a spec and an attempt
    results: str  # a subclass of `Results`
    page: str  # that shows its runs

    def load(self, part: str) -> Any:
        return resolve_name(f"{self.package}.{part}")


RUNS_PAGE = "runs"  # for kinds without a page of their own
_STUDIES, _JOBS = f"{__package__}.studies", f"{__package__}.jobs"

KINDS = {
    "sweep": Kind(
        f"{_STUDIES}.compression", "plan:plan_sweep", "sweep:run", "results:SweepResults", "bench"
    ),
    "recommend": Kind(
        f"{_STUDIES}.compression",
        "plan:plan_recommend",
        "recommend:run",
        "results:RecommendResults",
        "bench",
    ),
    "quantize": Kind(
        f"{_STUDIES}.precision", "plan:plan", "study:run", "results:PrecisionResults", "models"
    ),
    "loaders": Kind(
        f"{_STUDIES}.loaders", "spec:plan", "study:run", "results:LoaderResults", "loaders"
    ),
    "transcode": Kind(
        f"{_JOBS}.transcode", "job:plan", "job:run", "job:TranscodeResults", RUNS_PAGE
    ),
    "extract": Kind(f"{_JOBS}.extract", "job:plan", "job:run", "job:ExtractResults", RUNS_PAGE),
    "sonar": Kind(f"{_JOBS}.sonar_yolo", "job:plan", "job:run", "job:SonarResults", RUNS_PAGE),
}


def plan(request: Request) -> Spec:
    """Refuses bad input, and downloads what is missing, before a run exists."""
    kind = KINDS[request.kind]
    spec: Spec = kind.load(kind.plan)(request)
    return spec


def plan_job(request: JobRequest, with_costs: bool) -> "JobSpec":
    kind = KINDS[request.kind]
    spec: JobSpec = kind.load(kind.plan)(request, with_costs)
    return spec


def events_of(run: Run, crashed_on: str | None = None) -> Iterator[Event]:
    kind, results = _kind_of(run), _results_type(run)
    attempt = Attempt(run.folder, items_of(run.id, results.row_type), crashed_on, run.summary)
    events: Iterator[Event] = kind.load(kind.run)(
        results.spec_type.model_validate(run.spec), attempt
    )
    return events


def results_of(run_id: str) -> Results[Any, Any]:
    run = get_run(run_id)
    return _results_type(run).of(run)


def page_of(run: Run) -> str:
    return KINDS[run.kind].page if run.kind in KINDS else RUNS_PAGE


def _kind_of(run: Run) -> Kind:
    if run.kind not in KINDS:
        raise FramegaugeError(
            f"Run {run.id} is of the kind {run.kind!r}, which this framegauge does not know. "
            "Upgrade framegauge."
        )
    return KINDS[run.kind]


def _results_type(run: Run) -> type[Results[Any, Any]]:
    kind = _kind_of(run)
    results: type[Results[Any, Any]] = kind.load(kind.results)
    return results
