"""FeatureUnion gives scikit-learn's answers, through the reference interpreter."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import FeatureUnion, make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from flatwood.checking.rows.cases import boundary_cases
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from tests.frontends.sklearn.test_models import assert_same, assert_same_on
from tests.support.sklearn_models import booster
from tests.support.titles import listings

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE, TARGET = listings()[0][["price", "stock", "brand"]], listings()[1]
NUMBERS = np.column_stack([TABLE.price, TABLE.stock, TABLE.price * TABLE.stock - 1])


def best():
    return SelectKBest(f_regression, k=2)


def only(step, *names):
    return make_column_transformer((step, list(names)))


def brands(**options):
    return make_column_transformer((OneHotEncoder(**options), ["brand"]), sparse_threshold=1)


def forest():
    return RandomForestRegressor(3, max_depth=4, random_state=0)


def weighted():
    members = [("svd", TruncatedSVD(2)), ("no", "drop"), ("best", best()), ("all", "passthrough")]
    return FeatureUnion(members, transformer_weights={"svd": 0.3, "all": 2})


def named():
    union = make_union(only(StandardScaler(), "price"), only("passthrough", "brand", "stock"))
    picked = only(OneHotEncoder(sparse_output=False), "columntransformer-2__passthrough__brand")
    return make_pipeline(union, picked.set_params(remainder="passthrough"), forest()).set_output(
        transform="pandas"
    )


MODELS = {
    "weighted": lambda: (make_pipeline(weighted(), forest()), NUMBERS),
    "float32": lambda: (make_pipeline(weighted(), StandardScaler(), Ridge()), NUMBERS.astype(np.float32)),
    "nested": lambda: (
        make_pipeline(make_union(make_union(best(), "passthrough"), best()), Ridge()),
        NUMBERS,
    ),
    "sparse-input": lambda: (
        make_pipeline(make_union(MaxAbsScaler(), TruncatedSVD(2)), MaxAbsScaler(), forest()),
        csr_matrix(NUMBERS),
    ),
    "table": lambda: (
        make_pipeline(make_union(StandardScaler(), "passthrough"), forest()),
        TABLE.iloc[:, :2],
    ),
    "sparse-member": lambda: (
        make_pipeline(
            make_union(only("passthrough", "price", "stock"), brands()), booster("xgboost", "XGBRegressor")
        ),
        TABLE,
    ),
    "set-output": lambda: (named(), TABLE),
}


@pytest.mark.parametrize("name", MODELS)
def test_unions_give_the_library_s_answers(name):
    pipeline, X = MODELS[name]()
    imported = import_model(pipeline.fit(X, TARGET))
    assert imported.model.schema.absent == 0 or not hasattr(X, "tocsr")
    assert_same_on(imported, X.toarray() if hasattr(X, "tocsr") else X)
    for case in boundary_cases(imported):
        assert_same(imported.model, case)


def test_a_refusal_names_the_member():
    from sklearn.manifold import Isomap

    pipeline = make_pipeline(make_union(best(), Isomap()), Ridge()).fit(NUMBERS[:30], TARGET[:30])
    with pytest.raises(UnsupportedModelError, match=r"FeatureUnion transformer 2 \('isomap'\): Isomap"):
        import_model(pipeline)
