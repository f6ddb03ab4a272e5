"""What the pages show of a job that writes a dataset: its form, its dialog, and what it came to."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePosixPath

import streamlit as st

from framegauge.core import FramegaugeError
from framegauge.core.base.replacing import Confirm
from framegauge.core.base.steps import Record
from framegauge.core.jobs.runner import JobRequest, PoolOptions
from framegauge.core.jobs.runner.results import JobResults
from framegauge.core.jobs.runner.spec import Estimate, JobSpec
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.jobs.transcode.reading_code import reading_code
from framegauge.core.kinds import RUNS_PAGE, page_of, plan_job
from framegauge.core.reports.results import Results
from framegauge.core.runs.control import launch
from framegauge.core.runs.store import Run, failures_of, list_runs
from framegauge.core.sources.lerobot.source import LeRobotSource

from . import place, presses
from .answers import answer_card
from .datasets import as_choice
from .memory import fill, kept, recall, remember
from .messages import errors_shown, notes, page_text
from .runs import NEW, cached_results, run_heading
from .status import live_progress
from .widgets import code_block, described, option_input, optional_number, section
from .write_form import folder_field, folder_key, write_button

DIALOG = "write"  # the address's name for the dialog that is open, so that a reload keeps it
_MOST_FAILURES = 200


def job_form(form: str, label: str, usual: str, request: Callable[..., JobRequest]) -> None:
    """`request` gets the options of the pool, and `out`: the `usual` folder unless one is named.

    It is a `partial`, by which a question or an error is known to be of other settings.
    """
    request = partial(request, **_pool_inputs())
    folder, started, costs = folder_field(form, usual), f"{form}-started", f"{form}-costs"
    inputs = repr((request, folder))

    def start(out: Path, confirm: Confirm) -> None:
        asked = repr((request, out))
        running = [run for run in list_runs() if run.is_active and run.spec.get("out") == str(out)]
        if running and asked != st.session_state.get(started):  # else it is a second press
            raise FramegaugeError(f"A job is still writing to {out}. Wait for it, or cancel it.")
        if running:
            remember(_job_key(form), running[0].id)
            return
        spec = plan_job(request(out=out), with_costs=False)
        if spec.replaces:
            confirm(spec.replaces)
        st.session_state.update({started: asked, costs: ("", None)})
        remember(_job_key(form), launch(spec))

    def estimate_button() -> None:
        if spec := presses.action(
            "Estimate",
            f"{form}-estimate",
            lambda: plan_job(request(out=folder), with_costs=True),
            doing="Trying a sample…",
            inputs=inputs,
            icon=":material/timer:",
        ):
            st.session_state[costs] = inputs, spec

    style: Record = {"doing": "Checking the data…", "icon": ":material/play_arrow:"}
    write_button(form, label, folder, start, request, others=estimate_button, **style)
    estimated, spec = st.session_state.get(costs, ("", None))
    if estimated == inputs:
        _costs(spec)


def recording_fields(form: str, rate: str | None, own_task: str | None) -> Record:
    """What a robot recording may not state. `rate` is the placeholder; None omits that field."""
    options = {}
    if rate:
        about = "Frames a second, as it was recorded. A LeRobot dataset has to state it."
        keywords: Record = kept(f"{form}-fps") | {"placeholder": rate, "help": about, "width": 150}
        options["fps"] = st.text_input("Frame rate", **keywords)
    usual = "the recording's own" if own_task else "none; such as Push the block onto the target"
    options["task"] = st.text_input(
        "Task in words", placeholder=usual, **described(TranscodeRequest, "task", f"{form}-task")
    )
    return {name: text.strip() or None for name, text in options.items()}


def _job_key(form: str) -> str:
    return f"{form}-job"


def _costs(spec: JobSpec) -> None:
    st.info("  \n".join(map(page_text, spec.costs)), icon=":material/timer:")
    notes([*spec.warnings, *filter(None, [spec.replaces])])


def _pool_inputs() -> Record:
    pool: Record = {}
    usual = PoolOptions().values(PoolOptions)
    with section("Workers", "workers", lambda: pool != usual), st.container(horizontal=True):
        pool["workers"] = optional_number(
            "At once", "job-workers", None, min_value=1, step=1, placeholder="all cores"
        )
        scheduler = st.text_input(
            "Dask scheduler",
            placeholder="this machine",
            **described(PoolOptions, "scheduler", "job-scheduler"),
        )
        pool["scheduler"] = scheduler.strip() or None
        pool["stall_seconds"] = option_input(
            PoolOptions, "stall_seconds", "Patience, s", "job-stall_seconds", step=60.0, format="%g"
        )
    return pool


def fill_job_form(form: str, request: JobRequest, out: object) -> None:
    """With what every job has. Its dialog then shows the form, and not an earlier job."""
    pool = request.values(PoolOptions) | {"scheduler": request.scheduler or ""}
    fill({f"job-{name}": value for name, value in pool.items()} | {folder_key(form): str(out)})
    _leave_job(form)


def _leave_job(form: str) -> None:
    presses.forget_all()  # a second press of the form's button, which the job has hidden
    remember(_job_key(form), None)


def jobs_on(path: Path, kind: str) -> list[Run]:
    """Those that read it, the newest first."""

    def reads(run: Run) -> bool:
        sources = run.spec.get("recordings") or [run.spec.get("source", {})]
        return any(one.get("location") == str(path) for one in sources)

    return [run for run in list_runs() if run.kind == kind and reads(run)]


def dialog_button(
    label: str,
    name: str,
    title: str,
    draw: Callable[[], None],
    icon: str,
    on_toggle: Callable[[bool], None] | None = None,
) -> None:
    def contents() -> None:
        with errors_shown():
            draw()

    def toggle(is_open: bool = False) -> None:
        presses.forget_all()
        place.move(**{DIALOG: name if is_open else None})
        if on_toggle:
            on_toggle(is_open)

    st.button(label, key=f"{DIALOG}-{name}", icon=icon, on_click=toggle, args=(True,))
    if place.one_of(DIALOG) == name:
        st.dialog(title, width=840, on_dismiss=toggle)(contents)()


def job_dialog_button(
    label: str, name: str, title: str, draw: Callable[[], None], form: str, earlier: list[Run]
) -> None:
    """The dialog shows a job in place of its form, until the user has seen how that ended."""

    def job() -> Run | None:
        return next((run for run in list_runs() if run.id == recall(_job_key(form))), None)

    def toggled(is_open: bool) -> None:
        if is_open and active:
            remember(_job_key(form), active.id)
        elif not is_open and (run := job()) and not run.is_active:
            _leave_job(form)

    def contents() -> None:
        if (run := job()) is None:
            draw()
            return
        with job_card(run):
            back = partial(_leave_job, form)
            st.button("Back to the form", icon=":material/arrow_back:", on_click=back)

    if active := next((run for run in (job(), *earlier) if run and run.is_active), None):
        label += " :blue-badge[running]"
        if place.one_of(DIALOG) != name:
            _redraw_when_ended(active.id)
    dialog_button(label, name, title, contents, ":material/drive_file_move:", toggled)


@st.fragment(run_every=2)
def _redraw_when_ended(run_id: str) -> None:
    if not any(run.id == run_id and run.is_active for run in list_runs()):
        st.rerun()


def job_card(run: Run) -> st.delta_generator.DeltaGenerator:
    """Returns the row of buttons for what comes next."""
    run_heading(run, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"))
    run_state(run)
    if (run.kind, run.status) == ("transcode", "done") and (size := run.spec.get("train_size")):
        st.caption("Train from it:")
        out = run.spec["out"]
        code_block(reading_code(out, LeRobotSource.accepts(Path(out)), size))
    with (row := st.container(horizontal=True, key=f"presses-{run.id}")):
        add = partial(presses.action, work=lambda: as_choice(run.spec["out"]), doing="Opening it…")
        if run.status != "done" or not run.summary.get("written_bytes", 1):
            return row
        if run.kind == "transcode" and (
            copy := add(
                f"Open the {'dataset' if run.spec.get('is_recording') else 'copy'}",
                f"open-{run.id}",
                icon=":material/video_library:",
            )
        ):
            place.go_to("datasets", dataset=copy)
        if run.spec.get("recipe", {}).get("zip") is False and (
            frames := add("Find the fastest loader for them", run.id, icon=":material/speed:")
        ):
            place.go_to("loaders", dataset=frames, run=NEW)
    return row


def run_state(run: Run) -> None:
    """Its progress or its error; and for a kind without a page of its own, what it came to."""
    has_page = page_of(run) != RUNS_PAGE
    if run.is_active:
        live_progress(run, redraw_on_rows=False)
        if estimate := run.spec.get("estimate"):
            st.caption(page_text(str(Estimate(**estimate))))
        if not has_page:
            st.fragment(_failures, run_every=2)(run.id)
        return
    if run.error and (run.damage or not run.is_job):  # a job's headline has it
        st.caption(page_text(run.error))
    if has_page or run.damage:
        return
    with errors_shown():
        results = cached_results(run, Results)
        if headline := results.headline:
            answer_card(headline, run.id)
        if more := results.remarks if isinstance(results, JobResults) else results.verdict[1:]:
            st.markdown("  \n".join(map(page_text, more)))
        _failures(run.id)
        notes(results.warnings)


def _failures(run_id: str) -> None:
    failures = failures_of(run_id, _MOST_FAILURES)
    if len(failures) > 3:
        table = {"Failed": list(failures), "Why": list(failures.values())}
        st.dataframe(table, hide_index=True, height=180)
        if len(failures) == _MOST_FAILURES:
            st.caption(f"These are the first {_MOST_FAILURES}. Export has them all.")
    elif failures:
        lines = (
            page_text(why if PurePosixPath(item).stem in why else f"{item}: {why}")
            for item, why in failures.items()
        )
        st.markdown("  \n".join(f":red[:material/error:] {line}" for line in lines))
