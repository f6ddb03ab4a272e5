import io
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, open_source
from framegauge.core.models.overlay import png_of
from framegauge.core.sources import hub as hub_source

from clips import moving_frames

FRAMES = moving_frames(30, 24, 16)


def parquet_of(frames, group_rows=7):
    """As the datasets library writes an image column."""
    images = [{"bytes": png_of(frame), "path": None} for frame in frames]
    content = io.BytesIO()
    pq.write_table(pa.table({"image_id": range(len(images)), "image": images}), content, group_rows)
    return content.getvalue()


@settings(max_examples=25)
@given(
    st.integers(1, 30), st.integers(1, 29), st.lists(st.integers(0, 29), min_size=1, max_size=12)
)
def test_any_rows_in_any_order(tmp_path, group_rows, split, asked):
    (tmp_path / "part-2.parquet").write_bytes(parquet_of(FRAMES[:split], group_rows))
    (tmp_path / "part-10.parquet").write_bytes(parquet_of(FRAMES[split:], group_rows))
    with open_source(tmp_path) as source:
        assert np.array_equal(source.read(asked), FRAMES[asked])
        assert np.array_equal(pickle.loads(pickle.dumps(source))[asked[0]], FRAMES[asked[0]])


def test_files_without_images_are_refused_by_name(tmp_path):
    path = tmp_path / "table.parquet"
    pq.write_table(pa.table({"action": [1.0]}), path)
    with pytest.raises(
        FramegaugeError, match=r"table\.parquet has no column of images, only action"
    ):
        open_source(path)
    path.write_bytes(parquet_of(FRAMES)[:-9])
    with pytest.raises(FramegaugeError, match=r"table\.parquet is cut off"):
        open_source(path)


def test_a_hub_dataset_is_downloaded_once(hub, cli, monkeypatch):
    shards = {"train-0": FRAMES[:10], "train-1": FRAMES[10:25], "test-0": FRAMES[25:]}
    for name, frames in shards.items():
        hub.files[f"/datasets/some/photos/resolve/main/data/{name}.parquet"] = parquet_of(frames)
    facts = cli("inspect", "hf:some/photos")
    assert (facts["name"], facts["kind"], facts["frames"]) == ("hf:some/photos", "parquet", 25)
    hub.asked.clear()
    assert np.array_equal(open_source("hf:some/photos")[12], FRAMES[12])
    assert hub.asked == []
    assert np.array_equal(open_source("hf:some/photos:test")[:], FRAMES[25:])
    monkeypatch.setattr(hub_source, "_MOST_BYTES", 1)
    assert "first 1 of some/photos's 2 files" in open_source("hf:some/photos:train").warnings[0]
    assert "no parquet files of val" in cli("inspect", "hf:some/photos:val", status=2)["error"]
    assert "no dataset some/other" in cli("inspect", "hf:some/other", status=2)["error"]
    assert "not of the form" in cli("inspect", "hf:../up", status=2)["error"]
