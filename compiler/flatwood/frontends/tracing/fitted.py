"""The user's own arrays and series as traced code sees them, in which it can look the rows' values up."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.arrays import Array, as_array
from flatwood.frontends.tracing.branches import Scalar
from flatwood.frontends.tracing.containers import Listed
from flatwood.frontends.tracing.rearranging import rearranged
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import unsupported


class FittedArray(np.ndarray[Any, Any]):
    """A view of an array, which a stand-in can index."""

    def __getitem__(self, key: Any) -> Any:
        keys = key if type(key) is tuple else (key,)
        if not any(isinstance(each, StandIn) for each in keys):
            return super().__getitem__(key)
        if not isinstance(keys[0], StandIn):  # as in `table[feature, codes]`
            return self[keys[0]][keys[1:]] if np.ndim(keys[0]) == 0 else unsupported("this index")
        return take(self[(slice(None), *keys[1:])] if len(keys) > 1 else self, keys[0])

    def searchsorted(self, v: Any, *arguments: Any, **options: Any) -> Any:
        """As in NumPy."""
        if isinstance(v, StandIn):
            return np.searchsorted(np.asarray(self), v, *arguments, **options)
        return np.asarray(self).searchsorted(v, *arguments, **options)

    def __contains__(self, key: Any) -> bool:
        return key in Listed(self.ravel().tolist()) if type(key) is Scalar else super().__contains__(key)

    def __array_wrap__(self, array: Any, *_: Any, **__: Any) -> Any:
        return array.view(FittedArray) if array.ndim else np.asarray(array)[()]


def take(a: Any, indices: Any, axis: int | None = 0) -> Any:
    """Return the entries of an array at each row's positions. Rows with others are refused."""
    if isinstance(indices, StandIn) and axis in (0, None):
        table = np.ravel(a) if axis is None else np.asarray(a)
        if any(values.likely_dtype(each).kind == "b" for each in indices._values):
            unsupported("indexing a fitted array with a mask of the rows")
        places = {each: each for each in range(-len(table), len(table))}
        if type(indices) is Scalar and table.ndim == 1:
            return Scalar(entries(indices._values[0], places, table)[0], is_python=False)
        keys = as_array(indices)
        found = [each for key in keys._values for each in entries(key, places, table)]
        return Array._of(found, (*keys._inner, *table.shape[1:]), keys._rows)
    return rearranged(np.take, a, indices, axis)


def entries(key: Any, places: Mapping[Any, int], table: Any) -> Sequence[Any]:
    """Return the values in a table's row for a key, in the table's type. Rows with other keys are refused."""
    values.require(values.isin(key, places), unknown_category=True)
    found = []
    for column in np.asarray(table).reshape(len(table), -1).T.tolist():
        value = values.look_up(key, {each: column[at] for each, at in places.items()}, column[0])
        found.append(values.astype(value, table.dtype) if table.dtype.kind in "fiu" else value)
    return found


FUNCTIONS["take"] = FUNCTIONS["numpy.take"] = lambda a, indices, axis=None: take(a, indices, axis)
