"""Loops over the rows, and functions of a whole row or of one value, give the same features when traced."""

import math
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from flatwood.frontends import import_model
from flatwood_runtime import InputError
from tests.support.interpreted import score
from tests.support.traced_steps import ARRAY, NUMBERS, PEOPLE, assert_agrees

CODES = {"f": 1, "m": 2}
COUNTS = Counter(PEOPLE["sex"])
USUAL = PEOPLE.groupby(["sex", "kids"])["age"].median().to_dict()
COMMON = {name: PEOPLE[name].value_counts().index[:1] for name in ("sex", "town")}


def appended(X):
    bands = []
    for age, kids in zip(X["age"], X["kids"], strict=True):
        if age < 30:
            bands.append(0)
        elif kids:
            bands.append(age / kids)
        else:
            bands.append(-1)
    return pd.DataFrame({"band": bands}, index=X.index)


def changed_row(row):
    row["each"] = row["age"] / (row["kids"] + 1)
    if pd.isna(row["pay"]):
        row["pay"] = row[["age", "kids"]].mean()
    return row


def closures_in_a_loop(X):
    found = {}
    for name, common in COMMON.items():
        found[name] = X[name].apply(lambda each: each in common)  # noqa: B023
    return pd.DataFrame(found)


def by_number(X):
    X, out = X.copy(), np.zeros((len(X), 3))
    for i in range(X.shape[0]):
        if X[i, 1] < 0:
            X[i, 1] = 1 - X[i, 1]
        elif X[i][1] > 1:
            out[i] = X[i] * 2
            continue
        for j in range(2):
            out[i, j] += X[i, j] + X[i].max()
    return np.c_[X, out]


def enumerated(X):
    out = np.empty(len(X), int)
    for at, (age, kids) in enumerate(zip(X.age, X.kids, strict=True)):
        out[at] = age / kids if kids else X["age"].iloc[at]
    return X.assign(each=out)


def by_label(X):
    X = X.reset_index(drop=True).assign(old=0.0)
    for i in range(len(X)):
        if X["age"][i] > 60 and X.loc[i, "sex"] == "f":
            X.at[i, "old"] = 1.5
    return X[["old", "kids"]]


CASES = {
    "by number": (by_number, ARRAY),
    "enumerated": (enumerated, NUMBERS),
    "by label": (by_label, PEOPLE),
    "by position": (lambda X: np.c_[[X.iloc[i]["age"] + X.iloc[i, 2] for i in range(len(X))]], NUMBERS),
    "a list": (lambda X: np.c_[[round(pay / 3, 1) for pay in X.pay.tolist()]], NUMBERS),
    "lists": (lambda X: np.array([[row[0] * row[1]] for row in X.tolist()]), ARRAY),
    "integers by zero": (lambda X: np.array([[row[0] // row[2]] for row in X]), ARRAY),
    "constants": (lambda X: X.assign(old=[1 if age > 60 else 0 for age in X.age]), NUMBERS),
    "appended": (appended, NUMBERS),
    "two loops": (lambda X: np.c_[[CODES[s] for s in X.sex], [COUNTS[s] for s in X.sex]], PEOPLE),
    "tuples": (lambda X: np.array([[row.age, float(row.sex == "f")] for row in X.itertuples()]), PEOPLE),
    "unpacked": (lambda X: np.array([(a + k, p) for a, p, k in X.itertuples(index=False)]), NUMBERS),
    "dicts": (lambda X: pd.DataFrame([{"a": max(row["age"], 40)} for _, row in X.iterrows()]), PEOPLE),
    "records": (lambda X: np.array([[each["kids"] * 2] for each in X.to_dict("records")]), PEOPLE),
    "an array's rows": (lambda X: np.array([[row[0] * row[1], row.mean(), sum(row)] for row in X]), ARRAY),
    "along an axis": (lambda X: np.apply_along_axis(lambda row: row / np.max(abs(row)), 1, X), ARRAY),
    "a changed row": (lambda X: X.apply(changed_row, axis=1), NUMBERS),
    "a series": (lambda X: X.apply(lambda row: pd.Series({"a": row.age, "b": row.pay}), axis=1), NUMBERS),
    "expanded": (lambda X: X.apply(lambda row: (row.age, row.kids), axis=1, result_type="expand"), NUMBERS),
    "two keys": (lambda X: X.apply(lambda row: USUAL.get((row.sex, row.kids), 0), axis=1).to_frame(), PEOPLE),
    "closures": (closures_in_a_loop, PEOPLE),
    "vectorized": (lambda X: np.vectorize(lambda x: 0 if x < 0 else 1 if x < 2 else 2)(X), ARRAY),
    "math": (lambda X: X.map(lambda x: math.atan2(math.radians(x), 2) + math.log(abs(x) + 1, 3)), NUMBERS),
    "a class": (lambda X: X["age"].apply(int).to_frame(), NUMBERS),
}


@pytest.mark.parametrize(("function", "X"), CASES.values(), ids=CASES)
def test_it_agrees(function, X):
    assert_agrees(FunctionTransformer(function).fit(X), X, "transform")


def test_rows_on_which_a_turn_fails_are_refused():
    step = FunctionTransformer(lambda X: np.c_[[a / k for a, k in zip(X.age, X.kids, strict=True)]])
    model = import_model(step.fit(NUMBERS)).model
    assert score(model, np.array([[30.0, 0, 2]]))["transform"].tolist() == [[15]]
    with pytest.raises(ValueError, match="row 0"):
        score(model, np.array([[30.0, 0, 0]]))


@pytest.mark.parametrize("digits", [1, 2, 5])
def test_python_s_round_breaks_ties_by_the_exact_value(digits):
    X = pd.DataFrame({"x": [*((np.arange(-999, 999) + 0.5) / 10**digits), 1e15 + 0.25, 1e300, np.nan]})
    step = FunctionTransformer(lambda X: X.map(lambda x: round(x, digits))).fit(X)
    assert not step.transform(X).equals(X.round(digits))
    np.testing.assert_array_equal(score(import_model(step).model, X)["transform"], step.transform(X))


def test_none_is_not_taken_for_nan_where_the_code_tells_them_apart():
    step = FunctionTransformer(lambda X: X["town"].apply(lambda x: "Oslo" if x is None else x).to_frame())
    model = make_pipeline(step, OneHotEncoder(sparse_output=False)).fit(PEOPLE[["town"]])
    imported = assert_agrees(model, PEOPLE[["town"]], "transform")
    with pytest.raises(ValueError, match="row 1"):
        score(imported.model, pd.DataFrame({"town": ["Lund", None]}, dtype=object))


def test_a_row_is_known_to_hold_texts_that_only_a_later_step_reads():
    step = FunctionTransformer(lambda X: X.assign(pay=X.apply(lambda row: row["pay"] / 7, axis=1)))
    columns = make_column_transformer((OneHotEncoder(), ["sex"]), ("passthrough", ["pay"]))
    assert_agrees(make_pipeline(step, columns).fit(PEOPLE), PEOPLE, "transform")


def test_python_s_integers_wrap_around_as_those_of_a_table():
    model = import_model(FunctionTransformer(lambda X: X[["age"]] * X[["age"]]).fit(NUMBERS)).model
    for rows in [{"age": 2**40, "pay": 1.0, "kids": 1}], {"age": [2**40], "pay": [1.0], "kids": [1]}:
        with pytest.raises(InputError, match=r"would get 0 from np\.multiply in int64"):
            score(model, rows)
