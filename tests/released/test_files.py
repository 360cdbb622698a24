"""A file of each format version, with every integer operator. These files never change."""

from pathlib import Path

import numpy as np
import pytest

import bittrue


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_a_file_of_version_1_gives_the_same_bits(backend):
    model = bittrue.load(Path(__file__).with_name("version1.safetensors"), backend=backend)
    with np.load(Path(__file__).with_name("version1.npz")) as archive:
        x, *expected = archive.values()
    outputs = model.run(None, {model.get_inputs()[0].name: x})
    assert [each.tobytes() for each in outputs] == [each.tobytes() for each in expected]
    assert model.preprocess == bittrue.Preprocess(resize=8, mean=0.5, std=0.25)
