"""What PyAV's releases do differently. CI runs these on the oldest, the pinned and the newest."""

import struct

import av
import numpy as np
import pytest
from av.video.reformatter import VideoReformatter
from hypothesis import given
from hypothesis import strategies as st

from framegauge.core import FramegaugeError, VideoReader, open_source
from framegauge.core.video import mp4
from framegauge.core.video.pyav import scaled, to_rgb

from clips import decoded_in_order, ffmpeg, moving_frames, write_video

COLOUR = np.array([40, 200, 60])
WEIGHTS = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}


def flat_frame(pix_fmt, matrix, colour_range):
    """`COLOUR`, by the standards' own arithmetic."""
    red, blue = WEIGHTS[matrix]
    luma = COLOUR @ [red, 1 - red - blue, blue]
    chroma = (COLOUR[[2, 0]] - luma) / (2 - 2 * np.array([blue, red]))
    if colour_range != 2 and not pix_fmt.startswith("yuvj"):
        luma, chroma = 16 + luma * 219 / 255, chroma * 224 / 255
    frame = av.VideoFrame(36, 20, pix_fmt)
    for plane, value in zip(frame.planes, [luma, *(128 + chroma)], strict=True):
        sample = round(4 * value).to_bytes(2, "little") if "10" in pix_fmt else [round(value)]
        plane.update(bytes(sample) * (plane.buffer_size // len(sample)))
    frame.colorspace, frame.color_range = matrix, colour_range
    return frame


@pytest.mark.parametrize("pix_fmt", ["yuv420p", "yuvj420p", "yuv444p", "yuv420p10le"])
def test_conversions_heed_each_frames_matrix_and_range(pix_fmt):
    converter, scaler = VideoReformatter(), VideoReformatter()
    for matrix in WEIGHTS:
        for colour_range in (0, 2, 1):
            frame = flat_frame(pix_fmt, matrix, colour_range)
            smaller = [scaled(scaler, frame, (20, 12), to_full) for to_full in (False, True)]
            for one in (frame, *smaller):
                found = to_rgb(converter, one).to_ndarray()[6, 10]
                assert np.abs(found - COLOUR).max() <= 3, (matrix, colour_range)


def test_tags_that_are_not_utf8_do_not_keep_a_video_shut(tmp_path, frames):
    path = tmp_path / "tagged.mkv"
    ffmpeg(
        "-i",
        write_video(tmp_path / "a.mp4", frames),
        "-c",
        "copy",
        "-metadata",
        "comment=cafe",
        path,
    )
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(VideoReader(path)) == len(frames)


@pytest.mark.parametrize(("transfer", "is_hdr"), [("smpte2084", True), ("bt709", False)])
def test_hdr_is_noticed(tmp_path, frames, transfer, is_hdr):
    path = write_video(tmp_path / "a.mp4", frames, **{"x264-params": f"transfer={transfer}"})
    assert any("HDR" in text for text in open_source(path).warnings) == is_hdr


def box(kind, *parts):
    content = b"".join(struct.pack(">I", one) if isinstance(one, int) else one for one in parts)
    return struct.pack(">I4s", 8 + len(content), kind) + content


def joined(paths):
    """One track with a description for each file, as QuickTime joins recordings."""
    chunks, descriptions = [], []
    for path in paths:
        with av.open(str(path)) as container:
            chunks.append([bytes(one) for one in container.demux(video=0) if one.size])
        entry = path.read_bytes().rpartition(b"stsd")[2][8:]
        descriptions.append(entry[: int.from_bytes(entry[:4])])
    sizes = [len(packet) for chunk in chunks for packet in chunk]
    head, count = box(b"ftyp", b"isom", 0), len(chunks[0])
    tables = box(
        b"stbl",
        box(b"stsd", 0, 2, *descriptions),
        box(b"stts", 0, 1, len(sizes), 1),
        box(b"stss", 0, 2, 1, count + 1),
        box(b"stsc", 0, 2, *(1, count, 1), *(2, len(chunks[1]), 2)),
        box(b"stsz", 0, 0, len(sizes), *sizes),
        box(b"stco", 0, 2, len(head) + 8, len(head) + 8 + sum(sizes[:count])),
    )
    media = box(b"mdhd", 0, 0, 0, 25, len(sizes), 0), box(b"hdlr", 0, 0, b"vide", bytes(13))
    track = box(b"trak", box(b"mdia", *media, box(b"minf", tables)))
    return head + box(b"mdat", *chunks[0], *chunks[1]) + box(b"moov", track)


def test_parameter_sets_that_change_outside_the_packets(tmp_path):
    parts = [
        write_video(tmp_path / f"{seed}.mp4", moving_frames(8, seed=seed), bf="0", crf=crf)
        for seed, crf in enumerate(("10", "35"))
    ]
    (path := tmp_path / "joined.mp4").write_bytes(joined(parts))
    expected = np.concatenate([decoded_in_order(part) for part in parts])
    order = [12, 3, 15, 8, 7, 0]
    assert np.array_equal(VideoReader(path).read(order), expected[order])
    assert [mp4.has_several_descriptions(one) for one in (path, parts[0])] == [True, False]


def test_a_palette_outside_the_packets(tmp_path, frames):
    path, source = tmp_path / "palette.avi", write_video(tmp_path / "a.mp4", frames)
    colours = "split[a][b];[a]palettegen[p];[b][p]paletteuse"
    ffmpeg("-i", source, "-filter_complex", colours, "-c:v", "rawvideo", path)
    assert np.array_equal(VideoReader(path).read([7, 2]), decoded_in_order(path)[[7, 2]])


@pytest.mark.parametrize("flags", ["faststart", "frag_keyframe+empty_moov"])
def test_an_mp4_that_ends_early_is_refused(tmp_path, flags):
    path, source = tmp_path / "cut.mp4", write_video(tmp_path / "a.mp4", moving_frames(40))
    ffmpeg("-i", source, "-c", "copy", "-movflags", flags, path)
    assert len(VideoReader(path)) == 40
    path.write_bytes(path.read_bytes()[:-900])
    with pytest.raises(FramegaugeError, match=r"cut\.mp4 is cut off: it has"):
        VideoReader(path)


@given(st.integers(1, 3), st.binary(max_size=40), st.booleans(), st.data())
def test_boxes_are_found_among_any_others_and_in_any_part_of_a_file(
    tmp_path, count, filling, is_long, data
):
    other, header = box(b"free", filling), box(b"stsd", 0, count)
    for kind in (b"stbl", b"minf", b"mdia", b"trak", b"moov"):
        header = box(kind, other, header)
    media = struct.pack(">I4sQ", 1, b"mdat", 116) if is_long else struct.pack(">I4s", 108, b"mdat")
    whole = other + header + media + bytes(100)
    kept = data.draw(st.integers(0, len(whole)))
    (path := tmp_path / "a.mp4").write_bytes(whole[:kept])
    assert mp4.has_several_descriptions(path) == (count > 1 and kept >= len(other + header))
    assert mp4.end_of_media(path) == len(whole) or kept < len(whole) - 100
