"""The search, on models so small that the interpreter scores them and nothing is built."""

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from flatwood.errors import DataError, UnsupportedModelError, UsageError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood.ranking import ForestRanker, Metric, kinds, ndcg
from flatwood.shrinking import search
from flatwood.shrinking.datasets import Dataset, refuse_overlap
from flatwood.shrinking.fewer_trees import rounds_of
from flatwood.shrinking.quality import losses
from flatwood.shrinking.scores import r_squared
from flatwood.shrinking.teacher import Teacher
from tests.support.interpreted import encoded, score
from tests.support.judged import judged_rows
from tests.support.shrinking import methods, numbers, reloaded, run

pytestmark = pytest.mark.slow


def shop(seed, n_rows=600):
    """A table in which the class follows a text column and a number."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"unit price": rng.normal(size=n_rows), "city": rng.choice(list("abcdefghijkl"), n_rows)}
    )
    return X, np.where(X["city"].isin(list("bej")), "gold", np.where(X["unit price"] > 0, "iron", "clay"))


def forest(seed=0):
    return ensemble.RandomForestRegressor(30, random_state=0).fit(*numbers(seed))


def test_every_reported_loss_is_that_of_the_saved_model(tmp_path):
    big, (X, y) = forest(), numbers(1)
    report = run(big)
    assert methods(report) == {"refitted", "distilled", "first trees"}
    for candidate in report.candidates:
        lost = big.score(X, y) - r2_score(y, reloaded(candidate.model, tmp_path).predict(X))
        assert candidate.mean == pytest.approx(lost, abs=1e-12)
        assert candidate.cost.cycles < report.cost.cycles
    assert report.verdict == "met"
    assert len(big.estimators_) == 30


def test_a_ranker_is_held_to_the_chosen_metric():
    X, y, qid = judged_rows(0)
    big = ForestRanker(n_estimators=40, n_jobs=1).fit(X, y, qid)
    report = run(big, judged_rows, metric=Metric("ndcg", 3, "exponential"))
    X, y, qid = judged_rows(1)
    assert methods(report) == {"refitted", "distilled", "first trees"}
    for candidate in report.candidates:
        before, after = (ndcg(y, m.predict(X), qid, 3, "exponential") for m in (big, candidate.model))
        assert candidate.mean == pytest.approx(before - after, abs=1e-12)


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
        (LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1), with_categories),
    ],
    ids=["sparse pipeline", "search", "own categories", "LightGBM"],
)
def test_students_keep_the_columns_classes_and_preprocessing(model, make, tmp_path):
    X, y = make(1)
    teacher = Teacher(model.fit(*make(0)))
    teacher.names = tuple(X.columns)  # as the command does, since LightGBM stores unit_price
    train, valid = (
        Dataset(encoded(teacher.model, rows)[0], np.searchsorted(teacher.classes, labels))
        for rows, labels in (make(0), make(1))
    )
    report = search.search(teacher, train, valid, 0.0)
    assert methods(report) == {"refitted", "distilled", "first trees"}
    assert report.closest.losses["accuracy"].mean < 0.01
    for candidate in report.candidates:
        small = reloaded(candidate.model, tmp_path)
        assert small.classes_.tolist() == ["clay", "gold", "iron"]
        assert candidate.losses["accuracy"].mean == pytest.approx(
            model.score(X, y) - accuracy_score(y, small.predict(X))
        )
        assert (score(import_model(small).model, X[X.columns[::-1]])["predict"] == small.predict(X)).all()


def test_a_class_that_the_teacher_never_predicts_stays():
    def rare(seed):
        X, y = numbers(seed)
        return X, np.where(np.arange(len(y)) == 0, 1, 2 * (y > 0.5))

    big = ensemble.RandomForestClassifier(60, min_samples_leaf=5, random_state=0).fit(*rare(0))
    assert 1 not in big.predict(rare(0)[0])
    X, y = rare(1)
    distilled = [
        candidate.model for candidate in run(big, rare).candidates if candidate.method.startswith("distilled")
    ]
    assert distilled[-1].predict_proba(X).shape == (len(X), 3)
    assert distilled[-1].score(X, y) > 0.85


def test_the_seed_alone_fixes_the_result(tmp_path):
    def saved(seed):
        candidates = [t for t in run(forest(), seed=seed).candidates if t.method.startswith("distilled")]
        kinds.save(candidates[-1].model, tmp_path / "small.pkl")
        return (tmp_path / "small.pkl").read_bytes(), candidates[-1].losses["R^2"]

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
        lambda n: LGBMClassifier(n_estimators=n, n_jobs=1, verbose=-1),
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
        (LGBMRegressor(n_estimators=9, n_jobs=1, verbose=-1), "model.txt"),
        (XGBRegressor(n_estimators=9), "model.json"),
        (CatBoostRegressor(9, 0.3, 3, verbose=0, allow_writing_files=False), "model.cbm"),
    ],
)
def test_a_library_s_own_file_can_be_cut(model, name, tmp_path):
    model.fit(*numbers(0))
    getattr(model, "booster_", model).save_model(tmp_path / name)
    report = run(tmp_path / name, max_loss=-1)  # nothing can meet it, so nothing cuts the search short
    cut = [candidate for candidate in report.candidates if candidate.method == "first trees"]
    assert [candidate.cost.trees for candidate in cut] == [1, 2, 3, 4, 6, 8]
    X, y = numbers(1)
    lost = r2_score(y, model.predict(X)) - r2_score(y, reloaded(cut[-1].model, tmp_path).predict(X))
    assert cut[-1].mean == pytest.approx(lost, abs=1e-6)


@pytest.mark.parametrize("container", [np.asarray, lambda X: pd.DataFrame(X, columns=list("abcd"))])
def test_a_column_may_be_missing_throughout(container):
    def make(seed):
        X, y = numbers(seed)
        return container(X * [1, 1, 1, np.nan]), y

    report = run(ensemble.RandomForestRegressor(10, random_state=0).fit(*make(0)), make)
    assert report.closest.method != "first trees"
    assert report.closest.model.score(*make(1)) > 0.85


def test_students_leave_alone_a_column_that_the_model_was_told_to_ignore():
    def make(seed):
        X, y = numbers(seed)
        return np.column_stack([X, y]), y

    big = CatBoostRegressor(150, 0.1, ignored_features=[4], verbose=0, allow_writing_files=False)
    report, (X, _) = run(big.fit(*make(0)), make), make(1)
    assert "refitted" in methods(report)
    for candidate in report.candidates:
        np.testing.assert_array_equal(
            candidate.model.predict(X * [1, 1, 1, 1, 0]), candidate.model.predict(X)
        )


def test_students_drop_the_columns_that_a_pipeline_inside_an_ensemble_drops():
    def make(seed):
        X, y = shop(seed)
        return pd.concat([pd.Series([f"row {n}" for n in X.index], name="id"), X], axis=1), y

    member = make_pipeline(encoder(), ensemble.RandomForestClassifier(30, random_state=0))
    report, (X, y) = run(ensemble.VotingClassifier([("only", member)]).fit(*make(0)), make), make(1)
    assert (score(import_model(report.chosen.model).model, X)["predict"] == y).mean() > 0.9
    assert report.chosen.model.score(X, y) > 0.9


def test_a_candidate_that_would_not_compile_does_not_end_the_search(monkeypatch):
    def refuse_one_tree(model):
        if getattr(model, "n_estimators", None) == 1:
            raise UnsupportedModelError("too few")
        return import_model(model)

    monkeypatch.setattr(search, "import_model", refuse_one_tree)
    report = run(forest())
    assert (
        min(candidate.cost.trees for candidate in report.candidates if candidate.method == "first trees") == 2
    )
    assert "would not compile: too few" in report.notes[0]


def test_hashed_categories_leave_only_fewer_trees():
    big = CatBoostClassifier(8, 0.5, 3, cat_features=["city"], verbose=0, allow_writing_files=False)
    teacher = Teacher(big.fit(*shop(0)))
    rng, hashes = np.random.default_rng(0), teacher.model.schema.categories[1].values or [0]
    train, valid = (
        Dataset(np.column_stack([rng.normal(size=50), rng.choice(hashes, 50)]), rng.integers(3, size=50))
        for _ in range(2)
    )
    report = search.search(teacher, train, valid)
    assert methods(report) == {"first trees"}
    assert "hashes its categories" in report.notes[0]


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
    with pytest.raises(UsageError, match="600 of the 600 validation rows are training rows"):
        run(big, lambda seed: numbers(0))
    with pytest.raises(DataError, match="no better than a constant"):
        run(big, lambda seed: (numbers(seed)[0], 100 + numbers(seed)[1]))
    with pytest.raises(DataError, match="all models tie"):
        run(big, lambda seed: (numbers(seed)[0], np.ones(600)))


def whole_numbers(seed):
    """So few values that most rows have a twin."""
    X, y = numbers(seed)
    return X.round(), y.round()


@pytest.mark.parametrize("make", [numbers, whole_numbers])
def test_overlap_is_told_from_rows_that_are_equal_by_chance(make):
    train, (X, y) = Dataset(*make(0)), make(1)
    refuse_overlap(train, Dataset(X, y))
    leaked = 100 if make is numbers else 550
    X[:leaked], y[:leaked] = train.X[::-1][:leaked].astype(np.float32), train.y[::-1][:leaked]
    with pytest.raises(UsageError, match="of the 600 validation rows are training rows"):
        refuse_overlap(train, Dataset(X, y))


def with_a_rare_class(seed):
    """The common classes take one split, and the rare one takes three more."""
    X, _ = numbers(seed, 3000)
    return X, np.where((X[:, 1:] > 0.5).all(axis=1), 2, X[:, 0] > 0)


def test_a_rare_class_is_kept_unless_it_is_let_go():
    big = LGBMClassifier(n_estimators=60, learning_rate=0.03, n_jobs=1, verbose=-1).fit(*with_a_rare_class(0))
    X, y = with_a_rare_class(1)
    held = run(big, with_a_rare_class, 0.06)
    assert held.quality.names == ["accuracy", "balanced accuracy", "AUC", "1 - Brier"]
    assert balanced_accuracy_score(y, held.chosen.model.predict(X)) > 0.95
    let_go = run(big, with_a_rare_class, 0.06, metric=["accuracy"])
    assert let_go.chosen.cost.cycles < held.chosen.cost.cycles
    assert balanced_accuracy_score(y, let_go.chosen.model.predict(X)) < 0.9


def test_a_class_that_the_validation_rows_lack_cannot_be_vouched_for():
    def make(seed):
        X, y = with_a_rare_class(seed)
        return (X[y < 2], y[y < 2]) if seed else (X, y)

    big = ensemble.RandomForestClassifier(10, random_state=0).fit(*make(0))
    with pytest.raises(DataError, match=r"lack the class 2.*--metric accuracy"):
        run(big, make)
    assert run(big, make, metric=["accuracy"]).verdict == "met"


def test_a_classifier_without_probabilities_has_no_auc():
    members = [(str(n), ensemble.RandomForestClassifier(5, random_state=n)) for n in range(2)]
    big = ensemble.VotingClassifier(members).fit(*with_a_rare_class(0))
    assert list(run(big, with_a_rare_class).chosen.losses) == ["accuracy", "balanced accuracy"]
    with pytest.raises(UsageError, match="not by AUC"):
        run(big, with_a_rare_class, metric=["AUC"])


def test_the_risk_is_shared_among_all_that_could_have_been_tried():
    big, (X, y) = forest(), numbers(1)
    report = run(big)
    among = 2 * 3 + len([1, 2, 3, 4, 6, 8, 11, 16, 23])  # two families of students, and the first trees
    assert len(report.candidates) < among
    [expected] = losses(
        r_squared(y, big.predict(X)).values,
        r_squared(y, report.chosen.model.predict(X)).values[None],
        limits=(-np.inf, np.inf),
        among=among,
    )
    assert report.chosen.upper_bound == pytest.approx(expected.high)


@pytest.mark.parametrize("fault", ["answers", "refusal"])
def test_a_family_that_fails_once_saved_gives_way_to_the_next(fault):
    def once_saved(model):
        is_cut = isinstance(model, ensemble.RandomForestRegressor)
        if not is_cut and fault == "refusal":
            raise DataError("no such column")
        return {"predict": model.predict(numbers(1)[0]) + (0.001 if is_cut else 1)}

    big = forest()
    assert run(big, max_loss=0.15).chosen.method != "first trees"
    report = run(big, max_loss=0.15, once_saved=once_saved)
    assert "fails once saved" in report.notes[0]
    X, y = numbers(1)
    assert report.chosen.mean == pytest.approx(
        big.score(X, y) - r2_score(y, report.chosen.model.predict(X) + 0.001)
    )


def many_shops(seed):
    """Too many for new trees. Each table numbers its own categories."""
    rng = np.random.default_rng(seed)
    shop = np.append(np.arange(300), rng.integers(300, size=1200))
    names = np.array([f"s{n}" for n in range(300)])
    return pd.DataFrame({"shop": pd.Categorical(names[shop], names[:: 1 - 2 * seed])}), np.sin(shop)


@pytest.mark.parametrize(
    "big",
    [
        pytest.param(
            XGBRegressor(n_estimators=12, enable_categorical=True, max_cat_to_onehot=1),
            marks=pytest.mark.skipif(xgboost.__version__ < "3.1", reason="it stores no categories"),
        ),
        LGBMRegressor(
            n_estimators=12, learning_rate=0.5, min_data_per_group=1, cat_smooth=1, n_jobs=1, verbose=-1
        ),
    ],
    ids=["XGBoost", "LightGBM"],
)
def test_the_first_trees_keep_their_categories(big, tmp_path):
    report = run(big.fit(*many_shops(0)), many_shops, -1)
    assert methods(report) == {"first trees"}
    X, y = many_shops(1)
    found = reloaded(report.candidates[-1].model, tmp_path).score(X, y)
    assert found == pytest.approx(big.score(X, y) - report.candidates[-1].mean, abs=1e-6)
    assert found > 0.8


def lightgbm_booster(train, valid, **settings):
    settings |= {"verbose": -1, "num_threads": 1}
    rows = lightgbm.Dataset(*train)
    return lightgbm.train(settings, rows, 30, [rows.create_valid(*valid)], keep_training_booster=True)


BOOSTERS = {
    "XGBoost stopped early": lambda train, valid: XGBRegressor(eta=0.5, early_stopping_rounds=9).fit(
        *train, eval_set=[valid], verbose=False
    ),
    "DART": lambda train, _: XGBRegressor(n_estimators=9, booster="dart", rate_drop=0.3).fit(*train),
    "LightGBM stopped early": partial(lightgbm_booster, learning_rate=0.5, early_stopping_rounds=9),
    "LightGBM forest": partial(lightgbm_booster, boosting="rf", feature_fraction=0.7),
    "CatBoost stopped early": lambda train, valid: CatBoostRegressor(
        30, 1, verbose=0, allow_writing_files=False
    ).fit(*train, eval_set=valid),
}


@pytest.mark.parametrize("case", BOOSTERS)
def test_cut_boosters_predict_what_was_measured(case, tmp_path):
    big, (X, y) = BOOSTERS[case](numbers(0), numbers(2)), numbers(1)
    cuts = [candidate for candidate in run(big, max_loss=-1).candidates if candidate.method == "first trees"]
    assert len(cuts) > 1
    for candidate in cuts:
        lost = r2_score(y, big.predict(X)) - r2_score(y, reloaded(candidate.model, tmp_path).predict(X))
        assert candidate.mean == pytest.approx(lost, abs=1e-6)
