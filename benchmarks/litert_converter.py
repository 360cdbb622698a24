"""Convert a timm model to int8 LiteRT. It runs in an environment of its own, as a script."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import timm
import torch
from ai_edge_quantizer import Quantizer, qtyping, recipe
from ai_edge_quantizer.algorithms.uniform_quantize import uniform_quantize_tensor

# Every engine takes and gives floats. XNNPACK has no int8 hard swish, and LiteRT's own is slow.
FLOAT_OPERATORS = ("INPUT", "OUTPUT", "HARD_SWISH")

_round = uniform_quantize_tensor.uniform_quantize


def _round_as_matrix(values: Any, codes: Any, *rest: Any, **options: Any) -> Any:
    """The same codes. The quantizer fails on 4-D weights of over 32 MiB, which VGG has."""
    if values.ndim != 4 or codes.quantized_dimension != 0:
        return _round(values, codes, *rest, **options)
    scale, zero_point = codes.scale.reshape(-1, 1), codes.zero_point.reshape(-1, 1)
    rows = replace(codes, scale=scale, zero_point=zero_point)
    return _round(values.reshape(len(values), -1), rows, *rest, **options).reshape(values.shape)


def convert(name: str, samples: Path, path: Path) -> None:
    batches = np.load(samples)
    network = timm.create_model(name, pretrained=True).eval()
    floats = samples.with_suffix(".tflite")
    litert_torch.convert(network, (torch.from_numpy(batches[0]),)).export(str(floats))
    quantizer = Quantizer(str(floats), recipe.static_wi8_ai8())
    for operator in map(qtyping.TFLOperationName, FLOAT_OPERATORS):
        quantizer.update_quantization_recipe(".*", operator, algorithm_key="no_quantize")
    feeds = {"serving_default": [{"args_0": x} for x in batches]}
    ranges = quantizer.calibrate(feeds, num_threads=torch.get_num_threads())
    quantizer.quantize(ranges).export_model(path, overwrite=True)


if __name__ == "__main__":
    uniform_quantize_tensor.uniform_quantize = _round_as_matrix
    convert(sys.argv[1], *map(Path, sys.argv[2:]))
