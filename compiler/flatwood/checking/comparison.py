"""Decides whether a compiled file's answers are the expected ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.cases import Case, in_parts
from flatwood.checking.tolerance.bounds import Intervals, bounded_slots, exact_slots, link_allowance
from flatwood.errors import MismatchError
from flatwood.ir import Model
from flatwood.ir.arrays import Bools, Floats, Ints

# How many of a bad row's values a message shows, and how much of a text.
SHOWN_COLUMNS, SHOWN_CHARACTERS = 12, 100


class Comparison:
    """Compares answers with one case's. It interprets a row only if an answer needs a tolerance of its own.

    is_free: (rows,) those on which a raw score that is exact as a rule was another of the source's answers.
    """

    def __init__(self, model: Model, case: Case) -> None:
        self._model, self._case = model, case
        self._bounded = bounded_slots(model)
        self._exact = exact_slots(model, self._bounded)
        self.is_free = np.zeros(len(case.rows), bool)
        self._measured = np.zeros(len(case.rows), bool)
        self._radii = {name: np.zeros((len(case.rows), len(o.slots))) for name, o in model.outputs.items()}

    def compare(self, name: str, answer: Any, start: int, stop: int, how: str) -> None:
        """Raise MismatchError unless `answer` is right for rows `start` to `stop`, scored as `how` says."""
        case, output = self._case, self._model.outputs[name]
        wanted = case.expected[name]
        wanted = [part[start:stop] for part in wanted] if isinstance(wanted, list) else wanted[start:stop]
        if _layout(answer) != _layout(wanted):
            raise MismatchError(
                f"{name} differs from {case.answered_by} ({case.form}, {how}): "
                f"expected {_layout(wanted)}, got {_layout(answer)}"
            )
        got, expected = _as_matrix(answer), _as_matrix(wanted)
        wrong = ~_identical(got, expected)
        if name == "raw_scores":
            self.is_free[start:stop] |= wrong[:, ~self._bounded[output.slots]].any(axis=1)
        inexact = ~self._exact[output.slots] | output.labels
        if wrong[:, inexact].any():
            wrong &= ~(inexact & self._close(name, got, expected, wrong & inexact, start))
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

    def _close(self, name: str, got: NDArray[Any], expected: NDArray[Any], wrong: Bools, start: int) -> Bools:
        """Which of the `wrong` answers are within their tolerance."""
        close = np.zeros(got.shape, bool)
        is_label = self._model.outputs[name].labels
        with np.errstate(invalid="ignore", over="ignore"):
            distance = np.zeros(got.shape) if is_label else np.abs(got.astype(np.float64) - expected)
        if expected.dtype.kind == "f" and not is_label and name != "raw_scores":
            close = distance <= link_allowance(name, expected)
        rows = np.flatnonzero((wrong & ~close).any(axis=1))
        radius = self._radius(name, start + rows)
        if expected.dtype.kind == "f" and not is_label:
            # Both answers are rounded to their type, too.
            radius = radius + np.where(radius > 0, np.nan_to_num(np.spacing(np.abs(expected[rows]))), 0)
        close[rows] |= (radius > 0) & ((distance[rows] <= radius) | np.isinf(radius))
        return close

    def _radius(self, name: str, rows: Ints) -> Floats:
        for new in in_parts(self._model, rows[~self._measured[rows]]):
            case = self._case
            intervals = Intervals(self._model, case.rows[new], case.sparse, case.passed, case.texts)
            for each, output in self._model.outputs.items():
                self._radii[each][new] = intervals.radius(output.slots)
            self._measured[new] = True
        return self._radii[name][rows]

    def _show(self, row: int) -> str:
        values = self._case.rows[row].astype(object)
        for column in self._model.schema.texts:
            values[column] = self._case.texts[int(values[column])][:SHOWN_CHARACTERS]
        rest = f", ... {len(values) - SHOWN_COLUMNS:,} more" if len(values) > SHOWN_COLUMNS else ""
        return f"[{', '.join(map(ascii, values[:SHOWN_COLUMNS].tolist()))}{rest}]"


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
