from itertools import permutations

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from flatwood.errors import DataError, UsageError
from flatwood.ranking import Judgements, Metric, ndcg
from flatwood.ranking.metrics import neighbour_concordance
from tests.support.judged import judged_rows


@pytest.mark.parametrize(
    ("grades", "k", "expected"),
    [
        ([2, 4, 0, 1, 1, 0, 0], 5, 0.86253003992915656),
        ([0, 0, 0, 1, 1, 2, 4], 5, 0.13201850690866795),
        ([0, 0, 0, 1, 1, 2, 4], 3, 0),
        ([0, 0, 0, 0, 0, 0, 0], 5, 0),
    ],
)
def test_known_values(grades, k, expected):
    assert ndcg(grades, -np.arange(7), np.zeros(7), k) == pytest.approx(expected, abs=1e-15)


def by_definition(name, grades, k, top_grade):
    """One query's metric, for grades in ranked order."""
    if not any(grades):
        return 0
    if name == "ndcg":
        dcg = [
            sum(g / np.log2(i + 2) for i, g in enumerate(run[:k])) for run in (grades, sorted(grades)[::-1])
        ]
        return dcg[0] / dcg[1]
    hits = [rank for rank, grade in enumerate(grades[:k], 1) if grade]
    if name == "map":
        return sum(i / rank for i, rank in enumerate(hits, 1)) / min(k, np.count_nonzero(grades))
    if name == "mrr":
        return 1 / hits[0] if hits else 0
    stop = [(2**grade - 1) / 2**top_grade for grade in grades[:k]]
    return sum(chance / (i + 1) * np.prod([1 - s for s in stop[:i]]) for i, chance in enumerate(stop))


@given(
    st.lists(
        st.tuples(st.integers(0, 3), st.sampled_from([-np.inf, 0, 1]), st.booleans()), min_size=1, max_size=7
    ),
    st.integers(1, 8),
)
def test_every_metric_is_the_mean_over_all_orders_of_ties(rows, k):
    y, scores, qid = map(np.array, zip(*rows, strict=True))
    judgements = Judgements(y, qid)
    for position, query in enumerate(judgements.ids):
        orders = [
            [y[row] for row in order]
            for order in permutations(np.flatnonzero(qid == query))
            if all(scores[a] >= scores[b] for a, b in zip(order, order[1:], strict=False))  # noqa: RUF007
        ]
        for name in "ndcg", "map", "mrr", "err":
            expected = np.mean([by_definition(name, grades, k, y.max()) for grades in orders])
            assert judgements.per_query(Metric(name, k), scores)[position] == pytest.approx(
                expected, abs=1e-12
            )


def test_a_huge_tie_has_the_exact_reciprocal_rank():
    n_rows, n_relevant = 200_000, 50_000
    passes = np.cumprod([1, *(1 - n_relevant / (n_rows - np.arange(1000)))])
    judgements = Judgements(np.arange(n_rows) < n_relevant, np.zeros(n_rows))
    expected = np.sum(-np.diff(passes) / np.arange(1, 1001))
    assert judgements.mean(Metric("mrr", None), np.zeros(n_rows)) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("name", ["ndcg", "map", "mrr", "err"])
def test_row_order_changes_no_bit(name):
    X, y, qid = judged_rows()
    y, scores, order = y / 3, X[:, 0].round(), np.random.default_rng(0).permutation(len(y))
    values = [Judgements(y[o], qid[o]).per_query(Metric(name, 10), scores[o]) for o in (order, slice(None))]
    np.testing.assert_array_equal(*values)


def test_ndcg_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    y, scores = rng.poisson(0.3, (50, 8)), rng.integers(5, size=(50, 8))
    assert ndcg(y.ravel(), scores.ravel(), np.arange(400) // 8) == pytest.approx(ndcg_score(y, scores, k=5))


@pytest.mark.parametrize("name", ["ndcg", "map"])
def test_metrics_agree_with_lightgbm(name):
    X, y, qid = judged_rows()
    rows = lightgbm.Dataset(X, y, group=np.bincount(qid), init_score=X[:, 0] + X[:, 4])
    booster = lightgbm.Booster(
        {"objective": "lambdarank", "metric": name, "eval_at": 5, "verbosity": -1}, rows
    )
    values = Judgements(y, qid).per_query(Metric(name, 5, "exponential"), rows.get_init_score())
    values[np.bincount(qid, y) == 0] = 1  # LightGBM's convention
    assert values.mean() == pytest.approx(booster.eval_train()[0][2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, -1], [0, 1], [0, 0]), "row 1 has the grade -1"),
        (([1, 0], [0, np.nan], [0, 0]), "row 1 is NaN"),
        (([1, 0], [0], [0, 0]), "a score for each of 2 rows"),
        (([1, 0], [0, 1], [0, np.nan]), "query id is missing"),
        (([1, 0], [0, 1], ["a", np.nan]), "query id is missing"),
        (([1, 0], [0, 1], pd.Series(["a", None], dtype="string")), "none missing"),
        (([1, 0], [0, 1], pd.Series(["a", 7])), "all numbers or all texts"),
        (([], [], []), "at least one row"),
        (([2000, 0], [0, 1], [0, 0], 5, "exponential"), "overflows"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(DataError, match=message):
        ndcg(*arguments)


@pytest.mark.parametrize("text", ["ndcg@0", "ndcg@", "auc", "ndcg@-1"])
def test_bad_metric_names_are_refused(text):
    with pytest.raises(UsageError):
        Metric.parse(text)


@pytest.mark.parametrize(
    ("y", "qid", "message"),
    [
        ([0, 0, 0, 0], [1, 1, 2, 2], "every row has the grade 0"),
        ([2, 2, 2, 2], [1, 1, 2, 2], "every row has the grade 2"),
        ([0, 1, 2, 3], [1, 2, 3, 4], "every query has one row"),
        ([0, 1, 0, 1], [1, 2, 1, 2], "no query has rows of two grades"),
    ],
)
def test_grades_that_cannot_tell_rankings_apart_are_refused(y, qid, message):
    with pytest.raises(DataError, match=message):
        Judgements(y, qid).check_measurable()
    Judgements([*y, 4], [*qid, qid[0]]).check_measurable()


def test_large_query_ids_in_a_list_stay_apart():
    ids = [-1, 2**63, 2**63 + 1]
    assert Judgements([0, 1, 2], ids).ids.tolist() == ids


@given(st.lists(st.tuples(st.integers(0, 2), st.sampled_from([-np.inf, 0, 1])), min_size=1, max_size=9))
def test_concordance_is_the_share_of_near_pairs_in_the_right_order(rows):
    credits = [
        (score > other_score) + (score == other_score) / 2
        for (i, (grade, score)), (j, (other_grade, other_score)) in permutations(enumerate(rows), 2)
        if abs(i - j) <= 3 and grade > other_grade
    ]
    assert neighbour_concordance(*zip(*rows, strict=True)) == pytest.approx(np.mean(credits or [0.5]))
