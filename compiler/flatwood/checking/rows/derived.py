"""Rows for a model that derives columns from texts. No text can be found for a boundary row's derived values.

So the interpreter answers those rows, and the source answers rows of texts on which the derivations work.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.checking.rows.cases import Case, ask, boundary_cases, take_rows
from flatwood.checking.rows.dates import boundary_dates
from flatwood.checking.rows.given import Answered
from flatwood.checking.rows.texts import sample_beside_texts, sample_texts, text_cases
from flatwood.errors import MismatchError
from flatwood.frontends.decoding import decode_dates
from flatwood.frontends.examples import FAILED, evaluate, own_values, texts_for
from flatwood.frontends.imported import CustomStep, Imported
from flatwood.frontends.texts import text_in
from flatwood.ir import Model
from flatwood_runtime.categories import REFUSED
from flatwood_runtime.dates import ISO, DateEncoder
from flatwood_runtime.schema import Derivation, Schema

N_ROWS, SINGLE_ROWS = 48, 6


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
    takes_gaps = not any(step.refuses_gaps for step in imported.custom_steps)
    for form in ("drawn texts", "odd texts", "missing texts")[: 2 + takes_gaps]:
        drawn = {}
        for column, pool in ((column, pool) for column, pool in pools.items() if pool):
            pool = _familiar(model.schema, column, pool) if form != "odd texts" else pool
            gaps = workable(model.schema, column, [np.nan]) * (len(pool) // 4 + 1) * ("missing" in form)
            drawn[column] = rng.choice(np.array(pool + gaps, object), N_ROWS)
        kept = np.flatnonzero(_are_workable(model.schema, drawn, N_ROWS))
        X = oracle.decode(rows[kept])
        for column, chosen in drawn.items():
            X = chosen[kept] if derived.is_series else _with_column(X, column, chosen[kept])
        yield from _answered(imported, form, X)


def _answered(imported: Imported, form: str, X: Any) -> Iterator[Answered]:
    """Yield the rows with their answers. If the source refuses some, then a few that it takes alone."""
    oracle, singles = imported.oracle, (take_rows(X, row, row + 1) for row in range(min(len(X), SINGLE_ROWS)))
    assert oracle is not None
    for rows in X, *singles:
        with suppress(MismatchError):
            yield Answered(form, rows, oracle.name, ask(imported.model, oracle, rows, form))
            if rows is X:
                return


class StepTexts:
    """The texts for checking one custom step, and the columns that are derived from them.

    behind: by the place of one of the step's columns, the input column with the same values.
    """

    def __init__(self, model: Model, step: CustomStep) -> None:
        self._model, self._steps = model, _steps_of(model.schema)
        numbers = {each: column for column, each in self._steps.items() if each.method == "fill"}
        sources = {column for each in self._steps.values() for column in each.sources}
        self.behind: dict[int, int] = {}
        for at in range(len(step.given.slots)) if self._steps else ():
            if text := text_in(step.given, at):
                filled = numbers.get(Derivation("fill", text.columns, text.fills))
                if (column := text.columns[0] if text.fills == (None,) else filled) in sources:
                    self.behind[at] = column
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
        return _evaluated(self._model.schema, given)


def _steps_of(schema: Schema) -> Mapping[int, Derivation]:
    return schema.derived.columns if schema.derived else {}


def _evaluated(schema: Schema, columns: Mapping[int, Any]) -> dict[int, Sequence[Any]]:
    """Return the columns that are derived from these, and as numbers all that hold dates."""
    found = evaluate(_steps_of(schema), columns)
    found = {at: each for at, each in found.items() if at not in columns or at in schema.dates}
    for at in found.keys() & schema.dates.keys():
        encoder = DateEncoder(at, None, schema.dates[at])  # type: ignore[arg-type]
        found[at] = [FAILED if number == REFUSED else number for number in map(encoder.of_any, found[at])]
    return found


def workable(schema: Schema, column: int, texts: Sequence[Any]) -> list[Any]:
    """Return those of the values that no derivation from this column alone refuses."""
    return list(compress(texts, _are_workable(schema, {column: texts}, len(texts))))


def _are_workable(schema: Schema, columns: Mapping[int, Any], count: int) -> list[bool]:
    found = _evaluated(schema, columns).values()
    return [all(each[row] is not FAILED for each in found) for row in range(count)]


def _pool(model: Model, column: int, data: Any, rng: np.random.Generator) -> list[Any]:
    schema = model.schema
    if rule := schema.dates.get(column):
        form = "%Y-%m-%d %H:%M:%S" + "%z" * rule.needs_zone if rule.format == ISO else rule.format
        dates = decode_dates(rule, boundary_dates(model, N_ROWS, rng))
        return workable(schema, column, dates.dt.strftime(form).tolist()) if form else []
    if not _holds_texts(model, column):
        return []
    own = [at for at in range(schema.n_inputs) if schema.source_of(at) == column]
    known = [value for at in own if at in schema.categories for value in schema.categories[at].values]
    steps = [step for at, step in _steps_of(schema).items() if at in own]
    texts = [*own_values(data, schema.name_of(column)), *texts_for(steps, known)]
    texts += [text for at in own if at in schema.texts for text in sample_texts(model, at, N_ROWS, rng)]
    return workable(schema, column, texts)


def _holds_texts(model: Model, column: int) -> bool:
    """A column that the model also computes with keeps its numbers."""
    rule = model.schema.categories.get(column)
    return column in model.schema.ignored or (rule is not None and rule.kind != "numeric")


def _familiar(schema: Schema, column: int, texts: list[Any]) -> list[Any]:
    """Return the texts that give the fewest unknown categories and missing numbers."""
    found = evaluate(_steps_of(schema), {column: texts})
    unknown = np.zeros(len(texts))
    for at, values in found.items():
        if at in schema.categories and (known := set(schema.categories[at].values)):
            unknown += [each not in known for each in values]
        elif at not in schema.ignored:
            unknown += [each != each for each in values]
    return [text for text, count in zip(texts, unknown, strict=True) if count == unknown.min()]


def _with_column(X: Any, column: int, values: NDArray[Any]) -> Any:
    if hasattr(X, "iloc"):
        X.isetitem(column, values.tolist())
        return X
    X = X.astype(object)
    X[:, column] = values
    return X
