"""The error about a value that a model refuses."""

from __future__ import annotations

import sys
from typing import Any


class InputError(ValueError):
    """A value in the input is refused. The message gives its place and the reason.

    problem: the reason, without the place.
    row: counted from 0, or None if a whole column is at fault.
    column: a position among the model's inputs, or None if a whole row is.
    name: that column's name, if the model has names.
    """

    def __new__(cls, *fields: Any, **named: Any) -> Any:
        """Give the installed class if there is one, so that `except` also catches an imported file's copy."""
        installed = getattr(sys.modules.get(__name__), "InputError", InputError)
        return super().__new__(cls) if issubclass(cls, installed) else installed(*fields, **named)

    def __init__(
        self, problem: str, row: int | None = None, column: int | None = None, name: str | None = None
    ) -> None:
        self.problem, self.row, self.column, self.name = problem, row, column, name
        places = [] if row is None else [f"row {row}"]
        places += [] if column is None else [column_label(column, name)]
        super().__init__(f"{', '.join(places)}{' ' if row is None else ': '}{problem}")

    def __reduce__(self) -> tuple[Any, ...]:
        if getattr(sys.modules.get(__name__), "InputError", None) is not type(self):
            # Another process cannot find an imported file's copy by name.
            return ValueError, self.args, vars(self)
        return InputError, (self.problem, self.row, self.column, self.name), vars(self)


def column_label(column: int, name: str | None) -> str:
    """How messages name a column."""
    return f"column {column}" if name is None else f"column {column} ({name!r})"
