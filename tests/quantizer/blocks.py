"""Small pieces of ONNX graphs, each a function of a Builder and maps of 8 channels."""

import numpy as np

from tests.onnx_models import Builder

CHANNELS = 8


def op(operator, *constants, **attributes):
    return lambda net, *inputs: net.op(operator, *inputs, *constants, **attributes)


def then(*blocks):
    def joined(net, *inputs):
        for block in blocks:
            inputs = [block(net, *inputs)]
        return inputs[0]

    return joined


def conv(kernel=(3, 3), inputs=CHANNELS, outputs=CHANNELS, group=1, **attributes):
    return lambda net, x: net.conv(x, inputs // group, outputs, kernel, group=group, **attributes)


def transposed(kernel, outputs=CHANNELS, group=1, **attributes):
    def block(net, x):
        weights = net.normal(CHANNELS, outputs // group, *kernel, scale=0.3)
        bias = net.normal(outputs, scale=0.1)
        return net.op("ConvTranspose", x, weights, bias, group=group, **attributes)

    return block


def pool(operator, side, stride=1, pad=0, **attributes):
    window = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
    return op(operator, **window, **attributes)


def resize(scale, **attributes):
    return op("Resize", "", [1.0, 1.0, scale, scale], **attributes)


def silu(net, x):
    return net.op("Mul", x, net.op("Sigmoid", x))


def spelled_hard_swish(net, x):
    return net.op("Div", net.op("Mul", x, net.op("Clip", net.op("Add", x, 3.0), 0.0, 6.0)), 6.0)


def spelled_gelu(net, x):
    gate = net.op("Add", net.op("Erf", net.op("Div", x, 2**0.5)), 1.0)
    return net.op("Mul", net.op("Mul", x, gate), 0.5)


def squeeze_and_excite(net, x):
    gate = then(op("GlobalAveragePool"), conv((1, 1)), op("HardSigmoid"))
    return net.op("Mul", x, gate(net, x))


def spatial_gate(net, x):
    return net.op("Mul", net.op("Sigmoid", conv(outputs=1)(net, x)), x)


def swapped_halves(net, x):
    halves = net.op("Split", x, [3, 5], axis=1, output=[f"{x}_{len(net.nodes)}{n}" for n in "ab"])
    return net.op("Concat", halves[1], net.op("Relu", halves[0]), axis=1)


def channel_shuffle(net, x):
    sizes = net.op("Shape", x, start=2)
    grouped = net.op("Reshape", x, net.op("Concat", [-1, 2, 4], sizes, axis=0))
    swapped = net.op("Transpose", grouped, perm=[0, 2, 1, 3, 4])
    return net.op("Reshape", swapped, net.op("Shape", x))


def channels_last_dense(net, x):
    y = net.op("MatMul", net.op("Transpose", x, perm=[0, 2, 3, 1]), net.normal(8, 8, scale=0.4))
    return net.op("Transpose", y, perm=[0, 3, 1, 2])


def halved_and_restored(net, x):
    return net.op("Resize", conv(strides=[2, 2])(net, x), "", "", net.op("Shape", x), mode="linear")


def chain(*blocks, shape=(1, 8, 6, 7)):
    net = Builder(opset=20)
    return net.model(then(*blocks)(net, net.input("x", shape)))


def buried_signal(offset):
    """One tensor holds the signal on a large offset, which the next layer takes away."""
    same = np.eye(8).reshape(8, 8, 1, 1)
    buried = op("Conv", same, np.full(8, float(offset)), output="buried")
    return chain(conv(), buried, op("Conv", same, np.full(8, -float(offset))), conv())


BY_CHANNEL = np.linspace(-0.5, 1.5, CHANNELS).reshape(-1, 1, 1)
TO_ROWS = op("Reshape", [0, CHANNELS, -1])

ACTIVATIONS = {
    "leaky_relu": op("LeakyRelu", alpha=0.1),
    "prelu": op("PRelu", BY_CHANNEL),
    "sigmoid": op("Sigmoid"),
    "tanh": op("Tanh"),
    "hard_sigmoid": op("HardSigmoid"),
    "hard_swish": op("HardSwish"),
    "spelled_hard_swish": spelled_hard_swish,
    "silu": silu,
    "gelu": op("Gelu"),
    "gelu_by_tanh": op("Gelu", approximate="tanh"),
    "spelled_gelu": spelled_gelu,
    "relu": op("Relu"),
    "relu6": op("Clip", 0.0, 6.0),
    "clip_without_zero": op("Clip", 0.25, 2.0),
}

KEEPING_SIZE = {
    **ACTIVATIONS,
    "conv": conv(),
    "pointwise": conv((1, 1)),
    "depthwise": conv((5, 5), group=8),
    "grouped": conv((1, 3), group=2),
    "dilated": conv(dilations=[2, 2], pads=[2] * 4),
    "batch_norm": lambda net, x: net.batch_norm(x, CHANNELS),
    "scale": op("Mul", BY_CHANNEL),
    "shift": op("Sub", BY_CHANNEL),
    "square": lambda net, x: net.op("Mul", x, x),
    "max_pool": pool("MaxPool", 3, pad=1),
    "average_pool": pool("AveragePool", 3, pad=1),
    "average_pool_with_pads": pool("AveragePool", 3, pad=1, count_include_pad=1),
    "squeeze_and_excite": squeeze_and_excite,
    "spatial_gate": spatial_gate,
    "less_its_mean": lambda net, x: net.op("Sub", x, net.op("ReduceMean", x, [2, 3])),
    "swapped_halves": swapped_halves,
    "channel_shuffle": channel_shuffle,
    "gather": op("Gather", [7, 0, 0, 3, 2, 5, -2, 1], axis=1),
    "channel_pad": then(op("Slice", [1], [6], [1]), op("Pad", [0, 2, 0, 0, 0, 1, 0, 0])),
    "channels_last_dense": channels_last_dense,
    "halved_and_restored": halved_and_restored,
    "softmax": op("Softmax", axis=1),
}

CHANGING_SIZE = {
    "strided": conv((2, 3), strides=[2, 1], pads=[0, 1, 1, 2]),
    "strided_depthwise": conv(group=8, strides=[2, 2], auto_pad="SAME_UPPER"),
    "transposed": transposed((2, 2), strides=[2, 2]),
    "transposed_groups": transposed((3, 4), group=4, strides=[2, 1], pads=[1, 0, 1, 1]),
    "max_pool_ceil": pool("MaxPool", 2, 2, 1, ceil_mode=1),
    "average_pool_ceil": pool("AveragePool", 3, 2, 1, ceil_mode=1),
    "slice": op("Slice", [1, -1], [99, -99], [2, 3], [2, -1]),
    "zero_pad": op("Pad", [0, 0, 1, 0, 0, 0, 2, 1]),
    "constant_pad": op("Pad", [0, 0, 1, 0, 0, 0, 2, 1], -7.0),
    "reflect_pad": op("Pad", [0, 0, 1, 1, 0, 0, 1, 0], mode="reflect"),
    "edge_pad": op("Pad", [0, 0, 2, 0, 0, 0, 0, 3], mode="edge"),
    "nearest": resize(2.0, coordinate_transformation_mode="asymmetric", nearest_mode="floor"),
    "linear": resize(2.0, mode="linear"),
    "linear_corners": resize(2.0, mode="linear", coordinate_transformation_mode="align_corners"),
    "swapped_sides": op("Transpose", perm=[0, 1, 3, 2]),
    "depth_to_space": then(conv(outputs=32), op("DepthToSpace", blocksize=2)),
    "pixel_shuffle": then(conv(outputs=32), op("DepthToSpace", blocksize=2, mode="CRD")),
}

JOINS = {
    "add": op("Add"),
    "sub": op("Sub"),
    "mul": op("Mul"),
    "mean": op("Mean"),
    "concat_channels": then(op("Concat", axis=1), conv((1, 1), inputs=16)),
    "concat_rows": op("Concat", axis=2),
    "concat_columns": op("Concat", axis=-1),
}

ENDINGS = {
    "classifier": then(op("GlobalAveragePool"), op("Flatten"), lambda net, x: net.dense(x, 8, 5)),
    "global_max_pool": op("GlobalMaxPool"),
    "flatten": op("Flatten"),
    "channels_last": op("Transpose", perm=[0, 2, 3, 1]),
    "pixel_list": then(op("Transpose", perm=[0, 2, 3, 1]), op("Reshape", [0, -1, 4])),
    "conv_1d": then(TO_ROWS, conv((5,), outputs=3, strides=[2])),
    "depthwise_1d": then(TO_ROWS, conv((3,), outputs=16, group=8, dilations=[2])),
    "transposed_1d": then(TO_ROWS, transposed((3,), outputs=5, strides=[2], output_padding=[1])),
    "transposed_to_3": transposed((4, 4), outputs=3, strides=[2, 2], pads=[1] * 4),
    "softmax_along_rows": then(TO_ROWS, op("Softmax", axis=-1)),
    "one_channel": op("Gather", 2, axis=1),
    "unsqueeze": op("Unsqueeze", [1]),
}
