"""Follows a run in the terminal and prints its results."""

import shlex
import time

import typer

from ..base.text import printable
from ..runs.control import cancel, follow
from ..runs.results import Results
from ..runs.store import items_of
from .output import QUIET_SECONDS, emit, note, progress_bar, say, show_table


def watch(run_id: str, as_json: bool) -> None:
    """Wait for the run, print it, and exit with its status."""
    try:
        _show_progress(run_id)
    except KeyboardInterrupt:
        cancel(run_id)
    results = Results.of(run_id)
    show_results(results, as_json)
    if results.problem:
        note(f"error: {results.problem}")
        if not results.run.bad_input:
            note(f"Go on with: framegauge runs resume {run_id}")
    if results.problem or any(row["status"] == "failed" for row in results.rows):
        raise typer.Exit(2 if results.run.bad_input else 1)


def _show_progress(run_id: str) -> None:
    seen, reported = len(items_of(run_id)), time.monotonic()
    kind = Results.of(run_id)
    note(f"Run {run_id}")
    with progress_bar() as bar:
        task = bar.add_task("", total=1)
        for run in follow(run_id):
            bar.update(task, completed=run.share_done, description=printable(run.activity))
            for item in items_of(run_id, skip=seen).values():
                for label, row in {kind.label(row): row for row in item.rows}.items():
                    bar.console.print(printable(f"  {label}: {kind.gist(row)}"), soft_wrap=True)
                seen += 1
            if bar.disable and run.is_active and time.monotonic() > reported + QUIET_SECONDS:
                note(f"{run.share_done:.0%} · {run.activity}")
                reported = time.monotonic()


def show_results(results: Results, as_json: bool) -> None:
    if as_json:
        emit(results.record())
        return
    say(f"Run {results.run.id} ({results.run.status}): {results.run.title}")
    for sentence in results.verdict:
        say(sentence)
    if results.command:
        print()
        for line in results.command.split("\n"):
            say(line)
    if results.recording:
        options, sentence = results.recording
        print()
        say(f"{sentence} {shlex.join(options)}".strip())
    if (table := results.summary_table(brief=True)).lines:
        print()
        show_table(*table)
    troubles = [row for row in results.rows if row["status"] != "ok"]
    remarks = [f"{row['status']}: {results.label(row)}: {row['error']}" for row in troubles]
    print()
    for remark in [*dict.fromkeys(remarks), *(f"note: {text}" for text in results.warnings)]:
        say(remark)
    if results.tables:
        print(f"\n{results.tables}")
