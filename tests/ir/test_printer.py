"""Any model prints, briefly."""

import numpy as np
import pytest

from flatwood.frontends import import_model
from flatwood.ir import Builder
from flatwood.ir.links import sigmoid
from flatwood.ir.printer import format_model
from flatwood.passes import optimise
from tests.support import booster_models, sklearn_models
from tests.support.random_models import finish, random_forest


def test_a_model_prints_stage_by_stage():
    builder = Builder(2)
    centred = builder.apply("subtract", builder.inputs, np.array([1.0, 2.5]))
    model = finish(builder, sigmoid(builder, builder.linear(centred, np.array([[3.0], [-4]]), np.ones(1))))
    assert format_model(model).splitlines()[1:] == [
        "inputs:",
        "  %0..1 = schema()",
        "columns:",
        "  %2..3 = subtract(%0..1, [1.0, 2.5])",
        "scorers:",
        "  %4 = linear(%2..3, weights=[3.0, -4.0], intercept=1.0)",
        "head:",
        "  %5 = multiply(%4, -1.0)",
        "  %6 = exp(%5)",
        "  %7 = add(%6, 1.0)",
        "  %8 = divide(1.0, %7)",
        "outputs:",
        "  raw_scores(%8, flat=False)",
        "  predict(%8, flat=False)",
    ]


def test_a_large_forest_is_cut_short_and_says_so():
    model, _ = random_forest(0, n_trees=200, n_leaves=100)
    printed = format_model(model)
    assert len(printed.splitlines()) < 200
    assert f"... 200 trees and {model.forests[0].n_nodes:,} nodes in all" in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "models", [sklearn_models.MODELS, booster_models.MODELS], ids=["sklearn", "boosters"]
)
def test_every_example_model_prints_each_of_its_outputs(models):
    for name, fit in models.items():
        model = optimise(import_model(fit()[0]).model)
        lines = format_model(model).splitlines()
        assert [line.split("(")[0].strip() for line in lines[-len(model.outputs) :]] == [*model.outputs], name
        assert " object at 0x" not in "".join(lines), name
