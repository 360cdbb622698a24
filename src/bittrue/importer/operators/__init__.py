"""The float graph's form of each supported ONNX operator. To add one, write one function."""

from bittrue.importer.operators import (
    arithmetic,
    layers,
    movement,
    pairs,
    pools,
    resize,
    shapes,
    softmax,
)
from bittrue.importer.operators.registry import LOWERINGS

__all__ = [
    "LOWERINGS",
    "arithmetic",
    "layers",
    "movement",
    "pairs",
    "pools",
    "resize",
    "shapes",
    "softmax",
]
