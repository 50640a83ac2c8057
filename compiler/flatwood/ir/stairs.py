"""The `Staircase` step: a function of one value that is level between edges, such as a binning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from typing_extensions import override

from flatwood.ir.arrays import Bools, Floats, Ints, Slots, ensure, ensure_runs, offsets_of, take_runs
from flatwood.ir.steps import Reader, SourcedStep


class Stairs(NamedTuple):
    """One function. `values[i]` holds from `edges[i]` on. They ascend from -inf. NaN gives `missing`."""

    edges: Floats
    values: Floats
    missing: float = np.nan


@dataclass(frozen=True, eq=False)
class Staircase(SourcedStep):
    """Maps each of `sources`, (k,), through its own `Stairs`.

    offsets: (tables + 1,) table i is edges and values [offsets[i]:offsets[i + 1]].
    missing: (k, variants). Each source has this many tables, one after another.
    choice: (k,) slots that hold the variant, if there are several. It is the same in all rows of a call.
    """

    offsets: Ints
    edges: Floats
    values: Floats
    missing: Floats
    choice: Slots | None = None

    def __post_init__(self) -> None:
        ensure_runs(self.offsets, self.missing.size, len(self.edges), "staircase")
        is_first = np.isin(np.arange(len(self.edges)), self.offsets)
        ascends = np.append(False, self.edges[1:] >= self.edges[:-1])
        ensure(np.where(is_first, self.edges == -np.inf, ascends).all(), "a staircase's edges do not ascend")

    @classmethod
    def of(
        cls, results: Slots, sources: Slots, tables: Sequence[Stairs], choice: Slots | None = None
    ) -> Self:
        """The step with these tables, in which each source's variants follow one another."""
        edges, values, missing = zip(*tables, strict=True)
        runs = (np.concatenate(each, dtype=np.float64) for each in (edges, values))
        by_source = np.array(missing, np.float64).reshape(len(sources), -1)
        return cls(
            results, sources, offsets_of(list(map(len, edges))), next(runs), next(runs), by_source, choice
        )

    @property
    @override
    def reads(self) -> Slots:
        return self.sources if self.choice is None else np.append(self.sources, self.choice)

    def table(self, index: int, variant: int = 0) -> Stairs:
        """The function of one source."""
        number = index * self.missing.shape[1] + variant
        items = slice(self.offsets[number], self.offsets[number + 1])
        return Stairs(self.edges[items], self.values[items], self.missing[index, variant])

    @override
    def evaluate(self, read: Reader) -> Floats:
        found = read(self.sources)
        result = np.empty(found.shape)
        variant = int(read(self.choice)[0, 0]) if self.choice is not None and found.size else 0
        for index, x in enumerate(found.T):
            edges, values, missing = self.table(index, variant)
            result[:, index] = np.where(np.isnan(x), missing, values[np.searchsorted(edges, x, "right") - 1])
        return result

    @override
    def keep(self, wanted: Bools | Ints) -> Self:
        numbers = np.arange(self.missing.size).reshape(self.missing.shape)[wanted]
        offsets, items = take_runs(self.offsets, numbers.ravel())
        tables = offsets, self.edges[items], self.values[items], self.missing[wanted]
        choice = None if self.choice is None else self.choice[wanted]
        return type(self)(self.results[wanted], self.sources[wanted], *tables, choice)
