"""Finding by a trial run the shapes that ONNX cannot infer."""

from contextlib import suppress

import numpy as np
import onnx_ir as ir

from bittrue.errors import Error
from bittrue.importer.session import Arrays
from bittrue.importer.submodel import evaluator
from bittrue.importer.values import (
    activations,
    is_auxiliary,
    is_needed,
    name_of,
    operator_of,
    shape_of,
    with_ancestors,
)

TRIAL_SIZES = (128, 192)  # for free axes; multiples of every common network's total stride
SIZED_BY_VALUES = {
    "NonZero",
    "NonMaxSuppression",
    "Unique",
    "Compress",
    "If",
    "Loop",
    "ArgMax",
    "ArgMin",
}


def trial_feeds(graph: ir.Graph, free_size: int) -> Arrays:
    random = np.random.default_rng(free_size)
    shapes = {name_of(value): shape_of(value) or () for value in graph.inputs}
    return {
        name: random.standard_normal([size or free_size for size in shape], np.float32)
        for name, shape in shapes.items()
    }


def measure_outputs(model: ir.Model, node: ir.Node) -> bool:
    """Return whether any output needed it.

    A size counts as fixed if two runs agree on it and the inputs' values cannot change it.
    """
    values = [value for value in node.outputs if is_needed(value) and _is_vague(value, node)]
    if not values:
        return False
    nodes = with_ancestors(model.graph, [node])
    steady = not any(map(_sized_by_values, nodes))
    with suppress(Error):  # the shapes stay unknown, and whatever needs them says so
        run = evaluator(model, nodes, values, threads=1)
        trials = [run(trial_feeds(model.graph, size)) for size in TRIAL_SIZES]
        for value in values:
            a, b = (trial[name_of(value)] for trial in trials)
            if isinstance(a, np.ndarray) and a.ndim == b.ndim and (steady or value.shape is None):
                value.type = ir.TensorType(ir.DataType.from_numpy(a.dtype))
                pairs = zip(a.shape, b.shape, strict=True)
                value.shape = ir.Shape([m if steady and m == n else None for m, n in pairs])
    return True


def _is_vague(value: ir.Value, node: ir.Node) -> bool:
    """Whether the rank is unknown, or this node lost the leading size that layers need."""
    if value.type is not None and not isinstance(value.type, ir.TensorType):
        return False
    shape = shape_of(value)
    if shape is None or value.type is None:
        return True
    sources = activations(node)
    lost = shape[:1] == (None,) and all((shape_of(v) or ())[:1] != (None,) for v in sources)
    return lost and not is_auxiliary(value) and any(map(is_auxiliary, sources))


def _sized_by_values(node: ir.Node) -> bool:
    if operator_of(node) == "Cast":  # an activation that becomes an integer may become a size
        return is_auxiliary(node.outputs[0]) and not any(map(is_auxiliary, activations(node)))
    return operator_of(node) in SIZED_BY_VALUES
