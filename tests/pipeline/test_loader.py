import random
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision.datasets import ImageFolder

from framegauge.core import FramegaugeError
from framegauge.core.pipeline import EvalTransform, ImageDataset, Loader, ShardSampler
from framegauge.core.sources.export import export_frames

from clips import Draws, write_images


def shards(samples, instances, batch, **options):
    return [
        list(ShardSampler(samples, batch, rank=rank, world_size=instances, **options))
        for rank in range(instances)
    ]


def test_ten_thousand_samples_on_four_instances():
    loaders = [Loader(range(10_000), 31, shuffle=True, rank=n, world_size=4) for n in range(4)]
    epochs = [torch.cat([batch for one in loaders for batch in one]).tolist() for _ in range(2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(10_000))
    assert epochs[0] != epochs[1]
    dropped = shards(10_000, 4, 31, shuffle=True, drop_remainder=True)
    assert np.shape(dropped) == (4, 80, 31)
    assert len(np.unique(dropped)) == 4 * 80 * 31


@given(st.integers(0, 200), st.integers(1, 9), st.integers(1, 40))
def test_any_sizes_give_every_sample_once(samples, instances, batch):
    kept = shards(samples, instances, batch, shuffle=True)
    assert sorted(one for shard in kept for some in shard for one in some) == list(range(samples))
    assert len(kept[-1]) == len(
        ShardSampler(samples, batch, rank=instances - 1, world_size=instances)
    )


def test_random_streams_differ_everywhere_and_repeat_for_a_seed(monkeypatch):
    def draws(seed=0, **options):
        found = []
        for rank in range(2):
            monkeypatch.setenv("RANK", str(rank))
            monkeypatch.setenv("WORLD_SIZE", "2")
            loader = Loader(Draws(), 2, seed=seed, **options)
            found += [*loader, *loader]
        return torch.cat(found)

    before = torch.get_rng_state(), random.getstate()
    plain = draws()
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == random.getstate()
    assert len(torch.cat([plain, draws(seed=1)]).unique()) == 2 * 24 * 3
    assert torch.equal(plain, draws(workers=2))
    assert torch.equal(plain, draws(prefetch=2, device="cpu"))


def test_class_folders_as_torchvision_numbers_them(tmp_path, frames):
    for name in ("b10", "b9", "Zebra"):
        write_images(tmp_path / "set" / name, frames[:2], "{}.jpg")
    archive, transform = (
        shutil.make_archive(tmp_path / "z", "zip", tmp_path, "set"),
        EvalTransform(32),
    )
    theirs = ImageFolder(tmp_path / "set", transform)
    for source in (tmp_path / "set", archive):
        ours = ImageDataset(source, transform)
        assert (ours.classes, sorted(ours.labels)) == (theirs.classes, theirs.targets)
        assert torch.equal(ours[ours.labels.index(2)][0], theirs[4][0])
    boxed = ImageDataset(tmp_path / "set", lambda _, box=None: box, {"b9/1.jpg": (1, 2, 3, 4)})
    assert [box for box, label in boxed if label == 2] == [None, (1, 2, 3, 4)]


def test_an_unreadable_image_is_named(folder):
    (folder / "frame3.png").write_text("broken")
    dataset = ImageDataset(folder, EvalTransform(32, mode="fast"))
    with pytest.raises(FramegaugeError, match=r"frame3\.png is not an image"):
        list(Loader(dataset, 4))
    with pytest.warns(UserWarning, match=r"frame3\.png"):
        assert [len(labels) for _, labels in Loader(dataset, 4, skip_unreadable=True)] == [3, 4, 4]
    with pytest.warns(UserWarning, match=r"frame3\.png"):
        assert len(list(Loader(dataset, 1, skip_unreadable=True, drop_remainder=True))) == 12


def test_a_stray_image_and_an_empty_class_shift_no_label(tmp_path, frames):
    for name in (".", "b", "c"):
        write_images(tmp_path / "set" / name, frames[:1])
    (tmp_path / "set/a").mkdir()
    with pytest.warns(UserWarning, match="in no class folder"):
        dataset = ImageDataset(tmp_path / "set", len)
    assert (dataset.classes, [label for _, label in dataset]) == (["a", "b", "c"], [1, 2])


def test_linked_classes_subfolders_and_images_as_torchvision_reads_them(tmp_path, frames):
    root, disk = tmp_path / "set", tmp_path / "disk"
    write_images(root / "cat", frames[:2])
    write_images(disk / "dogs", frames[2:4])
    write_images(disk / "more", frames[4:6])
    links = {"dog": "dogs", "wolf": "dogs", "cat/more": "more", "cat/x.png": "more/frame0.png"}
    for name, target in links.items():
        (root / name).symlink_to(disk / target)
    theirs = ImageFolder(root)
    (root / "ant").symlink_to("ant")
    (root / "bee").symlink_to(root)
    (root / "cat/loop.png").symlink_to("loop.png")
    (root / "eel").symlink_to(tmp_path / "unmounted")
    with pytest.warns(UserWarning, match="a link|second way") as caught:
        ours = ImageDataset(root, len)
    found = zip((str(root / name) for name in ours.source.names), ours.labels, strict=True)
    assert (ours.classes, sorted(found)) == (theirs.classes, sorted(theirs.samples))
    notes = [str(one.message) for one in caught]
    assert notes[:2] == [
        "ant and 2 more: a link that leads in a circle, which is left out.",
        "eel: a link to something that is not there.",
    ]
    assert "read twice" in notes[2]
    with pytest.raises(FramegaugeError, match="overlaps the source"):
        export_frames(ours.source, disk / "dogs/frames")
