"""A file of rows, as a user names it to a command or a function."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from flatwood.errors import UsageError

FilePath: TypeAlias = str | os.PathLike[str]


def _say_nothing(text: str) -> None:
    pass


@dataclass(frozen=True)
class DataFile:
    """A path, and the user's answers to what the file leaves open. None leaves an answer to the file.

    path: "-" is standard input.
    header, decimal: whether a CSV file has a header, and its decimal mark.
    first_feature: the number that an svmlight file gives column 0.
    absent: what a feature that an svmlight line leaves out is: "zero" or "missing".
    column: of a table, the one that holds a text model's texts.
    label, query, ignore: of a table, the columns that are not features, by name or by number from 1.
    note: is told what was assumed about the file.
    """

    path: FilePath
    header: bool | None = None
    decimal: str | None = None
    first_feature: int | None = None
    column: str | None = None
    absent: str | None = None
    label: str | None = None
    query: str | None = None
    ignore: Sequence[str] = ()
    note: Callable[[str], None] = _say_nothing

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"the decimal mark is '.' or ',', not {self.decimal!r}")
        if self.absent not in (None, "zero", "missing"):
            raise UsageError(f"an absent feature is 'zero' or 'missing', not {self.absent!r}")

    @property
    def set_aside(self) -> list[str]:
        """The columns that the user says are not features."""
        return [name for name in (self.label, self.query, *self.ignore) if name is not None]

    def refuse_columns(self) -> None:
        """For a file that has proved not to be a table."""
        if self.set_aside:
            raise UsageError(f"{self.path} is not a table; leave out --label, --query and --ignore")


def as_file_or_rows(data: Any) -> Any:
    """A path as a DataFile. Anything else is one already, or holds the rows itself."""
    return DataFile(data) if isinstance(data, str | os.PathLike) else data
