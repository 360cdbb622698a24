"""Rewriting a model for one sample, and checking that it still computes the same."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.errors import Error
from bittrue.importer.constants import fold_constants, set_second_input
from bittrue.importer.nodes import Port
from bittrue.importer.session import Arrays
from bittrue.importer.submodel import evaluator
from bittrue.importer.trial import TRIAL_SIZES, trial_feeds
from bittrue.importer.values import constant_of, input_at, label, name_of, operator_of, shape_of

TRIAL_BATCH = 2
TOLERANCE = 1e-3  # of a tensor's largest value; far above what the order of a sum can change
QUANTIZED_TOLERANCE = 0.2  # a last bit can flip a code, and later layers spread that
WAY_OUT = "bittrue runs each sample by itself, so export the model with a batch of 1"


class Sample(NamedTuple):
    """A model of one sample, with its constants folded."""

    model: ir.Model
    batch: int | None  # how many of them the original takes; None if that is free
    original: ir.Model | None  # None where the two are the same


def one_sample(model: ir.Model, inputs: Sequence[Port], threads: int | None) -> Sample:
    """A fixed first axis that is no batch of independent samples is a part of the one sample."""
    fixed = {port.shape[0] for port in inputs if isinstance(port.shape[0], int)}
    if not fixed:
        return Sample(_with_batch_of_one(model.clone(), None), None, model)  # shares the tensors
    if len(fixed) == 1 and (batch := fixed.pop()) > 1:
        with suppress(Error):
            single = _with_batch_of_one(model.clone(), batch)
            feeds = trial_feeds(single.graph, TRIAL_SIZES[0])
            require_independent_samples(model, single, batch, feeds, threads)
            return Sample(single, batch, model)
    return Sample(_with_batch_of_one(model, None), 1, None)


def _with_batch_of_one(model: ir.Model, batch: int | None) -> ir.Model:
    """A first size becomes 1 where it is free or the batch's."""
    graph = model.graph
    if batch is not None and batch > 1:
        fold_constants(model)  # exporters write a fixed batch into the targets of Reshapes
        for node in graph:
            target = constant_of(input_at(node, 1)) if operator_of(node) == "Reshape" else None
            if target is not None and target.size and target[0] > 0 and target[0] % batch == 0:
                set_second_input(graph, node, np.array([target[0] // batch, *target[1:]]))
    sizes = {value.shape[0] for value in graph.inputs if value.shape and _is_batch(value, batch)}
    # Declared shapes inside matter where inference fails, as after a custom operator.
    for value in (*graph.inputs, *(value for node in graph for value in node.outputs)):
        if value.shape and value.shape[0] in sizes:
            value.shape = ir.Shape([1, *value.shape[1:]])
    fold_constants(model)
    return model


def _is_batch(value: ir.Value, batch: int | None) -> bool:
    return (shape_of(value) or ())[0] in (None, 0, batch)


def require_independent_samples(
    original: ir.Model,
    single: ir.Model,
    batch: int | None,
    sample: Mapping[str, NDArray[Any]],
    threads: int | None,
) -> None:
    """Compare the original on a batch with its one-sample version on each of the rows."""
    count = batch or TRIAL_BATCH
    feeds = {name: _variations(array, count) for name, array in sample.items()}

    rounds = any(node.op_type == "QuantizeLinear" for node in single.graph)
    tolerance = QUANTIZED_TOLERANCE if rounds else TOLERANCE

    def differing(values: Sequence[ir.Value]) -> list[ir.Value]:
        originals = ir.convenience.create_value_mapping(original.graph)
        values = [v for v in values if v.producer() and v.name in originals]
        if not values:
            return []
        wanted = [originals[name_of(value)] for value in values]
        run = evaluator(single, list(single.graph), values, threads)
        rows = [run({name: x[i : i + 1] for name, x in feeds.items()}) for i in range(count)]
        try:
            together = evaluator(original, list(original.graph), wanted, threads)(feeds)
        except Error as error:
            raise Error(f"the model fails on a batch of {count}; {WAY_OUT}. {error}") from error
        return [value for value in values if not _agree(name_of(value), together, rows, tolerance)]

    if outputs := differing(list(dict.fromkeys(single.graph.outputs))):
        inner = [v for node in single.graph for v in node.outputs if v.dtype == ir.DataType.FLOAT]
        if not (suspects := differing(inner)):
            return  # it was rounding noise, on an output that is all but zero
        culprit = suspects[0].producer()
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


def _agree(name: str, together: Arrays, rows: Sequence[Arrays], tolerance: float) -> bool:
    whole, parts = together[name], np.concatenate([np.atleast_1d(row[name]) for row in rows])
    largest = np.abs(whole[np.isfinite(whole)]).max(initial=0)
    return whole.shape == parts.shape and np.allclose(
        whole, parts, rtol=0, atol=tolerance * largest, equal_nan=True
    )
