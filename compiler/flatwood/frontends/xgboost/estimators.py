"""What a Booster and each scikit-learn wrapper make of one model document."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.frontends.matrix import Matrix
from flatwood.frontends.parsing import floats, squeezed
from flatwood.frontends.xgboost.columns import mark_missing
from flatwood.frontends.xgboost.document import Document
from flatwood.frontends.xgboost.objectives import add_link, add_sigmoid, add_softmax, base_margin
from flatwood.frontends.xgboost.trees import add_forest, read_trees
from flatwood.ir import ALWAYS_FLOAT32, Output, Slots
from flatwood.ir.arrays import ensure


@dataclass(frozen=True, eq=False)
class Wrapper:
    """What a wrapper adds to its Booster. It also stops at the best round, where a Booster uses all.

    classes: if it is a classifier.
    """

    name: str
    missing: float = math.nan
    classes: NDArray[Any] | None = None
    parallel_trees: int = 1


def add_model(document: Document, wrapper: Wrapper | None, matrix: Matrix) -> dict[str, Output]:
    """Add the trees or weights and their link, and return the outputs of the wrapper or Booster."""
    builder, margins = matrix.builder, _add_margins(document, wrapper, matrix)
    linked = add_link(builder, document, margins)
    outputs = {"raw_scores": squeezed(margins, "float32"), "predict": squeezed(linked, "float32")}
    if wrapper is None or wrapper.classes is None:
        return outputs
    is_logit = document.objective == "binary:logitraw" and document.version >= (3, 5)
    chances = add_sigmoid(builder, linked) if is_logit else linked
    if document.objective == "multi:softmax":
        chances, label = add_softmax(builder, margins), Output(linked, flat=True, dtype="int32")
    elif len(linked) == 1:
        chances = np.concatenate([builder.apply("subtract", 1.0, chances, precision=ALWAYS_FLOAT32), chances])
        label = Output(builder.apply("greater", linked, 0.5), flat=True, labels=True)
    elif len(wrapper.classes) == 2:  # one yes or no for each output
        label = Output(builder.apply("greater", linked, 0.5), flat=False)
    else:
        label = Output(builder.reduce("argmax", linked), flat=True, labels=True)
    return outputs | {"predict": label, "predict_proba": Output(chances, flat=False, dtype="float32")}


def note_later_rounds(document: Document, wrapper: Wrapper | None) -> tuple[str, ...]:
    """Early stopping goes on past the best round, and a Booster keeps and uses those rounds too."""
    if wrapper or "best_iteration" not in document.attributes or not document.trees:
        return ()
    best, count = int(document.attributes["best_iteration"]), len(document.round_ends(1))
    if best + 1 >= count:
        return ()
    return (
        f"all {count} rounds are in use, as in XGBoost's Booster.predict, although best_iteration is {best}; "
        f"to stop there, compile flatwood.frontends.xgboost.first_rounds(booster, {best + 1})",
    )


def _add_margins(document: Document, wrapper: Wrapper | None, matrix: Matrix) -> Slots:
    # Wrappers score their input in place where they can. `Booster.predict` takes a DMatrix.
    in_place = wrapper is not None and document.booster != "gblinear"
    builder = matrix.builder
    values = mark_missing(matrix, wrapper.missing if wrapper else math.nan, in_place)
    base = base_margin(document)
    if document.booster == "gblinear":
        weights = floats(document.model["weights"], "weights", dtype=np.float32).reshape(-1, len(base))
        present = builder.apply("replace_nan", values, 0.0)
        # XGBoost gives every output the first one's base.
        return builder.linear(present, weights[:-1], weights[-1] + base[0], ordered=True)

    trees = read_trees(document, base, in_place)
    round_ends = document.round_ends(wrapper.parallel_trees if wrapper else 1)
    if wrapper and "best_iteration" in document.attributes:
        best = int(document.attributes["best_iteration"])
        ensure(0 <= best < len(round_ends), f"its best round is outside its {len(round_ends)} rounds")
        trees = trees[: round_ends[best]]
    return add_forest(builder, trees, values, base)
