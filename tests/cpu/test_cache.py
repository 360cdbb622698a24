import os
from dataclasses import replace

import numpy as np
import pytest

import bittrue
from bittrue.cpu import cache, compiling, host
from bittrue.cpu.llvm import Module
from tests.report.project import project

__all__ = ["project"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    host.host()  # its answer would be one more file
    monkeypatch.setenv(cache.VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


def misses(description="a", **changes):
    emitted, machine = [], replace(host.host_machine(), **changes)
    assert host.cached_object(description, machine, lambda: emitted.append(1) or Module())
    return bool(emitted)


def test_a_warm_load_emits_nothing_and_gives_the_same_bytes(project, folder, monkeypatch):
    compiling.compile_kernel.cache_clear()
    bittrue.load(project.file)
    compiling.compile_kernel.cache_clear()
    monkeypatch.setattr(compiling, "emit_module", None)
    (logits,) = bittrue.load(project.file).run(None, {"x": project.x})
    assert np.array_equal(logits, project.logits)


def test_all_that_decides_the_code_is_in_the_key(folder, monkeypatch):
    assert [misses(), misses(), misses("b")] == [True, False, True]
    assert misses(triple="aarch64-unknown-linux-gnu")
    monkeypatch.setattr(cache, "_GENERATOR", "newer")
    assert misses()
    monkeypatch.setattr(cache.llvmlite, "__version__", "newer")
    assert misses()


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"\7"])
def test_a_damaged_object_is_replaced(folder, damage):
    misses()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [misses(), misses()] == [True, False]


def test_an_object_under_another_name_is_a_miss(folder):
    misses("a"), misses("b")
    first, second = folder.iterdir()
    first.replace(second)
    assert [misses("a"), misses("b")] == [True, True]


def test_what_others_can_write_is_not_trusted(folder):
    misses()
    next(folder.iterdir()).chmod(0o666)
    assert [misses(), misses()] == [True, False]
    folder.chmod(0o777)
    assert [misses(), misses("b"), len(list(folder.iterdir()))] == [True, True, 1]


def test_a_read_only_cache_is_still_read(folder, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    misses()
    monkeypatch.setattr(os, "utime", refuse)  # modes would not stop root
    monkeypatch.setattr(cache.Path, "touch", refuse)
    assert [misses(), misses("b"), misses("b")] == [False, True, True]
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("setting", ["off", "file", "file/below"])
def test_no_folder_means_no_cache(tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(cache.VARIABLE, setting)
    (tmp_path / "file").touch()
    assert [misses(), misses(), len(list(tmp_path.iterdir()))] == [True, True, 1]


def test_an_address_is_no_description(folder):
    description = repr(object())
    assert [misses(description), misses(description)] == [True, True]


def test_the_longest_unused_objects_go_and_other_files_stay(folder, monkeypatch):
    misses("old"), misses("used")
    size = next(folder.iterdir()).stat().st_size
    (folder / "notes").write_bytes(bytes(10 * size))
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    monkeypatch.setattr(cache.OBJECTS, "largest_size", size * 5 // 2)
    assert [misses("used"), misses("new"), len(list(folder.iterdir()))] == [False, True, 3]
    assert [misses("used"), misses("old")] == [False, True]


def test_another_processor_is_asked_for_its_own_features(folder, monkeypatch):
    def features(identity):
        monkeypatch.setattr(host, "host_identity", lambda: identity)
        return host.host.__wrapped__().features

    real = features("first")
    monkeypatch.setattr("bittrue.cpu.llvm.compiler.describe_host", host.host_machine)
    assert [features("first"), features("second"), features(None)] == [real, (), ()]
