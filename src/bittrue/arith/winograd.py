"""Winograd's 3x3 convolution of a tile: `Aᵀ[(G w Gᵀ) ⊙ (Bᵀ x B)]A`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from bittrue.arith.lanes import Lanes
from bittrue.arith.rounding import shift_half_up
from bittrue.errors import require

Matrix = tuple[tuple[int, ...], ...]
Terms = tuple[tuple[int, int], ...]  # (operand's index, coefficient)
Grid = Sequence[Sequence[Lanes]]

SHRINK_BITS = 15
LARGEST_GAIN = 64


@dataclass(frozen=True)
class Tile:
    """The two integer matrices of one axis. The weights' matrix follows from them."""

    name: str
    input_matrix: Matrix  # Bᵀ: taps x (span + 2)
    output_matrix: Matrix  # Aᵀ: span x taps

    def __post_init__(self) -> None:
        rows = self.input_matrix + self.output_matrix
        require(
            1 <= self.span <= self.side <= 8
            and all(len(row) == self.span + 2 for row in self.input_matrix)
            and all(len(row) == self.side for row in self.output_matrix)
            and all(0 < sum(map(abs, row)) <= 64 for row in rows),
            f"the matrices of tile {self.name} do not fit together, or are too large",
        )

    @property
    def span(self) -> int:
        """The outputs along one axis."""
        return len(self.output_matrix)

    @property
    def side(self) -> int:
        """The taps along one axis."""
        return len(self.input_matrix)

    @property
    def taps(self) -> int:
        return self.side**2

    def weight_matrix(self) -> NDArray[np.float64]:
        """G, solved so that weight `k` joins output `i` to input `i + k` and to no other."""
        reach = np.einsum("it,tj->ijt", self.output_matrix, self.input_matrix).reshape(
            -1, self.side
        )
        wanted = np.stack([np.eye(self.span, self.span + 2, k).ravel() for k in range(3)], axis=1)
        solution = np.linalg.lstsq(reach, wanted)[0].round(12)
        require(np.allclose(reach @ solution, wanted), f"tile {self.name} is no convolution")
        return np.asarray(solution, np.float64)


TILES = {
    tile.name: tile
    for tile in (
        Tile(
            "F2",  # points 0, ±1
            ((1, 0, -1, 0), (0, 1, 1, 0), (0, -1, 1, 0), (0, 1, 0, -1)),
            ((1, 1, 1, 0), (0, 1, -1, -1)),
        ),
        Tile(
            "F4",  # points 0, ±1, ½, -2, which amplify noise less than 0, ±1, ±2
            ((2, -3, -4, 3, 2, 0), (0, -2, 1, 5, 2, 0), (0, 2, -5, 1, 2, 0),
             (0, -2, -1, 2, 1, 0), (0, 1, -2, -1, 2, 0), (0, 2, -3, -4, 3, 2)),
            ((1, 1, 1, 8, 1, 0), (0, 1, -1, 4, -2, 0), (0, 1, 1, 2, 4, 0), (0, 1, -1, 1, -8, 1)),
        ),
        Tile(
            "F4i",  # points 0, ±1, ±i, with a three-multiply complex product
            ((1, 0, 0, 0, -1, 0), (0, 1, 1, 1, 1, 0), (0, -1, 1, -1, 1, 0), (0, 1, 0, -1, 0, 0),
             (0, 0, 1, 0, -1, 0), (0, 1, 1, -1, -1, 0), (0, -1, 0, 0, 0, 1)),
            ((1, 1, 1, 1, 0, 1, 0), (0, 1, -1, 0, 1, -1, 0), (0, 1, 1, -1, 0, -1, 0),
             (0, 1, -1, 0, -1, 1, 1)),
        ),
    )
}  # fmt: skip


def shrink(transformed: Lanes, multiplier: Lanes) -> Lanes:
    """Scale a transformed input toward 8 bits. The multiplier is Q15, and ties round up."""
    return shift_half_up(transformed * multiplier, SHRINK_BITS)


def transform(matrix: Matrix, grid: Grid) -> list[list[Lanes]]:
    """`matrix · grid · matrixᵀ`."""
    across = [apply(matrix, row) for row in grid]
    columns = [apply(matrix, column) for column in zip(*across, strict=True)]
    return [list(row) for row in zip(*columns, strict=True)]


def apply(matrix: Matrix, vector: Sequence[Lanes]) -> list[Lanes]:
    """`matrix · vector`, adding what several rows share only once."""
    shared, rows = _fewest_additions(matrix)
    operands = list(vector)
    for terms in shared:
        operands.append(_combine(terms, operands))
    return [_combine(terms, operands) for terms in rows]


def _combine(terms: Terms, operands: Sequence[Lanes]) -> Lanes:
    (index, coefficient), *rest = sorted(terms, key=lambda term: term[1] < 0)
    total = operands[index] if coefficient == 1 else operands[index] * coefficient
    for index, coefficient in rest:
        term = operands[index] if abs(coefficient) == 1 else operands[index] * abs(coefficient)
        total = total + term if coefficient > 0 else total - term
    return total


@lru_cache(64)
def _fewest_additions(matrix: Matrix) -> tuple[list[Terms], list[Terms]]:
    """New operands, and each row in terms of them. Ties among pairs decide much, so try each."""
    plans = [_share_pairs(matrix, first) for first in range(8)]
    return min(plans, key=lambda plan: sum(len(terms) - 1 for part in plan for terms in part))


def _share_pairs(matrix: Matrix, first: int) -> tuple[list[Terms], list[Terms]]:
    """Make an operand of each sum or difference that rows share, from the `first` on."""
    rows = [{index: c for index, c in enumerate(row) if c} for row in matrix]
    shared: list[Terms] = []
    while True:
        pairs = Counter(
            (i, j, row[j] // row[i])
            for row in rows
            for i, j in combinations(sorted(row), 2)
            if abs(row[i]) == abs(row[j])
        )
        repeated = [pair for pair, count in pairs.most_common() if count > 1]
        if not repeated:
            return shared, [tuple(row.items()) for row in rows]
        i, j, sign = repeated[0 if shared else first % len(repeated)]
        for row in rows:
            if i in row and row.get(j) == sign * row[i]:
                row[len(matrix[0]) + len(shared)] = row.pop(i)
                del row[j]
        shared.append(((i, 1), (j, sign)))
