"""Lowers a forest to the tables of the kernels that its plan names. See forest/forest.h."""

from flatwood.lowering.forest.circuit import CircuitParameters, lower_circuit
from flatwood.lowering.forest.leaves import LeafParameters
from flatwood.lowering.forest.plan import Plan
from flatwood.lowering.forest.shapes import ShapeParameters, leaf_bits
from flatwood.lowering.forest.splits import NO_RANKS, RankParameters, SplitParameters, Splits
from flatwood.lowering.forest.walk import Keys, WalkParameters, lower_walk
from flatwood.lowering.parameters import ByIsa, Parameters


class ForestParameters(Parameters, header="forest/forest.h"):
    """A forest as tables: those that its kernels share, and then each kernel's own."""

    circuit_min_rows: ByIsa[int]
    splits: SplitParameters
    leaves: LeafParameters
    trees: ShapeParameters
    ranks: RankParameters
    walk: WalkParameters
    circuit: CircuitParameters | None = None


def lower_tables(splits: Splits, plan: Plan) -> ForestParameters:
    """Every plan has a walk, since only that can give `apply`."""
    forest, shape, has_circuit = splits.forest, plan.shape, any(plan.circuit_rows)
    ranks = splits.scales.lower() if has_circuit or any(plan.sweeps) or plan.keys == Keys.RANKS else NO_RANKS
    return ForestParameters(
        circuit_min_rows=plan.circuit_rows,
        splits=splits.lower(),
        leaves=plan.leaves.lower(forest, splits.position),
        trees=ShapeParameters(shape=shape, leaf_bits=leaf_bits(forest, shape)),
        ranks=ranks,
        walk=lower_walk(splits, plan.leaves, shape, plan.keys, ranks.n_scales, plan.sweeps),
        circuit=lower_circuit(splits, shape) if has_circuit else None,
    )
