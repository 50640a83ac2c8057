"""Turns column steps, among them sparse blocks, into the C function that makes one row. See blocks.h."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
from typing_extensions import override

from flatwood.ir import Model, Slots
from flatwood.ir.blocks import Block, BlockIndex, Weighing
from flatwood.ir.projection import Project
from flatwood.ir.steps import Step
from flatwood.ir.text import utf8
from flatwood.lowering.parameters import Code, Parameters, c_literal
from flatwood.lowering.steps.program import Program
from flatwood.lowering.text.vectorizer import VectorizerParameters, lower_vectorizer
from flatwood.passes.split_texts import Split

LOGGED_COUNTS = 4096


class RowParameters(Parameters, header="text/rows.h"):
    """How a row with texts becomes a row of features."""

    n_row_values: int
    n_row_columns: int
    rows_are_dense: bool
    make_row: Code


def lower_rows(model: Model, split: Split) -> tuple[RowParameters, list[VectorizerParameters]]:
    """The split's steps, and the vectorizers that they call. The i-th must be exported as `vectorizer{i}`."""
    program = _RowProgram(model, split)
    rows = RowParameters(
        n_row_values=program.n_values,
        n_row_columns=len(split.features),
        rows_are_dense=program.is_dense,
        make_row=program.function(),
    )
    return rows, [lower_vectorizer(block.vectorizer) for block in program.vectorized if block.vectorizer]


class _RowProgram(Program):
    """A block has no place among the values: whatever reads it appends its entries, and works on those.

    vectorized: the blocks that count terms.
    is_dense: no feature is in a block, so the row is written out whole.
    """

    def __init__(self, model: Model, split: Split) -> None:
        self._index = BlockIndex(split.steps)
        self.vectorized = [block for block in self._index.blocks if block.vectorizer]
        self.is_dense = bool((self._index.find(split.features) < 0).all())
        absent = split.rest.schema.absent
        # The slots of blocks that are needed one by one. Each block is made dense once, for all of them.
        self._is_scattered = np.zeros(model.n_slots, bool)
        for step in split.steps:
            self._is_scattered[step.reads] |= not self._index.reads_entries(step)
        for block, at in self._index.groups(split.features):
            self._is_scattered[split.features[at]] |= absent == 0 and block.absent != 0
        super().__init__("make_row", model, np.arange(model.schema.n_inputs), split.steps, "dense")
        if self.is_dense:
            self.statements.append(
                self._loop(len(split.features), f"out[i] = {self._values(split.features)};")
            )
        else:
            self._append(split.features, stores_zeros=absent != 0)

    def function(self) -> Code:
        """`make_row`, after the declarations that it needs."""
        start = "enum { lanes = 1 };", "const uint64_t float32_groups = float32_groups_of(rows);"
        body = [
            *start,
            "flatwood_status status = FLATWOOD_OK;",
            "(void)float32_groups, (void)e, (void)out, (void)fault;",
        ]
        lines = "\n".join([*body, *self.statements, "return status;"]).replace("\n", "\n    ")
        arguments = (
            "double *restrict v, const flatwood_rows *rows, entries *e, double *out, flatwood_fault *fault"
        )
        called = (f"HIDDEN vectorizer INTERNAL(vectorizer{i});" for i in range(len(self.vectorized)))
        function = f"INLINE flatwood_status {self.name}({arguments}) {{\n    {lines}\n}}"
        return Code("\n".join(['#include "text/blocks.h"', *called, "", function]), self._tables)

    @override
    def _translate(self, step: Step) -> None:
        if not self._index.reads_entries(step):
            return super()._translate(step)
        slots = step.results[self._is_scattered[step.results]] if isinstance(step, Block) else step.results
        if not len(slots):
            return None
        first, self.n_values = self.n_values, self.n_values + len(slots)
        with self._scope():
            if isinstance(step, Project):
                self._append(step.sources)
                self.statements.append(self._project(step, first))
            elif isinstance(step, Block):
                self._append_block(step, slots, 0)
                absent = c_literal(step.absent)
                self.statements.append(f"scatter_entries(e, start, v + {first}, {len(slots)}, {absent});")
        self.position[slots] = first + np.arange(len(slots))
        return None

    def _append(self, slots: Slots, stores_zeros: bool = False) -> None:
        """Append the entries of a row whose columns are these slots. An absent one is 0, or else stored."""
        found = self._index.find(slots)
        for block, at in self._index.groups(slots):
            if block.absent != 0 and not stores_zeros:
                found[at] = -1
        for first, end in pairwise([0, *(np.flatnonzero(np.diff(found)) + 1).tolist(), len(slots)]):
            run = slots[first:end]
            if found[first] >= 0:
                with self._scope():
                    self._append_block(self._index.blocks[found[first]], run, first)
            else:
                arguments = f"v, {self._positions(run)}, {len(run)}, {first}, {c_literal(stores_zeros)}"
                self.statements.append(f"if (!append_values(e, {arguments})) return FLATWOOD_NO_MEMORY;")

    def _append_block(self, block: Block, slots: Slots, first: int) -> None:
        """Append some of a block's slots, ascending, as the columns from `first` on."""
        if block.vectorizer:
            self._count_terms(block, block.vectorizer.glue)
        else:
            self._append(block.sources)
        for weighing in block.weighings:
            self.statements.append(self._weigh(block, weighing))
        if len(slots) < len(block.results):
            places = np.full(len(block.results), -1, np.int32)
            places[slots - block.results[0]] = first + np.arange(len(slots))
            self.statements.append(f"select_columns(e, start, {self._table(places)});")
        elif first:
            self.statements.append(f"shift_columns(e, start, {first});")

    def _count_terms(self, block: Block, glue: tuple[str, ...]) -> None:
        is_bare, columns = self._model.encoded is not None, block.sources.tolist()
        pieces = [
            f"texts[{at // 2}]" if at % 2 else self._span(glue[at // 2]) for at in range(2 * len(glue) - 1)
        ]
        calls = [
            (f"find_text(rows, {int(is_bare)}, v[{column}], texts + {at})", column)
            for at, column in enumerate(columns)
        ]
        if len(pieces := list(filter(None, pieces))) > 1:
            calls.append(
                (f"join_texts(e, (span[]){{{', '.join(pieces)}}}, {len(pieces)}, texts)", columns[0])
            )
        calls.append((f"INTERNAL(vectorizer{self.vectorized.index(block)})(texts[0], e)", columns[0]))
        with self._scope():
            self.statements.append(f"span texts[{len(columns)}];")
            for call, column in calls:
                refusal = f"return fault->column = {-1 if is_bare else column}, status;"
                self.statements.append(f"if ((status = {call})) {refusal}")

    def _span(self, text: str) -> str:
        """C for a text that is not empty. It goes in a table, since users' text is never code."""
        return text and f"{{{self._table(np.frombuffer(utf8(text), np.uint8))}, {len(utf8(text))}}}"

    def _project(self, step: Project, first: int) -> str:
        width, weights = len(step.results), self._table(np.ascontiguousarray(step.weights))
        arguments = f"e, start, {weights}, {width}, v + {first}, v + {self.n_values}"
        self.n_values += width
        return self._in_precision(
            step.precision,
            "float32_groups",
            lambda float32: f"PROJECT_ENTRIES({'float' if float32 else 'double'}, {arguments})",
        )

    def _weigh(self, block: Block, weighing: Weighing) -> str:
        factors = [] if weighing.factors is None else [self._table(weighing.factors.astype(np.float64))]

        def call(float32: bool) -> str:
            arguments = ["e", "start", c_literal(float32), *factors]
            if weighing.operation == "log":
                logs = (
                    np.log(np.arange(1, LOGGED_COUNTS + 1, dtype=np.float32 if float32 else np.float64)) + 1
                )
                arguments += [self._table(logs.astype(np.float64)), str(LOGGED_COUNTS)]
            return f"weigh_{weighing.operation}({', '.join(arguments)});"

        return self._in_precision(block.precision, "float32_groups", call)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        """The statements inside know as `start` where their entries begin."""
        outer, self.statements = self.statements, ["const size_t start = e->count;", "(void)start;"]
        yield
        self.statements = [*outer, "\n".join(["{", *self.statements]).replace("\n", "\n    ") + "\n}"]
