import numpy as np
import pytest
import torch

from framegauge.core import FramegaugeError, export_sonar, open_source, sonar_loader

from clips import write_images
from recordings import echoes, three_channels, write_aris


@pytest.mark.parametrize(
    ("size_hw", "img_size", "padded_hw", "name"),
    [
        ((2003, 607), 896, (960, 320), "{}.png"),
        ((300, 300), 896, (960, 960), "{}.jpg"),
        ((200, 500), 320, (192, 384), "{}.jpg"),
    ],
)
def test_a_drawn_box_is_found_on_the_same_pixels(tmp_path, size_hw, img_size, padded_hw, name):
    frames = np.zeros((3, *size_hw), "u1")
    frames[1, 80:160, 48:128] = 255
    folder = write_images(tmp_path / "clip_40_43", frames, name)
    (tmp_path / "gt.txt").write_text("2,1,49,81,80,80,-1,-1,-1,-1")
    with pytest.warns(UserWarning, match="gt.txt"):
        ((images, labels, paths, shapes),) = sonar_loader(
            folder, tmp_path / "gt.txt", img_size=img_size
        )
    assert (images.shape, images.dtype, len(paths)) == ((3, 3, *padded_hw), torch.uint8, 3)
    assert (labels[:, :2].tolist(), images[0, :, 0, 0].tolist()) == ([[1, 0]], [114] * 3)
    centre, size = labels[0, 2:].numpy().reshape(2, 2) * padded_hw[::-1]
    box, (rows, columns) = (
        np.r_[centre - size / 2, centre + size / 2],
        np.nonzero(images[1, 0].numpy() > 127),
    )
    assert box == pytest.approx(
        [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=0.6
    )
    original, (scale_yx, corner) = shapes[1]
    back = (box.reshape(2, 2) - corner) / scale_yx[::-1]
    assert (original, back.ravel()) == (size_hw, pytest.approx([48, 80, 128, 160], abs=1e-3))
    assert max((images[0, 0] == 0).sum(dim).max() for dim in (0, 1)) == img_size


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("batch", "workers", "ranks"), [(1, 0, 1), (4, 2, 1), (3, 1, 3), (50, 0, 4)]
)
def test_every_frame_comes_exactly_once(tmp_path, batch, workers, ranks):
    changes = {number: {"delay": 900} for number in range(11, 15)}
    path = write_aris(tmp_path / "a.aris", echoes(15), changes=changes)
    options = {"batch_size": batch, "workers": workers, "world_size": ranks, "img_size": 64}
    seen = [
        int(name.rpartition("#")[2])
        for rank in range(ranks)
        for one in sonar_loader(path, rank=rank, shuffle=True, **options)
        for name in one.paths
    ]
    assert sorted(seen) == [*range(10), 11, 12, 13]


def test_a_recording_and_its_export_give_the_same_batches(tmp_path):
    export_sonar("sample:sonar", tmp_path / "out")
    sources = ("sample:sonar", tmp_path / "out/images/sonar")
    pairs = list(zip(*(sonar_loader(one, img_size=256) for one in sources), strict=True))
    assert [len(ours.paths) for ours, _ in pairs] == [32, 32, 25]
    for ours, exported in pairs:
        assert torch.equal(ours.images, exported.images)
        assert len(ours.labels) > 10
        assert torch.allclose(ours.labels, exported.labels, atol=1e-5)


def test_grey_frames_become_three_channels_and_colour_is_refused(tmp_path, folder):
    fans = open_source(write_aris(tmp_path / "a.aris", echoes(5)))[:][..., 0]
    options = {"view": "three-channel", "img_size": fans.shape[1], "stride": 1, "pad": 0}
    (batch,) = sonar_loader(write_images(tmp_path / "grey", fans), **options)
    ours = batch.images.permute(0, 2, 3, 1).numpy()[:, :, : fans.shape[2]]
    assert np.abs(ours.astype(int) - three_channels(fans)).max() <= 1
    with pytest.raises(FramegaugeError, match=r"frame0\.png is in colour"):
        sonar_loader(folder, **options)


def test_a_folder_of_a_whole_recording_keeps_its_numbers(folder, tmp_path):
    (labels := tmp_path / "clip_3_6.txt").write_text("1,1,5,5,9,9")
    with pytest.warns(UserWarning, match="9 of clip's frames have no labels"):
        (batch,) = sonar_loader(folder, labels, img_size=64)
    assert ([path[-5] for path in batch.paths], batch.labels[:, 0].tolist()) == (list("345"), [0])
