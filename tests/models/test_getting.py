"""Downloads, the choice of a default, the user's folder, and adding files."""

import hashlib
import io
import os
import zipfile
from pathlib import Path

import onnx
import pytest
from huggingface_hub import constants, hf_hub_download
from hypothesis import given, settings
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, load_model
from framegauge.core.base import workspace
from framegauge.core.base.downloads import listening
from framegauge.core.base.errors import UnreachableError
from framegauge.core.base.isolation import isolated
from framegauge.core.models.graphs.reading import read_onnx
from framegauge.core.models.store import inventory as library
from framegauge.core.models.store import resolve as obtaining
from framegauge.core.models.store.catalogue import File, Origin, catalogue
from framegauge.core.models.store.download import fetch
from framegauge.core.models.store.resolve import add_model, add_uploaded_model, resolve_model

from toy_models import encoder_model, marked, marker_model, saved

RTMO = catalogue().models["rtmo-s"].networks["main"]


def zip_of(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def state_of(name):
    return next(model for model in library.list_models() if model["name"] == name)


@pytest.fixture
def rtmo(hub, monkeypatch):
    """rtmo-s with both of its origins on the mock, which serves neither yet."""
    file = catalogue().files[RTMO]
    origins = file.origins[0], Origin(url=hub.address + "/upstream/{}")
    monkeypatch.setitem(catalogue().files, RTMO, File(bytes=file.bytes, origins=origins))
    return zip_of(**{"sdk/end2end.onnx": marker_model("rtmo").SerializeToString()})


def offer(hub, content, origin="hub"):
    if origin == "hub":
        hub.push("Tau-J/RTMPose", {f"rtmo/onnx_sdk/{RTMO}": content})
    else:
        hub.files[f"/upstream/{RTMO}"] = content


@pytest.mark.parametrize("origin", ["hub", "upstream"])
def test_a_download_reports_progress_and_happens_once(hub, rtmo, origin):
    offer(hub, rtmo, origin)
    reports = []
    assert state_of("rtmo-s")["state"] == "downloadable"
    with listening(lambda share, message: reports.append((share, message))):
        resolve_model("rtmo-s")
    assert any(share == 1 and message.startswith("Downloading") for share, message in reports)
    hub.asked.clear()
    assert len(load_model("rtmo-s")(marked((300, 200), (80, 90)))) == 1
    assert (hub.asked, state_of("rtmo-s")["state"]) == ([], "ready")


def test_a_model_in_the_users_hub_cache_is_not_downloaded_again(hub, rtmo, monkeypatch):
    offer(hub, rtmo)
    theirs = hf_hub_download("Tau-J/RTMPose", f"rtmo/onnx_sdk/{RTMO}", endpoint=hub.address)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert resolve_model("rtmo-s").card.family == "rtmo"
    assert (hub.sent, Path(theirs).read_bytes()) == ([RTMO], rtmo)


@pytest.mark.parametrize(
    ("origin", "fault", "cause"),
    [("upstream", "cut", "broke off"), ("hub", "garbled", "wrong checksum")],
)
def test_a_bad_download_leaves_nothing_and_can_be_tried_again(hub, rtmo, origin, fault, cause):
    offer(hub, rtmo, origin)
    hub.fault = fault
    with pytest.raises(UnreachableError, match=cause):
        resolve_model("rtmo-s")
    assert [
        path.name for path in workspace.cache_folder("downloads").iterdir() if path.stat().st_size
    ] == []
    assert state_of("rtmo-s")["state"] == "unreachable"
    assert cause in state_of("rtmo-s")["reason"]
    hub.fault = None
    resolve_model("rtmo-s")
    assert state_of("rtmo-s")["reason"] is None


@pytest.mark.parametrize(("fault", "why"), [(None, "404"), ("silent", "did not answer in time")])
def test_an_unreachable_first_choice_is_asked_for_once(
    hub, rtmo, downloaded, monkeypatch, fault, why
):
    downloaded("blazepose-full")
    monkeypatch.setattr(obtaining, "_ANSWER_SECONDS", 0.5 if fault else 20)
    hub.fault = fault
    first = resolve_model(None)
    assert (first.card.name, len(set(hub.asked))) == ("blazepose-full", 2)
    hub.asked.clear()
    assert (resolve_model(None), hub.asked) == (first, [])
    assert why in first.why


def test_a_first_choice_that_fails_its_self_check_is_passed_over(hub, rtmo, downloaded):
    downloaded("blazepose-full")
    offer(hub, rtmo)
    card, why = resolve_model(None)
    assert card.name == "blazepose-full"
    assert "rtmo-s failed its self-check" in why


def test_a_restrictive_licence_is_asked_about_first(hub, cli):
    content = marker_model("yolo-nas flat").SerializeToString()
    hub.push("pesi/YOLO-NAS-Pose-JetPack5", {"yolo_nas_pose_n_fp32.onnx": content})
    assert "non-commercial" in cli("models", "download", "yolo-nas-pose-n", status=2)["error"]
    assert hub.asked == []
    assert cli("models", "download", "yolo-nas-pose-n", "--accept-licence")["family"] == "yolo-nas"
    assert (
        "404" in cli("models", "download", "yolo-nas-pose-s", "--accept-licence", status=1)["error"]
    )


def test_files_in_a_wheel_are_verified(tmp_path, monkeypatch):
    info = {"toy-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: toy\nVersion: 1\n"}
    info["toy-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\nTag: py3-none-any\n"
    (tmp_path / "toy-1-py3-none-any.whl").write_bytes(
        zip_of(**info, **{"toy/good": "a", "toy/bad": "b"})
    )
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    for name, version in (("good", 1), ("bad", 1), ("gone", 2)):
        origins = (Origin(wheel=f"toy=={version}", path="toy/{}"),)
        monkeypatch.setitem(
            catalogue().files,
            name,
            File(bytes=1, sha256=(hashlib.sha256(b"a").hexdigest(),), origins=origins),
        )
    with pytest.raises(UnreachableError, match="bad has the wrong checksum"):
        fetch("bad")
    with pytest.raises(UnreachableError, match="pip could not download toy==2"):
        fetch("gone")
    assert fetch("good").read_text() == "a"


def test_a_folder_of_ones_own_replaces_downloads_and_is_not_written_to(cli, hub, rtmo, tmp_path):
    own = tmp_path / "my models"
    saved(marker_model("yolo"), own / "runs" / "best.onnx")
    (own / RTMO).write_bytes(rtmo)
    (own / "pose_detection.tflite").write_bytes(b"something else")
    before = sorted(own.rglob("*"))
    assert cli("models", "folder", f'"{own}"')["folder"] == str(own)
    assert [load_model(name).family for name in ("rtmo-s", "runs/best")] == ["rtmo", "yolo"]
    saved(marker_model("movenet"), own / "runs" / "best.onnx")
    assert load_model("runs/best").family == "movenet"
    with pytest.raises(FramegaugeError, match="checksum differs"):
        resolve_model("blazepose-full")
    assert (hub.asked, sorted(own.rglob("*"))) == ([], before)


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "given" / "net é.onnx"
    path.parent.mkdir()
    onnx.save(
        encoder_model(), path, save_as_external_data=True, location="net.data", size_threshold=200
    )
    return path


def test_an_added_model_outlives_its_files_and_the_cache(external):
    features = load_model(add_model(external, "mine", "features").name)(marked((50, 50), (20, 20)))
    assert add_model(external, "mine", "features").name == "mine"
    with pytest.raises(FramegaugeError, match="already another model called mine"):
        add_model(saved(marker_model("rtmo"), external), "MINE")
    for path in external.parent.iterdir():
        path.unlink()
    assert (load_model("mine")(marked((50, 50), (20, 20))) == features).all()


def test_uploads_are_named_as_the_user_knows_them(external):
    graph, weights = (
        (path.name, io.BytesIO(path.read_bytes()))
        for path in (external, external.with_name("net.data"))
    )
    with pytest.raises(FramegaugeError, match=r"^net é\.onnx keeps its weights in net\.data"):
        add_uploaded_model([graph], "", "features")
    card = add_uploaded_model([weights, graph], "", "features")
    assert (card.name, card.origin) == ("net é", "net é.onnx")


def test_external_weights_that_are_cut_off_or_elsewhere(external):
    weights = external.with_name("net.data")
    outside = weights.rename(external.parents[1] / "net.data")
    weights.symlink_to(outside)
    with pytest.raises(FramegaugeError, match="link to another folder"):
        read_onnx(external)
    weights.unlink()
    weights.write_bytes(outside.read_bytes()[:-1])
    with pytest.raises(FramegaugeError, match=r"net\.data is cut off"):
        read_onnx(external)
    external.write_bytes(external.read_bytes().replace(b"net.data", b"../n.bin"))
    with pytest.raises(FramegaugeError, match="lies elsewhere"):
        read_onnx(external)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("best.pt", b"cos\nsystem\n(S'false'\ntR.", "PyTorch or pickle"),
        ("empty.onnx", b"", "has no graph"),
        ("page.onnx", b"<!doctype html>", "not an ONNX file"),
        ("lfs.onnx", b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("none.zip", zip_of(readme="x"), "holds 0 ONNX files"),
    ],
)
def test_files_that_are_no_model(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FramegaugeError, match=f"{name}.*{cause}"):
        add_model(tmp_path / name, "mine")
    assert library.added_names() == []


@pytest.mark.parametrize("name", ["../up", "a/b", "a,b", ".hidden", "RTMO-s", "x" * 99])
def test_names_that_cannot_be(external, name):
    with pytest.raises(FramegaugeError, match=r"cannot be a model's name|name in the catalogue"):
        add_model(external, name, "features")


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_onnx_file_is_read_or_refused_by_name(external, data):
    content = bytearray(external.read_bytes())
    for place in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=4)):
        content[place] = data.draw(st.integers(0, 255))
    damaged = external.with_name("damaged.onnx")
    damaged.write_bytes(content[: data.draw(st.sampled_from([None, len(content) // 2]))])
    try:
        outcome = type(read_onnx(damaged)).__name__
    except FramegaugeError as error:
        outcome = str(error)
    assert outcome == "ModelProto" or str(external.parent) in outcome


@pytest.mark.parametrize("text", [b"net.data", b"location", b"offset", b"length", b"1728"])
def test_a_damaged_reference_to_weights_is_refused_by_name(external, text):
    field = bytes([len(text)]) + text
    external.write_bytes(external.read_bytes().replace(field, field[:-1] + b"\x80"))
    with pytest.raises(FramegaugeError, match=r"net é\.onnx is damaged: it does not say where"):
        read_onnx(external)


@pytest.mark.processes
def test_a_crash_in_native_code_ends_only_its_own_process():
    with pytest.raises(FramegaugeError, match=r"net\.onnx crashed .*Abort"):
        isolated("net.onnx", os.abort)
