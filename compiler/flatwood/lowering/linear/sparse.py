"""Lowers the sparse scorers to the tables of sparse_linear.h, gated.h and low_rank.h."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.ir import Linear, Model
from flatwood.ir.arrays import Floats, Ints, offsets_of
from flatwood.ir.projection import projected_slots
from flatwood.ir.sparse import ITEM_BLOCK, Csr, Gate, LowRank, SparseLinear, SparseScorer, as_csr
from flatwood.lowering.linear.dense import SHORTEST_RUN
from flatwood.lowering.steps.columns import Columns, lower_columns
from flatwood.lowering.unit import Kernel, Unit, narrowest

# Above this share of non-zero weights, whole vectors of them are added faster than single ones.
DENSE_SHARE = 0.15
# Fewer weights than this stay in cache, zeros and all.
FEWEST_SPARSE_WEIGHTS = 1 << 15
# The gated kernel keeps a search for each kept group on the stack.
MAX_KEPT = 1024
BLOCK_ITEMS = 64
ITEM_LEVELS = 127
SMALLEST_STEP = 1e-30


def sparse_form(model: Model, linear: Linear) -> SparseLinear | None:
    """The same sums, if most of many weights are 0 and sparse rows reach them as they are."""
    features, weights = linear.features, linear.weights
    reads_inputs = (np.diff(features) > 0).all() and (features < model.schema.n_inputs).all()
    fits = reads_inputs and not linear.ordered and model.schema.absent == 0 and len(linear.results) > 1
    if not fits or _is_dense(int(np.count_nonzero(weights)), weights.size) or not np.isfinite(weights).all():
        return None
    return SparseLinear(linear.results, features, as_csr(weights), linear.intercept)


def lower_sparse(model: Model, scorer: SparseScorer, refuses: bool) -> Kernel:
    columns = lower_columns(model, scorer.features, np.float64, refuses=refuses, spare_inputs=False)
    stored_terms_only = model.schema.absent == 0 and not columns.unit.constants["SPARSE_STEPS"]
    unit = columns.unit | Unit({"N_OUTPUTS": len(scorer.results), "STORED_TERMS_ONLY": stored_terms_only})
    if isinstance(scorer, LowRank):
        if not np.array_equal(columns.position[scorer.features], np.arange(columns.n_features)):
            raise UnsupportedModelError("a recommender must be given every item's column; drop the selector")
        if projected_slots(model.columns, model.n_slots)[scorer.features].any():
            raise UnsupportedModelError(
                "a recommender cannot follow a Normalizer or a TruncatedSVD; apply that to the histories"
            )
        cycles = scorer.factors.size / 16
        return Kernel(
            "linear/low_rank", "low-rank", unit | _low_rank(scorer), cycles, chunk_rows=32, selects=True
        )
    assert isinstance(scorer, SparseLinear)
    weights = _by_feature(scorer.weights, scorer, columns)
    if gate := scorer.gate:
        unit |= _gated(weights, scorer.intercept, gate, _by_feature(gate.weights, scorer, columns))
        return Kernel("linear/gated", "gated", unit, 2000, chunk_rows=256, vectorised=False, selects=True)
    is_dense = _is_dense(weights.nnz, weights.shape[0] * weights.shape[1])
    constants = {"DENSE_WEIGHTS": is_dense, "RUN": max(SHORTEST_RUN, math.isqrt(columns.n_features))}
    unit |= Unit(constants, {"intercepts": scorer.intercept}, {"sum_t": scorer.intercept.dtype})
    if is_dense:
        unit.tables["weights"] = _narrowest_floats(weights.toarray())
    else:
        unit.tables |= _csr_tables(weights, "", "outputs") | {"by_intercept": _best_first(scorer.intercept)}
    cycles = 50 + 3 * len(scorer.results)
    return Kernel("linear/sparse", "sparse", unit, cycles, 64, vectorised=is_dense, selects=True)


def _is_dense(n_nonzero: int, size: int) -> bool:
    return size < FEWEST_SPARSE_WEIGHTS or n_nonzero > DENSE_SHARE * size


def _by_feature(weights: Csr, scorer: SparseScorer, columns: Columns) -> Csr:
    """The weights with a row for each of the kernel's features, which may be more than the scorer's."""
    positions = columns.position[scorer.features]
    if np.array_equal(positions, np.arange(columns.n_features)):
        return weights
    moves = np.ones(len(positions), weights.dtype), (positions, np.arange(len(positions)))
    return as_csr(moves, shape=(columns.n_features, len(positions))) @ weights


def _gated(weights: Csr, intercept: Floats, gate: Gate, gate_weights: Csr) -> Unit:
    if gate.n_kept > MAX_KEPT:
        raise ModelError(f"the model keeps {gate.n_kept:,} groups, and the limit is {MAX_KEPT:,}")
    by_group, sizes = np.argsort(gate.group, kind="stable"), np.bincount(gate.group)
    group_places = int(sizes.max() + -sizes.max() % 4)  # whole vectors
    n_places = len(sizes) * group_places
    taken = np.flatnonzero(np.arange(group_places) < sizes[:, None])
    output_at, intercepts = np.zeros(n_places, np.uint32), np.zeros(n_places)
    output_at[taken], intercepts[taken] = by_group, intercept[by_group]
    places = taken[np.argsort(by_group)][weights.indices]
    by_place = as_csr((weights.data, places, weights.indptr), shape=(weights.shape[0], n_places))
    tables = {
        "group_sizes": narrowest(sizes),
        "output_at": output_at,
        "group_of": narrowest(gate.group),
        "intercepts": intercepts,
        "gate_intercepts": gate.intercept,
    }
    tables |= _csr_tables(_with_full_rows(by_place.sorted_indices()), "", "places")
    tables |= _csr_tables(_with_full_rows(gate_weights.sorted_indices()), "gate_", "groups")
    return Unit({"N_GROUPS": len(sizes), "N_KEPT": gate.n_kept, "GROUP_PLACES": group_places}, tables)


def _with_full_rows(weights: Csr) -> Csr:
    """The same matrix, in which the rows that are dense enough store their zeros too."""
    counts, width = np.diff(weights.indptr), weights.shape[1]
    is_full = counts > DENSE_SHARE * width
    starts = offsets_of(np.where(is_full, width, counts))
    was_sparse, is_sparse = np.repeat(~is_full, counts), np.repeat(~is_full, np.diff(starts))
    values, columns = np.empty(starts[-1], weights.dtype), np.empty(starts[-1], weights.indices.dtype)
    values[is_sparse], columns[is_sparse] = weights.data[was_sparse], weights.indices[was_sparse]
    values[~is_sparse] = weights[is_full].toarray().ravel()
    columns[~is_sparse] = np.tile(np.arange(width), is_full.sum())
    return as_csr((values, columns, starts), shape=weights.shape)


def _low_rank(scorer: LowRank) -> Unit:
    factors, (n_items, rank) = scorer.factors, scorer.factors.shape
    norms = np.sqrt(np.einsum("ij,ij->i", factors, factors, dtype=np.float64))
    by_norm = _best_first(norms)
    n_padded, width = n_items + -n_items % BLOCK_ITEMS, rank + rank % 2
    codes, steps = np.zeros((n_padded, width), np.int8), np.zeros(n_padded, np.float32)
    for start in range(0, n_items, ITEM_BLOCK):
        places = slice(start, min(start + ITEM_BLOCK, n_items))
        block = factors[by_norm[places]].astype(np.float64)
        steps[places] = np.maximum(np.abs(block).max(axis=1) / ITEM_LEVELS, SMALLEST_STEP)
        codes[places, :rank] = np.rint(block / steps[places, None])
    constants = {
        "RANK": rank,
        "N_PAIRS": width // 2,
        "BLOCK_ITEMS": BLOCK_ITEMS,
        "ITEM_LEVELS": ITEM_LEVELS,
        # A product of codes must fit 32 bits.
        "TASTE_LEVELS": min(2**15 - 1, (2**31 - 1) // (ITEM_LEVELS * rank)),
    }
    tables = {"factors": factors, "fallback": scorer.fallback, "by_fallback": _best_first(scorer.fallback)}
    tables |= {
        "codes": codes.reshape(-1, BLOCK_ITEMS, width // 2, 2).swapaxes(1, 2),
        "steps": steps,
        "by_norm": by_norm,
        "block_norms": norms[by_norm[::BLOCK_ITEMS]],
    }
    return Unit(constants, tables)


def _csr_tables(weights: Csr, prefix: str, columns: str) -> dict[str, NDArray[Any]]:
    return {
        f"{prefix}starts": weights.indptr.astype(np.uint32),
        f"{prefix}{columns}": narrowest(weights.indices),
        f"{prefix}weights": _narrowest_floats(weights.data),
    }


def _narrowest_floats(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow if np.array_equal(narrow, values) else values


def _best_first(scores: Floats) -> Ints:
    return narrowest(np.argsort(-scores, kind="stable"))
