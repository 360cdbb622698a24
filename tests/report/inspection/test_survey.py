import tracemalloc
from dataclasses import replace

import numpy as np
import onnx
import pytest

import bittrue
from bittrue.graph import Convolution
from bittrue.model import Model
from bittrue.report import evaluate, inspect
from bittrue.report.inspection.noise import onnx_name
from tests.onnx_models import small_resnet


def test_the_last_layer_has_the_sqnr_that_eval_reports(project):
    found = inspect(project.model, project.photos, project.source)
    expected = evaluate(project.model, project.photos, against=project.source).sqnr["logits"]
    assert found.samples == 12
    assert found.layers[-1].sqnr_accumulated == pytest.approx(expected, abs=0.05)
    assert all(layer.sqnr_alone > 20 for layer in found.layers)


def test_pixels_lose_nothing_to_their_fractional_offset(project):
    first, stem, *_ = inspect(project.model, project.photos, project.source).layers
    assert any(first.constants["offset"])
    assert first.sqnr_alone > 100
    assert stem.sqnr_alone == pytest.approx(stem.sqnr_accumulated)


def test_a_damaged_layer_is_the_worst_and_later_ones_are_sound_alone(project):
    graph = project.model.graph
    operators = list(graph.operators)
    index = [n for n, layer in enumerate(operators) if isinstance(layer, Convolution)][1]
    operators[index] = replace(operators[index], weights=operators[index].weights // 4)
    graph = replace(graph, operators=tuple(operators))
    damaged = Model(graph, project.model.about, bittrue.load(project.file, "reference").engine)
    before, after = (inspect(m, project.photos, project.source) for m in (project.model, damaged))
    assert after.worst_layer == index
    assert after.layers[-2].sqnr_alone == before.layers[-2].sqnr_alone
    assert after.layers[-2].sqnr_accumulated < before.layers[-2].sqnr_accumulated - 6


def test_memory_does_not_grow_with_the_samples(project, tmp_path):
    def peak(copies):
        np.save(tmp_path / f"{copies}.npy", np.tile(project.x, (copies, 1, 1, 1)))
        tracemalloc.start()
        assert inspect(project.model, tmp_path / f"{copies}.npy").samples == 12 * copies
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(2) * 1.2 > peak(8)


def test_another_float_model_is_refused(project, tmp_path):
    onnx.save(small_resnet(classes=7), tmp_path / "other.onnx")
    with pytest.raises(bittrue.Error, match="another model"):
        inspect(project.model, project.photos, tmp_path / "other.onnx")


@pytest.mark.parametrize(
    ("name", "found"), [("a:0", "a:0"), ("a:0:narrow:axis2", "a:0"), ("a:codes", "a"), ("b", None)]
)
def test_suffixes_come_off_but_onnx_colons_stay(name, found):
    assert onnx_name(name, {"a", "a:0"}) == found
