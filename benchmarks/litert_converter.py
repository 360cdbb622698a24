"""Convert a timm model to int8 LiteRT. It runs in an environment of its own, as a script."""

import sys
from pathlib import Path

import litert_torch
import numpy as np
import timm
import torch
from ai_edge_quantizer import Quantizer, qtyping, recipe

# Every engine takes and gives floats. XNNPACK has no int8 hard swish, and LiteRT's own is slow.
FLOAT_OPERATORS = ("INPUT", "OUTPUT", "HARD_SWISH")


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
    convert(sys.argv[1], *map(Path, sys.argv[2:]))
