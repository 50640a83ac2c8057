"""Decides whether a compiled file's answers are the expected ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.cases import Case
from flatwood.checking.tolerance.answers import Tolerance
from flatwood.errors import MismatchError
from flatwood.ir import Model
from flatwood.ir.arrays import Bools

# How many of a bad row's values a message shows, and how much of a text.
SHOWN_COLUMNS, SHOWN_CHARACTERS = 12, 100


class Comparison:
    """Compares answers with one case's.

    tolerance: what it allows, and which rows have needed that.
    """

    def __init__(self, model: Model, case: Case) -> None:
        self._model, self._case, self.tolerance = model, case, Tolerance(model, case)

    def compare(self, name: str, answer: Any, start: int, stop: int, how: str) -> None:
        """Raise MismatchError unless `answer` is right for rows `start` to `stop`, scored as `how` says."""
        case = self._case
        wanted = case.expected[name]
        wanted = [part[start:stop] for part in wanted] if isinstance(wanted, list) else wanted[start:stop]
        if _is_copy(answer, wanted):  # as most of a check's thousands of answers are
            return
        if isinstance(wanted, np.ndarray) and wanted.dtype.kind == "U" and answer.dtype.kind in "UO":
            # A DummyClassifier gives its one label in the narrowest type that holds it.
            wanted = wanted.astype(np.result_type(wanted, answer))
        if _layout(answer) != _layout(wanted):
            raise MismatchError(
                f"{name} differs from {case.answered_by} ({case.form}, {how}): "
                f"expected {_layout(wanted)}, got {_layout(answer)}"
            )
        got, expected = _as_matrix(answer), _as_matrix(wanted)
        if "transform" in (name, self._model.main_output):  # a sparse result does not keep the sign of a zero
            got, expected = got + 0, expected + 0
        wrong = ~_identical(got, expected)
        if wrong.any():
            wrong &= ~self.tolerance.allows(name, got, expected, wrong, start)
        for row, column in np.argwhere(wrong)[:1].tolist():
            place, has_several = case.place(start + row), got.shape[1] > 1
            which = f", value {column}" if has_several else ""
            raise MismatchError(
                f"{name} differs from {case.answered_by} at {place}{which} "
                f"({case.form}, {how}): "
                f"expected {expected.item(row, column)!r}, got {got.item(row, column)!r}\n"
                f"the row is {self._show(start + row)}",
                place.in_column(column if has_several else None),
            )

    def _show(self, row: int) -> str:
        values = self._case.rows[row].astype(object)
        for column in self._model.schema.texts:
            values[column] = self._case.texts[int(values[column])][:SHOWN_CHARACTERS]
        rest = f", ... {len(values) - SHOWN_COLUMNS:,} more" if len(values) > SHOWN_COLUMNS else ""
        return f"[{', '.join(map(ascii, values[:SHOWN_COLUMNS].tolist()))}{rest}]"


def _is_copy(answer: Any, wanted: Any) -> bool:
    if not type(answer) is type(wanted) is np.ndarray:
        return False
    return (answer.dtype, answer.shape, answer.tobytes()) == (wanted.dtype, wanted.shape, wanted.tobytes())


def _layout(answer: Any) -> str:
    if isinstance(answer, list):
        return f"a list of {', '.join(map(_layout, answer))}"
    return f"{np.asarray(answer).dtype} of shape {np.shape(answer)}"


def _as_matrix(answer: Any) -> NDArray[Any]:
    return np.hstack(answer) if isinstance(answer, list) else np.reshape(answer, (len(answer), -1))


def _identical(got: NDArray[Any], expected: NDArray[Any]) -> Bools:
    """Equality, in which 0.0 is not -0.0 and every NaN is the same."""
    same: Bools = got == expected
    if got.dtype.kind == "f":
        same = (same & (np.signbit(got) == np.signbit(expected))) | (np.isnan(got) & np.isnan(expected))
    return same
