import pytest

from bittrue.errors import Error
from bittrue.images import find_images


def test_only_images_are_listed_in_a_fixed_order(tmp_path):
    images = ["B.JPEG", "a/z.webp", "a.bmp", "c/d/e.tiff"]
    clutter = [".DS_Store", "Thumbs.db", "._x.jpg", "README.md", "__MACOSX/a.jpg", ".cache/a.png"]
    for name in reversed(images + clutter):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_images(tmp_path) == [tmp_path / name for name in images]


def test_links_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "store").mkdir()
    (tmp_path / "store/a.jpg").touch()
    (tmp_path / "set").mkdir()
    (tmp_path / "set/cats").symlink_to(tmp_path / "store")
    (tmp_path / "set/again").symlink_to(tmp_path / "set")
    assert find_images(tmp_path / "set") == [tmp_path / "set/cats/a.jpg"]


@pytest.mark.parametrize("name", ["empty", "absent", "file"])
def test_a_folder_without_images_is_named(tmp_path, name):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(Error, match=f"folder .*{name}"):
        find_images(tmp_path / name)
