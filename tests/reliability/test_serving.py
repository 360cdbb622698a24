"""A model inside a server: threads, forks, reloads and a long life."""

import gc
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import bittrue
from bittrue.graph import Graph
from tests.onnx_models import random_feeds, small_resnet
from tests.quantized import quantized
from tests.reliability.forking import exit_code

LOADS = int(os.environ.get("BITTRUE_TEST_LOADS", "10"))
CALLS = int(os.environ.get("BITTRUE_TEST_CALLS", "2000"))
FREE = small_resnet(("batch", 3, "height", "width"))
# Each has its own way of loading and running.
KINDS = {
    "fixed sizes": (small_resnet(("batch", 3, 9, 9)), {}),
    "free sizes": (FREE, {}),
    "float segment": (FREE, {"Conv1": "float"}),
}

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it asks Linux about the process")


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture(scope="module")
def file(kind, tmp_path_factory):
    (source, keep), path = kind, tmp_path_factory.mktemp("serving") / "model"
    quantized(source, 4, keep=keep, winograd="off").save(path)
    return path


@pytest.fixture(scope="module")
def calls(kind):
    return [random_feeds(kind[0], 1 + seed % 3, 9 + seed, seed) for seed in range(8)]


@pytest.fixture(scope="module")
def expected(file, calls):
    reference = bittrue.load(file, "reference", threads=2)
    return [result(reference, feeds) for feeds in calls]


@pytest.fixture
def model(file):
    return bittrue.load(file, threads=2)


def result(model, feeds):
    return model.run(None, feeds)[0].tobytes()


def test_eight_threads_call_one_model(model, calls, expected):
    rounds = CALLS // 100
    with ThreadPoolExecutor(8) as pool:
        assert (
            list(pool.map(lambda feeds: result(model, feeds), calls * rounds)) == expected * rounds
        )


def test_a_child_forked_amid_calls_gets_the_same_bytes(model, calls, expected):
    def check():
        assert [result(model, feeds) for feeds in calls] == expected

    check()
    with ThreadPoolExecutor(1) as pool:
        for _ in range(LOADS // 10):
            jobs = [pool.submit(check) for _ in range(10)]
            assert exit_code(check) == 0
            assert not any(job.exception() for job in jobs)


def test_a_child_forked_amid_a_load_or_a_new_size_inherits_no_lock(
    file, calls, expected, monkeypatch
):
    lock, entered, bind = threading.RLock(), threading.Event(), Graph.bind

    def bind_in_a_lock(*arguments):
        with lock:
            entered.set()
            time.sleep(0.05)
            return bind(*arguments)

    def check(model=None, call=0):
        model = model or bittrue.load(file, threads=2)
        assert result(model, calls[call]) == expected[call]
        return model

    monkeypatch.setenv("BITTRUE_CACHE", "off")
    monkeypatch.setattr(Graph, "bind", bind_in_a_lock)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(check)
        entered.wait()
        assert exit_code(check) == 0
        model = loading.result()
        if model.graph.has_free_sizes:
            entered.clear()
            sizing = pool.submit(check, model, 1)
            entered.wait()
            assert exit_code(check, model, 2) == 0
            sizing.result()


def test_a_forked_child_can_drop_a_model(file, calls, expected):
    models = [bittrue.load(file, threads=2)]
    assert result(models[0], calls[0]) == expected[0]

    def drop():
        models.clear()
        gc.collect()

    assert exit_code(drop) == 0


def test_an_output_outlives_later_calls_and_its_model(file, calls, expected):
    model = bittrue.load(file, threads=2)
    (first,) = model.run(None, calls[0])
    (second,) = model.run(None, {"x": -calls[0]["x"]})
    second[:] = 0
    del model
    gc.collect()
    assert first.tobytes() == expected[0]


def misaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


FORMS = {
    "strided": lambda x: np.repeat(x, 2, axis=3)[..., ::2],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "column-major": np.asfortranarray,
    "read-only": lambda x: np.broadcast_to(x, x.shape),
    "misaligned": misaligned,
    "float64": np.float64,
    "big-endian": lambda x: x.astype(">f4"),
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_any_form_of_an_input_gives_the_same_bytes_and_is_left_alone(
    file, calls, expected, backend
):
    model, x = bittrue.load(file, backend, threads=2), calls[2]["x"]
    for name, form in FORMS.items():
        given = form(x.copy())
        assert result(model, {"x": given}) == expected[2], name
        assert np.array_equal(given, x), name


def usage():
    gc.collect()
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return {
        "megabytes": pages * os.sysconf("SC_PAGE_SIZE") / 2**20,
        "objects": sys.getallocatedblocks(),
        "threads": len(list(Path("/proc/self/task").iterdir())),
        "files": len(list(Path("/proc/self/fd").iterdir())),
    }


def assert_no_growth(step, count):
    for _ in range(count // 5):
        step()
    before = usage()
    for _ in range(count):
        step()
    growth = {name: value - before[name] for name, value in usage().items()}
    print(growth)
    allowed = {"megabytes": 16, "objects": 1000, "threads": 0, "files": 0}
    assert all(growth[name] <= allowed[name] for name in allowed), growth


@linux_only
def test_loading_and_dropping_holds_nothing(file, calls, expected):
    def step():
        assert result(bittrue.load(file, threads=2), calls[0]) == expected[0]

    assert_no_growth(step, LOADS)


@linux_only
def test_calls_hold_memory_flat(model, calls, expected):
    def step():
        assert result(model, calls[0]) == expected[0]

    assert_no_growth(step, CALLS)


@linux_only
def test_the_default_threads_follow_the_affinity(file):
    def check():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        assert bittrue.load(file).threads == 1

    assert exit_code(check) == 0
