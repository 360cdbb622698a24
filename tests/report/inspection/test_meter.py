import numpy as np

from bittrue import graph as g
from bittrue.report.inspection.description import describe
from bittrue.report.inspection.meter import Meter
from bittrue.report.inspection.records import Saturation
from bittrue.report.inspection.widths import Span
from tests.graph import layers


def watched(layer, *samples):
    meter = Meter(layer)
    for sample in samples:
        meter.add(layers.run(layer, sample))
    return meter.annotate(describe(layer))


def doubled(low, high):
    """Doubles -128, -30, 0, 10 and 127 about a zero point of 100, then clamps."""
    source = layers.codes((1, 1, 1, 5), zero_point=128)
    output = layers.codes((1, 1, 1, 5), zero_point=100, name="y")
    clamp = g.Clamp(np.int32([low]), np.int32([high]))
    layer = layers.convolution(source, [[[[2]]]], output, clamp=clamp)
    return watched(layer, [[[[0, 98, 128, 138, 255]]]])


def test_the_zeros_of_a_relu_and_the_bounds_of_a_clip_are_not_saturation():
    assert doubled(0, 255).saturation == Saturation(low=0.2, high=0.2, relu_zeros=0, clipped=0)
    assert doubled(100, 255).saturation == Saturation(low=0, high=0.2, relu_zeros=0.4, clipped=0)
    assert doubled(50, 110).saturation == Saturation(low=0, high=0, relu_zeros=0, clipped=0.8)


def test_the_histogram_counts_each_code():
    assert np.flatnonzero(doubled(0, 255).histogram).tolist() == [0, 40, 100, 120, 255]


def test_ranges_are_joined_over_samples():
    layer = layers.convolution(layers.codes((1, 1, 1, 1), zero_point=5), [[[[3]]]])
    assert watched(layer, [[[[0]]]], [[[[9]]]], [[[[5]]]]).registers["sums"].seen == Span(-15, 12)


def test_a_flat_map_excites_one_tap():
    source = layers.codes((1, 1, 4, 4))
    layer = layers.winograd(source, window=layers.window((3, 3)))
    taps = watched(layer, np.full(source.shape, 255)).taps
    assert taps.seen == [4 * 255 * (tap == 5) for tap in range(16)]
    assert taps.at_limit == [tap == 5 for tap in range(16)]
    assert taps.bound[5] == 4 * 255
