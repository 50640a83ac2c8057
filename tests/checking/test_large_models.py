"""A large model's source is not kept while its tables are made."""

import gc
import weakref

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from flatwood import checking
from flatwood.frontends import import_model


def test_a_large_source_is_asked_at_once_and_let_go(monkeypatch):
    X = np.random.default_rng(0).normal(size=(50, 3))
    for limit, is_kept in (10**6, True), (1, False):
        monkeypatch.setattr(checking, "LARGE_MODEL_NODES", limit)
        tree = DecisionTreeRegressor().fit(X, X[:, 0])
        source, (model, expect) = weakref.ref(tree), checking.prepare_later(import_model(tree))
        del tree
        gc.collect()
        assert (source() is not None) == is_kept
        assert expect().model is model
        assert expect().cases
