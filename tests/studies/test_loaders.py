import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image
from skimage import data

from framegauge.core import FramegaugeError, kinds, loaders
from framegauge.core.kinds import results_of
from framegauge.core.reports.exports import FORMATS, exported
from framegauge.core.studies.loaders import LoadersRequest
from framegauge.core.studies.loaders.rows import LoaderRow
from framegauge.core.studies.loaders.verdict import loaders_verdict

from clips import write_video
from reports import table_in, traces_in

QUICKLY = ["--rounds=3", "--batch-size=4"]


@pytest.fixture
def photos(tmp_path):
    root, cat = tmp_path / "it's photos", Image.fromarray(data.chelsea())
    for name in ("cats", "cups"):
        (root / name).mkdir(parents=True)
    cat.save(root / "cats/plain.jpg")
    cat.convert("L").save(root / "cats/grey.JPG", progressive=True)
    cat.convert("CMYK").save(root / "cats/cmyk.jpg")
    Image.fromarray(data.coffee()).save(root / "cups/png.jpg", "PNG")
    (root / "cups/cut.jpg").write_bytes((root / "cats/plain.jpg").read_bytes()[:5000])
    return root


def test_every_variant_on_awkward_photos_and_the_code_that_builds_it(cli, resnet, photos):
    result = cli("loaders", photos, "--workers=0", *QUICKLY)
    rows = {row["variant"]: row for row in result["rows"]}
    assert (rows.pop("video")["status"], "cut.jpg" in result["warnings"][0]) == (
        "unsupported",
        True,
    )
    assert [rows[name]["max_error"] for name in ("torchvision-pil", "exact")] == [0, 0]
    assert 0.98 < rows["fast"]["agreement"] == pytest.approx(rows["fast-uint8"]["agreement"]) != 1
    assert (
        rows["fast"]["bytes_per_batch"]
        == 4 * rows["fast-uint8"]["bytes_per_batch"]
        == 16 * 3 * 224**2
    )
    results, batches = results_of(result["run"]), {}
    (photos / "cups/cut.jpg").unlink()
    for name, row in rows.items():
        assert (
            0
            < row["images_per_second_low"]
            <= row["images_per_second"]
            <= row["images_per_second_high"]
        )
        assert min(row[f"{stage}_ms"] for stage in ("read", "decode", "resize", "normalize")) > 0
        exec(results.code_of(LoaderRow.from_records(row)), names := {"model": torch.nn.Identity()})
        ((images, labels),) = names["loader"]
        batches[name] = names["model"](images)
        assert labels.tolist() == [0, 0, 0, 1]
    for name, batch in batches.items():
        gaps = (batch - batches["torchvision-pil"]).abs() * 255 * 0.226
        assert gaps.mean() == pytest.approx(rows[name]["mean_error"], rel=0.05, abs=1e-3)
    for suffix in FORMATS:
        assert sum("exact" in cells for cells in table_in(exported(results, suffix), suffix)) == 1
    assert set(rows) <= {trace["name"] for trace in traces_in(exported(results, ".html"))}


@pytest.mark.slow
@pytest.mark.processes
def test_a_video_on_workers_and_instances(resnet, tmp_path, frames):
    video = write_video(tmp_path / "clip.mp4", frames)
    options = {"task": "train", "size": 32, "rounds": 3, "batch_size": 4}
    table = loaders(video, variant="exact,video", workers=1, instances="1,2", **options)
    assert table[["variant", "instances", "status"]].to_numpy().tolist() == [
        [name, count, "ok"] for count in (1, 2) for name in ("exact", "video")
    ]
    assert table["max_error"][0] == 0 < table["mean_error"][1] < 10


@pytest.mark.slow
def test_under_torchrun(resnet, program):
    command = [Path(sys.executable).with_name("torchrun"), "--nproc-per-node=2", "--no-python"]
    command += ["--standalone", "--local-addr=127.0.0.1", program, "loaders", "generated:64x48"]
    command += ["--variant=fast", "--workers=0", "--size=32", "--frames=4", "--json", *QUICKLY]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    (row,) = json.loads(done.stdout)["rows"]
    assert (row["instances"], row["status"]) == (2, "ok")


def test_the_verdict_prefers_faithful_and_admits_ties():
    def row(variant, rate, agreement):
        speeds = {"": rate, "_low": 0.9 * rate, "_high": 1.1 * rate}
        return LoaderRow(
            **{f"images_per_second{end}": speed for end, speed in speeds.items()},
            **dict.fromkeys(("read_ms", "resize_ms", "normalize_ms", "collate_ms"), 1),
            decode_ms=4,
            status="ok",
            max_error=0,
            variant=variant,
            agreement=agreement,
            workers=2,
            batch_size=8,
            instances=1,
            speedup=rate / 100,
            speedup_low=rate / 120,
            speedup_high=rate / 80,
        )

    rows = [row("torchvision-pil", 100, 1), row("exact", 105, 1), row("fast", 300, 0.9)]
    assert loaders_verdict(rows) == [
        "Use exact with 2 workers, batches of 8: 105 images a second, no clear gain over "
        "torchvision-pil, with the same tensors.",
        "Its slowest stage is decode, with 50% of the time. Within the noise it ties with "
        "torchvision-pil. fast is faster, but its agreement of 0.900 is below 0.98.",
    ]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("generated:1x1", {}, "needs sides"),
        ("generated", {"variant": "dali"}, "no variant"),
        ("generated", {"batch_size": 0}, "batch-size is 0"),
        ("nowhere", {}, "does not exist"),
    ],
)
def test_what_is_refused(source, options, cause):
    with pytest.raises(FramegaugeError, match=cause):
        kinds.plan(LoadersRequest(source, **options))
