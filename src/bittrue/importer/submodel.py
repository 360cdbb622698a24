"""Some nodes of a model, as an ONNX model of their own."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import onnx_ir as ir
from numpy.typing import NDArray

from bittrue.importer.session import Arrays, float_session, run_session
from bittrue.importer.values import constant_of, name_of, reads, shape_of

IR_VERSION = 10  # loads in every ONNX Runtime that we support, whatever the source declared
SMALL_CONSTANT = 1024  # bytes: room for any list of sizes or axes, which inference must see


def boundary(nodes: Sequence[ir.Node]) -> list[ir.Value]:
    """What the nodes read but do not compute, constants included."""
    inside = set(nodes)
    values = (value for node in nodes for value in reads(node))
    return list(dict.fromkeys(value for value in values if value.producer() not in inside))


def submodel(
    model: ir.Model,
    nodes: Sequence[ir.Node],
    outputs: Sequence[ir.Value],
    largest_constant: float = math.inf,
) -> onnx.ModelProto:
    """Constants of more bytes than `largest_constant` become inputs, which saves copying them."""
    opsets = [onnx.helper.make_opsetid(*item) for item in model.opset_imports.items()]
    proto = onnx.ModelProto(ir_version=IR_VERSION, opset_import=opsets)
    proto.graph.name = name_of(nodes[0])
    proto.graph.node.extend(ir.serde.serialize_node(node) for node in nodes)
    proto.graph.output.extend(onnx.ValueInfoProto(name=value.name) for value in outputs)
    for value in boundary(nodes):
        if value.const_value is not None and value.const_value.nbytes <= largest_constant:
            tensor = proto.graph.initializer.add()
            ir.serde.serialize_tensor_into(tensor, value.const_value)
            tensor.name = name_of(value)
        else:
            shape = shape_of(value)
            free = ir.Value(name=value.name, type=value.type)
            free.shape = None if shape is None else ir.Shape(shape)
            proto.graph.input.append(ir.serde.serialize_value(free))
    return proto


def evaluator(
    model: ir.Model, nodes: Sequence[ir.Node], outputs: Sequence[ir.Value], threads: int | None
) -> Callable[[Mapping[str, NDArray[Any]]], Arrays]:
    """A function that runs the nodes. ONNX Runtime reads the weights in place, as inputs."""
    proto = submodel(model, nodes, outputs, SMALL_CONSTANT)
    session = float_session(proto.SerializeToString(), threads, spin=False, fuse_qdq=False)
    inputs = {port.name for port in proto.graph.input}
    arrays = ((name_of(value), constant_of(value)) for value in boundary(nodes))
    weights = {name: array for name, array in arrays if array is not None}

    def evaluate(feeds: Mapping[str, NDArray[Any]]) -> Arrays:
        offered = {**weights, **feeds}
        return run_session(session, {name: offered[name] for name in inputs & offered.keys()})

    return evaluate
