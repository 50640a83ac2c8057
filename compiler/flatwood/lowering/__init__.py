"""IR to tables: one kernel for each scorer, and the units of the head and the category text."""

from dataclasses import dataclass

from flatwood.ir import Forest, Linear, Model
from flatwood.ir.projection import Project
from flatwood.ir.sparse import SparseScorer
from flatwood.lowering.forest.plan import Strategy
from flatwood.lowering.forest.scorer import lower_forest
from flatwood.lowering.linear.dense import lower_linear
from flatwood.lowering.linear.sparse import lower_sparse, sparse_form
from flatwood.lowering.linear.top import lower_top
from flatwood.lowering.steps.head import lower_head
from flatwood.lowering.text.categories import lower_vocabulary
from flatwood.lowering.text.vectorizer import BYTE_CYCLES, TEXT_CYCLES, lower_text
from flatwood.lowering.unit import Kernel, Unit

__all__ = ["Lowered", "Strategy", "lower"]

# Keeps a chunk's scores within this, however many outputs the model has.
MAX_SCORE_BYTES = 1 << 24


@dataclass(frozen=True)
class Lowered:
    """value_cycles: about what each stored value or byte of text adds to a row's cost."""

    kernels: list[Kernel]
    api: Unit
    vocabulary: Unit
    value_cycles: int

    @property
    def strategy(self) -> str:
        return "+".join(dict.fromkeys(name for kernel in self.kernels for name in kernel.strategy.split("+")))


def lower(model: Model, strategy: Strategy) -> Lowered:
    """`model` must have been through the passes."""
    api = lower_head(model)
    n_scores = api.constants["N_SCORES"]
    kernels: list[Kernel] = []
    first_score = 0
    for scorer in model.scorers:
        if isinstance(scorer, Forest):
            kernels.append(lower_forest(model, scorer, strategy, refuses=not kernels))
        elif not isinstance(scorer, Linear):
            kernels.append(lower_sparse(model, scorer, refuses=not kernels))
        elif strategy != "if-else" and (sparse := sparse_form(model, scorer)):
            kernels.append(lower_sparse(model, sparse, refuses=not kernels))
        else:
            kernels.append(lower_linear(model, scorer, refuses=not kernels))
        kernels[-1].unit.constants |= {"N_SCORES": n_scores, "FIRST_SCORE": first_score}
        first_score += len(scorer.results)

    api |= lower_text(model.text) | lower_top(model, kernels)
    api.constants |= {
        "NEEDS_HEAP": bool(model.text) or any(isinstance(scorer, SparseScorer) for scorer in model.scorers),
        "N_INPUTS": model.schema.n_inputs,
        "WIDER_ROWS": model.schema.wider_rows,
        "TAKES_DENSE": True,
        "TAKES_SPARSE": model.schema.absent is not None,
        "TAKES_FLOAT32": all(known.kind != "hashed" for known in model.schema.categories.values()),
        "SUMS_REPEATS": all(kernel.unit.constants.get("STORED_TERMS_ONLY") for kernel in kernels),
        "N_SCORERS": len(kernels),
        "ROW_CYCLES": (TEXT_CYCLES if model.text else 1) + int(sum(kernel.row_cycles for kernel in kernels)),
        "CHUNK_ROWS": min(
            max(kernel.chunk_rows for kernel in kernels), MAX_SCORE_BYTES // (8 * n_scores) + 1
        ),
    }
    return Lowered(kernels, api, lower_vocabulary(model.schema), _value_cycles(model))


def _value_cycles(model: Model) -> int:
    """A value is read, and then added to each sum of the projections."""
    n_sums = sum(len(step.results) for step in model.columns if isinstance(step, Project))
    if model.text and model.text.projection is not None:
        n_sums += model.text.projection.shape[1]
    return (BYTE_CYCLES * model.text.ngrams[1] if model.text else 4) + n_sums // 4
