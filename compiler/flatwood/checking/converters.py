"""Holds the converter or the trace of each of a user's steps to that step's own `transform`.

The check of the whole model cannot do this alone: trees hide a small error in a feature from most rows,
and its rows do not aim at what a converter left out. So each step gets rows of its own, made from the
values that it holds, and must give the very same features, but for the stated bounds.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from functools import partial
from itertools import product
from numbers import Real
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.boundary import MAX_CELLS
from flatwood.checking.rows.dates import boundary_dates
from flatwood.checking.rows.derived import StepTexts
from flatwood.checking.rows.given import Answered
from flatwood.checking.tolerance.intervals import Intervals
from flatwood.errors import MismatchError
from flatwood.frontends.conversion.categories import UNKNOWN
from flatwood.frontends.dates import has_zone, holds_spans
from flatwood.frontends.decoding import spellings_of
from flatwood.frontends.examples import FAILED
from flatwood.frontends.imported import CustomStep, Imported, on_one_thread
from flatwood.frontends.matrix import Matrix
from flatwood.ir import Categories, Evaluation, Group, Model
from flatwood.ir.arrays import Floats, to_float32
from flatwood.ir.model import Scorer
from flatwood.ir.steps import Apply, Lookup, Require, Step, is_slots
from flatwood_runtime.categories import is_missing
from flatwood_runtime.spellings import Vocabulary

MAX_ROWS, SINGLE_ROWS = 512, 2
# Products of a few such integers stay exact in float64.
LARGEST_INTEGER = 1000
# How deep in a step's attributes, and how many of each container's items, are searched for values.
MAX_DEPTH, MAX_ITEMS = 3, 4096
TRACE_ADVICE = (
    "; its results depend on more than each row's values, such as their types, the other rows or chance, "
    "so convert the columns with astype(float) first, or give it a converter (docs/converters.md)"
)
TYPE_ADVICE = (
    "; it is right in float64, so make it round as `transform` does: call X.astype(float) if that converts "
    "to float64, or X.to_numpy() if it makes an array, and give each constant the same type in both"
)


class Form(NamedTuple):
    """A mix of types in the model's input, with the precision groups that then pass."""

    name: str
    passed: Collection[Group] = ()
    has_integers: bool = False


def check_custom_steps(imported: Imported) -> None:
    """Raise MismatchError at the first row on which a step and its converter or its trace differ."""
    model = imported.model
    for step in imported.custom_steps:
        rng, texts = np.random.default_rng(0), [each for each in _held(step.step) if isinstance(each, str)]
        numbers, given = _draw(model, step, rng), step.given
        vocabularies = enumerate(_vocabularies(model, given))
        known = {at: [*labels] or ["text"] for at, labels in vocabularies if labels is not None}
        known |= StepTexts(model, step).pools(rng)
        is_open = {at: _is_open(given, at) for at in known}
        odd = {at: [*labels, *[*texts, "never seen"] * is_open[at]] for at, labels in known.items()}
        # A step may refuse any kind of odd value, so each kind has a batch of its own.
        batches = [(numbers, known), *([(numbers, odd)] if known else [])]
        batches.append((np.where(rng.random(numbers.shape) < 0.2, np.inf, numbers), known))
        with_nan = {at: [*labels, np.nan] for at, labels in known.items()}
        batches.append((np.where(rng.random(numbers.shape) < 0.2, np.nan, numbers), with_nan))
        for form, (values, labels) in product(_forms(model, step), batches):
            if form.has_integers and values is not numbers:
                continue
            drawn = {at: rng.choice(np.fromiter(each, object), len(values)) for at, each in labels.items()}
            drawn = _dates(model, given, values, rng) | drawn
            columns = [drawn.get(at, column) for at, column in enumerate(values.T)]
            _compare(model, step, columns, form)
            for row in range(SINGLE_ROWS if step.is_traced and not form.passed else 0):
                _compare(model, step, [each[row : row + 1] for each in columns], Form("a row alone"))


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


def _forms(model: Model, step: CustomStep) -> Iterator[Form]:
    own = (step.given.take([at]).common_type.precision for at in range(len(step.given.slots)))
    groups = {*model.precision_groups, *(group for each in own for group in each or ())}
    yield Form("float64 input")
    if step.is_traced and step.given.common_type.inputs:
        yield Form("integer input", {each for each in groups if "float32" not in each.test}, True)
    if not (groups and step.checks_float32):
        return
    yield Form("float32 input", groups)
    # Input on which the groups that share a bit disagree is refused.
    if step.is_table and not any(group.parts for group in groups):
        for parity in range(2):
            narrow = set(step.given.origins[parity::2].tolist())
            passed = {each for each in groups if narrow.issuperset(each.columns)}
            yield Form("a table of float32 and float64", passed)


def _compare(model: Model, step: CustomStep, columns: list[NDArray[Any]], form: Form) -> None:
    n_rows, inputs, results = len(columns[0]), step.given.slots.tolist(), step.result.slots.tolist()
    evaluation = Evaluation(model, np.zeros((n_rows, model.schema.n_inputs)), passed=form.passed)
    given: dict[int, NDArray[Any]] = {}  # by slot, since a step may be given one column twice
    for at, (slot, labels) in enumerate(zip(inputs, _vocabularies(model, step.given), strict=True)):
        column = given.setdefault(slot, _typed(step.given.take([at]), columns[at], form, evaluation))
        evaluation.values[:, slot] = _encoded(labels, column)
    derived = StepTexts(model, step).derive([given[slot] for slot in inputs])
    is_refused = np.zeros(n_rows, bool)
    for slot, each in derived.items():
        is_refused |= [value is FAILED for value in each]
        if slot not in model.schema.ignored:
            labels = None if slot in model.schema.dates else step.given.categories.vocabulary_of(slot, slot)
            evaluation.values[:, slot] = _encoded(labels, np.fromiter(each, object))
    intervals = Intervals(evaluation, list(_steps_of(model, step)))
    is_refused |= evaluation.refused_at >= 0

    # If the step raises an error, it is asked again about the rows that the model takes. Whether the model
    # refuses all that the step does is for the check of the whole.
    for rows in [np.arange(n_rows), np.flatnonzero(~is_refused)][step.refuses_gaps :]:
        X = _container([given[slot][rows] for slot in inputs], step, rows)
        with suppress(Exception), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            answer = on_one_thread(partial(_columns_of, step.step.transform, step.result.is_flat), X)
            break
    else:
        return

    name = type(step.step).__name__
    subject = f"the {'trace' if step.is_traced else 'converter'} of {name}"
    if (shape := (len(answer[0]) if answer else 0, len(answer))) != (len(rows), len(results)):
        raise MismatchError(
            f"{subject} gives {len(results)} columns, but its `transform` gives "
            f"the shape {shape} for {len(rows)} rows ({form.name}){TRACE_ADVICE * step.is_traced}"
        )
    for at, (slot, labels) in enumerate(zip(results, _vocabularies(model, step.result), strict=True)):
        if (text := step.result.categories.made_texts.get(slot)) and (
            text.is_joined or text.columns[0] in model.schema.texts
        ):
            continue  # it is for a vectorizer, whose terms the check of the whole compares
        if slot < model.schema.n_inputs and slot in model.schema.ignored and slot not in (*inputs, *derived):
            continue
        wanted, got = _encoded(labels, answer[at]), evaluation.values[rows, slot]
        is_within = (intervals.low[rows, slot] <= wanted) & (wanted <= intervals.high[rows, slot])
        is_right = (wanted == got) | is_within | (np.isnan(wanted) & np.isnan(got))
        if slot in derived and slot not in model.schema.dates:  # most texts have no code of their own
            got = np.fromiter(derived[slot], object)[rows]
            is_right = np.array([*map(_is_same, answer[at], got)], bool)
        is_right |= step.is_traced & is_refused[rows]
        for row in np.flatnonzero(~is_right)[:1].tolist():
            cells = [given[each].item(rows[row]) for each in inputs]
            shown = dict(zip(X.columns, cells, strict=True)) if hasattr(X, "columns") else cells
            advice = TRACE_ADVICE if step.is_traced else TYPE_ADVICE if form.passed else ""
            raise MismatchError(
                f"{subject} differs from its `transform` in result column {at} ({form.name}): "
                f"expected {answer[at].item(row)!r}, got {got.item(row)!r}{advice}\n"
                f"the step's row is {shown!r:.400}"
            )


def _is_same(one: Any, other: Any) -> bool:
    if is_missing(one) or is_missing(other):
        return is_missing(one) and is_missing(other)
    return bool(list(one) == list(other) if isinstance(one, list | tuple | np.ndarray) else one == other)


def _steps_of(model: Model, step: CustomStep) -> Iterator[Step | Scorer]:
    """Yield the IR's parts that lead from the custom step's inputs to its results, and those that refuse."""
    is_known = np.zeros(model.n_slots, bool)
    is_known[[*step.given.slots, *StepTexts(model, step).columns]] = True
    for part in model.parts:
        is_wanted = isinstance(part, Apply | Lookup) or not is_known[step.result.slots].all()
        if is_known[part.reads].all() and (
            isinstance(part, Require) or (is_wanted and not is_known[part.results].all())
        ):
            is_known[part.results] = True
            yield part


class _Spellings(dict[Any, float]):
    """The codes of some texts in a slot of a column that is cleaned. It finds those of any others."""

    def __init__(self, rule: Categories, n_cleanings: int) -> None:
        self._find = partial(Vocabulary(rule).find, level=n_cleanings)
        known = rule.values[rule.cleanings[n_cleanings - 1].start :] if n_cleanings else spellings_of(rule)
        self.update((each, self.get(each, UNKNOWN)) for each in known if isinstance(each, str))

    def get(self, label: Any, default: Any = None) -> Any:
        return default if is_missing(label) or (code := self._find(label)) is None else code


def _vocabularies(model: Model, matrix: Matrix) -> Iterator[dict[Any, float] | None]:
    """Yield, for each column that holds labels, the code of each."""
    categories = matrix.categories
    for slot, column in zip(matrix.slots.tolist(), matrix.origins.tolist(), strict=True):
        codes, rule = categories.vocabulary_of(slot, column), model.schema.categories.get(column)
        if codes is not None and rule and rule.cleanings and not categories.is_made(slot):
            codes = _Spellings(rule, categories.n_cleanings.get(slot, 0))
        yield codes


def _dates(model: Model, given: Matrix, numbers: Floats, rng: np.random.Generator) -> dict[int, NDArray[Any]]:
    """Return values for the columns of dates and of spans, with gaps where the numbers have them."""
    found = {}
    for at in np.flatnonzero(np.isin(given.slots, list(given.schema.date_slots))).tolist():
        dates, others = (
            boundary_dates(model, len(numbers), rng).astype(np.int64).view("M8[us]") for _ in "ab"
        )
        dates[np.isnan(numbers[:, at])] = "NaT"
        found[at] = dates - others if holds_spans(given.take([at])) else dates
    return found


def _is_open(matrix: Matrix, at: int) -> bool:
    """Return whether a column of labels can hold any, and gives the unknown ones one code."""
    categories = matrix.categories
    return not (categories.is_made(int(matrix.slots[at])) or matrix.origins[at] in categories.hashed)


def _typed(column: Matrix, values: NDArray[Any], form: Form, evaluation: Evaluation) -> NDArray[Any]:
    """Return the values in the type that a column has in this form of input."""
    kind = column.common_type
    if values.dtype.kind in "OmM":
        return values
    may_be_whole = np.dtype(kind.fixed).kind in "biu" and kind.floats is not None
    if may_be_whole and (form.has_integers or not kind.inputs):
        whole: NDArray[Any] = np.fmod(np.nan_to_num(values, posinf=1), LARGEST_INTEGER).astype(np.int64)
        if kind.inputs:
            return whole
        return whole > 0 if kind.fixed == "bool" else (whole % 100).astype(kind.fixed)
    return to_float32(values).astype(np.float32) if evaluation.is_float32(kind.precision) else values


def _encoded(labels: Mapping[Any, float] | None, column: NDArray[Any]) -> Floats:
    """Return the numbers that a slot holds for these values."""
    if labels is not None:
        keys = (each if each.__hash__ else object() for each in column.tolist())
        codes = (labels.get(each, np.nan if is_missing(each) else UNKNOWN) for each in keys)
        return np.fromiter(codes, float, len(column))
    if column.dtype == object and any(isinstance(each, date) for each in column[:MAX_ITEMS]):
        import pandas as pd

        column = pd.to_datetime(column, utc=True).tz_localize(None).to_numpy()
    if (kind := column.dtype.kind) in "mM":
        column = np.where(np.isnat(column), np.nan, column.astype(f"{kind}8[us]").astype(np.float64))
    try:
        return column.astype(np.float64)
    except (TypeError, ValueError):  # texts, which no computed slot equals
        numbers = (np.nan if is_missing(x) else x if isinstance(x, Real) else -1e308 for x in column.tolist())
        return np.fromiter(numbers, float, len(column))


def _container(columns: list[NDArray[Any]], step: CustomStep, rows: NDArray[Any]) -> Any:
    """A table has an index that is out of order, as after a split."""
    if not step.is_table:
        return columns[0] if step.given.is_flat else np.column_stack(columns)
    import pandas as pd

    series = (pd.Series(column, rows[::-1] + 1, column.dtype) for column in columns)
    table = pd.concat(
        series, axis=1, keys=range(len(columns)) if step.given.names is None else step.given.names
    )
    for at, slot in enumerate(step.given.slots.tolist()):
        if columns[at].dtype == object and all(type(each) is bool for each in columns[at]):
            table.isetitem(at, table.iloc[:, at].astype(bool))
        if levels := step.given.categories.typed.get(slot):
            table.isetitem(at, pd.Categorical(table.iloc[:, at], levels))
        if slot in step.given.schema.date_slots and has_zone(step.given.take([at])):
            table.isetitem(at, table.iloc[:, at].dt.tz_localize("UTC"))
    schema = step.given.schema
    table = table.infer_objects() if schema.derived.steps or schema.tested else table
    return table.iloc[:, 0] if step.given.is_flat else table


def _columns_of(transform: Callable[[Any], Any], is_flat: bool, X: Any) -> list[NDArray[Any]]:
    result = transform(X)
    if isinstance(result, list) and is_flat:  # whose items may be lists
        return [np.fromiter(result, object)]
    if isinstance(result, list) and result and isinstance(result[0], dict):
        return list(np.array([[*row.values()] for row in result], object).T)
    if hasattr(result, "iloc") and result.ndim == 2:
        return [np.asarray(column) for _, column in result.items()]
    if isinstance(result, list):  # NumPy's own strings would drop a NUL at the end
        result = np.array(result, object)
    result = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
    return list(result.reshape(len(result), -1).T)


def _draw(model: Model, step: CustomStep, rng: np.random.Generator) -> Floats:
    """Return values of every size, and those on and around the numbers in the step and in its IR."""
    shape = max(min(MAX_ROWS, MAX_CELLS // model.n_slots), 2), len(step.given.slots)
    values: Floats = rng.standard_normal(shape) * 10.0 ** rng.integers(-3, 10, shape)
    values = np.where(rng.random(shape) < 0.25, rng.integers(-3, 13, shape), values)

    parts = (each for each in _steps_of(model, step) if isinstance(each, Apply))
    constants = [operand for part in parts for operand in part.operands if not is_slots(operand)]
    held = [each for each in _held(step.step) if not isinstance(each, str)]
    if known := [array[abs(array) < 1e300] for array in (*held, *constants) if (abs(array) < 1e300).any()]:
        near = rng.choice(np.concatenate(known), shape)
        if aligned := [array for array in known if len(array) == shape[1]]:  # a value for each column
            near[::2] = rng.choice(np.array(aligned), len(near[::2]))
        factors = rng.choice([1, 1, 1 - 1e-7, 1 + 1e-7, 0.5, 2], shape)
        values = np.where(rng.random(shape) < 0.5, near * factors, values)
    return values


def _held(value: Any, depth: int = MAX_DEPTH) -> Iterator[str | Floats]:
    """Yield the texts, and the arrays of numbers, in an object's attributes and in its code."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, FunctionType | CodeType):  # a trace may have missed the branch that has them
        code = value if isinstance(value, CodeType) else value.__code__
        cells = getattr(value, "__closure__", None) or ()
        with suppress(ValueError):  # a cell that is empty
            for item in (*code.co_consts, *(cell.cell_contents for cell in cells if depth)):
                yield from _held(item, depth if isinstance(item, CodeType) else max(depth - 1, 0))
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
            if depth == MAX_DEPTH and not type(value).__module__.startswith("sklearn."):
                items += [each for each in vars(type(value)).values() if isinstance(each, FunctionType)]
        for item in items[:MAX_ITEMS]:
            yield from _held(item, depth - 1)
