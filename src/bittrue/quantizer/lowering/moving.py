"""The nodes whose outputs keep their inputs' scales."""

from dataclasses import replace
from typing import Any

import numpy as np

from bittrue import graph as g
from bittrue.arith import quantize
from bittrue.arith.codes import code_range
from bittrue.graph import Quantization, Tensor
from bittrue.graph.indexing import FILL, Padding
from bittrue.importer import nodes
from bittrue.quantizer import scales
from bittrue.quantizer.builder import Builder
from bittrue.quantizer.needs import Width
from bittrue.quantizer.statistics import is_endless


def _takes_sums(b: Builder, node: nodes.Node) -> bool:
    return b.needs[node.outputs[0]].width is Width.SUMS


def _define(
    b: Builder,
    node: nodes.Node,
    kind: type[g.Operator],
    inputs: tuple[Tensor, ...],
    codes: Quantization,
    **fields: Any,
) -> None:
    b.define(node, kind, inputs, b.tensor(node.outputs[0], codes), lambda: fields)


def _like(b: Builder, node: nodes.Select | nodes.Interpolate) -> tuple[Tensor, ...]:
    return () if node.like is None else (b.values[node.like],)


def max_pool(b: Builder, node: nodes.MaxPool) -> None:
    inputs = b.operands(node)
    _define(b, node, g.MaxPool, inputs, inputs[0].quantization, window=node.window)


def interpolate(b: Builder, node: nodes.Interpolate) -> None:
    inputs = b.operands(node)
    _define(
        b, node, g.Interpolate, inputs + _like(b, node), inputs[0].quantization, rules=node.rules
    )


def reshape(b: Builder, node: nodes.Reshape) -> None:
    (before,), (name,) = node.inputs, node.outputs
    source = b.codes(before, b.needs[before].axis, b.needs[before].width is Width.SUMS)
    source, codes = b.reshaped(before, source, b.source.shapes[name], b.needs[name].axis)
    _define(b, node, g.Reshape, (source,), codes)


def transpose(b: Builder, node: nodes.Transpose) -> None:
    axis = b.needs[node.outputs[0]].axis
    source = b.codes(node.inputs[0], node.order[axis], _takes_sums(b, node))
    _define(
        b, node, g.Transpose, (source,), replace(source.quantization, axis=axis), order=node.order
    )


def depth_to_space(b: Builder, node: nodes.DepthToSpace) -> None:
    source = b.uniform(node.inputs[0], b.operands(node)[0])
    codes = scales.carried(source.quantization, 1, np.arange(source.channels // node.block**2))
    _define(b, node, g.DepthToSpace, (source,), codes, block=node.block)


def select(b: Builder, node: nodes.Select) -> None:
    (source,), (before,) = b.operands(node, _takes_sums(b, node)), node.inputs
    pads = any(isinstance(rule, Padding) and rule.mode == "constant" for rule in node.rules)
    if pads and node.fill and not is_endless(node.fill):  # make room for it among the codes
        wider = b.calibrated(
            node.outputs[0], "uint8" if source.dtype == "uint8" else "uint16", False
        )
        wider = scales.carried(wider, source.axis, np.zeros(source.channels, np.int64))
        source = b.requantized(before, source, wider, f"for {node.name}")
    channels = node.rules[source.axis].positions(source.channels)
    codes = scales.carried(
        source.quantization, source.axis, np.where(channels == FILL, 0, channels)
    )
    fill = quantize(node.fill, codes.scale, codes.zero_point, np.int32).clip(
        *code_range(codes.dtype)
    )
    _define(b, node, g.Select, (source, *_like(b, node)), codes, rules=node.rules, fill=fill)


def concat(b: Builder, node: nodes.Concat) -> None:
    """Along the channels, each part keeps its scales. Along another axis, all take the same."""
    parts = b.operands(node, _takes_sums(b, node))
    if len({part.dtype for part in parts}) > 1 or node.axis != parts[0].axis:
        parts = b.operands(node)
    meanings, axis = [part.quantization for part in parts], parts[0].axis
    if node.axis != axis:
        agree = all(scales.same_codes(meanings[0], other) for other in meanings)
        codes = meanings[0] if agree else b.calibrated(node.outputs[0])
        meanings = [codes] * len(parts)
    else:
        if len({part.dtype for part in parts}) > 1:
            meanings = [replace(meaning, dtype="uint16") for meaning in meanings]
        scale, zero_point = (
            np.concatenate([getattr(m, name) for m in meanings]) for name in ("scale", "zero_point")
        )
        codes = Quantization(meanings[0].dtype, axis, scale, zero_point)
    matched = zip(node.inputs, parts, meanings, strict=True)
    inputs = tuple(
        b.requantized(name, part, meaning, f"for {node.name}") for name, part, meaning in matched
    )
    _define(b, node, g.Concat, inputs, codes, axis=node.axis)
