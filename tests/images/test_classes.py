import pytest

from bittrue.errors import Error
from bittrue.images import read_class_names

NAMES = ("tench, Tinca tinca", "café", "2 euro")


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".txt", "tench, Tinca tinca\ncafé\n2 euro"),
        (".txt", "\ufefftench, Tinca tinca \r\ncafé\r\n2 euro\r\n\r\n"),
        (".txt", "0 tench, Tinca tinca\n1 café\n2 2 euro\n"),
        (".txt", "1: café\n0: tench, Tinca tinca\n\n2: 2 euro\n"),
        (".csv", '"tench, Tinca tinca"\ncafé\n2 euro\n'),
        (".csv", 'index,name\n0,"tench, Tinca tinca"\n1,café\n2,2 euro\n'),
        (".csv", "Birds;\nname;id;seen\ntench, Tinca tinca;0;y\n;;\ncafé;1;n\n2 euro;2,0;n\n"),
        (".json", '["tench, Tinca tinca", "café", "2 euro"]'),
        (".json", '{"2": "2 euro", "0": "tench, Tinca tinca", "1": "café"}'),
        (".json", '{"a": 1, "id2label": {"0": "tench, Tinca tinca", "1": "café", "2": "2 euro"}}'),
    ],
)
def test_every_form_gives_the_same_names(tmp_path, suffix, text):
    path = tmp_path / f"classes{suffix}"
    path.write_bytes(text.encode())
    assert read_class_names(path) == NAMES


@pytest.mark.parametrize("names", [("0", "1", "2"), ("1 euro", "2 euro"), ("crane", "crane")])
def test_numbers_and_repeats_can_be_names(tmp_path, names):
    (tmp_path / "classes.txt").write_text("\n".join(names))
    assert read_class_names(tmp_path / "classes.txt") == names


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".txt", b"\n", "no class names"),
        (".txt", b"cat\n\ndog\n", "empty line after 'cat'"),
        (".txt", b"0 cat\n1 dog\n3 cow\n", "no class 2"),
        (".txt", "cat\ndog".encode("utf-16"), "UTF-8"),
        (".txt", "cat\ndog".encode("utf-16-le"), "UTF-8"),
        (".json", b'{"cat": 0}', "list of names"),
        (".json", b'["cat"', "list of names"),
    ],
)
def test_a_doubtful_file_is_refused(tmp_path, suffix, content, message):
    path = tmp_path / f"classes{suffix}"
    path.write_bytes(content)
    with pytest.raises(Error, match=f"classes.*{message}"):
        read_class_names(path)
