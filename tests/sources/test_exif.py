"""However odd its EXIF tags are, a photo is upright, and the same in every reader."""

import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from framegauge.core import loaders, open_source
from framegauge.core.base.images import image_facts, load_depth, load_image
from framegauge.core.pipeline import decode_crop, decode_scaled

from clips import moving_frames, shared

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Pillow's, on such tags

PICTURE = Image.fromarray(moving_frames(1, 32, 16)[0])
ORIENTATION, X_RESOLUTION, UNIT, BYTE, TEXT, SHORT, LONG = 0x112, 0x11A, 0x128, 1, 2, 3, 4


def exif_of(*tags):
    """Each is a number, a type, a count and four bytes, which Pillow would refuse to write."""
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in tags)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(tags)) + entries + bytes(4)


def saved(exif, kind="JPEG", picture=PICTURE, **options):
    picture.save(content := io.BytesIO(), kind, exif=exif, **options)
    return content.getvalue()


def turned(orientation, kind="JPEG"):
    clean = saved(exif_of((ORIENTATION, SHORT, 1, bytes([orientation]))), kind)
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(clean))))


def assert_reads_as(content, expected):
    size_wh = expected.shape[1::-1]
    assert image_facts(io.BytesIO(content), "a").size_wh == size_wh
    assert np.array_equal(load_image(io.BytesIO(content), "a"), expected)
    assert np.array_equal(decode_crop(content, (0, 0, *size_wh)), expected)
    assert np.array_equal(decode_scaled(content, 99), expected)


@settings(max_examples=200)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP"]),
    st.integers(1, 8),
    st.sampled_from([X_RESOLUTION, 0x11B, 0x10F, 0x132, 0x213, 0x8769, 0x8825, 0xA005, 0xFFFF]),
    st.integers(0, 14),
    st.integers(0, 5),
    st.sampled_from([b"", b"7", b"72", b"\x08", b"\xff\xff\xff\x7f"]),
)
def test_any_other_tag_changes_nothing(kind, orientation, tag, tag_type, count, value):
    tags = (ORIENTATION, SHORT, 1, bytes([orientation])), (UNIT, SHORT, 1, b"\2")
    content = saved(exif_of(*tags, (tag, tag_type, count, value)), kind)
    assert_reads_as(content, turned(orientation, kind))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    ("exif", "orientation"),
    [
        (exif_of((ORIENTATION, LONG, 1, b"\6")), 6),
        (exif_of((ORIENTATION, BYTE, 1, b"\6")), 6),
        (exif_of((ORIENTATION, TEXT, 2, b"6")), 6),
        (exif_of((ORIENTATION, TEXT, 4, b"top")), 1),
        (exif_of((ORIENTATION, SHORT, 1, b"\0")), 1),
        (
            exif_of(
                (ORIENTATION, SHORT, 1, b"\6"),
                (X_RESOLUTION, TEXT, 1, b""),
                (UNIT, SHORT, 1, b"\2"),
            ),
            6,
        ),
        (b"Exif\0\0not a directory of tags", 1),
    ],
)
def test_odd_orientations_and_resolutions(kind, exif, orientation):
    assert_reads_as(saved(exif, kind), turned(orientation, kind))


def test_a_depth_map_with_an_odd_tag():
    depth = np.arange(600, 606, dtype="u2").reshape(2, 3)
    exif = exif_of((ORIENTATION, SHORT, 1, b"\6"), (X_RESOLUTION, TEXT, 3, b"72"))
    content = saved(exif, "PNG", Image.fromarray(depth))
    assert np.array_equal(load_depth(io.BytesIO(content), "a"), np.rot90(depth, -1))


def test_the_reported_photos_as_a_source_and_in_the_loaders(resnet):
    folder = shared("faults/exif-odd-tag")
    stored = np.stack([Image.open(file) for file in sorted(folder.iterdir())])
    assert np.array_equal(open_source(folder)[:], np.rot90(stored, -1, (1, 2)))
    table = loaders(folder, variant=["torchvision-pil", "exact"], workers=0, rounds=3, batch_size=2)
    assert (table["max_error"].tolist(), table["status"].tolist()) == ([0, 0], ["ok", "ok"])
