"""ONNX's own node test cases, for the operators that have an integer form."""

import re
import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from bittrue.importer.operators import LOWERINGS

TABLES = {
    *("Abs", "Atan", "Celu", "Elu", "Erf", "Gelu", "HardSwish", "LeakyRelu", "Mish", "PRelu"),
    *("Selu", "Sigmoid", "Softplus", "Softsign", "Swish", "Tanh"),
}
# ONNX Runtime counts a last window's pads otherwise than onnx's evaluator, and we follow it.
DISPUTED = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
MANY_ACTIVATIONS = {"Add", "Sub", "Sum", "Mean", "Mul", "Concat"}
IN_FLOAT = re.compile(
    r"(pool|convtranspose)_3d|gemm_(transposeA|all|default_matrix)|matmul_(3d|4d|bcast|1d_3d)"
    r"|_pow(?!_bcast_scalar)|prelu_example|reduce_max|reduce_.*(axes|noop)|cubic|tf_crop|antialias"
    r"|downsample_sizes_nearest_not_smaller|spacetodepth_crd"
)


class NodeCase(NamedTuple):
    name: str
    model: onnx.ModelProto
    feeds: dict[str, np.ndarray]
    expected: dict[str, np.ndarray]


@cache
def node_cases():
    """Those of one node on finite float32 tensors, with their other inputs turned into constants.

    Some have a form of their operator that stays in float, such as a 3-D window.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow on purpose
        collected = collect_testcases(None)
    return [found for case in collected if case.name != DISPUTED and (found := _convert(case))]


def _is_usable(array):
    if not isinstance(array, np.ndarray) or array.dtype != np.float32:
        return False
    return array.ndim and array.size and np.isfinite(array).all()


def _convert(case):
    node, *others = case.model.graph.node
    if (
        others
        or node.domain
        or node.op_type not in {*LOWERINGS, *TABLES}
        or "training" in case.name
    ):
        return None
    inputs, outputs = case.data_sets[0]
    high_rank = node.op_type == "Gemm" and inputs[0].ndim != 2
    if high_rank or (node.op_type == "Pow" and inputs[1].dtype.kind == "u"):
        return None  # ONNX Runtime, which calibration needs, cannot run these
    count = len(inputs) if node.op_type in MANY_ACTIVATIONS else 1
    if not all(map(_is_usable, [*inputs[:count], *outputs])):
        return None
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    names = [port.name for port in model.graph.input]
    for name, array in zip(names[count:], inputs[count:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    del model.graph.input[count:]
    expected = {port.name: array for port, array in zip(model.graph.output, outputs, strict=True)}
    feeds = dict(zip(names[:count], inputs[:count], strict=True))
    return NodeCase(case.name, model, feeds, expected)


def samples_of(feeds, shapes):
    """The feeds as the float graph with these shapes takes them: by rows, or all at once."""
    name, array = next(iter(feeds.items()))
    if shapes[name][0] == len(array):
        return [feeds]
    return [{name: x[row : row + 1] for name, x in feeds.items()} for row in range(len(array))]
