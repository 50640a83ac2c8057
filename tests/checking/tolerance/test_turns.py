"""An interval's image holds all that a step gives inside it, also where the step turns or jumps."""

import numpy as np
import pytest

from flatwood.checking.tolerance.intervals import Intervals
from flatwood.ir import Builder, Evaluation
from flatwood.ir.stairs import Stairs
from tests.support.random_models import finish


def one_hot_bins(builder, x):
    bins = builder.staircase(x, [Stairs(np.append(-np.inf, np.arange(-8, 8, 0.5)), np.arange(33.0))])
    return builder.lookup(bins, [{16.0: 1.0}], default=0.0, missing=0.0)


STEPS = {
    **{name: lambda builder, x, name=name: builder.apply(name, x) for name in ("sin", "cos", "tan", "cosh")},
    "remainder": lambda builder, x: builder.apply("remainder", x, 2.5),
    "inverse": lambda builder, x: builder.apply("divide", 1.0, x),
    "square": lambda builder, x: builder.apply("power", x, 2.0),
    "angle": lambda builder, x: builder.apply("arctan2", x, -1.0),
    "bins": one_hot_bins,
}


@pytest.mark.parametrize("name", STEPS)
def test_the_image_holds_every_result(name):
    builder = Builder(2)
    # The first input, give or take about 1: the bound of a sum in which the second cancels.
    x = builder.project(builder.inputs[[1, 1, 0]], np.array([[1.0], [-1.0], [1.0]]))
    result = STEPS[name](builder, x)
    model = finish(builder, builder.linear(result, np.ones((1, 1)), np.zeros(1)))
    rows = np.column_stack([np.arange(-5, 5, 0.25) + 0.125, np.full(40, 5e14)])
    intervals = Intervals(Evaluation(model, rows))
    assert (intervals.radius(x) > 0.9).all()

    for shift in np.linspace(-0.9, 0.9, 37):
        found = Evaluation(model, rows * [1, 0] + [shift, 0]).run(model.columns).read(result)
        assert ((intervals.low[:, result] <= found) & (found <= intervals.high[:, result])).all(), shift
