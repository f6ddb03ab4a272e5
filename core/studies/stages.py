"""Steps that studies share, each reporting its progress as a part of the whole."""

from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..base.events import Event, Finding, ItemDone, ItemStarted, Progress
from ..video.encoding import Encoding
from .measuring import item_key, measure
from .reference import Reference, prepare_reference
from .specs import Protocol, Subject


@dataclass(frozen=True)
class Bench:
    """Where a study works, and what an earlier attempt at it finished."""

    folder: Path
    finished: Mapping[str, ItemDone]
    crashed_on: str | None = None  # the item during which native code took the last worker down


# From the share of a step that is done, and a message, to progress in the whole study.
Report = Callable[[float, str], Progress]


def prepared(
    subject: Subject, number: int, bench: Bench, report: Report
) -> Generator[Event, None, Reference]:
    folder = bench.folder / f"source-{number}"
    for share in prepare_reference(subject.source, subject.name, folder):
        yield report(share, f"Reading {subject.name} and saving the PNG baseline")
    reference = Reference(folder)
    yield Finding({"sources": {subject.name: reference.facts}})
    return reference


def measured(
    reference: Reference, encoding: Encoding, protocol: Protocol, bench: Bench, report: Report
) -> Generator[Event, None, ItemDone]:
    key = item_key(reference, encoding)
    if done := bench.finished.get(key):
        return done
    yield ItemStarted(key)
    stages = measure(reference, encoding, protocol, crashed=key == bench.crashed_on)
    while True:
        try:
            share, stage = next(stages)
        except StopIteration as end:
            item: ItemDone = end.value
            yield item
            return item
        yield report(share, f"{encoding.label}: {stage}")
