"""Users' classes in pipelines: what they hold, what they do not record, and what comes after them."""

import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from numpy import asarray
from scipy.sparse import csr_matrix
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, LabelEncoder, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted, validate_data
from xgboost import Booster, XGBRegressor

import flatwood
from flatwood import checking
from flatwood.data.files import DataFile
from flatwood.data.rows import RowReader
from flatwood.errors import DataError, ModelError
from flatwood.frontends import import_model
from flatwood_runtime import load
from flatwood_runtime.importing import import_copy
from tests.support.runtime_models import import_file
from tests.support.traced_steps import ARRAY, NUMBERS, PEOPLE, Own, assert_agrees, y


class Winsorizer(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.ends_ = np.nanquantile(validate_data(self, X, ensure_all_finite="allow-nan"), [0.1, 0.9], axis=0)
        return self

    def transform(self, X):
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")
        return self._clipped(X, *self.ends)

    @property
    def ends(self):
        return self.ends_

    @staticmethod
    def _clipped(X, low, high):
        import numpy

        return numpy.clip(asarray(X), low, high)

    def get_feature_names_out(self, names=None):
        return self.feature_names_in_


class TableImputer(SimpleImputer):
    def transform(self, X):
        self.last_columns_ = list(X.columns)
        return pd.DataFrame(super().transform(X), columns=X.columns, index=X.index) * 2


class Outer(SelectorMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def _get_support_mask(self):
        return np.array([True, False, True])


class Stacked(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.steps_ = {"sex": OneHotEncoder().fit(X[["sex"]]), "age": Ridge().fit(X[["age"]], y)}
        return self

    def transform(self, X):
        flags = self.steps_["sex"].transform(X[["sex"]]).toarray()
        return np.column_stack([flags, self.steps_["age"].predict(X[["age"]])])


def tree():
    return DecisionTreeRegressor(max_depth=4, random_state=0)


def columns(*texts):
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), [*texts]), remainder="passthrough"
    )


def banded(X):
    bands = pd.cut(X["age"], [0, 30, 50, 200], labels=["young", "middle", "old"], ordered=False)
    town = X["town"].fillna("none").replace("Bath", "Lund")
    return X.assign(band=bands, town=town).astype({"town": "category", "sex": "category"})


def as_categories(X):
    for name in X.select_dtypes(exclude="number"):
        X[name] = X[name].astype("category")
    return X


def as_texts(X):
    return X.assign(town=X["town"].fillna("none"), band=np.where(X["age"] > 40, "old", "young"))


SEXES = LabelEncoder().fit(PEOPLE["sex"])
LIGHTGBM = {"n_estimators": 3, "min_child_samples": 3, "min_data_per_group": 3, "verbose": -1, "n_jobs": 1}
CATBOOST = {"iterations": 3, "depth": 3, "verbose": 0, "allow_writing_files": False, "one_hot_max_size": 9}
MODELS = {
    "validated": ([Winsorizer(), tree()], NUMBERS),
    "set_output": ([Winsorizer().set_output(transform="pandas"), Own(lambda X: X[["pay"]]), tree()], NUMBERS),
    "a subclass": ([TableImputer(), Ridge()], NUMBERS),
    "a selector": ([Outer(), Ridge()], ARRAY),
    "inner steps": ([Stacked(), Ridge()], PEOPLE),
    "a series": (
        [make_column_transformer((Own(lambda s: np.log(s + 1).values.reshape(-1, 1)), "kids")), tree()],
        PEOPLE,
    ),
    "made dense": (
        [
            make_column_transformer((OneHotEncoder(), ["sex"]), sparse_threshold=1),
            Own(lambda X: X.toarray()),
            tree(),
        ],
        PEOPLE,
    ),
    "filled whole": (
        [Own(lambda X: X.fillna({"town": "none"}).fillna(0)), columns("town", "sex"), tree()],
        PEOPLE,
    ),
    "by type": ([Own(lambda X: X.select_dtypes("number")), tree()], NUMBERS),
    "by exact type": ([Own(lambda X: X.select_dtypes(["int64", "float64"])), tree()], NUMBERS),
    "fitted ends": (
        [Own(lambda X: X.fillna(NUMBERS.mean()).clip(upper=NUMBERS.std(), axis=1)), Ridge()],
        NUMBERS,
    ),
    "label encoders": ([Own(lambda X: X[["age"]].assign(sex=SEXES.transform(X["sex"]))), tree()], PEOPLE),
    "a union by type": (
        [
            make_union(
                make_pipeline(Own(lambda X: X.select_dtypes("number")), StandardScaler()),
                make_pipeline(
                    Own(lambda X: X.select_dtypes(exclude="number")), OneHotEncoder(sparse_output=False)
                ),
            ),
            tree(),
        ],
        PEOPLE,
    ),
    "only missing": ([Own(lambda X: X[["town", "pay"]].isna()), tree()], PEOPLE),
    "LightGBM's categories": ([Own(banded), LGBMRegressor(**LIGHTGBM)], PEOPLE),
    "categories by type": ([Own(as_categories), LGBMRegressor(**LIGHTGBM)], PEOPLE),
    "scikit-learn's categories": ([Own(banded), HistGradientBoostingRegressor(max_iter=3)], PEOPLE),
    "XGBoost's categories": (
        [Own(banded), XGBRegressor(n_estimators=3, n_jobs=1, enable_categorical=True)],
        PEOPLE,
    ),
}


@pytest.mark.parametrize(("steps", "X"), MODELS.values(), ids=MODELS)
def test_a_pipeline(steps, X):
    # Before 3.1, XGBoost does not save its categories, and numbers them anew in each batch.
    is_lost = isinstance(steps[-1], XGBRegressor) and not hasattr(Booster, "get_categories")
    with pytest.raises(ModelError, match=r"column '(town|age)'") if is_lost else nullcontext():
        checking.prepare(assert_agrees(make_pipeline(*steps).fit(X, y), X))


@pytest.mark.slow
def test_computed_texts_as_catboost_s_categories(compiled):
    booster = CatBoostRegressor(cat_features=["town", "sex", "band"], **CATBOOST)
    model = make_pipeline(Own(as_texts), booster).fit(PEOPLE, y)
    np.testing.assert_array_equal(compiled(model).predict(PEOPLE), model.predict(PEOPLE))


@pytest.mark.parametrize(
    ("step", "names"),
    [
        (Own(lambda X: X.assign(rate=X.pay / X.age)), ("age", "pay", "kids")),
        (Own(lambda X: X.rename(columns={"pay": "rate"}).drop(columns="age")), ("pay", "kids", "age")),
        (Own(lambda X: pd.concat([X, (X**2).add_suffix("_2")], axis=1)), ("age", "pay", "kids")),
        (Own(lambda X: X.assign(kids=X.kids * 2) if "kids" in X.columns else X), ("age", "pay", "kids")),
        (make_union(Own(lambda X: X[["kids"]]), Own(lambda X: X[["age"]].values)), ("kids", "age")),
    ],
)
def test_the_names_of_the_input_are_found(step, names):
    imported = assert_agrees(make_pipeline(step, tree()).fit(NUMBERS, y), NUMBERS)
    assert imported.model.schema.names == names
    assert imported.model.schema.tables.needs_names


BILLS = {"pay", "kids"}


def total_of(is_bill):
    def transform(X):
        bills = [name for name in X.columns if is_bill(name)]
        return X.assign(total=sum(X[name] for name in bills)).drop(columns=bills)

    return transform


@pytest.mark.parametrize(
    "function",
    [
        total_of(lambda name: name in BILLS),
        total_of(lambda name: name in {"pay", "kids"}),
        total_of(lambda name: name == "pay"),
        lambda X: X.assign(gaps=X.isna().sum(axis=1)).drop(columns="pay", errors="ignore"),
        lambda X: X.assign(total=X.select_dtypes("number").sum(axis=1)),
        lambda X: X[[name for name in X if name not in ("id", "pay")]],
    ],
)
def test_columns_that_are_read_and_then_dropped_are_found(function):
    assert_agrees(make_pipeline(Own(function), tree()).fit(NUMBERS, y), NUMBERS)


def test_a_column_that_the_code_looks_for_may_be_absent():
    def doubled(X):
        for name in X.columns:
            X[name] *= 1 + (name in ("pay", "rent"))
        return X

    assert_agrees(make_pipeline(Own(doubled), tree()).fit(NUMBERS, y), NUMBERS)


def test_names_that_the_first_step_gives_to_an_array_are_in_order():
    step = Own(lambda X: pd.DataFrame(X, columns=["a", "b", "c"])[["c", "a"]])
    schema = assert_agrees(make_pipeline(step, tree()).fit(ARRAY, y), ARRAY).model.schema
    assert not schema.tables.needs_names


@pytest.mark.slow
def test_columns_in_an_unknown_order_are_taken_only_by_name(tmp_path):
    X = NUMBERS.dropna()
    model = make_pipeline(Own(lambda X: X[["kids", "age", "pay"]]), tree()).fit(X, y[: len(X)])
    with pytest.warns(UserWarning, match="takes only tables and dicts"):
        flatwood.compile(model, path := tmp_path / "model.so")
    array, expected = X.to_numpy(), model.predict(X)
    for predictor in load(path), import_copy(path.read_bytes(), "model"):
        for named in X, X.to_dict("records"), X.to_dict("list"), X.to_records():
            np.testing.assert_array_equal(predictor.predict(named), expected)
        assert predictor.predict_one(X.iloc[0].to_dict()) == predictor.predict_one(X.iloc[0]) == expected[0]
        for rows in array, array.tolist(), pd.DataFrame(array), csr_matrix(array):
            with pytest.raises(ValueError, match="expected columns with names"):
                predictor.predict(rows)
        for row in array[0], array[0].tolist(), tuple(array[0].tolist()):
            with pytest.raises(ValueError, match="expected columns with names"):
                predictor.predict_one(row)

    reader = RowReader.load(path)
    X.to_csv(file := tmp_path / "rows.csv", index=False)
    np.testing.assert_array_equal(reader.predictor.predict(next(reader.read(DataFile(file))).X), expected)
    X.to_csv(file, index=False, header=False)
    with pytest.raises(DataError, match="expected a header"):
        next(reader.read(DataFile(file)))
    with pytest.raises(ModelError, match="C takes columns by position"):
        flatwood.compile(model, path, emit_source=tmp_path / "sources")


def test_a_column_whose_type_is_asked_for_is_read():
    step = Own(lambda X: X[["age"]].assign(has_town=X["town"].apply(lambda x: type(x) is not float)))
    model = make_pipeline(step, tree()).fit(PEOPLE, y)
    assert not import_model(model).model.schema.ignored
    assert_agrees(model, PEOPLE, data=PEOPLE)


def test_texts_that_are_found_by_their_type_reach_an_encoder():
    step = Own(lambda X: X[["town"]].map(lambda x: x.lower() if isinstance(x, str) else x))
    imported = import_model(make_pipeline(step, columns("town"), tree()).fit(PEOPLE, y))
    assert imported.model.schema.categories[0].cleanings


@pytest.mark.parametrize(
    "function", [np.abs, lambda X: np.c_[X, X[:, 0] / X[:, 1]], lambda X: np.c_[X, X**2], lambda X: X[:, 1:]]
)
def test_the_width_of_the_input_is_found(function):
    assert (
        assert_agrees(make_pipeline(Own(function), Ridge()).fit(ARRAY, y), ARRAY).model.schema.n_inputs == 3
    )


@pytest.mark.parametrize("function", [lambda X: X.fillna(0).values, lambda X: X.iloc[:, 1:].to_numpy()])
def test_a_table_may_be_read_by_position_alone(function):
    imported = assert_agrees(make_pipeline(Own(function), tree()).fit(NUMBERS, y), NUMBERS)
    assert checking.prepare(imported).model.schema.n_inputs == 3


def test_columns_may_be_treated_and_regrouped_by_their_type():
    def regrouped(X):
        numbers, texts = X.assign(a=X["age"] * 2).select_dtypes("number"), X.select_dtypes(exclude="number")
        return pd.concat([np.sqrt(numbers), texts.fillna("none")], axis=1)

    encoded = make_column_transformer((OneHotEncoder(), ["town", "sex"]), remainder="passthrough")
    assert_agrees(make_pipeline(Own(regrouped), encoded, tree()).fit(PEOPLE, y), PEOPLE)


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X.iloc[:, :2].values,
        lambda X: X.iloc[:, 1:].fillna({"pay": 0}).values,
        lambda X: X.rename(columns=str.upper),
        lambda X: X[["kids"]].assign(first=X.iloc[:, 0]),
        lambda X: X[["kids"]].assign(first=X.values[:, 0]),
        lambda X: X[["kids"]].assign(first=X[X.columns[0]]),
        total_of(lambda name: re.match("p", name)),
        total_of(lambda name: str(name).startswith("p")),
        lambda X: X.assign(gaps=X.isna().sum(axis=1)).select_dtypes("number"),
        lambda X: X[["age"]].assign(total=X[[name for name in X.columns if "a" in name]].sum(axis=1)),
    ],
)
def test_data_tells_what_cannot_be_found(function):
    model = make_pipeline(Own(function), tree()).fit(NUMBERS, y)
    with pytest.raises(
        ModelError, match="does not say which columns it takes; pass some of its rows as data="
    ):
        import_model(model)
    assert not assert_agrees(model, NUMBERS, data=NUMBERS).notes


def test_a_column_that_the_code_only_asks_for_must_be_there():
    step = Own(lambda X: X.drop(columns=["id"] if "id" in X else [])[["age"]] * (1 + ("pay" in X)))
    schema = import_model(make_pipeline(step, tree()).fit(NUMBERS, y)).model.schema
    assert [schema.names[at] for at in schema.ignored] == ["id"]


def test_the_user_s_object_is_left_as_it_is():
    model = make_pipeline(TableImputer(), Ridge()).fit(NUMBERS, y)
    del model[0].last_columns_
    before = pickle.dumps(model)
    checking.prepare(import_model(model))
    assert pickle.dumps(model) == before


def test_threads_can_trace_at_once():
    with ThreadPoolExecutor(4) as pool:
        models = [FunctionTransformer(lambda X, k=k: np.asarray(X) * k).fit(NUMBERS) for k in range(8)]
        for future in [pool.submit(assert_agrees, each, NUMBERS, "transform") for each in models]:
            future.result()


@pytest.mark.slow
def test_columns_of_booleans(compiled):
    X = NUMBERS.assign(owns=NUMBERS["kids"] > 1, works=NUMBERS["age"] < 60)
    step = Own(lambda X: X.assign(rests=~X["works"] & X["owns"], age=X["age"].where(X["owns"], 0)))
    model = make_pipeline(step, tree()).fit(X, y)
    predictor = compiled(model)
    np.testing.assert_array_equal(predictor.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="works"):  # ~1 is -2
        predictor.predict(X.astype({"works": int}))


@pytest.mark.slow
def test_narrow_integers_are_refused_only_where_they_wrap_around(compiled):
    X = NUMBERS.fillna(0)
    step = Own(lambda X: X.assign(product=(X["age"] - 1) * X["kids"]))
    model = make_pipeline(step, Ridge()).fit(X, y)
    predictor = compiled(model)
    for rows in X, X.astype({"age": "int16", "kids": "int8"}):
        np.testing.assert_allclose(predictor.predict(rows), model.predict(rows), rtol=1e-12)
    for rows in X.astype({"age": "int8", "kids": "int8"}), X.astype("int8"):
        with pytest.raises(ValueError, match=r"from np.multiply in int8, and not \d+; convert .* to int64"):
            predictor.predict(rows)
    large = X.assign(age=X["age"] * 10**10, kids=X["kids"] * 10**6)
    np.testing.assert_allclose(predictor.predict(large), model.predict(large), rtol=1e-12)
    with pytest.raises(ValueError, match=r"from np.multiply in int64, .*; convert .* to float64"):
        predictor.predict(large.assign(kids=large["kids"] * 1000))


@pytest.mark.slow
def test_the_integers_of_a_lone_row_are_checked_too(tmp_path):
    step = Own(lambda X: X.assign(cube=X["age"] * X["age"] * X["age"], total=X["pay"] + X["kids"]))
    model = make_pipeline(step, Ridge()).fit(NUMBERS.fillna(0), y)
    path = tmp_path / "model.so"
    for predictor in flatwood.compile(model, path, data=NUMBERS.fillna(0)), import_file(path):
        row = {"age": 40, "pay": 1.5, "kids": 2}
        assert predictor.predict_one(row) == pytest.approx(model.predict(pd.DataFrame([row]))[0], rel=1e-9)
        for change in {"age": 2**22}, {"pay": True, "kids": True}:
            with pytest.raises(ValueError, match="the model's own code would get"):
                predictor.predict_one(row | change)


@pytest.mark.slow
def test_an_array_of_integers_truncates_what_is_stored_in_it(tmp_path):
    def halved(X):
        X[:, 0] = X[:, 0] / 2
        return X

    whole = (ARRAY * 10).astype(int)
    model = make_pipeline(Own(halved), StandardScaler(), Ridge()).fit(whole, y)
    flatwood.compile(model, path := tmp_path / "halved.so")
    module = import_copy(path.read_bytes(), "halved")
    for X in whole, whole.astype(float):
        np.testing.assert_allclose(module.predict(X), model.predict(X), rtol=1e-12)
        np.testing.assert_allclose([*map(module.predict_one, X.tolist())], model.predict(X), rtol=1e-12)


@pytest.mark.slow
def test_integers_in_an_array_must_not_wrap_around(compiled):
    predictor = compiled(FunctionTransformer(np.square).fit(ARRAY))
    assert predictor.transform(np.array([[3, 0, -5]])).tolist() == [[9, 0, 25]]
    with pytest.raises(ValueError, match="square in int64"):
        predictor.transform(np.array([[3, 0, 2**32]]))
