"""Every command reads a file in the same way."""

import gzip
import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from xgboost import XGBRegressor

import flatwood
from flatwood.cli.train import Kind
from flatwood.data import streams
from flatwood.frontends import load_object
from flatwood.ranking import ndcg
from tests.support.commands import run
from tests.support.judged import judged_rows, write_letor

pytestmark = pytest.mark.slow

X, Y, QID = judged_rows(n_queries=12, n_features=3)
FRAME = pd.DataFrame({"qid": QID, "label": Y, "a": X[:, 0], "b c": X[:, 1], "d": X[:, 2]})
FEATURES = FRAME[["a", "b c", "d"]]
CLEAN = FRAME.to_csv(index=False)
# Low values are zeros, which an svmlight file leaves out.
SPARSE = np.where(np.median(X, axis=0) < X, X, 0)
MODELS = {
    "named": Ridge().fit(FEATURES, Y),
    "nameless": Ridge().fit(X, Y),
    "boosted": XGBRegressor(n_estimators=4, max_depth=2, n_jobs=1).fit(SPARSE, Y),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for name, model in MODELS.items():
        (folder / f"{name}.pkl").write_bytes(pickle.dumps(model))
        flatwood.compile(model, folder / f"{name}.so")
    return folder


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scores(*arguments):
    code, out, err = run("predict", *arguments)
    assert code == 0, err
    return np.array(out.split(), float)


def report(*arguments):
    code, out, err = run(*arguments, "--json")
    assert code == 0, err
    return json.loads(out)


def measured(*arguments):
    return report("evaluate", *arguments)["models"][0]["metrics"]["ndcg@5"]["mean"]


def scoring_commands(models, name):
    compiled = models / f"{name}.so"
    yield "predict", compiled
    yield "verify", models / f"{name}.pkl", compiled, "--data"
    yield "bench", compiled, "--seconds", 0, "--batch", 1, "--data"
    yield "evaluate", compiled, "--data"


@pytest.mark.parametrize(
    "text",
    [
        "Judged rows, by query and label\n\n" + CLEAN,
        "sep=;\n" + FRAME.to_csv(sep=";", decimal=",", lineterminator="\r\n"),
        "Export,,,,\n,,,,\n" + CLEAN.upper() + ",,,,\n",
    ],
    ids=["title", "semicolons and an index", "spreadsheet"],
)
@pytest.mark.parametrize("name", ["named", "nameless"])
def test_a_saved_file_gives_every_command_the_clean_rows(models, name, text):
    Path("rows").write_text(text)
    expected = MODELS["nameless"].predict(X)
    np.testing.assert_allclose(scores(models / f"{name}.so", "rows"), expected, atol=1e-12)
    assert measured(models / f"{name}.so", "--data", "rows") == ndcg(Y, expected, QID)
    for command in scoring_commands(models, name):
        code, _, err = run(*command, "rows")
        assert (code, err.count("taken by position")) == (0, name == "nameless"), err
    trained = report("train", "rows", "--model", "linear", "-o", "model.pkl")
    assert (trained["rows"], trained["features"]) == X.shape


def test_every_command_refuses_a_row_of_totals(models):
    Path("rows.csv").write_text(CLEAN + ",".join(["Total", *map(str, FRAME.sum()[1:])]))
    for command in [*scoring_commands(models, "named"), ("train", "-o", "model.pkl")]:
        code, out, err = run(*command, "rows.csv")
        assert (code, out) == (1, "")
        assert f"line {len(FRAME) + 2}: this row holds the total" in err


def test_a_table_without_a_header_is_given_by_column_numbers(models):
    FRAME.to_csv("rows.csv", index=False, header=False)
    roles = "--no-header", "--query", 1, "--label", 2
    report("train", "rows.csv", *roles, "--valid", "rows.csv", "--model", "linear", "-o", "model.pkl")
    assert not hasattr(load_object("model.pkl"), "feature_names_in_")
    expected = scores(models / "named.so", "rows.csv", "--ignore", 1, "--ignore", 2)
    assert measured(models / "named.so", "--data", "rows.csv", *roles) == ndcg(Y, expected, QID)


def test_the_label_is_never_one_of_the_models_columns(models):
    Path("rows.csv").write_text(CLEAN)
    outcome = run("evaluate", models / "named.so", "--data", "rows.csv", "--label", "a")
    assert "'a' is one of the model's features" in outcome.err


def test_a_compressed_pipe_is_known_by_its_content(models):
    command = [sys.executable, "-m", "flatwood", "predict", models / "nameless.so", "-"]
    text = write_letor(Path("rows.txt"), X, Y, QID).read_bytes()
    out = subprocess.run(command, input=gzip.compress(text), capture_output=True, check=True).stdout
    assert list(map(float, out.split())) == scores(models / "nameless.so", "rows.txt").tolist()


def test_absent_features_that_change_a_score_need_a_choice(models):
    write_letor("rows.txt", SPARSE, Y, QID)
    readings = {"zero": SPARSE, "missing": np.where(SPARSE == 0, np.nan, SPARSE)}
    for command in scoring_commands(models, "boosted"):
        code, out, err = run(*command, "rows.txt")
        assert (code, out, "Pass --absent zero" in err) == (1, "", True)
        assert [run(*command, "rows.txt", "--absent", absent).code for absent in readings] == [0, 0]
    for absent, rows in readings.items():
        expected = MODELS["boosted"].predict(rows)
        assert scores(models / "boosted.so", "rows.txt", "--absent", absent).tolist() == expected.tolist()


def test_what_is_printed_before_that_refusal_holds_for_both_readings(models, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 256)
    rows = np.vstack([X, SPARSE])
    write_letor("rows.txt", rows, np.tile(Y, 2), np.tile(QID, 2))
    code, out, _ = run("predict", models / "boosted.so", "rows.txt")
    printed = list(map(float, out.split()))
    assert (code, len(printed) > len(X) / 2) == (1, True)
    assert printed == MODELS["boosted"].predict(rows)[: len(printed)].tolist()
    assert run("predict", models / "boosted.so", "rows.txt", "-o", "scores.txt").code == 1
    assert [path.name for path in Path().iterdir()] == ["rows.txt"]


def test_absent_features_that_change_nothing_need_no_choice():
    rows = X * [1, 0, 1]
    model = XGBRegressor(n_estimators=2, max_depth=2, n_jobs=1).fit(rows, Y)
    flatwood.compile(model, "model.so")
    assert scores("model.so", write_letor("rows.txt", rows, Y, QID)).tolist() == model.predict(rows).tolist()


def test_a_trained_model_remembers_what_an_absent_feature_was():
    rows = np.where(SPARSE == 0, 0, SPARSE - SPARSE.max(axis=0) * 0.8)
    write_letor("rows.txt", rows, Y, QID)
    report("train", "rows.txt", "--absent", "missing", "--trees", 2, "-o", "model.pkl")
    flatwood.compile("model.pkl", "model.so")
    expected = load_object("model.pkl").predict(np.where(rows == 0, np.nan, rows)).tolist()
    assert scores("model.so", "rows.txt").tolist() == expected
    assert scores("model.so", "rows.txt", "--absent", "zero").tolist() != expected


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        *((kind, ["größe [m]", 'b:"c", d', "価格"]) for kind in Kind),
        *((Kind.LAMBDAMART, names) for names in (["Column_0", "Column_1", "Column_2"], ["a b", "a_b", "c"])),
        *((kind, ["0", "1", "2"]) for kind in (Kind.LAMBDAMART, Kind.LINEAR)),
    ],
)
def test_a_trained_model_finds_its_columns_by_name(kind, names):
    frame = FRAME.set_axis(["qid", "label", *names], axis=1)
    frame.to_csv("train.csv", index=False)
    frame.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    trees = () if kind in (Kind.LINEAR, Kind.RANKSVM) else ("--trees", 2, "--set", "n_jobs=1")
    report("train", "train.csv", "--model", kind, *trees, "-o", "model.pkl")
    assert flatwood.compile("model.pkl", "model.so").feature_names_in_.tolist() == names
    expected = load_object("model.pkl").predict(frame[names])
    np.testing.assert_allclose(scores("model.so", "reversed.csv"), expected, atol=1e-12)


def test_train_says_when_it_takes_the_valid_columns_by_position():
    write_letor(Path("train.txt"), X, Y, QID)
    Path("valid.csv").write_text(CLEAN)
    code, _, err = run("train", "train.txt", "--valid", "valid.csv", "--model", "linear", "-o", "model.pkl")
    assert code == 0
    assert "taken by position" in err
