"""Trees and bins behind a function of one value take the source's own branch, to the last bit."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from flatwood.frontends import import_model
from flatwood.ir import Builder, Group, Tree, interpret
from flatwood.ir.lineage import float_at, rank_of
from flatwood.ir.steps import INEXACT_OPERATIONS, OPERATIONS, Apply, Interpolate
from flatwood.passes import optimise
from tests.support.random_models import finish
from tests.support.stock_steps import PIPELINES

pytestmark = pytest.mark.filterwarnings("ignore")

# Each is written once, for NumPy and for the builder.
FUNCTIONS = {
    "log": lambda f, x: f("log", x),
    "scaled": lambda f, x: f("divide", f("subtract", f("log1p", x), 0.3), 1.7),
    "falling": lambda f, x: f("exp", f("multiply", x, -0.5)),
    "signed": lambda f, x: f("multiply", f("sign", x), f("log1p", f("absolute", x))),
    "two turns": lambda f, x: f("absolute", f("log", f("multiply", x, x))),
    "pole": lambda f, x: f("divide", 1.0, f("log10", x)),
    "narrow domain": lambda f, x: f("arcsin", f("subtract", x, 2.0)),
    "sum": lambda f, x: f("add", f("tanh", x), f("cbrt", x)),
}


def in_numpy(name, *operands):
    return getattr(np, name)(*operands)


def runs_functions(model):
    costly = (isinstance(s, Apply) and s.operation in INEXACT_OPERATIONS for s in model.columns)
    return any(costly) or any(isinstance(step, Interpolate) for step in model.columns)


def counting_stumps(function, thresholds, compare=np.float64, limit=np.inf):
    """Counts the thresholds that the function exceeds. NaN counts as exceeding every other one."""
    builder = Builder(1)
    apply = partial(builder.apply, precision=frozenset({Group((0,))}), round_constants=True)
    feature = function(apply, builder.inputs)
    builder.require(feature, builder.inputs, allow_nan=np.isinf(limit), limit=limit)
    trees = [
        Tree(
            left=np.array([1, -1, -1]),
            right=np.array([2, -1, -1]),
            feature=np.zeros(3, int),
            threshold=np.array([threshold, 0, 0], compare),
            nan_right=np.full(3, number % 2 == 1),
            value=np.array([0.0, 0, 1]),
        )
        for number, threshold in enumerate(thresholds)
    ]
    return optimise(finish(builder, builder.forest(feature, trees, np.zeros(1), compare)))


@pytest.mark.parametrize("compare", [np.float32, np.float64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_thresholds_that_are_transformed_values_hold(name, dtype, compare):
    function, seen = FUNCTIONS[name], np.random.default_rng(0).normal(1, 2, 60).astype(dtype)
    thresholds = function(in_numpy, seen).astype(compare)
    thresholds = thresholds[np.isfinite(thresholds)]
    model = counting_stumps(function, thresholds, compare)
    assert not runs_functions(model)

    near = float_at((rank_of(seen)[:, None] + np.arange(-40, 41)).ravel(), seen.dtype)
    x = np.append(near, np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -1, 3, 1e30, -1e-40], dtype))
    values = function(in_numpy, x).astype(compare)
    expected = np.where(np.isnan(values), len(thresholds) // 2, (values[:, None] > thresholds).sum(axis=1))
    assert_array_equal(interpret(model, x[:, None])["predict"].ravel(), expected)


@pytest.mark.parametrize("test", ["greater", "greater_equal", "equal"])
def test_a_comparison_with_a_transformed_value_holds(test):
    builder, seen = Builder(1), np.random.default_rng(0).uniform(1, 9, 30).astype(np.float32)
    logs = builder.apply("log", builder.inputs, precision=frozenset({Group((0,))}))
    flags = builder.apply(test, logs, np.log(seen))
    model = optimise(finish(builder, builder.linear(flags, np.eye(30), np.zeros(30))))
    assert not runs_functions(model)
    expected = getattr(np, test)(np.log(seen)[:, None], np.log(seen))
    assert_array_equal(interpret(model, seen[:, None])["raw_scores"], expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_curve_s_jumps_hold_even_if_the_function_is_off(dtype, monkeypatch):
    builder, seen = Builder(1), np.arange(2, 40, dtype=dtype)
    logs = builder.apply("log", builder.inputs, precision=frozenset({Group((0,))}))
    curve = np.log(seen[::2]).repeat(2), np.arange(38.0)
    model = optimise(
        finish(builder, builder.linear(builder.interpolate(logs, *curve), np.eye(1), np.zeros(1)))
    )
    monkeypatch.setitem(OPERATIONS, "log", (1, lambda x: np.log(x) * (1 - np.finfo(dtype).eps)))
    found = interpret(model, seen[:, None])["raw_scores"].ravel()
    np.testing.assert_allclose(found, np.interp(np.log(seen), *curve), atol=1e-4)


def test_the_same_values_are_refused():
    model = counting_stumps(FUNCTIONS["log"], [0.5], limit=3.0)
    assert not runs_functions(model)
    assert interpret(model, np.array([[20.0], [0.05]]))["predict"].ravel().tolist() == [1, 0]
    for value in -1, 0, 0.049, 20.1, np.nan:
        with pytest.raises(ValueError, match="refuses"):
            interpret(model, np.array([[value]], float))


@pytest.mark.parametrize(
    "function",
    [
        lambda f, x: f("sin", x),
        lambda f, x: f("subtract", f("log", x), f("multiply", x, 0.1)),
        lambda f, x: f("multiply", x, f("exp", f("multiply", x, -1.0))),
        lambda f, x: f("power", -2.0, x),
    ],
)
def test_a_function_that_may_turn_anywhere_still_runs(function):
    assert runs_functions(counting_stumps(function, [0.2]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "name",
    ["yeo-johnson-xgboost", "yeo-johnson-float32", "box-cox", "quantiles-float32", "quantiles-normal"],
)
def test_training_rows_take_the_library_s_branches(name, dtype):
    estimator, X = PIPELINES[name]()
    model = optimise(import_model(estimator).model)
    assert not runs_functions(model)
    assert_array_equal(interpret(model, X.astype(dtype))["predict"], estimator.predict(X.astype(dtype)))


@pytest.mark.filterwarnings("error")
def test_the_greatest_limit_of_a_check_gives_no_warning():
    assert not runs_functions(counting_stumps(FUNCTIONS["log"], [0.5], limit=np.finfo(float).max))
