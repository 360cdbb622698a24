import pytest

from tests.onnx_models import small_resnet
from tests.quantized import quantized


@pytest.fixture(scope="session")
def direct_model():
    return quantized(small_resnet(), 8, winograd="off")
