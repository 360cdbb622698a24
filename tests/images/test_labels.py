import pytest

from bittrue.errors import Error
from bittrue.images.labels import labels_from_file, labels_from_folders

NAMES = ("n01440764 tench, Tinca tinca", "tabby cat", "crane", "crane")


@pytest.fixture
def read(tmp_path):
    def labels(text, files=("a.jpg", "sub/my cat.png"), names=NAMES):
        (tmp_path / "labels.csv").write_bytes(text.encode())
        images = [tmp_path / "val" / name for name in files]
        found = labels_from_file(tmp_path / "labels.csv", tmp_path / "val", images, 4, names)
        return [found.get(image) for image in images]

    return labels


@pytest.mark.parametrize(
    "text",
    [
        "a.jpg 0\nsub/my cat.png 1\n",
        "a.jpg   tench, Tinca tinca\nmy cat.png tabby cat",
        "0 a.jpg\n1 sub/my cat.png\n",
        "a.jpg\t0\nsub/my cat.png\t1\n",
        "a.jpg,0\nsub/my cat.png,1\n",
        "\ufefffile,label\r\na.jpg,0\r\nsub\\my cat.png,1\r\n",
        "Datei;Klasse\na.jpg;0,0\nsub/my cat.png;1,0\n;\n",
        'My labels\n\n"label", "file"\n"n01440764", "./A.JPG"\n"Tabby_Cat", "my cat.png"\n',
        ",file,width,label\n0,a.jpg,3,0.0\n1,sub/my cat.png,2,1.0\n",
        "id,label\na,0\nmy cat,1\nelsewhere,3\n",
        "train/a.jpg,2\nval/a.jpg,0\nval/sub/my cat.png,1\n",
    ],
)
def test_every_form_gives_the_same_labels(read, text):
    assert read(text) == [{0}, {1}]


def test_files_of_one_name_are_told_apart_by_their_folders(read):
    files = "1.jpg", "a/1.jpg", "b/1.jpg", "b/a/1.jpg"
    text = "val/b/a/1.jpg,3\nb/1.jpg,2\nval/a/1.jpg,1\nval/1.jpg,0\n"
    assert read(text, files) == [{0}, {1}, {2}, {3}]


def test_a_repeated_name_stands_for_each_of_its_classes(read):
    assert read("a.jpg,crane") == [{2, 3}, None]


def test_numbered_files_are_not_taken_for_labels(read):
    assert read("1,0.jpg\n0,1.jpg\n", files=("0.jpg", "1.jpg")) == [{1}, {0}]


def test_names_that_are_numbers_win_only_as_a_whole(read):
    names = ("1", "10", "2", "5")
    assert read("a.jpg,1\nmy cat.png,10", names=names) == [{0}, {1}]
    assert read("a.jpg,1\nmy cat.png,0", names=names) == [{1}, {0}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "labels no image"),
        ("b.jpg,1", "labels no image"),
        ("a.jpg,", "no labels"),
        ("file,label\na.jpg,4", "line 2: there is no class 4"),
        ("a.jpg,-1", "no class -1"),
        ("a.jpg,1.5", "'1.5' is not a class index"),
        ("a.jpg,zebra", "'zebra' is not a class index"),
        ("a.jpg,1\na.jpg,2", "two labels"),
        ("a.jpg,1,2", "calls one of them 'label'"),
    ],
)
def test_a_doubtful_file_is_refused(read, text, message):
    with pytest.raises(Error, match=message):
        read(text)


def test_a_name_that_fits_two_images_is_refused(read):
    with pytest.raises(Error, match="whole path"):
        read("1.jpg,0", files=("cats/1.jpg", "dogs/1.jpg"))


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["1", "0"], [1, 0]),
        (["tabby_cat", "tench"], [1, 0]),
        (["n04", "n01", "n03", "n02"], [3, 0, 2, 1]),
    ],
)
def test_class_folders_by_index_name_or_order(tmp_path, folders, expected):
    images = [tmp_path / folder / "deeper" / "a.jpg" for folder in folders]
    labels = labels_from_folders(tmp_path, images, 4, NAMES)
    assert [labels[image] for image in images] == [{index} for index in expected]


@pytest.mark.parametrize("folders", [["n01", "n02"], ["tench", "x", "y", "z"], list("1234"), [""]])
def test_folders_whose_order_would_be_a_guess_are_refused(tmp_path, folders):
    with pytest.raises(Error, match="folder"):
        labels_from_folders(tmp_path, [tmp_path / name / "a.jpg" for name in folders], 4, NAMES)
