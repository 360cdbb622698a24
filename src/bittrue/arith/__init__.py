"""The arithmetic that decides every output bit, on NumPy arrays and Python integers."""

from bittrue.arith.bounds import accumulator_bits, centred_magnitude, signed_bits
from bittrue.arith.codes import dequantize, quantize, requantize, saturate
from bittrue.arith.exponent import SoftmaxCircuit, softmax
from bittrue.arith.rounding import split_multiplier
from bittrue.arith.winograd import TILES, Tile

__all__ = [
    "TILES",
    "SoftmaxCircuit",
    "Tile",
    "accumulator_bits",
    "centred_magnitude",
    "dequantize",
    "quantize",
    "requantize",
    "saturate",
    "signed_bits",
    "softmax",
    "split_multiplier",
]
