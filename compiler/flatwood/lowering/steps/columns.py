"""Lowers the columns stage for one scorer: which inputs to read, what to refuse, and the steps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from flatwood.ir import Model, Slots
from flatwood.ir.arrays import Ints, round_down
from flatwood.ir.projection import Project
from flatwood.ir.steps import Apply, HashLookup, Layout, Lookup, Require, Step
from flatwood.lowering.steps.program import Program
from flatwood.lowering.unit import Unit
from flatwood.passes.drop_unused import steps_needed

LAYOUTS: tuple[Layout, ...] = ("dense", "sparse")
MAX_LANES = 32  # as in lookups.h
MAX_SHARED_VALUES = 16_384
WIDE_STEP = 32


@dataclass(frozen=True)
class Columns:
    """position: (slots,) which of the `n_features` features holds each slot that the scorer reads."""

    unit: Unit
    position: Ints
    n_features: int


def lower_columns(
    model: Model, wanted: Slots, dtype: DTypeLike, *, refuses: bool, spare_inputs: bool
) -> Columns:
    """
    wanted: the distinct slots that the scorer reads, ascending.
    dtype: what computed features may be rounded to.
    refuses: this scorer makes the model's checks; one of them is enough.
    spare_inputs: the scorer does not mind other inputs among its features, which saves a copy.
    """
    schema = model.schema
    screens = [
        step for step in model.columns if refuses and isinstance(step, Require) and _screens(step, model)
    ]
    others = [s for s in model.columns if not isinstance(s, Require) or (refuses and s not in screens)]
    steps = steps_needed(others, wanted, model.n_slots)

    read = np.unique(np.concatenate([wanted, *(step.reads for step in steps)]))
    read = read[read < schema.n_inputs] if (read < schema.n_inputs).any() else np.zeros(1, int)
    leading = _leading_projection(model, steps, read, wanted)
    if spare_inputs and not leading and (3 * len(read) >= schema.n_inputs or schema.n_inputs <= 16):
        read = np.arange(schema.n_inputs)

    layouts = LAYOUTS[: 1 if schema.absent is None else 2]
    programs = {layout: Program(f"{layout}_columns", model, read, steps, layout) for layout in layouts}
    features = _features_among_inputs(programs["dense"], read, wanted)
    if features is None:
        features = wanted if len(wanted) else read
    else:
        programs = {layout: program for layout, program in programs.items() if program.statements}

    unit = _reading(model, read) | _screening(screens)
    if leading:
        programs["sparse"] = rest = Program("sparse_columns", model, leading.results, steps[1:], "sparse")
        statement = rest.project(leading, 0, "float32_groups_of(rows)", "count, row, value")
        unit.constants["PROJECT_STORED(count, row, value)"] = " ".join(statement.split())
    unit.types["feature_t"] = dtype
    unit.constants |= {f"{layout.upper()}_STEPS": layout in programs for layout in LAYOUTS}
    unit.constants["N_VALUES"] = max((program.n_values for program in programs.values()), default=0)
    unit.constants["LANES"] = _lanes(steps, unit.constants["N_VALUES"])
    unit.constants["N_FEATURES"] = len(features)
    for program in programs.values():
        unit |= program.finish(features, "feature_t")
    position = np.full(model.n_slots, -1, np.int32)
    position[features] = np.arange(len(features))
    return Columns(unit, position, len(features))


def _leading_projection(model: Model, steps: Sequence[Step], read: Slots, wanted: Slots) -> Project | None:
    """The first step, if it is a projection that can take a sparse row's entries where they lie."""
    if model.schema.absent != 0 or not steps or not isinstance(first := steps[0], Project):
        return None
    others = np.concatenate([wanted, *(step.reads for step in steps[1:])])
    return first if np.array_equal(first.sources, read) and (others >= model.schema.n_inputs).all() else None


def _lanes(steps: Sequence[Step], n_values: int) -> int:
    """How many rows the steps run on at once. Wide arithmetic vectorises just as well along one row."""
    can_share = all(isinstance(step, Apply | Require | Lookup | HashLookup) for step in steps)
    is_wide = all(isinstance(step, Apply | Require) and len(step.reads) >= WIDE_STEP for step in steps)
    return MAX_LANES if can_share and not is_wide and n_values <= MAX_SHARED_VALUES else 1


def _screens(step: Require, model: Model) -> bool:
    """Whether the step refuses the same raw values in every column, so that rows can be screened whole."""
    absent = model.schema.absent
    refuses_absent = absent is not None and math.isnan(absent) and not step.allow_nan and step.only != "dense"
    inputs = np.arange(model.schema.n_inputs)
    every_input = np.array_equal(step.sources, step.inputs) and np.array_equal(
        np.unique(step.sources), inputs
    )
    return every_input and not step.unknown_category and not refuses_absent


def _features_among_inputs(dense: Program, read: Slots, wanted: Slots) -> Slots | None:
    """If dense rows need no steps, a slot for each input that is read: the wanted one that equals it."""
    places = dense.position[wanted]
    if dense.statements or len(np.unique(places)) < len(places):
        return None
    features = read.copy()
    features[places] = wanted
    return features


def _reading(model: Model, read: Slots) -> Unit:
    n_inputs = model.schema.n_inputs
    unit = Unit({"N_INPUTS": n_inputs, "N_READ": len(read), "ABSENT": float(model.schema.absent or 0)})
    if len(read) < n_inputs:
        places = np.full(read[-1] + 1, -1, np.int32)
        places[read] = np.arange(len(read))
        unit |= Unit(
            {"N_PLACES": len(places)}, {"read_inputs": read.astype(np.int32), "input_places": places}
        )
    return unit


def _screening(screens: list[Require]) -> Unit:
    unit = Unit()
    for layout in LAYOUTS:
        active: list[Require] = [step for step in screens if step.only in (None, layout)]
        limit = float(min((step.limit for step in active), default=math.inf))
        unit.constants[f"{layout.upper()}_ALLOWS_NAN"] = all(step.allow_nan for step in active)
        unit.constants[f"{layout.upper()}_LIMIT"] = limit
        unit.constants[f"{layout.upper()}_LIMIT_FLOAT"] = round_down(limit)[()]
    return unit
