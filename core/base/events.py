"""What a study yields. The worker stores these; pages and commands only render them."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, TypeVar

Record = dict[str, Any]

Result = TypeVar("Result")
Told = TypeVar("Told")
# Work that yields its share done and what it is doing.
Steps = Generator[tuple[float, str], None, Result]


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
    rows: list[Record]
    # Beside each row, the raw samples that its plots need.
    samples: list[Record] = field(default_factory=list)


@dataclass(frozen=True)
class Batch:
    """Items of a job that does several at once. Only when it `is_idle` may others take a turn."""

    items: list[ItemDone]
    is_idle: bool


@dataclass(frozen=True)
class Finding:
    """Something learned about the run as a whole, merged into its summary."""

    values: Record


Event = Progress | ItemStarted | ItemDone | Batch | Finding


def relayed(
    steps: Steps[Result], retell: Callable[[float, str], Told | None]
) -> Generator[Told, None, Result]:
    """The same work, with each report retold, or dropped if that gives None."""
    while True:
        try:
            share, message = next(steps)
        except StopIteration as finished:
            result: Result = finished.value
            return result
        if (told := retell(share, message)) is not None:
            yield told


def part(steps: Steps[Result], start: float, end: float, label: str = "") -> Steps[Result]:
    """The same work, as a stretch of something longer."""
    return relayed(steps, lambda share, message: (start + share * (end - start), label + message))


def stretch(number: int, count: int, start: float = 0, end: float = 1) -> tuple[float, float]:
    """Where one of `count` equal parts begins and ends."""
    return start + (end - start) * number / count, start + (end - start) * (number + 1) / count
