"""The rule behind a sweep's pick, on rows small enough to check on paper, and how it is shown."""

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

from framegauge.core import (
    FramegaugeError,
    figures,
    frame_errors,
    recommend,
    sweep,
    transcode,
    worst_frames,
)
from framegauge.core.studies.compression.pick import picks_of
from framegauge.core.studies.compression.verdict import alternative, answer, rule, unproven

from clips import decoded_in_order, sweep_row
from forms import app_at, drawn, visit, widget
from in_process import run_command

TODAY = 10_000  # bytes


def pick_of(rows, limits=None, is_trusted=True, **facts):
    """Each row's CRF is its place in the list. What the user has loads as fast as PNG."""
    common = {"frames": 100, "width": 96, "height": 64}
    made = [
        sweep_row(**common | {"crf": crf, "size_vs_source": row["bytes"] / TODAY} | row)
        for crf, row in enumerate(rows)
    ]
    timed = {"pattern": "1_frame", "decoder": "framegauge", "load_ms": 2, "speed": (1, 0.95, 1.05)}
    sources = {row.source for row in made}
    summary = {
        "sources": dict.fromkeys(sources, {"kind": "video", "total_frames": 100} | facts),
        "present": {source: [timed] for source in sources},
        "judged": {source: {"on_originals": {"fp32": 1, "int8": 0.9}} for source in sources},
    }
    (pick,) = picks_of(made, summary, limits or {}, is_trusted)
    return pick


def row(size, psnr, speed=2.0, **more):
    return {"bytes": size, "psnr": psnr, "load_time_factor": speed, **more}


def scored(size, agreement, precision="fp32", invented=0):
    people = {"people_lost": 0, "people_invented": invented}
    return row(size, 45, agreement=agreement, precision=precision, model_frames=24, **people)


FAST = {"load_time_factor": 2}


@pytest.mark.parametrize(
    ("rows", "options", "winner", "why_not"),
    [
        ([row(3720, 38.4), row(4020, 45.4)], {}, 1, "PSNR under 40 dB"),
        ([row(3720, 40.1), row(4020, 45.4)], {}, 1, "worse picture"),
        ([row(3000, 40.1), row(4020, 45.4)], {}, 0, ""),
        ([row(100, 31), row(200, 33), row(400, 35.5)], {}, 1, "PSNR under 32 dB"),
        ([row(100, 22)], {}, None, "PSNR under 30 dB"),
        ([row(100, 22)], {"limits": {"psnr": 20}}, 0, ""),
        ([row(9500, 45)], {}, None, "saves under 10%"),
        ([row(14_700, 45)], {}, None, "larger"),
        ([row(14_700, 45)], {"limits": FAST}, 0, ""),
        (
            [row(100, 45, 1), row(200, 45, 1.9), row(300, 45, 3)],
            {"limits": FAST},
            1,
            "load speed under 2× PNG",
        ),
        ([row(100, 45, 1), row(200, 45, 3)], {"limits": FAST, "is_trusted": False}, 0, ""),
        ([row(100, 45, gop=20), row(200, 45)], {"gop": 2}, 1, "GOP over 2"),
        ([row(100, 45, gop=20), row(200, 45)], {"gop": 2, "limits": FAST}, 0, ""),
        ([row(100, 45, gop=None), row(200, 45)], {"gop": 0}, 0, ""),
        ([row(100, 45, gop=250, frames=20), row(200, 45)], {"gop": 20}, 1, "GOP over 20"),
        (
            [row(100, 45, codec="jpeg"), row(200, 45)],
            {"kind": "lerobot"},
            1,
            "LeRobot cannot hold it",
        ),
        ([scored(100, 0.93), scored(200, 0.97)], {}, 1, "agreement under 0.95"),
        ([scored(100, 0.99, invented=1), scored(200, 0.99)], {}, 1, "invents people"),
        ([scored(100, 0.8, "int8"), scored(200, 0.88, "int8", 1)], {}, 1, "agreement under 0.85"),
        ([row(100, 60, depth_rmse=9), row(200, 70, depth_rmse=2)], {}, 1, "depth RMSE over 5 mm"),
    ],
)
def test_the_rule(rows, options, winner, why_not):
    pick = pick_of(rows, **options)
    assert (pick.row and pick.row.crf, pick.why_not(pick.rows[0])) == (winner, why_not)
    assert answer(pick, False).startswith(
        "Keep what you have" if winner is None else "Store clip as"
    )


@pytest.mark.parametrize("speeds", [(0.1, 1, 9), (9, 1, 0.1), (1, 1, 1)])
def test_without_a_speed_limit_no_timing_moves_the_pick(speeds):
    rows = map(row, (660, 700, 2350), (41, 42, 46), speeds)
    assert pick_of(list(rows)).row.crf == 1


def test_a_camera_gets_one_pick_that_holds_in_its_worst_episode():
    rows = [
        row(
            size,
            psnr,
            crf=crf,
            camera="top",
            source=f"set · top · episode {episode}",
            key=f"{crf}{episode}",
        )
        for episode, psnrs in enumerate([(44, 48), (38, 44)])
        for crf, size, psnr in zip((30, 20), (100, 300), psnrs, strict=True)
    ]
    pick = pick_of(rows)
    assert (pick.name, pick.row.crf, pick.row.bytes, pick.row.psnr) == ("set · top", 20, 600, 44)


@pytest.mark.parametrize(
    ("speed", "phrase"), [(2.0, "2.0× faster"), (0.25, "4.0× slower"), (1.05, "as fast, within")]
)
def test_the_answer_is_against_what_the_user_has(speed, phrase):
    sentence = answer(pick_of([row(2500, 45, speed)]), False)
    assert f"4.0× smaller than what you have, at 45.0 dB PSNR, and loads {phrase}" in sentence
    assert "loads" not in answer(pick_of([row(2500, 45, speed)], is_trusted=False), False)


def test_the_rule_is_one_sentence_and_a_slow_pick_comes_with_a_way_out():
    pick = pick_of([row(100, 45, 0.3), row(300, 45, 1)], gop=2)
    assert rule(pick).count(".") == 1
    assert "PSNR at least 40 dB and GOP at most 2" in rule(pick)
    assert alternative(pick).startswith("To load no slower than today, take H.264")
    assert "CRF 1 " in alternative(pick)


@pytest.mark.parametrize(
    ("limit", "message"),
    [("min_agreement", "needs a model"), ("max_depth_rmse", "is colour"), ("min_psnr", "above 0")],
)
def test_a_sweep_refuses_a_limit_that_it_cannot_use(folder, limit, message):
    with pytest.raises(FramegaugeError, match=message):
        sweep(folder, **{limit: -1 if limit == "min_psnr" else 0.9})


def test_the_terminal_gives_the_answer_and_then_a_short_table(program, folder, tmp_path):
    options = "--codec=h264", "--gop=10", "--crf=4,8,12,16,20,24,28,32,36,40,44", "--min-psnr=28"
    lines = run_command([program, "sweep", str(folder), *options], tmp_path).stdout.splitlines()
    table = [line for line in lines if line[3:].startswith("H.264")]
    (winner,) = (number for number, line in enumerate(table) if line.startswith("→"))
    assert lines[0].startswith(f"Store clip as {table[winner][3:].split('  ')[0]}:")
    assert (len(table), winner > 0) == (8, True)
    assert all(line.strip().endswith("PSNR under 28 dB") for line in table[:winner])
    assert all(line.strip().endswith("larger") for line in table[winner + 1 :])
    everything = run_command([program, *lines[-2].split()[3:]], tmp_path).stdout
    assert everything.count("1_frame  framegauge") == 11


def test_the_pick_follows_the_sliders_without_a_new_run(folder):
    table = sweep(folder, codec="h264", gop=10, crf=[10, 25, 40], min_psnr=20)
    with app_at("127.0.0.1") as app:
        assert "CRF 40: it takes" in visit(app, "bench")
        least = np.floor(table["psnr"][1])
        widget(app, "Least PSNR").set_value(float(least))
        text = drawn(app)
        assert "CRF 25: it takes" in text
        assert "--crf=25" in app.code[0].value
        assert f"PSNR at least {least:g} dB" in text
        widget(app, "Least load speed").set_value(20.0)
        assert "Keep what you have" in drawn(app)
        assert app.header[0].value == "Nothing meets the limits"


def test_no_limit_is_filled_in_out_of_sight():
    with app_at("127.0.0.1") as app:
        app.session_state["goal"], app.session_state["scoring_model"] = "Recommend", "resnet18"
        visit(app, "bench")
        filled = [one.label for one in app.number_input if "Least" in one.label and one.value]
        assert (filled, widget(app, "Pixel format").value) == (["Least PSNR, dB"], [])


@pytest.mark.parametrize("study", [sweep, recommend])
def test_a_result_in_a_line_each(study, folder, frames):
    options = {"crf": [20, 30, 45]} if study is sweep else {}
    table = study(folder, codec="h264", gop=4, start=2, min_psnr=26, **options)
    named = table.attrs.get("best") or table.attrs["picks"]["clip"]
    decoded = decoded_in_order(named["path"])
    expected = list(map(peak_signal_noise_ratio, frames[2:], decoded))
    errors, worst = frame_errors(table), worst_frames(table, count=2)
    assert (errors.index.tolist(), errors["psnr"].tolist()) == (
        [*range(2, 12)],
        pytest.approx(expected),
    )
    assert worst.frames == (np.argsort(expected)[:2] + 2).tolist()
    assert np.array_equal(worst.original, frames[worst.frames])
    assert np.array_equal(worst.decoded, decoded[np.subtract(worst.frames, 2)])
    assert frame_errors(table.attrs["run"], 0)["psnr"].mean() == pytest.approx(table["psnr"][0])
    assert figures(table)["frame_errors"].data[0].y == pytest.approx(expected)
    assert set(figures(table, 0)) == {"tradeoff", "load_speed", "load_times", "frame_errors"}


def test_what_has_no_frames_to_show_says_so(folder, tmp_path):
    table = sweep(folder, codec="av1,h264", pix_fmt="yuv444p")
    for result, number, message in [
        (table, 0, "could not measure row 0"),
        (table, 2, "its rows are 0 to 1"),
        (transcode(folder, tmp_path / "out", "h264"), None, "neither a sweep"),
        (table.to_numpy(), None, "Give the DataFrame"),
    ]:
        with pytest.raises(FramegaugeError, match=message):
            frame_errors(result, number)


def test_a_verdict_does_not_compare_each_row_with_each(monkeypatch):
    """With the 2,000 encodings that a sweep may have, that takes seconds in every redraw."""
    pick, compared = pick_of([row(1000 + size, 45) for size in range(40)]), []
    monkeypatch.setattr(
        type(pick.rows[0]), "__eq__", lambda one, other: compared.append(one) or one is other
    )
    assert unproven(pick) is None
    assert "CRF 0" in answer(pick, False)
    assert all(map(pick.why_not, pick.rows[1:]))
    assert len(compared) <= len(pick.rows)
