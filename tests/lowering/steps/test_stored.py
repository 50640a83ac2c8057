"""Steps that run on the stored entries of wide sparse rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from flatwood.frontends import import_model
from flatwood.ir import Builder
from flatwood.lowering import lower
from flatwood.lowering.steps.stored import FEWEST_COLUMNS
from flatwood.passes import optimise
from tests.support.native import BATCH_SIZES, build_unchecked
from tests.support.random_models import finish

rng = np.random.default_rng(0)
X = sparse.csr_matrix(rng.normal(size=(120, FEWEST_COLUMNS)) * (rng.random((120, FEWEST_COLUMNS)) < 0.05))
X = sparse.vstack([X, sparse.csr_matrix((1, FEWEST_COLUMNS))], "csr")
TARGETS = rng.normal(size=(121, 3))


def takes_entries(model):
    return lower(optimise(model), "auto").kernels[0].columns.stored is not None


@pytest.mark.parametrize(
    "step", [*map(Normalizer, ["l1", "l2", "max"]), MaxAbsScaler(), StandardScaler(with_mean=False)]
)
def test_steps_that_keep_zeros_take_the_entries(step):
    assert takes_entries(import_model(make_pipeline(step, Ridge()).fit(X, TARGETS)).model)


@pytest.mark.parametrize(
    "change",
    [
        lambda b: b.apply("add", b.inputs, 1.0),
        lambda b: b.apply("divide", b.inputs, 0.0),
        lambda b: b.apply("multiply", b.inputs, b.inputs[::-1]),
        lambda b: b.apply("divide", b.inputs, b.project(b.inputs, np.ones((FEWEST_COLUMNS, 1)), None)),
        lambda b: b.apply(
            "divide", b.inputs, b.apply("replace_between", b.reduce("max", b.inputs), 0.0, 0.0, 1.0)
        ),
    ],
    ids=[
        "shift",
        "zero divisor",
        "another column",
        "a total that may be zero",
        "a maximum that may be absent",
    ],
)
def test_steps_that_need_the_absent_entries_do_not(change):
    builder = Builder(FEWEST_COLUMNS)
    assert not takes_entries(
        finish(builder, builder.linear(change(builder), np.ones((FEWEST_COLUMNS, 1)), np.zeros(1)))
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "targets"),
    [
        ((MaxAbsScaler(), Normalizer(), Ridge()), TARGETS),
        (
            (
                Normalizer("l1"),
                SelectKBest(f_regression, k=300),
                Normalizer("max"),
                DecisionTreeRegressor(random_state=0),
            ),
            TARGETS[:, 0],
        ),
    ],
    ids=["linear", "tree"],
)
def test_the_answers_and_refusals_are_the_librarys(steps, targets, tmp_path, monkeypatch):
    source = make_pipeline(*steps).fit(X, targets)
    model = import_model(source).model
    assert takes_entries(model)
    damaged = X.copy()
    damaged.data[X.indptr[70]] = np.inf
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        for rows in X, X.astype(np.float32):
            whole = predictor.predict(rows)
            assert_allclose(whole, source.predict(rows), rtol=0, atol=1e-14)
            for size in BATCH_SIZES:
                assert_array_equal(predictor.predict(rows[-size:]), whole[-size:])
        assert_allclose(predictor.predict(X.toarray()), source.predict(X.toarray()), rtol=0, atol=1e-14)
        with pytest.raises(ValueError, match=f"row 70, column {X.indices[X.indptr[70]]}"):
            predictor.predict(damaged)
