"""Post-processing that picks among values: class maps, top boxes, masks.

Its results are indices, or lists whose order and length one code can change. They must not be
rounded, and no SQNR describes them.
"""

import onnx_ir as ir

from bittrue.importer.names import claim, tensor_names
from bittrue.importer.values import is_float, name_of, operator_of, reads

DECIDING = {"ArgMax", "ArgMin", "Compress", "NonMaxSuppression", "NonZero", "TopK", "Unique"}


def find_decisions(graph: ir.Graph) -> set[ir.Node]:
    """The nodes that decide or give an output that is no float, and all that follows from them."""
    found = _isolate_other_types(graph)
    for node in graph:
        if operator_of(node) in DECIDING or any(v.producer() in found for v in reads(node)):
            found.add(node)
    return found


def _isolate_other_types(graph: ir.Graph) -> set[ir.Node]:
    """Give each such output an Identity, so that no other node reads it out of a segment."""
    taken, added = tensor_names(graph) | set(map(name_of, graph)), set()
    for index, value in enumerate(graph.outputs):
        if not is_float(value) and value.const_value is None:
            name, value.name = name_of(value), claim(f"{value.name}:inner", taken)
            result = ir.Value(name=name, type=value.type, shape=value.shape)
            node = ir.node("Identity", [value], outputs=[result], name=claim(name, taken))
            graph.append(node)
            graph.outputs[index] = result
            added.add(node)
    return added
