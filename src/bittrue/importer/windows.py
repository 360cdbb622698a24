"""The window attributes of convolutions and pools."""

from typing import Literal, cast

import onnx_ir as ir

from bittrue.errors import require, require_choice
from bittrue.graph.window import Window
from bittrue.importer.values import attribute, input_at, operator_of, shape_of

POOLS = {"MaxPool", "AveragePool"}
SAME: dict[str, Literal["upper", "lower"]] = {"SAME_UPPER": "upper", "SAME_LOWER": "lower"}


def window_of(node: ir.Node) -> Window | None:
    """None unless the node is a convolution or pool with a known kernel on one or two axes."""
    if operator_of(node) not in {"Conv", "ConvTranspose", *POOLS}:
        return None
    for name in node.attributes.keys() & {"kernel_shape", "strides", "dilations", "pads"}:
        require(node.attributes[name].type == ir.AttributeType.INTS, f"{name} is not a list")
    weights = shape_of(input_at(node, 1)) or ()
    kernel = tuple(attribute(node, "kernel_shape", weights[2:]))
    rank = len(kernel)
    if rank not in (1, 2) or None in kernel:
        return None
    mode = attribute(node, "auto_pad") or "NOTSET"
    require_choice("auto_pad", mode, ("NOTSET", "VALID", *SAME))
    pads = (attribute(node, "pads") if mode == "NOTSET" else None) or (0, 0) * rank
    require(len(pads) == 2 * rank, f"pads needs {2 * rank} numbers")
    return Window(
        kernel=kernel,
        strides=tuple(attribute(node, "strides") or (1,) * rank),
        dilations=tuple(attribute(node, "dilations") or (1,) * rank),
        pads=tuple(zip(pads[:rank], pads[rank:], strict=True)),
        same=SAME.get(mode),
        ceil_mode=bool(attribute(node, "ceil_mode")) and mode not in SAME,
    )


def spell_out_pads(node: ir.Node) -> None:
    """Replace SAME padding with its numbers, unless they depend on a free size.

    ONNX Runtime departs from the specification where the window is dilated or the stride is
    the longer, and calibration must see what the integer model computes.
    """
    window, shape = window_of(node), shape_of(input_at(node, 0))
    if operator_of(node) == "ConvTranspose":
        return  # its SAME means another rule
    if window is None or window.same is None or shape is None or len(shape) != window.rank + 2:
        return
    pairs = zip(shape[2:], window.strides, strict=True)
    sizes = tuple(1 if stride == 1 else size for size, stride in pairs)
    if None in sizes:
        return
    before, after = zip(*window.padding(cast(tuple[int, ...], sizes)), strict=True)
    node.attributes["pads"] = ir.AttrInt64s("pads", before + after)
    node.attributes.pop("auto_pad")
    node.attributes.pop("ceil_mode", None)
