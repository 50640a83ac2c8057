"""A test to copy into your project: the file that you deploy must match the model that you trained.

    pytest examples/test_deployed_model.py

In your project, the fixture would return the paths of the two files, and some held-out rows.
"""

import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor

import flatwood


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The model, the path of its compiled file, and some held-out rows."""
    X, y = load_diabetes(return_X_y=True)
    model = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(X[:300], y[:300])
    compiled = tmp_path_factory.mktemp("release") / "progression.so"
    flatwood.compile(model, compiled)
    return model, compiled, X[300:]


def test_the_deployed_file_matches_the_model(release):
    """This is the test to keep."""
    model, compiled, held_out = release
    flatwood.verify(model, compiled, held_out)


def test_a_file_left_over_from_before_retraining_is_caught(release):
    """This one shows what a failure looks like."""
    _, compiled, held_out = release
    retrained = GradientBoostingRegressor(n_estimators=30, random_state=0).fit(
        *load_diabetes(return_X_y=True)
    )
    with pytest.raises(AssertionError, match=r"raw_scores differs from scikit-learn .* at row 0"):
        flatwood.verify(retrained, compiled, held_out)
