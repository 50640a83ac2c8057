"""Lowers the head: one program for each output, from the scorers' results side by side."""

import numpy as np

from flatwood.ir import Model
from flatwood.ir.model import OUTPUT_NAMES
from flatwood.lowering.parameters import Code, Parameters, Table
from flatwood.lowering.steps.program import Program
from flatwood.passes.drop_unused import steps_needed
from flatwood_runtime.native import OUTPUTS


class HeadParameters(Parameters, header="api/chunks.h"):
    """The outputs, and their programs."""

    n_scores: int
    n_leaf_numbers: int
    n_head_values: int
    whole_outputs: int
    each_head: Code
    output_widths: Table


def lower_head(model: Model) -> HeadParameters:
    """Each output's program runs only the steps that it needs."""
    scores = np.concatenate([scorer.results for scorer in model.scorers])
    codes, listed, n_values = [], [], 0
    for name, output in model.outputs.items():
        steps = steps_needed(model.head, output.slots, model.n_slots)
        program = Program(f"head_{name}", model, scores, steps, "dense")
        codes.append(program.finish(output.slots, "double"))
        listed.append(f"DO(FLATWOOD_{name.upper()}, {program.name}, {len(output.slots)})")
        n_values = max(n_values, program.n_values)
    each_head = Code(
        "\n\n".join([*(code.text for code in codes), f"#define EACH_HEAD(DO) {' '.join(listed)}"]),
        {name: table for code in codes for name, table in code.tables.items()},
    )
    widths = [len(model.outputs[name].slots) if name in model.outputs else 0 for name in OUTPUT_NAMES]
    whole = [name for name, output in model.outputs.items() if output.labels or "int" in output.dtype]
    # Only a model that is one forest offers `apply`.
    n_leaf_numbers = model.forests[0].n_trees if len(model.forests) == len(model.scorers) == 1 else 0
    return HeadParameters(
        n_scores=len(scores),
        n_leaf_numbers=n_leaf_numbers,
        n_head_values=n_values,
        whole_outputs=sum(1 << OUTPUTS.index(name) for name in (*whole, "apply")),
        each_head=each_head,
        output_widths=np.array([*widths, n_leaf_numbers], np.int64),
    )
