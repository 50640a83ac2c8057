"""Rows in sequences that are unusual, or of mixed kinds."""

from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest

from flatwood_runtime import InputError
from flatwood_runtime.inputs import Inputs
from flatwood_runtime.schema import Categories, Schema

SCHEMA = Schema(2, ("price", "town"), {1: Categories("labelled", ("Oslo",), unknown=-1.0)})


def convert(X):
    return Inputs(SCHEMA, SimpleNamespace(fill_plain=None, fill_blocks=None)).convert(X)


def test_nan_beside_texts_stays_missing_in_any_sequence():
    rows = deque([[1.5, "Oslo"], [2.5, np.nan]])
    np.testing.assert_array_equal(convert(rows).values, [[1.5, 0], [2.5, np.nan]])


def test_a_list_among_dicts_is_refused_at_its_row():
    with pytest.raises(InputError, match="row 1: expected a dict"):
        convert([{"price": 1.5, "town": "Oslo"}, [2.5, "Oslo"]])
