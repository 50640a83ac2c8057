"""Rows in each form that a model takes, with the answers that they must get."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from flatwood.checking.rows.boundary import MAX_CELLS, affordable_rows, sample_rows
from flatwood.errors import MismatchError, Place
from flatwood.frontends.imported import Imported, Oracle
from flatwood.ir import Group, Model, Schema, interpret
from flatwood.ir.arrays import Floats, Ints

INTERPRETER = "the reference interpreter"

# The most nodes that one case's rows visit, at about 5 ns each in a library and 50 ns in NumPy.
LIBRARY_VISITS = 2.5e7
INTERPRETER_VISITS = 5e6


def numbered(row: int) -> Place:
    """The place of a row that has no line in a file."""
    return Place(row=row)


@dataclass(frozen=True, eq=False)
class Case:
    """Some rows in one container, with the answers that they must get.

    form: such as "float32 rows", for messages.
    rows: (rows, n_inputs) as the interpreter takes them, with `sparse`, `passed` and `texts`.
    X: the same rows as a user passes them, or None if only their codes can express them.
    answered_by: who gave the `expected` answers, which are by output name.
    place: what messages call a row.
    """

    form: str
    rows: Floats
    X: Any
    answered_by: str
    expected: Mapping[str, Any]
    sparse: bool = False
    place: Callable[[int], Place] = field(default=numbered)
    passed: Collection[Group] = ()
    texts: Sequence[str] = ()


def boundary_cases(imported: Imported) -> Iterator[Case]:
    """Rows on the model's thresholds and odd values, in each type and layout that it takes."""
    model, oracle = imported.model, imported.oracle
    kinds = {categories.kind for categories in model.schema.categories.values()}
    takes_numbers = kinds <= {"numeric", "coded"} and not model.schema.tables.needs_names
    n_interpreted = affordable_rows(model, INTERPRETER_VISITS)
    n_rows = affordable_rows(model, LIBRARY_VISITS) if oracle else n_interpreted

    def sparse_cases(count: int, dtype: str, seed: int) -> Iterator[Case]:
        assert model.schema.absent is not None
        rows = sample_rows(model, count, dtype, sparse=True, seed=seed)
        X = _to_sparse(rows, model.schema.absent)
        return _other_container(imported, f"sparse {dtype} rows", rows, X, n_interpreted, sparse=True)

    for seed, dtype in enumerate(("float64", "float32")):
        if dtype == "float32" and "hashed" in kinds and not oracle:
            continue  # a hash needs more bits than float32 has
        if dtype == "float32" and not all(step.checks_float32 for step in imported.custom_steps):
            oracle, n_rows = None, n_interpreted  # the source has several answers for such a row
        form = f"{dtype} rows"
        rows = sample_rows(model, n_rows, dtype, by_label=oracle is not None, seed=seed)
        if not len(rows) and dtype == "float64":
            raise MismatchError("cannot check the model: it refuses every row that was made for it")
        if not len(rows):
            continue  # as when a column must hold a category such as 0.1, which no float32 is
        if oracle:
            X = oracle.decode(_with_unseen_labels(model.schema, rows))
            try:
                answers = ask(model, oracle, X, form)
            except MismatchError as error:
                # A user's own code may not run in float32 at all, as when it stores a float64 in a column.
                if not (dtype == "float32" and imported.custom_steps and "float" in str(error.__cause__)):
                    raise
                oracle, rows = None, rows[:n_interpreted]
            else:
                yield Case(form, rows, X, oracle.name, answers)
        if not oracle:
            yield Case(form, rows, rows if takes_numbers else None, INTERPRETER, interpret(model, rows))

        if oracle and "coded" in kinds and takes_numbers:
            # Only an array can hold a negative or fractional code.
            rows = sample_rows(model, n_rows // 2, dtype, seed=seed + 2)
            yield from _other_container(imported, f"{form} of codes", rows, rows, n_interpreted)
        if oracle and "hashed" in kinds and dtype == "float64":
            # The library takes a category's text, which cannot be recovered from its hash.
            rows = sample_rows(model, n_interpreted, dtype, seed=seed + 4)
            yield Case(f"{form} of hashes", rows, None, INTERPRETER, interpret(model, rows))
        if model.schema.absent is not None and takes_numbers:
            yield from sparse_cases(max(n_rows // 4, 2), dtype, seed + 6)


def in_parts(model: Model, rows: Ints) -> list[Ints]:
    """The rows, in parts that the interpreter can hold."""
    size = max(MAX_CELLS // model.n_slots, 1)
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def take_rows(X: Any, start: int, stop: int) -> Any:
    """A slice of rows, from any container."""
    return getattr(X, "iloc", X)[start:stop]


def shifted(place: Callable[[int], Place], start: int, row: int) -> Place:
    """What `place` calls a row of a part that begins at `start`."""
    return place(start + row)


def ask(model: Model, oracle: Oracle, X: Any, form: str) -> dict[str, Any]:
    """The library's answers. It warns about many things that the rows hold on purpose."""
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return {name: oracle.answers[name](X) for name in model.outputs}
    except Exception as error:  # each library has its own class of error
        lacks_table = model.schema.names and not find_spec("pandas")
        remedy = (
            "; the check needs pandas to give it a table, so run: pip install pandas" if lacks_table else ""
        )
        raise MismatchError(
            f"{oracle.name} fails on {form}, which flatwood accepts: {error!r}{remedy}"
        ) from error


@contextmanager
def accepting(answered_by: str, how: str) -> Iterator[None]:
    """Around a call of the compiled file on rows that `answered_by` has answered."""
    try:
        yield
    except ValueError as error:
        raise MismatchError(
            f"the compiled file refuses what {answered_by} accepts ({how}): {error}"
        ) from error


def _other_container(
    imported: Imported, form: str, rows: Floats, X: Any, n_interpreted: int, sparse: bool = False
) -> Iterator[Case]:
    """Rows in a container that flatwood takes and the library may not. Its first row shows which."""
    model, oracle = imported.model, imported.oracle
    if not len(rows):
        return
    if oracle:
        try:
            ask(model, oracle, X[:1], form)
        except MismatchError:
            oracle = None
    if oracle:
        yield Case(form, rows, X, oracle.name, ask(model, oracle, X, form), sparse)
    else:
        rows = rows[:n_interpreted]
        yield Case(form, rows, X[: len(rows)], INTERPRETER, interpret(model, rows, sparse), sparse)


def _with_unseen_labels(schema: Schema, rows: Floats) -> Floats:
    """Where an unseen label and a missing one are both NaN, turn every other NaN into the former."""
    rows = rows.copy()
    for column, categories in schema.categories.items():
        if categories.kind == "labelled" and categories.unknown is not None and np.isnan(categories.unknown):
            rows[np.flatnonzero(np.isnan(rows[:, column]))[::2], column] = len(categories.values)
    return rows


def _to_sparse(rows: Floats, absent: float) -> Any:
    """A CSR matrix that leaves out most of the entries that it could, but stores every fifth."""
    from scipy.sparse import csr_matrix

    stored = ~np.isnan(rows) if np.isnan(absent) else (rows != absent) | np.signbit(rows)
    stored.ravel()[::5] = True
    starts = np.append(0, np.cumsum(stored.sum(axis=1)))
    return csr_matrix((rows[stored], np.nonzero(stored)[1], starts), shape=rows.shape)
