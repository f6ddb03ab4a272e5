import hashlib
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import psutil
import pytest

from framegauge.core.base.machine import usable_cores
from framegauge.core.metrics import contention
from framegauge.core.metrics.contention import IGNORE_BUSY, Watch, retimed, wait_until_quiet

from toy_models import finished

pytestmark = pytest.mark.notices_busy

CORES = usable_cores()
SPIN = "import time\nend = time.monotonic() + 0.4\nwhile time.monotonic() < end: pass"
WATCHED = """import time
from framegauge.core.metrics.contention import Watch
for _ in range(5):
    with Watch() as watch:
        end = time.monotonic() + 0.05
        while time.monotonic() < end: pass
    print(watch.was_busy)"""


def spin(seconds=0.05):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        hashlib.sha256(bytes(1 << 16))


def sleep():
    time.sleep(0.05)


def own_threads():
    with ThreadPoolExecutor(3 * CORES) as pool:
        list(pool.map(spin, [0.3] * 3 * CORES))


def own_children():
    for child in [subprocess.Popen([sys.executable, "-Sc", SPIN]) for _ in range(3 * CORES)]:
        child.wait()


def was_busy(work, *arguments):
    with Watch(*arguments) as watch:
        work()
    return watch.was_busy


def assert_no_alarm(alarm):
    """Other tests run beside this one, so only alarms after quiet probes are false."""
    if not alarm():
        return
    for _ in range(5):
        if not wait_until_quiet(CORES):
            pytest.skip("the machine is busy")
        if not alarm():
            return
    pytest.fail("a quiet machine counts as busy")


@pytest.fixture(params=["machine", "quota on an idle host", "sandbox that counts nothing"])
def system(request, monkeypatch):
    """What the system tells of idle cores."""
    core = psutil.cpu_times()
    if request.param.startswith("quota"):
        monkeypatch.setattr(contention, "cpu_quotas", lambda: [CORES])
        idle_host = lambda: [{"idle": time.monotonic()}] * 64 * CORES  # noqa: E731
        monkeypatch.setattr(contention, "_allowed_cores", idle_host)
    elif request.param.startswith("sandbox"):
        monkeypatch.setattr(psutil, "cpu_times", lambda percpu: [core] * CORES)


def test_busy_loops_are_noticed_in_a_twentieth_of_a_second(busy_loops, system):
    with busy_loops():
        alarms = [was_busy(work, threads) for work in (spin, sleep) for threads in (1, CORES)]
    assert alarms == [True] * 4


def test_a_quiet_end_does_not_hide_a_busy_start(busy_loops):
    with Watch() as watch:
        with busy_loops():
            spin(0.6)
        spin(1)
    assert watch.was_busy


def test_they_are_noticed_from_a_session_of_its_own_like_a_workers(busy_loops):
    command = [sys.executable, "-c", WATCHED]
    with busy_loops():
        printed = subprocess.check_output(command, start_new_session=True, text=True)
    assert printed.split() == ["True"] * 5


@pytest.mark.parametrize("work", [spin, sleep, own_threads, own_children])
def test_the_codes_own_work_is_no_alarm(work):
    assert_no_alarm(lambda: was_busy(work))


def test_waiting_is_no_alarm_on_any_system(system):
    assert_no_alarm(lambda: was_busy(sleep))


@pytest.mark.skipif(CORES < 2, reason="needs a spare core")
def test_work_on_other_cores_matters_only_to_code_that_needs_them(busy_loops):
    def alarm():
        with busy_loops(CORES - 1):
            assert was_busy(lambda: spin(0.3), CORES)
            return was_busy(lambda: spin(0.3))

    assert_no_alarm(alarm)


def test_partners_are_not_other_work(busy_loops):
    def alarm():
        with busy_loops() as partners:
            return was_busy(lambda: spin(0.3), CORES, partners)

    assert_no_alarm(alarm)


def timing_beside(loops, attempts):
    """A timing whose attempts run inside each of `loops` in turn, and later ones alone."""

    def timing():
        yield 0, "timing"
        with loops.pop() if loops else nullcontext():
            attempts.append(was_busy(spin))
        return len(attempts), attempts[-1]

    return timing


def test_a_timing_is_repeated_once_the_machine_is_quiet(busy_loops):
    def alarm():
        count, stayed_busy = finished(retimed(timing_beside([busy_loops()], attempts := [])))
        assert (attempts[0], count) == (True, len(attempts))
        return stayed_busy

    assert_no_alarm(alarm)


def test_it_is_not_repeated_while_the_machine_stays_busy(busy_loops, monkeypatch):
    with busy_loops():
        assert finished(retimed(timing_beside([], []))) == (1, True)
        monkeypatch.setenv(IGNORE_BUSY, "1")
        assert finished(retimed(timing_beside([], []))) == (1, False)
