"""Other circuits' roundings and accumulators, in Python's own numbers."""

import math
from fractions import Fraction

ROUNDINGS = ("half_even", "half_up", "floor", "toward_zero", "double")


def accumulate(terms, bits, overflow):
    total, half = 0, 2 ** (bits - 1)
    for term in terms:
        total += int(term)
        wrapped = (total + half) % (2 * half) - half
        total = wrapped if overflow == "wrap" else max(-half, min(total, half - 1))
    return total


def rounded(total, multiplier, rounding):
    exact = int(total) * Fraction(multiplier)
    if rounding == "double":
        return twice_rounded(int(total), multiplier)
    if rounding == "half_up":
        return math.floor(exact + Fraction(1, 2))
    return {"half_even": round, "floor": math.floor, "toward_zero": math.trunc}[rounding](exact)


def twice_rounded(total, multiplier):
    """gemmlowp's steps, one by one."""
    fraction, exponent = math.frexp(multiplier)
    q31 = math.floor(Fraction(fraction) * 2**31 + Fraction(1, 2))
    if q31 == 2**31:
        q31, exponent = 2**30, exponent + 1
    product = total * 2 ** max(exponent, 0) * q31
    high = math.trunc(Fraction(product + (2**30 if product >= 0 else 1 - 2**30), 2**31))
    divisor = 2 ** max(-exponent, 0)
    quotient, remainder = divmod(high, divisor)
    return quotient + (remainder > (divisor - 1) // 2 + (high < 0))
