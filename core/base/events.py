"""What a study yields. The worker stores these; pages and commands only render them."""

from dataclasses import dataclass, field
from typing import Any

Record = dict[str, Any]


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
class Finding:
    """Something learned about the run as a whole, merged into its summary."""

    values: Record


Event = Progress | ItemStarted | ItemDone | Finding
