"""Converts a user's own NumPy and pandas code, by calling it with stand-ins that record what it does.

values, along_rows, whole_numbers           operations on single columns, built on `arithmetic`
standin, arrays, accessors                  the stand-ins for arrays, texts and dates
labelled, series, named_columns, frames     those for pandas, with indexers, joins and expressions
open_names, dummies                         what code reveals of the columns that are not known
branches, rows, loops, row_numbers          code that takes one value or one row at a time
containers, fitted, fitted_tables           the user's own values, in which the rows can be looked up
numpy_calls, rearranging, pandas_calls, python_math, substitutes    the libraries' functions on stand-ins
rebinding, impurity                         how the user's code comes to call those, and what it may not
boundary, trace                             the way in and out, and the state of one call
"""

import dis
import inspect
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any, cast

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import arithmetic, registry
from flatwood.frontends.columns import Columns
from flatwood.frontends.imported import CustomStep
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.boundary import columns_in, stand_in_for
from flatwood.frontends.tracing.loops import require_gathered
from flatwood.frontends.tracing.rebinding import Globals, Rebinder
from flatwood.frontends.tracing.standin import FUNCTIONS
from flatwood.frontends.tracing.substitutes import converted, substitute
from flatwood.frontends.tracing.trace import MIXES_ROWS, Stop, Trace, is_users, place_of, tracing

_REMEDY = "see docs/own-code.md for what can be traced, or give the step a converter (docs/converters.md)"


def trace_step(step: Any, X: Columns) -> Columns:
    """Convert a step that has no converter, by tracing its `transform`."""

    def transform(rebind: Rebinder, rows: Any) -> Any:
        return rebind(step)._inherited("transform", type(step).__mro__, traces=True)(rows)

    return call_traced(transform, X, f"{type(step).__name__}.transform", type(step).transform, step)


def trace_function(
    function: Callable[..., Any], X: Columns, options: Any = None, step: Any = None
) -> Columns:
    """Convert a function of the rows.

    options: its keyword arguments.
    step: a FunctionTransformer that calls it, and that the check can call.
    """

    def call(rebind: Rebinder, rows: Any) -> Any:
        if step is not None and step.validate:
            rows = FUNCTIONS["sklearn.check_array"](rows)
        return rebind(function)(rows, **rebind(dict(options or {})))

    return call_traced(call, X, getattr(function, "__name__", "the function"), function, step)


def call_traced(
    call: Callable[[Rebinder, Any], Any], X: Columns, name: str, function: Any, step: Any
) -> Columns:
    """Return the result of a call on a stand-in for `X`.

    name, function: what is called, for messages.
    step: the object whose `transform` must give the same results, if any.
    """
    conversion, guesses = X.conversion, X.conversion.guesses
    if not conversion.knows_width:
        guesses.doubt_input()
    if X.container == "given" and X.names is None and conversion.schema.names:
        X = replace(X, names=np.array(conversion.schema.names, object)[X.origins])
    if guesses.is_table and X.container == "given":
        X = replace(X, container="pandas")
    X = guesses.columns_for(function if step is None else step, X)
    with tracing(X) as trace, warnings.catch_warnings(action="ignore"):
        while (result := _run(call, trace)) is None and not trace.refusal:
            pass
    guesses.resume()
    if trace.lists_columns and cast(Rebinder, trace.rebind).matches_patterns:
        guesses.give_up()
    # Code that only fills gaps if there are any does the same to a row alone, which the check confirms.
    for place in (place for _, is_gap, place in trace.assumed if not is_gap):
        trace.refusal = trace.refusal or (place, f"a test over the whole batch {MIXES_ROWS}")
    if result is None or trace.refusal:
        place, reason = trace.refusal or ("", "")
        doubt = guesses.after_failure((place, reason))
        if guesses.first_failure and (guesses.is_table or "'ndarray' object has no attribute" in reason):
            guesses.try_table()
            (place, reason), doubt = guesses.first_failure, ""
        advice = doubt if doubt and MIXES_ROWS not in reason else _REMEDY
        code = getattr(inspect.unwrap(function), "__code__", None)
        place = place or (f" ({code.co_filename}, line {code.co_firstlineno})" if code else "")
        raise UnsupportedModelError(
            f"cannot trace {name}{place}: {reason}; {advice}{registry.load_plugins()}"
        )
    if guesses.is_inferred:
        conversion.schema.dummies.update(map(str, trace.dummy_names))
    if step is not None and "always" not in (X.sparse, result.sparse):
        conversion.custom_steps.append(
            CustomStep(step, X, result, X.is_table, True, not trace.varies_in_float32, trace.refuses_gaps)
        )
    return result


def _run(call: Callable[[Rebinder, Any], Any], trace: Trace) -> Columns | None:
    """Return the result, or None if the trace is refused, or has learned something and must run again."""
    trace.rebind, trace.assumed = Rebinder(substitute, converted), []
    trace.loops, trace.turn, trace.decide, trace.guards = [], None, None, []
    n_dummies = len(trace.dummy_names)
    try:
        with _watching(trace):
            rows = call(trace.rebind, stand_in_for(trace.given))
        if type(rows) is list and type(rows := trace.gather(rows)) is dict:  # for a DictVectorizer
            import_module(f"{__name__}.pandas_calls")
            rows = FUNCTIONS["pandas.DataFrame"](rows)
        require_gathered()
        result = columns_in(rows)
        for column in trace.single_texts.values() if trace.tests_none else ():
            _refuse_none(column)
        if trace.awaits_dummies:
            trace.given.conversion.guesses.give_up()
        if len(trace.dummy_names) > n_dummies:
            return None
        trace.rebind.memory.require_unchanged()
        values.require_replaced()
        values.require_filled(result)
        for column in trace.taken_as_present.values():  # so that a table without it is refused
            values.isna(column)
    except Stop:
        return None
    except Exception as error:
        if trace.turn and not trace.refusal and trace.loops[-1].learn_of_error():
            return None
        if trace.assumed and not trace.refusal and _is_raised_on_purpose(error):
            trace.errors.add(trace.assumed[-1][0])
            return None
        frames = [each for each in traceback.walk_tb(error.__traceback__) if is_users(each[0])]
        if (guesses := trace.given.conversion.guesses).is_open and frames and _is_raised_on_purpose(error):
            # The code may have found some columns missing, as in `set(needed) - set(X.columns)`.
            for each in frames[-1][0].f_locals.values():
                if type(each) is set and all(type(name) is str for name in each):
                    guesses.discover(sorted(each))
        reason = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
        is_unfitted = isinstance(error, AttributeError) and str(error.name).endswith("_")
        place = place_of(*frames[-1]) if frames else ""
        trace.refusal = trace.refusal or (place, reason + "; is it fitted?" * is_unfitted)
        return None
    trace.given.conversion.guesses.changes_itself |= trace.rebind.is_changed
    return result


def _refuse_none(column: Columns) -> None:
    """Refuse None among texts, which the code tells from NaN where the trace cannot see it."""
    if values.may_be_text(column):
        (code,) = column.categories.keys_of(values.slot_of(column), values.slot_of(column), [None])
        is_none = column.with_values(column.builder.apply("equal", column.slots, code), arithmetic.BOOLEAN)
        values.require(values.negate(is_none), unknown_category=True)


def _tests_none(code: CodeType) -> bool:
    """Return whether it asks `is None`, and nothing that would also find NaN."""
    pairs = [(before.argval, each.opname) for before, each in pairwise(dis.get_instructions(code))]
    asks = any(name.endswith("_NONE") or (name == "IS_OP" and before is None) for before, name in pairs)
    return asks and not {"isna", "isnull", "notna", "notnull", "isnan", "isinstance"} & {*code.co_names}


def _is_raised_on_purpose(error: Exception) -> bool:
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return isinstance(frame.f_globals, Globals) and not isinstance(error, NameError | AttributeError)


@contextmanager
def _watching(trace: Trace) -> Iterator[None]:
    """Note each TypeError in traced code, which may catch it: a function written in C has met a stand-in."""

    def watch(frame: FrameType, event: str, detail: Any) -> Any:
        if event == "call":
            frame.f_trace_lines = False
            if not (isinstance(frame.f_globals, Globals) and is_users(frame)):
                return None
        if event == "return" and (trace.decide or trace.loops):
            trace.tests_none = trace.tests_none or _tests_none(frame.f_code)
        if event == "exception" and issubclass(detail[0], TypeError):
            trace.refusal = trace.refusal or (place_of(frame, frame.f_lineno), f"TypeError: {detail[1]}")
        return watch

    outer = sys.gettrace()  # which is this thread's alone
    sys.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(outer)
