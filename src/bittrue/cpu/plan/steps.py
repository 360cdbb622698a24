"""The whole plan of a graph at one shape."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bittrue import graph
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import Address, Buffer
from bittrue.cpu.plan import linear, movement, operators
from bittrue.cpu.plan.context import Context, Step
from bittrue.cpu.plan.memory import ARENA, FIRST_PORT, Constants, place_buffers, whole_lines
from bittrue.graph import Graph, Operator, Shape, Tensor

PLANNERS: dict[type[Operator], Callable[[Context, Any], None]] = {
    graph.Add: operators.plan_add,
    graph.AveragePool: operators.plan_average_pool,
    graph.Convolution: linear.plan_convolution,
    graph.Dequantize: operators.plan_dequantize,
    graph.MaxPool: operators.plan_max_pool,
    graph.Quantize: operators.plan_quantize,
    graph.Reshape: movement.plan_reshape,
    graph.Softmax: operators.plan_softmax,
    graph.Winograd: linear.plan_winograd,
}


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    ports: dict[Tensor, Shape]  # the inputs, then the outputs that are no input, each once
    arena_bytes: int
    scratch_bytes: int  # for each thread


def make_plan(
    source: Graph, shapes: dict[Tensor, Shape], isa: Isa, threads: int, constants: Constants
) -> Plan:
    context = Context(source, shapes, isa, threads, constants)
    ports = {tensor: shapes[tensor] for tensor in source.inputs + source.outputs}
    context.dense |= {
        tensor: Address(Buffer(base)) for base, tensor in enumerate(ports, FIRST_PORT)
    }
    for tensor in source.inputs:
        if tensor.codes is not None:
            movement.copy(context, tensor, tensor, context.dense[tensor], context.create(tensor))
    for layer in source.operators:
        PLANNERS[type(layer)](context, layer)
        if layer.output in ports and layer.output.codes is not None:
            output = layer.output
            movement.copy(context, layer, output, context.maps[output], context.dense[output])
    scratch = max((step.scratch for step in context.steps), default=0)
    return Plan(
        context.steps, ports, place_buffers(_lifetimes(context.steps)), whole_lines(scratch)
    )


def _lifetimes(steps: list[Step]) -> dict[Buffer, tuple[int, int]]:
    """The first and last step that names each buffer of the arena."""
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for index, step in enumerate(steps):
        for argument in step.arguments:
            if isinstance(argument, Address) and argument.buffer.base == ARENA:
                lifetimes[argument.buffer] = lifetimes.get(argument.buffer, (index,))[0], index
    return lifetimes
