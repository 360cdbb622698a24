"""How large a model and its tensors may be, in ONNX and in integers alike."""

import math

from bittrue.errors import Error, require

LARGEST_MODEL = 16 << 30  # bytes
MOST_NODES = 2**16
LARGEST_TENSOR = 2**30  # values


def require_model_size(size: int) -> None:
    require(size <= LARGEST_MODEL, f"the model holds {size:,} bytes, past the limit of 16 GiB")


def require_node_count(count: int) -> None:
    require(count <= MOST_NODES, f"the model has {count:,} nodes, past the limit of {MOST_NODES:,}")


def require_tensor_size(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > LARGEST_TENSOR:
        raise Error(f"{name!r} of shape {shape} is past the limit of 2^30 values")
