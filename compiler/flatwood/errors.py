"""The errors that a user can cause. The command line prints them without a traceback."""

from collections.abc import Sequence
from typing import NamedTuple, Self

__all__ = [
    "DataError",
    "FlatwoodError",
    "MismatchError",
    "ModelError",
    "Obstacle",
    "ToolchainError",
    "UnsupportedModelError",
    "UsageError",
]


class Place(NamedTuple):
    """Where a row or a value is. It prints as in "rows.csv, line 7, column 'age'"."""

    file: str | None = None
    line: int | None = None
    row: int | None = None
    column: str | int | None = None

    def in_column(self, column: str | int | None) -> "Place":
        """The place of one of this row's values."""
        return self._replace(column=column)

    def __str__(self) -> str:
        known = [f"{key} {value!r}" for key, value in self._asdict().items() if value is not None]
        return ", ".join(known if self.file is None else [self.file, *known[1:]])


class Obstacle(NamedTuple):
    """One thing that keeps a model from compiling.

    place: the parts that it lies in, outermost first, such as ("Pipeline step 2 ('pca')",).
    problem: what is not supported, and the remedy.
    """

    place: tuple[str, ...]
    problem: str

    def __str__(self) -> str:
        return ": ".join([*self.place, self.problem])


class FlatwoodError(Exception):
    """A failure whose message names the cause and the remedy."""


class _LocatedError(FlatwoodError):
    def __init__(self, message: str, place: Place | None = None) -> None:
        super().__init__(message)
        self.file, self.line, self.row, self.column = place or Place()

    @classmethod
    def at(cls, place: Place, problem: str) -> Self:
        """An error whose message opens with its place."""
        return cls(f"{place}: {problem}", place)


class ModelError(FlatwoodError, ValueError):
    """The model is missing, unfitted, damaged or past a limit."""


class UnsupportedModelError(ModelError):
    """The model is sound, but uses something that flatwood cannot reproduce exactly.

    obstacles: each such thing, as an `Obstacle`. The message lists them all.
    """

    def __init__(self, message: str, obstacles: Sequence[Obstacle] = ()) -> None:
        super().__init__(message)
        self.obstacles = tuple(obstacles) or (Obstacle((), message),)


class DataError(_LocatedError, ValueError):
    """A data file or array cannot be read as it stands.

    These attributes say where, and are None if they do not apply. They count from 1 in a file, and
    from 0 in an array or a table in memory.

    file: the data file's name.
    line: the line of a text file.
    row: the row of a Parquet file, an array or a table.
    column: the column's name, or its number if it has none.
    """


class UsageError(FlatwoodError, ValueError):
    """An option has a value that cannot work."""


class ToolchainError(FlatwoodError):
    """The C compiler is missing or failed."""


class MismatchError(_LocatedError, AssertionError):
    """The compiled file and its model disagree.

    file, line, row: the first row on which they do, as in `DataError`.
    column: which of that row's answers differs, from 0, if it has several.
    """
