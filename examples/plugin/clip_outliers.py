"""A step that clips each column to its usual range, and its converter."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import validate_data

import flatwood


class ClipOutliers(TransformerMixin, BaseEstimator):
    def __init__(self, share=0.01):
        self.share = share

    def fit(self, X, y=None):
        self.low_, self.high_ = np.quantile(validate_data(self, X), [self.share, 1 - self.share], axis=0)
        return self

    def transform(self, X):
        return np.clip(validate_data(self, X, reset=False), self.low_, self.high_)


def convert(step, X):
    return np.clip(X.validate(), step.low_, step.high_)


def register():
    flatwood.register(ClipOutliers, convert)
