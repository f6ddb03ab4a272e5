"""`framegauge runs …`."""

from typing import Annotated

import typer

from ..base.paths import user_path
from ..base.steps import Record
from ..base.text import human_bytes
from ..base.workspace import disk_bytes
from .command import Json
from .output import emit, note, say, show_table

RunId = Annotated[str, typer.Argument(metavar="ID", help="As in `runs list`.")]

app = typer.Typer(help="List, show, resume, cancel, export and delete runs.")


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the workspace's runs, newest first."""
    from ..runs.store import list_runs

    found = list_runs()
    runs: list[Record] = [run.record() | {"disk_bytes": disk_bytes(run.folder)} for run in found]
    if as_json:
        emit({"runs": runs})
    elif not runs:
        say("No runs yet. Try: framegauge sweep sample:tabletop")
    else:
        columns = ("run", "status", "created", "title")
        lines = ([*(run[key] for key in columns), human_bytes(run["disk_bytes"])] for run in runs)
        show_table([*columns, "disk"], lines, text_columns=len(columns))
    for damage in filter(None, (run.damage for run in found)):
        note(f"note: {damage}")


@app.command()
def show(
    run_id: RunId,
    every_row: Annotated[bool, typer.Option("--all", help="List every row.")] = False,
    as_json: Json = False,
) -> None:
    """Show what a run has come to so far."""
    from ..kinds import results_of
    from .watching import show_results

    results = results_of(run_id)
    show_results(results, as_json, brief=not every_row)
    if results.problem and not as_json:
        say(results.problem)


@app.command()
def resume(run_id: RunId, as_json: Json = False) -> None:
    """Finish an interrupted, cancelled or failed run, keeping the rows that it has."""
    from ..kinds import results_of
    from ..runs import control
    from .watching import watch

    results_of(run_id)  # a damaged run is refused before it gets a worker
    control.resume(run_id)
    watch(run_id, as_json)


@app.command()
def cancel(run_id: RunId, as_json: Json = False) -> None:
    """Stop a run. Its finished rows stay."""
    from ..kinds import results_of
    from ..runs import control

    control.cancel(run_id)
    results = results_of(run_id)
    emit(results.record()) if as_json else say(f"Run {run_id} is {results.run.status}.")


@app.command()
def delete(run_id: RunId, as_json: Json = False) -> None:
    """Delete a run and its files, stopping it first."""
    from ..runs import control

    control.delete(run_id)
    emit({"run": run_id, "deleted": True}) if as_json else say(f"Deleted run {run_id}.")


@app.command()
def export(
    run_id: RunId,
    out: Annotated[str, typer.Option(metavar="FILE", help="Ending in .csv, .json, .md or .html.")],
    as_json: Json = False,
) -> None:
    """Write a run as a table, or as one self-contained report."""
    from ..kinds import results_of
    from ..reports.exports import export_to

    results, path = results_of(run_id), user_path(out)
    export_to(results, path)
    record = {"run": run_id, "status": results.run.status, "files": [str(path)]}
    emit(record | {"rows": results.plain_rows}) if as_json else say(f"Wrote {path}")
