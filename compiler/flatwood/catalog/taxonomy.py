"""A classifier for tens of thousands of categories, in two linear stages."""

import math
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy.sparse import hstack
from sklearn.base import ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state, check_scalar, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from flatwood.catalog import groups
from flatwood.catalog.base import WideEstimator, blocks_of
from flatwood.catalog.scaling import Scaling
from flatwood.catalog.svm import Svm
from flatwood.errors import DataError
from flatwood.ir.arrays import Ints, group_positions
from flatwood.ir.sparse import Csr, Gate, SparseLinear

# How much of its group's score a category gains: the best in `benchmarks/titles.py share`.
GROUP_SHARE = 0.125


class TaxonomyClassifier(ClassifierMixin, WideEstimator):  # type: ignore[misc]
    """A linear classifier for tens of thousands of categories.

    Its first stage keeps a few groups of categories, and its second scores only their members.

    taxonomy: for each category, its parent, or a tuple of its ancestors from the top. Without it,
        categories that get confused are grouped together.
    group_size: the most categories in a group; by default 1.5 times the square root of their number.
    n_kept: how many groups the first stage keeps; up to 1,024 in a compiled file.
    C: as in LinearSVC, on rows that `fit` scales to about unit length.
    prune: weights of a smaller magnitude, on those rows, are dropped.
    max_passes: the most passes over the rows, in each stage.
    n_jobs: how many groups train at once, on joblib's backend.
    random_state: seeds the order of the rows, and the grouping without a taxonomy.

    classes_: (categories,) the labels.
    groups_: (categories,) the group of each.
    coef_: (features, categories) the second stage's weights, as float32 CSR.
    intercept_: (categories,) its intercepts.
    group_coef_: (features, groups) the first stage's weights, as float32 CSR.
    group_intercept_: (groups,) its intercepts.
    """

    def __init__(
        self,
        taxonomy: Mapping[Any, Any] | None = None,
        *,
        group_size: int | None = None,
        n_kept: int = 3,
        C: float = 0.5,
        prune: float = 0.05,
        max_passes: int = 6,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.group_size = group_size
        self.n_kept = n_kept
        self.C = C
        self.prune = prune
        self.max_passes = max_passes
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Group the categories, and train both stages.

        X: (rows, features), usually a vectorizer's output.
        y: (rows,) categories.
        """
        self._check_parameters()
        X, y = self._rows(X, fitting=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise DataError("expected at least two categories, got one class")
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        svm = Svm(self.C, self.max_passes, self.prune, seed)
        scaling = Scaling.of(X)
        X = scaling.rows(X)

        members = [np.sort(group) for group in self._divide(X, classes, labels, seed)]
        place = np.argsort(np.concatenate(members))
        self.groups_ = np.repeat(np.arange(len(members)), [len(group) for group in members])[place]
        weights, intercept = svm.fit(X, self.groups_[labels], len(members))
        self.group_coef_, self.group_intercept_ = GROUP_SHARE * weights.tocsr(), GROUP_SHARE * intercept

        jobs = (
            delayed(svm.fit)(X[rows], _positions_in(group, labels[rows]), len(group))
            for group, rows in zip(members, self._rows_by_group(X, labels), strict=True)
        )
        weights, intercepts = zip(*Parallel(self.n_jobs, prefer="threads")(jobs), strict=True)
        weights, intercept = hstack(weights, "csc")[:, place].tocsr(), np.concatenate(intercepts)[place]
        self.coef_, self.intercept_ = scaling.undo(weights, intercept)
        self.group_coef_, self.group_intercept_ = scaling.undo(self.group_coef_, self.group_intercept_)
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """(rows,) the best category. Only the members of the kept groups are scored."""
        scorer, found = self._scorer(), []
        for block in blocks_of(self._rows(X), len(self.group_intercept_)):
            best, highest = np.zeros(block.shape[0], np.intp), np.full(block.shape[0], -np.inf)
            for rows, outputs, scores in scorer.kept_scores(block):
                rival, score = outputs[scores.argmax(axis=1)], scores.max(axis=1)
                wins = (score > highest[rows]) | ((score == highest[rows]) & (rival < best[rows]))
                best[rows[wins]], highest[rows[wins]] = rival[wins], score[wins]
            found.append(best)
        return self.classes_.take(np.concatenate(found))

    def _scorer(self) -> SparseLinear:
        check_is_fitted(self)
        features, results = map(np.arange, self.coef_.shape)
        return SparseLinear(results, features, self.coef_, self.intercept_, self._gate())

    def _gate(self) -> Gate:
        n_kept = min(self.n_kept, len(self.group_intercept_))
        return Gate(self.group_coef_, self.group_intercept_, self.groups_, n_kept)

    def _divide(self, X: Csr, classes: NDArray[Any], labels: Ints, seed: int) -> groups.Groups:
        size = self.group_size or math.ceil(1.5 * math.sqrt(len(classes)))
        if self.taxonomy is None:
            return groups.from_confusion(X, labels, size, np.random.default_rng(seed))
        if lacking := [label for label in classes.tolist() if label not in self.taxonomy]:
            raise DataError(
                f"the taxonomy lacks {len(lacking):,} of the categories, such as {lacking[0]!r}; "
                "map each category to its parent, or to a tuple of its ancestors"
            )
        return groups.from_taxonomy([_as_path(self.taxonomy[label]) for label in classes.tolist()], size)

    def _rows_by_group(self, X: Csr, labels: Ints) -> list[Ints]:
        """A group's own rows, and the others that the first stage sends it, which it must learn to reject."""
        gate, own = self._gate(), self.groups_[labels, None]
        kept = np.vstack([gate.choose(block)[0] for block in blocks_of(X, len(gate.intercept))])
        visits = np.hstack([kept, own])
        return [np.unique(places // visits.shape[1]) for places in group_positions(visits.ravel())]

    def _check_parameters(self) -> None:
        if self.taxonomy is not None and not hasattr(self.taxonomy, "keys"):
            raise DataError(
                f"expected the taxonomy as a dict from category to parent, got {type(self.taxonomy).__name__}"
            )
        check_scalar(self.C, "C", Real, min_val=0, max_val=1e9, include_boundaries="right")
        check_scalar(self.prune, "prune", Real, min_val=0)
        for name in ("n_kept", "max_passes", *["group_size"] * (self.group_size is not None)):
            check_scalar(getattr(self, name), name, Integral, min_val=1)


def _as_path(ancestors: Any) -> tuple[Hashable, ...]:
    return tuple(ancestors) if isinstance(ancestors, tuple | list | np.ndarray) else (ancestors,)


def _positions_in(members: Ints, labels: Ints) -> Ints:
    """Each label's place among the ascending members, or -1."""
    return np.where(np.isin(labels, members), np.searchsorted(members, labels), -1)
