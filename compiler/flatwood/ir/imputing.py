"""Steps that fill in a row's NaN from its other values. A row without any is only copied.

Their C twins are in flatwood_templates/c/steps/imputing.h.
"""

from dataclasses import dataclass

import numpy as np
from typing_extensions import override

from flatwood.ir.arrays import Floats, Ints, ensure
from flatwood.ir.steps import Reader, SourcedStep


@dataclass(frozen=True, eq=False)
class FillFromNeighbours(SourcedStep):
    """Gives each NaN among `sources`, (n,), the mean of the nearest donors that have that column.

    The NaN stays if that means choosing among donors that tie in distance and differ in value.

    donors: (m, n), with NaN for gaps.
    means: (n,) the results where no donor shares a column with the row.
    by_distance: weigh each donor by the inverse of its distance. Any at distance 0 share all the weight.
    """

    donors: Floats
    means: Floats
    n_neighbours: int
    by_distance: bool

    def __post_init__(self) -> None:
        ensure(self.donors.shape[1:] == self.means.shape == self.sources.shape, "donors have the wrong width")
        ensure(0 < self.n_neighbours <= len(self.donors), "there are fewer donors than neighbours")

    @property
    def tie_margin(self) -> float:
        """The share of a distance by which another may differ and still tie, as rounding makes them do."""
        return 1e-5 if self.donors.dtype == np.float32 else 1e-9

    def distances(self, row: Floats) -> Floats:
        """(m,) the mean squared difference over the columns that a donor shares with the row, or NaN."""
        squares = (row - self.donors) ** 2
        result: Floats = np.nancumsum(squares, axis=1)[:, -1] / (squares == squares).sum(axis=1)
        return result

    def nearest(self, distances: Floats, column: int) -> Ints:
        """The donors for a column, from the nearest on."""
        able = np.flatnonzero(np.isfinite(distances) & ~np.isnan(self.donors[:, column]))
        if len(able) > self.n_neighbours:
            farthest = np.partition(distances[able], self.n_neighbours - 1)[self.n_neighbours - 1]
            able = able[distances[able] <= farthest]
        return able[np.argsort(distances[able], kind="stable")[: self.n_neighbours]]

    @override
    def evaluate(self, read: Reader) -> Floats:
        filled = read(self.sources).copy()
        with np.errstate(all="ignore"):
            for at in np.flatnonzero(np.isnan(filled).any(axis=1)):
                distances = self.distances(filled[at])
                for column in np.flatnonzero(np.isnan(filled[at])).tolist():
                    filled[at, column] = self._mean(distances, column)
        return filled

    def _mean(self, distances: Floats, column: int) -> float:
        if not len(nearest := self.nearest(distances, column)):
            return float(self.means[column])
        near, weights, values = distances[nearest], np.ones(len(nearest)), self.donors[:, column]
        is_tied = (np.abs(distances - near[-1]) <= self.tie_margin * near[-1]) & ~np.isnan(values)
        if is_tied.sum() > is_tied[nearest].sum() and np.ptp(values[is_tied]):
            return np.nan
        if self.by_distance:
            weights = 1 / np.sqrt(near) if near[0] else weights * (near == 0)
        return float(np.cumsum(weights * values[nearest])[-1] / np.cumsum(weights)[-1])


@dataclass(frozen=True, eq=False)
class FillByRegression(SourcedStep):
    """Starts each NaN among `sources`, (n,), at its value in `initial`, and then refines it in turns.

    targets: (turns,) the column that each turn sets, if it was NaN, to a weighted sum of the row so far.
    weights, intercepts: (turns, n) and (turns,). The terms are added in order, and then the intercept.
    low, high: (n,) the range into which each sum is moved.
    """

    initial: Floats
    targets: Ints
    weights: Floats
    intercepts: Floats
    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        ensure(self.weights.shape == (len(self.targets), len(self.sources)), "weights have the wrong shape")

    @override
    def evaluate(self, read: Reader) -> Floats:
        is_missing = np.isnan(given := read(self.sources))
        filled = np.where(is_missing, self.initial, given)
        for turn, column in enumerate(self.targets):
            filled[is_missing[:, column], column] = self.predict(turn, filled[is_missing[:, column]])
        return filled

    def predict(self, turn: int, rows: Floats) -> Floats:
        """(rows,) what a turn makes of rows, (rows, n), that are filled so far."""
        with np.errstate(all="ignore"):
            sums: Floats = np.cumsum(rows * self.weights[turn], axis=1)[:, -1] + self.intercepts[turn]
        return sums.clip(self.low[self.targets[turn]], self.high[self.targets[turn]])
