import re

import numpy as np
import pytest

from bittrue.importer.model import FloatModel
from tests.importer.interpreter import interpret, kinds
from tests.node_cases import node_cases, samples_of

IN_FLOAT = re.compile(
    r"(pool|convtranspose)_3d|gemm_(transposeA|all|default_matrix)|matmul_(3d|4d|bcast|1d_3d)"
    r"|_pow(?!_bcast_scalar)|prelu_example|reduce_max|reduce_.*(axes|noop)|cubic|tf_crop|antialias"
    r"|downsample_sizes_nearest_not_smaller|spacetodepth_crd"
)


@pytest.mark.parametrize("case", node_cases(), ids=lambda case: case.name)
def test_node_case(case):
    graph = FloatModel(case.model).graph
    assert "Foreign" not in kinds(graph) or IN_FLOAT.search(case.name)
    results = [interpret(graph, sample) for sample in samples_of(case.feeds, graph.shapes)]
    for name, expected in case.expected.items():
        found = np.concatenate([tensors[name] for tensors in results])
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5, strict=True)
