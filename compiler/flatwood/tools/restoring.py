"""Gives a compiled `transform`, which is an array of floats, the container and types of its source's."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from flatwood_runtime.containers import library_of

# A sparse result is made from dense blocks of this many cells.
BLOCK_CELLS = 1 << 21


def input_key(X: Any) -> tuple[Any, ...]:
    """Return what decides the container and the types of a step's result."""
    if library_of(type(X)) in ("pandas", "polars") and hasattr(X, "columns"):
        types = tuple(X.columns), tuple(map(str, X.dtypes))
    else:
        types = getattr(X, "dtype", None), np.shape(X)[1:] if hasattr(X, "shape") else None  # type: ignore[assignment]
    return type(X), types, get_config()["transform_output"]


@dataclass(frozen=True)
class Restorer:
    """How the source returns its result, as learned from one row.

    like: that row's result.
    types: of its columns if it is a table, and else its one type.
    keeps_index: a pandas result has the index of the input.
    """

    like: Any
    types: tuple[Any, ...]
    keeps_index: bool

    @classmethod
    def learn(cls, source: Callable[[Any], Any], predictor: Any, X: Any) -> Self | None:
        """Return None if the compiled result cannot stand for the source's, as if that holds texts."""
        if _is_reordered(X, getattr(predictor, "feature_names_in_", ())):
            return None
        row = deepcopy(_rows(X, 0, 1))
        if has_index := library_of(type(row)) == "pandas":
            row.index = [-1]
        like = source(deepcopy(row))
        library = library_of(type(like))
        if library == "pandas" and like.ndim == 2:
            types = tuple(like.dtypes)
        elif library == "polars" and hasattr(like, "columns"):
            plain = all(kind.is_float() or kind.is_integer() for kind in like.dtypes)
            types = tuple(column.to_numpy().dtype if plain else None for column in like)
        else:
            types = (like.dtype if type(like) is np.ndarray or library == "scipy" else None,)
        if not all(isinstance(kind, np.dtype) and kind.kind in "fiub" for kind in types):
            return None
        if predictor.transform(row).shape != like.shape:
            return None
        return cls(like, types, has_index and library == "pandas" and like.index[0] == -1)

    def transform(self, compiled: Callable[[Any], Any], X: Any) -> Any:
        """Return the compiled result as the source would. Raises ValueError if that would lose anything."""
        like, library = self.like, library_of(type(self.like))
        if library == "scipy":
            size, n_rows = BLOCK_CELLS // like.shape[1] + 1, X.shape[0] if hasattr(X, "shape") else len(X)
            blocks = [X] if n_rows <= size else (_rows(X, at, at + size) for at in range(0, n_rows, size))
            parts = [type(like)(_cast(compiled(block), like.dtype)) for block in blocks]
            return parts[0] if len(parts) == 1 else sparse.vstack(parts, like.format)
        values = compiled(X)
        if library is None:
            return _cast(values, like.dtype)
        columns = [_cast(column, kind) for column, kind in zip(values.T, self.types, strict=True)]
        if library == "polars":
            if np.isnan(values).any():
                raise ValueError("Polars tells a null from NaN")
            return type(like)(dict(zip(like.columns, columns, strict=True)))
        cells = np.column_stack(columns) if len(set(self.types)) == 1 else dict(enumerate(columns))
        table = type(like)(cells, index=X.index if self.keeps_index else None)
        table.columns = like.columns
        return table


def _is_reordered(X: Any, fitted: Iterable[str]) -> bool:
    """A step's result may follow the order of its input's columns, and the compiled one never does."""
    given, fitted = [str(name) for name in getattr(X, "columns", ())], list(fitted)
    shared = set(given) & set(fitted)
    return [name for name in given if name in shared] != [name for name in fitted if name in shared]


def _rows(X: Any, start: int, stop: int) -> Any:
    return getattr(X, "iloc", X.tocsr() if sparse.issparse(X) else X)[start:stop]


def _cast(values: NDArray[Any], kind: Any) -> NDArray[Any]:
    if values.dtype == kind:
        return values
    with np.errstate(all="ignore"):
        cast = values.astype(kind)
    # From 2**53 on, an integer may have been rounded on its way through the compiled part.
    is_rounded = kind.kind in "iu" and (abs(values) >= 2.0**53).any()
    if is_rounded or not np.array_equal(cast, values, equal_nan=True):
        raise ValueError(f"the result does not fit {kind}")
    return cast
