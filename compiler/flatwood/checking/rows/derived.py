"""Rows for a model that derives columns from texts. No text can be found for a boundary row's derived values.

So the interpreter answers those rows, and the source answers rows of texts on which the derivations work.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.cases import Case, ask, boundary_cases
from flatwood.checking.rows.given import Answered
from flatwood.checking.rows.texts import sample_beside_texts, sample_texts, text_cases
from flatwood.errors import MismatchError
from flatwood.frontends.examples import FAILED, evaluate, own_values, texts_for
from flatwood.frontends.imported import CustomStep, Imported
from flatwood.frontends.texts import text_in
from flatwood.ir import Model
from flatwood_runtime.categories import REFUSED
from flatwood_runtime.dates import DateEncoder
from flatwood_runtime.schema import Derivation, Schema

N_ROWS = 48


def derived_cases(imported: Imported) -> Iterator[Case]:
    """Boundary rows, which only their codes can express."""
    model = imported.model
    cases = text_cases(Imported(model)) if model.schema.texts else boundary_cases(Imported(model))
    return (replace(case, X=None) for case in cases if not case.sparse and case.rows.dtype == np.float64)


def drawn_texts(imported: Imported, data: Any = None) -> Iterator[Answered]:
    """Rows whose texts give known categories, and others with any texts and with gaps."""
    model, oracle, rng = imported.model, imported.oracle, np.random.default_rng(0)
    if oracle is None or not (derived := model.schema.derived):
        return
    rows = sample_beside_texts(model, "float64", 0)
    rows = rows[rng.integers(len(rows), size=N_ROWS)]
    pools = {column: _pool(model, column, data, rng) for column in derived.sources}
    for form in "drawn texts", "odd texts", "missing texts":
        X = oracle.decode(rows)
        for column, pool in pools.items():
            pool = _familiar(model.schema, column, pool) if form != "odd texts" else pool
            pool = pool + workable(model.schema, column, [np.nan]) * (len(pool) // 4 + 1) * (
                "missing" in form
            )
            if pool:
                chosen = rng.choice(np.array(pool, object), N_ROWS)
                X = chosen if derived.is_series else _with_column(X, column, chosen)
        with suppress(MismatchError):
            yield Answered(form, X, oracle.name, ask(model, oracle, X, form))


class StepTexts:
    """The texts for checking one custom step, and the columns that are derived from them.

    behind: by the place of one of the step's columns, the input column with the same values.
    """

    def __init__(self, model: Model, step: CustomStep) -> None:
        self._model, self._steps = model, model.schema.derived.columns if model.schema.derived else {}
        numbers = {each: column for column, each in self._steps.items() if each.method == "fill"}
        sources = {column for each in self._steps.values() for column in each.sources}
        self.behind: dict[int, int] = {}
        for at in range(len(step.given.slots)) if self._steps else ():
            if text := text_in(step.given, at):
                filled = numbers.get(Derivation("fill", text.columns, text.fills))
                if (column := text.columns[0] if text.fills == (None,) else filled) in sources:
                    self.behind[at] = column  # type: ignore[assignment]
        self.columns = list(evaluate(self._steps, dict.fromkeys(self.behind.values(), ())))

    def pools(self, rng: np.random.Generator) -> dict[int, list[Any]]:
        """Return values for the step's columns that hold texts."""
        if not (self.behind and (derived := self._model.schema.derived)):
            return {}
        found = evaluate(self._steps, {each: _pool(self._model, each, None, rng) for each in derived.sources})
        pools = {
            at: [each for each in found[column] if each is not FAILED] for at, column in self.behind.items()
        }
        return {at: pool for at, pool in pools.items() if pool}

    def derive(self, columns: Sequence[NDArray[Any]]) -> Mapping[int, Sequence[Any]]:
        """Return the values of the derived columns, given the step's own. Dates are numbers."""
        given = {
            column: list(columns[at] if columns[at].dtype == np.float32 else columns[at].tolist())
            for at, column in self.behind.items()
        }
        found, schema = evaluate(self._steps, given), self._model.schema
        return {
            at: [FAILED if x == REFUSED else x for x in _as_dates(schema, at, each)]
            if at in schema.dates
            else each
            for at, each in found.items()
            if at not in given
        }


def _as_dates(schema: Schema, column: int, texts: Sequence[Any]) -> list[float]:
    return [*map(DateEncoder(column, None, schema.dates[column]).of_any, texts)]  # type: ignore[arg-type]


def workable(schema: Schema, column: int, texts: Sequence[Any]) -> list[Any]:
    """Return those of the values that no derivation from this column alone refuses."""
    found = evaluate(schema.derived.columns if schema.derived else {}, {column: texts})
    for at in found.keys() & schema.dates.keys():
        found[at] = [FAILED if number == REFUSED else number for number in _as_dates(schema, at, found[at])]
    return [text for at, text in enumerate(texts) if all(each[at] is not FAILED for each in found.values())]


def _pool(model: Model, column: int, data: Any, rng: np.random.Generator) -> list[Any]:
    schema = model.schema
    if column in schema.dates or not _holds_texts(model, column):
        return []
    own = [at for at in range(schema.n_inputs) if schema.source_of(at) == column]
    known = [value for at in own if at in schema.categories for value in schema.categories[at].values]
    steps = [step for at, step in schema.derived.columns.items() if at in own]
    texts = [*own_values(data, schema.name_of(column)), *texts_for(steps, known)]
    texts += [text for at in own if at in schema.texts for text in sample_texts(model, at, N_ROWS, rng)]
    return workable(schema, column, texts)


def _holds_texts(model: Model, column: int) -> bool:
    """A column that the model also computes with keeps its numbers."""
    rule = model.schema.categories.get(column)
    return column in model.schema.ignored or (rule is not None and rule.kind != "numeric")


def _familiar(schema: Schema, column: int, texts: list[Any]) -> list[Any]:
    """Return the texts that give the fewest unknown categories."""
    found = evaluate(schema.derived.columns, {column: texts})
    unknown = np.zeros(len(texts))
    for at, values in found.items():
        if at in schema.categories and (known := set(schema.categories[at].values)):
            unknown += [each not in known for each in values]
    return [text for text, count in zip(texts, unknown, strict=True) if count == unknown.min()]


def _with_column(X: Any, column: int, values: NDArray[Any]) -> Any:
    if hasattr(X, "iloc"):
        X.isetitem(column, values.tolist())
        return X
    X = X.astype(object)
    X[:, column] = values
    return X
