import tracemalloc

import numpy as np
import pytest

import bittrue
from bittrue.quantizer.channels import source_channels
from tests.onnx_models import Builder, random_feeds, small_resnet
from tests.quantized import decibels, quantized


def flatten_then_dense(net, x):
    return [net.dense(net.op("Flatten", net.op("Relu", x)), 6 * 35, 9)]


def dense_along_the_width(net, x):
    return [net.op("MatMul", x, net.normal(7, 3))]


def reshape_across_channels(net, x):
    return [net.conv(net.op("Reshape", x, [1, 10, 3, 7]), 10, 4)]


def softmax_on_each_axis(net, x):
    return [net.op("Softmax", x, axis=axis) for axis in (1, 2, 3)]


def softmax_inside(net, x):
    return [net.conv(net.op("Softmax", x, axis=1), 6, 4)]


def an_output_that_is_read_again(net, x):
    return [x, net.batch_norm(net.op("MaxPool", x, kernel_shape=[2, 2]), 6)]


def a_tensor_added_to_itself(net, x):
    return [net.op("Add", x, x)]


@pytest.mark.parametrize(
    "tail",
    [
        flatten_then_dense,
        dense_along_the_width,
        reshape_across_channels,
        softmax_on_each_axis,
        softmax_inside,
        an_output_that_is_read_again,
        a_tensor_added_to_itself,
    ],
)
def test_unusual_graphs_stay_near_float(tail):
    net = Builder()
    model = net.model(*tail(net, net.conv(net.input("x", [1, 3, 5, 7]), 3, 6)))
    assert decibels(model, quantized(model, 60)) > 28


def test_one_model_runs_at_any_size():
    model = small_resnet(("n", 3, "h", "w"))
    integer_model = quantized(model)
    for size in (9, 16, 23):
        assert decibels(model, integer_model, free_size=size) > 22


@pytest.mark.parametrize(
    ("before", "after"),
    [((1, 6, 4), (1, 24)), ((1, 6, 4), (1, 12, 2)), ((1, 6, 4), (1, 3, 8)), ((1, 6, 4), (1, 8, 3))],
)
def test_channels_are_followed_exactly_where_they_can_be(before, after):
    labels = np.broadcast_to(np.arange(6)[:, None], before).reshape(after[1], -1)
    found = source_channels(before, 1, after, 1)
    assert (found is None) == bool(np.ptp(labels, axis=1).any())
    assert found is None or (found == labels[:, 0]).all()


def test_a_first_axis_that_is_no_batch_stays_whole():
    net = Builder()
    model = net.model(net.op("Softmax", net.input("x", [3, 4]), axis=0))
    integer_model = quantized(model)
    assert [p.shape for p in integer_model.get_inputs() + integer_model.get_outputs()] == [
        [3, 4]
    ] * 2
    assert decibels(model, integer_model) > 40


def test_sorted_samples_are_not_judged_by_the_first_alone():
    net = Builder()
    model = net.model(net.op("HardSwish", net.input("x", [1, 1]), output="y"))
    summary = bittrue.quantize(model, np.linspace(-9, 9, 400, dtype=np.float32)[:, None]).summary
    assert (summary.samples, summary.held_out) == (384, 16)
    assert 30 < summary.sqnr["y"] < 120


def test_memory_does_not_grow_with_the_samples():
    model, peaks = small_resnet((1, 3, 96, 96)), []
    for count in (8, 128, 512):  # the first only warms the caches
        tracemalloc.start()
        bittrue.quantize(model, (random_feeds(model, seed=n) for n in range(count)), winograd="F2")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    added_samples = (512 - 128) * 3 * 96 * 96 * 4
    assert peaks[2] - peaks[1] < added_samples / 16  # Python's own tables grow by up to 2 MB
