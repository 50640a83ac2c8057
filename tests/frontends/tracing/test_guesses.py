"""What a model does not record of its input is guessed rightly, or the build asks for data."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from flatwood import checking
from flatwood.errors import ModelError
from flatwood.frontends import import_model
from tests.support.interpreted import score
from tests.support.traced_steps import ARRAY, NUMBERS, PEOPLE, Own, assert_agrees, y


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.c_[X.mean(axis=1), X.std(axis=1)],
        lambda X: np.c_[X[:, 0], X[:, -1]],
        lambda X: np.c_[X[:, :2], X[:, :2] ** 2],
    ],
)
def test_a_width_that_nothing_shows_needs_data(function):
    model = make_pipeline(Own(function), Ridge()).fit(ARRAY, y)
    with pytest.raises(ModelError, match="pass some of its rows as data="):
        import_model(model)
    assert_agrees(model, ARRAY, data=ARRAY)


def test_code_that_picks_each_column_is_taken_to_have_no_others():
    model = make_pipeline(Own(lambda X: X[:, [2, 0, 1]]), Ridge()).fit(ARRAY, y)
    assert "just those that its code reads" in assert_agrees(model, ARRAY).notes[0]


@pytest.mark.parametrize("count", [lambda X: X.shape[1], lambda X: len(X.columns) - 1])
def test_the_number_of_columns_that_are_never_read_needs_data(count):
    model = make_pipeline(Own(lambda X: X[["age", "kids"]] / count(X)), Ridge()).fit(NUMBERS, y)
    with pytest.raises(ModelError, match="pass some of its rows as data="):
        import_model(model)
    assert_agrees(model, NUMBERS, data=NUMBERS)


WORDS = {"f": 1, "m": 0, "Oslo": 1, "Lund": 2, "Bath": 3}
WORDY = PEOPLE.fillna({"pay": 0, "town": "Oslo"})


@pytest.mark.parametrize("data", [None, WORDY], ids=["guessed", "data"])
@pytest.mark.parametrize(
    ("function", "encoded"),
    [
        (lambda X: X.replace({"f": 1, "m": 0}).replace(WORDS), []),
        (lambda X: X.fillna(0).replace(WORDS), []),
        (lambda X: X.replace(WORDS).assign(gaps=X.isna().sum(axis=1)), []),
        (lambda X: X.replace({"f": 1, "m": 0}), ["town"]),
    ],
)
def test_words_are_replaced_in_a_whole_table(function, encoded, data):
    encoder = make_column_transformer((OneHotEncoder(), encoded), remainder="passthrough")
    model = make_pipeline(Own(function), encoder, Ridge()).fit(WORDY, y)
    checking.prepare(imported := import_model(model, data=data, prefers_derived=True))
    np.testing.assert_allclose(score(imported.model, WORDY)["predict"].ravel(), model.predict(WORDY))


def test_words_that_are_swapped_and_then_replaced_need_data():
    model = make_pipeline(Own(lambda X: X.replace("Bath", "Lund").replace(WORDS)), Ridge()).fit(WORDY, y)
    with pytest.raises(ModelError, match="which columns hold texts"):
        import_model(model, prefers_derived=True)
    assert_agrees(model, WORDY, data=WORDY)
