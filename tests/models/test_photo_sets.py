"""The Pose page's photos in the workspace."""

from framegauge.core import open_source, quantize
from framegauge.core.base.images import png_of
from framegauge.core.jobs.pose import photo_sets
from framegauge.core.models.store.resolve import add_model
from framegauge.core.sources.library import list_datasets
from framegauge.core.sources.opening import add_path

from robots import contents
from toy_models import encoder_model, saved


def test_namesakes_odd_names_and_broken_files(frames):
    one, other = map(png_of, frames[:2])
    files = [("a.png", one), ("a.png", one), ("a.png", other), ("cut.png", one[:200])]
    files += [("../.hidden", one), ("x" * 300 + ".png", one)]
    photos, names, problems = photo_sets.add_photos(None, files)
    assert names == ["a.png", "a.png", "a (2).png", "hidden.jpg"]
    assert [text[:7] for text in problems] == ["cut.png", "xxxxxxx"]
    assert len(open_source(photos.name)) == len(photo_sets.photo_files(photos)) == 3


def test_only_broken_files_make_no_dataset():
    assert photo_sets.add_photos(None, [("a.png", b"no")])[0] is None
    assert list_datasets() == []


def test_a_set_changes_in_place_until_a_run_has_read_it(frames, tmp_path):
    def add(photos, number):
        return photo_sets.add_photos(photos, [(f"{number}.png", png_of(frames[number]))])[0]

    measured = add(add(add(None, 0), 1), 2)
    assert list_datasets() == [measured] == [photo_sets.remove_photos(measured, ["2.png"])]
    model = saved(encoder_model(), tmp_path / "small.onnx")
    quantize(add_model(model, "", "features").name, measured.name, precision="fp32", runs=1)
    before = contents(measured.path)
    grown, shrunk = add(measured, 3), photo_sets.remove_photos(measured, ["0.png"])
    assert [len(photo_sets.photo_files(one)) for one in (grown, shrunk)] == [3, 1]
    for photos in (measured, grown, shrunk):
        assert photo_sets.remove_photos(photos, ["0.png", "1.png", "3.png"]) is None
    assert (list_datasets(), contents(measured.path)) == ([measured], before)


def test_no_other_dataset_is_taken_for_a_set(folder):
    lookalike = add_path(str(folder.rename(folder.with_name("Pose photos"))))
    assert photo_sets.find_photos(lookalike.name) is None
