"""Cases for models that take dicts."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.checking.rows.boundary import FEWEST_ROWS, affordable_rows, sample_rows
from flatwood.checking.rows.cases import INTERPRETER, LIBRARY_VISITS, Case, ask, boundary_cases
from flatwood.checking.rows.drawn import MAX_ROWS
from flatwood.checking.rows.given import Answered
from flatwood.errors import MismatchError
from flatwood.frontends.decoding import decoder
from flatwood.frontends.domain import domain_of
from flatwood.frontends.imported import Imported
from flatwood.ir import interpret

# The source reads dicts in Python, at about a microsecond for each key.
MAX_VALUES = 50_000
MOST_KEYS = 24


def record_cases(imported: Imported) -> Iterator[Case]:
    """Boundary rows, as dicts whose keys are the features. Trees get more, which skip the vectorizer."""
    model, oracle = imported.model, imported.oracle
    count = min(affordable_rows(model, LIBRARY_VISITS), max(MAX_VALUES // model.schema.n_inputs, FEWEST_ROWS))
    rows = sample_rows(model, count, "float64", sparse=True)[:count]
    X = decoder(model.schema)(rows)
    expected = ask(model, oracle, X, "dicts") if oracle else interpret(model, rows, sparse=True)
    yield Case("dicts", rows, X, oracle.name if oracle else INTERPRETER, expected, sparse=True)
    if model.forests:
        yield from (replace(case, X=None) for case in boundary_cases(Imported(model)) if not case.sparse)


def drawn_records(imported: Imported) -> Iterator[Answered]:
    """Dicts as users write them, with keys that are absent or unknown, unseen texts, and zeros."""
    model, oracle, rng = imported.model, imported.oracle, np.random.default_rng(0)
    if not (oracle and oracle.source is not None and model.schema.records):
        return
    separator, terms = model.schema.records.separator, domain_of(oracle.source, model.schema.n_inputs).terms
    pairs = [term.partition(separator) if separator else (term, "", "") for term in terms]
    pairs += [(key, "=", "never seen") for key, _, _ in pairs[::8]] + [("never seen", "", "")]

    def draw() -> dict[str, Any]:
        chosen = [pairs[at] for at in rng.integers(len(pairs), size=rng.integers(MOST_KEYS))]
        numbers = rng.choice([0, 1, 2.5, -7, 40], len(chosen)).tolist()
        return {key: text if parted else n for (key, parted, text), n in zip(chosen, numbers, strict=True)}

    X = np.array([draw() for _ in range(min(affordable_rows(model, LIBRARY_VISITS), MAX_ROWS))], object)
    with suppress(MismatchError):  # the source may refuse such numbers
        yield Answered("drawn dicts", X, oracle.name, ask(model, oracle, X, "drawn dicts"))
