"""Recognizing a channel shuffle, which exporters spell as Reshape, Transpose and Reshape."""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from bittrue.importer.constants import set_second_input
from bittrue.importer.values import (
    MERGED,
    attribute,
    dimensions_of,
    name_of,
    operator_of,
    producer_of,
    shape_of,
)


def shuffle_order(channels: int, groups: int) -> tuple[int, ...]:
    """The first channel of each group, then the second of each, and so on."""
    return tuple(np.arange(channels).reshape(groups, -1).T.ravel().tolist())


def gather_shuffles(model: ir.Model, kept: Collection[ir.Node]) -> None:
    """Turn each shuffle's last node into a Gather on its first one's input."""
    for last in model.graph:
        middle = producer_of(last, "Transpose") if operator_of(last) == "Reshape" else None
        first = None if middle is None else producer_of(middle, "Reshape")
        if middle is None or first is None or any(node in kept for node in (first, middle, last)):
            continue
        source, grouped = first.inputs[0], shape_of(first.outputs[0]) or ()
        sizes, order = dimensions_of(source), tuple(attribute(middle, "perm", ()))
        if len(grouped) < 3 or order != (0, 2, 1, *range(3, len(grouped))):
            continue
        count, groups, width = (size or 0 for size in grouped[:3])
        if sizes[:2] == (count, groups * width) and sizes == dimensions_of(last.outputs[0]):
            last.op_type = "Gather"
            last.attributes.clear()
            last.attributes["axis"] = ir.AttrInt64("axis", 1)
            last.replace_input_with(0, source)
            set_second_input(model.graph, last, np.array(shuffle_order(groups * width, groups)))
            last.meta[MERGED] = (name_of(first), name_of(middle))
    RemoveUnusedNodesPass()(model)
