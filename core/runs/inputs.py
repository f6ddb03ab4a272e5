"""Keeps a resumed study from mixing what it measured before with input that has changed since.

A study's findings describe each input as a table with a `fingerprint` of its content.
"""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..base.errors import FramegaugeError
from .events import Event, Finding
from .store import Run


class InputChangedError(FramegaugeError):
    def __init__(self, name: object) -> None:
        super().__init__(
            f"{name} has changed since this run began. Put it back and resume, or start a new run."
        )


def with_inputs_checked(run: Run, events: Iterator[Event]) -> Iterator[Event]:
    """Raises before a finding is stored whose fingerprint is not that of an earlier attempt."""
    for finding in _labels(run):
        _compare(run.summary, finding.values, run)
        yield finding
    for event in events:
        if isinstance(event, Finding):
            _compare(run.summary, event.values, run)
        yield event


def _labels(run: Run) -> list[Finding]:
    """Of any spec that names a file of `labels`."""
    if isinstance(path := run.spec.get("labels"), str):
        # If it cannot be read, the study says so.
        with suppress(OSError), Path(path).open("rb") as file:
            fingerprint = hashlib.file_digest(file, "sha256").hexdigest()
            return [Finding({"labels_file": {"path": path, "fingerprint": fingerprint}})]
    return []


def _compare(known: object, found: object, run: Run) -> None:
    if not (isinstance(known, Mapping) and isinstance(found, Mapping)):
        return
    old, new = known.get("fingerprint"), found.get("fingerprint")
    if isinstance(old, str) and isinstance(new, str) and old != new:
        raise InputChangedError(found.get("path") or run.spec.get("name", "The input"))
    for key, value in found.items():
        _compare(known.get(key), value, run)
