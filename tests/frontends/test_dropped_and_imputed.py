"""Columns that a pipeline drops, and imputers before native categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import flatwood
from flatwood.frontends import import_model
from tests.support.commands import run
from tests.support.interpreted import score
from tests.support.runtime_models import import_file
from tests.support.sklearn_models import NUMBERS, booster, hist, table, target

pytestmark = pytest.mark.filterwarnings("ignore")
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
        for rows in UNSEEN, UNSEEN.astype({"city": "category"}), UNSEEN.astype({"city": "str"}):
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
