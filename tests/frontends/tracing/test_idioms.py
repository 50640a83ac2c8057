"""Users' NumPy and pandas idioms give the same features when they are traced."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from scipy import special
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils import check_array

from flatwood.checking.converters import check_custom_steps
from flatwood.frontends import import_model
from tests.support.traced_steps import ARRAY, NUMBERS, PEOPLE, Own, assert_agrees

EACH = np.array([0.1, 0.7, 1.3])
SIZES = {"Oslo": 0.7, "Lund": 0.1}
SCALER = StandardScaler().fit(NUMBERS[["age", "pay"]])
TOWNS = pd.DataFrame({"town": ["Oslo", "Lund"], "size": [7, 1], "land": ["no", "se"]})
PAIRS = PEOPLE.groupby(["town", "sex"])["age"].mean().rename("usual").reset_index()
USUAL = PEOPLE.groupby("town")["age"].mean()
DUMMIES = list(pd.get_dummies(PEOPLE))


def written_in_place(X):
    X = X.copy()
    X[:, 0] = np.log1p(X[:, 0])
    first = X[:, 1]
    first *= 0.5
    X[X < 0] = 0
    X[X[:, 2] > 3, 1] = X[X[:, 2] > 3, 2] / 3
    X[:, 1:] -= EACH[1:]
    return X


def filled_in(X):
    out = np.zeros((len(X), 3))
    out[:, 0] = X[:, 0] * X[:, 1]
    np.divide(X[:, 0], X[:, 2], out=out[:, 2], where=X[:, 2] != 0)
    return np.c_[np.ones(X.shape[0]), out]


def unpacked(X):
    a, b, c = np.asarray(X, dtype=float).T
    return np.vstack([a + b, np.hypot(a, c), np.array([b, c]).T[:, 0]]).T


ON_ARRAYS = {
    "ufunc": np.log1p,
    "in place": written_in_place,
    "a new array": filled_in,
    "unpacked": unpacked,
    "reshape": lambda X: np.hstack([X, (X[:, 0] / X[:, 1]).reshape(-1, 1), X[:, -1][:, None]]),
    "powers": lambda X: np.concatenate([X**2, np.abs(X) ** 0.5, X**3, X // 2, X % 3, X // X[:, [2]]], axis=1),
    "round": lambda X: np.c_[np.round(X, 1), X.round(), np.floor(X), np.sign(X), X.astype(int)],
    "select": lambda X: np.select([X < 0, X < 2], [0, X * 2], default=-1),
    "gaps": lambda X: np.c_[np.nan_to_num(X), np.where(np.isnan(X), EACH, X), np.isfinite(X)],
    "along rows": lambda X: np.c_[X.sum(1), X.mean(axis=1), X.std(axis=1), X.max(1), np.nanmin(X, axis=1)],
    "ranks in a row": lambda X: np.c_[
        np.median(X, axis=1), np.nanmedian(X, axis=1), X.argmax(1), X.argmin(1)
    ],
    "Box and Cox": lambda X: np.c_[
        special.boxcox1p(X[:, 0], 0.15), special.boxcox(X[:, 0], 0.3), special.expit(X)
    ],
    "a wide sum": lambda X: np.c_[X, X * 2, X * 3].clip(-9, 9).sum(axis=1, keepdims=True),
    "norms": lambda X: X / np.linalg.norm(X, axis=1, keepdims=True) + (X > 0).sum(axis=1)[:, None],
    "bins": lambda X: np.c_[np.digitize(X[:, 0], [0.5, 1, 2]), np.isin(X[:, 2], [1, 3])],
    "delete": lambda X: np.delete(np.append(X, np.diff(X), axis=1), [1], axis=1),
    "validated": lambda X: (check_array(X, dtype=np.float64) - EACH) / EACH,
    "product": lambda X: X @ np.outer(EACH, [1.0, 2.0]),
    "angles": lambda X: np.stack([np.sin(2 * np.pi * X[:, 2] / 24), np.cos(np.radians(X[:, 1]))], axis=1),
    "flags": lambda X: ((X > 0) + (X > 1)).astype(float),
    "by way of a table": lambda X: pd.DataFrame(X, columns=list("abc")).assign(d=lambda d: d.a * d.b),
}


def assigned(X):
    X = X.copy()
    X["pay"] = X["pay"].fillna(20.1)
    X[["age", "kids"]] = X[["age", "kids"]] * 2
    X.loc[X.age > 100, "kids"] = 0
    X.loc[:, "pay"] = X.loc[:, "pay"] / X.iloc[:, 0]
    X.loc[X["kids"] > 2, "share"] = X.loc[X["kids"] > 2, "pay"] / X.loc[X["kids"] > 2, "kids"]
    X["band"] = "low"
    X.loc[X["pay"] > 0.3, "band"] = "high"
    X["age"] += 1
    X.insert(0, "years", X.pop("age"))
    X.drop("sex", axis=1, inplace=True)
    X.rename(columns={"pay": "rate"}, inplace=True)
    X.fillna({"town": "none", "share": 0}, inplace=True)
    return X


def by_type(X):
    assert isinstance(X, pd.DataFrame)
    X = X.copy()
    for name in X.select_dtypes(include="number").columns:
        X[f"log_{name}"] = np.log1p(X[name])
    for name in X.columns:
        if not pd.api.types.is_numeric_dtype(X[name]):
            X[name] = X[name].fillna("none")
    return X


def guarded(X):
    if (X["age"] < 0).any():
        raise ValueError("negative age")
    if X["pay"].isna().sum() > 0:
        X = X.assign(pay=X["pay"].fillna(0))
    return X


def band(age):
    if age < 30:
        return "young"
    return "middle" if 30 <= age < 60 else "old"


def share(row):
    if pd.isna(row["pay"]) or row.town in {"Oslo", "Bath"}:
        return 0
    return row["pay"] / row["kids"] if row["kids"] else max(row["pay"], 10)


ON_TABLES = {
    "assigned": assigned,
    "by type": by_type,
    "guarded": guarded,
    "chained": lambda X: X.assign(a=lambda d: d.age - 18, b=lambda d: d.a * d.kids).pipe(
        lambda d: d[["b", "sex"]]
    ),
    "a new table": lambda X: pd.DataFrame({"a": X["age"], "b": np.where(X.sex == "f", 1, 0), "c": 1}),
    "concat": lambda X: pd.concat(
        [X.filter(regex="^(a|k)").add_prefix("x_"), X["town"], X.pay.isna()], axis=1
    ),
    "clip": lambda X: X[["age", "pay"]].clip(pd.Series({"age": 20.5, "pay": 3.3}), 70, axis=1),
    "where": lambda X: X.assign(pay=X.pay.where(X.pay < 50, 50), town=X.town.mask(X.age > 50, "far")),
    "map": lambda X: X.assign(
        a=X.town.map(SIZES).fillna(0),
        b=X.town.map(pd.Series(SIZES)),
        c=X.town.map({"Oslo": "no", "Lund": "se"}),
    ),
    "defaults": lambda X: X.assign(a=X.town.map(defaultdict(float, SIZES)), b=X.town.map(SIZES.get)),
    "replace": lambda X: X.assign(
        sex=X.sex.replace({"f": 1, "m": 0}).astype(int),
        town=X.town.replace(["Lund", "Bath"], "other"),
        kids=X.kids.replace(0, np.nan),
    ),
    "whole table": lambda X: X.replace([np.inf, -np.inf], np.nan).replace("Bath", "Lund").round(1),
    "rare": lambda X: X.assign(town=np.where(X["town"].isin(["Oslo", "Lund"]), X["town"], "other")),
    "between": lambda X: X.assign(a=(X.age.between(30, 50) & ~X.pay.gt(20)).astype(int), b=X.age.div(X.kids)),
    "select": lambda X: X.assign(a=np.select([X.age < 30, X.age < 50], ["young", "mid"], "old")),
    "cut": lambda X: X.assign(
        a=pd.cut(X.age, [18, 30, 50, np.inf], labels=["a", "b", "c"], include_lowest=True),
        b=pd.cut(X.pay, [0, 10, 30], labels=False, right=False),
        c=pd.cut(X.age, [0, 40, 100], labels=[1, 2]).astype(float),
        d=pd.cut(X.age, [0, 40, 100]),
        e=pd.cut(X.age, [0, 40, 100]).cat.codes,
    ),
    "codes": lambda X: X.assign(town=pd.Categorical(X.town, categories=["Oslo", "Lund"]).codes),
    "dummies": lambda X: pd.get_dummies(X, columns=["town", "sex"]).reindex(columns=DUMMIES, fill_value=0),
    "dummies by type": lambda X: pd.get_dummies(X, dtype=float).reindex(columns=DUMMIES, fill_value=0),
    "along rows": lambda X: X.assign(
        **{
            name: getattr(X[["age", "pay", "kids"]], name)(axis=1)
            for name in ("sum", "mean", "std", "min", "max", "median")
        },
        gaps=X.isnull().sum(axis=1),
    ),
    "NumPy along rows": lambda X: X.assign(
        a=np.median(X[["age", "pay"]], axis=1),
        b=np.max([X.age, X.pay], axis=0),
        c=np.average(X[["age", "kids"]], axis=1, weights=[0.1, 3]),
    ),
    "merge": lambda X: X.merge(TOWNS, on="town", how="left").merge(PAIRS, on=["town", "sex"], how="left"),
    "eval": lambda X: X.eval("rate = pay / (age + 1)"),
    "inner step": lambda X: X.drop(columns=["age", "pay"]).join(
        pd.DataFrame(SCALER.transform(X[["age", "pay"]]), columns=["a", "p"], index=X.index)
    ),
    "values": lambda X: X[["age", "pay"]].to_numpy() * X["kids"].values.reshape(-1, 1),
    "each column": lambda X: X[["age", "pay"]].apply(lambda s: s * 2).apply(np.sqrt).div(X["age"], axis=0),
    "each value": lambda X: X.assign(
        a=X.age.apply(band),
        b=X.sex.apply(lambda s: 1 if s == "f" else 0),
        c=X.town.map(lambda s: SIZES.get(s, -1)),
        d=X.town.apply(lambda s: s if s in SIZES else "other"),
        e=X.pay.apply(lambda x: math.log(x) if x > 0 else int(x < -5)),
        g=X.town.apply(lambda s: USUAL.get(s, 0) + (USUAL[s] if s in USUAL.index else USUAL.max())),
        f=X.sex.map(lambda s: {"f": 2, "m": 3}.get(s, 0)),
    ),
    "tests in a branch": lambda X: X.assign(a=X.sex.apply(lambda s: 1 if s.endswith("f") else 2)),
    "crosses": lambda X: X.assign(
        a=X.sex + "_" + X.town, b=(X.town.fillna("") + np.where(X.age > 40, "old", "")).map(SIZES)
    ),
    "joins": lambda X: X.assign(
        a=X.sex.str.cat(X.town, sep="/", na_rep="?"), b=X[["town", "sex"]].fillna("").agg("-".join, axis=1)
    ),
    "NumPy's scalars": lambda X: X.assign(
        a=np.where(X.pay < np.float64(20.1), np.float64(20.1), X.pay), b=np.maximum(X.pay, np.float64(0.1))
    ),
    "reflected": lambda X: X.assign(a=X.age.rsub(65), b=X.pay.rdiv(X.age, fill_value=2)),
    "choices": lambda X: X.assign(
        a=X[["age", "pay"]].idxmax(axis=1), b=X.age.case_when([(X.age < 25, 0), (lambda age: age < 50, 1)])
    ),
    "a text for all gaps": lambda X: X[["age", "town"]].fillna("none").assign(age=lambda X: X.age > 30),
    "each row": lambda X: X.assign(a=X.apply(share, axis=1)),
}


def encoder():
    def is_text(X):
        return [name for name in X if not pd.api.types.is_numeric_dtype(X[name])]

    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((one_hot, is_text), remainder="passthrough")


@pytest.mark.parametrize("function", ON_ARRAYS.values(), ids=ON_ARRAYS)
def test_on_an_array(function):
    assert_agrees(FunctionTransformer(function).fit(ARRAY), ARRAY, "transform")


@pytest.mark.parametrize("function", ON_TABLES.values(), ids=ON_TABLES)
def test_on_a_table(function):
    steps = [FunctionTransformer(function), *[encoder()] * hasattr(function(PEOPLE), "iloc")]
    assert_agrees(make_pipeline(*steps).fit(PEOPLE), PEOPLE, "transform")


def test_a_fitted_array_shows_the_width_of_the_input():
    for function in (lambda X: (np.asarray(X) - EACH)[:, :2]), (lambda X: np.asarray(X) @ np.c_[EACH, -EACH]):
        assert_agrees(make_pipeline(Own(function), StandardScaler()).fit(ARRAY), ARRAY, "transform")


def test_a_row_of_numbers_has_their_common_type():
    step = FunctionTransformer(lambda X: X.apply(lambda row: row["pay"] / 7, axis=1))
    assert_agrees(step.fit(NUMBERS), NUMBERS, "transform")


def test_columns_that_are_not_known_yet_can_be_assigned():
    def logged(X):
        X[X.columns] = np.log1p(X[X.columns])
        return X

    assert_agrees(make_pipeline(Own(logged), StandardScaler()).fit(NUMBERS), NUMBERS, "transform")


@pytest.mark.parametrize("counts", [False, True])
def test_the_type_of_a_dropped_column_matters_only_if_an_answer_would_need_its_texts(counts):
    def tidy(X):
        for name in X.select_dtypes(exclude="number"):
            X[name] = X[name].fillna("none")
            X["age"] += (X[name] == "none") if counts else 0
        return X

    model = make_pipeline(Own(tidy), make_column_transformer((StandardScaler(), ["age"]))).fit(PEOPLE)
    schema = import_model(model).model.schema
    assert (schema.names.index("town") in schema.ignored) != counts


def test_an_attribute_names_a_column_that_is_also_quoted():
    step = Own(lambda X: X.assign(low=X.pay.clip(0, 20) / X["pay"], sparse=hasattr(X, "toarray")))
    assert_agrees(make_pipeline(step, StandardScaler()).fit(NUMBERS), NUMBERS, "transform")


def test_a_method_of_texts_may_be_mapped():
    step = Own(lambda X: X.assign(sex=X.sex.map(str.upper), town=X.town.map(str.lower, na_action="ignore")))
    check_custom_steps(imported := import_model(make_pipeline(step, encoder()).fit(PEOPLE)))
    rules = imported.model.schema.categories.values()
    assert {each.method for rule in rules for each in rule.cleanings} == {"upper", "lower"}


def test_a_complaint_of_missing_columns_names_them():
    def checked(X):
        if missing := {"age", "kids"} - set(X.columns):
            raise ValueError(missing)
        return X[["age"]]

    assert_agrees(make_pipeline(Own(checked), StandardScaler()).fit(PEOPLE), PEOPLE, "transform")


def test_columns_that_are_tidied_and_then_dropped_may_hold_anything():
    tidy = FunctionTransformer(lambda X: X.replace({"?": np.nan, 0: np.nan}).fillna({"pay": 1}).round(1))
    model = make_pipeline(tidy, make_column_transformer((StandardScaler(), ["pay"])))
    schema = assert_agrees(model.fit(PEOPLE), PEOPLE, "transform").model.schema
    assert {schema.names[at] for at in schema.ignored} == {*PEOPLE} - {"pay"}


@pytest.mark.slow
def test_categories_may_be_printed_for_catboost(compiled):
    def fitted(X):
        printed = FunctionTransformer(lambda X: X.assign(town=X["town"].fillna("none").astype(str)))
        booster = CatBoostRegressor(3, cat_features=["town"], verbose=0, allow_writing_files=False)
        return make_pipeline(printed, booster).fit(X, X["town"].isin(["Oslo", True]) + X["age"] / 99)

    model = fitted(X := PEOPLE[["age", "town"]])
    np.testing.assert_array_equal(compiled(model).predict(X), model.predict(X))
    # CatBoost would print True as "1", so the column is derived.
    model = fitted(X := X.assign(town=X["town"] == "Oslo"))
    with pytest.warns(UserWarning, match="no C interface"):
        np.testing.assert_array_equal(compiled(model).predict(X), model.predict(X))
