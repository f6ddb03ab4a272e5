"""Does in the test's own process what the product starts processes for.

A new Python spends seconds on imports, and most checks do not care where the code ran. The same
code runs, on the same pickled arguments. Tests marked `processes` get the real thing.

This is the only module that knows how the product starts its processes.
"""

import io
import os
import pickle
import subprocess
import sys
import threading
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

import cv2

from framegauge.core import cli, worker
from framegauge.core.base import confinement, isolation
from framegauge.core.jobs.runner import maker, supervisor
from framegauge.core.runs import control, starting, store

_follow, _isolated = control.follow, isolation.isolated
_queued = set()
_is_on = False


@contextmanager
def without_processes():
    """A run then does nothing until it is followed, as commands and functions do at once."""
    launcher = SimpleNamespace(Popen=_queue, DEVNULL=subprocess.DEVNULL)
    with (
        mock.patch(f"{__name__}._is_on", True),
        mock.patch.object(control, "subprocess", launcher),
        mock.patch.object(supervisor, "_Maker", _Maker),
        mock.patch.object(worker, "faulthandler"),  # pytest has its own
    ):
        yield
    _queued.clear()


def run_command(command, cwd=None):
    """Answers as `subprocess.run` does."""
    out, err = io.StringIO(), io.StringIO()
    with _as_a_process(out, err), chdir(cwd or "."), mock.patch.object(sys, "argv", command):
        status = cli.main()
    return subprocess.CompletedProcess(command, status, out.getvalue(), err.getvalue())


@contextmanager
def confined_as_on(address):
    """What app.py does before each page; AppTest runs a page by itself."""
    confinement.confine_unless_loopback(address)
    try:
        yield
    finally:
        confinement.confine_unless_loopback("localhost")


@contextmanager
def _as_a_process(out, err):
    """With its own output, and leaving behind none of what the product sets for a process."""
    torch = sys.modules.get("torch")
    with ExitStack() as stack, mock.patch.dict(os.environ), mock.patch.object(starting, "gc"):
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        if torch:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
        with redirect_stdout(out), redirect_stderr(err):
            yield


def _queue(command, **_):
    _queued.add(command[-1])
    return SimpleNamespace(pid=None, wait=lambda: None)  # so that a cancel kills nobody


def _follow_here(run_id):
    if run_id in _queued:
        _queued.remove(run_id)
        log = (store.run_folder(run_id) / store.LOG).open("a", encoding="utf-8")
        with log, _as_a_process(log, log):
            worker.main(run_id)
    yield from _follow(run_id)


def _isolated_here(subject, function, *arguments):
    if not _is_on:
        return _isolated(subject, function, *arguments)
    function, arguments = _sent((function, arguments))
    return _sent(function(*arguments))


class _Maker:
    _turn = threading.Lock()  # an item expects to have its process to itself
    last_used = float("inf")

    def ask(self, make, draft, stall_seconds):
        with self._turn:
            return _sent(maker.made(pickle.loads(make), draft))

    def end(self):
        pass


def _sent(value):
    return pickle.loads(pickle.dumps(value))


def _replace_for_good(old, new):
    """Other modules import these by name, and some only in the middle of a test."""
    for name, module in list(sys.modules.items()):
        if name.startswith("framegauge.") and vars(module).get(old.__name__) is old:
            setattr(module, old.__name__, new)


_replace_for_good(_follow, _follow_here)
_replace_for_good(_isolated, _isolated_here)
