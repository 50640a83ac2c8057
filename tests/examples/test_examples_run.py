"""The examples assert their own results, so they only need to run."""

import sys

import pytest

from tests.support.tools import EXAMPLES, output_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("script", "files"),
    [
        ("adult_pipeline.py", ["adult/adult_train.csv", "adult/adult_test.csv"]),
        ("california_housing.py", ["california_housing/housing.csv"]),
    ],
)
def test_the_examples_on_public_tables(script, files, data_dir):
    assert "equal on" in output_of(
        sys.executable, EXAMPLES / script, *(data_dir / "tabular" / f for f in files)
    )
