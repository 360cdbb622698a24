import os
import pickle
import zipfile

import numpy as np
import pytest
import safetensors.numpy

from bittrue import graph as g
from bittrue.errors import Error
from bittrue.graph import storage
from bittrue.reference import ReferenceExecutor
from tests.graph.layers import alone, average_pool, codes, convolution, layer, window
from tests.onnx_models import small_resnet
from tests.random_graphs import random_graph, random_input
from tests.random_layers import random_mobile_graph
from tests.reliability import mutations

SMALL = alone(convolution(codes((1, 2, 3)), [[[1], [-2]]]))
ABOUT = {"classes": ["cat", "Käfer 猫", 'a "quote"'], "crop": 224, "mean": [0.485], "none": None}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "model.safetensors"
    storage.save(path, SMALL, {})
    return path


def assert_refused(path, message=None):
    with pytest.raises(Error, match=message) as caught:
        storage.load(path)
    assert str(path) in str(caught.value)


def rewrite(path, change):
    header, arrays = mutations.read(path)
    change(header, arrays)
    mutations.write(path, header, arrays)


@pytest.mark.parametrize("make", [random_graph, random_mobile_graph])
@pytest.mark.parametrize("seed", range(16))
def test_a_round_trip_keeps_every_output_bit_and_every_byte(seed, make, path):
    graph, shape = make(seed)
    storage.save(path, graph, ABOUT)
    first = path.read_bytes()
    loaded, about = storage.load(path)
    assert about == ABOUT
    sample = [random_input(np.random.default_rng(seed), graph.inputs[0], shape)]
    before, after = (
        [(y.dtype, y.shape, y.tobytes()) for y in ReferenceExecutor(each).run(sample)]
        for each in (graph, loaded)
    )
    assert before == after
    for each in graph, loaded:
        storage.save(path, each, about)
        assert path.read_bytes() == first


def test_a_float_segment_survives(path):
    x, y = g.Tensor("x", (1, None)), g.Tensor("y", ())
    segment = layer(g.FloatSegment, x, y, onnx=np.frombuffer(b"\0\xff", np.uint8), operators=("A",))
    storage.save(path, alone(segment), {})
    (loaded,) = storage.load(path)[0].operators
    assert (loaded.onnx.tobytes(), loaded.operators) == (b"\0\xff", ("A",))
    assert (loaded.input.shape, loaded.output.shape) == ((1, None), ())


def test_arrays_keep_their_order_whatever_their_strides(path):
    weights = np.arange(6, dtype=np.int8).reshape(3, 2).T
    storage.save(path, alone(convolution(codes((1, 3)), weights)), {})
    assert storage.load(path)[0].operators[0].weights.tolist() == weights.tolist()


def test_numpy_scalars_are_saved_as_numbers(path):
    two, three = np.int64([2, 3])
    pool = average_pool(codes((1, 1, three)), window((two,)), count_padding=np.True_)
    storage.save(path, alone(pool), {})
    (loaded,) = storage.load(path)[0].operators
    assert (loaded.input.shape, loaded.window.kernel, loaded.count_padding) == ((1, 1, 3), (2,), 1)


def test_a_file_cut_off_anywhere_is_refused(path):
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        assert_refused(path, "cut off" if length > 8 else "no model file")


@pytest.mark.parametrize("flip", [0x01, 0x80])
def test_any_altered_byte_is_refused(path, flip):
    with path.open("rb+", buffering=0) as file:
        for index, byte in enumerate(file.read()):
            os.pwrite(file.fileno(), bytes([byte ^ flip]), index)
            assert_refused(path)
            os.pwrite(file.fileno(), bytes([byte]), index)


def test_an_array_of_another_type_is_refused(path):
    content = path.read_bytes()
    for old, new in (b'"I32"', b'"U32"'), (b'"F32"', b'"I32"'), (b'"I8"', b'"U8"'):
        path.write_bytes(content.replace(old, new, 1))
        assert_refused(path, "checksum")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        (pickle.dumps({"weight": [1.0]}, 2), "no model file"),
        (small_resnet().SerializeToString(), "from ONNX with bittrue quantize"),
        (safetensors.numpy.save({"weight": np.ones(2)}), "tensors but no graph"),
        (safetensors.numpy.save({"weight": np.ones(2)}, {"format": "pt"}), "tensors but no graph"),
        (safetensors.numpy.save({}, {storage.KEY: "[" * 100_000}), "cannot load"),
    ],
    ids=["lfs", "pickle", "onnx", "weights", "weights with metadata", "garbled graph"],
)
def test_other_files_are_named_for_what_they_are(path, content, message):
    path.write_bytes(content)
    assert_refused(path, message)


def test_a_pytorch_archive_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    assert_refused(tmp_path / "model.pt", "PyTorch file; export to ONNX")


def test_a_folder_and_a_missing_file_are_refused(tmp_path):
    assert_refused(tmp_path, "directory")
    assert_refused(tmp_path / "absent", "No such file")


def test_a_future_version_asks_for_an_upgrade(path):
    rewrite(path, lambda header, _: header.update(version=storage.VERSION + 1, tensors="new"))
    assert_refused(path, f"version {storage.VERSION + 1}; upgrade bittrue")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"type": "Fourier"}, "Fourier is unknown"),
        ({"weights": "absent"}, "missing 'absent'"),
        ({"inputs": ["absent"]}, "missing 'absent'"),
        ({"inputs": []}, "takes 1 inputs"),
        ({"bias": None}, "missing None"),
        ({"window": {"kernel": [1], "strides": [0], "dilations": [1], "pads": [[0, 0]]}}, "range"),
        ({"window": {"same": "middle"}}, "middle"),
    ],
)
def test_loading_validates_a_layer_whose_checksum_is_right(path, fields, message):
    rewrite(path, lambda header, _: header["operators"][0].update(fields))
    assert_refused(path, message)


def test_loading_proves_the_bounds_again(path):
    rewrite(path, lambda header, arrays: arrays[header["operators"][0]["bias"]].fill(2**31 - 1))
    assert_refused(path, "33 bits")


def test_loading_checks_fixed_shapes(path):
    rewrite(path, lambda header, _: header["tensors"][1].update(shape=[1, 1, 4]))
    assert_refused(path, r"'y' needs shape \(1, 1, 4\), not \(1, 1, 3\)")


def test_a_file_past_the_size_limit_is_refused_unread(path):
    os.truncate(path, 2**34 + 1)
    assert_refused(path, "17,179,869,185 bytes, past the limit of 16 GiB")


def test_shared_weights_count_for_each_layer(path):
    def share(header, arrays):
        arrays[header["operators"][0]["weights"]] = np.zeros(2**22, np.int8)
        header["operators"] *= 2**12 + 1

    rewrite(path, share)
    assert_refused(path, "past the limit of 16 GiB")


def test_too_many_layers_are_refused_before_any_is_checked(path):
    rewrite(path, lambda header, _: header.update(operators=[{}] * 65_537))
    assert_refused(path, "65,537 nodes, past the limit of 65,536")


def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(Error, match=r"cannot write .*model\.safetensors: No space"):
        storage.save(path, SMALL, ABOUT)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_saving_into_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(Error, match="cannot write"):
        storage.save(tmp_path / "absent" / "model", SMALL, {})
