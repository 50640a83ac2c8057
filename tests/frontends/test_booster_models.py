"""Every example model against its library: as an object, and through each of its file formats."""

import pickle

import catboost
import lightgbm
import numpy as np
import pytest
import scipy.sparse
import xgboost

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import Evaluation, interpret
from flatwood.ir.steps import Require
from tests.support.booster_checks import assert_matches, assert_same_answers, edge_rows, library_answers
from tests.support.booster_models import MODELS, release_of

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered", "ignore:invalid value encountered")

UNCOUNTED = [
    *["lightgbm-single-leaf"] * (release_of(lightgbm) < (4, 6)),
    *["xgboost-vector-leaves"] * (release_of(xgboost) < (3, 2)),
]


def named(*prefixes):
    return [name for name in MODELS if name.startswith(prefixes)]


@pytest.mark.parametrize("name", MODELS)
def test_dense_rows_on_the_edges(name):
    imported = import_model(MODELS[name]()[0])
    for dtype in np.float32, np.float64:
        assert_matches(imported.model, imported.oracle, dtype)


@pytest.mark.parametrize(
    "name", [name for name in MODELS if not name.endswith(("table", "hot", "counter", "counters"))]
)
def test_sparse_rows_with_absent_entries_and_stored_zeros(name):
    imported = import_model(MODELS[name]()[0])
    rows = edge_rows(imported.model, np.float64)
    stored = np.random.default_rng(0).random(rows.shape) < 0.7
    matrix = scipy.sparse.csr_matrix((rows[stored], np.nonzero(stored)), rows.shape)
    ours = interpret(imported.model, np.where(stored, rows, imported.model.schema.absent), sparse=True)
    assert_same_answers(ours, library_answers(imported.oracle, matrix))


@pytest.mark.parametrize("name", [name for name in MODELS if "xgboost-linear" not in name])
def test_leaves_have_the_librarys_numbers_and_covers_add_up(name):
    estimator = MODELS[name]()[0]
    imported = import_model(estimator)
    (forest,) = imported.model.forests
    rows = edge_rows(imported.model, np.float64)
    rows = rows[~(np.abs(rows) > 1e38).any(axis=1)]
    given = imported.oracle.decode(rows)
    if isinstance(estimator, catboost.CatBoost):
        expected = estimator.calc_leaf_indexes(given, thread_count=1)
    elif isinstance(estimator, xgboost.XGBModel):
        expected = estimator.apply(given)
    else:
        given = xgboost.DMatrix(given) if isinstance(estimator, xgboost.Booster) else given
        expected = estimator.predict(given, pred_leaf=True)
    leaves = forest.find_leaves(Evaluation(imported.model, rows).run(imported.model.columns).read)
    np.testing.assert_array_equal(forest.number[leaves], expected.reshape(leaves.shape))
    # Older releases save no counts for a single leaf, or for vector leaves.
    assert (forest.cover[: forest.n_trees] > 0).all() or name in UNCOUNTED
    np.testing.assert_allclose(forest.add_up(forest.cover), forest.cover, rtol=1e-4)


@pytest.mark.parametrize("name", named("lightgbm"))
def test_lightgbm_text_answers_as_its_booster(name, tmp_path):
    booster = getattr(MODELS[name]()[0], "booster_", MODELS[name]()[0])
    booster.save_model(tmp_path / "model")
    imported = import_model(tmp_path / "model")
    assert imported.oracle.name == f"LightGBM {lightgbm.__version__}"
    assert_matches(imported.model, imported.oracle)
    assert_matches(imported.model, import_model(booster).oracle)


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("name", [name for name in named("xgboost") if "missing" not in name])
def test_xgboost_files_answer_as_the_object_that_saved_them(name, suffix, tmp_path):
    estimator = MODELS[name]()[0]
    estimator.save_model(tmp_path / f"model.{suffix}")
    imported = import_model((tmp_path / f"model.{suffix}").rename(tmp_path / "model"))
    assert_matches(imported.model, imported.oracle if suffix == "json" else import_model(estimator).oracle)


@pytest.mark.parametrize("form", ["cbm", "json"])
@pytest.mark.parametrize("name", named("catboost"))
def test_catboost_files_answer_as_the_object_that_saved_them(name, form, tmp_path):
    estimator = MODELS[name]()[0]
    estimator.save_model(str(tmp_path / "model"), form)
    if (name, form) == ("catboost-two-target-counters", "json"):
        with pytest.raises(UnsupportedModelError, match=r"several targets.*model\.cbm"):
            import_model(tmp_path / "model")
        return
    imported = import_model(tmp_path / "model")
    assert_matches(imported.model, imported.oracle)
    assert_matches(imported.model, import_model(estimator).oracle)
    np.testing.assert_array_equal(imported.model.classes, import_model(estimator).model.classes)


@pytest.mark.parametrize("name", ["lightgbm-regression", "xgboost-dart-booster", "catboost-nan-max"])
def test_a_plain_numeric_model_has_no_steps_on_dense_input(name):
    model = import_model(MODELS[name]()[0]).model
    assert all(isinstance(step, Require) or step.only == "sparse" for step in model.columns)


@pytest.mark.parametrize("name", ["lightgbm-table", "xgboost-table", "catboost-counters"])
def test_the_oracle_is_the_estimators_own_quiet_call_and_leaves_it_as_it_was(name, capfd):
    estimator, X = MODELS[name]()
    expected = {method: getattr(estimator, method)(X) for method in ("predict", "predict_proba")}
    before = pickle.dumps(estimator)
    capfd.readouterr()
    imported = import_model(estimator)
    assert_same_answers({method: imported.oracle.answers[method](X) for method in expected}, expected)
    np.testing.assert_array_equal(imported.model.classes, estimator.classes_, strict=True)
    assert pickle.dumps(estimator) == before
    assert capfd.readouterr() == ("", "")
