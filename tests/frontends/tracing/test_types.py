"""Code whose results depend on the types of its values."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from flatwood.checking.converters import check_custom_steps
from flatwood.checking.rows.cases import boundary_cases
from flatwood.checking.rows.drawn import drawn_rows
from flatwood.errors import MismatchError, ModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from tests.support.interpreted import score
from tests.support.traced_steps import NUMBERS, PEOPLE, Own, assert_agrees, y


def imported(function):
    return import_model(FunctionTransformer(function).fit(NUMBERS))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X["pay"] / (X["age"] * X["kids"]),
        lambda X: X["age"] / -X["kids"],
        lambda X: X["age"] / (X["kids"] / 7).astype(int),
    ],
)
def test_an_integer_divisor_is_never_minus_zero(function):
    check_custom_steps(imported(function))


@pytest.mark.parametrize(
    ("function", "age"),
    [
        (lambda X: X["age"].astype("int8") * 2, 64),
        (lambda X: X["age"].astype("int32") * 12 + X["kids"].astype("int32"), 2e8),
        (lambda X: X["age"].astype("uint8") - 20, 19),
        (lambda X: X["age"].astype(int) ** 2, 4e9),
    ],
)
def test_rows_on_which_a_chosen_type_overflows_are_refused(function, age):
    check_custom_steps(found := imported(function))
    row = pd.DataFrame([[63.0, 1, 2]], columns=NUMBERS.columns)
    assert interpret(found.model, row.to_numpy())["transform"].item() == function(row).item()
    with pytest.raises(ValueError, match="column 0"):
        interpret(found.model, np.array([[age, 1, 2]]))


@pytest.mark.parametrize(
    "function",
    [
        lambda X: X["age"].replace(37, 0) if type(X) is pd.DataFrame else X["age"],
        lambda X: X["town"].apply(lambda x: type(x) is str and x == "Oslo"),
    ],
)
def test_type_gives_that_of_the_real_thing(function):
    assert_agrees(FunctionTransformer(function).fit(PEOPLE), PEOPLE, "transform", PEOPLE)


def test_python_s_own_errors_can_be_caught():
    def size(x):
        try:
            return math.log(int(x) - 10)
        except ValueError:
            return -1

    def function(X):
        return X[["age"]].assign(size=X["pay"].apply(size), gap=X["town"].apply(lambda x: str(x) == "nan"))

    step = FunctionTransformer(function).fit(PEOPLE)
    check_custom_steps(import_model(step))
    assert_agrees(FunctionTransformer(lambda X: X["pay"].apply(size)).fit(NUMBERS), NUMBERS, "transform")


@pytest.mark.parametrize(
    "function",
    [lambda x: 1 if int(x / 10) > 3 else 2, lambda x: round(x / 70) or 5],
)
def test_a_branch_on_a_converted_value(function):
    assert_agrees(FunctionTransformer(lambda X: X["age"].apply(function)).fit(NUMBERS), NUMBERS, "transform")


@pytest.mark.parametrize("data", [NUMBERS.to_dict("list"), pa.table(NUMBERS.to_dict("list"))])
def test_any_table_tells_the_order_of_the_columns(data):
    model = make_pipeline(Own(lambda X: X[["kids", "age"]]), StandardScaler()).fit(NUMBERS)
    assert import_model(model, data=data).model.schema.names == ("age", "pay", "kids")


def test_the_check_aims_at_the_constants_of_a_branch_that_was_not_traced():
    found = imported(lambda X: X["age"].apply(lambda x: isinstance(x, int) and x == 437))
    with pytest.raises(MismatchError, match="integer input"):
        check_custom_steps(found)


def encoded_after(function, X):
    return make_pipeline(FunctionTransformer(function), OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(
        X, y
    )


def test_a_computed_number_is_printed_only_as_an_integer():
    def decades(X):
        return X[["age"]] // 10

    with pytest.raises(ModelError, match=r"call astype\(int\) first"):
        import_model(encoded_after(lambda X: decades(X).astype(str), PEOPLE))
    assert_agrees(encoded_after(lambda X: decades(X).astype(int).astype(str), PEOPLE), PEOPLE)


def test_texts_that_are_filled_with_a_number_and_printed_stay_texts():
    model = encoded_after(lambda X: X["town"].astype(object).fillna(0).astype(str).to_frame(), PEOPLE)
    np.testing.assert_allclose(score(import_model(model).model, PEOPLE)["predict"], model.predict(PEOPLE))


def test_the_source_is_checked_without_the_columns_that_it_drops_for_their_type():
    model = make_pipeline(FunctionTransformer(lambda X: X.select_dtypes("number").fillna(0)), Ridge())
    found = assert_agrees(model.fit(PEOPLE, y), PEOPLE)
    assert list(boundary_cases(found))
    assert list(drawn_rows(found))


def test_the_gaps_of_texts_are_counted_beside_a_function_of_each_row():
    def features(X):
        X = X.assign(band=np.where(X["age"] > 40, "old", "young"))
        return pd.concat([X.apply(lambda row: row["age"] + 1, axis=1), X.isna().sum(axis=1)], axis=1)

    assert_agrees(FunctionTransformer(features).fit(PEOPLE), PEOPLE, "transform")


@pytest.mark.parametrize("chosen", [{"include": "number"}, {"exclude": "number"}])
def test_the_gaps_of_columns_of_one_type_are_counted_given_data(chosen):
    step = FunctionTransformer(lambda X: X.select_dtypes(**chosen).isna().sum(axis=1)).fit(PEOPLE)
    assert_agrees(step, PEOPLE, "transform", PEOPLE)


def test_a_step_that_finds_no_texts_asks_for_data():
    step = FunctionTransformer(lambda X: X.select_dtypes(exclude="number").isna().sum(axis=1))
    with pytest.raises(ModelError, match="which columns hold texts; pass some of its rows"):
        import_model(step.fit(PEOPLE))


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (lambda X: np.diff(X, axis=1), bool),
        (lambda X: np.einsum("ij,ij->i", X, X)[:, None], bool),
        (lambda X: np.einsum("ij->i", X)[:, None], np.int8),
    ],
)
def test_input_types_that_numpy_does_not_widen_are_refused(function, dtype):
    X = np.array([[100, 0, 90], [3, 80, 0]])
    model = import_model(FunctionTransformer(function).fit(X)).model
    np.testing.assert_array_equal(score(model, X)["transform"], function(X))
    with pytest.raises(ValueError, match=r"convert .* to int64"):
        score(model, X.astype(dtype))
