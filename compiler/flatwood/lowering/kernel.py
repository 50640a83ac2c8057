"""A lowered scorer."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flatwood.lowering.parameters import Definitions, Parameters
from flatwood.lowering.steps.columns import ColumnParameters


@dataclass(frozen=True)
class Kernel:
    """One scorer as a C source: the header of `parameters`, which reads its features through `columns`.

    strategy: what users see, such as "circuit+walk".
    row_cycles: about what a row of a large batch costs, to judge when threads pay.
    chunk_rows: how many rows it likes to be given at once.
    vectorised: worth compiling for each instruction set.
    selects: it can fill a chunk's shortlists in place of its scores.
    sums_repeats: it only adds up a CSR row's entries, so a column may be stored twice.
    avx2_rows: the sizes of batch on which a forest is quicker with AVX2 than with AVX-512.
    choices: what the lowering decided, in words, for the printed plan.
    """

    columns: ColumnParameters
    parameters: Parameters
    strategy: str
    row_cycles: float
    chunk_rows: int
    vectorised: bool = True
    selects: bool = False
    sums_repeats: bool = False
    avx2_rows: range = range(0)
    choices: Mapping[str, str] = field(default_factory=dict)

    @property
    def definitions(self) -> Definitions:
        """All that its source defines before the header."""
        return Definitions.of(self.columns, self.parameters)

    @property
    def table_bytes(self) -> int:
        """The size of all its tables."""
        return sum(table.nbytes for table in self.definitions.tables.values())
