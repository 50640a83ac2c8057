"""Lowers the features that the head or an output reads to steps/carry.h, which makes scores of them."""

import numpy as np

from flatwood.ir import Model, Slots
from flatwood.lowering.kernel import Kernel
from flatwood.lowering.parameters import Parameters, Table
from flatwood.lowering.steps.columns import Placement, lower_columns


class CarryParameters(Parameters, header="steps/carry.h"):
    """Which feature becomes each score."""

    carried_features: Table


def lower_carry(model: Model, carried: Slots, placement: Placement) -> Kernel:
    """`carried` are distinct and ascending."""
    columns, position = lower_columns(model, carried, np.float64, placement, spare_inputs=False, by_row=True)
    cycles = 10 + columns.n_values + len(carried)
    return Kernel(columns, CarryParameters(carried_features=position[carried]), "steps", cycles, 256)
