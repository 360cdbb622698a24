"""The accuracy of each Winograd and softmax variant: `python -m benchmarks.variants`."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np

import bittrue
from benchmarks.photos import PRESET
from bittrue import arith
from bittrue.arith.exponent import Form, Method
from bittrue.report import evaluate

PATENT = {
    "winograd": "F2",
    "winograd_scales": "tensor",
    "winograd_calibration": "max",
    "weight_rounding": "nearest",
}
VARIANTS: list[dict[str, Any]] = [
    {},
    {"winograd": "off"},
    *({"winograd": tile} for tile in arith.TILES),
    *({"winograd": tile, "winograd_scales": "tensor"} for tile in arith.TILES),
    *({"winograd": "F4i", "winograd_calibration": name} for name in ("max", "percentile", "mse")),
    PATENT,
    PATENT | {"winograd_calibration": "mse"},
    *({"winograd": "off", "accumulator_bits": bits} for bits in (24, 22, 20)),
]


def winograd_rows(model: Path, images: Path) -> Iterator[list[str]]:
    yield ["Options", "SQNR, dB", "Agrees with float", "Top-1"]
    yield ["---"] * 4
    for options in VARIANTS:
        integer = bittrue.quantize(model, images / "calibration", preprocess=PRESET, **options)
        found = evaluate(
            integer, images / "validation", labels=images / "validation.csv", against=model
        )
        named = " ".join(f"`{name}={value}`" for name, value in options.items()) or "defaults"
        yield [
            named,
            f"{min(found.sqnr.values()):.1f}",
            f"{found.agreement:.1%}",
            f"{found.top1:.1%}",
        ]


def softmax_rows() -> Iterator[list[str]]:
    """The worst errors on 200 rows of 1,000 normal logits of deviation 3."""
    logits = np.random.default_rng(0).normal(0, 3, (200, 1000))
    exact = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    yield ["Method", "Form", "Register bits", "Worst error", "Worst relative error"]
    yield ["---"] * 5
    circuits: list[tuple[Method, Form, int]] = [
        *product(get_args(Method), get_args(Form), [16]),
        ("chords", "shifted", 12),
        ("chords", "shifted", 8),
    ]
    for method, form, bits in circuits:
        error = np.abs(arith.softmax(logits, method, form=form, register_bits=bits) - exact)
        yield [
            f"`{method}`",
            f"`{form}`",
            str(bits),
            f"{error.max():.5f}",
            f"{(error / exact).max():.2%}",
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a float ImageNet classifier")
    parser.add_argument("images", type=Path, help="as for python -m benchmarks")
    arguments = parser.parse_args()
    for rows in (softmax_rows(), winograd_rows(arguments.model, arguments.images)):
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)
        print()


if __name__ == "__main__":
    main()
