"""The encoders of category_encoders give their own answers, through the reference interpreter."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from tests.support.customers import assert_agrees, customers
from tests.support.interpreted import score

ce = pytest.importorskip("category_encoders")
pytestmark = pytest.mark.filterwarnings("ignore")

TABLE, TARGET = customers()
X = TABLE[["age", "plan", "shop"]]
NEW = X.head(4).assign(plan=["C-9", np.nan, None, "A-1"], shop=[3, 4, np.nan, 13])
GAPS = X.head(2).assign(plan=pd.Series([np.nan, None], dtype=object))
BOTH = {"cols": ["plan", "shop"]}

CLASSES = """BackwardDifference BaseN Binary CatBoost Count CountTarget GLMM Gray Helmert JamesStein
    LeaveOneOut MEstimate OneHot Ordinal Polynomial Quantile RankHot Sum Summary Target WOE"""
OPTIONS = [
    ("OneHot", {"use_cat_names": True, "drop_invariant": True, "handle_unknown": "indicator", **BOTH}),
    ("Target", {"handle_unknown": "return_nan", "handle_missing": "return_nan", **BOTH}),
    ("Ordinal", {"cols": ["plan"], "mapping": [{"col": "plan", "mapping": {"A-1": 5, "B-2": 7}}]}),
    ("Count", {"min_group_size": 25, "normalize": True, **BOTH}),
    ("JamesStein", {"return_df": False}),
    ("Target", {"cols": ["plan"], "hierarchy": {"plan": {"A": ("A-1", "C-9"), "B": ("B-2", "b-3")}}}),
]


def tree():
    return DecisionTreeRegressor(max_depth=5, random_state=0)


@pytest.mark.slow
@pytest.mark.parametrize("name", CLASSES.split())
def test_each_encoder(name):
    if not hasattr(ce, f"{name}Encoder") and name == "CountTarget":
        pytest.skip("newer than the installed release")
    encoder = getattr(ce, f"{name}Encoder")(**BOTH)
    pipeline = make_pipeline(encoder, Ridge()).fit(X, TARGET)
    if not np.array_equal(encoder.transform(GAPS[:1]), encoder.transform(GAPS)[:1], equal_nan=True):
        # CatBoostEncoder and LeaveOneOutEncoder do so in 2.8.
        with pytest.raises(UnsupportedModelError, match=r"another row holds None.*fill the gaps"):
            import_model(pipeline)
        pipeline.steps.insert(0, ("fill", FunctionTransformer(lambda X: X.fillna({"plan": "none"}))))
    assert_agrees(pipeline.fit(X, TARGET), X, NEW)


@pytest.mark.parametrize(("name", "options"), OPTIONS)
def test_options(name, options):
    assert_agrees(make_pipeline(getattr(ce, f"{name}Encoder")(**options), tree()).fit(X, TARGET), X, NEW)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["PolynomialWrapper", "NestedCVWrapper"])
def test_wrappers(name):
    wrapper = getattr(import_module("category_encoders.wrapper"), name)(ce.TargetEncoder(**BOTH))
    assert_agrees(make_pipeline(wrapper, Ridge()).fit(X, TARGET + (X.age > 50)), X, NEW)


def test_an_encoder_that_lacks_a_later_release_s_field_is_refused():
    encoder = ce.OrdinalEncoder().fit(X)
    del encoder._dim
    with pytest.raises(UnsupportedModelError, match="install the release that fitted it"):
        import_model(encoder)


def test_an_array_from_an_imputer():
    texts = make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), ce.TargetEncoder())
    columns = make_column_transformer((texts, ["plan"]), ("passthrough", ["age"]))
    assert_agrees(make_pipeline(columns, tree()).fit(X, TARGET), X, NEW.head(2))


def test_values_that_the_encoder_refuses_are_refused():
    full = X.fillna("A-1")
    encoder = ce.OrdinalEncoder(handle_unknown="error", handle_missing="error", **BOTH)
    model = assert_agrees(make_pipeline(encoder, tree()).fit(full, TARGET), full)
    for odd in {"plan": "C-9"}, {"plan": np.nan}, {"shop": 4}:
        with pytest.raises(ValueError, match=r"column|refus"):
            score(model, full.head(1).assign(**odd))


def test_a_function_of_unknown_values_is_refused():
    pipeline = make_pipeline(ce.OrdinalEncoder(), tree()).fit(X, TARGET)
    pipeline[0].handle_unknown = lambda value, _: len(value)
    with pytest.raises(UnsupportedModelError, match="a function as `handle_unknown`"):
        import_model(pipeline)
