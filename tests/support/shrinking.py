"""Short searches on models so small that the interpreter scores them and nothing is built."""

import numpy as np

from flatwood.frontends import load_object
from flatwood.ranking import kinds
from flatwood.shrinking.datasets import Dataset
from flatwood.shrinking.search import search
from flatwood.shrinking.teacher import Teacher
from tests.support.interpreted import encoded


def numbers(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, X[:, 0] + (X[:, 1] > 0) + 0.3 * rng.normal(size=n_rows)


def run(model, make=numbers, max_loss=0.1, **options):
    """make: gives the training rows for 0, and the validation rows for 1."""
    teacher = Teacher(model)

    def dataset(X, y, qid=None):
        y = y if teacher.classes is None else np.searchsorted(teacher.classes, y)
        return Dataset(encoded(teacher.model, X)[0], y, qid)

    return search(teacher, dataset(*make(0)), dataset(*make(1)), max_loss, **options)


def methods(report):
    return {candidate.method.partition(",")[0] for candidate in report.candidates}


def reloaded(model, folder):
    """Through the loader that `compile` uses without --trust-pickle."""
    kinds.save(model, folder / "small.pkl")
    return load_object(folder / "small.pkl")
