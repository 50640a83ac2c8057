"""A small table with texts, gaps and dates, and a quick comparison of a pipeline with its IR."""

import numpy as np
import pandas as pd

from flatwood.checking import prepare
from flatwood.checking.comparison import Comparison
from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood.passes import optimise
from tests.support.interpreted import Interpreted, score


def customers(n_rows=120, seed=0):
    rng = np.random.default_rng(seed)
    joined = pd.Timestamp("2019-11-20") + pd.to_timedelta(rng.integers(10**8, size=n_rows), "s")
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "town": rng.choice(
                ["Oslo", " oslo", "BERGEN", "Bodø ", "Mo i Rana"], n_rows, p=[0.4, 0.2, 0.3, 0.07, 0.03]
            ),
            "spend": rng.gamma(2, 50, n_rows).round(2) + 1,
            "plan": pd.Series(rng.choice(["A-1", "B-2", "b-3"], n_rows)).mask(rng.random(n_rows) < 0.15),
            "shop": rng.choice([3, 5, 8, 13], n_rows, p=[0.5, 0.3, 0.17, 0.03]),
            "score": np.where(rng.random(n_rows) < 0.15, np.nan, rng.normal(size=n_rows)),
            "joined": joined,
            "seen": joined + pd.to_timedelta(rng.integers(10**7, size=n_rows), "s"),
        }
    )
    return table, (table.spend / 50 + table.shop / 4 + rng.normal(size=n_rows) > 3).astype(int)


def assert_agrees(pipeline, *tables):
    """On these rows to 1e-9, and on those of the build's check as that judges them. Returns the IR."""
    imported = import_model(pipeline)
    model, checked = optimise(imported.model), prepare(imported)
    for case in *checked.cases, *(each.encoded_by(Interpreted(model), model) for each in checked.drawn):
        answers = interpret(model, case.rows) if case.X is None else score(model, case.X)
        Comparison(imported.model, case).compare(
            "predict", answers["predict"], 0, len(case.rows), "interpreted"
        )
    for X in tables:
        expected = pipeline.predict(X.copy())
        tolerance = 1e-5 if np.asarray(expected).dtype == np.float32 else 1e-9
        np.testing.assert_allclose(score(model, X)["predict"], expected, tolerance, tolerance)
    return model
