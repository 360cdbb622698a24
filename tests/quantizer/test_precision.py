"""What stays in float or in 16 bits, and models that 8 bits would ruin."""

import pytest

from bittrue import Error
from tests.quantized import decibels, quantized
from tests.quantizer.blocks import CHANGING_SIZE, KEEPING_SIZE, buried_signal, chain, conv, op

MAPS = KEEPING_SIZE | CHANGING_SIZE
KINDS = ["conv", "silu", "batch_norm", "squeeze_and_excite", "max_pool", "swapped_halves", "linear"]
KINDS += ["channel_shuffle", "channels_last_dense", "constant_pad", "depth_to_space", "softmax"]


@pytest.mark.parametrize("place", [0, 1, 2], ids=["start", "middle", "end"])
@pytest.mark.parametrize("shape", [(1, 8, 6, 7), ("n", 8, "h", "w")], ids=["fixed", "free"])
def test_a_float_operator_is_named_and_refused_under_integer_only(place, shape):
    blocks = [conv(), conv()]
    blocks.insert(place, op("CumSum", 3, name="running"))
    model = chain(*blocks, shape=shape)
    integer_model = quantized(model)
    assert integer_model.summary.float_operators == ("CumSum (running)",)
    assert not integer_model.integer_only
    assert decibels(model, integer_model, batch=3, free_size=9) > 28
    with pytest.raises(Error, match=r"need float: CumSum \(running\)"):
        quantized(model, integer_only=True)


@pytest.mark.parametrize("name", KINDS)
def test_keep_gives_any_kind_of_node_16_bits(name):
    model = chain(conv(name="first"), MAPS[name], conv(name="last"))
    for node in model.graph.node[1:-1]:
        if node.op_type == "Shape" or node.input[0].startswith("constant"):
            continue
        integer_model = quantized(model, keep={node.name: "int16"})
        types = {tensor.name: tensor.dtype for tensor in integer_model.graph.tensors}
        assert integer_model.summary.wide_tensors
        assert {types[name] for name in integer_model.summary.wide_tensors} <= {"uint16", "int32"}
        assert decibels(model, integer_model) > 25


def test_16_bits_last_through_a_concat_of_rows():
    def stacked(net, x):
        return net.op("Concat", conv(name="kept")(net, x), x, axis=2)

    layers = quantized(chain(stacked, conv(name="last")), keep={"kept": "int16"}).graph.operators
    assert [layer.input.dtype for layer in layers if layer.name == "last"] == ["uint16"]


def test_keep_gives_a_residual_layer_16_bits():
    def residual(net, x):
        return net.op("Add", x, conv(name="branch")(net, x))

    model = chain(conv(), residual, conv())
    integer_model = quantized(model, keep={"branch": "int16"})
    types = {tensor.name: tensor.dtype for tensor in integer_model.graph.tensors}
    assert [types[name] for name in integer_model.summary.wide_tensors] == ["uint16"]


@pytest.mark.parametrize("name", ["gelu", "softmax"])
def test_a_narrow_accumulator_does_not_limit_rescales(name):
    model = chain(MAPS[name], conv())
    assert decibels(model, quantized(model, accumulator_bits=22)) > 28


def test_the_one_tensor_that_ruins_a_model_gets_16_bits():
    model = buried_signal(1000)
    integer_model = quantized(model)
    assert integer_model.summary.wide_tensors == ("buried",)
    assert integer_model.integer_only
    assert decibels(model, integer_model) > 25


def test_a_model_that_16_bits_cannot_save_is_refused():
    with pytest.raises(Error, match=r"ruins output 'Conv3_out'.*dB.*keep"):
        quantized(buried_signal(1e6))


def test_lossy_options_that_ruin_a_model_are_obeyed_with_a_warning():
    with pytest.warns(RuntimeWarning, match="ruins output 'Conv3_out'"):
        integer_model = quantized(buried_signal(3000), scales="tensor")
    assert integer_model.summary.wide_tensors == ()
