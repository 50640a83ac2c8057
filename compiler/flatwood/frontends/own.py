"""The front end of estimators that hand over a sparse scorer, whose best output is their prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.contract import Converted, Features
from flatwood.ir import Builder, Output, Schema, Source
from flatwood.ir.sparse import SparseScorer

# No sum of such values overflows, even in float32.
LARGEST_VALUE = 1e15


@dataclass(frozen=True, eq=False)
class OwnModel:
    """
    estimator: has `classes_`, `predict` and `decision_function`.
    scorer: its `decision_function`, with results and features numbered from 0.
    version: flatwood's.
    """

    estimator: Any
    scorer: SparseScorer
    version: str


def count_inputs(model: OwnModel) -> int:
    return len(model.scorer.features)


def convert(builder: Builder, model: OwnModel, features: Features) -> Converted:
    estimator, name = model.estimator, type(model.estimator).__name__
    features.expect(count_inputs(model), name)
    if (np.diff(features.slots) <= 0).any():
        raise UnsupportedModelError(f"{name} is given reordered or repeated columns; keep them in order")
    builder.require(features.slots, features.inputs, allow_nan=False, limit=LARGEST_VALUE)
    scores = builder.sparse(features.slots, model.scorer)
    outputs = dict.fromkeys(["raw_scores", "decision_function"], Output(scores, flat=False))
    answers = dict.fromkeys(outputs, estimator.decision_function) | {"predict": estimator.predict}
    outputs["predict"] = Output(builder.reduce("argmax", scores), True, "int64", labels=True)
    names = getattr(estimator, "feature_names_in_", None)
    schema = Schema(count_inputs(model), None if names is None else tuple(names))
    return Converted(Source("flatwood", model.version, name), schema, outputs, answers, estimator.classes_)
