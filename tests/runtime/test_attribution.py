"""The SHAP values of a table lie under the table's own columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import flatwood
from tests.support.runtime_models import import_file

pytestmark = pytest.mark.slow

X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=["a", "dropped", "b", "c"])
TABLES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "dict": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "series": lambda frame: [row for _, row in frame.iterrows()],
    "record array": lambda frame: frame.to_records(index=False),
}


@pytest.fixture(scope="module", params=[["a"], ["a", "b"]], ids=["one output", "two outputs"])
def predictors(request, tmp_path_factory):
    columns = make_column_transformer(("passthrough", ["a", "b", "c"]))
    source = make_pipeline(columns, DecisionTreeRegressor(max_depth=4, random_state=0))
    path = tmp_path_factory.mktemp("explained") / "explained.so"
    source.fit(X, X[request.param].add(X.b * X.c, axis=0))
    return flatwood.compile(source, path, explain=True), import_file(path)


@pytest.mark.parametrize(
    "header", [list(X), ["c", "dropped", "b", "a"], ["id", "b", "c", "a"], [*X, "id"]], ids=" ".join
)
@pytest.mark.parametrize("kind", TABLES)
def test_each_column_of_a_table_gets_its_own_part(predictors, kind, header):
    table = TABLES[kind](X.assign(id=7.0)[header])
    for predictor in predictors:
        parts = dict(zip(X, predictor.shap_values(X.to_numpy()).swapaxes(0, 1), strict=True))
        assert all(parts[name].any() for name in "abc")
        values = predictor.shap_values(table)
        assert_array_equal(
            values, np.stack([parts.get(name, 0 * parts["a"]) for name in header], 1), strict=True
        )
        assert_allclose(
            predictor.expected_value_ + values.sum(axis=1), predictor.raw_scores(table), atol=1e-12
        )
