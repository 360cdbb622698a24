"""Random graphs of the operators that have an integer form."""

import numpy as np
import pytest

import bittrue
from tests.onnx_models import Builder, random_feeds
from tests.quantized import decibels, quantized
from tests.quantizer.blocks import CHANGING_SIZE, ENDINGS, JOINS, KEEPING_SIZE


def random_model(seed):
    net = Builder(seed, opset=20)
    random = net.random

    def pick(options):
        return options[random.integers(len(options))]

    shape = pick([[1, 8, 9, 10], ["n", 8, "h", "w"]])
    maps, outputs, resizings = [net.input("x", shape)], [], 0  # the maps all have one size
    for _ in range(random.integers(2, 9)):
        blocks = pick([KEEPING_SIZE] * 3 + [JOINS] + [CHANGING_SIZE] * (resizings < 2))
        name = pick(list(blocks))
        result = blocks[name](net, maps[-1], *[pick(maps)] * (blocks is JOINS))
        resizes = blocks is CHANGING_SIZE or name in ("concat_rows", "concat_columns")
        maps, resizings = [result] if resizes else [*maps, result], resizings + resizes
        outputs += [result] * (random.random() < 0.15)
    last = pick(list(ENDINGS.values()))(net, maps[-1]) if random.random() < 0.5 else maps[-1]
    return net.model(*dict.fromkeys([*outputs, last]))


@pytest.mark.parametrize("seed", range(20))
def test_a_random_model_stays_near_float_and_runs_alike_from_its_file(seed, tmp_path):
    model = random_model(seed)
    integer_model = quantized(model, integer_only=True)
    assert decibels(model, integer_model) > 15
    integer_model.save(tmp_path / "model")
    feeds = random_feeds(model, batch=2, free_size=10)
    expected = bittrue.load(tmp_path / "model", "reference").run(None, feeds)
    for result, exact in zip(integer_model.run(None, feeds), expected, strict=True):
        np.testing.assert_array_equal(result.view(np.int32), exact.view(np.int32))
