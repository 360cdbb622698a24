"""The arithmetic that decides every output bit, on NumPy arrays and Python integers."""

from bittrue.arith.accumulator import accumulate
from bittrue.arith.bounds import accumulator_bits, centred_magnitude, signed_bits
from bittrue.arith.codes import dequantize, quantize, requantize, saturate
from bittrue.arith.elementwise import Quantized, add, multiply
from bittrue.arith.exponent import SoftmaxCircuit, softmax, softmax_registers
from bittrue.arith.rounding import split_multiplier
from bittrue.arith.winograd import TILES, Tile

__all__ = [
    "TILES",
    "Quantized",
    "SoftmaxCircuit",
    "Tile",
    "accumulate",
    "accumulator_bits",
    "add",
    "centred_magnitude",
    "dequantize",
    "multiply",
    "quantize",
    "requantize",
    "saturate",
    "signed_bits",
    "softmax",
    "softmax_registers",
    "split_multiplier",
]
