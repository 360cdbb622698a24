import json

import numpy as np
import onnx
import pytest

import bittrue
from tests.onnx_models import random_feeds, small_resnet
from tests.qdq_models import in_qdq_form
from tests.quantized import samples
from tests.quantizer.blocks import buried_signal, chain, conv, op


@pytest.fixture
def quantize(cli, tmp_path):
    def run(model, *options):
        onnx.save(model, tmp_path / "m.onnx")
        np.save(tmp_path / "x.npy", np.concatenate([feeds["x"] for feeds in samples(model)]))
        files = tmp_path / "m.onnx", tmp_path / "x.npy", "-o", tmp_path / "out"
        return cli("quantize", *files, *options)

    return run


def test_a_qdq_model_needs_no_calibration(cli, tmp_path):
    path, feeds = in_qdq_form(small_resnet(), tmp_path), random_feeds(small_resnet())
    result = cli("quantize", path, "-o", tmp_path / "out")
    assert result.code == 0
    assert "noise" in result.out
    written = bittrue.load(tmp_path / "out").run(None, feeds)
    np.testing.assert_array_equal(written, bittrue.quantize(path).run(None, feeds))


def test_a_qdq_model_is_measured_on_samples_if_there_are_any(quantize, tmp_path):
    result = quantize(onnx.load(in_qdq_form(small_resnet(), tmp_path)), "--json")
    summary = json.loads(result.out)
    assert (summary["held_out"], summary["integer_only"]) == (4, True)


def test_float_operators_are_named_or_refused(quantize, tmp_path):
    model = chain(conv(), op("CumSum", 3, name="running"))
    refused = quantize(model, "--integer-only")
    assert (refused.code, (tmp_path / "out").exists()) == (2, False)
    assert "CumSum (running)" in refused.err
    assert "CumSum (running)" in quantize(model).out


def test_a_tensor_that_got_16_bits_is_named(quantize):
    assert "buried" in quantize(buried_signal(1000)).out


@pytest.mark.parametrize(("options", "code"), [([], 2), (["--scales", "tensor"], 1)])
def test_a_ruined_model_is_written_only_if_the_options_ruined_it(quantize, tmp_path, options, code):
    result = quantize(buried_signal(1e6), *options)
    assert (result.code, (tmp_path / "out").exists()) == (code, code == 1)
    assert "ruins output" in result.err
