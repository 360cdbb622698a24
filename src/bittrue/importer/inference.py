"""The types and shapes of one node's outputs."""

import onnx
import onnx_ir as ir

from bittrue.errors import Error
from bittrue.importer.submodel import SMALL_CONSTANT, submodel
from bittrue.importer.values import operator_of, reads
from bittrue.importer.windows import POOLS

# Before it, inference counted a last window that starts past the map. No runtime computes one.
EXACT_POOL_OPSET = 22


def infer_outputs(model: ir.Model, node: ir.Node) -> None:
    """Check the node and work out its outputs. What ONNX cannot infer stays as declared."""
    if any(value.type is None for value in reads(node)):
        return
    proto = submodel(model, [node], [], SMALL_CONSTANT)
    for port, value in ((port, value) for port in proto.graph.input for value in reads(node)):
        if port.name == value.name and value.shape is not None:
            ir.serde.serialize_shape_into(port.type, value.shape)  # with its symbols
    try:
        if not node.domain:
            onnx.checker.check_model(proto)
        if operator_of(node) in POOLS:
            for opset in proto.opset_import:
                opset.version = max(opset.version, EXACT_POOL_OPSET)
        inferred = onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise Error(str(error).strip()) from error
    outputs = {value.name: value for value in node.outputs}
    for info in inferred.graph.value_info:
        found = ir.serde.deserialize_value_info_proto(info, None)
        outputs[info.name].type = found.type
        if found.shape is not None:
            outputs[info.name].shape = found.shape
