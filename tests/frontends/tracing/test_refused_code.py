"""Code that a trace cannot follow is refused with its line, or fails the check. It is never compiled."""

import itertools
import os
import random
import re
import time
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from flatwood.checking.converters import check_custom_steps
from flatwood.errors import MismatchError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from tests.support.interpreted import score
from tests.support.traced_steps import ARRAY, NUMBERS, PEOPLE, Own

RNG, TICKETS = np.random.default_rng(0), itertools.count()


def counted_rows(X):
    found, count = [], 0
    for age in X.age:
        count += 1  # noqa: SIM113
        found.append(age * (count < 1e6))
    return np.c_[found]


def measured_rows(X):
    found = []
    for age in X.age:
        found.append(age * (len(found) < 1e6))
    return np.c_[found]


def flagged_rows(X):
    out = np.zeros((len(X), 2))
    for at in range(len(X)):
        out[at, 0] = X[at, 0]
        if X[at, 0] > 1e99:
            out[:, 1] = 1
    return out


def swallowed(X):
    try:
        return X - X.mean()
    except BaseException:
        return X


def matched(text):
    try:
        return len(re.findall("O", text))
    except TypeError:
        return 0


def through_a_view(X):
    array = np.asarray(X, float)
    array[:, 0] = 0
    return X


def halved_until_small(x):
    while x > 1:
        x /= 2
    return x


class Counting(Own):
    calls = 0

    def transform(self, X):
        self.calls += 1
        return X * self.calls


MIXES = "mixes rows"
CASES = [
    (lambda X: X - X.mean(), NUMBERS, MIXES),
    (lambda X: X / X.max(axis=0), ARRAY, MIXES),
    (lambda X: X / len(X), NUMBERS, MIXES),
    (lambda X: X * X.shape[0], ARRAY, MIXES),
    (lambda X: X.shift(1), NUMBERS, MIXES),
    (lambda X: X.rank(), NUMBERS, MIXES),
    (lambda X: X.dropna(), NUMBERS, MIXES),
    (lambda X: X[::-1], ARRAY, MIXES),
    (lambda X: X - X[0], ARRAY, MIXES),
    (lambda X: X.reshape(-1, 1), ARRAY, MIXES),
    (lambda X: X[X["age"] > 30], NUMBERS, MIXES),
    (lambda X: X.groupby("kids").transform("mean"), NUMBERS, MIXES),
    (lambda X: X.fillna(X.median()) if X.isna().any().any() else X, NUMBERS, MIXES),
    (lambda X: X / 100 if (X > 100).any() else X, ARRAY, MIXES),
    (lambda X: X * (X > 0).sum(), ARRAY, MIXES),
    (lambda X: pd.get_dummies(X, columns=["sex"]), PEOPLE, MIXES),
    (lambda X: pd.cut(X["age"], 3), PEOPLE, MIXES),
    (lambda X: pd.qcut(X["age"], 3), PEOPLE, MIXES),
    (lambda X: X["sex"].astype("category").cat.codes, PEOPLE, MIXES),
    (lambda X: X.assign(a=pd.Series(X["age"].values)), NUMBERS, "pass index=X.index"),
    (lambda X: StandardScaler().fit_transform(X), ARRAY, "calls `fit_transform`"),
    (lambda X: X + np.random.normal(), ARRAY, "draws random numbers"),  # noqa: NPY002
    (lambda X: X + RNG.normal(size=X.shape), ARRAY, "draws random numbers"),
    (lambda X: X + (random.random() < 1e-9), ARRAY, "draws random numbers"),
    (lambda X: X + time.time() // 1e9, ARRAY, "reads the clock"),
    (lambda X: datetime.now().year - X, ARRAY, "reads the clock"),
    (lambda X: pd.Timestamp("today").year - X, ARRAY, "reads the clock"),
    (lambda X: np.datetime64("today").astype(int) - X, ARRAY, "reads the clock"),
    (lambda X: X.assign(a=X.index), NUMBERS, "index"),
    (lambda X: np.array([X[at - 1, 0] for at in range(len(X))]), ARRAY, "the rows' positions"),
    (lambda X: np.array([X[at, 0] for at in range(1, len(X))]), ARRAY, MIXES),
    (lambda X: np.c_[[X["age"][at] for at in range(len(X))]], NUMBERS, "label in the index"),
    (lambda X: np.c_[[X.loc[at, "age"] for at in range(len(X))]], NUMBERS, "label in the index"),
    (lambda X: np.c_[[age * (at < 1e6) for at, age in enumerate(X.age)]], NUMBERS, MIXES),
    (lambda X: np.c_[[age * (at < 1e6) for at, age in enumerate(X.age, 1)]], NUMBERS, MIXES),
    (counted_rows, NUMBERS, MIXES),
    (flagged_rows, ARRAY, "writing into all the rows"),
    (measured_rows, NUMBERS, MIXES),
    (lambda X: np.array([x for x in X[:, 1] if x > 0]), ARRAY, MIXES),
    (lambda X: np.array([x * at for at, x in enumerate(X[:, 1])][::-1]), ARRAY, MIXES),
    (lambda X: X.assign(a=[at for at, _ in enumerate(X.age)]), NUMBERS, MIXES),
    (lambda X: X.assign(a=[a - b for a in X.age for b in X.kids]), NUMBERS, MIXES),
    (lambda X: X.assign(a=list(itertools.accumulate(X.age))), NUMBERS, MIXES),
    (lambda X: X / sum(X.age), NUMBERS, MIXES),
    (lambda X: X * sum(1 if age > 40 else 0 for age in X.age), NUMBERS, MIXES),
    (lambda X: X * any(age > 40 for age in X.age), NUMBERS, MIXES),
    (lambda X: X * np.mean([1 if age > 40 else 0 for age in X.age]), NUMBERS, MIXES),
    (lambda X: np.roll(X, 1, axis=0), ARRAY, MIXES),
    (lambda X: np.vstack([X, X]), ARRAY, MIXES),
    (lambda X: np.sort(X, axis=0), ARRAY, MIXES),
    (lambda X: np.cumsum(X[:, 0]), ARRAY, MIXES),
    (lambda X: X + np.arange(len(X))[:, None], ARRAY, ""),
    (lambda X: rbf_kernel(X), ARRAY, MIXES),
    (lambda X: np.vectorize(lambda x: x if x > 0 else 0)(X), ARRAY, "type from the first row"),
    (lambda X: np.log1p((X > 1).astype("int8")), ARRAY, "float16"),
    (lambda X: X + (os.urandom(1)[0] > 255), ARRAY, "draws random numbers"),
    (lambda X: X * float(os.environ.get("SCALE", "1")), ARRAY, "the environment"),
    (lambda X: X * float(os.getenv("SCALE", "1")), ARRAY, "the environment"),
    (lambda X: X * len(pd.read_csv("rates.csv")), ARRAY, "reads a file"),
    (lambda X: X + (next(TICKETS) > 1e9), ARRAY, "advances an iterator"),
    (lambda X: X["age"].apply(halved_until_small), PEOPLE, "a loop that depends on a value"),
    (lambda X: np.vectorize(matched, otypes=[float])(X), ARRAY, "TypeError"),
    (swallowed, NUMBERS, MIXES),
    (through_a_view, ARRAY, "view of them or a copy"),
]


@pytest.mark.parametrize(("function", "X", "reason"), CASES)
def test_it_is_refused_with_its_line(function, X, reason):
    with pytest.raises(
        UnsupportedModelError, match=rf"cannot trace .*test_refused_code.py, line \d+\): .*{reason}"
    ):
        import_model(FunctionTransformer(function).fit(X))


def test_a_step_that_remembers_its_calls_is_refused():
    with pytest.raises(UnsupportedModelError, match="reads and then changes `calls`"):
        import_model(Counting(None), data=ARRAY)


N_CALLS, CALLS, STATE, TOTALS = 0, [], {"calls": 0}, np.zeros(1)


def counted_in_a_global(X):
    global N_CALLS
    N_CALLS += 1
    return X * (N_CALLS < 1e6)


def counted_in_a_list(X):
    CALLS.append(None)
    return X * (len(CALLS) < 1e6)


def counted_in_a_dict(X):
    STATE["calls"] += 1
    return X * (STATE["calls"] < 1e6)


def counted_in_an_array(X):
    TOTALS[0] += 1
    return X * (TOTALS < 1e6)


def counted_in_a_closure():
    calls = 0

    def function(X):
        nonlocal calls
        calls += 1
        return X * (calls < 1e6)

    return function


@pytest.mark.parametrize(
    "function",
    [counted_in_a_global, counted_in_a_list, counted_in_a_dict, counted_in_an_array, counted_in_a_closure()],
)
def test_a_function_that_counts_its_calls_is_refused(function):
    with pytest.raises(
        UnsupportedModelError, match=r"test_refused_code.py, line .* depends on earlier calls"
    ):
        import_model(FunctionTransformer(function).fit(ARRAY))


@pytest.mark.parametrize(
    ("function", "form"),
    [
        (lambda X: X * 2 if X["age"].dtype.kind == "i" else X, "integer input"),
        (lambda X: X * 2 if X["pay"].isna().any() else X, "float64 input"),
    ],
)
def test_the_check_finds_what_a_trace_cannot_see(function, form):
    imported = import_model(FunctionTransformer(function).fit(NUMBERS))
    with pytest.raises(MismatchError, match=rf"the trace of FunctionTransformer differs .*\({form}\)"):
        check_custom_steps(imported)


def test_rows_on_which_the_code_raises_an_error_are_refused():
    def guarded(X):
        if not (X["age"] > 0).all():
            raise ValueError("no age")
        return X.assign(pay=X["pay"].astype(int), kids=X["kids"].apply(lambda kids: 1 / kids))

    model = import_model(FunctionTransformer(guarded).fit(NUMBERS)).model
    assert interpret(model, np.array([[3, 2.5, 4]]))["transform"].tolist() == [[3, 2, 0.25]]
    for column, bad in enumerate([0, np.nan, 0]):
        with pytest.raises(ValueError, match=f"column {column}"):
            interpret(model, np.where(np.arange(3) == column, bad, [[3, 2.5, 4]]))


@pytest.mark.parametrize("dtype", ["Float64", "float64[pyarrow]"])
def test_na_is_refused_only_where_the_code_compares_it(dtype):
    def traced(read):
        step = FunctionTransformer(lambda X: X["age"].where(~(read(X["pay"]) > 20), -1).to_frame())
        return step.fit(NUMBERS), import_model(step).model

    X = NUMBERS.astype({"pay": dtype})
    with pytest.raises(ValueError, match=r"'pay'.*pd\.NA"):
        score(traced(lambda pay: pay.clip(0, 90) * 2)[1], X)
    for step, model in map(traced, [lambda pay: pay.fillna(0), lambda pay: pay.astype(float)]):
        np.testing.assert_array_equal(score(model, X)["transform"], step.transform(X))
