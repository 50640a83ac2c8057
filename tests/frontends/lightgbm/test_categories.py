"""LightGBM does not save which columns were pandas categories. They are found, or the model is refused."""

import pickle
from contextlib import suppress

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from flatwood.errors import DataError, ModelError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood_runtime import load
from tests.support.booster_checks import codes_of
from tests.support.booster_models import unfitted
from tests.support.commands import run

ROWS = 200
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*categorical_(feature|column)")]


def counts(n, seed=0):
    """Each of 0 to n - 1 equally often."""
    return np.random.default_rng(seed).permutation(ROWS) % n


def sizes(n, unused=0, ordered=False, seed=1):
    return pd.Categorical.from_codes(counts(n, seed), 10 * np.arange(1, n + unused + 1), ordered)


def words(n, unused=0, ordered=False, seed=2):
    return sizes(n, unused, ordered, seed).rename_categories(lambda size: f"size {size}")


def fit(columns, **options):
    X = pd.DataFrame(columns)
    y = sum(np.sin(pd.factorize(X[name])[0]) for name in X)
    return unfitted(lightgbm.LGBMRegressor, n_estimators=2, min_data_per_group=5).fit(X, y, **options), X


def assert_reads_by_value(given, model, X):
    imported = import_model(given).model
    found = {
        X.columns[i]: each.values for i, each in imported.schema.categories.items() if each.kind == "coded"
    }
    assert found == {name: tuple(X[name].cat.categories) for name in X.select_dtypes("category")}
    np.testing.assert_array_equal(
        interpret(imported, codes_of(imported.schema, X))["predict"], model.predict(X)
    )


FOUND = {
    "default": ({"size": sizes(3), "flag": counts(2), "town": words(5), "n": counts(9)}, "auto"),
    "two words beside a flag": ({"flag": counts(2), "sex": words(2)}, "auto"),
    "unused categories beside a flag": ({"flag": counts(2), "size": sizes(6, unused=2)}, "auto"),
    "constant": ({"same": words(1, unused=1), "flag": counts(2), "one": sizes(1), "n": counts(9)}, "auto"),
    "as many words as counts": ({"children": counts(4), "town": words(4)}, "auto"),
    "a rare word beside a count": ({"town": words(4, unused=2), "children": counts(4)}, "auto"),
    "a rating": ({"size": sizes(4), "stars": counts(3) + 1}, "auto"),
    "a shift would move words": ({"size": sizes(2), "sex": words(2), "flag": counts(2)}, "auto"),
    "filtered by a category": ({"town": words(1, unused=7), "children": counts(5)}, "auto"),
    "their own codes": ({"n": counts(4), "grade": pd.Categorical(counts(4, 1))}, "auto"),
    "scaled numbers": ({"size": sizes(2), "share": counts(8) / 7}, "auto"),
    "ordered": ({"flag": counts(2), "size": sizes(6, ordered=True), "town": words(4)}, "auto"),
    "another by name": ({"size": sizes(4), "shop": counts(9)}, ["shop"]),
    "another by position": ({"shop": counts(9), "town": words(4), "size": sizes(3)}, [0, 2]),
    "one more": ({"shop": counts(2), "town": words(4), "size": sizes(5)}, ["shop", "town", "size"]),
    "none": ({"size": sizes(4), "flag": counts(2)}, []),
}
IN_DOUBT = {
    "fewer codes": ({"size": sizes(6), "shop": counts(4)}, ["shop"]),
    "as many codes": ({"shop": counts(4), "size": sizes(4)}, ["shop"]),
    "fewer codes than words": ({"town": words(6), "shop": counts(4)}, [1]),
    "a code short": ({"size": sizes(4, unused=1), "shop": counts(5)}, []),
    "two numbers beside a flag": ({"sex": pd.Categorical(counts(2, 1) + 1), "flag": counts(2)}, "auto"),
    "neither has all codes": ({"size": sizes(5, unused=3), "shop": counts(6)}, ["shop"]),
    "a constant column": ({"size": sizes(4), "shop": counts(1)}, ["shop"]),
    "unused categories": ({"size": sizes(4, unused=2), "shop": counts(6)}, "auto"),
    "ordered": ({"tier": words(2, ordered=True), "flag": counts(2)}, "auto"),
    "both named": ({"town": words(4), "shop": counts(4)}, ["town", "shop"]),
}


@pytest.mark.parametrize("name", FOUND)
def test_found_in_a_wrapper_a_booster_and_a_file(name, tmp_path):
    columns, categorical_feature = FOUND[name]
    model, X = fit(columns, categorical_feature=categorical_feature)
    model.booster_.save_model(tmp_path / "model.txt")
    loaded = import_model(tmp_path / "model.txt").oracle.source
    for given in model, model.booster_, tmp_path / "model.txt", loaded:
        assert_reads_by_value(given, model, X)


@pytest.mark.parametrize("name", IN_DOUBT)
def test_refused_until_a_table_or_the_user_tells(name, tmp_path):
    columns, categorical_feature = IN_DOUBT[name]
    model, X = fit(columns, categorical_feature=categorical_feature)
    model.booster_.save_model(tmp_path / "model.txt")
    for given in model, model.booster_, tmp_path / "model.txt":
        with pytest.raises(UnsupportedModelError, match=f"fits both '{X.columns[0]}' and.*category_columns"):
            import_model(given)
    X.to_csv(tmp_path / "rows.csv", index=False)
    X.to_parquet(tmp_path / "rows.parquet")
    plain = {name: X[name].tolist() for name in X.columns[::-1]}
    for rows in X, plain, pa.table(X), pl.DataFrame(plain), tmp_path / "rows.csv", tmp_path / "rows.parquet":
        assert_reads_by_value(import_model(tmp_path / "model.txt", False, rows), model, X)
    # An array holds codes, which tell nothing.
    with pytest.raises(UnsupportedModelError):
        import_model(model, False, np.zeros(X.shape))
    model.booster_.category_columns = list(X.select_dtypes("category"))
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    assert_reads_by_value(tmp_path / "model.pkl", model, X)


@pytest.mark.parametrize("named", [[], ["absent"], ["size", "shop"], ["shop"], [2]])
def test_columns_that_cannot_be_the_ones_are_refused(named):
    model, _ = fit({"size": sizes(4), "shop": counts(9)})
    model.booster_.category_columns = named
    with pytest.raises(ModelError, match="expected category_columns to name the 1 columns"):
        import_model(model)


def test_the_remedy_works_for_a_file_on_the_command_line(tmp_path):
    model, X = fit(IN_DOUBT["fewer codes"][0], categorical_feature=["shop"])
    model.booster_.save_model(tmp_path / "model.txt")
    X.to_csv(tmp_path / "rows.csv", index=False)
    command = "compile", tmp_path / "model.txt", "-o", tmp_path / "model.so", "--no-python"
    assert "--data FILE" in run(*command).err
    assert run(*command, "--data", tmp_path / "rows.csv").code == 0
    np.testing.assert_array_equal(load(tmp_path / "model.so").predict(X), model.predict(X))


def test_a_fault_of_the_table_is_not_blamed_on_the_model(tmp_path):
    model, X = fit({"size": sizes(4), "shop": counts(9)})
    model.booster_.save_model(tmp_path / "model.txt")
    with pytest.raises(DataError, match="found no column 'shop'"):
        import_model(tmp_path / "model.txt", False, X[["size"]])


def test_a_booster_that_still_has_its_table_needs_no_telling():
    X = pd.DataFrame(IN_DOUBT["as many codes"][0])
    rows = lightgbm.Dataset(X, counts(4, 1), categorical_feature=["shop"], free_raw_data=False)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, rows, 2, keep_training_booster=True)
    assert_reads_by_value(booster, booster, X)


def test_a_parameter_that_training_overrode_is_not_believed():
    X = pd.DataFrame({"flag": counts(2), "sex": words(2)})
    model = unfitted(lightgbm.LGBMRegressor, categorical_feature=[0]).fit(X, counts(2, 2))
    assert_reads_by_value(model, model, X)


def test_random_tables_are_never_misread_in_silence():
    random, n_found = np.random.default_rng(0), 0
    for _ in range(120):
        columns = {}
        for name in "abcde":
            n, seed, kind = random.integers(1, 9), random.integers(99), random.integers(4)
            ordered = bool(random.random() < 0.3)
            columns[name] = [
                sizes(n, 0, ordered, seed),
                words(n + 2, 0, ordered, seed),
                counts(n, seed),
                random.random(ROWS),
            ][kind]
        whole = [name for name, column in columns.items() if column.dtype != float]
        named = [name for name in whole if random.random() < 0.5] if random.random() < 0.6 else "auto"
        model, X = fit(columns, categorical_feature=named)
        with suppress(UnsupportedModelError):
            found = import_model(model).model.schema.categories
            numbers = [X[name] for at, name in enumerate(X) if at not in found or found[at].kind != "coded"]
            if any(isinstance(column[0], str) for column in numbers):  # so every row is refused
                assert named != "auto"
            else:
                assert_reads_by_value(model, model, X)
                n_found += 1
    assert 60 < n_found < 120
