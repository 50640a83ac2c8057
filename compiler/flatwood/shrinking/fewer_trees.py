"""A model's first trees, as a model of the same class. The original is left as it is."""

from collections.abc import Callable
from copy import copy
from functools import partial
from importlib import import_module
from typing import Any

from flatwood.frontends import xgboost
from flatwood.frontends.subclasses import library_of

# For scikit-learn's ensembles, the attributes that hold one entry for each round.
_BY_ROUND = (
    "estimators_",
    "estimators_features_",
    "estimator_weights_",
    "estimator_errors_",
    "train_score_",
    "validation_score_",
    "_predictors",
    "_seeds",
)


def rising_counts(most: int, per_doubling: int) -> list[int]:
    """1, 2, 3 and so on in ever longer steps, up to at most `most`."""
    counts = {round(2 ** (step / per_doubling)) for step in range(per_doubling * most.bit_length())}
    return sorted(count for count in counts if count <= most)


def rounds_of(estimator: Any) -> tuple[int, Callable[[int], Any]] | None:
    """How many rounds of trees it has, and a function that keeps the first few; None if it has no rounds."""
    match library_of(estimator):
        case "sklearn" if hasattr(estimator, "_predictors"):
            return estimator.n_iter_, partial(first_sklearn_rounds, estimator)
        case "sklearn" if hasattr(estimator, "n_estimators"):
            return len(estimator.estimators_), partial(first_sklearn_rounds, estimator)
        case "lightgbm":
            booster = getattr(estimator, "booster_", estimator)
            return booster.current_iteration(), partial(_lightgbm, estimator)
        case "xgboost":
            booster = getattr(estimator, "_Booster", estimator)
            return booster.num_boosted_rounds(), partial(xgboost.first_rounds, estimator)
        case "catboost":
            return estimator.tree_count_, partial(_catboost, estimator)
    return None


def first_sklearn_rounds(estimator: Any, count: int) -> Any:
    """A shallow copy of a scikit-learn ensemble that keeps its first `count` rounds."""
    cut = copy(estimator)
    for name, value in vars(estimator).items():
        if name in _BY_ROUND:
            setattr(cut, name, value[:count])
        elif name in ("n_estimators", "n_estimators_", "max_iter"):
            setattr(cut, name, count)
        elif name.startswith("oob_") and name.endswith("_"):  # they describe the whole ensemble
            delattr(cut, name)
    return cut


def _lightgbm(estimator: Any, count: int) -> Any:
    booster = getattr(estimator, "booster_", estimator)
    cut = import_module("lightgbm").Booster(model_str=booster.model_to_string(num_iteration=count))
    if hasattr(booster, "category_columns"):  # the user's word on what the model does not record
        cut.category_columns = booster.category_columns
    if estimator is booster:
        return cut
    wrapper = copy(estimator)
    # The best round and its scores are the whole model's.
    vars(wrapper).update(
        _Booster=cut, n_estimators=count, _best_iteration=0, _best_score={}, _evals_result={}
    )
    return wrapper


def _catboost(estimator: Any, count: int) -> Any:
    cut = estimator.copy()
    cut.shrink(count)
    return cut
