import numpy as np
import pytest

from bittrue.arith.accumulator import Accumulator
from bittrue.cpu import ISAS, host_isas
from bittrue.cpu.narrow import narrow_product
from tests.random_graphs import extreme


@pytest.mark.parametrize("isa", host_isas())
@pytest.mark.parametrize("bits", [2, 16, 31, 32, 64])
def test_the_kernel_equals_the_numpy_loop(isa, bits):
    rng, register = np.random.default_rng(bits), Accumulator(bits, "saturate")
    most = 255 if bits <= 16 else 65535
    for lead, rows, terms, columns in ((), 1, 1, 1), ((), 8, 300, 64), ((3,), 5, 17, 33):
        weights = extreme(rng, -127, 127, (*lead, rows, terms), np.int8)
        operands = extreme(rng, -most, most, (*lead, terms, columns), np.int32)
        start = register.narrow(rng.integers(-(2**32), 2**32, (*lead, rows, columns)))
        got = narrow_product(ISAS[isa], register, weights, operands, start)
        assert np.array_equal(got, register.product(weights, operands, start))
