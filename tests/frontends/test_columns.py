"""Columns compute as NumPy's arrays and pandas' tables do, in each float type."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import flatwood
from flatwood.checking.converters import check_custom_steps
from flatwood.errors import ModelError
from flatwood.frontends import import_model
from tests.support.custom_steps import ARRAY, TABLE, TOWNS, Step, y

pytestmark = pytest.mark.slow

EACH = np.array([0.1, 0.7, 1.3])


def in_place(X):
    X = X * 1.0
    X -= EACH
    return X


ON_BOTH = {
    "Python numbers": lambda X: (0.1 - X * 3) / 0.7,
    "float64 array": lambda X: X * EACH + 0.1,
    "float32 array": lambda X: X / EACH.astype(np.float32),
    "NumPy scalar": lambda X: X * np.float64(0.1),
    "functions": lambda X: np.sqrt(np.abs(-X)) + X**2 + np.square(np.trunc(X)),
    "where": lambda X: np.where((X > 0.1) & ~(X >= 7.7) | np.isnan(X), 0.3, X),
    "flags": lambda X: (X != 1).astype(int) * 2 + (X <= 0.1) * 0.1 + (X < 0),
    "flags added": lambda X: ((X > 0) + (X > 1)) * 1.0,
    "rounding": lambda X: np.round(X, 1) + X // 3 + np.floor(X) % 2,
    "astype": lambda X: (X.astype(float) * 0.1).astype(np.float32) * 0.1,
    "within a bound": lambda X: np.log1p(np.abs(X)) * np.exp(-(X**2)) + np.log(X) - np.abs(X) ** 1.5,
    "hstack": lambda X: np.hstack([X, X * 0.1]),
}
ON_ARRAYS = {
    "extremes": lambda X: np.maximum(X, 0.1) + np.minimum(0.3, X) + np.maximum(X, X * 0.1),
    "clip": lambda X: np.clip(X, -EACH, EACH) + X.clip(0.1, None),
    "positions": lambda X: np.column_stack([X[:, 0] / X[:, -1], X[:, 1:] * 0.1, X[:, [True, False, True]]]),
    "NaN as an end": lambda X: np.maximum(X, [np.nan, 0, 1]) + np.fmin(X, 0.5),
    "broadcast": lambda X: X / X[:, [1]],
    "in place": in_place,
}
ON_TABLES = {
    "assign": lambda X: X.assign(ratio=X["a"] / X["b"], a=X["a"] * 0.1)[["ratio", "c", "a"]],
    "fillna": lambda X: X.fillna(0.5).assign(b=X["b"].fillna(X["a"] * 0.5)),
    "to_numpy": lambda X: X.to_numpy() * 0.1,
    "series": lambda X: X - pd.Series(EACH, ["a", "b", "c"]),
    "numbers looked up": lambda X: X.assign(a=X["a"].map({1: 0.1, 2: 0.2})),
}
CASES = [pytest.param(f, ARRAY, id=f"array, {name}") for name, f in (ON_BOTH | ON_ARRAYS).items()]
CASES += [pytest.param(f, TABLE, id=f"table, {name}") for name, f in (ON_BOTH | ON_TABLES).items()]


def trees():
    return HistGradientBoostingRegressor(max_iter=3)


@pytest.mark.parametrize(("function", "X"), CASES)
def test_the_same_code_gives_the_same_features(function, X):
    calls = []
    step = Step(lambda rows: calls.append(result := function(rows)) or result, function)
    imported = import_model(make_pipeline(step, DecisionTreeRegressor(max_depth=2)).fit(X, y))
    calls.clear()
    check_custom_steps(imported)
    assert len(calls) >= 6  # in float64 and float32: ordinary, infinite and missing values


def test_a_step_on_a_table_with_texts(compiled):
    sizes = {"Oslo": 0.7, "Lund": 0.1}

    def add_size(X):
        return X.assign(size=X["town"].map(sizes) * X["a"], is_bath=(X["town"] == "Bath") * 1.0)

    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["town"]),
        (make_pipeline(SimpleImputer(), StandardScaler()), ["size", "is_bath", "b"]),
    )
    model = make_pipeline(Step(add_size), columns, trees()).fit(TOWNS, y)
    predictor = compiled(model)
    for table in TOWNS, TOWNS.astype({"a": "float32"}):
        np.testing.assert_array_equal(predictor.predict(table), model.predict(table))
    np.testing.assert_array_equal(predictor.predict(TOWNS.drop(columns="c")), model.predict(TOWNS))


def test_steps_inside_a_column_transformer_and_around_another_step(compiled):
    scaler = StandardScaler().fit(TABLE[["a"]])
    around = Step(lambda X: scaler.transform(X) * 0.1, lambda X: X.transform_with(scaler) * 0.1)
    columns = make_column_transformer(
        (Step(lambda X: X.assign(ratio=X["c"] / (np.abs(X["b"]) + 0.1)), records=False), ["b", "c"]),
        (around, ["a"]),
    )
    model = make_pipeline(columns, StandardScaler(), DecisionTreeRegressor(max_depth=5)).fit(TABLE, y)
    predictor = compiled(model)
    for table in TABLE, TABLE.astype("float32"), TABLE.astype({"c": "float32"}):
        np.testing.assert_array_equal(predictor.predict(table), model.predict(table))


@pytest.mark.parametrize("X", [ARRAY, TABLE])
def test_a_first_step_that_records_nothing_takes_the_next_step_s_columns(X):
    schema = import_model(make_pipeline(Step(np.abs, records=False), Ridge()).fit(X, y)).model.schema
    assert (schema.n_inputs, schema.names) == (3, ("a", "b", "c") if X is TABLE else None)


@pytest.mark.parametrize("model", [trees(), Ridge()])
def test_a_logarithm_is_compiled_within_its_bound(model, compiled):
    model = make_pipeline(Step(lambda X: np.log1p(np.abs(X))), model).fit(ARRAY, y)
    rows = ARRAY + 0.01  # off the thresholds
    np.testing.assert_allclose(compiled(model).predict(rows), model.predict(rows), atol=1e-12)


def test_such_a_step_still_rounds_each_column_of_a_table_in_its_own_type(compiled):
    model = make_pipeline(Step(lambda X: X * 0.1, records=False), Ridge()).fit(TABLE, y)
    mixed = TABLE.astype({"a": "float32"})
    np.testing.assert_allclose(compiled(model).predict(mixed), model.predict(mixed), rtol=0, atol=1e-13)


class Logit(ClassifierMixin, BaseEstimator):
    def fit(self, X, labels):
        fitted = LogisticRegression().fit(X, labels)
        self.weights_, self.classes_, self.n_features_in_ = fitted.coef_[0], fitted.classes_, X.shape[1]
        return self

    def decision_function(self, X):
        return X @ self.weights_ + 0.5

    def predict_proba(self, X):
        chance = 1 / (1 + np.exp(-self.decision_function(X)))
        return np.column_stack([1 - chance, chance])

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


@flatwood.register(Logit)
def convert_logit(model, X):
    score = model.decision_function(X)
    return {"decision_function": score, "predict_proba": model.predict_proba(X), "predict": score > 0}


def test_a_linear_classifier_alone_and_in_an_ensemble(compiled):
    labels = np.where(y > 1, "high", "low")
    voting = VotingClassifier([("own", Logit()), ("other", LogisticRegression())], voting="soft")
    for model in Logit().fit(ARRAY, labels), voting.fit(ARRAY, labels):
        predictor = compiled(model)
        np.testing.assert_array_equal(predictor.predict(ARRAY), model.predict(ARRAY))
        np.testing.assert_allclose(predictor.predict_proba(ARRAY), model.predict_proba(ARRAY), atol=1e-14)


class Stumps:
    """One split for each column, and then a model of scikit-learn's."""

    n_features_in_, inner = 3, DecisionTreeRegressor(max_depth=2).fit(ARRAY, y)

    def predict(self, X):
        X = X.astype(float)
        return sum(np.where(X[:, i] > EACH[i], 0.1 * i, -1.0) for i in range(3)) * self.inner.predict(X)


def test_a_model_of_trees_that_is_no_estimator(compiled):
    @flatwood.register(Stumps)
    def convert(model, X):
        nodes = (
            [[1, -1, -1], [2, -1, -1], [i] * 3, [EACH[i]] * 3, [0] * 3, [0, -1, 0.1 * i]] for i in range(3)
        )
        stumps = [flatwood.Tree(*map(np.array, each)) for each in nodes]
        return {"predict": X.forest(stumps) * X.predict_with(model.inner)["predict"]}

    np.testing.assert_array_equal(compiled(Stumps()).predict(ARRAY), Stumps().predict(ARRAY))


@pytest.mark.parametrize(
    ("converted", "message"),
    [
        (lambda X: np.spacing(X), "np.spacing is not supported"),
        (lambda X: X - np.mean(X), "np.mean is not supported"),
        (lambda X: np.add.reduce(X), "only as a plain call"),
        (lambda X: np.concatenate([X, X]), "rows cannot be joined"),
        (lambda X: np.asarray(X), r"write X.to_numpy\(\)"),
        (lambda X: X if X[:, 0] > 0 else -X, "cannot branch"),
        (lambda X: X[0], "expected names of columns"),
        (lambda X: X["a"], "have no names here"),
        (lambda X: X * [1, 2], r"operands of one width, or of width 1, got \[2, 3\]"),
        (lambda X: X * np.ones((3, 1)), "expected a number, or one for each column"),
        (lambda X: X & X, "only on the results of comparisons"),
        (lambda X: X.astype(int), r"astype\(int64\) is not supported"),
        (lambda X: X.mean(), "Columns have no reductions"),
    ],
)
def test_what_cannot_be_recorded_is_refused_with_its_line(converted, message):
    model = make_pipeline(Step(np.abs, converted), Ridge()).fit(ARRAY, y)
    place = r"^Pipeline step 1 \('step'\): in the converter of Step \(.*custom_steps.py, line \d+\): "
    with pytest.raises(ModelError, match=f"{place}.*{message}"):
        import_model(model)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([Step(np.abs, lambda X: {"predict": X})], "expected it to return Columns"),
        ([Step(lambda X: X[:, :2], records=False)], r"set `self.n_features_in_"),
        ([Step(lambda X: np.hstack([X, X]), records=False)], r"set `self.n_features_in_"),
        ([OneHotEncoder(), Step(abs)], "given a sparse matrix; make that dense"),
    ],
)
def test_a_step_out_of_its_place_is_refused(steps, message):
    with pytest.raises(ModelError, match=message):
        import_model(make_pipeline(*steps, Ridge()).fit(ARRAY, y))


def test_a_column_that_is_looked_up_as_numbers_and_then_as_texts_is_refused():
    step = Step(lambda X: X.assign(a=X["town"].map({1: 2.0}), town=X["town"].map({"Oslo": 1.0})))
    with pytest.raises(ModelError, match="read column 'town' in different ways"):
        import_model(make_pipeline(step, trees()).fit(TOWNS.assign(town=[1, "Oslo"] * 60), y))
