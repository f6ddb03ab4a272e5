"""What a run yields. The worker stores these; pages and commands only render them."""

import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic

from ..base.steps import Record, Result, Steps, relayed
from .rows import AnyRow, Row

_REPORT_SECONDS = 0.3


@dataclass(frozen=True)
class Progress:
    """`done` and `total` are in any unit that is roughly proportional to time."""

    done: float
    total: float
    message: str


@dataclass(frozen=True)
class ItemStarted:
    item: str


@dataclass(frozen=True)
class ItemDone:
    """One resumable piece of work and all its rows. A repeated `item` replaces the earlier."""

    item: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Batch:
    """Items of a job that does several at once. Only when it `is_idle` may others take a turn."""

    items: list[ItemDone]
    is_idle: bool


@dataclass(frozen=True)
class Finding:
    """Something learned about the run as a whole, merged into its summary."""

    values: Mapping[str, object]


Event = Progress | ItemStarted | ItemDone | Batch | Finding
# From the share of a step that is done, and a message, to progress in the whole run.
Report = Callable[[float, str], Progress]


@dataclass(frozen=True)
class Attempt(Generic[AnyRow]):
    """Where a run works, and what earlier attempts at it finished."""

    folder: Path
    finished: Mapping[str, list[AnyRow]]  # by item
    crashed_on: str | None = None  # the item during which native code took the last worker down
    summary: Record = field(default_factory=dict)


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
