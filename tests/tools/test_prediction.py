"""`predict` on tables in every format, on folders and on streams."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet
import pytest
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import flatwood
from flatwood.errors import DataError, UsageError
from flatwood.tools.answer_files import answer_writer
from flatwood_runtime import InputError
from tests.support.commands import run

pytestmark = pytest.mark.slow

TABLE = pd.DataFrame(
    {
        "id": ["007", "NA", "1e3", 'a,"b"\nc', "ü", "=1+1"],
        "town": ["01", "01", "Oslo/S", "Oslo/S", "NA", "NA"],
        "size": [1.5, np.nan, 3.0, 4.0, 0.1, 6.0],
    }
)
LABELS = ["low", "high", "low", "high", "high", "low"]
LAZY = [
    pytest.param(
        lambda table: pl.from_arrow(table).lazy(),
        marks=pytest.mark.skipif(not hasattr(pl.LazyFrame, "collect_batches"), reason="an older Polars"),
    ),
    lambda table: table.to_reader(2),
    pyarrow.dataset.dataset,
    lambda table: pyarrow.dataset.dataset(table).scanner(),
]


@pytest.fixture(scope="module")
def flats(tmp_path_factory):
    columns = make_column_transformer((OneHotEncoder(sparse_output=False), ["town"]), remainder="passthrough")
    model = make_pipeline(columns, DecisionTreeClassifier(random_state=0)).fit(
        TABLE[["town", "size"]], LABELS
    )
    path = tmp_path_factory.mktemp("flats") / "flats.so"
    return SimpleNamespace(so=path, predictor=flatwood.compile(model, path))


def save(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        table.to_csv(path, index=False)
    elif path.suffix == ".jsonl":
        table.to_json(path, orient="records", lines=True)
    else:
        table.to_parquet(path, index=False)
    return path


def load(path):
    if path.suffix == ".parquet":
        return pyarrow.parquet.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    return pd.read_csv(path, dtype=str, keep_default_na=False).to_dict("records")


def expected(*kept):
    return TABLE[list(kept)].assign(prediction=LABELS).to_dict("records")


@pytest.mark.parametrize("given", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("written", ["txt", "jsonl", "parquet"])
def test_kept_values_pass_through_every_pair_of_formats(flats, tmp_path, given, written):
    data, output = save(TABLE, tmp_path / f"rows.{given}"), tmp_path / f"out.{written}"
    assert run("predict", flats.so, data, "--keep", "id", "--keep", "town", "-o", output).code == 0
    assert load(output) == expected("id", "town")


def test_there_is_a_header_only_when_one_is_asked_for(flats, tmp_path):
    data = save(TABLE[:1], tmp_path / "rows.csv")
    assert run("predict", flats.so, data).out == "low\n"
    assert run("predict", flats.so, data, "--format", "csv").out == "prediction\nlow\n"
    printed = run("predict", flats.so, data, "--keep", "1", "--method", "predict_proba").out
    assert printed == "id,probability_high,probability_low\n007,0.0,1.0\n"


def test_a_spreadsheet_gets_no_formula_and_the_user_is_told(flats, tmp_path):
    data, output = save(TABLE, tmp_path / "rows.csv"), tmp_path / "out.csv"
    assert (
        "1 cells start with an apostrophe" in run("predict", flats.so, data, "--keep", "id", "-o", output).err
    )
    assert [row["id"] for row in load(output)] == [*TABLE["id"][:-1], "'=1+1"]


def test_ids_that_are_signed_numbers_reach_a_spreadsheet_unchanged(flats, tmp_path):
    ids = ["-17", "+44123", "-0.50", "-1e-3", "-", "+007"]
    data, output = save(TABLE.assign(id=ids), tmp_path / "rows.csv"), tmp_path / "out.csv"
    assert "apostrophe" not in run("predict", flats.so, data, "--keep", "id", "-o", output).err
    assert [row["id"] for row in load(output)] == ids


def test_numbers_that_json_lacks_are_written_as_json(tmp_path):
    with answer_writer(path := tmp_path / "out.jsonl", "jsonl", [], print) as write:
        write({"NaN": ['"Infinity', [np.nan]], "score": np.array([np.inf, -np.inf])})
    rows = [json.loads(line, parse_constant=pytest.fail) for line in path.read_text().splitlines()]
    assert rows == [{"NaN": '"Infinity', "score": np.inf}, {"NaN": [None], "score": -np.inf}]


def test_json_values_of_any_type_are_kept(flats, tmp_path):
    ids = [2**70, "7", 2.5, None, {"a": [1]}, True]
    lines = [json.dumps({"id": each, "town": "01", "size": 1.5}) for each in ids]
    (data := tmp_path / "rows").write_text("\n\n".join(lines))
    printed = run("predict", flats.so, data, "--keep", "id", "--format", "jsonl").out
    assert [json.loads(line)["id"] for line in printed.splitlines()] == ids
    assert (
        "differ in type" in run("predict", flats.so, data, "--keep", "id", "-o", tmp_path / "x.parquet").err
    )
    assert not (tmp_path / "x.parquet").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"town": "01", "size": "big"}', "line 3, column 'size': expected a number"),
        ('{"town": "01", "size": [1]}', "line 3, column 'size': expected a number"),
        ('{"town": "Turku", "size": 1}', "line 3, column 'town'"),
        ('{"town": "01", "si', "line 3: this is not JSON"),
        ("[1, 2]", "line 3: expected an object.*one object on each line"),
    ],
)
def test_a_bad_line_of_json_is_refused_with_its_place(flats, tmp_path, line, message):
    (data := tmp_path / "rows.jsonl").write_text(f'{{"town": "01", "size": 1}}\n\n{line}\n')
    with pytest.raises(DataError, match=message):
        flatwood.predict(flats.so, data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[\n{"town": "01", "size": 1}\n]', "line 1: this is not JSON"),
        ('// exported\n{"town": "01", "size": 1}', "line 1: this is not JSON"),
        ('{"town": "01", "size": "NA"}\n{"size": 1}', "line 1, column 'size': expected a number"),
    ],
)
def test_a_fault_on_the_first_line_of_json_is_blamed_on_it(flats, tmp_path, text, message):
    (data := tmp_path / "rows.jsonl").write_text(text)
    with pytest.raises(DataError, match=message):
        flatwood.predict(flats.so, data)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_a_folder_is_read_in_order_with_its_partition_columns(flats, tmp_path, kind):
    folder, output = tmp_path / "rows", tmp_path / "out.jsonl"
    for at, row in enumerate(TABLE.itertuples()):
        part = folder / f"day={at * 4}" / f"town={row.town.replace('/', '%2F')}" / f"part-0.{kind}"
        save(TABLE[at : at + 1].drop(columns="town"), part)
        part.with_name(f".{part.name}.crc").write_bytes(b"crc\0")
        part.with_name(f"part-1.{kind}").touch()
    (folder / "_SUCCESS").write_text("done")
    assert run("predict", flats.so, folder, "--keep", "id", "--keep", "town", "-o", output).code == 0
    assert load(output) == expected("id", "town")
    assert "write it elsewhere" in run("predict", flats.so, folder, "-o", folder / "out.csv").err
    (folder / "_delta_log").mkdir()
    assert "Delta Lake" in run("predict", flats.so, folder).err


@pytest.mark.parametrize("lazy", LAZY)
def test_a_stream_is_scored_in_batches(flats, tmp_path, monkeypatch, lazy):
    monkeypatch.setattr("flatwood_runtime.from_streams.BATCH_CELLS", 1)
    table = pa.Table.from_pandas(pd.concat([TABLE] * 30), preserve_index=False)
    assert flats.predictor.predict(lazy(table)).tolist() == LABELS * 30
    assert flats.predictor.predict_proba(lazy(table[:0])).shape == (0, 2)
    flatwood.predict(flats.so, lazy(table), tmp_path / "out.parquet", keep=["id"])
    assert load(tmp_path / "out.parquet") == expected("id") * 30

    wrong = table.set_column(1, "town", pa.array(["01"] * 150 + ["Turku"] * 30))
    with pytest.raises(InputError, match="row 150"):
        flats.predictor.predict(lazy(wrong))
    with pytest.raises(DataError, match="row 150"):
        flatwood.predict(flats.so, lazy(wrong))
    with pytest.raises(TypeError, match="collect its rows"):
        flats.predictor.top_k(lazy(table))


def test_an_id_is_no_feature_of_a_model_without_names(tmp_path):
    model = Ridge().fit([[0.0, 1], [1, 0], [2, 2]], [0, 1, 2])
    flatwood.compile(model, so := tmp_path / "plain.so", python=False)
    (data := tmp_path / "rows.csv").write_text("id,a,b\n5,1,2\n")
    header, row = run("predict", so, data, "--keep", "id").out.split()
    assert (header, float(row[2:])) == ("id,prediction", pytest.approx(model.predict([[1, 2]])[0]))
    assert "--ignore" in run("predict", so, data, "--keep", "a").err
    data.write_text('{"b": 2}\n{"a": 1, "b": 2}\n')
    assert "every key" in run("predict", so, data).err
    data.write_text("0 1:1 2:2\n")
    assert "leave out --keep" in run("predict", so, data, "--keep", "id").err


def test_a_text_model_keeps_columns_too(tmp_path):
    model = make_pipeline(CountVectorizer(), DecisionTreeClassifier()).fit(["red shoe", "hat"], ["a", "b"])
    flatwood.compile(model, so := tmp_path / "text.so", python=False)
    (data := tmp_path / "rows.jsonl").write_text('{"id": "01", "title": "hat"}\n')
    assert run("predict", so, data, "--column", "title", "--keep", "id").out == "id,prediction\n01,b\n"


@pytest.mark.parametrize(
    ("output", "options", "message"),
    [
        (None, {"keep": ["id"]}, "pass an output"),
        ("out.csv", {"keep": "id"}, "list of names"),
        ("out.csv", {"format": "xml"}, "expected a format"),
        ("out.csv", {"format": "parquet"}, r"name it out\.parquet"),
        ("out.csv", {"keep": ["prediction"]}, "rename that column"),
    ],
)
@pytest.mark.filterwarnings("ignore:column 'size'")
def test_options_that_cannot_work_are_refused(flats, tmp_path, output, options, message):
    data = save(TABLE.assign(prediction=1), tmp_path / "rows.csv")
    with pytest.raises(UsageError, match=message):
        flatwood.predict(flats.so, data, output and tmp_path / output, **options)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_dataset_of_files_is_scored_in_order(flats, tmp_path, kind):
    for number in range(3):
        save(TABLE[2:4].assign(size=[3.0, 4.0][:: (-1) ** number]), tmp_path / f"part-{number}.{kind}")
    answers = flats.predictor.predict(pyarrow.dataset.dataset(tmp_path, format=kind))
    assert answers.tolist() == ["low", "high", "high", "low", "low", "high"]
