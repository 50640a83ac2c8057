"""The Predictor that `load` returns."""

from __future__ import annotations

from typing import Any

import numpy as np

from flatwood_runtime.description import Description
from flatwood_runtime.foreign import ForeignLibrary
from flatwood_runtime.native import ALL_GROUPS, FLOAT32, FLOAT64, TYPES
from flatwood_runtime.predictor import Predictor


class LoadedPredictor(Predictor):
    """Has a short way for plain arrays, which would otherwise spend longer in Python than in a small model.

    The short way words no error of its own: whatever is unusual or refused takes the general one.
    """

    def __init__(self, library: ForeignLibrary, description: Description) -> None:
        super().__init__(library, description)
        self._score_packed = library.score_packed
        takes_arrays = not self._inputs.encoded_columns and not self._inputs.schema.get("text")
        # By method: its number, the shape of a row's answer, and its type for float32 and for float64 rows.
        self._plain = {
            name: (answer.number, answer.shape, (answer.type_for(ALL_GROUPS), answer.type_for(0)))
            for name, answer in self._answers.items()
            if takes_arrays and not answer.labels and not answer.split
        }

    def _batch(self, name: str, X: Any, n_jobs: int) -> Any:
        if type(X) is np.ndarray and n_jobs == 1 and X.ndim == 2 and name in self._plain:
            is_wide, flags = X.dtype is FLOAT64, X.flags
            if (is_wide or X.dtype is FLOAT32) and flags.c_contiguous and flags.aligned:
                output, shape, types = self._plain[name]
                result = np.empty((len(X), *shape), TYPES[types[is_wide]])
                if self._score_packed(output, X, is_wide, result, types[is_wide]):
                    return result
        return super()._batch(name, X, n_jobs)
