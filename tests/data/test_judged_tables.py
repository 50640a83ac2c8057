import numpy as np
import pandas as pd
import pytest

from flatwood.data.judged import read_ranking
from flatwood.errors import DataError

FRAME = pd.DataFrame(
    {"a": [0.5, None, 2], "Label": [2, 0, 1], "qid": [2**62 + 1, 7, 2**62 + 1], "b": [1, 2, 3]}
)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("rows.csv", FRAME.to_csv),
        ("rows.csv.gz", lambda path: FRAME.to_csv(path, index=False, sep=";", decimal=",")),
        ("rows.parquet", FRAME.to_parquet),
    ],
)
def test_tables_give_the_same_rows(tmp_path, name, save):
    save(tmp_path / name)
    X, y, qid = read_ranking(tmp_path / name)
    np.testing.assert_array_equal(X, FRAME[["a", "b"]])
    assert (y.tolist(), qid.tolist()) == (FRAME["Label"].tolist(), FRAME["qid"].tolist())


def test_a_query_id_is_the_same_with_a_decimal_point(tmp_path):
    (tmp_path / "rows.csv").write_text("y,qid,a\n1,7,1\n0,7.0,2\n")
    assert read_ranking(tmp_path / "rows.csv").qid.tolist() == [7, 7]


def test_columns_are_chosen_by_name(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("doc,clicks,search,a,b\nx,1,red shoes,5,6\n")
    assert read_ranking(path, label="clicks", query="search", ignore=["doc"]).features == ["a", "b"]
    X, y, qid = read_ranking(path, label="clicks", query="search", features=["b", "a"])
    assert (X.tolist(), y.tolist(), qid.tolist()) == ([[6, 5]], [1], ["red shoes"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("clicks,qid,a\n1,1,1\n", "name the label column with --label"),
        ("y,qid,query,a\n1,1,1,1\n", "--query .* could be 'qid', 'query'"),
        ("y,qid,a\n1,1,1\n,1,1\n", "line 3: expected a grade"),
        ("y,qid,a\n1,1,1\n1,,1\n", "line 3: expected a query"),
        ("y,qid,a\n1,1,high\n", "line 2.*expected a number.*--ignore"),
        ("y,qid,a\n", "no rows"),
        ("one qid:1 1:0,5\n", "line 1: expected a label"),
    ],
)
def test_an_unusable_table_is_refused(tmp_path, text, message):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(DataError, match=message):
        read_ranking(tmp_path / "rows")
