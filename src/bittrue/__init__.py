"""Quantize a CNN to 8-bit integers and run it fast, with the same bits everywhere."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bittrue.errors import Error
from bittrue.forking import delaying_forks

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads it once, on import

if TYPE_CHECKING:
    from bittrue import arith, report
    from bittrue.images import Preprocess
    from bittrue.model import Model, Prediction, load
    from bittrue.model.creation import quantize

__all__ = ["Error", "Model", "Prediction", "Preprocess", "arith", "load", "quantize", "report"]

# Imported on first use: `--help` needs no NumPy, and running a model needs no ONNX.
_HOMES = {
    "Model": "model",
    "Prediction": "model",
    "Preprocess": "images",
    "load": "model",
    "quantize": "model.creation",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'bittrue' has no attribute {name!r}")
    with delaying_forks():
        module = import_module(f"bittrue.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
