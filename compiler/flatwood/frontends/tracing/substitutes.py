"""What traced code calls in the place of a library's function that would not hand over to a stand-in."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from flatwood.frontends import dispatch, registry
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.subclasses import package_of
from flatwood.frontends.tracing import numpy_calls, python_math, row_numbers, values  # noqa: F401 (FUNCTIONS)
from flatwood.frontends.tracing.accessors import member_of
from flatwood.frontends.tracing.arrays import Array, Positions, Sparse, as_array
from flatwood.frontends.tracing.boundary import columns_in, stand_in_for
from flatwood.frontends.tracing.branches import Scalar, follow, value_in
from flatwood.frontends.tracing.fitted import FittedArray, entries
from flatwood.frontends.tracing.impurity import open_to_write, refuse_clock
from flatwood.frontends.tracing.rebinding import real
from flatwood.frontends.tracing.standin import FUNCTIONS, ROWS, StandIn, elementwise, refuse
from flatwood.frontends.tracing.text_calls import applied, is_text_function
from flatwood.frontends.tracing.text_functions import original
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, recorded, stop

# Their classes stay what they are, since code also names them as types.
_CONSTRUCTORS = {"pandas.DataFrame", "pandas.Series", "pandas.Categorical", "numpy.vectorize"}
_CONSTRUCTORS |= {"scipy.csr_matrix", "scipy.csr_array"}
_CONSTRUCTORS |= {"pandas.DatetimeIndex", "builtins.int", "builtins.float", "builtins.str"}
# They are meant for targets, so they have no converters, but people keep one for each column.
_FOR_TARGETS = ("LabelBinarizer", "LabelEncoder")
# These are called even when no argument is a stand-in.
_ALWAYS = {"numpy.vectorize", "sklearn.check_is_fitted"}


def substitute(function: Any) -> Any:
    """Return what stands for a library's function or constructor, or None if it can stay."""
    if function is np.c_:
        return _ColumnJoiner()
    if function is open:
        return open_to_write
    if not callable(function) or function is iter:
        return None
    package, name = (
        str(getattr(function, "__module__", "")).partition(".")[0],
        getattr(function, "__name__", ""),
    )
    # The method of a distribution, such as `norm.ppf`, has that one's name too.
    owner = getattr(getattr(function, "__self__", None), "name", None) if package == "scipy" else None
    key = ".".join(filter(None, (package, owner, name)))
    if isinstance(function, type) and (
        key not in _CONSTRUCTORS or (package == "builtins" and not current().decide)
    ):
        return None
    if package == "pandas":
        from flatwood.frontends.tracing import pandas_calls  # noqa: F401 (it adds its functions)
    elif package in ("scipy", "sklearn"):
        import_module("flatwood.frontends.sklearn.traced_calls")  # which calls this module in turn
    if package != "pandas" and key not in FUNCTIONS:
        return None
    stand_in = partial(_call, function, key)
    # Code may name its columns after its functions.
    vars(stand_in)["__name__"] = getattr(function, "__name__", key)
    return stand_in


def converted(estimator: Any, cls: type, name: str) -> Any:
    """Return what stands for a method of a fitted step or model inside the user's, or None to trace it."""
    if name in ("fit", "fit_transform", "partial_fit", "fit_predict"):
        return lambda *_, **__: stop(f"it calls `{name}`, which {MIXES_ROWS}")
    if name == "transform" and package_of(cls) == "sklearn" and cls.__name__ in _FOR_TARGETS:
        return partial(_encode_labels, estimator)
    is_own = cls is type(estimator)
    if name == "transform" and (not dispatch.is_traced(estimator) if is_own else registry.find(cls, "step")):
        return partial(_transform, estimator, cls)
    if name in ("predict", "predict_proba", "decision_function") and registry.find(cls, "model"):
        return partial(_predict, estimator, name)
    if name in ("get_feature_names_out", "get_support", "get_params"):
        return getattr(estimator, name)
    return None


def _call(function: Any, key: str, *arguments: Any, **options: Any) -> Any:
    if key == "builtins.len":
        current().measured.update({id(each): each for each in arguments})
    gather = current().gather
    arguments = tuple(gather(real(each)) for each in arguments)
    options = {name: gather(real(each)) for name, each in options.items()}
    if key == "pandas.to_datetime":
        refuse_clock(*arguments)
    is_empty_table = key == "pandas.DataFrame" and not (arguments or options)
    if not (key in _ALWAYS or is_empty_table or _holds_rows([arguments, options])):
        result = function(*arguments, **options)
        return result.view(FittedArray) if type(result) is np.ndarray else result
    if key not in FUNCTIONS and function.__qualname__.startswith(("DataFrame.", "NDFrame.", "Series.")):
        return getattr(arguments[0], function.__name__)(*arguments[1:], **options)
    if key not in FUNCTIONS:
        refuse(key)
    return recorded(FUNCTIONS[key])(*arguments, **options)


def _holds_rows(value: Any, depth: int = 3) -> bool:
    # The classes here that derive from a real container hold what is fitted.
    if all(
        each.__module__.startswith((__package__, "numpy.lib"))
        for each in type(value).__mro__[:-1] or [object]
    ):
        return True
    items = value.values() if isinstance(value, dict) else value if type(value) in (list, tuple) else ()
    return bool(depth) and any(_holds_rows(each, depth - 1) for each in items)


class _ColumnJoiner:
    def __getitem__(self, parts: Any) -> Any:
        parts = tuple(map(current().gather, parts if isinstance(parts, tuple) else (parts,)))
        return recorded(numpy_calls.column_stack)(parts) if _holds_rows(parts) else np.c_[parts]


@recorded
def _transform(step: Any, cls: type, X: Any, copy: Any = None) -> Any:
    if not _holds_rows(X):
        return cls.transform(step, X)  # type: ignore[attr-defined]
    if cls is not type(step):  # through `super()`
        state, step = vars(step), object.__new__(cls)
        fields = registry.find(cls, "step")
        known = fields[0].fields.names if fields and fields[0].fields else state
        vars(step).update({name: each for name, each in state.items() if name in known})
    return stand_in_for(dispatch.convert_step(step, columns_in(X)), vars(X).get("index"))


@recorded
def _encode_labels(encoder: Any, y: Any) -> Any:
    if not _holds_rows(y):
        return encoder.transform(y)
    (column,), labels = as_array(y).ravel()._values, encoder.classes_.tolist()
    table = encoder.transform(encoder.classes_)
    if table.ndim == 1:
        return Array._of(entries(column, {label: at for at, label in enumerate(labels)}, table), 1)
    values.refuse_gaps(column)
    # An unknown label is none of the classes.
    found = (
        values.look_up(column, dict(zip(labels, each, strict=True)), encoder.neg_label) for each in table.T
    )
    return Array._of(found).astype(table.dtype)


@recorded
def _predict(model: Any, name: str, X: Any) -> Any:
    if rows := X._rows:  # the model must not refuse the others
        X = X._like(each if values.is_text(each) else values.select(rows[0], each, 0) for each in X._values)
        X._rows = ()
    answer = columns_in(X).predict_with(model)[name]
    columns = values.split(answer)
    if name == "predict" and hasattr(model, "classes_"):
        columns = [values.look_up(columns[0], dict(enumerate(model.classes_.tolist())))]
    elif name == "predict" and hasattr(model, "cluster_centers_"):
        values.with_levels(columns[0], range(len(model.cluster_centers_)))
    return Array._of(columns, 1 if len(columns) == 1 else 2, rows)


def _check_array(array: Any, accept_sparse: Any = False, *, dtype: Any = "numeric", **options: Any) -> Any:
    finite = options.get("ensure_all_finite", options.get("force_all_finite", True))
    if type(array) is Sparse:
        return array
    X = as_array(array)
    if X.ndim != 2 and options.get("ensure_2d", True):
        raise ValueError("expected a two-dimensional array")
    if isinstance(dtype, list | tuple):
        keeps_float32 = np.float32 in dtype and columns_in(array).precision is not None
        kind = ColumnType(columns_in(array).precision)
        X = X._map(lambda each: values.rounded_to(each, kind)) if keeps_float32 else X.astype(dtype[0])
    elif dtype not in ("numeric", None):
        X = X.astype(dtype, copy=False)
    for column in X._values if finite and dtype is not object else ():
        if not (dtype is None and values.is_text(column)):
            values.as_column(column).validate(allow_nan=finite == "allow-nan")
    return X.copy() if options.get("copy") else X


def _validate_data(estimator: Any, X: Any, y: Any = None, reset: bool = True, **options: Any) -> Any:
    return X if options.pop("skip_check_array", False) else _check_array(X, **options)


def _check_is_fitted(estimator: Any, *arguments: Any, **options: Any) -> None:
    sys.modules["sklearn.utils.validation"].check_is_fitted(estimator, *arguments, **options)


def _vectorize(pyfunc: Callable[..., Any], otypes: Any = None) -> Callable[..., Any]:
    def call(*columns: Any) -> Any:
        if not _holds_rows(columns):
            return np.vectorize(pyfunc, otypes)(*columns)
        if (
            len(columns) == 1
            and (rows := as_array(*columns)).ndim == 1
            and is_text_function(pyfunc, *rows._values)
        ):
            found = rows._map(partial(applied, pyfunc))
            if otypes or original(pyfunc) is len or found.dtype.kind in "bO":  # or the first row decides
                return found.astype(otypes[0]) if otypes else found
        kinds = set()

        def unpack(result: Any) -> Any:
            kinds.add(values.likely_dtype(value := value_in(result)).kind)
            return value

        def follow_each(*row: Any) -> Any:
            scalars = [
                Scalar(values.astype(each, object)) if isinstance(each, Columns) else each for each in row
            ]
            return follow(lambda: current().rebind(pyfunc)(*scalars), unpack)

        found = elementwise(follow_each, *map(as_array, columns))
        if len(kinds) > 1 and not otypes:
            stop("np.vectorize takes its type from the first row, which mixes rows; pass otypes=[float]")
        return found.astype(otypes[0]) if otypes else found

    return call


def _clean_texts(method: str, a: Any, *arguments: Any) -> Any:
    """Stand for a function of `np.char`."""
    return as_array(a)._map(lambda each: values.cleaned(each, method, *arguments))


def _safe_indexing(X: Any, indices: Any, axis: int = 0) -> Any:
    by_position: Any = getattr(X, "iloc", X)
    return by_position[:, indices] if axis else X[indices]


def _made_sparse(X: Any) -> Sparse:
    return Sparse(replace(columns_in(X).as_plain_array(), sparse="always"))


def _arange(*ends: Any) -> Any:
    return Positions() if len(ends) == 1 else ROWS._refuse()


def _length(value: Any) -> Any:
    if type(value) is Scalar:
        return member_of(value, "__len__")()
    return value.shape[0] if isinstance(value, StandIn) and value.ndim else len(value)


FUNCTIONS.update(
    {
        "numpy.array": numpy_calls.array,
        **{
            f"numpy.{name}": partial(numpy_calls.array, copy=None)
            for name in ("asarray", "asanyarray", "ascontiguousarray")
        },
        **{f"numpy.{name}": partial(_clean_texts, name) for name in ("lower", "upper", "strip", "title")},
        "numpy.full": numpy_calls.full,
        "numpy.empty": lambda shape, dtype=float: numpy_calls.full(shape, 0, dtype),
        "numpy.zeros": lambda shape, dtype=float: numpy_calls.full(shape, 0, dtype),
        "numpy.ones": lambda shape, dtype=float: numpy_calls.full(shape, 1, dtype),
        "numpy.arange": _arange,
        **dict.fromkeys(("numpy.eye", "numpy.identity"), ROWS._refuse),
        "numpy.vectorize": _vectorize,
        "sklearn.check_array": _check_array,
        "sklearn.validate_data": _validate_data,
        "sklearn.check_is_fitted": _check_is_fitted,
        "sklearn._check_n_features": lambda *_, **__: None,
        "sklearn._check_feature_names": lambda *_, **__: None,
        "sklearn._safe_indexing": _safe_indexing,
        # `dispatch` follows `set_output`.
        "sklearn._wrap_data_with_container": lambda method, data, *_: data,
        "scipy.csr_matrix": _made_sparse,
        "scipy.csr_array": _made_sparse,
        "builtins.len": _length,
        "builtins.any": lambda each: each.any() if _holds_rows(each, 0) else any(each),
        "builtins.all": lambda each: each.all() if _holds_rows(each, 0) else all(each),
    }
)
