import onnx
import pytest
from onnx import TensorProto, helper

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from tests.importer.interpreter import imported, kinds
from tests.onnx_models import Builder, small_resnet


@pytest.mark.parametrize("shape", [(1, 3, 16, 16), (2, 3, 16, 16), ("n", 3, "h", "w")])
@pytest.mark.parametrize(
    ("patterns", "segments"),
    [(["*"], 1), (["Conv0"], 1), (["Flatten0", "Gemm*"], 1), (["Add?"], 2), (["conv0"], 0)],
)
def test_kept_nodes(shape, patterns, segments):
    assert kinds(imported(small_resnet(shape), patterns)).count("Foreign") == segments


def test_a_segment_spans_a_parallel_branch():
    net = Builder()
    x = net.input("x", [1, 4])
    a = net.op("Tanh", x)
    after, before = net.dense(a, 4, 4), net.dense(x, 4, 4)
    graph = imported(net.model(after, net.op("Mul", a, before)), ["Tanh0", "Mul0"])
    assert [node.name for node in graph.nodes] == ["Gemm1", "Tanh0", "Gemm0"]
    assert graph.nodes[1].operators == ("Tanh (Tanh0)", "Mul (Mul0)")
    assert graph.nodes[1].merged == ("Mul0",)


def test_sizes_are_computed_inside_the_segment_that_needs_them():
    net = Builder()
    a = net.op("Tanh", net.input("x", [1, 2, "h", "w"]))
    sizes = net.op("Shape", a)
    y = net.op("GlobalAveragePool", net.conv(net.op("Erf", a), 2, 2))
    graph = imported(net.model(net.op("Expand", y, sizes)), ["Tanh0", "Erf0", "Expand0"])
    assert kinds(graph) == ["Foreign", "Conv", "AveragePool", "Foreign"]
    assert a in graph.nodes[3].inputs


def test_a_subgraph_reads_outer_tensors():
    net = Builder()
    a = net.dense(net.input("x", [1, 4]), 4, 4)
    weights = net.constant(net.normal(4))

    def branch(operator):
        result = helper.make_tensor_value_info(operator, TensorProto.FLOAT, [1, 4])
        node = helper.make_node(operator, [a, weights], [operator])
        return helper.make_graph([node], operator, [], [result])

    condition = net.op("Greater", net.op("ReduceMax", "x", keepdims=0), 0.0)
    y = net.op("If", condition, then_branch=branch("Mul"), else_branch=branch("Sub"))
    graph = imported(net.model(net.op("Relu", y)), ["If0", "ReduceMax0"])
    assert kinds(graph) == ["Conv", "Foreign", "Affine"]


def test_a_trial_run_finds_the_shape_after_an_operator_that_onnx_does_not_know():
    net = Builder()
    y = net.op("Gelu", net.input("x", ["n", 4, "h", "w"]), domain="com.microsoft")
    model = net.model(net.conv(y, 4, 3))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("Conv0_out", 1, None))
    graph = imported(model)
    assert kinds(graph) == ["Foreign", "Conv"]
    assert graph.nodes[0].operators == ("com.microsoft.Gelu (Gelu0)",)
    assert graph.shapes[y] == (1, 4, None, None)


def test_an_operator_that_nothing_can_run_is_named():
    net = Builder()
    y = net.op("Secret", net.input("x", [1, 4]), domain="example")
    model = net.model(net.op("Relu", y))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("Relu0_out", 1, [1, 4]))
    with pytest.raises(Error, match=r"cannot load.*Secret"):
        FloatModel(model).runner(["Relu0_out"])


def test_no_lone_node_is_stranded_between_segments():
    net = Builder()
    y = net.op("Transpose", net.op("Sin", net.input("x", [1, 3, 4])), perm=[0, 2, 1])
    y = net.op("Cos", net.op("Softmax", net.op("Reshape", y, [1, 12])))
    assert kinds(imported(net.model(net.dense(y, 12, 2)))) == ["Foreign", "Conv"]


def test_a_normalization_keeps_its_statistics_in_float():
    net = Builder()
    x = net.op("MatMul", net.input("x", [1, 5, 4]), net.normal(4, 6))
    centred = net.op("Sub", x, net.op("ReduceMean", x, axes=[-1]))
    variance = net.op("ReduceMean", net.op("Pow", centred, 2.0), axes=[-1])
    y = net.op("Div", centred, net.op("Sqrt", net.op("Add", variance, 1e-5)))
    assert kinds(imported(net.model(y))) == ["Conv", "Foreign"]


def test_a_scalar_stays_inside_its_segment():
    net = Builder()
    x = net.input("x", [1, 4])
    y = net.op("Sub", x, net.op("Relu", net.op("ReduceMax", x, keepdims=0)))
    graph = imported(net.model(net.dense(y, 4, 2)))
    assert kinds(graph) == ["Foreign", "Conv"]
    assert all(graph.shapes.values())


def test_a_segment_holds_only_its_own_weights():
    (segment,) = (n for n in imported(small_resnet(), ["Gemm0"]).nodes if n.name == "Gemm0")
    assert len(onnx.load_from_string(segment.onnx).graph.initializer) == 2
