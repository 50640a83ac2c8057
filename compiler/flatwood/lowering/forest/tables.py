"""Lowers a forest to the tables of the kernels that its plan names. See forest/forest.h."""

from flatwood.lowering.forest.circuit import CircuitParameters, lower_circuit
from flatwood.lowering.forest.leaves import LeafParameters
from flatwood.lowering.forest.plan import Plan
from flatwood.lowering.forest.shapes import ShapeParameters, leaf_bits
from flatwood.lowering.forest.splits import NO_RANKS, RankParameters, SplitParameters, Splits
from flatwood.lowering.forest.sweep import lower_sweep
from flatwood.lowering.forest.walk import Keys, WalkParameters, lower_walk
from flatwood.lowering.parameters import Parameters


class ForestParameters(Parameters, header="forest/forest.h"):
    """A forest as tables: those that its kernels share, and then each kernel's own."""

    circuit_min_rows: int
    circuit_min_rows_beside_sweep: int
    splits: SplitParameters
    leaves: LeafParameters
    trees: ShapeParameters
    ranks: RankParameters
    walk: WalkParameters
    circuit: CircuitParameters | None = None


def lower_tables(splits: Splits, plan: Plan) -> ForestParameters:
    """Every plan has a walk, since only that can give `apply`."""
    forest, shape = splits.forest, plan.shape
    ranks = splits.scales.lower() if plan.circuit_rows or plan.sweeps or plan.keys == Keys.RANKS else NO_RANKS
    sweep = lower_sweep(splits, plan.leaves, shape) if plan.sweeps else None
    return ForestParameters(
        circuit_min_rows=plan.circuit_rows,
        circuit_min_rows_beside_sweep=plan.circuit_rows_beside_sweep,
        splits=splits.lower(),
        leaves=plan.leaves.lower(forest, splits.position),
        trees=ShapeParameters(shape=shape, leaf_bits=leaf_bits(forest, shape)),
        ranks=ranks,
        walk=lower_walk(splits, plan.leaves, shape, plan.keys, ranks.n_scales, sweep),
        circuit=lower_circuit(splits, shape) if plan.circuit_rows else None,
    )
