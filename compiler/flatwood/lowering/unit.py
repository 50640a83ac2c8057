"""What a lowering hands to the C templates."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


@dataclass
class Unit:
    """The model's side of one C source file.

    constants: become `#define NAME value`. A string is C text of our own, never a user's.
    tables: become `const T name[]`, flattened, where T is the C twin of the array's dtype.
    types: become typedefs.
    functions: generated C, which may use all of the above.
    """

    constants: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, NDArray[Any]] = field(default_factory=dict)
    types: dict[str, DTypeLike] = field(default_factory=dict)
    functions: list[str] = field(default_factory=list)

    def __or__(self, other: "Unit") -> "Unit":
        return Unit(
            self.constants | other.constants,
            self.tables | other.tables,
            self.types | other.types,
            self.functions + other.functions,
        )


@dataclass(frozen=True)
class Kernel:
    """A lowered scorer.

    template: the C header that scores with the unit's tables.
    strategy: what users see, such as "circuit+walk".
    row_cycles: about what a row of a large batch costs, to judge when threads pay.
    chunk_rows: how many rows it likes to be given at once.
    vectorised: worth compiling for each instruction set.
    selects: it can fill a chunk's shortlists in place of its scores.
    """

    template: str
    strategy: str
    unit: Unit
    row_cycles: float
    chunk_rows: int
    vectorised: bool = True
    selects: bool = False


def c_literal(value: Any) -> str:
    """C text for exactly this value."""
    if isinstance(value, str):
        return value
    if isinstance(value, int | np.integer | np.bool_):
        return f"{int(value)}u" if value >= 2**31 else str(int(value))
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    # The shortest digits that read back to the same value, in its own type.
    return (
        f"{np.format_float_scientific(value, trim='0')}f"
        if isinstance(value, np.float32)
        else repr(float(value))
    )


def c_type(dtype: DTypeLike) -> str:
    name = np.dtype(dtype).name
    return {"float32": "float", "float64": "double"}.get(name, f"{name}_t")


def narrowest(values: NDArray[Any]) -> NDArray[Any]:
    """Integers in the smallest type that holds them."""
    low, high = int(values.min(initial=0)), int(values.max(initial=0))
    return values.astype(np.min_scalar_type(high) if low >= 0 else np.int32)
