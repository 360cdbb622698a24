import itertools

import pytest

import bittrue
from bittrue.report import benchmark
from bittrue.report.timing import take_turns


def test_calls_alternate_in_blocks():
    order = []
    timings = take_turns({name: lambda name=name: order.append(name) for name in "ab"}, 1e-9)
    assert [name for name, _ in itertools.groupby(order)] == ["a", "b"] * 10
    assert timings["a"].calls == order.count("a") - 10  # Each block starts with a warm-up.


def test_speedup_and_rate_follow_from_the_medians(project):
    result = benchmark(project.model, batch=3, against=project.source, seconds=0.001)
    assert result.speedup == result.float_time.median_ms / result.time.median_ms
    assert result.samples_per_second == pytest.approx(3000 / result.time.median_ms)


@pytest.mark.parametrize("options", [{"batch": 0}, {"seconds": 0}, {"seconds": float("inf")}])
def test_bad_options_are_named(project, options):
    with pytest.raises(bittrue.Error, match=next(iter(options))):
        benchmark(project.model, **options)
