import csv
import io
import shutil
import ssl
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, extract, lists
from framegauge.core.base.errors import UnreachableError
from framegauge.core.jobs.action_lists.annotations import read_annotations
from framegauge.core.jobs.action_lists.download import fetch_annotations

from clips import moving_frames, shared, write_video

VAL = """label,youtube_id,time_start,time_end,split
"throwing ball (big)",-ab_c,7,17,val
air drumming,AbC,100,110,val
air drumming,abc,100,110,val
"""


def write_clip(folder, frames=0, x=0, y=None):
    folder.mkdir(parents=True)
    for prefix, count in (("img", frames), ("flow_x", x), ("flow_y", x if y is None else y)):
        for number in range(1, count + 1):
            (folder / f"{prefix}_{number:05d}.jpg").touch()
    return folder


def written(table):
    return {Path(file).name: Path(file).read_text().splitlines() for file in table["file"]}


@pytest.mark.processes
def test_ucf101_with_every_kind_of_fault(cli, tmp_path):
    root, known = tmp_path / "frames", shared("ucf101")
    eyes = "ApplyEyeMakeup/v_ApplyEyeMakeup_g01_c0"
    write_clip(root / "HandStandPushups/v_HandStandPushups_g01_c01", 4, 3)
    write_clip(root / f"{eyes}1", 5, 4)
    write_clip(root / f"{eyes}2")
    write_clip(root / f"{eyes}3", 5, 4, 3)
    (write_clip(root / f"{eyes}4", 5, 4) / "img_00002.jpg").unlink()
    write_clip(root / "ApplyEyeMakeup/=mine", 2, 1)
    options = ["--dataset=ucf101", "--annotations", known, "--root", root]
    result = cli("lists", *options, "--out", tmp_path / "lists")
    texts = written({"file": result["files"]})
    assert len(texts) == 12
    handstand = "HandStandPushups/v_HandStandPushups_g01_c01"
    assert texts["ucf101_val_split_1_rawframes.txt"] == [
        f"{eyes}1 5 0",
        f"{eyes}3 5 0",
        f"{handstand} 4 36",
    ]
    assert texts["ucf101_val_split_1_rawframes_flow.txt"][::2] == [
        f"{eyes}1 4 0",
        f"{handstand} 3 36",
    ]
    assert (len(texts["ucf101_train_split_2_rawframes.txt"]), len(result["missing"])) == (3, 13_315)
    found = [result[kind] for kind in ("empty", "uneven", "unannotated")]
    assert found == [[f"{eyes}2"], [f"{eyes}3", f"{eyes}4"], ["ApplyEyeMakeup/=mine"]]
    assert ["uneven", f"{eyes}3", "4 x and 3 y flow pictures"] in csv.reader(
        Path(result["report"]).read_text().splitlines()
    )


def test_real_kinetics_files_and_the_shuffle(tmp_path):
    known, root = shutil.copytree(shared("kinetics400"), tmp_path / "known"), tmp_path / "videos"
    rows = list(csv.DictReader((known / "kinetics_val.csv").open()))
    shutil.copy(known / "kinetics_val.csv", known / "train.csv")
    classes, expected = sorted({row["label"].replace(" ", "_") for row in rows}), []
    for row in rows[::97]:
        folder = row["label"].replace(" ", "_")
        name = (
            f"{folder}/{row['youtube_id']}_{int(row['time_start']):06d}_{int(row['time_end']):06d}"
        )
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / f"{name}.mp4").write_text("video")
        expected.append(f"{name} {classes.index(folder)}")
    (root / "--6bJUbfpnQ_000017_000027.mkv").write_text("video")
    first, again, other = (
        written(lists("kinetics400", known, root, tmp_path / "out", format="videos", seed=seed))
        for seed in (1, 1, 2)
    )
    assert first["kinetics400_val_list_videos.txt"] == expected
    assert first["kinetics400_test_list_videos.txt"] == ["--6bJUbfpnQ_000017_000027 -1"]
    train = "kinetics400_train_list_videos.txt"
    assert first == again
    assert first[train] != other[train] != expected
    assert sorted(first[train]) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (VAL, "utf-8"),
        (VAL.replace("\n", "\r\n") + ",,,,\r\n", "utf-8-sig"),
        (VAL.replace(",", "\t").replace("-ab", "'-ab"), "utf-16"),
        (
            "sep=;\n" + VAL.replace(",", ";").replace("100", "100,0").replace("-ab", "=-ab"),
            "cp1252",
        ),
        ("Kinetics\n\n" + VAL.replace("label,", " Label ,").replace(",", ";"), "utf-8"),
    ],
)
def test_kinetics_as_people_save_it(tmp_path, text, encoding):
    (known := tmp_path / "known").mkdir()
    (known / "Val.CSV").write_bytes(text.encode(encoding))
    for name, count in (("-ab_c_000007_000017", 1), ("AbC_000100_000110", 2), ("abc", 3)):
        write_clip(tmp_path / "flat" / name, count)
    lines = ["-ab_c_000007_000017 1 1", "AbC_000100_000110 2 0", "abc 3 0"]
    table = lists("kinetics400", known, tmp_path / "flat", tmp_path / "out")
    assert written(table) == {"kinetics400_val_list_rawframes.txt": lines}


def test_ucf101_as_a_spreadsheet_saves_it(tmp_path):
    for file in shared("ucf101").iterdir():
        text = file.read_text().replace(" ", "\t").replace("/", "\\")
        (tmp_path / file.name.upper()).write_text(text + "\t\n", "utf-16", newline="\r\n")
    assert (
        read_annotations("ucf101", tmp_path)[:2] == read_annotations("ucf101", shared("ucf101"))[:2]
    )


@given(st.integers(0, len(VAL)), st.integers(0, 9), st.text(',;"\n-0a\0#é', max_size=4))
def test_damaged_annotations_give_clips_or_a_clear_error(tmp_path_factory, at, cut, added):
    folder = tmp_path_factory.mktemp("known")
    (folder / "val.csv").write_text(VAL[:at] + added + VAL[at + cut :])
    try:
        (clips,) = read_annotations("kinetics400", folder).splits.values()
        outcome = all(clip.clip[-6:].isdecimal() for clip in clips)
    except FramegaugeError as error:
        outcome = "val.csv" in str(error)
    assert outcome


def test_what_is_refused(tmp_path):
    (known := tmp_path / "known").mkdir()
    (known / "val.csv").write_text(VAL)
    clip = write_clip(tmp_path / "frames" / "other", 2)
    for root, out, cause in (
        (clip.parent, "out", "None of the clips"),
        (clip, "out", "no folders of frames"),
        (clip.parent, "frames/lists", "overlaps the source"),
    ):
        with pytest.raises(FramegaugeError, match=cause):
            lists("kinetics400", known, root, tmp_path / out)
    (known / "val.csv").write_text(VAL.replace("-ab_c", "#NAME?"))
    with pytest.raises(FramegaugeError, match="line 2: the id is #NAME"):
        read_annotations("kinetics400", known)


@pytest.mark.processes
def test_a_subset_is_extracted_and_listed(cli, tmp_path):
    video, known, tiny = (
        write_video(tmp_path / "a.avi", moving_frames(3), "mpeg4"),
        shared("ucf101"),
        tmp_path / "tiny",
    )
    for name in (known / "testlist01.txt").read_text().split()[:200:5]:
        (tmp_path / "all" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, tmp_path / "all" / name)
    options = ["--classes=2", "--clips=3", "--dataset=ucf101", "--annotations", known]
    assert len(cli("subset", tmp_path / "all", "--out", tiny, *options)["files"]) == 6
    extract(tiny, frames := tmp_path / "frames", flow="dis", zip=True)
    table = lists("ucf101", tiny / "annotations", frames, tmp_path / "lists")
    lines = written(table)["ucf101_val_split_1_rawframes_flow.txt"]
    assert ([line.split()[1:] for line in lines], table.attrs["missing"]) == (
        3 * [["2", "0"]] + 3 * [["2", "1"]],
        [],
    )
    copy = shutil.copytree(frames, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert written(table) == written(lists("ucf101", tiny / "annotations", copy, tmp_path / "l"))
    (frames / lines[0].split()[0] / "flow_y.zip").unlink()
    assert len(lists("ucf101", tiny / "annotations", frames, tmp_path / "l").attrs["uneven"]) == 1


@pytest.mark.processes
def test_fetching(cli, hub, tmp_path):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as zipped:
        zipped.writestr("ucfTrainTestlist/classInd.txt", "1 Run\r\n")
        zipped.writestr("ucfTrainTestlist/trainlist01.txt", "Run/v_1.avi 1\r\n")
    hub.files = {f"/{split}.csv": VAL.encode() for split in ("train", "val", "test")}
    hub.files["/UCF101TrainTestSplits-RecognitionTask.zip"] = archive.getvalue()
    for dataset, count in (("ucf101", 2), ("kinetics400", 3)):
        options = ["--dataset", dataset, "--mirror", hub.address, "--out", tmp_path / dataset]
        assert len(cli("annotations", *options)["files"]) == count
    hub.files["/test.csv"] = b"<html>Log in</html>"
    with pytest.raises(UnreachableError, match="lacks the columns"):
        fetch_annotations("kinetics400", tmp_path / "other", hub.address)
    assert not (tmp_path / "other").exists()


def test_a_certificate_that_does_not_verify_is_never_accepted(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("the openssl command is not installed")
    pem, context = tmp_path / "self.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*command, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(UnreachableError, match=r"does not verify.*in a browser, and unpack"):
            fetch_annotations("ucf101", tmp_path / "out", f"https://127.0.0.1:{server.server_port}")


def test_a_damaged_zip_and_earlier_settings_are_uneven(tmp_path):
    (known := tmp_path / "known").mkdir()
    (known / "val.csv").write_text(VAL)
    (videos := tmp_path / "videos").mkdir()
    for name in ("-ab_c", "AbC_000100_000110", "abc"):
        write_video(videos / f"{name}.mp4", moving_frames(3))
    extract(videos, root := tmp_path / "frames", zip=True)
    (videos / "abc.mp4").write_text("broken")
    extract(videos, root, zip=True, size="32x32")
    (root / "-ab_c/img.zip").write_text("cut")
    table = lists("kinetics400", known, root, tmp_path / "out")
    assert (table.attrs["uneven"], table["lines"].tolist()) == (["-ab_c", "abc"], [1])
