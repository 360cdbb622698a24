"""The parts of a Concat that are written straight into it, and so need no copy."""

from collections.abc import Container

from bittrue import graph as g
from bittrue.graph import Graph, Tensor

# Their kernels take maps whose pixels lie apart.
COMPUTING = g.Activation | g.Add | g.Concat | g.Multiply | g.Pool
WRITERS = COMPUTING | g.Linear | g.Interpolate | g.Select


def find_hosts(graph: Graph, bordered: Container[Tensor]) -> dict[Tensor, tuple[Tensor, int]]:
    """For each such part, the tensor that holds it, and its first channel there."""
    writers = {layer.output: layer for layer in graph.operators}

    def may_move(tensor: Tensor) -> bool:
        suits = isinstance(writers.get(tensor), WRITERS) and tensor not in bordered
        return suits and all(isinstance(reader, COMPUTING) for reader in graph.readers[tensor])

    hosts: dict[Tensor, tuple[Tensor, int]] = {}
    for layer in reversed(graph.operators):
        if not isinstance(layer, g.Concat) or layer.axis != layer.output.axis:
            continue
        places = [hosts.get(tensor) for tensor in layer.inputs]
        starts = [sum(t.channels for t in layer.inputs[:n]) for n in range(len(places))]
        if layer.output not in hosts and places[0] and may_move(layer.output):
            # A later Concat may hold the same parts side by side already, as in a dense block.
            host, first = places[0]
            if places == [(host, first + start) for start in starts]:
                hosts[layer.output] = places[0]
        host, first = hosts.get(layer.output, (layer.output, 0))
        for tensor, start in zip(layer.inputs, starts, strict=True):
            if tensor not in hosts and may_move(tensor):
                hosts[tensor] = host, first + start
    return hosts
