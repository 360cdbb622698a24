"""Two products from one multiplication, for processors that have more adders than multipliers.

`a*v + b*w = (a + w) * (b + v) - a*b - v*w`. The first correction is the same for all outputs, and
the second for all pixels. Both sums must fit a byte, so weights give up a bit, and codes pass
through a window of half their range. What lies outside it is multiplied by itself.
"""

from bittrue.arith.lanes import Array

LARGEST_PAIRED_WEIGHT = 63
WINDOW = 255 - 2 * LARGEST_PAIRED_WEIGHT  # from its lowest code to its highest
# On less, staging the codes or waiting for the weights costs what the pairs save.
LEAST_TERMS, LEAST_OUTPUTS, LEAST_PIXELS = 128, 128, 16


def window_start(zero_point: Array) -> Array:
    """Most codes lie near the zero point."""
    return (zero_point - (WINDOW + 1) // 2).clip(0, 255 - WINDOW)


def is_worth_pairing(terms: int, outputs: int, pixels: int) -> bool:
    """For sums whose codes lie in runs of so many terms."""
    return terms >= LEAST_TERMS and outputs >= LEAST_OUTPUTS and pixels >= LEAST_PIXELS


def fits_pairs(weights: Array) -> bool:
    return bool(-LARGEST_PAIRED_WEIGHT <= weights.min() <= weights.max() <= LARGEST_PAIRED_WEIGHT)
