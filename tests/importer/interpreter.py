"""The float graph in plain NumPy, to compare with ONNX Runtime."""

from dataclasses import replace

import msgspec
import numpy as np

from bittrue.graph.indexing import FILL, WHOLE, Padding, Sampling
from bittrue.importer import nodes
from bittrue.importer.model import FloatModel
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


def convolve(node, x):
    window = node.window
    if window.spacing:
        spread = np.zeros((*x.shape[:2], *window.spaced(x.shape[2:])), x.dtype)
        spread[..., *(slice(None, None, n) for n in window.spacing)] = x
        x = select(spread, [WHOLE, WHOLE, *(Padding(*pads) for pads in window.pads)])
        window = replace(window, pads=((0, 0),) * window.rank, spacing=None)
    inputs = np.split(taps(x, window, 0), node.groups, 1)
    weights = np.split(node.weights.reshape(*node.weights.shape[:2], -1), node.groups)
    parts = [np.einsum("nc...t,oct->n...o", *pair) for pair in zip(inputs, weights, strict=True)]
    return np.moveaxis(np.concatenate(parts, -1) + node.bias, -1, 1)


def select(x, rules, fill=0):
    for axis, rule in enumerate(rules):
        positions = rule.positions(x.shape[axis])
        x = np.where(along(positions == FILL, axis, x), np.float32(fill), x.take(positions, axis))
    return x


def interpolate(x, rules):
    for axis, rule in enumerate(rules, 2):
        size = x.shape[axis]
        centres = rule.centres(size).clip(0, size - 1)
        first, share = centres.astype(int), along(centres % 1, axis, x)
        x = x.take(first, axis) * (1 - share) + x.take(first + 1, axis, mode="clip") * share
    return x


def along(values, axis, x):
    return values.reshape([-1 if each == axis else 1 for each in range(x.ndim)])


def sized_rules(node, tensors):
    sizes = tensors[node.like or node.inputs[0]].shape[-len(node.rules) :]
    return [
        msgspec.structs.replace(rule, size=size)
        if node.like and isinstance(rule, Sampling) and not (rule.size or rule.scale)
        else rule
        for rule, size in zip(node.rules, sizes, strict=True)
    ]


def apply_function(node, x):
    if node.axis is None:
        return node.evaluate(x.reshape(1, -1).astype(float)).reshape(x.shape)
    rows = np.moveaxis(x, node.axis, 0).astype(float)
    results = [node.evaluate(row.reshape(1, -1))[index] for index, row in enumerate(rows)]
    return np.moveaxis(np.reshape(results, rows.shape), 0, node.axis)


def compute(node, tensors):
    inputs = [tensors[name] for name in node.inputs]
    x = inputs[0] if inputs else None
    assert len({each.ndim for each in inputs}) <= 1
    match node:
        case nodes.Conv() if node.window.rank == 0:
            return x @ node.weights.T + node.bias
        case nodes.Conv():
            return convolve(node, x)
        case nodes.Affine():
            pairs = zip(node.factors, inputs, strict=True)
            total = sum(along(factor, node.axis, x) * each for factor, each in pairs)
            return total + along(node.offset, node.axis, x)
        case nodes.Multiply():
            return x * inputs[1]
        case nodes.Function():
            return apply_function(node, x)
        case nodes.Constant():
            return node.values
        case nodes.MaxPool(window=None):
            return x.max(tuple(range(2, x.ndim)), keepdims=True)
        case nodes.MaxPool():
            return np.nanmax(taps(x, node.window, np.nan), -1)
        case nodes.AveragePool(window=None):
            return x.mean(tuple(range(2, x.ndim)), keepdims=True)
        case nodes.AveragePool():
            return np.nanmean(taps(x, node.window, 0 if node.count_padding else np.nan), -1)
        case nodes.Transpose():
            return x.transpose(node.order)
        case nodes.Concat():
            return np.concatenate(inputs, node.axis)
        case nodes.Select():
            return select(x, sized_rules(node, tensors), node.fill)
        case nodes.Interpolate():
            return interpolate(x, sized_rules(node, tensors))
        case nodes.DepthToSpace(block=block):
            count, _, height, width = x.shape
            x = x.reshape(count, block, block, -1, height, width).transpose(0, 3, 4, 1, 5, 2)
            return x.reshape(count, -1, height * block, width * block)
        case nodes.Softmax():
            terms = np.exp(x - x.max(node.axis, keepdims=True))
            return terms / terms.sum(node.axis, keepdims=True)


def reshape(x, declared, target):
    if target.count(-1) <= 1:
        return x.reshape(target)
    free = iter([n for n, size in zip(x.shape, declared, strict=True) if size is None])
    return x.reshape([next(free) if size == -1 else size for size in target])


def on_given_codes(x, codes):
    scale, zero_point = (along(each, codes.axis, x) for each in (codes.scale, codes.zero_point))
    return ((np.rint(x / scale) + zero_point).clip(0, 2**codes.bits - 1) - zero_point) * scale


def interpret(graph, sample):
    """Every tensor."""
    tensors = dict(sample)
    for node in graph.nodes:
        if isinstance(node, nodes.Foreign):
            feeds = {name: tensors[name] for name in node.inputs}
            tensors |= run_session(float_session(node.onnx, 1), feeds)
            continue
        if isinstance(node, nodes.Reshape):
            y = reshape(tensors[node.inputs[0]], graph.shapes[node.inputs[0]], node.shape)
        else:
            y = compute(node, tensors)
        if isinstance(node, nodes.Clamped):
            y = y.clip(node.low, node.high)
        (name,) = node.outputs
        y = on_given_codes(y, graph.given[name]) if name in graph.given else y
        tensors[name] = y.astype(np.float32)
    return tensors


def imported(proto, keep_float=(), expected=None, tolerance=1e-4, free_size=11):
    """The model's graph, once its outputs, its shapes and the runner's tensors are proven right."""
    before = proto.SerializeToString()
    model = FloatModel(proto, keep_float)
    graph, feeds = model.graph, random_feeds(proto, free_size=free_size)
    sample = {name: x[: graph.shapes[name][0]] for name, x in feeds.items()}
    model.check_batch(sample)
    ours, theirs = interpret(graph, sample), model.runner(list(graph.shapes))(sample)
    assert proto.SerializeToString() == before
    assert ours.keys() == graph.shapes.keys()
    assert len({node.name for node in graph.nodes}) == len(graph.nodes)
    for name, shape in graph.shapes.items():
        assert all(size in (None, n) for size, n in zip(shape, ours[name].shape, strict=True))
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-4, atol=1e-4, strict=True)
    session = float_session((expected or proto).SerializeToString(), 1, fuse_qdq=False)
    expected = run_session(session, feeds)
    assert [port.name for port in graph.outputs] == list(expected)
    for name, array in expected.items():
        rows = array[: len(ours[name])]
        np.testing.assert_allclose(ours[name], rows, rtol=tolerance, atol=tolerance, strict=True)
    return graph


def kinds(graph):
    return [type(node).__name__ for node in graph.nodes]
