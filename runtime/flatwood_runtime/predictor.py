"""The Predictor: a compiled model's methods, behind both `import` and `load`."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from flatwood_runtime import abi, native, ordering
from flatwood_runtime.description import Description, read_classes, read_schema, summarise
from flatwood_runtime.float_mode import in_standard_mode, is_standard
from flatwood_runtime.inputs import STORED_TWICE, Inputs
from flatwood_runtime.native import INT64, Array, ArrayPlan, Library, Rows
from flatwood_runtime.slices import Slicer

_Member = TypeVar("_Member")

# For fewer values and tree tests than this, taking the GIL back costs more than other threads gain.
_BRIEF_WORK = 2048

_FAULTS = {
    abi.MISSING_VALUE: "the value is missing (NaN), which this model refuses; fill it in",
    abi.VALUE_TOO_LARGE: "the value is infinite or too large, which this model refuses; clip it",
    abi.UNKNOWN_CATEGORY: "the value is not among the model's categories, which `info` lists",
    abi.REPEATED_COLUMN: STORED_TWICE,
}


class Answer:
    """One of the model's outputs, in the source library's shape and type."""

    def __init__(self, name: str, stored: dict[str, Any], slicer: Slicer) -> None:
        self.number, self.slicer = native.OUTPUTS.index(name), slicer
        self.width: int = stored["width"]
        self.flat: bool = stored["flat"]
        # Of one row's answer.
        self.shape: tuple[int, ...] = tuple(stored.get("shape", () if self.flat else (self.width,)))
        self.labels: bool = stored["labels"]
        self.split: list[int] | None = stored["split"]
        self._type = native.TYPES.index(INT64 if self.labels else np.dtype(stored["dtype"]))
        groups = None if self.labels else stored["float32_groups"]
        self._float32_mask = None if groups is None else sum(1 << group for group in groups)

    def plan(self, n_inputs: int, isa: int, brief_rows: int, classes: Any) -> ArrayPlan | None:
        """See `array_plan` in score_array.h. None if the answer is more than a table of numbers or labels."""
        if self.split or len(self.shape) > 1 or (self.labels and isinstance(classes, list)):
            return None
        types = self.type_for(native.ALL_GROUPS), self.type_for(0)
        labels = (classes.itemsize, classes.dtype.hasobject) if self.labels else (0, 0)
        most_rows = min(self.slicer.first_rows, self.slicer.first_values // n_inputs)
        fields = self.number, isa, n_inputs, self.width, self.flat, *types, brief_rows, *labels, most_rows
        named = np.ascontiguousarray(classes) if self.labels else None
        return ArrayPlan(np.array(fields, INT64).tobytes(), named, self.number, self.shape, types, most_rows)

    def type_for(self, float32_groups: int) -> int:
        """The `flatwood_type` of the result."""
        mask = self._float32_mask
        return abi.FLOAT32 if mask is not None and not mask & ~float32_groups else self._type


class _Optional:
    """A member that only some models have, so that `hasattr` tells the truth."""

    def __init__(self, member: Any) -> None:
        self._member, self.__doc__ = member, member.__doc__

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, predictor: Predictor | None, owner: type) -> Any:
        if predictor is not None and self._name in predictor._lacks:
            estimator = predictor._description["source"]["estimator"]
            remedy = "; compile it with --explain" if self._name in ("shap_values", "expected_value_") else ""
            raise AttributeError(f"this compiled {estimator} has no {self._name}{remedy}")
        return self._member.__get__(predictor, owner)


def _optional(member: _Member) -> _Member:
    return cast(_Member, _Optional(member))


class Predictor:
    """A compiled model. Any number of threads may call it at once.

    `X` is an array, a list of rows, a SciPy sparse matrix, or a pandas, Polars or Arrow table.
    For a model that starts with a vectorizer, it is a list, an array or a series of texts.
    `n_jobs` is the most threads to use; -1 is every core that the process may use.
    """

    @in_standard_mode
    def __init__(self, library: Library, description: Description | None = None) -> None:
        self._library = library
        self._description = description = description or json.loads(library.description())
        self._inputs = _inputs_for(read_schema(description), library)
        self._answers = {
            name: Answer(name, stored, Slicer(library, description, name))
            for name, stored in description["outputs"].items()
        }
        self._classes: Any = description["classes"] and read_classes(description["classes"])
        self._ranked_by, self._top_by = _choose_orderings(self._answers)
        self.n_features_in_: int = self._inputs.width
        takes_texts = bool(description["input"].get("text"))
        self._takes_arrays = not (takes_texts or self._inputs.encoded_columns or self._inputs.misplaced)
        row_work = (1 if takes_texts else self.n_features_in_) + 16 * description["build"]["trees"]
        facts = self.n_features_in_, library.isa_in_use(), _BRIEF_WORK // row_work + 1, self._classes
        self._plans = {name: plan for name, answer in self._answers.items() if (plan := answer.plan(*facts))}
        has = {name: name in self._answers for name in native.OUTPUTS} | {
            "predict_proba_one": "predict_proba" in self._answers,
            "expected_value_": "shap_values" in self._answers,
            "rank": self._ranked_by,
            "top_k": self._top_by,
            "classes_": description["classes"],
            "feature_names_in_": self._inputs.names,
        }
        self._lacks = {name for name, present in has.items() if not present}

    def predict(self, X: Any, *, n_jobs: int = 1) -> Any:
        """What the source model's `predict` returns."""
        return self._batch("predict", X, n_jobs)

    def raw_scores(self, X: Any, *, n_jobs: int = 1) -> Any:
        """The scores before the link function."""
        return self._batch("raw_scores", X, n_jobs)

    @_optional
    def predict_proba(self, X: Any, *, n_jobs: int = 1) -> Any:
        """What the source model's `predict_proba` returns."""
        return self._batch("predict_proba", X, n_jobs)

    @_optional
    def decision_function(self, X: Any, *, n_jobs: int = 1) -> Any:
        """What the source model's `decision_function` returns."""
        return self._batch("decision_function", X, n_jobs)

    @_optional
    def score_samples(self, X: Any, *, n_jobs: int = 1) -> Any:
        """What the source model's `score_samples` returns."""
        return self._batch("score_samples", X, n_jobs)

    @_optional
    def apply(self, X: Any, *, n_jobs: int = 1) -> Any:
        """The source library's numbers for the leaves that rows reach: int32, mostly (rows, trees)."""
        return self._batch("apply", X, n_jobs)

    @_optional
    def shap_values(self, X: Any, *, n_jobs: int = 1) -> Any:
        """(rows, columns[, outputs]) float64: with `expected_value_`, they add up to the raw scores.

        For a table, the columns are the table's own, in its order. One that the model does not read gets 0.
        """
        values, header = self._batch("shap_values", X, n_jobs), self._inputs.header_of(X)
        return values if header is None else self._inputs.tables.in_order_of(header, values)

    def predict_one(self, row: Any) -> Any:
        """`predict` for one list, tuple, 1-D array or dict, as plain Python values."""
        return self._one("predict", row)

    @_optional
    def predict_proba_one(self, row: Any) -> Any:
        """`predict_proba` for one list, tuple, 1-D array or dict, as a list."""
        return self._one("predict_proba", row)

    @_optional
    def rank(self, X: Any, k: int | None = None, qid: Any = None, *, n_jobs: int = 1) -> Array:
        """The indices of the best `k` rows, best first. Ties keep their input order.

        With `qid`, one query id for each row, every query is ranked by itself. The queries
        follow one another in order of first appearance.
        """
        scores = self._batch(self._ranked_by, X, n_jobs)
        best_rows = ordering.best_rows if is_standard() else in_standard_mode(ordering.best_rows)
        return best_rows(scores if scores.ndim == 1 else scores[:, -1], k, qid)

    @_optional
    @in_standard_mode
    def top_k(self, X: Any, k: int = 5, *, allowed: Any = None, n_jobs: int = 1) -> tuple[Array, Array]:
        """The labels and scores of each row's best outputs, best first: two arrays of shape (rows, k).

        allowed: (outputs,) bool, in the order of `classes_`. No other output is returned.
        """
        answer, rows = self._answers[self._top_by], self._inputs.convert(X)
        mask = ordering.allowed_mask(allowed, answer.width)
        best, scores = self._select(answer, rows, ordering.count_best(k, answer.width, mask), mask, n_jobs)
        named = isinstance(self._classes, np.ndarray) and len(self._classes) == answer.width
        return self._classes.take(best) if named else best, scores

    @in_standard_mode
    def audit(self, X: Any) -> dict[str | int, dict[str, int]]:
        """{column: {"missing": count, "unknown": count}} for the columns that hold any such value."""
        from flatwood_runtime.audit import count_doubtful

        return {} if self._inputs.schema.get("text") else count_doubtful(self._auditing_inputs, X)

    @in_standard_mode
    def encode(self, X: Any) -> Rows:
        """The rows as the C API takes them: their `values`, `float32_groups` and any CSR indices."""
        return self._inputs.convert(X)

    @in_standard_mode
    def score_encoded(self, method: str, X: Any, *, float32_groups: int = 0, n_jobs: int = 1) -> Any:
        """What the batch method of that name returns, for rows as the C API takes them.

        X: floats, dense or sparse, in which every category is its code already.
        float32_groups: see `flatwood_rows` in flatwood.h.
        """
        if method not in self._answers:
            raise ValueError(f"expected one of {', '.join(self._answers)}, got {method!r}")
        return self._answer(method, self._inputs.convert_encoded(X, float32_groups), n_jobs)

    @_optional  # type: ignore[prop-decorator]
    @property
    def classes_(self) -> Any:
        """The source model's `classes_`."""
        return read_classes(self._description["classes"])

    @_optional  # type: ignore[prop-decorator]
    @property
    def feature_names_in_(self) -> Array:
        """(features,) object: the column names."""
        return np.array(self._inputs.names, object)

    @_optional  # type: ignore[prop-decorator]
    @property
    def expected_value_(self) -> Any:
        """The mean raw score in training, which SHAP values start from: a float, or (outputs,)."""
        expected = self._description["outputs"]["shap_values"]["expected_value"]
        return expected[0] if self._answers["raw_scores"].flat else np.array(expected)

    @cached_property
    def info(self) -> dict[str, Any]:
        """The source, the input schema, how the file was built, and the instruction set in use."""
        return summarise(self._description) | {"isa": native.ISAS[self._library.isa_in_use()]}

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in self._lacks]

    def __repr__(self) -> str:
        return f"<compiled {self._description['source']['estimator']}, {self.n_features_in_} features>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._library.pickled()

    def __copy__(self) -> Predictor:
        return self

    def __deepcopy__(self, memo: object) -> Predictor:
        return self

    @cached_property
    def _auditing_inputs(self) -> Inputs:
        return Inputs(self._description["input"], self._library, auditing=True)

    def _one(self, name: str, row: Any) -> Any:
        if not is_standard():  # the decorator would show in so brief a call
            return in_standard_mode(self._one)(name, row)
        plan = self._takes_arrays and type(row) is np.ndarray and row.ndim == 1 and self._plans.get(name)
        if not plan or (result := self._library.score_array(plan, row[None], 1)) is None:
            result = self._answer(name, self._inputs.convert_one(row), 1)
        return [part.tolist()[0] for part in result] if isinstance(result, list) else result.tolist()[0]

    def _short_way(self, name: str, X: Any, n_jobs: int) -> Array | None:
        plan = self._plans.get(name)
        return plan and self._library.score_array(plan, X, n_jobs)

    def _batch(self, name: str, X: Any, n_jobs: int) -> Any:
        result = self._short_way(name, X, n_jobs) if self._takes_arrays else None
        return self._long_way(name, X, n_jobs) if result is None else result

    def _long_way(self, name: str, X: Any, n_jobs: int) -> Any:
        if not is_standard():
            return in_standard_mode(self._long_way)(name, X, n_jobs)
        return self._answer(name, self._inputs.convert(X), n_jobs)

    def _answer(self, name: str, rows: Rows, n_jobs: int) -> Any:
        has_one_type = not rows.float32_groups or rows.values.itemsize == 4
        if has_one_type and (result := self._short_way(name, rows.values, n_jobs)) is not None:
            return result
        answer = self._answers[name]
        result = self._score(answer, rows, n_jobs)
        if answer.labels and isinstance(self._classes, list):
            targets = zip(self._classes, result.reshape(-1, answer.width).T, strict=True)
            return np.stack([classes.take(places) for classes, places in targets], 1).reshape(result.shape)
        if answer.labels:
            return self._classes.take(result)
        if answer.split:
            return [part.copy() for part in np.split(result, np.cumsum(answer.split)[:-1], axis=1)]
        return result

    def _score(self, answer: Answer, rows: Rows, n_jobs: int) -> Array:
        if n_jobs != 1:
            n_jobs = _check_jobs(n_jobs)
        n_rows, result_type = rows.shape[0], answer.type_for(rows.float32_groups)
        result = np.empty((n_rows, *answer.shape), native.TYPES[result_type])
        library = answer.slicer.library_for(rows)
        if n_rows and (fault := library.score(answer.number, rows, result, result_type, n_jobs)):
            raise self._error(*fault)
        return result

    def _select(
        self, answer: Answer, rows: Rows, k: int, mask: Array | None, n_jobs: int
    ) -> tuple[Array, Array]:
        best, scores = np.empty((rows.shape[0], k), INT64), np.empty((rows.shape[0], k))
        n_jobs, library = _check_jobs(n_jobs), answer.slicer.library_for(rows)
        if best.size and (fault := library.top_k(answer.number, rows, mask, best, scores, n_jobs)):
            raise self._error(*fault)
        return best, scores.astype(native.TYPES[answer.type_for(rows.float32_groups)], copy=False)

    def _error(self, status: int, row: int, column: int) -> Exception:
        if status in _FAULTS:
            return self._inputs.error(_FAULTS[status], row, column)
        if status == abi.BAD_SPARSE:
            return ValueError(f"the sparse matrix is malformed: an index is out of range in row {row}")
        return (MemoryError if status == abi.NO_MEMORY else ValueError)(self._library.status_text(status))


def _inputs_for(schema: dict[str, Any], library: Library) -> Inputs:
    if not schema.get("text"):
        return Inputs(schema, library)
    from flatwood_runtime.texts import TextInputs

    return TextInputs(schema, library)


def _check_jobs(n_jobs: int | None) -> int:
    count = 1 if n_jobs is None else operator.index(n_jobs)
    if count < 1 and count != -1:
        raise ValueError(f"expected n_jobs of 1 or more, or -1 for every core, got {n_jobs}")
    return min(count, 1 << 16)


def _choose_orderings(answers: dict[str, Answer]) -> tuple[str, str]:
    """The answers that `rank` and `top_k` go by; "" where the model has none that fits."""
    widths = {
        name: answer.width for name, answer in answers.items() if not answer.labels and not answer.split
    }

    def first(fits: Callable[[int], bool], *names: str) -> str:
        return next((name for name in names if name in widths and fits(widths[name])), "")

    # Two probabilities are one score: that of the second class.
    by_proba = first(lambda width: width == 2, "predict_proba") if answers["predict"].width == 1 else ""
    by_score = first(lambda width: width == 1, "decision_function", "score_samples")
    ranked_by = by_proba or by_score or first(lambda width: width == 1, "predict", "raw_scores")
    return ranked_by, first(lambda width: width > 1, *ordering.TOP_BY)
