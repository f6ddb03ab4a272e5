"""What the engine says and does where a folder already holds something, and what a job came to."""

import numpy as np
import pytest

from framegauge.core import FramegaugeError, extract, lists, open_source, transcode
from framegauge.core.base.replacing import unused_folder
from framegauge.core.base.text import human_bytes
from framegauge.core.jobs.action_lists import ListsRequest
from framegauge.core.jobs.action_lists.lists import write_lists
from framegauge.core.jobs.extract import ExtractRequest
from framegauge.core.jobs.transcode import TranscodeRequest
from framegauge.core.kinds import plan, plan_job, results_of
from framegauge.core.runs.store import get_run, outcome_of
from framegauge.core.sources.export import export_frames

from clips import moving_frames, shared, write_images, write_video


def refuse(loss):
    raise FramegaugeError(loss)


def size_of(folder):
    files = (one for one in folder.rglob("*") if ".framegauge" not in one.parts)
    return human_bytes(sum(one.stat().st_size for one in files if one.is_file()))


@pytest.fixture
def videos(tmp_path):
    (root := tmp_path / "videos").mkdir()
    for name in "ab":
        write_video(root / f"{name}.avi", moving_frames(3), "mpeg4")
    return root


@pytest.mark.parametrize("flags", [[], ["--replace"]])
def test_two_episodes_in_one_folder_do_not_mix(cli, tmp_path, flags):
    root, out = shared("lerobot/v30_video"), tmp_path / "out"
    cli("frames", root, "--episode=1", "--out", out)
    (note,) = cli("frames", root, "--episode=0", "--out", out, *flags)["warnings"]
    assert np.array_equal(open_source(out)[:], open_source(root, episode=0)[:])
    assert ("40 frames" in note, "v30_video · exterior · episode 1" in note) == (True, True)
    assert len(list(out.glob(".framegauge/replaced/*/*.png"))) == (0 if flags else 40)


def test_more_frames_of_one_sequence_are_added_until_it_changes(folder, tmp_path):
    out = tmp_path / "out"
    for numbers in ([0, 1], [1, 5]):
        assert export_frames(open_source(folder), out, numbers, refuse).notes == []
    assert sorted(one.stem for one in out.iterdir()) == ["000000", "000001", "000005"]
    write_images(folder, moving_frames(12, seed=1))
    with pytest.raises(FramegaugeError, match=r"holds 3 frames \(.*\) of clip"):
        export_frames(open_source(folder), out, [1], refuse)


def test_a_users_own_numbered_images_are_not_written_over(cli, folder, tmp_path):
    out = write_images(tmp_path / "out", moving_frames(2, seed=1), "{:06d}.png")
    before = [one.read_bytes() for one in sorted(out.iterdir())]
    with pytest.raises(FramegaugeError, match=r"2 frames .* of an unknown source"):
        export_frames(open_source(folder), out, [7], refuse)
    assert [one.read_bytes() for one in sorted(out.iterdir())] == before
    notes = cli("frames", folder, "--index=1,7", "--out", out)["warnings"]
    assert "also holds other images: 000000.png" in notes[0]
    kept = [out / "000000.png", *out.glob(".framegauge/replaced/*/*")]
    assert [one.read_bytes() for one in kept] == before


def test_frames_that_a_release_saved_without_our_text_are_added_to(folder, frames, tmp_path):
    out = write_images(tmp_path / "out", frames[:3], "{:06d}.png")
    assert export_frames(open_source(folder), out, [2, 3], refuse).notes == []
    assert np.array_equal(open_source(out)[:], frames[:4])


def test_old_frames_stay_if_the_new_cannot_be_read(folder, frames, tmp_path):
    export_frames(open_source(folder), out := tmp_path / "out", [0, 1])
    broken = sorted(write_images(tmp_path / "bad", frames[:2] // 2).iterdir())[1]
    broken.write_bytes(broken.read_bytes()[:200])
    with pytest.raises(FramegaugeError, match=broken.name):
        export_frames(open_source(broken.parent), out, None, lambda _: None)
    assert (len(list(out.iterdir())), np.array_equal(open_source(out)[:], frames[:2])) == (2, True)


def test_a_plan_names_what_it_would_replace(videos, tmp_path):
    first = extract(videos, out := tmp_path / "out", size="48x32", zip=True).attrs["run"]
    assert plan(ExtractRequest(videos, out, size="48x32", zip=True)).replaces is None
    assert plan(ExtractRequest(videos, out)).replaces == (
        f"{out} holds 6 frames of 2 videos, {size_of(out)} in all, made with other settings "
        "(zip was on, size was 48x32). They would be replaced."
    )
    write_video(videos / "a.avi", moving_frames(2), "mpeg4")
    assert (
        "3 frames of 1 video" in plan(ExtractRequest(videos, out, size="48x32", zip=True)).replaces
    )
    assert results_of(first).resuming_replaces is None
    extract(videos, out)
    assert "5 frames of 2 videos" in results_of(first).resuming_replaces
    transcode(videos, copy := tmp_path / "copy", "h264", crf=30)
    with pytest.raises(FramegaugeError, match=r"5 frames in .*videos as H.264 .* CRF 30"):
        plan(TranscodeRequest(videos, copy, "h264"))


@pytest.mark.parametrize(("psnr", "outcome"), [(10, "done"), (70, "done, not as promised")])
def test_a_broken_promise_is_not_plainly_done(videos, tmp_path, psnr, outcome):
    done = transcode(videos, tmp_path / "out", "h264", promised=f"psnr={psnr}")
    assert outcome_of(get_run(done.attrs["run"])) == outcome


def test_only_lists_that_would_change_are_asked_about(videos, tmp_path):
    (known := tmp_path / "known").mkdir()
    (known / "classInd.txt").write_text("1 A")
    (known / "trainlist01.txt").write_text("A/a.avi 1\nA/b.avi 1")
    request = ListsRequest("ucf101", known, videos, tmp_path / "out", format="videos")
    assert [write_lists(request, refuse).headline.tone for _ in range(2)] == ["good", "good"]
    (videos / "b.avi").unlink()
    with pytest.raises(FramegaugeError, match="holds 1 other list with 2 lines"):
        write_lists(request, refuse)
    table = lists("ucf101", known, videos, tmp_path / "out", format="videos")
    assert "replace 1 other list" in table.attrs["warnings"][-1]
    headline = write_lists(request, refuse).headline
    assert (headline.tone, [one.value for one in headline.figures]) == ("caution", list("1110"))


def test_a_robot_dataset_is_counted_in_episodes_and_keeps_its_size(tmp_path):
    root, out = shared("lerobot/v30_video"), tmp_path / "out"
    options = {"codec": "h264", "speed": "ultrafast", "crf": 40}
    (costs,) = plan_job(TranscodeRequest(root, out, **options), with_costs=True).costs
    assert costs.startswith("Encoding 4 episodes × 2 cameras")
    assert f"turns {size_of(root)} into" in costs
    results = results_of(transcode(root, out, **options).attrs["run"])
    assert results.verdict[0] == (
        f"Wrote 4 episodes × 2 cameras to {out}. {size_of(root)} became {size_of(out)}."
    )
    assert [one.value for one in results.headline.figures] == [
        "4",
        "2",
        size_of(root),
        size_of(out),
    ]
    missed = transcode(root, out, **options, promised="wrist:psnr=60").attrs["run"]
    assert (results.headline.tone, results_of(missed).headline.tone) == ("good", "caution")


def test_failures_decide_the_headline(videos, tmp_path):
    headlines = []
    for name in "ab":
        (videos / f"{name}.avi").write_text("not a video")
        headlines.append(results_of(extract(videos, tmp_path / name).attrs["run"]).headline)
    assert [(one.advice, one.tone) for one in headlines] == [
        ("Not complete: 1 of 2 videos failed", "caution"),
        ("Nothing was written", "bad"),
    ]


def test_a_new_folder_is_numbered(tmp_path):
    for name in ("UCF-101", "out", "out-2"):
        (tmp_path / name).mkdir()
    names = [unused_folder(tmp_path / name).name for name in ("UCF-101", "out", "out-2")]
    assert names == ["UCF-101-2", "out-3", "out-3"]
