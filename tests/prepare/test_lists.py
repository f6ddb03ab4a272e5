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
from forms import app_at, drawn, press, visit, widget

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
        written(
            lists(
                "kinetics400",
                known,
                root,
                tmp_path / "out",
                format="videos",
                seed=seed,
                check="names",
            )
        )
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
        (VAL.replace("youtube_id,time_start", "YouTube ID,Time-Start"), "utf-8"),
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
    (videos / "abc.mp4").unlink()
    extract(videos, root, zip=True, size="32x32")
    (root / "-ab_c/img.zip").write_text("cut")
    table = lists("kinetics400", known, root, tmp_path / "out")
    assert (table.attrs["uneven"], table["lines"].tolist()) == (["-ab_c", "abc"], [1])


def kinetics_tree(tmp_path, **splits):
    """Annotation files by stem, from each clip's label, and a folder of frames for each clip."""
    (known := tmp_path / "known").mkdir()
    for stem, labels in splits.items():
        rows = [f"{label},{stem}{n},0,10" for n, label in enumerate(labels)]
        (known / f"{stem}.csv").write_text(
            "\n".join(["label,youtube_id,time_start,time_end", *rows])
        )
        for n in range(len(labels)):
            write_clip(tmp_path / "frames" / f"{stem}{n}", 1)
    return lists("kinetics400", known, tmp_path / "frames", tmp_path / "out", shuffle=False)


def labels_of(table, split):
    lines = written(table)[f"kinetics400_{split}_list_rawframes.txt"]
    return [int(line.split()[-1]) for line in lines]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["archery", "yoga", "Yoga", "Yoga", "YOGA "], [0, 1, 1, 1, 1]),
        (["archery", "Yoga", "zumba"], [0, 1, 2]),
        (["tai chi", "tai_chi", "tai-chi", "Tai\u00a0 Chi", "taking a shower"], [0, 0, 0, 0, 1]),
        (["ball (big)", "ball big", "ball (small)"], [0, 0, 1]),
        (["10", "2", "2.0", "0"], [10, 2, 2, 0]),
    ],
)
def test_a_label_s_spelling_shifts_no_class(tmp_path, cells, labels):
    table = kinetics_tree(tmp_path, train=cells, val=[cell.upper() for cell in cells])
    assert labels_of(table, "train") == labels_of(table, "val") == labels


@pytest.mark.parametrize("cell", ["", " ", "#N/A", "nan", "NULL", "-1", "?"])
def test_a_clip_without_a_label_is_reported_and_only_tested_on(tmp_path, cell):
    table = kinetics_tree(tmp_path, train=["yoga", cell, "archery"], test=[cell, "yoga"])
    assert (labels_of(table, "train"), labels_of(table, "test")) == ([1, 0], [-1, 1])
    assert (table.attrs["unlabelled"], table.attrs["unannotated"]) == (["train1", "test0"], [])
    assert 'unlabelled,train1,"train.csv, line 3"' in Path(table.attrs["report"]).read_text()


def test_a_misspelt_label_is_pointed_out(tmp_path):
    table = kinetics_tree(tmp_path, train=[*20 * ["archery", "yoga"], "archey"])
    assert "Of the 3 classes, archey has only 1 clip." in table.attrs["warnings"][-1]


@pytest.mark.parametrize("stem", ["validate", "kinetics_validate", "kinetics-400_validation"])
def test_the_val_file_s_other_names(tmp_path, stem):
    table = kinetics_tree(tmp_path, train=["yoga", "archery"], **{stem: ["yoga"]})
    assert labels_of(table, "val") == [1]


def test_the_reported_kinetics_faults(cli, tmp_path):
    def listed(name, tree, *options):
        folder = shared(f"faults/{name}")
        places = [
            "--annotations",
            folder / "ann",
            "--root",
            folder / tree,
            "--out",
            tmp_path / name,
        ]
        result = cli("lists", "--dataset=kinetics400", "--no-shuffle", *places, *options)
        return result, [Path(file).read_text().split() for file in result["files"]]

    result, (train,) = listed("kinetics-label-cell", "frames")
    assert (train[2::3], result["unlabelled"]) == (["0", "1", "1"], ["ddddddddddd_000000_000010"])
    assert listed("kinetics-validate-csv", "frames")[0]["lines"] == [1, 1]
    result, (train,) = listed("lists-cut-video", "videos", "--format=videos")
    assert (train, result["damaged"]) == ([], ["aaaaaaaaaaa_000000_000010"])


def test_damaged_videos_are_left_out_and_suffixes_can_stay(cli, tmp_path):
    (root := tmp_path / "videos").mkdir()
    names = ["whole.v2.avi", "whole.mp4", "a.avi", "b.mkv", "c.mp4", "d.ts", "page.mp4", "loop.mp4"]
    for name in names[:6]:
        content = write_video(root / name, moving_frames(12), "mpeg4").read_bytes()
        if not name.startswith("whole"):
            (root / name).write_bytes(content[: len(content) // 3])
    (root / "page.mp4").write_text("<html>Video unavailable</html>")
    (root / "loop.mp4").symlink_to("loop.mp4")
    (known := tmp_path / "known").mkdir()
    (known / "classInd.txt").write_text("1 Run")
    (known / "testlist01.txt").write_text("".join(f"Run/{Path(n).stem}.avi\n" for n in names))
    places = ["--annotations", known, "--root", root, "--out", tmp_path / "out"]
    result = cli("lists", "--dataset=ucf101", "--format=videos", "--keep-suffix", *places)
    assert Path(result["files"][0]).read_text() == "whole.v2.avi 0\nwhole.mp4 0\n"
    assert result["damaged"] == ["a", "b", "c", "d", "page", "loop"]
    assert 'damaged,b,"b.mkv is cut off' in Path(result["report"]).read_text()
    table = lists("ucf101", known, root, tmp_path / "out", format="videos", check="headers")
    assert written(table) == {"ucf101_val_split_1_videos.txt": ["whole.v2 0", "whole 0", "d 0"]}
    with pytest.raises(FramegaugeError, match="keep_suffix is for the format videos"):
        lists("ucf101", known, root, tmp_path / "out", keep_suffix=True)


def test_two_classes_linked_to_one_place_are_both_listed(tmp_path):
    (known := tmp_path / "known").mkdir()
    (known / "val.csv").write_text(VAL)
    (root := tmp_path / "frames").mkdir()
    for name in ("-ab_c", "AbC", "abc"):
        write_clip(tmp_path / "disk" / name, 1)
    for name in ("air_drumming", "throwing_ball_(big)"):
        (root / name).symlink_to(tmp_path / "disk")
    for folder in (root, known):
        (folder / "loop").symlink_to("loop")
    lines = ["throwing_ball_(big)/-ab_c 1 1", "air_drumming/AbC 1 0", "air_drumming/abc 1 0"]
    table = lists("kinetics400", known, root, tmp_path / "out")
    assert written(table) == {"kinetics400_val_list_rawframes.txt": lines}
    with pytest.raises(FramegaugeError, match="overlaps the source"):
        lists("kinetics400", known, root, tmp_path / "disk/lists")


def test_the_page_keeps_suffixes(tmp_path):
    (known := tmp_path / "known").mkdir()
    (known / "val.csv").write_text(VAL)
    (root := tmp_path / "videos").mkdir()
    write_video(root / "abc.avi", moving_frames(3), "mpeg4")
    with app_at("127.0.0.1") as app:
        visit(app, "datasets", task="Prepare action videos")
        for label, path in (("Folder of videos", root), ("Their folder", known)):
            widget(app, label).set_value(str(path))
            drawn(app)
        widget(app, "Annotations of").select("kinetics400")
        drawn(app)
        widget(app, "Keep their suffix").check()
        press(app, "Write the lists")
    assert (tmp_path / "videos-lists/kinetics400_val_list_videos.txt").read_text() == "abc.avi 0\n"
