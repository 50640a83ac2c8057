"""The search, on models so small that the interpreter scores them and nothing is built."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from flatwood.errors import DataError, UnsupportedModelError, UsageError
from flatwood.frontends import import_model, load_object
from flatwood.ir import interpret
from flatwood.ranking import ForestRanker, Metric, kinds, ndcg
from flatwood.shrinking import Examples, Teacher, search, shrink, students
from flatwood.shrinking.fewer_trees import rounds_of
from tests.support.interpreted import encoded, score
from tests.support.judged import judged_rows


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(search, "SHAPES", [students.Shape(3, 0.4)])
    monkeypatch.setattr(students, "STAGES", (4, 16))
    monkeypatch.setattr(students, "ROUNDS", (2, 4, 16))


def numbers(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, X[:, 0] + (X[:, 1] > 0) + 0.3 * rng.normal(size=n_rows)


def shop(seed, n_rows=600):
    """A table in which the class follows a text column and a number."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"unit price": rng.normal(size=n_rows), "city": rng.choice(list("abcdefghijkl"), n_rows)}
    )
    return X, np.where(X["city"].isin(list("bej")), "gold", np.where(X["unit price"] > 0, "iron", "clay"))


def forest(seed=0):
    return ensemble.RandomForestRegressor(30, random_state=0).fit(*numbers(seed))


def run(model, make=numbers, max_loss=0.1, **options):
    teacher = Teacher(model)

    def examples(X, y, qid=None):
        y = y if teacher.classes is None else np.searchsorted(teacher.classes, y)
        return Examples(encoded(teacher.model, X)[0], y, qid)

    return shrink(teacher, examples(*make(0)), examples(*make(1)), max_loss, **options)


def methods(outcome):
    return {trial.method.partition(",")[0] for trial in outcome.trials}


def reloaded(model, folder):
    """Through the loader that `compile` uses without --trust-pickle."""
    kinds.save(model, folder / "small.pkl")
    return load_object(folder / "small.pkl")


def test_every_reported_loss_is_that_of_the_saved_model(tmp_path):
    big, (X, y) = forest(), numbers(1)
    outcome = run(big)
    assert methods(outcome) == {"refitted", "distilled", "first trees"}
    for trial in outcome.trials:
        lost = big.score(X, y) - r2_score(y, reloaded(trial.model, tmp_path).predict(X))
        assert trial.loss.mean == pytest.approx(lost, abs=1e-12)
        assert trial.cost.cycles < outcome.cost.cycles
    assert outcome.verdict == "met"
    assert len(big.estimators_) == 30


def test_a_ranker_is_held_to_the_chosen_metric():
    X, y, qid = judged_rows(0)
    big = ForestRanker(n_estimators=40, n_jobs=1).fit(X, y, qid)
    outcome = run(big, judged_rows, metric=Metric("ndcg", 3, "exponential"))
    X, y, qid = judged_rows(1)
    assert methods(outcome) == {"refitted", "distilled", "first trees"}
    for trial in outcome.trials:
        before, after = (ndcg(y, m.predict(X), qid, 3, "exponential") for m in (big, trial.model))
        assert trial.loss.mean == pytest.approx(before - after, abs=1e-12)


def encoder():
    return make_column_transformer((OneHotEncoder(), ["city"]), (StandardScaler(), ["unit price"]))


def with_categories(seed):
    X, y = shop(seed)
    return X.astype({"city": "category"}), y


@pytest.mark.parametrize(
    ("model", "make"),
    [
        (make_pipeline(encoder(), ensemble.RandomForestClassifier(40, random_state=0)), shop),
        (
            GridSearchCV(
                make_pipeline(encoder(), ensemble.ExtraTreesClassifier(40, random_state=0)), {}, cv=2
            ),
            shop,
        ),
        (ensemble.HistGradientBoostingClassifier(max_iter=40, categorical_features=["city"]), shop),
        (LGBMClassifier(n_estimators=40, verbose=-1), with_categories),
    ],
    ids=["sparse pipeline", "search", "own categories", "LightGBM"],
)
def test_students_keep_the_columns_classes_and_preprocessing(model, make, tmp_path):
    X, y = make(1)
    teacher = Teacher(model.fit(*make(0)))
    teacher.names = tuple(X.columns)  # as the command does, since LightGBM stores unit_price
    train, valid = (
        Examples(encoded(teacher.model, rows)[0], np.searchsorted(teacher.classes, labels))
        for rows, labels in (make(0), make(1))
    )
    outcome = shrink(teacher, train, valid, 0.0)
    assert methods(outcome) == {"refitted", "distilled", "first trees"}
    assert outcome.closest.loss.mean < 0.01
    for trial in outcome.trials:
        small = reloaded(trial.model, tmp_path)
        assert small.classes_.tolist() == ["clay", "gold", "iron"]
        assert trial.loss.mean == pytest.approx(model.score(X, y) - accuracy_score(y, small.predict(X)))
        assert (score(import_model(small).model, X[X.columns[::-1]])["predict"] == small.predict(X)).all()


def test_a_class_that_the_teacher_never_predicts_stays():
    def rare(seed):
        X, y = numbers(seed)
        return X, np.where(np.arange(len(y)) == 0, 1, 2 * (y > 0.5))

    big = ensemble.RandomForestClassifier(60, min_samples_leaf=5, random_state=0).fit(*rare(0))
    assert 1 not in big.predict(rare(0)[0])
    X, y = rare(1)
    distilled = [trial.model for trial in run(big, rare).trials if trial.method.startswith("distilled")]
    assert distilled[-1].predict_proba(X).shape == (len(X), 3)
    assert distilled[-1].score(X, y) > 0.85


def test_the_seed_alone_fixes_the_result(tmp_path):
    def saved(seed):
        trials = [t for t in run(forest(), seed=seed).trials if t.method.startswith("distilled")]
        kinds.save(trials[-1].model, tmp_path / "small.pkl")
        return (tmp_path / "small.pkl").read_bytes(), trials[-1].loss

    assert saved(1) == saved(1)
    assert saved(1)[1].mean != saved(2)[1].mean


@pytest.mark.parametrize(
    "make",
    [
        lambda n: ensemble.RandomForestRegressor(n, oob_score=n > 3, random_state=0),
        lambda n: ensemble.GradientBoostingClassifier(n_estimators=n, random_state=0),
        lambda n: ensemble.HistGradientBoostingClassifier(max_iter=n),
        lambda n: ensemble.AdaBoostClassifier(n_estimators=n, random_state=0),
        lambda n: ensemble.BaggingRegressor(n_estimators=n, max_features=0.5, random_state=0),
        lambda n: LGBMClassifier(n_estimators=n, verbose=-1),
        lambda n: XGBClassifier(n_estimators=n),
        lambda n: CatBoostClassifier(n, 0.3, 3, random_strength=0, verbose=0, allow_writing_files=False),
    ],
    ids=lambda make: type(make(1)).__name__,
)
@pytest.mark.filterwarnings(
    "ignore:Some inputs do not have OOB", "ignore:X does not have valid feature names"
)
def test_the_first_trees_are_the_model_that_stopped_there(make, tmp_path):
    X, y = numbers(0, 200)
    y = np.digitize(y, [0, 1])
    whole, short = make(6).fit(X, y), make(3).fit(X, y)
    before = interpret(import_model(whole).model, X)["raw_scores"]
    total, first = rounds_of(whole)
    cut = reloaded(first(3), tmp_path)
    assert total == 6
    assert not hasattr(cut, "oob_score_")
    np.testing.assert_array_equal(cut.predict(X), short.predict(X))
    found, expected, after = (interpret(import_model(m).model, X)["raw_scores"] for m in (cut, short, whole))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LGBMRegressor(n_estimators=9, verbose=-1), "model.txt"),
        (XGBRegressor(n_estimators=9), "model.json"),
        (CatBoostRegressor(9, 0.3, 3, verbose=0, allow_writing_files=False), "model.cbm"),
    ],
)
def test_a_library_s_own_file_can_be_cut(model, name, tmp_path):
    model.fit(*numbers(0))
    getattr(model, "booster_", model).save_model(tmp_path / name)
    outcome = run(tmp_path / name, max_loss=-1)  # nothing can meet it, so nothing cuts the search short
    cut = [trial for trial in outcome.trials if trial.method == "first trees"]
    assert [trial.cost.trees for trial in cut] == [1, 2, 3, 4, 6, 8]
    X, y = numbers(1)
    lost = r2_score(y, model.predict(X)) - r2_score(y, reloaded(cut[-1].model, tmp_path).predict(X))
    assert cut[-1].loss.mean == pytest.approx(lost, abs=1e-6)


@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_the_loss_of_a_link_function_is_pointed_out(loss):
    def counts(seed):
        X, y = numbers(seed)
        return X, np.abs(y)

    outcome = run(ensemble.HistGradientBoostingRegressor(loss, max_iter=9).fit(*counts(0)), counts)
    assert any("link function" in note for note in outcome.notes) == (loss == "poisson")


@pytest.mark.parametrize("container", [np.asarray, lambda X: pd.DataFrame(X, columns=list("abcd"))])
def test_a_column_may_be_missing_throughout(container):
    def make(seed):
        X, y = numbers(seed)
        return container(X * [1, 1, 1, np.nan]), y

    outcome = run(ensemble.RandomForestRegressor(10, random_state=0).fit(*make(0)), make)
    assert outcome.closest.method != "first trees"
    assert outcome.closest.model.score(*make(1)) > 0.85


def test_hashed_categories_leave_only_fewer_trees():
    big = CatBoostClassifier(8, 0.5, 3, cat_features=["city"], verbose=0, allow_writing_files=False)
    teacher = Teacher(big.fit(*shop(0)))
    rng, hashes = np.random.default_rng(0), teacher.model.schema.categories[1].values or [0]
    train, valid = (
        Examples(np.column_stack([rng.normal(size=50), rng.choice(hashes, 50)]), rng.integers(3, size=50))
        for _ in range(2)
    )
    outcome = shrink(teacher, train, valid)
    assert methods(outcome) == {"first trees"}
    assert "hashes its categories" in outcome.notes[0]


@pytest.mark.parametrize(
    ("model", "y", "reason"),
    [
        (Ridge(), np.arange(600), "no trees"),
        (ensemble.IsolationForest(n_estimators=2), None, "without labels"),
        (ensemble.RandomForestRegressor(2), np.arange(1200).reshape(-1, 2), "predicts 2 values"),
    ],
)
def test_models_that_have_no_quality_to_trade_are_refused(model, y, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        Teacher(model.fit(numbers(0)[0], y))


def test_validation_rows_that_cannot_measure_anything_are_refused():
    big = forest()
    with pytest.raises(UsageError, match="are the training rows"):
        run(big, lambda seed: numbers(0))
    with pytest.raises(DataError, match="no better than a constant"):
        run(big, lambda seed: (numbers(seed)[0], 100 + numbers(seed)[1]))
    with pytest.raises(DataError, match="all models tie"):
        run(big, lambda seed: (numbers(seed)[0], np.ones(600)))
