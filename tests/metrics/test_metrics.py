import ctypes

import av.filter
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from framegauge.core import VideoReader
from framegauge.core.metrics.intervals import median_interval
from framegauge.core.metrics.pixels import frame_error, per_pixel_l2_error, psnr, ssim
from framegauge.core.metrics.timing import interleaved_ms, ratio
from framegauge.core.metrics.tradeoffs import bd_rate, pareto_front
from framegauge.core.metrics.vmaf import HAS_LIBVMAF, by_libvmaf, by_torch, vmaf_scores

from clips import moving_frames, shared


def noisy(frames, spread, seed=0):
    noise = np.random.default_rng(seed).normal(0, spread, frames.shape)
    return np.clip(frames + noise, 0, 255).astype(np.uint8)


@given(st.integers(7, 700), st.integers(7, 120), st.floats(0.5, 200), st.booleans())
def test_psnr_and_ssim_agree_with_scikit_image(width, height, spread, flat):
    original = (
        np.full((height, width, 3), 255, "u1") if flat else moving_frames(1, width, height)[0]
    )
    decoded = noisy(original, spread)
    error = frame_error(original, decoded)
    assert psnr(error.mse) == pytest.approx(peak_signal_noise_ratio(original, decoded), abs=1e-6)
    assert error.max_error == np.abs(original.astype(int) - decoded).max()
    expected = structural_similarity(original, decoded, channel_axis=2)
    assert ssim(original, decoded) == pytest.approx(expected, abs=1e-6)


def test_identical_frames(frames):
    assert psnr(frame_error(frames[0], frames[0]).mse) == psnr(1e-9) == 100
    assert ssim(frames[0], frames[0]) == pytest.approx(1)


def test_l2_error_on_paper():
    # Four values, each off by the full scale: a norm of 2, over 4.
    assert per_pixel_l2_error(255**2, 4) == 0.5


def test_vmaf_falls_with_blur_and_knows_which_side_is_the_original():
    sharp = noisy(moving_frames(4, 160, 120), 20)
    soft = ((sharp.astype(int) + np.roll(sharp, 1, 1) + np.roll(sharp, 1, 2)) // 3).astype("u1")
    same, blurred, sharpened = (
        vmaf_scores(zip(a, b, strict=True), (160, 120))
        for a, b in ((sharp, sharp), (sharp, soft), (soft, sharp))
    )
    assert len(same) == 4
    assert min(same) > 97
    assert np.mean(blurred) < min(90, np.mean(sharpened))


def degraded_pairs(size_wh, count):
    frames = VideoReader(shared("video/robot_wrist.mp4"))[20 : 20 + count]
    frames = np.concatenate([frames, frames[:, :, ::-1]], axis=2)[:, : size_wh[1], : size_wh[0]]
    return list(zip(frames.copy(), noisy(frames // 16 * 16, 3), strict=True))


def by_scalar_libvmaf(pairs, size_wh):
    """libvmaf's plain C code, which gives the same scores on every processor."""

    def without_vector_code():
        # Each new filter resets the mask, and reads it when its first frame comes.
        ctypes.CDLL(av.filter.graph.__file__).vmaf_set_cpu_flags_mask(0)
        yield from pairs

    return by_libvmaf(without_vector_code(), size_wh)


needs_libvmaf = pytest.mark.skipif(not HAS_LIBVMAF, reason="this PyAV has no libvmaf")


@needs_libvmaf
@pytest.mark.parametrize("width", [67, 84, 96, 100, 128, 140, 208, 224, 266, 320, 384, 388, 426])
def test_vmaf_is_right_on_narrow_frames_whatever_the_processor(width):
    pairs = degraded_pairs((width, 144), 2)
    expected = by_scalar_libvmaf(pairs, (width, 144))
    assert vmaf_scores(pairs, (width, 144)) == pytest.approx(expected, abs=0.4)


@needs_libvmaf
@pytest.mark.parametrize("size_wh", [(320, 192), (203, 141)])
def test_the_port_of_vmaf_agrees_with_libvmaf(size_wh):
    pairs = degraded_pairs(size_wh, 8)
    expected = by_scalar_libvmaf(pairs, size_wh)
    assert np.mean(expected) < 97
    assert by_torch(pairs) == pytest.approx(expected, abs=0.4)


def test_contenders_take_turns_in_changing_order():
    calls = []
    samples = interleaved_ms(
        {name: lambda n, name=name: calls.append((n, name)) for name in "ab"}, 20
    )
    assert [number for number, _ in calls] == sorted(2 * list(range(20)))
    assert {name for _, name in calls[::2]} == {"a", "b"}
    assert [len(samples[name]) for name in "ab"] == [20, 20]


def test_intervals_cover_the_truth_about_95_times_in_100():
    random = np.random.default_rng(0)
    pairs = [(2 * random.lognormal(0, 0.3, 50), random.lognormal(0, 0.3, 50)) for _ in range(100)]
    ratios = [ratio(*pair) for pair in pairs]
    assert sum(one.low <= 2 <= one.high for one in ratios) >= 88
    assert np.median([one.high - one.low for one in ratios]) < 0.8
    assert sum(low <= 1 <= high for low, high in (median_interval(b) for _, b in pairs)) >= 90


@pytest.mark.parametrize(
    ("costs", "front"),
    [
        ([], []),
        ([(1, 3), (2, 2), (3, 1), (3, 3)], [True, True, True, False]),
        ([(1, 1), (1, 1), (1, 2)], [True, True, False]),
    ],
)
def test_pareto_front(costs, front):
    assert pareto_front(costs).tolist() == front


def test_bd_rate():
    anchor = [(100 * 2**step, 30 + 3 * step) for step in range(5)]
    assert bd_rate(anchor, [(0.8 * size, db) for size, db in anchor]) == pytest.approx(-0.2)
    assert bd_rate(anchor, [(size, db - 3) for size, db in anchor]) == pytest.approx(1.0)
    assert bd_rate(anchor, anchor[:3]) is None
    assert bd_rate(anchor, [(size, db + 20) for size, db in anchor]) is None
