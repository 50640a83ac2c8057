"""The scikit-learn front end. `dispatch` lists what it supports."""

import warnings
from collections.abc import Callable, Iterable
from copy import deepcopy
from functools import partial
from typing import Any

import sklearn
from joblib import parallel_config

from flatwood.frontends.contract import Converted, Features
from flatwood.frontends.native import Answers
from flatwood.frontends.present import presenter
from flatwood.frontends.sklearn import dispatch
from flatwood.frontends.sklearn.dispatch import count_inputs
from flatwood.frontends.sklearn.ledger import Ledger
from flatwood.frontends.sklearn.matrix import Matrix
from flatwood.ir import Builder, Source

__all__ = ["answers_of", "convert", "count_inputs", "on_one_thread"]


def convert(builder: Builder, estimator: Any, features: Features) -> Converted:
    ledger, take_back = Ledger(builder, features), builder.checkpoint()
    head = dispatch.predict(estimator, Matrix.given(ledger, features))
    if ledger.wants_hashed:
        # Only the last step shows what the first should have made of its labels.
        take_back()
        ledger = Ledger(builder, features, ledger.wants_hashed)
        head = dispatch.predict(estimator, Matrix.given(ledger, features))
    schema = ledger.schema()
    return Converted(
        Source("scikit-learn", sklearn.__version__, type(estimator).__name__),
        schema,
        head.outputs,
        answers_of(estimator, head.outputs, head.raw) if ledger.has_oracle else None,
        head.classes,
        presenter(schema, ledger.texts),
    )


def answers_of(estimator: Any, names: Iterable[str], raw_scores: Callable[[Any], Any]) -> Answers:
    """The estimator's own methods of these names. It has none for the raw scores."""
    calls = {name: raw_scores if name == "raw_scores" else getattr(estimator, name) for name in names}
    return {name: partial(on_one_thread, call) for name, call in calls.items()}


def on_one_thread(call: Callable[[Any], Any], rows: Any) -> Any:
    """Forests and Bagging add their members in another order when `n_jobs` is above 1."""
    with (
        parallel_config(backend="sequential"),
        sklearn.config_context(assume_finite=False),  # or it would score the NaN that the model refuses
        warnings.catch_warnings(action="ignore"),
    ):
        # A scaler with copy=False writes into its input.
        return call(deepcopy(rows))
