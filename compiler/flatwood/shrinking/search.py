"""Tries families of ever dearer candidates, and measures each against the big model."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from flatwood.errors import DataError, ModelError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ranking.bootstrap import Interval
from flatwood.ranking.metrics import Metric
from flatwood.shrinking import students
from flatwood.shrinking.compiled import Answers, Compiled, Cost
from flatwood.shrinking.examples import Examples, refuse_overlap
from flatwood.shrinking.fewer_trees import rising_counts, rounds_of
from flatwood.shrinking.outcome import Outcome, Trial
from flatwood.shrinking.quality import Quality, positions_in
from flatwood.shrinking.students import SHAPES, Lessons, School
from flatwood.shrinking.synthetic import rows_like
from flatwood.shrinking.teacher import Teacher

# Ever dearer models, each with its answers for the validation rows if they are known already.
Family: TypeAlias = Iterator[tuple[Any, Answers | None]]

FEWER_TREES = "first trees"
# A family goes on to this many times the cost of the best so far, to show what a little more would buy.
REACH = 1.25
# Students that overfit stop once so many in a row are no better, but not while their first steps may stall.
PATIENCE, WARM_UP = 4, 12


def search(
    teacher: Teacher,
    train: Examples,
    valid: Examples,
    max_loss: float = 0.005,
    *,
    metric: Metric | Sequence[str] | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda stage: None,
    once_saved: Callable[[Any], Answers] | None = None,
) -> Outcome:
    """Looks for the cheapest model that loses at most `max_loss` on `valid`, which nothing is fitted to.

    metric: as in `Quality`.
    once_saved: gives a model's answers once it has been saved, for the validation rows as the user has them.
        The chosen model is measured by these.
    """
    refuse_overlap(train, valid)
    progress("measuring the model")
    quality = Quality(valid, teacher.meaning, teacher.compiled.answers(valid.X), metric)
    outcome = Outcome(teacher.model.source.estimator, teacher.cost, quality, max_loss)
    families = list(_families(teacher, train, valid, seed, outcome.notes.append))
    # All that could be tried share the risk, since the validation rows decide which of them are.
    among = sum(size for _, size, _ in families)

    for method, _, family in families:
        progress(f"trying {method}")
        totals = []
        for model, answers in family:
            try:
                imported = import_model(model)
            except ModelError as error:  # a library may leave a cut model in a state that we refuse
                outcome.notes.append(f"Left out a model of {method}, which would not compile: {error}.")
                continue
            if (cost := Cost.of(imported.model)).cycles >= teacher.cost.cycles:
                break
            losses = quality.losses(answers or Compiled(imported).answers(valid.X), among)
            outcome.trials.append(Trial(method, model, cost, losses))
            totals.append(sum(loss.mean for loss in losses.values()))
            ceiling = REACH * outcome.pick.cost.cycles if outcome.pick else math.inf
            if cost.cycles > ceiling or (method != FEWER_TREES and _has_peaked(totals)):
                break
    if once_saved:
        progress("checking the choice")
        _confirm(outcome, lambda model: quality.losses(once_saved(model), among))
    return outcome


def _confirm(outcome: Outcome, measure: Callable[[Any], dict[str, Interval]]) -> None:
    """Measures the choice again. If it fails, so would its family, and the next choice takes its turn."""
    while pick := outcome.pick:
        try:
            shipped = replace(pick, losses=measure(pick.model))
        except (DataError, ModelError) as error:
            fault = str(error)
        else:
            if shipped.top <= outcome.max_loss:
                outcome.trials[outcome.trials.index(pick)] = shipped
                return
            fault = f"it loses {shipped.describe_losses()}"
        outcome.notes.append(f"Left out {pick.method}, which fails once saved: {fault}.")
        outcome.trials[:] = [trial for trial in outcome.trials if trial.method != pick.method]


def _families(
    teacher: Teacher, train: Examples, valid: Examples, seed: int, note: Callable[[str], None]
) -> Iterator[tuple[str, int, Family]]:
    """Each with its name and its most members. The quickest come first, since a find cuts the rest short."""
    try:
        school = School(teacher, train, valid, seed)
    except UnsupportedModelError as error:
        note(f"No new trees were grown: {error}.")
    else:
        y, size = teacher.meaning.labels(train), len(students.ROUNDS)
        if (teacher.meaning.predicts_label or train.qid is not None) and school.link.covers(y) and np.ptp(y):
            for shape in SHAPES:
                yield f"refitted, depth {shape.depth}", size, school.students(Lessons(train.X, y), shape)
        lessons = _lessons(teacher, train, seed)
        for shape in SHAPES:
            yield f"distilled, depth {shape.depth}", size, school.students(lessons, shape)
        if lessons.chances is not None:  # where classes barely overlap, a forest's doubts only slow a student
            labels, shape = replace(lessons, chances=None), SHAPES[0]
            yield f"distilled, labels, depth {shape.depth}", size, school.students(labels, shape)

    if rounds := rounds_of(teacher.estimator):
        total, first = rounds
        counts = rising_counts(total - 1, per_doubling=2)
        cuts = ((teacher.complete(first(count), teacher.steps), None) for count in counts)
        yield FEWER_TREES, len(counts), cuts
    else:
        note("The model's own first trees were not tried: it is no plain ensemble, or its library is absent.")


def _lessons(teacher: Teacher, train: Examples, seed: int) -> Lessons:
    """The given rows and synthetic ones, with the teacher's answers."""
    made_up = rows_like(train.X, teacher.model.schema.categories, np.random.default_rng(seed))
    X = np.concatenate([train.X, made_up])
    answers = teacher.compiled.answers(X)
    if teacher.classes is None:
        return Lessons(X, answers["predict"].ravel())
    y, chances = positions_in(teacher.classes, answers["predict"]), answers.get("predict_proba")
    if chances is not None and not np.allclose(chances[np.arange(len(y)), y], chances.max(axis=1)):
        chances = None  # it decides by a threshold of its own, and a student by the best chance
    # A class that the teacher never predicts keeps its true rows, so that the student has it too.
    while not (is_taught := np.isin(train.y, y)).all():
        y[: len(train.y)][~is_taught] = train.y[~is_taught]
    return Lessons(X, y, chances)


def _has_peaked(losses: list[float]) -> bool:
    return len(losses) > WARM_UP and int(np.argmin(losses)) < len(losses) - PATIENCE
