"""The rankers in scikit-learn's searches, cross-validation and pipelines."""

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood.ranking import BaggedBoostingRanker, ForestRanker, LambdaMART, LinearRanker, RankSVM, ndcg
from tests.support.judged import judged_rows

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, Y, QID = judged_rows(n_queries=60)
FOLDS = GroupKFold(3)
PIPELINE = make_pipeline(StandardScaler(), RankSVM())
ROUTES_TO_PIPELINES = pytest.mark.skipif(
    sklearn.__version__.startswith("1.6."), reason="its default scorer routes nothing to a Pipeline"
)
# The better setting comes last, since a search takes the first of equals.
GRIDS = [
    (ForestRanker(n_estimators=8, n_jobs=1), "max_leaf_nodes", [2, 64]),
    (BaggedBoostingRanker(n_bags=2, n_jobs=1), "n_estimators", [2, 16]),
    (LambdaMART(), "n_estimators", [1, 30]),
]


@pytest.fixture(params=[False, True], ids=["plain", "routed"])
def is_routed(request):
    with sklearn.config_context(enable_metadata_routing=request.param):
        yield request.param


@pytest.mark.parametrize(("ranker", "name", "values"), GRIDS, ids=["forest", "bagged", "lambdamart"])
def test_a_search_finds_the_better_setting(ranker, name, values, is_routed):
    search = GridSearchCV(ranker, {name: values}, cv=FOLDS, error_score="raise").fit(
        X, Y, groups=QID, qid=QID
    )
    assert search.best_params_ == {name: values[-1]}
    np.testing.assert_array_equal(interpret(import_model(search).model, X)["predict"], search.predict(X))


def test_a_search_goes_by_the_order_within_queries(is_routed):
    """A feature's level differs by query. Over all pairs of rows, the worse ranker would look better."""
    rng, qid = np.random.default_rng(0), np.arange(3000) // 10
    rows, ease, level = rng.normal(size=(3000, 2)), *rng.normal(size=(2, 300))[:, qid]
    y = np.digitize(rows @ [1, 0.4] + ease, [0, 1, 2])
    rows[:, 0] += 4 * level
    search = GridSearchCV(RankSVM(), {"C": [1e-8, 1]}, cv=FOLDS).fit(rows, y, groups=qid, qid=qid)
    assert search.best_params_ == {"C": 1}


@pytest.mark.parametrize(
    "ranker", [LinearRanker(), RankSVM(), pytest.param(PIPELINE, marks=ROUTES_TO_PIPELINES)]
)
def test_routed_scores_are_the_ndcg_of_held_out_queries(ranker):
    with sklearn.config_context(enable_metadata_routing=True):
        found = cross_val_score(
            ranker, X, Y, cv=FOLDS, params={"groups": QID, "qid": QID}, error_score="raise"
        )
        expected = [
            ndcg(Y[test], clone(ranker).fit(X[train], Y[train], qid=QID[train]).predict(X[test]), QID[test])
            for train, test in FOLDS.split(X, groups=QID)
        ]
    assert found.tolist() == expected


def test_a_pipeline_is_cross_validated_without_routing():
    assert cross_val_score(PIPELINE, X, Y, groups=QID, cv=FOLDS, params={"ranksvm__qid": QID}).min() > 0.9


def test_scoring_scattered_queries_without_their_ids_gets_a_warning():
    order = np.random.default_rng(0).permutation(len(Y))
    ranker = LinearRanker().fit(X[order], Y[order], QID[order])
    with pytest.warns(UserWarning, match="sort the rows by query"):
        ranker.score(X, Y)


@pytest.mark.parametrize("ranker", [RankSVM(), LambdaMART(n_estimators=3)])
def test_without_ids_the_rows_are_one_query(ranker):
    with pytest.warns(UserWarning, match="takes all rows as one query"):
        scores = clone(ranker).fit(X, Y).predict(X)
    np.testing.assert_array_equal(scores, clone(ranker).fit(X, Y, 0 * QID).predict(X))


def test_the_bags_of_one_query_differ():
    bags = (
        BaggedBoostingRanker(n_estimators=2, n_bags=2, max_features=1, n_jobs=1).fit(X, Y).model_.estimators_
    )
    assert not np.allclose(bags[0].predict(X), bags[1].predict(X))
