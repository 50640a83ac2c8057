import csv
import io
import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import dump_svmlight_file
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBRegressor

import flatwood
import flatwood_runtime
from flatwood.cli import compile_main
from tests.support.commands import run

rng = np.random.default_rng(0)
LABELS = np.array(["007", "=1+1", "a, b"])


def built(folder, model, *options):
    files = SimpleNamespace(model=model, pickle=folder / "model.pkl", so=folder / f"{folder.name}.so")
    files.pickle.write_bytes(pickle.dumps(model))
    files.build = run(files.pickle, "-o", files.so, *options, entry=compile_main)
    assert files.build.code == 0, files.build.err
    return files


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """A classifier on a table with names, text categories and missing ones."""
    towns = np.array(["01", "1", "Oslo", np.nan], object)
    frame = pd.DataFrame({"age": rng.normal(40, 9, 200), "town": rng.choice(towns, 200)})
    columns = make_column_transformer(
        (StandardScaler(), ["age"]), (OneHotEncoder(handle_unknown="ignore"), ["town"])
    )
    model = make_pipeline(columns, RandomForestClassifier(4, max_depth=5, random_state=0))
    y = LABELS[(pd.factorize(frame["town"])[0] + (frame["age"] > 40)) % 3]
    files = built(tmp_path_factory.mktemp("people"), model.fit(frame, y), "--tag", "note=[bold]a=b", "--json")
    files.frame, files.csv = frame, files.so.with_name("people.csv")
    frame.to_csv(files.csv, index=False)
    return files


@pytest.fixture(scope="module")
def ranker(tmp_path_factory):
    """A float32 regressor on columns without names."""
    X = rng.normal(size=(100, 4)).round(3)
    model = XGBRegressor(n_estimators=5, max_depth=3).fit(X, X[:, 0] * X[:, 3])
    files = built(tmp_path_factory.mktemp("ranker"), model, "--no-python", "--strategy", "walk")
    files.X, files.svm = X, files.so.with_name("rows.txt")
    dump_svmlight_file(X, np.zeros(len(X)), str(files.svm), zero_based=False)
    return files


def cells(text):
    return list(csv.reader(io.StringIO(text)))


def test_compile_says_what_it_built_and_checked(people, ranker):
    assert ranker.build.out.startswith("XGBRegressor: 5 trees")
    assert "\nidentical to XGBoost" in ranker.build.out
    assert json.loads(people.build.out)["check"]["rows"] > 500


def test_start_up_imports_no_heavy_library():
    code = "import sys, flatwood.cli; print(*sorted({'numpy', 'sklearn', 'pyarrow'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
    assert run("--version").out == f"flatwood {flatwood.__version__}\n"


def test_inspect_gives_one_schema_for_a_model_and_its_compiled_file(people):
    model, compiled = (json.loads(run("inspect", path, "--json").out) for path in (people.pickle, people.so))
    assert model["columns"] == compiled["columns"]
    assert compiled["tags"] == {"note": "[bold]a=b"}
    report = run("inspect", people.so).out
    assert "note=[bold]a=b" in report
    assert "'01', '1', 'Oslo'" in report


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_predict_prints_the_models_bits_and_labels(people, tmp_path, format):
    getattr(people.frame[["town", "age"]], f"to_{format}")(tmp_path / "rows")
    outcome = run("predict", people.so, tmp_path / "rows", "--method", "predict_proba")
    assert (np.array(cells(outcome.out), float) == people.model.predict_proba(people.frame)).all()
    assert outcome.err == f"column 'town': {people.frame['town'].isna().sum()} missing in 200 rows\n"
    labels = cells(run("predict", people.so, tmp_path / "rows").out)
    assert labels == people.model.predict(people.frame)[:, None].tolist()


def test_predict_reads_svmlight_and_float32_scores_read_back(ranker):
    scores = np.array(run("predict", ranker.so, ranker.svm).out.split(), float)
    assert (scores == ranker.model.predict(ranker.X)).all()


def test_predict_points_to_a_stray_space_in_a_category(people, tmp_path):
    (tmp_path / "rows.csv").write_text("age,town\n30,Oslo\n\n31, Oslo\n")
    message = run("predict", people.so, tmp_path / "rows.csv").err
    assert "column 'town': 1 unknown in 2 rows; the first unknown is ' Oslo'" in message
    assert "line 4), where the model knows 'Oslo'" in message


def test_a_label_stays_text_in_a_spreadsheet(people, tmp_path):
    assert run("predict", people.so, people.csv, "-o", tmp_path / "out.csv").code == 0
    assert {label for (label,) in cells((tmp_path / "out.csv").read_text())} == {"007", "'=1+1", "a, b"}


def test_a_refused_value_names_its_line_and_leaves_the_old_output(people, tmp_path):
    (tmp_path / "rows.csv").write_text("town,age\nOslo,30\n\nOslo,inf\n")
    (tmp_path / "out.txt").write_text("old")
    outcome = run("predict", people.so, tmp_path / "rows.csv", "-o", tmp_path / "out.txt")
    assert outcome.code == 1
    assert "rows.csv, line 4, column 'age': the value is infinite" in outcome.err
    assert (tmp_path / "out.txt").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_predict_never_overwrites_its_input(people, tmp_path):
    (tmp_path / "link.csv").symlink_to(people.csv)
    outcome = run("predict", people.so, tmp_path / "link.csv", "-o", people.csv)
    assert (outcome.code, people.csv.read_text()[:8]) == (2, "age,town")


def test_predict_works_in_a_pipe_that_closes_early(ranker):
    script = 'yes "1,2,3,4" | head -n 300000 | "$0" -m flatwood predict "$1" - | head -n 1'
    done = subprocess.run(["sh", "-c", script, sys.executable, ranker.so], capture_output=True, text=True)
    assert float(done.stdout) == ranker.model.predict(np.array([[1.0, 2, 3, 4]]))[0]
    assert done.stderr == ""


def test_verify_passes_on_the_same_model_and_a_data_file(people, ranker):
    assert "and on 200 rows of" in run("verify", people.pickle, people.so, "--data", people.csv).out
    report = json.loads(run("verify", ranker.pickle, ranker.so, "--data", ranker.svm, "--json").out)
    assert (report["identical"], report["data_rows"]) == (True, 100)


def test_verify_fails_on_another_model(people, ranker, tmp_path):
    XGBRegressor(n_estimators=4, max_depth=3).fit(ranker.X, ranker.X[:, 0]).save_model(
        tmp_path / "other.json"
    )
    outcome = run("verify", tmp_path / "other.json", ranker.so, "--json")
    assert (outcome.code, json.loads(outcome.out)["identical"]) == (1, False)
    assert "raw_scores differs from XGBoost" in outcome.err
    assert "takes 2 columns and the compiled file 4" in run("verify", people.pickle, ranker.so).err


def test_verify_in_python_takes_a_path_a_predictor_or_a_module(people, ranker, monkeypatch):
    monkeypatch.syspath_prepend(people.so.parent)
    flatwood.verify(people.model, __import__(people.so.stem), people.frame)
    flatwood.verify(ranker.model, ranker.so, ranker.X.astype(np.float32))
    other = XGBRegressor(n_estimators=5, max_depth=3).fit(ranker.X, ranker.X[:, 1])
    with pytest.raises(AssertionError, match=r"at row 0 \(given rows"):
        flatwood.verify(other, flatwood_runtime.load(ranker.so), ranker.X)


def test_bench_times_both_sides_at_each_size(people, ranker):
    options = "--seconds", 0, "--batch", 1, "--batch", 50
    report = json.loads(run("bench", people.so, "--against", people.pickle, "--json", *options).out)
    assert (report["through"], report["input"]) == ("import", "DataFrame")
    assert [[timing["rows"] for timing in side] for side in report["timings"].values()] == [[1, 50]] * 2
    table = run(
        "bench", ranker.so, "--data", ranker.svm, "--against", ranker.pickle, *options
    ).out.splitlines()
    assert "through load" in table[0]
    assert [line.split()[0] for line in table[1:]] == ["rows", "1", "50"]


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("compile {missing} -o {tmp}/a.so", 1, "[old] model.pkl"),
        ("compile {csv} -o {tmp}/a.so", 1, "is not a model file"),
        ("compile {pickle} -o {tmp}/my-model.so", 2, "my_model.so"),
        ("compile {pickle} -o {tmp}/a.so --tag note", 2, "KEY=VALUE"),
        ("compile {pickle}", 2, "Missing option"),
        ("inspect {missing}", 1, "[old] model.pkl: No such file"),
        ("inspect {tmp}", 1, "is a folder"),
        ("predict {pickle} {csv}", 1, "is not a compiled model"),
        ("predict {so} {missing}", 1, "No such file"),
        ("predict {so} {pickle}", 1, "not UTF-8"),
        ("predict {so} {csv} --method decision_function", 2, "it has predict, predict_proba"),
        ("predict {so} {csv} --decimal x", 2, "decimal mark"),
        ("predict {so} {csv} -o {tmp}/out.xlsx", 2, "plain text"),
        ("verify {so} {pickle}", 1, "is not a compiled model"),
        ("bench {csv}", 1, "is not a compiled model"),
    ],
)
def test_a_mistake_gets_one_message(people, tmp_path, command, code, message):
    paths = {**vars(people), "tmp": tmp_path, "missing": tmp_path / "[old] model.pkl"}
    outcome = run(*(word.format(**paths) for word in command.split()))
    assert (outcome.code, outcome.out) == (code, "")
    assert message in outcome.err
    assert list(tmp_path.iterdir()) == []
