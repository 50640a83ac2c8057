"""Turns steps into a C function that runs them on one row, held as doubles in `v`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.ir import Model, Slots
from flatwood.ir.arrays import Floats, Ints, offsets_of, to_float32
from flatwood.ir.steps import (
    Apply,
    HashLookup,
    Interpolate,
    Layout,
    Lookup,
    Reduce,
    Require,
    Sort,
    Step,
    WeightedMedian,
    is_slots,
)
from flatwood.lowering.hashing import hash_table
from flatwood.lowering.unit import Unit, c_literal


class Program:
    """The statements for `steps` under one input layout. The `inputs` start at v[0], in order."""

    def __init__(self, name: str, model: Model, inputs: Slots, steps: Sequence[Step], layout: Layout) -> None:
        self.name = name
        self.n_values = len(inputs)
        # (slots,) where in `v` each slot lies.
        self.position = np.full(model.n_slots, -1, np.int32)
        self.position[inputs] = np.arange(len(inputs))
        self.statements: list[str] = []
        self._model = model
        self._tables: dict[str, NDArray[Any]] = {}
        for step in steps:
            applies = not isinstance(step, Apply | Require) or step.only in (None, layout)
            if isinstance(step, Apply) and (not applies or _changes_nothing(step)):
                self.position[step.results] = self.position[step.operands[0].astype(np.int64)]
            elif applies:
                self._translate(step)

    def finish(self, outputs: Slots, output_type: str) -> Unit:
        """The function, which ends by copying the `outputs` to `out`."""
        copy = self._loop(len(outputs), f"out[i] = ({output_type}){self._values(outputs)};")
        body = ["(void)float32_groups, (void)column;", *self.statements, copy, "return FLATWOOD_OK;"]
        signature = (
            f"INLINE flatwood_status {self.name}(double *restrict v, uint64_t float32_groups,\n"
            f"        {output_type} *restrict out, int64_t *column)"
        )
        lines = "\n".join(body).replace("\n", "\n    ")
        return Unit(tables=self._tables, functions=[f"{signature} {{\n    {lines}\n}}"])

    def _translate(self, step: Step) -> None:
        first, count = self.n_values, len(step.results)
        self.n_values += count
        result = f"v[{first} + i]"
        match step:
            case Apply():
                statement = self._apply(step, result)
            case Require():
                statement = self._require(step)
            case Lookup():
                statement = self._loop(count, f"{result} = {self._lookup(step)};")
            case HashLookup():
                statement = self._hash_lookup(step, first)
            case Reduce():
                length = step.sources.shape[1]
                sources = f"{self._positions(step.sources)} + i * {length}"
                statement = self._loop(count, f"{result} = op_{step.operation}(v, {sources}, {length});")
            case Sort():
                statement = f"op_sort(v + {first}, v, {self._positions(step.sources)}, {count});"
            case WeightedMedian():
                arguments = (
                    f"{self._positions(step.sources)}, {self._table(step.weights)}, {len(step.sources)}"
                )
                statement = f"v[{first}] = op_weighted_median(v + {self.n_values}, v, {arguments});"
                self.n_values += 2 * len(step.sources)
            case Interpolate():
                curve = f"{self._table(step.knots)}, {self._table(step.values)}, {len(step.knots)}"
                statement = f"v[{first}] = op_interpolate({self._values(step.sources)}, {curve});"
            case _:
                raise NotImplementedError(type(step).__name__)
        self.statements.append(statement)
        self.position[step.results] = first + np.arange(count)

    def _apply(self, step: Apply, result: str) -> str:
        def loop(float32: bool) -> str:
            rounded = to_float32 if float32 and step.round_constants else np.asarray
            operands = [
                self._values(o) if is_slots(o) else self._constants(rounded(o)) for o in step.operands
            ]
            value = f"op_{step.operation}({', '.join(operands)})"
            return self._loop(
                len(step.results), f"{result} = {f'to_float32({value})' if float32 else value};"
            )

        if not step.precision:
            return loop(float32=step.precision is not None)
        mask = f"UINT64_C({self._model.mask_of(step.precision):#x})"
        return f"if ((float32_groups & {mask}) == {mask})\n    {loop(True)}\nelse\n    {loop(False)}"

    def _require(self, step: Require) -> str:
        value = self._values(step.sources)
        refusal = "FLATWOOD_UNKNOWN_CATEGORY" if step.unknown_category else f"refusal_of({value})"
        return (
            f"for (int i = 0; i < {len(step.sources)}; i++)\n"
            f"    if (is_refused({value}, {c_literal(step.allow_nan)}, {c_literal(float(step.limit))}))\n"
            f"        return *column = {self._integers(step.inputs)}, {refusal};"
        )

    def _lookup(self, step: Lookup) -> str:
        tables = [step.table(i) for i in range(len(step.sources))]
        keys, values, shifts = zip(
            *(hash_table((keys + 0).view(np.uint64), found[:-2], found[-2]) for keys, found in tables),
            strict=True,
        )
        start = self._integers(offsets_of([len(table) for table in keys])[:-1])
        places = [f"{self._table(np.concatenate(parts))} + {start}" for parts in (keys, values)]
        arguments = self._values(step.sources), *places, self._integers(np.array(shifts))
        return f"op_lookup({', '.join(arguments)}, {self._constants(step.missing)})"

    def _hash_lookup(self, step: HashLookup, first: int) -> str:
        keys, values, shift = hash_table(step.keys, step.values, step.default)
        key = f"hash_values(v, {self._positions(step.sources)}, {len(step.sources)})"
        width = len(step.results)
        entry = f"{self._table(values)} + {width} * probe({self._table(keys)}, {shift}, {key})"
        return f"memcpy(v + {first}, {entry}, {width} * sizeof(double));"

    @staticmethod
    def _loop(count: int, statement: str) -> str:
        return f"for (int i = 0; i < {count}; i++) {statement}"

    def _table(self, values: NDArray[Any]) -> str:
        name = f"{self.name}_{len(self._tables)}"
        self._tables[name] = values
        return name

    def _positions(self, slots: Slots) -> str:
        return self._table(self.position[slots])

    def _values(self, slots: Any) -> str:
        """C for the value of the i-th slot."""
        return f"v[{self._integers(self.position[slots])}]"

    def _integers(self, values: Ints) -> str:
        """C for the i-th integer, without a table where they are all alike or count up."""
        steps = np.diff(values)
        if not steps.any():
            return str(values[0])
        return f"{values[0]} + i" if (steps == 1).all() else f"{self._table(values.astype(np.int32))}[i]"

    def _constants(self, values: Floats) -> str:
        """C for the i-th constant."""
        bits = values.view(np.uint64)
        return c_literal(values[0]) if (bits == bits[0]).all() else f"{self._table(values)}[i]"


def _changes_nothing(step: Apply) -> bool:
    return step.operation == "copy" and step.precision is None and is_slots(step.operands[0])
