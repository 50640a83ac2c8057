"""Models in which scores become features, or features reach the head."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin, clone
from sklearn.utils import check_array

import flatwood


class Chain(RegressorMixin, BaseEstimator):
    """Each link is given the features, and what the earlier links predict."""

    def __init__(self, links):
        self.links = links

    def fit(self, X, y):
        self.n_features_in_, self.links_ = X.shape[1], []
        for number, link in enumerate(self.links):
            self.links_.append(clone(link).fit(X, y + np.sin(number * X[:, 0])))
            X = np.column_stack([X, self.links_[-1].predict(X)])
        return self

    def predict(self, X):
        for link in self.links_:
            X = np.column_stack([X, link.predict(X)])
        return X[:, -1] + X[:, 0]


def convert_chain(chain, X):
    for link in chain.links_:
        X = np.column_stack([X, X.predict_with(link)["predict"]])
    return {"predict": X[:, -1] + X[:, 0]}


class Distance(RegressorMixin, BaseEstimator):
    """A model with no scorer."""

    n_features_in_ = 4

    def predict(self, X):
        return np.abs(X[:, 0] - X[:, 2]) * 2


def convert_distance(_, X):
    return {"predict": np.abs(X[:, 0] - X[:, 2]) * 2}


class Mix(TransformerMixin, BaseEstimator):
    """A step with a matrix product, beside a column that it keeps."""

    def fit(self, X, y=None):
        self.weights_ = np.random.default_rng(0).normal(size=(X.shape[1], 3))
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        X = check_array(X)
        return np.hstack([X @ self.weights_, X[:, :1]])


def convert_mix(step, X):
    return np.hstack([X @ step.weights_, X[:, :1]])


def register():
    flatwood.register(Chain, convert_chain)
    flatwood.register(Distance, convert_distance)
    flatwood.register(Mix, convert_mix)


def numbers(n_rows=200, n_columns=4):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n_rows) / 10
