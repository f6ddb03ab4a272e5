"""All code that the Loaders and Models pages hand out runs as it stands."""

import io
import shutil
import subprocess
import sys
import warnings
import zipfile
from contextlib import chdir
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from framegauge.core import loaders, quantize
from framegauge.core.kinds import results_of
from framegauge.core.models import export
from framegauge.core.models.graphs.usage import snippet_in
from framegauge.core.models.store.resolve import add_model
from framegauge.core.studies.loaders import TRANSFORMS, VARIANTS, spec

from clips import moving_frames, shared, write_images, write_video
from recordings import echoes, write_aris
from robots import parquet_of
from toy_models import encoder_model, marker_model, saved

FRAMES = moving_frames(6, 48, 32)


def photos(folder):
    root = write_images(folder / "it's \\ photos" / "cats", FRAMES).parent
    (root / "cats" / "a-broken.jpg").write_bytes(b"no")
    return root, {}


def parquet(folder):
    (folder / "part.parquet").write_bytes(parquet_of(FRAMES))
    return folder / "part.parquet", {}


SOURCES = {
    "generated": lambda _: ("generated:48x32", {}),
    "photos": photos,
    "zip": lambda at: (shutil.make_archive(at / "z", "zip", write_images(at / "z", FRAMES)), {}),
    "parquet": parquet,
    "video": lambda at: (write_video(at / 'my "clip".mp4', FRAMES), {}),
    "robot": lambda _: (shared("lerobot/v30_video"), {"episode": 1}),
    "sonar": lambda at: (write_aris(at / "a.aris", echoes(5, 24)), {"view": "polar"}),
}


def ran(code):
    """The names that it leaves."""
    with warnings.catch_warnings(action="ignore"):  # of a broken photo
        exec(code, names := {"__name__": "__main__"})
    return names


@pytest.fixture
def measure(monkeypatch):
    monkeypatch.setattr(spec, "_why_no_model", lambda _: "This test needs none.")

    def results(source, **options):
        brief = {"workers": 0, "batch_size": 4, "rounds": 3, "size": 16, "frames": 5}
        return results_of(loaders(source, variant="video", **brief, **options).attrs["run"])

    return results


@pytest.mark.parametrize("kind", SOURCES)
def test_every_loader_and_the_mix(kind, measure, tmp_path):
    source, options = SOURCES[kind](tmp_path)
    measured = measure(source, **options)
    for task, variant, batch_size in product(TRANSFORMS, VARIANTS, (2, 64)):
        results = replace(measured, spec=measured.spec.model_copy(update={"task": task}))
        row = replace(results.rows[0], variant=variant, batch_size=batch_size)
        names = ran(results.code_of(row))
        assert names["images"].shape[1:] == (3, 16, 16)
        assert names["images"].is_floating_point()
    if options:
        narrowed = ran(measured.command)["dataset"].source.spec
        assert narrowed.model_dump(include=set(options)) == options
    for mixup, count in ((0.4, 4), (0.0, 2)):
        assert ran(measured.mix_code(mixup, (0.6, 0.9), 0.0))["weights"].shape[1] == count


@pytest.mark.slow
def test_a_script_whose_workers_import_it(measure, tmp_path):
    results = measure(photos(tmp_path)[0])
    row = replace(results.rows[0], variant="torchvision-pil", workers=1, instances=2)
    (script := tmp_path / "train.py").write_text(results.code_of(row), encoding="utf-8")
    spawning = "import multiprocessing, runpy, sys; multiprocessing.set_start_method('spawn'); "
    command = [sys.executable, "-c", f"{spawning}runpy.run_path(sys.argv[1], run_name='__main__')"]
    done = subprocess.run([*command, script], capture_output=True, text=True, check=True)
    assert "3, 16, 16" in done.stdout


def test_the_usage_text_of_every_export_and_variant(folder, tmp_path):
    pose = add_model(saved(marker_model("rtmo"), tmp_path / "it's.onnx"), "my pose")
    add_model(saved(encoder_model(), tmp_path / "small.onnx"), "small", "features")
    zips = [
        export.zipped(export.shipped_files(pose, "it's.onnx", form=form)[0])
        for form in export.FORMATS
    ]
    paths = quantize("small", folder, runs=3, warm_up=0)["path"]
    zips += [export.zipped_variant(Path(path).parent, "small") for path in paths]
    for number, content in enumerate(zips):
        zipfile.ZipFile(io.BytesIO(content)).extractall(unpacked := tmp_path / str(number))
        (usage,) = unpacked.glob("*.usage.md")
        with chdir(unpacked):
            assert "value" in ran(snippet_in(usage.read_text(encoding="utf-8")))
