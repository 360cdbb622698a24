"""How large a whole model may be, in ONNX and in integers alike."""

from bittrue.errors import require

LARGEST_MODEL = 16 << 30  # bytes
MOST_NODES = 2**16


def require_model_size(size: int) -> None:
    require(size <= LARGEST_MODEL, f"the model holds {size:,} bytes, past the limit of 16 GiB")


def require_node_count(count: int) -> None:
    require(count <= MOST_NODES, f"the model has {count:,} nodes, past the limit of {MOST_NODES:,}")
