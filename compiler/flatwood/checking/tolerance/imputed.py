"""How far an imputed value may differ from the source's, whose distances and sums come from BLAS."""

import numpy as np

from flatwood.ir import Evaluation
from flatwood.ir.arrays import Floats, to_float32
from flatwood.ir.imputing import FillByRegression, FillFromNeighbours


def of_imputing(
    step: FillFromNeighbours | FillByRegression, evaluation: Evaluation, radius: Floats | None = None
) -> Floats:
    """(rows, n) the step's bound, or how far its results stray if its operands do by `radius`."""
    given = evaluation.read(step.sources)
    radius = np.zeros(given.shape) if radius is None else radius
    if isinstance(step, FillByRegression):
        return np.maximum(radius, _of_regression(step, given, radius))
    return np.maximum(radius, _of_neighbours(step, given, radius, evaluation.read(step.results)))


def _of_neighbours(step: FillFromNeighbours, given: Floats, radius: Floats, filled: Floats) -> Floats:
    """The source finds a distance as |x|² - 2xy + |y|², and picks any of the donors that tie."""
    errors, n_columns = np.zeros(given.shape), given.shape[1]
    donor_sizes = np.nansum(np.square(step.donors, dtype=np.float64), axis=1)
    for at in np.flatnonzero(np.isnan(given).any(axis=1)):
        row = given[at]
        eps = _eps(row[None], step.donors.dtype == np.float32)[0]
        gaps, distances = np.abs(row - step.donors), step.distances(row)
        slack = 2 * (n_columns + 4) * eps * (np.nansum(row**2) + donor_sizes)
        slack += np.nansum(radius[at] * (2 * gaps + radius[at]), axis=1)
        slack /= (gaps == gaps).sum(axis=1)
        low, high = np.maximum(distances - slack, 0), distances + slack
        for column in np.flatnonzero(np.isnan(row)).tolist():
            if len(nearest := step.nearest(high, column)):
                contends = (low <= high[nearest[-1]]) & ~np.isnan(step.donors[:, column])
                values = step.donors[contends, column].astype(np.float64)
                shift = _shift(step, values - filled[at, column], low[contends], high[contends])
                errors[at, column] = shift + (len(nearest) + 4) * eps * np.abs(values).max()
            elif not np.isfinite(radius[at]).all():
                errors[at, column] = np.inf
    return errors


def _of_regression(step: FillByRegression, given: Floats, radius: Floats) -> Floats:
    """Each turn adds in any order, rounds to the rows' type, and passes on the errors of those before."""
    is_missing, eps = np.isnan(given), _eps(given, True)
    filled, errors = np.where(is_missing, step.initial, given), radius.copy()
    errors[is_missing] = (eps[:, None] * np.abs(filled))[is_missing]
    for turn, column in enumerate(step.targets):
        rows, sizes = is_missing[:, column], np.abs(step.weights[turn])
        total = (np.abs(filled[rows]) + errors[rows]) @ sizes + abs(step.intercepts[turn])
        errors[rows, column] = errors[rows] @ sizes + (len(sizes) + 2) * eps[rows] * total
        filled[rows, column] = step.predict(turn, filled[rows])
    return np.where(is_missing, np.nan_to_num(errors, nan=np.inf, posinf=np.inf), 0)


def _shift(step: FillFromNeighbours, offsets: Floats, low: Floats, high: Floats) -> float:
    """How far the mean moves with the donors' distances. `offsets` are their values less that mean."""
    widest = float(np.abs(offsets).max())
    if len(offsets) > step.n_neighbours or (step.by_distance and not low.all()):
        return widest
    if not step.by_distance:
        return 0.0
    least, greatest = high**-0.5, low**-0.5
    return min(widest, float(np.abs(offsets) @ (greatest - least) / least.sum()))


def _eps(rows: Floats, may_be_float32: bool) -> Floats:
    """(rows,) the source can have worked in float32 only on rows that hold nothing else."""
    is_narrow = may_be_float32 & ((to_float32(rows) == rows) | np.isnan(rows)).all(axis=1)
    return np.where(is_narrow, float(np.finfo(np.float32).eps), np.finfo(np.float64).eps)
