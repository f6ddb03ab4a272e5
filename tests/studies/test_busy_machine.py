"""Beside real busy loops no timing decides, and a resumed run times again what was noisy."""

import pytest

from framegauge.core.kinds import results_of
from framegauge.core.metrics.contention import IGNORE_BUSY, TOO_NOISY
from framegauge.core.models.store.resolve import add_model
from framegauge.core.reports.exports import exported
from framegauge.core.runs import store

from toy_models import encoder_model, saved

pytestmark = pytest.mark.notices_busy


@pytest.fixture
def noisy_then_quiet(cli, busy_loops, monkeypatch):
    """Runs a command beside busy loops, and then resumes it. Returns the first JSON."""

    def run(*arguments):
        with busy_loops():
            noisy = cli(*arguments)
        assert (noisy["timing_trusted"], noisy["verdict"][0]) == (False, TOO_NOISY)
        results = results_of(noisy["run"])
        assert all(b"too noisy" in exported(results, suffix) for suffix in (".md", ".html"))
        assert [line[-1] for line in results.summary_table(brief=True).lines] == ["", "too noisy"]
        monkeypatch.setenv(IGNORE_BUSY, "1")
        store.update(noisy["run"], status="cancelled")
        quiet = cli("runs", "resume", noisy["run"])
        assert quiet["timing_trusted"] is True
        assert TOO_NOISY not in quiet["verdict"]
        return noisy

    return run


def test_quantize(noisy_then_quiet, folder, tmp_path):
    add_model(saved(encoder_model(), tmp_path / "small.onnx"), "small", "features")
    options = ["--precision=fp32,fp16", "--threads=1", "--runs=100000", "--seconds=0.1"]
    result = noisy_then_quiet("quantize", "--model=small", "--data", folder, *options)
    assert "keep FP32, unless size matters: FP16 is" in result["verdict"][1]


def test_loaders(noisy_then_quiet, resnet):
    options = ["--workers=0", "--size=32", "--frames=2", "--rounds=3", "--batch-size=4"]
    result = noisy_then_quiet(
        "loaders", "generated:64x48", "--variant=torchvision-pil,exact", *options
    )
    assert result["best"]["variant"] == "torchvision-pil"
    assert "T.Compose" in result["code"]
