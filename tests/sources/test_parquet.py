import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, open_source, transcode
from framegauge.core.pipeline import ImageDataset

from clips import moving_frames, write_images, write_video
from robots import parquet_of, png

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


def write_table(path, labels, names=None, column="label", **others):
    """With `names`, as the datasets library stores a ClassLabel."""
    images = [{"bytes": png(frame), "path": None} for frame in FRAMES[: len(labels)]]
    table = pa.table({"image": images, column: labels, **others})
    features = {"image": {"_type": "Image"}, column: {"names": names, "_type": "ClassLabel"}}
    if names:
        stated = json.dumps({"info": {"features": features}})
        table = table.replace_schema_metadata({"huggingface": stated})
    pq.write_table(table, path, 2)
    return path


@pytest.mark.parametrize(
    ("labels", "names", "column", "expected"),
    [
        ([2, 0, -1], ["z", "y", "x", "w"], "label", (["z", "y", "x", "w"], [2, 0, -1])),
        ([1, 0], ["b", "a"], "fine_label", (["b", "a"], [1, 0])),
        ([3, None, 1], None, "labels", (["0", "1", "2", "3"], [3, -1, 1])),
        ([1.0, float("nan")], None, "label", (["0", "1"], [1, -1])),
        ([True, False], None, "Label", (["0", "1"], [1, 0])),
        (["dog", "cat", None, ""], None, "label", (["cat", "dog"], [1, 0, -1, -1])),
        (pa.array(["dog", "cat"]).dictionary_encode(), None, "label", (["cat", "dog"], [1, 0])),
        ([5, 7], None, "width", (["a.parquet"], [0, 0])),
    ],
)
def test_labels_and_their_names(tmp_path, labels, names, column, expected):
    path = write_table(tmp_path / "a.parquet", labels, names, column)
    assert open_source(path).classes() == expected
    assert open_source(path, start=1, frames=1).classes() == (expected[0], expected[1][1:2])


def test_labels_of_several_files_are_matched_by_name(tmp_path):
    (root := tmp_path / "set").mkdir()
    write_table(root / "part-2.parquet", [1, 0], ["dog", "cat"])
    write_table(root / "part-10.parquet", [0, -1, 2, 1], ["cat", "dog", "ant"])
    write_table(root / "part-11.parquet", [0], column="width")
    pq.write_table(pa.table({"rows": [7]}), root / "summary.parquet")
    with pytest.warns(UserWarning, match=r"no label, such as .*part-10\.parquet#1"):
        dataset = ImageDataset(root, bytes)
    assert (dataset.classes, dataset.labels) == (["dog", "cat", "ant"], [1, 0, 1, 2, 0])
    assert dataset[3] == (png(FRAMES[2]), 2)
    assert "summary.parquet: not read" in dataset.source.warnings[0]


def test_labels_that_are_no_classes_are_never_silent(tmp_path):
    with pytest.warns(UserWarning, match="every label is −1"):
        dataset = ImageDataset(write_table(tmp_path / "a.parquet", [-1, -1], ["cat"]), len)
    assert dataset.labels == [-1, -1]
    with pytest.warns(UserWarning, match="holds no single classes"):
        ImageDataset(write_table(tmp_path / "b.parquet", [[1, 2], [3]]), len)
    with pytest.raises(FramegaugeError, match=r"c\.parquet#1 has the label 2, but only 2"):
        ImageDataset(write_table(tmp_path / "c.parquet", [0, 2], ["cat", "dog"]), len)


def test_only_a_column_of_episodes_parts_the_rows(tmp_path):
    (root := tmp_path / "set").mkdir()
    for name in "ab":
        write_table(root / f"{name}.parquet", [0, 0, 0])
    assert open_source(root).episode_of(4) == (0, range(6))
    path = write_table(tmp_path / "robot.parquet", [0, 0, 1], column="episode_index")
    assert open_source(path).episode_of(2) == (1, range(2, 3))


@pytest.mark.parametrize("extra", [["a"], [b"\x01\x02"], [{"bytes": None, "path": "a.png"}]])
def test_a_table_beside_images_or_videos_does_not_hide_them(tmp_path, extra):
    for name in ("cat", "dog"):
        write_images(tmp_path / "images" / name, FRAMES[:2])
    (tmp_path / "videos").mkdir()
    write_video(tmp_path / "videos/a.mp4", FRAMES[:3])
    for name in ("images/metadata", "videos/labels"):
        pq.write_table(pa.table({"label": [1], "extra": extra}), tmp_path / f"{name}.parquet")
    assert open_source(tmp_path / "images").classes() == (["cat", "dog"], [0, 0, 1, 1])
    assert len(open_source(tmp_path / "videos")) == 3
    transcode(tmp_path / "videos", tmp_path / "out", codec="ffv1")
    assert sorted(path.name for path in tmp_path.glob("out/[!.]*")) == ["a.mkv", "labels.parquet"]


def test_numbers_saved_as_text_stay_those_numbers(tmp_path):
    (tmp_path / "data").mkdir()  # as in a clone from the hub
    write_table(tmp_path / "data/train.parquet", [str(number) for number in range(12)])
    assert ImageDataset(tmp_path, len).labels == list(range(12))


def test_labels_that_are_not_read_are_named(tmp_path):
    write_table(tmp_path / "a.parquet", [1, 2], column="class_id")
    with pytest.warns(UserWarning, match="class_id gives no classes"):
        ImageDataset(tmp_path, len)
    write_images(tmp_path, FRAMES[:2])
    with pytest.warns(UserWarning, match=r"a\.parquet: no labels are read"):
        ImageDataset(tmp_path, len)
