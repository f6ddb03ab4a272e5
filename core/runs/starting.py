"""A job starts three generations of processes, and most of that time goes to imports."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing() -> Iterator[None]:
    """What imports make stays for good, so searching it for garbage, now or at exit, is wasted."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
