"""A ColumnTransformer's weights multiply in each block's own type, or are refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import Evaluation
from tests.support.interpreted import encoded

FRAME = pd.DataFrame({"a": [1, 3, 0, 7], "b": [1, 0, 9, 5], "c": [0.1, 0.7, 1.3, 2.9]})


def weighted(weight, block="passthrough", columns=(0, 1)):
    return ColumnTransformer(
        [("w", block, list(columns))], remainder="passthrough", transformer_weights={"w": weight}
    )


def fitted(columns):
    source = make_pipeline(columns, StandardScaler(), Ridge()).fit(FRAME, FRAME.c)
    return source, import_model(source).model


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("weight", [3, 0.3, np.int64(3), np.float64(0.3), np.float32(0.3)], ids=repr)
def test_every_type_gets_the_source_s_features_or_is_refused(weight):
    (source, model), refused = fitted(weighted(weight)), set()
    for types in (
        ["int8"] * 2,
        ["int64"] * 2,
        ["bool"] * 2,
        ["float32"] * 2,
        ["float32", "int8"],
        ["bool", "int8"],
    ):
        frame = FRAME.astype(dict(zip("abc", [*types, "float32"], strict=True)))
        for container, X in enumerate([frame.to_numpy(types[1]), frame, pl.from_pandas(frame)]):
            try:
                rows, passed = encoded(model, X)
            except ValueError as error:
                refused.add((container > 0 and "convert the columns" in str(error), *types))
                continue
            features = (
                Evaluation(model, rows, passed=passed).run(model.columns).read(model.scorers[0].features)
            )
            assert_array_equal(features, source[:-1].transform(X), f"{types} in container {container}")
    assert all(is_table_with_remedy for is_table_with_remedy, *_ in refused)
    assert isinstance(weight, np.generic) or refused == {(True, "float32", "int8")}


@pytest.mark.parametrize("columns", [weighted(20), weighted(4, weighted(5))], ids=["once", "twice"])
def test_an_integer_that_would_wrap_around_is_refused(columns):
    source, model = fitted(columns)
    narrow = FRAME.astype("int8")
    assert source[0].transform(narrow)[3, 0] == 140 - 256
    for X in narrow, narrow.astype("Int8"), narrow.to_numpy(), csr_array(narrow), pl.from_pandas(narrow):
        with pytest.raises(ValueError, match="row 3, column 0: 7 times the weight 20 overflows int8"):
            encoded(model, X)
    for X in narrow[:2], narrow.astype("int16"):
        assert_array_equal(encoded(model, X)[0], X)


def test_codes_that_would_wrap_around_are_refused():
    fitted(weighted(40, OrdinalEncoder(dtype=np.int8)))
    with pytest.raises(UnsupportedModelError, match=r"transformer 1 .* 50 can overflow codes of type int8"):
        fitted(weighted(50, OrdinalEncoder(dtype=np.int8)))
