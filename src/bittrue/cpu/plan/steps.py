"""The whole plan of a graph at one shape."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bittrue import graph
from bittrue.arith.lanes import Array
from bittrue.cpu.isa import Isa
from bittrue.cpu.kernels.kernel import SCRATCH_HEADER, Address, Buffer, Map
from bittrue.cpu.plan import (
    convolution,
    elementwise,
    gather,
    movement,
    operators,
    softmax,
    winograd,
)
from bittrue.cpu.plan.context import Context, Step
from bittrue.cpu.plan.copying import copy
from bittrue.cpu.plan.memory import (
    ARENA,
    FIRST_PORT,
    Constants,
    join_tables,
    place_buffers,
    whole_lines,
)
from bittrue.graph import Graph, Operator, Shape, Tensor

PLANNERS: dict[type[Operator], Callable[[Context, Any], None]] = {
    graph.Add: elementwise.plan_add,
    graph.AveragePool: operators.plan_average_pool,
    graph.Concat: movement.plan_concat,
    graph.Constant: movement.plan_constant,
    graph.Convolution: convolution.plan_convolution,
    graph.DepthToSpace: gather.plan_depth_to_space,
    graph.Dequantize: operators.plan_dequantize,
    graph.Gate: elementwise.plan_product,
    graph.Interpolate: gather.plan_interpolate,
    graph.MaxPool: operators.plan_max_pool,
    graph.Multiply: elementwise.plan_product,
    graph.Quantize: operators.plan_quantize,
    graph.Reshape: movement.plan_reshape,
    graph.Select: gather.plan_select,
    graph.Softmax: softmax.plan_softmax,
    graph.Table: elementwise.plan_product,
    graph.Transpose: gather.plan_transpose,
    graph.Winograd: winograd.plan_winograd,
}


@dataclass(frozen=True)
class Plan:
    steps: list[Step]
    ports: dict[Tensor, Shape]  # the inputs, then the outputs that are no input, each once
    shaped: Array  # tables that depend on the shapes
    arena_bytes: int
    scratch_bytes: int  # for each thread


def make_plan(
    source: Graph,
    shapes: dict[Tensor, Shape],
    isa: Isa,
    threads: int,
    constants: Constants,
    channels_last: bool = False,
) -> Plan:
    """Inputs and outputs are row-major; with `channels_last`, those of codes are maps."""
    context = Context(source, shapes, isa, threads, constants)
    ports = {tensor: shapes[tensor] for tensor in source.ports}
    context.dense |= {
        tensor: Address(Buffer(base)) for base, tensor in enumerate(ports, FIRST_PORT)
    }

    def port(tensor: Tensor) -> Map | Address:
        place = context.dense[tensor]
        sizes = context.layout.sizes(tensor)
        return Map.dense(tensor.dtype, tensor.channels, sizes, place) if channels_last else place

    for tensor in source.inputs:
        if tensor.codes is not None:
            copy(context, tensor, tensor, port(tensor), context.create(tensor))
    for layer in source.operators:
        if layer in context.fused.values():
            continue  # it ran in an earlier layer's step
        PLANNERS[type(layer)](context, layer)
        output = context.stored_output(layer)
        if output in ports and output.codes is not None:
            copy(context, layer, output, context.maps[output], port(output))
    scratch = max((step.scratch for step in context.steps), default=0)
    return Plan(
        context.steps,
        ports,
        join_tables(*context.shaped),
        place_buffers(_lifetimes(context.steps)),
        SCRATCH_HEADER + whole_lines(scratch),
    )


def _lifetimes(steps: list[Step]) -> dict[Buffer, tuple[int, int]]:
    """The first and last step that names each buffer of the arena."""
    lifetimes: dict[Buffer, tuple[int, int]] = {}
    for index, step in enumerate(steps):
        for argument in step.arguments:
            if isinstance(argument, Address) and argument.buffer.base == ARENA:
                lifetimes[argument.buffer] = lifetimes.get(argument.buffer, (index,))[0], index
    return lifetimes
