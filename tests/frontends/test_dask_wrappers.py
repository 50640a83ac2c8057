"""A booster that was fitted on a Dask cluster compiles without one, and gives the cluster's answers."""

import pickle
from importlib import import_module

import numpy as np
import pytest

from flatwood.frontends import import_model
from tests.support.cluster import running_cluster
from tests.support.interpreted import score
from tests.support.sklearn_models import numbers, target

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    pytest.importorskip("distributed")
    with running_cluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.grow_to(1)
        yield cluster.address


@pytest.mark.parametrize(
    ("module", "name", "kind"),
    [
        ("lightgbm", "DaskLGBMClassifier", "three"),
        ("lightgbm", "DaskLGBMRegressor", "real"),
        ("xgboost.dask", "DaskXGBClassifier", "binary"),
        ("xgboost.dask", "DaskXGBClassifier", "three"),
        ("xgboost.dask", "DaskXGBRFRegressor", "real"),
    ],
)
def test_a_pickled_wrapper_gives_the_cluster_s_answers(address, tmp_path, module, name, kind):
    import dask.array
    from distributed import Client

    X = numbers()
    rows, y = dask.array.from_array(X), dask.array.from_array(target(kind))
    with Client(address):
        estimator = getattr(import_module(module), name)(n_estimators=3, n_jobs=1).fit(rows, y)
        methods = [method for method in ("predict", "predict_proba") if hasattr(estimator, method)]
        expected = {method: getattr(estimator, method)(rows).compute() for method in methods}
        (tmp_path / "model.pkl").write_bytes(pickle.dumps(estimator))
    for source in estimator, tmp_path / "model.pkl":
        imported = import_model(source)
        answers = score(imported.model, X)
        for method, wanted in expected.items():
            np.testing.assert_allclose(
                answers[method], wanted, rtol=4 * np.finfo(answers["raw_scores"].dtype).eps
            )
            np.testing.assert_array_equal(imported.oracle.answers[method](X), wanted)
