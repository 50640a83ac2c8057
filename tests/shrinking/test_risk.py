"""How often a bound is below the true loss, by exact sums and by seeded simulation."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import binom, multinomial
from sklearn import metrics

from flatwood.ranking import Metric
from flatwood.shrinking.datasets import Dataset
from flatwood.shrinking.quality import Quality, losses
from flatwood.shrinking.task import Task

pytestmark = pytest.mark.slow


def is_rare_enough(misses):
    """Whether 2.5% could give so many."""
    return np.sum(misses) <= binom.isf(0.01, len(misses), 0.025)


@pytest.mark.parametrize("n_rows", [5, 150, 2500])
def test_rare_faults_pass_a_budget_below_their_rate_no_more_often_than_stated(n_rows):
    counts = np.arange(min(n_rows, 60))
    found = losses(np.ones(n_rows), 1.0 * (np.arange(n_rows) >= counts[:, None]))
    tops = np.array([loss.high for loss in found])
    # The worst rates are those just above a bound.
    risks = [binom.pmf(counts, n_rows, rate)[tops <= rate].sum() for rate in tops]
    assert 0.024 < max(risks) < 0.02501


def test_faults_that_gains_mask_pass_no_more_often_than_stated():
    n, outcomes = 300, [(lost, won, 300 - lost - won) for lost in range(22) for won in range(14)]
    tops = np.array(
        [losses(np.repeat([1.0, -1, 0], counts), np.zeros((1, n)))[0].high for counts in outcomes]
    )
    for lost, won in (0.012, 0.002), (0.02, 0.01), (0.03, 0.005):
        assert multinomial.pmf(outcomes, n, [lost, won, 1 - lost - won])[tops < lost - won].sum() < 0.025


def classifiers(shares, hurt):
    """The small one is blind to some rows of the last class."""

    def draw(rng, n):
        y = rng.permutation(np.append(range(len(shares)), rng.choice(len(shares), n - len(shares), p=shares)))
        big = rng.normal(size=(n, len(shares))) + 3 * np.eye(len(shares))[y]
        small = big + 0.3 * rng.normal(size=big.shape)
        small[:, -1] -= 10 * (y == len(shares) - 1) * (rng.random(n) < hurt)
        answers = ({"predict": raw.argmax(axis=1), "predict_proba": softmax(raw, 1)} for raw in (big, small))
        return Quality(Dataset(None, y), Task(np.arange(len(shares))), next(answers)), next(answers)

    return draw


def classifiers_of_queries(rng, n):
    """The small one is wrong on whole queries at once."""
    qid, y = np.arange(n) // 10, np.arange(n) % 2
    quality = Quality(Dataset(None, y, qid), Task(np.arange(2)), {"predict": y})
    return quality, {"predict": y ^ (rng.random(n) < 0.03)[qid]}


def regressors(error):
    def draw(rng, n):
        x = rng.normal(size=n)
        dataset = Dataset(None, x + 0.3 * rng.standard_t(4, n))
        return Quality(dataset, Task(), {"predict": x}), {"predict": x + error(rng, n)}

    return draw


def rankers(metric):
    """The small one turns a few queries upside down."""

    def draw(rng, n):
        qid, y = np.arange(n) // 5, rng.choice(3, n, p=[0.6, 0.3, 0.1])
        big = y + 0.3 * rng.normal(size=n)
        small = np.where((rng.random(n) < 0.05)[qid], -big, big)
        return Quality(Dataset(None, y, qid), Task(), {"predict": big}, metric), {"predict": small}

    return draw


PAIRS = {
    "even classes": classifiers([0.5, 0.5], 0.02),
    "a rare class": classifiers([0.95, 0.05], 0.15),
    "three classes": classifiers([0.6, 0.3, 0.1], 0.1),
    "classes within queries": classifiers_of_queries,
    "skewed errors": regressors(lambda rng, n: 0.2 * rng.lognormal(0, 0.7, n)),
    "rare errors": regressors(lambda rng, n: 1.5 * (rng.random(n) < 0.01)),
    **{name: rankers(Metric.parse(name)) for name in ("ndcg@3", "map", "mrr", "err")},
}


@pytest.mark.parametrize("pair", PAIRS)
def test_every_metric_s_bound_holds_on_small_samples(pair):
    rng = np.random.default_rng(0)
    quality, small = PAIRS[pair](rng, 100_000)
    true = quality.losses(small)
    for n_rows in 40, 400:
        found = [Quality.losses(*PAIRS[pair](rng, n_rows)) for _ in range(150)]
        for name, loss in true.items():
            assert loss.mean > 0.005
            assert is_rare_enough([each[name].high < loss.mean for each in found]), (name, n_rows)


def test_the_luckiest_of_many_passes_no_more_often_than_stated():
    rng, budget = np.random.default_rng(0), 0.05
    samples = 1.0 * (rng.random((60, 25, 400)) > 0.0501)

    def passes(among):
        return [min(loss.high for loss in losses(np.ones(400), s, among=among)) <= budget for s in samples]

    assert is_rare_enough(passes(among=25))
    assert not is_rare_enough(passes(among=1))


def test_the_choice_is_as_safe_where_a_few_rows_hold_most_of_the_loss():
    """All candidates are just over the budget, and err on the same rows by different amounts."""
    rng, n_rows, passes = np.random.default_rng(0), 500, []
    for _ in range(100):
        lost = 0.05 * rng.lognormal(-2, 2, n_rows) * rng.exponential(1, (8, n_rows))
        found = losses(np.zeros(n_rows), -lost, limits=(-np.inf, np.inf), among=160)
        passes.append(min(loss.high for loss in found) < 0.05)
    assert is_rare_enough(passes)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_metrics_of_classifiers_are_scikit_learn_s(n_classes):
    rng = np.random.default_rng(n_classes)
    y, classes = rng.binomial(n_classes - 1, 0.3, 300), np.array(list("dacb")[:n_classes])
    votes = rng.integers(1, 5, (300, n_classes)) + 2 * np.eye(n_classes)[y]  # with many ties
    probabilities = votes / votes.sum(axis=1, keepdims=True)
    answers = {"predict": classes[probabilities.argmax(axis=1)], "predict_proba": probabilities}
    assert Quality(Dataset(None, y), Task(classes), answers).baseline == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(classes[y], answers["predict"]),
            "balanced accuracy": metrics.balanced_accuracy_score(classes[y], answers["predict"]),
            "AUC": metrics.roc_auc_score(
                y, probabilities[:, 1] if n_classes == 2 else probabilities, multi_class="ovr"
            ),
            "1 - Brier": 1
            - sum(metrics.brier_score_loss(y == k, probabilities[:, k]) for k in range(n_classes)) / 2,
        }
    )
