"""ONNX's own node test cases, through the whole product."""

import numpy as np
import pytest

import bittrue
from bittrue.graph import Activation, Linear
from tests.node_cases import IN_FLOAT, node_cases


def error_bound(graph, expected):
    """A few of the coarsest steps, and what a layer or a table adds to them."""
    bound = 3 * max(tensor.codes.scale.max() for tensor in graph.tensors if tensor.codes)
    if any(isinstance(layer, Linear) for layer in graph.operators):
        return bound + np.abs(expected).max() / 127  # a step of the weights
    if any(isinstance(layer, Activation) for layer in graph.operators):
        return bound + np.ptp(np.append(expected, np.float64(0))) / 510  # half of an 8-bit step
    return bound


@pytest.mark.parametrize(
    "case", [case for case in node_cases() if not IN_FLOAT.search(case.name)], ids=lambda c: c.name
)
def test_node_case(case):
    model = bittrue.quantize(case.model, case.feeds, integer_only=True)
    results = model.run(list(case.expected), case.feeds)
    for result, expected in zip(results, case.expected.values(), strict=True):
        np.testing.assert_allclose(
            result, expected, 0, error_bound(model.graph, expected), strict=True
        )
