import csv
import hashlib
import json
import math
import pickle
import struct
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from framegauge.core import FramegaugeError, open_source
from framegauge.core.sonar.echogram import echogram
from framegauge.core.sonar.geometry import lens_geometry
from framegauge.core.sonar.headers import Window
from framegauge.core.sonar.lenses import lenses

from clips import shared
from recordings import echoes, three_channels, write_aris, write_didson


def stored(source):
    return source[:][:, ::-1, ::-1, 0]


def test_the_real_recording_equals_fisheyes_pictures(cli):
    path, expected = shared("sonar/sample.aris"), shared("sonar/expected")
    hashes = json.loads((expected / "sample_geometry.json").read_text())["fan_sha256"]
    assert [hashlib.sha256(fan[..., 0].copy()).hexdigest() for fan in open_source(path)] == hashes
    three = open_source(path, view="three-channel")
    assert np.array_equal(three[0], Image.open(expected / "sample_three_channel_0.png"))
    facts = cli("inspect", path, "--view=three-channel")
    shown = [facts[key] for key in ("kind", "frames", "width", "height", "warnings")]
    assert (shown, facts["fps"]) == (["sonar", 5, 607, 2003, []], pytest.approx(6.548, abs=1e-3))
    assert facts["sonar"]["range_m"] == pytest.approx([3.29762, 23.40069])


def test_sixty_geometries_have_fisheyes_size_and_place():
    for case in csv.DictReader(shared("sonar/expected/geometry_cases.csv").open()):
        start, step = (
            int(case[key]) * 1e-6 * float(case["sound_speed"]) / 2
            for key in ("delay_us", "period_us")
        )
        ours = lens_geometry(Window(start, step, int(case["samples"])), lenses()[case["table"]])
        assert (ours.width, ours.height) == (int(case["width"]), int(case["height"]))
        assert (ours.left_m, ours.top_m) == pytest.approx(
            (float(case["x_left"]), float(case["y_top"]))
        )


def test_our_lens_table_is_the_makers():
    for name, lens in lenses().items():
        rows = list(csv.DictReader(shared(f"sonar/beams/{name}.csv").open()))
        assert lens == tuple(tuple(float(row[side]) for row in rows) for side in ("left", "right"))


def test_an_own_beam_table_as_a_spreadsheet_saves_it(tmp_path):
    path = write_aris(tmp_path / "a.aris", echoes(2))
    unknown = write_aris(tmp_path / "b.aris", echoes(2, beams=64), system=1, telephoto=1)
    lines = [
        f"{a};{b}".replace(".", ",") for a, b in zip(*lenses()["ARIS1800_1200_48"], strict=True)
    ]
    (table := tmp_path / "lens.csv").write_text("\r\n".join(["Left;Right", *lines, ";"]), "utf-16")
    assert np.array_equal(open_source(path, beams=table)[1], open_source(path)[1])
    with pytest.raises(FramegaugeError, match="beam table is not known"):
        open_source(unknown)
    with pytest.raises(FramegaugeError, match=r"lens\.csv lists 48 beams"):
        open_source(unknown, beams=table)
    assert len(open_source(unknown, view="polar")) == 2


def test_a_real_live_capture_is_put_in_order(tmp_path):
    ordered, raw = (
        np.fromfile(shared(f"sonar/single-frames/aris3000_512x128{end}.dat"), "u1").reshape(
            1, 512, -1
        )
        for end in ("", "_unordered")
    )
    path = write_aris(tmp_path / "live.aris", raw, system=1, in_order=0)
    assert np.array_equal(stored(open_source(path, view="polar")), ordered)


@pytest.mark.parametrize("version", [3, 4])
def test_didson(tmp_path, version):
    frames = echoes(3, 512, 96)
    path = write_didson(tmp_path / "old.DDF", frames, version)
    assert np.array_equal(stored(open_source(path, view="polar")), frames)
    fan, per_metre = (
        open_source(path)[2][..., 0],
        300 / (2 * 12.095 * math.sin(14.4 * 3.14159 / 180)),
    )
    assert fan.shape == (502, 300)
    for row, column in ((20, 150), (100, 60), (300, 200)):
        x, y = (column - 150) / per_metre, 12.095 - row / per_metre
        t = math.atan2(x, y) * 180 / 3.14159
        sample = round((math.hypot(x, y) - 2.095) * 511 / 10 + 1.5) - 1
        beam = round(1.012 * (0.003 * t**3 - 0.0055 * t**2 + 2.6829 * t + 48.04) + 1) - 1
        assert fan[row, column] == frames[2, sample, 95 - beam]
    low = write_didson(tmp_path / "low.ddf", frames, version, 2, 1, high=0, classic=1)
    assert open_source(low).describe()["sonar"]["range_m"] == [1.5, 10.5]


@pytest.mark.parametrize("background", [4, "all"])
def test_three_channels_follow_the_formula_and_clip(tmp_path, background):
    frames = echoes(9)
    frames[6, 50:70], frames[7, 50:70] = 255, 0  # far beyond the first four
    path = write_aris(tmp_path / "a.aris", frames)
    expected = three_channels(open_source(path)[:][..., 0], 4 if background == 4 else None)
    source = open_source(path, view="three-channel", background=background)
    assert np.abs(source[:].astype(int) - expected).max() <= 1
    assert (source[0][-1, 0].tolist(), source[6].max() == 255) == ([0, 127, 0], True)
    assert np.array_equal(pickle.loads(pickle.dumps(source)).read([5, 2]), source[:][[5, 2]])
    window = open_source(path, view="three-channel", background=background, start=6, frames=1)
    assert np.array_equal(window[0], source[6])


@pytest.mark.parametrize(
    ("damage", "cut", "good", "warning"),
    [
        ({"stated": 0}, 0, 6, "frame count of 0"),
        ({"stated": 900}, 0, 6, "frame count of 900"),
        ({}, 100, 5, "cut off"),
        ({"changes": {5: {"signature": 0}}}, 0, 5, "damaged frame from frame 5"),
        ({"changes": {4: {"delay": 900}, 5: {"delay": 900}}}, 0, 4, "window changes at frame 4"),
    ],
)
def test_damage_gives_the_good_frames_and_a_warning(tmp_path, damage, cut, good, warning):
    path = write_aris(tmp_path / "a.aris", frames := echoes(6), **damage)
    path.write_bytes(path.read_bytes()[: -cut or None])
    source = open_source(path, view="polar")
    assert np.array_equal(stored(source), frames[:good])
    assert any(warning in text and "a.aris" in text for text in source.warnings)


def test_the_frames_after_a_change_of_window_have_a_fan_of_their_own(tmp_path):
    frames, later = echoes(7), {"delay": 5000, "period": 30}
    path = write_aris(tmp_path / "a.aris", frames, changes=dict.fromkeys(range(3, 7), later))
    alone = write_aris(tmp_path / "b.aris", frames[3:], **later)
    second = open_source(path, start=3, view="three-channel")
    assert np.array_equal(second[:], open_source(alone, view="three-channel")[:])


def test_a_motionless_clip(tmp_path):
    path = write_aris(tmp_path / "a.aris", echoes(1).repeat(300, axis=0))
    source = open_source(path, view="three-channel")
    assert "motionless" in source.warnings[0]
    assert np.unique(source[7][..., 1:].reshape(-1, 2), axis=0).tolist() == [[127, 0]]


@pytest.mark.parametrize(
    ("offset", "value", "cause"),
    [
        (0, 0x02464444, "version 2"),
        (0, 0, "begin with DDF"),
        (1024 + 468, 2**32 - 1, "samples a beam"),
        (1024 + 468, 16000, "no whole frame"),
        (1024 + 436, 77, "ping mode 77"),
        (1024 + 452, 0, "sample period of 0"),
        (1024 + 464, 0x7FC00000, "speed of sound of nan"),
        (1024 + 476, 2**31, "delay of"),
    ],
)
def test_absurd_headers_are_refused_before_anything_is_allocated(tmp_path, offset, value, cause):
    content = bytearray((path := write_aris(tmp_path / "a.aris", echoes(2))).read_bytes())
    struct.pack_into("<I", content, offset, value)
    path.write_bytes(content)
    tracemalloc.start()
    with pytest.raises(FramegaugeError, match=rf"a\.aris.*{cause}"):
        open_source(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


@settings(max_examples=300)
@given(st.sampled_from([3, 4, 5]), st.data())
def test_mutated_headers_give_frames_or_a_clear_error(tmp_path_factory, version, data):
    path, frames = tmp_path_factory.mktemp("mutant") / "a.aris", echoes(3, 40)
    write_aris(path, frames) if version == 5 else write_didson(path, frames, version)
    content, first = bytearray(path.read_bytes()), 512 if version == 3 else 1024
    stride = (len(content) - first) // 3
    fields = [12, 20, 24, 48, 52, 56, 192, 224, 436, 452, 460, 464, 468, 476, 480, 484, 516]
    offsets = [
        0,
        4,
        8,
        16,
        24,
        40,
        44,
        80,
        *(first + n * stride + at for n in (0, 1) for at in fields),
    ]
    values = st.integers(0, 130) | st.integers(0, 2**32 - 1)
    for offset, value in data.draw(
        st.dictionaries(st.sampled_from(offsets), values, max_size=3)
    ).items():
        struct.pack_into("<I", content, offset, value)
    path.write_bytes(content[: data.draw(st.none() | st.integers(0, len(content)))])
    try:
        source = open_source(
            path, view=data.draw(st.sampled_from(["polar", "fan", "three-channel"]))
        )
        json.dumps(source.describe(), allow_nan=False)
        outcome = source[:].shape == (len(source), source.height, source.width, 3)
    except FramegaugeError as error:
        outcome = "a.aris" in str(error)
    assert outcome


def test_a_file_cut_while_it_is_open_is_an_error_and_no_crash(tmp_path):
    source = open_source(path := write_aris(tmp_path / "a.aris", echoes(40)))
    with path.open("r+b") as file:
        file.truncate(9000)
    with pytest.raises(FramegaugeError, match="cut off since"):
        source[39]


def test_the_samples_labels_lie_on_its_fish_and_the_echogram_finds_them():
    source = open_source("sample:sonar", view="three-channel")
    polar, boxes = open_source("sample:sonar", view="polar"), source.boxes(45)
    y, x = np.unravel_index(source[45][..., 1].argmax(), (source.height, source.width))
    assert len(boxes) == 1
    assert (boxes[0, :2] <= (x, y)).all() & ((x, y) <= boxes[0, 2:]).all()
    left, top, right, bottom = polar.boxes(45)[0]
    moved = np.abs(polar[45].astype(int) - polar[0])[..., 0]
    assert moved[top:bottom, left:right].mean() > 2 * moved.mean()
    brightest = echogram(source.recording, source.window).max(axis=0)
    assert brightest[:3].max() < 40 < 100 < brightest[[15, 45, 70]].min()
