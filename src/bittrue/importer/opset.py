"""The model's opset: one that we know, and no newer than its operators need."""

import onnx
import onnx_ir as ir

from bittrue.errors import require

OLDEST = 7  # before it, broadcasting followed other rules
RUNS_EVERYWHERE = 22  # in every ONNX Runtime that we support
SAME_RESULTS = {("Gemm", 29): 13}  # a definition that only accepts more than an older one


def settle_opset(model: ir.Model) -> None:
    """ONNX Runtime lags behind onnx, and refuses a newer opset even for unchanged operators."""
    declared, newest = model.opset_imports.get("", 0), onnx.defs.onnx_opset_version()
    require(
        declared >= OLDEST,
        f"the model uses ONNX opset {declared}; convert it to {OLDEST} or later "
        "with onnx.version_converter",
    )
    require(
        declared <= newest,
        f"the model uses ONNX opset {declared}, but the installed onnx ends at {newest}; "
        "upgrade onnx, or export the model with an older opset",
    )
    needed = [RUNS_EVERYWHERE]
    for operator in {node.op_type for node in model.graph.all_nodes() if not node.domain}:
        if onnx.defs.has(operator, declared):
            version = onnx.defs.get_schema(operator, declared).since_version
            needed.append(SAME_RESULTS.get((operator, version), version))
    model.opset_imports[""] = min(declared, max(needed))
