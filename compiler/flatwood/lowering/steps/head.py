"""Lowers the head: one program for each output, from the scorers' results side by side."""

import numpy as np

from flatwood.ir import Model
from flatwood.ir.model import OUTPUT_NAMES
from flatwood.lowering.steps.program import Program
from flatwood.lowering.unit import Unit
from flatwood.passes.drop_unused import steps_needed
from flatwood_runtime.native import OUTPUTS


def count_leaf_numbers(model: Model) -> int:
    """The width of `apply`, which only a model that is one forest offers."""
    return model.forests[0].n_trees if len(model.forests) == len(model.scorers) == 1 else 0


def lower_head(model: Model) -> Unit:
    scores = np.concatenate([scorer.results for scorer in model.scorers])
    widths = [len(model.outputs[name].slots) if name in model.outputs else 0 for name in OUTPUT_NAMES]
    unit = Unit(
        {"N_SCORES": len(scores), "N_LEAF_NUMBERS": count_leaf_numbers(model), "N_HEAD_VALUES": 0},
        {"output_widths": np.array([*widths, count_leaf_numbers(model)], np.int64)},
    )
    heads = []
    for name, output in model.outputs.items():
        steps = steps_needed(model.head, output.slots, model.n_slots)
        program = Program(f"head_{name}", model, scores, steps, "dense")
        unit |= program.finish(output.slots, "double")
        unit.constants["N_HEAD_VALUES"] = max(unit.constants["N_HEAD_VALUES"], program.n_values)
        heads.append(f"DO(FLATWOOD_{name.upper()}, {program.name}, {len(output.slots)})")
    unit.constants["EACH_HEAD(DO)"] = " ".join(heads)
    whole = [name for name, output in model.outputs.items() if output.labels or "int" in output.dtype]
    unit.constants["WHOLE_OUTPUTS"] = sum(1 << OUTPUTS.index(name) for name in (*whole, "apply"))
    return unit
