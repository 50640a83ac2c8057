"""Rows that come as users pass them, and not from the IR. The compiled file itself encodes them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from flatwood.checking.rows.boundary import MAX_CELLS
from flatwood.checking.rows.cases import INTERPRETER, Case, accepting, ask, numbered, shifted, take_rows
from flatwood.checking.rows.containers import for_source, in_common_container
from flatwood.checking.rows.wide import affordable_scores
from flatwood.codegen.schema_json import write_group
from flatwood.errors import DataError, Place
from flatwood.frontends.imported import Imported
from flatwood.ir import Group, Model, Output, interpret
from flatwood.ir.arrays import Floats, Ints, run_of_each
from flatwood_runtime.derived import as_given


@dataclass(frozen=True, eq=False)
class Answered:
    """A `Case` whose rows are not encoded yet."""

    form: str
    X: Any
    answered_by: str
    expected: Mapping[str, Any]

    def encoded_by(self, predictor: Any, model: Model) -> Case:
        """The case, with the numbers that the compiled file makes of X."""
        with accepting(self.answered_by, self.form):
            rows, sparse, passed, texts = _encode(model, predictor, self.X)
        return Case(
            self.form, rows, self.X, self.answered_by, self.expected, sparse, passed=passed, texts=texts
        )


def given_cases(
    imported: Imported, predictor: Any, X: Any, place: Callable[[int], Place] = numbered
) -> Iterator[Case]:
    """A user's own rows, a part at a time. A value that the model refuses raises ValueError."""
    model, oracle = imported.model, imported.oracle
    # A refusal then names its row in X, not in a part.
    scores = predictor.raw_scores(X)
    if not (n_rows := len(scores[0] if isinstance(scores, list) else scores)):
        raise DataError("the data has no rows")
    objects = oracle.object_columns if oracle else {}
    X = in_common_container(given := as_given(model.schema), objects, X)
    # The interpreter holds a value for each slot and a node for each tree.
    size = max(MAX_CELLS // (model.n_slots + sum(forest.n_trees for forest in model.forests)) // 4, 1)
    if oracle and model.schema.texts:  # a row has many slots, but only a row that differs is interpreted
        size = min(affordable_scores(model), MAX_CELLS // model.schema.n_inputs + 1)
    for start in range(0, n_rows, size):
        part = take_rows(X, start, min(start + size, n_rows))
        rows, sparse, passed, texts = _encode(model, predictor, part)
        if oracle:
            shown = for_source(given, objects, part)
            answered_by, expected = oracle.name, ask(model, oracle, shown, f"the rows from {place(start)}")
            expected = {name: _as_declared(model.outputs[name], each) for name, each in expected.items()}
        else:
            answered_by, expected = INTERPRETER, interpret(model, rows, sparse, passed, texts)
        in_part = partial(shifted, place, start)
        yield Case("given rows", rows, part, answered_by, expected, sparse, in_part, passed, texts)


def _as_declared(output: Output, answer: Any) -> Any:
    """Whole coefficients make integers of rows of integers. The other cases hold an output to its type."""
    is_whole = isinstance(answer, np.ndarray) and answer.dtype.kind == "i"
    return answer.astype(output.dtype) if is_whole and not output.labels else answer


def _encode(model: Model, predictor: Any, X: Any) -> tuple[Floats, bool, list[Group], list[str]]:
    """The `rows`, `sparse`, `passed` and `texts` of a case."""
    encoded = predictor.encode(X)
    if model.schema.text:
        numbers = np.arange(encoded.shape[0], dtype=np.float64)[:, None]
        return numbers, False, [], _split(encoded.values, encoded.row_starts)
    # The file numbers only the groups that the passes have left.
    listed = enumerate(predictor.info["precision_groups"])
    passing = [group for bit, group in listed if encoded.float32_groups >> bit & 1]
    passed = [group for group in model.precision_groups if passing and write_group(group) in passing]
    if encoded.row_starts is None:
        return encoded.values, False, passed, _split(*encoded.texts) if encoded.texts else []
    rows = np.full((encoded.shape[0], model.schema.n_inputs), model.schema.absent, encoded.values.dtype)
    used = np.flatnonzero(encoded.column_indices[: encoded.row_starts[-1]] < model.schema.n_inputs)
    rows[run_of_each(encoded.row_starts)[used], encoded.column_indices[used]] = encoded.values[used]
    return rows, True, passed, []


def _split(texts: Any, offsets: Ints) -> list[str]:
    joined = texts.tobytes()
    return [joined[start:end].decode("utf-8", "surrogatepass") for start, end in pairwise(offsets.tolist())]
