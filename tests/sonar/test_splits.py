"""A YOLO export, read back as a trainer reads it."""

from pathlib import Path

import pytest
import yaml
from PIL import Image

from framegauge.core import FramegaugeError, export_sonar
from framegauge.core.jobs.sonar_yolo import SonarRequest
from framegauge.core.kinds import plan, results_of

from recordings import echoes, write_aris, write_fisheye

BOX = [0.25, 0.5, 0.75, 0.6]


@pytest.fixture
def recording(tmp_path):
    """Makes one, with a fish in every frame; the folder `labels` has its labels."""

    def make(name, frames=4):
        boxes = {number: [BOX] for number in range(frames)}
        write_fisheye(tmp_path / f"labels/{name}.json", f"{name}.aris", 0, frames, boxes)
        return write_aris(tmp_path / f"data/{name}.aris", echoes(frames, seed=ord(name[0])))

    return make


@pytest.fixture
def export(tmp_path):
    def run(files, **options):
        options = {"labels": tmp_path / "labels"} | options
        return results_of(export_sonar(files, tmp_path / "out", **options).attrs["run"])

    return run


def read(out):
    """By split, each image's clip and frame. The rules are those of YOLOv5's and Ultralytics'."""
    data, found = yaml.safe_load((out / "data.yaml").read_text(encoding="utf-8")), {}
    for split in ("train", "val"):
        images = []
        for entry in data[split] if isinstance(data[split], list) else [data[split]]:
            if (path := Path(data["path"], entry)).is_dir():
                images += sorted(path.rglob("*.*"))
            else:
                lines = path.read_text(encoding="utf-8").splitlines()
                images += [Path(line.replace("./", f"{path.parent}/", 1)) for line in lines]
        for image in images:
            Image.open(image).close()
            label = Path("/labels/".join(image.as_posix().rsplit("/images/", 1)))
            assert label.with_suffix(".txt").read_text().split()[:2] == ["0", "0.500000"]
        found[split] = [(image.parent.name, int(image.stem)) for image in images]
    return found


def clips(out):
    return [sorted({clip for clip, _ in images}) for images in read(out).values()]


def test_one_recording_is_split_in_time_with_a_gap(recording, export):
    results = export(recording("a", 21))
    frames = [[frame for _, frame in images] for images in read(results.spec.out).values()]
    assert frames == [list(range(15)), [16, 17, 18, 19]]
    assert results.verdict[0].startswith("Wrote 20 images with 20 boxes of 1 recording")
    headline = results.headline
    assert (headline.tone, "scores will be too good" in results.verdict[1]) == ("caution", True)
    assert [one.value for one in headline.figures[:3]] == ["15 images", "4 images", "20"]


def test_later_exports_keep_the_earlier_and_what_was_held_out(recording, export):
    out = export(recording("a")).spec.out
    (mended := out / "labels/a/000000.txt").write_text("0 0.500000 0.5 0.1 0.1")
    second = export(recording("b"))
    assert (clips(out), second.headline.tone) == ([["a"], ["b"]], "good")
    assert (second.spec.replaces, list(out.glob("*.txt"))) == (None, [])
    export(recording("c"))
    assert clips(out) == [["a", "c"], ["b"]]
    export(recording("d"), val="a,d.aris")
    assert clips(out) == [["b", "c"], ["a", "d"]]
    export(recording("e"))
    assert mended.read_text().endswith(" 0.1")
    assert clips(out) == [["b", "c", "e"], ["a", "d"]]


def test_what_was_held_out_stays_so_after_a_stop_or_a_failure(recording, export):
    first, second = recording("a"), recording("b")
    out = export([first, second], val="a").spec.out
    (out / "data.yaml").unlink()  # as a job does when it starts
    export(second)
    assert clips(out) == [["b"], ["a"]]
    whole = first.read_bytes()
    for content in (b"damaged", whole):
        first.write_bytes(content)
        export([first, second])
    assert clips(out) == [["b"], ["a"]]


def test_a_share_or_names_choose_whole_recordings(cli, recording, export, tmp_path):
    files, out = list(map(recording, "abcd")), tmp_path / "out"
    command = ["sonar", *files, "--labels", tmp_path / "labels", "--out", out]
    assert cli(*command, "--val-share=0.5")["dataset"]["held_out"] == list(map(str, files[2:]))
    assert clips(out) == [["a", "b"], ["c", "d"]]
    assert (cli(*command, "--val-share=0.99")["skipped"], len(clips(out)[0])) == (4, 1)
    for val, cause in ((files, "Leave one to train on"), ("z", "z cannot be held out.*a.aris")):
        with pytest.raises(FramegaugeError, match=cause):
            export(files, val=val)


def test_new_labels_of_a_recording_leave_no_frame_listed_twice(recording, export, tmp_path):
    files = [recording("a", 8), recording("b")]
    export(files)
    write_fisheye(tmp_path / "labels/a.json", "a.aris", 2, 6, {n: [BOX] for n in range(2, 6)})
    results = export(files[0])
    assert clips(results.spec.out) == [["a_2_6"], ["b"]]
    assert "does not list images/a," in results.warnings[-1]


def test_other_settings_and_edits_are_named_and_not_mixed_in(recording, export, tmp_path):
    out = export([recording("a"), recording("b")]).spec.out
    (out / "data.yaml").write_text((out / "data.yaml").read_text().replace("fish", "salmon"))
    options = {"labels": tmp_path / "labels", "view": "fan"}
    asked = plan(SonarRequest(tmp_path / "data/a.aris", out, **options)).replaces
    for words in ("view was three-channel", "no longer list 3 images", "edits to data.yaml"):
        assert words in asked
    export(tmp_path / "data/a.aris", **options)
    (kept,) = out.glob(".framegauge/replaced/*/data.yaml")
    assert (clips(out), "salmon" in kept.read_text()) == ([["a"], ["a"]], True)


def test_without_labels_it_is_no_success(recording, export):
    results = export(recording("a"), labels=None)
    headline = results.headline
    assert (headline.advice, headline.tone) == ("No labels, so nothing to train on", "caution")
    assert (results.run.summary["caveat"], headline.figures[0].value) == ("no labels", "3")
