import msgspec
import numpy as np
import pytest
from PIL import Image

from bittrue.errors import Error
from bittrue.images import Preprocess, as_preprocess

PHOTO = np.random.default_rng(0).integers(0, 256, (30, 47, 3), np.uint8)


def resized(width, height):
    return np.asarray(Image.fromarray(PHOTO).resize((width, height), Image.Resampling.BILINEAR))


def test_imagenet_resizes_the_shorter_side_and_keeps_the_centre():
    pixels = as_preprocess("imagenet").pixels(PHOTO)
    assert np.array_equal(pixels, resized(401, 256)[16:240, 88:312])


def test_paths_pillow_images_and_arrays_agree(tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    for image in (tmp_path / "a.png", str(tmp_path / "a.png"), Image.fromarray(PHOTO), PHOTO):
        assert np.array_equal(Preprocess().pixels(image), PHOTO)


def test_stretch_ignores_the_proportions():
    assert np.array_equal(Preprocess((8, 20), fit="stretch").pixels(PHOTO), resized(20, 8))


def test_letterbox_pads_both_sides():
    expected = np.full((20, 20, 3), 114)
    expected[4:16] = resized(20, 12)
    assert np.array_equal(Preprocess(20, fit="letterbox").pixels(PHOTO), expected)


@pytest.mark.parametrize("fit", ["crop", "stretch", "letterbox"])
@pytest.mark.parametrize(("color", "channels"), [("rgb", 3), ("gray", 1)])
@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (90, 1), (33, 32)])
def test_every_image_comes_out_at_the_size(fit, color, channels, shape):
    preprocess = Preprocess((9, 14), fit=fit, color=color)
    assert preprocess.size == (9, 14)
    assert preprocess.pixels(np.zeros(shape, np.uint8)).shape == (9, 14, channels)


def test_mean_and_std_follow_the_tensors_channel_order():
    preprocess = Preprocess(mean=(0, 0.2, 1), std=(1, 0.5, 0.25), color="bgr")
    tensor = preprocess.normalize(preprocess.pixels(np.array([[[0, 102, 255]]], np.uint8)))
    assert (tensor.dtype, tensor.shape) == (np.float32, (3, 1, 1))
    np.testing.assert_allclose(tensor.ravel(), [1, 0.4, -4], rtol=1e-6)


@pytest.mark.parametrize(
    "preprocess",
    [as_preprocess("imagenet"), Preprocess([8, 9], np.int64(4), np.float32(0.5), color="gray")],
)
def test_it_survives_json(preprocess):
    assert msgspec.json.decode(msgspec.json.encode(preprocess), type=Preprocess) == preprocess


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean": (123.675, 116.28, 103.53)}, r"mean is wanted in 0\.\.1.*0\.485, 0\.456, 0\.406"),
        ({"std": 57.4}, r"std is wanted in 0\.\.1"),
        ({"std": 0}, "std must be above 0"),
        ({"mean": float("nan")}, "finite"),
        ({"mean": (0.5, 0.5)}, "3 channel"),
        ({"resize": 0}, "positive whole number"),
        ({"resize": 22.5}, "positive whole number"),
        ({"resize": 10**6}, "pixels"),
        ({"resize": 224, "crop": 256}, "larger than resize"),
        ({"fit": "letterbox"}, "needs a size"),
        ({"color": "cmyk"}, "rgb, bgr, gray"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(Error, match=message):
        Preprocess(**options)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(Error, match="imagenet"):
        as_preprocess("coco")


def test_images_that_cannot_be_fitted_are_refused():
    with pytest.raises(Error, match="too few to crop"):
        Preprocess(crop=40).pixels(PHOTO)
    with pytest.raises(Error, match="too narrow"):
        Preprocess(256).pixels(np.zeros((1, 10_000), np.uint8))
