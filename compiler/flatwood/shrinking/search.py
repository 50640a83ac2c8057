"""Tries families of ever dearer candidates, and measures each against the big model."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import DataError, UnsupportedModelError, UsageError
from flatwood.frontends import import_model
from flatwood.ranking.metrics import Metric
from flatwood.shrinking.compiled import Compiled, Cost
from flatwood.shrinking.fewer_trees import rising_counts, rounds_of
from flatwood.shrinking.outcome import Outcome, Trial
from flatwood.shrinking.quality import Examples, Quality, losses, rough_top
from flatwood.shrinking.students import SHAPES, School
from flatwood.shrinking.synthetic import rows_like
from flatwood.shrinking.teacher import Teacher

# Ever dearer models, each with its answers for the validation rows if they are known already.
Family: TypeAlias = Iterator[tuple[Any, NDArray[Any] | None]]

FEWER_TREES = "first trees"
# A family goes on to this many times the cost of the best so far, to show what a little more would buy.
REACH = 1.25
# Students that overfit stop once so many in a row are no better, but not while their first steps may stall.
PATIENCE, WARM_UP = 4, 12


def shrink(
    teacher: Teacher,
    train: Examples,
    valid: Examples,
    max_loss: float = 0.005,
    *,
    metric: Metric | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda stage: None,
) -> Outcome:
    """Looks for the cheapest model that loses at most `max_loss` on `valid`, which nothing is fitted to.

    metric: for a ranker; NDCG@5 by default.
    """
    if np.array_equal(train.X, valid.X, equal_nan=True):
        raise UsageError("the validation rows are the training rows; hold out rows that the model never saw")
    progress("measuring the model")
    quality = Quality(valid, teacher.classes, metric)
    baseline = quality.of(teacher.compiled.predict(valid.X))
    if quality.name == "R^2" and not baseline.mean() > 0:
        raise DataError(
            f"the model's R^2 on the validation rows is {baseline.mean():.3g}, no better than a constant's; "
            "check that the label is what it predicts, and that a ranker's rows name their queries"
        )
    outcome = Outcome(teacher.model.source.estimator, teacher.cost, baseline, quality, max_loss)

    for method, family in _families(teacher, train, valid, seed, outcome.notes.append):
        progress(f"trying {method}")
        ceiling = REACH * outcome.pick.cost.cycles if outcome.pick else math.inf
        tried, values = [], []
        for model, answers in family:
            imported = import_model(model)
            if (cost := Cost.of(imported.model)).cycles >= teacher.cost.cycles:
                break
            tried.append((model, cost))
            values.append(quality.of(Compiled(imported).predict(valid.X) if answers is None else answers))
            if rough_top(baseline - values[-1]) <= max_loss:
                ceiling = min(ceiling, REACH * cost.cycles)
            if cost.cycles > ceiling or (method != FEWER_TREES and _has_peaked(values)):
                break
        if tried:
            found = zip(tried, losses(baseline, np.array(values), seed), strict=True)
            outcome.trials.extend(Trial(method, model, cost, loss) for (model, cost), loss in found)
    return outcome


def _families(
    teacher: Teacher, train: Examples, valid: Examples, seed: int, note: Callable[[str], None]
) -> Iterator[tuple[str, Family]]:
    """The quickest to try come first, since a good find cuts the later ones short."""
    try:
        school = School(teacher, train, valid, seed)
    except UnsupportedModelError as error:
        note(f"No new trees were grown: {error}.")
    else:
        if teacher.has_link and teacher.classes is None and valid.qid is None:
            note("Refitted and distilled trees lack the model's link function, so they may leave its range.")
        for shape in SHAPES:
            yield f"refitted, depth {shape.depth}", school.students(train.X, train.y, shape)
        X, y = _lessons(teacher, train, seed)
        for shape in SHAPES:
            yield f"distilled, depth {shape.depth}", school.students(X, y, shape)

    if rounds := rounds_of(teacher.estimator):
        total, first = rounds
        counts = rising_counts(total - 1, per_doubling=2)
        yield FEWER_TREES, ((teacher.complete(first(count), teacher.steps), None) for count in counts)
    else:
        note("The model's own first trees were not tried: it is no plain ensemble, or its library is absent.")


def _lessons(teacher: Teacher, train: Examples, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The given rows and synthetic ones, with the teacher's answers."""
    made_up = rows_like(train.X, teacher.model.schema.categories, np.random.default_rng(seed))
    X = np.concatenate([train.X, made_up])
    y = teacher.compiled.predict(X)
    if (classes := teacher.classes) is None:
        return X, y
    order = np.argsort(classes)
    y = order[np.searchsorted(classes, y, sorter=order)]
    # A class that the teacher never predicts keeps its true rows, so that the student has it too.
    while not (is_taught := np.isin(train.y, y)).all():
        y[: len(train.y)][~is_taught] = train.y[~is_taught]
    return X, y


def _has_peaked(values: list[NDArray[Any]]) -> bool:
    return len(values) > WARM_UP and int(np.argmax([v.mean() for v in values])) < len(values) - PATIENCE
