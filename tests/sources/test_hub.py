"""Datasets on the hub: which commit is read, what is fetched, and what survives without it."""

import os
import shutil

import numpy as np
import pytest
from huggingface_hub import constants, hf_hub_download, snapshot_download
from hypothesis import given
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, kinds, open_source
from framegauge.core.base import workspace
from framegauge.core.base.downloads import listening
from framegauge.core.base.errors import UnreachableError
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.kinds import results_of
from framegauge.core.runs import control
from framegauge.core.sources import hub as hub_source
from framegauge.core.sources import library
from framegauge.core.sources.hub_location import HubLocation
from framegauge.core.sources.opening import add_path
from framegauge.core.studies.compression import SweepRequest

from clips import moving_frames, shared
from mock_hub import mock_hub
from robots import contents, parquet_of

ARM, PHOTOS = "datasets/lab/arm", "datasets/some/photos"
FRAMES = moving_frames(30, 24, 16)
SHARDS = {
    f"data/{name}.parquet": parquet_of(frames)
    for name, frames in {
        "train-0": FRAMES[:10],
        "train-1": FRAMES[10:25],
        "test-0": FRAMES[25:],
    }.items()
}


def files_of(name):
    return {str(path): data for path, data in contents(shared(f"lerobot/{name}")).items()}


def swapped(files):
    """A later state of a v2.1 dataset, in which the two cameras have changed places."""
    other = {"wrist": "exterior", "exterior": "wrist"}
    return files | {
        name.replace(camera, other[camera]): content
        for name, content in files.items()
        for camera in other
        if camera in name
    }


def frames_of(source, camera="wrist", episode=3):
    return open_source(source, camera=camera, episode=episode, frames=4)[:]


@pytest.fixture
def local():
    return shared("lerobot/v21_video")


@pytest.fixture
def go_offline(monkeypatch):
    def switch():
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    return switch


@pytest.mark.parametrize(("name", "tag"), [("v21_video", "v2.1"), ("v30_video", "v3.0")])
def test_only_what_an_episode_needs_is_fetched(hub, monkeypatch, go_offline, name, tag):
    hub.push(ARM, files_of(name), tag, "main")
    expected, reports = frames_of(shared(f"lerobot/{name}")), []
    with listening(lambda share, message: reports.append((share, message))):
        assert np.array_equal(frames_of("hf:lab/arm"), expected)
    assert (len(hub.sent), sum(name.endswith(".mp4") for name in hub.sent)) == (4, 1)
    assert any(share == 1 and ".mp4: " in message for share, message in reports)
    hub.fault = "private"  # as when a token has run out
    assert np.array_equal(frames_of("hf:lab/arm"), expected)
    monkeypatch.setenv("HF_ENDPOINT", hub.closed_address)
    assert np.array_equal(frames_of("hf:lab/arm"), expected)
    go_offline()
    assert np.array_equal(frames_of("hf:lab/arm"), expected)
    with pytest.raises(UnreachableError, match="Offline"):
        open_source("hf:lab/arm", episode=0)


def test_the_tag_that_lerobot_loads_is_the_default_and_any_revision_can_be_named(hub, local):
    older = hub.push(ARM, swapped(files_of("v21_video")), "v2.1", "main", "refs/pr/1")
    assert open_source("hf:lab/arm").describe()["revision"] == older
    tagged = hub.push(ARM, files_of("v30_video"), "v3.0")
    newest = hub.push(ARM, files_of("v21_video"))
    for revision, commit in {
        "": tagged,
        "@main": newest,
        "@refs/pr/1": older,
        f"@{older}": older,
    }.items():
        facts = open_source(f"hf:lab/arm{revision}").describe()
        assert (facts["revision"], facts["location"]) == (commit, f"hf:lab/arm@{commit}")
    assert np.array_equal(frames_of("hf:lab/arm@main"), frames_of(local))
    assert np.array_equal(frames_of("hf:lab/arm@v2.1"), frames_of(local, "exterior"))
    assert open_source("hf:lab/arm").frame_name(0) == "hf:lab/arm/observation.images.exterior#0"
    with pytest.raises(FramegaugeError, match="lab/arm has no branch, tag or commit v9"):
        open_source("hf:lab/arm@v9")


def test_a_push_does_not_reach_an_open_source_or_a_named_dataset(hub, local):
    hub.push(ARM, files_of("v21_video"), "v2.1")
    source, dataset = open_source("hf:lab/arm", camera="wrist"), add_path("hf:lab/arm")
    hub.push(ARM, swapped(files_of("v21_video")), "v2.1")
    assert np.array_equal(source[-1], open_source(local, camera="wrist")[-1])
    assert np.array_equal(frames_of("hf:lab/arm"), frames_of(local, "exterior"))
    for cache in (constants.HF_HUB_CACHE, workspace.cache()):
        shutil.rmtree(cache)
        assert np.array_equal(frames_of(f"dataset:{dataset.name}"), frames_of(local))


def test_a_run_keeps_and_records_its_commit_through_a_push(hub, local, cli):
    first = hub.push(ARM, files_of("v21_video"), "v2.1")
    options = {"camera": "wrist", "codec": "png", "decoder": "framegauge"}
    spec = kinds.plan(
        SweepRequest(
            "hf:lab/arm", **options, start=len(open_source(local, episode=0)) - 2, frames=4
        )
    )
    hub.push(ARM, swapped(files_of("v21_video")), "v2.1", "main")
    hub.asked.clear()
    shutil.rmtree(constants.HF_HUB_CACHE)  # so that the worker has to fetch after the push
    *_, run = control.follow(control.launch(spec))
    results = results_of(run.id)
    (facts,) = results.record()["sources"].values()
    assert (run.status, facts["revision"]) == ("done", first)
    assert f"hub commit {first}" in results.provenance[0]
    assert {path.split("/")[5] for path in hub.asked if "/resolve/" in path} == {first}
    saved = open_source(run.folder / "source-0/original")[:]
    assert np.array_equal(saved, open_source(local, camera="wrist", start=facts["start"])[:4])


def test_a_dataset_is_transcoded_whole_through_429s(hub, cli, tmp_path, go_offline):
    commit = hub.push(ARM, files_of("v30_video"), "v3.0")
    hub.mishaps = ["429 HEAD", "429 HEAD", "429 GET"]
    command = (
        "transcode",
        "hf:lab/arm",
        "--out",
        tmp_path / "out",
        "--codec=h264",
        "--speed=ultrafast",
    )
    result = cli(*command)
    assert (result["done"], result["spec"]["revision"], hub.mishaps) == (5, commit, [])
    copied = tmp_path / "out/meta/tasks.parquet"
    assert (copied.is_file(), copied.is_symlink()) == (True, False)
    go_offline()
    assert cli(*command)["skipped"] == 5


def test_a_job_fetches_again_what_was_cleared_after_its_launch(hub, tmp_path):
    files = files_of("v30_video")
    hub.push(ARM, files, "v3.0")
    spec = kinds.plan(TranscodeRequest("hf:lab/arm", tmp_path / "out", "h264", speed="ultrafast"))
    shutil.rmtree(constants.HF_HUB_CACHE)
    *_, run = control.follow(control.launch(spec))
    assert (run.status, results_of(run.id).record()["failed"]) == ("done", 0)
    assert all((tmp_path / "out" / name).is_file() for name in files)


def test_offline_the_commit_that_is_here_wins_over_a_newer_readme(hub, go_offline):
    hub.push(PHOTOS, SHARDS)
    open_source("hf:some/photos")
    hub.push(PHOTOS, SHARDS | {"README.md": b"new"})
    hf_hub_download("some/photos", "README.md", repo_type="dataset", endpoint=hub.address)
    go_offline()
    assert np.array_equal(open_source("hf:some/photos")[:], FRAMES[:25])


def test_a_download_that_breaks_off_is_resumed(hub, monkeypatch):
    monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 1024)
    hub.push(PHOTOS, SHARDS)
    hub.mishaps = ["cut"]
    assert np.array_equal(open_source("hf:some/photos")[:], FRAMES[:25])
    assert len(hub.resumed_at) == 1
    assert hub.resumed_at[0] > 0


@pytest.mark.parametrize("name", ["lab/arm", "some/photos"])
def test_what_the_user_has_downloaded_opens_offline(hub, local, go_offline, name):
    hub.push(ARM, files_of("v21_video"), "v2.1")
    hub.push(PHOTOS, SHARDS)
    revision, expected = ("v2.1", open_source(local)[5]) if name == "lab/arm" else (None, FRAMES[5])
    snapshot_download(name, repo_type="dataset", revision=revision, endpoint=hub.address)
    go_offline()
    assert np.array_equal(open_source(f"hf:{name}")[5], expected)


def test_the_users_proxy_is_used(hub, cli):
    with mock_hub() as proxy:  # it answers for whichever host it is asked about
        commit = proxy.push(PHOTOS, SHARDS)
        settings = {key: value for key, value in os.environ.items() if "proxy" not in key.lower()}
        facts = cli("inspect", "hf:some/photos", env=settings | {"http_proxy": proxy.address})
    assert (facts["revision"], hub.asked) == (commit, [])


def test_a_dataset_of_images_is_downloaded_once(hub, cli, monkeypatch):
    commit = hub.push(PHOTOS, SHARDS)
    facts = cli("inspect", "hf:some/photos")
    assert (facts["name"], facts["kind"], facts["frames"]) == ("hf:some/photos", "parquet", 25)
    hub.sent.clear()
    assert np.array_equal(open_source("hf:some/photos")[12], FRAMES[12])
    assert hub.sent == []
    hub.push(PHOTOS, {"data/test-0.parquet": SHARDS["data/train-0.parquet"]})
    assert np.array_equal(open_source("hf:some/photos:test")[:], FRAMES[:10])
    assert np.array_equal(open_source(f"hf:some/photos@{commit}:test")[:], FRAMES[25:])
    shutil.rmtree(constants.HF_HUB_CACHE)
    assert np.array_equal(open_source(facts["location"])[12], FRAMES[12])
    monkeypatch.setattr(hub_source, "_MOST_BYTES", 1)
    assert (
        "first 1 of some/photos's 2 files" in open_source(f"{facts['location']}:train").warnings[0]
    )
    assert "no parquet files of val" in cli("inspect", "hf:some/photos:val", status=2)["error"]
    assert "not of the form" in cli("inspect", "hf:../up", status=2)["error"]


def test_a_damaged_download_is_refused_and_can_be_tried_again(hub):
    hub.push(PHOTOS, SHARDS)
    hub.fault = "garbled"
    with pytest.raises(UnreachableError, match=r"train-0\.parquet with the wrong checksum"):
        open_source("hf:some/photos")
    hub.fault = None
    assert np.array_equal(open_source("hf:some/photos")[:], FRAMES[:25])


@pytest.mark.parametrize(
    ("fault", "cause"), [(None, "not found"), ("private", "not found"), ("gated", "is gated")]
)
def test_the_hubs_refusals(hub, cli, fault, cause):
    hub.fault = fault
    assert cause in cli("inspect", "hf:lab/arm", status=2)["error"]


@given(st.text("ab/.-@:\\ %", max_size=12))
def test_a_location_is_refused_or_stays_inside_the_cache(text):
    try:
        where = HubLocation.parse(f"hf:{text}")
    except FramegaugeError as error:
        where, message = None, str(error)
    assert text in message if where is None else str(where) == f"hf:{text}"
    assert where is None or not {"..", "."} & set(f"{where.repository}/{where.revision}".split("/"))


def cached_by_the_first_release(folder, files):
    root = workspace.cache() / "datasets" / folder
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


@pytest.fixture
def unpinned():
    """Holds one video of the dataset, and is a named dataset too."""
    files = files_of("v21_video")
    held = [name for name in files if "meta/" in name or "wrist/episode_000003" in name]
    root = cached_by_the_first_release("lab--arm/lerobot", {name: files[name] for name in held})
    library.register(root, "mine")
    return root


@pytest.mark.parametrize("trouble", ["closed", "offline", "gone"])
def test_the_first_releases_cache_opens_without_the_hub(
    hub, local, unpinned, monkeypatch, go_offline, trouble
):
    cached_by_the_first_release(
        "some--photos/split-", {"data--train-0.parquet": SHARDS["data/train-0.parquet"]}
    )
    if trouble == "closed":
        monkeypatch.setenv("HF_ENDPOINT", hub.closed_address)
    if trouble == "offline":
        go_offline()
    for location in ("hf:lab/arm", "dataset:mine", unpinned):
        assert np.array_equal(frames_of(location), frames_of(local))
    source = open_source("hf:some/photos")
    assert np.array_equal(source[:], FRAMES[:10])
    assert source.describe()["revision"] is None


def test_the_first_releases_cache_goes_on_at_the_commit_that_it_matches(hub, local, unpinned):
    commit = hub.push(ARM, files_of("v21_video"), "v2.1")
    trains = {name.replace("/", "--"): data for name, data in SHARDS.items() if "train" in name}
    images = cached_by_the_first_release("some--photos/split-", trains)
    photos = hub.push(PHOTOS, SHARDS)
    robots = open_source("hf:lab/arm", camera="wrist", episode=3).describe()
    facts = open_source("hf:some/photos").describe()
    assert (robots["path"], robots["revision"]) == (str(unpinned), commit)
    assert (facts["path"], facts["revision"]) == (str(images), photos)
    assert hub.sent == ["info.json", "episode_000003.parquet"]
    hub.push(ARM, swapped(files_of("v21_video")), "v2.1", "main")
    assert np.array_equal(frames_of("dataset:mine", episode=1), frames_of(local, episode=1))


def test_the_first_releases_job_and_files_outlast_a_tag_that_differs_from_main(
    hub, local, cli, tmp_path, go_offline
):
    files = files_of("v21_video")
    root = cached_by_the_first_release(
        "lab--arm/lerobot", files | {"README.md": b"edited", ".complete": b""}
    )
    options = "--out", tmp_path / "out", "--codec=h264", "--speed=ultrafast"
    done = cli("transcode", root, *options)["done"]  # its ledger names that folder, as it did then
    commit = hub.push(ARM, files | {"README.md": b"as tagged"}, "v2.1")
    assert open_source("hf:lab/arm").describe()["revision"] == commit
    assert cli("transcode", "hf:lab/arm", *options)["skipped"] == done > 0
    go_offline()
    assert np.array_equal(frames_of("hf:lab/arm"), frames_of(local))
    assert hub.sent == ["info.json"]


def test_the_first_releases_cache_is_never_mixed_with_another_commit(hub, local, unpinned):
    hub.push(ARM, swapped(files_of("v21_video")), "v2.1", "main")
    assert np.array_equal(frames_of("hf:lab/arm"), frames_of(local, "exterior"))
    assert np.array_equal(frames_of("dataset:mine"), frames_of(local))
    with pytest.raises(FramegaugeError, match="the hub has changed since"):
        frames_of("dataset:mine", episode=1)
    hub.push(ARM, files_of("v21_video"))  # main, which that release read
    assert np.array_equal(frames_of("dataset:mine", episode=1), frames_of(local, episode=1))
