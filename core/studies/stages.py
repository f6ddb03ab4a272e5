"""Steps that studies share, each reporting its progress as a part of the whole."""

import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..base.events import (
    Event,
    Finding,
    ItemDone,
    ItemStarted,
    Progress,
    Record,
    Result,
    Steps,
    part,
    relayed,
)
from ..video.encoding import Encoding
from .measuring import item_key, measure
from .reference import Reference, prepare_reference
from .specs import Judging, Protocol, Subject

if TYPE_CHECKING:
    from .judging import Judge

_REPORT_SECONDS = 0.3


@dataclass(frozen=True)
class Bench:
    """Where a study works, and what an earlier attempt at it finished."""

    folder: Path
    finished: Mapping[str, ItemDone]
    crashed_on: str | None = None  # the item during which native code took the last worker down
    summary: Record = field(default_factory=dict)


# From the share of a step that is done, and a message, to progress in the whole study.
Report = Callable[[float, str], Progress]


def reported(steps: Steps[Result], report: Report) -> Generator[Event, None, Result]:
    """As progress events, at most a few a second: each is a write to the store."""
    last, stage = 0.0, ""

    def throttled(share: float, message: str) -> Event | None:
        nonlocal last, stage
        if message[:8] == stage and time.monotonic() <= last + _REPORT_SECONDS:
            return None
        last, stage = time.monotonic(), message[:8]  # its start names the stage
        return report(share, message)

    return relayed(steps, throttled)


def prepared(
    subject: Subject, number: int, bench: Bench, report: Report
) -> Generator[Event, None, Reference]:
    folder = bench.folder / f"source-{number}"
    for share in prepare_reference(subject, folder):
        yield report(share, f"Reading {subject.name} and saving the PNG baseline")
    reference = Reference(folder)
    yield Finding({"sources": {subject.name: reference.facts}})
    return reference


def seated(
    judging: Judging | None, reference: Reference, bench: Bench, report: Report
) -> Generator[Event, None, "Judge | None"]:
    """The model, if there is one, once it has seen the original frames."""
    if judging is None:
        return None
    from .judging import Judge  # ONNX Runtime is slow to import

    judge = Judge(judging, reference, bench.folder)
    findings = yield from reported(judge.prepare(), report)
    yield Finding({"judged": {reference.facts["name"]: findings}})
    return judge


def measured(
    reference: Reference,
    encoding: Encoding,
    protocol: Protocol,
    judge: "Judge | None",
    bench: Bench,
    report: Report,
) -> Generator[Event, None, ItemDone]:
    key = item_key(reference, encoding)
    if done := bench.finished.get(key):
        return done
    yield ItemStarted(key)
    label = f"{encoding.label}: "
    steps = measure(reference, encoding, protocol, crashed=key == bench.crashed_on)
    item = yield from reported(part(steps, 0, 0.5 if judge else 1, label), report)
    if judge:
        item = yield from reported(part(judge.judged(item), 0.5, 1, label), report)
    yield item
    return item
