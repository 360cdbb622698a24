import numpy as np
import pytest

from bittrue.importer.model import FloatModel
from tests.importer.interpreter import interpret, kinds
from tests.node_cases import IN_FLOAT, node_cases, samples_of


@pytest.mark.parametrize("case", node_cases(), ids=lambda case: case.name)
def test_node_case(case):
    graph = FloatModel(case.model).graph
    assert "Foreign" not in kinds(graph) or IN_FLOAT.search(case.name)
    results = [interpret(graph, sample) for sample in samples_of(case.feeds, graph.shapes)]
    for name, expected in case.expected.items():
        found = np.concatenate([tensors[name] for tensors in results])
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-5, strict=True)
