"""Models that run from the cache."""

import gc
import os
import pickle
import platform
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest

import bittrue
from bittrue import Error
from bittrue.cpu import cache, recipes
from bittrue.graph import storage
from bittrue.model import twin
from tests.onnx_models import small_resnet
from tests.quantized import quantized
from tests.report.project import project

__all__ = ["project"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def path(project, tmp_path, folder):
    """A model file that the cache knows."""
    bittrue.load(shutil.copy(project.file, tmp_path / "model"))
    return tmp_path / "model"


@pytest.fixture
def decoded(monkeypatch):
    """A weak reference to each graph that has been read."""
    graphs, decode = [], storage.decode

    def watched(content):
        graph, fields = decode(content)
        graphs.append(weakref.ref(graph))
        return graph, fields

    monkeypatch.setattr(storage, "decode", watched)
    return graphs


def entries(folder):
    return sorted(folder.glob(f"*{cache.MODELS.suffix}"))


def is_right(model, project):
    return model.run(None, {"x": project.x})[0].tobytes() == project.logits.tobytes()


def flip(path, position):
    """In place, so that whoever holds the file open sees it."""
    with path.open("rb+") as file:
        content = file.read()
        file.seek(position := int(position * len(content)))
        file.write(bytes([content[position] ^ 1]))


def test_a_later_load_reads_no_graph_and_plans_nothing(project, path, decoded, monkeypatch):
    expected = project.model.classify(project.images)
    with monkeypatch.context() as patch:
        patch.setattr(recipes, "make_plan", None)
        model = bittrue.load(path)
        assert is_right(model, project)
    assert model.classify(project.images) == expected
    assert model.get_inputs() == project.model.get_inputs()
    with pytest.raises(Error, match="'x' holds NaN"):
        model.run(None, {"x": project.x * np.nan})
    assert not decoded


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="it links")
def test_a_later_process_loads_no_llvm(project, folder):
    script = (
        f"import sys, bittrue; bittrue.load({str(project.file)!r})"
        f".classify([{str(project.images[0])!r}]); print('llvmlite.binding' in sys.modules)"
    )
    answers = [subprocess.check_output([sys.executable, "-c", script]).strip() for _ in range(2)]
    assert answers == [b"True", b"False"]


def test_the_first_load_keeps_no_graph_either(project, folder, decoded):
    model = bittrue.load(project.file)
    gc.collect()
    assert [graph() for graph in decoded] == [None]
    assert is_right(model, project)


@pytest.mark.parametrize("fate", [os.remove, lambda path: path.write_bytes(b"other")])
def test_the_graph_outlives_the_file_and_the_cache(project, path, folder, fate):
    model = bittrue.load(path)
    fate(path)
    shutil.rmtree(folder)
    model.save(path)
    assert path.read_bytes() == project.file.read_bytes()
    assert is_right(pickle.loads(pickle.dumps(model)), project)


def test_the_file_stands_in_for_a_twin_that_is_damaged_later(project, path, folder):
    first, second = bittrue.load(path), bittrue.load(path)
    for entry in entries(folder):
        flip(entry, 0.9)
    assert len(first.graph.operators) == len(project.model.graph.operators)
    quantized(small_resnet()).save(path)
    with pytest.raises(Error, match="both changed; load it again"):
        second.trace({"x": project.x})
    assert is_right(second, project)


@pytest.mark.parametrize(
    "damage",
    [lambda p: flip(p, 0.01), lambda p: flip(p, 0.9), lambda p: os.truncate(p, 99), os.remove],
)
@pytest.mark.parametrize("number", range(3))
def test_a_damaged_entry_is_made_again(project, path, folder, decoded, number, damage):
    assert len(entries(folder)) == 3
    damage(entries(folder)[number])
    assert [is_right(bittrue.load(path), project) for _ in range(2)] == [True, True]
    assert len(decoded) == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda p: flip(p, 0.99),
        lambda p: os.truncate(p, p.stat().st_size - 4),
        lambda p: os.truncate(p, p.stat().st_size + 4),
    ],
)
def test_a_damaged_file_is_refused_though_its_header_is_known(path, damage):
    damage(path)
    with pytest.raises(Error, match=r"cannot load .*damaged"):
        bittrue.load(path)


def test_a_replaced_file_gives_the_new_model(project, path):
    other = quantized(small_resnet())
    other.save(path)
    feeds = {"x": project.x}
    assert np.array_equal(bittrue.load(path).run(None, feeds), other.run(None, feeds))


def test_each_engine_has_its_own_program_and_threads_share_weights(project, path, folder, decoded):
    for options in [{"threads": 5}, {"threads": 7}, {"isa": "portable"}] * 2:
        assert is_right(bittrue.load(path, **options), project)
    assert (len(decoded), len(entries(folder))) == (3, 3 + 1 + 1 + 2)
    assert {entry.stat().st_mode & 0o777 for entry in entries(folder)} == {0o600}


def test_a_read_only_cache_serves_what_it_has(project, path, decoded, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(cache.Path, "touch", refuse)  # modes would not stop root
    assert is_right(bittrue.load(path), project)
    assert not decoded
    assert is_right(bittrue.load(path, threads=5), project)


def test_models_take_bounded_room(project, folder, monkeypatch):
    size = project.file.stat().st_size
    monkeypatch.setattr(twin, "LARGEST_FILE", size - 1)
    assert is_right(bittrue.load(project.file), project)
    assert not entries(folder)
    monkeypatch.setattr(twin, "LARGEST_FILE", size)
    monkeypatch.setattr(cache.MODELS, "largest_size", 4 * size)
    for threads in range(1, 5):
        assert is_right(bittrue.load(project.file, threads=threads), project)
        assert 0 < sum(entry.stat().st_size for entry in entries(folder)) <= 4 * size
