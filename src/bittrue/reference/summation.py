"""A layer's sums of products, in a wide or a narrow accumulator."""

import numpy as np

from bittrue.arith.lanes import Array
from bittrue.reference.arithmetic import Arithmetic


def product(weights: Array, operands: Array) -> Array:
    """A matrix product. The graph proves each partial sum below 2^53, so float64 is exact."""
    columns, rows = operands.astype(np.float64), max(1, (1 << 21) // weights.shape[-1])
    parts = (weights[..., first : first + rows, :] for first in range(0, weights.shape[-2], rows))
    return np.concatenate([part.astype(np.float64) @ columns for part in parts], -2).astype(
        np.int64
    )


class Summation:
    """Counts the sums that pass through the accumulator, and those that come out wrong."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self._accumulator, self._narrow_product = arithmetic.accumulator, arithmetic.narrow_product
        self.accumulations = self.overflows = 0

    def dot(
        self, start: Array, weights: Array, operands: Array, last: Array | None = None
    ) -> Array:
        """`start`, then each term of `weights @ operands` in order, then `last`."""
        exact, register = product(weights, operands), self._accumulator
        exact += start
        if last is not None:
            exact += last
        if register is None:
            return self._count(exact, exact)
        if register.overflow == "wrap":  # modular sums do not depend on their order
            return self._count(register.narrow(exact), exact)
        first = np.broadcast_to(register.narrow(start.astype(np.int64)), exact.shape)
        sums = self._narrow_product(register, weights, operands, first)
        return self._count(sums if last is None else register.narrow(sums + last), exact)

    def add(self, *terms: Array | None) -> Array:
        """The terms that are present, in order."""
        present = [term.astype(np.int64, copy=False) for term in terms if term is not None]
        exact = sum(present[1:], present[0])
        register = self._accumulator
        return self._count(exact if register is None else register.sum(present), exact)

    def _count(self, sums: Array, exact: Array) -> Array:
        self.accumulations += sums.size
        self.overflows += 0 if sums is exact else int(np.count_nonzero(sums != exact))
        return sums
