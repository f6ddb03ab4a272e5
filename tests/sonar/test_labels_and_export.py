import json

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.metrics import mean_squared_error

from framegauge.core import FramegaugeError, export_sonar, open_source, sweep, transcode
from framegauge.core.sonar.labels import Labels
from framegauge.core.video.stored import open_encoding

from recordings import echoes, three_channels, write_aris, write_fisheye

BOX = [0.25, 0.5, 0.75, 0.6]


@pytest.fixture
def river(tmp_path):
    return write_aris(tmp_path / "data" / "river é.aris", echoes(12))


def counts(result):
    return [result[key] for key in ("done", "skipped", "failed")]


def test_fisheye_labels_match_by_number_and_bound_the_background(river, tmp_path):
    boxes = {8: [], 5: [BOX, None], 4: [[0.9, 0.9, 1.1, 1.05]], 7: [], 9: []}
    labels = write_fisheye(tmp_path / "l.json", "C:\\sonar\\river é.aris", 3, 11, boxes)
    source = open_source(river, labels=labels, view="three-channel")
    sides = np.tile([source.width, source.height], 2)
    assert (source.window, source.boxes(2), len(source.boxes(3))) == (range(4, 9), None, 0)
    assert (source.boxes(1) / sides).tolist() == [pytest.approx(BOX)]
    assert (source.boxes(0) / sides).tolist() == [pytest.approx([0.9, 0.9, 1, 1])]
    expected = three_channels(open_source(river)[4:10][..., 0])
    assert np.abs(source[:].astype(int) - expected).max() <= 1
    assert source.warnings == ["l.json has 1 fish without a box, left out."]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("2,1,11,21,10.5,8,-1,-1,-1,-1\n", "utf-8"),
        ("\r\n2, 1, 11.0, 21, 10.5, 8\r\n\r\n", "utf-8-sig"),
        ("frame;id;left;top;width;height\r\n2;1;11;21;10,5;8;-1\r\n;;;;;\r\n", "utf-16"),
    ],
)
def test_mot_labels_count_from_one(river, tmp_path, text, encoding):
    (folder := tmp_path / "mot" / "LeftBank_river é_3_9").mkdir(parents=True)
    (folder / "gt.txt").write_bytes(text.encode(encoding))
    source = open_source(river, labels=folder.parent)
    assert (source.window, len(source.boxes(0)), source.warnings) == (range(3, 9), 0, [])
    assert source.boxes(1).tolist() == [pytest.approx([10, 20, 20.5, 28])]
    size = {"clip_name": folder.name, "width": 2 * source.width, "height": 2 * source.height}
    (folder.parent / "metadata.json").write_text(json.dumps([size]))
    halved = open_source(river, labels=folder.parent).boxes(1)
    assert halved.tolist() == [pytest.approx([5, 10, 10.25, 14])]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.json", '{"frames": [', "not JSON"),
        ("a.json", '{"images": []}', "no labels"),
        ("a.json", '{"start_frame": 0, "frames": [{"fish": []}]}', "lacks 'frame_num'"),
        ("a.json", '{"start_frame": 0, "frames": [{"frame_num": 50, "fish": []}]}', "none of"),
        ("x_0_5.txt", '1,1,1,"1,200",5,5', "line 1"),
        ("x_0_5.txt", "0,1,1,1,5,5", "line 1"),
        ("x_0_5.txt", "1,1,1,1,5,5\n9,1,1,1,5,5", "frame 9 is beyond"),
        ("x_0_5.txt", "1,1,900,1,5,5", "far outside"),
    ],
)
def test_labels_that_are_refused(river, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(FramegaugeError, match=f"{name}.*{cause}"):
        open_source(river, labels=tmp_path / name).boxes(0)


_KEYS = st.sampled_from(["frames", "frame_num", "fish", "bbox", "box", "end_frame"])
_JSON = st.recursive(
    st.none() | st.floats() | st.integers(-2, 9) | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_KEYS, inner),
)


@given(_JSON, st.integers(0, 3))
def test_any_json_gives_labels_or_a_clear_error(tmp_path_factory, value, depth):
    for key in ("bbox", "fish", "frames")[depth:]:
        value = [{key: value, "frame_num": 1, "start_frame": 0}]
    (path := tmp_path_factory.mktemp("labels") / "a.json").write_text(json.dumps(value))
    try:
        outcome = all(
            one.shape[1] == 4 for clip in Labels(path).clips for one in clip.boxes.values()
        )
    except FramegaugeError as error:
        outcome = "a.json" in str(error)
    assert outcome


@pytest.mark.processes
def test_the_export_holds_only_labelled_frames_and_resumes(cli, river, tmp_path):
    data, out, labels = river.parent, tmp_path / "out: #1", tmp_path / "labels"
    write_aris(data / "second.aris", echoes(4, seed=1))
    write_aris(data / "unlabelled.aris", echoes(4))
    (data / "broken.aris").write_text("no")
    write_fisheye(labels / "a.json", river.name, 2, 7, {2: [], 3: [BOX], 5: [], 6: []})
    write_fisheye(labels / "b.json", "second.aris", 0, 4, {n: [] for n in range(4)})
    command = ("sonar", data, "--out", out, "--labels", labels)
    result = cli(*command, status=1)
    errors = " ".join(row["error"] or "" for row in result["rows"])
    assert counts(result) == [2, 0, 2]
    assert ("no labels for unlabelled.aris" in errors, "broken.aris is not" in errors) == (
        True,
        True,
    )
    dataset = yaml.safe_load((out / "data.yaml").read_text(encoding="utf-8"))
    splits = {"train": ["images/river é_2_7"], "val": ["images/second"]}
    assert dataset == {"path": str(out), "nc": 1, "names": {0: "fish"}, **splits}
    images, texts = (
        sorted((out / kind / "river é_2_7").iterdir()) for kind in ("images", "labels")
    )
    assert [path.stem for path in images + texts] == 2 * ["000002", "000003", "000005"]
    assert [path.read_text() for path in texts] == [
        "",
        "0 0.500000 0.550000 0.500000 0.100000\n",
        "",
    ]
    source = open_source(river, labels=labels, view="three-channel")
    assert np.array_equal(Image.open(images[1]), source[1])
    images[0].unlink()
    assert counts(cli(*command, status=1)) == [1, 1, 2]
    again = cli(*command, "--quality=95", status=1)
    assert (counts(again), "other settings" in again["warnings"][0]) == ([2, 0, 2], True)
    assert {path.suffix for path in out.glob("images/*/*")} == {".jpg"}


def test_an_export_without_labels_claims_no_empty_water(tmp_path):
    changes = dict.fromkeys((3, 4, 5), {"delay": 900})  # noqa: RUF024
    path = write_aris(tmp_path / "a.aris", echoes(6), changes=changes)
    table = export_sonar(path, out := tmp_path / "out")
    dataset = yaml.safe_load((out / "data.yaml").read_text())
    assert (dataset["train"], dataset["test"]) == ([], ["images/a_0_3", "images/a_3_6"])
    assert (table["frames"].tolist(), (out / "labels").exists()) == ([2, 2], False)
    assert "window changes" in table.attrs["warnings"][0]
    with pytest.raises(FramegaugeError, match="overlaps"):
        export_sonar(tmp_path, tmp_path / "new")


def test_a_sweep_reports_error_by_channel_and_region(river, tmp_path):
    labels = write_fisheye(tmp_path / "l.json", river.name, 0, 5, {n: [BOX] for n in range(5)})
    reading = {"labels": labels, "view": "three-channel"}
    (row,) = sweep(river, codec="jpeg", quality=95, **reading).itertuples()
    source = open_source(river, **reading)
    original, decoded = source[:], open_encoding(tmp_path / row.path)[:]
    inside, box = np.zeros(original.shape[1:3], bool), source.boxes(0)[0]
    (left, top), (right, bottom) = box[:2].astype(int), np.ceil(box[2:].round(3)).astype(int)
    inside[top:bottom, left:right] = True
    parts = {
        "rmse_echo": (..., 0),
        "rmse_motion": (..., 2),
        "rmse_boxes": (slice(None), inside),
        "rmse_foreground_rest": (slice(None), ~inside, 1),
    }
    for column, part in parts.items():
        assert getattr(row, column) ** 2 == pytest.approx(
            mean_squared_error(original[part], decoded[part])
        )


def test_transcode_keeps_the_view(river, tmp_path):
    path = transcode(river, tmp_path / "out", "ffv1", pix_fmt="bgr0", view="three-channel")["path"]
    assert np.array_equal(open_source(path.item())[:], open_source(river, view="three-channel")[:])
    with pytest.raises(FramegaugeError, match="no sonar recording"):
        open_source(path.item(), view="fan")


def test_two_banks_with_one_name_keep_their_own_labels_and_images(tmp_path):
    banks = [write_aris(tmp_path / bank / "T.aris", echoes(6)) for bank in ("left", "right")]
    for name in ("left_T_0_3", "right_T_3_6"):
        (tmp_path / "labels" / name).mkdir(parents=True)
        (tmp_path / "labels" / name / "gt.txt").touch()
    items = export_sonar(banks, tmp_path / "both", labels=tmp_path / "labels")["item"]
    assert sorted(items) == ["images/left_T.aris_0_3", "images/right_T.aris_3_6"]
    with pytest.raises(FramegaugeError, match="could be for"):
        export_sonar(banks, tmp_path / "new", labels=tmp_path / "labels/left_T_0_3")
    export_sonar(banks[0], out := tmp_path / "one")
    (out / "labels/T").mkdir(parents=True)
    (own := out / "labels/T/000001.txt").write_text("mine")
    assert (export_sonar(banks[0], out).attrs["skipped"], own.read_text()) == (1, "mine")
    with pytest.raises(FramegaugeError, match="already has T"):
        export_sonar(banks[1], out)


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("river é_3_9/gt_tiny.txt", 3),
        ("river é_3_9/gt/GT (1).txt", 3),
        ("river é_3_9/fish.csv", 3),
        ("river é_3_9/river é.txt", 3),
        ("season_2018_2019/river é.txt", 0),
        ("season_2018_2019/river é/gt.txt", 0),
    ],
)
def test_the_range_is_found_in_the_folder_s_name(river, tmp_path, name, start):
    (path := tmp_path / name).parent.mkdir(parents=True)
    path.write_text("2,1,11,21,10,8")
    source = open_source(river, labels=path)
    assert (source.start, len(source.boxes(0)), len(source.boxes(1))) == (start, 0, 1)


def test_a_pasted_name_still_matches_its_recording(river, tmp_path):
    labels = write_fisheye(tmp_path / "l.json", " river\u00a0é.aris ", 0, 2, {0: [], 1: []})
    assert open_source(river, labels=labels).warnings == []


def test_a_recording_cut_to_its_clip_starts_at_the_clip_s_first_frame(tmp_path):
    (labels := tmp_path / "river_2_8.txt").write_text("2,1,11,21,10,8")
    source = open_source(write_aris(tmp_path / "river_2_8.aris", echoes(6)), labels=labels)
    assert [len(source.boxes(index)) for index in range(len(source))] == [0, 1, 0, 0, 0, 0]


def test_frames_beyond_a_full_gt_tiny_are_not_taken_for_empty_water(tmp_path):
    (labels := tmp_path / "river_2_60" / "gt_tiny.txt").parent.mkdir()
    labels.write_text("".join(f"{frame},1,11,21,10,8\n" for frame in range(3, 53)))
    source = open_source(write_aris(tmp_path / "river.aris", echoes(60)), labels=labels)
    assert source.window == range(2, 53)  # its last frame, 53, may lack boxes


def test_the_export_follows_links_and_names_one_to_itself(cli, river, tmp_path):
    (root := tmp_path / "all").mkdir()
    (root / "bank").symlink_to(river.parent)
    (root / "loop.aris").symlink_to("loop.aris")
    result = cli("sonar", root, "--out", tmp_path / "out", status=1)
    assert counts(result) == [1, 0, 1]
    with pytest.raises(FramegaugeError, match="overlaps the source"):
        export_sonar(root, river.parent / "out")
