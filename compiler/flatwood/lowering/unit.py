"""What a lowering hands to the C templates."""

from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray


@dataclass
class Unit:
    """The model's side of one C source file.

    constants: become `#define NAME value`. A string is C text of our own, never a user's.
    tables: become `const T name[]`, flattened, where T is the C twin of the array's dtype.
    """

    constants: dict[str, int | float | str] = field(default_factory=dict)
    tables: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __or__(self, other: "Unit") -> "Unit":
        return Unit(self.constants | other.constants, self.tables | other.tables)
