"""A row whose feature is within its bound of a threshold may take either branch, and no other row may."""

from copy import deepcopy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import flatwood
from flatwood import checking
from flatwood.checking.comparison import Comparison
from flatwood.checking.rows.cases import Case
from flatwood.checking.tolerance.branches import score_range
from flatwood.errors import MismatchError
from flatwood.frontends import import_model
from flatwood.ir import Builder, Evaluation, Output, Schema, Source, Tree, interpret
from tests.support.interpreted import Interpreted
from tests.support.sklearn_models import booster

pytestmark = pytest.mark.slow

EPS = np.finfo(float).eps

# How to make a feature of two inputs, and how many eps of it the bound is.
FEATURES = {
    "projection": (lambda builder: builder.project(builder.inputs, np.full((2, 1), 0.3)), 4),
    "log": (lambda builder: builder.apply("log", builder.inputs[:1]), 64),
    "exp": (lambda builder: builder.apply("exp", builder.inputs[:1]), 64),
    "scaled log": (
        lambda builder: builder.apply("divide", builder.apply("log", builder.inputs[:1]), -7.0),
        64,
    ),
    "exact": (lambda builder: builder.apply("sqrt", builder.inputs[:1]), 0),
}
ROW = np.array([[3.0, 5.0]])


def stump(threshold, left, right):
    links = np.array([1, -1, -1]), np.array([2, -1, -1])
    values = np.array([[0.0], [left], [right]])
    return Tree(*links, np.zeros(3, int), np.full(3, threshold), np.zeros(3, bool), values)


def forest_on(feature, trees):
    builder = Builder(2)
    output = Output(builder.forest(FEATURES[feature][0](builder), trees, np.zeros(1), np.float64), True)
    return builder.finish(
        Source("flatwood", "0", "Test"), Schema(2), {"raw_scores": output, "predict": output}
    )


def near(feature, eps):
    """A model that answers 101 for ROW, and whose first threshold lies this far above the feature."""
    model = forest_on(feature, [stump(0.0, 0, 0)])
    value = Evaluation(model, ROW).run(model.columns).read(model.forests[0].reads).item()
    return forest_on(feature, [stump(value + eps * EPS * abs(value), 1, 2), stump(value + 1, 100, 200)])


def compare(model, got, expected):
    comparison = Comparison(model, Case("", ROW, ROW, "", {"raw_scores": np.array([expected], float)}))
    comparison.compare("raw_scores", np.array([got], float), 0, 1, "")
    return comparison.tolerance.is_free.item()


@pytest.mark.parametrize("feature", [name for name in FEATURES if name != "exact"])
def test_either_branch_is_right_within_the_bound_and_the_row_is_counted(feature):
    model = near(feature, FEATURES[feature][1] / 2)
    assert interpret(model, ROW)["raw_scores"] == 101
    assert not compare(model, 101, 101)
    assert compare(model, 101, 102)
    assert compare(model, 102, 101)


@pytest.mark.parametrize("feature", FEATURES)
def test_only_one_branch_is_right_beyond_it(feature):
    model = near(feature, FEATURES[feature][1] * 1.5)
    for other in 102, np.nextafter(101, 102):
        with pytest.raises(MismatchError):
            compare(model, 101, other)


@pytest.mark.parametrize("other", [100.5, 102.001, 201, np.nan, np.inf])
def test_such_a_row_cannot_answer_what_its_leaves_cannot_give(other):
    for answers in (101, other), (other, 101):
        with pytest.raises(MismatchError):
            compare(near("projection", 1), *answers)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(3, max_depth=4, random_state=0),
        booster("lightgbm", "LGBMRegressor", linear_tree=True),
        booster("xgboost", "XGBClassifier"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_the_range_of_a_forest_holds_every_score_of_the_box(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    model = import_model(estimator.fit(X, (X[:, 0] > X[:, 1]) + (X[:, 2] > 0.5) * 1)).model
    forest, radius = model.forests[0], rng.choice([0, 0.2], (300, 1))

    def evaluated(rows):
        return Evaluation(model, rows).run(model.columns).run(model.scorers)

    scores = evaluated(X).read(forest.results)
    (least, greatest), is_forked = score_range(
        forest, *(evaluated(X + s * radius).values for s in (-1, 1)), scores
    )
    for shift in product((-1, -0.3, 0.4, 1), repeat=3):
        moved = evaluated(X + np.array(shift) * radius).read(forest.results)
        assert ((least <= moved) & (moved <= greatest)).all()
    is_point = radius[:, 0] == 0
    assert is_forked.any()
    assert not is_forked[is_point].any()
    assert (least == greatest)[is_point].all()


def rows(kind):
    rng = np.random.default_rng(0)
    if kind == "rank 3":
        return rng.normal(size=(200, 3)) @ rng.normal(size=(3, 10))
    return rng.normal(size=(60, 1025) if kind == "wide" else (200, 40)).astype(
        np.float32 if kind == "float32" else float
    )


def histogram():
    return HistGradientBoostingRegressor(max_iter=4, min_samples_leaf=3)


PIPELINES = {
    "float64 thresholds": ("plain", TruncatedSVD(5, random_state=0), histogram()),
    "always dense": ("plain", StandardScaler(), TruncatedSVD(5, random_state=0), Normalizer(), histogram()),
    "float32 sums": ("float32", TruncatedSVD(5, random_state=0), booster("xgboost", "XGBRegressor")),
    "past the rank": ("rank 3", TruncatedSVD(5, random_state=0), histogram()),
    "long norm": (
        "wide",
        StandardScaler(),
        Normalizer("l1"),
        DecisionTreeRegressor(max_depth=4, random_state=0),
    ),
    "beside a linear model": (
        "plain",
        TruncatedSVD(5, random_state=0),
        VotingRegressor([("trees", histogram()), ("linear", Ridge())]),
    ),
}


def fitted(name):
    kind, *steps = deepcopy(PIPELINES[name])
    X = rows(kind)
    return make_pipeline(*steps).fit(X, X[:, 0] + np.random.default_rng(1).normal(size=len(X))), X


@pytest.mark.parametrize("name", PIPELINES)
def test_dense_rows_pass_the_check_and_a_planted_fault_fails_it(name):
    source, X = fitted(name)
    imported = import_model(source)
    model = imported.model
    assert checking.verify(imported, Interpreted(model), X).data_rows == len(X)

    forest = model.forests[0]
    busiest = np.bincount(forest.find_leaves(Evaluation(model, X).run(model.columns).read)[:, 0]).argmax()
    other_leaf = replace(forest, value=forest.value + 1e-4 * (np.arange(forest.n_nodes) == busiest)[:, None])
    other_root = replace(forest, threshold=np.append(forest.threshold[:1] * 1.5 + 0.1, forest.threshold[1:]))
    for faulty in other_leaf, other_root:
        scorers = tuple(faulty if scorer is forest else scorer for scorer in model.scorers)
        with pytest.raises(MismatchError, match="raw_scores differs"):
            checking.verify(imported, Interpreted(replace(model, scorers=scorers)), X)


def test_a_build_counts_the_rows_that_took_the_other_branch(tmp_path):
    """The components past the rank are rounding errors, which differ between BLAS and the kernel."""
    source, X = fitted("past the rank")
    ours = flatwood.compile(source, tmp_path / "svd.so", python=False, strategy="walk")
    n_other = (ours.predict(X) != source.predict(X)).sum()
    with_rows, without = (checking.verify(source, ours, given).free_rows for given in (X, None))
    assert with_rows - without == n_other > 0
