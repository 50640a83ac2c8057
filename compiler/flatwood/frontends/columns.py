"""`Columns`, the value that a converter computes with as it would with an array or a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic, dispatch
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.ir import ALWAYS_FLOAT32, Tree


@dataclass(frozen=True, eq=False, repr=False)
class Columns(Matrix, NDArrayOperatorsMixin):
    """The rows that a step or model is given, as a two-dimensional value that records what is done to it.

    It takes `+ - * / @`, comparisons, `& | ~`, and the NumPy functions that docs/converters.md lists.
    The other operand is a number, an array with a number for each column, or Columns of the same width
    or of width 1. Results are rounded as NumPy's are, or as pandas' are where the columns have names.
    """

    # So that `series * columns` comes here.
    __pandas_priority__ = 5000

    @property
    def shape(self) -> tuple[None, int]:
        """None for the number of rows, which is not known, and the number of columns."""
        return None, len(self.slots)

    def __repr__(self) -> str:
        return f"Columns({len(self.slots) if self.names is None else self.names.tolist()})"

    def __getitem__(self, key: Any) -> Self:
        """Select by name, as `X["a"]` or `X[["a", "b"]]`, or by position, as `X[:, 0]` or `X[:, 1:]`."""
        if isinstance(key, tuple) and len(key) == 2 and isinstance(key[0], slice) and key[0] == slice(None):
            self.conversion.require_width()
            return self.take(np.atleast_1d(np.arange(len(self.slots))[key[1]]))
        names = [key] if isinstance(key, str) or not np.iterable(key) else list(key)
        if not all(isinstance(name, str) for name in names):
            raise UnsupportedModelError(f"expected names of columns, or X[:, positions], got X[{key!r}]")
        places = self._places()
        if unknown := [name for name in names if name not in places]:
            raise UnsupportedModelError(f"there is no column {unknown[0]!r} among {list(places)!r:.200}")
        return self.take([places[name] for name in names])

    def assign(self, **columns: Self) -> Self:
        """Return the table with named columns replaced in their places, or else added at the end.

        columns: one column for each name.
        """
        places = self._places()
        for number, (name, column) in enumerate(columns.items()):
            if not isinstance(column, Columns) or len(column.slots) != 1:
                raise UnsupportedModelError(f"expected one column for {name!r}, got {column!r:.200}")
            places[name] = len(self.slots) + number
        table = arithmetic.join([self, *columns.values()]).take(list(places.values()))
        return replace(table, names=np.array(list(places), object))

    def clip(self, lower: Any = None, upper: Any = None) -> Self:
        """Return the values, moved into a range. NaN stays NaN.

        lower, upper: the ends of the range, or None for no end.
        """
        return arithmetic.clip(self, lower, upper)

    def fillna(self, value: Any) -> Self:
        """Return the values with NaN replaced.

        value: what replaces it: a number, one for each column, or other Columns.
        """
        filled: Self = arithmetic.apply("replace_nan", self, value)
        return filled

    def map(self, mapping: Mapping[Any, float], default: float = math.nan) -> Self:
        """Look up each value, in float64. With texts as keys, the compiled model takes these columns as text.

        mapping: a number for some values, such as a dict or a Series. Its key NaN is for missing values.
        default: the number for all other values.
        """
        pairs, tables, missing = list(mapping.items()), [], default
        self.schema.use(self.origins)
        for slot, origin in zip(self.slots.tolist(), self.origins.tolist(), strict=True):
            keys = self.categories.keys_of(slot, origin, [key for key, _ in pairs])
            entries = [(key, float(value)) for key, (_, value) in zip(keys, pairs, strict=True)]
            tables.append({key: value for key, value in entries if key == key})
            missing = next((value for key, value in entries if key != key), default)
        slots = self.builder.lookup(self.slots, tables, default, missing)
        return replace(self, slots=slots, types=np.full(len(slots), ColumnType.of(np.float64)))

    def astype(self, dtype: DTypeLike) -> Self:
        """Return the values in another type.

        dtype: float64 or float32; or an integer type, for the results of a comparison.
        """
        dtype, slots = np.dtype(dtype), self.numbers()
        if dtype == np.float32:
            slots = self.builder.apply("copy", slots, precision=ALWAYS_FLOAT32)
        elif dtype != np.float64 and not (dtype.kind in "iub" and arithmetic.is_boolean(self)):
            raise UnsupportedModelError(f"astype({dtype}) is not supported here; use float64 or float32")
        return replace(self, slots=slots, types=np.full(len(slots), ColumnType.of(dtype)))

    def to_numpy(self) -> Self:
        """Return a table's columns in their one common type and without names, as `np.asarray` does."""
        return self.as_plain_array()

    def validate(self, allow_nan: bool = False) -> Self:
        """Return an array of numbers, and refuse rows with infinite values, as `validate_data` does.

        allow_nan: take rows with NaN, as `ensure_all_finite="allow-nan"` does.
        """
        self.numbers()
        self.check(nan="allow" if allow_nan else "refuse")
        return self.as_array()

    def linear(self, weights: Any, intercept: ArrayLike = 0.0) -> Self:
        """Return the scores `X @ weights + intercept`. Rows with NaN or infinite values are refused.

        weights: (columns,) or (columns, scores), dense or sparse.
        intercept: a number, or one for each score.
        """
        weights = weights if hasattr(weights, "tocsr") else np.asarray(weights)
        weights = weights.reshape(-1, 1) if weights.ndim == 1 else weights
        if weights.shape[0] != len(self.slots):
            self.conversion.require_width()
            raise UnsupportedModelError(
                f"expected weights for {len(self.slots)} columns, got {weights.shape}"
            )
        offsets = np.ravel(np.zeros(weights.shape[1], weights.dtype) + intercept)
        is_narrow, exact = offsets.dtype == np.float32, np.full(len(offsets), np.ravel(intercept), float)
        # A Python float does not widen float32 weights, yet rows of float64 get all its digits.
        offsets = offsets if np.array_equal(offsets, exact) else exact
        self.check()
        scores = self.builder.linear(self.numbers(), weights, offsets, sparse=self.sparse)
        if not is_narrow:
            return self.with_scores(scores, ColumnType(None))
        precision = self.common_type.times_float32().precision
        return self.with_scores(
            self.builder.apply("copy", scores, precision=precision), ColumnType(precision)
        )

    def forest(self, trees: Sequence[Tree], base: ArrayLike = 0.0) -> Self:
        """Return the scores of trees: `base` plus each tree's leaf in turn, all in float64.

        trees: each a `flatwood.Tree`, whose rows go right where `value > threshold`.
        base: a number, or one for each score.
        """
        n_scores = max((tree.output + np.size(tree.value[0]) for tree in trees), default=1)
        start = np.full(n_scores, base, np.float64)
        return self.with_scores(
            self.builder.forest(self.numbers(), trees, start, np.float64), ColumnType(None)
        )

    def argmax(self) -> Self:
        """Return one column: the position of each row's first greatest value."""
        slots = self.builder.reduce("argmax", self.numbers())
        return self.take([0]).with_values(slots, ColumnType.of(np.int64))

    def transform_with(self, step: Any) -> Self:
        """Return the results of another step's `transform`.

        step: a fitted step that has a converter, such as a scaler that yours holds.
        """
        return dispatch.convert_step(step, self)

    def predict_with(self, model: Any) -> dict[str, Self]:
        """Return another model's answers, by the name of each method. A label is its place in `classes_`.

        model: a fitted model that has a converter.
        """
        outputs = dispatch.convert_model(model, self).outputs
        return {name: self.with_answer(output) for name, output in outputs.items()}

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        out = options.pop("out", None)
        if method != "__call__" or options or (out and out[0] is not operands[0]):
            raise UnsupportedModelError(f"np.{ufunc.__name__} is supported only as a plain call")
        if ufunc is np.matmul and operands[0] is self:
            return self.linear(operands[1])
        if ufunc in (np.equal, np.not_equal) and isinstance(operands[1], str):
            is_equal = self.map({operands[1]: 1}, default=0) > 0
            return is_equal if ufunc is np.equal else ~is_equal
        return arithmetic.call_ufunc(ufunc.__name__, operands, in_place=bool(out))

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return arithmetic.call_function(function.__name__, arguments, options)

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise UnsupportedModelError("Columns hold no values yet; write X.to_numpy() or X.astype(float)")

    def _refuse_reduction(self, *_: Any, **__: Any) -> NoReturn:
        raise UnsupportedModelError(
            "Columns have no reductions; add along a row as X[:, 0] + X[:, 1] or X @ np.ones(X.shape[1]), "
            "and see docs/converters.md for what else they take"
        )

    sum = mean = std = _refuse_reduction

    def __bool__(self) -> NoReturn:
        raise UnsupportedModelError("a converter cannot branch on the rows' values; use np.where")

    def _places(self) -> dict[str, int]:
        if self.names is None:
            raise UnsupportedModelError(
                "the columns have no names here; select them as X[:, positions], or fit on a table and "
                "set `self.feature_names_in_ = list(X.columns)` in `fit`"
            )
        return {name: place for place, name in enumerate(self.names)}
