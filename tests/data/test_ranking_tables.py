import numpy as np
import pandas as pd
import pytest

from flatwood.data.labels import ranking, read_ranking
from flatwood.errors import DataError

FRAME = pd.DataFrame(
    {"a": [0.5, None, 2], "Label": [2, 0, 1], "qid": [2**62 + 1, 7, 2**62 + 1], "b": [1, 2, 3]}
)


@pytest.fixture(autouse=True)
def nothing_read_before(monkeypatch):
    monkeypatch.setattr(ranking, "_orders", {})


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
        ("y,qid,a\n1,1,1\n1,NA,1\n", "line 3: expected a query's number"),
        ("y,qid,a\n1,1,1\n0,2,3\n0.5,1.5,2\n", "line 4: expected a query's number"),
        ("y,qid,a\n1,1,1\n1,Total,7\n", "line 3: .* remove"),
        ("y,qid,a\n1,1.23457E+15,1\n", "line 2: the query .* has been rounded"),
        ("1,1,1\n0,1,2\n", "--label .* there is no header, so give its number"),
        ("y,qid,a\n", "no rows"),
        ("one qid:1 1:0,5\n", "line 1: expected a label"),
    ],
)
def test_an_unusable_table_is_refused(tmp_path, text, message):
    (tmp_path / "rows").write_text(text)
    with pytest.raises(DataError, match=message):
        read_ranking(tmp_path / "rows")


def test_a_second_file_follows_the_features_of_the_first(tmp_path):
    FRAME.to_csv(tmp_path / "train.csv")
    FRAME.iloc[:, ::-1].to_parquet(tmp_path / "test.parquet")
    train = read_ranking(tmp_path / "train.csv")
    with pytest.raises(DataError, match=r"train\.csv.*expected 'a', 'b', got 'b', 'a'.*features="):
        read_ranking(tmp_path / "test.parquet", n_features=2)
    for names in train.features, pd.Index(train.features), np.array(train.features):
        np.testing.assert_array_equal(read_ranking(tmp_path / "test.parquet", features=names).X, train.X)


def test_a_chosen_order_holds_for_later_tables(tmp_path):
    FRAME.to_csv(path := tmp_path / "rows.csv")
    read_ranking(path)
    read_ranking(path, features=["b", "a"])
    with pytest.raises(DataError, match="expected 'b', 'a', got 'a', 'b'"):
        read_ranking(path)


def test_without_a_header_columns_go_by_number(tmp_path):
    (tmp_path / "rows.csv").write_text("x,7,2,0.5\ny,7,1,1.5\n")
    rows = read_ranking(tmp_path / "rows.csv", header=False, ignore=["1"], query="2", label="3")
    assert (rows.X.tolist(), rows.y.tolist(), rows.features) == ([[0.5], [1.5]], [2, 1], None)


def larger_frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"qid": np.arange(40) // 8, "label": rng.integers(3, size=40), "a": rng.random(40)})


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "__index_level_0__"])
def test_an_index_is_no_feature(tmp_path, name):
    larger_frame().to_csv(tmp_path / "rows.csv", index_label=name)
    assert read_ranking(tmp_path / "rows.csv").features == ["a"]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("docid", np.arange(40) % 8),
        ("n", np.arange(40)[::-1] + 1),
        ("offerId", np.arange(40) * 17),
        ("product_uid", np.arange(40) * 17),
    ],
)
def test_an_id_is_a_feature_only_on_request(tmp_path, name, values):
    larger_frame().assign(**{name: values}).to_csv(path := tmp_path / "rows.csv", index=False)
    with pytest.raises(DataError, match=f"'{name}' looks like an id.*--ignore"):
        read_ranking(path)
    assert read_ranking(path, ignore=[name]).features == ["a"]
    assert read_ranking(path, features=["a", name]).X[:, 1].tolist() == values.tolist()


def test_a_copy_of_the_label_is_refused(tmp_path):
    larger_frame().assign(rating=lambda frame: frame["label"]).to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(DataError, match="'rating' repeats the label"):
        read_ranking(tmp_path / "rows.parquet")


def test_shared_ids_and_distinct_counts_are_features(tmp_path):
    frame = larger_frame().assign(
        brand_id=np.arange(40) % 5, views=np.arange(40) ** 2, paid=np.arange(40) * 3
    )
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert read_ranking(tmp_path / "rows.csv").features == ["a", "brand_id", "views", "paid"]


def test_a_flag_or_a_level_is_a_feature_under_any_name(tmp_path):
    frame = larger_frame().assign(url=np.arange(40) % 2, level_1=np.arange(40) % 3)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert read_ranking(tmp_path / "rows.csv").features == ["a", "url", "level_1"]
