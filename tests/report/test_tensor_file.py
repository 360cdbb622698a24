import numpy as np
import pytest

from bittrue.errors import Error
from bittrue.report.tensor_file import stacking

ROWS = np.arange(1200 * 6, dtype=np.float32).reshape(1200, 2, 3)


def test_batches_are_stacked_however_long_the_count_grows(tmp_path):
    with stacking(tmp_path / "out.npy", ["y"]) as append:
        for batch in np.split(ROWS, [1, 10, 100]):
            append([batch])
    assert np.array_equal(np.load(tmp_path / "out.npy"), ROWS)


def test_an_archive_holds_each_output_by_name(tmp_path):
    with stacking(tmp_path / "out.npz", ["boxes", "head/scores"]) as append:
        for batch in np.split(ROWS, 3):
            append([batch, batch[:, 1]])
    with np.load(tmp_path / "out.npz") as archive:
        assert np.array_equal(archive["boxes"], ROWS)
        assert np.array_equal(archive["head/scores"], ROWS[:, 1])
    assert [path.name for path in tmp_path.iterdir()] == ["out.npz"]


def test_unequal_shapes_leave_no_file(tmp_path):
    def write():
        with stacking(tmp_path / "out.npy", ["y"]) as append:
            append([ROWS])
            append([ROWS[:, :1]])

    with pytest.raises(Error, match="name a folder"):
        write()
    assert not list(tmp_path.iterdir())
