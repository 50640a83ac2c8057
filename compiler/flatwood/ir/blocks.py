"""Sparse blocks: the column steps whose results are many, and mostly absent.

A block's slots are read like any others. Only lowering treats them apart: it keeps a block as its stored
entries, so a row's cost follows its terms and not the vocabulary. The C twin is text/blocks.h.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeGuard

import numpy as np
from typing_extensions import override

from flatwood.ir.arrays import Bools, Floats, Ints, Slots, ensure, offsets_of, run_of_each, to_float32
from flatwood.ir.precision import Precision
from flatwood.ir.projection import Project
from flatwood.ir.sparse import Csr, as_csr
from flatwood.ir.steps import Apply, Reader, SourcedStep, Step, is_slots
from flatwood.ir.text import Vectorizer


@dataclass(frozen=True, eq=False)
class Weighing:
    """One change to a row's stored values.

    operation: "binary" makes each 1, and "log" makes a count 1 + log(count). "scale" multiplies each
        by its column's entry in `factors`, (columns,). "l1" and "l2" divide by that norm, unless it is 0.
    """

    operation: Literal["binary", "log", "scale", "l1", "l2"]
    factors: Floats | None = None

    def evaluate(self, X: Csr) -> Floats:
        """(stored,) the new values, before they are rounded to the row's type."""
        values: Floats = X.data
        if self.operation == "binary":
            return np.ones_like(values)
        if self.operation == "log":
            return np.log(values) + 1
        if self.factors is not None:
            scaled: Floats = values * self.factors[X.indices]
            return scaled
        row = run_of_each(X.indptr)
        totals = np.bincount(row, np.abs(values) if self.operation == "l1" else values * values)
        norms = totals if self.operation == "l1" else np.sqrt(totals)
        return values / np.where(norms == 0, 1, norms)[row]


@dataclass(frozen=True, eq=False)
class Block(SourcedStep):
    """Makes a sparse row, and weighs its stored values.

    vectorizer: counts the terms of the text columns in `sources`, (k,), which its `glue` makes one text of.
        If None, the row is the sources, (n,) finite values, of which those that are 0 are absent.
    precision: when it means float32, each weighing is rounded to float32.
    absent: what an absent entry's slot holds. A stored 0 is -0.0, so that a later block can tell.
    """

    vectorizer: Vectorizer | None = None
    weighings: tuple[Weighing, ...] = ()
    precision: Precision = None
    absent: float = 0.0

    def __post_init__(self) -> None:
        width = self.vectorizer.n_columns if self.vectorizer else len(self.sources)
        ensure(len(self.results) == width, f"expected a block of {width:,} results")
        tables = (weighing.factors for weighing in self.weighings if weighing.factors is not None)
        fits = all(len(table) == width and np.isfinite(table).all() for table in tables)
        ensure(fits, f"expected finite weights for {width:,} terms")

    @property
    def holds_counts(self) -> bool:
        """Whether every stored value is a whole number above 0."""
        operations = [weighing.operation for weighing in self.weighings]
        return operations == ["binary"] or bool(
            self.vectorizer and not (operations or self.vectorizer.signed)
        )

    def entries(self, read: Reader, float32: bool = False, texts: Sequence[str] = ()) -> Csr:
        """(rows, results) the stored entries. Without `texts`, every text counts as empty."""
        values = read(self.sources)
        if self.vectorizer:
            X = self.vectorizer.count([texts[int(at)] if len(texts) else "" for at in row] for row in values)
        else:
            stored = (values != 0) | np.signbit(values)
            X = as_csr((values[stored], stored.nonzero()[1], offsets_of(stored.sum(axis=1))), values.shape)
        with np.errstate(all="ignore"):
            for weighing in self.weighings:
                X.data = X.data.astype(np.float32 if float32 else np.float64)
                X.data = weighing.evaluate(X)
        X.data = to_float32(X.data) if float32 else X.data
        return X

    @override
    def evaluate(self, read: Reader, float32: bool = False, texts: Sequence[str] = ()) -> Floats:
        return self.spread(self.entries(read, float32, texts))

    def spread(self, X: Csr) -> Floats:
        """The values that slots hold for these entries."""
        values = np.full(X.shape, self.absent, order="F")
        values[run_of_each(X.indptr), X.indices] = np.where(X.data == 0, -0.0, X.data)
        return values


class BlockIndex:
    """Finds the blocks that slots belong to. The results of each must be consecutive slots."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.blocks = sorted((s for s in steps if isinstance(s, Block)), key=lambda block: block.results[0])
        self._edges = np.array([(b.results[0], b.results[-1] + 1) for b in self.blocks], np.int64).ravel()

    def find(self, slots: Slots) -> Ints:
        """For each slot, the place of its block in `blocks`, or -1."""
        n_passed = np.searchsorted(self._edges, slots, "right")
        return np.where(n_passed % 2, n_passed // 2, -1)

    def groups(self, slots: Slots) -> Iterator[tuple[Block, Ints]]:
        """Each block that has some of the slots, with their positions."""
        found = self.find(slots) if self.blocks else slots[:0]
        for place in np.flatnonzero(np.bincount(found + 1)[1:]):
            yield self.blocks[place], np.flatnonzero(found == place)

    def absent_in(self, slots: Slots) -> float:
        """What a row of these slots leaves out: NaN if that is so in each of its blocks, and else 0."""
        marks = [math.isnan(block.absent) for block, _ in self.groups(slots)]
        return math.nan if marks and all(marks) else 0.0

    def widened(self, slots: Slots) -> Slots:
        """The distinct slots in order, but each block whole, if its absent entries are those of the row.

        Such a block costs only what it stores. Any other would cost every column.
        """
        absent, is_alone = self.absent_in(slots), np.ones(len(slots), bool)
        runs = {}
        for block, at in self.groups(slots):
            if (block.absent == 0) == (absent == 0):
                runs[int(at[0])], is_alone[at] = block.results, False
        alone = np.flatnonzero(is_alone)
        runs |= {
            at: slots[at : at + 1] for at in alone[np.unique(slots[alone], return_index=True)[1]].tolist()
        }
        return np.concatenate([slots[:0], *(runs[at] for at in sorted(runs))])

    def reads_entries(self, step: Step) -> bool:
        """Whether the step works on a row's stored entries, and not on each of its slots."""
        return isinstance(step, Block) or (isinstance(step, Project) and self.form_a_row(step.sources))

    def are_whole(self, slots: Slots) -> bool:
        """Whether distinct slots leave out nothing of the blocks that they are in."""
        return all(len(at) == len(block.results) for block, at in self.groups(slots))

    def form_a_row(self, slots: Slots) -> bool:
        """Whether some of the slots are in blocks, and all those can be read as stored entries, in order."""
        groups = list(self.groups(slots))
        return bool(groups) and all(b.absent == 0 and (np.diff(slots[at]) > 0).all() for b, at in groups)


def encoded_slots(columns: Sequence[Step], read_later: Slots, n_slots: int) -> Slots:
    """`Model.encoded`: the last blocks, or the projections of whole ones."""
    index, last = BlockIndex(columns), []
    # What those steps and the ones before them read, and what the later parts do.
    read_early, read_late = np.zeros((2, n_slots), bool)
    read_late[read_later] = True
    for step in reversed(columns):
        is_inner, used = read_early[step.results].any(), read_late[step.results]
        is_projected = isinstance(step, Project) and index.reads_entries(step) and index.are_whole(step.reads)
        is_early = is_inner or is_projected or isinstance(step, Block)
        if is_early and (used.any() or not is_inner):
            last.append(step.results[used] if isinstance(step, Block) and used.any() else step.results)
        if is_early or used.any() or not len(used):
            (read_early if is_early else read_late)[step.reads] = True
    return index.widened(np.concatenate(last[::-1]))


def keeps_absent(step: Step) -> TypeGuard[Apply]:
    """Whether it is what a scaler does to a sparse matrix, in which the same entries then stay absent."""
    operations = "multiply", "at_least", "at_most"
    return isinstance(step, Apply) and step.operation in operations and not is_slots(step.operands[1])


def may_be_stored_zeros(columns: Sequence[Step], n_slots: int) -> Bools:
    """(n_slots,) the signed counts, which can cancel out, and all that is made of them one by one."""
    marked = np.zeros(n_slots, bool)
    for step in columns:
        if isinstance(step, Block) and step.vectorizer:
            is_binary = any(weighing.operation == "binary" for weighing in step.weighings)
            marked[step.results] = step.vectorizer.signed and not is_binary
        elif isinstance(step, Block | Apply):
            marked[step.results] = marked[step.reads].reshape(-1, len(step.results)).any(axis=0)
    return marked
