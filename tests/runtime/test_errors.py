"""An error about a value says where it is in fields too, in a loaded file and in an imported one."""

import pickle
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from flatwood_runtime import InputError, Predictor, load
from tests.support.runtime_models import run_python

ROW = {"age": 1.0, "town": "Oslo", "size": 10, "shop": "a", "net_pay": 2.0}


@pytest.mark.parametrize(
    ("name", "column", "value"),
    [("net_pay", 4, np.nan), ("size", 2, 11), ("age", 0, "old"), ("shop", 3, 0.5)],
)
@pytest.mark.parametrize("container", [list, lambda rows: pd.DataFrame(rows, dtype=object)])
def test_a_refused_value_has_its_place_as_fields(model, container, name, column, value):
    with pytest.raises(InputError) as caught:
        model("labelled").predict(container([ROW, ROW, ROW | {name: value}]))
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert type(error) is InputError
        assert (error.row, error.column, error.name) == (2, column, name)
        assert str(error) == f"row 2, column {column} ({name!r}): {error.problem}"


def test_a_whole_row_or_column_may_be_at_fault(model):
    with pytest.raises(InputError, match="row 1: the input lacks") as caught:
        model("labelled").predict([ROW, {"age": 1.0}])
    assert (caught.value.row, caught.value.column) == (1, None)
    with pytest.raises(InputError, match=r"^column 2 \('size'\) holds the category 20") as caught:
        model("coded").predict(np.array([[1.0, 0, 20]]))
    assert (caught.value.row, caught.value.column) == (None, 2)


def test_an_imported_file_alone_raises_an_error_that_can_be_pickled(compiled):
    code = """
import pickle, sys, modèle
try:
    modèle.predict([[0, 0, 0], [0, 0, None]])
except ValueError as error:
    copy = pickle.loads(pickle.dumps(error))
    print(copy.row, copy.column, str(copy) == str(error), "flatwood_runtime" in sys.modules)
"""
    assert run_python(code, cwd=compiled("unnamed").parent) == "1 2 True False"


def test_a_refused_array_is_scored_once(compiled):
    library = Mock(wraps=load(compiled("unnamed"))._library)
    with pytest.raises(InputError):
        Predictor(library).predict(np.full((2, 3), np.nan))
    assert (library.score_array.call_count, library.score.call_count) == (1, 0)


def test_a_stored_file_that_takes_only_sparse_rows_says_so(compiled):
    current = load(compiled("summing"))
    stored = current._description | {"input": current._description["input"] | {"refuses_dense": True}}
    assert "dense" not in current.info
    assert Predictor(current._library, stored).info["dense"] is False
