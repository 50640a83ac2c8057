"""A small model's predictions mean what the big one's do: counts, probabilities, classes or quantiles."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoost, CatBoostClassifier, CatBoostRegressor
from sklearn import ensemble
from sklearn.metrics import r2_score, roc_auc_score

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood.shrinking.teacher import Teacher
from tests.support.shrinking import methods, numbers, reloaded, run

pytestmark = pytest.mark.slow

ALL = {"refitted", "distilled", "first trees"}
QUIET = {"verbose": 0, "allow_writing_files": False}
# Rows far outside the data, where every tree gives an extreme leaf.
CORNERS = np.random.default_rng(0).choice([-9.0, 0, 9], (300, 4))


def labelled(label):
    def make(seed):
        X, y = numbers(seed)
        return X, label(y)

    return make


counts = labelled(lambda y: np.floor(np.exp(y)))
amounts = labelled(lambda y: 1e-4 * np.exp(y))
yes_or_no = labelled(lambda y: 1.0 * (y > 0.5))
signs = labelled(lambda y: np.sign(y - 0.5))
shares = labelled(lambda y: 1 / (1 + np.exp(-4 * y)))
grades = labelled(lambda y: np.digitize(y, [0, 1]))


def lgb(objective, **settings):
    settings |= {"objective": objective, "verbose": -1, "num_threads": 1, "learning_rate": 0.2}
    return lambda X, y: lightgbm.train(settings, lightgbm.Dataset(X, y), 30)


def xgb(objective, **settings):
    return lambda X, y: xgboost.train({"objective": objective, **settings}, xgboost.DMatrix(X, y), 30)


def predict(model, X):
    return model.predict(xgboost.DMatrix(X) if isinstance(model, xgboost.Booster) else X)


def poisson():
    return ensemble.HistGradientBoostingRegressor("poisson", max_iter=30)


BOUNDED = {
    "LightGBM Poisson": (lgb("poisson"), counts, np.inf),
    "LightGBM linear leaves": (lgb("tweedie", linear_tree=True, num_leaves=4), counts, np.inf),
    "LightGBM binary": (lgb("binary"), yes_or_no, 1),
    "LightGBM binary on signs": (lgb("binary"), signs, 1),
    "LightGBM cross-entropy": (lgb("cross_entropy"), shares, 1),
    "XGBoost gamma": (xgboost.XGBRegressor(objective="reg:gamma", base_score=3e-4).fit, amounts, np.inf),
    "XGBoost logistic": (xgb("reg:logistic"), shares, 1),
    "CatBoost Poisson": (
        CatBoostRegressor(150, 0.03, 5, loss_function="Poisson", **QUIET).fit,
        counts,
        np.inf,
    ),
    "scikit-learn Poisson": (poisson().fit, counts, np.inf),
    "bagged Poisson": (ensemble.BaggingRegressor(poisson(), 2, random_state=0).fit, counts, np.inf),
    "a forest of counts": (ensemble.RandomForestRegressor(20, random_state=0).fit, counts, np.inf),
    "a forest of shares": (ensemble.RandomForestRegressor(20, random_state=0).fit, shares, 1),
}


@pytest.mark.parametrize("case", BOUNDED)
def test_every_candidate_keeps_to_the_range(case, tmp_path):
    fit, make, most = BOUNDED[case]
    report = run(fit(*make(0)), make, max_loss=-1)
    assert methods(report) == ALL
    X, y = make(1)
    for method in ALL:
        candidate = [candidate for candidate in report.candidates if candidate.method.startswith(method)][-1]
        small = reloaded(candidate.model, tmp_path)
        found = predict(small, CORNERS)
        assert found.min() >= 0
        assert found.max() <= most
        np.testing.assert_allclose(interpret(import_model(small).model, CORNERS)["predict"], found, rtol=1e-6)
        reported = report.quality.baseline["R^2"] - candidate.losses["R^2"].mean
        assert reported == pytest.approx(r2_score(y.clip(0), predict(small, X)), abs=1e-6)
        assert reported > 0.5


def test_a_catboost_file_keeps_its_link(tmp_path):
    big = CatBoostRegressor(30, 0.1, loss_function="Poisson", **QUIET).fit(*counts(0))
    big.save_model(tmp_path / "big.cbm")
    cut = run(tmp_path / "big.cbm", counts, -1).candidates[-1]
    assert cut.method == "first trees"
    found = reloaded(cut.model, tmp_path).predict(CORNERS)
    np.testing.assert_allclose(found, big.predict(CORNERS, ntree_end=cut.cost.trees))


def test_chances_of_a_yes_are_held_as_a_classifier_s_are():
    report = run(lgb("binary")(*yes_or_no(0)), yes_or_no)
    assert report.quality.names == ["R^2", "accuracy", "balanced accuracy", "AUC"]
    X, y = yes_or_no(1)
    reported = report.quality.baseline["AUC"] - report.chosen.losses["AUC"].mean
    assert reported == pytest.approx(roc_auc_score(y, report.chosen.model.predict(X)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_distilled_classifier_is_no_surer_than_its_teacher(n_classes, tmp_path):
    def noisy(seed):
        X, y = numbers(seed)
        return X, np.digitize(y + np.random.default_rng(seed).normal(0, 1.5, len(y)), [0, 1][: n_classes - 1])

    big = ensemble.RandomForestClassifier(60, min_samples_leaf=10, random_state=0).fit(*noisy(0))
    longest = {candidate.method: candidate for candidate in run(big, noisy, -1).candidates}
    small, (X, _) = reloaded(longest["distilled, depth 3"].model, tmp_path), noisy(1)
    assert np.abs(small.predict_proba(X) - big.predict_proba(X)).mean() < 0.04
    assert longest["distilled, labels, depth 3"].losses["1 - Brier"].low > 0.01


def test_a_threshold_of_the_teacher_s_own_is_taught():
    big, (X, _) = CatBoostClassifier(150, 0.03, **QUIET).fit(*yes_or_no(0)), yes_or_no(1)
    big.set_probability_threshold(0.9)
    longest = {candidate.method: candidate for candidate in run(big, yes_or_no, -1).candidates}
    assert np.mean(longest["distilled, depth 3"].model.predict(X) == big.predict(X)) > 0.95


@pytest.mark.parametrize("fit", [lgb("multiclass", num_class=3), xgb("multi:softprob", num_class=3)])
def test_a_booster_of_several_classes_is_only_cut(fit):
    report = run(fit(*grades(0)), grades, 0.2)
    assert methods(report) == {"first trees"}
    X, y = grades(1)
    reported = report.quality.baseline["AUC"] - report.chosen.losses["AUC"].mean
    assert reported == pytest.approx(roc_auc_score(y, predict(report.chosen.model, X), multi_class="ovr"))


@pytest.mark.parametrize(
    ("fit", "make"), [(xgb("multi:softmax", num_class=3), grades), (xgb("binary:hinge"), yes_or_no)]
)
def test_a_booster_that_predicts_classes_gets_students_that_do(fit, make):
    report = run(fit(*make(0)), make, -1)
    assert (methods(report), report.quality.names) == (ALL, ["accuracy", "balanced accuracy"])
    for candidate in report.candidates:
        assert set(predict(candidate.model, CORNERS)) <= set(make(0)[1])


OTHER_AIMS = {
    "LightGBM quantile": (lgb("quantile", alpha=0.9), numbers),
    "scikit-learn quantile": (ensemble.GradientBoostingRegressor(loss="quantile", max_depth=5).fit, numbers),
    "CatBoost quantile": (
        CatBoostRegressor(150, 0.1, loss_function="Quantile:alpha=0.9", **QUIET).fit,
        numbers,
    ),
    "hazard": (xgb("survival:cox", eta=0.02), amounts),
    "CatBoost's raw score": (CatBoost({"iterations": 150, "loss_function": "Poisson", **QUIET}).fit, counts),
    "margin": (xgb("binary:logitraw"), yes_or_no),
}


@pytest.mark.parametrize("case", OTHER_AIMS)
def test_what_does_not_estimate_the_label_is_held_to_its_own_answers(case):
    fit, make = OTHER_AIMS[case]
    big, (X, _) = fit(*make(0)), make(1)
    report = run(big, make, -1)
    assert methods(report) == {"distilled", "first trees"}
    for candidate in report.candidates:
        lost = 1 - r2_score(predict(big, X), predict(candidate.model, X))
        assert candidate.losses["agreement"].mean == pytest.approx(lost, rel=1e-4, abs=1e-6)


CONSTRAINED = {
    "LightGBM": lambda signs: lgb("regression", monotone_constraints=signs),
    "XGBoost": lambda signs: xgboost.XGBRegressor(n_estimators=9, monotone_constraints=tuple(signs)).fit,
    "CatBoost": lambda signs: CatBoostRegressor(30, monotone_constraints=signs, **QUIET).fit,
    "scikit-learn": lambda signs: ensemble.RandomForestRegressor(9, monotonic_cst=signs).fit,
}


@pytest.mark.parametrize("library", CONSTRAINED)
def test_monotone_constraints_leave_only_the_first_trees(library):
    assert not Teacher(CONSTRAINED[library]([0, 0, 0, 0])(*numbers(0))).task.is_monotone
    report = run(CONSTRAINED[library]([0, 1, 0, 0])(*numbers(0)))
    assert methods(report) == {"first trees"}
    assert "monotone constraints" in report.notes[0]


def test_raw_scores_are_not_taken_for_classes():
    def logistic(y, raw):
        chance = 1 / (1 + np.exp(-raw))
        return chance - y, chance * (1 - chance)

    with pytest.raises(UnsupportedModelError, match="raw scores in place of classes"):
        Teacher(lightgbm.LGBMClassifier(objective=logistic, n_estimators=3, verbose=-1).fit(*yes_or_no(0)))
    with pytest.raises(UnsupportedModelError, match="predicts 3 values"):
        Teacher(CatBoost({"iterations": 2, "loss_function": "MultiClass", **QUIET}).fit(*grades(0)))


@pytest.mark.parametrize("container", [np.asarray, lambda X: pd.DataFrame(X, columns=list("abcd"))])
def test_a_marker_of_missing_values_still_means_nan(container):
    def make(seed):
        X, y = numbers(seed)
        X[::4, 0], y[::4] = -999, 5
        return container(X), y

    report = run(xgboost.XGBRegressor(n_estimators=30, missing=-999).fit(*make(0)), make, -1)
    assert methods(report) == ALL
    X = make(1)[0]
    for candidate in report.candidates:
        with_nan = container(np.where(X == -999, np.nan, X))
        np.testing.assert_array_equal(candidate.model.predict(with_nan), candidate.model.predict(X))
