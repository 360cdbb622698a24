"""The float graph in plain NumPy, to compare with ONNX Runtime."""

import numpy as np

from bittrue.importer.model import FloatModel
from bittrue.importer.nodes import Affine, AveragePool, Conv, Foreign, MaxPool, Reshape, Softmax
from bittrue.importer.session import float_session, run_session
from tests.onnx_models import random_feeds


def taps(x, window, padding):
    """[batch, channel, *output, tap]. What overhangs the pads is NaN."""
    counts = window.output_sizes(x.shape[2:])
    x = np.pad(x, [(0, 0), (0, 0), *window.padding(x.shape[2:])], constant_values=padding)
    x = np.pad(x, [(0, 0), (0, 0), *((0, s) for s in window.strides)], constant_values=np.nan)
    found = []
    for tap in np.ndindex(window.kernel):
        axes = zip(tap, window.dilations, window.strides, counts, strict=True)
        found.append(x[..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in axes)])
    return np.stack(found, -1)


def compute(node, *inputs):
    x = inputs[0]
    match node:
        case Conv() if node.window.rank == 0:
            return np.clip(x @ node.weights.T + node.bias, node.low, node.high)
        case Conv():
            weights = node.weights.reshape(*node.weights.shape[:2], -1)
            y = np.einsum("nc...t,oct->n...o", taps(x, node.window, 0), weights) + node.bias
            return np.clip(np.moveaxis(y, -1, 1), node.low, node.high)
        case Affine():
            shape = [-1 if axis == node.axis else 1 for axis in range(x.ndim)]
            terms = (f.reshape(shape) * each for f, each in zip(node.factors, inputs, strict=True))
            return np.clip(sum(terms) + node.offset.reshape(shape), node.low, node.high)
        case MaxPool():
            return np.nanmax(taps(x, node.window, np.nan), -1)
        case AveragePool(window=None):
            return x.mean(tuple(range(2, x.ndim)), keepdims=True)
        case AveragePool():
            return np.nanmean(taps(x, node.window, 0 if node.count_padding else np.nan), -1)
        case Reshape():
            return x.reshape(node.shape)
        case Softmax():
            terms = np.exp(x - x.max(node.axis, keepdims=True))
            return terms / terms.sum(node.axis, keepdims=True)


def interpret(graph, sample):
    """Every tensor."""
    tensors = dict(sample)
    for node in graph.nodes:
        if isinstance(node, Foreign):
            tensors |= run_session(
                float_session(node.onnx, 1), {n: tensors[n] for n in node.inputs}
            )
        else:
            tensors[node.outputs[0]] = compute(node, *(tensors[name] for name in node.inputs))
    return tensors


def imported(proto, keep_float=(), expected=None, tolerance=1e-4):
    """The model's graph, once its outputs, its shapes and the runner's tensors are proven right."""
    before = proto.SerializeToString()
    model = FloatModel(proto, keep_float)
    graph, feeds = model.graph, random_feeds(proto)
    sample = {name: x[:1] for name, x in feeds.items()}
    model.check_batch(sample)
    ours, theirs = interpret(graph, sample), model.runner(list(graph.shapes))(sample)
    assert proto.SerializeToString() == before
    assert ours.keys() == graph.shapes.keys()
    assert len({node.name for node in graph.nodes}) == len(graph.nodes)
    for name, shape in graph.shapes.items():
        assert all(size in (None, n) for size, n in zip(shape, ours[name].shape, strict=True))
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-4, atol=1e-4, strict=True)
    expected = run_session(float_session((expected or proto).SerializeToString(), 1), feeds)
    assert [port.name for port in graph.outputs] == list(expected)
    for name, array in expected.items():
        rows = array[: len(ours[name])]
        np.testing.assert_allclose(ours[name], rows, rtol=tolerance, atol=tolerance, strict=True)
    return graph


def kinds(graph):
    return [type(node).__name__ for node in graph.nodes]
