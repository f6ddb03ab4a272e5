"""Input as people have it gives the same frames as clean input, or a clear error."""

import io
import pickle
import re
import unicodedata
import wave
import zipfile
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from framegauge.core import FramegaugeError, open_source
from framegauge.core.sources import library
from framegauge.core.sources.export import export_frames
from framegauge.core.sources.opening import add_path, add_upload

from clips import decoded_in_order, moving_frames, write_images, write_video


def zipped(path, folder, prefix="", **extra):
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(folder.iterdir()):
            archive.write(file, prefix + file.name)
        for name, content in extra.items():
            archive.writestr(name, content)
    return path


def test_an_untidy_folder_and_its_zip_read_like_a_clean_one(tmp_path, frames):
    folder = write_images(tmp_path / "my clips" / "été 100%", frames, "Frame{}.PNG")
    for litter in (".DS_Store", "Thumbs.db", "._Frame1.PNG"):
        (folder / litter).write_bytes(b"junk")
    archive = zipped(tmp_path / "a.ZIP", folder, "wrapper/", **{"__MACOSX/wrapper/x.png": "junk"})
    for path in (folder, folder.parent, archive):
        with open_source(path) as source:
            assert np.array_equal(source[:], frames)
            assert np.array_equal(pickle.loads(pickle.dumps(source))[10], frames[10])
            assert source.warnings == []


@pytest.mark.parametrize(
    "typed", ['"{}"', " '{}' ", "{}/", "~/my été", "“{}”", "file://{quoted}", "{escaped}", "{nfd}"]
)
def test_a_path_as_people_paste_it(tmp_path, monkeypatch, frames, typed):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = str(write_images(tmp_path / "my été", frames))
    text = typed.format(
        folder,
        quoted=folder.replace(" ", "%20"),
        escaped=folder.replace(" ", "\\ "),
        nfd=unicodedata.normalize("NFD", folder),
    )
    assert str(open_source(text).path) == folder


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK", "1"])
def test_every_image_mode_reads_as_rgb(tmp_path, frames, mode):
    image = Image.fromarray(frames[0]).convert(mode)
    image.save(tmp_path / "a.tif")
    assert np.array_equal(open_source(tmp_path / "a.tif")[0], np.asarray(image.convert("RGB")))


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "heic"])
def test_exif_rotation(tmp_path, frames, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(np.rot90(frames[0])).save(
        path, exif=exif.tobytes(), **({} if suffix == "tif" else {"quality": 98})
    )
    source = open_source(path)
    assert (source.width, source.height) == (96, 64)
    assert np.abs(source[0].astype(int) - frames[0]).mean() < 10


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("suffix", ["png", "tif", "pnm"])
def test_16_bit_is_scaled_and_said(tmp_path, frames, channels, suffix):
    pixels = frames[0][..., :channels]
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), pixels[..., ::-1].astype(np.uint16) * 257)
    source = open_source(tmp_path / f"a.{suffix}")
    assert np.array_equal(source[0], np.broadcast_to(pixels, frames[0].shape))
    assert "16-bit" in source.warnings[0]


@pytest.mark.parametrize(
    ("name", "options", "lossy"),
    [
        ("a.jpg", {}, "JPEG"),
        ("a.webp", {}, "WebP"),
        ("a.webp", {"lossless": True}, None),
        ("a.jpg", {"format": "PNG"}, None),
    ],
)
def test_lossy_images_are_told_by_content(tmp_path, frames, name, options, lossy):
    Image.fromarray(frames[0]).save(tmp_path / name, **options)
    assert open_source(tmp_path / name).lossy_format == lossy


def test_a_window_on_a_video(tmp_path, frames):
    path = write_video(tmp_path / "a.MP4", frames)
    source = open_source(path, start=3, frames=4, fps=10)
    assert np.array_equal(source[:], decoded_in_order(path)[3:7])
    assert (source.fps, source.total_frames) == (25, 12)
    assert 0 < source.stored_bytes < open_source(path).stored_bytes < path.stat().st_size
    assert "already lossy (H.264)" in source.warnings[0]
    assert "rate of its own" in source.warnings[1]


def test_an_animated_gif_is_a_video(tmp_path, frames):
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest, duration=40)
    assert len(open_source(tmp_path / "a.gif")) == 12
    first.save(tmp_path / "a.gif", save_all=True, append_images=rest)
    with pytest.raises(FramegaugeError, match="frames without timing"):
        open_source(tmp_path / "a.gif")


def test_mixed_sizes_open_but_do_not_stack(folder):
    Image.new("RGB", (10, 20)).save(folder / "frame5.png")
    source = open_source(folder, fps="30000/1001")
    assert (source[5].shape, source.fps) == ((20, 10, 3), Fraction(30000, 1001))
    for use in (source.require_uniform, lambda: source.read([0, 5])):
        with pytest.raises(FramegaugeError, match=r"frame5\.png is 10×20 but frame0\.png is 96×64"):
            use()


def silence(path):
    with wave.open(str(path), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))


def pages(path):
    Image.new("L", (8, 8)).save(path, save_all=True, append_images=[Image.new("L", (8, 8), 9)])


def archive_with(name):
    def write(path):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(name, "x")

    return write


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("missing.mp4", lambda path: None, "does not exist"),
        ("empty", lambda path: path.mkdir(), "holds no images: it is empty"),
        ("empty.mp4", b"", "is empty"),
        ("notes.mp4", b"some words\n" * 200, "not a video"),
        ("notes.txt", b"some words\n" * 200, "not a video"),
        ("notes.png", b"some words", "not an image"),
        ("sound.mp4", silence, "only audio"),
        ("list.m3u8", b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n", "playlist"),
        ("list.mp4", b"ffconcat version 1.0\nfile real.ts\n", "playlist"),
        ("lfs.mp4", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("cut.zip", b"PK\3\4abc", "cut off"),
        ("up.zip", archive_with("../a.png"), "points outside"),
        ("root.zip", archive_with("/a.png"), "points outside"),
        ("drive.zip", archive_with("C:\\a.png"), "points outside"),
        ("stack.tif", pages, "several pictures"),
        ("float.tif", lambda path: Image.new("F", (8, 8)).save(path), "floating-point"),
        ("huge.pgm", b"P5 11000 11000 255\n", "the limit"),
    ],
)
def test_bad_input_names_the_file_and_the_cause(tmp_path, frames, name, content, cause):
    write_video(tmp_path / "real.ts", frames)
    content(tmp_path / name) if callable(content) else (tmp_path / name).write_bytes(content)
    with pytest.raises(FramegaugeError, match=f"{re.escape(name)}.*{cause}"):
        open_source(tmp_path / name)


@pytest.mark.parametrize(
    "narrowing", [{"start": 12}, {"start": -1}, {"frames": 0}, {"frames": "some"}, {"fps": "0"}]
)
def test_a_bad_window(folder, narrowing):
    with pytest.raises(FramegaugeError, match=next(iter(narrowing))):
        open_source(folder, **narrowing)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "zip"])
def test_mutated_images_give_pixels_or_a_clear_error(tmp_path, suffix):
    folder = write_images(
        tmp_path / "in", moving_frames(1, 16, 16), "a." + suffix.replace("zip", "png")
    )
    path = zipped(tmp_path / "a.zip", folder) if suffix == "zip" else folder / f"a.{suffix}"
    clean = path.read_bytes()

    @settings(max_examples=80)
    @given(st.integers(0, len(clean) - 1), st.binary(max_size=3), st.booleans())
    def check(place, junk, cut):
        path.write_bytes(clean[:place] + junk + (b"" if cut else clean[place + len(junk) :]))
        try:
            with open_source(path) as source:
                outcome = source[0].dtype == np.uint8 and source[0].shape[2] == 3
        except FramegaugeError as error:
            outcome = path.name in str(error)
        assert outcome

    check()


@pytest.mark.parametrize(
    ("name", "colours"), [("tabletop", range(3000)), ("portrait", range(20_000, 10**6))]
)
def test_samples_are_lossless_and_made_once(home, name, colours):
    source = open_source(f"sample:{name}")
    made = source.path.stat().st_mtime_ns
    assert (len(source), source.warnings) == (90, [])
    assert len(np.unique(source[0].reshape(-1, 3), axis=0)) in colours
    assert not np.array_equal(source[10], source[11])
    assert open_source(f"sample:{name}").path.stat().st_mtime_ns == made
    assert source.path.is_relative_to(home)


def test_added_datasets_open_by_name_and_removal_spares_the_users_files(folder, frames):
    by_path = add_path(f'"{folder}"')
    uploaded = add_upload(
        [(f"clip/{file.name}", io.BytesIO(file.read_bytes())) for file in folder.iterdir()]
    )
    assert (by_path.name, uploaded.name, add_path(str(folder))) == ("clip", "clip (2)", by_path)
    for dataset in (by_path, uploaded):
        assert np.array_equal(open_source(dataset.name)[:], frames)
        library.remove_dataset(dataset)
    assert (library.list_datasets(), folder.exists(), uploaded.path.exists()) == ([], True, False)


@pytest.mark.parametrize(
    ("name", "cause"), [("../a.png", "points outside"), ("a.mp4", r"^a\.mp4 is not")]
)
def test_a_refused_upload_leaves_nothing(home, name, cause):
    with pytest.raises(FramegaugeError, match=cause):
        add_upload([(name, io.BytesIO(b"junk"))])
    assert not [path for path in home.rglob("*") if path.is_file()]


def test_frames_are_never_written_over_what_a_source_links_to(tmp_path, frames):
    everything, subset = write_images(tmp_path / "all", frames, "{:06d}.png"), tmp_path / "subset"
    subset.mkdir()
    for name in ("000001.png", "000002.png"):
        (subset / name).symlink_to(everything / name)
    with pytest.raises(FramegaugeError, match="overlaps the source"):
        export_frames(open_source(subset), everything)


@pytest.mark.parametrize("out", [".", "inside"])
def test_frames_are_never_written_into_the_source(folder, out):
    before = sorted(folder.rglob("*"))
    with pytest.raises(FramegaugeError, match="overlaps the source"):
        export_frames(open_source(folder), folder / out)
    assert sorted(folder.rglob("*")) == before
