"""A model's first rounds, as a model of the same class."""

import json
from copy import copy
from typing import Any

from flatwood.errors import UsageError


def first_rounds(estimator: Any, count: int) -> Any:
    """A copy of a Booster, or of a wrapper, that holds only its first `count` rounds of trees.

    It keeps the values of the categories. `booster[:count]` drops them in XGBoost 3.1 to 3.3, and then
    reads each table by that table's own codes.
    """
    import xgboost

    booster = estimator if isinstance(estimator, xgboost.Booster) else estimator.get_booster()
    if not 0 < count <= booster.num_boosted_rounds():
        raise UsageError(f"expected 1 to {booster.num_boosted_rounds()} rounds, got {count}")
    cut = booster[:count]
    if "c" in (booster.feature_types or ()):
        whole, part = (json.loads(each.save_raw("json")) for each in (booster, cut))
        if categories := _tree_model(whole).get("cats"):
            _tree_model(part)["cats"] = categories
            cut.load_model(bytearray(json.dumps(part, ensure_ascii=False), "utf-8"))
    if estimator is booster:
        return cut
    wrapper = copy(estimator)
    wrapper._Booster = cut
    # In a random forest, `n_estimators` counts the trees of its one round.
    if not isinstance(wrapper, xgboost.XGBRFClassifier | xgboost.XGBRFRegressor):
        wrapper.n_estimators = count
    return wrapper


def _tree_model(root: Any) -> Any:
    outer = root["learner"]["gradient_booster"]
    return outer.get("gbtree", outer)["model"]
