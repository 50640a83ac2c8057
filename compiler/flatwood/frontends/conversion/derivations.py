"""Numbers the columns that a model derives from its texts, which are the last of the IR's inputs."""

from collections.abc import Iterator, Sequence
from typing import Any

from flatwood.frontends.conversion.guesses import Guesses
from flatwood_runtime.schema import Derivation, Derived

# Their count is a guess too, which grows by this much.
_MORE_COLUMNS = 16


class Derivations:
    """The derived columns of one conversion.

    n_given: the number of the user's own columns.
    steps: by column, how it is derived.
    """

    def __init__(self, n_inputs: int, guesses: Guesses) -> None:
        self.n_given, self._guesses = n_inputs - guesses.n_derived, guesses
        self.steps: dict[int, Derivation] = {}
        self._columns: dict[str, int] = {}

    def add(self, step: Derivation) -> int:
        """Return the column that holds a step's results."""
        column = self._columns.setdefault(repr(step), self.n_given + len(self.steps))
        if column == self.n_given + self._guesses.n_derived:
            self._guesses.n_derived += _MORE_COLUMNS
            self._guesses.revise()
        self.steps[column] = step
        return column

    def lineage(self, column: int) -> Iterator[int]:
        """Yield the columns that one is derived from, each after its own sources, and last itself."""
        for source in self.steps[column].sources if column in self.steps else ():
            yield from self.lineage(source)
        yield column

    def source_of(self, column: int) -> int:
        """Return the first of the user's columns behind any column."""
        return next(self.lineage(column))

    def needed(self, is_used: Sequence[Any]) -> set[int]:
        """Return the columns that are used, and those that they are derived from."""
        return {each for column, used in enumerate(is_used) if used for each in self.lineage(column)}

    def require_all_used(self) -> None:
        """Convert the model again if it has columns to spare."""
        if len(self.steps) < self._guesses.n_derived:
            self._guesses.n_derived = len(self.steps)
            self._guesses.revise()

    def finish(self, is_used: Sequence[Any]) -> Derived | None:
        """Return the steps that the model needs."""
        if not self.steps:
            return None
        needed = {self.n_given, *self.needed(is_used)}
        steps = {column: step for column, step in self.steps.items() if column in needed}
        return Derived(self.n_given, steps, self._guesses.is_series)
