import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import flatwood
from flatwood.errors import DataError, ModelError, UsageError
from flatwood.frontends import import_model, load_object
from flatwood.ir import interpret
from flatwood.ranking import ForestRanker, LambdaMART, LinearRanker, RankSVM, ndcg, read_ranking
from flatwood.ranking.analysis import first_trees
from flatwood.ranking.ensembles import bag_weights
from flatwood.ranking.kinds import KINDS, new_ranker, save
from flatwood.ranking.pairs import PairLoss
from tests.support.judged import judged_rows

pytestmark = pytest.mark.slow

TRAIN, TEST = judged_rows(0), judged_rows(1)
TREE_KINDS = ["extra-trees", "random-forest", "bagged-gbrt", "lambdamart"]


def small(kind, seed=0, **settings):
    return new_ranker(kind, seed, **({"n_estimators": 30} if kind in TREE_KINDS else {}), **settings)


def pairs_of(y, qid):
    return np.nonzero((qid[:, None] == qid) & (y[:, None] > y))


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_learns_and_compiles_from_its_pickle(kind, tmp_path):
    X, y, qid = TRAIN
    order = np.random.default_rng(0).permutation(len(y))
    frame = pd.DataFrame(X[order], columns=list("abcdef"))
    ranker = clone(small(kind)).fit(frame, y[order], qid=np.char.add("q", qid[order].astype(str)))
    assert ranker.score(*TEST) > 0.8
    save(ranker, tmp_path / "model.pkl")
    model = import_model(tmp_path / "model.pkl").model
    assert model.schema.names == tuple("abcdef")
    assert sum(forest.n_trees for forest in model.forests) == ranker.n_trees_ == 30 * (kind in TREE_KINDS)
    tolerance = 0 if kind in TREE_KINDS else 1e-13
    np.testing.assert_allclose(interpret(model, TEST[0])["predict"], ranker.predict(TEST[0]), 0, tolerance)
    with pytest.raises(ValueError, match="feature names should match"):
        load_object(tmp_path / "model.pkl").predict(frame[list("fedcba")])


@pytest.mark.parametrize("kind", TREE_KINDS)
def test_the_seed_alone_fixes_the_model(kind):
    first, again, other = (
        small(kind, seed, n_jobs=n_jobs).fit(*TRAIN).predict(TEST[0])
        for seed, n_jobs in [(1, 1), (1, 3), (2, 1)]
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()


def test_a_forest_bounds_its_leaves():
    forest = ForestRanker(n_estimators=5, min_samples_leaf=1, max_leaf_nodes=9).fit(*TRAIN).model_
    assert [tree.get_n_leaves() for tree in forest.estimators_] == [9] * 5


def test_a_model_cut_short_is_its_first_trees():
    ranker = ForestRanker(n_estimators=10).fit(*TRAIN)
    cut = first_trees(import_model(ranker).model, 0.3)
    expected = sum(tree.predict(TEST[0]) for tree in ranker.model_.estimators_[:3]) / 3
    np.testing.assert_array_equal(interpret(cut, TEST[0])["predict"], expected)


def test_the_members_of_a_vote_keep_their_weights_when_cut_short():
    def vote(n_trees):
        kinds = RandomForestRegressor, GradientBoostingRegressor
        members = [(kind.__name__, kind(n_estimators=n_trees, random_state=0)) for kind in kinds]
        return VotingRegressor(members).fit(*TRAIN[:2])

    cut = first_trees(import_model(vote(6)).model, 0.5)
    np.testing.assert_array_equal(interpret(cut, TEST[0])["predict"], vote(3).predict(TEST[0]))


def test_bags_weigh_whole_queries_by_poisson_draws():
    weights = bag_weights(np.repeat(np.arange(20_000), 2), 0).reshape(-1, 2)
    assert (weights[:, 0] == weights[:, 1]).all()
    assert (np.bincount(weights[:, 0])[:3] / 20_000).tolist() == pytest.approx(
        [0.368, 0.368, 0.184], abs=0.01
    )
    assert all(bag_weights(np.zeros(1, int), seed).any() for seed in range(10))


def test_the_linear_ranker_is_ridge_on_standardised_features():
    expected = make_pipeline(StandardScaler(), Ridge(5)).fit(*TRAIN[:2]).predict(TEST[0])
    np.testing.assert_allclose(LinearRanker(alpha=5).fit(*TRAIN).predict(TEST[0]), expected, atol=1e-12)


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(-4, 4), st.integers(0, 2)), min_size=1, max_size=30))
def test_the_pair_loss_equals_the_sum_over_listed_pairs(rows):
    y, halves, query = map(np.array, zip(*rows, strict=True))
    better, worse = pairs_of(y, query)
    hinge = np.maximum(0, 1 - halves[better] / 2 + halves[worse] / 2)
    loss, gradient = PairLoss(y, query)(halves / 2)
    assert loss == hinge @ hinge
    assert (gradient == 2 * (np.bincount(worse, hinge, len(y)) - np.bincount(better, hinge, len(y)))).all()


@pytest.mark.parametrize("C", [0.001, 10])
def test_ranksvm_reaches_the_objective_of_linearsvc_on_explicit_pairs(C):
    X, y, qid = TRAIN
    X = np.column_stack([X, X[:, 0], np.ones(len(X))])
    (better, worse), Z = pairs_of(y, qid), StandardScaler().fit_transform(X)
    differences, signs = Z[better] - Z[worse], np.resize([1, -1], len(better))
    svm = LinearSVC(C=C, fit_intercept=False, dual=False, tol=1e-10).fit(differences * signs[:, None], signs)
    ranker = RankSVM(C=C).fit(X, y, qid)
    for weights in svm.coef_[0], ranker.coef_ * ranker.scale_:
        objective = weights @ weights / 2 + C * np.sum(np.maximum(0, 1 - differences @ weights) ** 2)
        assert ranker.objective_ == pytest.approx(objective, rel=1e-8)


def test_lambdamart_stops_early_on_grades_of_any_size():
    (X, y, qid), (X_valid, y_valid, qid_valid) = TRAIN, TEST
    ranker = LambdaMART(patience=10).fit(X, 12.5 * y, qid, valid=(X_valid, 25 * y_valid, qid_valid))
    assert 1 < ranker.n_trees_ < 200
    assert ranker.model_.params["label_gain"] == [0, 12.5, 25, 37.5, 50]


def test_the_order_of_validation_rows_does_not_choose_the_trees():
    """With the best rows first, breaking ties by order would make a single tree look best."""
    X, y, qid = judged_rows(2)
    y = np.random.default_rng(0).poisson(y / 4 + 0.3)
    orders = np.lexsort((-y, qid)), np.lexsort((y, qid)), np.random.default_rng(0).permutation(len(y))
    ranker = LambdaMART(max_leaf_nodes=2, patience=20)
    (n_trees,) = {ranker.fit(*TRAIN, valid=(X[o], y[o], qid[o])).n_trees_ for o in orders}
    ranker.fit(*TRAIN, valid=(X, y, qid))
    values = [ndcg(y, ranker.model_.predict(X, num_iteration=n + 1), qid, 10) for n in range(n_trees)]
    assert 1 < n_trees == np.argmax(values) + 1


@pytest.mark.parametrize(
    "names",
    [
        ["a:b", "x[0]", 'say "hi", then'],
        ["a b", "a_b", "c"],
        ["a\nb", "", "é"],
        ["Column_0", "Column_1", "Column_2"],
    ],
)
def test_lambdamart_keeps_names_that_lightgbm_cannot(names):
    X, y, qid = TRAIN
    ranker = LambdaMART(n_estimators=2).fit(pd.DataFrame(X[:, :3], columns=names), y, qid)
    schema = import_model(ranker).model.schema
    assert (schema.names, schema.tables.spaces_as_underscores) == (tuple(names), False)


def test_a_compiled_lambdamart_takes_names_with_spaces(tmp_path):
    X, y, qid = TRAIN
    frame = pd.DataFrame(X[:, :3], columns=["unit price", "click rate", "age"])
    ranker = LambdaMART(n_estimators=2).fit(frame, y, qid)
    compiled = flatwood.compile(ranker, tmp_path / "ranker.so", python=False)
    np.testing.assert_array_equal(compiled.predict(frame.iloc[:, ::-1]), ranker.predict(frame))


@pytest.mark.parametrize("kind", ["extra-trees", "bagged-gbrt"])
def test_a_compiled_ranker_takes_sparse_rows_with_missing_values(kind, tmp_path):
    X, y, qid = TRAIN
    X = np.select([X < -1, X < 0], [np.nan, 0], X)
    ranker = new_ranker(kind, n_estimators=3).fit(X, y, qid)
    compiled = flatwood.compile(ranker, tmp_path / "ranker.so", python=False)
    np.testing.assert_array_equal(compiled.predict(csr_array(X)), ranker.predict(X))


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_of_categories_is_scored_by_its_values(kind):
    X, y, qid = TRAIN
    frame = pd.DataFrame(X.round(), columns=list("abcdef")).astype({"b": "category"})
    ranker = small(kind).fit(frame, y, qid)
    np.testing.assert_allclose(ranker.predict(frame), ranker.predict(X.round()), atol=1e-12)


@pytest.mark.parametrize("kind", TREE_KINDS)
def test_a_column_may_be_missing_nearly_everywhere(kind):
    X, y, qid = TRAIN
    X = np.column_stack([X, np.where(qid == 0, 1, np.nan)])
    assert small(kind).fit(X, y, qid).score(X, y, qid) > 0.8


def test_a_fit_that_fails_leaves_no_earlier_model():
    X, y, qid = TRAIN
    ranker = LambdaMART(n_estimators=2).fit(X, y, qid)
    with pytest.raises(DataError, match="in the validation rows, every row has the grade 0"):
        ranker.fit(X[:, :3], y, qid, valid=(X[:, :3], 0 * y, qid))
    with pytest.raises(ModelError, match="not fitted"):
        import_model(ranker)


@pytest.mark.parametrize("kind", TREE_KINDS)
def test_trees_learn_from_missing_values(kind):
    X, y, qid = TRAIN
    X = np.where(y[:, None] > 0, np.nan, X)
    scores = small(kind).fit(X, y, qid).predict(X)
    assert scores[y > 0].min() > scores[y == 0].max()


@pytest.mark.parametrize(
    ("ranker", "arguments", "error", "message"),
    [
        (RankSVM(), ([[0], [np.nan]], [0, 1], [0, 0]), DataError, "nan in row 1, column 0"),
        (LinearRanker(), (pd.DataFrame({"age": [0, np.nan]}), [0, 1]), DataError, r"column 0 \('age'\)"),
        (ForestRanker(), ([[0], [1e39]], [0, 1], [0, 0]), DataError, r"1e\+39 in row 1, column 0"),
        (RankSVM(), ([[0], [1]], [0, 1], [0, 1]), DataError, "no pairs"),
        (LambdaMART(), ([[0], [1]], [0, 1], [0, 1]), DataError, "no pairs"),
        (LambdaMART(), ([[0], [1]], [1, 1], [0, 0]), DataError, "nothing to learn"),
        (LambdaMART(), ([[0], [1]], [1, -1], [0, 0]), DataError, "not negative"),
        (LinearRanker(), ([[0], [1]], [0, 1], [0]), DataError, "a query id for each of 2 rows"),
        (ForestRanker(n_estimators=0), TRAIN, UsageError, "n_estimators must be a whole number"),
        (ForestRanker("oak"), TRAIN, UsageError, "extra-trees or random-forest"),
    ],
)
def test_what_cannot_be_learned_is_refused(ranker, arguments, error, message):
    with pytest.raises(error, match=message):
        ranker.fit(*arguments)
    with pytest.raises(ModelError, match="not fitted"):
        import_model(ranker)


@pytest.mark.parametrize("kind", ["linear", "ranksvm", "lambdamart"])
def test_defaults_rank_real_queries_well(kind, data_dir):
    train, valid = (read_ranking(data_dir / "ltr/mq2008_fold1" / name) for name in ("train.txt", "vali.txt"))
    assert new_ranker(kind).fit(*train).score(*valid) > 0.49
