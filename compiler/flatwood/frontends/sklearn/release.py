"""The installed scikit-learn and SciPy, for the arithmetic that changed from one release to the next."""

from typing import Any

import scipy
import sklearn
from sklearn.utils.fixes import parse_version

RELEASE: tuple[int, ...] = parse_version(sklearn.__version__).release[:2]
SCIPY_RELEASE: tuple[int, ...] = parse_version(scipy.__version__).release[:2]


def release_of(estimator: Any) -> tuple[int, ...]:
    """Return the release whose arithmetic an estimator has, which may be earlier if it is from a file."""
    return getattr(estimator, "answers_as", RELEASE)
