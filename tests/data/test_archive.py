import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import poprec
from poprec.data.archive import read_archive, write_archive


@pytest.mark.parametrize("kind", ["csr_array", "csc_array", "csc_matrix", "coo_array", "lil_array"])
def test_a_sparse_array_comes_back_as_what_it_was(tmp_path, kind):
    array = getattr(sparse, kind)(np.array([[0, 2, 0], [1, 0, 3]], np.float32))
    write_archive(tmp_path / "array.npz", array)
    again = read_archive(tmp_path / "array.npz")
    assert (type(again), again.dtype) == (type(array), np.float32)
    assert again.toarray().tolist() == [[0, 2, 0], [1, 0, 3]]


@pytest.mark.parametrize("unit", [None, "days"])
def test_times_keep_their_meaning(tmp_path, unit):
    ratings = poprec.Ratings(pd.DataFrame({"user": [1], "item": 2, "time": 3}), time_unit=unit)
    write_archive(tmp_path / "ratings.npz", ratings)
    assert read_archive(tmp_path / "ratings.npz").time_unit == unit
