import numpy as np
import pytest
from PIL import Image

from bittrue.errors import Error
from bittrue.images.decode import decode

RGB = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)
GRAY = RGB[..., 0]


def saved(image, path, **options):
    image.save(path, **options)
    return np.asarray(decode(path))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tiff", "a.webp", "a.ppm"])
def test_lossless_formats_give_their_pixels(tmp_path, name):
    assert np.array_equal(saved(Image.fromarray(RGB), tmp_path / name, lossless=True), RGB)


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_gives_the_upright_photo(tmp_path, name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(np.rot90(RGB, turns))
    assert np.array_equal(saved(stored, tmp_path / name, exif=exif, lossless=True), RGB)


def test_exif_rotation_of_a_jpeg(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = saved(Image.fromarray(RGB), tmp_path / "plain.JPEG")
    upright = saved(Image.fromarray(RGB), tmp_path / "turned.JPEG", exif=exif)
    assert np.array_equal(upright, np.rot90(sideways, -1))


@pytest.mark.parametrize(
    ("name", "levels"),
    [
        ("gray.png", GRAY),
        ("deep.png", GRAY.astype(np.uint16) * 257),
        ("deep.tiff", GRAY.astype(np.uint16) * 257),
        ("deep.pgm", GRAY.astype(np.uint16) * 257),
        ("float.tiff", GRAY.astype(np.float32) / 255),
    ],
)
def test_gray_of_any_depth_is_scaled_to_8_bits(tmp_path, name, levels):
    assert np.array_equal(saved(Image.fromarray(levels), tmp_path / name), np.dstack([GRAY] * 3))


def test_palette_gives_its_colours_and_white_where_clear(tmp_path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([10, 20, 30, 40, 50, 60])
    assert saved(image, tmp_path / "a.png").tolist() == [[[10, 20, 30], [40, 50, 60]]]
    assert saved(image, tmp_path / "b.png", transparency=1).tolist() == [[[10, 20, 30], [255] * 3]]


def test_rgba_lies_on_white(tmp_path):
    pixels = np.array([[[9, 8, 7, 255], [9, 8, 7, 0], [0, 0, 0, 128]]], np.uint8)
    shown = saved(Image.fromarray(pixels), tmp_path / "a.png")
    assert shown.tolist() == [[[9, 8, 7], [255] * 3, [127] * 3]]


@pytest.mark.parametrize("name", ["a.jpg", "a.tiff"])
def test_cmyk_gives_its_colour(tmp_path, name):
    red = Image.new("CMYK", (8, 8), (0, 255, 255, 0))
    np.testing.assert_allclose(saved(red, tmp_path / name)[0, 0], [255, 0, 0], atol=2)


@pytest.mark.parametrize("keep", [0, 5, 300])
def test_a_cut_off_file_is_named(tmp_path, keep):
    path = tmp_path / "cut.png"
    Image.fromarray(RGB).save(path)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(Error, match=r"cut\.png"):
        decode(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Error, match=r"absent\.jpg: No such file"):
        decode(tmp_path / "absent.jpg")


@pytest.mark.parametrize("image", [RGB / 255, RGB.transpose(2, 0, 1), RGB[None], RGB[:0], [1]])
def test_other_arrays_are_refused(image):
    with pytest.raises(Error, match="uint8"):
        decode(image)
