"""Drops the results of steps that nothing reads."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flatwood.ir import Linear, Model, Slots
from flatwood.ir.steps import Require, Step


def drop_unused(model: Model) -> Model:
    """The model with only the steps that lead to an answer or a refusal."""
    wanted = np.concatenate([model.answers, *(scorer.reads for scorer in model.scorers)])
    if model.encoded is not None:  # their number is part of the model's interface
        wanted = np.append(wanted, model.encoded)
    head = steps_needed(model.head, wanted, model.n_slots)
    wanted = np.concatenate([wanted, *(step.reads for step in head)])
    return replace(model, columns=steps_needed(model.columns, wanted, model.n_slots), head=head)


def unused_inputs(model: Model) -> Slots:
    """The input columns that no answer depends on. The model may still refuse a value in one."""
    wanted = [s.features[s.weights.any(axis=1)] if isinstance(s, Linear) else s.reads for s in model.scorers]
    wanted.append(model.answers)
    steps = [step for step in (*model.columns, *model.head) if not isinstance(step, Require)]
    reads = [step.reads for step in steps_needed(steps, np.concatenate(wanted), model.n_slots)]
    return np.setdiff1d(np.arange(model.schema.n_inputs), np.concatenate([*wanted, *reads]))


def steps_needed(steps: Sequence[Step], wanted: Slots, n_slots: int) -> tuple[Step, ...]:
    """The parts of `steps` that lead to the `wanted` slots, or that can refuse a row."""
    is_read = np.zeros(n_slots, bool)
    is_read[wanted] = True
    kept = []
    for step in reversed(steps):
        used = is_read[step.results]
        if used.any() or isinstance(step, Require):
            kept.append(step if used.all() else step.keep(used))
            is_read[kept[-1].reads] = True
    return tuple(reversed(kept))
