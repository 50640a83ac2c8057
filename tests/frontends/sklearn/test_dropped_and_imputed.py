"""Columns that a pipeline drops, and imputers before native categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectFromModel, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder, StandardScaler

import flatwood
from flatwood.checking import check, prepare
from flatwood.errors import ModelError
from flatwood.frontends import import_model
from tests.support.commands import run
from tests.support.interpreted import Interpreted, score
from tests.support.runtime_models import import_file
from tests.support.sklearn_models import NUMBERS, booster, hist, table, target

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
X = table().assign(job=lambda frame: frame.job.fillna("?"), when=pd.Timestamp("2020-01-01"))
UNSEEN = X.assign(city=X.city.mask(X.index % 5 == 0, "Rome"))


def imputing(model, *imputers, output="pandas"):
    columns = make_column_transformer(
        *imputers, (SimpleImputer(), NUMBERS), verbose_feature_names_out=False
    ).set_output(transform=output)
    return make_pipeline(columns, model).fit(X, target("real") + 9 * X.city.isna() + 5 * (X.job == "?"))


def cat_boost(*columns, **options):
    return booster("catboost", "CatBoostRegressor", cat_features=list(columns), **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    estimator = imputing(
        cat_boost("city", "job"),
        (SimpleImputer(strategy="constant", fill_value="none"), ["city"]),
        (SimpleImputer(missing_values="?", strategy="most_frequent", add_indicator=True), ["job"]),
    )
    path = tmp_path_factory.mktemp("imputed") / "imputed.so"
    return estimator, path, (flatwood.compile(estimator, path), import_file(path))


def test_catboost_reads_what_an_imputer_filled_in(built):
    estimator, _, predictors = built
    expected = estimator.predict(UNSEEN)
    for predictor in predictors:
        for rows in UNSEEN, UNSEEN.astype({"city": "category"}), UNSEEN.astype({"city": "string"}):
            assert_array_equal(predictor.predict(rows), expected)
        assert_array_equal(predictor.predict(X.assign(city=None)), estimator.predict(X.assign(city=np.nan)))
        with pytest.raises(ValueError, match=r"row 0, column 4 \('job'\): nan cannot be a category"):
            predictor.predict(X.assign(job=np.nan))


def test_catboost_reads_imputed_integers_and_none_from_an_array(compiled):
    imputer = SimpleImputer(missing_values=pd.NA, strategy="most_frequent")
    estimator = imputing(cat_boost(0, 1, one_hot_max_size=9), (imputer, ["city", "rooms"]), output="default")
    rows = UNSEEN.assign(city=UNSEEN.city.mask(X.index % 7 == 0, None))
    assert_array_equal(compiled(estimator).predict(rows), estimator.predict(rows))


@pytest.mark.parametrize(
    ("model", "column", "marker"),
    [
        (hist(categorical_features=["city"]), "city", np.nan),
        (booster("lightgbm", "LGBMRegressor", categorical_column=[0]), "rooms", 1),
        (
            booster("xgboost", "XGBRegressor", feature_types=["c", "q", "q"], enable_categorical=True),
            "rooms",
            1,
        ),
    ],
)
def test_imputers_before_the_other_libraries_categories(model, column, marker):
    estimator = imputing(model, (SimpleImputer(missing_values=marker, strategy="most_frequent"), [column]))
    assert_array_equal(score(import_model(estimator).model, UNSEEN)["predict"], estimator.predict(UNSEEN))


def test_a_dropped_column_may_hold_anything_or_be_absent(built):
    estimator, _, predictors = built
    rows = X.dropna().astype({"age": float})
    expected, needed = estimator.predict(rows), rows[["job", "city", "hours", "age"]]
    for predictor in predictors:
        types = {column["name"]: column["type"] for column in predictor.info["columns"]}
        assert [name for name, kind in types.items() if kind == "ignored"] == ["rooms", "name", "when"]
        for frame in rows, needed, rows.assign(name=np.nan):
            for given in frame, pl.from_pandas(frame), pa.table(frame), frame.to_dict("list"):
                assert_array_equal(predictor.predict(given), expected)
                assert "name" not in predictor.audit(given)
            assert [predictor.predict_one(row) for row in frame.to_dict("records")] == expected.tolist()
        assert_array_equal(predictor.predict(rows.to_numpy()), expected)
        assert [predictor.predict_one(row) for row in rows.to_numpy().tolist()] == expected.tolist()
        with pytest.raises(ValueError, match=r"lacks the column 'age'$"):
            predictor.predict(needed.drop(columns="age"))


def test_files_need_not_hold_a_dropped_column(built, tmp_path):
    estimator, path, _ = built
    rows = X.astype({"age": float})
    rows.to_csv(tmp_path / "all.csv", index=False)
    rows.to_csv(tmp_path / "bare.csv", index=False, header=False)
    rows.drop(columns=["name", "rooms"]).to_csv(tmp_path / "some.csv", index=False, na_rep="NA")
    rows.drop(columns="name").to_parquet(tmp_path / "some.parquet")
    for name, *options in ["all.csv"], ["some.csv"], ["some.parquet"], ["bare.csv", "--no-header"]:
        result = run("predict", path, tmp_path / name, *options)
        assert list(map(float, result.out.split())) == estimator.predict(rows).tolist(), result.err


def test_dropping_columns_leaves_a_numeric_model_numeric():
    rows = X[[*NUMBERS, "rooms", "name"]]
    estimator = make_pipeline(make_column_transformer(("passthrough", NUMBERS)), hist()).fit(
        rows, target("real")
    )
    imported = import_model(estimator)
    assert not imported.model.schema.categories
    for given in rows.to_numpy(), rows.to_numpy().tolist():
        assert_array_equal(score(imported.model, given)["predict"], estimator.predict(rows))


def test_a_file_spells_catboost_s_boolean_categories_as_pandas_does(tmp_path):
    rows = pd.DataFrame({"flag": X.age > 0, "text": (X.hours > 1000).astype(str)})
    estimator = cat_boost("flag", "text").fit(rows, rows.flag + 2.0 * (rows.text == "True"))
    flatwood.compile(estimator, tmp_path / "flags.so", python=False)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    scores = list(map(float, run("predict", tmp_path / "flags.so", tmp_path / "rows.csv").out.split()))
    assert scores == estimator.predict(rows).tolist()
    assert len(set(scores)) == 4


def to_pandas(step):
    return step.set_output(transform="pandas")


def passing(*columns):
    return make_column_transformer(("passthrough", list(columns)), verbose_feature_names_out=False)


def ranking_columns():
    """A selector that can be fitted on texts, and keeps the last of three columns."""
    ranker = make_pipeline(make_column_transformer((OrdinalEncoder(), [0, 1, 2])), hist())
    return SelectFromModel(ranker, importance_getter=lambda _: np.array([0, 0, 1]))


UNREAD = {
    "passed, then dropped": lambda: [passing("name", "job", "hours"), passing(2)],
    "as a table": lambda: [to_pandas(passing("name", "job", "hours")), passing("hours")],
    "as the remainder": lambda: [make_column_transformer(("drop", [1]), remainder="passthrough"), passing(1)],
    "nested": lambda: [make_column_transformer((make_pipeline(passing(0, 1, 2), passing(2)), [0, 1, 2]))],
    "after an identity": lambda: [FunctionTransformer(), passing("hours")],
    "after an imputer": lambda: [SimpleImputer(strategy="most_frequent"), passing(2)],
    "after an imputer of zeros": lambda: [SimpleImputer(strategy="constant", fill_value=0), passing(2)],
    "by a selector": lambda: [ranking_columns()],
    "by a selector of a table": lambda: [to_pandas(ranking_columns())],
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_text_column_that_ends_up_unread_is_ignored(name):
    rows = X[["name", "job", "hours"]].astype({"name": object, "job": object})
    estimator = make_pipeline(*UNREAD[name](), hist()).fit(rows, target("real"))
    imported = import_model(estimator)
    assert (imported.model.schema.ignored, imported.model.schema.categories) == ([0, 1], {})
    for given in rows, rows[["hours"]], rows.to_numpy().tolist(), rows.to_dict("records"), pa.table(rows):
        assert_array_equal(score(imported.model, given)["predict"], estimator.predict(rows))
    check(prepare(imported, rows[["hours"]]), None, {"baseline": Interpreted(imported.model)})


def test_a_dropped_text_makes_a_scaler_compute_in_float64():
    rows = X[["name", "hours"]].astype({"hours": "float32"})
    steps = passing("name", "hours"), make_column_transformer((StandardScaler(), [1]))
    estimator = make_pipeline(*steps, Ridge()).fit(rows, target("real"))
    model = import_model(estimator).model
    for given in rows, {name: rows[name].to_numpy() for name in rows}:
        assert_allclose(score(model, given)["predict"], estimator.predict(rows), rtol=1e-13)


def test_a_search_that_scored_nothing_is_refused():
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, scoring=lambda *_: np.nan, cv=2).fit(
        X[["hours"]], X.hours
    )
    with pytest.raises(ModelError, match="every candidate of this GridSearchCV scored NaN"):
        import_model(search)
    import_model(search.best_estimator_)


def test_a_selector_ignores_what_it_drops_from_a_table_only():
    rows = X[["hours"]].assign(constant=1.0)
    named, wide = (
        make_pipeline(VarianceThreshold(), hist()).fit(x, X.hours) for x in (rows, rows.to_numpy())
    )
    texts = rows.assign(constant="text")
    assert_array_equal(score(import_model(named).model, texts)["predict"], named.predict(texts))
    # A sparse matrix can have a million columns, and the file would have to list each.
    assert not import_model(wide).model.schema.ignored
