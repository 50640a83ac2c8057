"""The `Linear` scorer: a weighted sum of features for each output."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from flatwood.ir import fused
from flatwood.ir.arrays import Floats, Ints, Slots, ensure
from flatwood.ir.steps import Reader

# When a matrix is sparse. "input" means whenever the user's input is.
Sparsity: TypeAlias = Literal["never", "always", "input"]


@dataclass(frozen=True, eq=False)
class Linear:
    """Scores that are `features @ weights + intercept`.

    results: (outputs,) slots.
    features: (n,) slots.
    weights: (n, outputs).
    intercept: (outputs,).
    ordered: the source starts from the intercept and adds the products in order, all in the type
        of `weights`, so its bits can be matched. Otherwise any order is right, in float64,
        and the columns stage must refuse features that are not finite.
    sparse: when the source multiplies a sparse matrix, whose terms it adds one by one. The check
        allows for the error of that; the score is the same.
    slack: the check adds it to each weight's size, for a source that sums more or larger terms than these.
    """

    results: Slots
    features: Slots
    weights: Floats
    intercept: Floats
    ordered: bool = False
    sparse: Sparsity = "never"
    slack: float = 0.0

    def __post_init__(self) -> None:
        shape = len(self.features), len(self.results)
        ensure(self.weights.shape == shape, f"expected weights of shape {shape}, got {self.weights.shape}")
        ensure(self.intercept.shape == shape[1:], "expected one intercept for each output")
        ensure(self.ordered or self.weights.dtype == np.float64, "an unordered sum is in float64")

    @property
    def reads(self) -> Slots:
        """The slots that it weighs."""
        return self.features

    def weights_over(self, positions: Ints, n_positions: int) -> Floats:
        """(n_positions, outputs) the weights, each added to the row that `positions`, (n,), gives it."""
        weights = np.zeros((n_positions, len(self.results)))
        np.add.at(weights, positions, self.weights)
        return weights

    def evaluate(self, read: Reader, fusing: bool = False) -> Floats:
        """(rows, outputs) the scores. With `fusing`, an ordered sum uses fused multiply-adds."""
        with np.errstate(all="ignore"):
            values = read(self.features).astype(self.weights.dtype)
            if not self.ordered:
                return values @ self.weights + self.intercept
            sums = np.tile(self.intercept.astype(self.weights.dtype), (len(values), 1))
            for column, weights in zip(values.T, self.weights, strict=True):
                sums = fused.multiply_add(column[:, None], weights, sums, fusing)
        return sums.astype(np.float64)
