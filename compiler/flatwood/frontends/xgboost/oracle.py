"""XGBoost's own answers, from a private copy of the model that runs on one CPU thread."""

import copy
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from flatwood.frontends.imported import Oracle
from flatwood.frontends.native import Answers, installed
from flatwood.frontends.xgboost.columns import present
from flatwood.frontends.xgboost.document import Document, leaf_width
from flatwood.frontends.xgboost.estimators import Wrapper
from flatwood.ir import Schema


def answers_of(estimator: Any) -> Answers:
    import xgboost

    @cache
    def private_copy() -> Any:
        is_booster = isinstance(estimator, xgboost.Booster)
        booster = (estimator if is_booster else estimator.get_booster()).copy()
        booster.set_param({"nthread": 1, "device": "cpu"})
        if is_booster:
            return booster
        wrapper = copy.copy(estimator)
        vars(wrapper).update(_Booster=booster, n_jobs=1, verbosity=0)
        return wrapper

    def call(method: str, rows: Any, **options: Any) -> Any:
        with xgboost.config_context(verbosity=0):
            if isinstance(estimator, xgboost.Booster):
                rows = xgboost.DMatrix(rows, enable_categorical=True, nthread=1)
            return getattr(private_copy(), method)(rows, validate_features=False, **options)

    answers: dict[str, Callable[[Any], Any]] = {"raw_scores": partial(call, "predict", output_margin=True)}
    return answers | {
        name: partial(call, name) for name in ("predict", "predict_proba") if hasattr(estimator, name)
    }


def oracle_of_file(
    content: bytes, document: Document, wrapper: Wrapper | None, schema: Schema
) -> Oracle | None:
    """The installed XGBoost with a checked file loaded, if it reads that file as its writer did."""
    xgboost = installed("xgboost")
    if xgboost is None or _misreads(tuple(map(int, xgboost.__version__.split(".")[:2])), document):
        return None
    # XGBoost 1 saved the labels themselves, which later versions replace with their positions.
    if (
        wrapper
        and wrapper.classes is not None
        and not np.array_equal(wrapper.classes, range(len(wrapper.classes)))
    ):
        return None
    estimator = getattr(xgboost, wrapper.name)(missing=wrapper.missing) if wrapper else xgboost.Booster()
    try:
        with xgboost.config_context(verbosity=0):
            estimator.load_model(bytearray(content))
    except ValueError:  # which XGBoostError is
        return None
    return Oracle(f"XGBoost {xgboost.__version__}", answers_of(estimator), partial(present, document, schema))


def _misreads(reader: tuple[int, ...], document: Document) -> bool:
    writer = document.version[:2]
    # An older XGBoost silently passes over what it does not know.
    if reader < writer:
        return True
    # 3.2 moved the values of vector leaves, and crashes on a file that has them in the old place.
    trees = document.model.get("trees", ())
    if any(leaf_width(tree) > 1 and ("leaf_weights" in tree) != (reader >= (3, 2)) for tree in trees):
        return True
    changed_in_3_3 = document.booster == "dart" or document.objective == "reg:quantileerror"
    return changed_in_3_3 and writer < (3, 3) <= reader
