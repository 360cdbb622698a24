"""Quantizing a small ONNX model, and comparing it with ONNX Runtime's float result."""

import numpy as np

import bittrue
from bittrue.arith.quality import Sqnr
from bittrue.importer.session import float_session
from tests.onnx_models import random_feeds


def samples(model, count=24, first_seed=1, **options):
    return [
        random_feeds(model, seed=seed, **options) for seed in range(first_seed, first_seed + count)
    ]


def quantized(model, count=24, **options):
    return bittrue.quantize(model, samples(model, count), **options)


def in_float(model, feeds):
    return float_session(model.SerializeToString()).run(None, feeds)


def decibels(model, integer_model, count=4, **options):
    """The worst output's SQNR on samples that calibration never saw."""
    meters = [Sqnr() for _ in model.graph.output]
    for feeds in samples(model, count, 1000, **options):
        results = zip(meters, in_float(model, feeds), integer_model.run(None, feeds), strict=True)
        for meter, exact, approximate in results:
            assert (approximate.shape, approximate.dtype) == (exact.shape, np.float32)
            meter.add(exact, approximate)
    return min(meter.decibels for meter in meters)


def run_on(model, values, calibration=None, **options):
    """The first output for these values of the only input, which also calibrate by default."""
    values = np.float32(values)
    integer_model = bittrue.quantize(
        model, [values] if calibration is None else calibration, **options
    )
    return integer_model.run(None, {model.graph.input[0].name: values})[0]
