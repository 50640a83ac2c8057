"""Checks that a compiled file gives its model's answers.

`prepare` needs only the model, so a build runs it while the C compiler works, and `check` afterwards.
"""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from flatwood.checking.cases import Case, numbered
from flatwood.checking.trials import Predictors, load_each_isa, run_trials
from flatwood.checking.wide import boundary_cases, given_cases
from flatwood.frontends import Imported, import_model
from flatwood.ir import Model

__all__ = [
    "CheckReport",
    "Expectation",
    "check",
    "check_predictors",
    "load_each_isa",
    "prepare",
    "put_off",
    "verify",
    "verify_boundaries",
    "verify_rows",
]

LARGE_MODEL_NODES = 4_000_000


@dataclass(frozen=True, eq=False)
class Expectation:
    """A model's boundary rows and their answers."""

    model: Model
    cases: tuple[Case, ...]


@dataclass(frozen=True)
class CheckReport:
    """
    oracle: who gave the answers: the source library and its version, or the reference interpreter.
    rows: how many rows it answered.
    isas: the instruction sets that were run.
    interpreted_rows: how many more the interpreter answered, because the library cannot be given them.
    summed_rows, compared_rows: on how many the SHAP values added up to the score, and equalled the reference.
    """

    oracle: str
    rows: int
    isas: tuple[str, ...]
    interpreted_rows: int = 0
    summed_rows: int = 0
    compared_rows: int = 0

    def __str__(self) -> str:
        rest = f", and to the reference interpreter on {self.interpreted_rows:,} that it cannot be given"
        rows = f"{self.rows:,} boundary rows{rest if self.interpreted_rows else ''}"
        text = f"identical to {self.oracle} on {rows} ({', '.join(self.isas)})"
        if self.summed_rows:
            text += f"\nSHAP values add up on {self.summed_rows:,} of them"
            text += f", and equal the reference on {self.compared_rows:,}"
        return text


def prepare(imported: Imported) -> Expectation:
    """Build the boundary rows and get their answers. The same model always gets the same rows."""
    return Expectation(imported.model, tuple(boundary_cases(imported)))


def put_off(imported: Imported) -> tuple[Model, Callable[[], Expectation]]:
    """The model, and `prepare` for later.

    A large model is prepared now instead, so that its source leaves memory before its tables come.
    """
    if sum(forest.n_nodes for forest in imported.model.forests) < LARGE_MODEL_NODES:
        return imported.model, lambda: prepare(imported)
    model, expectation = imported.model, prepare(imported)
    return model, lambda: expectation


def check(expectation: Expectation, path: str | os.PathLike[str]) -> CheckReport:
    """Run the rows through every kernel of the file that this CPU has. Raises MismatchError."""
    return check_predictors(expectation, load_each_isa(path))


def check_predictors(expectation: Expectation, predictors: Predictors) -> CheckReport:
    return _report(expectation.model, expectation.cases, predictors)


def verify(model: Any, predictor: Any, X: Any = None) -> CheckReport:
    """Assert that a compiled file gives the model's answers on `X`, if given, and on its boundary rows.

    model: a fitted estimator or a model file.
    predictor: the compiled file's path, which tests every instruction set that this CPU has;
        or a loaded predictor or an imported module, which tests the one that it uses.
    X: rows in any container that both the model and the predictor take.

    Raises MismatchError, an AssertionError that names the first bad row.
    """
    imported = import_model(model)
    if isinstance(predictor, str | os.PathLike):
        predictors = load_each_isa(predictor)
    elif hasattr(predictor, "score_encoded"):
        predictors = {predictor.info["isa"]: predictor}
    else:
        raise TypeError(
            f"expected a compiled file, its predictor or its module, got {type(predictor).__name__}"
        )
    if X is not None:
        verify_rows(imported, predictors, X)
    return verify_boundaries(imported, predictors)


def verify_boundaries(imported: Imported, predictors: Predictors) -> CheckReport:
    return _report(imported.model, boundary_cases(imported), predictors)


def verify_rows(
    imported: Imported, predictors: Predictors, X: Any, place: Callable[[int], str] = numbered
) -> None:
    """`place` says, for a message, where one of the rows came from."""
    run_trials(imported.model, given_cases(imported, next(iter(predictors.values())), X, place), predictors)


def _report(model: Model, cases: Iterable[Case], predictors: Predictors) -> CheckReport:
    cases, explained = tuple(cases), (0, 0)
    (oracle, n_rows), *others = run_trials(model, cases, predictors).items()
    if hasattr(next(iter(predictors.values())), "shap_values"):
        from flatwood.explaining.check import check_explanations

        explained = check_explanations(model, cases, predictors)
    return CheckReport(oracle, n_rows, tuple(predictors), sum(count for _, count in others), *explained)
