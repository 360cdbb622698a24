"""Reading an ONNX model into a graph that owns its tensors."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from bittrue.errors import Error, require
from bittrue.files import PathLike
from bittrue.graph.limits import require_model_size, require_node_count
from bittrue.importer.protobuf import count_nodes, external_files, parse_file
from bittrue.importer.values import label, reads


def read_model(source: PathLike | onnx.ModelProto) -> ir.Model:
    """The model with its functions inlined, its nodes in order and its tensors in NumPy.

    The result keeps no part of the protobuf, so that is neither changed nor held in memory.
    """
    if isinstance(source, onnx.ModelProto):
        proto, origin, folder = source, "the ModelProto", None
    else:
        require(
            isinstance(source, str | os.PathLike),
            f"the model must be a path or an onnx.ModelProto, not {type(source).__name__}",
        )
        proto, origin, folder = parse_file(source), str(source), Path(source).absolute().parent
    require(
        proto.graph.output and proto.opset_import,
        f"{origin} has no outputs or no opset: it is cut off, or not an ONNX model",
    )
    require_node_count(count_nodes(proto))
    external_files(proto, folder)
    try:
        model = ir.from_proto(proto)
        InlinePass()(model)
        _load_tensors(model, folder)
        model.graph.sort()
        for node in model.graph:
            ir.serde.serialize_node(node)  # parsing lets garbled names and attributes through
    except (ir.serde.SerdeError, ir.passes.PassError, ValueError, TypeError) as error:
        raise Error(f"{origin} is not a valid ONNX model: {error.__cause__ or error}") from error
    # Old exporters list the weights among the inputs too.
    inputs = [value for value in model.graph.inputs if not value.is_initializer()]
    model.graph.inputs.clear()
    model.graph.inputs.extend(inputs)
    _require_defined(model.graph)
    return model


def _load_tensors(model: ir.Model, folder: Path | None) -> None:
    stored = {
        value: value.const_value
        for graph in model.graphs()
        for value in graph.initializers.values()
        if value.const_value is not None
    }
    attributes = list(_tensor_attributes(model))
    tensors = [*stored.values(), *(attribute.as_tensor() for _, attribute in attributes)]
    require_model_size(sum(tensor.nbytes for tensor in tensors))
    for value, tensor in stored.items():
        value.const_value = _load(tensor, folder)
    for node, attribute in attributes:
        tensor = _load(attribute.as_tensor(), folder)
        node.attributes[attribute.name] = ir.AttrTensor(attribute.name, tensor)


def _tensor_attributes(model: ir.Model) -> Iterator[tuple[ir.Node, ir.Attr]]:
    for node in model.graph.all_nodes():
        for attribute in node.attributes.values():
            if attribute.type == ir.AttributeType.TENSOR:
                yield node, attribute


def _load(tensor: ir.TensorProtocol, folder: Path | None) -> ir.TensorProtocol:
    if tensor.dtype == ir.DataType.STRING:
        return tensor
    if not isinstance(tensor, ir.ExternalTensor):
        return ir.Tensor(tensor.numpy(), tensor.dtype, name=tensor.name)
    assert folder is not None
    path = folder / tensor.location
    offset = tensor.offset or 0
    require(
        0 <= offset <= path.stat().st_size - tensor.nbytes,
        f"the model's external data {path} is cut off; download or export it again",
    )
    # Read, not mapped: a map holds a file descriptor for each tensor.
    array = np.fromfile(path, np.uint8, tensor.nbytes, offset=offset)
    if tensor.dtype.bitwidth < 8:
        return ir.PackedTensor(array, tensor.dtype, shape=tensor.shape, name=tensor.name)
    elements = array.view(tensor.dtype.numpy()).reshape(tensor.shape.numpy())
    return ir.Tensor(elements, tensor.dtype, name=tensor.name)


def _require_defined(graph: ir.Graph) -> None:
    uses = [(label(node), value) for node in graph for value in reads(node)]
    for reader, value in uses + [("the list of outputs", value) for value in graph.outputs]:
        require(
            value.producer() or value.is_initializer() or value.is_graph_input(),
            f"{reader} names the tensor {value.name}, which the model never defines",
        )
