"""Small ONNX models for tests.

net = Builder()
x = net.input("x", [1, 3, 8, 8])
model = net.model(net.op("Relu", net.conv(x, 3, 4), output="y"))
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Builder:
    """Methods take and return tensor names. Nodes are named Conv0, Conv1, Relu0 and so on."""

    def __init__(self, seed=0, opset=17, dtype=np.float32):
        self.random = np.random.default_rng(seed)
        self.opset, self.dtype = opset, np.dtype(dtype)
        self.inputs, self.nodes, self.initializers = [], [], []

    def input(self, name, shape, dtype=None):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def constant(self, values):
        """Floats take the model's type. Python integers become int64."""
        array = np.asarray(values)
        array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        name = f"constant{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def normal(self, *shape, scale=1.0):
        return self.random.normal(0, scale, shape)

    def op(self, operator, *inputs, name=None, output=None, **attributes):
        """An input that is not a name becomes a constant. `output` may be a list of names."""
        default = f"{operator}{sum(node.op_type == operator for node in self.nodes)}"
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        output = output or f"{default}_out"
        outputs = [output] if isinstance(output, str) else output
        name = default if name is None else name
        self.nodes.append(helper.make_node(operator, names, outputs, name, **attributes))
        return output

    def conv(self, x, inputs, outputs, kernel=(3, 3), **options):
        """With random weights that keep the signal's size, padded by half a kernel by default."""
        if "auto_pad" not in options:
            options.setdefault("pads", [size // 2 for size in kernel] * 2)
        scale = np.sqrt(2 / (inputs * np.prod(kernel)))
        weights = self.normal(outputs, inputs, *kernel, scale=scale)
        return self.op("Conv", x, weights, self.normal(outputs, scale=0.1), **options)

    def dense(self, x, inputs, outputs, **options):
        weights = self.normal(outputs, inputs, scale=inputs**-0.5)
        return self.op("Gemm", x, weights, self.normal(outputs, scale=0.1), transB=1, **options)

    def batch_norm(self, x, channels, **options):
        scale, variance = self.random.uniform(0.5, 1.5, (2, channels))
        bias, mean = self.normal(2, channels, scale=0.2)
        return self.op("BatchNormalization", x, scale, bias, mean, variance, **options)

    def silu(self, x):
        return self.op("Mul", x, self.op("Sigmoid", x))

    def pair(self, x, scale, zero_point, **attributes):
        """QuantizeLinear and DequantizeLinear. The zero point's type is that of the codes."""
        codes = self.op("QuantizeLinear", x, scale, zero_point, **attributes)
        return self.op("DequantizeLinear", codes, scale, zero_point, **attributes)

    def model(self, *outputs):
        """The outputs get the types and shapes that ONNX infers."""
        ports = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, ports, self.initializers)
        domains = sorted({node.domain for node in self.nodes} - {""})
        opsets = [
            helper.make_opsetid("", self.opset),
            *(helper.make_opsetid(d, 1) for d in domains),
        ]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="tests")
        return onnx.shape_inference.infer_shapes(model)


def small_resnet(shape=(1, 3, 16, 16), width=8, classes=10, **options):
    """A stem, two residual blocks and a classifier, from "x" to "logits"."""
    net = Builder(**options)

    def unit(x, inputs, outputs, kernel=(3, 3), **attributes):
        return net.batch_norm(net.conv(x, inputs, outputs, kernel, **attributes), outputs)

    x = net.op("Relu", unit(net.input("x", shape), shape[1], width))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    for outputs, stride in (width, 1), (2 * width, 2):
        y = net.op("Relu", unit(x, width, outputs, strides=[stride] * 2))
        y = unit(y, outputs, outputs)
        skip = x if stride == 1 else unit(x, width, outputs, (1, 1), strides=[stride] * 2)
        x = net.op("Relu", net.op("Add", y, skip))
    x = net.op("Flatten", net.op("GlobalAveragePool", x))
    return net.model(net.dense(x, 2 * width, classes, output="logits"))


def one_node(operator, shape, *constants, opset=17, **attributes):
    """From "x" to "y"."""
    net = Builder(opset=opset)
    return net.model(net.op(operator, net.input("x", shape), *constants, output="y", **attributes))


def detection_head(sizes=(8, 4), width=8, classes=3, bins=4, batch=1):
    """As YOLOv8 decodes: from "x" to "y", [batch, 4 box coordinates + classes, anchors]."""
    net = Builder()
    x, levels = net.input("x", [batch, width, sizes[0], sizes[0]]), []
    anchors, strides = [], []
    for level, size in enumerate(sizes):
        x = net.silu(net.conv(x, width, width, strides=[2 if level else 1] * 2))
        maps = (net.conv(x, width, count, (1, 1)) for count in (4 * bins, classes))
        joined = net.op("Concat", *maps, axis=1)
        levels.append(net.op("Reshape", joined, [0, 4 * bins + classes, -1]))
        anchors.append(np.indices((size, size))[::-1].reshape(1, 2, -1) + 0.5)
        strides.append(np.full((1, size * size), 640 / size))
    joined, anchors = net.op("Concat", *levels, axis=2), np.concatenate(anchors, 2)
    box, scores = net.op("Split", joined, [4 * bins, classes], axis=1, output=["box", "scores"])
    box = net.op("Transpose", net.op("Reshape", box, [0, 4, bins, -1]), perm=[0, 2, 1, 3])
    box = net.op("Conv", net.op("Softmax", box, axis=1), np.arange(bins * 1.0).reshape(1, -1, 1, 1))
    box = net.op("Reshape", box, [0, 4, -1])
    first = net.op("Sub", anchors, net.op("Slice", box, [0], [2], [1]))
    last = net.op("Add", anchors, net.op("Slice", box, [2], [4], [1]))
    centre = net.op("Div", net.op("Add", first, last), 2.0)
    box = net.op("Concat", centre, net.op("Sub", last, first), axis=1)
    box = net.op("Mul", box, np.concatenate(strides, 1))
    return net.model(net.op("Concat", box, net.op("Sigmoid", scores), axis=1, output="y"))


def random_feeds(model, batch=1, free_size=11, seed=0):
    """Normal float32 inputs. A free first axis gets `batch`, any other `free_size`."""
    random, feeds = np.random.default_rng(seed), {}
    weights = {tensor.name for tensor in model.graph.initializer}
    for port in (port for port in model.graph.input if port.name not in weights):
        first, *rest = (max(dim.dim_value, 0) for dim in port.type.tensor_type.shape.dim)
        shape = [first or batch, *(size or free_size for size in rest)]
        feeds[port.name] = random.normal(size=shape).astype(np.float32)
    return feeds
