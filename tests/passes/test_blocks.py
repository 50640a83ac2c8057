"""Sparse blocks stay sparse when a model is lowered, and are cut down when it is interpreted."""

import numpy as np
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, OneHotEncoder, StandardScaler

from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood.lowering import lower
from flatwood.passes import optimise
from flatwood.passes.narrow_blocks import narrow_blocks
from tests.support.interpreted import inputs_of
from tests.support.sklearn_models import booster
from tests.support.titles import listings

TABLE, CLASSES = listings()
WIDTH = 1 << 13


def linear():
    return SGDClassifier(max_iter=2, tol=None, random_state=0)


FOLLOWING = {
    "linear": lambda: [linear()],
    "scaled": lambda: [MaxAbsScaler(), VarianceThreshold(), Normalizer(), linear()],
    "projected": lambda: [TruncatedSVD(3, n_iter=1), StandardScaler(), linear()],
    "lightgbm": lambda: [booster("lightgbm", "LGBMClassifier")],
    "xgboost": lambda: [booster("xgboost", "XGBClassifier")],
    "both": lambda: [VotingClassifier([("trees", booster("xgboost", "XGBClassifier")), ("sums", linear())])],
}


@pytest.fixture(scope="module", params=FOLLOWING)
def model(request):
    parts = [
        ("title", HashingVectorizer(n_features=WIDTH), "title"),
        ("price", "passthrough", ["price"]),
        ("brand", OneHotEncoder(), ["brand"]),
    ]
    first = ColumnTransformer(parts, transformer_weights={"title": 0.5})
    return import_model(make_pipeline(first, *FOLLOWING[request.param]()).fit(TABLE, CLASSES == 1)).model


def test_a_row_holds_few_of_its_columns_one_by_one(model):
    assert lower(optimise(model), "auto").api.text.n_row_values < 200


def test_a_narrowed_model_gives_the_same_answers(model):
    rows, texts = inputs_of(model).convert(TABLE[:20]).values, TABLE.title[:20].tolist()
    narrow, values = narrow_blocks(model, rows, texts)
    assert narrow.n_slots < WIDTH / 8
    for name, expected in interpret(model, rows, texts=texts).items():
        np.testing.assert_array_equal(interpret(narrow, values)[name], expected)


def test_many_categories_beside_terms_become_one_look_up():
    parts = [("title", HashingVectorizer(n_features=WIDTH), "title"), ("price", OneHotEncoder(), ["price"])]
    model = import_model(make_pipeline(ColumnTransformer(parts), linear()).fit(TABLE, CLASSES == 1)).model
    rows, texts = inputs_of(model).convert(TABLE[:20]).values, TABLE.title[:20].tolist()
    folded = optimise(model)
    assert len(folded.scorers[0].features) == WIDTH + 1 < len(model.scorers[0].features)
    before, after = (interpret(each, rows, texts=texts)["raw_scores"] for each in (model, folded))
    np.testing.assert_array_equal(after, before)
