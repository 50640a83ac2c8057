"""Every public estimator against scikit-learn's own checks."""

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from flatwood import catalog, ranking

pytestmark = pytest.mark.slow

ESTIMATORS = [
    found
    for module in (catalog, ranking)
    for found in map(vars(module).get, module.__all__)
    if isinstance(found, type) and issubclass(found, BaseEstimator)
]
QUICK = {"n_estimators": 4, "n_bags": 2, "n_jobs": 1}
ONE_SCORE_FOR_TWO = (
    "wants one score for two classes; each category has its own column, because `top_k` returns those "
    "scores, and a category that is ruled out scores -inf, which leaves no finite difference"
)
EXPECTED_FAILED_CHECKS = {
    catalog.TaxonomyClassifier: {
        "check_classifiers_classes": ONE_SCORE_FOR_TWO,
        "check_classifiers_train": ONE_SCORE_FOR_TWO,
    }
}


@pytest.mark.filterwarnings("ignore:.*got no qid", "ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_scikit_learns_checks_pass(kind):
    estimator, expected = kind(), EXPECTED_FAILED_CHECKS.get(kind, {})
    estimator.set_params(**{name: QUICK[name] for name in QUICK.keys() & estimator.get_params()})
    results = check_estimator(estimator, expected_failed_checks=expected)
    assert {result["check_name"] for result in results if result["status"] == "xfail"} == expected.keys()
    check_dataframe_column_names_consistency(kind.__name__, estimator)
