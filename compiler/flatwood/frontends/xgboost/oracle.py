"""XGBoost's own answers."""

import copy
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from flatwood.frontends.imported import Answers, Oracle
from flatwood.frontends.parsing import given_names, installed
from flatwood.frontends.xgboost.columns import decode
from flatwood.frontends.xgboost.document import Document
from flatwood.frontends.xgboost.estimators import Wrapper
from flatwood.frontends.xgboost.releases import change_between, release_of
from flatwood.ir import Schema


def answers_of(estimator: Any, booster: Any) -> Answers:
    """The estimator's own calls. XGBoost's sums are the same on any number of threads."""
    import xgboost

    if json.loads(booster.save_config())["learner"]["generic_param"]["device"] != "cpu":
        estimator = _on_cpu(estimator, booster)
    has_names = given_names(booster.feature_names or ()) is not None

    def call(method: str, rows: Any, **options: Any) -> Any:
        # A compiled model also takes arrays, in which XGBoost would miss the names.
        options["validate_features"] = has_names and hasattr(rows, "columns")
        with xgboost.config_context(verbosity=0):
            if isinstance(estimator, xgboost.Booster):
                rows = xgboost.DMatrix(rows, enable_categorical=True, nthread=1)
            return getattr(estimator, method)(rows, **options)

    answers: dict[str, Callable[[Any], Any]] = {"raw_scores": partial(call, "predict", output_margin=True)}
    return answers | {
        name: partial(call, name) for name in ("predict", "predict_proba") if hasattr(estimator, name)
    }


def oracle_of_file(
    content: bytes, document: Document, wrapper: Wrapper | None, schema: Schema
) -> Oracle | None:
    """The installed XGBoost with a checked file loaded, if it reads that file as its writer did."""
    xgboost = installed("xgboost")
    if xgboost is None or change_between(release_of(xgboost), document):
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
    booster = estimator.get_booster() if wrapper else estimator
    name, answers = f"XGBoost {xgboost.__version__}", answers_of(estimator, booster)
    return Oracle(
        name, answers, partial(decode, document, schema), estimator, partial(on_one_thread, booster)
    )


@contextmanager
def on_one_thread(booster: Any) -> Iterator[None]:
    """For timing. Otherwise the oracle leaves a model's threads alone, since it may be the user's own."""
    threads = json.loads(booster.save_config())["learner"]["generic_param"]["nthread"]
    booster.set_param({"nthread": 1})
    try:
        yield
    finally:
        booster.set_param({"nthread": threads})


def _on_cpu(estimator: Any, booster: Any) -> Any:
    """A copy of a model that would answer on a GPU, which adds in another order."""
    moved = booster.copy()
    moved.set_param({"device": "cpu"})
    if estimator is booster:
        return moved
    wrapper = copy.copy(estimator)
    wrapper._Booster = moved
    return wrapper
