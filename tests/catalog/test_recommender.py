import pickle

import numpy as np
import pytest
from scipy.sparse import csr_array, vstack

import flatwood
from flatwood.catalog import SVDRecommender
from flatwood.errors import DataError, MismatchError
from tests.support.titles import assert_top_k, histories

pytestmark = pytest.mark.slow

N_ITEMS = 1003
IDS = np.array([f"item {number}" for number in range(N_ITEMS)])
NEW_USERS = vstack([histories(70, N_ITEMS, seed=1), csr_array((1, N_ITEMS))], "csr")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recommender")
    # At this rank, GCC 12 drops plain casts to float in the last, short vector.
    source = SVDRecommender(19).fit(histories(800, N_ITEMS), items=IDS)
    (folder / "model.pkl").write_bytes(pickle.dumps(source))
    return source, flatwood.compile(folder / "model.pkl", folder / "items.so", python=False)


def test_scores_are_the_projection_of_the_history(built):
    source, history = built[0], NEW_USERS[:-1].toarray()
    expected = np.where(history > 0, -np.inf, history @ source.factors_ @ source.factors_.T)
    np.testing.assert_allclose(source.decision_function(history), expected, atol=1e-6)


def test_new_users_get_unseen_items_of_their_kind(built):
    best = np.char.replace(built[1].top_k(NEW_USERS[:-1], 3)[0], "item ", "").astype(int)
    assert not np.take_along_axis(NEW_USERS.toarray()[:-1], best, 1).any()
    assert (best % 8 == np.arange(70)[:, None] % 8).mean() > 0.7


@pytest.mark.parametrize(("n_users", "n_items"), [(800, 40), (800, 64), (50, 400)])
def test_few_items_or_users_still_give_recommendations(n_users, n_items):
    """With as many factors as items or users, unseen items would score nothing but rounding noise."""
    rows = histories(n_users, n_items)
    rows.resize(n_users + 200, n_items + 200)
    best = SVDRecommender().fit(rows).predict(rows[:50])
    assert (best % 8 == np.arange(50) % 8).mean() > 0.7


def test_factors_that_the_data_does_not_fix_are_left_out():
    model = SVDRecommender().fit(np.kron(np.eye(3), np.ones((10, 10))))
    np.testing.assert_allclose(
        model.decision_function(np.eye(30)[:1])[0, 1:], [0.1] * 9 + [0] * 20, atol=1e-6
    )


def test_one_history_as_a_sparse_vector(built):
    assert built[1].predict_one(NEW_USERS[3]) == built[0].predict(NEW_USERS)[3]


def test_an_empty_history_gets_the_most_popular(built):
    users = (histories(800, N_ITEMS).toarray() > 0).sum(axis=0)
    only_a_stored_zero = csr_array(([0.0], [3], [0, 1]), shape=(1, N_ITEMS))
    for model in built:
        labels, scores = model.top_k(only_a_stored_zero, 5)
        assert labels[0].tolist() == IDS[np.argsort(-users, kind="stable")[:5]].tolist()
        assert scores[0].tolist() == sorted(users, reverse=True)[:5]


@pytest.mark.parametrize("scale", [1, -1e12, 1e-30])
def test_the_search_is_exact(built, scale):
    source, ours = built
    rows = NEW_USERS * scale
    assert_top_k(ours, rows, source.decision_function(rows), IDS)
    np.testing.assert_array_equal(ours.predict(rows.toarray(), n_jobs=2), source.predict(rows))


def test_the_search_is_exact_among_near_ties(tmp_path):
    """Eight bits cannot tell these items apart, and their norms bound nothing."""
    rng = np.random.default_rng(0)
    source = SVDRecommender().fit(histories(50, N_ITEMS))
    factors = rng.normal(size=(7, 64))[rng.integers(7, size=N_ITEMS)] + rng.normal(0, 3e-3, (N_ITEMS, 64))
    factors[::5] = factors[0]
    source.factors_ = (factors / np.linalg.norm(factors, axis=1, keepdims=True)).astype(np.float32)
    ours = flatwood.compile(source, tmp_path / "items.so", python=False)
    assert_top_k(ours, NEW_USERS, source.decision_function(NEW_USERS), source.classes_, ks=(1, 10, 300))


def test_the_check_notices_other_factors(built):
    other = pickle.loads(pickle.dumps(built[0]))
    other.factors_[500, 3] += 1e-4
    with pytest.raises(MismatchError):
        flatwood.verify(other, built[1])


def test_bad_input(built):
    for model in built:
        with pytest.raises(ValueError, match="1004"):
            model.top_k(csr_array((1, N_ITEMS + 1)))
        with pytest.raises(ValueError, match="NaN"):
            model.top_k(NEW_USERS * np.nan)
        with pytest.raises(ValueError, match=r"np\.isin"):
            model.top_k(NEW_USERS, allowed=[3, 5])
        with pytest.raises(ValueError, match="k of 0 or more"):
            model.top_k(NEW_USERS, -1)
    beyond = NEW_USERS.copy()
    beyond.indices[-1] = N_ITEMS
    with pytest.raises(ValueError, match="out of range in row 69"):
        built[1].top_k(beyond)
    with pytest.raises(DataError, match="a distinct id"):
        SVDRecommender().fit(np.eye(3), items=["a", "a", "b"])
    with pytest.raises(DataError, match="a user who has met one"):
        SVDRecommender().fit(np.zeros((3, 3)))
