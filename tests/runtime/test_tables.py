import pickle
import platform
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_array_equal
from scipy import sparse

import flatwood
from flatwood_runtime import load
from tests.support.containers import HAS_VIEWS
from tests.support.runtime_models import ABSENT, TOWNS, import_file

# As CatBoost hashes these texts.
HASHES = {"": 797982799, "a shop with a name of more than 32 bytes": 1157435523, "3": 593172586}
COLUMNS = {
    "extra": ["x", "y", "z"],
    "net pay": [1, 2, 2**24 + 1],
    "shop": ["", "3", "a shop with a name of more than 32 bytes"],
    "size": [20, 10, 20],
    "town": [TOWNS[2], "Oslo ", TOWNS[3]],
    "age": [0.1, None, 3.0],
}
EXPECTED = np.array(
    [[0.1, ABSENT, 3], [2, -1, 3], [1, 0, 1], list(map(HASHES.get, COLUMNS["shop"])), COLUMNS["net pay"]]
).T
TEXTS = ("shop", "town")


def arrow_with(kind):
    return lambda c: pa.table({n: pa.array(v).cast(kind) if n in TEXTS else v for n, v in c.items()})


def pandas_with(dtype):
    return lambda c: pd.DataFrame(
        {n: pd.Series(v, dtype=dtype if n in TEXTS else None) for n, v in c.items()}
    )


def in_chunks(columns):
    table = pa.concat_tables([pa.table(columns)] * 2)
    return pa.concat_tables([table.slice(0, 1), table.slice(0, 0), table.slice(len(table) // 2 + 1)])


TABLES = {
    "dict": dict,
    "records": lambda c: [dict(zip(c, row, strict=True)) for row in zip(*c.values(), strict=True)],
    "record array": lambda c: np.asarray(pd.DataFrame(c).to_records()),
    "pandas": pd.DataFrame,
    "pandas objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas strings": pandas_with("string[python]"),
    "pandas arrow strings": pandas_with("string[pyarrow]"),
    "pandas nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "pandas on arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categories": lambda c: pd.DataFrame(c).astype("category"),
    "pandas reversed": lambda c: pd.DataFrame({n: v[::-1] for n, v in c.items()}).iloc[::-1],
    "polars": pl.DataFrame,
    "polars chunks": lambda c: pl.from_arrow(in_chunks(c), rechunk=False),
    "polars categories": lambda c: pl.DataFrame(c).cast(dict.fromkeys(TEXTS, pl.Categorical)),
    "polars objects": lambda c: pl.DataFrame(c, schema_overrides={"town": pl.Object}),
    "arrow": pa.table,
    "arrow batch": pa.RecordBatch.from_pydict,
    "arrow chunks": in_chunks,
    "arrow large": arrow_with(pa.large_string()),
    **({"arrow views": arrow_with(pa.string_view())} if HAS_VIEWS else {}),
    "arrow dictionary": arrow_with(pa.dictionary(pa.int8(), pa.string())),
}


@pytest.mark.parametrize("copies", [1, 700])
@pytest.mark.parametrize("kind", TABLES)
def test_every_table_gives_the_same_numbers(model, kind, copies):
    table = TABLES[kind]({name: values * copies for name, values in COLUMNS.items()})
    assert_array_equal(model("labelled").predict(table), np.tile(EXPECTED, (copies, 1)), strict=True)
    assert model("labelled").audit(table) == {
        "age": {"missing": copies, "unknown": 0},
        "town": {"missing": 0, "unknown": copies},
        "shop": {"missing": 0, "unknown": 3 * copies},
    }


@pytest.mark.parametrize("kind", TABLES)
def test_a_null_text_is_missing(model, kind):
    table = TABLES[kind](COLUMNS | {"town": ["", None, "Oslo"]})
    assert model("labelled").predict(table)[:, 1].tolist() == [1, ABSENT, 0]
    assert model("labelled").audit(table)["town"] == {"missing": 1, "unknown": 0}


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": [10, 10, 11]}, r"row 2, column 2 \('size'\): 11 is not among"),
        (
            {"size": ["2.5"] * 3},
            r"row 0, column 2 \('size'\): '2.5' is a text, .* convert the column to numbers",
        ),
        ({"shop": ["a", None, "b"]}, r"row 1, column 3 \('shop'\): .* cannot be a category"),
        ({"net pay": [1, None, 1]}, r"row 1, column 4 \('net_pay'\): the value is missing"),
        ({"age": ["1", "1", "old"]}, r"row 2, column 0 \('age'\): expected a number, got 'old'"),
    ],
)
def test_refusals_name_row_and_column(model, kind, change, message):
    with pytest.raises(ValueError, match=message):
        model("labelled").predict(TABLES[kind](COLUMNS | change))


@pytest.mark.parametrize("kind", ["dict", "records", "pandas", "pandas categories", "polars", "arrow"])
def test_a_number_that_spells_a_known_text_is_refused(model, kind):
    for name in "labelled", "coded":
        with pytest.raises(
            ValueError, match=r"row 2, column 1 \('town'\): 12345678 is a number, .* as a text"
        ):
            model(name).predict(TABLES[kind](COLUMNS | {"town": [5, 5, 12345678]}))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the file is for x86-64")
def test_a_stored_file_that_gives_none_a_code_of_its_own_takes_it_as_missing():
    stored = load(Path(__file__).parent / "formats" / "1.x86_64-linux")
    assert stored.predict(pa.table(COLUMNS | {"town": ["", None, "Oslo"]}))[:, 1].tolist() == [1, ABSENT, 0]


def test_dictionaries_that_outgrow_their_index_type_together(model):
    towns = [[*(f"{chunk} {i}" for i in range(99)), "Oslo"] for chunk in range(2)]
    chunks = [pa.DictionaryArray.from_arrays(pa.array([99, 0], pa.int8()), levels) for levels in towns]
    table = pa.table({"age": [1] * 4, "town": pa.chunked_array(chunks), "size": [10] * 4})
    assert model("coded").predict(table)[:, 1].tolist() == [0, ABSENT, 0, ABSENT]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_without_rows(model, make):
    assert model("labelled").predict(make(COLUMNS)[:0]).shape == (0, 5)


@settings(max_examples=50)
@given(towns=st.lists(st.sampled_from(TOWNS) | st.text(max_size=20), min_size=1))
def test_c_finds_the_categories_that_a_dict_finds(model, towns):
    table = pa.table({"town": towns, "age": [0] * len(towns), "size": [10] * len(towns)})
    expected = [TOWNS.index(town) if town in TOWNS else ABSENT for town in towns]
    assert model("coded").predict(table)[:, 1].tolist() == expected


def test_columns_are_matched_anew_when_the_header_changes(model):
    frame = pd.DataFrame({"age": [5], "town": ["Oslo"], "size": [20]})
    assert model("coded").predict(frame).tolist() == [[5, 0, 1]]
    frame.columns = ["size", "town", "age"]
    assert model("coded").predict(frame).tolist() == [[20, 0, ABSENT]]
    frame.columns = range(3)
    assert model("coded").predict(frame).tolist() == [[5, 0, 1]]
    frame.columns = ["age", "Town", "size"]
    with pytest.raises(ValueError, match="lacks the column 'town'"):
        model("coded").predict(frame)
    with pytest.raises(ValueError, match="more than one column 'age'"):
        model("coded").predict(pd.DataFrame([[1, "", 1, 1]], columns=["age", "town", "size", "age"]))


def test_a_tables_own_codes_are_not_trusted(model):
    for order in ["Oslo", "", "unused"], ["unused", "", "Oslo"]:
        frame = pd.DataFrame({"age": 1, "town": pd.Categorical(["Oslo", ""], order), "size": [20, 1]})
        assert model("coded").predict(frame).tolist() == [[1, 0, 1], [1, 1, ABSENT]]
    frame["town"] = pd.Categorical([0, 1])
    assert model("coded").predict(frame)[:, 1].tolist() == [ABSENT, ABSENT]


def test_numeric_rows_hold_positions_only_where_the_source_says_so(model):
    for row in [1, 3, 1], (1.0, 3.0, 1.0), np.array([1, 3, 1], np.float32):
        assert model("coded").predict_one(row) == model("coded").predict([row])[0].tolist() == [1, 3, 1]
    named = pd.Series({"size": 20, "town": np.nan, "age": 1})
    assert model("coded").predict([named]).tolist() == [model("coded").predict_one(named)] == [[1, ABSENT, 1]]
    assert model("coded").predict_one([1, None, 1]) == [1, ABSENT, 1]
    with pytest.raises(ValueError, match=r"column 2 \('size'\) are numbers.*pass a table or a dict"):
        model("coded").predict_one([1, "Oslo", 20])
    assert model("labelled").predict(np.array([[1, 3, 20, 3, 1]])).tolist() == [[1, -1, 1, HASHES["3"], 1]]
    assert model("labelled").score_encoded("predict", [[1.0, 3, 2, 77, 1]]).tolist() == [[1, 3, 2, 77, 1]]


@pytest.mark.parametrize("copies", [1, 101])
def test_a_category_that_is_no_position_is_refused_in_numeric_rows(model, copies):
    coded, X = model("coded"), np.array([[1.0, 0, 1], [1, 0, -1], [1, 0, 15]] * copies)
    assert_array_equal(coded.predict(X), X)
    X[-1, 2] = 20
    message = r"column 2 \('size'\) holds the category 20, .* pass a table or a dict"
    for rows in X, X.astype(int), X.astype(object), X.tolist(), sparse.csr_array(X):
        with pytest.raises(ValueError, match=message):
            coded.predict(rows)
    for row in X[-1], X[-1].tolist(), (None, 0, 20):
        with pytest.raises(ValueError, match=message):
            coded.predict_one(row)
    assert coded.audit(X)["size"]["unknown"] == 2 * copies


def test_categories_that_count_from_one_compile_and_refuse_their_values_in_an_array(tmp_path):
    frame = pd.DataFrame({"month": pd.Categorical([1, 2, 3] * 20)})
    source = LGBMRegressor(n_estimators=1, min_child_samples=1, min_data_per_group=1, n_jobs=1, verbose=-1)
    predictor = flatwood.compile(source.fit(frame, frame.month.cat.codes), tmp_path / "m.so", python=False)
    assert_array_equal(predictor.predict(frame.month.cat.codes.to_numpy()[:, None]), source.predict(frame))
    with pytest.raises(ValueError, match="holds the category 3,"):
        predictor.predict(frame.to_numpy())


def test_lists_and_object_arrays_mean_what_they_mean_to_lightgbm(tmp_path):
    # The two ages are one float32, and LightGBM turns an array of objects into float32.
    frame = pd.DataFrame({"age": [1, 1 + 1e-9] * 40, "town": pd.Categorical(["b", "b", "a", "a"] * 20)})
    source = LGBMRegressor(n_estimators=3, min_child_samples=1, min_data_per_group=1, n_jobs=1, verbose=-1)
    source = source.fit(frame, np.arange(80) % 4).booster_
    loaded = flatwood.compile(source, tmp_path / "ages.so")
    assert source.predict([[1 + 1e-9, None]]) != source.predict([[1 + 1e-9, np.nan]])
    for ours in loaded, import_file(tmp_path / "ages.so"):
        for row in [1 + 1e-9, None], [1 + 1e-9, np.nan], [1 + 1e-9, 0], [None, 1]:
            # In a list, None is NaN, and does not make objects of the rest.
            assert (
                ours.predict_one(row) == ours.predict([row])[0] == source.predict(np.array([row], float))[0]
            )
            X = np.array([row] * 2, object)
            assert_array_equal(ours.predict(X), source.predict(X))
        assert [ours.predict_one(row) for row in frame.to_numpy().tolist()] == source.predict(frame).tolist()


def test_a_float_is_no_hashed_category_even_after_the_equal_integer(model):
    assert model("labelled").predict_one([1.5, "", 2.5, 3, 1]) == [1.5, 1, 2, HASHES["3"], 1]
    with pytest.raises(ValueError, match=r"3\.0 cannot be a category"):
        model("labelled").predict_one([1.5, "", 2.5, 3.0, 1])
    with pytest.raises(ValueError, match=r"row 0, column 1 \('town'\): \[\] is not among"):
        model("labelled").predict_one({"age": 1, "town": [], "size": 10, "shop": "", "net_pay": 1})


def test_one_row_by_name(model):
    for row, expected in zip(TABLES["records"](COLUMNS), EXPECTED.tolist(), strict=True):
        stored_names = {name.replace(" ", "_"): value for name, value in row.items()}
        for form in row, stored_names, pd.Series(row), pd.DataFrame([row]):
            assert model("labelled").predict_one(form) == expected
    with pytest.raises(ValueError, match="lacks the column 'size'"):
        model("coded").predict_one({"age": 1, "town": "Oslo"})
    with pytest.raises(ValueError, match="pass a dict that holds one row to predict_one"):
        model("coded").predict({"age": 1, "town": "Oslo", "size": 10})


@pytest.mark.parametrize(
    ("age", "pay", "result"),
    [("f4", "f4", "f4"), ("f4", "i2", "f4"), ("f4", "i4", "f8"), ("f8", "f4", "f8"), ("Float32", "f4", "f8")],
)
def test_precision_follows_the_common_type_of_a_group(model, age, pay, result):
    frame = pd.DataFrame(COLUMNS).astype({"age": age, "net pay": pay})
    assert model("labelled").predict(frame).dtype == result


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_integer_columns_are_rounded_once(model, make):
    table = make({"a": [2**60 + 2**36 + 1], "b": [True], "c": [0.1]})
    assert model("unnamed").predict(table).tolist() == [[2**60 + 2**37, 1, 0.1]]


def test_pandas_without_the_internals_that_we_know(model):
    frame = pd.DataFrame(COLUMNS).astype({"town": "category", "size": "Int64"})
    public = SimpleNamespace(columns=frame.columns, index=frame.index, iloc=frame.iloc)
    inputs = model("labelled").audit.__self__._inputs
    assert_array_equal(inputs._reader_of(pd.DataFrame)(public).values, inputs.convert(frame).values)


def test_each_frame_is_judged_by_its_own_types(model):
    types = ["float32", "float32", "float64", "float32", "Float32", "uint32", "float32"]
    frames = [pd.DataFrame(COLUMNS).astype({"age": "float32", "net pay": each}) for each in types]
    is_float32 = [model("labelled").predict(frame).dtype == np.float32 for frame in frames]
    assert is_float32 == [each == "float32" for each in types]


@pytest.mark.parametrize("dtype", ["q", "l", ">i8", "<i4", "u8", "u1", "i1", "?", ">f8", "<f8", "f2", "g"])
def test_a_column_of_any_numpy_type_gives_its_values(model, dtype):
    values = pickle.loads(pickle.dumps(np.array([1, 0, 1, 1], dtype)))[::-2]
    frame = pd.DataFrame({"a": values, "b": [2.0, 3.0], "c": [4, 5]}, copy=False)
    assert model("unnamed").predict(frame).tolist() == [[1, 2, 4], [0, 3, 5]]


@pytest.mark.parametrize("dtype", [object, "string[pyarrow]"])
def test_each_frame_is_read_by_its_own_header(model, dtype):
    frame, predict = pd.DataFrame(COLUMNS), model("labelled").predict
    expected = predict(frame)
    for step in 1, 1, -1, -1, 1:
        turned = frame.iloc[:, ::step]
        assert_array_equal(predict(turned.set_axis(pd.Index(list(turned), dtype), axis=1)), expected)


def test_a_float_frame_is_not_copied(model):
    frame = pd.DataFrame(np.ones((9, 3), np.float32))
    inputs = model("unnamed").audit.__self__._inputs
    assert np.shares_memory(inputs.convert(frame).values, frame.to_numpy())


@pytest.mark.parametrize(
    "dates", [pd.date_range("2020", periods=1), pd.date_range("2020", periods=1, tz="UTC")]
)
def test_dates_are_refused(model, dates):
    frame = pd.DataFrame({"a": [1], "b": dates, "c": [1]})
    for table in frame, pa.table(frame), pl.DataFrame(frame):
        with pytest.raises(ValueError, match="column 1"):
            model("unnamed").predict(table)
