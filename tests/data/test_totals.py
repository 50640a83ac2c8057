"""A row of sums or means is refused by its line, and rows that only resemble one are read."""

import numpy as np
import pandas as pd
import pytest

from flatwood.data import streams
from flatwood.data.labels import read_ranking
from flatwood.errors import DataError

rng = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"label": rng.integers(3, size=30), "a": rng.normal(2, 1, 30), "b": rng.random(30)})
FRAME = pd.concat([pd.Series(np.repeat(["shoes", "hats", "socks"], 10), name="query"), NUMBERS], axis=1)


def with_row(caption, numbers, position=30):
    row = pd.DataFrame([{"query": caption, **numbers.round(3)}])
    return pd.concat([FRAME[:position], row, FRAME[position:]])[FRAME.columns]


@pytest.fixture(params=[200, 1 << 20])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", request.param)

    def read(frame, **options):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return read_ranking(tmp_path / "rows.csv", **options)

    return read


@pytest.mark.parametrize(
    ("frame", "line"),
    [
        (with_row("Grand Total", NUMBERS.sum()), 32),
        (with_row("合計", NUMBERS.sum()), 32),
        (with_row("Total", NUMBERS.sum() * 2), 32),
        (with_row("AVERAGE:", NUMBERS.mean()), 32),
        (with_row("shoes Total", NUMBERS[:10].sum(), 10), 12),
        (with_row("shoes Average", NUMBERS[:10].mean(), 10), 12),
        (with_row("Total", NUMBERS.sum(), 0), 2),
    ],
    ids=["sums", "any caption", "stale", "means", "subtotal", "mean of a part", "on top"],
)
def test_a_row_of_totals_is_refused(read, frame, line):
    with pytest.raises(DataError, match=f"line {line}: this row holds the total"):
        read(frame)


def test_a_total_in_a_parquet_index_is_refused(tmp_path):
    frame = NUMBERS.assign(qid=1).astype(float).rename(index=str)
    frame.loc["Mean"] = frame.mean()
    frame.to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(DataError, match="row 31: this row holds the total or the mean"):
        read_ranking(tmp_path / "rows.parquet")


@pytest.mark.parametrize("position", [0, 10, 30])
def test_total_can_be_a_query(read, position):
    assert len(read(with_row("total", NUMBERS.iloc[3], position)).y) == 31
    assert len(read(FRAME.replace(FRAME["query"][min(position, 29)], "Total")).y) == 30


def test_small_counts_are_never_taken_for_sums(read):
    rng = np.random.default_rng(1)
    for n_rows in rng.integers(2, 12, 60):
        frame = pd.DataFrame(rng.integers(-2, 3, (n_rows, 3)), columns=["label", "a", "b"]).assign(qid=1)
        assert len(read(frame).y) == n_rows


@pytest.mark.parametrize(
    "titles", [["All Bran", "Total Care", "Mean Green", *"abcdefgh"], ["average", "new"]]
)
def test_titles_and_categories_are_no_captions_in_a_skewed_table(tmp_path, titles):
    """Most prices lie within a thousandth of their range from their mean, and most labels too."""
    rng, n = np.random.default_rng(0), 4000
    frame = pd.DataFrame(
        {"title": rng.choice(titles, n), "qid": np.arange(n) // 9, "price": rng.pareto(0.8, n)}
    )
    frame = frame.round(2).assign(label=(rng.random(n) < 0.002).astype(int))
    frame.to_csv(tmp_path / "rows.csv", index=False)
    assert len(read_ranking(tmp_path / "rows.csv", ignore=["title"]).y) == n
