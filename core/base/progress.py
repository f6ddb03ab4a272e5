"""Signs of life from long work that writes nothing, such as indexing a video."""

from collections.abc import Callable

listeners: list[Callable[[], None]] = []


def advance() -> None:
    for listener in listeners:
        listener()
