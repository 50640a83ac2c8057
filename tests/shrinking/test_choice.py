"""The margin, the verdicts and the synthetic rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flatwood.ranking import Interval
from flatwood.shrinking.compiled import Cost
from flatwood.shrinking.datasets import Dataset
from flatwood.shrinking.quality import Quality, losses
from flatwood.shrinking.report import Candidate, ShrinkReport
from flatwood.shrinking.synthetic import rows_like
from flatwood.shrinking.task import Task


def outcome_of(*intervals, max_loss=0.005):
    """Candidate n has n trees, and costs accordingly."""
    candidates = [
        Candidate("refitted", None, Cost(n, n, n), {"R^2": loss}) for n, loss in enumerate(intervals, 1)
    ]
    quality = Quality(Dataset(None, np.arange(157.0)), Task(), {"predict": np.arange(157.0)})
    return ShrinkReport("Forest", Cost(500, 1000, 10**7), quality, max_loss, candidates)


def test_the_cheapest_whose_whole_interval_fits_is_chosen():
    report = outcome_of(Interval(-0.002, -0.01, 0.006), Interval(0.001, -0.003, 0.005), Interval(-1, -2, 0))
    assert (report.verdict, report.chosen.cost.trees) == ("met", 2)
    assert [row[-1] for row in report.table().rows] == ["", "chosen", "", ""]


@pytest.mark.parametrize(
    ("loss", "verdict", "words"),
    [
        (Interval(0.001, -0.01, 0.01234), "too little data", "157 validation rows are too few to tell"),
        (Interval(0.009, 0.006, 0.01234), "missed", "nothing meets the budget of 0.005"),
    ],
)
def test_a_failure_says_which_kind_it_is_and_which_budget_would_do(loss, verdict, words):
    report = outcome_of(Interval(0.2, 0.1, 0.3), loss)
    assert (report.verdict, report.chosen) == (verdict, None)
    assert words in report.conclusion()
    assert "--max-loss 0.0124 would accept it" in report.conclusion()
    assert outcome_of(loss, max_loss=0.0124).verdict == "met"


def test_no_candidates_is_a_miss_that_can_still_be_drawn():
    assert "no model that is cheaper" in outcome_of().page("model.pkl")


@pytest.mark.parametrize("n_rows", [1, 50])
def test_agreeing_on_a_few_rows_certifies_nothing(n_rows):
    assert outcome_of(*losses(np.ones(n_rows), np.ones((1, n_rows)), 0)).verdict == "too little data"


def test_every_metric_must_fit_and_each_is_reported():
    fits, fails = Interval(0, -0.001, 0.001), Interval(0.02, 0.01, 0.03)
    probabilities = np.eye(2)
    names = ["accuracy", "balanced accuracy", "AUC"]
    quality = Quality(Dataset(None, np.arange(2)), Task(np.arange(2)), {"predict": probabilities}, names)
    candidates = [
        Candidate("refitted", None, Cost(n, n, n), dict(zip(quality.names, found, strict=True)))
        for n, found in enumerate([(fits, fails, fits), (fits, fits, fails), (fits, fits, fits)], 1)
    ]
    report = ShrinkReport("Forest", Cost(500, 1000, 10**7), quality, 0.005, candidates)
    assert report.chosen is candidates[2]
    assert report.table().header[4:8] == ["accuracy", "balanced accuracy", "AUC", "worst loss"]
    assert report.table().rows[0][4:8] == ["1.0000", "0.9800", "1.0000", "+0.0200 [+0.0100, +0.0300]"]
    unsure = Candidate(
        "refitted", None, candidates[0].cost, candidates[2].losses | {"AUC": Interval(0, -0.1, 0.1)}
    )
    assert "hold fewer metrics" in ShrinkReport("Forest", report.cost, quality, 0.005, [unsure]).conclusion()
    for name in quality.names:
        assert f"0.0010] of {name}" in report.conclusion()
        assert report.as_dict()["chosen"]["losses"][name]["high"] == 0.001


def test_a_budget_that_the_command_would_refuse_is_not_suggested():
    assert "--max-loss" not in outcome_of(Interval(0.001, -2, 2)).conclusion()


@settings(max_examples=30)
@given(arrays(float, st.tuples(st.integers(1, 40), st.integers(1, 4))), st.integers(0, 99))
def test_synthetic_rows_hold_only_values_of_their_own_column(X, seed):
    rows = rows_like(X, [0], np.random.default_rng(seed))
    assert len(rows) > len(X)
    for made, given_values in zip(rows.T, X.T, strict=True):
        assert np.isin(made[made == made], given_values).all()
        assert np.isnan(made).mean() == pytest.approx(np.isnan(given_values).mean())


def test_synthetic_rows_are_new_but_keep_what_ties_columns_together():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    rows = rows_like(np.column_stack([np.arange(1000), x, np.exp(x)]), [0], rng)
    assert np.mean(rows[:, 1] == x[rows[:, 0].astype(int)]) < 0.1
    assert np.corrcoef(x[rows[:, 0].astype(int)], np.log(rows[:, 2]))[0, 1] > 0.9
