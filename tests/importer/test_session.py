import numpy as np
import onnx
import pytest

from bittrue.errors import Error
from bittrue.importer.model import FloatModel
from bittrue.importer.session import FloatReference
from tests.onnx_models import Builder, random_feeds


def doubler(folder, batch, dtype=np.float32):
    net = Builder(dtype=dtype)
    onnx.save(net.model(net.op("Mul", net.input("x", [batch, 2]), 2.0, output="y")), folder / "m")
    return FloatReference(folder / "m", threads=1)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("batch", [1, 3, "n"])
@pytest.mark.parametrize("count", [1, 7])
def test_any_batch_in_float32(tmp_path, dtype, batch, count):
    x = np.arange(2 * count, dtype=np.float32).reshape(count, 2)
    y = doubler(tmp_path, batch, dtype).run({"x": x})["y"]
    np.testing.assert_array_equal(y, 2 * x, strict=True)


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"z": np.ones((1, 2))}, r"inputs \['x'\], not \['z'\]"),
        ({"x": np.ones((1, 3))}, "invalid dimensions"),
        ({"x": np.ones((0, 2))}, "batch size"),
    ],
)
def test_wrong_feeds_are_errors_and_log_nothing(tmp_path, capfd, feeds, message):
    with pytest.raises(Error, match=message):
        doubler(tmp_path, "n").run(feeds)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("wanted", ["first", "second"])
def test_either_convolution_before_an_add_can_be_watched(wanted):
    net = Builder()
    x = net.input("x", [1, 16, 4, 4])
    terms = [net.conv(x, 16, 16, output=name) for name in ("first", "second")]
    model = net.model(net.op("Relu", net.op("Add", *terms), output="y"))
    feeds, source = random_feeds(model), FloatModel(model)
    together, alone = (source.runner(names)(feeds) for names in ([wanted, "y"], [wanted]))
    np.testing.assert_array_equal(together[wanted], alone[wanted])
