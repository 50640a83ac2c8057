"""IR to IR: each pass keeps every answer, and each result is validated as it is built."""

from flatwood.ir import Model
from flatwood.passes.drop_unused import drop_unused
from flatwood.passes.fold_one_hot import fold_one_hot
from flatwood.passes.fuse_lookups import fuse_lookups
from flatwood.passes.merge_scorers import merge_scorers
from flatwood.passes.move_thresholds import move_thresholds
from flatwood.passes.number_categories import number_categories
from flatwood.passes.unchain_linear import unchain_linear
from flatwood.passes.unpack_linear import unpack_linear
from flatwood.passes.widen_steps import widen_steps

PASSES = (
    drop_unused,
    unchain_linear,
    unpack_linear,
    merge_scorers,
    fuse_lookups,
    move_thresholds,
    fold_one_hot,
    number_categories,
    drop_unused,
    widen_steps,
)


def optimise(model: Model) -> Model:
    """The model in the form that the lowerings take."""
    for run_pass in PASSES:
        model = run_pass(model)
    return model
