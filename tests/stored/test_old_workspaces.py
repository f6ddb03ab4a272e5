"""What a release stored opens whole in every later one. Never rewrite a zip here; add one."""

import json
import shutil
from pathlib import Path

import pytest

from framegauge.core import load_model, open_source
from framegauge.core.jobs.runner.output import made_in
from framegauge.core.kinds import results_of
from framegauge.core.reports.exports import FORMATS, exported
from framegauge.core.runs.store import list_runs
from framegauge.core.sources.library import list_datasets
from framegauge.core.studies.compression.measure.quality import compare_frames, load_errors
from framegauge.core.studies.compression.measure.reference import originals_of
from framegauge.core.video.stored import open_encoding

from reports import table_in


@pytest.mark.parametrize("name", ["v1.zip"])
def test_a_stored_workspace_opens_whole(name, home, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(name), tmp_path)
    stored = json.loads((tmp_path / "rows.json").read_text())
    assert {run.id: run.status for run in list_runs()} == dict.fromkeys(stored, "done")
    for run, rows in stored.items():
        results = results_of(run)
        for now, then in zip(results.plain_rows, rows, strict=True):
            assert {key: now[key] for key in then} | {"path": then["path"]} == then
        assert results.verdict
        for suffix in FORMATS:
            assert len(table_in(exported(results, suffix), suffix)) == len(rows)
        for path in [Path(row["path"]) for row in results.plain_rows if "crf" in row]:
            found = compare_frames(open_encoding(originals_of(path)), open_encoding(path))
            assert found["psnr"] == pytest.approx(load_errors(path)["psnr"], abs=0.1)
    upload, river = list_datasets()
    assert (upload.path.is_relative_to(home), river.kept["labels"].name) == (True, "river.json")
    assert load_model("means")(open_source("dataset:clip.mp4")[2]).shape == (48,)
    assert made_in(tmp_path / "frames", "extract", ["frames"])[1]["clip"][1:] == (True, (3,))
