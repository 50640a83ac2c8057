"""Which of a table's columns is the label, which the query, and which are features."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.data.fields import listing
from flatwood.data.names import LABEL_NAMES, QUERY_NAMES, loosely, names_an_id, names_documents
from flatwood.data.tables import Table
from flatwood.errors import DataError, UsageError

# In fewer rows, a feature can look like an id or the label by chance.
FEWEST_ROWS_FOR_LEAKS = 20


@dataclass(frozen=True)
class Roles:
    """Positions in a table.

    others: the columns that are left over, without the ignored ones and an index.
    """

    label: int
    query: int | None
    others: list[int]


def find_roles(table: Table, inputs: Collection[str] = (), needs_query: bool = True) -> Roles:
    """The label and the query default to the one column with a usual name. `table.data` then names them.

    inputs: the names of a model's columns. If only one other column could be the label, it is.
    """
    data, names, taken = table.data, table.names, set(map(loosely, inputs))
    ignored = set(map(table.position_of, data.ignore))
    spare = [at for at, name in enumerate(names) if at not in ignored and loosely(name) not in taken]
    unknown = [at for at in spare if at not in table.index and loosely(names[at]) not in QUERY_NAMES]
    if data.label is None and inputs and len(unknown) == 1 and not names_an_id(names[unknown[0]]):
        label = unknown[0]
    else:
        label = find_role(table, spare, data.label, "label", LABEL_NAMES)
    query = None
    if needs_query or data.query is not None or any(loosely(names[at]) in QUERY_NAMES for at in spare):
        query = find_role(table, spare, data.query, "query", QUERY_NAMES)
    if label == query:
        raise UsageError(f"{names[label]!r} cannot be both the label and the query")
    others = [at for at in spare if at not in (label, query) and at not in table.index]
    table.data = replace(data, label=names[label], query=None if query is None else names[query])
    return Roles(label, query, others)


def find_role(table: Table, among: Sequence[int], given: str | None, role: str, usual: Sequence[str]) -> int:
    """The column that the user has given, or else the only one with a usual name."""
    if given is not None:
        return table.position_of(given)
    found = [position for position in among if loosely(table.names[position]) in usual]
    if len(found) != 1:
        choices = listing([table.names[position] for position in found or among])
        hint = f"it could be {choices}" if table.has_header else "there is no header, so give its number"
        raise DataError(
            f"{table.place}: name the {role} column with --{role} (in Python, {role}=); "
            + (hint if among else "the file has only the model's columns")
        )
    return found[0]


def leak_in(name: str, values: NDArray[Any], y: NDArray[Any], qid: NDArray[Any]) -> str | None:
    """What is wrong with a column from which a model would learn the labels by heart, if it is one."""
    if len(values) >= FEWEST_ROWS_FOR_LEAKS and np.array_equal(values, y):
        return "repeats the label"
    return "looks like an id or a row number" if _is_id(name, values, qid) else None


def _is_id(name: str, values: NDArray[Any], qid: NDArray[Any]) -> bool:
    count = len(values)
    if not (np.isfinite(values) & (values == np.floor(values))).all():
        return False
    if loosely(name) in QUERY_NAMES:
        return True
    if names_documents(name):
        # A document may serve many queries, but seldom comes twice in one, as a flag or a count does.
        return 2 * len(set(zip(qid.tolist(), values.tolist(), strict=True))) > count
    counts_rows = np.ptp(values) == count - 1 and (qid != qid[0]).any()
    if count < FEWEST_ROWS_FOR_LEAKS or not (counts_rows or names_an_id(name)):
        return False
    n_distinct = len(np.unique(values))
    return n_distinct == count or (names_an_id(name) and 2 * n_distinct > count)
