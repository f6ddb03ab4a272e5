import pickle
import shutil

import numpy as np
import psutil
import pytest
import torch

from framegauge.core import FrameDataset, FramegaugeError, open_source, transcode

from clips import decoded_in_order, moving_frames, shared, write_images, write_video
from robots import DEPTH, depth_maps, write_v2


@pytest.mark.parametrize("name", ["v30_video", "v30_image"])
@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_deliver_the_right_frames_and_never_cross_an_episode(name, context):
    root, offsets = shared(f"lerobot/{name}"), [-2, 0, 3]
    episodes = [open_source(root, episode=number)[:] for number in range(4)]
    starts = np.cumsum([0, *map(len, episodes)])
    dataset = FrameDataset(root, offsets, max_open_files=2)
    assert dataset[-1]["is_pad"].tolist() == [False, False, True]  # and a file is open at the fork
    loader = torch.utils.data.DataLoader(
        dataset, 8, shuffle=True, num_workers=2, multiprocessing_context=context
    )
    seen = []
    for batch in loader:
        assert batch["frames"].dtype == torch.uint8
        for frames, is_pad, index, episode in zip(
            *(batch[key].numpy() for key in ("frames", "is_pad", "index", "episode")), strict=True
        ):
            wanted = index - starts[episode] + np.array(offsets)
            taken = wanted.clip(0, len(episodes[episode]) - 1)
            assert np.array_equal(frames, episodes[episode][taken])
            assert np.array_equal(is_pad, wanted != taken)
            seen.append(index)
    assert sorted(seen) == list(range(133))


def test_many_videos_share_a_few_open_files(tmp_path):
    paths = [write_video(tmp_path / f"{n}.mp4", moving_frames(3, seed=n)) for n in range(12)]
    dataset = FrameDataset(
        paths, [0, 1], max_open_files=3, transform=lambda frames: frames.permute(0, 3, 1, 2)
    )
    for index in np.random.default_rng(0).permutation(36):
        sample, expected = dataset[index], decoded_in_order(paths[index // 3])
        assert np.array_equal(
            sample["frames"].permute(0, 2, 3, 1), expected[[index % 3, min(2, index % 3 + 1)]]
        )
        assert (
            sum(file.path.startswith(str(tmp_path)) for file in psutil.Process().open_files()) <= 3
        )
    with pytest.raises(IndexError):
        dataset[36]
    with pytest.raises(FramegaugeError, match="whole frames"):
        FrameDataset(paths, [-0.1, 0])


def test_depth_keeps_its_16_bits(tmp_path):
    root = write_v2(tmp_path / "v2", [moving_frames(4)], depths=[depth_maps(4)])
    frames = FrameDataset(root, camera=DEPTH)[2]["frames"]
    assert (frames.dtype, frames.shape, frames[0, 30, 20].item()) == (
        torch.uint16,
        (1, 64, 96),
        617,
    )


LENGTHS = {"ep1": 3, "ep01": 1, "ep2": 4, "ep10": 2}  # the first two sort alike


def write_episodes(root):
    episodes = {name: moving_frames(n, seed=n) for name, n in LENGTHS.items()}
    for name, frames in episodes.items():
        write_images(root / name, frames)
    return [episodes[name] for name in ("ep01", "ep1", "ep2", "ep10")]


@pytest.mark.parametrize("form", ["folder", "zip", "videos", "window"])
def test_each_folder_or_video_is_an_episode(tmp_path, form):
    episodes = write_episodes(source := tmp_path / "episodes")
    if form == "zip":
        source = shutil.make_archive(source, "zip", tmp_path, "episodes")
    elif form != "folder":
        for name in list(LENGTHS):  # transcode takes a single image for no clip
            write_images(source / name, moving_frames(2), "last{}.png")
        episodes = [np.concatenate([frames, moving_frames(2)]) for frames in episodes]
        transcode(source, source := tmp_path / "videos", codec="ffv1", pix_fmt="bgr0")
    if form == "window":
        source = open_source(source, start=1, frames=sum(map(len, episodes)) - 2)
        episodes[0], episodes[-1] = episodes[0][1:], episodes[-1][:-1]
    dataset = pickle.loads(pickle.dumps(FrameDataset(source, [-2, 0, 1], max_open_files=2)))
    places = [(n, now) for n, frames in enumerate(episodes) for now in range(len(frames))]
    assert len(dataset) == len(places)
    for index, (number, now) in enumerate(places):
        wanted, sample = now + np.array([-2, 0, 1]), dataset[index]
        taken = wanted.clip(0, len(episodes[number]) - 1)
        assert np.array_equal(sample["frames"], episodes[number][taken])
        assert (sample["episode"], sample["is_pad"].tolist()) == (number, list(wanted != taken))


def test_a_folder_of_videos_as_a_source(cli, tmp_path):
    root, frames = tmp_path / "videos", moving_frames(4)
    for name in ("run/b.mp4", "jump/a.mp4"):
        (root / name).parent.mkdir(parents=True)
        write_video(root / name, frames)
    write_images(root / "run", frames[:1], "thumbnail.png")
    (root / "loop.mp4").symlink_to("loop.mp4")
    facts = cli("inspect", root, "--start=3")
    assert (facts["kind"], facts["frames"], facts["fps"]) == ("videos", 5, 25)
    alone = open_source(root / "run/b.mp4", start=3), open_source(root / "run/b.mp4")
    assert facts["bytes"] == sum(one.stored_bytes for one in alone)
    assert sum("loop.mp4" in note for note in facts["warnings"]) == 1
    assert open_source(root, start=3).classes() == (["jump", "run"], [0, 1, 1, 1, 1])
    write_video(root / "run/c.mp4", moving_frames(2, 32, 32))
    with pytest.raises(FramegaugeError, match=r"c\.mp4 is 32×32 but .*b\.mp4 is 96×64"):
        open_source(root).read([7, 8])
    (root / "run/c.mp4").write_text("no video")
    with pytest.raises(FramegaugeError, match=r"c\.mp4 is not a video"):
        open_source(root)


def test_transcoded_depth_episodes_keep_their_16_bits(tmp_path):
    for name in ("a", "b"):
        write_images(tmp_path / "depth" / name, depth_maps(2))
    transcode(tmp_path / "depth", out := tmp_path / "out", codec="ffv1", pix_fmt="gray16le")
    assert np.array_equal(FrameDataset(out, [-1, 0])[2]["frames"], depth_maps(2)[[0, 0]])
    write_video(out / "colour.mp4", moving_frames(2))
    with pytest.raises(FramegaugeError, match=r"mixes depth .* \(colour\.mp4"):
        FrameDataset(out)


def test_images_beside_videos_are_never_taken_in_silence(tmp_path):
    for episode in ("ep0", "ep1"):
        write_images(tmp_path / "tree" / episode, moving_frames(6))
    for preview in ("a", "b", "c"):
        write_images(tmp_path / "tree" / preview, moving_frames(1))
    transcode(tmp_path / "tree", tmp_path / "out", codec="ffv1")
    with pytest.warns(UserWarning, match=r"a/frame0\.png and 2 more: not read"):
        assert len(FrameDataset(tmp_path / "out")) == 12
    write_video(tmp_path / "tree/a/frame0.mov", moving_frames(5))  # as a Live Photo is saved
    with pytest.warns(UserWarning, match=r"frame0\.mov: not read"):
        assert len(FrameDataset(tmp_path / "tree/a")) == 1
