"""Hands freed memory back to the system."""

import ctypes
import sys


def release_memory() -> None:
    """glibc keeps freed memory that lies between blocks in use: after DETR, a gigabyte."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
