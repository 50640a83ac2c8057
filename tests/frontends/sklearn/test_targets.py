"""TransformedTargetRegressor, with functions and with each kind of transformer."""

import numpy as np
import pytest
from sklearn import preprocessing as steps
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from tests.support.traced_steps import ARRAY, y

PRICES = np.exp(y / 3)


class Thousands(TransformerMixin, BaseEstimator):
    def fit(self, y, _=None):
        self.least_ = y.min()
        return self

    def transform(self, y):
        return (y - self.least_) / 1000

    def inverse_transform(self, y):
        return np.asarray(y).clip(0) * 1000 + self.least_


OPTIONS = {
    "none": {},
    "log1p": {"func": np.log1p, "inverse_func": np.expm1},
    "lambdas": {"func": lambda y: np.log10(y + 1), "inverse_func": lambda y: 10**y - 1},
    **{
        name: {"transformer": transformer}
        for name, transformer in {
            "standard": steps.StandardScaler(),
            "min-max": steps.MinMaxScaler(),
            "max-abs": steps.MaxAbsScaler(),
            "robust": steps.RobustScaler(with_centering=False),
            "yeo-johnson": steps.PowerTransformer(),
            "box-cox": steps.PowerTransformer("box-cox"),
            "uniform": steps.QuantileTransformer(n_quantiles=20),
            "normal": steps.QuantileTransformer(n_quantiles=20, output_distribution="normal"),
            "pipeline": make_pipeline(steps.FunctionTransformer(np.sqrt, np.square), steps.StandardScaler()),
            "own": Thousands(),
        }.items()
    },
}
REGRESSORS = {
    "linear": (Ridge(), PRICES),
    "float32": (XGBRegressor(n_estimators=3, max_depth=2), PRICES),
    "one column": (DecisionTreeRegressor(max_depth=3), PRICES[:, None]),
    "two targets": (Ridge(), np.c_[PRICES, PRICES**2]),
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize(("regressor", "targets"), REGRESSORS.values(), ids=REGRESSORS)
def test_the_answers(options, regressor, targets):
    model = TransformedTargetRegressor(regressor, **options).fit(ARRAY, targets)
    got, expected = interpret(import_model(model).model, ARRAY)["predict"], model.predict(ARRAY)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(got, expected, rtol=1e-6 if got.dtype == np.float32 else 1e-12, atol=1e-13)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["yeo-johnson", "normal"])
def test_it_compiles(name, compiled):
    model = TransformedTargetRegressor(Ridge(), **OPTIONS[name]).fit(ARRAY, PRICES)
    np.testing.assert_allclose(compiled(model).predict(ARRAY), model.predict(ARRAY), rtol=1e-12)


def test_another_transformer_is_refused_by_name():
    model = TransformedTargetRegressor(Ridge(), transformer=PCA()).fit(ARRAY, PRICES)
    with pytest.raises(UnsupportedModelError, match="inverse of PCA is not supported; use func"):
        import_model(model)
