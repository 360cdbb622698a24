"""Everything that a layer holds and computes, under flat names."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.graph import Linear, Operator, Winograd
from bittrue.reference import LayerTrace

WINOGRAD_TYPES = {"transformed": "int16", "shrunk": "int8", "tap_sums": "int32", "gained": "int32"}


def constants(layer: Operator) -> dict[str, Any]:
    """The layer's fields and its tensors' quantization, with names such as `rescale.shift`."""
    common = {field.name for field in fields(Operator)}
    parts = {f.name: getattr(layer, f.name) for f in fields(layer) if f.name not in common}
    tensors = {f"input{n}": tensor for n, tensor in enumerate(layer.inputs)}
    parts |= {name: t.codes for name, t in (tensors | {"output": layer.output}).items() if t.codes}
    return dict(pair for name, part in parts.items() for pair in _flatten(name, part))


def _flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if is_dataclass(value):
        for field in fields(value):
            yield from _flatten(f"{name}.{field.name}", getattr(value, field.name))
    elif isinstance(value, tuple) and any(
        is_dataclass(part) or isinstance(part, np.ndarray) for part in value
    ):
        for index, part in enumerate(value):
            yield from _flatten(f"{name}.{index}", part)
    else:
        yield name, value.item() if isinstance(value, np.generic) else value


def computed(layer: Operator, record: LayerTrace) -> dict[str, Array]:
    """The values in order of computation, each in the type that its register is proven to fit."""
    values = {f"input{n}": codes for n, codes in enumerate(record.inputs)} | record.stages
    optional = {"sums": record.sums, "unclamped": record.unclamped}
    values |= {name: array for name, array in optional.items() if array is not None}
    types = {"sums": f"int{layer.accumulator_bits}"} if isinstance(layer, Linear) else {}
    types |= WINOGRAD_TYPES if isinstance(layer, Winograd) else {}
    narrowed = {name: values[name].astype(dtype) for name, dtype in types.items()}
    return values | narrowed | {"output": record.output}
