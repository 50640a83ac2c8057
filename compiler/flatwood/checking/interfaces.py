"""Sends some of a case's rows the other ways that users call: one by one, as a table, and after `import`."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from flatwood.checking.comparison import Comparison
from flatwood.checking.rows.cases import Case, accepting, take_rows
from flatwood.ir import Model

BATCH_ROWS, SINGLE_ROWS = 64, 8
# A table takes microseconds for each column.
MAX_TABLE_COLUMNS = 4096


@dataclass(frozen=True, eq=False)
class Call:
    """A predictor's `method`, called on rows `start` to `stop` of a case, which `argument` holds."""

    case: Case
    method: str
    argument: Any
    start: int
    stop: int
    how: str

    def answer_of(self, predictor: Any) -> Any:
        """Make the call. A refusal is a mismatch, since the oracle has answered these rows."""
        with accepting(self.case.answered_by, f"{self.case.form}, {self.how}"):
            return getattr(predictor, self.method)(self.argument)

    def compare(self, comparison: Comparison, answer: Any, where: str) -> None:
        """Raise MismatchError unless `answer` is right. `where` tells how the file was opened."""
        name = self.method.removesuffix("_one")
        if name != self.method:
            answer = _as_batch(answer, self.case.expected[name])
        comparison.compare(name, answer, self.start, self.stop, f"{where}, {self.how}")


def calls_on(model: Model, case: Case) -> Iterator[Call]:
    """The case's first rows as a batch, as another kind of table, and one by one."""
    if case.X is None:
        return
    n_rows = min(len(case.rows), BATCH_ROWS)
    X = take_rows(case.X, 0, n_rows)
    for name in model.outputs:
        yield Call(case, name, X, 0, n_rows, f"batch of {n_rows}")
    if (table := _as_other_table(model, X)) is not None:
        yield Call(case, "raw_scores", table, 0, n_rows, "as a table")
    for row, values in enumerate(_single_rows(model, take_rows(X, 0, SINGLE_ROWS))):
        for name in sorted({"predict", "predict_proba", "transform"}.intersection(model.outputs)):
            yield Call(case, f"{name}_one", values, row, row + 1, f"{name}_one of a {type(values).__name__}")


def _as_other_table(model: Model, X: Any) -> Any:
    """A frame with its columns reversed, if names put them back; an array as a frame."""
    if model.schema.n_inputs > MAX_TABLE_COLUMNS:
        return None
    if hasattr(X, "iloc"):
        return X.iloc[:, ::-1] if _is_named(model, X) else None
    is_plain = type(X) is np.ndarray and X.dtype == np.float64 and not model.schema.categories
    return import_module("pandas").DataFrame(X) if is_plain and find_spec("pandas") else None


def _single_rows(model: Model, X: Any) -> list[Any]:
    """Only rows that keep their meaning alone. A Python number has no narrow type, and a list no codes."""
    if type(X) is np.ndarray:
        is_plain = X.ndim == 2 and X.dtype == np.float64
        return [row.tolist() if is_plain and number % 2 else row for number, row in enumerate(X)]
    if hasattr(X, "iloc") and _is_named(model, X) and all(t.kind == "O" or t == np.float64 for t in X.dtypes):
        return [dict(zip(X.columns, row, strict=True)) for row in X.to_numpy(object).tolist()]
    return []


def _is_named(model: Model, frame: Any) -> bool:
    return tuple(frame.columns) == model.schema.names and frame.columns.is_unique


def _as_batch(answer: Any, expected: Any) -> Any:
    """One row's plain Python values, as a batch of the expected kind."""
    if isinstance(expected, list):
        return list(map(_as_batch, answer, expected))
    return np.array([answer], np.asarray(expected).dtype)
