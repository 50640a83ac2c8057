"""Checks a compiled file's SHAP values, on some of the rows on which its scores were checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from flatwood.checking.batches import Predictors
from flatwood.checking.rows.boundary import MAX_CELLS
from flatwood.checking.rows.cases import Case, take_rows
from flatwood.checking.tolerance.bounds import varying_slots
from flatwood.checking.tolerance.intervals import Intervals
from flatwood.errors import MismatchError
from flatwood.ir import Evaluation, Forest, Linear, Model
from flatwood.ir.arrays import Floats
from flatwood.ir.model import Scorer
from flatwood.lowering.shap.ensemble import LinearTerms, TreeEnsemble
from flatwood.lowering.shap.reference import reference_cost, reference_values
from flatwood.passes.move_thresholds import move_thresholds
from flatwood.passes.split_texts import as_called

# Of the scale of the score: the most that its sums can reach.
TOLERANCE, FLOAT32_TOLERANCE = 1e-11, 1e-6
# Enough for a team of the kernel and a row by itself, and at best for two blocks and a part of one.
MIN_ROWS, MAX_ROWS = 3, 71
# For one case: the nodes that the kernel visits, at about 5 ns each, and the reference's factors, at 20 ns.
KERNEL_VISITS = 4e6
REFERENCE_FACTORS = 4e6
# One row of the first case goes to the reference even if it costs this much.
MAX_REFERENCE_FACTORS = 1e8


def check_explanations(model: Model, cases: Sequence[Case], predictors: Predictors) -> tuple[int, int]:
    """How many rows added up to their scores, and how many equalled the reference. Raises MismatchError."""
    whole, model = model, as_called(model)
    # The reference then takes the branches of the source's own functions, as the file does.
    ensemble = TreeEnsemble.of(move_thresholds(model))
    forest, cost = ensemble.forest, reference_cost(ensemble) + ensemble.forest.n_nodes
    linear, largest = ensemble.linear, np.zeros(forest.n_trees)
    np.maximum.at(largest, forest.tree, np.abs(forest.value).max(axis=1))
    tree_scale = largest.sum() + np.abs(forest.base).max()
    # A source that sums in float32 rounds its score after every tree, or every term.
    coarse = any(map(_sums_in_float32, model.scorers))
    rounding = (forest.n_trees + len(linear.features)) * float(np.finfo(np.float32 if coarse else float).eps)

    width = model.schema.n_inputs * len(forest.base)
    affordable = int(max(min(MAX_ROWS, KERNEL_VISITS // forest.value.size, MAX_CELLS // width), MIN_ROWS))
    n_summed = n_compared = 0
    for case in cases:
        n_rows = min(affordable, len(case.rows))
        values, expected_value = _explain_everywhere(case, n_rows, predictors)
        raw = case.expected["raw_scores"]
        scores = (np.hstack(raw) if isinstance(raw, list) else raw)[:n_rows].reshape(n_rows, -1)
        rows = _encoded(whole, case, n_rows)
        term_scale, radius, is_forked = _measure(model, linear, rows, case.sparse)
        scale = tree_scale + np.abs(expected_value).max() + term_scale
        # After a linear model, a few steps may round to float32.
        is_narrow = len(linear.features) and np.float32 in (rows.dtype, scores.dtype)
        tolerance = (TOLERANCE + rounding + is_narrow * FLOAT32_TOLERANCE) * scale + radius
        if len(linear.features):  # a linear sum that overflows has no one right value
            tolerance[~np.isfinite(scores)] = np.inf
        problem = f"do not add up to the score of {case.answered_by}"
        with np.errstate(all="ignore"):
            _compare(values.sum(axis=1) + expected_value, scores, tolerance, problem, case)
        n_summed += n_rows

        at_least = not n_compared and cost <= MAX_REFERENCE_FACTORS
        if n_rows := int(min(max(REFERENCE_FACTORS // cost, at_least), n_rows)):
            tolerance = np.where(is_forked, np.inf, TOLERANCE * scale + radius)[:n_rows, None]
            with np.errstate(all="ignore"):
                wanted = reference_values(ensemble, rows[:n_rows], case.sparse)
                if len(linear.features):  # only the file knows their means, so one row tells those
                    anchor = tolerance.max(axis=(1, 2)).argmin()
                    wanted, tolerance = wanted + (values[anchor] - wanted[anchor]), 2 * tolerance
                _compare(values[:n_rows], wanted, tolerance, "differ from the reference", case)
            n_compared += n_rows
    return n_summed, n_compared


def _sums_in_float32(scorer: Scorer) -> bool:
    if isinstance(scorer, Forest):
        return scorer.base.dtype == np.float32
    return isinstance(scorer, Linear) and scorer.weights.dtype == np.float32


def _measure(model: Model, linear: LinearTerms, rows: Floats, sparse: bool) -> tuple[Any, Any, Any]:
    """For each row's raw scores: their linear terms' size, their bound, and whether a leaf is in doubt."""
    evaluation, raw = Evaluation(model, rows, sparse), model.outputs["raw_scores"].slots
    radius: Floats = np.zeros((len(rows), len(raw)))
    is_forked = np.zeros(len(rows), bool)
    if varying_slots(model)[raw].any():
        intervals = Intervals(evaluation)
        radius, is_forked = intervals.radius(raw), intervals.is_forked
    else:
        evaluation.run(model.columns)
    with np.errstate(all="ignore"):
        sizes = np.abs(evaluation.read(linear.features)) @ np.abs(linear.weights)
    return np.nan_to_num(sizes, nan=np.inf, posinf=np.inf), radius, is_forked[:, None]


def _encoded(model: Model, case: Case, n_rows: int) -> Floats:
    """The first rows, in the columns that get SHAP values."""
    if model.encoded is None or not case.texts:
        return case.rows[:n_rows]
    return Evaluation(model, case.rows[:n_rows], texts=case.texts).run(model.columns).read(model.encoded)


def _explain_everywhere(case: Case, n_rows: int, predictors: Predictors) -> tuple[Floats, Any]:
    """The (rows, inputs, outputs) values and the expected value, if every way to ask gives the same bits."""

    def explain(predictor: Any, start: int, n_jobs: int) -> Any:
        if case.X is None:
            return predictor.score_encoded("shap_values", case.rows[start:n_rows], n_jobs=n_jobs)
        return predictor.shap_values(take_rows(case.X, start, n_rows), n_jobs=n_jobs)

    first = next(iter(predictors.values()))
    values = explain(first, 0, 1)
    for isa, predictor in predictors.items():
        for start, n_jobs in (0, 2), (n_rows - 1, 1):
            for row, found in enumerate(explain(predictor, start, n_jobs), start):
                if found.tobytes() != values[row].tobytes():
                    how = f"{case.form}, {isa}, batch of {n_rows - start}"
                    problem = f"shap_values change with the instruction set, batch or threads ({how})"
                    raise MismatchError.at(case.place(row), problem)
    return values.reshape(*values.shape[:2], -1), first.expected_value_


def _compare(got: Floats, expected: Floats, tolerance: Floats, problem: str, case: Case) -> None:
    for place in np.argwhere(~(np.abs(got - expected) <= tolerance) & np.isfinite(tolerance))[:1].tolist():
        raise MismatchError(
            f"shap_values {problem} at {case.place(place[0])} ({case.form}): "
            f"expected {expected.item(*place)!r}, got {got.item(*place)!r}",
            case.place(place[0]),
        )
