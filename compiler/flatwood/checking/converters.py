"""Holds the converter of each of a user's steps to that step's own `transform`.

The check of the whole model cannot do this alone: trees hide a small error in a feature from most rows,
and its rows do not aim at what a converter left out. So each step gets rows of its own, made from the
values that it holds, and must give the very same features, but for the stated bounds.
"""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.boundary import MAX_CELLS
from flatwood.checking.rows.given import Answered
from flatwood.checking.tolerance.intervals import Intervals
from flatwood.errors import MismatchError
from flatwood.frontends.conversion.categories import UNKNOWN
from flatwood.frontends.imported import CustomStep, Imported, on_one_thread
from flatwood.ir import Evaluation, Group, Model
from flatwood.ir.arrays import Floats, to_float32
from flatwood.ir.model import Scorer
from flatwood.ir.steps import Apply, Step, is_slots

MAX_ROWS = 512
# How deep in a step's attributes, and how many of each container's items, are searched for values.
MAX_DEPTH, MAX_ITEMS = 3, 4096
TYPE_ADVICE = (
    "; it is right in float64, so make it round as `transform` does: call X.astype(float) if that converts "
    "to float64, or X.to_numpy() if it makes an array, and give each constant the same type in both"
)


def check_custom_steps(imported: Imported) -> None:
    """Raise MismatchError at the first row on which a step and its converter differ."""
    model = imported.model
    for step in imported.custom_steps:
        rng, texts = np.random.default_rng(0), [each for each in _held(step.step) if isinstance(each, str)]
        known = {at: [*labels] for at in step.coded if (labels := _vocabulary(model, step, at))}
        odd = {at: [*labels, *texts, "never seen"] for at, labels in known.items()}
        numbers = _draw(model, step, rng)
        # A step may refuse any kind of odd value, so each kind has a batch of its own.
        batches = [(numbers, known), *([(numbers, odd)] if known else [])]
        batches.append((np.where(rng.random(numbers.shape) < 0.2, np.inf, numbers), known))
        with_nan = {at: [*labels, np.nan] for at, labels in known.items()}
        batches.append((np.where(rng.random(numbers.shape) < 0.2, np.nan, numbers), with_nan))
        for (form, passed), (values, labels) in product(_forms(model, step), batches):
            drawn = {at: rng.choice(np.array(each, object), len(values)) for at, each in labels.items()}
            _compare(model, step, [drawn.get(at, column) for at, column in enumerate(values.T)], form, passed)


def is_answered(rows: Answered) -> bool:
    """Return whether the scores are finite. A user's model may score NaN where `linear` refuses."""
    return bool(np.isfinite(rows.expected["raw_scores"]).all())


@contextmanager
def blaming(classes: Sequence[str]) -> Iterator[None]:
    """Point to the converters of these classes, if any, when the whole model fails its check."""
    try:
        yield
    except MismatchError as error:
        if not classes:
            raise
        raise MismatchError(
            f"{error}\nlook first at the converter of {' and '.join(dict.fromkeys(classes))}: it must give "
            "the same values in the same types, and call X.validate() if its class refuses NaN or infinity"
        ) from error.__cause__


def _forms(model: Model, step: CustomStep) -> Iterator[tuple[str, Collection[Group]]]:
    """Yield each mix of float types in the model's input, as the precision groups that then pass."""
    groups = {*model.precision_groups, *(group for each in step.precisions for group in each or ())}
    yield "float64 input", ()
    if groups:
        yield "float32 input", groups
    # Input on which the groups that share a bit disagree is refused.
    if step.names and groups and not any(group.parts for group in groups):
        for parity in range(2):
            narrow = set(step.origins[parity::2].tolist())
            yield (
                "a table of float32 and float64",
                {each for each in groups if narrow.issuperset(each.columns)},
            )


def _compare(
    model: Model, step: CustomStep, columns: list[NDArray[Any]], form: str, passed: Collection[Group]
) -> None:
    n_rows = len(columns[0])
    evaluation = Evaluation(model, np.zeros((n_rows, model.schema.n_inputs)), passed=passed)
    given: dict[int, NDArray[Any]] = {}  # by slot, since a step may be given one column twice
    for at, (slot, column) in enumerate(zip(step.inputs.tolist(), columns, strict=True)):
        if column.dtype != object and evaluation.is_float32(step.precisions[at]):
            column = to_float32(column).astype(np.float32)
        evaluation.values[:, slot] = _encoded(model, step, at, given.setdefault(slot, column))
    X = _container([given[slot] for slot in step.inputs.tolist()], step.names)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            answer = on_one_thread(step.step.transform, X)
    except Exception:  # whether the model refuses such rows too is for the check of the whole
        return

    name, expected = (
        type(step.step).__name__,
        np.asarray(answer.toarray() if hasattr(answer, "toarray") else answer),
    )
    expected = expected.reshape(len(expected), -1)
    if expected.shape != (n_rows, len(step.results)):
        raise MismatchError(
            f"the converter of {name} gives {len(step.results)} columns, but its `transform` gives "
            f"the shape {np.shape(answer)} for {n_rows} rows"
        )
    intervals = Intervals(evaluation, list(_steps_of(model, step)))
    source = {slot: at for at, slot in enumerate(step.inputs.tolist())}
    for at, slot in enumerate(step.results.tolist()):
        wanted, got = _encoded(model, step, source.get(slot), expected[:, at]), evaluation.values[:, slot]
        is_right = (wanted == got) | (
            (intervals.low[:, slot] <= wanted) & (wanted <= intervals.high[:, slot])
        )
        for row in np.flatnonzero(~is_right & ~(np.isnan(wanted) & np.isnan(got)))[:1].tolist():
            cells = [given[each].item(row) for each in step.inputs.tolist()]
            shown = dict(zip(step.names, cells, strict=True)) if step.names else cells
            raise MismatchError(
                f"the converter of {name} differs from its `transform` in result column {at} ({form}): "
                f"expected {expected.item(row, at)!r}, got {got.item(row)!r}{TYPE_ADVICE if passed else ''}\n"
                f"the step's row is {shown!r:.400}"
            )


def _steps_of(model: Model, step: CustomStep) -> Iterator[Step | Scorer]:
    """Yield the IR's steps that lead from the custom step's inputs to its results."""
    is_known = np.zeros(model.n_slots, bool)
    is_known[step.inputs] = True
    for part in takewhile(lambda _: not is_known[step.results].all(), model.parts):
        if is_known[part.reads].all() and not is_known[part.results].all():
            is_known[part.results] = True
            yield part


def _vocabulary(model: Model, step: CustomStep, at: int | None) -> Sequence[Any] | None:
    """Return the labels whose codes one of the step's columns holds, if it holds any."""
    rule = None if at is None else model.schema.categories.get(int(step.origins[at]))
    return rule.values if rule and rule.kind == "labelled" and at in step.coded else None


def _encoded(model: Model, step: CustomStep, at: int | None, column: NDArray[Any]) -> Floats:
    """Return the numbers in the slot of a column that is, or is a copy of, the step's input `at`."""
    if (known := _vocabulary(model, step, at)) is not None:
        codes = {label: code for code, label in enumerate(known)}
        return np.array([codes.get(each, UNKNOWN) if each == each else np.nan for each in column], float)
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError):  # texts, which no computed slot equals
        return np.full(len(column), -np.finfo(float).max)


def _container(columns: list[NDArray[Any]], names: list[str] | None) -> Any:
    if names is None:
        return np.column_stack(columns)
    import pandas as pd

    series = (pd.Series(column, dtype=column.dtype) for column in columns)
    return pd.concat(series, axis=1, keys=names)


def _draw(model: Model, step: CustomStep, rng: np.random.Generator) -> Floats:
    """Return values of every size, and those on and around the numbers in the step and in its IR."""
    shape = max(min(MAX_ROWS, MAX_CELLS // model.n_slots), 2), len(step.inputs)
    values: Floats = rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 10, shape)
    values = np.where(rng.random(shape) < 0.25, rng.integers(-3, 13, shape), values)

    parts = (each for each in _steps_of(model, step) if isinstance(each, Apply))
    constants = [operand for part in parts for operand in part.operands if not is_slots(operand)]
    held = [each for each in _held(step.step) if not isinstance(each, str)]
    if known := [array[np.isfinite(array)] for array in (*held, *constants) if np.isfinite(array).any()]:
        near = rng.choice(np.concatenate(known), shape)
        if aligned := [array for array in known if len(array) == shape[1]]:  # a value for each column
            near[::2] = rng.choice(np.array(aligned), len(near[::2]))
        factors = rng.choice([1, 1, 1 - 1e-7, 1 + 1e-7, 0.5, 2], shape)
        values = np.where(rng.random(shape) < 0.5, near * factors, values)
    return values


def _held(value: Any, depth: int = MAX_DEPTH) -> Iterator[str | Floats]:
    """Yield the texts, and the arrays of numbers, in an object's attributes."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, int | float | np.number | np.ndarray) and np.asarray(value).dtype.kind in "iuf":
        yield np.ravel(value)[:MAX_ITEMS].astype(np.float64)
    elif depth:
        if hasattr(value, "index") and hasattr(value, "to_numpy"):  # a pandas Series or table
            items = [*value.index[:MAX_ITEMS], value.to_numpy()]
        elif isinstance(value, Mapping):
            items = [*value, *value.values()]
        else:
            is_list = isinstance(value, list | tuple | set | frozenset | np.ndarray)
            items = list(np.ravel(value) if isinstance(value, np.ndarray) else value) if is_list else []
            items = items or list(getattr(value, "__dict__", {}).values())
        for item in items[:MAX_ITEMS]:
            yield from _held(item, depth - 1)
