"""The scikit-learn front end. `dispatch` lists what it supports."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import sklearn
from joblib import parallel_config

from flatwood.frontends.contract import Converted, Features
from flatwood.frontends.present import presenter
from flatwood.frontends.sklearn import dispatch
from flatwood.frontends.sklearn.dispatch import count_inputs
from flatwood.frontends.sklearn.ledger import Ledger
from flatwood.frontends.sklearn.matrix import Matrix
from flatwood.ir import Builder, Source

__all__ = ["convert", "count_inputs"]


def convert(builder: Builder, estimator: Any, features: Features) -> Converted:
    ledger, take_back = Ledger(builder, features), builder.checkpoint()
    head = dispatch.predict(estimator, Matrix.given(ledger, features))
    if ledger.wants_hashed:
        # Only the last step shows what the first should have made of its labels.
        take_back()
        ledger = Ledger(builder, features, ledger.wants_hashed)
        head = dispatch.predict(estimator, Matrix.given(ledger, features))
    schema = ledger.schema()
    calls = {name: head.raw if name == "raw_scores" else getattr(estimator, name) for name in head.outputs}
    answers = {name: partial(_on_one_thread, call) for name, call in calls.items()}
    return Converted(
        Source("scikit-learn", sklearn.__version__, type(estimator).__name__),
        schema,
        head.outputs,
        answers if ledger.has_oracle else None,
        head.classes,
        presenter(schema, ledger.texts),
    )


def _on_one_thread(call: Callable[[Any], Any], rows: Any) -> Any:
    """Forests and Bagging add their members in another order when `n_jobs` is above 1."""
    with parallel_config(backend="sequential"), warnings.catch_warnings(action="ignore"):
        # A scaler with copy=False writes into its input.
        return call(rows.copy())
