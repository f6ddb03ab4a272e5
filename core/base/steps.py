"""Work that tells how far it has come."""

from collections.abc import Callable, Generator
from typing import Any, TypeVar

Record = dict[str, Any]  # a JSON object on its way in or out

Result = TypeVar("Result")
Told = TypeVar("Told")
# Work that yields its share done and what it is doing.
Steps = Generator[tuple[float, str], None, Result]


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
