"""The nodes, convolutions aside, whose outputs get scales of their own."""

from typing import Any

import numpy as np

from bittrue import graph as g
from bittrue.arith.exponent import TERM_BITS
from bittrue.importer import nodes
from bittrue.quantizer import scales
from bittrue.quantizer.builder import Builder, is_identity, limits_of
from bittrue.quantizer.elementwise import weighted_sum
from bittrue.quantizer.lowering.convolution import add_layer, convolution, residual_layer


def _output(b: Builder, node: nodes.Node) -> g.Tensor:
    return b.tensor(node.outputs[0], b.calibrated(node.outputs[0]))


def affine(b: Builder, node: nodes.Affine) -> None:
    (name,), layer = node.outputs, residual_layer(b, node)
    if layer is not None:
        other = next(side for side in node.inputs if side != layer.outputs[0])
        if add_layer(b, layer, node, b.codes(other, b.needs[name].axis)):
            return
        convolution(b, layer)
    bits = b.options.accumulator_bits
    inputs, output = b.operands(node, sums=bits is None), _output(b, node)
    if is_identity(node) and scales.same_codes(inputs[0].quantization, output.quantization):
        b.values[name] = inputs[0]
        return
    b.values[name] = b.emit(
        (node, inputs, output),
        lambda: weighted_sum(
            node.name, inputs, output, node.factors, node.offset, limits_of(node), bits or 64
        ),
    )


def multiply(b: Builder, node: nodes.Multiply) -> None:
    inputs, output = b.operands(node), _output(b, node)

    def fields() -> dict[str, Any]:
        left, right, result = (
            tensor.quantization.scale.astype(np.float64) for tensor in (*inputs, output)
        )
        return {
            "rescale": scales.rescale_for(left * right / result),
            "clamp": scales.clamp_for(output.quantization, *limits_of(node)),
        }

    b.define(node, g.Multiply, inputs, output, fields)


def function(b: Builder, node: nodes.Function) -> None:
    (source,) = b.operands(node, sums=True)
    source = b.requantized(
        node.inputs[0], source, b.table_codes(node, source.axis), f"for {node.name}"
    )
    if gate := b.gate(node):
        b.define(
            node,
            g.Gate,
            (source,),
            b.tensor(node.outputs[0], gate.output),
            lambda: {"clamp": scales.clamp_for(gate.output), **gate.fields},
        )
        return
    output, fit = _output(b, node), b.fit(node)

    def fields() -> dict[str, Any]:
        return {
            "width_bits": fit.width_bits,
            "first": fit.first,
            "slopes": fit.slopes,
            "bases": fit.bases,
            "bends": fit.bends,
            "bend_shift": fit.bend_shift,
            "rescale": scales.rescale_for(fit.unit / output.quantization.scale),
            "clamp": scales.clamp_for(output.quantization, *fit.limits),
        }

    b.define(node, g.Table, (source,), output, fields)


def average_pool(b: Builder, node: nodes.AveragePool) -> None:
    inputs, output = b.operands(node), _output(b, node)

    def fields() -> dict[str, Any]:
        ratio = inputs[0].quantization.scale / output.quantization.scale.astype(np.float64)
        return {
            "window": node.window,
            "count_padding": node.count_padding,
            "accumulator_bits": b.options.accumulator_bits or 64,
            "rescale": scales.rescale_for(ratio),
            "clamp": scales.clamp_for(output.quantization),
        }

    b.define(node, g.AveragePool, inputs, output, fields)


def softmax(b: Builder, node: nodes.Softmax) -> None:
    inputs, (name,), circuit = b.operands(node, sums=True), node.outputs, b.options.softmax
    codes, output = inputs[0].quantization, b.float_tensor(name)
    if circuit.form == "shifted":
        output = b.tensor(
            name, scales.sum_codes(np.full(codes.scale.size, 2.0**-TERM_BITS), codes.axis)
        )
    rescale = scales.rescale_for(codes.scale.astype(np.float64) / circuit.step)
    fields = {"axis": node.axis, "rescale": rescale, "circuit": circuit}
    b.define(node, g.Softmax, inputs, output, lambda: fields)


def foreign(b: Builder, node: nodes.Foreign) -> None:
    inputs, outputs = tuple(map(b.floats, node.inputs)), tuple(map(b.float_tensor, node.outputs))
    onnx = np.frombuffer(node.onnx, np.uint8)
    b.emit(
        node,
        lambda: g.FloatSegment(
            name=node.name, inputs=inputs, outputs=outputs, onnx=onnx, operators=node.operators
        ),
    )
    b.values |= {tensor.name: tensor for tensor in outputs}
