"""The C header of an exported model."""

import math
from collections.abc import Iterator, Mapping, Sequence

from bittrue.arith.lanes import Array
from bittrue.cpu.export.ports import Port, stored_shape
from bittrue.graph import Shape, Tensor

_TEMPLATE = """\
/* A bittrue model for {target}. Link with {name}.o.
 *
 * Codes have their channels innermost. For the values of one channel:
 *   input code  = saturate(round_half_even(real / scale + offset) + zero_point)
 *   real output = scale * (code - zero_point)
 */
#ifndef {prefix}_H
#define {prefix}_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define {prefix}_WORKSPACE_BYTES {workspace}

{macros}
/* Runs one sample on the calling thread. No two buffers may overlap. The workspace needs no
 * initial content, and is fastest at a multiple of 64 bytes. There is no other state. */
void {name}_run({parameters}, void *workspace);

#ifdef __cplusplus
}}
#endif

#endif
"""


def write_header(
    name: str,
    target: str,
    inputs: Sequence[Port],
    outputs: Sequence[Port],
    shapes: Mapping[Tensor, Shape],
    workspace: int,
) -> str:
    prefix, macros, parameters = name.upper(), [], []
    for kind, ports, qualifier in (("input", inputs, "const "), ("output", outputs, "")):
        for number, port in enumerate(ports):
            label = f"{kind}{number}"
            parameters.append(f"{qualifier}{_c_type(port.tensor)} *{label}")
            for key, value in _facts(port, shapes[port.tensor]):
                macros.append(f"#define {prefix}_{label.upper()}_{key} {value}\n")
            macros.append("\n")
    return _TEMPLATE.format(
        name=name,
        prefix=prefix,
        target=target,
        workspace=workspace,
        macros="".join(macros)[:-1],
        parameters=", ".join(parameters),
    )


def _facts(port: Port, shape: Shape) -> Iterator[tuple[str, object]]:
    yield "NAME", _c_string(port.name)
    yield "TYPE", _c_type(port.tensor)
    yield "SHAPE", _braced(stored_shape(port.tensor, shape))
    yield "SIZE", math.prod(shape)
    if (codes := port.tensor.codes) is not None:
        yield "CHANNELS", port.tensor.channels
        yield "SCALES", _floats(codes.scale)
        yield "ZERO_POINTS", _braced(codes.zero_point.tolist())
    if port.offset is not None:
        yield "OFFSETS", _floats(port.offset)


def _c_type(tensor: Tensor) -> str:
    return "float" if tensor.codes is None else f"{tensor.dtype}_t"


def _c_string(text: str) -> str:
    """In octal, no name can end the string or start a trigraph."""
    plain = (chr(byte) if chr(byte).isascii() and chr(byte).isalnum() else f"\\{byte:03o}"
             for byte in text.encode())  # fmt: skip
    return f'"{"".join(plain)}"'


def _floats(values: Array) -> str:
    return _braced([f"{value:.8e}f" for value in values.tolist()])  # nine digits name a float32


def _braced(items: Sequence[object]) -> str:
    lines = (", ".join(map(str, items[first : first + 6])) for first in range(0, len(items), 6))
    return "{" + ", \\\n    ".join(lines) + "}"
