"""The check goes through the ways in that users call, and takes their own rows."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import flatwood
import flatwood_runtime
from flatwood import checking
from flatwood.checking.rows import cases
from flatwood.errors import DataError, MismatchError
from flatwood.frontends import import_model
from tests.support.commands import run
from tests.support.interpreted import Interpreted

pytestmark = pytest.mark.slow

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["price", "age"])
TREE = DecisionTreeRegressor(max_depth=3, random_state=0).fit(ROWS, ROWS.price - ROWS.age)
# No check of ours would think of this price.
SPECIAL = 0.123456789


class Discounting:
    def predict(self, X):
        return TREE.predict(X) - (np.asarray(X, float)[:, 0] == SPECIAL)

    def to_ir(self):
        return TREE


class WrongOnOneRow(Interpreted):
    def predict_one(self, row):
        return self._one("predict", row) + 1


class DeafToNames(Interpreted):
    def raw_scores(self, X, n_jobs=1):
        return self.predict(X.set_axis(ROWS.columns, axis=1) if hasattr(X, "columns") else X)


@pytest.mark.parametrize(
    ("faulty", "how"), [(WrongOnOneRow, "predict_one of a dict"), (DeafToNames, "as a table")]
)
def test_a_fault_in_one_interface_is_caught(faulty, how):
    imported = import_model(TREE)
    checking.verify(imported, Interpreted(imported.model))
    with pytest.raises(MismatchError, match=f"loaded, {how}"):
        checking.verify(imported, faulty(imported.model))


def test_a_fault_that_only_an_import_has_fails_the_build(tmp_path, monkeypatch):
    """The file carries its own copy of the runtime, which `load` does not use."""
    runtime = shutil.copytree(Path(flatwood_runtime.__file__).parent, tmp_path / "runtime")
    with (runtime / "predictor.py").open("a") as file:
        file.write("\nPredictor._score = Predictor._batch = lambda *_: 1 / 0\n")
    monkeypatch.setattr(flatwood_runtime, "__file__", str(runtime / "__init__.py"))
    with pytest.raises(MismatchError, match="fails when it is imported: ZeroDivisionError"):
        flatwood.compile(TREE, tmp_path / "ranker.so")
    assert not (tmp_path / "ranker.so").exists()


@pytest.mark.parametrize("name", ["ranker", "_größe"])
def test_an_importable_file_is_imported_under_any_name(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])  # not a text, as notebooks leave it
    flatwood.compile(TREE, tmp_path / f"{name}.so")
    report = checking.verify(TREE, (tmp_path / f"{name}.so").rename(tmp_path / "v-2.bin"), ROWS)
    assert (report.imported, report.data_rows, report.drawn_rows, report.free_rows) == (True, 40, 320, 0)


def test_the_user_s_rows_join_the_check(tmp_path):
    output, rows = tmp_path / "model.so", ROWS.assign(price=ROWS.price.mask(ROWS.index == 7, SPECIAL))
    # Other columns, and another order, are as fine here as for the compiled file.
    rows.assign(label=1).iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    for data, place in (
        (rows.assign(label=1).iloc[:, ::-1], "row 7"),
        (tmp_path / "rows.csv", "rows.csv, line 9"),
    ):
        with pytest.raises(MismatchError, match=f"predict differs from Discounting .*{place}"):
            flatwood.compile(Discounting(), output, python=False, data=data)
    with pytest.raises(DataError, match=r"in the data: row 2, column 1 \('age'\): .* infinite"):
        flatwood.compile(
            TREE, output, python=False, data=ROWS.assign(age=ROWS.age.mask(ROWS.index == 2, np.inf))
        )
    assert not output.exists()


@pytest.mark.parametrize("rows", [pl.DataFrame(ROWS.to_dict("list")), tuple(ROWS.to_numpy())])
def test_the_user_s_rows_need_no_copy_method(rows):
    assert checking.verify(TREE, Interpreted(import_model(TREE).model), rows).data_rows == 40


def test_a_source_that_wants_a_table_asks_for_pandas(monkeypatch):
    imported = import_model(
        make_pipeline(make_column_transformer(("passthrough", ["age"])), Ridge()).fit(ROWS, ROWS.price)
    )
    monkeypatch.setattr(cases, "find_spec", lambda name: None)
    with pytest.raises(MismatchError, match="pip install pandas"):
        cases.ask(imported.model, imported.oracle, ROWS.to_numpy(), "rows")


def test_compile_takes_a_data_file(tmp_path):
    pd.to_pickle(TREE, model := tmp_path / "model.pkl")
    ROWS.to_csv(data := tmp_path / "rows.csv", index=False, sep=";", decimal=",")
    command = "compile", model, "--no-python", "--json", "-o"
    assert json.loads(run(*command, tmp_path / "m.so", "--data", data).out)["check"]["data_rows"] == 40

    before = data.read_bytes()
    assert "is the data file itself" in run(*command, data, "--data", data).err
    assert data.read_bytes() == before
    assert "gone.csv: No such file" in run(*command, tmp_path / "n.so", "--data", tmp_path / "gone.csv").err
