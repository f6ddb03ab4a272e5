import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, open_source

from clips import moving_frames
from robots import parquet_of

FRAMES = moving_frames(30, 24, 16)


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
