from dataclasses import asdict

import numpy as np
import pytest

from bittrue import Error
from bittrue.cpu import ISAS, host_isas
from bittrue.cpu.isa.x86 import WordDot
from bittrue.model.engine import Engine
from bittrue.model.selfcheck import example, passes_self_check
from bittrue.reference import ReferenceExecutor
from tests.cpu.harness import RUNNABLE
from tests.cpu.test_matrix import takes_tiles


class WrongPacking(WordDot):
    def pack(self, weights):
        return super().pack(weights[..., ::-1])


class WrongShrink(WordDot):
    def shrink(self, transformed, multiplier):
        return super().shrink(transformed, multiplier + 1)


class WrongDepthwise(WordDot):
    def stack(self, rows):
        return super().stack(rows[::-1])


class WrongLookup(WordDot):
    def lookup(self, table):
        return lambda index: table.gather(index ^ 1)


def broken(kind):
    return kind(**asdict(ISAS["portable"]) | {"name": "broken"})


@pytest.fixture
def next_best(monkeypatch):
    """Puts a broken instruction set first."""
    name = host_isas()[0]
    monkeypatch.setattr("bittrue.cpu.isa.ISAS", {"broken": broken(WrongPacking)} | ISAS)
    return name


@pytest.mark.parametrize("isa", RUNNABLE, ids=lambda isa: isa.name)
def test_every_isa_passes(isa):
    assert passes_self_check(isa)


@pytest.mark.parametrize("kind", [WrongPacking, WrongShrink, WrongDepthwise, WrongLookup])
def test_a_fault_in_any_layer_is_found(kind):
    assert not passes_self_check(broken(kind))


def test_the_example_reaches_the_tiles_and_hides_little_by_saturating():
    graph, batch = example()
    assert takes_tiles(graph, batch)
    for codes in ReferenceExecutor(graph).run(batch):
        assert len(np.unique(codes)) > 100
        assert np.isin(codes, (0, 255)).mean() < 0.2


def test_a_failing_default_gives_way_with_a_warning(next_best):
    with pytest.warns(RuntimeWarning, match="broken gave wrong results"):
        assert Engine.choose().isa == next_best


def test_a_failing_named_isa_is_refused(next_best):
    with pytest.raises(Error, match="broken gave wrong results"):
        Engine.choose(isa="broken")
