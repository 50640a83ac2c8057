"""TransformedTargetRegressor, with the `inverse_transform` of each step that it may hold."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing._data import BOUNDS_THRESHOLD

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic, dispatch
from flatwood.frontends.column_types import ColumnType, precision_of
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.pipelines import steps_of
from flatwood.frontends.sklearn.release import RELEASE
from flatwood.ir import Output

_TINY = np.spacing(1.0)


@register(
    "sklearn.compose.TransformedTargetRegressor",
    kind="Wrappers",
    reads="regressor_ transformer_ _training_dim",
    ignores="check_inverse func inverse_func regressor transformer",
    count_inputs=lambda wrapper: dispatch.count_inputs(wrapper.regressor_),
)
def transformed_target(wrapper: Any, X: Columns) -> Head:
    """Convert the regressor, and undo the target's transformation. The raw scores are the regressor's."""
    inner = dispatch.convert_model(wrapper.regressor_, X)
    predicted = inner.outputs["predict"]
    with dispatch.position("transformer", wrapper):
        y = _inverse(
            wrapper.transformer_, X.with_scores(predicted.slots, ColumnType(precision_of([predicted])))
        )
    kind, is_flat = y.common_type, y.is_flat or (wrapper._training_dim == 1 and len(y.slots) == 1)
    dtype: Any = kind.fixed if kind.fixed in ("int32", "int64") and not kind.inputs else "float64"
    output = Output(y.numbers(), is_flat, dtype, kind.precision)
    return Head({"raw_scores": inner.outputs["raw_scores"], "predict": output}, inner.raw)


def _inverse(step: Any, y: Columns) -> Columns:
    from flatwood.frontends.tracing import trace_function

    if not type(step).inverse_transform.__module__.startswith("sklearn."):
        return trace_function(step.inverse_transform, y)
    dispatch.admit(step, "step")
    name = next((cls.__name__ for cls in type(step).__mro__ if cls.__name__ in _INVERSES), None)
    if name is None:
        raise UnsupportedModelError(
            f"the inverse of {type(step).__name__} is not supported; use func and inverse_func, "
            f"or one of {', '.join(_INVERSES)}"
        )
    if name == "FunctionTransformer" and step.inverse_func is not None:
        return trace_function(step.inverse_func, y, step.inv_kw_args)
    return _INVERSES[name](step, y)


def _pipeline(pipeline: Any, y: Columns) -> Columns:
    for _, step in reversed(steps_of(pipeline)):
        y = _inverse(step, y)
    return y


def _unscaled(y: Columns, scale: Any, centre: Any, casts: bool = False) -> Columns:
    """Multiply and add in place, where there is something to. `casts`: the constants take the type of `y`."""
    slots = y.slots
    for operation, constants in ("multiply", scale), ("add", centre):
        if constants is not None:
            numbers = np.asarray(constants, np.float64)
            slots = y.builder.apply(operation, slots, numbers, precision=y.precision, round_constants=casts)
    return replace(y, slots=slots)


def _standard(scaler: Any, y: Columns) -> Columns:
    scale, centre = scaler.scale_ if scaler.with_std else None, scaler.mean_ if scaler.with_mean else None
    return _unscaled(y, scale, centre, casts=RELEASE >= (1, 8))


def _min_max(scaler: Any, y: Columns) -> Columns:
    y -= scaler.min_
    y /= scaler.scale_
    return y


def _power(step: Any, y: Columns) -> Columns:
    y = _standard(step._scaler, y) if step.standardize else y
    undo = _box_cox if step.method == "box-cox" else _yeo_johnson
    return _stored(arithmetic.join([undo(y[:, at], each) for at, each in enumerate(step.lambdas_)]), y)


def _box_cox(y: Any, power: Any) -> Any:
    return np.exp(np.log1p(y * power) / power if power else y)


def _yeo_johnson(y: Any, power: Any) -> Any:
    upper = np.exp(y) if abs(power) < _TINY else np.power(y * power + 1, 1 / power)
    lower = np.power(-(2 - power) * y + 1, 1 / (2 - power)) if abs(power - 2) > _TINY else np.exp(-y)
    return np.where(y >= 0, upper - 1, 1 - lower)


def _quantile(step: Any, y: Columns) -> Columns:
    is_normal, knots = step.output_distribution == "normal", step.quantiles_.T
    shares: Any = arithmetic.apply("normal_share", y.astype(np.float64)) if is_normal else y
    references = np.tile(step.references_, (len(knots), 1))
    found = y.with_values(y.builder.interpolate(shares.slots, references, knots), ColumnType(None))
    if is_normal:
        found = np.where(shares + BOUNDS_THRESHOLD > 1, knots[:, -1], found)  # type: ignore[assignment]
        found = np.where(shares - BOUNDS_THRESHOLD < 0, knots[:, 0], found)  # type: ignore[assignment]
    return _stored(found, y)


def _stored(new: Columns, old: Columns) -> Columns:
    """Return new values in the array that held the old ones."""
    return replace(old, slots=old.builder.apply("copy", new.slots, precision=old.precision))


_INVERSES: dict[str, Callable[[Any, Columns], Columns]] = {
    "FunctionTransformer": lambda _, y: y,
    "MaxAbsScaler": lambda scaler, y: _unscaled(y, scaler.scale_, None),
    "MinMaxScaler": _min_max,
    "Pipeline": _pipeline,
    "PowerTransformer": _power,
    "QuantileTransformer": _quantile,
    "RobustScaler": lambda scaler, y: _unscaled(y, scaler.scale_, scaler.center_),
    "StandardScaler": _standard,
}
