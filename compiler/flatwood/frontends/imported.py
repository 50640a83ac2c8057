"""What a front end returns: the model, and whose answers a compiled file must match."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from flatwood.ir import Model
from flatwood.ir.arrays import Floats

# For each of a model's outputs, the library's own call, on input as users pass it.
Answers: TypeAlias = Mapping[str, Callable[[Any], Any]]
# Input columns, each with what the library takes for a missing number there: NaN or None.
ObjectColumns: TypeAlias = Mapping[int, float | None]


@dataclass(frozen=True)
class Oracle:
    """The source library, on one thread wherever its answers depend on that.

    name: such as "scikit-learn 1.9.1".
    decode: turns rows of numbers, with categories encoded as the schema says, into input as users pass it.
        It keeps the rows' float type. It may replace a value that the library cannot be given.
    source: the library's own object, which is asked what its input looks like.
    for_timing: gives a context in which the library is on one thread. None if the answers are not the
        library's own, so that their time says nothing.
    object_columns: those that it takes only as Python objects.
    """

    name: str
    answers: Answers
    decode: Callable[[Floats], Any] = lambda rows: rows
    source: Any = None
    for_timing: Callable[[], AbstractContextManager[None]] | None = nullcontext
    object_columns: ObjectColumns = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CustomStep:
    """A step whose converter is not flatwood's, with its place in the IR, so that it can be checked alone.

    given, result: the matrices that it is given and that it returns.
    is_table: it is given a pandas table, and no array.
    is_traced: it has no converter, and its own code was recorded.
    checks_float32: its results in float32 do not depend on the batch.
    refuses_gaps: the model refuses some missing values that it takes, since it has no one result for them.
    """

    step: Any
    given: Any
    result: Any
    is_table: bool
    is_traced: bool = False
    checks_float32: bool = True
    refuses_gaps: bool = False


@dataclass(frozen=True)
class Imported:
    """A model in the IR, with its oracle.

    oracle: None if the library is absent or misreads this file; the reference interpreter stands in.
    notes: what the user may not expect of the source's own answers, a sentence each.
    custom_classes: the names of the classes in it whose converters are not flatwood's.
    custom_steps: the steps among those.
    """

    model: Model
    oracle: Oracle | None = None
    notes: tuple[str, ...] = ()
    custom_classes: Sequence[str] = ()
    custom_steps: Sequence[CustomStep] = ()


def on_one_thread(call: Callable[[Any], Any], rows: Any) -> Any:
    """Call an estimator's method on one thread and on a copy of the rows. A table comes back as an array."""
    import sklearn
    from joblib import parallel_config

    with (
        parallel_config(backend="sequential"),  # forests and Bagging add in another order when n_jobs > 1
        sklearn.config_context(assume_finite=False),  # or it would score the NaN that the model refuses
        warnings.catch_warnings(action="ignore"),
    ):
        # A scaler with copy=False writes into its input.
        answer = call(deepcopy(rows))
    return answer.to_numpy() if hasattr(answer, "to_numpy") else answer
