"""A user's step and model, whose `transform`, `predict` and converters are given as functions."""

import numpy as np
import pandas as pd

import flatwood

rng = np.random.default_rng(0)
ARRAY = rng.normal(size=(120, 3)) * [1, 10, 100]
TABLE = pd.DataFrame(ARRAY, columns=["a", "b", "c"])
TOWNS = TABLE.assign(town=rng.choice(["Oslo", "Lund", "Bath"], len(TABLE)).astype(object))
y = ARRAY[:, 0] + np.abs(ARRAY[:, 1]) / 10


class Step:
    """No scikit-learn estimator. Unless `converted` is given, its converter is the function itself."""

    def __init__(self, function, converted=None, records=True, **state):
        self.function, self.converted, self.records = function, converted or function, records
        vars(self).update(state)

    def get_params(self, deep=True):
        return dict(vars(self))

    def fit(self, X, y=None):
        if self.records:
            self.n_features_in_ = X.shape[1]
            if hasattr(X, "columns"):
                self.feature_names_in_ = list(X.columns)
        return self

    def transform(self, X):
        return self.function(X)


flatwood.register(Step, lambda step, X: step.converted(X))
