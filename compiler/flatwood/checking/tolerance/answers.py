"""Decides whether an answer that is not the expected one is right all the same."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.cases import Case, in_parts
from flatwood.checking.tolerance.bounds import inexact_scores, link_allowance, varying_slots
from flatwood.checking.tolerance.intervals import Intervals
from flatwood.ir import Evaluation, Model
from flatwood.ir.arrays import Bools, Ints
from flatwood.passes.narrow_blocks import narrow_blocks

# A model is cut down to the terms of this many rows at a time.
TEXT_ROWS = 256


class Tolerance:
    """The tolerance of each answer to one case. It interprets a row only if an answer differs there.

    is_free: (rows,) those that took another branch, or on which a raw score that is exact as a rule was
        another of the source's answers.
    """

    def __init__(self, model: Model, case: Case) -> None:
        self._model, self._case, n_rows = model, case, len(case.rows)
        raw = model.outputs["raw_scores"].slots
        self._is_exact = np.zeros(model.n_slots, bool)
        self._is_exact[raw] = ~varying_slots(model)[raw]
        self._is_usually_exact = ~inexact_scores(model)[raw]
        self.is_free, self._is_measured, self._is_forked = np.zeros((3, n_rows), bool)
        # For each output, the radius and the two ends of each value's interval.
        self._limits = {name: np.zeros((3, n_rows, len(o.slots))) for name, o in model.outputs.items()}

    def allows(
        self, name: str, got: NDArray[Any], expected: NDArray[Any], differs: Bools, start: int
    ) -> Bools:
        """Which of the answers that differ are right. All are (rows, k), for the case's rows from `start`."""
        output = self._model.outputs[name]
        is_number = expected.dtype.kind == "f" and not output.labels
        may_differ = ~self._is_exact[output.slots] | output.labels
        allowed = np.zeros(got.shape, bool)
        with np.errstate(invalid="ignore", over="ignore"):
            distance = np.zeros(got.shape) if output.labels else np.abs(got.astype(np.float64) - expected)
            if is_number and name != "raw_scores":
                allowed = distance <= link_allowance(name, expected)
            rows = np.flatnonzero((differs & may_differ & ~allowed).any(axis=1))
            self._measure(start + rows)
            radius, low, high = self._limits[name][:, start + rows]
            is_forked = self._is_forked[start + rows]
            # Both answers are rounded to their type, too.
            rounding = np.nan_to_num(np.spacing(np.abs(expected[rows]))) if is_number else 0
            is_close = distance[rows] <= radius + rounding
            if is_number:
                # Each answer may be that of other leaves, but not one that no leaves could give.
                both = np.stack([got[rows], expected[rows]])
                slack = link_allowance(name, both)
                is_inside = ((low - slack <= both) & (both <= high + slack)).all(axis=0)
                is_close = np.where(is_forked[:, None], is_inside, is_close)
        allowed[rows] |= (radius > 0) & (is_close | np.isinf(radius))
        if name == "raw_scores":
            self.is_free[start + rows] |= is_forked | differs[rows][:, self._is_usually_exact].any(axis=1)
        return allowed & may_differ

    def _measure(self, rows: Ints) -> None:
        for new, evaluation in self._evaluations(rows[~self._is_measured[rows]]):
            intervals = Intervals(evaluation)
            for name, output in evaluation.model.outputs.items():
                ends = intervals.low[:, output.slots], intervals.high[:, output.slots]
                self._limits[name][:, new] = intervals.radius(output.slots), *ends
            self._is_measured[new], self._is_forked[new] = True, intervals.is_forked

    def _evaluations(self, rows: Ints) -> Iterator[tuple[Ints, Evaluation]]:
        """The rows in parts that the interpreter can hold, each with its new evaluation."""
        model, case = self._model, self._case
        if not case.texts:
            for part in in_parts(model, rows):
                yield part, Evaluation(model, case.rows[part], case.sparse, case.passed)
            return
        for start in range(0, len(rows), TEXT_ROWS):
            some = rows[start : start + TEXT_ROWS]
            narrow, values = narrow_blocks(model, case.rows[some], case.texts)
            # Rows of float32 pass every group, but these have been widened.
            passed = model.precision_groups if case.rows.dtype == np.float32 else case.passed
            for part in in_parts(narrow, np.arange(len(some))):
                yield some[part], Evaluation(narrow, values[part], passed=passed)
