"""Rewriting a model for one sample, and checking that it still computes the same."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.errors import Error, require
from bittrue.importer.constants import fold_constants, set_target
from bittrue.importer.nodes import Port
from bittrue.importer.session import Arrays
from bittrue.importer.submodel import evaluator
from bittrue.importer.values import constant_of, input_at, label, name_of, operator_of

TRIAL_BATCH = 2
TOLERANCE = 1e-3  # of a tensor's largest value; far above what the order of a sum can change
WAY_OUT = "bittrue runs each sample by itself, so export the model with a batch of 1"


def declared_batch(inputs: Sequence[Port]) -> int | None:
    """The size of the inputs' first axis, or None if it is free."""
    fixed = {port.name: port.shape[0] for port in inputs if isinstance(port.shape[0], int)}
    require(
        len(set(fixed.values())) <= 1,
        f"the inputs need the batch as their first axis, but that has the sizes {fixed}",
    )
    return next(iter(fixed.values()), None)


def set_batch_to_one(model: ir.Model, batch: int | None) -> None:
    graph = model.graph
    if batch is not None and batch > 1:
        fold_constants(model)  # exporters write a fixed batch into the targets of Reshapes
        for node in graph:
            target = constant_of(input_at(node, 1)) if operator_of(node) == "Reshape" else None
            if target is not None and target.size and target[0] > 0 and target[0] % batch == 0:
                set_target(graph, node, np.array([target[0] // batch, *target[1:]]))
    sizes = {value.shape[0] for value in graph.inputs if value.shape}
    # Declared shapes inside matter where inference fails, as after a custom operator.
    for value in (*graph.inputs, *(value for node in graph for value in node.outputs)):
        if value.shape and value.shape[0] in sizes:
            value.shape = ir.Shape([1, *value.shape[1:]])


def require_independent_samples(
    original: ir.Model, single: ir.Model, batch: int | None, sample: Mapping[str, NDArray[Any]]
) -> None:
    """Compare the original on a batch with its one-sample version on each of the rows."""
    count = batch or TRIAL_BATCH
    feeds = {name: _variations(array, count) for name, array in sample.items()}

    def differing(values: Sequence[ir.Value]) -> list[ir.Value]:
        originals = ir.convenience.create_value_mapping(original.graph)
        values = [v for v in values if v.producer() and v.name in originals]
        if not values:
            return []
        wanted = [originals[name_of(value)] for value in values]
        run = evaluator(single, list(single.graph), values, threads=None)
        rows = [run({name: x[i : i + 1] for name, x in feeds.items()}) for i in range(count)]
        try:
            together = evaluator(original, list(original.graph), wanted, threads=None)(feeds)
        except Error as error:
            raise Error(f"the model fails on a batch of {count}; {WAY_OUT}. {error}") from error
        return [value for value in values if not _agree(name_of(value), together, rows)]

    if outputs := differing(list(dict.fromkeys(single.graph.outputs))):
        inner = [v for node in single.graph for v in node.outputs if v.dtype == ir.DataType.FLOAT]
        culprit = differing(inner)[0].producer()
        assert culprit is not None
        raise Error(
            f"{label(culprit)} mixes the samples of a batch or moves the batch axis, which "
            f"changes the output {outputs[0].name}; {WAY_OUT}"
        )


def _variations(sample: NDArray[Any], count: int) -> NDArray[np.float32]:
    """The sample and others that differ from it in level and in detail, within about its range."""
    low, high = sample.min(), sample.max()
    noise = np.random.default_rng(0).uniform(low, high + (high == low), (count, *sample.shape[1:]))
    share = np.linspace(0, 0.5, count).reshape(-1, *[1] * (sample.ndim - 1))
    return np.asarray((1 - share) ** 2 * sample + share * noise, np.float32)


def _agree(name: str, together: Arrays, rows: Sequence[Arrays]) -> bool:
    whole, parts = together[name], np.concatenate([np.atleast_1d(row[name]) for row in rows])
    largest = np.abs(whole[np.isfinite(whole)]).max(initial=0)
    return whole.shape == parts.shape and np.allclose(
        whole, parts, rtol=0, atol=TOLERANCE * largest, equal_nan=True
    )
