"""Calls a function in a process of its own, so that a crash in native code ends only that."""

import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from .errors import FramegaugeError

Result = TypeVar("Result")


def isolated(subject: str, function: Callable[..., Result], *arguments: Any) -> Result:
    """`subject` is blamed for a crash. Only our own objects are pickled, never a user's file."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder, "answer")
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(answer)],
            input=pickle.dumps((function, arguments)),
            capture_output=True,
        )
        if child.returncode or not answer.exists():
            last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            cause = signal.strsignal(-child.returncode) if child.returncode < 0 else last_words
            raise FramegaugeError(f"{subject} crashed the process that ran it ({cause}).")
        result: Result | FramegaugeError = pickle.loads(answer.read_bytes())
    if isinstance(result, FramegaugeError):
        raise result
    return result


def _serve(answer: Path) -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except FramegaugeError as error:
        result = error
    answer.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
