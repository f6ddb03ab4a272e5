import numpy as np
import psutil
import pytest
import torch

from framegauge.core import FrameDataset, FramegaugeError, open_source

from clips import decoded_in_order, moving_frames, shared, write_video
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
