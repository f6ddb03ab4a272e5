import os

import pytest

from framegauge.core.base import machine
from framegauge.core.jobs.runner import PoolOptions
from framegauge.core.jobs.runner.pools import pool_of

V1 = "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n0::/\n"


def v1(group, quota):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        (None, {}, 64),
        ("0::/\n", {}, 64),
        ("0::/\n", {"cpu.max": "max 100000"}, 64),
        ("0::/\n", {"cpu.max": "400000 100000"}, 4),
        ("0::/\n", {"cpu.max": "75000 50000"}, 2),
        ("0::/\n", {"cpu.max": "10000 100000"}, 1),
        ("0::/\n", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/a:b\n", {"pod/cpu.max": "300000 100000", "pod/a:b/cpu.max": "max 100000"}, 3),
        ("0::/pod/app\n", {"pod/cpu.max": "800000 100000", "pod/app/cpu.max": "200000 100000"}, 2),
        ("0::/ours\n", {"theirs/cpu.max": "100000 100000"}, 64),
        (V1, v1(".", "-1"), 64),
        (V1, v1(".", "600000"), 6),  # as a container sees it
        (V1, v1(".", "-1") | v1("docker/abc", "500000"), 5),  # as the host does
    ],
)
def test_workers_are_for_the_cpu_quota(groups, files, cores, tmp_path, monkeypatch):
    texts = {f"sys/fs/cgroup/{name}": f"{text}\n" for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    quotas = machine.cpu_quotas
    monkeypatch.setattr(machine, "cpu_quotas", lambda: quotas(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(64)), raising=False)
    assert pool_of(PoolOptions()).workers == machine.describe_machine()["cores"] == cores
