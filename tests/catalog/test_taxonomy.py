import pickle

import joblib
import numpy as np
import pytest
from scipy.sparse import csr_array, hstack
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import flatwood
from flatwood.catalog import TaxonomyClassifier, groups, svm
from flatwood.errors import DataError, ModelError, UnsupportedModelError
from flatwood.frontends import import_model
from tests.support.titles import AWKWARD, assert_top_k, titles

pytestmark = pytest.mark.slow

TEXTS, LABELS, PARENTS = titles(40, 2000)
X = TfidfVectorizer().fit_transform(TEXTS)
ANCESTORS = {category: np.array(["all", parent]) for category, parent in PARENTS.items()}


def families(model):
    """For each parent, the groups that its categories are in."""
    found = {}
    for label, group in zip(model.classes_, model.groups_, strict=True):
        found.setdefault(PARENTS[label], set()).add(group)
    return found.values()


def test_the_solver_finds_the_weights_of_linear_svc(monkeypatch):
    monkeypatch.setattr(svm, "TOLERANCE", 1e-5)
    labels = np.arange(300) % 5
    weights, intercept = svm.Svm(C=0.5, max_passes=1000, prune=0, seed=0).fit(X[:300], labels, 5)
    expected = LinearSVC(C=0.5, tol=1e-8).fit(X[:300], labels)
    np.testing.assert_allclose(weights.toarray().T, expected.coef_, atol=1e-4)
    np.testing.assert_allclose(intercept, expected.intercept_, atol=1e-4)


@pytest.mark.parametrize("taxonomy", [PARENTS, ANCESTORS, None], ids=["parents", "arrays", "learned"])
def test_siblings_share_a_group(taxonomy):
    model = TaxonomyClassifier(taxonomy, group_size=4, n_kept=2).fit(X[:1600], LABELS[:1600])
    assert all(len(found) == 1 for found in families(model))
    assert model.score(X[1600:], LABELS[1600:]) > 0.97
    assert (np.isfinite(model.decision_function(X[:9])).sum(axis=1) == 8).all()
    assert np.abs(model.coef_.data).min() > model.prune


def test_large_branches_are_split_and_small_ones_joined():
    paths = [("a", "x")] * 3 + [("a", "y")] * 3 + [("b",)] * 8 + [("c",), ("d",)]
    found = groups.from_taxonomy(paths, 4)
    assert sorted(map(len, found)) == [4, 4, 4, 4]
    assert sorted(category for group in found for category in group) == list(range(16))
    assert all(any(branch <= set(group) for group in found) for branch in ({0, 1, 2}, {3, 4, 5}))


def test_a_category_with_one_example():
    model = make_pipeline(TfidfVectorizer(), TaxonomyClassifier(C=5))
    model.fit([*TEXTS[:400], "theremin antenna"], [*LABELS[:400], "rare"])
    assert model.predict(["Theremin antenna"]).tolist() == ["rare"]


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_unit_of_the_features_does_not_matter(unit):
    expected = TaxonomyClassifier(PARENTS).fit(X[:400], LABELS[:400]).decision_function(X[400:450])
    model = TaxonomyClassifier(PARENTS).fit(X[:400] * unit, LABELS[:400])
    np.testing.assert_allclose(model.decision_function(X[400:450] * unit), expected, atol=1e-4)


def test_a_column_of_prices_does_not_drown_the_words():
    rows = hstack([X, np.random.default_rng(0).lognormal(4, 1, (2000, 1))], "csr")
    assert (
        TaxonomyClassifier(PARENTS).fit(rows[:1600], LABELS[:1600]).score(rows[1600:], LABELS[1600:]) > 0.95
    )


def test_raw_measurements_are_learned_alike_from_any_container():
    rows, labels = load_wine(return_X_y=True)
    model = TaxonomyClassifier().fit(rows[::2], labels[::2])
    assert model.score(rows[1::2], labels[1::2]) > 0.95
    whole = csr_array(rows[::2])
    halves = csr_array((whole.data.repeat(2) / 2, whole.indices.repeat(2), whole.indptr * 2))
    again = TaxonomyClassifier().fit(halves, labels[::2])
    np.testing.assert_array_equal(again.decision_function(rows), model.decision_function(rows))
    assert halves.nnz == 2 * whole.nnz


def test_groups_train_on_dask(tmp_path):
    distributed = pytest.importorskip("distributed")
    alone = TaxonomyClassifier(n_jobs=2).fit(X, LABELS)
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.Client(processes=False, n_workers=1, local_directory=tmp_path, **options) as client,
        joblib.parallel_config(backend="dask"),
    ):
        shared = TaxonomyClassifier(n_jobs=2).fit(X, LABELS)
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 0
    assert (alone.coef_ != shared.coef_).nnz == 0


def test_pickles_are_stable():
    alone = TaxonomyClassifier(n_jobs=2).fit(X, LABELS)
    before = pickle.dumps(alone)
    alone.predict(X), import_model(alone)
    assert pickle.dumps(alone) == before == pickle.dumps(TaxonomyClassifier(n_jobs=2).fit(X, LABELS))


def test_a_fitted_model_keeps_the_share_that_it_was_trained_with(monkeypatch):
    """So a pickle's answers do not depend on the release that loads it."""
    model = TaxonomyClassifier(PARENTS).fit(X[:80], LABELS[:80])
    saved, scores = pickle.dumps(model), model.decision_function(X[:9])
    monkeypatch.setattr("flatwood.catalog.taxonomy.GROUP_SHARE", 0.25)
    np.testing.assert_array_equal(pickle.loads(saved).decision_function(X[:9]), scores)
    assert (model.fit(X[:80], LABELS[:80]).decision_function(X[:9]) != scores).any()


def test_mistakes():
    with pytest.raises(DataError, match="lacks 39 of the categories, such as 'c1'"):
        TaxonomyClassifier({"c0": "p"}).fit(X, LABELS)
    with pytest.raises(DataError, match="a dict from category to parent, got list"):
        TaxonomyClassifier([0, 0, 1, 1]).fit(X[:80], np.arange(80) % 2)
    with pytest.raises(DataError, match="two categories"):
        TaxonomyClassifier().fit(X[:3], ["same"] * 3)
    with pytest.raises(ValueError, match="n_kept"):
        TaxonomyClassifier(n_kept=0).fit(X, LABELS)
    with pytest.raises(ModelError, match="not fitted"):
        import_model(TaxonomyClassifier())

    class Shouting(TaxonomyClassifier):
        def predict(self, X):
            return np.char.upper(super().predict(X))

    with pytest.raises(UnsupportedModelError, match="Shouting replaces `predict`"):
        import_model(Shouting().fit(X[:80], LABELS[:80]))


def test_damaged_weights_are_refused():
    model = TaxonomyClassifier(PARENTS).fit(X[:80], LABELS[:80])
    model.coef_.indices[0] = 40
    with pytest.raises(ModelError, match="malformed"):
        import_model(model)


def test_compiled_from_a_pickle(tmp_path):
    source = make_pipeline(TfidfVectorizer(), TaxonomyClassifier(PARENTS, n_kept=2)).fit(TEXTS, LABELS)
    joblib.dump(source, tmp_path / "model.joblib")
    ours, sample = (
        flatwood.compile(tmp_path / "model.joblib", tmp_path / "m.so", python=False),
        TEXTS + AWKWARD,
    )
    assert ours.info["strategy"] == "gated"
    np.testing.assert_array_equal(ours.predict(sample, n_jobs=2), source.predict(sample))
    assert_top_k(ours, sample, source.decision_function(sample), source.classes_)


def test_compiled_without_a_vectorizer(tmp_path):
    source = TaxonomyClassifier().fit(X, LABELS)
    ours = flatwood.compile(source, tmp_path / "model.so", python=False)
    reversed_entries = csr_array((X.data[::-1], X.indices[::-1], X.nnz - X.indptr[::-1]), shape=X.shape)
    for rows in (reversed_entries[:50], X[:50].toarray(), X[:50].astype(np.float32)):
        assert_top_k(ours, rows, source.decision_function(rows), source.classes_)
        assert_top_k(source, rows, source.decision_function(rows), source.classes_)
    with pytest.raises(ValueError, match=r"row 0, column \d+: the value is missing"):
        ours.predict(X[:1] * np.nan)


def test_a_linear_model_with_few_weights_is_lowered_sparsely(tmp_path):
    texts, labels, _ = titles(80, 1600)
    rows = TfidfVectorizer().fit_transform(texts)
    source = LinearSVC(penalty="l1", tol=0.1).fit(rows, labels)
    ours = flatwood.compile(source, tmp_path / "model.so", python=False)
    assert ours.info["strategy"] == "sparse"
    assert_top_k(ours, rows, source.decision_function(rows), source.classes_)
    assert_top_k(ours, rows[:9].toarray(), ours.decision_function(rows[:9].toarray()), source.classes_)


def test_words_with_few_many_and_all_weights(tmp_path):
    """The kernel adds each kind in its own way. The groups are uneven, and their members scattered."""
    rng = np.random.default_rng(0)

    def thinning(n_rows, n_columns, densest):
        is_stored = rng.random((n_rows, n_columns)) < np.geomspace(1e-3, densest, n_rows)[:, None]
        return csr_array(rng.normal(size=is_stored.shape).astype(np.float32) * is_stored)

    source = TaxonomyClassifier(n_kept=2).fit(np.eye(60), np.arange(60) % 2)
    source.classes_, source.groups_ = np.arange(900), rng.permutation(np.arange(900) ** 2 // 27_000)
    source.coef_, source.intercept_ = thinning(60, 900, 1), rng.normal(size=900)
    source.group_coef_, source.group_intercept_ = thinning(60, 30, 1)[::-1], np.zeros(30)
    ours, rows = flatwood.compile(source, tmp_path / "model.so", python=False), thinning(200, 60, 0.5)
    np.testing.assert_array_equal(ours.decision_function(rows), source.decision_function(rows))
    assert_top_k(ours, rows, source.decision_function(rows), source.classes_, ks=(1, 200))
