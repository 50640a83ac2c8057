"""The commands as Python functions, on objects and paths."""

import io
import pickle
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flatwood
from flatwood.checking.rows.cases import Case
from flatwood.checking.shap import _explain_everywhere
from flatwood.errors import DataError, MismatchError, UsageError
from flatwood.ranking import ndcg
from flatwood.shrinking import students
from tests.support.commands import run
from tests.support.tools import need

pytestmark = pytest.mark.slow

FEATURES = ["price", "constant", "age"]


def graded(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"price": rng.normal(size=n_rows), "constant": 1.0, "age": rng.normal(size=n_rows)})
    return table.round(3).assign(
        label=np.digitize(table.price + table.age, [0, 1]), qid=np.arange(n_rows) // 8
    )


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("shop"), graded(0)
    model = RandomForestRegressor(20, max_depth=6, random_state=0).fit(table[FEATURES], table.label)
    table.to_csv(folder / "train.csv", sep=";", decimal=",", index=False)
    graded(1).to_csv(folder / "valid.csv", sep=";", decimal=",", index=False)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    data = flatwood.DataFile(folder / "train.csv", decimal=",")
    report = flatwood.build(model, folder / "shop.so", data=data, explain=True)
    return SimpleNamespace(
        folder=folder,
        table=table,
        X=table[FEATURES],
        model=model,
        data=data,
        so=folder / "shop.so",
        report=report,
    )


def test_build_and_verify_report_what_they_checked(shop):
    assert (shop.report.trees, shop.report.bytes) == (20, shop.so.stat().st_size)
    assert (shop.report.check.data_rows, shop.report.warning) == (400, None)
    assert flatwood.verify(shop.model, shop.so, shop.X[:7]).data_rows == 7


def test_a_file_for_another_platform_is_written_but_not_loaded(tmp_path):
    pytest.importorskip("ziglang")
    model = Lasso().fit([[0.0], [9.0]], [0.0, 9.0])
    target = "aarch64-macos" if sys.platform != "darwin" else "x86_64-linux-gnu"
    with pytest.warns(UserWarning, match="NOT checked"):
        assert flatwood.compile(model, tmp_path / "m.so", target=target, python=False) is None
    assert flatwood.inspect(tmp_path / "m.so")["target"] in target


def test_a_file_for_another_cpu_is_checked_in_an_emulator(tmp_path, recwarn):
    need("ziglang", "qemu-aarch64", "aarch64-linux-gnu-gcc")
    model = Lasso().fit([[0.0], [9.0]], [0.0, 9.0])
    flatwood.compile(model, tmp_path / "m.so", target="aarch64-linux-gnu", python=False)
    assert not [warning for warning in recwarn if "NOT checked" in str(warning.message)]
    assert flatwood.inspect(tmp_path / "m.so")["target"] == "aarch64-linux"


def test_a_text_models_features_are_its_terms(tmp_path):
    model = make_pipeline(CountVectorizer(), Lasso(0.01)).fit(["red shoe", "blue shoe"], [0, 1])
    assert flatwood.build(model, tmp_path / "m.so", python=False).features == 3


def test_remarks_on_a_file_are_warnings_unless_note_takes_them(shop, tmp_path):
    shop.X.to_csv(path := tmp_path / "rows.csv", header=False, index=False)
    with pytest.warns(UserWarning, match="columns are taken by position"):
        flatwood.predict(shop.so, path)
    remarks = []
    with warnings.catch_warnings(action="error"):
        flatwood.predict(shop.so, flatwood.DataFile(path, note=remarks.append))
        flatwood.verify(shop.model, shop.so, path)
    assert len(remarks) == 1


def test_a_mistaken_argument_is_not_blamed_on_the_file(shop):
    with pytest.raises(UsageError, match="n_jobs"):
        flatwood.predict(shop.so, shop.data, n_jobs=-2)
    with pytest.raises(UsageError, match="the path of a data file, got a DataFrame"):
        flatwood.predict(shop.so, shop.X)
    with pytest.raises(UsageError, match="keep takes a list"):
        flatwood.train(shop.data, keep="age")


def test_a_report_prints_as_its_command_does(shop):
    valid = shop.folder / "valid.csv"
    assert (
        run("evaluate", shop.so, "--data", valid).out == f"{valid}: {flatwood.evaluate([shop.so], valid)}\n"
    )


def test_predict_returns_or_writes_the_models_answers(shop):
    expected = shop.model.predict(shop.X)
    np.testing.assert_array_equal(flatwood.predict(shop.so, shop.data), expected)
    assert flatwood.predict(shop.so, shop.data, stream := io.StringIO()) is None
    assert list(map(float, stream.getvalue().split())) == expected.tolist()
    np.testing.assert_allclose(
        flatwood.predict(shop.so, shop.data, explain=True).sum(axis=1), expected, atol=1e-9
    )


@pytest.mark.parametrize(
    ("name", "value", "line", "row"),
    [("rows.csv", "ten", 3, None), ("rows.csv", np.inf, 3, None), ("rows.parquet", np.inf, None, 2)],
)
def test_a_refused_value_has_its_place_as_fields(shop, tmp_path, name, value, line, row):
    table, path = pd.DataFrame({"age": [1.5, value], "constant": 1, "price": 2}), tmp_path / name
    getattr(table, f"to_{path.suffix[1:]}")(path, index=False)
    with pytest.raises(DataError) as caught:
        flatwood.predict(shop.so, path)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.row, error.column) == (str(path), line, row, "age")


def test_the_check_gives_a_rows_place_as_fields(shop):
    other = RandomForestRegressor(2).fit(shop.X, shop.table.label + 9)
    for data, place in (shop.data, (2, None)), (shop.X, (None, 0)):
        with pytest.raises(MismatchError) as mismatch:
            flatwood.verify(other, shop.so, data)
        assert (mismatch.value.line, mismatch.value.row) == place
    with pytest.raises(DataError) as refusal:
        flatwood.verify(shop.model, shop.so, shop.X[:3].assign(age=[0, 0, np.inf]))
    assert (refusal.value.row, refusal.value.column) == (2, "age")


def test_shap_values_that_change_with_the_batch_name_their_row():
    fickle = SimpleNamespace(shap_values=lambda X, n_jobs: X + (len(X) == 1))
    rows = np.zeros((3, 2))
    with pytest.raises(MismatchError, match="change with") as mismatch:
        _explain_everywhere(Case("rows", rows, rows, "nobody", {}), 3, {"baseline": fickle})
    assert mismatch.value.row == 2


def test_inspect_lists_the_unused_features(shop):
    assert flatwood.inspect(shop.model)["unused_features"] == [1]
    assert "unused        1 of the columns: 'constant'\n" in run("inspect", shop.folder / "model.pkl").out
    sparse = make_pipeline(StandardScaler(), Lasso(0.1)).fit(shop.X, shop.X.age)
    assert flatwood.inspect(sparse)["unused_features"] == [0, 1]


@pytest.mark.parametrize(("key", "words"), [("ir", "20 trees"), ("plan", "scorer 0: ")])
def test_inspect_prints_the_ir_and_the_plan_of_a_source_model(shop, key, words):
    text = flatwood.inspect(shop.model, **{key: True})[key]
    assert words in text
    assert run("inspect", shop.folder / "model.pkl", f"--{key}").out == text.rstrip() + "\n"
    with pytest.raises(UsageError, match="inspect the model that it came from"):
        flatwood.inspect(shop.so, **{key: True})


def test_bench_times_an_object(shop):
    report = flatwood.bench(shop.so, against=shop.model, data=shop.data, batch_sizes=[2, 999], seconds=0)
    assert [[timing.rows for timing in side] for side in report.timings.values()] == [[2, 400]] * 2
    assert "only 400 rows" in report.notes[0]
    assert str(report).splitlines()[1].endswith("speed-up")


def test_a_trained_ranker_is_evaluated_beside_a_compiled_file(shop):
    trained = flatwood.train(shop.data, model="linear", valid=shop.folder / "valid.csv")
    valid = graded(1)
    assert (trained.rows, trained.queries, trained.features) == (400, 50, 3)
    assert trained.ndcg == ndcg(valid.label, trained.ranker.predict(valid[FEATURES]), valid.qid)
    found = flatwood.evaluate({"old": shop.so, "new": trained.ranker}, shop.folder / "valid.csv").comparisons
    assert found["ndcg@5"]["new"].value.mean == pytest.approx(trained.ndcg)
    with pytest.raises(UsageError, match="a list of one or more models"):
        flatwood.evaluate(shop.so, shop.data)


def test_shrink_takes_an_object_and_returns_one(shop, monkeypatch):
    monkeypatch.setattr(students, "STAGES", (4,))
    monkeypatch.setattr(students, "ROUNDS", (4,))
    report, valid = flatwood.shrink(shop.model, shop.data, shop.folder / "valid.csv", max_loss=0.5), graded(1)
    big, small = (
        ndcg(valid.label, m.predict(valid[FEATURES]), valid.qid) for m in (shop.model, report.chosen.model)
    )
    assert report.chosen.losses["ndcg@5"].mean == pytest.approx(big - small)
    assert str(report).startswith("model ")


def test_sample_keeps_the_header_and_whole_queries(shop):
    assert len(flatwood.sample(shop.data, 3, by_query=True, seed=0)) == 1 + 3 * 8


@pytest.mark.parametrize(
    "option", [{"ignore": "id"}, {"label": 3}, {"ignore": [1]}, {"absent": 0}, {"header": "no"}]
)
def test_a_data_file_refuses_options_of_the_wrong_type(option):
    with pytest.raises(UsageError):
        flatwood.DataFile("rows.csv", **option)
