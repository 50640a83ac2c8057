"""The one column step that mixes columns in an order that its library leaves open."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from typing_extensions import override

from flatwood.ir.arrays import Bools, Floats, Ints, ensure
from flatwood.ir.precision import Precision
from flatwood.ir.sparse import as_csr
from flatwood.ir.steps import Reader, SourcedStep, Step


@dataclass(frozen=True, eq=False)
class Project(SourcedStep):
    """The product of `sources`, (n,) finite values, and `weights`, (n, k). Its C twin is PROJECT.

    Each sum starts at 0 and takes the terms in order, as SciPy does with a sparse row. A library
    may give a dense row to BLAS, whose order depends on the batch, so the check allows for any order.

    precision: when it means float32, the products and the sums are in float32.
    """

    weights: Floats
    precision: Precision = None

    def __post_init__(self) -> None:
        shape = len(self.sources), len(self.results)
        ensure(self.weights.shape == shape, f"expected a projection of shape {shape}")
        ensure(np.isfinite(self.weights).all(), "a projection's weight is not finite")
        ensure(self.precision is None or self.weights.dtype == np.float32, "expected float32 weights")

    @override
    def evaluate(self, read: Reader, float32: bool = False) -> Floats:
        with np.errstate(over="ignore"):
            rows = as_csr(read(self.sources).astype(np.float32 if float32 else np.float64))
        return np.asarray(rows @ self.weights, np.float64)

    @override
    def keep(self, wanted: Bools | Ints) -> Self:
        return replace(self, results=self.results[wanted], weights=self.weights[:, wanted])


def projected_slots(columns: Sequence[Step], n_slots: int) -> Bools:
    """(n_slots,) the features that depend on a projection, and so on its order."""
    depends = np.zeros(n_slots, bool)
    if any(isinstance(step, Project) for step in columns):
        for step in columns:
            depends[step.results] = isinstance(step, Project) or depends[step.reads].any()
    return depends
