from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bittrue.arith import TILES, Tile, winograd
from bittrue.errors import Error
from tests import oracle

each_tile = pytest.mark.parametrize("tile", TILES.values(), ids=TILES)


@each_tile
def test_a_tile_equals_direct_convolution_exactly(tile):
    rng, size = np.random.default_rng(0), tile.span + 2
    g = [[Fraction(v).limit_denominator(1000) for v in row] for row in tile.weight_matrix()]
    for _ in range(5):
        x, w = rng.integers(-255, 256, (size, size)), rng.integers(-127, 128, (3, 3))
        taps = np.array(oracle.sandwich(g, w.tolist())) * winograd.transform(tile.input_matrix, x)
        direct = [
            [(x[row : row + 3, column : column + 3] * w).sum() for column in range(tile.span)]
            for row in range(tile.span)
        ]
        assert winograd.transform(tile.output_matrix, taps.tolist()) == direct


def test_the_tiles_save_the_multiplies_they_should():
    savings = {name: round(9 * tile.span**2 / tile.taps, 2) for name, tile in TILES.items()}
    assert savings == {"F2": 2.25, "F4": 4, "F4i": 2.94}


def matrices(width):
    row = st.tuples(*[st.sampled_from([1, -1, 0, 2, -2, 5])] * width).filter(any)
    return st.lists(row, min_size=1, max_size=8).map(tuple)


@given(st.integers(1, 8).flatmap(matrices))
def test_shared_additions_equal_the_plain_product(matrix):
    unit_vectors = list(np.eye(len(matrix[0]), dtype=np.int64))
    assert np.array_equal(winograd.apply(matrix, unit_vectors), matrix)


@each_tile
def test_transform_equals_the_plain_product(tile):
    for matrix in tile.input_matrix, tile.output_matrix:
        grid = np.random.default_rng(1).integers(-999, 999, (len(matrix[0]),) * 2).tolist()
        assert winograd.transform(matrix, grid) == oracle.sandwich(matrix, grid)


@given(st.integers(-(2**15), 2**15 - 1), st.integers(0, 2**15 - 1))
@example(-(2**15), 2**15 - 1)
def test_shrink(value, multiplier):
    shrunk = winograd.shrink(np.int32([value]), np.int16([multiplier]))
    assert shrunk.item() == oracle.shrink(value, multiplier)


def test_shrink_rounds_ties_up():
    assert winograd.shrink(np.int32([-3, -1, 1, 5]), 2**14).tolist() == [-1, 0, 1, 3]


INTO, OUT_OF = TILES["F2"].input_matrix, TILES["F2"].output_matrix


@pytest.mark.parametrize(
    ("into", "out_of"),
    [
        ((), ()),
        (INTO[:3], OUT_OF),
        (INTO, OUT_OF[:1]),
        (((0, 0, 0, 0), *INTO[1:]), OUT_OF),
        (((65, 0, 0, 0), *INTO[1:]), OUT_OF),
    ],
)
def test_matrices_that_do_not_fit_are_refused(into, out_of):
    with pytest.raises(Error, match="tile odd"):
        Tile("odd", into, out_of)


def test_matrices_that_are_no_convolution_have_no_weight_matrix():
    with pytest.raises(Error, match="no convolution"):
        Tile("odd", INTO, ((1, 1, 1, 0), (0, 1, 1, -1))).weight_matrix()
