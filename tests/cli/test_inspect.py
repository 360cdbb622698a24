import json
import shutil
from html.parser import HTMLParser

import numpy as np
import onnx
import pytest

import bittrue
from tests.onnx_models import Builder

NAME = '<script>"[red]&\x1b[2J'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Arguments for a model with odd names, a Winograd layer and a float segment."""
    folder, net = tmp_path_factory.mktemp("odd"), Builder()
    x = net.conv(net.input("x", [1, 4, 8, 8]), 4, 4, name=NAME)
    model = net.model(net.conv(net.op("Sin", x), 4, 4, (1, 1), output="y"))
    source, samples, file = folder / "float.onnx", folder / "x.npy", folder / "<b>&.safetensors"
    onnx.save(model, source)
    np.save(samples, net.normal(6, 4, 8, 8).astype(np.float32))
    bittrue.quantize(source, samples, winograd="F2", keep={"Sin0": "float"}).save(file)
    return file, "--images", samples, "--against", source


def test_the_file_alone_gives_tables_and_a_page(cli, project, tmp_path):
    result = cli("inspect", project.file, "--html", tmp_path / "page.html")
    assert (result.code, result.err) == (0, "")
    page = Page(tmp_path / "page.html")
    for text in result.out, page.text:
        assert "Tight" in text
        assert "no proof" not in text
    assert "svg" in page.tags
    assert "SQNR by layer" not in page.text


def test_images_without_the_float_model_give_all_but_sqnr(cli, project, tmp_path):
    result = cli("inspect", project.file, "--images", project.photos, "--html", tmp_path / "p.html")
    assert "no proof" in result.out
    assert "dB" not in result.out
    assert "Code histograms" in Page(tmp_path / "p.html").text


def test_json_has_every_channel_and_stage(cli, odd):
    found = json.loads(cli("inspect", *odd, "--json").out)
    layer = next(layer for layer in found["layers"] if layer["name"] == NAME)
    assert (layer["algorithm"], found["samples"], found["integer_only"]) == (
        "Winograd F2",
        6,
        False,
    )
    assert len(layer["multiplier"]) == len(layer["shift"]) == len(layer["outputs"][0]["scale"]) == 4
    stages = ["transformed", "shrunk", "tap_sums", "gained", "products", "sums"]
    assert list(layer["registers"]) == stages
    for register in layer["registers"].values():
        assert register["seen"]["bits"] <= register["tight"]["bits"] <= register["worst"]["bits"]


def test_names_stay_text_and_the_page_needs_nothing_else(cli, odd, tmp_path):
    result = cli("inspect", *odd, "--html", tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    for text in result.out, page.text:
        assert '<script>"[red]&\\x1b[2J' in text
        assert "\x1b" not in text
        assert "Sin (Sin0)" in text
        assert "Worst layer" in text
    assert "<b>&.safetensors" in page.text
    assert "Winograd ranges by tap" in page.text
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)


def test_unreadable_images_are_skipped_and_named(cli, project, tmp_path):
    (tmp_path / "broken.png").write_text("no image")
    assert cli("inspect", project.file, "--images", tmp_path).code == 2
    shutil.copy(project.images[0], tmp_path)
    result = cli("inspect", project.file, "--images", tmp_path, "--json")
    assert (result.code, json.loads(result.out)["samples"]) == (1, 1)
    assert "broken.png" in result.err


def test_bad_options_are_refused(cli, project):
    photos = ["--images", project.photos]
    for options, cause in [
        (["--against", project.source], "needs images"),
        (["--html", project.file], "is an input too"),
        ([*photos, "--html", project.images[0]], "is an input too"),
        ([*photos, "--against", project.source, "--html", project.source], "is an input too"),
    ]:
        result = cli("inspect", project.file, *options)
        assert (result.code, result.out) == (2, "")
        assert cause in result.err
