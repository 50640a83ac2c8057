"""A user's converter that differs from its class fails the build, and the message says where."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array

import flatwood
from flatwood import checking
from flatwood.errors import MismatchError
from flatwood.frontends import import_model
from tests.support.custom_steps import ARRAY, TABLE, TOWNS, Step, y

SIZES = {"Oslo": 0.7, "Lund": 0.1, "Bath": 0.2}


def fitted(step, X):
    return make_pipeline(step, HistGradientBoostingRegressor(max_iter=2)).fit(X, y)


@pytest.mark.parametrize(
    ("step", "X", "message"),
    [
        (Step(lambda X: X / 10, lambda X: X * 0.1), ARRAY, r"column 0 .*\(float64 input\): expected"),
        (Step(lambda X: X.clip(None, 3e7), lambda X: X), ARRAY, "expected 30000000.0, got"),
        (
            Step(lambda X: np.where(X == 999.5, 0, X), lambda X: X, marker=999.5),
            ARRAY,
            "expected 0.0, got 999.5",
        ),
        (Step(lambda X: np.log1p(np.abs(X)), lambda X: np.log(1 + np.abs(X))), ARRAY, "float64 input"),
        (Step(lambda X: X.fillna(0), lambda X: X), TABLE, "expected 0.0, got nan\n.*'a': "),
        (Step(lambda X: X.astype(float) * 0.1, lambda X: X * 0.1), ARRAY, r"float32 input.*astype\(float\)"),
        (Step(lambda X: X.to_numpy() * 0.1, lambda X: X * 0.1), TABLE, "a table of float32 and float64"),
        (Step(lambda X: X - X.mean(axis=0), lambda X: X - ARRAY.mean(axis=0)), ARRAY, "differs from its"),
        (
            Step(
                lambda X: X[["a"]].assign(b=X["town"].map(SIZES)),
                sizes=SIZES,
                converted=lambda X: X[["a"]].assign(b=X["town"].map({"Oslo": 0.7, "Lund": 0.1})),
            ),
            TOWNS,
            "expected 0.2, got nan\n.*'town': 'Bath'",
        ),
    ],
)
def test_a_step_is_held_to_its_own_transform(step, X, message):
    with pytest.raises(MismatchError, match=f"(?s)^the converter of Step .*{message}"):
        checking.prepare(import_model(fitted(step, X)))


def test_a_step_deep_in_a_model_is_checked_too():
    columns = make_column_transformer(
        (Step(lambda X: X / 10, lambda X: X * 0.1), ["c"]), remainder="passthrough"
    )
    with pytest.raises(MismatchError, match=r"the step's row is \{'c': "):
        checking.prepare(import_model(fitted(columns, TABLE)))


def test_a_step_may_return_a_sparse_matrix():
    model = make_pipeline(Step(lambda X: csr_matrix(X / 10), lambda X: X * 0.1), Ridge()).fit(ARRAY, y)
    with pytest.raises(MismatchError, match="differs from its `transform`"):
        checking.prepare(import_model(model))


def test_a_step_that_refuses_nan_needs_a_converter_that_does():
    with pytest.raises(MismatchError, match=r"(?s)fails on .* converter of Step: .*X.validate\(\)"):
        checking.prepare(import_model(fitted(Step(check_array, lambda X: X), ARRAY)))
    assert checking.prepare(import_model(fitted(Step(check_array, lambda X: X.validate()), ARRAY))).cases


def test_a_model_is_held_to_its_own_predict(tmp_path):
    class Weighted:
        n_features_in_ = 3

        def predict(self, X):
            return X @ [1.0, 2.0, 3.0] + 0.001

    flatwood.register(Weighted, lambda model, X: {"predict": X @ [1.0, 2.0, 3.0]})
    with pytest.raises(MismatchError, match=r"(?s)differs from .*look first at the converter of Weighted"):
        flatwood.compile(Weighted(), tmp_path / "model.so", python=False)
    assert not list(tmp_path.iterdir())
