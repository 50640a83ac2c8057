"""The margin, the verdicts and the synthetic rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from flatwood.ranking import Interval
from flatwood.shrinking import Examples, Outcome, Quality, Trial
from flatwood.shrinking.compiled import Cost
from flatwood.shrinking.quality import losses
from flatwood.shrinking.synthetic import rows_like


def outcome_of(*intervals, max_loss=0.005):
    """Candidate n has n trees, and costs accordingly."""
    trials = [Trial("refitted", None, Cost(n, n, n), loss) for n, loss in enumerate(intervals, 1)]
    quality = Quality(Examples(np.zeros((2, 1)), np.arange(2.0)), None)
    return Outcome("Forest", Cost(500, 1000, 10**7), np.ones(157), quality, max_loss, trials)


def test_the_cheapest_whose_whole_interval_fits_is_chosen():
    outcome = outcome_of(Interval(-0.002, -0.01, 0.006), Interval(0.001, -0.003, 0.005), Interval(-1, -2, 0))
    assert (outcome.verdict, outcome.pick.cost.trees) == ("met", 2)
    assert [row[-1] for row in outcome.table().rows] == ["", "chosen", "", ""]


@pytest.mark.parametrize(
    ("loss", "verdict", "words"),
    [
        (Interval(0.001, -0.01, 0.01234), "too little data", "157 validation rows are too few to tell"),
        (Interval(0.009, 0.006, 0.01234), "missed", "nothing meets the budget of 0.005"),
    ],
)
def test_a_failure_says_which_kind_it_is_and_which_budget_would_do(loss, verdict, words):
    outcome = outcome_of(Interval(0.2, 0.1, 0.3), loss)
    assert (outcome.verdict, outcome.pick) == (verdict, None)
    assert words in outcome.conclusion()
    assert "--max-loss 0.0124 would accept it" in outcome.conclusion()
    assert outcome_of(loss, max_loss=0.0124).verdict == "met"


def test_no_candidates_is_a_miss_that_can_still_be_drawn():
    assert "no model that is cheaper" in outcome_of().page("model.pkl")


@pytest.mark.parametrize("n_rows", [1, 50])
def test_agreeing_on_a_few_rows_certifies_nothing(n_rows):
    assert outcome_of(*losses(np.ones(n_rows), np.ones((1, n_rows)), 0)).verdict == "too little data"


def test_the_margin_keeps_lucky_candidates_out():
    """Five candidates all lose just over the budget. By its mean, nearly always one would pass."""
    rng = np.random.default_rng(0)
    noisy = [losses(np.zeros(400), rng.normal(-0.0051, 0.3, (5, 400)), seed) for seed in range(30)]
    assert sum(min(loss.mean for loss in found) <= 0.005 for found in noisy) >= 26
    assert sum(outcome_of(*found).pick is not None for found in noisy) <= 8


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
