"""Recompute a trace's 2-D convolutions from docs/arithmetic.md alone, as a testbench would.

    bittrue trace model.int8.safetensors cat.jpg -o trace
    python examples/check_trace.py trace

It reads the hex files, and does not import bittrue. Numbers in brackets are that page's equations.
"""

import json
import sys
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Values = dict[str, Any]


def read_hex(folder: Path, entry: Values) -> Array:
    words = bytes.fromhex((folder / entry["hex"]).read_text())
    values = np.frombuffer(words, np.dtype(entry["dtype"]).newbyteorder(">"))
    return values.astype(np.int64).reshape(entry["shape"])


def by_channel(vector: Array) -> Array:
    return vector[:, None, None]


def centred(layer: Values, name: str) -> Array:
    codes: Array = layer[name] - by_channel(layer[f"{name}.zero_point"])  # (2)
    return codes


def padded_input(layer: Values) -> tuple[Array, list[int]]:
    """The centred codes with their pads, and the output's height and width."""
    x, pads, counts = centred(layer, "input0"), [], []
    for axis, size in enumerate(x.shape[2:]):
        stride, (before, after) = layer["window.strides"][axis], layer["window.pads"][axis]
        span = (layer["window.kernel"][axis] - 1) * layer["window.dilations"][axis] + 1
        if layer["window.same"]:
            total = max((-(-size // stride) - 1) * stride + span - size, 0)
            before = (total + (layer["window.same"] == "lower")) // 2
            after = total - before
        pads.append((before, after))
        counts.append((before + size + after - span) // stride + 1)
    return np.pad(x, [(0, 0), (0, 0), *pads]), counts


def direct(layer: Values) -> dict[str, Array]:
    x, (height, width) = padded_input(layer)
    weights, strides, dilations = (
        layer[name] for name in ("weights", "window.strides", "window.dilations")
    )
    products = np.zeros((len(x), len(weights), height, width), np.int64)
    for row, column in np.ndindex(weights.shape[2:]):
        under = x[:, :, row * dilations[0] :: strides[0], column * dilations[1] :: strides[1]]
        tap = weights[:, :, row, column]
        products += np.einsum("oc,ncij->noij", tap, under[:, :, :height, :width])  # (8)
    return finish(layer, products)


def winograd(layer: Values) -> dict[str, Array]:
    x, (height, width) = padded_input(layer)
    b, a = np.array(layer["tile.input_matrix"]), np.array(layer["tile.output_matrix"])
    m = len(a)
    x = np.pad(x, [(0, 0), (0, 0), (0, -height % m), (0, -width % m)])
    down, across = -(-height // m), -(-width // m)
    positions = product(range(m + 2), repeat=2)
    tiles = np.array([x[:, :, k::m, j::m][:, :, :down, :across] for k, j in positions])
    transformed = np.einsum("tp,pncuv->ntcuv", np.kron(b, b), tiles)  # (10)
    shrunk = ((transformed * layer["shrink"][..., None, None] + 2**14) >> 15).clip(
        -128, 127
    )  # (11)
    tap_sums = np.einsum("toc,ntcuv->ntouv", layer["weights"], shrunk)  # (12)
    gained = tap_sums * layer["gain"][..., None, None]  # (13)
    outputs = np.einsum("ijt,ntouv->nouivj", np.kron(a, a).reshape(m, m, -1), gained)  # (14)
    products = outputs.reshape(len(x), -1, down * m, across * m)[:, :, :height, :width]
    stages = {"transformed": transformed, "shrunk": shrunk, "tap_sums": tap_sums, "gained": gained}
    return stages | finish(layer, products)


def finish(layer: Values, products: Array) -> dict[str, Array]:
    sums = by_channel(layer["bias"]) + products  # (9)
    if "input1" in layer:
        sums += by_channel(layer["residual_gain"]) * centred(layer, "input1")
    p, s = sums * by_channel(layer["rescale.multiplier"]), by_channel(layer["rescale.shift"])
    rounded = (p + (1 << (s - 1)) - 1 + ((p >> s) & 1)) >> s  # (5)
    unclamped = rounded + by_channel(layer["output.zero_point"])  # (6)
    output = unclamped.clip(by_channel(layer["clamp.low"]), by_channel(layer["clamp.high"]))  # (7)
    return {"sums": sums, "unclamped": unclamped, "output": output}


def main(folder: Path) -> int:
    manifest = json.loads((folder / "manifest.json").read_text("utf-8"))
    if manifest["accumulator_bits"] or manifest["rounding"] != "half_even":
        sys.exit("this example knows only the stored arithmetic: wide sums, half to even")
    failed = False
    for entry in manifest["layers"]:
        compute = {"Convolution": direct, "Winograd": winograd}.get(entry["type"])
        if compute is None or len(entry["settings"]["window.kernel"]) != 2:
            continue
        layer = entry["settings"] | {
            name: read_hex(folder, array)
            for name, array in entry["arrays"].items()
            if array["dtype"] != "float32"
        }
        wrong = [
            name for name, got in compute(layer).items() if not np.array_equal(got, layer[name])
        ]
        print(entry["folder"], f"differs in {', '.join(wrong)}" if wrong else "matches")
        failed |= bool(wrong)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])) if len(sys.argv) == 2 else __doc__)
