import io

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from skimage import data
from torchvision import transforms as T

from framegauge.core import FramegaugeError, export_onnx
from framegauge.core.pipeline import (
    EvalTransform,
    FineTuneTransform,
    Mix,
    Normalized,
    ToNormalized,
    TrainTransform,
    decode_crop,
    decode_scaled,
)
from framegauge.core.pipeline.jpeg import Jpeg

PHOTO = Image.fromarray(data.chelsea()[:299])  # 451×299: no side is whole blocks
FINISH = T.Compose([T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))])


def saved(image=PHOTO, form="JPEG", orientation=None, **options):
    exif = Image.Exif()
    exif.update({0x0112: orientation} if orientation else {})
    image.save(file := io.BytesIO(), form, **({"exif": exif} if orientation else {}), **options)
    return file.getvalue()


def opened(content):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB")


FILES = {
    "420": saved(quality=90),
    "422": saved(subsampling=1),
    "444": saved(subsampling=0),
    "progressive": saved(progressive=True),
    "restarts": saved(restart_marker_rows=1),
    "grey": saved(PHOTO.convert("L")),
    "cmyk": saved(PHOTO.convert("CMYK")),
    "png": saved(form="PNG"),
    "trailer": saved() + b"a phone's own data",
    **{f"turned {way}": saved(orientation=way) for way in range(2, 9)},
}


def levels(one, other):
    return (one - other).abs() * 255 * 0.226


def test_fused_normalising_equals_the_two_steps():
    ours, wanted = ToNormalized(), FINISH(opened(FILES["420"]))
    for given_as in (FILES["420"], opened(FILES["420"]), T.PILToTensor()(opened(FILES["420"]))):
        assert (ours(given_as) - wanted).abs().max() <= 1e-6
    assert ours(PHOTO).is_contiguous()
    with pytest.raises(FramegaugeError, match="uint8"):
        ours(wanted)


@pytest.mark.parametrize("name", FILES)
def test_exact_equals_torchvision_and_fast_is_near(name):
    pairs = [
        (lambda **mode: EvalTransform(**mode), [T.Resize(256), T.CenterCrop(224)]),
        (
            lambda **mode: EvalTransform((40, 61), 70, **mode),
            [T.Resize(70), T.CenterCrop((40, 61))],
        ),
        (
            lambda **mode: TrainTransform(96, **mode),
            [T.RandomResizedCrop(96), T.RandomHorizontalFlip()],
        ),
    ]
    for make, steps in pairs:
        for seed in range(3):
            torch.manual_seed(seed)
            wanted = T.Compose([*steps, FINISH])(opened(FILES[name]))
            torch.manual_seed(seed)
            assert torch.equal(make()(FILES[name]), wanted)
            torch.manual_seed(seed)
            assert levels(make(mode="fast")(FILES[name]), wanted).mean() < 3


def test_tensors_and_pil_images_are_taken_as_torchvision_takes_them():
    tensor, geometry = T.PILToTensor()(PHOTO), T.Compose([T.Resize(256), T.CenterCrop(224)])
    assert torch.equal(EvalTransform(dtype=torch.uint8)(tensor), geometry(tensor))
    assert torch.equal(EvalTransform()(PHOTO), FINISH(geometry(PHOTO)))
    for picture in (tensor, PHOTO):
        assert levels(EvalTransform(mode="fast")(picture), EvalTransform()(picture)).mean() < 2


@pytest.mark.parametrize("mode", ["exact", "fast"])
def test_training_stays_inside_the_box_and_fine_tuning_does_not(mode):
    pixels = np.zeros((200, 300, 3), "u1")
    pixels[48:160, 96:208] = 255
    content, options = saved(Image.fromarray(pixels)), {"mode": mode, "dtype": torch.uint8}
    torch.manual_seed(0)
    darkest = [
        min(kind(32, **options)(content, (100, 52, 204, 156)).min() for _ in range(30))
        for kind in (TrainTransform, FineTuneTransform)
    ]
    assert darkest[0] > 240 > 10 > darkest[1]
    with pytest.raises(FramegaugeError, match="holds no pixel"):
        TrainTransform(**options)(content, (400, 0, 500, 50))


@settings(max_examples=300)
@given(st.sampled_from(list(FILES)), st.data())
def test_a_decoded_crop_equals_the_full_decodes(name, drawn):
    whole = np.asarray(opened(FILES[name]))
    (top, bottom), (left, right) = (
        sorted(drawn.draw(st.sets(st.integers(0, side), min_size=2, max_size=2)))
        for side in whole.shape[:2]
    )
    crop = decode_crop(FILES[name], (left, top, right, bottom))
    assert np.array_equal(crop, whole[top:bottom, left:right])


@pytest.mark.parametrize("name", ["420", "422", "444", "progressive", "restarts", "grey"])
@pytest.mark.parametrize("shrink", [1, 2, 8])
def test_stopping_early_gives_a_whole_decodes_pixels(name, shrink):
    jpeg = Jpeg.of(FILES[name])
    whole = jpeg.decoded((0, 0, *jpeg.stored_wh), shrink, True)
    for box in ((70, 40, 200, 130), (300, 200, 451, 299)):
        blocks = jpeg.around(box, 1)
        left, top, right, bottom = (-(-edge // shrink) for edge in blocks)
        assert np.array_equal(jpeg.decoded(blocks, shrink, True), whole[top:bottom, left:right])


def test_scaled_decoding_equals_pillows():
    image = Image.open(io.BytesIO(FILES["420"]))
    image.draft("RGB", (100, 70))
    assert np.array_equal(decode_scaled(FILES["420"], 70), image)
    assert decode_scaled(FILES["turned 6"], 100).shape == (226, 150, 3)
    assert decode_scaled(FILES["png"], 70).shape == (299, 451, 3)


@settings(max_examples=300)
@given(
    st.sampled_from(["420", "progressive", "turned 6"]), st.integers(0, 700), st.binary(max_size=3)
)
def test_damaged_jpegs_give_a_tensor_or_a_clear_error(name, at, noise):
    content = FILES[name][:at] + noise + FILES[name][at + len(noise) :]
    try:
        outcome = EvalTransform(32, mode="fast")(content).shape == (3, 32, 32)
    except FramegaugeError as error:
        outcome = str(error).startswith("The image")
    assert outcome


@pytest.mark.parametrize("mode", ["exact", "fast"])
def test_a_cut_off_jpeg_is_never_filled_with_grey_and_a_tiny_one_works(mode):
    with pytest.raises(FramegaugeError, match="truncated"):
        EvalTransform(mode=mode)(FILES["420"][:9000])
    for size in ((1, 1), (3, 200)):
        assert EvalTransform(16, mode=mode)(saved(PHOTO.resize(size))).shape == (3, 16, 16)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_eight_bit_transfer_matches_the_host_path(dtype):
    image = torch.arange(256, dtype=torch.uint8).view(1, 16, 16).repeat(3, 1, 1)
    host = ToNormalized(dtype=dtype)(image)
    for wrapper in (Normalized(dtype=dtype), Normalized().to(dtype)):
        ours = wrapper(ToNormalized(dtype=torch.uint8)(image)[None])[0]
        assert (ours.dtype, (ours.float() - host.float()).abs().max() <= 4e-3) == (host.dtype, True)


def test_the_wrapper_exports_to_onnx(tmp_path):
    model, batch = torch.nn.Conv2d(3, 2, 3), T.PILToTensor()(PHOTO)[None]
    path = export_onnx(Normalized(model), batch, tmp_path / "wrapped.onnx")
    (found,) = onnxruntime.InferenceSession(path).run(None, {"input": batch.numpy()})
    assert found == pytest.approx(model(FINISH(PHOTO)[None]).detach().numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "sets"),
    [({"mixup": 0.5}, 2), ({"cutmix": (0.3, 0.6)}, 2), ({"mixup": 0.5, "cutmix": (0.3, 0.6)}, 4)],
)
def test_label_weights_are_each_images_true_share(options, sets):
    labels = torch.arange(6)
    images = torch.eye(6)[..., None, None].repeat(1, 1, 23, 31)  # channel k is image k's
    for seed in range(20):
        torch.manual_seed(seed)
        mixed = Mix(**options)(images, labels)
        shares = torch.zeros(6, 6).scatter_add(1, mixed.labels, mixed.weights)
        assert torch.allclose(shares, mixed.images.mean((2, 3)), atol=1e-5)
        assert (mixed.labels.shape, mixed.labels[:, 0].tolist()) == ((6, sets), labels.tolist())
        assert len(set(mixed.weights[:, 0].tolist())) == (6 if "mixup" in options else 1)
        assert "mixup" in options or 0.26 < mixed.weights[0, 0] < 0.64
    logits = torch.randn(6, 6)
    assert torch.isclose(mixed.loss(logits), torch.nn.functional.cross_entropy(logits, shares))
    assert torch.equal(Mix(**options).eval()(images, labels).images, images)


def test_cutmix_is_off_as_often_as_asked_and_keeps_uint8():
    torch.manual_seed(0)
    images, mix = torch.randint(256, (4, 3, 8, 8), dtype=torch.uint8), Mix(None, (0.2, 0.6), 0.25)
    results = [mix(images, torch.arange(4)) for _ in range(400)]
    assert 75 < sum(bool(one.weights[0, 0] == 1) for one in results) < 125
    assert Mix(1.0, (0.2, 0.6))(images, torch.arange(4)).images.dtype == torch.uint8
